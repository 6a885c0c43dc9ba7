//! Writes a table's file within a memory budget: records as they come, and their entries by a merge sort.

use super::address::Addresses;
use super::{CHECKSUM_BYTES, ENTRY_BYTES, HEAD, LENGTH_BITS, LONG};
use crate::document::record::{Record, UNMATCHABLE};
use crate::document::word;
use crate::files::read_at;
use crate::operator::join::Conditions;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use xxhash_rust::xxh3::xxh3_64;

/// A record's address, and where it is in the file.
type Entry = [u64; 2];

pub struct Builder {
    output: BufWriter<File>,
    written_bytes: u64,
    addresses: Addresses,
    entries: Vec<Entry>,
    /// Sorted runs of entries, end to end, and where each is.
    spill: File,
    runs: Vec<Range<u64>>,
    budget_bytes: usize,
}

fn entry_bytes(entry: &Entry) -> [u8; ENTRY_BYTES] {
    (u128::from(entry[1]) << 64 | u128::from(entry[0])).to_le_bytes()
}

/// A sorted run of entries that is being read back for the merge.
struct Run {
    left: Range<u64>,
    buffer: Vec<u8>,
    at: usize,
}

impl Run {
    fn next(&mut self, spill: &File, buffer_bytes: u64) -> io::Result<Option<Entry>> {
        if self.at == self.buffer.len() {
            self.buffer.resize(buffer_bytes.min(self.left.end - self.left.start) as usize, 0);
            read_at(spill, self.left.start, &mut self.buffer)?;
            (self.left.start, self.at) = (self.left.start + self.buffer.len() as u64, 0);
        }
        let entry =
            (self.at < self.buffer.len()).then(|| [word(&self.buffer, self.at), word(&self.buffer, self.at + 8)]);
        self.at = self.buffer.len().min(self.at + ENTRY_BYTES);
        Ok(entry)
    }
}

impl Builder {
    /// `output` and `spill` are empty files.
    pub fn new(output: File, spill: File, conditions: &Conditions, budget_bytes: usize) -> io::Result<Self> {
        let mut output = BufWriter::with_capacity((budget_bytes / 8).min(256 << 10), output);
        output.write_all(&HEAD)?;
        let (addresses, entries) = (
            Addresses::resume(conditions, 0, 0),
            Vec::with_capacity((budget_bytes / 4 / ENTRY_BYTES).clamp(64, 1 << 20)),
        );
        Ok(Self { output, written_bytes: HEAD.len() as u64, addresses, entries, spill, runs: Vec::new(), budget_bytes })
    }

    pub fn memory_bytes(&self) -> usize {
        self.output.capacity() + self.entries.len() * ENTRY_BYTES
    }

    pub fn add(&mut self, record: Record) -> io::Result<()> {
        let (bytes, mut addresses) = (record.bytes(), smallvec::SmallVec::<[u64; 8]>::new());
        if !record.has(UNMATCHABLE) {
            self.addresses.of_stored(record, |address| addresses.push(address));
        }
        for address in addresses {
            if self.entries.len() == self.entries.capacity() {
                self.spill_run()?;
            }
            self.entries.push([address, self.written_bytes << LENGTH_BITS | LONG.min(bytes.len() as u64)]);
        }
        self.output.write_all(&(xxh3_64(bytes) as u32).to_le_bytes())?;
        self.written_bytes += (CHECKSUM_BYTES + bytes.len()) as u64;
        self.output.write_all(bytes)
    }

    fn spill_run(&mut self) -> io::Result<()> {
        self.entries.sort_unstable();
        let start = self.runs.last().map_or(0, |run| run.end);
        self.runs.push(start..start + (self.entries.len() * ENTRY_BYTES) as u64);
        let mut spill = BufWriter::new(&self.spill);
        self.entries.drain(..).try_for_each(|entry| spill.write_all(&entry_bytes(&entry)))?;
        spill.flush()
    }

    /// Writes the index and the summary, with `note` in it.
    pub fn finish(mut self, note: serde_json::Value) -> io::Result<File> {
        self.spill_run()?;
        self.entries = Vec::new();
        let count = self.runs.last().map_or(0, |run| run.end) / ENTRY_BYTES as u64;
        // The fences may take an eighth of the budget.
        let page_entries = (count * 16 * 8 / self.budget_bytes.max(1 << 16) as u64 + 1).next_power_of_two().max(32);
        let buffer_bytes =
            (self.budget_bytes / 4 / self.runs.len() / ENTRY_BYTES).clamp(64, 1 << 14) as u64 * ENTRY_BYTES as u64;
        let mut runs: Vec<Run> =
            self.runs.iter().map(|left| Run { left: left.clone(), buffer: Vec::new(), at: 0 }).collect();
        let mut heads = BinaryHeap::new();
        for (number, run) in runs.iter_mut().enumerate() {
            heads.extend(run.next(&self.spill, buffer_bytes)?.map(|entry| Reverse((entry, number))));
        }
        let (mut page, mut checked) = (Vec::new(), Vec::new());
        while let Some(Reverse((entry, number))) = heads.pop() {
            heads.extend(runs[number].next(&self.spill, buffer_bytes)?.map(|entry| Reverse((entry, number))));
            page.extend(entry_bytes(&entry));
            if page.len() == page_entries as usize * ENTRY_BYTES || heads.is_empty() {
                checked.extend(entry_bytes(&[word(&page, 0), xxh3_64(&page)]));
                self.output.write_all(&page)?;
                page.clear();
            }
        }
        let summary = serde_json::json!({
            "entries_at": self.written_bytes,
            "entries": count,
            "page_entries": page_entries,
            "levels": self.addresses.levels,
            "longest_us": self.addresses.longest_us,
            "note": note,
        })
        .to_string();
        checked.extend(summary.as_bytes());
        checked.extend(entry_bytes(&[summary.len() as u64, xxh3_64(&checked)]));
        self.output.write_all(&checked)?;
        self.output.into_inner().map_err(|error| error.into_error())
    }
}
