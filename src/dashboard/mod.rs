//! `--serve`: a page and metrics about a running job.
//!
//! The job drops what it sees into an inbox. One other thread empties that into a [`JobState`], and answers
//! requests from it. They share nothing else, so no client can hold the job up.

mod address;
mod cells;
mod history;
mod inbox;
mod json;
mod latest;
mod layout;
mod map;
mod metrics;
mod outputs;
mod places;
mod rejects;
mod routes;
mod server;
mod state;
mod stored;
mod token;

use crate::error::{Error, Result};
use crate::format::{Format, Reason};
use crate::message::Setting;
use crate::observe::{Observer, ProcessCounts, Progress, Snapshot, Stats};
use crate::runtime::Run;
use crate::source::now_us;
use crate::spec::Spec;
use crate::stop::Stop;
use crate::warehouse::Updater;
use inbox::{Ending, SharedInbox};
use layout::Layout;
use rejects::Reject;
use routes::Access;
use state::JobState;
use std::sync::Arc;
use std::thread::JoinHandle;
use token::Token;

/// It is served until it is dropped.
pub struct Dashboard {
    /// With its token.
    pub url: String,
    inbox: SharedInbox,
    server: Option<JoinHandle<()>>,
}

impl Dashboard {
    /// `address` is `[HOST:]PORT`.
    pub fn start(
        address: &str,
        token: Option<&str>,
        job: &Spec,
        run: &mut Run,
        updater: Option<Arc<Updater>>,
        stop: Stop,
    ) -> Result<Self> {
        let (token, (listener, hosts)) = (Token::new(token)?, address::listen(address)?);
        let failed = |error| Error::io(Setting::Serve.with(address), &error);
        let url = format!("http://{}/?token={}", listener.local_addr().map_err(failed)?, token.escaped());
        let (layout, inbox) = (Layout::new(job, run), SharedInbox::default());
        let state = JobState::new(layout, stored::Stored(updater), stop, now_us());
        let server = server::start(listener, Access { hosts, token }, state, inbox.clone()).map_err(failed)?;
        Ok(Self { url, inbox, server: Some(server) })
    }

    /// An observer that tells both the dashboard and `inner`.
    pub fn beside<'o>(&'o self, inner: &'o mut dyn Observer) -> impl Observer + 'o {
        Watcher { inbox: &self.inbox, inner }
    }

    /// Says how the job ended.
    pub fn end(&self, error: Option<&Error>) {
        self.inbox.lock().ending = Some(match error {
            None => Ending::Finished,
            Some(error) if error.is_fault() => Ending::Failed(error.to_string()),
            Some(_) => Ending::Stopped,
        });
    }
}

/// Waits a moment for the open pages to hear of the job's end.
impl Drop for Dashboard {
    fn drop(&mut self) {
        self.inbox.close();
        // The job's outcome stands, whatever became of the server.
        let _ = self.server.take().map(JoinHandle::join);
    }
}

struct Watcher<'o> {
    inbox: &'o SharedInbox,
    inner: &'o mut dyn Observer,
}

impl Observer for Watcher<'_> {
    fn warning(&mut self, message: &str) {
        self.inbox.lock().add_message("warning", message);
        self.inner.warning(message);
    }

    fn note(&mut self, message: &str) {
        self.inbox.lock().add_message("note", message);
        self.inner.note(message);
    }

    fn advice(&mut self, message: &str) {
        self.inbox.lock().add_message("note", message);
        self.inner.advice(message);
    }

    fn progress(&mut self, progress: &Progress) {
        self.inbox.lock().progress = Some(*progress);
        self.inner.progress(progress);
    }

    fn counting(&mut self, stats: &Stats) {
        self.inner.counting(stats);
    }

    fn counted(&mut self, stats: &Stats) {
        self.inner.counted(stats);
    }

    fn watches(&self) -> bool {
        true
    }

    fn snapshot(&mut self, snapshot: Snapshot) {
        self.inbox.lock().add_snapshot(snapshot);
    }

    fn processes(&mut self, all: &[ProcessCounts]) {
        self.inbox.lock().processes = Some(all.into());
    }

    fn rejected(&mut self, spot: &dyn std::fmt::Display, format: Format, reason: Reason, message: &str, raw: &[u8]) {
        let reject = Reject::new(spot.to_string(), format, message, raw);
        self.inbox.lock().rejects.push(reason, reject);
    }
}

/// To the millisecond.
fn seconds_between(earlier_us: i64, later_us: i64) -> f64 {
    (later_us.saturating_sub(earlier_us) / 1000) as f64 / 1000.0
}
