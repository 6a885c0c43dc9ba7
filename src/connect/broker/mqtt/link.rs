//! A connection to an MQTT broker that reconnects when it is lost.
//!
//! rumqttc only frames the packets. Its event loop cannot ping without also reading, and it drops unacknowledged
//! messages when a broker has lost the session.

use super::super::outage::Outage;
use super::Address;
use super::socket::{Endpoint, SILENCE, Socket};
use super::wire::{Failure, MAX_PACKET_BYTES, Version};
use crate::connect::Cancellation;
use crate::error::{Result, bail};
use rumqttc::v5::mqttbytes::v5::{
    ConnAck, Connect, ConnectProperties, ConnectReturnCode as Code, Disconnect, DisconnectReasonCode, Login, Packet,
    PingReq,
};
use std::time::{Duration, Instant};
use tokio::runtime::Runtime;
use tokio::time::{sleep, timeout};

const KEEP_ALIVE_S: u16 = 60;
const PING_INTERVAL: Duration = Duration::from_secs(5);
const RETRY_INTERVAL: Duration = Duration::from_millis(250);
const CONNECT_WAIT: Duration = Duration::from_secs(5);
/// How long each step of leaving may take.
const LEAVE_WAIT: Duration = Duration::from_millis(400);

/// How long the broker keeps the subscription, and the messages for it, while there is no connection.
#[derive(Clone, Copy, PartialEq)]
pub enum Session {
    None,
    /// Until the link is dropped. If the process dies first, MQTT 5 has it expire after this long.
    Run(Duration),
    Lasting,
}

pub struct Link {
    endpoint: Endpoint,
    socket: Option<Socket>,
    runtime: Runtime,
    name: String,
    client_id: String,
    login: Option<Login>,
    pub session: Session,
    pub version: Version,
    /// The broker's limits, if it has named them: on messages in flight, and on the bytes of a packet.
    pub in_flight: Option<usize>,
    pub packet_bytes: usize,
    pub outage: Outage,
    cancellation: Cancellation,
    /// Why the connection was lost.
    cause: String,
    was_up: bool,
    tried: Instant,
    pinged: Instant,
    /// When a ping was sent that has not been answered.
    asked: Option<Instant>,
}

impl Link {
    pub fn new(
        address: &Address,
        client_id: &str,
        session: Session,
        outage: Outage,
        cancellation: Cancellation,
    ) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        Ok(Self {
            endpoint: Endpoint::new(address)?,
            socket: None,
            runtime: runtime.map_err(|error| format!("{}: {error}", address.name))?,
            name: address.name.clone(),
            client_id: client_id.into(),
            login: address.login.as_ref().map(|(user, password)| Login::new(user, password)),
            session,
            version: Version::V5,
            in_flight: None,
            packet_bytes: MAX_PACKET_BYTES,
            outage,
            cancellation,
            cause: String::new(),
            was_up: false,
            tried: Instant::now(),
            pinged: Instant::now(),
            asked: None,
        })
    }

    pub fn is_up(&self) -> bool {
        self.socket.is_some()
    }

    /// The inner error is that of a broker which could be reached, and gave no answer in this version.
    async fn greet(&self, session: Session) -> Result<Result<(Socket, ConnAck), Failure>, Failure> {
        let expiry_s = match session {
            Session::None => None,
            Session::Run(expiry) => Some(expiry.as_secs().try_into().unwrap_or(u32::MAX)),
            Session::Lasting => Some(u32::MAX),
        };
        let connect = Connect {
            keep_alive: KEEP_ALIVE_S,
            client_id: self.client_id.clone(),
            clean_start: session == Session::None,
            properties: Some(ConnectProperties { session_expiry_interval: expiry_s, ..ConnectProperties::new() }),
        };
        let mut socket = timeout(CONNECT_WAIT, self.endpoint.open(self.version)).await??;
        socket.write([Packet::Connect(connect, None, self.login.clone())]).await?;
        Ok(match timeout(CONNECT_WAIT, socket.read()).await.map_err(Failure::from).flatten() {
            Ok(Packet::ConnAck(answer)) if answer.code != Code::UnsupportedProtocolVersion => Ok((socket, answer)),
            Ok(_) => Err("the broker speaks neither MQTT 5 nor 3.1.1".into()),
            Err(failure) => Err(failure),
        })
    }

    /// Tries once, and if that connects, returns whether the broker had the session. The very first try must succeed.
    pub fn connect(&mut self) -> Result<Option<bool>> {
        if self.was_up {
            self.outage.note_failure(&self.cause)?;
            std::thread::sleep(RETRY_INTERVAL.saturating_sub(self.tried.elapsed()));
        }
        let outcome = self.runtime.block_on(self.cancellation.unless_cancelled(self.greet(self.session)));
        self.cancellation.check()?;
        self.tried = Instant::now();
        self.cause = match outcome {
            Ok(Ok((socket, ConnAck { code: Code::Success, session_present, properties }))) => {
                self.outage.end();
                self.in_flight = properties.as_ref().and_then(|it| it.receive_max).map(usize::from);
                self.packet_bytes =
                    properties.and_then(|it| it.max_packet_size).map_or(MAX_PACKET_BYTES, |it| it as usize);
                (self.socket, self.was_up, self.pinged, self.asked) = (Some(socket), true, self.tried, None);
                return Ok(Some(session_present));
            }
            Ok(Ok((_, ConnAck { code: Code::BadUserNamePassword | Code::NotAuthorized, .. }))) => {
                bail!("{}: the broker refused the login; check the user and the password", self.name)
            }
            Ok(Ok((_, ConnAck { code, .. }))) => format!("cannot connect: the broker answered {code:?}"),
            Ok(Err(_)) if !self.was_up && self.version == Version::V5 => {
                self.version = Version::V311;
                return self.connect();
            }
            Ok(Err(failure)) | Err(failure) => format!("cannot connect: {failure}"),
        };
        if self.was_up { Ok(None) } else { bail!("{}: {}", self.name, self.cause) }
    }

    fn lose(&mut self, why: impl std::fmt::Display) {
        (self.socket, self.cause) = (None, format!("the connection was lost: {why}"));
    }

    /// `None` if nothing came in time, or the connection is down.
    pub fn read(&mut self, wait: Duration) -> Option<Packet> {
        let socket = self.socket.as_mut()?;
        let outcome = self.runtime.block_on(async {
            // A timer takes a millisecond, however short it is.
            let pause = async { if wait.is_zero() { tokio::task::yield_now().await } else { sleep(wait).await } };
            tokio::select! {
                biased;
                outcome = socket.read() => Some(outcome),
                () = pause => None,
            }
        });
        match outcome {
            Some(Ok(Packet::Disconnect(last))) => self.lose(format!("the broker said {:?}", last.reason_code)),
            Some(Ok(packet)) => {
                self.asked = None;
                return Some(packet);
            }
            Some(Err(error)) => self.lose(error),
            None if self.asked.is_some_and(|asked| asked.elapsed() > SILENCE) => self.lose("the broker is silent"),
            None => {}
        }
        None
    }

    /// While the connection is down, the packets go nowhere.
    pub fn write(&mut self, packets: impl IntoIterator<Item = Packet>) {
        let Some(socket) = &mut self.socket else { return };
        let outcome = self.runtime.block_on(self.cancellation.unless_cancelled(socket.write(packets)));
        outcome.unwrap_or_else(|error| self.lose(error));
    }

    pub fn keep_alive(&mut self) {
        if self.pinged.elapsed() >= PING_INTERVAL {
            self.pinged = Instant::now();
            self.asked.get_or_insert(self.pinged);
            self.write([Packet::PingReq(PingReq)]);
        }
    }
}

/// Closing a socket with bytes unread could discard the last that were written, so the broker closes first.
async fn disconnect(mut socket: Socket) -> Result<(), Failure> {
    socket.write([Packet::Disconnect(Disconnect::new(DisconnectReasonCode::NormalDisconnection))]).await?;
    loop {
        socket.read().await?;
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let socket = self.socket.take();
        self.runtime.block_on(async {
            if let Some(socket) = socket {
                let _ = timeout(LEAVE_WAIT, disconnect(socket)).await;
            }
            // Connecting with no session removes the one that the broker has.
            if self.was_up
                && matches!(self.session, Session::Run(_))
                && let Ok(Ok(Ok((socket, _)))) = timeout(2 * LEAVE_WAIT, self.greet(Session::None)).await
            {
                let _ = timeout(LEAVE_WAIT, disconnect(socket)).await;
            }
        });
    }
}
