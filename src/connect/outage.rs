//! How long a server that has gone away is waited for.

use crate::document::units::duration_text;
use crate::error::Result;
use crate::message::{Message, Setting, message};
use std::time::{Duration, Instant};

pub struct Outage {
    name: String,
    /// What messages call it.
    kind: &'static str,
    patience: Duration,
    since: Option<Instant>,
    warn: Box<dyn Fn(Message) + Send>,
}

impl Outage {
    pub fn new(name: &str, patience: Duration, warn: impl Fn(Message) + Send + 'static) -> Self {
        Self { name: name.into(), kind: "broker", patience, since: None, warn: Box::new(warn) }
    }

    pub fn of(self, kind: &'static str) -> Self {
        Self { kind, ..self }
    }

    pub fn time_left(&self) -> Duration {
        self.patience.saturating_sub(self.since.map_or(Duration::ZERO, |since| since.elapsed()))
    }

    pub fn warn(&self, message: impl Into<Message>) {
        (self.warn)(message!(&self.name, ": ", message));
    }

    /// Notes that it is still away. Warns the first time, and fails once that has lasted too long.
    pub fn note_failure(&mut self, cause: &str) -> Result<()> {
        let (is_new, patience) = (self.since.is_none(), duration_text(self.patience.as_micros() as i64));
        if self.since.get_or_insert_with(Instant::now).elapsed() >= self.patience {
            return Err(message!(&self.name, ": {cause}; gave up after {patience} (", Setting::RetryFor, ")").into());
        }
        if is_new {
            self.warn(format!("{cause}; trying again for up to {patience}"));
        }
        Ok(())
    }

    pub fn end(&mut self) {
        if self.since.take().is_some() {
            self.warn(format!("the {} is back", self.kind));
        }
    }
}
