//! Timely's two threads for each peer, which start with the mesh and are joined at its end.

use super::connection::Connection;
use super::link::{Link, Status};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::{CommsGuard, initialize_networking_from_sockets};
use timely::communication::{Allocator, Hooks};

/// How long a process that leaves waits for its peers to leave too.
const LINGER: Duration = Duration::from_secs(2);

/// It must be dropped after its allocator, whose end tells the sending threads to finish.
pub struct Network {
    /// By rank, and `None` for this process.
    links: Vec<Option<Arc<Status>>>,
    /// It is disconnected once every thread has dropped its link.
    in_use: Receiver<()>,
    threads: Option<CommsGuard>,
}

impl Network {
    /// Takes a connection for each rank but `rank`. The allocator wakes the calling thread, and must be used on it.
    pub fn start(peers: Vec<Option<Connection>>, rank: usize) -> io::Result<(Self, Allocator)> {
        let ((user, in_use), hooks) = (mpsc::channel(), Hooks::default());
        let links = peers.into_iter().map(|peer| peer.map(|peer| Link::new(peer, user.clone())).transpose());
        let links = links.collect::<io::Result<Vec<_>>>()?;
        let statuses = links.iter().map(|link| link.as_ref().map(|link| link.status.clone())).collect();
        let local = ProcessBuilder::new_typed_vector(1, hooks.refill.clone(), hooks.spill.clone());
        let (mut builders, threads) = initialize_networking_from_sockets(local, links, rank, 1, hooks)?;
        let builder = builders.pop().ok_or(io::ErrorKind::NotConnected)?;
        Ok((Self { links: statuses, in_use, threads: Some(threads) }, Allocator::Tcp(builder.build())))
    }

    /// The ranks of the peers that have gone, in the order of their going.
    pub fn gone(&self) -> Vec<usize> {
        let ended = |(rank, link): (usize, &Option<Arc<Status>>)| Some((*link.as_ref()?.ended.get()?, rank));
        let mut gone: Vec<_> = self.links.iter().enumerate().filter_map(ended).collect();
        gone.sort();
        gone.into_iter().map(|(_, rank)| rank).collect()
    }

    pub fn is_altered(&self, rank: usize) -> bool {
        self.links[rank].as_ref().is_some_and(|link| link.connection.is_altered())
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        // A socket that is closed with bytes unread is reset, which could lose the peer its last messages.
        let _ = self.in_use.recv_timeout(LINGER);
        self.links.iter().flatten().for_each(|link| link.disconnect());
        // While this thread unwinds, timely makes its threads panic too. A second panic here would abort.
        let _ = catch_unwind(AssertUnwindSafe(|| drop(self.threads.take())));
    }
}
