//! CSV as spreadsheets save it.
//!
//! Rows are split here and not by the `csv` crate, which repairs bad quoting in silence: a line cut off inside
//! quotes would swallow the next and still have the right width.

mod header;
mod row;
pub mod write;

use super::scanner::{Anchor, Progress, Scan};
use super::{BYTE_ORDER_MARK, Flaw, Utf8Runs};
use crate::document::{Kind, Value};
use header::Header;
use row::Cell;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Frame {
    header: Option<Arc<Header>>,
    skipping_line: bool,
}

pub(super) fn scan(scan: &mut Scan, frame: &mut Frame) -> Progress {
    if frame.header.is_none() {
        frame.header = Some(Arc::new(header::find(scan)?));
    }
    let header = frame.header.clone()?;
    let (dialect, max_bytes) = (header.dialect, scan.reading.max_document_bytes);
    let settled = super::Frame::Csv(Frame { header: frame.header.clone(), skipping_line: false });
    scan.anchor = Some(Anchor { frame: settled, marker: vec![dialect.terminator], lead_bytes: 1, depth: 0 });
    scan.set_parents([].into_iter());
    let (mut text, mut cells) = (Utf8Runs::new(scan.bytes), Vec::new());
    loop {
        if frame.skipping_line {
            frame.skipping_line = !scan.skip_line(dialect.terminator);
        }
        if scan.rest().starts_with(BYTE_ORDER_MARK) {
            scan.at += BYTE_ORDER_MARK.len();
        }
        let rest = Some(scan.rest()).filter(|rest| !rest.is_empty())?;
        let window = &rest[..rest.len().min(max_bytes + 1)];
        let is_all = scan.is_last() && !scan.is_past_limit();
        let flaw = match row::split(window, dialect, is_all, &mut cells) {
            Ok(length) if length > text.from(scan.at).len() => Flaw::not_utf8(0),
            Ok(length) if cells.iter().all(|cell| cell.is_blank(rest)) || header.is_repeated(rest, &cells) => {
                scan.at += length;
                continue;
            }
            Ok(length) if cells.len() == header.names.len() => {
                let end = scan.at + length;
                pack_row(scan, &header, &cells);
                scan.deliver(scan.at + without_line_end(&rest[..length]).len(), None);
                scan.at = end;
                continue;
            }
            Ok(_) => {
                let names = if scan.reading.columns.is_some() { "--columns" } else { "the header" };
                Flaw::Malformed(0, format!("the row has {} cells, and {names} {}", cells.len(), header.names.len()))
            }
            Err(Flaw::Incomplete) if scan.is_past_limit() => Flaw::too_large(max_bytes),
            Err(Flaw::Incomplete) if !scan.is_last() => return None,
            Err(Flaw::Incomplete) => Flaw::Malformed(0, "a quoted cell is never closed".into()),
            Err(flaw) => flaw,
        };
        let may_grow = !scan.is_last() && !scan.is_past_limit();
        let length = match row::split(window, dialect.with_room(), is_all, &mut cells) {
            Ok(length) if cells.len() == header.names.len() || !swallows_a_row(&rest[..length], &header, is_all) => {
                Some(length)
            }
            Err(Flaw::Incomplete) if may_grow && !swallows_a_row(window, &header, false) => return None,
            _ => memchr::memchr(dialect.terminator, window).map(|at| at + 1),
        };
        match length.or(is_all.then_some(rest.len())) {
            Some(length) => {
                scan.reject(flaw, Some(scan.at + without_line_end(&rest[..length]).len()));
                scan.at += length;
            }
            None if scan.is_past_limit() => {
                scan.reject(flaw, None);
                frame.skipping_line = true;
            }
            None => return None,
        }
    }
}

/// Whether a later line of a bad row is a sound row by itself. Its first line is then taken to be cut off.
fn swallows_a_row(row: &[u8], header: &Header, is_last: bool) -> bool {
    let mut cells = Vec::new();
    let mut later_lines = row.split_inclusive(|&byte| byte == header.dialect.terminator).skip(1);
    later_lines
        .any(|line| row::split(line, header.dialect, is_last, &mut cells).is_ok() && cells.len() == header.names.len())
}

fn without_line_end(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

fn pack_row(scan: &mut Scan, header: &Header, cells: &[Cell]) {
    let (row, builder) = (scan.rest(), &mut scan.packer.builder);
    builder.clear();
    builder.open(b"", Kind::Columns);
    for &index in &header.wanted {
        let (column, text) = (&header.names[index], cells[index].text(row, header.dialect));
        match &*text {
            [] if column.is_empty() => {}
            [] => builder.leaf(column.as_bytes(), Value::NULL),
            text if column.is_empty() => builder.leaf(header::unnamed(index).as_bytes(), Value::new(Kind::Text, text)),
            text => builder.leaf(column.as_bytes(), Value::new(Kind::Text, text)),
        }
    }
    builder.close();
}
