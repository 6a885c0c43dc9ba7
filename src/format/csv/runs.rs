//! Hands on the plain rows of a table in runs, with each of the job's paths bound to its column once.

use super::decimals::Decimals;
use super::header::{Header, unnamed};
use super::layout::Layout;
use super::line::Line;
use super::row::Cell;
use super::{BYTE_ORDER_MARK, without_line_end};
use crate::document::{Builder, Datum, Kind, Value, ValueLocation, ones};
use crate::format::scanner::{Progress, Scan};
use crate::format::shape::Extracted;
use crate::format::shape::vector::{Instructions, Work};
use crate::format::{MAX_RUN, Reading};
use std::borrow::Cow;
use std::ops::Range;

pub(super) struct Runs<'h> {
    header: &'h Header,
    layout: &'h Layout,
    /// Each column that the job wants, with a bit for each shortcut's end that it is.
    columns: Vec<(usize, u32)>,
    /// The first cell of each row that is no data though it has a row's width.
    headings: Vec<&'h String>,
    line: Line,
    cells: Vec<Cell>,
    ranges: Vec<Range<usize>>,
}

impl<'h> Runs<'h> {
    /// `None` if every row must be packed by its columns' names.
    pub fn new(reading: &Reading, header: &'h Header, layout: &'h Layout) -> Option<Self> {
        let is_plain = reading.by_shape && !header.dialect.padded && header.dialect.delimiter != b' ';
        let shortcuts = reading.shortcuts.as_ref().filter(|_| is_plain)?;
        // A row whose values are its cells' numbers shows which cell a name selects.
        let mut row = Builder::default();
        row.open(b"", Kind::Columns);
        for (number, &index) in header.wanted.iter().enumerate() {
            let name = Some(header.names[index].clone()).filter(|name| !name.is_empty());
            row.leaf(name.unwrap_or_else(|| unnamed(index)).as_bytes(), Datum::int(number as i64).value());
        }
        row.close();
        let mut columns = Vec::from_iter(header.wanted.iter().map(|&index| (index, 0)));
        for (end, names) in shortcuts.ends() {
            if let [name] = names[..]
                && let Some(number) = row.value().child(name.as_bytes()).filter(|number| !number.is_null())
            {
                columns[number.int() as usize].1 |= 1 << end;
            }
        }
        let headings = layout.labels.iter().chain([&header.spelt]).filter_map(|cells| cells.first()).collect();
        Some(Self { header, layout, columns, headings, line: Line::default(), cells: Vec::new(), ranges: Vec::new() })
    }

    /// Hands on rows up to the first that is not plain. Only `valid_bytes` of the rest are looked at.
    /// `None` until the rows have come that tell what one of its numbers means.
    pub fn deliver(&mut self, scan: &mut Scan, decimals: &mut Decimals, valid_bytes: usize) -> Progress {
        let bytes = &scan.bytes[..(scan.at + valid_bytes).min(u32::MAX as usize)];
        let mut rows = std::mem::take(&mut scan.packer.rows);
        rows.resize_with(MAX_RUN, Extracted::default);
        let progress = loop {
            self.ranges.clear();
            let progress = scan.shapes.processor().run(Gather { runs: self, scan, bytes, decimals, rows: &mut rows });
            scan.receiver.documents(&crate::format::scanner::found(
                bytes,
                self.ranges.iter().cloned().zip(&rows),
                scan.parents,
                None,
            ));
            if progress.is_none() || self.ranges.len() < MAX_RUN {
                break progress;
            }
        };
        scan.packer.rows = rows;
        progress
    }

    /// Whether the row that was just split is data, with every cell that the job wants.
    #[inline(always)]
    fn is_data(&mut self, row: &[u8]) -> bool {
        let Self { header, line, cells, .. } = self;
        let is_content = |byte: &u8| *byte > b'"' && *byte != header.dialect.delimiter;
        let mut fits = || {
            cells.clear();
            cells.extend((0..line.cells).map(|index| line.cell(row, index)));
            self.layout.fits(row, cells, header.names.len())
                && header.wanted.last().is_none_or(|&last| last < line.cells)
        };
        !matches!(row, [b'#', ..] | [b'"', b'#', ..])
            && !row.starts_with(BYTE_ORDER_MARK)
            && row.iter().any(is_content)
            && (line.cells == header.names.len() || fits())
            && !is_heading(&line.cell(row, 0).text(row, header.dialect), &self.headings)
            && !header.wanted.iter().any(|&index| header.names[index].is_empty() && line.cell(row, index).is_blank(row))
    }

    /// Notes where the values of the row at hand are.
    #[inline(always)]
    fn extract(&self, scan: &Scan, decimals: &mut Decimals, into: &mut Extracted) -> Progress {
        let row = scan.rest();
        into.clear();
        for &(index, ends) in &self.columns {
            let cell = self.line.cell(row, index);
            let text = cell.text(row, self.header.dialect);
            let number = if decimals.may_need_reading(index, &text) {
                decimals.read(scan, self.header, index, &text)?
            } else {
                None
            };
            let location = match (&number, &text) {
                (None, Cow::Borrowed([])) => ValueLocation::Raw(Kind::Null, 0, 0),
                (None, Cow::Borrowed(_)) => {
                    ValueLocation::Raw(Kind::Text, (scan.at + cell.start) as u32, (scan.at + cell.end) as u32)
                }
                _ => {
                    let at = into.builder.bytes.len();
                    into.builder.leaf(b"", number.as_ref().map_or(Value::new(Kind::Text, &text), Datum::value));
                    ValueLocation::Packed(at as u32)
                }
            };
            ones(ends.into()).for_each(|end| into.locations.set(end as u8, location));
            into.locations.present |= ends;
        }
        Some(())
    }
}

#[inline(always)]
fn is_heading(first_cell: &[u8], headings: &[&String]) -> bool {
    let text = first_cell.trim_ascii();
    headings.iter().any(|heading| text.eq_ignore_ascii_case(heading.as_bytes()))
}

/// Moves past the rows of one run.
struct Gather<'g, 'h, 's> {
    runs: &'g mut Runs<'h>,
    scan: &'g mut Scan<'s>,
    bytes: &'g [u8],
    decimals: &'g mut Decimals,
    rows: &'g mut [Extracted],
}

impl Work for Gather<'_, '_, '_> {
    type Output = Progress;

    #[inline(always)]
    fn run(self, instructions: impl Instructions) -> Progress {
        let Self { runs, scan, bytes, decimals, rows } = self;
        for extracted in rows {
            let rest = bytes.get(scan.at..).unwrap_or_default();
            let Some(length) = runs.line.split(instructions, rest, runs.header.dialect) else { break };
            if length > scan.reading.max_document_bytes || !runs.is_data(&rest[..length]) {
                break;
            }
            runs.extract(scan, decimals, extracted)?;
            runs.ranges.push(scan.at..scan.at + without_line_end(&rest[..length]).len());
            scan.at += length;
        }
        Some(())
    }
}
