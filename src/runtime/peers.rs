//! The exchange between the processes of a cluster. Timely's frontiers say when a round has all its packets.

use super::context::Context;
use super::exchange::{Bytes, Ending, Exchange, Label, Packet};
use crate::checkpoint::{Address, describe};
use crate::cluster::{Mesh, name};
use crate::connect::{Location, Share};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::message::{Setting, message};
use crate::source::{Queues, TICK};
use crate::spec::ClusterOptions;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;
use xxhash_rust::xxh3::xxh3_128;

/// The channel of messages that belong to no round, and are read as they come.
const NEWS: usize = 0;
/// The channel of packets. Its timestamp is the round.
const ROUNDS: usize = 1;
/// It has no messages: its frontier is how many checkpoints every process has on the disk.
const COMMITS: usize = 2;

#[derive(Clone, Serialize, Deserialize)]
enum Head {
    Packet(u64, Label),
    Turn(u64),
    Statement,
    Stopping,
    /// The sender has stopped with no last checkpoint.
    Stopped,
    Done,
    Failed(String),
    Post,
}

pub struct Peers<'r> {
    context: Context<'r>,
    mesh: Mesh<Head>,
    hosts: &'r [String],
    share: Share,
    queues: Option<Arc<Queues>>,
    round: u64,
    /// By turn, since two senders' messages can overtake each other.
    turns: BTreeMap<u64, Vec<u8>>,
    /// By rank, what has been said for a gathering and not yet read.
    statements: Vec<VecDeque<Vec<u8>>>,
    /// By rank, the latest.
    posts: Vec<Vec<u8>>,
    /// Once this process has made its last statement, a peer that has made its own may go.
    is_parting: bool,
    announced: Ending,
    done_peers: usize,
    /// A peer's failure has ended the run, and all have heard of it.
    has_lost_peer: bool,
}

impl<'r> Peers<'r> {
    /// Returns once every process has proved that it has the same job.
    pub fn join(context: Context<'r>, options: &'r ClusterOptions, locations: &[Vec<Location>]) -> Result<Self> {
        let job = context.job;
        let file = |location: &Location| (Address::of(location.name().as_ref()).name, location.size_bytes());
        let files: Vec<_> = locations.iter().flatten().map(file).collect();
        let manner = (job.state.is_some(), job.tuning.block_bytes, job.tuning.max_document_bytes);
        let claims = [
            (
                json!(describe(job, context.plan).shared_part()),
                "it runs another job: the inputs, options or script differ, or its statements are in another order"
                    .into(),
            ),
            (json!(files), "its input files differ from this process's, in name or in size".into()),
            (
                json!(manner),
                message!("it differs in whether it has ", Setting::State, ", or in ", Setting::MaxDocument),
            ),
        ];
        let claims = claims.map(|(claim, otherwise)| (xxh3_128(claim.to_string().as_bytes()), otherwise));
        Ok(Self {
            context,
            mesh: Mesh::join(options, &claims, COMMITS + 1, job.tuning.patience, &|| context.check_stop())
                .map_err(|error| error.or_kind(ErrorKind::Cluster))?,
            hosts: &options.hosts,
            share: job.share(),
            queues: None,
            round: 0,
            turns: BTreeMap::new(),
            statements: vec![VecDeque::new(); options.hosts.len()],
            posts: vec![Vec::new(); options.hosts.len()],
            is_parting: false,
            announced: Ending::default(),
            done_peers: 0,
            has_lost_peer: false,
        })
    }

    /// Tells every process but this one.
    fn announce(&mut self, head: &Head, body: &[u8]) {
        for rank in (0..self.share.hosts).filter(|&rank| rank != self.share.rank) {
            self.mesh.send(NEWS, rank, 0, head.clone(), body.into());
        }
    }

    /// Sends and receives, waiting up to `wait` for anything to come.
    fn listen(&mut self, wait: Duration) -> Result<()> {
        let (gone, mut failure) = (self.mesh.step(wait), None);
        for message in self.mesh.take(NEWS, 0) {
            match message.head {
                Head::Turn(turn) => drop(self.turns.insert(turn, message.body.into_vec())),
                Head::Stopping => self.context.stop.ask(),
                Head::Stopped => {
                    self.context.stop.ask();
                    failure = Some("it was interrupted".into());
                }
                Head::Post => self.posts[message.from] = message.body.into_vec(),
                Head::Done => self.done_peers += 1,
                Head::Failed(why) => failure = failure.or(Some(why)),
                Head::Statement | Head::Packet(..) => self.statements[message.from].push_back(message.body.into_vec()),
            }
        }
        let lost = gone.into_iter().find(|&rank| !self.is_parting || self.statements[rank].is_empty());
        let lost = lost.map(|rank| match self.mesh.is_altered(rank) {
            true => format!("what {} sent was changed on the way; check the network", name(self.hosts, rank)),
            false => format!("{} is gone", name(self.hosts, rank)),
        });
        let Some(why) = failure.or(lost) else { return Ok(()) };
        // A third process may see this one go before it sees the cause.
        self.announce(&if self.context.stop.is_asked() { Head::Stopped } else { Head::Failed(why.clone()) }, &[]);
        self.has_lost_peer = true;
        bail!(Cluster: "the cluster has stopped: {why}")
    }

    /// Scans ahead, or sleeps, until `take` gives something.
    fn wait_for<T>(&mut self, mut take: impl FnMut(&mut Self) -> Option<T>) -> Result<T> {
        let mut wait = Duration::ZERO;
        loop {
            self.listen(wait)?;
            if let Some(taken) = take(self) {
                return Ok(taken);
            }
            self.context.stop.check_overdue()?;
            match &self.queues {
                Some(queues) => wait = if queues.help() { Duration::ZERO } else { TICK / 8 },
                // The run has not begun, so there is nothing to finish in order.
                None => wait = self.context.check_stop().map(|()| TICK)?,
            }
        }
    }
}

impl Exchange for Peers<'_> {
    fn share(&self) -> Share {
        self.share
    }

    fn scan_while_waiting(&mut self, queues: &Arc<Queues>) {
        self.queues = Some(queues.clone());
    }

    fn swap(&mut self, mut packets: Vec<Packet>) -> Result<Vec<Packet>> {
        let round = self.round;
        for Packet { rank, order, label, bytes } in packets.extract_if(.., |packet| packet.rank != self.share.rank) {
            let body = if let Bytes::Own(bytes) = bytes { bytes } else { bytes.to_vec() };
            self.mesh.send(ROUNDS, rank, round, Head::Packet(order, label), body);
        }
        self.round += 1;
        self.mesh.close_before(ROUNDS, self.round);
        for message in self.wait_for(|own| (own.mesh.frontier(ROUNDS) > round).then(|| own.mesh.take(ROUNDS, round)))? {
            if let Head::Packet(order, label) = message.head {
                packets.push(Packet { rank: message.from, order, label, bytes: Bytes::Received(message.body) });
            }
        }
        packets.sort_by_key(|packet| (packet.order, packet.rank));
        Ok(packets)
    }

    fn gather(&mut self, own: Vec<u8>, is_last: bool) -> Result<Vec<Vec<u8>>> {
        self.is_parting = is_last;
        self.announce(&Head::Statement, &own);
        self.statements[self.share.rank].push_back(own);
        self.wait_for(|own| {
            let is_complete = !own.statements.iter().any(VecDeque::is_empty);
            is_complete.then(|| own.statements.iter_mut().filter_map(VecDeque::pop_front).collect())
        })
    }

    fn post(&mut self, own: Vec<u8>) -> Vec<Vec<u8>> {
        self.announce(&Head::Post, &own);
        self.posts[self.share.rank] = own;
        self.posts.clone()
    }

    fn announce_turn(&mut self, turn: u64, outcome: &dyn Fn() -> Result<Vec<u8>>) -> Result<()> {
        self.announce(&Head::Turn(turn), &outcome()?);
        self.listen(Duration::ZERO)
    }

    fn await_turn(&mut self, turn: u64) -> Result<Vec<u8>> {
        self.wait_for(|own| own.turns.remove(&turn))
    }

    fn poll(&mut self, own: Ending) -> Result<Ending> {
        if own.is_stopping && !std::mem::replace(&mut self.announced.is_stopping, true) {
            self.announce(&Head::Stopping, &[]);
        }
        if own.is_done && !std::mem::replace(&mut self.announced.is_done, true) {
            self.announce(&Head::Done, &[]);
        }
        self.listen(Duration::ZERO)?;
        Ok(Ending {
            is_stopping: self.context.stop.is_asked(),
            is_done: own.is_done && self.done_peers + 1 == self.share.hosts,
        })
    }

    fn commit(&mut self, count: u64) -> Result<u64> {
        self.mesh.close_before(COMMITS, count);
        self.listen(Duration::ZERO).map(|()| self.mesh.frontier(COMMITS))
    }

    fn fail(&mut self, error: &Error) {
        if *error.kind() == ErrorKind::Interrupted {
            self.announce(&Head::Stopped, &[]);
        } else if !self.has_lost_peer {
            let why = message!(name(self.hosts, self.share.rank), " has failed: ", error.message());
            self.announce(&Head::Failed(self.context.job.wording.word(why)), &[]);
        }
    }
}
