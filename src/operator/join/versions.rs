//! Under `latest_by`, the records of a key are versions, in the order that they were sent. A later one withdraws those
//! that had not begun when it was sent, and ends the one in force where it begins itself.
//!
//! Records of both sides wait here until no successor can start at or before them, and then go on in order of
//! start. A record whose successor is still unknown therefore lasts at least as long as any partner seen so far.

use super::conditions::Conditions;
use crate::document::equality::Case;
use crate::document::record::{self, RETIRED, Record, UNMATCHABLE};
use crate::document::time::Span;
use crate::state::{Disk, Keyed, Sorted, Spillable};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

/// Records go on in batches of about this size, so that a backlog on disk is never in memory at once.
const BATCH_BYTES: usize = 1 << 20;

/// A record that went on earlier turns out to end here.
pub(super) struct Ending {
    pub side: usize,
    pub sequence: u64,
    pub end_us: i64,
}

/// The join takes the endings first. The records may then meet in any order.
#[derive(Default)]
pub(super) struct Released {
    pub endings: Vec<Ending>,
    /// By side, end to end.
    pub records: [Vec<u8>; 2],
}

/// A version that withdraws others before it starts is held twice: the first time, under its side less this.
const WITHDRAWING: i64 = 2;

/// What the versions of one key have come to.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Standing {
    /// The sequence of the one in force.
    pub current: Option<u64>,
    /// The time and sequence of the latest that has started or withdrawn others. No earlier one can start any more.
    pub latest: Option<(i64, u64)>,
}

impl Spillable for Standing {}

#[derive(Debug)]
pub(super) struct Versions {
    slots: [Option<usize>; 2],
    pub case: Case,
    pub watermarks_us: [i64; 2],
    /// By (start, side, sequence).
    pub held: Sorted<3, Vec<u8>>,
    /// By side and key.
    pub standings: [Keyed<Standing>; 2],
}

impl Versions {
    pub fn new(conditions: &Conditions) -> Option<Self> {
        let (slots, case) = (conditions.latest_by, conditions.case);
        let versions =
            Self { slots, case, watermarks_us: [i64::MIN; 2], held: Sorted::default(), standings: Default::default() };
        slots.iter().any(Option::is_some).then_some(versions)
    }

    pub fn memory_bytes(&self) -> usize {
        self.held.memory_bytes() + self.standings.iter().map(Keyed::memory_bytes).sum::<usize>()
    }

    pub fn spill(&mut self, disk: &Disk) {
        self.held.spill(disk);
        self.standings.iter_mut().for_each(|standings| standings.spill(disk));
    }

    /// Whether every successor is known and gone on, so that nothing more has to wait.
    pub fn is_over(&self) -> bool {
        (0..2).all(|side| self.slots[side].is_none() || self.watermarks_us[side] == crate::operator::filter::ENDED_US)
    }

    pub fn hold(&mut self, side: usize, record: Record) {
        let (start_us, sequence) = (record.span().start_us, record.sequence() as i64);
        if let Some(sending) =
            record.sending().filter(|it| self.slots[side].is_some() && it.withdraws_from_us < start_us)
        {
            self.held.insert([sending.withdraws_from_us, side as i64 - WITHDRAWING, sequence], record.bytes().into());
        }
        let mut bytes = record.bytes().to_vec();
        // A deletion is a version that never counts.
        record::mark(&mut bytes, 0, if record.change() == 0 { 0 } else { RETIRED });
        self.held.insert([start_us, side as i64, sequence], bytes);
    }

    /// No successor can start before this.
    fn known_us(&self) -> i64 {
        (0..2).filter(|&side| self.slots[side].is_some()).map(|side| self.watermarks_us[side]).min().unwrap_or(i64::MIN)
    }

    /// Returns the watermarks that hold once the join has taken all that is released.
    pub fn advance(&mut self, side: usize, watermark_us: i64) -> [i64; 2] {
        self.watermarks_us[side] = watermark_us;
        self.watermarks_us.map(|watermark_us| watermark_us.min(self.known_us()))
    }

    /// The next records that can go on. Those of one start go together, since one may end another.
    pub fn release(&mut self) -> Option<Released> {
        let (mut released, mut offsets) = (Released::default(), HashMap::<(usize, u64), usize>::default());
        let (mut limit_us, mut bytes) = (self.known_us(), 0);
        while let Some(([start_us, kind, _], mut record)) = self.held.pop_first_if(|key| key[0] < limit_us) {
            let (side, sequence) = (side_of(kind), Record::at(&record, 0).sequence());
            let (records, standing) = (&mut released.records[side], self.standing(side, Record::at(&record, 0)));
            if kind < 0 {
                continue;
            }
            let replaced = match standing {
                Some(standing) if standing.latest.is_some_and(|latest| latest.1 != sequence) => {
                    record::mark(&mut record, 0, UNMATCHABLE);
                    None
                }
                standing => standing.and_then(|standing| standing.current.replace(sequence)),
            };
            if let Some(replaced) = replaced {
                match offsets.remove(&(side, replaced)) {
                    Some(offset) => cut_short(&mut records[offset..], start_us - 1),
                    None => released.endings.push(Ending { side, sequence: replaced, end_us: start_us - 1 }),
                }
            }
            if self.slots[side].is_some() {
                offsets.insert((side, sequence), records.len());
            }
            bytes += record.len();
            limit_us = if bytes > BATCH_BYTES { start_us + 1 } else { limit_us };
            records.extend(record);
        }
        (bytes > 0).then_some(released)
    }

    /// That of a version's key, once the version has been counted in it.
    fn standing(&mut self, side: usize, record: Record) -> Option<&mut Standing> {
        let key = Some(record.slot(self.slots[side]?)).filter(|key| !key.plain().value().is_null())?;
        let number = self.standings[side].find(&[key], self.case, Standing::default);
        let standing = self.standings[side].entry(number).1;
        let sent_us = record.sending().map_or(record.span().start_us, |sending| sending.time_us);
        standing.latest = standing.latest.max(Some((sent_us, record.sequence())));
        Some(standing)
    }
}

/// The side that the second part of a held record's key stands for.
pub(super) fn side_of(kind: i64) -> usize {
    kind.rem_euclid(WITHDRAWING) as usize
}

fn cut_short(bytes: &mut [u8], end_us: i64) {
    let (span, sequence) = (Record::at(bytes, 0).span(), Record::at(bytes, 0).sequence());
    if end_us < span.start_us {
        // Replaced at its own instant, it never counts.
        record::mark(bytes, 0, UNMATCHABLE);
    } else {
        record::set_timing(bytes, 0, Span { end_us: span.end_us.min(end_us), ..span }, sequence);
    }
}
