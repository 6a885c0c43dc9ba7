//! `--cluster` and `--rank`, and what keeps the processes' files apart.

use crate::error::{Error, Result, bail};
use crate::format::Transcoder;
use crate::spec::{ClusterOptions, Spec, Tuning};
use clap::Args;
use std::fs::{File, TryLockError};
use std::io::Read;
use std::path::{Path, PathBuf};

const MAX_HOSTS: usize = 256;
const MAX_FILE_BYTES: u64 = 1 << 20;
/// Every block costs a message to each process, so a cluster's are larger.
const BLOCK_FACTOR: usize = 4;

#[derive(Debug, Args)]
#[command(next_help_heading = "Running")]
pub struct ClusterFlags {
    /// Be one process of a cluster. The file has a host:port a line, and each host runs the same command.
    /// Off loopback, all need the same DOCJOIN_CLUSTER_SECRET
    #[arg(long, value_name = "HOSTS_FILE", requires = "rank")]
    cluster: Option<PathBuf>,
    /// Which of those hosts this is, from 0. It stands for {rank} in the name of any file that is written
    #[arg(long, value_name = "N", requires = "cluster")]
    rank: Option<usize>,
}

fn read_hosts(path: &Path) -> Result<Vec<String>> {
    let (name, mut text) = (format!("--cluster {}", path.display()), String::new());
    let read = File::open(path)
        .and_then(|file| Transcoder::new(encoding_rs::UTF_8, file).take(MAX_FILE_BYTES + 1).read_to_string(&mut text));
    if read.map_err(|error| Error::io(&name, &error))? as u64 > MAX_FILE_BYTES {
        bail!("{name} is past the limit of 1 MiB for a hosts file");
    }
    let mut hosts = Vec::new();
    for line in text.split(['\n', '\r']) {
        let host = line.split('#').next().unwrap_or_default().trim().to_lowercase();
        let is_sound = |(name, port): (&str, &str)| {
            !name.is_empty() && !name.contains([' ', '\t', ',', '/']) && port.parse::<u16>().is_ok_and(|port| port > 0)
        };
        match () {
            () if host.is_empty() => {}
            () if !host.rsplit_once(':').is_some_and(is_sound) => {
                bail!("{name}: a line is one host:port, such as 10.0.0.5:7100, not {:.80}", line.trim())
            }
            () if hosts.contains(&host) => bail!("{name} has {host} twice; give each process a port of its own"),
            () if hosts.len() == MAX_HOSTS => bail!("{name} is past the limit of {MAX_HOSTS} hosts"),
            () => hosts.push(host),
        }
    }
    Ok(hosts)
}

impl ClusterFlags {
    pub fn options(&self) -> Result<Option<ClusterOptions>> {
        let Some((path, rank)) = self.cluster.as_ref().zip(self.rank) else { return Ok(None) };
        let hosts = read_hosts(path)?;
        match hosts.len() {
            0 => bail!("--cluster {} has no hosts; give it a host:port a line", path.display()),
            count if rank >= count => bail!("--rank counts from 0, so for {count} host(s) it is at most {}", count - 1),
            _ => Ok(Some(ClusterOptions { hosts, rank })),
        }
    }
}

/// Makes a job this process's part of a cluster's.
pub fn adapt(job: &mut Spec, stats: &mut Option<PathBuf>) {
    let Some(rank) = job.cluster.as_ref().map(|cluster| cluster.rank.to_string()) else { return };
    // Which row `--once` keeps depends on how the inputs' blocks take turns.
    let has_once = job.joins().any(|join| !join.once.is_empty());
    if job.tuning.block_bytes == Tuning::BLOCK_BYTES && !has_once {
        job.tuning.block_bytes *= BLOCK_FACTOR;
    }
    let formats = job.outputs().map(|output| format!("{} {}\0", output.format.name(), output.delimiter));
    let formats: String = formats.collect();
    job.release_identity.iter_mut().for_each(|identity| *identity += &formats);
    let targets = job.steps.iter_mut().flat_map(|step| &mut step.output).map(|output| &mut output.target);
    for path in targets.chain([&mut job.rejects, &mut job.duplicates, stats]).flatten() {
        if let Some(text) = path.to_str() {
            *path = text.replace("{rank}", &rank).into();
        }
    }
}

/// A lock beside a file, so that two processes that share a folder cannot both write that file.
pub struct Claim {
    path: PathBuf,
    _lock: File,
}

impl Claim {
    pub fn new(file: &Path) -> Result<Self> {
        let path = file.with_file_name(format!(".{}.docjoin-lock", file.file_name().unwrap_or_default().display()));
        let lock = File::create(&path).map_err(|error| Error::io(file.display(), &error))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path, _lock: lock }),
            Err(TryLockError::WouldBlock) => {
                bail!(
                    "another process is writing {}; put {{rank}} in its name, so that each has its own",
                    file.display()
                )
            }
            Err(TryLockError::Error(error)) => Err(Error::io(file.display(), &error)),
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}
