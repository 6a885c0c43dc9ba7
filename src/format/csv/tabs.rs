//! Quotes in tab-separated rows. Spreadsheets quote cells there as in CSV, while most other programs quote nothing.

use super::content::Content;
use super::row::{self, Cell, Dialect};
use crate::format::Flaw;

/// As [`row::split`], but quotes are text where they would spoil a line that `fits` the table, or swallow another.
/// With `is_quoted`, a cell that is closed properly may hold any lines.
pub(super) fn split(
    bytes: &[u8],
    dialect: Dialect,
    is_last: bool,
    is_quoted: bool,
    fits: impl Fn(&[Cell]) -> bool,
    cells: &mut Vec<Cell>,
) -> Result<usize, Flaw> {
    let split = row::split(bytes, dialect, is_last, cells);
    if split.is_ok() && !cells.iter().any(|cell| cell.quoted) {
        return split;
    }
    let line_bytes = memchr::memchr(dialect.terminator, bytes).map_or(bytes.len(), |at| at + 1);
    if split == Ok(line_bytes) && fits(cells) {
        return split;
    }
    let mut plain = Vec::new();
    row::split_plainly(bytes, dialect, is_last, &mut plain)?;
    let swallows_a_row = |end: usize| {
        let (line, later) = bytes[..end].split_at(line_bytes);
        let mut later = later.split_inclusive(|&byte| byte == dialect.terminator);
        !is_quoted && !has_doubled_quote(line) && later.any(|next| is_like(next, line, &plain, dialect, is_last))
    };
    // A row with too many cells is still one row, if its quotes are sound.
    let at_any_width = || row::split(bytes, Dialect { max_cells: usize::MAX, ..dialect }, is_last, &mut Vec::new());
    let is_text = fits(&plain)
        && match at_any_width() {
            Ok(length) => length == line_bytes || swallows_a_row(length),
            Err(Flaw::Incomplete) => is_last || swallows_a_row(bytes.len()),
            Err(_) => true,
        };
    if is_text {
        *cells = plain;
        return Ok(line_bytes);
    }
    split
}

/// Two quotes that are a whole cell do not count.
pub(super) fn has_doubled_quote(line: &[u8]) -> bool {
    let mut cells = line.split(|&byte| byte == b'\t').map(<[u8]>::trim_ascii);
    cells.any(|cell| cell.len() > 2 && memchr::memmem::find(cell, b"\"\"").is_some())
}

/// Whether `next` is a row like `line`: as wide, and with no words where that has numbers or times.
fn is_like(next: &[u8], line: &[u8], cells: &[Cell], dialect: Dialect, is_last: bool) -> bool {
    let mut next_cells = Vec::new();
    let is_as_wide =
        row::split_plainly(next, dialect, is_last, &mut next_cells).is_ok() && next_cells.len() == cells.len();
    let content = |cell: Cell, row: &[u8]| Content::of(String::from_utf8_lossy(&cell.text(row, dialect)).trim());
    let clashes =
        |(own, other): (&Cell, &Cell)| content(*other, next) == Content::Words && content(*own, line).is_value();
    is_as_wide && !has_doubled_quote(next) && !cells.iter().zip(&next_cells).any(clashes)
}
