//! The settings of a connection, under libpq's names: the URL's, and for the rest the environment's.

use crate::error::{Result, bail, suggestion};
use percent_encoding::percent_decode_str;
use std::collections::BTreeMap;
use std::ffi::OsString;

/// It quotes nothing, since any part of a URL that does not parse could be a piece of the password.
const BAD_URL: &str = "write postgres://user:password@host:port/database, with %40 for @ and the like in the password";

/// What becomes of a setting.
#[derive(Clone, Copy)]
enum Use {
    /// docjoin acts on it.
    Own,
    /// The driver does.
    Driver,
    /// docjoin takes only these values. Any other is misspelt, or asks for a protection that it cannot give.
    Only(&'static [&'static str]),
}

const TLS_VERSIONS: [&str; 4] = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];

/// Each with its variable, if it has one.
const KNOWN: &[(&str, &str, Use)] = &[
    ("host", "PGHOST", Use::Own),
    ("hostaddr", "PGHOSTADDR", Use::Own),
    ("port", "PGPORT", Use::Own),
    ("dbname", "PGDATABASE", Use::Own),
    ("user", "PGUSER", Use::Own),
    ("password", "PGPASSWORD", Use::Own),
    ("passfile", "PGPASSFILE", Use::Own),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS", Use::Only(&["disable", "random"])),
    ("options", "PGOPTIONS", Use::Driver),
    ("application_name", "PGAPPNAME", Use::Driver),
    ("connect_timeout", "PGCONNECT_TIMEOUT", Use::Driver),
    ("target_session_attrs", "PGTARGETSESSIONATTRS", Use::Driver),
    ("tcp_user_timeout", "", Use::Driver),
    ("keepalives", "", Use::Driver),
    ("keepalives_idle", "", Use::Driver),
    ("keepalives_interval", "", Use::Driver),
    ("keepalives_retries", "", Use::Driver),
    ("channel_binding", "PGCHANNELBINDING", Use::Driver),
    ("sslnegotiation", "PGSSLNEGOTIATION", Use::Driver),
    ("sslmode", "PGSSLMODE", Use::Only(&["disable", "allow", "prefer", "require", "verify-ca", "verify-full"])),
    ("sslrootcert", "PGSSLROOTCERT", Use::Own),
    ("sslcert", "PGSSLCERT", Use::Own),
    ("sslkey", "PGSSLKEY", Use::Own),
    ("sslcrl", "PGSSLCRL", Use::Own),
    ("sslcrldir", "PGSSLCRLDIR", Use::Own),
    ("sslsni", "PGSSLSNI", Use::Only(&["0", "1"])),
    ("sslcertmode", "PGSSLCERTMODE", Use::Only(&["disable", "allow"])),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", Use::Only(&TLS_VERSIONS)),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION", Use::Only(TLS_VERSIONS.split_at(2).1)),
    ("requiressl", "PGREQUIRESSL", Use::Only(&["0", "1"])),
    ("sslcompression", "PGSSLCOMPRESSION", Use::Only(&["0"])),
    ("gssencmode", "PGGSSENCMODE", Use::Only(&["disable", "prefer"])),
    ("sslpassword", "", Use::Only(&[])),
    ("require_auth", "PGREQUIREAUTH", Use::Only(&[])),
    ("requirepeer", "PGREQUIREPEER", Use::Only(&[])),
    // A service's file may hold any of the others.
    ("service", "PGSERVICE", Use::Only(&[])),
];

/// It holds a password, so it has no `Debug`.
pub struct Settings(BTreeMap<String, String>);

fn decoded(text: &str) -> Result<String> {
    percent_decode_str(text).decode_utf8().map(Into::into).map_err(|_| BAD_URL.to_string().into())
}

/// `host`, `host:port`, `[::1]` or `[::1]:port`.
fn host_and_port(text: &str) -> Result<(&str, &str)> {
    let (host, port) = text.rsplit_once(':').filter(|_| !text.ends_with(']')).unwrap_or((text, ""));
    if !port.bytes().all(|byte| byte.is_ascii_digit()) {
        bail!("{BAD_URL}");
    }
    Ok((host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host), port))
}

fn from_url(url: &str) -> Result<BTreeMap<String, String>> {
    let rest = url.split_once("://").map_or(url, |parts| parts.1);
    // An @ ends the login, unless it is in the value of a setting.
    let is_address = |text: &str| text.contains('/') || text.split(',').all(|host| host_and_port(host).is_ok());
    let has_query =
        |text: &str| text.split_once('?').is_some_and(|(before, query)| is_address(before) && query.contains('='));
    let (login, rest) = rest.split_once('@').filter(|parts| !has_query(parts.0)).unwrap_or(("", rest));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    if rest.contains('@') {
        bail!("{BAD_URL}");
    }
    let (hosts, dbname) = rest.split_once('/').unwrap_or((rest, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = hosts.split(',').map(host_and_port).collect::<Result<_>>()?;
    let (host, port) = (hosts.join(","), ports.join(","));
    let parts = [("user", user), ("password", password), ("host", &host), ("port", &port), ("dbname", dbname)];
    let mut pairs = Vec::from_iter(parts.into_iter().filter(|part| !part.1.trim_matches(',').is_empty()));
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        // JDBC's spelling, which libpq takes too.
        let pair = if pair == "ssl=true" { "sslmode=require" } else { pair };
        pairs.push(pair.split_once('=').ok_or_else(|| BAD_URL.to_string())?);
    }
    pairs.into_iter().map(|(name, value)| Ok((decoded(name)?, decoded(value)?))).collect()
}

impl Settings {
    /// `variable` looks in the environment.
    pub fn new(url: &str, variable: impl Fn(&str) -> Option<OsString>) -> Result<Self> {
        let (mut given, mut settings) = (from_url(url)?, BTreeMap::new());
        for &(name, variable_name, usage) in KNOWN {
            let (source, value) = match given.remove(name) {
                Some(value) => (name, Ok(value)),
                None => (variable_name, variable(variable_name).unwrap_or_default().into_string()),
            };
            let value = value.map_err(|_| format!("{source} is not UTF-8"))?;
            match usage {
                _ if value.is_empty() => {}
                Use::Only([]) => bail!("docjoin does not support {source}, and will not connect as if it were not set"),
                Use::Only(values) if !values.contains(&value.as_str()) => {
                    bail!("docjoin does not support {source}={value}; it takes {}", values.join(", "))
                }
                _ => drop(settings.insert(name.into(), value)),
            }
        }
        match given.into_keys().next() {
            Some(name) => {
                bail!("docjoin has no setting {name}{}", suggestion(&name, KNOWN.iter().map(|known| known.0)))
            }
            None => Ok(Self(settings)),
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The values of a setting that has one for each host.
    pub fn list(&self, name: &str) -> Vec<&str> {
        self.get(name).map_or(Vec::new(), |values| values.split(',').collect())
    }

    /// Those that the driver acts on, in its own syntax.
    pub fn for_driver(&self) -> String {
        let spell =
            |name: &str| Some(format!("{name}='{}' ", self.get(name)?.replace('\\', r"\\").replace('\'', r"\'")));
        KNOWN.iter().filter(|known| matches!(known.2, Use::Driver)).filter_map(|known| spell(known.0)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(url: &str, variables: &[(&str, &str)]) -> Result<String> {
        let variable =
            |name: &str| variables.iter().find(|variable| variable.0 == name).map(|variable| variable.1.into());
        Ok(Vec::from_iter(Settings::new(url, variable)?.0.iter().map(|(name, value)| format!("{name}={value}")))
            .join(" "))
    }

    #[test]
    fn the_url_comes_before_the_environment() {
        for (url, expected) in [
            ("postgres://", "host=e port=9"),
            ("postgres://h", "host=h port=9"),
            ("postgresql://u:p%40:/?@h:1/d%20b", "dbname=d b host=h password=p@:/? port=1 user=u"),
            ("postgres://[::1],[::2]:2,h/", "host=::1,::2,h port=,2,"),
            (
                "postgres://%2Frun/d?user=me@example.org&ssl=true",
                "dbname=d host=/run port=9 sslmode=require user=me@example.org",
            ),
            ("postgres://h:1?password=a@b", "host=h password=a@b port=1"),
            ("postgres://u:a?b=c@h:1", "host=h password=a?b=c port=1 user=u"),
            ("postgres://h:1?host=/run&port=", "host=/run"),
        ] {
            assert_eq!(read(url, &[("PGHOST", "e"), ("PGPORT", "9"), ("PGSERVICE", "")]).unwrap(), expected, "{url}");
        }
    }

    #[test]
    fn what_is_not_supported_is_refused_by_name_and_no_password_is_quoted() {
        for (url, variable, words) in [
            ("postgres://h?sslmod=require", ("", ""), "did you mean sslmode?"),
            ("postgres://h?sslpassword=secret", ("", ""), "support sslpassword"),
            ("postgres://h", ("PGSSLMODE", "verify"), "PGSSLMODE=verify; it takes disable"),
            ("postgres://h", ("PGGSSENCMODE", "require"), "PGGSSENCMODE=require"),
            ("postgres://h", ("PGREQUIREAUTH", "scram-sha-256"), "support PGREQUIREAUTH"),
            ("postgres://u:secret@secret@h/d", ("", ""), "%40"),
            ("postgres://u:secret/a?secret=b@h/d", ("", ""), "%40"),
            ("postgres://u:secret%ff@h/d", ("", ""), "%40"),
        ] {
            let message = read(url, &[variable]).unwrap_err().to_string();
            assert!(message.contains(words) && !message.contains("secret"), "{message}");
        }
    }
}
