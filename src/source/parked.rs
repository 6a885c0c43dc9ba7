//! The files of a followed input take turns, and each has its own header or envelope, line numbers and unfinished last
//! document. The stitcher has those of one file, and the others' are parked here.

use crate::connect::Part;
use crate::format::{Format, Frame, PATIENCE};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

/// Stands for the present file once that is gone for good.
const GONE: u64 = u64::MAX;

/// How far the scan of one file has got. See the stitcher's fields of these names.
#[derive(Clone, Serialize, Deserialize)]
pub struct OpenPart {
    pub part: Option<Arc<Part>>,
    pub frame: Frame,
    #[serde(with = "serde_bytes")]
    pub pending: Vec<u8>,
    pub end: (u64, u64),
    pub stalled_bytes: usize,
    /// How many documents it has had.
    pub documents: u64,
}

impl Default for OpenPart {
    fn default() -> Self {
        let (part, pending, stalled_bytes, documents) = Default::default();
        Self { part, frame: Frame::new(Format::Json), pending, end: (0, 1), stalled_bytes, documents }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Parked {
    /// The number of the file that the stitcher has.
    pub present: u64,
    pub parts: BTreeMap<u64, OpenPart>,
    /// The parked files whose pending bytes have not been scanned as overdue, and since when.
    #[serde(skip)]
    waiting: BTreeMap<u64, Instant>,
}

impl Parked {
    /// Hands `swap` what is known of a file, and parks what it gives back.
    pub fn turn_to(&mut self, number: u64, swap: impl FnOnce(OpenPart) -> OpenPart, is_waiting: bool) {
        let mut left = swap(self.parts.remove(&number).unwrap_or_default());
        self.waiting.remove(&number);
        if self.present != GONE {
            self.waiting.extend((is_waiting && !left.pending.is_empty()).then(|| (self.present, Instant::now())));
            left.pending.shrink_to_fit();
            self.parts.insert(self.present, left);
        }
        self.present = number;
    }

    pub fn remove(&mut self, number: u64) {
        self.parts.remove(&number);
        self.waiting.remove(&number);
        if self.present == number {
            self.present = GONE;
        }
    }

    /// A file whose pending bytes have waited long enough for what follows them.
    pub fn overdue(&self) -> Option<u64> {
        self.waiting.iter().find(|waiting| waiting.1.elapsed() >= PATIENCE).map(|waiting| *waiting.0)
    }
}
