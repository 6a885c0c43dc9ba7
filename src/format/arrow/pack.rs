//! Packs a column's values, one row at a time. Structs and maps are objects, and lists are arrays.

use super::{JSON, WKB, geometry, scalars};
use crate::document::{Builder, Kind, Value, Want, wkb};
use crate::format::shape::Packer;
use crate::format::{json, skip_space};
use arrow_array::cast::AsArray;
use arrow_array::{Array, downcast_dictionary_array, downcast_run_array};
use arrow_buffer::ArrowNativeType;
use arrow_schema::{DataType, Field};
use std::cell::RefCell;
use std::ops::Range;

/// Appends a row's value as a member of that name.
pub(super) type Pack<'a> = Box<dyn Fn(usize, &[u8], &mut Builder) + 'a>;

/// What is known of a column from the columns around it.
#[derive(Clone, Copy)]
pub(super) struct Within<'a> {
    pub want: &'a Want,
    /// Its structs are positions, which GeoJSON has as arrays.
    pub is_coordinates: bool,
}

pub(super) fn column<'a>(field: &'a Field, array: &'a dyn Array, within: Within<'a>) -> Pack<'a> {
    let value = values(field, array, within);
    match array.nulls().filter(|nulls| nulls.null_count() > 0) {
        None => value,
        Some(nulls) => Box::new(move |row, name, out| match nulls.is_valid(row) {
            true => value(row, name, out),
            false => out.leaf(name, Value::NULL),
        }),
    }
}

/// The wanted ones of a struct's or a batch's columns, each with its name.
pub(super) fn members<'a>(
    columns: impl Iterator<Item = (&'a Field, &'a dyn Array)>,
    within: Within<'a>,
) -> Vec<(&'a [u8], Pack<'a>)> {
    let member = |(field, array): (&'a Field, _)| {
        let name = if within.is_coordinates { b"" } else { field.name().as_bytes() };
        Some((name, column(field, array, Within { want: within.want.child(name)?, ..within })))
    };
    columns.filter_map(member).collect()
}

/// For a list, its items' field and values, and which of those a row has.
pub(super) type Items<'a> = (&'a Field, &'a dyn Array, Box<dyn Fn(usize) -> Range<usize> + 'a>);

pub(super) fn items(array: &dyn Array) -> Option<Items<'_>> {
    fn between<'a, O: ArrowNativeType>(offsets: &'a [O]) -> Box<dyn Fn(usize) -> Range<usize> + 'a> {
        Box::new(|row| offsets[row].as_usize()..offsets[row + 1].as_usize())
    }
    fn viewed<'a, O: ArrowNativeType>(starts: &'a [O], sizes: &'a [O]) -> Box<dyn Fn(usize) -> Range<usize> + 'a> {
        Box::new(|row| starts[row].as_usize()..starts[row].as_usize() + sizes[row].as_usize())
    }
    Some(match array.data_type() {
        DataType::List(item) => (item, array.as_list::<i32>().values(), between(array.as_list::<i32>().offsets())),
        DataType::LargeList(item) => (item, array.as_list::<i64>().values(), between(array.as_list::<i64>().offsets())),
        DataType::Map(entry, _) => (entry, array.as_map().entries(), between(array.as_map().offsets())),
        DataType::ListView(item) => {
            let list = array.as_list_view::<i32>();
            (item, list.values(), viewed(list.offsets(), list.sizes()))
        }
        DataType::LargeListView(item) => {
            let list = array.as_list_view::<i64>();
            (item, list.values(), viewed(list.offsets(), list.sizes()))
        }
        DataType::FixedSizeList(item, size) => {
            let size = size.as_usize();
            (item, array.as_fixed_size_list().values(), Box::new(move |row| row * size..(row + 1) * size))
        }
        _ => return None,
    })
}

/// For a dictionary or for runs, the values, and which of them a row has.
pub(super) fn encoded<'a>(array: &'a dyn Array) -> Option<(&'a dyn Array, Box<dyn Fn(usize) -> usize + 'a>)> {
    Some(downcast_dictionary_array! {
        array => (array.values(), Box::new(|row| array.keys().value(row).as_usize())),
        _ => downcast_run_array! {
            array => (array.values(), Box::new(|row| array.get_physical_index(row))),
            _ => return None,
        }
    })
}

fn values<'a>(field: &'a Field, array: &'a dyn Array, within: Within<'a>) -> Pack<'a> {
    if let Some((values, index)) = encoded(array) {
        let value = column(field, values, within);
        return Box::new(move |row, name, out| value(index(row), name, out));
    }
    match field.extension_type_name().unwrap_or_default() {
        JSON if let Some(text) = scalars::text(array) => documents(text),
        WKB if let Some(bytes) = scalars::bytes(array) => {
            let crs = geometry::crs(field);
            Box::new(move |row, name, out| {
                if wkb::pack_geojson(out, name, bytes(row), crs.as_deref()).is_err() {
                    scalars::pack_binary(out, name, bytes(row));
                }
            })
        }
        extension if let Some(kind) = geometry::listed_type(extension) => {
            let within = Within { want: Want::WHOLE, is_coordinates: true };
            let (coordinates, crs) = (nested(field, array, within), geometry::crs(field));
            Box::new(move |row, name, out| {
                out.open(name, Kind::Object);
                out.leaf(b"type", Value::text(kind));
                coordinates(row, b"coordinates", out);
                wkb::pack_crs(out, crs.as_deref());
                out.close();
            })
        }
        _ => nested(field, array, within),
    }
}

/// Text that is no JSON after all stays text.
fn documents<'a>(text: scalars::Bytes<'a>) -> Pack<'a> {
    let packer = RefCell::new(Packer::default());
    Box::new(move |row, name, out| {
        let (packer, text) = (&mut *packer.borrow_mut(), text(row));
        match json::parse(text, Some(Want::WHOLE), packer) {
            Ok(end) if skip_space(text, end) == text.len() => out.leaf(name, packer.builder.value()),
            _ => out.leaf(name, Value::new(Kind::Text, text)),
        }
    })
}

fn nested<'a>(field: &'a Field, array: &'a dyn Array, within: Within<'a>) -> Pack<'a> {
    match (array.data_type(), items(array)) {
        (DataType::Struct(fields), _) => {
            let columns = fields.iter().map(|field| &**field).zip(array.as_struct().columns().iter().map(|it| &**it));
            let members = members(columns, within);
            let kind = if within.is_coordinates { Kind::Array } else { Kind::Object };
            Box::new(move |row, name, out| {
                out.open(name, kind);
                members.iter().for_each(|(name, member)| member(row, name, out));
                out.close();
            })
        }
        (DataType::Map(..), Some((_, entries, range))) => map(entries, range, within),
        (_, Some((item, items, range))) => {
            let item = column(item, items, within);
            Box::new(move |row, name, out| {
                out.open(name, Kind::Array);
                range(row).for_each(|at| item(at, b"", out));
                out.close();
            })
        }
        (DataType::Union(fields, _), _) => {
            let union = array.as_union();
            let cases = Vec::from_iter(fields.iter().map(|(id, case)| (id, column(case, union.child(id), within))));
            Box::new(move |row, name, out| match cases.iter().find(|case| case.0 == union.type_id(row)) {
                Some((_, case)) => case(union.value_offset(row), name, out),
                None => out.leaf(name, Value::NULL),
            })
        }
        _ => scalars::column(field, array),
    }
}

/// A key that is no text is named as JSON spells it.
fn map<'a>(entries: &'a dyn Array, range: Box<dyn Fn(usize) -> Range<usize> + 'a>, within: Within<'a>) -> Pack<'a> {
    let (entries, whole) = (entries.as_struct(), Within { want: Want::WHOLE, ..within });
    let [key, value] = [0, 1].map(|at| column(&entries.fields()[at], entries.column(at), whole));
    let scratch = RefCell::new((Builder::default(), Vec::new()));
    Box::new(move |row, name, out| {
        let (packed, spelt) = &mut *scratch.borrow_mut();
        out.open(name, Kind::Object);
        for at in range(row) {
            packed.clear();
            key(at, b"", packed);
            let text = packed.value().to_text();
            if text.is_none() {
                spelt.clear();
                json::write::value(spelt, packed.value());
            }
            let name = text.as_deref().map_or(&spelt[..], str::as_bytes);
            if within.want.child(name).is_some() {
                value(at, name, out);
            }
        }
        out.close();
    })
}
