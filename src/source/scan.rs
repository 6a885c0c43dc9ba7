//! The parallel step: scans a block before the blocks ahead of it are done, from a guess at a record's start.

use crate::connect::{Block, Part};
use crate::document::Value;
use crate::format::{Anchor, Ending, Fault, Format, Frame, Reading, Reason, Receiver, Scanner};
use crate::plan::{Background, Batch, ConventionScan, Conventions, Dissection, Drafts, Plan};
use std::sync::Arc;

/// What earlier blocks have shown of how to scan later ones.
#[derive(Clone, Default)]
pub struct Hint {
    /// By format, once its records are chosen.
    pub readings: [Option<Arc<Reading>>; Format::ALL.len()],
    pub anchor: Option<(Format, Arc<Anchor>)>,
    /// The watched paths that need no more watching.
    pub resolved: u64,
    pub background: Background,
    /// Whether the conventions may still change, so that no block can be scanned before its turn.
    pub is_unsettled: bool,
    /// Where to start numbering a block's records: likely past those of every block before it.
    pub first_sequence: u64,
}

impl Hint {
    pub fn is_known(&self) -> bool {
        !self.is_unsettled && self.readings.iter().any(Option::is_some)
    }
}

/// A scan that stands only if the bytes before `start` turn out to end in the frame that it assumed.
pub struct Guess {
    pub start: usize,
    /// `None` at the start of a part, where nothing is assumed.
    pub assumed: Option<Arc<Anchor>>,
    pub frame: Frame,
    pub end: usize,
    pub anchor: Option<Anchor>,
}

pub struct Scanned {
    pub block: Block,
    /// Any thread or process could have read it.
    pub is_plain: bool,
    /// Which of the pool's threads scanned it.
    pub thread: usize,
    pub newlines: u64,
    pub guess: Option<Guess>,
    /// It holds messages, and they have been scanned.
    pub is_scanned: bool,
    /// What the guess found, with ranges from its start.
    pub batch: Batch,
}

pub fn count_newlines(bytes: &[u8]) -> u64 {
    bytecount::count(bytes, b'\n') as u64
}

/// One thread's scanners: one for each input and format, since what they learn holds for one reading.
pub struct Scanners {
    plan: Arc<Plan>,
    scanners: Vec<[Scanner; Format::ALL.len()]>,
    drafts: Vec<Drafts>,
}

impl Scanners {
    pub fn new(plan: Arc<Plan>) -> Self {
        Self {
            scanners: plan.sources.iter().map(|_| Default::default()).collect(),
            drafts: plan.sources.iter().map(|_| Drafts::default()).collect(),
            plan,
        }
    }

    /// Adds what the documents in `bytes` show to `conventions`.
    pub fn survey(
        &mut self,
        input: usize,
        origin: Value,
        (reading, mut frame): (&Reading, Frame),
        bytes: &[u8],
        ending: Ending,
        conventions: &mut Conventions,
    ) {
        let mut survey = ConventionScan::new(
            &self.plan.sources[input].dissector,
            reading.format == Format::Xml,
            origin,
            conventions,
        );
        self.scanners[input][reading.format as usize].scan(reading, &mut frame, bytes, ending, &mut survey);
    }

    /// Scans and dissects `bytes` into `batch`. Returns how many are done with, and the best anchor met.
    pub fn scan(
        &mut self,
        (input, part): (usize, &Part),
        (reading, background): (&Reading, &Background),
        frame: &mut Frame,
        bytes: &[u8],
        ending: Ending,
        batch: &mut Batch,
    ) -> (usize, Option<Anchor>) {
        let mut dissection = Dissection::new(
            &self.plan.sources[input].dissector,
            reading,
            background,
            part.origin(),
            super::now_us(),
            (batch, &mut self.drafts[input]),
        );
        let scanned =
            self.scanners[input][reading.format as usize].scan(reading, frame, bytes, ending, &mut dissection);
        drop(dissection);
        batch.finish();
        scanned
    }

    /// Each message is scanned as a file of its own would be, so nothing has to be guessed.
    pub fn scan_messages(
        &mut self,
        input: usize,
        block: &Block,
        (reading, background): (&Reading, &Background),
        batch: &mut Batch,
    ) {
        let Some(messages) = &block.messages else { return };
        let (scanner, dissector) =
            (&mut self.scanners[input][reading.format as usize], &self.plan.sources[input].dissector);
        let mut dissection = Dissection::new(
            dissector,
            reading,
            background,
            block.part.origin(),
            super::now_us(),
            (batch, &mut self.drafts[input]),
        );
        for message in &messages.all {
            dissection.start_message(message.range.start, messages.origin(message));
            let (bytes, before) = (&block.buffer[message.range.clone()], dissection.count());
            if let Some(message) = message.flaw.clone() {
                let (range, reason) = (0..bytes.len(), Reason::Malformed);
                dissection.fault(Fault { range, truncated: false, reason, message, fatal: false });
            } else if bytes.is_empty() {
                dissection.take_tombstone();
            } else {
                scanner.scan(reading, &mut Frame::new(reading.format), bytes, Ending::End, &mut dissection);
            }
            if dissection.count() == before {
                dissection.pass_over(reading);
            }
        }
        drop(dissection);
        batch.finish();
    }

    pub fn scan_ahead(&mut self, input: usize, block: Block, hint: &Hint, mut batch: Batch) -> Scanned {
        batch.reset(hint.resolved);
        batch.first_sequence = hint.first_sequence;
        let reading = hint.readings[block.part.format as usize].as_deref().filter(|_| !hint.is_unsettled);
        let reading = reading.map(|reading| (reading, &hint.background));
        if block.messages.is_some() {
            let is_scanned = reading.map(|reading| self.scan_messages(input, &block, reading, &mut batch)).is_some()
                && !batch.needs_recent;
            return Scanned { block, is_plain: false, thread: 0, newlines: 0, guess: None, is_scanned, batch };
        }
        let (format, bytes) = (block.part.format, block.bytes());
        let start = match &hint.anchor {
            _ if block.offset == 0 => Some((0, None)),
            Some((its_format, anchor)) if *its_format == format => {
                anchor.guess(bytes).map(|start| (start, Some(anchor.clone())))
            }
            _ => None,
        };
        let guess = start.zip(reading).map(|((start, assumed), reading)| {
            let mut frame = assumed.as_ref().map_or(Frame::new(format), |anchor| anchor.frame.clone());
            let (length, anchor) =
                self.scan((input, &block.part), reading, &mut frame, &bytes[start..], block.ending(), &mut batch);
            Guess { start, assumed, frame, end: start + length, anchor }
        });
        Scanned {
            newlines: if format.is_text() { count_newlines(bytes) } else { 0 },
            block,
            is_plain: false,
            thread: 0,
            // The times that came just before the block are not known yet.
            guess: guess.filter(|_| !batch.needs_recent),
            is_scanned: false,
            batch,
        }
    }
}
