//! The other processes, and what they have said outside any turn.

use super::letters::{Baton, Head, Mesh, NEWS};
use crate::cluster::name;
use crate::connect::Share;
use crate::error::{Error, Result, bail};
use crate::runtime::TICK;
use crate::runtime::engine::Context;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

pub struct Peers<'r> {
    pub mesh: Mesh,
    hosts: &'r [String],
    pub own: Share,
    /// By turn, since two senders' letters can overtake each other.
    pub batons: BTreeMap<u64, (Baton, Vec<u8>)>,
    /// By rank, those that have not been read.
    statements: Vec<VecDeque<Vec<u8>>>,
    /// Once this process has made its last statement, a peer that has made its own may go.
    pub is_parting: bool,
    pub is_stopping: bool,
    /// How many have said that they are done.
    pub done: usize,
    announcements: u64,
    /// A peer's failure has ended the run, and all have heard of it.
    has_lost_peer: bool,
}

impl<'r> Peers<'r> {
    pub fn new(mesh: Mesh, hosts: &'r [String], own: Share) -> Self {
        let (batons, statements) = (BTreeMap::new(), vec![VecDeque::new(); own.hosts]);
        Self {
            mesh,
            hosts,
            own,
            batons,
            statements,
            is_parting: false,
            is_stopping: false,
            done: 0,
            announcements: 0,
            has_lost_peer: false,
        }
    }

    /// Tells every process but this one.
    pub fn announce(&mut self, head: &Head, body: &[u8]) {
        for rank in (0..self.own.hosts).filter(|&rank| rank != self.own.rank) {
            self.mesh.send(NEWS, rank, 0, head.clone(), body.into());
        }
        self.announcements += 1;
        self.mesh.close_before(NEWS, self.announcements);
    }

    /// Sends and receives, waiting up to `wait` for anything to come. Fails if a peer has failed or gone.
    pub fn listen(&mut self, wait: Duration) -> Result<()> {
        let (gone, mut failure) = (self.mesh.step(wait), None);
        for letter in self.mesh.take(NEWS, 0) {
            match letter.head {
                Head::Baton(baton) => drop(self.batons.insert(baton.turn, (baton, letter.body.into_vec()))),
                Head::Stop => self.is_stopping = true,
                Head::Done => self.done += 1,
                Head::Failed(why) => failure = failure.or(Some(why)),
                _ => self.statements[letter.from].push_back(letter.body.into_vec()),
            }
        }
        let lost = gone.into_iter().find(|&rank| !self.is_parting || self.statements[rank].is_empty());
        let lost = lost.map(|rank| format!("{} is gone", name(self.hosts, rank)));
        let Some(why) = failure.or(lost) else { return Ok(()) };
        // A third process may see this one go before it sees the cause.
        self.announce(&Head::Failed(why.clone()), &[]);
        self.has_lost_peer = true;
        bail!("the cluster has stopped: {why}")
    }

    /// Says something to all, and returns what each has said, by rank.
    pub fn confer<T: Serialize + DeserializeOwned>(&mut self, own: &T, context: Context) -> Result<Vec<T>> {
        let garbled = |error| Error::new(format!("a peer's message cannot be read: {error}"));
        let bytes = postcard::to_stdvec(own).map_err(garbled)?;
        self.announce(&Head::Statement, &bytes);
        self.statements[self.own.rank].push_back(bytes);
        while self.statements.iter().any(VecDeque::is_empty) {
            (!self.is_parting).then(|| context.check_stop()).transpose()?;
            self.listen(TICK)?;
        }
        let all = self.statements.iter_mut().filter_map(VecDeque::pop_front);
        all.map(|bytes| postcard::from_bytes(&bytes).map_err(garbled)).collect()
    }

    /// Tells the others why, if this process is the cause of the run's end.
    pub fn blame_self(&mut self, error: &Error) {
        if !self.has_lost_peer {
            self.announce(&Head::Failed(format!("{} has failed: {error}", name(self.hosts, self.own.rank))), &[]);
        }
    }
}
