//! The graph of learnt shapes, and the walk through it.

use super::harvest::{Harvest, Hit, Route};
use super::vector::{LANES, Lanes};
use super::{Class, Hole, Lexer, Trace};
use crate::document::Shortcuts;
use foldhash::HashMap;

const MAX_EDGES: usize = 4096;
const MAX_LITERAL_BYTES: usize = 4096;
/// A literal's head and the start of its value, bounds-checked once.
pub(super) const WINDOW_BYTES: usize = 4 * LANES;
const NONE: u16 = u16::MAX;

/// All that a walk reads of an edge, in one cache line.
#[repr(align(64))]
struct Edge {
    /// The literal's first bytes, and a bit for each of them.
    head: [Lanes; 2],
    head_bits: [u16; 2],
    literal_bytes: u16,
    /// The first edge of the node that this one leads to.
    next: u16,
    /// The next edge to try from the same node.
    sibling: u16,
    class: Class,
    /// Whether the job wants anything of it.
    yields: bool,
    literal: Box<[u8]>,
}

#[derive(Default)]
pub(super) struct Graph {
    /// The first is the start node's first edge.
    edges: Vec<Edge>,
    /// One for each edge.
    pub harvests: Vec<Harvest>,
    /// Each node's first edge, by its context.
    nodes: HashMap<Vec<u8>, u16>,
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

    /// Checks the document that `bytes` starts with, and lists the edges that yield something.
    /// Never inlined, so that the loop has the registers to itself.
    #[inline(never)]
    pub fn walk(&self, mut lexer: impl Lexer, bytes: &[u8], hits: &mut Vec<Hit>) -> Result<Walk, Miss> {
        let (edges, mut rest, mut index, mut detours) = (&self.edges[..], bytes, 0, 0);
        hits.clear();
        loop {
            let Some(window) = rest.first_chunk::<WINDOW_BYTES>() else { return Err(Miss::NearEnd) };
            let Some(edge) = edges.get(usize::from(index)) else {
                return Err(if rest.len() < 2 * WINDOW_BYTES && !edges.is_empty() {
                    Miss::NearEnd
                } else {
                    Miss::Unknown
                });
            };
            let (lanes, literal_bytes) = (window.as_chunks::<LANES>().0, usize::from(edge.literal_bytes));
            let agrees =
                |half: usize| !Lanes::new(&lanes[half]).same(edge.head[half]).bits() as u16 & edge.head_bits[half] == 0;
            let scanned = match literal_bytes {
                _ if !agrees(0) => None,
                ..=LANES => lexer.scan(edge.class, rest, window, literal_bytes),
                ..=32 if agrees(1) => lexer.scan(edge.class, rest, window, literal_bytes),
                _ => after_long_literal(&mut lexer, edge, rest),
            };
            let Some((end, is_plain)) = scanned else {
                (index, detours) = (edge.sibling, detours + 1);
                continue;
            };
            if edge.yields {
                let at = bytes.len() - rest.len();
                hits.push(Hit { edge: index, is_plain, start: (at + literal_bytes) as u32, end: (at + end) as u32 });
                if edge.class == Class::Done {
                    return Ok(Walk { length: at + end, detours });
                }
            }
            (rest, index) = (rest.get(end..).ok_or(Miss::NearEnd)?, edge.next);
        }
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
            let new = self.edges.len() as u16;
            let first = *self.nodes.entry(context).or_insert(new);
            if let Some(edge) = self.edges.get_mut(usize::from(from)) {
                edge.next = first;
            }
            from = first;
            while let Some(edge) = self.edges.get_mut(usize::from(from))
                && (edge.class != hole.class || *edge.literal != *literal)
            {
                if edge.sibling == NONE {
                    edge.sibling = new;
                }
                from = edge.sibling;
            }
            let yields = hole.class == Class::Done || hole.name.is_some() || !hole.actions.is_empty();
            let harvest = route.harvest(hole.class, hole.actions, hole.name);
            if from == new {
                self.edges.push(Edge::new(literal, hole.class, yields));
                self.harvests.push(harvest);
            }
            (at, context) = (hole.range.end, hole.context);
        }
    }
}

#[cold]
#[inline(never)]
fn after_long_literal(lexer: &mut impl Lexer, edge: &Edge, rest: &[u8]) -> Option<(usize, bool)> {
    // The window keeps the literal's last byte, which a lexer may look back at.
    let lead_bytes = edge.literal.len().checked_sub(1).filter(|_| rest.starts_with(&edge.literal))?;
    let rest = &rest[lead_bytes..];
    lexer.scan(edge.class, rest, rest.first_chunk()?, 1).map(|(end, is_plain)| (lead_bytes + end, is_plain))
}

impl Edge {
    fn new(literal: &[u8], class: Class, yields: bool) -> Self {
        let mut head = [[0; LANES]; 2];
        let head_bytes = literal.len().min(2 * LANES);
        head.as_flattened_mut()[..head_bytes].copy_from_slice(&literal[..head_bytes]);
        let bits = (1u64 << head_bytes) - 1;
        Self {
            head: [Lanes::new(&head[0]), Lanes::new(&head[1])],
            head_bits: [bits as u16, (bits >> LANES) as u16],
            literal_bytes: literal.len() as u16,
            next: NONE,
            sibling: NONE,
            class,
            yields,
            literal: literal.into(),
        }
    }
}
