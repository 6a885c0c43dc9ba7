//! Where the server listens, and the names that it answers to.

use crate::error::{Error, Result};
use crate::message::{Setting, message};
use hyper::http::uri::Authority;
use std::io::ErrorKind;
use std::net::{IpAddr, TcpListener};

/// The host names that a request may use. A foreign site can point its own name at this machine, but cannot choose the
/// `Host` that a browser sends.
pub struct Hosts {
    given: String,
    is_loopback: bool,
}

fn unbracketed(host: &str) -> &str {
    host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host)
}

impl Hosts {
    /// Any port passes, since a tunnel changes it.
    pub fn admit(&self, header: &[u8]) -> bool {
        let Some(authority) = Authority::try_from(header).ok().filter(|_| !header.contains(&b'@')) else {
            return false;
        };
        let host = unbracketed(authority.host());
        host.eq_ignore_ascii_case("localhost")
            || host.eq_ignore_ascii_case(&self.given)
            || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback() || !self.is_loopback)
    }
}

/// `address` is `[HOST:]PORT`.
pub fn listen(address: &str) -> Result<(TcpListener, Hosts)> {
    let (host, port) = address.rsplit_once(':').unwrap_or(("127.0.0.1", address));
    let is_host = !host.is_empty() && !host.contains(['/', '@']);
    let Some(port) = port.parse::<u16>().ok().filter(|_| is_host) else {
        let why = "takes PORT or HOST:PORT, as in 8080, 0.0.0.0:8080 or [::1]:8080";
        return Err(Error::invalid(Setting::Serve, message!(Setting::Serve, " {why}")));
    };
    let host = unbracketed(host);
    match TcpListener::bind((host, port)).and_then(|listener| Ok((listener.local_addr()?, listener))) {
        Ok((bound, listener)) => Ok((listener, Hosts { given: host.into(), is_loopback: bound.ip().is_loopback() })),
        Err(error) if error.kind() == ErrorKind::AddrInUse => Err(Error::bad_value(
            Setting::Serve,
            format!("port {port} on {host} is in use; choose another, or 0 for any free one"),
        )),
        Err(error) => Err(Error::bad_value(Setting::Serve, format!("cannot listen on {address}: {error}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::Hosts;

    #[test]
    fn off_loopback_any_address_passes_but_only_the_given_name() {
        let hosts = Hosts { given: "box.example".into(), is_loopback: false };
        for host in ["BOX.example:80", "192.0.2.7:9000", "[2001:db8::1]", "localhost"] {
            assert!(hosts.admit(host.as_bytes()), "{host}");
        }
        for host in ["other.example", "box.example.other.example", "192.0.2.7.example", "x@box.example", ""] {
            assert!(!hosts.admit(host.as_bytes()), "{host}");
        }
    }
}
