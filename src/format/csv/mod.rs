//! CSV as spreadsheets save it.
//!
//! Rows are split here and not by the `csv` crate, which repairs bad quoting in silence: a line cut off inside
//! quotes would swallow the next and still have the right width.

mod body;
mod comment;
mod content;
mod decimals;
mod header;
mod labels;
mod layout;
mod line;
mod outline;
mod recovery;
mod role;
mod row;
mod runs;
mod sample;
mod tabs;
pub mod write;

use super::scanner::{Progress, Scan};
use super::{Anchor, BYTE_ORDER_MARK, Flaw, Utf8Runs};
use crate::document::{Datum, Kind, Value};
use crate::message::{Message, Setting, message};
use decimals::Decimals;
use header::Header;
use layout::Layout;
use recovery::{Quoting, RowEnd};
use row::Cell;
use runs::Runs;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Frame {
    header: Option<Arc<Header>>,
    /// Set while passing over a row that is too large to hold; and whether that ends with its line, whatever its quotes.
    #[serde(default)]
    skipping: Option<(Quoting, bool)>,
    #[serde(default)]
    layout: Arc<Layout>,
    #[serde(default)]
    has_noted_comments: bool,
    #[serde(default)]
    decimals: Decimals,
}

impl Frame {
    /// The decimal marks that the file's numbers have shown.
    pub fn shown_marks(&self) -> crate::document::separators::ShownMarks {
        self.decimals.shown()
    }

    /// Has the rest of the file read for a job that may want other columns than the one that began it.
    pub fn adapt_to(&mut self, reading: &super::Reading) {
        self.header = self.header.take().map(|header| Arc::new(Arc::unwrap_or_clone(header).for_reading(reading)));
    }

    fn anchor(&self, terminator: u8) -> Option<Anchor> {
        let frame = super::Frame::Csv(Self { skipping: None, ..self.clone() });
        Some(Anchor { frame, marker: vec![terminator], lead_bytes: 1, depth: 0 })
    }
}

pub(super) fn scan(scan: &mut Scan, frame: &mut Frame) -> Progress {
    if frame.header.is_none() {
        let (header, layout) = header::find(scan)?;
        frame.has_noted_comments = layout.has_comments_above;
        (frame.header, frame.layout) = (Some(Arc::new(header)), Arc::new(layout));
    }
    let header = frame.header.clone()?;
    frame.decimals.begin(scan, &header)?;
    let progress = scan_rows(scan, frame, &header);
    scan.anchor = frame.anchor(header.dialect.terminator);
    progress
}

fn scan_rows(scan: &mut Scan, frame: &mut Frame, header: &Header) -> Progress {
    let layout = frame.layout.clone();
    let (dialect, width, max_bytes) = (header.dialect, header.names.len(), scan.reading.max_document_bytes);
    let (mut text, mut cells) = (Utf8Runs::new(scan.bytes), Vec::new());
    let mut runs = Runs::new(scan.reading, header, &layout);
    loop {
        if let Some((quoting, is_line)) = &mut frame.skipping {
            let length = quoting.pass(scan.rest(), dialect, *is_line);
            scan.at += length.unwrap_or(scan.rest().len());
            frame.skipping = length.map(|_| None)?;
        }
        if let Some(runs) = &mut runs {
            runs.deliver(scan, &mut frame.decimals, text.from(scan.at).len())?;
        }
        if scan.rest().starts_with(BYTE_ORDER_MARK) {
            scan.at += BYTE_ORDER_MARK.len();
        }
        let rest = Some(scan.rest()).filter(|rest| !rest.is_empty())?;
        let window = &rest[..rest.len().min(max_bytes + 1)];
        let is_all = scan.is_last() && !scan.is_past_limit();
        if matches!(rest, [b'#', ..] | [b'"', b'#', ..]) && pass_comment(scan, frame, header, window)? {
            continue;
        }
        let fits = |cells: &[Cell]| layout.fits(rest, cells, width);
        let split = match dialect.delimiter {
            b'\t' => tabs::split(window, dialect, is_all, layout.is_quoted, fits, &mut cells),
            _ => row::split(window, dialect, is_all, &mut cells),
        };
        let split_bytes = split.as_ref().ok().copied();
        let flaw = match split {
            Ok(length) if layout.is_label(rest, &cells, dialect) => {
                scan.at += length;
                continue;
            }
            Ok(length) if length > text.from(scan.at).len() => Flaw::not_utf8(0),
            Ok(length) if cells.iter().all(|cell| cell.is_blank(rest)) || header.is_repeated(rest, &cells) => {
                scan.at += length;
                continue;
            }
            Ok(length) if fits(&cells) => {
                let end = scan.at + length;
                pack_row(scan, header, &mut frame.decimals, &cells)?;
                scan.deliver(scan.at + without_line_end(&rest[..length]).len(), None);
                scan.at = end;
                continue;
            }
            Ok(length) if layout.is_title(rest, &cells, dialect) => {
                scan.at += length;
                continue;
            }
            Ok(_) => {
                let names: Message = match &scan.reading.columns {
                    Some(_) => Setting::Columns.into(),
                    None if header.is_in_file() => "the header".into(),
                    None => "the table".into(),
                };
                Flaw::Malformed(0, message!("the row has ", cells.len(), " cells, and ", names, " {width}"))
            }
            Err(Flaw::Incomplete) if scan.is_past_limit() => Flaw::too_large(max_bytes),
            Err(Flaw::Incomplete) if !scan.is_last() => return None,
            Err(Flaw::Incomplete) => Flaw::Malformed(0, "a quoted cell is never closed".into()),
            Err(flaw) => flaw,
        };
        if scan.pass_page()? {
            continue;
        }
        let end = match split_bytes.filter(|_| fits(&cells)) {
            Some(length) => RowEnd::At(length),
            None => recovery::row_end(scan, header, &layout)?,
        };
        match end {
            RowEnd::At(length) => {
                scan.reject(flaw, Some(scan.at + without_line_end(&rest[..length]).len()));
                scan.at += length;
            }
            RowEnd::Far { is_line } => {
                scan.reject(flaw, None);
                frame.skipping = Some((Quoting::CellStart, is_line));
            }
        }
    }
}

/// Moves past the line that `window` starts with, if it is a comment. `None` until the line has ended.
#[cold]
fn pass_comment(scan: &mut Scan, frame: &mut Frame, header: &Header, window: &[u8]) -> Option<bool> {
    let (dialect, mut cells) = (header.dialect, Vec::new());
    let line = match memchr::memchr(dialect.terminator, window) {
        Some(at) => &window[..=at],
        None if scan.is_past_limit() => return Some(false),
        None => scan.is_last().then_some(window)?,
    };
    let is_label = row::split(line, dialect, true, &mut cells).is_ok() && frame.layout.is_label(line, &cells, dialect);
    let is_comment = !is_label && comment::is_comment(line, dialect, header.names.len(), &frame.layout);
    if is_comment && !std::mem::replace(&mut frame.has_noted_comments, true) {
        let example = header::excerpt(&String::from_utf8_lossy(line));
        scan.receiver.note(message!("passed over comment lines, such as '{example}'"));
    }
    scan.at += if is_comment { line.len() } else { 0 };
    Some(is_comment)
}

fn without_line_end(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

/// `None` until the rows have come that tell what one of its numbers means.
fn pack_row(scan: &mut Scan, header: &Header, decimals: &mut Decimals, cells: &[Cell]) -> Progress {
    let row = scan.rest();
    scan.packer.builder.clear();
    scan.packer.builder.open(b"", Kind::Columns);
    for &index in &header.wanted {
        let Some(cell) = cells.get(index) else { break };
        let (column, text) = (&header.names[index], cell.text(row, header.dialect));
        let number =
            if decimals.may_need_reading(index, &text) { decimals.read(scan, header, index, &text)? } else { None };
        let (value, builder) =
            (number.as_ref().map_or(Value::new(Kind::Text, &text), Datum::value), &mut scan.packer.builder);
        match (text.is_empty(), column.is_empty()) {
            (true, true) => {}
            (true, false) => builder.leaf(column.as_bytes(), Value::NULL),
            (false, true) => builder.leaf(header::unnamed(index).as_bytes(), value),
            (false, false) => builder.leaf(column.as_bytes(), value),
        }
    }
    scan.packer.builder.close();
    Some(())
}
