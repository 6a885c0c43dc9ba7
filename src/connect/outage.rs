//! How long a server that has gone away is waited for.

use crate::document::units::duration_text;
use crate::error::Result;
use crate::message::{Message, Setting, message};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

/// Those of this process. A watcher must see them while the job itself is waiting.
static ABSENCES: Mutex<Vec<Weak<Absence>>> = Mutex::new(Vec::new());

/// A server's failure to answer, which lasts until it is dropped.
pub struct Absence {
    name: String,
    pub since: Instant,
    pub cause: String,
}

impl Absence {
    pub fn begin(name: &str, cause: &str) -> Arc<Self> {
        let absence = Arc::new(Self { name: name.into(), since: Instant::now(), cause: cause.into() });
        let mut all = ABSENCES.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&absence));
        absence
    }

    /// The longest that the address of this name has at present.
    pub fn of(name: &str) -> Option<Arc<Self>> {
        let all = ABSENCES.lock().unwrap_or_else(PoisonError::into_inner);
        all.iter().filter_map(Weak::upgrade).find(|absence| absence.name == name)
    }
}

pub struct Outage {
    name: String,
    /// What messages call it.
    kind: &'static str,
    patience: Duration,
    absence: Option<Arc<Absence>>,
    warn: Box<dyn Fn(Message) + Send>,
}

impl Outage {
    pub fn new(name: &str, patience: Duration, warn: impl Fn(Message) + Send + 'static) -> Self {
        Self { name: name.into(), kind: "broker", patience, absence: None, warn: Box::new(warn) }
    }

    pub fn of(self, kind: &'static str) -> Self {
        Self { kind, ..self }
    }

    pub fn time_left(&self) -> Duration {
        self.patience.saturating_sub(self.absence.as_ref().map_or(Duration::ZERO, |absence| absence.since.elapsed()))
    }

    pub fn warn(&self, message: impl Into<Message>) {
        (self.warn)(message!(&self.name, ": ", message));
    }

    /// Notes that it is still away. Warns the first time, and fails once that has lasted too long.
    pub fn note_failure(&mut self, cause: &str) -> Result<()> {
        let (is_new, patience) = (self.absence.is_none(), duration_text(self.patience.as_micros() as i64));
        if self.absence.get_or_insert_with(|| Absence::begin(&self.name, cause)).since.elapsed() >= self.patience {
            return Err(message!(&self.name, ": {cause}; gave up after {patience} (", Setting::RetryFor, ")").into());
        }
        if is_new {
            self.warn(format!("{cause}; trying again for up to {patience}"));
        }
        Ok(())
    }

    pub fn end(&mut self) {
        if self.absence.take().is_some() {
            self.warn(format!("the {} is back", self.kind));
        }
    }
}
