//! `--latest-by`: a record lasts until the next with its key starts.
//!
//! Records of both sides wait here until no successor can start at or before them, and then go on in order of
//! start. A record whose successor is still unknown therefore lasts at least as long as any partner seen so far.

use super::Conditions;
use crate::document::Datum;
use crate::document::equality::{self, Case};
use crate::document::record::{self, Record, UNMATCHABLE};
use crate::document::time::Span;
use foldhash::HashMap;
use smallvec::SmallVec;
use std::collections::BTreeMap;

pub(super) enum Step {
    Take {
        side: usize,
        record: Box<[u8]>,
    },
    /// A record taken earlier turns out to end here.
    End {
        side: usize,
        sequence: u64,
        end_us: i64,
    },
}

#[derive(Debug)]
struct Current {
    key: Datum<'static>,
    sequence: u64,
}

#[derive(Debug)]
pub(super) struct Succession {
    slots: [Option<usize>; 2],
    case: Case,
    watermarks_us: [i64; 2],
    /// By (start, side, sequence).
    held: BTreeMap<(i64, usize, u64), Box<[u8]>>,
    held_bytes: usize,
    /// The record in force for each side and key hash.
    current: HashMap<(usize, u64), SmallVec<[Current; 1]>>,
}

impl Succession {
    pub fn new(conditions: &Conditions) -> Option<Self> {
        let (slots, case) = (conditions.latest_by, conditions.case);
        let succession = Self {
            slots,
            case,
            watermarks_us: [i64::MIN; 2],
            held: BTreeMap::new(),
            held_bytes: 0,
            current: HashMap::default(),
        };
        slots.iter().any(Option::is_some).then_some(succession)
    }

    pub fn memory_bytes(&self) -> usize {
        self.held_bytes + 64 * (self.held.len() + self.current.len())
    }

    /// Whether every successor is known and gone on, so that nothing more has to wait.
    pub fn is_over(&self) -> bool {
        (0..2).all(|side| self.slots[side].is_none() || self.watermarks_us[side] == crate::filter::ENDED_US)
    }

    pub fn hold(&mut self, side: usize, record: Record) {
        self.held_bytes += record.bytes().len();
        self.held.insert((record.span().start_us, side, record.sequence()), record.bytes().into());
    }

    /// What the join can now do, and the watermarks that hold once it has.
    pub fn advance(&mut self, side: usize, watermark_us: i64) -> (Vec<Step>, [i64; 2]) {
        self.watermarks_us[side] = watermark_us;
        let known_us = (0..2)
            .filter(|&side| self.slots[side].is_some())
            .map(|side| self.watermarks_us[side])
            .min()
            .unwrap_or(i64::MIN);
        let (mut ends, mut takes, mut taken_at) = (Vec::new(), Vec::<(usize, Box<[u8]>)>::new(), HashMap::default());
        while let Some(first) = self.held.first_entry().filter(|first| first.key().0 < known_us) {
            let ((start_us, side, sequence), record) = first.remove_entry();
            self.held_bytes -= record.len();
            if let Some(replaced) = self.replace(side, Record::at(&record, 0)) {
                match taken_at.remove(&(side, replaced)) {
                    Some(at) => cut_short(&mut takes[at as usize].1, start_us - 1),
                    None => ends.push(Step::End { side, sequence: replaced, end_us: start_us - 1 }),
                }
            }
            if self.slots[side].is_some() {
                taken_at.insert((side, sequence), takes.len() as u64);
            }
            takes.push((side, record));
        }
        ends.extend(takes.into_iter().map(|(side, record)| Step::Take { side, record }));
        (ends, self.watermarks_us.map(|watermark_us| watermark_us.min(known_us)))
    }

    /// Puts a record in force, and returns the sequence of the one that it replaces.
    fn replace(&mut self, side: usize, record: Record) -> Option<u64> {
        let key = Some(record.slot(self.slots[side]?)).filter(|key| !key.is_null())?;
        let alike = self.current.entry((side, equality::hash(key, self.case))).or_default();
        let new = Current { key: Datum::from(key).into_owned(), sequence: record.sequence() };
        match alike.iter_mut().find(|current| equality::equal_whole(current.key.value(), key, self.case)) {
            Some(current) => Some(std::mem::replace(current, new).sequence),
            None => {
                alike.push(new);
                None
            }
        }
    }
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
