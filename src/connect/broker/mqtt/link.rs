//! A connection to an MQTT broker that reconnects when it is lost.
//!
//! rumqttc connects and frames the packets. Its event loop is not used after that: it cannot ping without also
//! reading, and it drops unacknowledged messages when a broker has lost the session.

use super::super::outage::Outage;
use super::{Address, host_and_port, is_secure};
use crate::error::{Result, bail};
use rumqttc::{ConnectReturnCode, ConnectionError, Event, EventLoop, MqttOptions, Packet, Transport};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use std::time::{Duration, Instant};
use tokio::runtime::Runtime;
use tokio::time::timeout;

/// The protocol's own limit. Below it, one large message would end the connection each time it was sent.
const MAX_PACKET_BYTES: usize = (1 << 28) + 4;
const KEEP_ALIVE: Duration = Duration::from_secs(60);
const PING_INTERVAL: Duration = Duration::from_secs(5);
/// A broker that is silent for this long after a ping, or takes no bytes, has gone.
const SILENCE: Duration = Duration::from_secs(20);
const RETRY_INTERVAL: Duration = Duration::from_millis(250);

pub struct Link {
    client: EventLoop,
    runtime: Runtime,
    name: String,
    pub outage: Outage,
    /// Why the connection was lost.
    cause: String,
    was_up: bool,
    tried: Instant,
    pinged: Instant,
    /// When a ping was sent that has not been answered.
    asked: Option<Instant>,
}

fn tls(address: &Address) -> Result<rustls::ClientConfig, String> {
    let certificates = |path: &str| {
        let all = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        all.map_err(|error| format!("{path}: {error}"))
    };
    let trusted =
        address.setting("ca").map_or_else(|| Ok(rustls_native_certs::load_native_certs().certs), certificates);
    let mut roots = rustls::RootCertStore::empty();
    if roots.add_parsable_certificates(trusted?).0 == 0 {
        bail!("no certificate authority was found; give a PEM file as ?ca=FILE");
    }
    let builder = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().map_err(|error| error.to_string())?;
    let builder = builder.with_root_certificates(roots);
    let Some((cert, key)) = address.setting("cert").zip(address.setting("key")) else {
        return Ok(builder.with_no_client_auth());
    };
    let key = PrivateKeyDer::from_pem_file(key).map_err(|error| format!("the file in key=: {error}"))?;
    builder.with_client_auth_cert(certificates(cert)?, key).map_err(|error| format!("{cert}: {error}"))
}

impl Link {
    pub fn new(address: &Address, client_id: &str, is_persistent: bool, outage: Outage) -> Result<Self> {
        let (name, (host, port)) = (address.name.clone(), host_and_port(address)?);
        let mut options = MqttOptions::new(client_id, host, port);
        options.set_clean_session(!is_persistent).set_keep_alive(KEEP_ALIVE);
        options.set_max_packet_size(MAX_PACKET_BYTES, MAX_PACKET_BYTES);
        if let Some((user, password)) = &address.login {
            options.set_credentials(user, password);
        }
        if is_secure(address) {
            let config = tls(address).map_err(|why| format!("{name}: {why}"))?;
            options.set_transport(Transport::tls_with_config(config.into()));
        }
        let mut client = EventLoop::new(options, 1);
        client.network_options.set_tcp_nodelay(true);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let (runtime, now) = (runtime.map_err(|error| format!("{name}: {error}"))?, Instant::now());
        let cause = String::new();
        Ok(Self { client, runtime, name, outage, cause, was_up: false, tried: now, pinged: now, asked: None })
    }

    pub fn is_up(&self) -> bool {
        self.client.network.is_some()
    }

    /// Tries once, and if that connects, returns whether the broker had the session. The very first try must succeed.
    pub fn connect(&mut self) -> Result<Option<bool>> {
        if self.was_up {
            self.outage.note_failure(&self.cause)?;
            std::thread::sleep(RETRY_INTERVAL.saturating_sub(self.tried.elapsed()));
        }
        let outcome = self.runtime.block_on(self.client.poll());
        self.tried = Instant::now();
        self.cause = match outcome {
            Ok(event) => {
                self.outage.end();
                (self.was_up, self.pinged, self.asked) = (true, self.tried, None);
                return Ok(Some(matches!(event, Event::Incoming(Packet::ConnAck(answer)) if answer.session_present)));
            }
            Err(ConnectionError::ConnectionRefused(
                ConnectReturnCode::BadUserNamePassword | ConnectReturnCode::NotAuthorized,
            )) => bail!("{}: the broker refused the login; check the user and the password", self.name),
            Err(error) => format!("cannot connect: {error}"),
        };
        if self.was_up { Ok(None) } else { bail!("{}: {}", self.name, self.cause) }
    }

    fn lose(&mut self, why: impl std::fmt::Display) {
        (self.client.network, self.cause) = (None, format!("the connection was lost: {why}"));
    }

    /// `None` if nothing came in time, or the connection is down.
    pub fn read(&mut self, wait: Duration) -> Option<Packet> {
        let network = self.client.network.as_mut()?;
        let outcome = self.runtime.block_on(async {
            // A timer takes a millisecond, however short it is.
            let pause =
                async { if wait.is_zero() { tokio::task::yield_now().await } else { tokio::time::sleep(wait).await } };
            tokio::select! {
                biased;
                outcome = network.read() => Some(outcome),
                () = pause => None,
            }
        });
        match outcome {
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
        let Some(network) = &mut self.client.network else { return };
        let outcome = self.runtime.block_on(async {
            for packet in packets {
                timeout(SILENCE, network.write(packet)).await??;
            }
            Ok::<_, Box<dyn std::error::Error>>(timeout(SILENCE, network.flush()).await??)
        });
        outcome.unwrap_or_else(|error| self.lose(error));
    }

    pub fn keep_alive(&mut self) {
        if self.pinged.elapsed() >= PING_INTERVAL {
            self.pinged = Instant::now();
            self.asked.get_or_insert(self.pinged);
            self.write([Packet::PingReq]);
        }
    }
}

impl Drop for Link {
    /// Closing a socket with bytes unread could discard the last that were written, so the broker closes first.
    fn drop(&mut self) {
        self.write([Packet::Disconnect]);
        let started = Instant::now();
        while self.is_up() && started.elapsed() < Duration::from_secs(1) {
            self.read(RETRY_INTERVAL);
        }
    }
}
