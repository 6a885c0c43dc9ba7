//! Refuses to write a file under the extension of a format that it would not have.

use crate::error::{Error, Result};
use crate::message::{Setting, message};
use std::path::Path;

/// Formats, archives and compressions that docjoin never writes.
const FOREIGN: &str = "7z accdb arrow arrows avro br bz2 cbor dbf doc docx dta duckdb feather fgb gpkg gz gzip h5 hdf5 htm \
    html ion ipc kmz lz lz4 lzma lzo mdb msgpack nc npy npz numbers ods orc parq parquet pb pbf pdf pickle pkl pq rar \
    rdata rds sas7bdat sav shp snappy sql sz tar tbz2 tgz toml txz xls xlsb xlsm xlsx xz yaml yml z zip zst zstd";
const SQLITE: &str = "db db3 sqlite sqlite3";
const JSON: &str = "geojson json jsonl ndjson";
const OTHER_ROWS: &str = "bson csv tsv xml";
/// Kinds of XML and CSV that docjoin reads, but whose layout its rows do not have.
const DIALECTS: &str = "atom cap gml gpx kml osm psv rss tab";

/// What is to be written.
#[derive(Clone, Copy)]
pub enum Written {
    Rows { is_format_given: bool },
    Json,
    Sqlite,
}

pub fn check_extension(setting: Setting, file: &Path, written: Written) -> Result<()> {
    const ROWS: &str = ".ndjson, .json, .geojson, .xml, .bson, .csv or .tsv; for anything else, pipe the rows on";
    let (refused, possible): (&[&str], _) = match written {
        Written::Rows { is_format_given: true } => (&[FOREIGN, SQLITE], ROWS),
        Written::Rows { is_format_given: false } => (&[FOREIGN, SQLITE, DIALECTS], ROWS),
        Written::Json => (&[FOREIGN, SQLITE, DIALECTS, OTHER_ROWS], "JSON alone, so end the name in .json or .ndjson"),
        Written::Sqlite => (&[FOREIGN, JSON, DIALECTS, OTHER_ROWS], "SQLite alone, so end the name in .db or .sqlite"),
    };
    let extension = file.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let is_refused = refused.iter().flat_map(|list| list.split(' ')).any(|known| known == extension);
    if !is_refused || file.to_string_lossy().contains("://") {
        return Ok(());
    }
    let why = format!(": docjoin does not write .{extension} files there. It writes {possible}");
    Err(Error::invalid(setting, message!(setting.with(file.display()), why)))
}
