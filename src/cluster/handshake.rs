//! Connects every process to every other, and has each prove the secret and the job before any data flows.
//!
//! A process calls those of lower rank. Both ends send a greeting with a nonce, then an HMAC of the two greetings under
//! the secret, and only then what job they run.

use super::name;
use crate::error::{Error, Result, bail};
use crate::message::{Message, Setting, message};
use crate::spec::ClusterOptions;
use hmac::{Hmac, KeyInit, Mac};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

const SECRET_VARIABLE: &str = "DOCJOIN_CLUSTER_SECRET";
const MAGIC: &[u8; 8] = b"docjoinC";
/// Processes share the layout of records and messages, which a release may change.
const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (protocol 2)");
/// How long a caller has for each answer, and a host to take a call.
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
    nonce: [u8; 32],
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
fn swap<T: Serialize + DeserializeOwned>(socket: &mut TcpStream, own: &T) -> io::Result<T> {
    let bytes = postcard::to_stdvec(own).map_err(io::Error::other)?;
    socket.write_all(&[&[u8::try_from(bytes.len()).map_err(io::Error::other)?], &bytes[..]].concat())?;
    let mut length = [0];
    socket.read_exact(&mut length)?;
    let mut bytes = vec![0; length[0].into()];
    socket.read_exact(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(|_| io::Error::other("it is not docjoin"))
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
    /// The prover's greeting comes first, so that a proof cannot be sent back.
    fn proof(&self, greetings: [&Greeting; 2]) -> io::Result<Hmac<Sha256>> {
        let mac = Hmac::<Sha256>::new_from_slice(&self.secret).map_err(io::Error::other)?;
        Ok(mac.chain_update(postcard::to_stdvec(&greetings).map_err(io::Error::other)?))
    }

    /// Returns the peer's rank.
    fn greet(&self, socket: &mut TcpStream, is_expected: impl Fn(usize) -> bool) -> Result<usize, Refusal> {
        let ClusterOptions { hosts, rank, .. } = self.options;
        let mut own =
            Greeting { magic: *MAGIC, version: VERSION.into(), rank: *rank, hosts: hosts.len(), nonce: [0; 32] };
        getrandom::fill(&mut own.nonce).map_err(|error| io::Error::other(error.to_string()))?;
        socket.set_nodelay(true)?;
        let other = swap(socket, &own)?;
        if other.magic != *MAGIC {
            return Err(io::Error::other("it is not docjoin").into());
        }
        let who = if other.rank < hosts.len() { name(hosts, other.rank) } else { format!("rank {}", other.rank) };
        let refuse = |why: Message| Err(Refusal::Unfit(message!("{who} is refused: ", why)));
        if other.version != VERSION {
            return refuse(message!("it is docjoin version ", &other.version, ", and this is {VERSION}"));
        }
        let proof = swap(socket, &self.proof([&own, &other])?.finalize().into_bytes().to_vec())?;
        if self.proof([&other, &own])?.verify_slice(&proof).is_err() {
            return refuse(message!("it lacks this process's secret; give all the same {SECRET_VARIABLE}"));
        }
        if other.hosts != hosts.len() {
            return refuse(message!("its hosts file has ", other.hosts, " hosts, and this one ", hosts.len()));
        }
        let hashes = swap(socket, &self.claims.iter().map(|claim| claim.0).collect::<Vec<_>>())?;
        match self.claims.iter().enumerate().find(|(number, claim)| hashes.get(*number) != Some(&claim.0)) {
            Some((_, claim)) => refuse(claim.1.clone()),
            None if is_expected(other.rank) => Ok(other.rank),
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

    fn call(&self, rank: usize, addresses: &[SocketAddr]) -> Result<TcpStream> {
        let mut tries = 0;
        loop {
            let address = &addresses[tries as usize % addresses.len()];
            let outcome =
                TcpStream::connect_timeout(address, ANSWER).map_err(Refusal::NoAnswer).and_then(|mut socket| {
                    // It answers only once it has reached those below it.
                    socket
                        .set_read_timeout(Some(ANSWER.max(self.deadline.saturating_duration_since(Instant::now()))))?;
                    self.greet(&mut socket, |other| other == rank).map(|_| socket)
                });
            match outcome {
                Ok(socket) => return Ok(socket),
                Err(Refusal::Unfit(why)) => return Err(why.into()),
                Err(Refusal::NoAnswer(error)) => self.pause(tries, [rank].into_iter(), &format!(" ({error})"))?,
            }
            tries += 1;
        }
    }

    fn answer(&self, listener: &TcpListener, sockets: &mut [Option<TcpStream>]) -> Result<()> {
        let (callers, mut tries) = (self.options.rank + 1..sockets.len(), 0);
        while callers.clone().any(|rank| sockets[rank].is_none()) {
            let outcome = listener.accept().map_err(Refusal::NoAnswer).and_then(|(mut socket, _)| {
                socket.set_nonblocking(false).and_then(|()| socket.set_read_timeout(Some(ANSWER)))?;
                let rank = self.greet(&mut socket, |rank| callers.contains(&rank) && sockets[rank].is_none())?;
                Ok((rank, socket))
            });
            match outcome {
                Ok((rank, socket)) => sockets[rank] = Some(socket),
                Err(Refusal::Unfit(why)) => return Err(why.into()),
                // A port scan or a health check must not end the job.
                Err(Refusal::NoAnswer(_)) => {
                    self.pause(tries, callers.clone().filter(|&rank| sockets[rank].is_none()), "")?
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

/// A socket for each rank but its own.
pub fn connect(
    options: &ClusterOptions,
    claims: &Claims,
    patience: Duration,
    check_stop: &dyn Fn() -> Result<()>,
) -> Result<Vec<Option<TcpStream>>> {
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
    let mut sockets = called.collect::<Result<Vec<_>>>()?;
    handshake.answer(&listener, &mut sockets).map(|()| sockets)
}
