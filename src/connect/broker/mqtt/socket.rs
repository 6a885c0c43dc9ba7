//! One connection to a broker, in TLS or not, that carries packets.

use super::wire::{Failure, Version};
use super::{Address, host_and_port, is_secure};
use crate::error::{Result, bail};
use bytes::BytesMut;
use rumqttc::v5::mqttbytes::v5::Packet;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject};
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

/// A broker that takes no bytes for this long, or is silent for this long after a ping, has gone.
pub const SILENCE: Duration = Duration::from_secs(20);
const READ_BYTES: usize = 16 << 10;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

/// Where the broker is.
pub struct Endpoint {
    host: String,
    port: u16,
    tls: Option<TlsConnector>,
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

impl Endpoint {
    pub fn new(address: &Address) -> Result<Self> {
        let (host, port) = host_and_port(address)?;
        let config = is_secure(address).then(|| tls(address)).transpose();
        let tls = config.map_err(|why| format!("{}: {why}", address.name))?.map(|config| Arc::new(config).into());
        Ok(Self { host: host.trim_matches(['[', ']']).into(), port, tls })
    }

    pub async fn open(&self, version: Version) -> Result<Socket, Failure> {
        let plain = TcpStream::connect((&*self.host, self.port)).await?;
        plain.set_nodelay(true)?;
        let stream: Box<dyn Stream> = match &self.tls {
            Some(tls) => Box::new(tls.connect(ServerName::try_from(self.host.clone())?, plain).await?),
            None => Box::new(plain),
        };
        Ok(Socket { stream, version, unread: BytesMut::new() })
    }
}

pub struct Socket {
    stream: Box<dyn Stream>,
    version: Version,
    unread: BytesMut,
}

impl Socket {
    /// Giving up on it loses nothing.
    pub async fn read(&mut self) -> Result<Packet, Failure> {
        loop {
            if let Some(packet) = self.version.read(&mut self.unread)? {
                return Ok(packet);
            }
            self.unread.reserve(READ_BYTES);
            if self.stream.read_buf(&mut self.unread).await? == 0 {
                return Err("the broker closed it".into());
            }
        }
    }

    pub async fn write(&mut self, packets: impl IntoIterator<Item = Packet>) -> Result<(), Failure> {
        let mut bytes = BytesMut::new();
        packets.into_iter().try_for_each(|packet| self.version.write(packet, &mut bytes).map(drop))?;
        for piece in bytes.chunks(4 * READ_BYTES) {
            timeout(SILENCE, self.stream.write_all(piece)).await??;
        }
        Ok(timeout(SILENCE, self.stream.flush()).await??)
    }
}
