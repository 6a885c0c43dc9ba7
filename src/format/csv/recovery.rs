//! Finds where a bad row ends. A quote that is still open at a line's end either encloses more lines, which must not pass
//! for rows, or was cut off, and then must not swallow the rows that follow.

use super::header::Header;
use super::layout::Layout;
use super::row::{self, Dialect};
use crate::format::scanner::Scan;
use crate::format::{Ending, Flaw, reach_bytes};
use serde::{Deserialize, Serialize};

/// How far a cell's true closing quote is looked for, after a stray one may have closed it.
const NEAR_BYTES: usize = 64 << 10;

/// Where a byte is in its row. Quotes need not be doubled, as long as they come in pairs.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Quoting {
    CellStart,
    Plain,
    Open,
    /// In a cell that began with a quote, after an even number of them.
    Closed,
}

impl Quoting {
    fn after(self, byte: u8, dialect: Dialect) -> Self {
        match (self, byte) {
            (Self::Open, b'"') => Self::Closed,
            (Self::Open, _) => Self::Open,
            _ if byte == dialect.delimiter => Self::CellStart,
            (Self::CellStart | Self::Closed, b'"') => Self::Open,
            (Self::CellStart, b' ') => Self::CellStart,
            (Self::Closed, _) => Self::Closed,
            _ => Self::Plain,
        }
    }

    /// Goes on through `bytes`. Returns the length up to the end of the row, or with `is_line`, of the line.
    pub fn pass(&mut self, bytes: &[u8], dialect: Dialect, is_line: bool) -> Option<usize> {
        let mut at = 0;
        while let Some(length) = memchr::memchr3(b'"', dialect.delimiter, dialect.terminator, &bytes[at..]) {
            self.pass_text(&bytes[at..at + length], dialect);
            at += length + 1;
            if bytes[at - 1] == dialect.terminator && (is_line || *self != Self::Open || dialect.delimiter == b' ') {
                return Some(at);
            }
            *self = self.after(bytes[at - 1], dialect);
        }
        self.pass_text(&bytes[at..], dialect);
        None
    }

    fn pass_text(&mut self, text: &[u8], dialect: Dialect) {
        if *self == Self::CellStart {
            *self = text.iter().find(|&&byte| byte != b' ').map_or(*self, |&byte| self.after(byte, dialect));
        }
    }
}

pub(super) enum RowEnd {
    At(usize),
    /// It is too long to hold. A search for its end can go on from the start, and stop at a line's end if this is set.
    Far {
        is_line: bool,
    },
}

/// The end of the bad row at hand. `None` if more bytes are needed.
pub(super) fn row_end(scan: &Scan, header: &Header, layout: &Layout) -> Option<RowEnd> {
    let (rest, dialect, mut quoting) = (scan.rest(), header.dialect, Quoting::CellStart);
    let has_plain_quotes = dialect.delimiter == b'\t' && !layout.is_quoted;
    let Some(mut end) = quoting.pass(&rest[..rest.len().min(scan.reading.max_document_bytes + 1)], dialect, true)
    else {
        let far = RowEnd::Far { is_line: has_plain_quotes };
        return if scan.is_past_limit() { Some(far) } else { scan.is_last().then_some(RowEnd::At(rest.len())) };
    };
    let may_have_stray_quote = !has_plain_quotes && rest[..end].contains(&b'"');
    while dialect.delimiter != b' ' && (quoting == Quoting::Open || may_have_stray_quote) {
        let is_open = quoting == Quoting::Open;
        let max_bytes = reach_bytes(scan.reading).min(if is_open { usize::MAX } else { end + NEAR_BYTES });
        let (bytes, is_out_of_reach) = (&rest[..rest.len().min(max_bytes)], rest.len() > max_bytes);
        let (is_all, is_paused) = (scan.is_last() && !is_out_of_reach, scan.ending == Ending::Quiet);
        let lines = Lines { bytes, is_all, is_out_of_reach, is_paused, header, layout, has_plain_quotes };
        match lines.after(end, is_open)? {
            Sequel::Rows => break,
            Sequel::Cell(further, after) => (end, quoting) = (further, after),
            Sequel::Far => return Some(RowEnd::Far { is_line: false }),
        }
    }
    Some(RowEnd::At(end))
}

/// What the lines after a bad one are.
enum Sequel {
    Rows,
    /// More of its cell, up to the end of this line, which leaves the row so.
    Cell(usize, Quoting),
    /// More of its cell, as far as can be seen.
    Far,
}

/// The bytes from a bad row's start, as far as its end is looked for.
struct Lines<'l> {
    bytes: &'l [u8],
    is_all: bool,
    is_out_of_reach: bool,
    is_paused: bool,
    header: &'l Header,
    layout: &'l Layout,
    /// Between tabs, quotes are mostly text.
    has_plain_quotes: bool,
}

impl Lines<'_> {
    /// Judges those from `at` on by their first lone quote. Unless `is_open`, the quotes before them pair, and only one
    /// that is left over shows that they are a cell's. `None` if more bytes are needed.
    fn after(&self, mut at: usize, is_open: bool) -> Option<Sequel> {
        let Self { bytes, is_all, is_out_of_reach, is_paused, header, layout, has_plain_quotes } = *self;
        let (dialect, mut cells, mut lines, mut sound_lines) = (header.dialect, Vec::new(), 0, 0);
        loop {
            let mut quoting = Quoting::Open;
            let length = quoting.pass(&bytes[at..], dialect, true);
            let are_rows = 2 * sound_lines > lines;
            let Some(length) = length.or((is_all && at < bytes.len()).then_some(bytes.len() - at)) else {
                let has_ended = is_all || ((are_rows || !is_open) && (is_out_of_reach || is_paused));
                return if has_ended { Some(Sequel::Rows) } else { is_out_of_reach.then_some(Sequel::Far) };
            };
            let line = &bytes[at..at + length];
            let split = row::split(line, dialect, true, &mut cells);
            let is_sound = split.is_ok() && layout.fits(line, &cells, header.names.len());
            if let Some(quote) = row::closing_quote(line, 0) {
                let before = line[..quote].iter().rev().find(|&&byte| byte != b' ' && byte != b'"');
                let after = line[quote + 1..].trim_ascii_start().first();
                let (follows_delimiter, ends_cell) =
                    (before == Some(&dialect.delimiter), after.is_none_or(|&byte| byte == dialect.delimiter));
                let opens_cell = follows_delimiter || (before.is_none() && (is_sound || !ends_cell));
                let is_cut_off_too = follows_delimiter && !ends_cell && split == Err(Flaw::Incomplete);
                let is_inch_mark = quote > 0 && line[quote - 1].is_ascii_digit();
                let follows_rows = is_sound && sound_lines == lines;
                let is_row = match () {
                    () if !is_open && (opens_cell || !ends_cell) => true,
                    () if has_plain_quotes => opens_cell || follows_rows,
                    () if opens_cell => self.starts_row(at, length, is_cut_off_too && (are_rows || lines == 0))?,
                    () if is_inch_mark && follows_rows && is_open => return self.after(at + length, false),
                    () => is_inch_mark && follows_rows,
                };
                if is_row {
                    return Some(Sequel::Rows);
                } else if !is_sound || quoting != Quoting::Open {
                    return Some(Sequel::Cell(at + length, quoting));
                }
            }
            let is_blank = line.trim_ascii().is_empty();
            (lines, sound_lines) = (lines + usize::from(!is_blank), sound_lines + usize::from(is_sound && !is_blank));
            at += length;
        }
    }

    /// Whether the line of this length at `at` starts a row. `if_misquoted` is the answer if that has a fault in its quotes.
    /// `None` if more bytes are needed.
    fn starts_row(&self, at: usize, line_bytes: usize, if_misquoted: bool) -> Option<bool> {
        let (row, mut cells) = (&self.bytes[at..], Vec::new());
        // Enough to see a row that is too wide to its end.
        let dialect = Dialect { max_cells: self.header.dialect.max_cells.saturating_mul(2), ..self.header.dialect };
        match row::split(row, dialect, self.is_all, &mut cells) {
            Ok(length) => Some(length == line_bytes || self.layout.fits(row, &cells, self.header.names.len())),
            Err(Flaw::Incomplete) if !(self.is_all || self.is_out_of_reach || self.is_paused) => None,
            Err(_) => Some(if_misquoted),
        }
    }
}
