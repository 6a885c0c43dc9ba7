//! `docjoin bench semi-stream`

use super::{console, signals};
use crate::bench::report::Report;
use crate::bench::semi_stream::{STRUCTURES, SemiStream, Structure};
use crate::connect::url;
use crate::error::{Error, Result};
use clap::{Args, value_parser};
use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::atomic::Ordering;

const EXAMPLES: &str = "\
Examples:
  docjoin bench semi-stream --out results
  docjoin bench semi-stream --mongodb mongodb://localhost
  docjoin bench semi-stream --table dump/shop/products.bson --key sku";

const STREAMS: [u64; 8] = [10, 100, 500, 1000, 10_000, 15_000, 20_000, 1_000_000];
const FULL_MASTERS: [u64; 3] = [1_000_000, 2_000_000, 4_000_000];

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The whole grid: masters of 1, 2 and 4 million (weather: 1 million), and streams up to 1,000,000
    #[arg(long)]
    full: bool,
    /// Put the masters in a scratch database on this server, instead of in BSON files
    #[arg(long, value_name = "URL")]
    mongodb: Option<String>,
    /// Measure this file or collection instead of generated masters. It is only read
    #[arg(long, value_name = "FILE|URL", conflicts_with_all = ["mongodb", "master", "structure"])]
    pub(super) table: Option<PathBuf>,
    /// The table's key [default: _id]
    #[arg(long, value_name = "PATH", requires = "table")]
    key: Option<String>,
    /// The masters' sizes [default: 100000; on a server, 20000]
    #[arg(long, value_name = "COUNTS", value_delimiter = ',', value_parser = value_parser!(u64).range(1..=1_000_000_000))]
    master: Vec<u64>,
    /// The masters' structures [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = crate::flags::one_of(&STRUCTURES))]
    structure: Vec<Structure>,
    /// The streams' sizes [default: from 10 to 20000; on a server, to 1000]
    #[arg(long, value_name = "COUNTS", value_delimiter = ',', value_parser = value_parser!(u64).range(1..=1_000_000_000))]
    stream: Vec<u64>,
    /// Report the mean of this many runs
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u16).range(1..=1000))]
    runs: u16,
}

impl Arguments {
    pub(super) fn run(self) -> Result<Report> {
        let is_server = self.mongodb.is_some()
            || self.table.as_ref().is_some_and(|table| url::is_mongodb(&table.to_string_lossy()));
        let (masters, streams): (&[u64], &[u64]) = match (self.full, is_server) {
            (true, _) => (&FULL_MASTERS, &STREAMS),
            (false, true) => (&[20_000], &STREAMS[..4]),
            (false, false) => (&[100_000], &STREAMS[..7]),
        };
        let counts = |structure| match structure {
            _ if !self.master.is_empty() => &self.master[..],
            Structure::Weather => &masters[..1],
            _ => masters,
        };
        let chosen = STRUCTURES
            .iter()
            .map(|entry| entry.1)
            .filter(|structure| self.structure.is_empty() || self.structure.contains(structure));
        let masters = chosen
            .filter(|_| self.table.is_none())
            .flat_map(|structure| counts(structure).iter().map(move |&count| (structure, count)))
            .collect();
        let own = self.table.map(|table| (table, self.key.unwrap_or("_id".into())));
        let streams = if self.stream.is_empty() { streams.into() } else { self.stream };
        // Stopping by an error, and not by the signal, lets the scratch data be removed.
        let stop = signals::flag()?;
        SemiStream { masters, own, streams, runs: self.runs, mongodb: self.mongodb }.run(&mut |master| {
            master.filter(|_| std::io::stderr().is_terminal()).inspect(|master| console::say("measuring", master));
            if stop.load(Ordering::Relaxed) { Err(Error::interrupted()) } else { Ok(()) }
        })
    }
}
