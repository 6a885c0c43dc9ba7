//! Walks many documents through the graph together, an edge at a time.
//!
//! One document's walk waits at every value for the end of the one before, and guesses wrongly at every optional field.
//! Here the loop over documents is the inner one, so its rounds overlap and its branches repeat. Each document is a bit
//! in a mask. Those that take different edges meet again, since a node waits for all that can still come to it.
//!
//! Where the documents start is a guess. One counts only if the document before it ends there.

use super::extracted::Extracted;
use super::graph::Graph;
use super::lex::Cursors;
use super::starts::{Marker, Search};
use super::step::Step;
use super::vector::Processor;
use super::{Class, Lexer};
use crate::document::ones;
use crate::format::{MAX_RUN, Reading};
use std::ops::Range;

/// Fewer documents than this are quicker one at a time. So are those that share an edge with fewer, on average.
const LEAST_DOCUMENTS: usize = 4;

/// The documents that were last walked together.
pub(super) struct Lockstep {
    marker: Marker,
    /// Where each starts, and how far it has got.
    starts: Vec<u32>,
    cursors: Cursors,
    extracted: Vec<Extracted>,
    /// Those that were walked to their end.
    whole: u64,
    /// No start before this is left to be found.
    searched_to: usize,
    /// The search for the next start passes over this much of a document.
    least_bytes: usize,
    /// How many were taken, and for how many documents to rest if that was too few.
    taken: usize,
    paused_documents: usize,
    next_pause_documents: usize,
    pub never_pauses: bool,
}

impl Default for Lockstep {
    fn default() -> Self {
        Self {
            marker: Marker::default(),
            starts: Vec::new(),
            cursors: Cursors { before: [0; MAX_RUN], after: [0; MAX_RUN] },
            extracted: Vec::new(),
            whole: 0,
            searched_to: 0,
            least_bytes: 0,
            taken: 0,
            paused_documents: 0,
            next_pause_documents: MAX_RUN,
            never_pauses: false,
        }
    }
}

/// Where a run may start: at the end of `gap` in `bytes`. For JSON and XML, the bytes after it must be UTF-8.
pub struct RunStart<'r> {
    pub bytes: &'r [u8],
    pub gap: Range<usize>,
    /// How many bytes the documents must all start alike in.
    pub opening_bytes: usize,
}

impl Lockstep {
    /// Forgets its documents, since their bytes or the graph are no longer the same.
    pub fn forget(&mut self) {
        let was_in_vain = 2 * self.taken < self.starts.len() && self.starts.len() > MAX_RUN / 4;
        if was_in_vain && !self.never_pauses {
            self.paused_documents = self.next_pause_documents;
            self.next_pause_documents = (2 * self.next_pause_documents).min(1 << 16);
        } else if self.taken > 0 {
            self.next_pause_documents = MAX_RUN;
        }
        self.starts.clear();
        (self.whole, self.searched_to, self.taken) = (0, 0, 0);
    }

    /// The documents from the one at hand on, for as long as each is known and is followed by the same gap and another.
    #[inline]
    pub fn run<L: Lexer>(
        &mut self,
        (graph, processor): (&mut Graph, Processor),
        reading: &Reading,
        RunStart { bytes, gap, opening_bytes }: RunStart,
    ) -> Range<usize> {
        let (at, gap) = (gap.end, &bytes[gap]);
        let bytes = &bytes[..bytes.len().min(u32::MAX as usize)];
        if at >= self.searched_to {
            self.forget();
            if self.paused_documents > 0 || graph.edges.is_empty() || at >= bytes.len() {
                self.paused_documents = self.paused_documents.saturating_sub(1);
                return 0..0;
            }
            self.marker.set(gap, graph.opening(), opening_bytes);
            let Self { marker, starts, least_bytes, .. } = self;
            self.searched_to =
                processor.run(Search { bytes, at, marker, least_bytes: *least_bytes, starts, lexer: L::default() });
            if self.starts.len() >= LEAST_DOCUMENTS {
                self.walk::<L>(graph, processor, bytes, &reading.arrays);
            }
        }
        let (marker, first) = (&self.marker.bytes, self.starts.partition_point(|&start| (start as usize) < at));
        if self.marker.gap() != gap || marker.len() < gap.len() + opening_bytes {
            return 0..0;
        }
        let (mut end, mut next_at) = (first, at);
        while let Some(&start) = self.starts.get(end)
            && let stop = self.cursors.after[end] as usize
            && start as usize == next_at
            && self.whole >> end & 1 != 0
            && stop - next_at <= reading.max_document_bytes
            && stop + marker.len() <= bytes.len()
            && (self.starts.get(end + 1) == Some(&((stop + gap.len()) as u32)) || bytes[stop..].starts_with(marker))
        {
            (end, next_at) = (end + 1, stop + gap.len());
        }
        self.taken += end - first;
        first..end
    }

    /// Where one of a run's documents is, and what was taken from it.
    #[inline(always)]
    pub fn document(&self, number: usize) -> (Range<usize>, &Extracted) {
        (self.starts[number] as usize..self.cursors.after[number] as usize, &self.extracted[number])
    }

    #[inline(never)]
    fn walk<L: Lexer>(&mut self, graph: &mut Graph, processor: Processor, bytes: &[u8], arrays: &[String]) {
        let count = self.starts.len();
        graph.rank_nodes();
        self.extracted.resize_with(MAX_RUN, Extracted::default);
        let Some(extracted) = self.extracted.first_chunk_mut() else { return };
        extracted[..count].iter_mut().for_each(Extracted::clear);
        self.cursors.after[..count].copy_from_slice(&self.starts);
        let lexers = &mut std::array::from_fn(|_| L::default());
        // The nodes that documents wait at, by rank.
        let mut waiting = smallvec::SmallVec::<[(u32, u64); 16]>::from_elem((0, u64::MAX >> (MAX_RUN - count)), 1);
        let (mut steps, mut tries) = (0, 0);
        while let Some((node, mut left)) = waiting.pop()
            && (tries < 4 * MAX_RUN + steps / LEAST_DOCUMENTS || self.never_pauses)
        {
            steps += left.count_ones() as usize;
            for (number, edge) in graph.edges_from(node) {
                let (mut followed, unplain) =
                    processor.run(Step { bytes, cursors: &mut self.cursors, lexers, edge, documents: left });
                (left, tries) = (left & !followed, tries + 1);
                if edge.yields && followed != 0 {
                    let (extraction, values) =
                        (&graph.extractions[number], (bytes, &self.cursors, edge.literal_bytes() as u32));
                    followed = extraction.take_from_all::<L>((followed, unplain), values, extracted, arrays);
                }
                if edge.class == Class::Done {
                    self.whole |= followed;
                } else if let Some(&rank) = graph.ranks.get(edge.next as usize).filter(|_| followed != 0) {
                    let at = waiting.iter().rposition(|other| graph.ranks[other.0 as usize] <= rank);
                    match at.filter(|&at| waiting[at].0 == edge.next) {
                        Some(at) => waiting[at].1 |= followed,
                        None => waiting.insert(at.map_or(0, |at| at + 1), (edge.next, followed)),
                    }
                }
                if left == 0 {
                    break;
                }
            }
        }
        let lengths = ones(self.whole).map(|document| self.cursors.after[document] - self.starts[document]);
        self.least_bytes = lengths.min().unwrap_or(0) as usize / 16 * 15;
    }
}
