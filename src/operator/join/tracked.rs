//! Finds the matches of tracked records on all threads, and hands them to their tracks in order.

use super::conditions::{Conditions, LEFT, Tracking};
use super::probe::{GROUP, Obstacles, Partners, Prober, Taken};
use super::side::Side;
use super::tracks::{Match, Tracks};
use crate::document::geometry::Place;
use crate::document::hasher::Hasher;
use crate::document::record::{self, Record, UNMATCHABLE};
use crate::error::Result;
use crate::operator::morsel::{Bounded, Morsel, Work};
use crate::operator::rows::Rows;
use xxhash_rust::xxh3::xxh3_64;

/// A morsel takes no further record once the copies of its matches come to this.
const MATCHES_BYTES: usize = 256 << 10;

pub(super) struct Tracked<'j, P> {
    pub conditions: &'j Conditions,
    pub tracking: &'j Tracking,
    pub right: &'j mut Side,
    pub tracks: &'j mut Tracks,
    pub partners: P,
    pub matches: &'j mut u64,
}

#[derive(Default)]
pub(super) struct Effects {
    /// Each match's slots, as a record whose hash tells its fence.
    copies: Vec<u8>,
    /// A hash of each.
    versions: Vec<u64>,
    /// For each record, where its copies end.
    ends: Vec<usize>,
    obstacles: Obstacles,
    /// The record that the index was not prepared for.
    unanswered: Option<Vec<u8>>,
}

impl<P: Partners> Tracked<'_, P> {
    fn find(&self, prober: Prober, search: &mut P::Search, effects: &mut Effects) -> Result<()> {
        let Effects { copies, versions, obstacles, .. } = effects;
        let mut copy = |right: Record| {
            let at = copies.len();
            record::start(copies, None, Place::NOWHERE);
            copies.extend_from_slice(right.slots().0);
            let fence = Hasher::UNKEYED.value(right.slot(self.tracking.fence_slot), self.conditions.case);
            record::finish(copies, at, &[fence]);
            versions.push(xxh3_64(right.slots().0));
        };
        if prober.record.has(UNMATCHABLE) {
            Ok(())
        } else if self.conditions.choice.is_some() {
            self.partners.best_matches(prober, search, obstacles)?.iter().for_each(|best| copy(best.record.record()));
            Ok(())
        } else {
            self.partners.each_match(prober, search, obstacles, |_, right| {
                copy(right);
                Ok(Taken { wants_more: true, repeats: None })
            })
        }
    }
}

impl<P: Partners> Work for Tracked<'_, P> {
    type Effects = Effects;

    fn rows(&self, morsel: Morsel, effects: &mut Effects, rows: &mut Bounded<impl Rows>) -> Result<usize> {
        let (mut search, conditions, other) = (P::Search::default(), self.conditions, &*self.right);
        for group in morsel.records.chunks(GROUP) {
            let number = morsel.first + effects.ends.len();
            let first = Prober { conditions, side: LEFT, other, record: group[0], number, number_in_group: 0 };
            self.partners.look_ahead(first, group, &mut search);
            for (number_in_group, &record) in group.iter().enumerate() {
                if !rows.has_room() || effects.copies.len() > MATCHES_BYTES {
                    return Ok(effects.ends.len());
                }
                let prober = Prober { record, number: number + number_in_group, number_in_group, ..first };
                self.find(prober, &mut search, effects)?;
                if effects.obstacles.is_unprepared {
                    effects.unanswered = Some(record.bytes().into());
                    return Ok(effects.ends.len());
                }
                effects.ends.push(effects.copies.len());
            }
        }
        Ok(effects.ends.len())
    }

    fn needs_one_thread(&self) -> bool {
        self.right.index.is_on_disk()
    }

    fn apply(&mut self, done: Morsel, effects: Effects, rows: &mut impl Rows) -> Result<()> {
        let (mut start, mut matches, mut versions) = (0, Vec::new(), effects.versions.iter());
        for (group, ends) in done.records.chunks(GROUP).zip(effects.ends.chunks(GROUP)) {
            self.tracks.prefetch(group);
            for (&record, &end) in group.iter().zip(ends) {
                matches.clear();
                matches.extend(
                    record::all(&effects.copies[start..end]).zip(&mut versions).map(|((_, right), &version)| Match {
                        fence: right.first_hash(),
                        version,
                        right,
                    }),
                );
                (start, *self.matches) = (end, *self.matches + matches.len() as u64);
                self.tracks.take(record, &matches, rows)?;
            }
        }
        let Obstacles { retired, crowded, .. } = effects.obstacles;
        self.right.note_futile_candidates(retired, crowded, self.conditions);
        effects.unanswered.iter().for_each(|bytes| self.right.prepare_for(&[Record::whole(bytes)]));
        Ok(())
    }
}
