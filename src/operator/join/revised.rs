//! A join of changes. A withdrawal takes back its record's rows, and a row with no partner comes and goes as partners do.

use super::conditions::{Conditions, JoinType, LEFT};
use super::indexed::Search;
use super::probe::Prober;
use super::side::Side;
use crate::document::record::{RETIRED, Record, UNMATCHABLE, WITHDRAWAL};
use crate::document::time::FOREVER_US;
use crate::error::Result;
use crate::operator::changes::{Outcome, Serials};
use crate::operator::rows::{Rows, alone};
use crate::state::Disk;

#[derive(Debug, Default)]
pub(super) struct Revised {
    /// By side, the offsets of the records that stand, and the side's generation when those were found.
    offsets: [(Serials, u64); 2],
    outcome: Outcome,
    /// The side and sequence of the change that is being taken.
    change: (usize, u64),
}

/// The offsets of a record's matches in `other`, in order: all, or one.
fn matches(conditions: &Conditions, side: usize, record: Record, other: &mut Side, needs_all: bool) -> Vec<usize> {
    let (mut found, mut retired) = (Vec::new(), 0);
    if record.has(UNMATCHABLE) || other.store.is_empty() {
        return found;
    }
    other.prepare_for(&[record]);
    let prober = Prober { conditions, side, other, record, number: 0, number_in_group: 0 };
    _ = other.index.probe(conditions.query(side, record), &mut Search::default().scratch, |offset| {
        let stored = other.store.get(offset);
        retired += usize::from(stored.record().has(RETIRED));
        found.extend(prober.matches(stored.record()).then_some(offset));
        needs_all || found.is_empty()
    });
    other.note_futile_candidates(retired, 0, conditions);
    found.sort_unstable();
    found.dedup();
    found
}

impl Revised {
    pub fn memory_bytes(&self) -> usize {
        self.offsets.iter().map(|offsets| offsets.0.0.memory_bytes()).sum()
    }

    pub fn spill(&mut self, disk: &Disk) {
        self.offsets.iter_mut().for_each(|offsets| offsets.0.0.spill(disk));
    }

    pub fn end_change(&mut self, rows: &mut impl Rows) -> Result<()> {
        self.outcome.write(rows).and_then(|()| rows.check())
    }

    /// Sweeps a side when that is due, and gives the offsets of its records.
    fn offsets(&mut self, conditions: &Conditions, side: usize, own: &mut Side) -> &mut Serials {
        if own.store.is_due_for_sweep() {
            own.sweep(conditions, i64::MIN);
        }
        let (serials, generation) = &mut self.offsets[side];
        if std::mem::replace(generation, own.generation) != own.generation {
            *serials = Serials::default();
            own.store.each(|offset, record| {
                if !record.has(RETIRED) {
                    serials.add(record, offset as i64);
                }
                own.store
                    .disk()
                    .filter(|disk| disk.is_tight(serials.0.memory_bytes()))
                    .inspect(|disk| serials.0.spill(disk));
            });
        }
        serials
    }

    /// Returns how many matches it has.
    pub fn take(
        &mut self,
        conditions: &Conditions,
        (side, record): (usize, Record),
        [own, other]: [&mut Side; 2],
        rows: &mut impl Rows,
    ) -> Result<usize> {
        if std::mem::replace(&mut self.change, (side, record.sequence())) != (side, record.sequence()) {
            self.end_change(rows)?;
        }
        let (change, join_type) = (record.change(), conditions.join_type);
        if change != 0 {
            let Some(offset) = self.offsets(conditions, side, own).withdraw(record) else { return Ok(0) };
            own.store.mark(offset as usize, RETIRED);
        }
        let found = matches(conditions, side, record, other, join_type.writes_pairs() || side != LEFT);
        let is_semi = join_type == JoinType::Semi;
        if conditions.writes_alone(side) && found.is_empty() != is_semi {
            self.outcome.add(change, alone(side, record));
        }
        for &offset in &found {
            let stored = other.store.get(offset);
            let partner = stored.record();
            if join_type.writes_pairs() {
                self.outcome.add(
                    change,
                    if side == LEFT { [Some(record), Some(partner)] } else { [Some(partner), Some(record)] },
                );
            }
            // The record is not among its side's now, so this shows whether it is the partner's only match.
            if conditions.writes_alone(1 - side) && matches(conditions, 1 - side, partner, own, false).is_empty() {
                self.outcome.add(if is_semi { change } else { change ^ WITHDRAWAL }, alone(1 - side, partner));
            }
        }
        if change == 0 {
            let offsets = self.offsets(conditions, side, own);
            offsets.add(record, own.hold(record, FOREVER_US, false) as i64);
        }
        Ok(found.len())
    }
}
