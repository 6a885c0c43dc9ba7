//! Arrow's fields, as they are written.

use crate::format::arrow::{JSON, children};
use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, FieldRef, TimeUnit};

/// The type of a time that no input has given one.
pub(super) fn instant() -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
}

pub(super) fn extended(field: Field, extension: &str, metadata: Option<&str>) -> Field {
    field.with_metadata([(EXTENSION_TYPE_NAME_KEY, extension), (EXTENSION_TYPE_METADATA_KEY, metadata.unwrap_or(""))])
}

pub(super) fn json(name: &str) -> Field {
    extended(Field::new(name, DataType::Utf8, true), JSON, None)
}

/// The fields that have no others in them, in the order of Parquet's columns.
pub fn leaves<'f>(fields: impl IntoIterator<Item = &'f FieldRef>) -> Vec<&'f FieldRef> {
    let of_field = |field: &'f FieldRef| match children(field.data_type()) {
        inner if inner.is_empty() => vec![field],
        inner => leaves(inner),
    };
    fields.into_iter().flat_map(of_field).collect()
}
