//! Debezium's change events: the row that each leaves, or the one that it deletes.

use crate::document::number::to_f64;
use crate::document::{Builder, Kind, Value};
use crate::format::{Found, json};
use crate::message::{Message, Setting, message};

pub(super) struct Event<'e> {
    pub row: Found<'e>,
    pub is_deletion: bool,
    /// When the database made the change.
    pub time_us: Option<i64>,
}

/// What an event or a key holds, whether or not its schema is beside that.
pub(super) fn payload(value: Value) -> Value {
    let is_wrapped = [&b"schema"[..], b"payload"].iter().all(|name| value.get(name).kind != Kind::Missing);
    if is_wrapped { value.get(b"payload") } else { value }
}

/// Shows `take` the event that a document is, unless that says nothing of any row. Its envelope is the row's `$parent`.
pub(super) fn open<T>(found: &Found, take: impl FnOnce(Event) -> T) -> Result<Option<T>, Message> {
    let envelope = payload(found.value);
    let (field, is_deletion) = match envelope.get(b"op").data {
        // The tombstone that follows a deletion, and a message of the application's own.
        _ if envelope.is_null() => return Ok(None),
        b"m" => return Ok(None),
        b"c" | b"r" | b"u" => ("after", false),
        b"d" => ("before", true),
        b"t" => return Err("the table was truncated, which does not say which keys have ended".into()),
        _ => {
            return Err(message!(
                "it has no op of c, r, u or d, so it is no event for ",
                Setting::Cdc.with("debezium")
            ));
        }
    };
    let row = envelope.get(field.as_bytes());
    // The connector for MongoDB writes a document as text.
    let parsed = (row.kind == Kind::Text).then(|| json::unpack(row.data)).flatten();
    let row = parsed.as_ref().map_or(row, |parsed| parsed.0.value());
    if !row.is_object() {
        return Err(message!("the event has no row in {field}"));
    }
    let mut parents = Builder::default();
    parents.open(b"", Kind::Array);
    parents.leaf(b"", envelope);
    parents.close();
    let time_ms = to_f64(envelope.get(b"source").get(b"ts_ms")).or(to_f64(envelope.get(b"ts_ms")));
    let time = time_ms.and_then(|time_ms| jiff::Timestamp::from_millisecond(time_ms as i64).ok());
    let row = Found { value: row, parents: parents.value(), range: found.range.clone(), reached: None, ..*found };
    Ok(Some(take(Event { row, is_deletion, time_us: time.map(jiff::Timestamp::as_microsecond) })))
}
