//! What one node of a program has come to for the documents of a run. Each `u64` has a bit for each document.

use crate::document::number::Number;
use crate::document::{Kind, Value, append};
use crate::format::MAX_RUN;

/// A document whose value does not fit in this is taken by itself.
const MAX_BYTES: usize = 256 << 10;

/// A document that is in neither is unknown.
#[derive(Clone, Copy, Default)]
pub(super) struct Truths {
    pub holds: u64,
    pub fails: u64,
}

impl Truths {
    #[inline(always)]
    pub fn set(&mut self, number: usize, truth: Option<bool>) {
        self.holds |= u64::from(truth == Some(true)) << number;
        self.fails |= u64::from(truth == Some(false)) << number;
    }

    pub fn negated(self) -> Self {
        Self { holds: self.fails, fails: self.holds }
    }

    #[inline(always)]
    pub fn value(self, number: usize) -> Value<'static> {
        let is_known = (self.holds | self.fails) >> number & 1 != 0;
        if is_known { Value::bool(self.holds >> number & 1 != 0) } else { Value::NULL }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    pub evaluated: u64,
    pub judged: u64,
    pub parsed: u64,
    pub truths: Truths,
    /// Those that have one of [`Vector::numbers`], and those of them that have it from text.
    pub numeric: u64,
    pub textual: u64,
    stored: u64,
}

pub(super) struct Vector {
    pub progress: Progress,
    pub numbers: [Number; MAX_RUN],
    /// Each stored value's kind, and its start and end in `bytes`.
    cells: [(Kind, u32, u32); MAX_RUN],
    bytes: Vec<u8>,
}

impl Vector {
    pub fn new() -> Self {
        let (numbers, cells) = ([Number::Int(0); MAX_RUN], [(Kind::Null, 0, 0); MAX_RUN]);
        Self { progress: Progress::default(), numbers, cells, bytes: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.progress = Progress::default();
        self.bytes.clear();
    }

    #[inline(always)]
    pub fn stored(&self, number: usize) -> Option<Value<'_>> {
        if self.progress.stored >> number & 1 == 0 {
            return None;
        }
        let (kind, start, end) = self.cells[number % MAX_RUN];
        Some(Value::new(kind, &self.bytes[start as usize..end as usize]))
    }

    /// `None` if there is no room.
    #[inline(always)]
    pub fn store(&mut self, number: usize, value: Value) -> Option<()> {
        (self.bytes.len() + value.data.len() <= MAX_BYTES)
            .then(|| self.write(number, value.kind, |out| append(out, value.data)))
    }

    /// Stores a short value whose data is what `write` appends.
    #[inline(always)]
    pub fn write(&mut self, number: usize, kind: Kind, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.bytes.len();
        write(&mut self.bytes);
        self.cells[number % MAX_RUN] = (kind, start as u32, self.bytes.len() as u32);
        self.progress.stored |= 1 << number;
    }

    #[inline(always)]
    pub fn number(&self, number: usize) -> Number {
        self.numbers[number % MAX_RUN]
    }
}
