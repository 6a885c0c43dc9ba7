//! How an input or some bytes would be read, outside any run.

use super::sampler::{Bounds, Inspector, Piece, offer, sample};
use crate::connect::Location;
use crate::document::{Value, Want};
use crate::error::Result;
use crate::format::{Discovery, Ending, Fault, Format, Found, Frame, Reading, Receiver, SAMPLE_BYTES, Scanner};
use crate::message::Message;
use crate::plan::{Plan, SourcePlan};
use crate::spec::{InputOptions, InputSpec, OutputOptions, Spec};
use std::sync::atomic::AtomicBool;

/// Whether an input is one file or pipe, so that its first document can be known to be its only one.
pub(super) fn is_one_part(input: &InputSpec, locations: &[Location]) -> bool {
    !input.options.follow
        && matches!(locations, [only] if !only.is_polled() && !matches!(only, Location::MongoDb { .. } | Location::Broker(_) | Location::Table(_)))
}

/// An input's format and records, in words. A live input is left unread.
pub fn describe_reading(input: &InputSpec, source: &SourcePlan, locations: &[Location]) -> Result<String> {
    let mut chosen: Option<(Format, Discovery)> = None;
    for location in locations.iter().take_while(|location| location.is_at_hand()) {
        let (mut format, mut start, mut ending) = (Format::Json, Vec::new(), Ending::More);
        offer(location, &input.options.read_settings(), &mut |piece| {
            match piece {
                Piece::Start(part, _) => format = part.format,
                Piece::Bytes(bytes) => start.extend(bytes),
                Piece::End => ending = Ending::End,
            }
            start.len() < 2 * SAMPLE_BYTES
        })?;
        let before = chosen.as_ref().filter(|it| it.0 == format).and_then(|it| it.1.tentative.as_ref());
        let found = source.records(format, (&start, ending), is_one_part(input, locations), before).unwrap_or_default();
        if chosen.insert((format, found)).1.tentative.is_none() {
            break;
        }
    }
    Ok(match (chosen, source.named_records(Format::Xml)) {
        (Some((format, found)), _) => format!("{}, {}", format.name(), found.records.in_words()),
        (None, Some(records)) => records.to_string(),
        (None, None) => "found when the first documents come".into(),
    })
}

/// Gathers the names of documents' fields, in the order that they first come.
struct Names<'n> {
    source: &'n SourcePlan,
    found: Vec<String>,
    seen: foldhash::HashSet<Vec<u8>>,
    has_list: bool,
}

impl Inspector for Names<'_> {
    fn reading(&mut self, format: Format, start: &[u8]) -> Reading {
        let records = self.source.records(format, (start, Ending::End), false, None).unwrap_or_default().records;
        Reading { want: Want::WHOLE.clone(), shortcuts: None, ..self.source.reading(format, records) }
    }

    fn document(&mut self, document: Value, _: Value) {
        for (name, value) in document.members().filter(|_| document.is_object()) {
            self.has_list |= value.is_container() && value.members().any(|item| item.1.is_container());
            if !self.seen.contains(name) && self.found.len() < crate::expr::MAX_COUNT {
                self.seen.insert(name.into());
                self.found.push(String::from_utf8_lossy(name).into());
            }
        }
    }
}

/// The fields of the first documents of an input of files. `None` for any other, and for what may be an envelope.
pub fn field_names(input: &InputSpec) -> Option<Vec<String>> {
    const BOUNDS: Bounds =
        Bounds { documents: 20_000, bytes: SAMPLE_BYTES as u64, listening: std::time::Duration::ZERO };
    let InputOptions { format, encoding, delimiter, columns, record, cdc, .. } = input.options.clone();
    let options = InputOptions { format, encoding, delimiter, columns, record, ..InputOptions::default() };
    let locations =
        input.input.expand(false).ok().filter(|all| cdc.is_none() && all.iter().all(Location::is_at_hand))?;
    let alone =
        Spec::default().filter(InputSpec::new("", input.input.clone(), options.clone()), OutputOptions::default());
    let plan = Plan::compile(&alone.ok()?).ok()?;
    let mut names =
        Names { source: plan.sources.first()?, found: Vec::new(), seen: Default::default(), has_list: false };
    let documents = sample(locations, &options, Some(BOUNDS), &AtomicBool::new(false), &mut names).ok()?.documents;
    (documents > u64::from(names.has_list)).then_some(names.found)
}

/// Shows each whole document in `bytes`, and the fields of its envelope.
pub fn scan_whole(reading: &Reading, bytes: &[u8], visit: impl FnMut(Value, Value)) {
    struct Visitor<F>(F);
    impl<F: FnMut(Value, Value)> Receiver for Visitor<F> {
        fn document(&mut self, found: &Found) {
            self.0(found.value, found.parents);
        }

        fn fault(&mut self, _: Fault) {}

        fn note(&mut self, _: Message) {}
    }
    let reading =
        Reading { want: Want::WHOLE.clone(), parent_want: Want::WHOLE.clone(), shortcuts: None, ..reading.clone() };
    Scanner::default().scan(&reading, &mut Frame::new(reading.format), bytes, Ending::End, &mut Visitor(visit));
}
