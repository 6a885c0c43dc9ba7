//! The latest rejected documents and refused rows. Each reason has its own, so that a flood of one hides no other.

use super::cells::excerpt;
use super::latest::Latest;
use crate::format::{Format, Reason, bson, json, packed};
use serde_json::{Value, json};
use std::collections::BTreeMap;

const RAW_BYTES: usize = 400;
/// A binary document can be shown only if it is whole.
const BINARY_BYTES: usize = 4 << 10;

pub struct Reject {
    /// Where the document was read, or the output that refused the row.
    spot: String,
    format: Format,
    message: String,
    /// The document's first bytes.
    raw: Vec<u8>,
}

impl Reject {
    pub fn new(spot: String, format: Format, message: &str, raw: &[u8]) -> Self {
        let raw = raw[..raw.len().min(if format.is_text() { RAW_BYTES } else { BINARY_BYTES })].into();
        Self { spot, format, message: excerpt(message, RAW_BYTES), raw }
    }

    fn to_json(&self) -> Value {
        let as_json = || bson::unpack(&self.raw).map(|document| json::write::tree(document.value()).to_string());
        let document = match self.format {
            Format::Bson => as_json().unwrap_or_else(|| self.raw.escape_ascii().to_string()),
            Format::Parquet | Format::Arrow => packed::row_as_json(&self.raw),
            _ => String::from_utf8_lossy(&self.raw).split_whitespace().collect::<Vec<_>>().join(" "),
        };
        json!({ "spot": excerpt(&self.spot, 400), "message": self.message, "document": excerpt(&document, 300) })
    }
}

/// By reason, how many there have been, and the last few.
#[derive(Default)]
pub struct Rejects(BTreeMap<&'static str, (u64, Latest<Reject, 5>)>);

impl Rejects {
    pub fn push(&mut self, reason: Reason, reject: Reject) {
        let (count, latest) = self.0.entry(reason.name()).or_default();
        *count += 1;
        latest.push(reject);
    }

    pub fn add(&mut self, later: Self) {
        for (reason, (more, rejects)) in later.0 {
            let (count, latest) = self.0.entry(reason).or_default();
            *count += more;
            latest.add(rejects.0);
        }
    }

    /// The rarest reason comes first, since it is the easiest to miss.
    pub fn to_json(&self) -> Value {
        let mut reasons = Vec::from_iter(&self.0);
        reasons.sort_by_key(|reason| reason.1.0);
        Value::from_iter(reasons.into_iter().map(|(reason, (count, latest))| {
            json!({ "reason": reason, "count": count, "latest": Value::from_iter(latest.0.iter().rev().map(Reject::to_json)) })
        }))
    }
}
