//! Makes the rows of many records on all threads. They leave in the records' order, and few wait in memory.
//!
//! The records are cut into *morsels*. In each round, the first few morsels fill a chunk each, side by side, reading
//! the operator's state and changing nothing. Then the calling thread takes the chunks in order, and applies what
//! they would change. A morsel whose chunk fills up stops there, and its remainder is cut smaller.

use super::rows::{Collector, Pair, Rows};
use crate::document::record::Record;
use crate::document::time::Span;
use crate::error::Result;
use rayon::prelude::*;
use std::collections::VecDeque;
use std::ops::RangeInclusive;

/// A morsel has as few records as gives each thread several, within these bounds.
const MORSEL_RECORDS: RangeInclusive<usize> = 32..=512;
/// A morsel takes no further record once its rows' records come to this.
const CHUNK_BYTES: usize = 256 << 10;
/// The rows of one record past this are made again by the calling thread, straight into the collector.
const MAX_CHUNK_BYTES: usize = 4 << 20;
/// Work that needs the collector has its effects applied after this many records, since they spare the next ones rows.
const COLLECTED_RECORDS: usize = 8;

#[derive(Debug, Clone, Copy)]
pub struct Morsel<'m> {
    /// How many of the records come before it.
    pub first: usize,
    pub records: &'m [Record<'m>],
}

impl Morsel<'_> {
    fn split_at(self, count: usize) -> (Self, Self) {
        let (head, tail) = self.records.split_at(count);
        (Self { records: head, ..self }, Self { first: self.first + count, records: tail })
    }

    fn pieces(self, count: usize) -> impl Iterator<Item = Self> {
        (self.first..).step_by(count).zip(self.records.chunks(count)).map(|(first, records)| Self { first, records })
    }
}

/// What an operator does with each record, where one record's rows do not depend on another's.
pub trait Work: Sync {
    /// What a morsel would change.
    type Effects: Default + Send;

    /// Writes the rows of the first records, for as long as `rows` has room. Returns how many records that was.
    fn rows(&self, morsel: Morsel, effects: &mut Self::Effects, rows: &mut Bounded<impl Rows>) -> Result<usize>;

    /// Whether threads would only wait for each other.
    fn needs_one_thread(&self) -> bool {
        false
    }

    /// Whether it has come to ask the collector about each row, to leave out others. It then runs on the calling thread.
    fn needs_collector(&self) -> bool {
        false
    }

    /// Called in order, with the records that were done. If there were none, it must make the next try succeed.
    fn apply(&mut self, _done: Morsel, _effects: Self::Effects, _rows: &mut impl Rows) -> Result<()> {
        Ok(())
    }
}

/// Work that changes nothing: the rows of one record.
pub trait Map: Sync {
    fn rows(&self, record: Record, rows: &mut impl Rows) -> Result<()>;
}

impl<M: Map> Work for M {
    type Effects = ();

    fn rows(&self, morsel: Morsel, (): &mut (), rows: &mut Bounded<impl Rows>) -> Result<usize> {
        for (done, &record) in morsel.records.iter().enumerate() {
            if !rows.has_room() {
                return Ok(done);
            }
            Map::rows(self, record, rows)?;
        }
        Ok(morsel.records.len())
    }
}

/// Lets rows through up to a limit.
pub struct Bounded<'r, R> {
    rows: &'r mut R,
    bytes: usize,
    limit_bytes: usize,
    /// How many rows the present record has had, and how many of them a chunk already has.
    count: usize,
    skipped: usize,
    /// Set if the present record's later rows were dropped.
    cut_after: Option<usize>,
}

impl<'r, R: Rows> Bounded<'r, R> {
    fn new(rows: &'r mut R, skipped: usize, limit_bytes: usize) -> Self {
        Self { rows, bytes: 0, limit_bytes, count: 0, skipped, cut_after: None }
    }

    /// Ask before each record.
    #[inline(always)]
    pub fn has_room(&mut self) -> bool {
        self.count = 0;
        self.bytes < CHUNK_BYTES && self.rows.check().is_ok()
    }
}

impl<R: Rows> Rows for Bounded<'_, R> {
    #[inline(always)]
    fn row(&mut self, pair: Pair) -> Result<()> {
        self.count += 1;
        if self.bytes > self.limit_bytes {
            self.cut_after.get_or_insert(self.count - 1);
        } else if self.count > self.skipped {
            let length = |record: Option<Record>| record.map_or(0, |record| record.bytes().len());
            self.bytes += length(pair[0]) + length(pair[1]);
            return self.rows.row(pair);
        }
        Ok(())
    }

    fn repeats(&self) -> Option<Span> {
        self.rows.repeats()
    }
}

struct Task<'m, Chunk, Effects> {
    morsel: Morsel<'m>,
    done: Option<Done<Chunk, Effects>>,
}

struct Done<Chunk, Effects> {
    chunk: Chunk,
    effects: Effects,
    /// The chunk has the rows before a failure.
    count: Result<usize>,
    cut_after: Option<usize>,
}

pub fn run<W: Work, C: Collector>(work: &mut W, records: &[Record], collector: &mut C) -> Result<()> {
    let waiting = |morsel| Task { morsel, done: None };
    let (mut queue, width) = (VecDeque::new(), 8 * rayon::current_num_threads());
    let size = (records.len() / width).next_power_of_two().clamp(*MORSEL_RECORDS.start(), *MORSEL_RECORDS.end());
    let mut morsels = Morsel { first: 0, records }.pieces(size);
    loop {
        if work.needs_collector() {
            let rest = queue.into_iter().map(|task: Task<_, _>| task.morsel).chain(morsels);
            let mut pieces = rest.flat_map(|morsel| morsel.pieces(COLLECTED_RECORDS));
            return pieces.try_for_each(|piece| run_here(work, piece, collector));
        }
        queue.extend(morsels.by_ref().take(width.saturating_sub(queue.len())).map(waiting));
        // Chunks that wait for an earlier morsel count too, which bounds them.
        let round = queue.iter_mut().take(width).filter(|task| task.done.is_none());
        let round: Vec<_> = round.map(|task| (task, collector.new_chunk())).collect();
        let tasks_a_thread = if work.needs_one_thread() { width } else { 1 };
        round.into_par_iter().with_min_len(tasks_a_thread).with_max_len(tasks_a_thread).for_each(
            |(task, mut chunk)| {
                let (mut effects, mut rows) = (W::Effects::default(), Bounded::new(&mut chunk, 0, MAX_CHUNK_BYTES));
                let (count, cut_after) = (work.rows(task.morsel, &mut effects, &mut rows), rows.cut_after);
                task.done = Some(Done { chunk, effects, count, cut_after });
            },
        );
        collector.check()?;
        for at in (0..queue.len().min(width)).rev() {
            let Task { morsel, done: Some(Done { count: Ok(count), .. }) } = queue[at] else { continue };
            let (done, rest) = morsel.split_at(count);
            queue[at].morsel = done;
            let pieces = rest.pieces(if count == 0 { size } else { count });
            pieces.zip(at + 1..).for_each(|(piece, at)| queue.insert(at, waiting(piece)));
        }
        while !work.needs_collector()
            && let Some(Task { morsel, done: Some(done) }) = queue.pop_front_if(|task| task.done.is_some())
        {
            collector.append(done.chunk)?;
            let count = done.count?;
            if let Some(skipped) = done.cut_after {
                let last = morsel.split_at(count - 1).1;
                work.rows(last, &mut W::Effects::default(), &mut Bounded::new(collector, skipped, usize::MAX))?;
                collector.check()?;
            }
            work.apply(morsel, done.effects, collector)?;
        }
        if queue.is_empty() && morsels.size_hint().0 == 0 {
            return Ok(());
        }
    }
}

/// Does a morsel on the calling thread, straight into the collector.
fn run_here<W: Work>(work: &mut W, mut morsel: Morsel, collector: &mut impl Collector) -> Result<()> {
    while !morsel.records.is_empty() {
        let mut effects = W::Effects::default();
        let (done, rest) =
            morsel.split_at(work.rows(morsel, &mut effects, &mut Bounded::new(collector, 0, usize::MAX))?);
        collector.check()?;
        work.apply(done, effects, collector)?;
        morsel = rest;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::record;
    use crate::error::Error;
    use crate::operator::rows::Collected;
    use crate::operator::samples;

    /// Writes a record as many times as its time says.
    struct Repeat;

    impl Map for Repeat {
        fn rows(&self, record: Record, rows: &mut impl Rows) -> Result<()> {
            (0..record.span().start_us).try_for_each(|_| rows.row([Some(record), None]))
        }
    }

    #[test]
    fn rows_keep_their_order_however_many_a_record_has() {
        let mut random = fastrand::Rng::with_seed(3);
        let count = |number: usize| match number % 1500 {
            700 => (MAX_CHUNK_BYTES / 32) as i64,
            0..100 => random.i64(0..200),
            _ => random.i64(0..2),
        };
        let bytes = samples::records((0..3000).map(count).map(|count| ("k", count)));
        let records: Vec<Record> = record::all(&bytes).map(|entry| entry.1).collect();
        let mut expected = Collected::new();
        records.iter().try_for_each(|&record| Map::rows(&Repeat, record, &mut expected)).unwrap();
        for threads in [1, 3] {
            let mut rows = Collected::new();
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| run(&mut Repeat, &records, &mut rows)).unwrap();
            assert!(rows == expected, "on {threads} thread(s)");
        }
    }

    /// Wants no more rows once it has any.
    struct Sated(Collected);

    impl Rows for Sated {
        fn row(&mut self, pair: Pair) -> Result<()> {
            self.0.row(pair)
        }

        fn check(&self) -> Result<()> {
            if self.0.is_empty() { Ok(()) } else { Err(Error::interrupted()) }
        }
    }

    #[test]
    fn a_morsel_takes_no_further_record_once_no_rows_are_wanted() {
        let (bytes, mut rows) = (samples::records([("k", 0), ("k", 2), ("k", 1)]), Sated(Vec::new()));
        let morsel = Morsel { first: 0, records: &record::list(&bytes) };
        assert_eq!(Work::rows(&Repeat, morsel, &mut (), &mut Bounded::new(&mut rows, 0, usize::MAX)).unwrap(), 2);
    }
}
