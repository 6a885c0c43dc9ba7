//! Splits one CSV row into cells.

use crate::format::Flaw;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use wide::u8x16;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Dialect {
    /// A space stands for any run of spaces.
    pub delimiter: u8,
    /// `\n`, with or without `\r` before it; or `\r` in a file that has no `\n`.
    pub terminator: u8,
    /// Typed with a space after each delimiter, which is then no part of a cell.
    pub padded: bool,
    /// A row that spans lines is given up past this width, or a stray quote could chain all rows into one.
    pub max_cells: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Cell {
    pub start: usize,
    pub end: usize,
    pub quoted: bool,
}

impl Cell {
    pub fn is_blank(self, row: &[u8]) -> bool {
        row[self.start..self.end].iter().all(u8::is_ascii_whitespace)
    }

    /// Whether it may be there only to end the line. The German weather service writes `eor`, for "end of record".
    pub fn is_filler(self, row: &[u8]) -> bool {
        matches!(row[self.start..self.end].trim_ascii(), b"" | b"eor")
    }

    #[inline(always)]
    pub fn text(self, row: &[u8], dialect: Dialect) -> Cow<'_, [u8]> {
        let raw = &row[self.start..self.end];
        if self.quoted && raw.contains(&b'"') {
            return undoubled(raw).into();
        }
        if dialect.padded && !self.quoted { raw.trim_ascii() } else { raw }.into()
    }
}

/// The content of a quoted cell, where every quote is doubled.
#[inline(never)]
fn undoubled(raw: &[u8]) -> Vec<u8> {
    let (mut text, mut is_second) = (raw.to_vec(), false);
    text.retain(|&byte| {
        let is_dropped = is_second && byte == b'"';
        is_second = !is_second && byte == b'"';
        !is_dropped
    });
    text
}

/// The cells' text, trimmed.
pub(super) fn texts<'r>(row: &'r [u8], cells: &[Cell], dialect: Dialect) -> Vec<Cow<'r, str>> {
    let text = |cell: &Cell| match cell.text(row, dialect) {
        Cow::Borrowed(bytes) if let Ok(text) = str::from_utf8(bytes) => text.trim().into(),
        bytes => String::from_utf8_lossy(&bytes).trim().to_string().into(),
    };
    cells.iter().map(text).collect()
}

/// Fills `cells` from the row that `bytes` starts with, and returns its length with its line end.
#[inline]
pub(super) fn split(bytes: &[u8], dialect: Dialect, is_last: bool, cells: &mut Vec<Cell>) -> Result<usize, Flaw> {
    match dialect.delimiter {
        b' ' => split_aligned(bytes, dialect.terminator, is_last, cells),
        _ => split_delimited::<true>(bytes, dialect, is_last, cells),
    }
}

/// As [`split`], with every quote taken for text.
pub(super) fn split_plainly(
    bytes: &[u8],
    dialect: Dialect,
    is_last: bool,
    cells: &mut Vec<Cell>,
) -> Result<usize, Flaw> {
    split_delimited::<false>(bytes, Dialect { max_cells: usize::MAX, ..dialect }, is_last, cells)
}

/// Runs of spaces set the cells apart. Quotes keep words together, but never lines.
fn split_aligned(bytes: &[u8], terminator: u8, is_last: bool, cells: &mut Vec<Cell>) -> Result<usize, Flaw> {
    let line_bytes = memchr::memchr(terminator, bytes).map(|at| at + 1);
    let line = &bytes[..line_bytes.or(is_last.then_some(bytes.len())).ok_or(Flaw::Incomplete)?];
    cells.clear();
    let mut at = 0;
    while let Some(gap) = line[at..].iter().position(|byte| !byte.is_ascii_whitespace()) {
        let start = at + gap;
        let closing = (line[start] == b'"').then(|| closing_quote(line, start + 1)).flatten();
        let cell = match closing.filter(|end| line.get(end + 1).is_none_or(u8::is_ascii_whitespace)) {
            Some(end) => Cell { start: start + 1, end, quoted: true },
            None => {
                let length = line[start..].iter().take_while(|byte| !byte.is_ascii_whitespace()).count();
                Cell { start, end: start + length, quoted: false }
            }
        };
        cells.push(cell);
        at = cell.end + usize::from(cell.quoted);
    }
    Ok(line.len())
}

#[inline]
fn split_delimited<const QUOTES: bool>(
    bytes: &[u8],
    dialect: Dialect,
    is_last: bool,
    cells: &mut Vec<Cell>,
) -> Result<usize, Flaw> {
    let Dialect { delimiter, terminator, padded, max_cells } = dialect;
    let spaces = |from: usize| from + bytes[from..].iter().take_while(|&&byte| byte == b' ').count();
    let spans_lines = |at: usize, stop: usize, cells: &[Cell]| {
        bytes[if cells.len() == max_cells { 0 } else { at }..stop].contains(&terminator)
    };
    cells.clear();
    let mut at = 0;
    loop {
        let first = if padded { spaces(at) } else { at };
        let stop = if QUOTES && bytes.get(first) == Some(&b'"') {
            let end = closing_quote(bytes, first + 1).ok_or(Flaw::Incomplete)?;
            cells.push(Cell { start: first + 1, end, quoted: true });
            let after = spaces(end + 1);
            after + usize::from(terminator == b'\n' && bytes.get(after) == Some(&b'\r'))
        } else {
            let stop = cell_end(bytes, at, delimiter, terminator);
            let has_return = bytes.get(stop) != Some(&delimiter) && bytes[at..stop].ends_with(b"\r");
            cells.push(Cell { start: at, end: stop - usize::from(has_return), quoted: false });
            stop
        };
        match bytes.get(stop) {
            Some(&byte) if byte == delimiter && cells.len() >= max_cells && spans_lines(at, stop, cells) => {
                return Err(Flaw::Malformed(stop, "a quoted cell is cut off, or the row has too many cells".into()));
            }
            Some(&byte) if byte == delimiter => at = stop + 1,
            Some(&byte) if byte == terminator => return Ok(stop + 1),
            Some(_) => {
                return Err(Flaw::Malformed(
                    stop,
                    "a quoted cell is cut off, or a quote inside it is not doubled".into(),
                ));
            }
            None => return if is_last { Ok(stop) } else { Err(Flaw::Incomplete) },
        }
    }
}

/// Where the next delimiter or line end is, or else the end. Most cells end within one vector, so a call costs more.
#[inline(always)]
fn cell_end(bytes: &[u8], mut at: usize, delimiter: u8, terminator: u8) -> usize {
    while let Some(chunk) = bytes[at..].first_chunk::<16>() {
        let lanes = u8x16::from(*chunk);
        match (lanes.simd_eq(u8x16::splat(delimiter)) | lanes.simd_eq(u8x16::splat(terminator))).to_bitmask() {
            0 => at += 16,
            stops => return at + stops.trailing_zeros() as usize,
        }
    }
    bytes[at..]
        .iter()
        .position(|&byte| byte == delimiter || byte == terminator)
        .map_or(bytes.len(), |length| at + length)
}

/// The first quote from `at` on that is not doubled.
pub(super) fn closing_quote(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr::memchr(b'"', &bytes[at..])?;
        if bytes.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_cell_ends_where_a_search_byte_by_byte_says() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let bytes: Vec<u8> = (0..random.usize(..70)).map(|_| random.u8(..60)).collect();
            let at = random.usize(..=bytes.len());
            let expected = (at..bytes.len()).find(|&end| b",\n".contains(&bytes[end])).unwrap_or(bytes.len());
            assert_eq!(super::cell_end(&bytes, at, b',', b'\n'), expected);
        }
    }
}
