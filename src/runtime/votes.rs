//! Where a record is in several shards of a join, lets each of its rows out once.
//!
//! A pair is written by the first shard that has both records. A row that depends on all that a record has met (it is
//! unmatched, or has chosen its best match) is put to the vote of its shards, and the first of them counts.

use super::sharding::Sharding;
use crate::document::record::{self, COPIED, Record, UNMATCHABLE};
use crate::error::{Result, bail};
use crate::operator::join::{Conditions, JoinType, LEFT, RIGHT};
use crate::operator::{Pair, Rows, alone};
use crate::plan::Route;
use crate::state::snapshot::Convert;
use crate::state::{Sorted, Spillable};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Ballot {
    pub votes: usize,
    /// Of a record that chooses: itself, then each shard's best matches.
    #[serde(with = "serde_bytes")]
    pub records: Vec<u8>,
}

impl Ballot {
    /// As an edited job needs it. If `convert` drops its record, it goes too, since no shard will vote on that.
    pub fn edited(self, conditions: &Conditions, convert: &mut Convert) -> Result<Option<Self>> {
        let (mut records, mut stored) = (Vec::new(), record::all(&self.records).map(|entry| entry.1));
        if let Some(left) = stored.next() {
            convert(LEFT, left, &mut records)?;
            if records.is_empty() {
                return Ok(None);
            }
        }
        for right in stored {
            let at = records.len();
            convert(RIGHT, right, &mut records)?;
            let (left, converted) = (Record::at(&records, 0), (records.len() > at).then(|| Record::at(&records, at)));
            if converted.is_some_and(|it| !left.has(UNMATCHABLE) && !it.has(UNMATCHABLE) && conditions.hold(left, it)) {
                continue;
            }
            // A shard voted for its best alone. Its next best is further off in time, but may meet any other condition.
            let window = conditions.window(LEFT, left.span());
            if (window.start_us..=window.end_us).contains(&right.span().start_us) {
                bail!(State: "the edit rules out a match that a waiting document has already chosen among its shard's; resume the job as it was until its time has moved on, then edit it");
            }
            records.truncate(at);
        }
        Ok(Some(Self { records, ..self }))
    }
}

impl Spillable for Ballot {
    fn heap_bytes(&self) -> usize {
        self.records.capacity()
    }
}

/// By their record's start, sequence and side.
pub type Ballots = Sorted<3, Ballot>;

/// What one shard does with a row that it has found.
#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Write,
    /// Another shard writes it.
    Drop,
    /// It goes to this shard, as a vote.
    Vote(usize),
}

/// A join, as one of its shards sees it.
#[derive(Clone, Copy)]
pub struct Voter<'r> {
    pub conditions: &'r Conditions,
    pub route: &'r Route,
    pub sharding: Sharding,
    pub shard: usize,
}

impl Voter<'_> {
    fn homes(&self, side: usize, record: Record) -> Vec<u64> {
        let mut homes = Vec::new();
        self.sharding.homes(self.route, side, record, &mut homes);
        homes
    }

    fn chooses(&self) -> bool {
        self.conditions.choice.is_some() && self.conditions.join_type.writes_pairs()
    }

    #[inline]
    pub fn judge(&self, pair: Pair) -> Verdict {
        let vote = |side, record| Verdict::Vote(self.homes(side, record).first().map_or(0, |&home| home as usize));
        match pair {
            [Some(left), partner] if left.has(COPIED) && (partner.is_none() || self.chooses()) => vote(LEFT, left),
            [None, Some(right)] if right.has(COPIED) => vote(RIGHT, right),
            [Some(left), Some(right)] if left.has(COPIED) && right.has(COPIED) => {
                let rights = self.homes(RIGHT, right);
                let first = self.homes(LEFT, left).into_iter().find(|home| rights.binary_search(home).is_ok());
                if first == Some(self.shard as u64) { Verdict::Write } else { Verdict::Drop }
            }
            _ => Verdict::Write,
        }
    }

    /// Counts a vote, and writes its row once that is certain.
    pub fn count(&self, ballots: &mut Ballots, vote: Pair, rows: &mut impl Rows) -> Result<()> {
        let (side, record, partner) = match vote {
            [Some(left), partner] => (LEFT, left, partner),
            [None, Some(right)] => (RIGHT, right, None),
            [None, None] => return Ok(()),
        };
        let (chooses, is_semi) = (self.chooses() && side == LEFT, self.conditions.join_type == JoinType::Semi);
        let key = [record.span().start_us, record.sequence() as i64, side as i64];
        let new = || Some(Ballot { votes: 0, records: if chooses { record.bytes().into() } else { Vec::new() } });
        let cast = ballots.update(key, new, |ballot| {
            ballot.records.extend_from_slice(partner.map_or(&[], Record::bytes));
            ballot.votes += 1;
            ballot.votes
        });
        // A shard may have any number of the nearest few, so only the watermark closes their ballot.
        let is_full = cast == Some(self.homes(side, record).len()) && !(chooses && self.conditions.most_chosen() > 1);
        match is_full.then(|| ballots.remove(key)).flatten() {
            Some(ballot) if chooses => self.choose(&ballot, rows),
            // One match is enough for a semi join, and an unmatched record is so in every shard.
            _ if (is_semi && cast == Some(1)) || (!is_semi && is_full) => rows.row(alone(side, record)),
            _ => Ok(()),
        }
    }

    fn choose(&self, ballot: &Ballot, rows: &mut impl Rows) -> Result<()> {
        let mut records = record::all(&ballot.records).map(|entry| entry.1);
        let Some(left) = records.next() else { return Ok(()) };
        let mut best = Vec::from_iter(records);
        best.sort_by_cached_key(|&right| (self.conditions.gap(left, right), Reverse(right.sequence())));
        best.dedup_by_key(|right| right.sequence());
        self.conditions.write_choice(left, best.into_iter().take(self.conditions.most_chosen()), rows)
    }

    /// No shard will vote on a record that starts before `watermark_us`.
    pub fn close_before(&self, ballots: &mut Ballots, watermark_us: i64, rows: &mut impl Rows) -> Result<()> {
        while let Some((_, ballot)) = ballots.pop_first_if(|[start_us, ..]| start_us < watermark_us) {
            self.choose(&ballot, rows)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::connect::Share;
    use crate::operator::join::Choice;
    use crate::operator::{Collected, samples};
    use crate::plan::Placing;

    /// The rows after each vote, by their times, where the left side is copied to three shards.
    fn count(conditions: Conditions, partners_us: &[Option<i64>]) -> Vec<Vec<[Option<i64>; 2]>> {
        let (route, mut left) = (Route::Copy(LEFT), samples::records([("k", 10)]));
        record::mark(&mut left, 0, COPIED);
        let sharding = Sharding::new(3, Placing::ByMeaning, &route, Share::WHOLE);
        let (voter, mut ballots) =
            (Voter { conditions: &conditions, route: &route, sharding, shard: 2 }, Ballots::default());
        let vote = |partner_us: &Option<i64>| {
            let (partner, mut rows) = (partner_us.map(|time_us| samples::records([("k", time_us)])), Collected::new());
            let pair = [Some(Record::whole(&left)), partner.as_deref().map(Record::whole)];
            assert_eq!(voter.judge(pair), Verdict::Vote(0));
            voter.count(&mut ballots, pair, &mut rows).unwrap();
            samples::times(&mut rows)
        };
        partners_us.iter().map(vote).collect()
    }

    #[test]
    fn a_record_is_unmatched_only_if_every_shard_says_so_and_matched_if_one_does() {
        let (of_type, row) = (|join_type| Conditions { join_type, ..Conditions::default() }, vec![[Some(10), None]]);
        assert_eq!(count(of_type(JoinType::Left), &[None; 3]), [vec![], vec![], row.clone()]);
        assert_eq!(count(of_type(JoinType::Semi), &[None; 3]), [row, vec![], vec![]]);
    }

    #[test]
    fn the_best_of_the_shards_choices_wins() {
        let conditions = Conditions { choice: Some(Choice::NearestTime), ..Conditions::default() };
        assert_eq!(count(conditions, &[Some(3), Some(12), None]), [vec![], vec![], vec![[Some(10), Some(12)]]]);
    }

    /// The times in a ballot of a record at 10 with votes for 3 and 12, after an edit that drops the record at `dropped_us`.
    fn edited(within_us: i64, dropped_us: i64) -> Result<Option<Vec<i64>>> {
        let conditions = Conditions { within_us: Some(within_us), ..Conditions::default() };
        let ballot = Ballot { votes: 2, records: samples::records([("k", 10), ("k", 3), ("k", 12)]) };
        let ballot = ballot.edited(&conditions, &mut |_, record, out| {
            out.extend(record.bytes().iter().filter(|_| record.span().start_us != dropped_us));
            Ok(())
        })?;
        Ok(ballot.map(|ballot| record::all(&ballot.records).map(|entry| entry.1.span().start_us).collect()))
    }

    #[test]
    fn an_edit_is_refused_only_if_a_next_best_match_could_have_won() {
        assert_eq!(edited(9, 0).unwrap(), Some(vec![10, 3, 12]));
        assert_eq!(edited(5, 0).unwrap(), Some(vec![10, 12]));
        assert_eq!(edited(9, 10).unwrap(), None);
        assert!(edited(9, 12).unwrap_err().to_string().contains("rules out a match"));
    }
}
