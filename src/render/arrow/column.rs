//! Builds one of Arrow's arrays, of any type, from packed values.

use super::misfit::Misfit;
use super::names::Names;
use super::scalars::{Scalar, is_wrapped, unwrapped};
use crate::document::{Kind, Members, Value};
use crate::format::json;
use arrow_array::{Array, BinaryArray, BinaryViewArray, StringArray, StringViewArray};
use arrow_buffer::{BooleanBufferBuilder, Buffer, NullBufferBuilder};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType, Field};
use smallvec::SmallVec;

type Outcome = Result<(), Box<Misfit>>;

/// A row that is given no value is null. So a sparse row costs only the values that it has.
pub(super) struct Column {
    data_type: DataType,
    validity: NullBufferBuilder,
    values: Values,
    /// Where each row's bytes or items start, and where the last row's end. Empty for a type of one size.
    offsets: Vec<i32>,
    wraps_lone_items: bool,
}

enum Values {
    /// It takes only nulls.
    None,
    Truths(BooleanBufferBuilder),
    /// With a `width` of 0, each has its own.
    Scalars {
        scalar: Scalar,
        width: usize,
        bytes: Vec<u8>,
    },
    /// With the size of each list, if that is fixed.
    Items(Box<Column>, Option<usize>),
    /// A map's keys and values.
    Entries(Box<[Column; 2]>),
    Members(Names, Vec<Column>),
}

impl Column {
    pub fn new(field: &Field, wraps_lone_items: bool) -> Self {
        let (data_type, inner) = (field.data_type().clone(), |field: &Field| Self::new(field, wraps_lone_items));
        let values = match &data_type {
            DataType::Boolean => Values::Truths(BooleanBufferBuilder::new(0)),
            DataType::List(item) | DataType::LargeList(item) => Values::Items(inner(item).into(), None),
            DataType::FixedSizeList(item, size) => Values::Items(inner(item).into(), Some(*size as usize)),
            DataType::Map(entry, _)
                if let DataType::Struct(parts) = entry.data_type()
                    && let [key, value] = &parts[..] =>
            {
                Values::Entries([inner(key), inner(value)].into())
            }
            DataType::Struct(fields) => {
                let mut names = Names::default();
                fields.iter().for_each(|field| names.add(field.name().as_bytes()));
                Values::Members(names, fields.iter().map(|field| inner(field)).collect())
            }
            plain => Scalar::of(field).map_or(Values::None, |scalar| {
                let width = if let DataType::FixedSizeBinary(width) = plain { Some(*width as usize) } else { None };
                Values::Scalars { scalar, width: width.or(plain.primitive_width()).unwrap_or(0), bytes: Vec::new() }
            }),
        };
        let has_offsets =
            matches!(values, Values::Scalars { width: 0, .. } | Values::Items(_, None) | Values::Entries(_));
        let offsets = Vec::from_iter(has_offsets.then_some(0));
        Self { data_type, validity: NullBufferBuilder::new(0), values, offsets, wraps_lone_items }
    }

    /// Adds nulls, up to this many rows.
    fn pad(&mut self, rows: usize) {
        let missing = rows - self.validity.len();
        self.validity.append_n_nulls(missing);
        if let Some(&end) = self.offsets.last() {
            self.offsets.resize(rows + 1, end);
        }
        match &mut self.values {
            Values::Truths(truths) => truths.append_n(missing, false),
            Values::Scalars { width, bytes, .. } => bytes.resize(bytes.len() + missing * *width, 0),
            _ => {}
        }
    }

    /// `row` comes after all that have been given values.
    #[inline(always)]
    pub fn put(&mut self, row: usize, given: Value) -> Outcome {
        if let (Kind::Text, Values::Scalars { scalar: Scalar::Text, bytes, .. }) = (given.kind, &mut self.values)
            && self.validity.len() == row
            && let Ok(end) = i32::try_from(bytes.len() + given.data.len())
        {
            bytes.extend_from_slice(given.data);
            self.offsets.push(end);
            self.validity.append_non_null();
            return Ok(());
        }
        // A struct's first member may be named as a wrapper's is.
        if is_wrapped(given) && !(given.is_object() && matches!(self.values, Values::Members(..) | Values::Entries(_)))
        {
            return self.put_unwrapped(row, unwrapped(given).value(), given);
        }
        self.put_unwrapped(row, given, given)
    }

    fn put_unwrapped(&mut self, row: usize, value: Value, given: Value) -> Outcome {
        if value.is_null() {
            return Ok(());
        } else if self.validity.len() < row {
            self.pad(row);
        }
        let Self { data_type, values, offsets, wraps_lone_items, .. } = self;
        let (misfit, start) = (|| Misfit::new(given, Some(data_type)), offsets.last().map(|&end| end as usize));
        let end = match values {
            Values::Scalars { scalar, width, bytes } => {
                scalar.write(bytes, *width, value, given).ok_or_else(misfit)?;
                bytes.len()
            }
            Values::Truths(truths) if value.kind == Kind::Bool => {
                truths.append(value.data == [1]);
                0
            }
            Values::Members(names, columns) if value.is_object() => {
                put_members(names, columns, row, value.members()).map(|()| 0)?
            }
            Values::Items(column, size) if value.kind == Kind::Array || *wraps_lone_items => {
                size.is_none_or(|size| size == value.items().count()).then_some(()).ok_or_else(misfit)?;
                let mut items = if value.kind == Kind::Array { value } else { given }.items();
                let start = start.unwrap_or(row * size.unwrap_or(0));
                items.try_fold(start, |at, item| column.put(at, item).map(|()| at + 1))?
            }
            Values::Entries(columns) if value.is_object() => {
                let [keys, values] = &mut **columns;
                value.members().try_fold(start.unwrap_or(0), |at, (name, member)| {
                    keys.put_key(at, name).and_then(|()| values.put(at, member)).map(|()| at + 1)
                })?
            }
            _ => return Err(misfit()),
        };
        if start.is_some() {
            offsets.push(i32::try_from(end).map_err(|_| misfit())?);
        }
        self.validity.append_non_null();
        Ok(())
    }

    /// A key that is no text has been named as JSON spells it.
    fn put_key(&mut self, row: usize, name: &[u8]) -> Outcome {
        let is_text = matches!(
            self.values,
            Values::Scalars { scalar: Scalar::Text | Scalar::Date { .. } | Scalar::Timestamp { .. }, .. }
        );
        match (!is_text).then(|| json::unpack(name)).flatten() {
            Some((key, length)) if length == name.len() => self.put(row, key.value()),
            _ => self.put(row, Value::new(Kind::Text, name)),
        }
    }

    pub fn finish(mut self, rows: usize) -> Result<ArrayData, ArrowError> {
        use DataType::*;
        self.pad(rows);
        let Self { data_type, validity, values, offsets, .. } = self;
        let items = offsets.last().map(|&end| end as usize);
        let mut buffers = match data_type {
            _ if offsets.is_empty() => Vec::new(),
            LargeUtf8 | LargeBinary | LargeList(_) => vec![Buffer::from_iter(offsets.into_iter().map(i64::from))],
            _ => vec![Buffer::from_vec(offsets)],
        };
        let mut children = Vec::new();
        match values {
            Values::None => return Ok(ArrayData::new_null(&data_type, rows)),
            Values::Truths(mut truths) => buffers.push(truths.finish().into_inner()),
            Values::Scalars { bytes, .. } => buffers.push(Buffer::from_vec(bytes)),
            Values::Items(column, size) => children.push(column.finish(items.unwrap_or(rows * size.unwrap_or(0)))?),
            Values::Entries(columns) => {
                let (count, entry) = (items.unwrap_or(0), crate::format::arrow::children(&data_type)[0]);
                let parts = columns.into_iter().map(|column| column.finish(count)).collect::<Result<_, _>>()?;
                children.push(ArrayData::builder(entry.data_type().clone()).len(count).child_data(parts).build()?);
            }
            Values::Members(_, columns) => {
                children = columns.into_iter().map(|column| column.finish(rows)).collect::<Result<_, _>>()?
            }
        }
        let build = |data_type| {
            let builder = ArrayData::builder(data_type).len(rows).nulls(validity.build());
            builder.buffers(buffers).child_data(children).align_buffers(true).build()
        };
        Ok(match data_type {
            Utf8View => StringViewArray::from(&StringArray::from(build(Utf8)?)).into_data(),
            BinaryView => BinaryViewArray::from(&BinaryArray::from(build(Binary)?)).into_data(),
            other => build(other)?,
        })
    }
}

/// A name that repeats keeps its last value, as it does in a path.
#[inline(always)]
fn put_members(names: &Names, columns: &mut [Column], row: usize, members: Members) -> Outcome {
    let (mut placed, mut next, mut is_in_order) = (SmallVec::<[(usize, Value); 32]>::new(), 0, true);
    for (name, value) in members {
        match names.find(name, next) {
            Some(place) => {
                (is_in_order, next) = (is_in_order && place >= next, place + 1);
                placed.push((place, value));
            }
            None if value.is_null() => {}
            None => return Err(Misfit::new(value, None).within(name)),
        }
    }
    if !is_in_order {
        placed.reverse();
        placed.sort_by_key(|member| member.0);
        placed.dedup_by_key(|member| member.0);
    }
    placed.iter().try_for_each(|&(place, value)| {
        columns[place].put(row, value).map_err(|misfit| misfit.within(names.in_order[place].as_bytes()))
    })
}
