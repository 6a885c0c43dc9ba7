//! The inputs' blocks are taken one at a time, in the order that a single process would take them.
//!
//! Any process scans its blocks ahead. Only the holder of the baton joins a block to the one before and judges
//! lateness, which is little work. It then tells all where the input stands, and who is next.

use super::letters::{Baton, Rest};
use crate::connect::{Plain, Share, SourcePosition};
use crate::document::record::Record;
use crate::error::{Result, bail};
use crate::plan::{Port, Readers};
use crate::runtime::TICK;
use crate::runtime::budget::Spiller;
use crate::runtime::engine::{Downstream, Supply, Works, latest_us};
use crate::runtime::lanes::Next;
use crate::runtime::report::{Locator, Report};
use crate::runtime::scan::Scanned;
use crate::runtime::stream::Stream;
use crate::state::{Disk, Spill, Tape, keep};
use std::collections::BTreeSet;
use std::time::Instant;

/// The records that have passed in one lane and turn.
#[derive(Default)]
pub struct Docket {
    pub records: Vec<u8>,
    pub offsets: Vec<usize>,
    /// Each as it came, while duplicates are still to be found and saved.
    pub originals: Vec<(Locator, Vec<u8>)>,
}

impl Spiller for Docket {
    fn state_bytes(&self) -> usize {
        0
    }

    fn spill(&mut self, _: &Disk, _: Spill) {}
}

impl Downstream for Docket {
    fn push(&mut self, _: Port, batch: &[u8], offsets: &[usize], _: &mut Report) -> Result<()> {
        self.records.reserve(batch.len());
        for &offset in offsets {
            self.offsets.push(self.records.len());
            self.records.extend_from_slice(Record::at(batch, offset).bytes());
        }
        Ok(())
    }

    /// Every process reads the watermark off the baton.
    fn advance(&mut self, _: Port, _: i64, _: &mut Report) -> Result<()> {
        Ok(())
    }

    fn memory_bytes(&self) -> usize {
        0
    }
}

/// Who reads a lane.
pub struct Dealing {
    pub readers: Readers,
    /// Its last block was of a plain file.
    is_plain: bool,
    /// The ranks that have read their partitions to the end.
    ended: BTreeSet<usize>,
}

pub struct Turns {
    own: Share,
    block_bytes: usize,
    pub dealings: Vec<Dealing>,
    /// The number of the next turn.
    pub count: u64,
    pub holder: usize,
    empty_turns: usize,
    /// When the baton last moved.
    passed: Instant,
    clocked: Instant,
}

/// What a holder has done in its turn.
pub struct Taken {
    pub baton: Baton,
    /// For each of the baton's lanes.
    pub dockets: Vec<Docket>,
}

impl Turns {
    pub fn new(own: Share, block_bytes: usize, readers: impl Iterator<Item = Readers>) -> Self {
        let dealings = readers.map(|readers| Dealing { readers, is_plain: false, ended: BTreeSet::new() }).collect();
        let now = Instant::now();
        Self { own, block_bytes, dealings, count: 0, holder: 0, empty_turns: 0, passed: now, clocked: now }
    }

    /// Tells each stream what to read of it.
    pub fn deal(&mut self, streams: &mut [Stream]) {
        for (stream, dealing) in streams.iter_mut().zip(&mut self.dealings) {
            dealing.ended.clear();
            stream.idle_from_us = None;
            if dealing.readers == Readers::Partitions && !stream.has_ended {
                let mute = (0..self.own.hosts).map(|rank| Share { rank, ..self.own }.mute_partition());
                stream.await_partitions(Some(mute.collect()));
            }
            stream.share = match dealing.readers {
                Readers::Blocks | Readers::Partitions => Some(self.own),
                Readers::First(_) | Readers::All => stream.share.filter(|_| self.own.rank == 0),
            };
        }
    }

    pub fn keep_lane(&mut self, lane: usize, stream: &mut Stream, tape: &mut Tape) -> Result<()> {
        keep!(tape, self.dealings[lane].is_plain, self.dealings[lane].ended);
        stream.keep_place(tape)
    }

    /// Whether a process may have the lane's next block.
    fn reads(&self, rank: usize, lane: usize, stream: &Stream) -> bool {
        let (dealing, share) = (&self.dealings[lane], Share { rank, ..self.own });
        match (dealing.readers, &stream.reader.position) {
            (Readers::Blocks, &SourcePosition::Parts { number, offset }) => {
                share.has(Plain::block_number(number, if dealing.is_plain { offset } else { 0 }, self.block_bytes))
            }
            (Readers::Partitions, _) => !dealing.ended.contains(&rank),
            _ => rank == 0,
        }
    }

    /// Of the processes after this one, the first that may have a block of `lanes`.
    fn next_reader(&self, lanes: &[usize], streams: &[Stream]) -> usize {
        let mut ranks = (1..=self.own.hosts).map(|step| (self.own.rank + step) % self.own.hosts);
        ranks.find(|&rank| lanes.iter().any(|&lane| self.reads(rank, lane, &streams[lane]))).unwrap_or(self.own.rank)
    }

    /// Each process cuts a file by the size that it found, so they must all have found the same.
    fn check_order(&self, lane: usize, stream: &Stream, scanned: Option<&Scanned>) -> Result<()> {
        let (Readers::Blocks, &SourcePosition::Parts { number, offset }) =
            (self.dealings[lane].readers, &stream.reader.position)
        else {
            return Ok(());
        };
        let expected = stream.locations.get(number).map(|location| (location.name(), offset));
        if expected != scanned.map(|scanned| (scanned.block.part.name.clone(), scanned.block.offset)) {
            bail!("{} has changed while the cluster read it", stream.input.input.name());
        }
        Ok(())
    }

    /// Takes this process's turn, unless it must wait for a block. With `is_last`, it takes none.
    pub fn take(&mut self, supply: &mut Supply, works: &mut Works, is_last: bool) -> Result<Option<Taken>> {
        let Works { streams, report, .. } = works;
        let now = if is_last { &[] } else { &supply.schedule.choose(streams).now[..] };
        let mine: Vec<usize> =
            now.iter().copied().filter(|&lane| self.reads(self.own.rank, lane, &streams[lane])).collect();
        let is_alone = self.next_reader(now, streams) == self.own.rank;
        let next = supply.lanes.ready(&mine)?;
        let is_empty = matches!(next, Next::Quiet);
        let is_awaited = |lane: &usize| streams[*lane].size_bytes.is_some();
        // While nobody has anything, the baton goes round slowly.
        let pause = if is_alone { TICK / 4 } else { TICK / 8 };
        let is_idle = (is_alone || self.empty_turns >= self.own.hosts) && self.passed.elapsed() < pause;
        if is_empty && !is_last && (mine.iter().any(is_awaited) || is_idle) {
            return Ok(None);
        }
        let mut dockets: Vec<Option<Docket>> = streams.iter().map(|_| None).collect();
        match next {
            Next::Block(lane, mut scanned) => {
                let (stream, docket) = (&mut streams[lane], dockets[lane].insert(Docket::default()));
                self.check_order(lane, stream, Some(&scanned))?;
                let before = stream.reader.position.clone();
                stream.take(&mut scanned, &mut supply.worker, docket, report)?;
                if self.dealings[lane].readers == Readers::Partitions {
                    stream.reader.position = stream.reader.position.with_offsets_of(&before);
                }
                self.dealings[lane].is_plain = scanned.is_plain;
                supply.lanes.recycle(lane, *scanned, stream.hint());
            }
            Next::End(lane) => {
                let (stream, docket) = (&mut streams[lane], dockets[lane].insert(Docket::default()));
                self.check_order(lane, stream, None)?;
                let Dealing { readers, ended, .. } = &mut self.dealings[lane];
                ended.insert(self.own.rank);
                if *readers != Readers::Partitions || ended.len() == self.own.hosts {
                    stream.end(docket, report)?;
                }
            }
            Next::Quiet => {}
        }
        if self.clocked.elapsed() >= TICK / 4 {
            self.follow_clock(supply, streams, &mut dockets, report)?;
        }
        let baton = Baton {
            turn: self.count,
            next_holder: self.next_reader(&supply.schedule.choose(streams).now, streams),
            lanes: (0..streams.len()).filter(|&lane| dockets[lane].is_some()).collect(),
            empty_turns: if is_empty { self.empty_turns + 1 } else { 0 },
            rest: streams.iter().all(|stream| stream.has_ended).then_some(Rest::End),
        };
        Ok(Some(Taken { baton, dockets: dockets.into_iter().flatten().collect() }))
    }

    /// Does for the live lanes that this process reads what silence calls for.
    fn follow_clock(
        &mut self,
        supply: &mut Supply,
        streams: &mut [Stream],
        dockets: &mut [Option<Docket>],
        report: &mut Report,
    ) -> Result<()> {
        self.clocked = Instant::now();
        let latest_us = latest_us(streams);
        for (lane, stream) in streams.iter_mut().enumerate() {
            let is_live = stream.size_bytes.is_none() && !stream.has_ended;
            if is_live && self.reads(self.own.rank, lane, stream) && supply.lanes.is_drained(lane) {
                let docket = dockets[lane].get_or_insert_default();
                stream.settle_if_quiet(&mut supply.worker, docket, report, true)?;
                stream.follow_clock(latest_us, docket, report)?;
            }
        }
        Ok(())
    }

    /// The places of the baton's lanes.
    pub fn keep_lanes(&mut self, baton: &Baton, streams: &mut [Stream], tape: &mut Tape) -> Result<()> {
        baton.lanes.iter().try_for_each(|&lane| self.keep_lane(lane, &mut streams[lane], tape))
    }

    /// A turn is over, whoever took it.
    pub fn pass(&mut self, baton: &Baton, supply: &mut Supply, streams: &[Stream]) {
        (self.count, self.holder, self.empty_turns) = (baton.turn + 1, baton.next_holder, baton.empty_turns);
        self.passed = Instant::now();
        baton.lanes.iter().for_each(|&lane| supply.lanes.set_hint(lane, streams[lane].hint()));
        supply.lanes.want(supply.schedule.choose(streams));
    }
}
