//! What a Parquet file says of its columns, and the encoding of its row groups.

use super::backlog;
use crate::error::{Error, Result};
use crate::format::arrow::{JSON, UUID, WKB};
use crate::render::arrow::{Columns, leaves};
use arrow_schema::{Field, FieldRef, SchemaRef};
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, ArrowWriter, ArrowWriterOptions, compute_leaves,
};
use parquet::basic::{Compression, LogicalType};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};
use serde_json::{Map, Value as Json, json};

/// Of packed rows. Threads work on whole row groups.
pub const ROW_GROUP_BYTES: usize = 16 << 20;
/// So few that a batch is still in the processor's cache when it is encoded.
const BATCH_ROWS: usize = 4096;
/// A column whose dictionary outgrows this is taken to have few repeats, and goes on without it.
const DICTIONARY_BYTES: usize = 128 << 10;

pub fn open(schema: &SchemaRef) -> Result<(SerializedFileWriter<Vec<u8>>, ArrowRowGroupWriterFactory), ParquetError> {
    let properties = WriterProperties::builder()
        .set_created_by(concat!("docjoin version ", env!("CARGO_PKG_VERSION")).into())
        .set_compression(Compression::SNAPPY)
        .set_dictionary_page_size_limit(DICTIONARY_BYTES)
        .set_key_value_metadata(geo(schema).map(|geo| vec![KeyValue::new("geo".into(), geo.to_string())]));
    let plain = ArrowSchemaConverter::new().convert(schema)?.root_schema_ptr();
    let columns = SchemaDescriptor::new(annotated(&plain, &mut leaves(schema.fields()).into_iter())?);
    let options = ArrowWriterOptions::new().with_properties(properties.build()).with_parquet_schema(columns);
    ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options)?.into_serialized_writer()
}

/// Gives JSON and UUIDs their logical types, for the readers that do not look at Arrow's schema. Polars refuses a file
/// with that of geometries.
fn annotated(node: &TypePtr, leaves: &mut dyn Iterator<Item = &FieldRef>) -> Result<TypePtr, ParquetError> {
    let (info, physical_type, length) = match &**node {
        Type::GroupType { basic_info, fields } => {
            let fields = fields.iter().map(|field| annotated(field, leaves)).collect::<Result<_, _>>()?;
            return Ok(Type::GroupType { basic_info: basic_info.clone(), fields }.into());
        }
        Type::PrimitiveType { basic_info, physical_type, type_length, .. } => {
            (basic_info, *physical_type, *type_length)
        }
    };
    let logical_type = match leaves.next().and_then(|leaf| leaf.extension_type_name()) {
        Some(JSON) => LogicalType::Json,
        Some(UUID) if length == 16 => LogicalType::Uuid,
        _ => return Ok(node.clone()),
    };
    let builder = Type::primitive_type_builder(info.name(), physical_type).with_repetition(info.repetition());
    Ok(builder.with_length(length).with_logical_type(Some(logical_type)).build()?.into())
}

/// GeoParquet's metadata, which can name only columns at the top.
fn geo(schema: &SchemaRef) -> Option<Json> {
    let geometries = schema.fields().iter().filter(|field| field.extension_type_name() == Some(WKB));
    let columns: Map<_, _> = geometries.map(|field| (field.name().clone(), geometry(field))).collect();
    Some(json!({"version": "1.1.0", "primary_column": columns.keys().next()?, "columns": columns}))
}

fn geometry(field: &Field) -> Json {
    let given: Json = field.extension_type_metadata().and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
    let mut column = json!({"encoding": "WKB", "geometry_types": []});
    match &given["crs"] {
        Json::String(name) if name == "OGC:CRS84" || name == "EPSG:4326" => {}
        Json::String(text) => column["crs"] = projjson(text),
        crs @ Json::Object(_) => column["crs"] = crs.clone(),
        _ => {}
    }
    if given["edges"] == "spherical" {
        column["edges"] = given["edges"].clone();
    }
    column
}

/// GeoParquet takes a reference system only as PROJJSON. Of one that has only a name, that is all that it can say.
fn projjson(text: &str) -> Json {
    match (serde_json::from_str(text), text.replace("srid:", "EPSG:").split_once(':')) {
        (Ok(crs @ Json::Object(_)), _) => crs,
        (_, Some((authority, code))) if let Ok(code) = code.parse::<u32>() => {
            json!({"name": text, "id": {"authority": authority, "code": code}})
        }
        _ => json!({"name": text}),
    }
}

pub fn row_group(rows: &[u8], columns: &Columns, mut writers: Vec<ArrowColumnWriter>) -> Result<Vec<ArrowColumnChunk>> {
    let (mut rows, batch_rows) = (backlog::rows(rows).peekable(), columns.batch_rows().min(BATCH_ROWS));
    while rows.peek().is_some() {
        let (batch, mut writers) = (columns.batch(rows.by_ref().take(batch_rows))?, writers.iter_mut());
        for (field, array) in columns.schema.fields().iter().zip(batch.columns()) {
            let mut pairs = compute_leaves(field, array).map_err(Error::new)?.into_iter().zip(&mut writers);
            pairs.try_for_each(|(leaf, writer)| writer.write(&leaf)).map_err(Error::new)?;
        }
    }
    writers.into_iter().map(|writer| writer.close().map_err(Error::new)).collect()
}
