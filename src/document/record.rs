//! A dissected document: what the operators see and store.
//!
//! | bytes | field |
//! | --- | --- |
//! | 4 | length of the record |
//! | 4 | flags |
//! | 8 | hash of its key |
//! | 24, if timed | start, end, and place in its input's order |
//! | 24, if at one point | that point |
//! | a member, if it has several keys | their hashes |
//! | a member, if it has other places | their shapes |
//! | members | the slots that the plan numbers |
//! | a member, if it is a version that does not start at its time | its [`Sending`] |

use super::geometry::{Place, Point};
use super::time::Span;
use super::{Kind, Members, Value, pack, word};

pub const TIMED: u8 = 1;
const POINT: u8 = 2;
const HASHES: u8 = 4;
const SHAPES: u8 = 8;
/// It lacks a key, place or pattern that the job compares, so nothing can match it.
pub const UNMATCHABLE: u8 = 16;
pub const MATCHED: u8 = 32;
/// It has expired or was dropped by a `WHERE`, and only waits for its space to be reclaimed.
pub const RETIRED: u8 = 64;
/// Other shards of a cluster have it too.
pub const COPIED: u8 = 128;

/// As a *change*: it takes back an equal, earlier record. All the records of one change have one sequence.
pub const WITHDRAWAL: u8 = 1;
/// As a change: it ends its key, and may hold nothing else. If it is a withdrawal too, nothing was known of that key.
pub const DELETION: u8 = 2;

const FLAGS_AT: usize = 4;
/// The byte of the flags that says whether it has a [`Sending`].
const HAS_SENDING_AT: usize = 5;
const CHANGE_AT: usize = 6;
const SPAN_AT: usize = 16;

/// When a version under `latest_by` was sent.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sending {
    pub time_us: i64,
    /// It withdraws the earlier versions that start at this or later. That is just after its time, unless the watermark
    /// had passed that when it came.
    pub withdraws_from_us: i64,
}

#[derive(Debug, Clone, Copy)]
pub struct Record<'a>(&'a [u8]);

impl<'a> Record<'a> {
    /// The record that starts at `offset`.
    #[inline(always)]
    pub fn at(bytes: &'a [u8], offset: usize) -> Self {
        Self(&bytes[offset..offset + word(bytes, offset) as u32 as usize])
    }

    /// `bytes` are those of one record.
    #[inline(always)]
    pub fn whole(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    #[inline(always)]
    pub fn has(self, flags: u8) -> bool {
        self.0[FLAGS_AT] & flags != 0
    }

    /// [`WITHDRAWAL`], [`DELETION`], or zero.
    #[inline(always)]
    pub fn change(self) -> u8 {
        self.0[CHANGE_AT]
    }

    /// Its place and slots, which a withdrawal has in common with the record that it takes back.
    pub fn content(self) -> &'a [u8] {
        &self.0[self.point_at()..]
    }

    #[inline(always)]
    pub fn span(self) -> Span {
        match self.0.first_chunk::<32>() {
            Some(head) if self.has(TIMED) => {
                Span { start_us: word(head, SPAN_AT) as i64, end_us: word(head, SPAN_AT + 8) as i64 }
            }
            _ => Span::default(),
        }
    }

    /// Its place in its input's order; zero if untimed, when the order of storing is that order.
    pub fn sequence(self) -> u64 {
        if self.has(TIMED) { word(self.0, SPAN_AT + 16) } else { 0 }
    }

    /// `None` if it is no version, or was sent at its start.
    #[inline]
    pub fn sending(self) -> Option<Sending> {
        let words = self.0.last_chunk::<16>().filter(|_| self.0[HAS_SENDING_AT] != 0)?;
        Some(Sending { time_us: word(words, 0) as i64, withdraws_from_us: word(words, 8) as i64 })
    }

    #[inline(always)]
    fn point_at(self) -> usize {
        SPAN_AT + 24 * usize::from(self.has(TIMED))
    }

    #[inline(always)]
    fn members(self) -> Members<'a> {
        Members(&self.0[self.point_at() + 24 * usize::from(self.has(POINT))..])
    }

    #[inline(always)]
    pub fn point(self) -> Option<Point> {
        let words = self.0.get(self.point_at()..)?.first_chunk::<24>().filter(|_| self.has(POINT))?;
        let float = |at| f64::from_bits(word(words, at));
        Some(Point { x: float(0), y: float(8), x_scale: float(16) })
    }

    #[inline(always)]
    pub fn place(self) -> Place<'a> {
        match self.point() {
            Some(point) => Place::Point(point),
            None if self.has(SHAPES) => Place::Shapes(self.members().value(self.has(HASHES).into()).data),
            None => Place::Shapes(&[]),
        }
    }

    #[inline]
    pub fn has_shapes(self) -> bool {
        self.has(SHAPES)
    }

    /// Whether it has one key and at most one point.
    #[inline(always)]
    pub fn is_usual(self) -> bool {
        !self.has(HASHES | SHAPES)
    }

    #[inline]
    pub fn has_several_keys(self) -> bool {
        self.has(HASHES)
    }

    #[inline(always)]
    pub fn first_hash(self) -> u64 {
        word(self.0, 8)
    }

    /// The hash of each combination of its keys.
    #[inline(always)]
    pub fn hashes(self) -> impl ExactSizeIterator<Item = u64> + Clone + 'a {
        let bytes = if self.has(HASHES) { self.members().value(0).data } else { &self.0[8..16] };
        bytes.as_chunks().0.iter().map(|hash| u64::from_le_bytes(*hash))
    }

    #[inline(always)]
    pub fn slots(self) -> Members<'a> {
        let mut members = self.members();
        if self.has(HASHES | SHAPES) {
            members.nth(usize::from(self.has(HASHES) && self.has(SHAPES)));
        }
        members
    }

    #[inline(always)]
    pub fn slot(self, index: usize) -> Value<'a> {
        self.slots().value(index)
    }
}

/// The records that lie end to end in `bytes`, with their offsets.
pub fn all(bytes: &[u8]) -> impl Iterator<Item = (usize, Record<'_>)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let entry = (next < bytes.len()).then(|| (next, Record::at(bytes, next)))?;
        next += entry.1.bytes().len();
        Some(entry)
    })
}

/// The records that lie end to end in `bytes`.
pub fn list(bytes: &[u8]) -> Vec<Record<'_>> {
    all(bytes).map(|entry| entry.1).collect()
}

/// A retired record with no content, to stand in for one that has been dropped.
pub fn retired() -> Vec<u8> {
    let mut bytes = Vec::new();
    add_retired(&mut bytes);
    bytes
}

#[inline]
pub fn add_retired(out: &mut Vec<u8>) {
    out.extend_from_slice([(SPAN_AT as u64 | u64::from(RETIRED) << 32).to_le_bytes(), [0; 8]].as_flattened());
}

/// Starts a record at the end of `out`. Append its slots, then [`finish`] it.
#[inline(always)]
pub fn start(out: &mut Vec<u8>, span: Option<Span>, place: Place) {
    let shape_flags = match place {
        Place::Point(_) => POINT,
        Place::Shapes([]) => 0,
        Place::Shapes(_) => SHAPES,
    };
    let flags = if span.is_some() { TIMED | shape_flags } else { shape_flags };
    out.extend_from_slice([(u64::from(flags) << 32).to_le_bytes(), [0; 8]].as_flattened());
    if let Some(span) = span {
        out.extend_from_slice([span.start_us.to_le_bytes(), span.end_us.to_le_bytes(), [0; 8]].as_flattened());
    }
    match place {
        Place::Point(Point { x, y, x_scale }) => {
            out.extend_from_slice([x.to_le_bytes(), y.to_le_bytes(), x_scale.to_le_bytes()].as_flattened())
        }
        Place::Shapes([]) => {}
        Place::Shapes(shapes) => pack(out, b"", Value::new(Kind::Opaque, shapes)),
    }
}

/// Gives the record that ends `out` its length, and the hash of each combination of its keys.
#[inline(always)]
pub fn finish(out: &mut Vec<u8>, offset: usize, hashes: &[u64]) {
    if hashes.len() > 1 {
        insert_hashes(out, offset, hashes);
    }
    let head = word(out, offset) >> 32 << 32 | (out.len() - offset) as u64;
    out[offset..offset + 16]
        .copy_from_slice([head.to_le_bytes(), hashes.first().unwrap_or(&0).to_le_bytes()].as_flattened());
}

#[cold]
fn insert_hashes(out: &mut Vec<u8>, offset: usize, hashes: &[u64]) {
    let members = out.split_off(out.len() - Record(&out[offset..]).members().0.len());
    let bytes: Vec<u8> = hashes.iter().flat_map(|hash| hash.to_le_bytes()).collect();
    pack(out, b"", Value::new(Kind::Opaque, &bytes));
    out.extend(members);
    mark(out, offset, HASHES);
}

/// Adds any `sending` to the finished record that ends `out`, if that is timed.
#[inline]
pub fn add_sending(out: &mut Vec<u8>, offset: usize, sending: Option<Sending>) {
    if let Some(Sending { time_us, withdraws_from_us }) = sending.filter(|_| Record::at(out, offset).has(TIMED)) {
        pack(out, b"", Value::new(Kind::Opaque, [time_us, withdraws_from_us].map(i64::to_le_bytes).as_flattened()));
        let length = (out.len() - offset) as u32;
        out[offset..offset + FLAGS_AT].copy_from_slice(&length.to_le_bytes());
        out[offset + HAS_SENDING_AT] = 1;
    }
}

#[inline]
pub fn mark(bytes: &mut [u8], offset: usize, flags: u8) {
    bytes[offset + FLAGS_AT] |= flags;
}

/// Makes the record at `offset` a part of the change with this sequence.
pub fn set_change(bytes: &mut [u8], offset: usize, change: u8, sequence: u64) {
    bytes[offset + CHANGE_AT] = change;
    set_timing(bytes, offset, Record::at(bytes, offset).span(), sequence);
}

/// Rewrites the hash of the record that `bytes` starts with.
pub fn set_hash(bytes: &mut [u8], hash: u64) {
    bytes[8..16].copy_from_slice(&hash.to_le_bytes());
}

/// A copy of a record that is timed. If the record was not, the copy has no span and this sequence.
pub fn timed(record: Record, sequence: u64) -> Vec<u8> {
    let mut bytes = record.0.to_vec();
    if !record.has(TIMED) {
        bytes.splice(SPAN_AT..SPAN_AT, [0, 0, sequence].into_iter().flat_map(u64::to_le_bytes));
        bytes[..FLAGS_AT].copy_from_slice(&(record.0.len() as u32 + 24).to_le_bytes());
        mark(&mut bytes, 0, TIMED);
    }
    bytes
}

/// Rewrites a timed record's span and sequence. Does nothing to an untimed one.
#[inline]
pub fn set_timing(bytes: &mut [u8], offset: usize, span: Span, sequence: u64) {
    if bytes[offset + FLAGS_AT] & TIMED != 0 {
        let words = [span.start_us.to_le_bytes(), span.end_us.to_le_bytes(), sequence.to_le_bytes()];
        bytes[offset + SPAN_AT..][..24].copy_from_slice(words.as_flattened());
    }
}
