//! How an input or some bytes would be read, outside any run.

use super::sampler::{Piece, offer};
use crate::connect::Location;
use crate::document::{Value, Want};
use crate::error::Result;
use crate::format::{Discovery, Ending, Fault, Format, Found, Frame, Reading, Receiver, SAMPLE_BYTES, Scanner};
use crate::message::Message;
use crate::plan::SourcePlan;
use crate::spec::InputSpec;

/// Whether an input is one file or pipe, so that its first document can be known to be its only one.
pub(super) fn is_one_part(input: &InputSpec, locations: &[Location]) -> bool {
    !input.options.follow
        && matches!(locations, [only] if !only.is_polled() && !matches!(only, Location::MongoDb { .. } | Location::Broker(_)))
}

/// An input's format and records, in words. A live input is left unread.
pub fn describe_reading(input: &InputSpec, source: &SourcePlan, locations: &[Location]) -> Result<String> {
    let is_file = |location: &&Location| location.metadata().is_some();
    let mut chosen: Option<(Format, Discovery)> = None;
    for location in locations.iter().take_while(is_file) {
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
