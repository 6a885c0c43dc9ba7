//! One document's walk through the graph.

use super::graph::Graph;
use super::lex::{Ahead, Hit, WINDOW_BYTES};
use super::vector::{Instructions, Work};
use super::{Class, Lexer};

/// How far ahead to prefetch. A block does not fit the nearest cache, and each step of a walk waits for the load before
/// it.
const FETCH_AHEAD_BYTES: usize = 512;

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
            let (ahead, literal_bytes) = (Ahead { instructions, bytes: rest, window }, edge.literal_bytes());
            let scanned = match () {
                () if !edge.starts(ahead) => None,
                () if let Some(length) = ahead.usual(&mut lexer, edge.class, literal_bytes) => {
                    Some((literal_bytes + length, true))
                }
                () => L::unusual(instructions, edge.class, rest, literal_bytes),
            };
            let Some((end, is_plain)) = scanned else {
                (index, detours) = (edge.sibling as usize, detours + 1);
                continue;
            };
            if edge.yields {
                let at = bytes.len() - rest.len();
                let start = (at + literal_bytes) as u32;
                hits.push(Hit { edge: index as u16, is_plain, start, end: (at + end) as u32 });
                if edge.class == Class::Done {
                    return Ok(Walk { length: at + end, detours });
                }
            }
            (rest, index) = (rest.get(end..).ok_or(Miss::NearEnd)?, edge.next as usize);
        }
    }
}
