//! The rows of Parquet and Arrow as a stream: each is a packed object whose name is its number.
//!
//! Only docjoin writes these bytes, so a scan has nothing to check, and must never guess where a row starts. It finds
//! each row's values by shortcut.

use super::scanner::{Progress, Scan};
use super::{Flaw, Found, MAX_RUN, nested};
use crate::document::{
    Builder, HEAD_BYTES, Kind, Members, Reached, Shortcuts, Value, ValueLocation, ValueLocations, Want, same_bytes,
    word,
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
    let mut router = reading.shortcuts.as_ref().filter(|_| reading.by_shape).map(Router::new);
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
        let (mut run, parents) = (Vec::with_capacity(MAX_RUN), scan.parents.value());
        for locations in &mut locations {
            let Some(value) = whole_row(scan.at) else { break };
            let range = scan.at..scan.at + ROW_BYTES + value.data.len();
            locations.present = 0;
            let routed = router.as_mut().and_then(|it| it.locate((None, &reading.want), value, ROW_BYTES, locations));
            let reached = routed.map(|()| Reached { locations, raw: &bytes[scan.at..], packed: &[] });
            scan.at = range.end;
            run.push(Found { raw: &bytes[range.clone()], range, value, reached, parents, context: None });
        }
        scan.receiver.documents(&run);
    }
}

/// Where a member stands among the shortcuts.
#[derive(Clone, Copy)]
enum Role<'r> {
    Unwanted,
    Above(u8, &'r Want),
    End(u8),
    /// Found only by the rules for prefixes and attributes, which a shortcut cannot apply.
    Unreachable,
}

/// Finds the shortcuts' values in rows.
struct Router<'r, 'b> {
    shortcuts: &'r Shortcuts,
    /// For the row and then for each node, the members that it last had. Most rows have the same.
    known: Vec<Vec<(&'b [u8], Role<'r>)>>,
}

impl<'r, 'b> Router<'r, 'b> {
    fn new(shortcuts: &'r Shortcuts) -> Self {
        Self { shortcuts, known: vec![Vec::new(); u32::BITS as usize + 1] }
    }

    #[inline(always)]
    fn role(&mut self, (parent, want): (Option<u8>, &'r Want), index: usize, name: &'b [u8]) -> Role<'r> {
        let known = &mut self.known[parent.map_or(0, |node| usize::from(node) + 1)];
        if let Some(&(_, role)) = known.get(index).filter(|member| same_bytes(member.0, name)) {
            return role;
        }
        std::hint::cold_path();
        let role = match (want.child(name), self.shortcuts.member(parent, name)) {
            (None, _) => Role::Unwanted,
            (_, Some((node, true))) => Role::End(node),
            (Some(want), Some((node, false))) => Role::Above(node, want),
            (Some(_), None) => Role::Unreachable,
        };
        known.truncate(index);
        known.push((name, role));
        role
    }

    /// The object's data starts `at` bytes into its row. `None` if shortcuts cannot express it.
    fn locate(
        &mut self,
        node: (Option<u8>, &'r Want),
        object: Value<'b>,
        mut at: usize,
        into: &mut ValueLocations,
    ) -> Option<()> {
        for (index, (name, value)) in Members(object.data).enumerate() {
            let start = at + HEAD_BYTES + name.len();
            at = start + value.data.len();
            let own = match (self.role(node, index, name), value.kind) {
                (Role::Unwanted, _) => continue,
                (Role::Unreachable, _) | (Role::Above(..), Kind::Array) => return None,
                (Role::End(end), kind) => {
                    into.set(end, ValueLocation::Raw(kind, start as u32, at as u32));
                    end
                }
                (Role::Above(own, want), Kind::Object) => {
                    self.locate((Some(own), want), value, start, into)?;
                    own
                }
                (Role::Above(own, _), _) => own,
            };
            // A map may repeat a name.
            (into.present >> own & 1 == 0).then(|| into.present |= 1 << own)?;
        }
        Some(())
    }
}
