//! Works out a CSV file's delimiter and header from its first rows.

use super::row::{self, Cell, Dialect};
use crate::format::scanner::Scan;
use crate::format::{BYTE_ORDER_MARK, Ending, Flaw, SAMPLE_BYTES};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

const SAMPLE_ROWS: usize = 50;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Header {
    pub dialect: Dialect,
    /// Empty where the header has none; a repeated name is numbered.
    pub names: Vec<String>,
    /// As the file spells them, to recognise the header when it comes again.
    spelt: Vec<String>,
    /// The columns that the job reads.
    pub wanted: Vec<usize>,
}

pub(super) fn unnamed(index: usize) -> String {
    format!("column{}", index + 1)
}

impl Header {
    #[inline]
    pub fn is_repeated(&self, row: &[u8], cells: &[Cell]) -> bool {
        let same = |(cell, name): (&Cell, &String)| {
            cell.text(row, self.dialect).trim_ascii().eq_ignore_ascii_case(name.as_bytes())
        };
        cells.len() == self.spelt.len() && cells.iter().zip(&self.spelt).all(same)
    }
}

struct Row {
    start: usize,
    end: usize,
    cells: Vec<Cell>,
}

/// The first rows that are not blank, as one delimiter splits them.
struct Sample {
    dialect: Dialect,
    rows: Vec<Row>,
    /// The most common number of cells, and how many rows have it.
    width: usize,
    agreeing: usize,
}

impl Sample {
    /// `is_settled` takes an open quote for a cut-off line, and not for a cell whose end is yet to come.
    fn take(bytes: &[u8], dialect: Dialect, is_last: bool, is_settled: bool) -> Self {
        let (mut rows, mut start) = (Vec::new(), 0);
        while rows.len() < SAMPLE_ROWS && start < bytes.len() {
            let (rest, mut cells) = (&bytes[start..], Vec::new());
            let split = row::split(rest, dialect, is_last, &mut cells);
            if split == Err(Flaw::Incomplete) && !is_settled {
                break;
            }
            let Some(length) = split.ok().or_else(|| {
                cells.truncate(1);
                memchr::memchr(dialect.terminator, rest).map(|at| at + 1)
            }) else {
                break;
            };
            if !cells.iter().all(|cell| cell.is_blank(rest)) {
                rows.push(Row { start, end: start + length, cells });
            }
            start += length;
        }
        let count = |width: usize| rows.iter().filter(|row| row.cells.len() == width).count();
        let widths = rows.iter().map(|row| (row.cells.len(), count(row.cells.len())));
        // Titles are one cell wide, and may outnumber the rows of a short table.
        let last_is_wide = rows.last().is_some_and(|row| row.cells.len() > 1);
        let rank = |&(width, count): &(usize, usize)| (width > 1 && count > 1 && last_is_wide, count, width > 1);
        let (width, agreeing) = widths.rev().max_by_key(rank).unwrap_or((1, 0));
        Self { dialect, rows, width, agreeing }
    }

    fn texts(&self, row: &Row, bytes: &[u8]) -> Vec<String> {
        row.cells
            .iter()
            .map(|cell| String::from_utf8_lossy(&cell.text(&bytes[row.start..], self.dialect)).trim().into())
            .collect()
    }

    /// The first row as wide as the data and more than half filled. Columns that are empty throughout do not count.
    fn header(&self, bytes: &[u8]) -> Option<usize> {
        let filled = |row: &Row, column: usize| {
            row.cells.len() == self.width && !row.cells[column].is_blank(&bytes[row.start..])
        };
        let used = (0..self.width).filter(|&column| self.rows.iter().any(|row| filled(row, column))).count();
        self.rows.iter().position(|row| 2 * (0..self.width).filter(|&column| filled(row, column)).count() > used)
    }

    /// Higher for the likelier delimiter. A table of one column is the last resort.
    fn rank(&self, bytes: &[u8]) -> (bool, usize, bool, usize) {
        let header = self.header(bytes);
        let splits_most = self.width > 1 && header.is_some_and(|header| 2 * self.agreeing >= self.rows.len() - header);
        (splits_most, self.agreeing, header == Some(0), self.width)
    }
}

/// `\r` if the first rows have no `\n` outside quotes: old Macintosh files have that only inside cells.
fn terminator(bytes: &[u8], is_settled: bool) -> Option<u8> {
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

/// Moves past the header. `None` if more rows are needed, or there is no header to find.
pub(super) fn find(scan: &mut Scan) -> Option<Header> {
    let reading = scan.reading;
    let rest = scan.rest().strip_prefix(BYTE_ORDER_MARK).unwrap_or(scan.rest());
    let mark_bytes = scan.rest().len() - rest.len();
    let bytes = &rest[..rest.len().min(SAMPLE_BYTES)];
    let is_all = scan.is_last() && bytes.len() == rest.len();
    let is_settled = is_all || bytes.len() == SAMPLE_BYTES || scan.ending == Ending::Quiet;
    let terminator = terminator(bytes, is_settled)?;
    let candidates = reading.delimiter.map_or(b",;\t|".to_vec(), |delimiter| vec![delimiter]);
    let samples = candidates.into_iter().map(|delimiter| {
        Sample::take(bytes, Dialect { delimiter, terminator, padded: true, max_cells: usize::MAX }, is_all, is_settled)
    });
    let mut samples: Vec<Sample> = samples.collect();
    let enough_rows =
        if scan.ending == Ending::Quiet { 2 - usize::from(reading.columns.is_some()) } else { SAMPLE_ROWS };
    if !is_all && bytes.len() < SAMPLE_BYTES && samples.iter().any(|sample| sample.rows.len() < enough_rows) {
        return None;
    }
    let fits_columns = |sample: &Sample| reading.columns.as_ref().is_some_and(|columns| columns.len() == sample.width);
    samples.sort_by_cached_key(|sample| std::cmp::Reverse((fits_columns(sample), sample.rank(bytes))));
    let best = samples.first()?;
    let mut give_up = |cause: &str| scan.abandon(Flaw::Malformed(0, cause.into()), "a CSV header").and(None);
    if best.rows.is_empty() {
        return if bytes.iter().all(|byte| b" \r\n\t,;".contains(byte)) && is_all {
            None
        } else {
            give_up("no row ends within the first 1 MiB")
        };
    }
    if best.width > 1 && samples.get(1).is_some_and(|second| second.rank(bytes) == best.rank(bytes)) {
        return give_up("two delimiters fit equally well; choose one with --delimiter");
    }
    let (spelt, first, end) = match (&reading.columns, best.header(bytes)) {
        (Some(columns), _) => (columns.clone(), &best.rows[0], 0),
        (None, Some(at))
            if !str::from_utf8(&bytes[best.rows[at].start..best.rows[at].end]).is_ok_and(|row| !row.contains('\0')) =>
        {
            return give_up("the header is not UTF-8; name its encoding, such as --encoding windows-1252");
        }
        (None, Some(at)) => {
            let spelt = best.texts(&best.rows[at], bytes);
            if at > 0 {
                scan.receiver.note(format!("passed over {at} title row(s) above the header"));
            }
            if 2 * spelt.iter().filter(|name| name.parse::<f64>().is_ok()).count() > spelt.len() {
                scan.receiver
                    .note("the header is mostly numbers; if the file has none, name its columns with --columns".into());
            }
            (spelt, &best.rows[at], best.rows[at].end)
        }
        (None, None) => return give_up("no row is filled enough to be the header; name the columns with --columns"),
    };
    let gaps = || bytes[first.start..first.end].split(|&byte| byte == best.dialect.delimiter).skip(1);
    let dialect = Dialect {
        padded: gaps().next().is_some() && gaps().all(|gap| gap.starts_with(b" ")),
        max_cells: spelt.len(),
        ..best.dialect
    };
    let names = distinct(&spelt);
    let wanted = (0..names.len()).filter(|&at| {
        reading.want.column(if names[at].is_empty() { unnamed(at) } else { names[at].clone() }.as_bytes())
    });
    scan.at += mark_bytes + end;
    Some(Header { dialect, wanted: wanted.collect(), names, spelt })
}

fn distinct(spelt: &[String]) -> Vec<String> {
    let (mut taken, mut number) = (HashSet::default(), foldhash::HashMap::<&str, usize>::default());
    let mut names = Vec::new();
    for name in spelt {
        let mut unique = name.clone();
        while !unique.is_empty() && !taken.insert(unique.clone()) {
            let count = number.entry(name).or_insert(1);
            *count += 1;
            unique = format!("{name}_{count}");
        }
        names.push(unique);
    }
    names
}
