//! The types that an input's columns keep in an output.

use super::fields::{extended, instant, json};
use super::scalars::Scalar;
use super::shape::{Object, Shape};
use crate::format::arrow::{JSON, PARQUET_INTERVAL, WKB, children, listed_type};
use arrow_schema::{DataType, Field, FieldRef, Fields, TimeUnit};
use foldhash::HashSet;

/// The field that the values read from `field` are written as. It can be null, since a join may lack its side.
fn kept(field: &Field, is_parquet: bool) -> Option<Field> {
    use {DataType::*, TimeUnit::*};
    let of_type = |data_type| Field::new(field.name(), data_type, true);
    let item = |item: &Field| Some(kept(item, is_parquet)?.with_name(Field::LIST_FIELD_DEFAULT_NAME).into());
    let (extension, metadata) = (field.extension_type_name(), field.extension_type_metadata());
    let data_type = match (extension.unwrap_or_default(), field.data_type()) {
        (JSON, _) => return Some(json(field.name())),
        (name, _) if name == WKB || listed_type(name).is_some() => {
            return Some(extended(of_type(Binary), WKB, metadata.or(Some("{}"))));
        }
        ("arrow.bool8", _) => return Some(of_type(Boolean)),
        (PARQUET_INTERVAL, _) => return None,
        (_, Dictionary(_, values)) => return kept(&field.clone().with_data_type((**values).clone()), is_parquet),
        (_, RunEndEncoded(_, values)) => return Some(kept(values, is_parquet)?.with_name(field.name())),
        (_, List(inner) | ListView(inner)) => List(item(inner)?),
        (_, LargeList(inner) | LargeListView(inner)) => LargeList(item(inner)?),
        (_, FixedSizeList(inner, size)) => FixedSizeList(item(inner)?, *size),
        (_, Struct(fields)) if !fields.is_empty() && has_distinct_names(fields) => {
            Struct(fields.iter().map(|field| kept(field, is_parquet)).collect::<Option<_>>()?)
        }
        (_, Map(entry, _)) => {
            let [key, value] = children(entry.data_type()).try_into().ok()?;
            let is_name = |key: &Field| Scalar::of(key).is_some_and(|it| !matches!(it, Scalar::Binary | Scalar::Json));
            let key = kept(key, is_parquet).filter(is_name)?.with_name("key").with_nullable(false);
            Map(
                Field::new_struct("entries", vec![key, kept(value, is_parquet)?.with_name("value")], false).into(),
                false,
            )
        }
        (_, Float16) => Float32,
        // Parquet has none of these, and would store bare integers.
        (_, Timestamp(Second, zone)) if is_parquet => Timestamp(Millisecond, zone.clone()),
        (_, Time32(Second)) if is_parquet => Time32(Millisecond),
        (_, Date64) if is_parquet => Date32,
        (_, plain @ (Null | Boolean)) => plain.clone(),
        (_, plain) => Scalar::of(field).map(|_| plain.clone())?,
    };
    Some(match extension {
        Some(extension) => extended(of_type(data_type), extension, metadata),
        None => of_type(data_type),
    })
}

fn has_distinct_names(fields: &Fields) -> bool {
    HashSet::from_iter(fields.iter().map(|field| field.name())).len() == fields.len()
}

impl Shape {
    pub fn fixed(data_type: DataType) -> Self {
        Self::Fixed(Field::new("", data_type, true).into())
    }

    pub fn fixed_instant() -> Self {
        Self::fixed(instant())
    }

    /// That of an input's column, in an output that `is_parquet`, or else is Arrow.
    pub fn of_column(field: &Field, is_parquet: bool) -> Self {
        match (kept(field, is_parquet), field.data_type()) {
            (Some(kept), _) => Self::Fixed(kept.with_name("").into()),
            (None, DataType::Struct(fields)) => Self::Object(Object::of_columns(fields, is_parquet).into()),
            (None, DataType::List(item) | DataType::LargeList(item)) => {
                Self::List(Self::of_column(item, is_parquet).into())
            }
            (None, _) => Self::Unknown,
        }
    }

    /// Its members, as far as the plan knows them.
    pub fn into_object(self) -> Object {
        match self {
            Self::Object(object) => *object,
            Self::Fixed(ref field) if let DataType::Struct(fields) = field.data_type() => {
                Object::of_columns(fields, false)
            }
            _ => Object::default(),
        }
    }

    /// That of its items, if it is a list.
    pub fn into_item(self) -> Self {
        use DataType::{FixedSizeList, LargeList, List};
        match self {
            Self::List(item) => *item,
            Self::Fixed(ref field) if let List(item) | LargeList(item) | FixedSizeList(item, _) = field.data_type() => {
                Self::of_column(item, false)
            }
            _ => Self::Unknown,
        }
    }
}

impl Object {
    pub fn of_columns(fields: &Fields, is_parquet: bool) -> Self {
        let member = |field: &FieldRef| (field.name().clone(), Shape::of_column(field, is_parquet));
        if has_distinct_names(fields) {
            Self::planned(fields.iter().map(member).collect(), true)
        } else {
            Self::default()
        }
    }
}
