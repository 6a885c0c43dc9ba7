//! The inner loops of a [lockstep](super::lockstep) walk: one edge, tried for many documents.

use super::graph::Edge;
use super::lex::{Ahead, Cursors};
use super::vector::{Instructions, LANES, Lanes, Work};
use super::{Class, Lexer};
use crate::document::ones;
use crate::format::MAX_RUN;

/// Gives the documents that followed the edge, and those of them whose value needs decoding.
pub(super) struct Step<'s, L> {
    pub bytes: &'s [u8],
    pub cursors: &'s mut Cursors,
    pub lexers: &'s mut [L; MAX_RUN],
    pub edge: &'s Edge,
    pub documents: u64,
}

impl<L: Lexer> Step<'_, L> {
    /// Those of `documents` that had the literal before them. It has no branch on that, since which documents have an
    /// optional field cannot be guessed.
    #[inline(always)]
    fn having_literal(&self, instructions: impl Instructions, documents: u64) -> u64 {
        let mut having = 0;
        for document in ones(documents) {
            if let Some(ahead) = Ahead::at(instructions, self.bytes, self.cursors.before[document] as usize) {
                having |= u64::from(self.edge.starts(ahead)) << document;
            }
        }
        having
    }

    /// Moves the documents past the literal and a usual value. Returns those that have no such value, and whether any of
    /// the others lacks the literal.
    #[inline(always)]
    fn pass_usual(&mut self, instructions: impl Instructions, class: Class) -> (u64, bool) {
        let ([literal, mask], literal_bytes) = (self.edge.lanes(instructions), self.edge.literal_bytes());
        let (mut unusual, mut differences) = (0, Lanes::new(instructions, &[0; LANES]));
        let (bytes, cursors, lexers) = (self.bytes, &mut self.cursors.after, &mut *self.lexers);
        for document in ones(self.documents) {
            if let Some(ahead) = Ahead::at(instructions, bytes, cursors[document] as usize)
                && let Some(length) = ahead.usual(&mut lexers[document], class, literal_bytes)
            {
                differences = differences | (ahead.lanes(0) ^ literal);
                cursors[document] += (literal_bytes + length) as u32;
            } else {
                std::hint::cold_path();
                unusual |= 1 << document;
            }
        }
        (unusual, differences.min(mask).equal(0).bits() != u32::MAX)
    }
}

impl<L: Lexer> Work for Step<'_, L> {
    type Output = (u64, u64);

    #[inline(always)]
    fn run(mut self, instructions: impl Instructions) -> (u64, u64) {
        let edge = self.edge;
        self.cursors.before = self.cursors.after;
        // A document that lacks the last edge's literal goes no further, so it does no harm to move it.
        if edge.has_sibling() {
            self.documents = self.having_literal(instructions, self.documents);
        }
        // Each common class has a loop of its own.
        let (unusual, is_in_doubt) = match edge.class {
            Class::Text => self.pass_usual(instructions, Class::Text),
            Class::Bare => self.pass_usual(instructions, Class::Bare),
            Class::Nothing => self.pass_usual(instructions, Class::Nothing),
            class => self.pass_usual(instructions, class),
        };
        let (mut followed, mut unplain) = (self.documents & !unusual, 0);
        if is_in_doubt {
            followed = self.having_literal(instructions, followed);
        }
        for document in ones(unusual) {
            if let Some(ahead) = Ahead::at(instructions, self.bytes, self.cursors.before[document] as usize)
                && edge.starts(ahead)
                && let Some((end, is_plain)) = L::unusual(instructions, edge.class, ahead.bytes, edge.literal_bytes())
            {
                self.cursors.after[document] += end as u32;
                (followed, unplain) = (followed | 1 << document, unplain | u64::from(!is_plain) << document);
            }
        }
        (followed, unplain)
    }
}
