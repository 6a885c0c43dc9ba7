//! A source whose files are one of several loads into a warehouse: it takes only what is new, and pauses at its end.

use super::content::{Content, Prefix, version};
use super::excerpt::Excerpt;
use crate::connect::{Location, ReadSettings};
use crate::error::{Result, bail};
use crate::format::Format;
use crate::plan::Batch;
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Default)]
pub struct Loading {
    /// Whether the source is part of a load. Its end then leaves its watermark where it is.
    pub is_on: bool,
    /// It has no more to read, and has not been ended yet.
    pub is_paused: bool,
    /// By name.
    files: BTreeMap<String, Queued>,
}

pub struct Queued {
    pub content: Prefix,
    /// What it was like when that was hashed.
    pub version: String,
    /// The decoded bytes that belong to this load. A document belongs where its last byte does.
    pub new: Range<u64>,
}

impl Loading {
    pub fn begin<'l>(&mut self, queue: impl Iterator<Item = (&'l Location, Queued)>) {
        (self.is_on, self.files) = (true, queue.map(|(location, file)| (location.name(), file)).collect());
    }

    /// Refuses a file that has been opened with other content than the load began with. It may have grown.
    pub fn check(&self, location: &Location, how: &ReadSettings) -> Result<()> {
        let Some(file) = self.files.get(&location.name()).filter(|file| file.version != version(location)) else {
            return Ok(());
        };
        if file.content.length > 0 && Content::of(location, how, &[file.content].into())?.prefixes.is_empty() {
            bail!(Input: location.name(), " was written anew while the files before it were loaded; run the job again");
        }
        Ok(())
    }

    /// Drops the documents that an earlier load took, and those written since this one began.
    pub(super) fn trim(&self, batch: &mut Batch, excerpt: &Excerpt) {
        let Some(Queued { new, .. }) = self.files.get(&excerpt.part.name) else { return };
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
        let is_split = batch.candidates.first().is_some_and(|first| start + (first.1.start as u64) < new.start);
        if is_split && excerpt.part.format == Format::Csv {
            let why =
                "an earlier load ended inside a row, and took its start for the whole; the whole is loaded now too";
            batch.notes.push(why.into());
        }
        batch.faults.retain(|fault| fault.fatal || is_new(&fault.range));
        batch.off_globe.retain(|&at| new.contains(&(start + at as u64)));
        if end <= new.start || new.end <= start {
            batch.filtered = 0;
            batch.unreadable.clear();
        }
        batch.finish();
    }
}
