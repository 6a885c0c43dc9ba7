//! The builder, and its options on how any job runs.

use super::job::Job;
use super::spec::Spec;
use super::values::checked_us;
use crate::error::{Error, Result};
use crate::message::{Message, Setting, Wording, message};
use crate::spec::{ClusterOptions, StateOptions};
use std::path::PathBuf;
use std::time::Duration;

/// Describes a job, one option at a time.
///
/// Start with [`join`](Self::join), [`enrich`](Self::enrich), [`filter`](Self::filter), [`sql`](Self::sql),
/// [`sql_file`](Self::sql_file) or [`from_spec`](Self::from_spec), and end with [`build`](Self::build). No option fails
/// by itself: the first mistake is kept, and `build` returns it.
#[derive(Clone)]
#[must_use]
pub struct JobBuilder<K> {
    pub(super) kind: K,
    pub(super) common: Common,
    mistake: Option<Error>,
}

/// What every kind of job is told.
#[derive(Clone)]
pub struct Common {
    /// It has no inputs or steps yet, unless it was saved.
    pub spec: Spec,
    pub output: OutputChoices,
    checkpoint_every: Option<Duration>,
}

/// What was said of the rows. They make sense only together, so they are judged at the end.
#[derive(Clone, Default)]
pub struct OutputChoices {
    pub target: Option<PathBuf>,
    pub format: Option<crate::spec::OutputFormat>,
    pub key: Option<String>,
    /// Each is `NAME=VARIABLE`.
    pub headers: Vec<String>,
    pub csv_raw: bool,
    pub select: Option<String>,
}

/// A kind of job. No other crate can add one.
pub trait Kind {
    #[doc(hidden)]
    fn into_spec(self, common: Common) -> Result<Spec>;
}

/// # Finishing
impl<K: Kind> JobBuilder<K> {
    /// Checks the job, and makes it ready to run. No input is opened yet.
    pub fn build(self) -> Result<Job> {
        Job::new(self.spec()?)
    }

    /// What was asked, as a value that can be compared, saved and loaded.
    pub fn spec(mut self) -> Result<Spec> {
        let wording = self.common.spec.dataflow.wording;
        let built = self.mistake.map_or(Ok(()), Err).and_then(|()| self.common.apply_checkpoint_every());
        let built = built.and_then(|()| self.common.spec.check_settings());
        built.and_then(|()| self.kind.into_spec(self.common)).map_err(|error| error.worded(wording))
    }
}

impl Common {
    fn apply_checkpoint_every(&mut self) -> Result<()> {
        match (&mut self.spec.dataflow.state, self.checkpoint_every) {
            (_, None) => {}
            (Some(state), every) => state.every = every,
            (None, Some(_)) => {
                let why = message!(Setting::CheckpointEvery, " needs ", Setting::State.with("DIR"));
                return Err(Error::missing(Setting::State, why));
            }
        }
        Ok(())
    }
}

/// # What is saved beside the rows
impl<K> JobBuilder<K> {
    /// Saves each rejected or late document in this file, with the reason.
    pub fn rejects(self, file: impl Into<PathBuf>) -> Self {
        self.set(|spec| spec.dataflow.rejects = Some(file.into()))
    }

    /// Saves each duplicate in this file, with the line that it repeats.
    pub fn duplicates(self, file: impl Into<PathBuf>) -> Self {
        self.set(|spec| spec.dataflow.duplicates = Some(file.into()))
    }

    /// Writes the counts to this file at the end, as JSON.
    pub fn stats(self, file: impl Into<PathBuf>) -> Self {
        self.set(|spec| spec.stats = Some(file.into()))
    }

    /// Takes checkpoints in this folder, and goes on from the last one if it has any.
    ///
    /// From files or Kafka into a file, each row is then written exactly once. A writer or an iterator gets each at
    /// least once: a checkpoint waits until it has taken the rows before it.
    ///
    /// A reader or a channel is like a pipe, and cannot go back. What the job had not taken at its last checkpoint must
    /// be sent again, and [`Counts::read`](crate::Counts::read) says how many documents it has taken in all its runs.
    /// Dropping a sender ends that input for good, so to pause such a job use [`Handle::stop`](crate::Handle::stop).
    pub fn state(self, folder: impl Into<PathBuf>) -> Self {
        self.set(|spec| {
            let folder = folder.into();
            match &mut spec.dataflow.state {
                Some(state) => state.folder = folder,
                none => *none = Some(StateOptions { folder, every: None, warehouse: None }),
            }
        })
    }

    /// How often to take one. The default is every 5 seconds, or less often if that would take over 5% of the time.
    pub fn checkpoint_every(self, interval: Duration) -> Self {
        self.try_set(Setting::CheckpointEvery, checked_us(interval), |builder, _| {
            builder.common.checkpoint_every = Some(interval)
        })
    }
}

/// # How it runs
impl<K> JobBuilder<K> {
    /// Fails at the first rejected or late document, with [`ErrorKind::Rejected`](crate::ErrorKind::Rejected).
    pub fn strict(self) -> Self {
        self.set(|spec| spec.dataflow.tuning.strict = true)
    }

    /// How many threads to use, from 1 to 256. By default it goes by the number of cores.
    pub fn threads(self, count: usize) -> Self {
        self.set(|spec| spec.dataflow.tuning.threads = count)
    }

    /// Keeps state beyond this many bytes on disk; the rows are the same. The default is a quarter of the memory
    /// that the machine or its control group allows, and for a table 1 GiB at most.
    pub fn memory(self, bytes: usize) -> Self {
        self.set(|spec| (spec.dataflow.tuning.memory_bytes, spec.dataflow.table.memory_bytes) = (Some(bytes), bytes))
    }

    /// Rejects documents of more bytes than this. The default is 64 MiB.
    pub fn max_document(self, bytes: usize) -> Self {
        self.set(|spec| spec.dataflow.tuning.max_document_bytes = bytes)
    }

    /// How long to wait for a server that goes away, or for a cluster's other processes. The default is 30 seconds.
    pub fn retry_for(self, patience: Duration) -> Self {
        self.try_set(Setting::RetryFor, checked_us(patience), |builder, _| {
            builder.common.spec.dataflow.tuning.patience = patience
        })
    }

    /// Where the index of a table that is too large for memory is kept. The default is in the user's cache folder.
    pub fn index_dir(self, folder: impl Into<PathBuf>) -> Self {
        self.set(|spec| spec.dataflow.table.index_folder = Some(folder.into()))
    }

    /// Runs as one process of a cluster. `hosts` has each process's `host:port`, and `rank` says which of them this is,
    /// from 0. All run the same job, and each gives a part of the rows. The rank stands for `{rank}` in the name of any
    /// file that is written. Off loopback, all need the same `DOCJOIN_CLUSTER_SECRET` in their environment, and their
    /// traffic is encrypted under it.
    pub fn cluster(self, hosts: impl IntoIterator<Item = impl AsRef<str>>, rank: usize) -> Self {
        let hosts = hosts.into_iter().map(|host| host.as_ref().to_lowercase()).collect();
        self.set(|spec| spec.dataflow.cluster = Some(ClusterOptions { hosts, rank }))
    }

    /// Names a file that the job's settings were read from, so that the job will not overwrite it.
    pub(crate) fn built_from(self, what: &'static str, file: impl Into<PathBuf>) -> Self {
        self.set(|spec| spec.origins.0.push((what, file.into())))
    }

    /// Serves a read-only dashboard at `/` and Prometheus metrics at `/metrics`. `address` is a port, which is served
    /// on loopback, or `host:port`. Port 0 picks a free one, and [`Handle::dashboard_url`](crate::Handle::dashboard_url)
    /// tells which. That address has a token, which the page needs and the metrics do not.
    pub fn serve(self, address: impl ToString) -> Self {
        self.set(|spec| spec.serve = Some(address.to_string()))
    }

    /// The token in the dashboard's address. The default is `DOCJOIN_SERVE_TOKEN`, or else a random one for each run.
    pub fn serve_token(self, token: impl Into<String>) -> Self {
        self.set(|spec| spec.serve_token = Some(token.into()))
    }
}

/// # For measurements and tests
///
/// None of these changes which rows are right.
impl<K> JobBuilder<K> {
    /// How many bytes of input a thread takes at a time.
    pub fn block_size(self, bytes: usize) -> Self {
        self.set(|spec| spec.dataflow.tuning.block_bytes = bytes)
    }

    /// Reads every document with the library parsers, instead of by the shapes of earlier ones.
    pub fn no_shapes(self) -> Self {
        self.set(|spec| spec.dataflow.tuning.by_shape = false)
    }

    /// How many documents are looked up in a table together, at most.
    pub fn lookup_batch(self, documents: usize) -> Self {
        self.set(|spec| spec.dataflow.table.batch = documents)
    }

    /// Looks every key up afresh.
    pub fn no_cache(self) -> Self {
        self.set(|spec| spec.dataflow.table.caches = false)
    }
}

impl<K> JobBuilder<K> {
    pub(super) fn new(kind: K) -> Self {
        Self {
            kind,
            common: Common { spec: Spec::empty(), output: OutputChoices::default(), checkpoint_every: None },
            mistake: None,
        }
    }

    /// Has its errors and warnings spell settings as another front end does.
    pub(crate) fn worded(self, wording: Wording) -> Self {
        self.set(|spec| spec.dataflow.wording = wording)
    }

    /// Lets it resume state of format 1, which knows a job by this text.
    pub(crate) fn release_identity(self, identity: String) -> Self {
        self.set(|spec| spec.dataflow.release_identity = Some(identity))
    }

    pub(super) fn set(mut self, set: impl FnOnce(&mut Spec)) -> Self {
        set(&mut self.common.spec);
        self
    }

    /// Sets a value that was sound, or keeps why it was not.
    pub(super) fn try_set<T>(
        mut self,
        setting: Setting,
        value: Result<T, impl Into<Message>>,
        set: impl FnOnce(&mut Self, T),
    ) -> Self {
        match value {
            Ok(value) => set(&mut self, value),
            Err(why) => self.refuse(Error::bad_value(setting, why)),
        }
        self
    }

    pub(super) fn refuse(&mut self, error: Error) {
        self.mistake.get_or_insert(error);
    }
}

impl<K> std::fmt::Debug for JobBuilder<K> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("JobBuilder").field("mistake", &self.mistake).finish_non_exhaustive()
    }
}
