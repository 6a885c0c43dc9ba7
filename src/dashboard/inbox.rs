//! A bounded buffer of what the job has reported since the server last looked.

use super::cells::excerpt;
use crate::format::{Format, Reason};
use crate::observe::{Progress, Samples, Snapshot};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const RAW_BYTES: usize = 400;

/// The last `N` items, oldest first.
pub struct Latest<T, const N: usize>(pub VecDeque<T>);

impl<T, const N: usize> Default for Latest<T, N> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T, const N: usize> Latest<T, N> {
    pub fn push(&mut self, item: T) {
        if self.0.len() == N {
            self.0.pop_front();
        }
        self.0.push_back(item);
    }

    pub fn add(&mut self, items: impl IntoIterator<Item = T>) {
        items.into_iter().for_each(|item| self.push(item));
    }
}

pub enum Ending {
    Finished,
    /// By a signal, or because the reader of the rows went away.
    Stopped,
    Failed(String),
}

pub struct Reject {
    /// Where the document was read, or the output that refused the row.
    pub spot: String,
    pub format: Format,
    pub reason: Reason,
    pub message: String,
    /// The document's first bytes.
    pub raw: Vec<u8>,
}

impl Reject {
    pub fn new(spot: String, format: Format, reason: Reason, message: &str, raw: &[u8]) -> Self {
        let raw = raw[..raw.len().min(RAW_BYTES)].into();
        Self { spot, format, reason, message: excerpt(message, RAW_BYTES), raw }
    }
}

pub type Rejects = Latest<Reject, 20>;
/// Each has a level and a text.
pub type Messages = Latest<(&'static str, String), 20>;

#[derive(Default)]
pub struct Inbox {
    /// The latest, less its samples.
    pub snapshot: Option<Snapshot>,
    pub progress: Option<Progress>,
    /// For each tick, each step's.
    pub samples: Latest<Vec<Samples>, 256>,
    pub rejects: Rejects,
    pub messages: Messages,
    pub ending: Option<Ending>,
}

impl Inbox {
    pub fn add_snapshot(&mut self, mut snapshot: Snapshot) {
        self.samples.push(std::mem::take(&mut snapshot.samples));
        self.snapshot = Some(snapshot);
    }

    pub fn add_message(&mut self, level: &'static str, message: &str) {
        self.messages.push((level, excerpt(message, 1000)));
    }
}

#[derive(Clone, Default)]
pub struct SharedInbox(Arc<Mutex<Inbox>>);

impl SharedInbox {
    pub fn lock(&self) -> MutexGuard<'_, Inbox> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Swaps the inbox for an empty one. This is the server's only access, so the job never waits for longer.
    pub fn take(&self) -> Inbox {
        std::mem::take(&mut self.lock())
    }
}
