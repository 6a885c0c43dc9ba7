//! Hive's partitions: folders named `column=value`, whose files leave that column out.

use crate::document::{Datum, Value, pack};
use percent_encoding::percent_decode_str;
use std::path::Path;

pub fn is_partition(folder: &Path) -> bool {
    folder.file_name().and_then(|name| name.to_str()?.split_once('=')).is_some_and(|(column, _)| !column.is_empty())
}

/// The columns in a file's path that it lacks, as packed members.
pub(super) fn columns(path: &str, lacks: impl Fn(&str) -> bool) -> Vec<u8> {
    let folders = Path::new(path).parent().into_iter().flatten().map(Path::new).filter(|folder| is_partition(folder));
    let mut members = Vec::new();
    for (column, value) in folders.filter_map(|folder| folder.to_str()?.split_once('=')) {
        let [column, text] = [column, value].map(|text| percent_decode_str(text).decode_utf8_lossy());
        let value = match text.parse::<i64>() {
            _ if matches!(value, "__HIVE_DEFAULT_PARTITION__" | "NULL") => Datum::NULL,
            // A zero in front belongs to a code.
            Ok(int) if int.to_string() == text => Datum::int(int),
            _ => Value::text(&text).into(),
        };
        if lacks(&column) {
            pack(&mut members, column.as_bytes(), value.value());
        }
    }
    members
}
