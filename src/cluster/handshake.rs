//! Connects every process to every other, and has each prove the secret and the job before any data flows.
//!
//! A process calls those of lower rank. Both ends send a greeting in the open, then agree on keys under the secret,
//! and only then say what job they run.

use super::cipher::{Cipher, is_forgery};
use super::connection::Connection;
use super::name;
use crate::error::{Error, Result, bail};
use crate::message::{Message, Setting, message};
use crate::spec::ClusterOptions;
use serde::{Deserialize, Serialize};
use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

const SECRET_VARIABLE: &str = "DOCJOIN_CLUSTER_SECRET";
const MAGIC: &[u8; 8] = b"docjoinC";
/// Processes share the layout of records and messages, which a release may change.
const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (protocol 3)");
/// How long a peer has for each answer, and a host to take a call.
const ANSWER: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_millis(2);
const SLOWEST_RETRY: Duration = Duration::from_millis(100);

/// What all the processes must agree on: a hash, and what to say of a peer whose hash differs.
pub type Claims = [(u128, Message)];

/// Its fields never change, so that any two releases can tell each other apart.
#[derive(Serialize, Deserialize)]
struct Greeting {
    magic: [u8; 8],
    version: String,
    rank: usize,
    hosts: usize,
    reserved: [u8; 32],
}

/// The first thing that each end says under the secret.
#[derive(Serialize, Deserialize)]
struct Introduction {
    /// Those of its [`Claims`].
    hashes: Vec<u128>,
    /// Its own end of the socket and the far one, as it sees them.
    ends: [SocketAddr; 2],
}

impl Introduction {
    /// A proxy or a tunnel on loopback may lead anywhere. It shows as two sockets whose ends differ.
    fn is_on_one_machine_with(&self, other: &Self) -> bool {
        let [own, far] = self.ends;
        own.ip().is_loopback() && far.ip().is_loopback() && other.ends == [far, own]
    }
}

enum Refusal {
    /// It does not speak as docjoin does, or has stopped speaking.
    NoAnswer(io::Error),
    Unfit(Message),
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self::NoAnswer(error)
    }
}

/// Sends `own`, and returns what the peer has sent in its place.
fn swap(mut socket: &TcpStream, own: &Greeting) -> io::Result<Greeting> {
    let bytes = postcard::to_stdvec(own).map_err(io::Error::other)?;
    socket.write_all(&[&[u8::try_from(bytes.len()).map_err(io::Error::other)?], &bytes[..]].concat())?;
    let mut length = [0];
    socket.read_exact(&mut length)?;
    let mut bytes = vec![0; length[0].into()];
    socket.read_exact(&mut bytes)?;
    let other = postcard::from_bytes::<Greeting>(&bytes).ok().filter(|other| other.magic == *MAGIC);
    other.ok_or_else(|| io::Error::other("it is not docjoin"))
}

struct Handshake<'d> {
    options: &'d ClusterOptions,
    claims: &'d Claims,
    secret: Vec<u8>,
    deadline: Instant,
    patience: Duration,
    check_stop: &'d dyn Fn() -> Result<()>,
}

impl Handshake<'_> {
    /// The cipher, once the peer has proved the secret, and what each end has said under it.
    fn introduce(
        &self,
        socket: &TcpStream,
        is_caller: bool,
        mut greetings: [&Greeting; 2],
    ) -> io::Result<(Cipher, [Introduction; 2])> {
        greetings.rotate_left(is_caller.into());
        let prologue = postcard::to_stdvec(&greetings).map_err(io::Error::other)?;
        let cipher = Cipher::agree(socket, is_caller, &self.secret, &prologue)?;
        let hashes = self.claims.iter().map(|claim| claim.0).collect();
        let own = Introduction { hashes, ends: [socket.local_addr()?, socket.peer_addr()?] };
        cipher.send(socket, &postcard::to_stdvec(&own).map_err(io::Error::other)?)?;
        let other = postcard::from_bytes(&cipher.receive(socket)?).map_err(io::Error::other)?;
        Ok((cipher, [own, other]))
    }

    /// Returns the peer's rank with the connection.
    fn greet(
        &self,
        socket: TcpStream,
        is_caller: bool,
        is_expected: impl Fn(usize) -> bool,
    ) -> Result<(usize, Connection), Refusal> {
        let ClusterOptions { hosts, rank, .. } = self.options;
        let own =
            Greeting { magic: *MAGIC, version: VERSION.into(), rank: *rank, hosts: hosts.len(), reserved: [0; 32] };
        socket.set_nodelay(true).and_then(|()| socket.set_read_timeout(Some(ANSWER)))?;
        let other = swap(&socket, &own)?;
        let who = if other.rank < hosts.len() { name(hosts, other.rank) } else { format!("rank {}", other.rank) };
        let refuse = |why: Message| Err(Refusal::Unfit(message!("{who} is refused: ", why)));
        if other.version != VERSION {
            return refuse(message!("it is docjoin version ", &other.version, ", and this is {VERSION}"));
        }
        let (cipher, [said, heard]) = match self.introduce(&socket, is_caller, [&own, &other]) {
            Err(error) if is_forgery(&error) => {
                let why = "it lacks this process's secret, or the network has changed its bytes";
                return refuse(message!("{why}; give all the same {SECRET_VARIABLE}"));
            }
            introduced => introduced?,
        };
        if other.hosts != hosts.len() {
            return refuse(message!("its hosts file has ", other.hosts, " hosts, and this one ", hosts.len()));
        }
        let cipher = Some(cipher).filter(|_| !said.is_on_one_machine_with(&heard));
        match self.claims.iter().enumerate().find(|(number, claim)| heard.hashes.get(*number) != Some(&claim.0)) {
            Some((_, claim)) => refuse(claim.1.clone()),
            None if is_expected(other.rank) => Ok((other.rank, Connection::new(socket, cipher))),
            None => refuse(message!("its ", Setting::Rank, " is taken, or does not fit the order of the hosts file")),
        }
    }

    /// Waits before the next try, for longer each time. Fails at the deadline.
    fn pause(&self, tries: u32, missing: impl Iterator<Item = usize>, why: &str) -> Result<()> {
        (self.check_stop)()?;
        if Instant::now() >= self.deadline {
            let names: Vec<String> = missing.map(|rank| name(&self.options.hosts, rank)).collect();
            let (names, seconds) = (names.join(" and "), self.patience.as_secs_f64());
            bail!(Cluster: "the cluster is missing {names} after {seconds}s{why}; start the same command there, or raise ", Setting::RetryFor);
        }
        std::thread::sleep(SLOWEST_RETRY.min(RETRY * (1 + tries / 16)));
        Ok(())
    }

    /// A process answers only once it has reached those below it. What else goes wrong shows in the greeting.
    fn await_answer(&self, socket: &TcpStream) -> Result<()> {
        let is_silent = |error: io::Error| {
            matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
        };
        let peek = || socket.set_read_timeout(Some(SLOWEST_RETRY)).and_then(|()| socket.peek(&mut [0]));
        while Instant::now() < self.deadline && peek().is_err_and(is_silent) {
            (self.check_stop)()?;
        }
        Ok(())
    }

    fn call(&self, rank: usize, addresses: &[SocketAddr]) -> Result<Connection> {
        let mut tries = 0;
        loop {
            let address = &addresses[tries as usize % addresses.len()];
            let socket = TcpStream::connect_timeout(address, ANSWER);
            socket.iter().try_for_each(|socket| self.await_answer(socket))?;
            let outcome =
                socket.map_err(Refusal::NoAnswer).and_then(|socket| self.greet(socket, true, |other| other == rank));
            match outcome {
                Ok((_, connection)) => return Ok(connection),
                Err(Refusal::Unfit(why)) => return Err(why.into()),
                Err(Refusal::NoAnswer(error)) => self.pause(tries, [rank].into_iter(), &format!(" ({error})"))?,
            }
            tries += 1;
        }
    }

    fn answer(&self, listener: &TcpListener, peers: &mut [Option<Connection>]) -> Result<()> {
        let (callers, mut tries) = (self.options.rank + 1..peers.len(), 0);
        while callers.clone().any(|rank| peers[rank].is_none()) {
            let outcome = listener.accept().map_err(Refusal::NoAnswer).and_then(|(socket, _)| {
                socket.set_nonblocking(false)?;
                self.greet(socket, false, |rank| callers.contains(&rank) && peers[rank].is_none())
            });
            match outcome {
                Ok((rank, connection)) => peers[rank] = Some(connection),
                Err(Refusal::Unfit(why)) => return Err(why.into()),
                // A port scan or a health check must not end the job.
                Err(Refusal::NoAnswer(_)) => {
                    self.pause(tries, callers.clone().filter(|&rank| peers[rank].is_none()), "")?
                }
            }
            tries += 1;
        }
        Ok(())
    }
}

fn resolve(host: &String) -> Result<Vec<SocketAddr>> {
    let found = host.to_socket_addrs().map(Vec::from_iter);
    let found = found.and_then(|all| if all.is_empty() { Err(ErrorKind::NotFound.into()) } else { Ok(all) });
    found.map_err(|error| Error::bad_value(Setting::Cluster, format!("{host}: {error}")))
}

/// A connection for each rank but its own.
pub fn connect(
    options: &ClusterOptions,
    claims: &Claims,
    patience: Duration,
    check_stop: &dyn Fn() -> Result<()>,
) -> Result<Vec<Option<Connection>>> {
    let ClusterOptions { hosts, rank, .. } = options;
    let addresses = hosts.iter().map(resolve).collect::<Result<Vec<_>>>()?;
    let secret = std::env::var_os(SECRET_VARIABLE).unwrap_or_default().into_encoded_bytes();
    let remote = addresses.iter().position(|all| all.iter().any(|address| !address.ip().is_loopback()));
    if let Some(remote) = remote.filter(|_| secret.is_empty()) {
        bail!(
            "{} is not a loopback address, so every process needs the same secret in {SECRET_VARIABLE}",
            hosts[remote]
        );
    }
    let listener = TcpListener::bind(&addresses[*rank][..]);
    let listener = listener.and_then(|listener| listener.set_nonblocking(true).map(|()| listener));
    let listener = listener.map_err(|error| Error::io(format!("{} cannot listen", name(hosts, *rank)), &error))?;
    let handshake = Handshake { options, claims, secret, deadline: Instant::now() + patience, patience, check_stop };
    let called =
        (0..hosts.len()).map(|other| (other < *rank).then(|| handshake.call(other, &addresses[other])).transpose());
    let mut peers = called.collect::<Result<Vec<_>>>()?;
    handshake.answer(&listener, &mut peers).map(|()| peers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stop_ends_the_wait_for_a_peer_that_listens_and_does_not_answer() {
        let silent = TcpListener::bind("127.0.0.1:0").unwrap();
        let options =
            ClusterOptions { hosts: vec![silent.local_addr().unwrap().to_string(), "127.0.0.1:0".into()], rank: 1 };
        let outcome = connect(&options, &[], Duration::from_secs(100_000), &|| Err(Error::interrupted()));
        assert!(outcome.is_err_and(|error| !error.is_fault()));
    }

    #[test]
    fn only_a_direct_connection_on_loopback_is_left_plain() {
        let sees = |ends: [&str; 2]| Introduction { hashes: Vec::new(), ends: ends.map(|end| end.parse().unwrap()) };
        for (own, other, is_plain) in [
            (["127.0.0.1:1", "127.0.0.2:2"], ["127.0.0.2:2", "127.0.0.1:1"], true),
            (["[::1]:1", "[::1]:2"], ["[::1]:2", "[::1]:1"], true),
            (["127.0.0.1:1", "127.0.0.1:2"], ["127.0.0.1:2", "127.0.0.1:3"], false),
            (["192.0.2.1:1", "192.0.2.2:2"], ["192.0.2.2:2", "192.0.2.1:1"], false),
        ] {
            let (own, other) = (sees(own), sees(other));
            assert_eq!([own.is_on_one_machine_with(&other), other.is_on_one_machine_with(&own)], [is_plain; 2]);
        }
    }
}
