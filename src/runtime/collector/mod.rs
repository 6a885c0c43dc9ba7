//! Takes a node's rows in order: to its sink, and as records to the nodes that read it.

mod withdrawn;

use super::chunk::{Chunk, Feed};
use super::sink::Sink;
use super::votes::{Verdict, Voter};
use super::written::Written;
use crate::connect::Share;
use crate::document::Datum;
use crate::document::equality::{Case, equal_whole};
use crate::document::geometry::Place;
use crate::document::record::{self, Record, WITHDRAWAL};
use crate::document::time::Span;
use crate::error::Result;
use crate::message::Message;
use crate::observe::{PlaceSampler, Report};
use crate::operator::filter::Dedup;
use crate::operator::{Collector, Pair, Pairs, Rows, change_of};
use crate::plan::{Node, Port};
use crate::render::{View, fragments_as_json};
use crate::stop::Stop;
use smallvec::SmallVec;
use withdrawn::Withdrawn;

/// Records go on to the later nodes once they come to this. It is counted row by row, so that two nodes that read one
/// take turns at the same rows on any number of threads.
const BATCH_BYTES: usize = 2 << 20;

/// The nodes after one.
pub trait Downstream<'o> {
    fn push(&mut self, port: Port, records: &[Record]) -> Result<()>;

    /// Has a row that cannot go to `port` count as refused by the output that it was on its way to. `row` is JSON.
    fn refuse(&mut self, port: Port, row: &[u8], why: &Message) -> Result<()>;

    /// Fails while the sequencer has it, which is only in jobs that have nothing to report here.
    fn report(&mut self) -> Result<&mut Report<'o>>;
}

/// What a node keeps of its rows.
pub struct NodeOutput<'r> {
    pub node: &'r Node,
    pub sink: Option<Sink<'r>>,
    withdrawn: Withdrawn,
    /// The rows that must not be repeated.
    pub once: Option<Dedup>,
    /// When the last row's values are repeats.
    repeats: Option<Span>,
    /// Present while the run is watched.
    pub sampler: Option<Box<PlaceSampler<'r>>>,
    /// How many rows it has had in this run.
    pub rows: u64,
    /// For each of a join's shards, the votes that it is to count.
    pub votes: Vec<Pairs>,
    feeds: Vec<Feed<'r>>,
    /// The sequence of the next row's records, and the step to the one after.
    pub next_sequence: u64,
    stride: u64,
    /// No row that is yet to come has an earlier time.
    pub watermark_us: i64,
    /// The rows that are not to be written again.
    pub written: Written,
    /// The most that a chunk has lately had for the sink. Room is made in powers of two, since the allocator keeps pages
    /// apart for each size.
    chunk_bytes: usize,
    scratch: Vec<u8>,
    stop: &'r Stop,
}

impl<'r> NodeOutput<'r> {
    pub fn new(node: &'r Node, sink: Option<Sink<'r>>, stop: &'r Stop) -> Self {
        let (once, feeds) = (
            node.once.as_ref().map(|once| Dedup::new(once.tolerances)),
            node.consumers.iter().map(Feed::new).collect(),
        );
        let (sampler, votes, next_sequence, chunk_bytes, scratch) = Default::default();
        Self {
            node,
            sink,
            withdrawn: Withdrawn::default(),
            once,
            repeats: None,
            sampler,
            rows: 0,
            votes,
            feeds,
            next_sequence,
            stride: 1,
            watermark_us: i64::MIN,
            written: Written::None,
            chunk_bytes,
            scratch,
            stop,
        }
    }

    /// Numbers the next rows from `least` or later, with numbers that are this process's alone.
    pub fn number_from(&mut self, least: u64, share: Share) {
        self.stride = share.hosts as u64;
        self.next_sequence = self.next_sequence.max(least).next_multiple_of(self.stride) + share.rank as u64;
    }

    pub fn note_first(&mut self, side: usize, first: Option<Record>) -> Result<()> {
        self.sink.iter_mut().try_for_each(|sink| sink.note_first(side, first))
    }

    /// No more rows of the last change will come.
    pub fn end_change(&mut self) -> Result<()> {
        self.sink.iter_mut().try_for_each(|sink| self.withdrawn.delete_all(sink, &self.node.view))
    }

    fn write(&mut self, pair: Pair) -> Result<()> {
        match (&mut self.sink, &self.node.row) {
            (Some(sink), Some(row)) if self.node.gives_changes != 0 => {
                self.withdrawn.write(sink, (row, &self.node.view), pair)
            }
            (Some(sink), _) => sink.write(&self.node.view, pair),
            (None, _) => Ok(()),
        }
    }

    pub fn advance(&mut self, watermark_us: i64) {
        self.watermark_us = self.watermark_us.max(watermark_us);
        self.once.iter_mut().for_each(|once| once.expire(self.watermark_us));
    }

    fn is_repeat(&mut self, pair: Pair) -> bool {
        let (Some(once), Some(dedup)) = (&self.node.once, &mut self.once) else { return false };
        let (scope, time_us) = (self.node.view.scope(pair), View::span(pair).start_us);
        self.scratch.clear();
        let values: SmallVec<[Datum; 4]> = once.values.iter().map(|value| value.eval(&scope)).collect();
        let instant = Span { start_us: time_us, end_us: time_us };
        if once.tolerances.write_identity(&mut self.scratch, values.iter().map(Datum::value), Place::NOWHERE).is_none()
        {
            return false;
        }
        let is_repeat = dedup.admit(Record::at(&self.scratch, 0), instant, i64::MIN, [0; 2]).is_some();
        // A value such as NaN does not even equal itself.
        let is_equal = |value: &Datum| equal_whole(value.value(), value.value(), Case::Exact);
        self.repeats = (is_repeat || values.iter().all(is_equal)).then(|| dedup.last_window());
        is_repeat
    }
}

pub struct NodeCollector<'c, 'r, 'o> {
    pub output: &'c mut NodeOutput<'r>,
    pub downstream: &'c mut dyn Downstream<'o>,
    /// Present where several shards can find one row.
    pub voter: Option<Voter<'r>>,
}

impl NodeCollector<'_, '_, '_> {
    /// Has `add` append one row's record for each consumer, and numbers those. If it cannot, it gives the row and why.
    #[inline]
    fn feed(&mut self, mut add: impl FnMut(usize, &mut Feed) -> Result<(), (Vec<u8>, Message)>) -> Result<()> {
        let mut waiting_bytes = 0;
        for (number, feed) in self.output.feeds.iter_mut().enumerate() {
            let at = feed.records.bytes.len();
            if let Err((row, why)) = add(number, feed) {
                feed.records.bytes.truncate(at);
                self.downstream.refuse(feed.consumer.port, &row, &why)?;
                continue;
            }
            // The rows of a change keep its sequence.
            if self.output.node.gives_changes & feed.consumer.dissector.takes_changes & WITHDRAWAL == 0 {
                let span = Record::at(&feed.records.bytes, at).span();
                record::set_timing(&mut feed.records.bytes, at, span, self.output.next_sequence);
            }
            waiting_bytes += feed.records.bytes.len();
        }
        self.output.next_sequence += self.output.stride;
        if waiting_bytes >= BATCH_BYTES { self.send() } else { Ok(()) }
    }

    /// [`Self::feed`] for a whole chunk's records. With one consumer there are no turns to take.
    fn feed_all(&mut self, records: &[u8]) -> Result<()> {
        let NodeOutput { node, feeds, next_sequence, stride, .. } = &mut *self.output;
        let Feed { consumer, records: all, .. } = &mut feeds[0];
        let (mut at, keeps_sequences) =
            (all.bytes.len(), node.gives_changes & consumer.dissector.takes_changes & WITHDRAWAL != 0);
        all.bytes.extend_from_slice(records);
        while at < all.bytes.len() {
            let record = Record::at(&all.bytes, at);
            let (span, length) = (record.span(), record.bytes().len());
            if !keeps_sequences {
                record::set_timing(&mut all.bytes, at, span, *next_sequence);
            }
            (at, *next_sequence) = (at + length, *next_sequence + *stride);
        }
        if at >= BATCH_BYTES { self.send() } else { Ok(()) }
    }

    /// Hands the records so far to the later nodes.
    pub fn send(&mut self) -> Result<()> {
        self.output.feeds.iter_mut().try_for_each(|feed| {
            let sent = self.downstream.push(feed.consumer.port, &record::list(&feed.records.bytes));
            feed.records.clear();
            sent
        })
    }
}

impl Rows for NodeCollector<'_, '_, '_> {
    fn check(&self) -> Result<()> {
        self.output.stop.check_overdue()
    }

    fn repeats(&self) -> Option<Span> {
        self.output.repeats
    }

    fn row(&mut self, pair: Pair) -> Result<()> {
        self.check()?;
        self.output.repeats = None;
        let (node, output) = (self.output.node, &mut *self.output);
        match self.voter.map_or(Verdict::Write, |voter| voter.judge(pair)) {
            Verdict::Write if !output.written.has(pair) && !output.is_repeat(pair) => {}
            Verdict::Write | Verdict::Drop => return Ok(()),
            Verdict::Vote(shard) => {
                output.votes[shard].push(pair);
                return Ok(());
            }
        }
        output.write(pair)?;
        if change_of(pair).0 == 0 {
            output.rows += 1;
            output.sampler.iter_mut().for_each(|sampler| sampler.row(pair));
        }
        if output.feeds.is_empty() {
            return Ok(());
        }
        self.feed(|_, feed| {
            let fragments = feed.consumer.dissector.fragments();
            feed.add(&node.view, pair).map_err(|why| (fragments_as_json(fragments, &node.view.scope(pair)), why))
        })
    }
}

impl<'r> Collector for NodeCollector<'_, 'r, '_> {
    type Chunk = Chunk<'r>;

    fn new_chunk(&self) -> Chunk<'r> {
        let NodeOutput { node, once, sink, sampler, chunk_bytes, stop, .. } = &*self.output;
        let needs_order = once.is_some()
            || (node.gives_changes != 0 && sink.is_some())
            || self.output.written.may_come(self.output.watermark_us)
            || sink.as_ref().is_some_and(|sink| sink.table.is_some());
        Chunk {
            node,
            stop,
            voter: self.voter,
            to_defer: if needs_order {
                usize::MAX
            } else {
                sampler.as_ref().map_or(0, |sampler| sampler.wanted_rows())
            },
            deferred: Pairs::default(),
            refused_at: None,
            rows: 0,
            rendered: Vec::with_capacity(chunk_bytes.next_power_of_two()),
            ends: sink.as_ref().and_then(|sink| sink.sampler.as_ref()).map(|_| Vec::new()),
            feeds: node.consumers.iter().map(Feed::new).collect(),
        }
    }

    fn append(&mut self, chunk: Chunk<'r>) -> Result<()> {
        self.check()?;
        let (earlier, later) = chunk.deferred.0.split_at(chunk.refused_at.unwrap_or(chunk.deferred.0.len()));
        Pairs::read(earlier).try_for_each(|pair| self.row(pair))?;
        let ends = chunk.ends.as_deref().unwrap_or_default();
        self.output.sink.iter_mut().try_for_each(|sink| sink.append(&chunk.rendered, chunk.rows, ends))?;
        self.output.rows += chunk.rows;
        self.output.chunk_bytes =
            (chunk.rendered.len() / 8 * 9).max(self.output.chunk_bytes / 8 * 7).min(BATCH_BYTES / 8);
        if let ([own], [_]) = (&chunk.feeds[..], &self.output.feeds[..])
            && later.is_empty()
        {
            return self.feed_all(&own.records.bytes);
        }
        let mut records: Vec<_> = chunk.feeds.iter().map(|feed| record::all(&feed.records.bytes)).collect();
        for _ in (0..chunk.rows).filter(|_| !chunk.feeds.is_empty()) {
            self.feed(|number, feed| {
                records[number].next().inspect(|entry| feed.records.bytes.extend_from_slice(entry.1.bytes()));
                Ok(())
            })?;
        }
        Pairs::read(later).try_for_each(|pair| self.row(pair))
    }
}
