//! A thread for each input, which opens its files in turn and reads those that can only be read in order.

use super::queues::{Piece, Queues};
use super::running::Source;
use crate::connect::{self, Block, BlockSender, Location, Packing, Plain, ReadSettings, ReadingThread};
use crate::error::{Error, ErrorKind, Result};
use crate::message::{Message, Setting, message};
use crate::plan::Plan;
use crate::spec::Spec;
use crate::stop::Stop;
use rayon::ThreadPool;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

struct LaneSender {
    queues: Arc<Queues>,
    lane: usize,
    /// The other inputs that the same pipe feeds.
    twins: Vec<usize>,
}

/// The reading of some sources, which goes on until it is dropped.
pub struct SourceReaders {
    pub queues: Arc<Queues>,
    /// How many of the sources read the same bytes, at most.
    pub sharing_sources: usize,
    /// They are joined once the queues have been closed.
    threads: Vec<ReadingThread>,
}

impl SourceReaders {
    pub fn start(
        job: &Spec,
        plan: &Arc<Plan>,
        pool: &Arc<ThreadPool>,
        sources: &[Source],
        stop: &Stop,
    ) -> Result<Self> {
        let lanes = sources.iter().map(|source| (source.plan.number, source.hint().clone()));
        let mut readers = Self {
            queues: Arc::new(Queues::new(plan, pool, job.tuning.block_bytes, lanes)),
            sharing_sources: 1,
            threads: Vec::new(),
        };
        readers.sharing_sources = start(job, sources, &readers.queues, &mut readers.threads, stop)?;
        Ok(readers)
    }
}

impl Drop for SourceReaders {
    fn drop(&mut self) {
        self.queues.close();
    }
}

/// Starts the readers, and returns how many inputs read the same bytes, at most.
fn start(
    job: &Spec,
    sources: &[Source],
    queues: &Arc<Queues>,
    threads: &mut Vec<ReadingThread>,
    stop: &Stop,
) -> Result<usize> {
    let names = |source: &Source| source.locations.iter().map(Location::name).collect::<Vec<_>>();
    let decoding = |source: &Source| (source.input.options.format, source.input.options.encoding);
    let mut readers = 1;
    for (lane, source) in sources.iter().enumerate().filter(|entry| !entry.1.has_ended) {
        let Some(share) = source.share else { continue };
        let is_handed = source.locations.iter().any(|location| matches!(location, Location::Reader(..)));
        let is_alike = |other: &usize| *other == lane || (!is_handed && names(&sources[*other]) == names(source));
        let alike: Vec<usize> = (0..sources.len()).filter(is_alike).collect();
        let (twin, is_pipe) =
            (alike.partition_point(|&other| other < lane), source.locations.iter().any(Location::is_pipe));
        readers = readers.max(alike.len());
        if is_pipe && twin > 0 {
            continue;
        }
        let twins = if is_pipe { alike[1..].to_vec() } else { Vec::new() };
        if twins.iter().any(|&other| decoding(&sources[other]) != decoding(source)) {
            let why = message!(
                "one stream has one format and encoding; give ",
                Setting::Format,
                " and ",
                Setting::Encoding,
                " for both sides alike"
            );
            return Err(Error::invalid(Setting::Format, why));
        }
        let (options, locations) = (&source.input.options, source.locations.clone());
        let idle = options.idle_us.map(|idle_us| Duration::from_micros(idle_us as u64));
        let from = source.stitcher.position.clone();
        let earlier = sources[..lane].iter().flat_map(|other| &other.locations).filter_map(Location::broker);
        let own = locations.first().and_then(Location::broker);
        let (twin, has_state) =
            (earlier.filter(|other| own.is_some_and(|own| own.is_twin(other))).count(), job.state.is_some());
        // Documents are saved whole, and a warehouse knows what it has loaded by the bytes of whole rows.
        let needs_all = job.rejects.is_some() || job.duplicates.is_some() || source.loading.is_on || !twins.is_empty();
        let how = ReadSettings {
            projection: source.plan.projection().filter(|_| !needs_all).map(Arc::new),
            threads: queues.threads(),
            block_bytes: queues.block_bytes,
            follows: options.follow,
            idle,
            patience: job.tuning.patience,
            twin,
            has_state,
            share,
            from,
            checkpointed: source.checkpointed,
            ..options.read_settings()
        };
        let sender: Arc<dyn BlockSender> = Arc::new(LaneSender { queues: queues.clone(), lane, twins });
        let (may_block, is_broker) = (locations.iter().any(Location::may_block), own.is_some());
        let mut thread = ReadingThread::spawn(may_block, move || connect::read(&locations, &how, &sender))?;
        if is_broker {
            thread.leave_at(stop);
        }
        threads.push(thread);
    }
    Ok(readers)
}

impl LaneSender {
    fn each_lane(&self) -> impl Iterator<Item = usize> {
        [self.lane].into_iter().chain(self.twins.iter().copied())
    }
}

impl BlockSender for LaneSender {
    fn buffer(&self) -> Vec<u8> {
        self.queues.buffer()
    }

    fn send(&self, block: Block) -> Result<()> {
        for &twin in &self.twins {
            let (part, buffer, position) = (block.part.clone(), block.bytes().to_vec(), block.position.clone());
            self.queues.push(twin, Piece::Block(Block { part, buffer, position, messages: None, ..block }))?;
        }
        self.queues.push(self.lane, Piece::Block(block))
    }

    fn send_plain(&self, plain: Plain) -> Result<()> {
        let Some(plain) = plain.at_own_block(self.queues.block_bytes) else { return Ok(()) };
        self.each_lane().try_for_each(|lane| self.queues.push(lane, Piece::Plain(plain.clone())))
    }

    fn send_rows(&self, block: Block, packing: Packing) -> Result<()> {
        match self.twins[..] {
            [] => self.queues.push(self.lane, Piece::Rows(block, packing)),
            _ => self.send(block.with_bytes(packing())),
        }
    }

    fn end(&self, outcome: Result<()>) {
        let outcome = outcome.map_err(|error| error.or_kind(ErrorKind::Input));
        let _ = self.each_lane().try_for_each(|lane| self.queues.push(lane, Piece::Last(outcome.clone())));
    }

    fn warn(&self, message: Message) {
        self.queues.warn(message);
    }

    fn catch_up(&self) {
        self.queues.has_caught_up.store(true, Ordering::Release);
    }

    fn check(&self) -> Result<()> {
        self.queues.check()
    }
}
