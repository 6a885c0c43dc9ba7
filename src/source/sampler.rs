//! Looks at the start of an input, outside any run.

use super::scan::count_newlines;
use crate::connect::{self, Body, Cancellation, Location, Part, ReadSettings, ReadingThread};
use crate::document::Value;
use crate::error::{Error, Result};
use crate::files::Positioned;
use crate::format::{
    Ending, Fault, FirstValue, Format, Found, Frame, Reading, Receiver, SAMPLE_BYTES, Scanner, packed, preamble_bytes,
};
use crate::message::{Message, message};
use crate::observe::Locator;
use crate::spec::InputOptions;
use std::io::{ErrorKind, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

const CHUNK_BYTES: usize = 256 << 10;
/// How many bad documents are named, and how many notes kept.
const NAMED: usize = 5;

#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    pub documents: u64,
    pub bytes: u64,
    /// How long a live input is listened to, from its first bytes.
    pub listening: Duration,
}

/// Why the end of an input was not reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    Documents,
    Bytes,
    Listening,
    Interrupted,
    Fault,
}

pub trait Inspector {
    /// How to read a format, given the start of the first file that has it.
    fn reading(&mut self, format: Format, start: &[u8]) -> Reading;
    fn document(&mut self, document: Value, parents: Value);
}

#[derive(Debug, Default)]
pub struct Sampled {
    pub documents: u64,
    pub rejected: u64,
    pub cut: Option<Cut>,
    /// What cut it short, if a fault did.
    pub failure: Option<Error>,
    pub warnings: Vec<Message>,
    pub notes: Vec<Message>,
}

pub(super) enum Piece {
    /// A file or stream begins, and whether it is live.
    Start(Arc<Part>, bool),
    Bytes(Vec<u8>),
    End,
}

/// Offers one file or stream for as long as `take` wants more. Returns whether it still does.
pub(super) fn offer(location: &Location, how: &ReadSettings, take: &mut dyn FnMut(Piece) -> bool) -> Result<bool> {
    let (part, body) = connect::open(location, how)?;
    let mut stream = match body {
        Body::File(file, range) => Box::new(Positioned(file, range.start).take(range.end - range.start)),
        Body::Stream(stream) => stream,
        Body::Columnar(columnar) => columnar.into_packed(how),
    };
    let mut wants_more = take(Piece::Start(part.clone(), location.size_bytes().is_none()));
    let mut buffer = vec![0; CHUNK_BYTES];
    while wants_more {
        match stream.read(&mut buffer) {
            Ok(0) => return Ok(take(Piece::End)),
            Ok(length) => wants_more = take(Piece::Bytes(buffer[..length].to_vec())),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(Error::reading(&part.name, error)),
        }
    }
    Ok(false)
}

/// The file or stream being read.
struct Progress {
    /// Where `pending` starts.
    locator: Locator,
    frame: Frame,
    pending: Vec<u8>,
    /// What the last scan left. Waiting for twice that keeps a large document linear.
    stalled_bytes: usize,
    documents_before: u64,
}

impl Progress {
    fn spot_at(&self, at: usize) -> Locator {
        let position = match self.locator.part.format {
            Format::Bson => self.locator.position + at as u64,
            Format::Parquet | Format::Arrow => packed::row_number(&self.pending[at..]),
            _ => self.locator.position + count_newlines(&self.pending[..at]),
        };
        Locator::at(self.locator.part.clone(), position)
    }
}

struct Tally<'t> {
    inspector: &'t mut dyn Inspector,
    max_documents: u64,
    sampled: Sampled,
    /// The faults of the scan under way that are to be named.
    faults: Vec<Fault>,
    notes: Vec<Message>,
}

impl Receiver for Tally<'_> {
    fn document(&mut self, found: &Found) {
        if self.sampled.documents == self.max_documents {
            self.sampled.cut = Some(Cut::Documents);
        } else {
            self.sampled.documents += 1;
            self.inspector.document(found.value, found.parents);
        }
    }

    fn fault(&mut self, fault: Fault) {
        if self.sampled.cut.is_none() {
            self.sampled.rejected += 1;
            if fault.fatal || self.sampled.rejected <= NAMED as u64 {
                self.faults.push(fault);
            }
        }
    }

    fn note(&mut self, message: Message) {
        self.notes.push(message);
    }
}

struct Sampler<'s> {
    tally: Tally<'s>,
    scanners: [Option<(Reading, Scanner)>; Format::ALL.len()],
    progress: Option<Progress>,
    /// How many files are still to end.
    files_left: usize,
    is_one_part: bool,
}

impl Sampler<'_> {
    fn scan(&mut self, ending: Ending) -> Result<()> {
        let Some(progress) = &mut self.progress else { return Ok(()) };
        let format = progress.locator.part.format;
        let scanner = &mut self.scanners[format as usize];
        if scanner.is_none()
            && let length @ SAMPLE_BYTES.. = preamble_bytes(format, &progress.pending)
        {
            progress.locator = progress.spot_at(length);
            progress.pending.drain(..length);
            return if ending == Ending::More { Ok(()) } else { self.scan(ending) };
        }
        let pending = &progress.pending;
        // An empty file says nothing of where the next one's records are, and nor does an empty poll or an error.
        if scanner.is_none() && (pending.is_empty() || (format.is_text() && pending.trim_ascii().is_empty())) {
            return Ok(());
        }
        let is_among_others = ending == Ending::End && self.files_left > 0;
        if scanner.is_none() && is_among_others && FirstValue::is_no_poll_to_go_by(format, pending) {
            let name = &progress.locator.part.name;
            let notes = &mut self.tally.sampled.notes;
            notes.extend(
                (notes.len() < NAMED)
                    .then(|| message!("{name}: passed over, as it looks like an empty or failed poll")),
            );
            return Ok(());
        }
        let start = &pending[..pending.len().min(SAMPLE_BYTES)];
        let mut new = || Reading { is_one_part: self.is_one_part, ..self.tally.inspector.reading(format, start) };
        let (reading, scanner) = scanner.get_or_insert_with(|| (new(), Scanner::default()));
        let (length, _) = scanner.scan(reading, &mut progress.frame, pending, ending, &mut self.tally);
        for fault in self.tally.faults.drain(..) {
            let message = message!(progress.spot_at(fault.range.start), ": ", fault.message);
            if fault.fatal {
                return Err(Error::of(crate::error::ErrorKind::Input, message));
            }
            self.tally.sampled.warnings.push(message);
        }
        progress.locator = progress.spot_at(length);
        progress.pending.drain(..length);
        progress.stalled_bytes = progress.pending.len();
        if ending == Ending::End && self.tally.sampled.documents == progress.documents_before {
            self.tally.note(message!("it holds no records at ", reading.records.in_words()));
        }
        let notes = &mut self.tally.sampled.notes;
        notes.extend(self.tally.notes.drain(..).map(|note| message!(&progress.locator.part.name, ": ", note)));
        notes.dedup();
        notes.truncate(NAMED);
        Ok(())
    }

    fn take(&mut self, piece: Piece) -> Result<()> {
        match (piece, &mut self.progress) {
            (Piece::Start(part, _), _) => {
                self.progress = Some(Progress {
                    frame: Frame::new(part.format),
                    locator: Locator::at(part.clone(), u64::from(part.format != Format::Bson)),
                    pending: Vec::new(),
                    stalled_bytes: 0,
                    documents_before: self.tally.sampled.documents,
                });
            }
            (Piece::Bytes(bytes), Some(progress)) => {
                progress.pending.extend_from_slice(&bytes);
                if progress.pending.len() >= SAMPLE_BYTES.max(2 * progress.stalled_bytes) {
                    self.scan(Ending::More)?;
                }
            }
            _ => {
                self.files_left -= 1;
                let part = self.progress.as_ref().map(|progress| &progress.locator.part);
                let damage = part.and_then(|part| Some(message!(&part.name, ": ", part.damage()?)));
                self.scan(if damage.is_some() { Ending::Quiet } else { Ending::End })?;
                match damage {
                    Some(damage) if self.is_one_part => return Err(Error::of(crate::error::ErrorKind::Input, damage)),
                    damage => self.tally.sampled.warnings.extend(damage),
                }
                self.progress = None;
            }
        }
        Ok(())
    }

    fn run(&mut self, pieces: &Pieces, bounds: Option<Bounds>, stop: &AtomicBool) -> Result<()> {
        let (mut read_bytes, mut deadline) = (0, None);
        while self.tally.sampled.cut.is_none() {
            let piece = match pieces.recv_timeout(super::TICK) {
                Ok(piece) => Some(piece?),
                Err(RecvTimeoutError::Timeout) => None,
                Err(RecvTimeoutError::Disconnected) => break,
            };
            let mut cut = stop.load(Ordering::Relaxed).then_some(Cut::Interrupted);
            match (&piece, bounds) {
                (Some(Piece::Start(_, true)), Some(bounds)) => deadline = Some(Instant::now() + bounds.listening),
                // A pipe that keeps the reader busy is cut by size, and so at the same place every time.
                (None, _) if deadline.is_some_and(|deadline| Instant::now() > deadline) => cut = Some(Cut::Listening),
                (Some(Piece::Bytes(bytes)), Some(bounds)) => {
                    let has_document = self.tally.sampled.documents + self.tally.sampled.rejected > 0;
                    let room_bytes = bounds.bytes + if has_document { 0 } else { self.max_document_bytes() };
                    cut = cut.or((read_bytes >= room_bytes).then_some(Cut::Bytes));
                    read_bytes += bytes.len() as u64;
                }
                _ => {}
            }
            match cut {
                Some(cut) => {
                    self.scan(Ending::Overdue)?;
                    if cut != Cut::Bytes {
                        self.scan(Ending::Quiet)?;
                    }
                    self.tally.sampled.cut.get_or_insert(cut);
                }
                None => piece.map_or(Ok(()), |piece| self.take(piece))?,
            }
        }
        Ok(())
    }

    fn max_document_bytes(&self) -> u64 {
        self.scanners.iter().flatten().next().map_or(0, |(reading, _)| reading.max_document_bytes as u64)
    }
}

type Pieces = std::sync::mpsc::Receiver<Result<Piece>>;

/// Shows `inspector` the documents within `bounds`. Fails only if not one could be read.
pub fn sample(
    locations: Vec<Location>,
    options: &InputOptions,
    bounds: Option<Bounds>,
    stop: &AtomicBool,
    inspector: &mut dyn Inspector,
) -> Result<Sampled> {
    let ((sender, pieces), wanted) = (sync_channel(4), Arc::new(()));
    let (is_wanted, files_left) = (Arc::downgrade(&wanted), locations.len());
    let cancellation = Cancellation::new(move || is_wanted.upgrade().map(drop).ok_or_else(Error::interrupted));
    let how = ReadSettings { cancellation, ..options.read_settings() };
    let thread = ReadingThread::spawn(locations.iter().any(Location::may_block), move || {
        let mut outcomes =
            locations.iter().map(|location| offer(location, &how, &mut |piece| sender.send(Ok(piece)).is_ok()));
        if let Some(Err(error)) = outcomes.find(|outcome| !matches!(outcome, Ok(true))) {
            let _ = sender.send(Err(error));
        }
    })?;
    let max_documents = bounds.map_or(u64::MAX, |bounds| bounds.documents);
    let tally = Tally { inspector, max_documents, sampled: Sampled::default(), faults: Vec::new(), notes: Vec::new() };
    let mut sampler =
        Sampler { tally, scanners: Default::default(), progress: None, files_left, is_one_part: files_left == 1 };
    let outcome = sampler.run(&pieces, bounds, stop);
    // In this order, so that the thread has nothing left to wait for.
    drop((wanted, pieces, thread));
    match (outcome, sampler.tally.sampled) {
        (Ok(()), sampled) => Ok(sampled),
        (Err(error), Sampled { documents: 0, .. }) => Err(error),
        (Err(error), sampled) => Ok(Sampled { cut: Some(Cut::Fault), failure: Some(error), ..sampled }),
    }
}
