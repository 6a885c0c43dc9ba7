//! Invalidates cached lookups: a change stream says which keys and documents have changed, and when.

use super::reply;
use super::spellings::Spellings;
use crate::connect::mongo::{ChangeStream, Event, Images, Server};
use crate::document::Datum;
use crate::document::equality::{self, Case};
use crate::error::Result;
use crate::expr::{Path, Scope};
use crate::format::bson::unpack;
use foldhash::HashMap;
use mongodb::options::ReadPreference;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// With more changes than this to remember, the whole cache is given up instead.
const MAX_CHANGES: usize = 100_000;

#[derive(Default)]
struct Log {
    /// When each key's hash or document's tag was last heard to change.
    changed: HashMap<u64, Instant>,
    /// The keys that have yet to be put in there. Only the run's own threads can hash them.
    new_keys: Vec<(Datum<'static>, Instant)>,
    /// Nothing that was fetched before this is trusted.
    void_before: Option<Instant>,
    /// When the change stream last answered; `None` where there is none.
    confirmed: Option<Instant>,
    /// When it was last opened again, with changes missed.
    reopened: Option<Instant>,
    /// How the changed documents spell the key.
    spellings: Spellings,
}

/// Listens to the change stream, until this is dropped.
pub(super) struct Watch {
    pub changes: Arc<Changes>,
    task: Option<tokio::task::AbortHandle>,
}

impl Watch {
    /// Starts watching, if the server can be watched.
    pub async fn start(server: &Server, key: Path) -> Result<Self> {
        let (changes, mut task) = (Arc::new(Changes::default()), None);
        // A secondary may answer with what a change has already replaced, and no later change would undo that.
        let primary = ReadPreference::Primary.into();
        let reads_primary = server.collection.selection_criteria().is_none_or(|criteria| *criteria == primary);
        if reads_primary && let Ok(stream) = ChangeStream::open(server, None, Images::Current).await {
            task = Some(server.spawn(listen(server.clone(), stream, key, changes.clone()))?);
        }
        Ok(Self { changes, task })
    }

    /// Whether there may have been changes since `time` that it has not seen, and that cannot wait any longer.
    pub fn has_missed(&self, time: Instant, refresh: Duration) -> bool {
        self.changes.log().reopened > Some(time) || (self.task.is_none() && time.elapsed() >= refresh)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.task.iter().for_each(tokio::task::AbortHandle::abort);
    }
}

#[derive(Default)]
pub(super) struct Changes(Mutex<Log>);

impl Changes {
    fn log(&self) -> MutexGuard<'_, Log> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn memory_bytes(&self) -> usize {
        let log = self.log();
        32 * log.changed.len() + 64 * log.new_keys.len()
    }

    /// Whether something fetched at `fetched`, which these keys and documents make up, is still good.
    pub fn leave_fresh(&self, mut parts: impl Iterator<Item = u64>, fetched: Instant, refresh: Duration) -> bool {
        let mut log = self.log();
        for (key, changed) in std::mem::take(&mut log.new_keys) {
            key.value().each_item(|item| _ = log.changed.insert(equality::hash(item, Case::Exact), changed));
        }
        let known_good = log.confirmed.map_or(fetched, |confirmed| confirmed.max(fetched));
        known_good.elapsed() < refresh
            && log.void_before.is_none_or(|void_before| void_before < fetched)
            && (log.changed.is_empty()
                || parts.all(|part| log.changed.get(&part).is_none_or(|changed| *changed < fetched)))
    }

    pub fn spellings(&self) -> Spellings {
        self.log().spellings.clone()
    }

    fn note(&self, event: &Event, key: &Path) {
        let document = event.document().map(|document| unpack(document.as_bytes()));
        let (mut log, now) = (self.log(), Instant::now());
        if let Some(Some(document)) = &document {
            log.spellings.learn(document.value(), &key.names().collect::<Vec<_>>());
            // Its new key invalidates a cached miss.
            log.new_keys.push((key.resolve(&Scope { document: document.value(), ..Scope::EMPTY }).into_owned(), now));
        }
        match event.key() {
            // Its old key is unknown, so its tag invalidates that entry.
            Some(id) if !matches!(document, Some(None)) && log.changed.len() + log.new_keys.len() < MAX_CHANGES => {
                log.changed.insert(reply::tag(id), now);
            }
            _ => log.void(),
        }
    }
}

impl Log {
    fn void(&mut self) {
        (self.void_before, self.changed, self.new_keys) = (Some(Instant::now()), HashMap::default(), Vec::new());
    }
}

async fn listen(server: Server, mut stream: ChangeStream, key: Path, changes: Arc<Changes>) {
    loop {
        stream.events.drain(..).for_each(|event| changes.note(&event, &key));
        match stream.fetch().await {
            Ok(()) if stream.events.is_empty() => changes.log().confirmed = Some(Instant::now()),
            Ok(()) => {}
            Err(_) => {
                changes.log().void();
                stream = reopen(&server).await;
                // Whatever changed while nobody watched is unknown.
                let mut log = changes.log();
                log.void();
                log.reopened = log.void_before;
            }
        }
    }
}

async fn reopen(server: &Server) -> ChangeStream {
    loop {
        tokio::time::sleep(Duration::from_millis(200)).await;
        if let Ok(stream) = ChangeStream::open(server, None, Images::Current).await {
            return stream;
        }
    }
}
