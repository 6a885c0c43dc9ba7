//! The blocks in which an input's bytes reach the runtime, and the settings that it is read with.

use super::{Cancellation, Part, Share, SourcePosition};
use crate::document::{Builder, Datum, Kind, Value};
use crate::error::Result;
use crate::format::{Ending, Format, Projection};
use crate::stop::Stop;
use encoding_rs::Encoding;
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// The means to tell a broker that a block, and all before it, need not be sent again.
#[derive(Clone)]
pub struct Acknowledgement {
    /// If the run is ending, the call also disconnects, and waits for that until a stop is overdue.
    pub confirm: Confirm,
    /// As [`SourcePosition::Server`] has it.
    pub position: Arc<[u8]>,
    /// Telling it should not wait long, as when the broker stops sending while too many messages are unacknowledged.
    pub is_urgent: bool,
}

type Confirm = Arc<dyn Fn(Confirmation, &Stop) + Send + Sync>;

/// What a broker's client is told once the rows so far are safe.
pub struct Confirmation {
    /// The position of the last block that was read, and of the last that no future row needs.
    pub read: Arc<[u8]>,
    pub done: Option<Arc<[u8]>>,
    /// Present if there are documents that wait, and that no checkpoint holds.
    #[cfg_attr(not(feature = "kafka"), allow(dead_code))]
    pub horizon: Option<Horizon>,
    pub is_last: bool,
}

/// What a run that goes on from the last block that was done must know.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Horizon {
    /// It has every document from this time on, and the rows that need an earlier one have been written.
    pub time_us: i64,
    /// The input's watermark after the last block that was read.
    pub watermark_us: i64,
}

/// One broker message in a block: its bytes hold whole documents.
#[derive(Debug, Clone)]
pub struct Message {
    /// Within its block.
    pub range: Range<usize>,
    origin_at: usize,
    /// Lateness is judged for each partition by itself.
    pub partition: Option<u32>,
    /// Its offset in its partition; without partitions, its number.
    pub offset: u64,
    /// Why it is rejected without being scanned, such as being empty.
    pub flaw: Option<crate::message::Message>,
}

/// What a block from a broker has beside its bytes.
#[derive(Default)]
pub struct Messages {
    pub all: Vec<Message>,
    origins: Builder,
    /// From the end of this block on, the partitions that the watermark waits for.
    pub awaited: Option<Vec<u32>>,
    /// From the end of this block on, a partition's watermark is at least this.
    pub watermark: Option<(u32, i64)>,
    /// The [`Horizon::time_us`] that the run before this one left. The least time takes that back.
    pub horizon_us: Option<i64>,
    pub is_urgent: bool,
    pub acknowledgement: Option<Acknowledgement>,
}

/// What `$topic`, `$key` and `$timestamp` give.
#[derive(Debug, Clone, Copy)]
pub struct Origin<'m> {
    pub topic: &'m str,
    pub key: Option<Value<'m>>,
    pub timestamp_us: Option<i64>,
}

impl Messages {
    /// A sound one that fills its block. `origin` is packed.
    pub fn of_one(length: usize, origin: Vec<u8>, (partition, offset): (Option<u32>, u64)) -> Self {
        let mut messages = Self::default();
        messages.all.push(Message { range: 0..length, origin_at: 0, partition, offset, flaw: None });
        messages.origins.bytes = origin;
        messages
    }

    pub fn add(
        &mut self,
        range: Range<usize>,
        origin: Origin,
        (partition, offset): (Option<u32>, u64),
        flaw: Option<crate::message::Message>,
    ) {
        self.all.push(Message { range, origin_at: self.origins.bytes.len(), partition, offset, flaw });
        self.origins.open(b"", Kind::Object);
        self.origins.leaf(b"$topic", Value::text(origin.topic));
        origin.key.into_iter().for_each(|key| self.origins.leaf(b"$key", key));
        origin
            .timestamp_us
            .into_iter()
            .for_each(|time_us| self.origins.leaf(b"$timestamp", Datum::time(time_us).value()));
        self.origins.close();
    }

    pub fn origin(&self, message: &Message) -> Value<'_> {
        Value::unpack(&self.origins.bytes[message.origin_at..])
    }

    /// The message that the byte at `at` is in.
    #[inline]
    pub fn around(&self, at: usize) -> Option<&Message> {
        self.all.get(self.all.partition_point(|message| message.range.start <= at).checked_sub(1)?)
    }
}

/// Bytes of one part: whole messages, or cut with no regard for documents.
pub struct Block {
    pub part: Arc<Part>,
    pub offset: u64,
    pub buffer: Vec<u8>,
    pub length: usize,
    pub is_last: bool,
    pub position: SourcePosition,
    pub messages: Option<Box<Messages>>,
}

impl Block {
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[..self.length]
    }

    pub fn with_bytes(self, bytes: Vec<u8>) -> Self {
        Self { length: bytes.len(), buffer: bytes, ..self }
    }

    pub fn ending(&self) -> Ending {
        if self.is_last { Ending::End } else { Ending::More }
    }
}

/// A plain file, which any thread can read a block of.
#[derive(Clone)]
pub struct Plain {
    pub part: Arc<Part>,
    /// Which of the input's files it is.
    pub number: usize,
    pub file: Arc<File>,
    /// Where its content starts.
    pub start: u64,
    pub unread: Range<u64>,
    pub share: Share,
}

impl Plain {
    /// The number by which the block at `offset` is given to a process. Adding the file's number spreads small files
    /// over the processes.
    pub fn block_number(file_number: usize, offset: u64, block_bytes: usize) -> usize {
        file_number + (offset / block_bytes as u64) as usize
    }

    /// Where the first unread block ends.
    pub fn block_end(&self, block_bytes: usize) -> u64 {
        let past_bytes = (self.unread.start - self.start) % block_bytes as u64;
        self.unread.end.min(self.unread.start - past_bytes + block_bytes as u64)
    }

    /// Passes over the blocks of other processes. `None` if it has no more of its own.
    pub fn at_own_block(mut self, block_bytes: usize) -> Option<Self> {
        while !self.share.has(Self::block_number(self.number, self.unread.start - self.start, block_bytes)) {
            self.unread.start = Some(self.block_end(block_bytes)).filter(|&end| end < self.unread.end)?;
        }
        Some(self)
    }
}

/// Gives the bytes of a block of Parquet's or Arrow's rows, on the thread that will scan them.
pub type Packing = Box<dyn FnOnce() -> Vec<u8> + Send>;

/// How a reader hands its blocks to the runtime. Sending waits while the run is behind, and fails once it is over.
pub trait BlockSender: Send + Sync {
    /// A buffer of a block's size.
    fn buffer(&self) -> Vec<u8>;
    fn send(&self, block: Block) -> Result<()>;
    fn send_plain(&self, plain: Plain) -> Result<()>;
    /// The block's offset and length count rows, until it is packed.
    fn send_rows(&self, block: Block, packing: Packing) -> Result<()> {
        self.send(block.with_bytes(packing()))
    }
    /// The input has been read to its end, or has failed.
    fn end(&self, outcome: Result<()>);
    fn warn(&self, message: crate::message::Message);
    /// A followed input has sent all that it held when reading began.
    fn catch_up(&self) {}
    /// Fails once the run is over. A reader that polls calls this, to know when to stop.
    fn check(&self) -> Result<()>;
}

/// How to read one input.
#[derive(Debug, Clone)]
pub struct ReadSettings {
    pub format: Option<Format>,
    pub encoding: Option<&'static Encoding>,
    /// `None` if every column is needed.
    pub projection: Option<Arc<Projection>>,
    /// How many threads may decode one file, and about how large its blocks are to be.
    pub threads: usize,
    pub block_bytes: usize,
    pub follows: bool,
    /// How long to wait between requests to an HTTP address.
    pub poll: Option<Duration>,
    pub headers: Vec<super::HeaderEnv>,
    #[cfg_attr(not(feature = "kafka"), allow(dead_code))]
    pub idle: Option<Duration>,
    /// Only this input's documents move its watermark, so a silent partition holds the job up.
    #[cfg_attr(not(feature = "kafka"), allow(dead_code))]
    pub can_stall: bool,
    /// How long a server that goes away is waited for.
    pub patience: Duration,
    /// How many of the job's inputs before this one a broker would take for the same client.
    pub twin: usize,
    pub has_state: bool,
    pub share: Share,
    pub from: SourcePosition,
    /// When the checkpoint that has that position was taken.
    pub checkpointed: Option<SystemTime>,
    pub cancellation: Cancellation,
}
