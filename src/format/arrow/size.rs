//! How many bytes rows will take once packed. A dictionary or a run may stand for far more than it holds.

use super::pack::{encoded, items};
use super::scalars::{bytes, text};
use crate::document::{HEAD_BYTES, Want};
use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::{DataType, Field};
use std::ops::Range;

/// Roughly, for some rows.
pub(super) type Size<'a> = Box<dyn Fn(Range<usize>) -> usize + 'a>;

/// A number, a time or a decimal takes about this much.
const SCALAR_BYTES: usize = 16;

pub(super) fn members<'a>(columns: impl Iterator<Item = (&'a Field, &'a dyn Array)>, want: &'a Want) -> Size<'a> {
    let member = |(field, array): (&'a Field, _)| {
        Some((field.name().len(), column(array, want.child(field.name().as_bytes())?)))
    };
    let members = Vec::from_iter(columns.filter_map(member));
    Box::new(move |rows| members.iter().map(|(name_bytes, size)| name_bytes * rows.len() + size(rows.clone())).sum())
}

fn column<'a>(array: &'a dyn Array, want: &'a Want) -> Size<'a> {
    let data: Size = match array.data_type() {
        _ if let Some(views) = array.as_string_view_opt().map(|array| array.views()) => {
            Box::new(|rows| views[rows].iter().map(|&view| view as u32 as usize).sum())
        }
        _ if let Some(value) = text(array).or_else(|| bytes(array)) => {
            Box::new(move |rows| rows.map(|row| value(row).len()).sum())
        }
        _ if let Some((values, index)) = encoded(array) => {
            let size = column(values, want);
            Box::new(move |rows| rows.filter(|&row| array.is_valid(row)).map(&index).map(|at| size(at..at + 1)).sum())
        }
        data_type if let Some((_, items, range)) = items(array) => {
            let size = column(items, if matches!(data_type, DataType::Map(..)) { Want::WHOLE } else { want });
            Box::new(move |rows| rows.map(|row| size(range(row))).sum())
        }
        DataType::Struct(fields) => {
            members(fields.iter().map(|it| &**it).zip(array.as_struct().columns().iter().map(|it| &**it)), want)
        }
        _ => Box::new(|rows| SCALAR_BYTES * rows.len()),
    };
    Box::new(move |rows| HEAD_BYTES * rows.len() + data(rows))
}
