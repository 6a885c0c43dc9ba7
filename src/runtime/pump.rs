//! A thread for each input, which opens its files in turn and reads those that can only be read in order.

use super::lanes::{Lanes, Piece};
use super::stream::Stream;
use crate::connect::{self, Block, BlockSender, Location, Plain, ReadSettings};
use crate::error::{Error, Result, bail};
use crate::spec::Spec;
use std::sync::Arc;
use std::time::Duration;

struct Pump {
    lanes: Arc<Lanes>,
    lane: usize,
    /// The other inputs that the same pipe feeds.
    twins: Vec<usize>,
}

/// Starts the pumps, and returns how many inputs read the same bytes, at most.
///
/// They are never joined: one that waits on a quiet pipe cannot be woken, and ends at its next read.
pub fn start(job: &Spec, streams: &[Stream], lanes: &Arc<Lanes>) -> Result<usize> {
    let names = |stream: &Stream| stream.locations.iter().map(Location::name).collect::<Vec<_>>();
    let decoding = |stream: &Stream| (stream.input.options.format, stream.input.options.encoding);
    let mut readers = 1;
    for (lane, stream) in streams.iter().enumerate().filter(|entry| !entry.1.has_ended) {
        let Some(share) = stream.share else { continue };
        let is_handed = stream.locations.iter().any(|location| matches!(location, Location::Reader(..)));
        let is_alike = |other: &usize| *other == lane || (!is_handed && names(&streams[*other]) == names(stream));
        let alike: Vec<usize> = (0..streams.len()).filter(is_alike).collect();
        let (twin, is_pipe) =
            (alike.partition_point(|&other| other < lane), stream.locations.iter().any(Location::is_pipe));
        readers = readers.max(alike.len());
        if is_pipe && twin > 0 {
            continue;
        }
        let twins = if is_pipe { alike[1..].to_vec() } else { Vec::new() };
        if twins.iter().any(|&other| decoding(&streams[other]) != decoding(stream)) {
            bail!("one stream has one format and encoding; give --format and --encoding for both sides alike");
        }
        let (options, locations) = (&stream.input.options, stream.locations.clone());
        let idle = options.idle_us.map(|idle_us| Duration::from_micros(idle_us as u64));
        let from = stream.reader.position.clone();
        let earlier = streams[..lane].iter().flat_map(|other| &other.locations).filter_map(Location::broker);
        let own = locations.first().and_then(Location::broker);
        let (twin, has_state) =
            (earlier.filter(|other| own.is_some_and(|own| own.is_twin(other))).count(), job.state.is_some());
        let how = ReadSettings {
            follows: options.follow,
            idle,
            patience: job.tuning.patience,
            twin,
            has_state,
            share,
            from,
            checkpointed: stream.checkpointed,
            ..options.read_settings()
        };
        let pump = Arc::new(Pump { lanes: lanes.clone(), lane, twins });
        let spawned = std::thread::Builder::new().name("read".into()).spawn(move || pump.run(&locations, &how));
        spawned.map_err(|error| Error::io("cannot start a thread", &error))?;
    }
    Ok(readers)
}

impl Pump {
    fn run(self: Arc<Self>, locations: &[Location], how: &ReadSettings) {
        // A caller's reader may panic, and the run must still end.
        let sender: Arc<dyn BlockSender> = self.clone();
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| connect::read(locations, how, &sender)));
        let outcome = outcome.unwrap_or_else(|_| Err(Error::new("reading an input failed")));
        let _ = self.each_lane().try_for_each(|lane| self.lanes.push(lane, Piece::Last(outcome.clone())));
    }

    fn each_lane(&self) -> impl Iterator<Item = usize> {
        [self.lane].into_iter().chain(self.twins.iter().copied())
    }
}

impl BlockSender for Pump {
    fn buffer(&self) -> Vec<u8> {
        self.lanes.buffer()
    }

    fn send(&self, block: Block) -> Result<()> {
        for &twin in &self.twins {
            let (part, buffer, position) = (block.part.clone(), block.bytes().to_vec(), block.position.clone());
            self.lanes.push(twin, Piece::Block(Block { part, buffer, position, messages: None, ..block }))?;
        }
        self.lanes.push(self.lane, Piece::Block(block))
    }

    fn send_plain(&self, plain: Plain) -> Result<()> {
        let Some(plain) = plain.at_own_block(self.lanes.block_bytes) else { return Ok(()) };
        self.each_lane().try_for_each(|lane| self.lanes.push(lane, Piece::Plain(plain.clone())))
    }

    fn warn(&self, message: String) {
        self.lanes.warn(message);
    }

    fn check(&self) -> Result<()> {
        self.lanes.check()
    }
}
