//! Messages between the processes, in numbered rounds on parallel channels.
//!
//! A channel is an input of a timely dataflow, whose timestamp is the round, so its frontier says which rounds every
//! process has closed. The messages travel beside the dataflow, on the same connections. A connection keeps its
//! order, so a round's messages have come by the time that the frontier passes it. Sending them through the dataflow
//! would add a trip over the network to each round, since the frontier would wait to hear that they were received.

use super::connection::Connection;
use super::handshake::{self, Claims};
use super::link::MESSAGE_CHANNEL;
use super::message::{Body, Message, Packet};
use super::network::Network;
use crate::error::{Error, Result};
use crate::spec::ClusterOptions;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use timely::WorkerConfig;
use timely::communication::{Pull, Push};
use timely::dataflow::operators::{Input, Probe};
use timely::dataflow::{InputHandleVec, ProbeHandle};
use timely::worker::{ProgressMode, Worker};

/// The address of the worker's only dataflow.
const DATAFLOW: [usize; 1] = [0];

struct Channel<Head> {
    input: InputHandleVec<u64, ()>,
    probe: ProbeHandle<u64>,
    /// By round.
    inbox: BTreeMap<u64, Vec<Message<Head>>>,
}

/// The fields are dropped in this order, as [`Network`] needs.
pub struct Mesh<Head: Serialize + DeserializeOwned> {
    channels: Vec<Channel<Head>>,
    /// By rank.
    senders: Vec<Box<dyn Push<Packet>>>,
    receiver: Box<dyn Pull<Packet>>,
    worker: Worker,
    network: Network,
}

impl<Head: Serialize + DeserializeOwned> Mesh<Head> {
    /// Returns once every peer has made the same claims. They must all ask for the same number of channels.
    pub fn join(
        options: &ClusterOptions,
        claims: &Claims,
        channels: usize,
        patience: Duration,
        check_stop: &dyn Fn() -> Result<()>,
    ) -> Result<Self> {
        Self::over(handshake::connect(options, claims, patience, check_stop)?, options.rank, channels)
    }

    fn over(peers: Vec<Option<Connection>>, rank: usize, channels: usize) -> Result<Self> {
        let started = Network::start(peers, rank);
        let (network, allocator) = started.map_err(|error| Error::io("cannot join the cluster", &error))?;
        // Spinning would take a core from other threads. Progress that is held back until a peer needs it would wait
        // for this process's next step.
        let config = WorkerConfig::default().idle_spin(Duration::ZERO).progress_mode(ProgressMode::Eager);
        // A worker with no clock never parks.
        let mut worker = Worker::new(config, allocator, Some(Instant::now()));
        // The first identifier is that of the messages, and the dataflow must not take it.
        worker.new_identifier();
        let (senders, receiver) = worker.allocate(MESSAGE_CHANNEL, DATAFLOW.into());
        let channels = worker.dataflow(|scope| {
            let channel = |_| {
                let (input, stream) = scope.new_input::<Vec<()>>();
                Channel { input, probe: stream.probe().0, inbox: BTreeMap::new() }
            };
            (0..channels).map(channel).collect()
        });
        Ok(Self { channels, senders, receiver, worker, network })
    }

    /// Sends at once. One sender's messages arrive in order.
    pub fn send(&mut self, channel: usize, to: usize, round: u64, head: Head, body: Vec<u8>) {
        let header = postcard::to_stdvec(&(channel, round, self.worker.index(), head));
        let header = header.expect("a head is plain data");
        self.senders[to].send(Packet::Whole { header, body: Body::Own(body) });
        self.senders[to].done();
    }

    /// This process has no more messages for the rounds before `round`. The peers hear of it at the next step.
    pub fn close_before(&mut self, channel: usize, round: u64) {
        let input = &mut self.channels[channel].input;
        input.advance_to(round.max(*input.time()));
    }

    /// Every message of the rounds before this has come, from every process.
    pub fn frontier(&self, channel: usize) -> u64 {
        // This process never closes its input, so there always is a frontier.
        self.channels[channel].probe.with_frontier(|frontier| frontier.first().copied().unwrap_or(0))
    }

    /// The messages of a round that have come.
    pub fn take(&mut self, channel: usize, round: u64) -> Vec<Message<Head>> {
        self.channels[channel].inbox.remove(&round).unwrap_or_default()
    }

    /// Sends and receives, waiting up to `wait` for anything to happen. Returns the peers that have gone, in the order
    /// of their going. Their last messages have come by then.
    pub fn step(&mut self, wait: Duration) -> Vec<usize> {
        self.worker.step_or_park(Some(wait));
        let gone = self.network.gone();
        // The first step may only have waited, or have sent this process its own progress.
        self.worker.step();
        while let Some(packet) = self.receiver.recv() {
            // A packet is cut only when its sender is lost, and no frontier passes its round after that.
            let Packet::Whole { header, body } = packet else { continue };
            let header = postcard::from_bytes::<(usize, u64, usize, Head)>(&header);
            let (channel, round, from, head) = header.expect("the peer has proved to be the same version");
            self.channels[channel].inbox.entry(round).or_default().push(Message { from, head, body });
        }
        gone
    }

    /// Whether a peer counts as gone because what it sent was changed on the way.
    pub fn is_altered(&self, rank: usize) -> bool {
        self.network.is_altered(rank)
    }
}

impl<Head: Serialize + DeserializeOwned> Drop for Mesh<Head> {
    /// Tells the peers of the rounds that were closed since the last step.
    fn drop(&mut self) {
        self.worker.step();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::cipher::{self, Cipher, tests::sockets};
    use std::net::{Shutdown, TcpStream};

    /// Longer than any test may take, so a wait that nothing ends is a hang.
    const FOR_EVER: Duration = Duration::from_secs(100_000);

    fn mesh(rank: usize, socket: TcpStream, cipher: Option<Cipher>) -> Mesh<u64> {
        socket.set_nodelay(true).unwrap();
        let peer = Some(Connection::new(socket, cipher));
        Mesh::over(if rank == 0 { vec![None, peer] } else { vec![peer, None] }, rank, 1).unwrap()
    }

    #[test]
    fn a_round_is_whole_when_the_frontier_passes_it() {
        swap_rounds(60, [None, None]);
        swap_rounds(8, cipher::tests::pair().map(Some));
    }

    fn swap_rounds(rounds: u64, ciphers: [Option<Cipher>; 2]) {
        let body =
            |round: u64, from: usize| vec![from as u8; (round as usize * 7919) % 3_000_000 * (round as usize % 9)];
        let work = |rank, socket, cipher| {
            let mut mesh = mesh(rank, socket, cipher);
            for round in 0..rounds {
                (0..2).for_each(|to| mesh.send(0, to, round, round + 1, body(round, rank)));
                mesh.close_before(0, round + 1);
                while mesh.frontier(0) <= round {
                    mesh.step(FOR_EVER);
                }
                let mut messages = mesh.take(0, round);
                messages.sort_by_key(|message| message.from);
                let messages = messages.into_iter().map(|message| (message.head, message.body.into_vec()));
                assert!(messages.eq((0..2).map(|from| (round + 1, body(round, from)))));
            }
        };
        std::thread::scope(|scope| {
            for (rank, (socket, cipher)) in sockets().into_iter().zip(ciphers).enumerate() {
                scope.spawn(move || work(rank, socket, cipher));
            }
        });
    }

    #[test]
    fn a_peer_that_is_cut_off_is_gone_and_its_round_stays_open() {
        let [own, other] = sockets();
        let mut mesh = mesh(0, own, None);
        other.shutdown(Shutdown::Both).unwrap();
        mesh.send(0, 1, 0, 0, vec![0; 1 << 20]);
        mesh.close_before(0, 1);
        while mesh.step(Duration::from_millis(10)).is_empty() {}
        assert_eq!((mesh.step(Duration::ZERO), mesh.frontier(0)), (vec![1], 0));
    }

    #[test]
    fn a_process_can_leave_a_peer_that_never_answers() {
        let [own, mut silent] = sockets();
        mesh(0, own, None).send(0, 1, 0, 0, vec![0; 32 << 20]);
        // The threads were joined, so nothing holds the socket open.
        assert!(std::io::copy(&mut silent, &mut std::io::sink()).is_ok_and(|bytes| bytes < 32 << 20));
    }
}
