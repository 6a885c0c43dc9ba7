//! Tells of what did not become a row: warnings, `--rejects` and `--duplicates`.

use super::reader::Stretch;
use super::unreadable::Examples;
use super::watch::Snapshot;
use super::{Progress, Stats};
use crate::connect::{Appears, OutputFile, Part, Resuming};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::format::{Fault, Format, Reason};
use crate::message::{Message, Setting};
use crate::spec::Spec;
use crate::state::{Tape, keep};
use base64::Engine;
use serde::{Deserialize, Serialize};

use serde_json::{Map, Value};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{BufWriter, Write};
use std::sync::Arc;

/// How many documents of one input and reason are named, before only counts are.
const NAMED: u64 = 5;

/// Hears how a run is going.
pub trait Observer {
    /// `message` has no control characters.
    fn warning(&mut self, message: &str);

    fn note(&mut self, message: &str) {
        self.warning(message);
    }

    fn progress(&mut self, _progress: &Progress) {}

    /// Whether it wants a [`Snapshot`] at every tick.
    fn watches(&self) -> bool {
        false
    }

    fn snapshot(&mut self, _snapshot: Snapshot) {}

    /// Hears of every rejected or late document.
    fn rejected(&mut self, _spot: &Locator, _reason: Reason, _message: &str, _raw: &[u8]) {}

    /// Called however the run ends.
    fn counted(&mut self, _stats: &Stats) {}
}

impl<F: FnMut(&str)> Observer for F {
    fn warning(&mut self, message: &str) {
        self(message);
    }
}

/// A document's place in an input.
#[derive(Clone, Serialize, Deserialize)]
pub struct Locator {
    pub part: Arc<Part>,
    /// A line; in BSON a byte offset; from a broker, the message's offset or number.
    pub position: u64,
    /// From a broker, the message's partition, if it has one.
    pub message: Option<Option<u32>>,
}

impl Locator {
    pub fn at(part: Arc<Part>, position: u64) -> Self {
        Self { part, position, message: None }
    }

    pub fn new(stretch: &mut Stretch, at: usize) -> Self {
        match stretch.message(at) {
            Some(message) => {
                Self { part: stretch.part.clone(), position: message.offset, message: Some(message.partition) }
            }
            None => Self::at(stretch.part.clone(), stretch.position(at)),
        }
    }

    fn to_json(&self) -> Map<String, Value> {
        let unit = if self.part.format == Format::Bson || self.message.is_some() { "offset" } else { "line" };
        let partition = self.message.flatten().map(|partition| ("partition".into(), partition.into()));
        [("input".into(), self.part.name.clone().into())]
            .into_iter()
            .chain(partition)
            .chain([(unit.into(), self.position.into())])
            .collect()
    }
}

impl std::fmt::Display for Locator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { part, position, .. } = self;
        match self.message {
            Some(Some(partition)) => write!(f, "{}:partition {partition}, offset {position}", part.name),
            Some(None) => write!(f, "{}:message {position}", part.name),
            None => write!(f, "{}:{}{position}", part.name, if part.format == Format::Bson { "byte " } else { "" }),
        }
    }
}

/// Writes how far a file has got, or takes it back there.
pub(super) fn keep_extent(file: Option<&mut OutputFile>, tape: &mut Tape, resuming: Resuming) -> Result<()> {
    match file {
        Some(file) if tape.is_reading() => tape.pass(None)?.map_or(Ok(()), |extent| file.resume(extent, resuming)),
        file => tape.pass(file.map(OutputFile::extent).transpose()?.flatten()).map(drop),
    }
}

/// An NDJSON file of documents.
struct Ledger(BufWriter<OutputFile>);

impl Ledger {
    fn create(path: Option<&std::path::Path>) -> Result<Option<Self>> {
        path.map(|path| OutputFile::create(path, Appears::AsWritten).map(|file| Self(BufWriter::new(file)))).transpose()
    }

    fn write(
        &mut self,
        locator: &Locator,
        fields: impl IntoIterator<Item = (&'static str, Value)>,
        raw: &[u8],
    ) -> Result<()> {
        let mut entry = locator.to_json();
        entry.extend(fields.into_iter().map(|(name, value)| (name.into(), value)));
        match str::from_utf8(raw) {
            Ok(text) if locator.part.format != Format::Bson => entry.insert("raw".into(), text.into()),
            _ => entry.insert("raw_base64".into(), base64::prelude::BASE64_STANDARD.encode(raw).into()),
        };
        writeln!(self.0, "{}", Value::Object(entry)).map_err(|error| Error::new(error.to_string()))
    }

    fn flush(&mut self) -> Result<()> {
        self.0.flush().map_err(|error| Error::new(error.to_string()))
    }

    fn finish(self) -> Result<()> {
        self.0.into_inner().map_err(|error| Error::new(error.error().to_string()))?.finish()
    }
}

/// What a report remembers from one run to the next.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Recollection {
    /// How many documents of each input were dropped for each reason.
    pub(super) tallies: BTreeMap<(usize, Cow<'static, str>), u64>,
    /// The faults that one of several inputs of the same bytes has told, with who told it and how many have met it.
    told: BTreeMap<(String, Option<u32>, u64), (usize, usize)>,
    pub peak_state_bytes: usize,
}

pub struct Report<'r> {
    pub observer: &'r mut dyn Observer,
    job: &'r Spec,
    rejects: Option<Ledger>,
    duplicates: Option<Ledger>,
    pub past: Recollection,
    pub(super) examples: Examples,
    /// How many inputs read the same bytes, at most.
    readers: usize,
    notes: u64,
    pub(super) is_silent: bool,
}

/// Text from a document must not be able to steer a terminal.
pub fn printable(text: &str) -> String {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

impl<'r> Report<'r> {
    pub fn new(job: &'r Spec, observer: &'r mut dyn Observer) -> Result<Self> {
        let (rejects, duplicates) =
            (Ledger::create(job.rejects.as_deref())?, Ledger::create(job.duplicates.as_deref())?);
        Ok(Self {
            observer,
            job,
            rejects,
            duplicates,
            past: Recollection::default(),
            examples: Examples::default(),
            readers: 1,
            is_silent: false,
            notes: 0,
        })
    }

    /// Says how many inputs read the same bytes, so that each fault is told once.
    pub fn expect_repeats(&mut self, readers: usize) {
        self.readers = readers;
    }

    pub fn note_state(&mut self, bytes: usize) {
        self.past.peak_state_bytes = self.past.peak_state_bytes.max(bytes);
    }

    /// Whether a count of rejected documents is not enough.
    pub fn needs_each_reject(&self) -> bool {
        self.rejects.is_some() || self.job.tuning.strict
    }

    pub fn warn(&mut self, message: impl Into<Message>) {
        if !self.is_silent {
            self.observer.warning(&printable(&self.job.wording.word(message)));
        }
    }

    /// A folder of like files would give the same note for each, so there is a limit.
    pub fn note(&mut self, message: impl Into<Message>) {
        self.notes += 1;
        if self.notes <= 2 * NAMED && !self.is_silent {
            self.observer.note(&printable(&self.job.wording.word(message)));
        }
    }

    /// Counts `more` under a heading, and returns how many there were before.
    pub fn tally(&mut self, input: usize, heading: impl Into<Cow<'static, str>>, more: u64) -> u64 {
        let tally = self.past.tallies.entry((input, heading.into())).or_default();
        std::mem::replace(tally, *tally + more)
    }

    pub fn off_globe(&mut self, input: usize, count: usize, first: impl FnOnce() -> Locator) {
        if count > 0 && self.tally(input, "off the globe", count as u64) == 0 {
            self.warn(&format!("{}: a place beyond ±90 latitude, or -180 to 360 longitude, counts as missing; if many are, the axes may be swapped", first()));
        }
    }

    pub fn saves_duplicates(&self) -> bool {
        self.duplicates.is_some()
    }

    pub fn duplicate(&mut self, locator: &Locator, raw: &[u8], of: &Locator) -> Result<()> {
        let elsewhere = (locator.part.name != of.part.name).then(|| ("of_input", of.part.name.clone().into()));
        let elsewhere =
            elsewhere.into_iter().chain(of.message.flatten().map(|partition| ("of_partition", partition.into())));
        self.duplicates.as_mut().map_or(Ok(()), |ledger| {
            ledger.write(locator, [("of", of.position.into())].into_iter().chain(elsewhere), raw)
        })
    }

    /// A rejected or late document. Fails if the run cannot or may not go on.
    pub fn reject(&mut self, input: usize, locator: &Locator, fault: &Fault, raw: &[u8]) -> Result<()> {
        let message = self.job.wording.word(&fault.message);
        if fault.fatal {
            return Err(Error::of(ErrorKind::Input, printable(&format!("{locator}: {message}"))));
        }
        if self.readers > 1 && matches!(fault.reason, Reason::Malformed | Reason::Limit) {
            let key = (locator.part.name.clone(), locator.message.flatten(), locator.position);
            if let Some((teller, met)) = self.past.told.remove(&key).filter(|told| told.0 != input) {
                self.past.told.extend((met + 1 < self.readers).then_some((key, (teller, met + 1))));
                return Ok(());
            }
            self.past.told.extend((self.past.told.len() < 1 << 16).then_some((key, (input, 1))));
        }
        self.observer.rejected(locator, fault.reason, &message, raw);
        if let Some(ledger) = &mut self.rejects {
            let fields = [("reason", fault.reason.name().into()), ("message", message.clone().into())];
            ledger.write(
                locator,
                fields.into_iter().chain(fault.truncated.then(|| ("truncated", true.into()))),
                raw,
            )?;
        }
        if self.job.tuning.strict {
            bail!(Rejected: printable(&format!("{locator}: {message}")), " (stopped by ", Setting::Strict, ")");
        }
        let count = self.tally(input, fault.reason.name(), 1) + 1;
        if count <= NAMED {
            self.warn(&format!("{locator}: {message}"));
        } else if count >= 1000 && 10u64.pow(count.ilog10()) == count {
            self.warn(&format!("{locator}: {message} ({count} like it so far)"));
        }
        Ok(())
    }

    /// Nothing that `work` reports is saved.
    pub fn without_ledgers<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let ledgers = (self.rejects.take(), self.duplicates.take());
        let outcome = work(self);
        (self.rejects, self.duplicates) = ledgers;
        outcome
    }

    /// Nor is it counted or shown.
    pub fn in_silence<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let tallies = self.past.tallies.clone();
        self.is_silent = true;
        let outcome = self.without_ledgers(work);
        (self.is_silent, self.past.tallies) = (false, tallies);
        outcome
    }

    pub fn ledgers(&mut self) -> impl Iterator<Item = &mut OutputFile> {
        self.rejects.iter_mut().chain(&mut self.duplicates).map(|ledger| ledger.0.get_mut())
    }

    pub fn files(&self) -> impl Iterator<Item = std::fs::File> {
        self.rejects.iter().chain(&self.duplicates).filter_map(|ledger| ledger.0.get_ref().handle())
    }

    pub fn keep(&mut self, tape: &mut Tape, resuming: Resuming) -> Result<()> {
        keep!(tape, self.past.tallies, self.past.told, self.past.peak_state_bytes);
        self.ledgers().try_for_each(|ledger| keep_extent(Some(ledger), tape, resuming))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.rejects.iter_mut().chain(&mut self.duplicates).try_for_each(Ledger::flush)
    }

    pub fn finish(mut self, stats: &Stats) -> Result<()> {
        self.warn_of_unreadable(true);
        for ((input, heading), count) in std::mem::take(&mut self.past.tallies) {
            let name = self.job.inputs[input].input.name();
            match &*heading {
                "off the globe" if count > 1 => self.warn(&format!("{name}: {count} places in all were off the globe")),
                "late" if count > NAMED => self.warn(&format!(
                    "{name}: {count} documents in all were late; without --lateness, any order is taken"
                )),
                "malformed" | "limit" | "time" | "place" if count > NAMED => {
                    self.warn(&format!("{name}: {count} documents in all were rejected ({heading})"))
                }
                _ => {}
            }
        }
        self.observer.counted(stats);
        self.rejects.into_iter().chain(self.duplicates).try_for_each(Ledger::finish)
    }
}
