//! The Arrow types that a Parquet file's columns are read as, where the library's own would lose their meaning.

use crate::format::arrow::{JSON, PARQUET_INTERVAL, UUID, WKB};
use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, FieldRef, Schema, TimeUnit};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::errors::Result;
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor, Type, TypePtr};
use serde_json::{Value as Json, json};
use std::sync::Arc;

/// The same schema with its intervals as plain bytes, since the library would drop their months.
pub(super) fn without_intervals(node: &TypePtr) -> Result<TypePtr> {
    let info = node.get_basic_info();
    Ok(Arc::new(match &**node {
        Type::GroupType { fields, .. } => {
            let fields = fields.iter().map(without_intervals).collect::<Result<_>>()?;
            Type::GroupType { basic_info: info.clone(), fields }
        }
        _ if info.converted_type() == ConvertedType::INTERVAL => {
            let bytes = Type::primitive_type_builder(info.name(), Physical::FIXED_LEN_BYTE_ARRAY).with_length(12);
            bytes.with_repetition(info.repetition()).build()?
        }
        _ => return Ok(node.clone()),
    }))
}

/// The name of a column in `node` that is a variant.
pub(super) fn variant(node: &Type) -> Option<&str> {
    let is_variant = matches!(node.get_basic_info().logical_type_ref(), Some(LogicalType::Variant(_)));
    let mut inner = if node.is_group() { node.get_fields() } else { &[] }.iter();
    if is_variant { Some(node.name()) } else { inner.find_map(|field| variant(field)) }
}

/// Gives `schema` the extension types that `columns` and GeoParquet's metadata call for.
pub(super) fn marked(schema: &Schema, columns: &SchemaDescriptor) -> Schema {
    let geo = schema.metadata().get("geo").and_then(|text| serde_json::from_str(text).ok()).unwrap_or(Json::Null);
    let mut leaves = columns.columns().iter();
    let mut mark = |field: &FieldRef| {
        let marked = map_leaves(field, &mut |leaf| match leaves.next() {
            Some(column) => mark_leaf(leaf, column, schema),
            None => leaf,
        });
        let described = &geo["columns"][field.name()];
        match described["encoding"].as_str() {
            Some(encoding) => geometry(marked, &format!("geoarrow.{}", encoding.to_lowercase()), described.get("crs")),
            None => marked,
        }
    };
    Schema::new_with_metadata(Vec::from_iter(schema.fields().iter().map(&mut mark)), schema.metadata().clone())
}

/// With text and bytes as views of the pages, which takes no copying.
pub(super) fn viewed(schema: &Schema) -> Schema {
    fn view(data_type: &DataType) -> DataType {
        match data_type {
            DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
            DataType::Binary | DataType::LargeBinary => DataType::BinaryView,
            DataType::Dictionary(_, values) => view(values),
            other => other.clone(),
        }
    }
    let mut retype = |leaf: Field| leaf.clone().with_data_type(view(leaf.data_type()));
    Schema::new(Vec::from_iter(schema.fields().iter().map(|field| map_leaves(field, &mut retype))))
}

fn extended(mut field: Field, extension: &str) -> Field {
    field.metadata_mut().insert(EXTENSION_TYPE_NAME_KEY, extension);
    field
}

/// With no `crs`, it is in degrees of longitude and latitude.
fn geometry(field: Field, extension: &str, crs: Option<&Json>) -> Field {
    let (mut field, degrees) = (extended(field, extension), json!("OGC:CRS84"));
    field.metadata_mut().insert(EXTENSION_TYPE_METADATA_KEY, json!({"crs": crs.unwrap_or(&degrees)}).to_string());
    field
}

fn mark_leaf(leaf: Field, column: &ColumnDescriptor, schema: &Schema) -> Field {
    let wkb = |leaf, crs: &Option<String>| {
        let kept_apart = crs.as_ref().and_then(|crs| schema.metadata().get(crs.strip_prefix("projjson:")?));
        geometry(leaf, WKB, kept_apart.or(crs.as_ref()).map(|crs| json!(crs)).as_ref())
    };
    match (column.logical_type_ref(), column.converted_type(), leaf.data_type()) {
        (Some(LogicalType::Json), ..) | (_, ConvertedType::JSON, _) => extended(leaf, JSON),
        (Some(LogicalType::Uuid), ..) => extended(leaf, UUID),
        (Some(LogicalType::Geometry(it)), ..) => wkb(leaf, &it.crs),
        (Some(LogicalType::Geography(it)), ..) => wkb(leaf, &it.crs),
        (_, ConvertedType::INTERVAL, _) => extended(leaf, PARQUET_INTERVAL),
        (_, ConvertedType::ENUM, DataType::Binary) => leaf.with_data_type(DataType::Utf8),
        // Spark's times. As nanoseconds, those after 2262 would wrap around.
        (.., DataType::Timestamp(_, zone)) if column.physical_type() == Physical::INT96 => {
            let zone = zone.clone();
            leaf.with_data_type(DataType::Timestamp(TimeUnit::Microsecond, zone))
        }
        _ => leaf,
    }
}

/// Changes each leaf, in the order of Parquet's columns.
fn map_leaves(field: &Field, change: &mut dyn FnMut(Field) -> Field) -> Field {
    use DataType::*;
    let mut inner = |field: &FieldRef| Arc::new(map_leaves(field, change));
    let data_type = match field.data_type() {
        Struct(fields) => Struct(fields.iter().map(inner).collect()),
        List(item) => List(inner(item)),
        LargeList(item) => LargeList(inner(item)),
        ListView(item) => ListView(inner(item)),
        LargeListView(item) => LargeListView(inner(item)),
        FixedSizeList(item, size) => FixedSizeList(inner(item), *size),
        Map(entry, is_sorted) => Map(inner(entry), *is_sorted),
        _ => return change(field.clone()),
    };
    field.clone().with_data_type(data_type)
}
