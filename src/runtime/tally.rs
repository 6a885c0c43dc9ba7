//! Where a record is in several shards of a join, lets each of its rows out once.
//!
//! A pair is written by the first shard that has both records. A row that depends on all that a record has met (it is
//! unmatched, or has chosen its best match) is put to the vote of its shards, and the first of them counts.

use super::budget::Spiller;
use crate::connect::Share;
use crate::document::record::{self, COPIED, Record};
use crate::error::Result;
use crate::operator::join::{Conditions, Join, JoinType, LEFT, RIGHT, Rows};
use crate::plan::Route;
use crate::state::{Disk, Sorted, Spill, Spillable};
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Ballot {
    votes: usize,
    /// Of a record that chooses: itself, then each shard's best match.
    records: Vec<u8>,
}

impl Spillable for Ballot {
    fn heap_bytes(&self) -> usize {
        self.records.capacity()
    }
}

/// By their record's start, sequence and side.
pub type Ballots = Sorted<3, Ballot>;

/// Stands between a join's shards and their rows.
pub struct Screen<'r> {
    route: &'r Route,
    /// It has no records, and only chooses among those that it is shown.
    chooser: Join,
    share: Share,
    /// Which of the process's machines is at work.
    pub machine: usize,
    homes: [Vec<u64>; 2],
    /// For each shard, the votes that it is to count: the side, whether a partner follows, then the records.
    pub votes: Vec<Vec<u8>>,
    /// For each of this process's shards.
    pub ballots: Vec<Ballots>,
}

impl Spiller for Screen<'_> {
    fn state_bytes(&self) -> usize {
        self.ballots.iter().map(Ballots::memory_bytes).sum()
    }

    fn spill(&mut self, disk: &Disk, _: Spill) {
        self.ballots.iter_mut().for_each(|ballots| ballots.spill(disk));
    }
}

impl<'r> Screen<'r> {
    pub fn new(route: &'r Route, conditions: &Conditions, shards: usize, share: Share) -> Self {
        let (votes, ballots) = (vec![Vec::new(); shards], share.of(shards).map(|_| Ballots::default()).collect());
        let chooser = Join::new(conditions.clone());
        Self { route, chooser, share, machine: 0, homes: Default::default(), votes, ballots }
    }

    fn homes(&mut self, side: usize, record: Record) -> &[u64] {
        self.route.homes(side, record, self.votes.len(), crate::plan::Placing::ByMeaning, &mut self.homes[side]);
        &self.homes[side]
    }

    fn chooses(&self) -> bool {
        self.chooser.conditions().choice.is_some() && self.chooser.conditions().join_type.writes_pairs()
    }

    /// Whether the row is this shard's to write.
    #[inline]
    pub fn admits(&mut self, pair: [Option<Record>; 2]) -> bool {
        match pair {
            [Some(left), partner] if left.has(COPIED) && (partner.is_none() || self.chooses()) => {
                self.vote(LEFT, left, partner)
            }
            [None, Some(right)] if right.has(COPIED) => self.vote(RIGHT, right, None),
            [Some(left), Some(right)] if left.has(COPIED) && right.has(COPIED) => return self.is_first([left, right]),
            _ => return true,
        }
        false
    }

    fn is_first(&mut self, pair: [Record; 2]) -> bool {
        [LEFT, RIGHT].into_iter().for_each(|side| _ = self.homes(side, pair[side]));
        let first = self.homes[LEFT].iter().find(|home| self.homes[RIGHT].binary_search(home).is_ok());
        first == Some(&(self.share.nth(self.machine) as u64))
    }

    fn vote(&mut self, side: usize, record: Record, partner: Option<Record>) {
        let first = self.homes(side, record).first().map_or(0, |&home| home as usize);
        self.votes[first].extend([side as u8, partner.is_some().into()]);
        [record].into_iter().chain(partner).for_each(|record| self.votes[first].extend_from_slice(record.bytes()));
    }

    /// Has one of this process's shards count votes.
    pub fn count(&mut self, own: usize, mut votes: &[u8], rows: &mut impl Rows) -> Result<()> {
        let (chooses, is_semi) = (self.chooses(), self.chooser.conditions().join_type == JoinType::Semi);
        while let Some((&[side, has_partner], rest)) = votes.split_first_chunk() {
            let (side, record) = (usize::from(side), Record::at(rest, 0));
            let (partner, after) = rest[record.bytes().len()..].split_at(match has_partner {
                0 => 0,
                _ => Record::at(rest, record.bytes().len()).bytes().len(),
            });
            let key = [record.span().start_us, record.sequence() as i64, side as i64];
            let new = || Some(Ballot { votes: 0, records: if chooses { record.bytes().into() } else { Vec::new() } });
            let cast = self.ballots[own].update(key, new, |ballot| {
                ballot.records.extend_from_slice(partner);
                ballot.votes += 1;
                ballot.votes
            });
            let is_full = cast == Some(self.homes(side, record).len());
            match is_full.then(|| self.ballots[own].remove(key)).flatten() {
                Some(ballot) if chooses => self.choose(&ballot, rows)?,
                // One match is enough for a semi join, and an unmatched record is so in every shard.
                _ if (is_semi && cast == Some(1)) || (!is_semi && is_full) => {
                    rows.row(if side == LEFT { [Some(record), None] } else { [None, Some(record)] })?
                }
                _ => {}
            }
            votes = after;
        }
        Ok(())
    }

    fn choose(&mut self, ballot: &Ballot, rows: &mut impl Rows) -> Result<()> {
        let mut records = record::all(&ballot.records).map(|entry| entry.1);
        let Some(left) = records.next() else { return Ok(()) };
        let mut partners: Vec<Record> = records.collect();
        partners.sort_by_key(|partner| partner.sequence());
        self.chooser.answer(left, |offer| partners.iter().try_for_each(|&right| offer(0, right).map(drop)), drop, rows)
    }

    /// No shard will vote on a record that starts before `watermark_us`.
    pub fn close_before(&mut self, watermark_us: i64, rows: &mut impl Rows) -> Result<()> {
        for own in 0..self.ballots.len() {
            while let Some((_, ballot)) = self.ballots[own].pop_first_if(|[start_us, ..]| start_us < watermark_us) {
                self.choose(&ballot, rows)?;
            }
        }
        Ok(())
    }
}
