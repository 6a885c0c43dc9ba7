//! A uniform random sample of whole records, to try guesses on.

use crate::document::{Datum, Members, Value, pack};
use crate::expr::{Path, Scope};

const MAX_RECORDS: usize = 1000;
const MAX_BYTES: usize = 16 << 20;

pub struct Sample {
    /// Each is a document and its envelope, packed.
    records: Vec<Vec<u8>>,
    bytes: usize,
    offered: u64,
    random: fastrand::Rng,
}

impl Sample {
    pub fn new() -> Self {
        Self { records: Vec::new(), bytes: 0, offered: 0, random: fastrand::Rng::with_seed(1) }
    }

    /// Reservoir sampling that also shuffles, so that the first few are an even draw too.
    pub fn offer(&mut self, document: Value, parents: Value) {
        self.offered += 1;
        let (at, kept) = (self.random.u64(..self.offered), self.records.len());
        let has_room = kept < MAX_RECORDS;
        if (at >= kept as u64 && !has_room) || self.bytes + document.data.len() + parents.data.len() > MAX_BYTES {
            return;
        }
        let mut record = Vec::new();
        [document, parents].into_iter().for_each(|value| pack(&mut record, b"", value));
        self.bytes += record.len();
        self.records.push(record);
        self.records.swap(at.min(kept as u64) as usize, kept);
        self.bytes -= self.records.pop_if(|_| !has_room).map_or(0, |replaced| replaced.len());
    }

    /// What share of the records read they are.
    pub fn share(&self) -> f64 {
        super::share(self.records.len() as u64, self.offered)
    }

    pub fn scopes(&self) -> impl Iterator<Item = Scope<'_>> {
        self.records.iter().map(|record| {
            let mut members = Members(record);
            Scope { document: members.next_value(), parents: members.next_value(), ..Scope::EMPTY }
        })
    }

    /// What each has at `path`.
    pub fn values<'s>(&'s self, path: &'s Path) -> impl Iterator<Item = Datum<'s>> {
        self.scopes().map(|scope| path.resolve(&scope))
    }
}
