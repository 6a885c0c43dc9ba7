//! Tries each host, with and without TLS as `sslmode` says, until one lets docjoin in.

use super::connection::{Connection, failed};
use super::settings::Settings;
use super::{passfile, tls};
use crate::error::{Error, Result, bail};
use crate::stop::Stop;
use std::path::Path;
use tokio_postgres::Config;
use tokio_postgres::config::{SslMode, SslNegotiation};
use tokio_postgres_rustls::MakeRustlsConnect;

/// One host, ready to be tried.
struct Server {
    config: Config,
    /// TLS is never used on a Unix socket.
    is_socket: bool,
    /// Why the password file was passed over.
    passfile_fault: Option<String>,
}

/// Where a server's socket is if no host is given. libpq has that built in: the first in Linux distributions.
fn usual_host() -> &'static str {
    ["/var/run/postgresql", "/tmp"]
        .into_iter()
        .find(|folder| cfg!(unix) && Path::new(folder).is_dir())
        .unwrap_or("localhost")
}

impl Server {
    /// `shared` has what is the same for all hosts. The others may be empty.
    fn new(settings: &Settings, shared: &Config, [host, address, port]: [&str; 3]) -> Result<Self> {
        let host = [host, address].into_iter().find(|name| !name.is_empty()).unwrap_or(usual_host());
        let (mut config, port) = (shared.clone(), if port.is_empty() { "5432" } else { port });
        config.host(host).port(port.parse().map_err(|_| "a port is a number up to 65535".to_string())?);
        if !address.is_empty() {
            config.hostaddr(address.parse().map_err(|_| "hostaddr is an IP address".to_string())?);
        }
        let user = shared.get_user().unwrap_or_default();
        let listed_host = if host == usual_host() { "localhost" } else { host };
        let password = match settings.get("password") {
            Some(password) => Ok(Some(password.into())),
            None => passfile::find(settings, [listed_host, port, shared.get_dbname().unwrap_or(user), user]),
        };
        if let Ok(Some(password)) = &password {
            config.password(password);
        }
        Ok(Self { config, is_socket: host.starts_with('/') && address.is_empty(), passfile_fault: password.err() })
    }

    /// The ways to try, in order.
    fn modes(&self, sslmode: &str) -> &'static [SslMode] {
        match sslmode {
            _ if self.is_socket => &[SslMode::Disable],
            "disable" => &[SslMode::Disable],
            "allow" => &[SslMode::Disable, SslMode::Require],
            "prefer" => &[SslMode::Prefer, SslMode::Disable],
            _ => &[SslMode::Require],
        }
    }
}

fn servers(settings: &Settings) -> Result<Vec<Server>> {
    let mut shared: Config = settings.for_driver().parse().map_err(failed)?;
    let user = settings.get("user").map_or_else(whoami::username, |user| Ok(user.into()));
    let user = user.map_err(|error| format!("name the user in the URL or in PGUSER: {error}"))?;
    shared.dbname(settings.get("dbname").unwrap_or(&user)).user(user);
    if shared.get_ssl_negotiation() == SslNegotiation::Direct
        && ["disable", "allow", "prefer"].contains(&tls::mode(settings)?)
    {
        bail!("sslnegotiation=direct needs sslmode=require, verify-ca or verify-full");
    }
    let [hosts, addresses, mut ports] = ["host", "hostaddr", "port"].map(|name| settings.list(name));
    let count = hosts.len().max(addresses.len()).max(1);
    if let [port] = ports[..] {
        ports = vec![port; count];
    }
    let lists = [hosts, addresses, ports];
    if lists.iter().any(|list| !list.is_empty() && list.len() != count) {
        bail!("host, hostaddr and port have lists of different lengths");
    }
    let server =
        |at: usize| Server::new(settings, &shared, lists.each_ref().map(|list| list.get(at).copied().unwrap_or("")));
    let mut servers = (0..count).map(server).collect::<Result<Vec<_>>>()?;
    if settings.get("load_balance_hosts") == Some("random") {
        fastrand::shuffle(&mut servers);
    }
    Ok(servers)
}

/// `count` connections, all to one server and in one way.
pub fn connect(url: &str, count: usize, stop: &Stop) -> Result<Vec<Connection>> {
    let settings = Settings::new(url, |name| std::env::var_os(name))?;
    let (servers, sslmode, mut faults) = (servers(&settings)?, tls::mode(&settings)?, Vec::new());
    let uses_tls = servers.iter().any(|server| server.modes(sslmode) != [SslMode::Disable]);
    let tls = MakeRustlsConnect::new(tls::configure(&settings, uses_tls)?);
    for mut server in servers {
        for &mode in server.modes(sslmode) {
            let config = server.config.ssl_mode(mode);
            let open = |_| Connection::open(config, tls.clone(), stop);
            match open(0) {
                Ok(first) => return [Ok(first)].into_iter().chain((1..count).map(open)).collect(),
                Err(error) => faults.push(stop.check().map(|()| error.to_string())?),
            }
        }
        faults.extend(server.passfile_fault);
    }
    faults.dedup();
    Err(Error::new(faults.join("; ")))
}
