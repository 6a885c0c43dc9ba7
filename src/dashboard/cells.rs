//! Decodes a sampled row, in any output format, into named cells of text.

use crate::document::{Kind, Members, Value};
use crate::format::{Format, Reading};
use crate::observe::printable;
use crate::render::{Encoding, RowShape};
use crate::source::scan_whole;

pub const MAX_COLUMNS: usize = 40;
const CELL_CHARS: usize = 200;

/// Each leaf's dotted path and text. A null has no cell.
pub type Cells = Vec<(String, String)>;

/// At most `max_chars` of `text`, with its control characters spelt out.
pub fn excerpt(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => printable(&text[..end]) + "…",
        None => printable(text),
    }
}

/// The cell as a number that can be plotted. `007` is a name, not a number.
pub fn number(cell: &str) -> Option<f64> {
    let number: f64 = cell.parse::<serde_json::Number>().ok()?.as_f64()?;
    (number.abs() < 1e150).then_some(number)
}

pub struct RowReader(RowShape);

impl RowReader {
    pub fn new(row: &RowShape) -> Self {
        Self(row.clone())
    }

    /// Reads a row as its output has it.
    pub fn read_written(&self, written: &[u8]) -> Cells {
        self.read(self.0.unframed(written))
    }

    /// Reads one that has no key or frame.
    pub fn read(&self, row: &[u8]) -> Cells {
        let mut cells = Cells::new();
        let format = match self.0.encoding {
            Encoding::Json => Format::Json,
            Encoding::Xml => Format::Xml,
            Encoding::Bson => Format::Bson,
            Encoding::Csv(style) => {
                let mut is_quoted = false;
                let spellings = row.strip_suffix(b"\r\n").unwrap_or(row).split(|&byte| {
                    is_quoted ^= byte == b'"';
                    byte == style.delimiter && !is_quoted
                });
                self.0
                    .names
                    .iter()
                    .zip(spellings)
                    .for_each(|(name, spelling)| add(&mut cells, name, &unquoted(spelling)));
                return cells;
            }
            Encoding::Packed => {
                flatten(&mut cells, "", Value::unpack(row));
                return cells;
            }
            Encoding::CsvLeaves(_) => {
                Members(row)
                    .for_each(|(name, cell)| add(&mut cells, &String::from_utf8_lossy(name), &unquoted(cell.data)));
                return cells;
            }
        };
        scan_whole(&Reading { format, max_document_bytes: row.len() + 1, ..Reading::default() }, row, |document, _| {
            flatten(&mut cells, "", document);
        });
        cells
    }
}

fn unquoted(spelling: &[u8]) -> String {
    let text = String::from_utf8_lossy(spelling);
    text.strip_prefix('"').and_then(|text| text.strip_suffix('"')).unwrap_or(&text).replace("\"\"", "\"")
}

fn label(path: &str) -> String {
    if path.is_empty() { "value".into() } else { excerpt(path, CELL_CHARS) }
}

fn add(cells: &mut Cells, path: &str, text: &str) {
    if !text.is_empty() && cells.len() < MAX_COLUMNS {
        cells.push((label(path), excerpt(text, CELL_CHARS)));
    }
}

pub fn flatten(cells: &mut Cells, path: &str, value: Value) {
    if let Some(text) = value.to_text() {
        add(cells, path, &text);
    } else if value.kind == Kind::Array {
        let mut json = Vec::new();
        crate::format::json::write::value(&mut json, value);
        add(cells, path, &String::from_utf8_lossy(&json));
    } else if value.is_object() {
        for (name, member) in value.members() {
            let dot = if path.is_empty() { "" } else { "." };
            flatten(cells, &label(&format!("{path}{dot}{}", String::from_utf8_lossy(name))), member);
        }
    }
}
