//! What each left key matches by now, and the events that its next record makes of that.
//!
//! A *stay* lasts for as long as a key's records match one *fence*. An event's row has the fence as it last matched,
//! with the event's name and the stay's start as two more slots.

use super::backlog::{Backlog, turn};
use super::conditions::{LEFT, RIGHT, Tracking};
use crate::document::equality::Case;
use crate::document::geometry::Place;
use crate::document::record::{self, Record};
use crate::document::time::Span;
use crate::document::{Datum, Value, pack};
use crate::error::Result;
use crate::operator::rows::Rows;
use crate::state::snapshot::{Convert, Reader, Writer, converted};
use crate::state::{Disk, Keyed, Sorted, Spillable};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

#[derive(Clone, Copy)]
pub(super) struct Match<'m> {
    /// What tells its fence from others.
    pub fence: u64,
    /// A hash of `right`, which has the slots alone.
    pub version: u64,
    pub right: Record<'m>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Stay {
    fence: u64,
    /// That of the match that `right` was copied from, so that an unchanged fence is not copied again.
    #[serde(skip)]
    version: u64,
    since_us: i64,
    has_dwelt: bool,
    #[serde(with = "serde_bytes")]
    right: Vec<u8>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Track {
    /// In the order of the last record's matches.
    stays: SmallVec<[Stay; 1]>,
    /// That record, if the key can be lost.
    #[serde(with = "serde_bytes")]
    last: Vec<u8>,
}

impl Spillable for Track {
    fn heap_bytes(&self) -> usize {
        self.last.len() + self.stays.iter().map(|stay| size_of::<Stay>() + stay.right.len()).sum::<usize>()
    }
}

#[derive(Debug)]
pub(super) struct Tracks {
    tracking: Tracking,
    case: Case,
    pub backlog: Backlog,
    keys: Keyed<Track>,
    /// Roughly what those hold.
    held_bytes: usize,
    /// Each key that can be lost, packed, by the time and sequence of one of its records. Only when that comes up does
    /// it move on to the key's last record, so a key costs one entry for each such period.
    heard: Sorted<2, Vec<u8>>,
    /// The greatest time of the input.
    reached_us: i64,
    scratch: Vec<u8>,
    /// Set once any of it has gone there.
    disk: Option<Disk>,
}

/// Writes one event. `stay` has the right slots, and the start if there is a stay.
fn write(
    scratch: &mut Vec<u8>,
    (event, time_us): (&str, i64),
    left: Record,
    (slots, since_us): (&[u8], Option<i64>),
    rows: &mut impl Rows,
) -> Result<()> {
    scratch.clear();
    record::start(scratch, Some(Span { start_us: time_us, end_us: time_us }), Place::NOWHERE);
    scratch.extend_from_slice(slots);
    pack(scratch, b"", Value::text(event));
    pack(scratch, b"", since_us.map_or(Datum::NULL, Datum::time).value());
    record::finish(scratch, 0, &[]);
    rows.row([Some(left), Some(Record::whole(scratch))])
}

impl Stay {
    fn start(found: &Match, since_us: i64) -> Self {
        let Match { fence, version, right } = *found;
        Self { fence, version, since_us, has_dwelt: false, right: right.bytes().into() }
    }

    fn go_on(&mut self, found: &Match) {
        if std::mem::replace(&mut self.version, found.version) != found.version {
            found.right.bytes().clone_into(&mut self.right);
        }
    }

    fn shown(&self) -> (&[u8], Option<i64>) {
        (Record::whole(&self.right).slots().0, Some(self.since_us))
    }
}

impl Track {
    /// Has `matches` be the stays. Returns those that have ended, and the places of the new.
    fn change_to(&mut self, matches: &[Match], time_us: i64) -> (SmallVec<[Stay; 1]>, SmallVec<[usize; 2]>) {
        // The usual change keeps no stay, and so has none to look for.
        if matches.len() <= 1 && !self.stays.iter().any(|stay| matches.iter().any(|found| found.fence == stay.fence)) {
            let started = matches.iter().map(|found| Stay::start(found, time_us)).collect();
            return (std::mem::replace(&mut self.stays, started), (0..matches.len()).collect());
        }
        let mut old = Vec::from_iter(self.stays.drain(..).map(Some));
        let old_places: HashMap<u64, usize> = old.iter().flatten().map(|stay| stay.fence).zip(0..).collect();
        let (mut new_places, mut entered) = (HashMap::default(), SmallVec::new());
        for found in matches {
            // Two versions of one fence can match at once, and the later counts.
            let at = *new_places.entry(found.fence).or_insert_with(|| {
                let stay = old_places.get(&found.fence).and_then(|&at| old[at].take());
                entered.extend(stay.is_none().then_some(self.stays.len()));
                self.stays.push(stay.unwrap_or_else(|| Stay::start(found, time_us)));
                self.stays.len() - 1
            });
            self.stays[at].go_on(found);
        }
        (old.into_iter().flatten().collect(), entered)
    }
}

impl Tracks {
    pub fn new(tracking: Tracking, case: Case) -> Self {
        let (backlog, keys, held_bytes, heard, scratch) = Default::default();
        Self { tracking, case, backlog, keys, held_bytes, heard, reached_us: i64::MIN, scratch, disk: None }
    }

    pub fn memory_bytes(&self) -> usize {
        self.backlog.pieces.memory_bytes() + self.keys.memory_bytes() + self.held_bytes + self.heard.memory_bytes()
    }

    pub fn spill(&mut self, disk: &Disk) {
        self.backlog.pieces.spill(disk);
        self.keys.spill(disk);
        self.heard.spill(disk);
        self.held_bytes = 0;
        self.disk.get_or_insert_with(|| disk.clone());
    }

    /// A backlog on disk may all go on at one watermark, and its keys must not end up in memory.
    pub fn spill_if_tight(&mut self) {
        self.disk.clone().filter(|disk| disk.is_tight(self.memory_bytes())).inspect(|disk| self.spill(disk));
    }

    pub fn reach(&mut self, time_us: i64) {
        self.reached_us = self.reached_us.max(time_us);
    }

    /// Loads the tracks that these records are about to need.
    pub fn prefetch(&self, records: &[Record]) {
        let keys = records.iter().map(|left| left.slot(self.tracking.key_slot));
        let read = |track: &Track| {
            track.stays.first().map_or(0, |stay| stay.fence as usize)
                ^ track.last.first().map_or(0, |&byte| byte.into())
        };
        self.keys.prefetch(keys, self.case, read);
    }

    /// Takes the next record in the order of time, with all its matches.
    pub fn take(&mut self, left: Record, matches: &[Match], rows: &mut impl Rows) -> Result<()> {
        let time_us = left.span().start_us;
        self.lose_before(time_us, rows)?;
        self.reach(time_us);
        let key = left.slot(self.tracking.key_slot);
        let key = match () {
            () if key.plain().value().is_null() => None,
            // A key with nothing to remember gets no entry.
            () if matches.is_empty() && self.tracking.lost_us.is_none() => self.keys.find_existing(&[key], self.case),
            () => Some(self.keys.find(&[key], self.case, Track::default)),
        };
        let Some(key) = key else { return Ok(()) };
        let Self { tracking: Tracking { dwell_us, lost_us, key_slot, .. }, keys, heard, scratch, .. } = self;
        let track = keys.entry(key).1;
        let before_bytes = track.heap_bytes();
        if track.stays.iter().map(|stay| stay.fence).eq(matches.iter().map(|found| found.fence)) {
            track.stays.iter_mut().zip(matches).for_each(|(stay, found)| stay.go_on(found));
        } else {
            let (ended, entered) = track.change_to(matches, time_us);
            ended.iter().try_for_each(|stay| write(scratch, ("exit", time_us), left, stay.shown(), rows))?;
            entered
                .iter()
                .try_for_each(|&at| write(scratch, ("enter", time_us), left, track.stays[at].shown(), rows))?;
        }
        for stay in &mut track.stays {
            if !stay.has_dwelt && dwell_us.is_some_and(|dwell_us| time_us - stay.since_us >= dwell_us) {
                stay.has_dwelt = true;
                write(scratch, ("dwell", time_us), left, stay.shown(), rows)?;
            }
        }
        if lost_us.is_some() {
            if track.last.is_empty() {
                note_heard(heard, left, *key_slot);
            }
            left.bytes().clone_into(&mut track.last);
        }
        self.held_bytes = (self.held_bytes + track.heap_bytes()).saturating_sub(before_bytes);
        Ok(())
    }

    /// Ends the keys that are lost before `limit_us`. A record that comes just as its key would be lost saves it.
    fn lose_before(&mut self, limit_us: i64, rows: &mut impl Rows) -> Result<()> {
        let Some(lost_us) = self.tracking.lost_us else { return Ok(()) };
        while let Some((heard, key)) = self.heard.pop_first_if(|[heard_us, _]| heard_us + lost_us < limit_us) {
            let number = self.keys.find(&[Value::unpack(&key)], self.case, Track::default);
            let track = self.keys.entry(number).1;
            let last_turn = turn(Record::whole(&track.last));
            if last_turn != heard {
                self.heard.insert(last_turn, key);
                continue;
            }
            self.held_bytes = self.held_bytes.saturating_sub(track.heap_bytes());
            let (Track { stays, last }, event) = (std::mem::take(track), ("lost", heard[0] + lost_us));
            let none = stays.is_empty().then_some((&self.tracking.absent[..], None));
            for stay in stays.iter().map(Stay::shown).chain(none) {
                write(&mut self.scratch, event, Record::whole(&last), stay, rows)?;
            }
        }
        Ok(())
    }

    /// Every record that starts before `limit_us` has been taken. With none, all have.
    pub fn advance(&mut self, limit_us: Option<i64>, rows: &mut impl Rows) -> Result<()> {
        self.lose_before(limit_us.unwrap_or(self.reached_us.saturating_add(1)), rows)?;
        self.keys.sweep(|track| !track.stays.is_empty() || !track.last.is_empty());
        Ok(())
    }

    pub fn snapshot(&self, out: &mut Writer) -> Result<()> {
        out.value(&self.reached_us)?;
        self.backlog.pieces.snapshot(out)?;
        self.keys.snapshot(out)
    }

    pub fn restore(&mut self, input: &mut Reader, convert: &mut Convert) -> Result<()> {
        self.reached_us = input.value()?;
        while let Some(([_, _], piece)) = input.entry()? {
            self.backlog.hold(&record::list(&converted(LEFT, piece, convert)?.unwrap_or_default()));
            input.disk_for(self.memory_bytes()).inspect(|disk| self.spill(disk));
        }
        Keyed::<Track>::restore(input)?.0.try_each(|_, mut keys, stored| {
            let mut track =
                Track { last: converted(LEFT, &stored.last, convert)?.unwrap_or_default(), stays: SmallVec::new() };
            for stay in &stored.stays {
                track.stays.extend(converted(RIGHT, &stay.right, convert)?.map(|right| Stay { right, ..*stay }));
            }
            if !track.last.is_empty() {
                note_heard(&mut self.heard, Record::whole(&track.last), self.tracking.key_slot);
            }
            self.held_bytes += track.heap_bytes();
            self.keys.find(&[keys.next_value()], self.case, || track);
            input.disk_for(self.memory_bytes()).inspect(|disk| self.spill(disk));
            Ok(())
        })
    }
}

fn note_heard(heard: &mut Sorted<2, Vec<u8>>, record: Record, key_slot: usize) {
    let mut key = Vec::new();
    pack(&mut key, b"", record.slot(key_slot));
    heard.insert(turn(record), key);
}
