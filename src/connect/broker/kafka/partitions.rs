//! How far each partition has been read, and which of them the watermark waits for.

use super::super::places::{Place, Places};
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

#[derive(Clone, Copy, PartialEq)]
enum PartitionState {
    Behind,
    CaughtUp(Instant),
    Idle,
    Ended,
}

/// What a message is to the reader.
#[derive(Debug, PartialEq)]
pub enum Arrival {
    New,
    /// It has been read before, or its partition is not being read.
    Unwanted,
    /// It is the first after the end that its partition had at the start.
    PastEnd,
    /// Another was read at its offset.
    Changed,
}

pub struct Partitions {
    pub places: Places,
    /// Those that this member has, or had when the group last changed.
    held: BTreeMap<i32, PartitionState>,
    /// Where each ended when it was first given. Without `--follow`, reading stops there.
    ends: BTreeMap<i32, i64>,
    pub follows: bool,
    idle: Option<Duration>,
}

impl Partitions {
    pub fn new(places: Places, follows: bool, idle: Option<Duration>) -> Self {
        Self { places, held: BTreeMap::new(), ends: BTreeMap::new(), follows, idle }
    }

    pub fn held(&self) -> impl Iterator<Item = i32> {
        self.held.keys().copied()
    }

    pub fn was_held(&self, partition: i32) -> bool {
        self.ends.contains_key(&partition)
    }

    /// Reads only these partitions from now on. Each comes with its place and the offsets that it has now.
    pub fn hold(&mut self, places: Vec<(i32, Place, Range<i64>)>) {
        self.held.clear();
        for (partition, place, offsets) in places {
            let is_empty = offsets.start >= *self.ends.entry(partition).or_insert(offsets.end);
            self.places.insert(partition, place);
            self.held.insert(
                partition,
                if !self.follows && is_empty { PartitionState::Ended } else { PartitionState::Behind },
            );
        }
    }

    /// Called while the broker is unreachable, when silence does not show that a partition is idle.
    pub fn note_unreachable(&mut self) {
        self.held
            .values_mut()
            .filter(|pace| **pace != PartitionState::Ended)
            .for_each(|pace| *pace = PartitionState::Behind);
    }

    /// Unless its partition has ended, that is awaited from now on.
    pub fn judge(&mut self, partition: i32, offset: i64, fingerprint: u64) -> Arrival {
        let pace = self.held.get_mut(&partition).filter(|pace| **pace != PartitionState::Ended);
        let Some((pace, place)) = pace.zip(self.places.get_mut(&partition)) else { return Arrival::Unwanted };
        let end = self.ends.get(&partition).copied().filter(|_| !self.follows).unwrap_or(i64::MAX);
        if offset + 1 == place.next && *place.fingerprint.get_or_insert(fingerprint) != fingerprint {
            return Arrival::Changed;
        }
        *pace = if offset.max(place.next) >= end { PartitionState::Ended } else { PartitionState::Behind };
        match offset {
            _ if offset < place.next => Arrival::Unwanted,
            _ if offset >= end => Arrival::PastEnd,
            _ => Arrival::New,
        }
    }

    /// A new message has been taken.
    pub fn pass(&mut self, partition: i32, offset: i64, fingerprint: u64) {
        self.places.insert(partition, Place { next: offset + 1, fingerprint: Some(fingerprint) });
    }

    pub fn is_idle(&self, partition: i32) -> bool {
        self.held.get(&partition) == Some(&PartitionState::Idle)
    }

    /// Notes that the broker has no more of this partition for now. This also finds its end, whose last offsets may
    /// hold no messages.
    pub fn catch_up(&mut self, partition: i32) {
        if let Some(pace @ PartitionState::Behind) = self.held.get_mut(&partition) {
            *pace = if self.follows { PartitionState::CaughtUp(Instant::now()) } else { PartitionState::Ended };
        }
    }

    pub fn note_silence(&mut self) {
        for pace in self.held.values_mut() {
            if matches!((*pace, self.idle), (PartitionState::CaughtUp(since), Some(idle)) if since.elapsed() >= idle) {
                *pace = PartitionState::Idle;
            }
        }
    }

    /// A partition that is caught up, and has been silent for this long.
    pub fn silent_for(&self, length: Duration) -> Option<i32> {
        let is_silent =
            |pace: &PartitionState| matches!(pace, PartitionState::CaughtUp(since) if since.elapsed() >= length);
        self.held.iter().find(|held| is_silent(held.1)).map(|held| *held.0)
    }

    pub fn awaited(&self) -> Vec<u32> {
        let awaited = self.held.iter().filter(|held| !matches!(held.1, PartitionState::Idle | PartitionState::Ended));
        awaited.map(|held| *held.0 as u32).collect()
    }

    pub fn keep_only(&mut self, partitions: &[i32]) {
        self.held.retain(|partition, _| partitions.contains(partition));
    }

    pub fn have_caught_up(&self) -> bool {
        self.held.values().all(|pace| *pace != PartitionState::Behind)
    }

    pub fn have_more(&self) -> bool {
        self.follows || self.held.values().any(|pace| *pace != PartitionState::Ended)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_message_that_was_read_is_checked_even_at_the_end() {
        let resumed = || {
            let mut partitions = Partitions::new(Places::new(), false, None);
            partitions.hold(vec![(0, Place { next: 5, fingerprint: Some(7) }, 0..5), (1, Place::at(3), 3..3)]);
            partitions
        };
        let (mut same, mut remade) = (resumed(), resumed());
        assert_eq!(same.awaited(), [0]);
        assert_eq!((same.judge(0, 4, 7), same.have_more()), (Arrival::Unwanted, false));
        assert_eq!((remade.judge(0, 4, 8), remade.have_more()), (Arrival::Changed, true));
    }

    #[test]
    fn reading_stops_at_the_end_that_a_partition_first_had() {
        let mut partitions = Partitions::new(Places::new(), false, None);
        [0..1, 0..9].into_iter().for_each(|offsets| partitions.hold(vec![(0, Place::at(0), offsets)]));
        assert_eq!(partitions.judge(0, 0, 7), Arrival::New);
        partitions.pass(0, 0, 7);
        assert_eq!([1, 2].map(|offset| partitions.judge(0, offset, 8)), [Arrival::PastEnd, Arrival::Unwanted]);
    }
}
