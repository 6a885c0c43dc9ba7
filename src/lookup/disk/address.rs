//! Gives each record numeric addresses, so that a probe's partners lie in a few ranges of them. The most selective
//! of a job's conditions is used: keys, else place, else pattern leaves, else time.

use crate::document::equality::mix;
use crate::document::geometry::{Bounds, Space};
use crate::document::record::Record;
use crate::operator::join::{Conditions, LEFT, RIGHT};
use crate::pattern::{pattern_leaves, subject_terms};
use foldhash::{HashMap, HashSet};
use std::ops::RangeInclusive;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Scheme {
    Keys,
    /// Grids, each twice as coarse as the last. A shape is in the finest whose cells are as large as it.
    Cells,
    Leaves,
    Starts,
    Nothing,
}

fn scheme(conditions: &Conditions) -> Scheme {
    match () {
        () if !conditions.keys.is_empty() => Scheme::Keys,
        () if conditions.near.is_some() || conditions.inside => Scheme::Cells,
        () if conditions.pattern_side.is_some() => Scheme::Leaves,
        () if conditions.bounds_time() => Scheme::Starts,
        () => Scheme::Nothing,
    }
}

/// Whether an index on disk can spare a lookup from reading the whole table.
pub fn is_selective(conditions: &Conditions) -> bool {
    scheme(conditions) != Scheme::Nothing
}

const SIDE_BITS: u32 = 29;
/// How many of a path's values are counted, to tell how selective it is.
const MAX_COUNTED: usize = 256;

pub(super) struct Addresses {
    conditions: Conditions,
    scheme: Scheme,
    /// A bit for each grid that has a record.
    pub levels: u64,
    /// The longest span stored.
    pub longest_us: i64,
    values: HashMap<u64, HashSet<u64>>,
}

fn in_order(time_us: i64) -> u64 {
    time_us as u64 ^ 1 << 63
}

impl Addresses {
    pub fn resume(conditions: &Conditions, levels: u64, longest_us: i64) -> Self {
        Self {
            conditions: conditions.clone(),
            scheme: scheme(conditions),
            levels,
            longest_us,
            values: HashMap::default(),
        }
    }

    pub fn are_keys(&self) -> bool {
        self.scheme == Scheme::Keys
    }

    fn cell_size(&self, level: u32) -> f64 {
        (1u64 << level) as f64 * if self.conditions.space == Space::Globe { 1.0 / 4096.0 } else { 1.0 }
    }

    /// The columns and rows of one grid that a box touches.
    fn cells(&self, bounds: Bounds, level: u32) -> [RangeInclusive<u64>; 2] {
        let half = (1u64 << (SIDE_BITS - 1)) as f64;
        let number = |side: f64| ((side / self.cell_size(level)).floor() + half).clamp(0.0, 2.0 * half - 1.0) as u64;
        [0, 1].map(|axis| number(bounds.low[axis])..=number(bounds.high[axis]))
    }

    fn cell(level: u32, row: u64, column: u64) -> u64 {
        u64::from(level) << (2 * SIDE_BITS) | row << SIDE_BITS | column
    }

    /// Calls `file` with each of a table's record's addresses.
    pub fn of_stored(&mut self, record: Record, mut file: impl FnMut(u64)) {
        match self.scheme {
            Scheme::Keys => record.hashes().for_each(file),
            // A fixed radius is added here, once, so that a probe by a point reads one cell of each grid.
            Scheme::Cells => {
                record.place().cover(self.conditions.space, self.conditions.query(RIGHT, record).margin_m, |bounds| {
                    let size = (bounds.high[0] - bounds.low[0]).max(bounds.high[1] - bounds.low[1]);
                    let level = (0..63).find(|&level| self.cell_size(level) >= size).unwrap_or(63);
                    self.levels |= 1 << level;
                    let [columns, rows] = self.cells(bounds, level);
                    rows.for_each(|row| columns.clone().for_each(|column| file(Self::cell(level, row, column))));
                })
            }
            Scheme::Leaves if self.conditions.pattern_side == Some(LEFT) => {
                subject_terms(record.slot(0).data).for_each(|term| file(mix(term.path, term.hash)))
            }
            Scheme::Leaves => {
                let equalities = pattern_leaves(record.slot(0).data).filter(|leaf| leaf.range().is_none());
                let best = equalities.max_by_key(|leaf| {
                    let seen = self.values.entry(leaf.path).or_default();
                    seen.extend(leaf.choices().take(MAX_COUNTED.saturating_sub(seen.len())));
                    seen.len() / leaf.choices().len()
                });
                match best {
                    Some(leaf) => leaf.choices().for_each(|hash| file(mix(leaf.path, hash))),
                    None => file(0),
                }
            }
            Scheme::Starts => {
                self.longest_us = self.longest_us.max(record.span().end_us.saturating_sub(record.span().start_us));
                file(in_order(record.span().start_us));
            }
            Scheme::Nothing => {}
        }
    }

    /// Where a stream's record's partners are; `None` for anywhere. `firsts` samples the addresses in order.
    pub fn ranges(&self, record: Record, firsts: &[u64]) -> Option<Vec<RangeInclusive<u64>>> {
        const MAX_ROWS: u64 = 256;
        let (conditions, only) = (&self.conditions, |address: u64| address..=address);
        let query = conditions.query(LEFT, record);
        Some(match self.scheme {
            Scheme::Keys => record.hashes().map(only).collect(),
            Scheme::Cells => {
                let is_own = matches!(conditions.near, Some(crate::operator::join::Near::Own { .. }));
                let mut ranges = Vec::new();
                record.place().cover(conditions.space, if is_own { query.margin_m } else { 0.0 }, |bounds| {
                    for level in (0..64).filter(|level| self.levels >> level & 1 != 0) {
                        let [columns, rows] = self.cells(bounds, level);
                        let between = |first_row, last_row| {
                            Self::cell(level, first_row, *columns.start())..=Self::cell(level, last_row, *columns.end())
                        };
                        if rows.end() - rows.start() < MAX_ROWS {
                            ranges.extend(rows.map(|row| between(row, row)))
                        } else {
                            ranges.push(between(*rows.start(), *rows.end()))
                        }
                    }
                });
                ranges
            }
            Scheme::Leaves if conditions.pattern_side == Some(LEFT) => {
                let pages = |address: u64| {
                    firsts.partition_point(|&first| first <= address) - firsts.partition_point(|&first| first < address)
                        + 1
                };
                let equalities = pattern_leaves(record.slot(0).data).filter(|leaf| leaf.range().is_none());
                let rarest = equalities
                    .min_by_key(|leaf| leaf.choices().map(|hash| pages(mix(leaf.path, hash))).sum::<usize>())?;
                rarest.choices().map(|hash| only(mix(rarest.path, hash))).collect()
            }
            Scheme::Leaves => {
                subject_terms(record.slot(0).data).map(|term| mix(term.path, term.hash)).chain([0]).map(only).collect()
            }
            Scheme::Starts => {
                let lead_us = if conditions.between_us.is_some() { 0 } else { self.longest_us };
                vec![in_order(query.window.start_us.saturating_sub(lead_us))..=in_order(query.window.end_us)]
            }
            Scheme::Nothing => return None,
        })
    }
}
