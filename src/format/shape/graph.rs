//! The graph of learnt shapes, and the walk through it.

use super::vector::{LANES, Lanes};
use super::{Action, Class, Hole, Lexer, Trace};
use crate::document::Value;
use crate::format::packer::Packer;
use foldhash::HashMap;

const MAX_EDGES: usize = 4096;
const MAX_LITERAL_BYTES: usize = 4096;
const HEAD_BYTES: usize = 2 * LANES;
const NONE: u16 = u16::MAX;

/// All that a walk reads of an edge, in one cache line.
#[repr(align(64))]
struct Edge {
    /// The literal's first bytes, and a bit for each of them.
    head: [Lanes; 2],
    head_bits: u32,
    literal_bytes: u16,
    /// The first edge of the node that this one leads to.
    next: u16,
    /// The next edge to try from the same node.
    sibling: u16,
    class: Class,
    /// Whether there is anything to pack.
    packs: bool,
    is_wanted: bool,
    detail: Box<Detail>,
}

struct Detail {
    literal: Box<[u8]>,
    actions: Vec<Action>,
    name: Box<[u8]>,
}

#[derive(Default)]
pub(super) struct Graph {
    /// The first is the start node's first edge.
    edges: Vec<Edge>,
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
    /// Too few bytes were left to load a vector, which says nothing about the shape.
    NearEnd,
}

impl Graph {
    pub fn is_full(&self) -> bool {
        self.edges.len() >= MAX_EDGES
    }

    #[inline]
    pub fn walk(
        &self,
        mut lexer: impl Lexer,
        bytes: &[u8],
        packer: &mut Packer,
        arrays: &[String],
    ) -> Result<Walk, Miss> {
        let Packer { builder, scratch, .. } = packer;
        builder.clear();
        let (mut at, mut index, mut detours) = (0, 0, 0);
        loop {
            let Some(edge) = self.edges.get(usize::from(index)) else {
                return Err(if bytes.len() - at < 4 * HEAD_BYTES && at > 0 { Miss::NearEnd } else { Miss::Unknown });
            };
            let window = bytes.get(at..at + HEAD_BYTES).ok_or(Miss::NearEnd)?.as_chunks::<LANES>().0;
            let same = Lanes::new(&window[0]).same(edge.head[0]).bits()
                | Lanes::new(&window[1]).same(edge.head[1]).bits() << LANES;
            let value_at = at + usize::from(edge.literal_bytes);
            if same & edge.head_bits == edge.head_bits
                && (usize::from(edge.literal_bytes) <= HEAD_BYTES || bytes[at..].starts_with(&edge.detail.literal))
            {
                if !edge.packs {
                    if let Some(end) = lexer.skip(edge.class, bytes, value_at, scratch) {
                        (at, index) = (end, edge.next);
                        continue;
                    }
                } else if let Some((end, value)) = match edge.class {
                    Class::Done => Some((value_at, Value::MISSING)),
                    class if edge.is_wanted => lexer.take(class, bytes, value_at, scratch),
                    class => lexer.skip(class, bytes, value_at, scratch).map(|end| (end, Value::MISSING)),
                } {
                    for action in &edge.detail.actions {
                        match action {
                            Action::Open(name, kind) => builder.open(name, *kind),
                            Action::Null(name) => builder.leaf(name, Value::NULL),
                            Action::Close => builder.close(),
                            Action::CloseElement => builder.close_element(arrays),
                        }
                    }
                    if edge.is_wanted {
                        builder.leaf(&edge.detail.name, value);
                    } else if edge.class == Class::Done {
                        return Ok(Walk { length: end, detours });
                    }
                    (at, index) = (end, edge.next);
                    continue;
                }
            }
            index = edge.sibling;
            detours += 1;
        }
    }

    pub fn learn(&mut self, trace: Trace, document: &[u8]) {
        let done = document.len()..document.len();
        let last = Hole { range: done, class: Class::Done, name: None, actions: trace.actions, context: Vec::new() };
        let (mut at, mut context, mut from) = (0, Vec::new(), NONE);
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
                && (edge.class != hole.class || *edge.detail.literal != *literal)
            {
                if edge.sibling == NONE {
                    edge.sibling = new;
                }
                from = edge.sibling;
            }
            if from == new {
                self.edges.push(Edge::new(literal, hole.class, hole.actions, hole.name));
            }
            (at, context) = (hole.range.end, hole.context);
        }
    }
}

impl Edge {
    fn new(literal: &[u8], class: Class, actions: Vec<Action>, name: Option<Box<[u8]>>) -> Self {
        let mut head = [[0; LANES]; 2];
        let head_bytes = literal.len().min(HEAD_BYTES);
        head.as_flattened_mut()[..head_bytes].copy_from_slice(&literal[..head_bytes]);
        Self {
            head: [Lanes::new(&head[0]), Lanes::new(&head[1])],
            head_bits: ((1u64 << head_bytes) - 1) as u32,
            literal_bytes: literal.len() as u16,
            next: NONE,
            sibling: NONE,
            class,
            packs: class == Class::Done || name.is_some() || !actions.is_empty(),
            is_wanted: name.is_some(),
            detail: Box::new(Detail { literal: literal.into(), actions, name: name.unwrap_or_default() }),
        }
    }
}
