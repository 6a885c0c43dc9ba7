//! A bounded buffer of what the job has reported since the server last looked.

use super::cells::excerpt;
use super::latest::Latest;
use super::rejects::Rejects;
use crate::observe::{ProcessCounts, Progress, Samples, Snapshot};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tokio::sync::Notify;

pub enum Ending {
    Finished,
    /// By a signal, or because the reader of the rows went away.
    Stopped,
    Failed(String),
}

/// Each has a level and a text.
pub type Messages = Latest<(&'static str, String), 20>;

#[derive(Default)]
pub struct Inbox {
    /// The latest, less its samples.
    pub snapshot: Option<Snapshot>,
    /// What rates are first worked out from, and when it came.
    pub baseline: Option<(Snapshot, i64)>,
    pub progress: Option<Progress>,
    /// For each tick, each step's.
    pub samples: Latest<Vec<Samples>, 256>,
    pub rejects: Rejects,
    pub messages: Messages,
    pub processes: Option<Vec<ProcessCounts>>,
    pub ending: Option<Ending>,
    /// Nobody wants the page served any longer.
    pub is_closed: bool,
}

impl Inbox {
    pub fn add_snapshot(&mut self, mut snapshot: Snapshot) {
        self.samples.push(std::mem::take(&mut snapshot.samples));
        match snapshot.is_baseline {
            true => (self.baseline, self.snapshot) = (Some((snapshot, super::now_us())), None),
            false => self.snapshot = Some(snapshot),
        }
    }

    pub fn add_message(&mut self, level: &'static str, message: &str) {
        self.messages.push((level, excerpt(message, 1000)));
    }
}

#[derive(Clone, Default)]
pub struct SharedInbox {
    inbox: Arc<Mutex<Inbox>>,
    closing: Arc<Notify>,
}

impl SharedInbox {
    pub fn lock(&self) -> MutexGuard<'_, Inbox> {
        self.inbox.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Swaps the inbox for an empty one. This is the server's only access, so the job never waits for longer.
    pub fn take(&self) -> Inbox {
        std::mem::take(&mut self.lock())
    }

    /// Wakes the server, since the process waits for it to end.
    pub fn close(&self) {
        self.lock().is_closed = true;
        self.closing.notify_one();
    }

    pub async fn closed(&self) {
        self.closing.notified().await;
    }
}
