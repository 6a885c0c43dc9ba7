//! All that a job was asked, in a form that can be saved.

use super::warehouse::WarehouseOptions;
use crate::error::{Error, Result, bail};
use crate::message::{Setting, message};
use crate::spec::{self, ClusterOptions, Written, check_extension, stored};
use crate::sql::print::Typed;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::path::PathBuf;
use xxhash_rust::xxh3::xxh3_64;

/// What a job was asked to do, with no trace of how that was spelt.
///
/// Flags and builder calls that mean the same give equal specs. One can be saved with serde, as JSON, and run later by
/// the same version of docjoin, as long as its text is not edited.
///
/// Saving leaves out servers' credentials and the dashboard's token, and keeps only the name of a reader or a
/// channel; [`JobBuilder::from_spec`](crate::JobBuilder::from_spec) can be given those again.
///
/// ```
/// use docjoin::{Input, JobBuilder, Spec};
///
/// let spec = JobBuilder::filter(Input::path("samples/visitors.ndjson").keep("Profile.Age > 60")).spec()?;
/// let saved = serde_json::to_string(&spec)?;
///
/// let loaded: Spec = serde_json::from_str(&saved)?;
/// assert_eq!(loaded, spec);
/// let stats = JobBuilder::from_spec(loaded).threads(1).build()?.run(std::io::sink())?;
/// assert_eq!(stats.inputs[0].read, 8);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(into = "Saved", try_from = "Saved")]
pub struct Spec {
    /// What the runtime needs. The other fields are for what goes on around a run.
    pub(crate) dataflow: spec::Spec,
    pub(super) stats: Option<PathBuf>,
    pub(super) serve: Option<String>,
    pub(super) serve_token: Option<String>,
    pub(super) warehouse: Option<WarehouseOptions>,
    /// What a script's author should know of it.
    pub(super) notes: Aside<String>,
    /// The files that it was built from, such as a script, each with what it is.
    pub(super) origins: Aside<(&'static str, PathBuf)>,
    /// The text of its own settings, and then of each input's. A script's job has none.
    pub(super) typed: Aside<Typed>,
}

/// What tells of how a job was given. It is not saved, and specs that differ only in it are equal.
#[derive(Clone, Default)]
pub(super) struct Aside<T>(pub Vec<T>);

impl<T> PartialEq for Aside<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

const MAX_HOSTS: usize = 256;
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A spec as it is saved. Planning trusts a spec's steps and expressions to be as a front end makes them, so one that
/// another version made, or that was changed since, is refused.
#[derive(Serialize, Deserialize)]
struct Saved {
    docjoin: String,
    checksum: String,
    job: Value,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Spec")]
struct Fields {
    dataflow: spec::Spec,
    #[serde(with = "stored::path")]
    stats: Option<PathBuf>,
    serve: Option<String>,
    #[serde(skip)]
    serve_token: Option<String>,
    warehouse: Option<WarehouseOptions>,
    #[serde(skip)]
    notes: Aside<String>,
    #[serde(skip)]
    origins: Aside<(&'static str, PathBuf)>,
    #[serde(skip)]
    typed: Aside<Typed>,
}

impl From<Spec> for Saved {
    fn from(spec: Spec) -> Self {
        let job = Fields::serialize(&spec, serde_json::value::Serializer).unwrap_or_else(|why| why.to_string().into());
        Self { docjoin: VERSION.into(), checksum: format!("{:016x}", xxh3_64(job.to_string().as_bytes())), job }
    }
}

impl TryFrom<Saved> for Spec {
    type Error = String;

    fn try_from(Saved { docjoin, checksum, job }: Saved) -> Result<Self, String> {
        if docjoin != VERSION {
            bail!("the spec was saved by docjoin {docjoin}, and this is {VERSION}; build it anew");
        }
        // Saving it again gives its keys their first order, which a database need not have kept.
        let spec = Fields::deserialize(job).ok().filter(|spec| Saved::from(spec.clone()).checksum == checksum);
        spec.ok_or_else(|| "the spec has changed since it was saved; change one with JobBuilder::from_spec".into())
    }
}

impl Spec {
    /// A job with no inputs or steps yet.
    pub(super) fn empty() -> Self {
        let (dataflow, notes, origins, typed) = Default::default();
        Self { dataflow, stats: None, serve: None, serve_token: None, warehouse: None, notes, origins, typed }
    }

    /// Refuses settings that are out of range.
    pub(super) fn check_settings(&self) -> Result<()> {
        let spec::Spec { tuning, table, cluster, .. } = &self.dataflow;
        if !(1..=256).contains(&tuning.threads) {
            return Err(Error::invalid(Setting::Threads, message!(Setting::Threads, " is from 1 to 256")));
        }
        let sizes = [
            (Setting::MaxDocument, tuning.max_document_bytes),
            (Setting::BlockSize, tuning.block_bytes),
            (Setting::Memory, table.memory_bytes.min(tuning.memory_bytes.unwrap_or(1))),
            (Setting::LookupBatch, table.batch),
        ];
        if let Some((setting, _)) = sizes.into_iter().find(|size| size.1 == 0) {
            return Err(Error::invalid(setting, message!(setting, " is at least 1")));
        }
        tuning.check()?;
        self.check_files()?;
        let spec::Spec { rejects, duplicates, .. } = &self.dataflow;
        for (setting, file) in
            [(Setting::Rejects, rejects), (Setting::Duplicates, duplicates), (Setting::Stats, &self.stats)]
        {
            file.iter().try_for_each(|file| check_extension(setting, file, Written::Json))?;
        }
        cluster.iter().try_for_each(check_cluster)?;
        self.warehouse.iter().try_for_each(WarehouseOptions::check)
    }

    /// Refuses a server's address where only a file will do. Its password would go into a message, or a folder's name.
    fn check_files(&self) -> Result<()> {
        let job = &self.dataflow;
        let files = [
            (Setting::Rejects, job.rejects.as_ref()),
            (Setting::Duplicates, job.duplicates.as_ref()),
            (Setting::Stats, self.stats.as_ref()),
            (Setting::State, job.state.as_ref().map(|state| &state.folder)),
            (Setting::IndexDir, job.table.index_folder.as_ref()),
        ];
        match files.into_iter().find(|file| file.1.is_some_and(|path| path.to_string_lossy().contains("://"))) {
            Some((setting, _)) => {
                Err(Error::invalid(setting, message!(setting, " takes a path, not a server's address")))
            }
            None => Ok(()),
        }
    }
}

/// Refuses hosts that cannot be told apart or reached, and a rank that is none of theirs.
fn check_cluster(ClusterOptions { hosts, rank }: &ClusterOptions) -> Result<()> {
    let refuse = |why: String| Err(Error::invalid(Setting::Cluster, message!(Setting::Cluster, why)));
    let is_sound = |(name, port): (&str, &str)| {
        !name.is_empty() && !name.contains([' ', '\t', ',', '/']) && port.parse::<u16>().is_ok_and(|port| port > 0)
    };
    if let Some(host) = hosts.iter().find(|host| !host.rsplit_once(':').is_some_and(is_sound)) {
        return refuse(format!(": each host is one host:port, such as 10.0.0.5:7100, not {host:.80}"));
    }
    match hosts.len() {
        0 => refuse(" has no hosts; give it a host:port for each process".into()),
        count if count > MAX_HOSTS => refuse(format!(" is past the limit of {MAX_HOSTS} hosts")),
        count if let Some(nth) = (0..count).find(|&nth| hosts[..nth].contains(&hosts[nth])) => {
            refuse(format!(" has {} twice; give each process a port of its own", hosts[nth]))
        }
        count if *rank >= count => {
            let why = message!(Setting::Rank, " counts from 0, so for {count} host(s) it is at most ", count - 1);
            Err(Error::invalid(Setting::Rank, why))
        }
        _ => Ok(()),
    }
}

/// As it would be saved, and so with no credentials.
impl std::fmt::Debug for Spec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(&Saved::from(self.clone()).job, f)
    }
}
