//! The graph of learnt shapes, and the walk through it.

use super::extract::{Extraction, Route};
use super::lex::{Ahead, HEAD_BYTES, Hit, Scanned, WINDOW_BYTES};
use super::vector::{Instructions, LANES, Work};
use super::{Class, Hole, Lexer, Trace};
use crate::document::Shortcuts;
use foldhash::HashMap;

const MAX_EDGES: usize = 4096;
const MAX_LITERAL_BYTES: usize = 4096;
/// How far ahead to prefetch. A block does not fit the nearest cache, and each step of a walk waits for the load before
/// it.
const FETCH_AHEAD_BYTES: usize = 512;
const NONE: u32 = u32::MAX;

/// All that a walk reads of an edge with a short literal is in one cache line.
#[repr(C, align(64))]
struct Edge {
    /// The literal's first bytes, and a bit for each of them.
    head: [u8; LANES],
    head_bits: u32,
    /// The first edge of the node that this one leads to.
    next: u32,
    /// The next edge to try from the same node.
    sibling: u32,
    literal_bytes: u16,
    /// Whether the job wants any value or structure from it.
    yields: bool,
    class: Class,
    /// The same as `head_bits` and `head`, for the bytes after those.
    tail_bits: u32,
    tail: [u8; LANES],
    literal: Box<[u8]>,
}

#[derive(Default)]
pub(super) struct Graph {
    /// The first is the start node's first edge.
    edges: Vec<Edge>,
    /// One for each edge.
    pub extractions: Vec<Extraction>,
    /// Each node's first edge, by its context.
    nodes: HashMap<Vec<u8>, u32>,
}

pub(super) struct Walk {
    pub length: usize,
    /// How many edges were tried in vain.
    pub detours: usize,
}

pub(super) enum Miss {
    Unknown,
    /// Too few bytes were left to load a window, which says nothing about the shape.
    NearEnd,
}

impl Graph {
    pub fn is_full(&self) -> bool {
        self.edges.len() >= MAX_EDGES
    }

    pub fn learn(&mut self, trace: Trace, document: &[u8], shortcuts: Option<&Shortcuts>) {
        let done = document.len()..document.len();
        let last = Hole { range: done, class: Class::Done, name: None, actions: trace.actions, context: Vec::new() };
        let (mut at, mut context, mut from, mut route) = (0, Vec::new(), NONE, Route::new(shortcuts));
        for hole in trace.holes.into_iter().chain([last]) {
            let literal = &document[at..hole.range.start];
            if self.is_full() || literal.len() > MAX_LITERAL_BYTES {
                return;
            }
            let new = self.edges.len() as u32;
            let first = *self.nodes.entry(context).or_insert(new);
            if let Some(edge) = self.edges.get_mut(from as usize) {
                edge.next = first;
            }
            from = first;
            while let Some(edge) = self.edges.get_mut(from as usize)
                && (edge.class != hole.class || *edge.literal != *literal)
            {
                if edge.sibling == NONE {
                    edge.sibling = new;
                }
                from = edge.sibling;
            }
            let yields = hole.class == Class::Done || hole.name.is_some() || !hole.actions.is_empty();
            let extraction = route.extraction(hole.class, hole.actions, hole.name);
            if from == new {
                self.edges.push(Edge::new(literal, hole.class, yields));
                self.extractions.push(extraction);
            }
            (at, context) = (hole.range.end, hole.context);
        }
    }
}

/// Checks the document that `bytes` starts with, and lists the edges that yield something.
pub(super) struct Walking<'w, L> {
    pub graph: &'w Graph,
    pub lexer: L,
    pub bytes: &'w [u8],
    pub hits: &'w mut Vec<Hit>,
}

impl<L: Lexer> Work for Walking<'_, L> {
    type Output = Result<Walk, Miss>;

    #[inline(always)]
    fn run(self, instructions: impl Instructions) -> Self::Output {
        let Self { graph, mut lexer, bytes, hits } = self;
        let (edges, mut rest, mut index, mut detours) = (&graph.edges[..], bytes, 0, 0);
        hits.clear();
        loop {
            let Some(window) = rest.first_chunk() else { return Err(Miss::NearEnd) };
            instructions.fetch(rest, FETCH_AHEAD_BYTES);
            let Some(edge) = edges.get(index) else {
                let is_near_end = rest.len() < 2 * WINDOW_BYTES && !edges.is_empty();
                return Err(if is_near_end { Miss::NearEnd } else { Miss::Unknown });
            };
            let Some((end, is_plain)) = edge.follow(&mut lexer, Ahead { instructions, bytes: rest, window }) else {
                (index, detours) = (edge.sibling as usize, detours + 1);
                continue;
            };
            if edge.yields {
                let at = bytes.len() - rest.len();
                let start = (at + usize::from(edge.literal_bytes)) as u32;
                hits.push(Hit { edge: index as u16, is_plain, start, end: (at + end) as u32 });
                if edge.class == Class::Done {
                    return Ok(Walk { length: at + end, detours });
                }
            }
            (rest, index) = (rest.get(end..).ok_or(Miss::NearEnd)?, edge.next as usize);
        }
    }
}

impl Edge {
    fn new(literal: &[u8], class: Class, yields: bool) -> Self {
        let mut start = [[0; LANES]; 2];
        let start_bytes = literal.len().min(HEAD_BYTES);
        start.as_flattened_mut()[..start_bytes].copy_from_slice(&literal[..start_bytes]);
        let bits = (1u128 << start_bytes) - 1;
        Self {
            head: start[0],
            head_bits: bits as u32,
            literal_bytes: literal.len() as u16,
            next: NONE,
            sibling: NONE,
            class,
            yields,
            tail_bits: (bits >> LANES) as u32,
            tail: start[1],
            literal: literal.into(),
        }
    }

    /// Compares the literal, and scans the value after it.
    #[inline(always)]
    fn follow(&self, lexer: &mut impl Lexer, ahead: Ahead<impl Instructions>) -> Scanned {
        let at = usize::from(self.literal_bytes);
        if !ahead.lanes(0).same(&self.head).bits() & self.head_bits != 0 {
            return None;
        }
        if at > LANES {
            if !ahead.lanes(LANES).same(&self.tail).bits() & self.tail_bits != 0 {
                return None;
            }
            if at > HEAD_BYTES {
                return ahead.instructions.run(LongLiteral(self, lexer, ahead.bytes));
            }
        }
        lexer.scan(self.class, ahead, at)
    }
}

/// [`Edge::follow`] for a literal that no window has room for.
struct LongLiteral<'l, L>(&'l Edge, &'l mut L, &'l [u8]);

impl<L: Lexer> Work for LongLiteral<'_, L> {
    type Output = Scanned;

    #[inline(always)]
    fn run(self, instructions: impl Instructions) -> Scanned {
        let Self(edge, lexer, bytes) = self;
        // The window keeps the literal's last byte, which a lexer may look back at.
        let lead_bytes = edge.literal.len().checked_sub(1).filter(|_| bytes.starts_with(&edge.literal))?;
        let bytes = &bytes[lead_bytes..];
        let (end, is_plain) = lexer.scan(edge.class, Ahead { instructions, bytes, window: bytes.first_chunk()? }, 1)?;
        Some((lead_bytes + end, is_plain))
    }
}
