//! What becomes of a record that comes to a join: its rows, and whether it is stored.

use super::conditions::{Conditions, JoinType, LEFT, RIGHT};
use super::crowds::Probes;
use super::side::Side;
use crate::document::record::{DELETION, MATCHED, RETIRED, Record, UNMATCHABLE};
use crate::document::time::Span;
use crate::error::Result;
use crate::operator::morsel::{Bounded, Morsel, Work};
use crate::operator::rows::{Rows, alone};
use crate::state::Stored;
use smallvec::SmallVec;

/// How many records probe together, so that their cache misses overlap.
pub(super) const GROUP: usize = 128;
/// A morsel stops once it has met this many partners that are to be marked, retired or in a crowd. Otherwise each record
/// of a hot key in a semi join would meet all those that the first has finished with.
const MAX_MARKS: usize = 1 << 16;

/// A record that looks for partners.
#[derive(Clone, Copy)]
pub(super) struct Prober<'p> {
    pub conditions: &'p Conditions,
    pub side: usize,
    pub other: &'p Side,
    pub record: Record<'p>,
    /// Its place among the records that were pushed, and in its group.
    pub number: usize,
    pub number_in_group: usize,
}

/// The matches that a left record chooses, the best first.
pub(super) type Chosen<'c> = SmallVec<[Best<'c>; 1]>;

pub(super) struct Best<'b> {
    /// In microseconds, or the bits of a distance.
    pub gap: u64,
    pub id: usize,
    pub record: Stored<'b>,
}

/// What a search for partners has met beside them.
#[derive(Default)]
pub(super) struct Obstacles {
    /// The index cannot answer until it is prepared for the record.
    pub is_unprepared: bool,
    /// How many candidates were retired.
    pub retired: usize,
    /// How many were met beyond the first few of each probe, where crowds would spare some.
    pub crowded: usize,
    /// How many candidates were resting.
    pub resting: usize,
    /// The pending candidates that are to rest, and at which times.
    pub rests: Vec<(usize, Span)>,
    /// The likenesses of the probes that need not be made again, each in a window.
    pub probes: Vec<(Vec<u8>, Span)>,
}

/// What has come of a match.
pub(super) struct Taken {
    pub wants_more: bool,
    /// The times at which more rows with its values would be repeats, if that is known.
    pub repeats: Option<Span>,
}

/// Where a record's partners are found: in the other side's index, or in a table that is kept elsewhere.
/// Each partner has an `id`, by which it is marked.
pub(super) trait Partners: Sync {
    /// One thread's buffers.
    type Search: Default;

    /// Whether it leaves out matches whose rows are repeats.
    const SKIPS_REPEATS: bool = false;

    /// These records probe next.
    fn look_ahead(&self, _first: Prober, _group: &[Record], _search: &mut Self::Search) {}

    /// Shows each match once, in the order of the other side, while `visit` wants more.
    fn each_match(
        &self,
        prober: Prober,
        search: &mut Self::Search,
        obstacles: &mut Obstacles,
        visit: impl FnMut(usize, Record) -> Result<Taken>,
    ) -> Result<()>;

    fn best_matches<'p>(
        &self,
        prober: Prober<'p>,
        search: &mut Self::Search,
        obstacles: &mut Obstacles,
    ) -> Result<Chosen<'p>>;

    fn mark_matched(&mut self, other: &mut Side, id: usize);
}

/// Records of one side at work against the other.
pub(super) struct Probe<'j, P> {
    pub conditions: &'j Conditions,
    pub side: usize,
    pub own: &'j mut Side,
    pub other: &'j mut Side,
    pub partners: P,
    /// No partner that is yet to come starts before this.
    pub floor_us: i64,
    pub is_crowded: bool,
    pub matches: &'j mut u64,
}

/// A record that must wait for more partners.
struct Waiting {
    number: usize,
    due_us: i64,
    is_matched: bool,
}

#[derive(Default)]
pub(super) struct Effects {
    waiting: Vec<Waiting>,
    /// The partners to mark.
    marks: Vec<usize>,
    matches: u64,
    obstacles: Obstacles,
    /// Whether a row may have lacked a value, so that those like it are no repeats.
    lacks_values: bool,
    /// The record that the index was not prepared for.
    unanswered: Option<Vec<u8>>,
}

impl<P: Partners> Probe<'_, P> {
    /// A semi or anti join is done with a left record at its first match.
    fn retires_partners(&self) -> bool {
        self.side == RIGHT && !self.conditions.join_type.writes_pairs()
    }

    #[inline(always)]
    fn take(&self, prober: Prober, search: &mut P::Search, effects: &mut Effects, rows: &mut impl Rows) -> Result<()> {
        let (Prober { conditions, side, record, number, .. }, join_type) = (prober, self.conditions.join_type);
        if record.change() & DELETION != 0 && conditions.latest_by[side].is_none() {
            // It is on its way to a sink with a key.
            return rows.row(alone(side, record));
        } else if record.has(UNMATCHABLE | RETIRED) {
            return conditions.write_unmatched(side, record, rows);
        }
        let (due_us, mut count) = (conditions.window(side, record.span()).end_us, 0);
        if conditions.choice.is_none() {
            let (marks, is_marked) =
                (&mut effects.marks, join_type.writes_unmatched(1 - side) || self.retires_partners());
            self.partners.each_match(prober, search, &mut effects.obstacles, |id, partner| {
                count += 1;
                if is_marked && !partner.has(MATCHED) {
                    marks.push(id);
                }
                if join_type.writes_pairs() {
                    rows.row(if side == LEFT { [Some(record), Some(partner)] } else { [Some(partner), Some(record)] })?;
                }
                let repeats = if P::SKIPS_REPEATS { rows.repeats() } else { None };
                effects.lacks_values |= P::SKIPS_REPEATS && repeats.is_none();
                Ok(Taken { wants_more: join_type.writes_pairs() || side == RIGHT, repeats })
            })?;
        } else if side == LEFT {
            return self.choose(prober, due_us, search, effects, rows);
        }
        effects.matches += count;
        match count > 0 {
            _ if effects.obstacles.is_unprepared => {}
            true if side == LEFT && join_type == JoinType::Semi => rows.row(alone(LEFT, record))?,
            true if side == LEFT && join_type == JoinType::Anti => {}
            is_matched if due_us >= self.floor_us => effects.waiting.push(Waiting { number, due_us, is_matched }),
            true => {}
            false => conditions.write_unmatched(side, record, rows)?,
        }
        Ok(())
    }

    /// As-of and nearest joins: a left record waits until no better match can come, then chooses.
    fn choose(
        &self,
        prober: Prober,
        deadline_us: i64,
        search: &mut P::Search,
        effects: &mut Effects,
        rows: &mut impl Rows,
    ) -> Result<()> {
        let (Prober { conditions, record, number, .. }, start_us) = (prober, prober.record.span().start_us);
        let mut due_us = self.own.first_due_us(record, deadline_us);
        if due_us < self.floor_us {
            let best = self.partners.best_matches(prober, search, &mut effects.obstacles)?;
            let final_us = match best.get(conditions.most_chosen() - 1) {
                Some(last) if self.own.due_at_start => deadline_us.min(start_us + last.gap as i64),
                _ => deadline_us,
            };
            if effects.obstacles.is_unprepared {
                return Ok(());
            } else if final_us < self.floor_us {
                effects.matches += best.len() as u64;
                effects
                    .marks
                    .extend(best.iter().map(|best| best.id).filter(|_| conditions.join_type.writes_unmatched(RIGHT)));
                return conditions.write_choice(record, best.iter().map(|best| best.record.record()), rows);
            }
            // Doubling the wait keeps the looks at any one record few.
            due_us = final_us.min(self.floor_us + if self.is_crowded { self.floor_us - start_us } else { 0 });
        }
        effects.waiting.push(Waiting { number, due_us, is_matched: false });
        Ok(())
    }
}

impl<P: Partners> Work for Probe<'_, P> {
    type Effects = Effects;

    fn rows(&self, morsel: Morsel, effects: &mut Effects, rows: &mut Bounded<impl Rows>) -> Result<usize> {
        let (mut search, mut done) = (P::Search::default(), 0);
        for group in morsel.records.chunks(GROUP) {
            let (conditions, side, other) = (self.conditions, self.side, &*self.other);
            let first =
                Prober { conditions, side, other, record: group[0], number: morsel.first + done, number_in_group: 0 };
            self.partners.look_ahead(first, group, &mut search);
            for (number_in_group, &record) in group.iter().enumerate() {
                let Obstacles { retired, crowded, .. } = effects.obstacles;
                if !rows.has_room() || effects.marks.len() + retired + crowded > MAX_MARKS {
                    return Ok(done);
                }
                self.take(
                    Prober { record, number: morsel.first + done, number_in_group, ..first },
                    &mut search,
                    effects,
                    rows,
                )?;
                if effects.obstacles.is_unprepared {
                    effects.unanswered = Some(record.bytes().into());
                    return Ok(done);
                }
                done += 1;
            }
        }
        Ok(done)
    }

    /// One thread at a time can read an index on disk.
    fn needs_one_thread(&self) -> bool {
        self.other.index.is_on_disk()
    }

    fn needs_collector(&self) -> bool {
        P::SKIPS_REPEATS && self.other.is_dense
    }

    fn apply(&mut self, done: Morsel, effects: Effects, rows: &mut impl Rows) -> Result<()> {
        if self.retires_partners() {
            // Two morsels of one round may have met the same partner.
            for offset in effects.marks {
                let partner = self.other.store.get(offset);
                if !partner.record().has(RETIRED) {
                    *self.matches += 1;
                    self.conditions.write_choice(partner.record(), Some(partner.record()), rows)?;
                    self.other.store.mark(offset, RETIRED);
                }
            }
        } else {
            *self.matches += effects.matches;
            effects.marks.into_iter().for_each(|id| self.partners.mark_matched(self.other, id));
        }
        let Obstacles { retired, crowded, resting, rests, probes, .. } = effects.obstacles;
        if let Some(pending) = &mut self.other.pending {
            rests.into_iter().for_each(|(copy, repeats)| pending.rest(copy, repeats));
            pending.note_futile_candidates(resting, &self.other.store);
        }
        self.other.note_futile_candidates(retired, crowded, self.conditions);
        probes.into_iter().for_each(|(likeness, window)| self.other.probes.add(likeness, window));
        if effects.lacks_values {
            self.own.probes = Probes::default();
        }
        effects.unanswered.iter().for_each(|bytes| self.other.prepare_for(&[Record::whole(bytes)]));
        let record = |waiting: &Waiting| done.records[waiting.number - done.first];
        for group in effects.waiting.chunks(GROUP) {
            self.own.index.warm(group.iter().map(record));
            group.iter().for_each(|waiting| _ = self.own.hold(record(waiting), waiting.due_us, waiting.is_matched));
        }
        Ok(())
    }
}
