//! Invalidates cached lookups: a change stream says which keys and documents have changed, and when.

use super::reply;
use crate::connect::mongo::Server;
use crate::document::equality::{self, Case};
use crate::expr::{Path, Scope};
use crate::format::bson::unpack;
use bson::RawDocumentBuf;
use foldhash::HashMap;
use mongodb::options::ReadPreference;
use mongodb::sync::ChangeStream;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// With more changes than this to remember, the whole cache is given up instead.
const MAX_CHANGES: usize = 100_000;

#[derive(Default)]
struct Log {
    /// When each key's hash or document's tag was last heard to change.
    changed: HashMap<u64, Instant>,
    /// Nothing that was fetched before this is trusted.
    void_before: Option<Instant>,
    /// When the change stream last answered; `None` where there is none.
    confirmed: Option<Instant>,
    is_closed: bool,
}

/// The thread that listens to the change stream, until this is dropped.
pub(super) struct Watch {
    pub changes: Arc<Changes>,
    thread: Option<JoinHandle<()>>,
}

impl Watch {
    /// Starts watching, if the server can be watched.
    pub fn start(server: &Server, key: Path) -> Self {
        let (changes, mut thread) = (Arc::new(Changes::default()), None);
        // A secondary may answer with what a change has already replaced, and no later change would undo that.
        let primary = ReadPreference::Primary.into();
        let reads_primary = server.collection.selection_criteria().is_none_or(|criteria| *criteria == primary);
        if reads_primary && let Ok(stream) = server.watch(None) {
            let (server, changes) = (server.clone(), changes.clone());
            let listen = move || listen(&server, stream, &key, &changes);
            // If no thread can be had, nothing is confirmed, and entries expire by their age alone.
            thread = std::thread::Builder::new().name("watch".into()).spawn(listen).ok();
        }
        Self { changes, thread }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.changes.log().is_closed = true;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

#[derive(Default)]
pub(super) struct Changes(Mutex<Log>);

impl Changes {
    fn log(&self) -> MutexGuard<'_, Log> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn memory_bytes(&self) -> usize {
        32 * self.log().changed.len()
    }

    /// Whether something fetched at `fetched`, which these keys and documents make up, is still good.
    pub fn leave_fresh(&self, mut parts: impl Iterator<Item = u64>, fetched: Instant, refresh: Duration) -> bool {
        let log = self.log();
        let known_good = log.confirmed.map_or(fetched, |confirmed| confirmed.max(fetched));
        known_good.elapsed() < refresh
            && log.void_before.is_none_or(|void_before| void_before < fetched)
            && (log.changed.is_empty()
                || parts.all(|part| log.changed.get(&part).is_none_or(|changed| *changed < fetched)))
    }

    fn void(&self) {
        let mut log = self.log();
        (log.void_before, log.changed) = (Some(Instant::now()), HashMap::default());
    }

    fn note(&self, event: &RawDocumentBuf, key: &Path) {
        let Ok(id) = event.get_document("documentKey") else { return self.void() };
        if self.log().changed.len() >= MAX_CHANGES {
            return self.void();
        }
        // The document's old key is unknown, so its tag invalidates that entry. Its new key invalidates a cached miss.
        let mut parts = vec![reply::tag(id)];
        if let Ok(document) = event.get_document("fullDocument") {
            let Some(document) = unpack(document.as_bytes()) else { return self.void() };
            key.resolve(&Scope { document: document.value(), ..Scope::EMPTY })
                .value()
                .each_item(|item| parts.push(equality::hash(item, Case::Exact)));
        }
        let now = Instant::now();
        self.log().changed.extend(parts.into_iter().map(|part| (part, now)));
    }
}

fn listen(server: &Server, first: ChangeStream<RawDocumentBuf>, key: &Path, changes: &Changes) {
    let mut stream = Some(first);
    while !changes.log().is_closed {
        match stream.as_mut().filter(|stream| stream.is_alive()).map(ChangeStream::next_if_any) {
            Some(Ok(Some(event))) => changes.note(&event, key),
            Some(Ok(None)) => changes.log().confirmed = Some(Instant::now()),
            Some(Err(_)) | None => {
                std::thread::sleep(Duration::from_millis(200));
                stream = server.watch(None).ok();
                // Whatever changed while nobody watched is unknown.
                changes.void();
            }
        }
    }
}
