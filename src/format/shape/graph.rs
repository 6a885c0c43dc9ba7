//! The graph of learnt shapes.

use super::extract::{Extraction, Route};
use super::lex::Ahead;
use super::vector::{Instructions, LANES, Lanes};
use super::{Class, Hole, Trace};
use crate::document::Shortcuts;
use foldhash::HashMap;

const MAX_EDGES: usize = 4096;
/// Of the bytes between two values.
const MAX_STRETCH_BYTES: usize = 1024;
const NONE: u32 = u32::MAX;

/// It fills one cache line. A stretch of more than one vector is a chain of edges, and only the last has a value.
#[repr(C, align(64))]
pub(super) struct Edge {
    /// The literal, and a bit for each of its bytes.
    padded: [u8; LANES],
    bits: u32,
    /// The first edge of the node that this one leads to.
    pub next: u32,
    /// The next edge to try from the same node.
    pub sibling: u32,
    literal_bytes: u8,
    /// Whether the job wants any value or structure from it.
    pub yields: bool,
    pub class: Class,
}

#[derive(Default)]
pub(super) struct Graph {
    /// The first is the start node's first edge.
    pub edges: Vec<Edge>,
    /// One for each edge.
    pub extractions: Vec<Extraction>,
    /// Each node's first edge, by its context.
    nodes: HashMap<Vec<u8>, u32>,
    /// See [`Self::rank_nodes`].
    pub ranks: Vec<u16>,
}

impl Graph {
    pub fn is_full(&self) -> bool {
        self.edges.len() >= MAX_EDGES
    }

    pub fn learn(&mut self, trace: Trace, document: &[u8], shortcuts: Option<&Shortcuts>) {
        let done = document.len()..document.len();
        let last = Hole { range: done, class: Class::Done, name: None, actions: trace.actions, context: Vec::new() };
        let (mut at, mut context, mut last_edge, mut route) = (0, Vec::new(), NONE, Route::new(shortcuts));
        for hole in trace.holes.into_iter().chain([last]) {
            let mut stretch = &document[at..hole.range.start];
            if self.is_full() || stretch.len() > MAX_STRETCH_BYTES {
                return;
            }
            while let Some((literal, rest)) = stretch.split_at_checked(LANES).filter(|parts| !parts.1.is_empty()) {
                let (edge, extraction) =
                    (Edge::new(literal, Class::Nothing, false), route.extraction(Class::Nothing, Vec::new(), None));
                last_edge = self.add(last_edge, context, edge, extraction);
                // No other context has this byte, which is not UTF-8.
                (stretch, context) = (rest, [&[0xfe][..], &last_edge.to_le_bytes()].concat());
            }
            let yields = hole.class == Class::Done || hole.name.is_some() || !hole.actions.is_empty();
            let extraction = route.extraction(hole.class, hole.actions, hole.name);
            last_edge = self.add(last_edge, context, Edge::new(stretch, hole.class, yields), extraction);
            (at, context) = (hole.range.end, hole.context);
        }
    }

    /// Has `last_edge` lead to the node of `context`, and gives that node `edge` unless it has its like. Returns its number.
    fn add(&mut self, last_edge: u32, context: Vec<u8>, edge: Edge, extraction: Extraction) -> u32 {
        let new = self.edges.len() as u32;
        let mut number = *self.nodes.entry(context).or_insert(new);
        if let Some(last) = self.edges.get_mut(last_edge as usize) {
            last.next = number;
        }
        while let Some(known) = self.edges.get_mut(number as usize)
            && (known.class != edge.class || known.literal() != edge.literal())
        {
            if known.sibling == NONE {
                known.sibling = new;
            }
            number = known.sibling;
        }
        if number == new {
            self.edges.push(edge);
            self.extractions.push(extraction);
        }
        number
    }

    /// The edges of the node whose first edge is `first`, with their numbers.
    pub fn edges_from(&self, first: u32) -> impl Iterator<Item = (usize, &Edge)> {
        let numbered = |number: u32| Some((number as usize, self.edges.get(number as usize)?));
        std::iter::successors(numbered(first), move |(_, edge)| numbered(edge.sibling))
    }

    /// The first bytes of every known document, as far as they agree.
    pub fn opening(&self) -> &[u8] {
        let literals = self.edges_from(0).map(|(_, edge)| edge.literal());
        literals
            .reduce(|common, literal| &common[..common.iter().zip(literal).take_while(|(a, b)| a == b).count()])
            .unwrap_or_default()
    }

    /// Gives each node, by its first edge, a higher rank than those that it leads to, except around a loop.
    pub fn rank_nodes(&mut self) {
        if self.ranks.len() == self.edges.len() {
            return;
        }
        // Depth first: a node is ranked once all that follow it are.
        let (mut ranks, mut count) = (vec![None; self.edges.len()], 0);
        let mut path = vec![(0, self.edges_from(0))];
        ranks[0] = Some(0);
        while let Some((node, untried)) = path.last_mut() {
            match untried.find(|(_, edge)| ranks.get(edge.next as usize) == Some(&None)) {
                Some((_, edge)) => {
                    ranks[edge.next as usize] = Some(0);
                    path.push((edge.next as usize, self.edges_from(edge.next)));
                }
                None => {
                    (ranks[*node], count) = (Some(count), count + 1);
                    path.pop();
                }
            }
        }
        drop(path);
        self.ranks = ranks.into_iter().map(Option::unwrap_or_default).collect();
    }
}

impl Edge {
    fn new(literal: &[u8], class: Class, yields: bool) -> Self {
        let padded = std::array::from_fn(|at| literal.get(at).copied().unwrap_or(0));
        let bits = ((1u64 << literal.len()) - 1) as u32;
        Self { padded, bits, literal_bytes: literal.len() as u8, next: NONE, sibling: NONE, class, yields }
    }

    /// Its bound spares a check wherever it is used as an index.
    #[inline(always)]
    pub fn literal_bytes(&self) -> usize {
        usize::from(self.literal_bytes).min(LANES)
    }

    fn literal(&self) -> &[u8] {
        &self.padded[..self.literal_bytes()]
    }

    pub fn has_sibling(&self) -> bool {
        self.sibling != NONE
    }

    #[inline(always)]
    pub fn starts(&self, ahead: Ahead<impl Instructions>) -> bool {
        !ahead.lanes(0).same(Lanes::new(ahead.instructions, &self.padded)).bits() & self.bits == 0
    }

    /// Its literal, and all ones in each lane that the literal fills.
    #[inline(always)]
    pub fn lanes<I: Instructions>(&self, instructions: I) -> [Lanes<I>; 2] {
        static MASKS: [[u8; LANES]; 2] = [[u8::MAX; LANES], [0; LANES]];
        [
            Lanes::new(instructions, &self.padded),
            Lanes::at(instructions, MASKS.as_flattened(), LANES - self.literal_bytes()),
        ]
    }
}
