//! The rows of Parquet and Arrow as a stream: each is a packed object whose name is its number.
//!
//! Only docjoin writes these bytes, so a scan has nothing to check, and must never guess where a row starts. It finds
//! each row's values by shortcut.

use super::scanner::{Progress, Scan};
use super::{Flaw, Found, MAX_RUN, nested};
use crate::document::{
    Builder, HEAD_BYTES, Kind, Members, Reached, Shortcuts, Value, ValueLocation, ValueLocations, Want, ones,
    same_bytes, word,
};
use serde::{Deserialize, Serialize};

/// What a row takes beside its members.
pub const ROW_BYTES: usize = HEAD_BYTES + size_of::<u64>();

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Frame {
    /// What is left of a row that is too large to hold.
    skipping_bytes: usize,
}

/// Its members follow, and then [`Builder::close`]. Rows are numbered from 1.
#[inline(always)]
pub fn open_row(out: &mut Builder, number: u64) {
    out.open(&number.to_le_bytes(), Kind::Object);
}

/// The number of the row that `bytes` start with.
pub fn row_number(bytes: &[u8]) -> u64 {
    word(bytes, HEAD_BYTES)
}

/// The row that `bytes` start with, if all of it is there.
#[inline(always)]
pub fn row(bytes: &[u8]) -> Option<Value<'_>> {
    Members(bytes).next().map(|member| member.1)
}

/// That row as a line of JSON; nothing if it is cut short.
pub fn row_as_json(bytes: &[u8]) -> String {
    let mut line = Vec::new();
    row(bytes).into_iter().for_each(|row| super::json::write::value(&mut line, row));
    String::from_utf8_lossy(&line).into()
}

pub(super) fn scan(scan: &mut Scan, frame: &mut Frame) -> Progress {
    let (reading, bytes) = (scan.reading, scan.bytes);
    scan.parents.set(reading, [].into_iter(), &mut Vec::new());
    let mut locations = vec![ValueLocations::default(); MAX_RUN];
    loop {
        let skipped_bytes = frame.skipping_bytes.min(scan.rest().len());
        (scan.at, frame.skipping_bytes) = (scan.at + skipped_bytes, frame.skipping_bytes - skipped_bytes);
        let whole_row = |at: usize| row(&bytes[at..]).filter(|row| row.data.len() <= reading.max_document_bytes);
        let Some(first) = whole_row(scan.at) else {
            let stated_bytes = (word(scan.rest(), 0) >> 32) as usize;
            (stated_bytes > reading.max_document_bytes && scan.rest().len() >= ROW_BYTES).then_some(())?;
            scan.reject(Flaw::too_large(reading.max_document_bytes), None);
            frame.skipping_bytes = ROW_BYTES + stated_bytes;
            continue;
        };
        if !reading.records.is_top() {
            let end = scan.at + ROW_BYTES + first.data.len();
            nested::deliver(scan, first, end);
            scan.at = end;
            continue;
        }
        let (mut ranges, mut rows) = (Vec::with_capacity(MAX_RUN), [&[][..]; MAX_RUN]);
        for (members, locations) in rows.iter_mut().zip(&mut locations) {
            let Some(row) = whole_row(scan.at) else { break };
            ranges.push((scan.at..scan.at + ROW_BYTES + row.data.len(), row));
            (*members, locations.present, scan.at) = (row.data, 0, scan.at + ROW_BYTES + row.data.len());
        }
        let all = u64::MAX >> (MAX_RUN - ranges.len());
        let shortcuts = reading.shortcuts.as_ref().filter(|_| reading.by_shape && bytes.len() < u32::MAX as usize);
        let located = shortcuts.map_or(0, |shortcuts| {
            Locating { shortcuts, bytes, locations: &mut locations }.members((None, &reading.want), rows, all)
        });
        let parents = scan.parents.value();
        let run = ranges.into_iter().zip(&locations).enumerate().map(|(number, ((range, value), locations))| {
            let reached = (located >> number & 1 != 0).then_some(Reached { locations, raw: bytes, packed: &[] });
            Found { raw: &bytes[range.clone()], range, value, reached, parents, context: None }
        });
        scan.receiver.documents(&Vec::from_iter(run));
    }
}

/// Finds the shortcuts' values in a run of rows, one member at a time. Those that are not like the first are left out.
struct Locating<'l> {
    shortcuts: &'l Shortcuts,
    /// What the locations count from.
    bytes: &'l [u8],
    locations: &'l mut [ValueLocations],
}

impl Locating<'_> {
    /// `rest` has the members of one object in each of `rows`, which has a bit for each. Returns those that it succeeds for.
    fn members(&mut self, (parent, want): (Option<u8>, &Want), mut rest: [&[u8]; MAX_RUN], mut rows: u64) -> u64 {
        while let Some((name, _)) = ones(rows).find_map(|row| Members(rest[row]).next()) {
            let (want, node) = (want.child(name), self.shortcuts.member(parent, name));
            let (mut inner, mut objects) = ([&[][..]; MAX_RUN], 0);
            for row in ones(rows) {
                let mut members = Members(rest[row]);
                let Some((own_name, value)) = members.next() else { continue };
                rest[row] = members.0;
                let locations = &mut self.locations[row];
                match node {
                    _ if !same_bytes(own_name, name) => rows ^= 1 << row,
                    // A map may repeat a name, and a shortcut cannot go through an array.
                    Some((node, is_end))
                        if locations.present >> node & 1 == 0 && (is_end || value.kind != Kind::Array) =>
                    {
                        let start = (value.data.as_ptr().addr() - self.bytes.as_ptr().addr()) as u32;
                        locations.present |= 1 << node;
                        if is_end {
                            locations.set(node, ValueLocation::Raw(value.kind, start, start + value.data.len() as u32));
                        } else if value.kind == Kind::Object {
                            (inner[row], objects) = (value.data, objects | 1 << row);
                        }
                    }
                    // It is found only by the rules for prefixes, attributes or arrays.
                    _ if want.is_some() => rows ^= 1 << row,
                    _ => {}
                }
            }
            if let (Some(want), Some((node, _)), 1..) = (want, node, objects) {
                rows &= !objects | self.members((Some(node), want), inner, objects);
            }
        }
        rows
    }
}
