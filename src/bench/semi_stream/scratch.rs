//! A database that the bench makes for itself on a server, and drops.

use crate::error::Result;
use std::io::Write;

#[cfg(feature = "mongodb")]
pub struct Scratch {
    server: crate::connect::mongo::Server,
    pub address: String,
}

#[cfg(feature = "mongodb")]
impl Scratch {
    /// `server` is an address with no collection. A database in it only says where its user is defined.
    pub fn create(server: &str) -> Result<Self> {
        use crate::connect::{mongo::Server, url};
        let shown = url::redacted(server);
        let named = shown.splitn(4, '/').nth(3).unwrap_or_default();
        if !url::is_mongodb(server) || named.contains('.') {
            crate::error::bail!(
                "--mongodb takes a server, as in mongodb://localhost; for a collection of your own, use --table"
            );
        }
        let (base, query) = server.split_once('?').unwrap_or((server, ""));
        let mut options: Vec<String> = query.split('&').filter(|option| !option.is_empty()).map(String::from).collect();
        if base.contains('@') && !query.contains("authSource=") {
            options.push(format!("authSource={}", if named.is_empty() { "admin" } else { named }));
        }
        let hosts = base.strip_suffix(named).unwrap_or(base).trim_end_matches('/');
        let query = if options.is_empty() { String::new() } else { format!("?{}", options.join("&")) };
        let address = format!("{hosts}/docjoin_bench_{}.master{query}", bson::oid::ObjectId::new());
        Ok(Self { server: Server::connect(&address, std::time::Duration::from_secs(30), Default::default())?, address })
    }

    pub fn writer(&self) -> Box<dyn Write> {
        use crate::connect::mongo::{Mode, Sink};
        Box::new(Sink::new(self.server.clone(), Mode::Insert, std::sync::Arc::new(|_| {})))
    }
}

#[cfg(feature = "mongodb")]
impl Drop for Scratch {
    fn drop(&mut self) {
        // If the server has gone, that has been reported already.
        let _ = self.server.wait(self.server.database.drop());
    }
}

/// Cannot be made in a build without MongoDB.
#[cfg(not(feature = "mongodb"))]
pub struct Scratch {
    pub address: String,
    never: std::convert::Infallible,
}

#[cfg(not(feature = "mongodb"))]
impl Scratch {
    pub fn create(_: &str) -> Result<Self> {
        Err(crate::connect::url::lacks_mongodb())
    }

    pub fn writer(&self) -> Box<dyn Write> {
        match self.never {}
    }
}
