//! In a cluster, a stage's records go to its shards by post.

use crate::document::record::{self, COPIED, RETIRED, Record, UNMATCHABLE};
use crate::operator::join::{Conditions, LEFT, RIGHT};
use crate::plan::{Node, Placing, Route};

/// A bag that is fuller is put aside, so that the shard's memory is looked at between one and the next.
const BAG_BYTES: usize = 256 << 10;

/// Records of one side for one shard, end to end.
pub struct Bag {
    pub shard: usize,
    pub side: usize,
    pub records: Vec<u8>,
}

pub struct Post<'r> {
    route: &'r Route,
    conditions: Option<&'r Conditions>,
    pub shards: usize,
    placing: Placing,
    /// For each side, by shard.
    open: [Vec<Vec<u8>>; 2],
    full: Vec<Bag>,
    /// What this process has said of each side, and not sent yet.
    pub watermarks_us: [Option<i64>; 2],
    homes: Vec<u64>,
    /// The shard for records that may go to any.
    rotor: usize,
}

/// Takes a bag, and leaves one with room for about as much, so that it is not copied as it grows.
fn renew(bag: &mut Vec<u8>) -> Vec<u8> {
    let room_bytes = bag.len().min(BAG_BYTES) / 4 * 5;
    std::mem::replace(bag, Vec::with_capacity(room_bytes))
}

impl<'r> Post<'r> {
    pub fn new(route: &'r Route, node: &'r Node, shards: usize, placing: Placing, rank: usize) -> Self {
        let (open, conditions) = ([LEFT, RIGHT].map(|_| vec![Vec::new(); shards]), node.conditions());
        Self {
            route,
            conditions,
            shards,
            placing,
            open,
            full: Vec::new(),
            watermarks_us: [None; 2],
            homes: Vec::new(),
            rotor: rank % shards,
        }
    }

    pub fn add(&mut self, side: usize, batch: &[u8], offsets: &[usize]) {
        let is_whole = self.conditions.is_none_or(|conditions| conditions.latest_by[side].is_some());
        let is_kept = self.conditions.is_some_and(|conditions| conditions.join_type.writes_unmatched(side));
        for record in offsets.iter().map(|&offset| Record::at(batch, offset)) {
            match record.has(UNMATCHABLE | RETIRED) && !is_whole {
                true if is_kept => self.homes.clear(),
                true => continue,
                false => self.route.homes(side, record, self.shards, self.placing, &mut self.homes),
            }
            if self.homes.is_empty() {
                self.homes.push(self.rotor as u64);
            }
            for shard in self.homes.iter().map(|&home| home as usize) {
                let bag = &mut self.open[side][shard];
                let at = bag.len();
                bag.extend_from_slice(record.bytes());
                if self.homes.len() > 1 {
                    record::mark(bag, at, COPIED);
                }
                if bag.len() >= BAG_BYTES {
                    self.full.push(Bag { shard, side, records: renew(bag) });
                }
            }
        }
    }

    /// Every bag that has anything, in the order of filling.
    pub fn collect(&mut self) -> Vec<Bag> {
        for (side, bags) in self.open.iter_mut().enumerate() {
            let filled = bags.iter_mut().enumerate().filter(|bag| !bag.1.is_empty());
            self.full.extend(filled.map(|(shard, bag)| Bag { shard, side, records: renew(bag) }));
        }
        self.rotor = (self.rotor + usize::from(!self.full.is_empty())) % self.shards;
        std::mem::take(&mut self.full)
    }
}
