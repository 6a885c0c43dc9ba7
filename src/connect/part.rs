//! The name and format of one file or stream of an input.

use crate::document::{Builder, Kind, Value};
use crate::format::Format;
use serde::{Deserialize, Serialize};
use std::sync::{Arc, OnceLock};

/// One file or stream of an input.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(from = "(String, Format)", into = "(String, Format)")]
pub struct Part {
    pub name: String,
    pub format: Format,
    origin: Builder,
    pub(super) damage: Arc<OnceLock<String>>,
}

/// The object that `$file` is read from.
pub fn origin(name: &str) -> Builder {
    let mut origin = Builder::default();
    origin.open(b"", Kind::Object);
    origin.leaf(b"$file", Value::text(name));
    origin.close();
    origin
}

impl From<(String, Format)> for Part {
    fn from((name, format): (String, Format)) -> Self {
        Self::new(name, format)
    }
}

impl From<Part> for (String, Format) {
    fn from(part: Part) -> Self {
        (part.name, part.format)
    }
}

impl Part {
    pub fn new(name: String, format: Format) -> Self {
        Self { origin: origin(&name), name, format, damage: Arc::default() }
    }

    /// Once its bytes have ended: why that was too soon, as when its compression is cut off or corrupt.
    pub fn damage(&self) -> Option<&str> {
        self.damage.get().map(String::as_str)
    }

    pub fn origin(&self) -> Value<'_> {
        self.origin.value()
    }
}
