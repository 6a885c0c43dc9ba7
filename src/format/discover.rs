//! Finds an input's records when `--record` does not name them.
//!
//! Mostly the first value shows where they are. One that is empty, broken or lacks the job's paths gives only a
//! *tentative* answer, which a later value may better.

use super::candidates::{Candidate, Preference, RecordHints, Search};
use super::first_value::{FirstValue, preamble_bytes};
use super::page::{MAX_ERROR_BYTES, is_error_object};
use super::{Ending, Fault, Format, Found, Frame, Reading, Receiver, RecordPath, Records, SAMPLE_BYTES, Scanner, xml};
use crate::document::Kind;
use crate::message::Message;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// So many ordinary documents that lack some of the job's paths show that those are only rare.
const ORDINARY_VALUES: usize = 20;
/// So many hollow values in which the job's paths resolve are the records themselves.
const HOLLOW_VALUES: usize = 1000;

#[derive(Debug, Clone, Default)]
pub struct Discovery {
    pub records: Records,
    /// A level above or below them where the job's paths resolve just as well.
    pub rival: Option<Records>,
    /// They are the items of top-level JSON arrays.
    pub has_array_polls: bool,
    /// Set if a later value may show other records.
    pub tentative: Option<Tentative>,
}

/// What the values so far have shown, while none has settled where the records are.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tentative {
    /// The best that they offer, and how many of the job's paths resolve there.
    pub records: Records,
    score: u32,
    values: usize,
    ordinary_values: usize,
    has_empty_poll: bool,
    has_document: bool,
    #[serde(default)]
    has_array_polls: bool,
}

impl Tentative {
    /// Whether the values seem to hold no records, so that taking them for records would invent rows.
    pub fn seems_empty(&self) -> bool {
        self.has_empty_poll && !self.has_document
    }

    /// Takes the next value's answer. Returns the one that stands, once there is one.
    fn weigh(&mut self, answer: Answer) -> Option<Discovery> {
        let Answer { mut discovery, score, is_list, standing } = answer;
        self.has_array_polls |= discovery.has_array_polls;
        discovery.has_array_polls = self.has_array_polls;
        // After ordinary documents, a path that is found deep in a later one is most likely a namesake.
        let is_plausible = is_list || self.ordinary_values == 0 || discovery.records == self.records;
        if standing == Standing::Sure && is_plausible && (score >= self.score || discovery.records == self.records) {
            return Some(discovery);
        }
        if is_plausible && (score > self.score || self.values == 0) {
            (self.records, self.score) = (discovery.records, score);
        }
        self.values += 1;
        self.ordinary_values += usize::from(matches!(standing, Standing::Sure | Standing::Ordinary));
        self.has_empty_poll |= standing == Standing::Empty;
        self.has_document |= !matches!(standing, Standing::Empty | Standing::Broken);
        let is_enough = self.ordinary_values >= ORDINARY_VALUES || (self.score > 0 && self.values >= HOLLOW_VALUES);
        is_enough.then(|| self.best())
    }

    fn best(&self) -> Discovery {
        Discovery { records: self.records.clone(), has_array_polls: self.has_array_polls, ..Discovery::default() }
    }
}

/// How far one value's answer can be trusted.
#[derive(PartialEq)]
enum Standing {
    Sure,
    /// A document like any other, in which some of the job's paths do not resolve.
    Ordinary,
    Broken,
    /// Some of the job's paths resolve in it, but it has an empty place where the records might be.
    Hollow,
    /// It has such a place, and nothing that looks like a record.
    Empty,
}

struct Answer {
    discovery: Discovery,
    score: u32,
    /// The records are a list's items.
    is_list: bool,
    standing: Standing,
}

/// Chooses the records from the start of an input, or from what follows the values that left `before`. `is_one_part` if
/// that is one file or pipe, and not one of several files or messages. `hints` is `None` if the job has no paths.
/// Returns `None` until enough has come.
pub fn discover(
    reading: &Reading,
    (bytes, ending): (&[u8], Ending),
    is_one_part: bool,
    hints: Option<&RecordHints>,
    before: Option<&Tentative>,
) -> Option<Discovery> {
    if reading.format == Format::Csv || (hints.is_none() && !reading.format.is_text()) {
        return Some(Discovery::default());
    }
    let preamble_bytes = preamble_bytes(reading.format, &bytes[..bytes.len().min(2 * SAMPLE_BYTES)]);
    let sample = &bytes[..bytes.len().min(preamble_bytes + SAMPLE_BYTES)];
    let is_full = sample.len() == preamble_bytes + SAMPLE_BYTES;
    let mut tentative = before.cloned().unwrap_or_default();
    let first = Sample { bytes: sample, ending, is_full, is_one_part: is_one_part && before.is_none() };
    let first = first.answer(reading, hints)?;
    if before.is_none() && first.standing == Standing::Sure {
        return Some(first.discovery);
    }
    let first_discovery = first.discovery.clone();
    let (values, rest) = top_level_values(reading, sample, if is_full { Ending::More } else { ending });
    let rest = Some(rest).filter(|rest| !sample[rest.clone()].trim_ascii().is_empty());
    let answer = |range: &Range<usize>, ending, is_full| {
        Sample { bytes: &sample[range.clone()], ending, is_full, is_one_part: false }.answer(reading, hints)
    };
    let mut answers: Box<dyn Iterator<Item = Option<Answer>>> = match values.len() + rest.iter().len() {
        0 | 1 => Box::new([Some(first)].into_iter()),
        _ => {
            let whole = values.iter().map(|range| answer(range, Ending::End, false));
            // Of a value that the sample cuts short, nothing is known for sure.
            Box::new(whole.chain(rest.iter().filter(|_| !is_full).map(|range| answer(range, ending, false))))
        }
    };
    if let Some(outcome) =
        answers.find_map(|answer| answer.map_or(Some(None), |answer| tentative.weigh(answer).map(Some)))
    {
        return outcome;
    }
    let rival = first_discovery.rival.filter(|_| first_discovery.records == tentative.records);
    let best = Discovery { rival, ..tentative.best() };
    match ending {
        _ if is_full || (ending == Ending::End && is_one_part) => Some(best),
        Ending::More | Ending::Record => None,
        _ => Some(Discovery { tentative: Some(tentative), ..best }),
    }
}

/// Where the top-level values lie, whether sound or broken; and what is left after them.
fn top_level_values(reading: &Reading, bytes: &[u8], ending: Ending) -> (Vec<Range<usize>>, Range<usize>) {
    struct Ranges(Vec<Range<usize>>);
    impl Receiver for Ranges {
        fn document(&mut self, found: &Found) {
            self.0.push(found.range.clone());
        }

        fn fault(&mut self, fault: Fault) {
            self.0.push(fault.range);
        }

        fn note(&mut self, _: Message) {}
    }
    let (format, max_document_bytes, mut ranges) = (reading.format, bytes.len(), Ranges(Vec::new()));
    let reading = Reading { format, max_document_bytes, keeps_values_whole: true, ..Reading::default() };
    let (length, _) = Scanner::default().scan(&reading, &mut Frame::new(format), bytes, ending, &mut ranges);
    (ranges.0, length..bytes.len())
}

/// Bytes that start with a top-level value.
struct Sample<'s> {
    bytes: &'s [u8],
    ending: Ending,
    /// More has come than is looked at.
    is_full: bool,
    /// They start an input that is one file or pipe.
    is_one_part: bool,
}

impl Sample<'_> {
    /// What the first value says by itself. `None` until enough has come.
    fn answer(&self, reading: &Reading, hints: Option<&RecordHints>) -> Option<Answer> {
        let (is_all, first) = (self.ending == Ending::End || self.is_full, FirstValue::of(reading, self.bytes));
        let Some(hints) = hints else { return self.by_default(reading, &first, false) };
        let is_settled = is_all || !first.is_cut_short;
        if !is_settled && !matches!(self.ending, Ending::Quiet | Ending::Overdue) {
            return None;
        }
        let value = if first.is_collection { first.packed.value().get(b"features") } else { first.packed.value() };
        let mut top = Candidate::default();
        top.add(value, hints, is_settled);
        let score = top.best_score();
        if score == 0 {
            // A quiet input's complete values may be only the fields of its first record.
            let has_items = (value.kind == Kind::Array || first.is_collection) && value.items().count() > 2;
            let answer = self.by_default(reading, &first, true)?;
            return (is_settled || answer.is_list || has_items).then_some(answer);
        }
        // Below a root of any name, since concatenated documents and files need not share one.
        let lead = if first.is_collection { Some("features") } else { first.root.as_ref().map(|_| "*") };
        let anchored =
            |steps| RecordPath { steps: lead.map(String::from).into_iter().chain(steps).collect(), anchored: true };
        let root = first.root.as_deref().unwrap_or_default().as_bytes();
        let records = |preference| {
            let paths = Search { score, preference, reads_parent: hints.reads_parent }.paths(&top, root, true);
            Records(paths.into_iter().filter(|steps| !steps.is_empty()).map(anchored).collect())
        };
        let (if_alone, among_others) = (records(Preference::Alone), records(Preference::AmongOthers));
        let is_alone = match self.ending {
            // One that outgrows the sample is hardly an ordinary document.
            _ if first.is_cut_short && self.is_full => true,
            _ if !self.is_one_part || first.is_followed || self.is_full => false,
            Ending::End => true,
            Ending::More | Ending::Record | Ending::Quiet if !first.is_cut_short && if_alone != among_others => {
                return None;
            }
            _ => false,
        };
        let chosen = if is_alone { if_alone } else { among_others };
        let rival =
            [Preference::Outermost, Preference::Innermost].map(records).into_iter().find(|other| *other != chosen);
        let is_list = top.has_list(root, score);
        let standing = match () {
            () if self.is_under_way(&first) => Standing::Sure,
            () if first.is_broken => Standing::Broken,
            () if is_list => Standing::Sure,
            () if first.is_empty_feed() => Standing::Empty,
            () if first.is_hollow() => Standing::Hollow,
            () if score < hints.count => Standing::Ordinary,
            () => Standing::Sure,
        };
        let discovery = Discovery { records: chosen, rival, has_array_polls: first.is_array(), tentative: None };
        Some(Answer { discovery, score, is_list, standing })
    }

    /// Whether the value is still coming, so that its records cannot wait for the next.
    fn is_under_way(&self, first: &FirstValue) -> bool {
        first.is_cut_short && (self.is_full || self.ending != Ending::End)
    }

    /// The answer that needs no paths. With `has_paths`, the job has some, and none of them resolves.
    fn by_default(&self, reading: &Reading, first: &FirstValue, has_paths: bool) -> Option<Answer> {
        // It may yet turn out to be an error, in place of the first poll.
        let is_early = reading.format == Format::Json && first.is_cut_short && self.bytes.len() < MAX_ERROR_BYTES;
        if is_early && matches!(self.ending, Ending::More | Ending::Record) {
            return None;
        }
        // A bad byte in one record must not hide the others.
        let holds_list = match first.root.as_deref() {
            Some(root) if !root.eq_ignore_ascii_case("html") => {
                xml::root_holds_a_list(&String::from_utf8_lossy(self.bytes))
            }
            _ => Some(false),
        };
        let is_list = holds_list.or((self.ending == Ending::End || self.is_full).then_some(false))?;
        let children = RecordPath { steps: vec!["*".into(), "*".into()], anchored: true };
        let standing = match () {
            () if is_list || self.is_under_way(first) => Standing::Sure,
            () if first.is_broken => Standing::Broken,
            () if has_paths && (first.is_hollow() || first.is_empty_feed()) => Standing::Empty,
            () if reading.format == Format::Json && is_error_object(first.packed.value()) => Standing::Ordinary,
            () if has_paths || (reading.format == Format::Xml && first.has_no_children()) => Standing::Ordinary,
            () => Standing::Sure,
        };
        let records = Records(is_list.then_some(children).into_iter().collect());
        let discovery = Discovery { records, has_array_polls: first.is_array(), ..Discovery::default() };
        Some(Answer { discovery, score: 0, is_list, standing })
    }
}
