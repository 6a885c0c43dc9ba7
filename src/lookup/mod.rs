//! Master data that is not in memory: on disk or in MongoDB, looked up in batches behind a cache.
//!
//! A table only offers candidates. The join checks each against all of its conditions, so where a table is
//! kept cannot change the rows.

mod cache;
pub mod disk;
#[cfg(feature = "mongodb")]
pub mod mongo;

use crate::document::record::{Record, UNMATCHABLE};
use crate::document::{Value, word};
use crate::error::{Error, Result};
use crate::format::Fault;
use crate::operator::Collector;
use crate::operator::join::{Candidates, Join, Offer};
use cache::Cache;
use foldhash::HashMap;
use rayon::prelude::*;
use smallvec::SmallVec;
use std::sync::Arc;
use std::time::Instant;

/// Fewer keys are not worth handing to another thread.
const SHARE: usize = 256;

/// One key to look up.
#[derive(Debug, Clone, Copy)]
pub struct Ask<'a> {
    /// The same for all keys that are equal.
    pub hash: u64,
    /// The key itself, where what is found depends on its spelling.
    pub value: Value<'a>,
}

/// What a key found: records, each after the number that its table knows it by. Empty for a miss.
pub type Found = Arc<[u8]>;

pub enum Fetched {
    /// What each key found, in the table's order; `None` for so much that it takes a [`Table::search`].
    Each(Vec<Option<Found>>),
    /// The keys together find more than fits in memory.
    #[cfg_attr(not(feature = "mongodb"), expect(dead_code))]
    TooMuch,
}

fn entries(mut found: &[u8]) -> impl Iterator<Item = (u64, Record<'_>)> {
    std::iter::from_fn(move || {
        let entry = (!found.is_empty()).then(|| (word(found, 0), Record::at(found, 8)))?;
        found = &found[8 + entry.1.bytes().len()..];
        Some(entry)
    })
}

fn add_entry(found: &mut Vec<u8>, number: u64, record: Record) {
    found.extend_from_slice(&number.to_le_bytes());
    found.extend_from_slice(record.bytes());
}

/// What a table has to tell while it is looked up in.
pub trait Listener {
    /// A server is being waited for. An error ends the wait.
    fn waiting(&mut self, message: &str) -> Result<()>;
    /// Documents were fetched, and these went on, were filtered and were rejected.
    fn fetched(&mut self, passed: u64, filtered: u64, rejected: &[(Fault, Vec<u8>)]) -> Result<()>;
    /// Some of those had values that count as null.
    fn unreadable(&mut self, _unreadable: &crate::plan::Unreadable) {}
}

/// Counts nothing, and waits for no server.
struct Impatient;

impl Listener for Impatient {
    fn waiting(&mut self, message: &str) -> Result<()> {
        Err(Error::new(message))
    }

    fn fetched(&mut self, _: u64, _: u64, _: &[(Fault, Vec<u8>)]) -> Result<()> {
        Ok(())
    }
}

pub trait Table: Send + Sync {
    /// Adds a record's keys. Returns false if it has to be answered by [`Self::search`].
    fn asks<'a>(&self, record: Record<'a>, asks: &mut SmallVec<[Ask<'a>; 1]>) -> bool;

    /// Only a batch that `is_divisible` can be too much.
    fn fetch(&mut self, asks: &[Ask], is_divisible: bool, listener: &mut dyn Listener) -> Result<Fetched>;

    /// Offers a record's candidates one at a time.
    fn search(&self, record: Record, offer: Offer) -> Result<()>;

    /// Whether what was fetched at `fetched` can still be trusted.
    fn is_fresh(&self, _ask: &Ask, _found: &[u8], _fetched: Instant) -> bool {
        true
    }

    /// Whether a key always finds the same.
    fn is_fixed(&self) -> bool {
        false
    }

    fn matched(&mut self, _number: u64) {}

    /// A bit for each record that has matched, if those are noted.
    fn matched_bits(&mut self) -> Option<&mut Vec<u64>> {
        None
    }

    /// Offers the records that never matched.
    fn unmatched(&self, _offer: Offer) -> Result<()> {
        Ok(())
    }

    /// A bit for each watched path that has resolved in what was fetched.
    fn resolved(&self) -> u64 {
        0
    }

    fn memory_bytes(&self) -> usize;
}

pub struct Lookups<'t> {
    pub table: Box<dyn Table + 't>,
    cache: Cache,
    /// How many records are looked up together at most, and how many are thought to fit in memory.
    batch: usize,
    fitting: usize,
    /// What the last batch held.
    held_bytes: usize,
}

/// What one of a record's keys has found.
enum Answer<'a> {
    Found(Found),
    /// The table has yet to be asked.
    Missing(Ask<'a>),
    /// By its place among the keys that the table was asked for.
    Fetched(usize),
}

/// The candidates of a batch of records.
struct Answers<'a, 'r, 't> {
    table: &'a mut (dyn Table + 't),
    /// For each record; `None` if it takes a [`Table::search`].
    answers: &'a [Option<SmallVec<[Answer<'r>; 1]>>],
    fetched: &'a [Option<Found>],
}

impl Candidates for Answers<'_, '_, '_> {
    fn offer(&self, number: usize, left: Record, offer: Offer) -> Result<()> {
        let all = self.answers[number].as_ref().map(|answers| {
            answers.iter().map(|answer| match answer {
                Answer::Found(found) => Some(&**found),
                Answer::Fetched(place) => self.fetched[*place].as_deref(),
                Answer::Missing(_) => None,
            })
        });
        match all.and_then(Iterator::collect::<Option<SmallVec<[&[u8]; 1]>>>) {
            Some(all) => offer_all(&all, offer),
            None => self.table.search(left, offer),
        }
    }

    fn is_fixed(&self) -> bool {
        self.table.is_fixed()
    }

    fn matched(&mut self, number: u64) {
        self.table.matched(number);
    }
}

impl<'t> Lookups<'t> {
    pub fn new(table: Box<dyn Table + 't>, cache_bytes: usize, batch: usize) -> Self {
        Self { table, cache: Cache::new(cache_bytes), batch, fitting: batch, held_bytes: 0 }
    }

    pub fn memory_bytes(&self) -> usize {
        self.table.memory_bytes() + self.cache.memory_bytes() + self.held_bytes
    }

    /// Writes the rows of `records`, in their order. It never waits for more to fill a batch.
    pub fn enrich(
        &mut self,
        records: &[Record],
        join: &mut Join,
        rows: &mut (impl Collector + Listener),
    ) -> Result<()> {
        let mut rest = records;
        while !rest.is_empty() {
            let (batch, later) = rest.split_at(self.fitting.min(rest.len()));
            if self.enrich_batch(batch, join, rows)? {
                (rest, self.fitting) = (later, self.batch.min(self.fitting + self.fitting / 16 + 1));
            } else {
                self.fitting = batch.len().div_ceil(4);
            }
        }
        Ok(())
    }

    /// Shows the candidates for the keys of `probes`, and makes no rows. `None` if they cannot be had at once.
    pub fn peek<'p>(&mut self, probes: impl Iterator<Item = Record<'p>>, mut show: impl FnMut(Record)) -> Option<()> {
        let (mut asks, mut missing) = (SmallVec::new(), HashMap::default());
        for probe in probes {
            self.table.asks(probe, &mut asks);
            for ask in asks.drain(..) {
                match self.cache.get(cache::key(&ask)) {
                    Some((found, _)) => entries(&found).for_each(|entry| show(entry.1)),
                    None => _ = missing.insert(cache::key(&ask), (ask, probe)),
                }
            }
        }
        let (asks, probes): (Vec<Ask>, Vec<Record>) = missing.into_values().unzip();
        if asks.is_empty() {
            return Some(());
        }
        let Fetched::Each(fetched) = self.table.fetch(&asks, true, &mut Impatient).ok()? else { return None };
        for (found, probe) in fetched.into_iter().zip(probes) {
            match found {
                Some(found) => entries(&found).for_each(|entry| show(entry.1)),
                // The key has more records than fit, and the first tells how it is spelt.
                None => {
                    let mut first = |_, record: Record| {
                        show(record);
                        Ok(false)
                    };
                    self.table.search(probe, &mut first).ok()?
                }
            }
        }
        Some(())
    }

    /// Shows one record's candidates, however the table finds them. `None` if they cannot be had at once.
    pub fn peek_one(&mut self, probe: Record, mut show: impl FnMut(Record)) -> Option<()> {
        if self.table.asks(probe, &mut SmallVec::new()) {
            return self.peek([probe].into_iter(), show);
        }
        let mut offer = |_, record: Record| {
            show(record);
            Ok(true)
        };
        self.table.search(probe, &mut offer).ok()
    }

    /// Returns false, with no row written, if the batch has to be smaller.
    fn enrich_batch(
        &mut self,
        records: &[Record],
        join: &mut Join,
        rows: &mut (impl Collector + Listener),
    ) -> Result<bool> {
        let mut answers: Vec<_> = records.par_iter().with_min_len(SHARE).map(|&record| self.cached(record)).collect();
        let (mut missing, mut places) = (Vec::new(), HashMap::default());
        for answer in answers.iter_mut().flatten().flatten() {
            if let Answer::Missing(ask) = *answer {
                *answer = Answer::Fetched(*places.entry(cache::key(&ask)).or_insert_with(|| {
                    missing.push(ask);
                    missing.len() - 1
                }));
            }
        }
        let asked = Instant::now();
        let fetched =
            match (!missing.is_empty()).then(|| self.table.fetch(&missing, records.len() > 1, rows)).transpose()? {
                Some(Fetched::Each(fetched)) => fetched,
                Some(Fetched::TooMuch) => return Ok(false),
                None => Vec::new(),
            };
        self.held_bytes = fetched.iter().flatten().map(|found| found.len()).sum();
        join.push_with(records, Answers { table: &mut *self.table, answers: &answers, fetched: &fetched }, rows)?;
        let offered = missing.par_iter().zip(fetched).with_min_len(SHARE);
        offered.for_each(|(ask, found)| {
            found.into_iter().for_each(|found| self.cache.offer(cache::key(ask), found, asked))
        });
        self.cache.age();
        Ok(true)
    }

    /// What the cache knows of each of a record's keys.
    fn cached<'a>(&self, record: Record<'a>) -> Option<SmallVec<[Answer<'a>; 1]>> {
        let mut asks = SmallVec::new();
        let answer = |ask: Ask<'a>| match self.cache.get(cache::key(&ask)) {
            Some((found, fetched)) if self.table.is_fresh(&ask, &found, fetched) => Answer::Found(found),
            _ => Answer::Missing(ask),
        };
        (record.has(UNMATCHABLE) || self.table.asks(record, &mut asks)).then(|| asks.into_iter().map(answer).collect())
    }
}

/// Offers each record once, though several of a document's keys may have found it.
fn offer_all(all: &[&[u8]], offer: Offer) -> Result<()> {
    if let [found] = all {
        return offer_each(entries(found), offer);
    }
    let numbered = all.iter().enumerate().flat_map(|(key, found)| entries(found).map(move |entry| (entry, key)));
    let mut candidates: Vec<((u64, Record), usize)> = numbered.collect();
    // In a view, several documents may have one number, and even be alike; each counts once for its first key.
    candidates.sort_by(|(a, _), (b, _)| (a.0, a.1.bytes()).cmp(&(b.0, b.1.bytes())));
    candidates.dedup_by(|(a, a_key), (b, b_key)| a_key != b_key && (a.0, a.1.bytes()) == (b.0, b.1.bytes()));
    offer_each(candidates.into_iter().map(|candidate| candidate.0), offer)
}

fn offer_each<'r>(candidates: impl Iterator<Item = (u64, Record<'r>)>, offer: Offer) -> Result<()> {
    for (number, record) in candidates {
        if !offer(number, record)? {
            break;
        }
    }
    Ok(())
}
