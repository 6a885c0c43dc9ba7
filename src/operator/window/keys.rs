//! The keys of a sort: compares rows by them, and sorts the rows that are in memory.

use crate::document::order::{Abbreviation, Rank};
use crate::document::{Members, Value};
use crate::expr::SortKey;
use jiff::tz::TimeZone;
use rayon::slice::ParallelSliceMut;
use std::cmp::Ordering;

/// More rows than this are sorted on all threads.
const MANY_ROWS: usize = 1 << 16;

#[derive(Clone, Copy)]
pub(super) struct Keys<'k> {
    pub by: &'k [SortKey<usize>],
    pub zone: &'k TimeZone,
}

/// A row that is being sorted.
#[derive(Debug, Clone, Copy)]
pub(super) struct Entry {
    group: [i64; 2],
    /// That of the key that it was last sorted by.
    key: Abbreviation,
    turn: u64,
    /// Where its row is.
    pub at: usize,
    /// Once sorted, whether it ties with the one before.
    pub is_tie: bool,
}

impl Entry {
    pub fn new(group: [i64; 2], turn: u64, at: usize) -> Self {
        Self { group, key: Abbreviation::default(), turn, at, is_tie: false }
    }

    #[inline(always)]
    fn place(&self) -> ([i64; 2], u128) {
        (self.group, self.key.key())
    }
}

impl Keys<'_> {
    fn of(self, slots: Members) -> impl Iterator<Item = Rank> {
        self.by.iter().map(move |by| Rank::of(slots.value(by.key), self.zone))
    }

    fn compare<'r, R: std::borrow::Borrow<Rank<'r>>>(self, pairs: impl Iterator<Item = (R, R)>) -> Ordering {
        let mut orders = self.by.iter().zip(pairs).map(|(by, (a, b))| {
            let (a, b) = (a.borrow(), b.borrow());
            let missing_first = if by.nulls_first { b.is_missing().cmp(&a.is_missing()) } else { Ordering::Equal };
            missing_first.then_with(|| a.sort(b, by.descends))
        });
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }

    pub fn compare_slots<'v>(self, a: Members<'v>, b: Members<'v>) -> Ordering {
        self.compare(self.of(a).zip(self.of(b)))
    }

    /// That of the key of this number, if there is one. `value` gives what is in a slot.
    #[inline(always)]
    pub fn abbreviate_with<'v>(self, number: usize, value: impl FnOnce(usize) -> Value<'v>) -> Abbreviation {
        let of_key = |by: &SortKey<usize>| Rank::of(value(by.key), self.zone).abbreviate(by.descends, by.nulls_first);
        self.by.get(number).map(of_key).unwrap_or_default()
    }

    #[inline(always)]
    pub fn abbreviate(self, number: usize, slots: Members) -> Abbreviation {
        self.abbreviate_with(number, |slot| slots.value(slot))
    }

    /// Compares two rows by their first keys' abbreviations, and looks at their slots only where those cannot tell.
    #[inline(always)]
    pub fn compare_abbreviated<'v>(
        self,
        [a, b]: [Abbreviation; 2],
        slots: impl FnOnce() -> [Members<'v>; 2],
    ) -> Ordering {
        a.compare(b).filter(|order| order.is_ne() || self.by.len() < 2).unwrap_or_else(|| {
            let [a, b] = slots();
            self.compare_slots(a, b)
        })
    }

    /// Sorts by the abbreviations of one key after another, each time only the entries that tie so far.
    pub fn sort<'v>(self, entries: &mut [Entry], slots: impl Fn(usize) -> Members<'v>) {
        let (mut next, mut unsettled) = (Some((entries, 0)).filter(|all| all.0.len() > 1), Vec::new());
        while let Some((entries, number)) = next.take().or_else(|| unsettled.pop()) {
            if number < self.by.len() {
                entries.iter_mut().for_each(|entry| entry.key = self.abbreviate(number, slots(entry.at)));
            }
            match entries.len() {
                ..MANY_ROWS => entries.sort_unstable_by_key(|entry| (entry.place(), entry.turn)),
                _ => entries.par_sort_unstable_by_key(|entry| (entry.place(), entry.turn)),
            }
            for run in entries.chunk_by_mut(|a, b| a.place() == b.place()) {
                run.iter_mut().enumerate().for_each(|(at, entry)| entry.is_tie = at > 0);
                let Some(by) = self.by.get(number).filter(|_| run.len() > 1) else { continue };
                let value = |entry: &Entry| slots(entry.at).value(by.key);
                if !run.iter().all(|it| it.key.is_whole()) && run.iter().any(|it| value(it) != value(&run[0])) {
                    Self { by: &self.by[number..], ..self }.sort_in_full(run, &slots);
                } else if number + 1 < self.by.len() {
                    unsettled.push((run, number + 1));
                }
            }
        }
    }

    /// For entries of one group, in the order of their turns.
    fn sort_in_full<'v>(self, entries: &mut [Entry], slots: impl Fn(usize) -> Members<'v>) {
        let (ranks, width) = (Vec::from_iter(entries.iter().flat_map(|it| self.of(slots(it.at)))), self.by.len());
        let compare = |a: usize, b: usize| self.compare(ranks[a * width..].iter().zip(&ranks[b * width..]));
        let mut numbered = Vec::from_iter(entries.iter().copied().enumerate());
        numbered.sort_by(|a, b| compare(a.0, b.0));
        for (at, &(number, entry)) in numbered.iter().enumerate() {
            entries[at] = Entry { is_tie: at > 0 && compare(numbered[at - 1].0, number).is_eq(), ..entry };
        }
    }

    /// The numbers of so many rows, in their order.
    pub fn sorted<'v>(self, count: usize, slots: impl Fn(usize) -> Members<'v>) -> Vec<usize> {
        let mut entries = Vec::from_iter((0..count).map(|at| Entry::new([0; 2], at as u64, at)));
        self.sort(&mut entries, slots);
        entries.iter().map(|entry| entry.at).collect()
    }
}
