//! Seeded streams of documents. A new kind of stream is one file with a [`StreamKind`], listed in [`KINDS`].

mod clickstream;
mod draft;
mod events;
pub mod nexmark;
mod taxi;
mod timeline;
mod visitors;
mod world;
mod writer;

pub use events::EVENTS;
pub use timeline::{REPEAT_WINDOW_MS, most_duplicates};
pub use visitors::VISITORS;

use crate::error::{Error, Result};
use crate::format::Format;
use draft::Draft;
use std::io::Write;
use std::time::{Duration, Instant};
use timeline::{Moment, Timeline};
use writer::Writer;

pub static KINDS: [&StreamKind; 6] =
    [&EVENTS, &VISITORS, &clickstream::CLICKS, &clickstream::USERS, &taxi::TAXI, &nexmark::MIXED];
/// As many as a minute of `users` has.
pub const USUAL_USERS: u64 = 1_200;

/// How much a thread renders at a time, going by the size of a typical document and its padding.
const BATCH_BYTES: usize = 2 << 20;
const TYPICAL_DOCUMENT_BYTES: usize = 512;
/// A paced stream wakes no more often than this, and then writes all that is due.
const SHORTEST_SLEEP: Duration = Duration::from_micros(500);

#[derive(Debug)]
pub struct StreamKind {
    pub name: &'static str,
    pub help: &'static str,
    /// The name of a document's element in XML.
    record: &'static str,
    /// Every leaf that a document may have, since CSV names them before the first.
    columns: &'static [&'static str],
    rate_per_s: f64,
    duplicate_ratio: f64,
    match_ratio: f64,
    disorder_ms: i64,
    /// Whether it has the timeline's document of this number. Kinds of one name share a timeline.
    has: fn(u64) -> bool,
    /// Adds the document's fields.
    fill: fn(&mut Draft, &Settings, Moment),
}

/// All that decides which documents a stream has.
#[derive(Debug, Clone)]
pub struct Settings {
    pub kind: &'static StreamKind,
    pub seed: u64,
    pub count: u64,
    pub start_ms: i64,
    /// Documents in a second of event time.
    pub rate_per_s: f64,
    pub disorder_ms: i64,
    pub duplicate_ratio: f64,
    pub match_ratio: f64,
    /// The exponent of the power law that keys are drawn by; 0 is uniform.
    pub skew: f64,
    pub venues: u64,
    /// How many users click, or drive a cab.
    pub users: u64,
    /// How many event messages there are to refer to.
    pub messages: u64,
    pub padding_bytes: usize,
}

impl Settings {
    pub fn new(kind: &'static StreamKind, count: u64) -> Self {
        Self {
            kind,
            seed: 1,
            count,
            start_ms: 1_790_000_000_000,
            rate_per_s: kind.rate_per_s,
            disorder_ms: kind.disorder_ms,
            duplicate_ratio: kind.duplicate_ratio,
            match_ratio: kind.match_ratio,
            skew: 0.0,
            venues: 2_000,
            users: USUAL_USERS,
            messages: ((count as f64 * EVENTS.rate_per_s / VISITORS.rate_per_s) as u64).max(1),
            padding_bytes: 0,
        }
    }
}

/// How a stream is written. The documents do not depend on it.
#[derive(Debug, Clone, Copy)]
pub struct Delivery {
    pub format: Format,
    pub delimiter: u8,
    /// Documents in a second of real time.
    pub pace_per_s: Option<f64>,
}

impl Delivery {
    pub const NDJSON: Self = Self { format: Format::Json, delimiter: b',', pace_per_s: None };
}

pub fn write(settings: &Settings, delivery: Delivery, output: &mut dyn Write) -> Result<()> {
    let mut send = |bytes: &[u8]| {
        output.write_all(bytes).and_then(|()| output.flush()).map_err(|error| Error::io("cannot write", &error))
    };
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8));
    let mut writers = (0..cores).map(|_| Writer::new(settings, delivery)).collect::<Result<Vec<_>>>()?;
    let batch = (BATCH_BYTES / (TYPICAL_DOCUMENT_BYTES + settings.padding_bytes)).max(1);
    send(&writers[0].opening())?;
    let (mut timeline, mut moments) = (Timeline::new(settings), Vec::new());
    let (started, mut sent) = (Instant::now(), 0);
    while sent < settings.count {
        let due = delivery.pace_per_s.map_or(u64::MAX, |pace_per_s| wait_for_due(started, pace_per_s, sent));
        let taken = (due.min(settings.count) - sent).min((batch * cores) as u64);
        moments.clear();
        moments.extend(timeline.by_ref().take(taken as usize).filter(|moment| (settings.kind.has)(moment.original)));
        render(&mut writers, moments.chunks(batch))?;
        writers.iter().take(moments.len().div_ceil(batch)).try_for_each(|writer| send(&writer.bytes))?;
        sent += taken;
    }
    send(&writers[0].closing())
}

/// Gives each writer a batch; the first is rendered on this thread, so a paced stream starts no others.
fn render<'m>(writers: &mut [Writer], batches: impl Iterator<Item = &'m [Moment]>) -> Result<()> {
    std::thread::scope(|scope| {
        let mut work = writers.iter_mut().zip(batches);
        let own = work.next();
        let helpers: Vec<_> = work
            .map(|(writer, moments)| std::thread::Builder::new().spawn_scoped(scope, || writer.render(moments)))
            .collect();
        own.map_or(Ok(()), |(writer, moments)| writer.render(moments))?;
        helpers.into_iter().try_for_each(|helper| {
            let helper = helper.map_err(|error| Error::io("cannot start a thread", &error))?;
            helper.join().unwrap_or_else(|_| Err(Error::new("a thread failed")))
        })
    })
}

/// Sleeps until more than `sent` documents are due, and returns how many are. The first is due at once.
fn wait_for_due(started: Instant, pace_per_s: f64, sent: u64) -> u64 {
    let early_s = sent as f64 / pace_per_s - started.elapsed().as_secs_f64();
    if let Ok(early) = Duration::try_from_secs_f64(early_s) {
        std::thread::sleep(early.max(SHORTEST_SLEEP));
    }
    ((started.elapsed().as_secs_f64() * pace_per_s) as u64).max(sent).saturating_add(1)
}
