//! Arrow's record batches as documents.

mod geometry;
mod pack;
mod rows;
mod scalars;
mod size;

pub use geometry::{WKB, listed_type};
pub use rows::{Layout, Rows};
pub use scalars::{DAY_NS, PARQUET_INTERVAL, unit_ns};

use arrow_schema::{DataType, FieldRef};

/// The names of extension types.
pub const JSON: &str = "arrow.json";
pub const UUID: &str = "arrow.uuid";

/// The fields that lie directly in a value of this type.
pub fn children(data_type: &DataType) -> Vec<&FieldRef> {
    use DataType::*;
    match data_type {
        Struct(fields) => fields.iter().collect(),
        Union(fields, _) => fields.iter().map(|field| field.1).collect(),
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _) => vec![item],
        Map(inner, _) | RunEndEncoded(_, inner) => vec![inner],
        Dictionary(_, values) => children(values),
        _ => Vec::new(),
    }
}
