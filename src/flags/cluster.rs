//! `--cluster` and `--rank`.

use crate::error::{Error, Result};
use crate::format::read_text;
use crate::message::Setting;
use clap::Args;
use std::path::PathBuf;

const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Debug, Args)]
#[command(next_help_heading = "Running")]
pub struct ClusterFlags {
    /// Be one process of a cluster. The file has a host:port a line, and each host runs the same command.
    /// Off loopback, all need the same DOCJOIN_CLUSTER_SECRET
    #[arg(long, value_name = "HOSTS_FILE", requires = "rank")]
    pub cluster: Option<PathBuf>,
    /// Which of those hosts this is, from 0. It stands for {rank} in the name of any file that is written
    #[arg(long, value_name = "N", requires = "cluster")]
    rank: Option<usize>,
}

impl ClusterFlags {
    /// The hosts that the file lists, and the rank.
    pub fn read(&self) -> Result<Option<(Vec<String>, usize)>> {
        let Some((file, rank)) = self.cluster.as_ref().zip(self.rank) else { return Ok(None) };
        let refuse = |why: String| Error::bad_value(Setting::Cluster.with(file.display()), why);
        let text = read_text(file, MAX_FILE_BYTES).map_err(|error| refuse(error.to_string()))?;
        let text = text.ok_or_else(|| refuse("it is past the limit of 1 MiB for a hosts file".into()))?;
        let lines = text.split(['\n', '\r']).map(|line| line.split('#').next().unwrap_or_default().trim());
        Ok(Some((lines.filter(|host| !host.is_empty()).map(Into::into).collect(), rank)))
    }
}
