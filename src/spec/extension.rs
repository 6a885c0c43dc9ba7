//! Refuses to write a file under the extension of a format that it would not have.

use crate::error::{Error, Result};
use crate::format::Format;
use crate::message::{Setting, message};
use std::path::Path;

/// Formats, archives and compressions that docjoin never writes.
const FOREIGN: &str = "7z accdb avro br bz2 cbor dbf doc docx dta duckdb fgb gpkg gz gzip h5 hdf5 htm \
    html ion kmz lz lz4 lzma lzo mdb msgpack nc npy npz numbers ods orc pb pbf pdf pickle pkl rar \
    rdata rds sas7bdat sav shp snappy sql sz tar tbz2 tgz toml txz xls xlsb xlsm xlsx xz yaml yml z zip zst zstd";
const SQLITE: &str = "db db3 sqlite sqlite3";
const JSON: &str = "geojson json jsonl ndjson";
const OTHER_ROWS: &str = "bson csv tsv xml";
/// Kinds of XML and CSV that docjoin reads, but whose layout its rows do not have.
const DIALECTS: &str = "atom cap gml gpx kml osm psv rss tab";

/// What is to be written.
#[derive(Clone, Copy)]
pub enum Written {
    /// With the format, if one has been asked for.
    Rows(Option<Format>),
    Json,
    Sqlite,
}

pub fn check_extension(setting: Setting, file: &Path, written: Written) -> Result<()> {
    const ROWS: &str = ".ndjson, .json, .geojson, .xml, .bson, .csv, .tsv, .parquet or .arrow; \
        for anything else, pipe the rows on";
    let (refused, possible): (&[&str], _) = match written {
        Written::Rows(Some(_)) => (&[FOREIGN, SQLITE], ROWS),
        Written::Rows(None) => (&[FOREIGN, SQLITE, DIALECTS], ROWS),
        Written::Json => (&[FOREIGN, SQLITE, DIALECTS, OTHER_ROWS], "JSON alone, so end the name in .json or .ndjson"),
        Written::Sqlite => (&[FOREIGN, JSON, DIALECTS, OTHER_ROWS], "SQLite alone, so end the name in .db or .sqlite"),
    };
    let extension = file.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let is_listed = refused.iter().flat_map(|list| list.split(' ')).any(|known| known == extension);
    let named = Format::of_file(&file.file_name().unwrap_or_default().to_string_lossy());
    let why = match (named.filter(|named| named.is_columnar()), written) {
        _ if file.to_string_lossy().contains("://") => return Ok(()),
        (Some(_), Written::Rows(_)) if is_listed => {
            format!(": the readers of Parquet and Arrow cannot read them compressed as a whole; leave out .{extension}")
        }
        (Some(named), Written::Rows(Some(given))) if given != named => {
            format!(" is named as {}, and would hold {}; give it another name", named.name(), given.name())
        }
        (_, Written::Rows(_)) | (None, _) if !is_listed => return Ok(()),
        _ => format!(": docjoin does not write .{extension} files there. It writes {possible}"),
    };
    Err(Error::invalid(setting, message!(setting.with(file.display()), why)))
}
