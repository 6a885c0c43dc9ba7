//! Tells of what did not become a row: warnings, `--rejects` and `--duplicates`.

use super::locator::Locator;
use super::observer::{Observer, printable};
use super::stats::Stats;
use crate::connect::{Appears, OutputFile};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::format::{Fault, Format, Reason, packed};
use crate::message::{Message, Setting, message};
use crate::spec::Spec;
use base64::Engine;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufWriter, Write};

/// How many documents of one input and reason are named, before only counts are.
const NAMED: u64 = 5;

/// An NDJSON file of documents.
struct DocumentFile(BufWriter<OutputFile>);

impl DocumentFile {
    fn create(path: Option<&std::path::Path>) -> Result<Option<Self>> {
        path.map(|path| OutputFile::create(path, Appears::AsWritten).map(|file| Self(BufWriter::new(file)))).transpose()
    }

    /// `entry` starts with where the document is.
    fn write(
        &mut self,
        mut entry: Map<String, Value>,
        fields: impl IntoIterator<Item = (&'static str, Value)>,
        (raw, format): (&[u8], Format),
    ) -> Result<()> {
        entry.extend(fields.into_iter().map(|(name, value)| (name.into(), value)));
        match str::from_utf8(raw) {
            _ if format.is_columnar() => entry.insert("raw".into(), packed::row_as_json(raw).into()),
            Ok(text) if format.is_text() => entry.insert("raw".into(), text.into()),
            _ => entry.insert("raw_base64".into(), base64::prelude::BASE64_STANDARD.encode(raw).into()),
        };
        writeln!(self.0, "{}", Value::Object(entry)).map_err(|error| Error::of(ErrorKind::Output, error))
    }

    fn flush(&mut self) -> Result<()> {
        self.0.flush().map_err(|error| Error::of(ErrorKind::Output, error))
    }

    fn finish(self) -> Result<()> {
        self.0.into_inner().map_err(|error| Error::of(ErrorKind::Output, error.error()))?.finish()
    }
}

/// What a report remembers from one run to the next.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Totals {
    /// How many documents of each input were dropped for each reason.
    pub(super) tallies: BTreeMap<(usize, Cow<'static, str>), u64>,
    /// The faults that one of several inputs of the same bytes has told, with who told it and how many have met it.
    told: BTreeMap<(String, Option<u32>, u64), (usize, usize)>,
    pub peak_state_bytes: usize,
    #[serde(default)]
    pub refused_rows: u64,
}

impl Totals {
    /// Adds those of an earlier run, whose inputs `renumber` gives the present numbers of.
    pub fn add(&mut self, earlier: Self, renumber: impl Fn(usize) -> Option<usize>) {
        for ((input, heading), count) in earlier.tallies {
            renumber(input)
                .into_iter()
                .for_each(|input| *self.tallies.entry((input, heading.clone())).or_default() += count);
        }
        let told = earlier.told.into_iter().filter_map(|(fault, (input, met))| Some((fault, (renumber(input)?, met))));
        self.told.extend(told);
        self.refused_rows += earlier.refused_rows;
        self.peak_state_bytes = self.peak_state_bytes.max(earlier.peak_state_bytes);
    }
}

/// By input and path, the first unreadable value of this run, until it has been warned of.
type Examples = BTreeMap<(usize, String), Option<Message>>;

pub struct Report<'r> {
    pub observer: &'r mut dyn Observer,
    job: &'r Spec,
    rejects: Option<DocumentFile>,
    duplicates: Option<DocumentFile>,
    pub totals: Totals,
    pub(super) examples: Examples,
    /// How many inputs read the same bytes, at most.
    readers: usize,
    /// The plain notes, and the advice, that have been given.
    notes: [Vec<String>; 2],
    /// What this run has warned of by [`Self::warn_once`].
    warned: BTreeSet<String>,
    pub(super) is_silent: bool,
}

impl<'r> Report<'r> {
    pub fn new(job: &'r Spec, observer: &'r mut dyn Observer) -> Result<Self> {
        let (rejects, duplicates) =
            (DocumentFile::create(job.rejects.as_deref())?, DocumentFile::create(job.duplicates.as_deref())?);
        Ok(Self {
            observer,
            job,
            rejects,
            duplicates,
            totals: Totals::default(),
            examples: Examples::default(),
            readers: 1,
            is_silent: false,
            notes: Default::default(),
            warned: BTreeSet::new(),
        })
    }

    /// Says how many inputs read the same bytes, so that each fault is told once.
    pub fn expect_repeats(&mut self, readers: usize) {
        self.readers = readers;
    }

    pub fn note_state(&mut self, bytes: usize) {
        self.totals.peak_state_bytes = self.totals.peak_state_bytes.max(bytes);
    }

    /// Whether the first rejected document ends the run.
    pub fn is_strict(&self) -> bool {
        self.job.tuning.strict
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

    /// Warns unless this run has done so on the same subject.
    pub fn warn_once(&mut self, subject: String, message: impl Into<Message>) {
        if self.warned.insert(subject) {
            self.warn(message);
        }
    }

    /// A folder of like files would give the same note for each, so there is a limit.
    pub fn note(&mut self, message: impl Into<Message>) {
        self.next_note(false, message).into_iter().for_each(|text| self.observer.note(&text));
    }

    /// A note that tells why rows are missing or waiting, or why memory grows.
    pub fn advise(&mut self, message: impl Into<Message>) {
        self.next_note(true, message).into_iter().for_each(|text| self.observer.advice(&text));
    }

    /// Each is given once. Advice has a limit of its own, so that a service's everyday notes cannot use that up.
    fn next_note(&mut self, is_advice: bool, message: impl Into<Message>) -> Option<String> {
        let given = &mut self.notes[usize::from(is_advice)];
        let has_room = (given.len() as u64) < 2 * NAMED && !self.is_silent;
        let text = has_room.then(|| printable(&self.job.wording.word(message))).filter(|text| !given.contains(text))?;
        given.push(text.clone());
        Some(text)
    }

    /// Counts `more` under a heading, and returns how many there were before.
    pub fn tally(&mut self, input: usize, heading: impl Into<Cow<'static, str>>, more: u64) -> u64 {
        let tally = self.totals.tallies.entry((input, heading.into())).or_default();
        std::mem::replace(tally, *tally + more)
    }

    pub fn off_globe(&mut self, input: usize, count: usize, first: impl FnOnce() -> Locator) {
        if count > 0 && self.tally(input, "off the globe", count as u64) == 0 {
            self.warn(format!("{}: a place beyond ±90 latitude, or -180 to 360 longitude, counts as missing; if many are, the axes may be swapped", first()));
        }
    }

    pub fn saves_duplicates(&self) -> bool {
        self.duplicates.is_some()
    }

    pub fn duplicate(&mut self, locator: &Locator, raw: &[u8], of: &Locator) -> Result<()> {
        let elsewhere = (locator.part.name != of.part.name).then(|| ("of_input", of.part.name.clone().into()));
        let elsewhere =
            elsewhere.into_iter().chain(of.message.flatten().map(|partition| ("of_partition", partition.into())));
        let fields = [("of", of.position.into())].into_iter().chain(elsewhere);
        self.duplicates
            .as_mut()
            .map_or(Ok(()), |file| file.write(locator.to_json(), fields, (raw, locator.part.format)))
    }

    /// A rejected or late document. Fails if the run cannot or may not go on.
    pub fn reject(&mut self, input: usize, locator: &Locator, fault: &Fault, raw: &[u8]) -> Result<()> {
        let message = self.job.wording.word(&fault.message);
        if fault.fatal {
            return Err(Error::of(ErrorKind::Input, printable(&format!("{locator}: {message}"))));
        }
        if self.readers > 1 && matches!(fault.reason, Reason::Malformed | Reason::Limit) {
            let key = (locator.part.name.clone(), locator.message.flatten(), locator.position);
            if let Some((teller, met)) = self.totals.told.remove(&key).filter(|told| told.0 != input) {
                self.totals.told.extend((met + 1 < self.readers).then_some((key, (teller, met + 1))));
                return Ok(());
            }
            self.totals.told.extend((self.totals.told.len() < 1 << 16).then_some((key, (input, 1))));
        }
        self.observer.rejected(locator, locator.part.format, fault.reason, &message, raw);
        if let Some(file) = &mut self.rejects {
            let fields = [("reason", fault.reason.name().into()), ("message", message.clone().into())];
            let fields = fields.into_iter().chain(fault.truncated.then(|| ("truncated", true.into())));
            file.write(locator.to_json(), fields, (raw, locator.part.format))?;
        }
        let count = self.tally(input, fault.reason.name(), 1) + 1;
        self.warn_or_stop(format_args!("{locator}: {message}"), count)
    }

    /// A row that `output` will not take. Fails if the run may not go on.
    pub fn refuse(&mut self, output: &str, row: &[u8], format: Format, why: &str) -> Result<()> {
        self.observer.rejected(&output, format, Reason::Refused, why, row);
        if let Some(file) = &mut self.rejects {
            let fields = [("output", output), ("reason", Reason::Refused.name()), ("message", why)];
            file.write(Map::new(), fields.map(|(name, text)| (name, text.into())), (row, format))?;
        }
        self.totals.refused_rows += 1;
        self.warn_or_stop(format_args!("{output}: a row is refused: {why}"), self.totals.refused_rows)
    }

    /// `count` is of those like it so far.
    fn warn_or_stop(&mut self, fault: std::fmt::Arguments, count: u64) -> Result<()> {
        if self.job.tuning.strict {
            bail!(Rejected: printable(&fault.to_string()), " (stopped by ", Setting::Strict, ")");
        }
        if count <= NAMED {
            self.warn(fault.to_string());
        } else if count >= 1000 && 10u64.pow(count.ilog10()) == count {
            self.warn(format!("{fault} ({count} like it so far)"));
        }
        Ok(())
    }

    /// Nothing that `work` reports is saved.
    pub fn without_files<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let files = (self.rejects.take(), self.duplicates.take());
        let outcome = work(self);
        (self.rejects, self.duplicates) = files;
        outcome
    }

    /// Nor is it counted or shown.
    pub fn in_silence<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let tallies = self.totals.tallies.clone();
        self.is_silent = true;
        let outcome = self.without_files(work);
        (self.is_silent, self.totals.tallies) = (false, tallies);
        outcome
    }

    pub fn files(&mut self) -> impl Iterator<Item = &mut OutputFile> {
        self.rejects.iter_mut().chain(&mut self.duplicates).map(|file| file.0.get_mut())
    }

    pub fn flush(&mut self) -> Result<()> {
        self.rejects.iter_mut().chain(&mut self.duplicates).try_for_each(DocumentFile::flush)
    }

    pub fn finish(mut self, stats: &Stats) -> Result<()> {
        self.warn_of_unreadable(true);
        for ((input, heading), count) in std::mem::take(&mut self.totals.tallies) {
            let name = self.job.inputs[input].input.name();
            match &*heading {
                "off the globe" if count > 1 => self.warn(format!("{name}: {count} places in all were off the globe")),
                "late" if count > NAMED => self.warn(message!(
                    "{name}: {count} documents in all were late; without ",
                    Setting::Lateness,
                    ", any order is taken"
                )),
                "malformed" | "limit" | "time" | "place" if count > NAMED => {
                    self.warn(format!("{name}: {count} documents in all were rejected ({heading})"))
                }
                _ => {}
            }
        }
        if self.totals.refused_rows > NAMED {
            self.warn(format!("{} rows in all were refused", self.totals.refused_rows));
        }
        self.observer.counted(stats);
        self.rejects.into_iter().chain(self.duplicates).try_for_each(DocumentFile::finish)
    }
}
