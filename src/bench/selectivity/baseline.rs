//! The job without dissection: build every document's tree, join by time and place, and only then filter the pairs.
//!
//! It is meant to be what a careful programmer would write with a JSON library: it streams, indexes and expires.

use super::index::{Position, Window};
use super::{DEDUP_RADIUS_M, DEDUP_WINDOW_MS, LATENESS_MS};
use crate::error::{Error, Result};
use foldhash::HashMap;
use serde_json::{Value, json};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::Path;

/// How many events pass between sweeps of the duplicate test's memory.
const SWEEP_EVERY: usize = 1024;

#[derive(Debug, Default)]
pub struct Outcome {
    /// Pairs that are near in time and place.
    pub pairs: u64,
    /// Those whose event is no duplicate.
    pub fresh_pairs: u64,
    /// Those whose pattern matches too, as NDJSON.
    pub rows: Vec<u8>,
    /// Which events and visitors were held when the most were.
    peak: [Range<usize>; 2],
}

struct Event {
    tree: Value,
    is_duplicate: bool,
}

impl Outcome {
    fn filter(&mut self, event: &Event, visitor: &Value) {
        self.pairs += 1;
        if event.is_duplicate {
            return;
        }
        self.fresh_pairs += 1;
        if accepts(&event.tree["Target"], &visitor["Profile"]) {
            let (topic, name) = (&event.tree["Title"]["Topic"], &visitor["Profile"]["Name"]);
            let row = json!({"event": event.tree["Message"], "topic": topic, "visitor": visitor["Id"], "name": name});
            // Writing to memory cannot fail.
            let _ = serde_json::to_writer(&mut self.rows, &row);
            self.rows.push(b'\n');
        }
    }

    /// Reads the trees that were held at the peak again, so that weighing them is no part of the timed run.
    pub fn peak_state_bytes(&self, paths: [&Path; 2]) -> Result<u64> {
        let mut bytes = 0;
        for (path, held) in paths.into_iter().zip(&self.peak) {
            let mut input = Trees::open(path)?;
            for _ in 0..held.start {
                input.lines.skip_until(b'\n').map_err(|error| Error::io(path.display(), &error))?;
            }
            for _ in held.clone() {
                bytes += input.next()?.map_or(0, |tree| size_of::<Value>() + heap_bytes(&tree));
            }
        }
        Ok(bytes as u64)
    }
}

struct Trees<'p> {
    path: &'p Path,
    lines: BufReader<File>,
    line: String,
    /// Past all times once the input has ended.
    watermark_ms: i64,
}

impl<'p> Trees<'p> {
    fn open(path: &'p Path) -> Result<Self> {
        let file = File::open(path).map_err(|error| Error::io(path.display(), &error))?;
        Ok(Self { path, lines: BufReader::with_capacity(256 << 10, file), line: String::new(), watermark_ms: i64::MIN })
    }

    fn next(&mut self) -> Result<Option<Value>> {
        self.line.clear();
        if self.lines.read_line(&mut self.line).map_err(|error| Error::io(self.path.display(), &error))? == 0 {
            self.watermark_ms = i64::MAX;
            return Ok(None);
        }
        serde_json::from_str(&self.line).map(Some).map_err(|error| format!("{}: {error}", self.path.display()).into())
    }

    fn locate(&mut self, time: &Value, place: &Value) -> Result<Position> {
        let time = time.as_str().and_then(|text| text.parse::<jiff::Timestamp>().ok());
        let (Some(time), Some(lat), Some(lon)) = (time, place["lat"].as_f64(), place["lon"].as_f64()) else {
            return Err(format!("{}: a document has no time or place", self.path.display()).into());
        };
        self.watermark_ms = self.watermark_ms.max(time.as_millisecond() - LATENESS_MS);
        Ok(Position { time_ms: time.as_millisecond(), lat, lon })
    }
}

/// `paths` are the events and the visitors, as NDJSON.
pub fn run(paths: [&Path; 2]) -> Result<Outcome> {
    let (mut event_input, mut visitor_input) = (Trees::open(paths[0])?, Trees::open(paths[1])?);
    let (mut events, mut visitors) = (Window::<Event>::new(), Window::<Value>::new());
    let (mut originals, mut outcome) = (HashMap::<String, Vec<Position>>::default(), Outcome::default());
    while event_input.watermark_ms.min(visitor_input.watermark_ms) < i64::MAX {
        if event_input.watermark_ms <= visitor_input.watermark_ms {
            let Some(tree) = event_input.next()? else { continue };
            let position = event_input.locate(&tree["Title"]["Time"], &tree["Title"]["Location"])?;
            // The verdict depends on the input's order, so it is reached now, but only a joined pair is dropped by it.
            let earlier = originals.entry(tree["Id"].as_str().unwrap_or_default().into()).or_default();
            let is_duplicate = earlier.iter().any(|other| other.is_within(position, DEDUP_WINDOW_MS, DEDUP_RADIUS_M));
            earlier.extend((!is_duplicate).then_some(position));
            let event = Event { tree, is_duplicate };
            visitors.each_near(position, |visitor| outcome.filter(&event, visitor));
            events.insert(position, event);
            if events.held().end.is_multiple_of(SWEEP_EVERY) {
                let oldest_ms = event_input.watermark_ms - DEDUP_WINDOW_MS;
                originals.retain(|_, earlier| earlier.iter().any(|other| other.time_ms >= oldest_ms));
            }
        } else {
            let Some(tree) = visitor_input.next()? else { continue };
            let position = visitor_input.locate(&tree["Time"], &tree["Current"]["Location"])?;
            events.each_near(position, |event| outcome.filter(event, &tree));
            visitors.insert(position, tree);
        }
        events.expire(visitor_input.watermark_ms);
        visitors.expire(event_input.watermark_ms);
        if events.held().len() + visitors.held().len() > outcome.peak.iter().map(Range::len).sum() {
            outcome.peak = [events.held(), visitors.held()];
        }
    }
    Ok(outcome)
}

/// The kinds of pattern that generated events have.
fn accepts(pattern: &Value, subject: &Value) -> bool {
    match pattern {
        Value::Array(choices) => choices.iter().any(|choice| accepts(choice, subject)),
        Value::Object(leaves) => leaves.iter().all(|(name, leaf)| match (name.as_str(), subject.as_f64()) {
            ("min", Some(number)) => leaf.as_f64().is_some_and(|least| least <= number),
            ("max", Some(number)) => leaf.as_f64().is_some_and(|most| number <= most),
            _ => accepts(leaf, &subject[name]),
        }),
        _ => pattern == subject,
    }
}

/// A lower bound: it leaves out spare capacity, hash tables and the allocator's own overhead.
fn heap_bytes(tree: &Value) -> usize {
    match tree {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(|item| size_of::<Value>() + heap_bytes(item)).sum(),
        Value::Object(members) => {
            members.iter().map(|(name, member)| size_of::<(String, Value)>() + name.len() + heap_bytes(member)).sum()
        }
        _ => 0,
    }
}
