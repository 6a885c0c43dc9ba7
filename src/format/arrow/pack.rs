//! Packs a column's values, one row at a time. Structs and maps are objects, and lists are arrays.

use super::scalars::{self, Pack, put};
use super::{JSON, WKB, geometry};
use crate::document::{Kind, Padded, Value, Want, pack, pack_written, wkb};
use crate::format::shape::Packer;
use crate::format::{json, skip_space};
use arrow_array::cast::AsArray;
use arrow_array::{Array, downcast_dictionary_array, downcast_run_array};
use arrow_buffer::{ArrowNativeType, NullBuffer};
use arrow_schema::{DataType, Field};
use std::cell::RefCell;
use std::ops::Range;

/// What is known of a column from the columns around it.
#[derive(Clone, Copy)]
pub(super) struct Within<'a> {
    pub want: &'a Want,
    /// Its structs are positions, which GeoJSON has as arrays.
    pub is_coordinates: bool,
}

pub(super) struct Column<'a> {
    name: Padded,
    nulls: Option<&'a NullBuffer>,
    values: Pack<'a>,
}

impl<'a> Column<'a> {
    fn new(name: &[u8], field: &'a Field, array: &'a dyn Array, within: Within<'a>) -> Self {
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        Self { name: Padded::new(name), nulls, values: values(field, array, within) }
    }

    /// The wanted ones of a struct's or a batch's columns.
    pub fn wanted(columns: impl Iterator<Item = (&'a Field, &'a dyn Array)>, within: Within<'a>) -> Vec<Self> {
        let member = |(field, array): (&'a Field, _)| {
            let name = if within.is_coordinates { b"" } else { field.name().as_bytes() };
            Some(Self::new(name, field, array, Within { want: within.want.child(name)?, ..within }))
        };
        columns.filter_map(member).collect()
    }

    #[inline(always)]
    fn write_data(&self, row: usize, out: &mut Vec<u8>) -> Kind {
        if self.nulls.is_some_and(|nulls| nulls.is_null(row)) { Kind::Null } else { (self.values)(row, out) }
    }

    /// Appends a row's value as a member.
    #[inline(always)]
    pub fn pack(&self, row: usize, out: &mut Vec<u8>) {
        pack_written(out, &self.name, |out| self.write_data(row, out));
    }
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
type Encoded<'a> = (&'a dyn Array, Box<dyn Fn(usize) -> usize + 'a>);

pub(super) fn encoded(array: &dyn Array) -> Option<Encoded<'_>> {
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
        let values = Column::new(b"", field, values, within);
        return Box::new(move |row, out| values.write_data(index(row), out));
    }
    match field.extension_type_name().unwrap_or_default() {
        JSON if let Some(text) = scalars::text(array) => documents(text),
        WKB if let Some(bytes) = scalars::bytes(array) => {
            let crs = geometry::crs(field);
            Box::new(move |row, out| match wkb::geojson_members(bytes(row), crs.as_deref()) {
                Ok(members) => put(out, Value::new(Kind::Object, &members)),
                Err(_) => scalars::binary(out, bytes(row)),
            })
        }
        extension if let Some(kind) = geometry::listed_type(extension) => {
            let values = nested(field, array, Within { want: Want::WHOLE, is_coordinates: true });
            let coordinates = Column { name: Padded::new(b"coordinates"), nulls: None, values };
            let crs = wkb::crs_member(geometry::crs(field).as_deref());
            Box::new(move |row, out| {
                pack(out, b"type", Value::text(kind));
                coordinates.pack(row, out);
                put(out, Value::new(Kind::Object, &crs))
            })
        }
        _ => nested(field, array, within),
    }
}

/// Text that is no JSON after all stays text.
fn documents(text: scalars::Bytes) -> Pack {
    let packer = RefCell::new(Packer::default());
    Box::new(move |row, out| {
        let (packer, text) = (&mut *packer.borrow_mut(), text(row));
        match json::parse(text, Some(Want::WHOLE), packer) {
            Ok(end) if skip_space(text, end) == text.len() => put(out, packer.builder.value()),
            _ => put(out, Value::new(Kind::Text, text)),
        }
    })
}

fn nested<'a>(field: &'a Field, array: &'a dyn Array, within: Within<'a>) -> Pack<'a> {
    match (array.data_type(), items(array)) {
        (DataType::Struct(fields), _) => {
            let columns = fields.iter().map(|field| &**field).zip(array.as_struct().columns().iter().map(|it| &**it));
            let members = Column::wanted(columns, within);
            let kind = if within.is_coordinates { Kind::Array } else { Kind::Object };
            Box::new(move |row, out| {
                members.iter().for_each(|member| member.pack(row, out));
                kind
            })
        }
        (DataType::Map(..), Some((_, entries, range))) => map(entries, range, within),
        (_, Some((item, items, range))) => {
            let items = Column::new(b"", item, items, within);
            Box::new(move |row, out| {
                range(row).for_each(|at| items.pack(at, out));
                Kind::Array
            })
        }
        (DataType::Union(fields, _), _) => {
            let union = array.as_union();
            let case =
                |(id, field): (i8, &'a arrow_schema::FieldRef)| (id, Column::new(b"", field, union.child(id), within));
            let cases = Vec::from_iter(fields.iter().map(case));
            Box::new(move |row, out| {
                let case = cases.iter().find(|case| case.0 == union.type_id(row));
                case.map_or(Kind::Null, |case| case.1.write_data(union.value_offset(row), out))
            })
        }
        _ => scalars::column(field, array),
    }
}

/// A key that is no text is named as JSON spells it.
fn map<'a>(entries: &'a dyn Array, range: Box<dyn Fn(usize) -> Range<usize> + 'a>, within: Within<'a>) -> Pack<'a> {
    let (entries, whole) = (entries.as_struct(), Within { want: Want::WHOLE, ..within });
    let [keys, values] = [0, 1].map(|at| Column::new(b"", &entries.fields()[at], entries.column(at), whole));
    let scratch = RefCell::new([Vec::new(), Vec::new(), Vec::new()]);
    Box::new(move |row, out| {
        let scratch = &mut *scratch.borrow_mut();
        for at in range(row) {
            scratch.iter_mut().for_each(Vec::clear);
            let [key, spelt, value] = scratch;
            let key = Value::new(keys.write_data(at, key), key);
            let text = key.to_text();
            if text.is_none() {
                json::write::value(spelt, key);
            }
            let name = text.as_deref().map_or(&spelt[..], str::as_bytes);
            if within.want.child(name).is_some() {
                pack(out, name, Value::new(values.write_data(at, value), value));
            }
        }
        Kind::Object
    })
}
