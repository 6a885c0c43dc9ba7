//! A source whose files are one of several loads into a warehouse: it takes only what is new, and pauses at its end.

use super::excerpt::Excerpt;
use crate::plan::Batch;
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Default)]
pub struct Loading {
    /// Whether the source is part of a load. Its end then leaves its watermark where it is.
    pub is_on: bool,
    /// It has no more to read, and has not been ended yet.
    pub is_paused: bool,
    /// By file, the decoded bytes that belong to this load. A document belongs where its last byte does.
    pub new_bytes: BTreeMap<String, Range<u64>>,
}

impl Loading {
    /// Drops the documents that an earlier load took, and those written since this one began.
    pub(super) fn trim(&self, batch: &mut Batch, excerpt: &Excerpt) {
        let Some(new) = self.new_bytes.get(&excerpt.part.name) else { return };
        let (start, end) = (excerpt.offset, excerpt.offset + excerpt.bytes.len() as u64);
        if new.start <= start && end <= new.end {
            return;
        }
        // A last line gains its line end when another follows.
        let is_new = |range: &Range<usize>| {
            let length = excerpt.bytes[range.clone()].trim_ascii_end().len();
            new.contains(&(start + (range.start + length).saturating_sub(1) as u64))
        };
        batch.candidates.retain(|candidate| is_new(&candidate.1));
        batch.faults.retain(|fault| fault.fatal || is_new(&fault.range));
        batch.off_globe.retain(|&at| new.contains(&(start + at as u64)));
        if end <= new.start || new.end <= start {
            batch.filtered = 0;
            batch.unreadable.clear();
        }
        batch.finish();
    }
}
