//! Scanning by shape.
//!
//! The bytes between a stream's values (`","Age":`, `</Age><Sex>`) hardly vary. Once the library parser has
//! accepted a document, each such stretch becomes an edge of a graph: compare these bytes, then scan a value of
//! this class. A node stands for the parser's whole state after a value: the names open around it. Whatever
//! the parser accepted from that state once, it accepts from it again, so every walk through the graph is a
//! valid document. Optional fields become branches and repeats become loops with no further work.
//!
//! The graph only ever accepts. Anything it does not know goes to the library parser, which is the authority.

mod extract;
mod extracted;
mod graph;
pub(super) mod lex;
mod lockstep;
mod packer;
mod starts;
mod step;
pub(super) mod vector;
mod walk;

pub(super) use extracted::Extracted;
pub(super) use lex::{Class, Lexer};
pub(super) use lockstep::RunStart;
pub(super) use packer::Packer;

use super::{Flaw, Reading};
use crate::document::{Kind, Shortcuts};
use graph::Graph;
use lockstep::Lockstep;
use std::ops::Range;
use vector::Processor;
use walk::{Miss, Walking};

/// What to pack on the way along an edge.
#[derive(Debug, Clone)]
pub(super) enum Action {
    Open(Box<[u8]>, Kind),
    Constant(Box<[u8]>, Kind, Box<[u8]>),
    Nullify,
    Close,
    CloseElement,
}

struct Hole {
    range: Range<usize>,
    class: Class,
    name: Option<Box<[u8]>>,
    /// What was packed since the hole before.
    actions: Vec<Action>,
    context: Vec<u8>,
}

/// The library parser's way through one document.
#[derive(Default)]
pub(super) struct Trace {
    holes: Vec<Hole>,
    pub actions: Vec<Action>,
    pub context: Vec<u8>,
    overflowed: bool,
}

impl Trace {
    const MAX_HOLES: usize = 20_000;
    const MAX_CONTEXT_BYTES: usize = 1024;

    pub fn enter(&mut self, mark: u8, name: &[u8]) -> usize {
        let outer = self.context.len();
        // No UTF-8 name holds this byte, so two contexts are equal only if their steps are.
        self.context.extend([0xff, mark]);
        self.context.extend(name);
        outer
    }

    pub fn hole(&mut self, range: Range<usize>, class: Class, name: Option<&[u8]>) {
        let actions = std::mem::take(&mut self.actions);
        self.overflowed |= self.holes.len() == Self::MAX_HOLES || self.context.len() > Self::MAX_CONTEXT_BYTES;
        if !self.overflowed {
            self.holes.push(Hole { range, class, name: name.map(Into::into), actions, context: self.context.clone() });
        }
    }
}

/// The graph of shapes, and a running score of whether using it saves time.
pub(super) struct Shapes {
    graph: Graph,
    processor: Processor,
    hits: Vec<lex::Hit>,
    lockstep: Lockstep,
    /// Rises with each hit and falls with each miss. At zero, the graph is left unused for a while.
    credit: u32,
    /// Documents left to the library before the graph is tried again.
    paused_documents: u32,
    next_pause_documents: u32,
    /// Whether the last walk missed, so that the document's shape is to be learnt.
    missed: bool,
    /// A copy of the reading's shortcuts, for learning.
    shortcuts: Option<Shortcuts>,
    /// The prefixes that XML's envelope had declared for `xsi:nil` when the graph was learnt.
    nil_prefixes: Vec<(String, bool)>,
    #[cfg(any(test, fuzzing))]
    walked: u64,
}

/// A miss costs a wasted walk and a traced parse; about this many hits win that back.
const MISS_COST: u32 = 8;
const MAX_CREDIT: u32 = 200 * MISS_COST;

impl Default for Shapes {
    fn default() -> Self {
        Self {
            graph: Graph::default(),
            processor: Processor::default(),
            hits: Vec::new(),
            lockstep: Lockstep::default(),
            shortcuts: None,
            nil_prefixes: Vec::new(),
            credit: MAX_CREDIT,
            paused_documents: 0,
            next_pause_documents: 1024,
            missed: false,
            #[cfg(any(test, fuzzing))]
            walked: 0,
        }
    }
}

impl Shapes {
    /// Checks and packs the document that `bytes` starts with, if its shape is known. Returns its length.
    /// For JSON and XML, `bytes` must be UTF-8.
    #[inline(always)]
    pub fn scan<L: Lexer>(&mut self, lexer: L, reading: &Reading, bytes: &[u8], packer: &mut Packer) -> Option<usize> {
        (self.missed, packer.by_shortcut) = (false, false);
        if self.paused_documents > 0 || !reading.by_shape {
            self.paused_documents = self.paused_documents.saturating_sub(1);
            return None;
        }
        let bytes = &bytes[..bytes.len().min(u32::MAX as usize)];
        match self.processor.run(Walking { graph: &self.graph, lexer, bytes, hits: &mut self.hits }) {
            Ok(walk) if walk.length > reading.max_document_bytes => None,
            Ok(walk) => {
                // A walk that tries many edges for each value is slower than the library.
                if walk.detours > walk.length / 4 + 8 {
                    self.spend();
                } else {
                    self.credit = MAX_CREDIT.min(self.credit + 1);
                }
                #[cfg(any(test, fuzzing))]
                (self.walked += 1);
                extract::extract::<L>(&self.graph.extractions, &self.hits, bytes, packer, &reading.arrays);
                Some(walk.length)
            }
            Err(Miss::NearEnd) => None,
            Err(Miss::Unknown) => {
                self.missed = true;
                if self.shortcuts.is_none() {
                    self.shortcuts.clone_from(&reading.shortcuts);
                }
                self.spend();
                None
            }
        }
    }

    /// Checks the documents of a run, and gives each one's range with what was taken from it. There may be none.
    #[inline]
    pub fn scan_run<L: Lexer>(
        &mut self,
        reading: &Reading,
        start: RunStart,
    ) -> impl ExactSizeIterator<Item = (Range<usize>, &Extracted)> + use<'_, L> {
        let run = match self.paused_documents == 0 && reading.by_shape && reading.shortcuts.is_some() {
            true => self.lockstep.run::<L>((&mut self.graph, self.processor), reading, start),
            false => 0..0,
        };
        self.credit = MAX_CREDIT.min(self.credit + run.len() as u32);
        run.map(|number| self.lockstep.document(number))
    }

    pub fn processor(&self) -> Processor {
        self.processor
    }

    /// The next run will be in other bytes than the last.
    pub fn leave_bytes(&mut self) {
        self.lockstep.forget();
    }

    /// Forgets the shapes of XML records if they were learnt where `nil` had other prefixes.
    #[inline]
    pub fn assume(&mut self, nil_prefixes: &[(String, bool)]) {
        if self.nil_prefixes != nil_prefixes {
            (self.graph, self.nil_prefixes) = (Graph::default(), nil_prefixes.to_vec());
            self.lockstep.forget();
        }
    }

    /// How many documents have been scanned by shape.
    #[cfg(any(test, fuzzing))]
    pub fn walked(&self) -> u64 {
        self.walked
    }

    /// From now on, tries for runs however few there turn out to be.
    #[cfg(any(test, fuzzing))]
    pub fn insist_on_runs(&mut self) {
        self.lockstep.never_pauses = true;
    }

    /// From now on, as on a processor with no wide vectors.
    #[cfg(any(test, fuzzing))]
    pub fn keep_to_baseline(&mut self) {
        self.processor = Processor::Baseline;
    }

    fn spend(&mut self) {
        self.credit = self.credit.saturating_sub(MISS_COST);
        if self.credit == 0 {
            (self.paused_documents, self.credit) = (self.next_pause_documents, 32 * MISS_COST);
            self.next_pause_documents = (self.next_pause_documents * 2).min(1 << 16);
            if self.graph.is_full() {
                self.graph = Graph::default();
            }
        }
    }

    /// Runs the library parser on the document that [`Self::scan`] declined, learning its shape if that is new.
    pub fn parse(
        &mut self,
        bytes: &[u8],
        packer: &mut Packer,
        parse: impl FnOnce(&mut Packer) -> Result<usize, Flaw>,
    ) -> Result<usize, Flaw> {
        packer.trace = (std::mem::take(&mut self.missed) && !self.graph.is_full()).then(Trace::default);
        let parsed = parse(packer);
        if let (Ok(length), Some(trace)) = (&parsed, packer.trace.take())
            && !trace.overflowed
        {
            self.graph.learn(trace, &bytes[..*length], self.shortcuts.as_ref());
        }
        parsed
    }
}
