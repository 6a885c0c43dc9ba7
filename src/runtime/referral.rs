//! Dedup in a cluster. The process that read a document keeps it, and asks the shard of its key whether it repeats one.

use super::report::Locator;
use crate::connect::Share;
use crate::document::record::Record;
use crate::document::time::Span;
use crate::document::word;
use crate::operator::filter::{Candidate, Dedup, ENDED_US, Tolerances};
use crate::plan::{Placing, shard_of};

/// A question is the document's number in its turn, its time, its end, the watermark and its position, in 8
/// little-endian bytes each, then its identity. An answer is a duplicate's number, and the position that it repeats.
const QUESTION_BYTES: usize = 40;

pub struct Referrals {
    pub tolerances: Tolerances,
    placing: Placing,
    /// How many documents have passed in this turn.
    pub count: usize,
    /// Each of those as it came, while duplicates are saved.
    pub originals: Vec<(Locator, Vec<u8>)>,
    /// For each shard.
    pub questions: Vec<Vec<u8>>,
    /// This process's shards.
    pub shards: Vec<Dedup>,
}

impl Referrals {
    /// With no key, one document can suppress any other, so one shard has them all.
    pub fn new(tolerances: Tolerances, shards: usize, placing: Placing, share: Share) -> Self {
        let shards = if tolerances.keys == 0 { 1 } else { shards };
        let own = share.of(shards).map(|_| Dedup::new(tolerances)).collect();
        Self { tolerances, placing, count: 0, originals: Vec::new(), questions: vec![Vec::new(); shards], shards: own }
    }

    /// `watermark_us` is the input's just before the document.
    #[inline]
    pub fn refer(&mut self, candidate: &Candidate, batch: &[u8], watermark_us: i64, position: u64) {
        if let Some(identity) = candidate.identity_at.map(|at| Record::at(batch, at)) {
            let words = [self.count as i64, candidate.time_us, candidate.span.end_us, watermark_us, position as i64];
            let as_spelt =
                (self.placing == Placing::BySpelling).then(|| self.tolerances.spelling_hash(identity)).flatten();
            let shard = shard_of(as_spelt.unwrap_or(identity.first_hash()), self.questions.len());
            self.questions[shard].extend_from_slice(words.map(i64::to_le_bytes).as_flattened());
            self.questions[shard].extend_from_slice(identity.bytes());
        }
        self.count += 1;
    }

    /// Has one of this process's shards answer.
    pub fn answer(&mut self, own: usize, mut questions: &[u8]) -> Vec<u8> {
        let mut answers = Vec::new();
        while !questions.is_empty() {
            let [number, start_us, end_us, watermark_us, position] = [0, 8, 16, 24, 32].map(|at| word(questions, at));
            let (identity, lifetime) =
                (Record::at(questions, QUESTION_BYTES), Span { start_us: start_us as i64, end_us: end_us as i64 });
            if let Some([_, of]) = self.shards[own].admit(identity, lifetime, watermark_us as i64, [0, position]) {
                answers.extend_from_slice([number, of].map(u64::to_le_bytes).as_flattened());
            }
            questions = &questions[QUESTION_BYTES + identity.bytes().len()..];
        }
        answers
    }

    pub fn expire(&mut self, watermark_us: i64) {
        for shard in &mut self.shards {
            if watermark_us == ENDED_US { *shard = Dedup::new(self.tolerances) } else { shard.expire(watermark_us) }
        }
    }
}

/// Each duplicate's number in its turn, and the position that it repeats.
pub fn answers(bytes: &[u8]) -> impl Iterator<Item = (usize, u64)> {
    bytes.as_chunks::<16>().0.iter().map(|answer| (word(answer, 0) as usize, word(answer, 8)))
}
