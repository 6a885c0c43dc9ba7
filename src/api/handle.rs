//! How other threads see and stop a job, and how the run keeps them informed.

use crate::observe::{Observer, Progress, Stats};
use crate::stop::Stop;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Stops a job and reads its counts, from any thread. It comes from [`Job::handle`](crate::Job::handle).
///
/// ```
/// use docjoin::{ErrorKind, Input, JobBuilder};
///
/// let (sender, input) = Input::channel("readings");
/// let job = JobBuilder::filter(input).build()?;
/// let handle = job.handle();
/// let mut rows = job.rows()?;
///
/// sender.send_bytes("{\"value\":1}\n")?;
/// assert_eq!(rows.next().unwrap()?.as_bytes(), b"{\"value\":1}");
///
/// handle.stop();
/// assert_eq!(rows.next().unwrap().unwrap_err().kind(), &ErrorKind::Interrupted);
/// assert_eq!(handle.stats().rows, 1);
/// # Ok::<(), docjoin::Error>(())
/// ```
#[derive(Clone)]
pub struct Handle {
    /// The program's signals ask it too.
    pub(crate) stop: Stop,
    status: Arc<Mutex<Status>>,
}

/// Without the dashboard's address, whose token does not belong in a log.
impl std::fmt::Debug for Handle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Handle").field("stats", &self.stats()).field("is_finished", &self.is_finished()).finish()
    }
}

pub(super) struct Status {
    pub stats: Stats,
    pub dashboard_url: Option<String>,
    pub is_finished: bool,
    /// Whether the dashboard is to outlast the job, and once it does, what serves it until that is dropped.
    pub keeps_dashboard: bool,
    pub kept_dashboard: Option<Box<dyn Send>>,
}

impl Handle {
    pub(super) fn new(stats: Stats) -> Self {
        let status =
            Status { stats, dashboard_url: None, is_finished: false, keeps_dashboard: false, kept_dashboard: None };
        Self { stop: Stop::default(), status: Arc::new(Mutex::new(status)) }
    }

    /// Asks the job to stop, and returns at once.
    ///
    /// The job gives the rows that are final, takes a last checkpoint if it has any, and ends with
    /// [`ErrorKind::Interrupted`](crate::ErrorKind::Interrupted), since its rows are not all that the inputs would
    /// give. If that work takes over a second, it is given up, and the checkpoint before stands. A call to the job's
    /// writer, or its wait for the iterator, is not cut short. A finite job's output file does not appear.
    pub fn stop(&self) {
        self.stop.ask();
    }

    /// The counts so far, which are renewed many times a second. Once the job has ended, well or badly, they are its
    /// last. In a cluster they are this process's own.
    pub fn stats(&self) -> Stats {
        self.status().stats.clone()
    }

    /// Whether the job has run and ended, well or badly.
    pub fn is_finished(&self) -> bool {
        self.status().is_finished
    }

    /// The dashboard's address, with its token, once a job that [serves](crate::JobBuilder::serve) one has started.
    pub fn dashboard_url(&self) -> Option<String> {
        self.status().dashboard_url.clone()
    }

    /// Has any dashboard go on after the job's end.
    #[cfg(feature = "cli")]
    pub(crate) fn keep_dashboard(&self) {
        self.status().keeps_dashboard = true;
    }

    /// That dashboard, which is served until this is dropped.
    #[cfg(feature = "cli")]
    pub(crate) fn take_dashboard(&self) -> Option<Box<dyn Send>> {
        self.status().kept_dashboard.take()
    }

    pub(super) fn status(&self) -> MutexGuard<'_, Status> {
        self.status.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Keeps a job's handle current, and passes all that it hears to the job's listener. The outputs have clones of it.
#[derive(Clone)]
pub(super) struct Reporter {
    pub handle: Handle,
    listener: Arc<Mutex<dyn Observer>>,
    /// Whether the run got far enough to have counts.
    pub has_counted: bool,
}

impl Reporter {
    pub fn new(handle: Handle, listener: impl Observer + 'static) -> Self {
        Self { handle, listener: Arc::new(Mutex::new(listener)), has_counted: false }
    }

    pub fn listener(&self) -> MutexGuard<'_, dyn Observer + 'static> {
        self.listener.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Observer for Reporter {
    fn warning(&mut self, message: &str) {
        self.listener().warning(message);
    }

    fn note(&mut self, message: &str) {
        self.listener().note(message);
    }

    fn advice(&mut self, message: &str) {
        self.listener().advice(message);
    }

    fn progress(&mut self, progress: &Progress) {
        self.listener().progress(progress);
    }

    fn counting(&mut self, stats: &Stats) {
        self.handle.status().stats.clone_from(stats);
    }

    fn counted(&mut self, stats: &Stats) {
        (self.handle.status().stats, self.has_counted) = (stats.clone(), true);
        self.listener().counted(stats);
    }
}
