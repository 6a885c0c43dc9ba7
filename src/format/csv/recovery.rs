//! Finds where a bad row ends. A quote that is still open at a line's end either encloses more lines, which must not pass
//! for rows, or was cut off, and then must not swallow the rows that follow.

use super::header::Header;
use super::layout::Layout;
use super::row::{self, Dialect};
use crate::format::scanner::Scan;
use crate::format::{Ending, reach_bytes};
use serde::{Deserialize, Serialize};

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
    let bytes = &rest[..rest.len().min(reach_bytes(scan.reading))];
    let is_all = scan.is_last() && bytes.len() == rest.len();
    let Some(first_bytes) = quoting.pass(&bytes[..bytes.len().min(scan.reading.max_document_bytes + 1)], dialect, true)
    else {
        let far = RowEnd::Far { is_line: dialect.delimiter == b'\t' && !layout.is_quoted };
        return if scan.is_past_limit() { Some(far) } else { is_all.then_some(RowEnd::At(rest.len())) };
    };
    let (cut_off, mut cells) = (Some(RowEnd::At(first_bytes)), Vec::new());
    let (mut at, mut lines, mut sound_lines) = (first_bytes, 0, 0);
    while quoting == Quoting::Open && dialect.delimiter != b' ' {
        let length = quoting.pass(&bytes[at..], dialect, true);
        let Some(length) = length.or((is_all && at < bytes.len()).then_some(bytes.len() - at)) else {
            let are_rows = 2 * sound_lines > lines;
            return match () {
                () if is_all || (are_rows && (bytes.len() < rest.len() || scan.ending == Ending::Quiet)) => cut_off,
                () => (bytes.len() < rest.len()).then_some(RowEnd::Far { is_line: false }),
            };
        };
        let line = &bytes[at..at + length];
        let is_sound =
            row::split(line, dialect, true, &mut cells).is_ok() && layout.fits(line, &cells, header.names.len());
        let is_blank = line.trim_ascii().is_empty();
        (lines, sound_lines) = (lines + usize::from(!is_blank), sound_lines + usize::from(is_sound && !is_blank));
        let is_cut_off = match row::closing_quote(line, 0) {
            None => false,
            Some(quote) if opens_cell(line, quote, dialect) => true,
            // It may be an inch mark; and between tabs, quotes are mostly text.
            Some(quote) if quote > 0 && line[quote - 1].is_ascii_digit() => sound_lines == lines,
            Some(_) => dialect.delimiter == b'\t' && !layout.is_quoted && sound_lines == lines,
        };
        if is_cut_off {
            return cut_off;
        }
        at += length;
    }
    Some(RowEnd::At(at))
}

/// Whether a line's first lone quote opens a cell of a new row, and does not close the cell that was open.
fn opens_cell(line: &[u8], quote: usize, dialect: Dialect) -> bool {
    let before = line[..quote].iter().rev().find(|&&byte| byte != b' ' && byte != b'"');
    let ends_cell = line[quote + 1..].trim_ascii_start().first().is_none_or(|&byte| byte == dialect.delimiter);
    before.map_or(!ends_cell, |&byte| byte == dialect.delimiter)
}
