//! Values in order, each with a weight. They are kept in short runs, so that a change moves few, and the value at any
//! cumulative weight is found by adding up runs.

use super::keys::Keys;
use crate::document::order::Abbreviation;
use crate::document::{Members, Value};
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;

const MAX_RUN: usize = 256;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Rung {
    /// That of its first key.
    pub first: Abbreviation,
    /// Packed.
    #[serde(with = "serde_bytes")]
    pub values: Vec<u8>,
    /// It breaks ties. Rungs that tie in this too are one.
    pub row: u64,
    pub weight: i64,
}

impl Rung {
    pub fn subject(&self) -> Value<'_> {
        Members(&self.values).next_value()
    }

    fn compare(&self, other: &Self, keys: Keys) -> Ordering {
        let slots = || [self, other].map(|rung| Members(&rung.values));
        keys.compare_abbreviated([self.first, other.first], slots).then(self.row.cmp(&other.row))
    }

    fn memory_bytes(&self) -> usize {
        size_of::<Self>() + self.values.len()
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Run {
    rungs: Vec<Rung>,
    weight: i64,
}

impl Run {
    fn of(rungs: Vec<Rung>) -> Self {
        Self { weight: rungs.iter().map(|rung| rung.weight).sum(), rungs }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Ladder {
    /// None is empty.
    runs: Vec<Run>,
    length: u64,
    memory_bytes: usize,
}

impl Ladder {
    pub(super) fn of(mut rungs: Vec<Rung>, keys: Keys) -> Self {
        rungs.sort_by(|a, b| a.compare(b, keys));
        rungs.dedup_by(|later, kept| {
            let is_same = kept.compare(later, keys).is_eq();
            kept.weight += if is_same { later.weight } else { 0 };
            is_same
        });
        let (length, memory_bytes) = (rungs.len() as u64, rungs.iter().map(Rung::memory_bytes).sum());
        let mut rest = rungs.into_iter();
        let runs = std::iter::repeat_with(|| Run::of(rest.by_ref().take(MAX_RUN).collect()));
        Self { runs: runs.take_while(|run| !run.rungs.is_empty()).collect(), length, memory_bytes }
    }

    pub(super) fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    pub(super) fn rungs(&self) -> impl Iterator<Item = &Rung> {
        self.runs.iter().flat_map(|run| &run.rungs)
    }

    /// Adds a rung's weight, which may be negative, to that of its equal. One with none left goes.
    pub(super) fn change(&mut self, rung: Rung, keys: Keys) {
        let is_before = |known: &Rung| known.compare(&rung, keys).is_lt();
        let number = self.runs.partition_point(|run| run.rungs.last().is_some_and(is_before));
        let number = number.min(self.runs.len().saturating_sub(1));
        self.runs.extend(self.runs.is_empty().then(Run::default));
        let run = &mut self.runs[number];
        let at = run.rungs.partition_point(is_before);
        if let Some(known) = run.rungs.get_mut(at).filter(|known| known.compare(&rung, keys).is_eq()) {
            (known.weight, run.weight) = (known.weight + rung.weight, run.weight + rung.weight);
            if known.weight <= 0 {
                self.memory_bytes -= run.rungs.remove(at).memory_bytes();
                self.length -= 1;
            }
        } else if rung.weight > 0 {
            (run.weight, self.length) = (run.weight + rung.weight, self.length + 1);
            self.memory_bytes += rung.memory_bytes();
            run.rungs.insert(at, rung);
        }
        if run.rungs.len() > MAX_RUN {
            let later = Run::of(run.rungs.split_off(MAX_RUN / 2));
            run.weight -= later.weight;
            self.runs.insert(number + 1, later);
        } else if run.rungs.is_empty() {
            self.runs.remove(number);
        }
    }

    /// Whether it has `length` rungs, which all come before any that starts with `first`.
    pub(super) fn is_full_before(&self, length: u64, first: Abbreviation) -> bool {
        let last = self.runs.last().and_then(|run| run.rungs.last()).filter(|_| self.length >= length);
        last.is_some_and(|last| last.first.compare(first) == Some(Ordering::Less))
    }

    pub(super) fn truncate(&mut self, length: u64) {
        while self.length > length
            && let Some(run) = self.runs.last_mut()
            && let Some(last) = run.rungs.pop()
        {
            (run.weight, self.length) = (run.weight - last.weight, self.length - 1);
            self.memory_bytes -= last.memory_bytes();
            self.runs.pop_if(|run| run.rungs.is_empty());
        }
    }

    /// The weight of the first rungs, of which `holds` is true.
    pub(super) fn weight_while(&self, holds: impl Fn(&Rung) -> bool) -> i64 {
        let (whole, rest) = self.runs.split_at(self.runs.partition_point(|run| run.rungs.last().is_some_and(&holds)));
        let more = rest.iter().flat_map(|run| &run.rungs).take_while(|rung| holds(rung)).map(|rung| rung.weight);
        whole.iter().map(|run| run.weight).chain(more).sum()
    }

    /// The rung that has this place, from 0, if each stands as often as its weight says.
    pub(super) fn at(&self, mut place: i64) -> Option<&Rung> {
        let mut is_within = |weight: i64| {
            let is_within = place < weight;
            place -= if is_within { 0 } else { weight };
            is_within
        };
        self.runs.iter().find(|run| is_within(run.weight))?.rungs.iter().find(|rung| is_within(rung.weight))
    }
}
