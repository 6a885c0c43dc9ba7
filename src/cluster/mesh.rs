//! A timely dataflow of parallel channels. Each is an input, an exchange and an inbox, and its timestamp is the turn.

use super::handshake::{self, Claims};
use super::link::{Ends, Link};
use crate::error::{Error, Result};
use crate::plan::ClusterOptions;
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::{Allocator, Hooks};
use timely::dataflow::InputHandleVec;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::{Input, Operator};
use timely::worker::Worker;
use timely::{ExchangeData, WorkerConfig};

/// How long a process that leaves waits for its last letters to be taken.
const FAREWELL: Duration = Duration::from_secs(2);

#[derive(Clone, Serialize, Deserialize)]
pub struct Letter<Head> {
    to: usize,
    pub from: usize,
    turn: u64,
    pub head: Head,
    #[serde(with = "serde_bytes")]
    pub body: Vec<u8>,
}

struct Inbox<Head> {
    letters: BTreeMap<u64, Vec<Letter<Head>>>,
    frontier: u64,
}

struct Channel<Head: ExchangeData + Clone> {
    input: InputHandleVec<u64, Letter<Head>>,
    inbox: Rc<RefCell<Inbox<Head>>>,
}

pub struct Mesh<Head: ExchangeData + Clone> {
    channels: Vec<Channel<Head>>,
    worker: Worker,
    rank: usize,
    /// Dropped after the worker, whose end has the links say goodbye.
    peers: Links,
}

impl<Head: ExchangeData + Clone> Mesh<Head> {
    /// Returns once every peer has made the same claims. They must all ask for the same number of channels.
    pub fn join(
        options: &ClusterOptions,
        claims: &Claims,
        channels: usize,
        patience: Duration,
        check_stop: &dyn Fn() -> Result<()>,
    ) -> Result<Self> {
        let fail = |error| Error::io("cannot join the cluster", &error);
        let sockets = handshake::connect(options, claims, patience, check_stop)?;
        let links = sockets.into_iter().map(|socket| socket.map(Link::new).transpose());
        let links = links.collect::<Result<Vec<_>, _>>().map_err(fail)?;
        let peers = links.iter().enumerate().filter_map(|(rank, link)| Some((rank, link.as_ref()?.ends.clone())));
        let (peers, hooks) = (Links(peers.collect()), Hooks::default());
        let local = ProcessBuilder::new_typed_vector(1, hooks.refill.clone(), hooks.spill.clone());
        let (mut builders, threads) =
            initialize_networking_from_sockets(local, links, options.rank, 1, hooks).map_err(fail)?;
        // A link's thread never ends, so it cannot be joined.
        std::mem::forget(threads);
        let builder = builders.pop().ok_or_else(|| Error::new("cannot join the cluster"))?;
        // Spinning would take a core from the threads that carry the letters.
        let config = WorkerConfig::default().idle_spin(Duration::ZERO);
        // A worker with no clock never parks.
        let mut worker = Worker::new(config, Allocator::Tcp(builder.build()), Some(Instant::now()));
        let channels = worker.dataflow(|scope| {
            let channel = |_| {
                let (input, letters) = scope.new_input::<Vec<Letter<Head>>>();
                let inbox = Rc::new(RefCell::new(Inbox { letters: BTreeMap::new(), frontier: 0 }));
                let shared = inbox.clone();
                letters.sink(
                    Exchange::new(|letter: &Letter<Head>| letter.to as u64),
                    "inbox",
                    move |(input, frontier)| {
                        let mut inbox = shared.borrow_mut();
                        input.for_each(|_, letters| {
                            letters
                                .drain(..)
                                .for_each(|letter| inbox.letters.entry(letter.turn).or_default().push(letter));
                        });
                        inbox.frontier = frontier.frontier().first().copied().unwrap_or(inbox.frontier);
                    },
                );
                Channel { input, inbox }
            };
            (0..channels).map(channel).collect()
        });
        Ok(Self { worker, channels, rank: options.rank, peers })
    }

    /// No process may have taken that turn yet. One sender's letters arrive in order, but may stay here until the
    /// channel is closed further.
    pub fn send(&mut self, channel: usize, to: usize, turn: u64, head: Head, body: Vec<u8>) {
        self.channels[channel].input.send(Letter { to, from: self.rank, turn, head, body });
    }

    /// This process has no more letters for the turns before `turn`.
    pub fn close_before(&mut self, channel: usize, turn: u64) {
        let input = &mut self.channels[channel].input;
        input.advance_to(turn.max(*input.time()));
    }

    /// Every letter of the turns before this has come, from every process.
    pub fn frontier(&self, channel: usize) -> u64 {
        self.channels[channel].inbox.borrow().frontier
    }

    /// The letters of a turn that have come.
    pub fn take(&mut self, channel: usize, turn: u64) -> Vec<Letter<Head>> {
        self.channels[channel].inbox.borrow_mut().letters.remove(&turn).unwrap_or_default()
    }

    /// Sends and receives, waiting up to `wait` for anything to happen. Returns the peers that have gone, in the order
    /// of their going. Their last letters have come by then.
    pub fn step(&mut self, wait: Duration) -> Vec<usize> {
        let mut gone: Vec<_> = self.peers.0.iter().filter_map(|peer| Some((*peer.1.reading.get()?, peer.0))).collect();
        gone.sort();
        self.worker.step_or_park(Some(wait));
        // The first has a process's own progress come back to it.
        self.worker.step();
        gone.into_iter().map(|peer| peer.1).collect()
    }
}

impl<Head: ExchangeData + Clone> Drop for Mesh<Head> {
    fn drop(&mut self) {
        self.step(Duration::ZERO);
    }
}

/// Each peer's rank, and how its link stands.
struct Links(Vec<(usize, Arc<Ends>)>);

impl Drop for Links {
    /// A socket that is closed with bytes unread is reset, which could lose the peer its last letters.
    fn drop(&mut self) {
        let is_open = |ends: &Ends| ends.reading.get().is_none() || ends.writing.get().is_none();
        let started = Instant::now();
        while self.0.iter().any(|peer| is_open(&peer.1)) && started.elapsed() < FAREWELL {
            std::thread::sleep(Duration::from_micros(200));
        }
    }
}
