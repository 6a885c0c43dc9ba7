//! A file's first rows, as each possible delimiter splits them.

use super::body::Texts;
use super::content::{Content, has_value};
use super::row::{self, Cell, Dialect};
use super::{comment, tabs};
use crate::document::separators::Marks;
use crate::format::{BYTE_ORDER_MARK, Flaw};
use std::ops::Range;

pub(super) const SAMPLE_ROWS: usize = 50;

#[derive(Clone)]
pub(super) struct Row<'b> {
    pub start: usize,
    /// With its line end.
    pub bytes: &'b [u8],
    pub cells: Vec<Cell>,
}

impl Row<'_> {
    pub fn end(&self) -> usize {
        self.start + self.bytes.len()
    }

    /// How many cells it has before any that only end the line.
    pub fn filled_width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_filler(self.bytes)).map_or(0, |last| last + 1)
    }
}

/// The first rows that are neither blank nor plainly comments.
pub(super) struct Sample<'b> {
    pub dialect: Dialect,
    pub rows: Vec<Row<'b>>,
    pub comments: Vec<Range<usize>>,
    /// The most common number of cells.
    pub width: usize,
    /// That width, less any last columns that are empty.
    filled_width: usize,
}

impl<'b> Sample<'b> {
    /// `is_settled` takes an open quote for a cut-off line, and not for a cell whose end is yet to come.
    pub fn take(bytes: &'b [u8], dialect: Dialect, is_last: bool, is_settled: bool) -> Self {
        let (mut rows, mut comments, mut start) = (Vec::<Row>::new(), Vec::new(), 0);
        while rows.len() < SAMPLE_ROWS && start < bytes.len() {
            start += if bytes[start..].starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
            let (rest, mut cells) = (&bytes[start..], Vec::new());
            let line_bytes = memchr::memchr(dialect.terminator, rest).map(|at| at + 1);
            if let Some(length) = line_bytes.or(is_last.then_some(rest.len()))
                && comment::is_likely(&rest[..length], rows.is_empty())
            {
                comments.push(start..start + length);
                start += length;
                continue;
            }
            let split = match rows.last().map(|before| before.cells.len()) {
                width if dialect.delimiter == b'\t' => {
                    let fits = |cells: &[Cell]| width.is_none_or(|width| width == cells.len() || width == 1);
                    // A header's cells may be wrapped in any way, but a line with numbers is no part of one.
                    let next = || rest.split(|&byte| byte == dialect.terminator).nth(1).map(String::from_utf8_lossy);
                    let is_header = width.is_none_or(|width| width == 1)
                        && !next().is_some_and(|line| has_value(&line.trim().split('\t').collect::<Vec<_>>()));
                    tabs::split(rest, dialect, is_last, is_header, fits, &mut cells)
                }
                _ => row::split(rest, dialect, is_last, &mut cells),
            };
            if split == Err(Flaw::Incomplete) && !is_settled {
                break;
            }
            let Some(length) = split.ok().or_else(|| {
                let length = row::split_plainly(rest, dialect, false, &mut cells).ok();
                cells.truncate(1);
                length
            }) else {
                break;
            };
            if !cells.iter().all(|cell| cell.is_blank(rest)) {
                rows.push(Row { start, bytes: &rest[..length], cells });
            }
            start += length;
        }
        let count = |width: usize| rows.iter().filter(|row| row.cells.len() == width).count();
        let widths = rows.iter().map(|row| (row.cells.len(), count(row.cells.len())));
        // Titles are one cell wide, and may outnumber the rows of a short table.
        let last_is_wide = rows.iter().rfind(|row| row.cells.len() > 1 || !row.bytes.starts_with(b"#"));
        let last_is_wide = last_is_wide.is_some_and(|row| row.cells.len() > 1);
        let rank = |&(width, count): &(usize, usize)| (width > 1 && count > 1 && last_is_wide, count, width > 1);
        let (width, _) = widths.rev().max_by_key(rank).unwrap_or((1, 0));
        let wide = || rows.iter().filter(|row| row.cells.len() == width);
        let mut filled: Vec<usize> = wide().map(Row::filled_width).collect();
        filled.sort_unstable();
        // Where no header is this wide, a few rows that fill the last column must not hide a narrower one.
        let lacks_header = wide().next().is_some_and(|row| has_value(&row::texts(row.bytes, &row.cells, dialect)));
        let filled_width = if lacks_header { filled.get(filled.len() / 2) } else { filled.last() };
        Self { dialect, comments, width, filled_width: filled_width.copied().unwrap_or(width), rows }
    }

    pub fn texts(&self, row: &Row<'b>) -> Texts<'b> {
        row::texts(row.bytes, &row.cells, self.dialect)
    }

    /// Whether it is as wide as the table, but for delimiters at the end of either.
    pub fn fits(&self, row: &Row) -> bool {
        row.cells.len() == self.width
            || (self.filled_width > 1 && row.cells.len() >= self.filled_width && row.filled_width() <= self.width)
    }

    /// The first row as wide as the data and more than half filled. Columns that are empty throughout do not count.
    pub fn first_full_row(&self) -> Option<usize> {
        let fitting: Vec<&Row> = self.rows.iter().filter(|row| self.fits(row)).collect();
        let filled = |row: &Row, column: usize| row.cells.get(column).is_some_and(|cell| !cell.is_blank(row.bytes));
        let used = (0..self.width).filter(|&column| fitting.iter().any(|row| filled(row, column))).count();
        let is_full = |row: &Row| 2 * (0..self.width).filter(|&column| filled(row, column)).count() > used;
        self.rows.iter().position(|row| self.fits(row) && is_full(row))
    }

    /// Higher for the likelier delimiter. A table of one column is the last resort.
    pub fn rank(&self) -> (bool, usize, bool, bool, usize) {
        let first = self.first_full_row();
        let agreeing = self.rows.iter().filter(|row| self.fits(row)).count();
        let from_first =
            |first: usize| self.rows[first..].iter().filter(|row| self.fits(row) || !row.bytes.starts_with(b"#"));
        let splits_most = self.width > 1 && first.is_some_and(|first| 2 * agreeing >= from_first(first).count());
        // With no header, only this tells `1,5;2,5` from three cells.
        let keeps_numbers_whole = first.is_some_and(|first| {
            let texts = self.texts(&self.rows[first]);
            let mut with_digits = texts.iter().filter(|text| text.contains(|it: char| it.is_ascii_digit())).peekable();
            with_digits.peek().is_some() && with_digits.all(|text| Content::of(text).is_value())
        });
        (splits_most, agreeing, first == Some(0), keeps_numbers_whole, self.width)
    }

    /// Whether its commas are those of one column of numbers, such as `1,5`, right under a name.
    pub fn splits_decimals(&self) -> bool {
        let [name, numbers @ ..] = &self.rows[..] else { return false };
        self.dialect.delimiter == b','
            && self.width == 2
            && name.cells.len() == 1
            && numbers.first().is_some_and(|row| row.start == name.end())
            && !name.bytes.starts_with(b"#")
            && !has_value(&self.texts(name))
            && numbers.iter().all(|row| Marks::of(row.bytes) != Marks::Neither)
    }

    /// Whether spaces set apart a table of measurements, and not the words of one column's text.
    pub fn is_aligned_table(&self) -> bool {
        let rows: Vec<&Row> = self.rows.iter().filter(|row| !row.bytes.starts_with(b"#")).collect();
        let (Some(first), Some(last)) = (rows.first(), rows.iter().rfind(|row| self.fits(row))) else { return false };
        let contents: Vec<Content> = self.texts(last).iter().map(|text| Content::of(text)).collect();
        let values = contents.iter().filter(|content| content.is_value()).count();
        let numbers = contents.iter().filter(|&&content| content == Content::Number).count();
        let words = contents.iter().filter(|&&content| content == Content::Words).count();
        // Telephone numbers have none of these.
        let is_laid_out = !self.comments.is_empty()
            || !first.bytes.iter().any(u8::is_ascii_digit)
            || last.bytes.windows(2).any(|pair| pair == b"  " || pair[0] == b'.');
        is_laid_out
            && self.fits(first)
            && 10 * rows.iter().filter(|row| self.fits(row)).count() >= 9 * rows.len()
            && values >= 3
            && numbers >= 2
            && values > 2 * words
    }
}

/// `\r` if the first rows have no `\n` outside quotes: old Macintosh files have that only inside cells.
pub(super) fn terminator(bytes: &[u8], is_settled: bool) -> Option<u8> {
    let (mut is_quoted, mut returns, mut before) = (false, 0, b',');
    for &byte in bytes {
        match byte {
            b'"' => is_quoted = !is_quoted && b",;\t|\r\" ".contains(&before),
            b'\n' if !is_quoted => return Some(b'\n'),
            _ if returns == SAMPLE_ROWS => return Some(b'\r'),
            b'\r' if !is_quoted => returns += 1,
            _ => {}
        }
        before = byte;
    }
    is_settled.then_some(if returns > 0 { b'\r' } else { b'\n' })
}
