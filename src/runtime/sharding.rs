//! How many shards a piece of state has, which process has each, and which a record goes to.

use super::exchange::{Label, Packet};
use crate::connect::Share;
use crate::document::record::{self, COPIED, RETIRED, Record, UNMATCHABLE};
use crate::operator::Operator;
use crate::operator::join::LEFT;
use crate::plan::{Node, Placing, Route};
use rayon::prelude::*;

/// Of state that takes its records one after another. It bounds the threads that one such operator keeps busy.
const KEYED_SHARDS_PER_HOST: usize = 24;
/// A join's shard keeps any number of threads busy, so a process needs but one. A cluster that keeps checkpoints has
/// more, so that later runs on two, three or six times as many processes, or on fewer, still share them evenly.
const KEPT_JOIN_SHARDS_PER_HOST: usize = 6;
/// Fewer records are not worth handing to another thread.
const LEAST_RECORDS: usize = 512;

/// A job's first run chooses it, and checkpoints keep it. Any number of processes and threads can then run its shards.
#[derive(Debug, Clone, Copy)]
pub struct Sharding {
    pub count: usize,
    pub placing: Placing,
    /// This process, among those that have shards. A rank past them has none.
    owners: Share,
}

impl Sharding {
    pub fn new(count: usize, placing: Placing, route: &Route, share: Share) -> Self {
        let owners = match route {
            Route::Here => Share::WHOLE,
            Route::One(_) | Route::Slots { is_pinned: true, .. } => Share { hosts: 1, ..share },
            _ => share,
        };
        Self { count, placing, owners }
    }

    /// With no key, one document can suppress any other, so one shard has them all.
    pub fn first_for_dedup(keys: usize, share: Share) -> Self {
        let count = if keys == 0 { 1 } else { KEYED_SHARDS_PER_HOST * share.hosts };
        Self::new(count, Placing::ByMeaning, &Route::Keys(Vec::new()), share)
    }

    pub fn first_for_node(node: &Node, route: &Route, share: Share, has_checkpoints: bool) -> Self {
        let is_merged = share.hosts == 1 || matches!(route, Route::Slots { is_pinned: true, .. });
        let count = match (route, &node.operator) {
            (Route::Here | Route::One(_), _) => 1,
            // Shards' rows are merged by time and sequence, and a position would have to come before the sequence.
            (Route::Slots { .. }, Operator::Order(ordering)) if is_merged && !ordering.position.is_empty() => 1,
            (Route::Slots { .. }, _) => KEYED_SHARDS_PER_HOST * if is_merged { 1 } else { share.hosts },
            (Route::Keys(_) | Route::Cells { .. }, _) if has_checkpoints && share.hosts > 1 => {
                KEPT_JOIN_SHARDS_PER_HOST * share.hosts
            }
            (Route::Keys(_) | Route::Cells { .. } | Route::Copy(_), _) => share.hosts,
        };
        Self::new(count, Placing::ByMeaning, route, share)
    }

    pub fn rank_of(&self, shard: usize) -> usize {
        shard % self.owners.hosts
    }

    /// This process's shards.
    pub fn own(&self) -> impl Iterator<Item = usize> + use<> {
        self.owners.of(if self.owners.rank < self.owners.hosts { self.count } else { 0 })
    }

    /// Where one of those is in their list.
    pub fn own_index(&self, shard: usize) -> usize {
        shard / self.owners.hosts
    }

    /// Fills `homes` with the shards that must see a record, in order. With none, any one will do.
    #[inline]
    pub fn homes(&self, route: &Route, side: usize, record: Record, homes: &mut Vec<u64>) {
        route.homes(side, record, self.count, self.placing, homes);
    }

    /// Copies records into packets for their shards. One that goes to several is marked.
    pub fn pack(&self, node: &Node, route: &Route, side: usize, records: &[Record], turn: u64) -> Vec<Packet> {
        let needs_all = node.conditions().is_none_or(|conditions| {
            conditions.latest_by[side].is_some() || (side == LEFT && conditions.tracking.is_some())
        });
        let needs_unmatched = node.conditions().is_some_and(|conditions| conditions.join_type.writes_unmatched(side));
        let pack = |records: &[Record]| {
            let room_bytes = records.iter().map(|record| record.bytes().len()).sum::<usize>() / self.count / 4 * 5;
            let (mut homes, mut packed) =
                (Vec::new(), Vec::from_iter((0..self.count).map(|_| Vec::with_capacity(room_bytes))));
            for &record in records {
                match record.has(UNMATCHABLE | RETIRED) && !needs_all {
                    true if needs_unmatched => homes.clear(),
                    true => continue,
                    false => self.homes(route, side, record, &mut homes),
                }
                homes.extend(homes.is_empty().then_some(turn % self.count as u64));
                for &home in &homes {
                    let (at, bytes) = (packed[home as usize].len(), &mut packed[home as usize]);
                    bytes.extend_from_slice(record.bytes());
                    if homes.len() > 1 {
                        record::mark(bytes, at, COPIED);
                    }
                }
            }
            let filled = packed.into_iter().enumerate().filter(|entry| !entry.1.is_empty());
            filled.map(|(shard, bytes)| Packet::new(self.rank_of(shard), turn, Label::Records { side, shard }, bytes))
        };
        records.par_chunks(share_of_a_thread(records)).flat_map_iter(pack).collect()
    }

    /// For each shard, in pieces, the records that go to it. All the shards must be this process's, and the route
    /// must be by slots.
    pub fn partition<'r>(&self, route: &Route, records: &[Record<'r>]) -> Vec<Vec<Vec<Record<'r>>>> {
        let keys = if let Route::Slots { slots, case, .. } = route {
            (&slots[..], *case)
        } else {
            (&[][..], Default::default())
        };
        let partition = |records: &[Record<'r>]| {
            let room = 2 * records.len() / self.count;
            let mut lists = Vec::from_iter((0..self.count).map(|_| Vec::with_capacity(room)));
            self.placing.deal(records, keys, self.count, |shard, record| lists[shard].push(record));
            lists
        };
        let mut by_shard = vec![Vec::new(); self.count];
        for lists in records.par_chunks(share_of_a_thread(records)).map(partition).collect::<Vec<_>>() {
            by_shard
                .iter_mut()
                .zip(lists)
                .filter(|entry| !entry.1.is_empty())
                .for_each(|(pieces, list)| pieces.push(list));
        }
        by_shard
    }
}

fn share_of_a_thread(records: &[Record]) -> usize {
    records.len().div_ceil(2 * rayon::current_num_threads() - 1).max(LEAST_RECORDS)
}
