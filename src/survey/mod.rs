//! `docjoin patterns`: what an input holds, and how two could be joined.

mod command;
mod distinct;
mod group;
mod keys;
pub mod lines;
mod names;
mod nearness;
mod places;
mod profile;
mod records;
mod sample;
mod subtrees;
mod suggest;
pub mod terminal;
mod times;

pub use command::Invocation;
pub use suggest::{Suggestion, suggest};

use crate::connect::Input;
use crate::document::equality::Case;
use crate::document::{Value, Want, units};
use crate::error::Result;
use crate::format::{Format, Reading};
use crate::message::{Message, message};
use crate::source::{self, Bounds, Cut, Inspector, Sampled};
use crate::spec::InputOptions;
use places::PlaceGuess;
use profile::Profile;
use records::Layout;
use sample::Sample;
use std::sync::atomic::AtomicBool;
use std::time::Duration;
use times::Times;

const SAMPLE: Bounds = Bounds { documents: 100_000, bytes: 32 << 20, listening: Duration::from_secs(5) };

#[derive(Debug, Clone, Copy)]
pub struct Settings {
    pub reads_all: bool,
    pub case: Case,
    pub max_document_bytes: usize,
}

/// All that was learnt of one input.
pub struct Survey {
    name: String,
    pub sampled: Sampled,
    /// One for each format met.
    layouts: Vec<Layout>,
    profile: Profile,
    sample: Sample,
    times: Times,
    place: Option<PlaceGuess>,
}

struct Surveyor<'s> {
    options: &'s InputOptions,
    settings: Settings,
    layouts: Vec<Layout>,
    profile: Profile,
    sample: Sample,
}

impl Inspector for Surveyor<'_> {
    fn reading(&mut self, format: Format, start: &[u8]) -> Reading {
        let mut reading = Reading {
            format,
            want: Want::WHOLE.clone(),
            delimiter: self.options.delimiter,
            columns: self.options.columns.clone(),
            max_document_bytes: self.settings.max_document_bytes,
            by_shape: true,
            ..Reading::default()
        };
        let layout = Layout::find(&reading, start, self.options.record.as_ref());
        (reading.records, reading.parent_want) = (layout.records.clone(), layout.envelope.clone());
        reading.parent_fields.clone_from(&layout.later_fields);
        self.profile.find_maps(group::documents(&reading, start).group());
        self.layouts.push(layout);
        reading
    }

    fn document(&mut self, document: Value, parents: Value) {
        self.profile.count(document, parents);
        self.sample.offer(document, parents);
    }
}

impl Survey {
    /// Once `stop` is set, settles for what has been read.
    pub fn take(input: &Input, options: &InputOptions, settings: Settings, stop: &AtomicBool) -> Result<Self> {
        let (profile, sample) = (Profile::new(settings.case), Sample::new());
        let mut surveyor = Surveyor { options, settings, layouts: Vec::new(), profile, sample };
        let bounds = (!settings.reads_all).then_some(SAMPLE);
        let sampled = source::sample(input.expand(false)?, options, bounds, stop, &mut surveyor)?;
        let Surveyor { layouts, profile, sample, .. } = surveyor;
        let (times, place) = (Times::find(&profile, &sample), PlaceGuess::find(&profile, &sample));
        Ok(Self { name: input.name(), sampled, layouts, profile, sample, times, place })
    }

    fn formats(&self) -> String {
        self.layouts.iter().map(|layout| layout.format.name()).collect::<Vec<_>>().join(" and ")
    }

    /// What `--record` takes, if the records lie below the top level and one path serves every format.
    fn record(&self) -> Option<&str> {
        let mut trees = self.layouts.iter().filter(|layout| layout.format != Format::Csv);
        let first = trees.next()?.spelt.as_deref();
        first.filter(|_| trees.all(|layout| layout.spelt.as_deref() == first))
    }

    fn time_spelt(&self) -> Option<String> {
        self.times.likeliest().map(|timed| self.profile.spelt(timed.id))
    }

    fn place_spelt(&self) -> Option<String> {
        self.place.as_ref().map(PlaceGuess::spelt)
    }

    pub fn warnings(&self) -> Vec<Message> {
        let Sampled { rejected, warnings, .. } = &self.sampled;
        let total = (!warnings.is_empty()).then(|| message!(&self.name, ": {rejected} bad document(s) left out"));
        warnings.iter().cloned().chain(total).collect()
    }

    /// Whatever keeps the survey from being the whole truth.
    pub fn notes(&self) -> Vec<Message> {
        let cut = self.sampled.cut.map(|cut| match cut {
            Cut::Documents => format!("only the first {} records were read; --all reads on", SAMPLE.documents),
            Cut::Bytes => {
                format!("only the first {} were read; --all reads on", units::size_text(SAMPLE.bytes as usize))
            }
            Cut::Listening => {
                format!("stopped listening after {}s; --all waits for the end", SAMPLE.listening.as_secs())
            }
            Cut::Interrupted | Cut::Fault => "the end was not reached".into(),
        });
        let others = self.layouts.iter().filter(|layout| !layout.others.is_empty());
        let others = others.map(|layout| format!("--record could also be {}", layout.others.join(" or ")));
        let own =
            cut.into_iter().chain(others).chain(self.profile.notes()).map(|note| message!(&self.name, ": {note}"));
        self.sampled.notes.iter().cloned().chain(own).collect()
    }
}

/// `part` of `whole`, which may be nothing.
fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// Never 0% or 100% unless it is.
fn percent(share: f64) -> String {
    match (share * 100.0).round() {
        0.0 if share > 0.0 => "<1%".into(),
        100.0 if share < 1.0 => ">99%".into(),
        rounded => format!("{rounded}%"),
    }
}
