//! Checks the scanners against their slow twins: neither shapes, nor cuts, nor guessed starts may change what is read.
//!
//! The property tests and the fuzz targets share these checks, which panic at any difference.

#[cfg(test)]
mod oracles;
#[cfg(test)]
mod properties;
#[cfg(test)]
mod recovery;
#[cfg(test)]
mod samples;

use super::{
    Anchor, Ending, Fault, Format, Found, Frame, ParentField, Reading, Receiver, RecordHints, RecordPath, Records,
    Scanner,
};
use super::{bson, csv, discover, json, xml};
use crate::document::{Kind, Shortcuts, Value, Want};
use crate::message::Message;
use fastrand::Rng;
use std::ops::Range;

/// The names that readings want, and that the samples use.
const NAMES: [&str; 5] = ["a", "b", "c", "r", "features"];

#[derive(Debug, Clone, PartialEq)]
enum Event {
    Document { range: Range<usize>, raw: Vec<u8>, packed: Vec<u8>, parents: Vec<u8> },
    Fault(Fault),
    Note(Message),
}

/// Events, with their ranges counted from the input's start.
#[derive(Default)]
struct Log {
    events: Vec<Event>,
    offset: usize,
    has_stopped: bool,
    /// With these, only the values at their ends are kept of a document.
    shortcuts: Option<Shortcuts>,
    in_runs: u64,
}

/// What a path of names selects, packed.
fn follow(value: Value, names: &[&str], out: &mut Vec<u8>) {
    match names.split_first() {
        None if value.kind == Kind::Missing => {}
        None => crate::document::pack(out, b"", value),
        Some((name, rest)) => value.each_item(|item| {
            item.children(name.as_bytes()).into_iter().for_each(|child| follow(child.1, rest, out));
        }),
    }
}

impl Receiver for Log {
    fn documents(&mut self, run: &[Found]) {
        self.in_runs += run.len() as u64;
        run.iter().for_each(|found| self.document(found));
    }

    fn document(&mut self, found: &Found) {
        let mut packed = Vec::new();
        for (end, names) in self.shortcuts.iter().flat_map(Shortcuts::ends) {
            packed.push(end);
            match found.reached {
                Some(reached) => follow(reached.value(end), &[], &mut packed),
                None => follow(found.value, &names, &mut packed),
            }
        }
        if self.shortcuts.is_none() {
            crate::document::pack(&mut packed, b"", found.value);
        }
        let range = self.offset + found.range.start..self.offset + found.range.end;
        self.events.push(Event::Document { range, raw: found.raw.into(), packed, parents: found.parents.data.into() });
    }

    fn fault(&mut self, fault: Fault) {
        self.has_stopped |= fault.fatal;
        // An excerpt is as long as the bytes at hand allow.
        let end = if fault.truncated { fault.range.start } else { fault.range.end };
        self.events.push(Event::Fault(Fault { range: self.offset + fault.range.start..self.offset + end, ..fault }));
    }

    fn note(&mut self, message: Message) {
        self.events.push(Event::Note(message));
    }
}

/// An input being read, as the runtime reads it.
struct Progress<'p> {
    reading: &'p Reading,
    bytes: &'p [u8],
    frame: Frame,
    log: Log,
    anchor: Option<Anchor>,
}

impl<'p> Progress<'p> {
    fn new(reading: &'p Reading, bytes: &'p [u8]) -> Self {
        let log = Log { shortcuts: reading.shortcuts.clone(), ..Log::default() };
        Self { reading, bytes, frame: Frame::new(reading.format), log, anchor: None }
    }

    fn scan_to(&mut self, scanner: &mut Scanner, end: usize, ending: Ending) {
        if !self.log.has_stopped {
            let pending = &self.bytes[self.log.offset..end];
            let (length, anchor) = scanner.scan(self.reading, &mut self.frame, pending, ending, &mut self.log);
            assert!(length <= pending.len());
            self.log.offset += length;
            self.anchor = anchor.filter(|_| ending != Ending::Record).or(self.anchor.take());
        }
    }

    /// Scans a block from a guessed start, and keeps the result if the bytes before bear the guess out.
    fn guess(&mut self, scanner: &mut Scanner, block: Range<usize>, ending: Ending) -> Option<()> {
        let anchor = self.anchor.clone()?;
        let start = block.start + anchor.guess(&self.bytes[block.clone()])?;
        let mut ahead = Self { frame: anchor.frame.clone(), ..Self::new(self.reading, self.bytes) };
        ahead.log.offset = start;
        ahead.scan_to(scanner, block.end, ending);
        if self.log.offset < start {
            self.scan_to(scanner, start, Ending::Record);
        }
        (self.log.offset == start && self.frame == anchor.frame && !self.log.has_stopped).then(|| {
            ahead.log.events.splice(..0, self.log.events.drain(..));
            *self = Self { anchor: ahead.anchor.take().or(Some(anchor)), ..ahead };
        })
    }
}

fn read_whole(scanner: &mut Scanner, reading: &Reading, bytes: &[u8]) -> Log {
    let mut progress = Progress::new(reading, bytes);
    progress.scan_to(scanner, bytes.len(), Ending::End);
    let rest = &bytes[progress.log.offset..];
    let is_blank = reading.format == Format::Csv && rest.iter().all(|byte| b" \r\n\t,;\xef\xbb\xbf".contains(byte));
    assert!(progress.log.has_stopped || rest.is_empty() || is_blank, "bytes were left unread, with no word of it");
    progress.log
}

/// How often the fast paths were taken.
#[derive(Debug, Default, Clone, Copy)]
pub struct Coverage {
    pub shape_hits: u64,
    pub in_runs: u64,
    pub good_guesses: u64,
}

/// Reads in blocks that each have `pause` after them. Counts the guesses that stood, if it is to make any.
fn read_cut(
    scanner: &mut Scanner,
    mut progress: Progress,
    pause: Ending,
    mut good_guesses: Option<&mut u64>,
    random: &mut Rng,
) -> Vec<Event> {
    let total_bytes = progress.bytes.len();
    // A guess needs a block that holds several documents.
    let max_block_bytes = (if good_guesses.is_some() { 16usize } else { 2 } << random.u32(..7)).max(total_bytes / 16);
    let (mut start, mut ending) = (0, pause);
    while ending != Ending::End {
        let end = total_bytes.min(start + random.usize(1..=max_block_bytes));
        if end == total_bytes && random.bool() {
            ending = Ending::End;
        }
        match &mut good_guesses {
            Some(count) if progress.guess(scanner, start..end, ending).is_some() => **count += 1,
            _ => progress.scan_to(scanner, end, ending),
        }
        start = end;
    }
    progress.log.events
}

fn draw_want(want: &mut Want, depth: usize, random: &mut Rng) {
    if depth == 3 || random.u8(..4) == 0 {
        return want.take_whole();
    }
    for _ in 0..random.u8(..4) {
        draw_want(want.descend(NAMES[random.usize(..NAMES.len())].as_bytes()), depth + 1, random);
    }
}

fn draw_reading(format: Format, bytes: &[u8], random: &mut Rng) -> Reading {
    let max_document_bytes = if random.u8(..4) == 0 { random.usize(16..300) } else { 1 << 22 };
    let mut reading =
        Reading { format, max_document_bytes, is_one_part: bytes.len().is_multiple_of(2), ..Reading::default() };
    let path = |steps: &[&str], anchored| RecordPath { steps: steps.iter().map(|&s| s.into()).collect(), anchored };
    let resolves = |value: Value| u64::from(value.get(b"a") != Value::MISSING);
    let hints = RecordHints { deciding: &resolves, all: &resolves, count: 1, reads_parent: false };
    let discovered = |hints| discover(&reading, (bytes, Ending::End), true, hints, None).expect("the end settles it");
    reading.records = match random.u8(..8) {
        _ if format == Format::Csv => Records::default(),
        0 | 1 => Records(vec![path(&["r"], false)]),
        2 => Records(vec![path(&["*", "*"], true)]),
        3 => discovered(Some(&hints)).records,
        4 => discovered(None).records,
        _ => Records::default(),
    };
    draw_want(&mut reading.want, 0, random);
    if random.bool() {
        draw_want(&mut reading.parent_want, 0, random);
        let names = NAMES.iter().filter(|name| reading.parent_want.child(name.as_bytes()).is_some());
        let field =
            |name: Option<&&str>| ParentField { skipped: random.usize(..3) / 2, name: name.map(|&name| name.into()) };
        reading.parent_fields = names.map(Some).chain([None]).map(field).collect();
        reading.parent_fields.retain(|_| random.bool());
    }
    reading.indexes_records = random.u8(..4) == 0;
    reading.arrays.extend((random.u8(..4) == 0).then(|| "b".into()));
    reading.foreign = (random.u8(..8) == 0).then(|| path(&["c"], false));
    reading.columns = (random.u8(..8) == 0).then(|| NAMES[..3].iter().map(|&name| name.into()).collect());
    reading.has_array_polls = reading.records.is_top() && bytes.len().is_multiple_of(5);
    reading.delimiter = (random.u8(..8) == 0).then_some(b',');
    if reading.arrays.is_empty() && random.bool() {
        let mut shortcuts = Shortcuts::default();
        reading.want = Want::default();
        for _ in 0..random.u8(..4) {
            let names = Vec::from_iter((0..random.u8(2..7) / 2).map(|_| NAMES[random.usize(..3)]));
            names.iter().fold(&mut reading.want, |want, name| want.descend(name.as_bytes())).take_whole();
            shortcuts.add(&names);
        }
        reading.shortcuts = Some(shortcuts);
    }
    reading
}

/// Writes each document in every format, to find any panic.
struct Writers;

impl Receiver for Writers {
    fn document(&mut self, found: &Found) {
        let mut out = Vec::new();
        let bindings = found.context.map(|frame| xml::Bindings::of(found.raw, frame)).unwrap_or_default();
        if let Some(frame) = found.context.filter(|frame| frame.allows_copying()) {
            xml::write::copy_record(&mut out, "row", found.raw, frame);
        }
        json::write::value(&mut out, found.value);
        let _ = xml::write::element(&mut out, "row", found.value, &bindings);
        let _ = bson::write::element(&mut out, b"row", found.value);
        csv::write::flatten(&mut out, &mut Vec::new(), found.value, csv::write::Style { delimiter: b',', raw: false });
    }

    fn fault(&mut self, _: Fault) {}

    fn note(&mut self, _: Message) {}
}

#[track_caller]
fn assert_same(expected: &[Event], found: &[Event], way: &str, reading: &Reading, bytes: &[u8]) {
    if let Some(at) = (0..=expected.len()).find(|&at| expected.get(at) != found.get(at)) {
        let (expected, found, input) = (expected.get(at), found.get(at), bytes.escape_ascii());
        let (records, max_bytes) = (&reading.records, reading.max_document_bytes);
        panic!("read {way}: {found:?}\nread plainly: {expected:?}\nrecords {records}, limit {max_bytes}: {input}");
    }
}

/// Reads `bytes` in every way, with shapes learnt from `training`. The seed chooses the reading and the cuts.
pub fn check(format: Format, training: &[u8], bytes: &[u8], seed: u64) -> Coverage {
    let random = &mut Rng::with_seed(seed);
    let plain = draw_reading(format, bytes, random);
    let expected = read_whole(&mut Scanner::default(), &plain, bytes).events;
    let (reading, scanner) = (&Reading { by_shape: true, ..plain }, &mut Scanner::default());
    if seed.is_multiple_of(3) {
        scanner.shapes().keep_to_baseline();
    }
    scanner.shapes().insist_on_runs();
    scanner.scan(reading, &mut Frame::new(format), training, Ending::End, &mut Writers);
    let (lesson_hits, mut good_guesses) = (scanner.shapes().walked(), 0);
    let Log { events, in_runs, .. } = read_whole(scanner, reading, bytes);
    assert_same(&expected, &events, "by shape", reading, bytes);
    let shape_hits = scanner.shapes().walked() - lesson_hits;
    let start = || Progress::new(reading, bytes);
    assert_same(&expected, &read_cut(scanner, start(), Ending::More, None, random), "in blocks", reading, bytes);
    let guessed = read_cut(scanner, start(), Ending::More, Some(&mut good_guesses), random);
    assert_same(&expected, &guessed, "from guesses", reading, bytes);
    // A pause settles what more bytes might have settled otherwise, so here only a panic is a failure.
    read_cut(scanner, start(), Ending::Quiet, None, random);
    read_cut(scanner, start(), Ending::Overdue, None, random);
    Coverage { shape_hits, in_runs, good_guesses }
}

/// A fuzzer's input: the last two bytes are the seed, and the rest is both the training and what is read.
pub fn fuzz(format: Format, data: &[u8]) {
    let Some((bytes, seed)) = data.split_last_chunk() else { return };
    let _ = (super::sniff(bytes), super::sniff_encoding(bytes), super::refuse_foreign(bytes));
    check(format, bytes, bytes, u16::from_le_bytes(*seed).into());
}
