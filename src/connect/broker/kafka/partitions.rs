//! How far each partition has been read, and which of them the watermark waits for.

use crate::connect::position::Offsets;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

#[derive(Clone, Copy, PartialEq)]
enum PartitionState {
    Behind,
    CaughtUp(Instant),
    Idle,
    Ended,
}

pub struct Partitions {
    pub next: Offsets,
    /// Those that this member has, or had when the group last changed.
    held: BTreeMap<i32, PartitionState>,
    /// Where each ended when it was first given. Without `--follow`, reading stops there.
    ends: Offsets,
    pub follows: bool,
    idle: Option<Duration>,
}

impl Partitions {
    pub fn new(next: Offsets, follows: bool, idle: Option<Duration>) -> Self {
        Self { next, held: BTreeMap::new(), ends: Offsets::new(), follows, idle }
    }

    pub fn held(&self) -> impl Iterator<Item = i32> {
        self.held.keys().copied()
    }

    pub fn was_held(&self, partition: i32) -> bool {
        self.ends.contains_key(&partition)
    }

    /// Reads only these partitions from now on. Each comes with its start offset and its present end.
    pub fn hold(&mut self, places: &[(i32, i64, i64)]) {
        self.held.clear();
        for &(partition, start, end) in places {
            let end = *self.ends.entry(partition).or_insert(end);
            self.next.insert(partition, start);
            self.held.insert(
                partition,
                if !self.follows && start >= end { PartitionState::Ended } else { PartitionState::Behind },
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

    /// Whether a message is new, and before the end. Its partition is awaited from now on.
    pub fn admits(&mut self, partition: i32, offset: i64) -> bool {
        let Some(pace) = self.held.get_mut(&partition) else { return false };
        let is_past = !self.follows && (*pace == PartitionState::Ended || Some(&offset) >= self.ends.get(&partition));
        *pace = if is_past { PartitionState::Ended } else { PartitionState::Behind };
        !is_past && Some(&offset) >= self.next.get(&partition)
    }

    pub fn is_idle(&self, partition: i32) -> bool {
        self.held.get(&partition) == Some(&PartitionState::Idle)
    }

    pub fn has_ended(&self, partition: i32) -> bool {
        self.held.get(&partition) == Some(&PartitionState::Ended)
    }

    /// Notes that the broker has no more of this partition for now. This also finds its end, whose last offsets may
    /// hold no messages.
    pub fn catch_up(&mut self, partition: i32) {
        if let Some(pace @ PartitionState::Behind) = self.held.get_mut(&partition) {
            *pace = if self.follows { PartitionState::CaughtUp(Instant::now()) } else { PartitionState::Ended };
        }
    }

    /// Notes a partition's present end, once the broker answers again.
    pub fn compare(&mut self, partition: i32, position: Option<i64>, end: i64) {
        if self.next.get(&partition).copied().max(position) >= Some(end) {
            self.catch_up(partition);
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

    pub fn have_more(&self) -> bool {
        self.follows || self.held.values().any(|pace| *pace != PartitionState::Ended)
    }
}
