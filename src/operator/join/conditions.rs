//! What a pair must meet, and what follows from that: which index serves, and how long a record can match.

use crate::document::Members;
use crate::document::equality::{self, Case};
use crate::document::geometry::{Radius, Space};
use crate::document::number::to_f64;
use crate::document::record::{MATCHED, RETIRED, Record};
use crate::document::time::Span;
use crate::error::Result;
use crate::expr::{Expr, Scope};
use crate::operator::rows::{Rows, alone};
use crate::pattern;
use crate::state::{Layout, Query, Structure};

pub const LEFT: usize = 0;
pub const RIGHT: usize = 1;

/// Which rows a join writes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, serde::Serialize, serde::Deserialize)]
pub enum JoinType {
    /// Each pair that matches.
    #[default]
    Inner,
    /// Those, and each left document that has no match.
    Left,
    /// Those pairs, and each right document that has no match.
    Right,
    /// Those pairs, and each document of either side that has no match.
    Full,
    /// Each left document that has a match, once.
    Semi,
    /// Each left document that has no match.
    Anti,
}

impl JoinType {
    pub(crate) fn name(self) -> &'static str {
        ["inner", "left", "right", "full", "semi", "anti"][self as usize]
    }

    pub(crate) fn writes_unmatched(self, side: usize) -> bool {
        matches!((self, side), (Self::Full, _) | (Self::Left | Self::Anti, LEFT) | (Self::Right, RIGHT))
    }

    pub(crate) fn writes_pairs(self) -> bool {
        !matches!(self, Self::Semi | Self::Anti)
    }
}

/// Which one of a left record's matches counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Choice {
    AsOf,
    Next,
    NearestTime,
    NearestPlace,
}

/// Has a join write a row only when the matches of a left key change.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Tracking {
    /// The left slot that names what moves, and the right one that tells one match from another.
    pub key_slot: usize,
    pub fence_slot: usize,
    pub dwell_us: Option<i64>,
    pub lost_us: Option<i64>,
    /// The right slots of a row that has no match.
    #[serde(skip)]
    pub absent: Vec<u8>,
}

#[derive(Debug, Clone, Copy, serde::Serialize)]
pub enum Near {
    Fixed(Radius),
    /// Each record of this side has its own radius in this slot.
    Own {
        side: usize,
        slot: usize,
    },
}

/// What a join knows of the values that its rows must not repeat.
#[derive(Debug, Clone)]
pub struct Once {
    /// By side, the slots that have them.
    pub(super) slots: [Vec<usize>; 2],
    /// Whether they may come again after a while.
    pub(super) has_window: bool,
    /// The side that has all of them, if one does.
    pub(super) sole_side: Option<usize>,
    /// By side, all the slots that decide a record's rows. `None` if records that are alike may yet have other rows.
    pub(super) deciding: Option<[Vec<usize>; 2]>,
}

/// On both sides the keys are the first slots. A pattern's or subject's terms come next, then its value.
#[derive(Debug, Clone, Default, serde::Serialize)]
pub struct Conditions {
    pub join_type: JoinType,
    pub keys: Vec<Case>,
    /// The side whose subtree is the pattern.
    pub pattern_side: Option<usize>,
    pub case: Case,
    pub within_us: Option<i64>,
    pub between_us: Option<[i64; 2]>,
    /// Whether any record may last longer than an instant.
    pub has_spans: bool,
    pub near: Option<Near>,
    pub inside: bool,
    pub space: Space,
    pub residual: Option<Expr>,
    /// The zone that `residual` works in.
    #[serde(skip)]
    pub zone: Option<jiff::tz::TimeZone>,
    pub choice: Option<Choice>,
    /// How many of the nearest count, if more than one may.
    pub top: Option<usize>,
    pub tracking: Option<Tracking>,
    /// For each side, the slot of its `--latest-by` key.
    pub latest_by: [Option<usize>; 2],
    /// Whether its records are changes, which it keeps up with by writing changes.
    pub takes_changes: bool,
    /// In a table that is followed, the slot of the key under which a record replaces another.
    pub table_key_slot: Option<usize>,
    /// Present if its rows are written once, and it can tell some of the repeats itself.
    #[serde(skip)]
    pub once: Option<Once>,
}

impl Conditions {
    pub fn bounds_time(&self) -> bool {
        self.within_us.is_some() || self.between_us.is_some()
    }

    pub fn uses_time(&self) -> bool {
        self.bounds_time() || self.chooses_by_time()
    }

    fn chooses_by_time(&self) -> bool {
        matches!(self.choice, Some(Choice::AsOf | Choice::Next | Choice::NearestTime))
    }

    /// Whether one side must not be later than the other.
    pub(super) fn orders_times(&self) -> bool {
        matches!(self.choice, Some(Choice::AsOf | Choice::Next))
    }

    /// How many of a left record's matches it chooses.
    pub fn most_chosen(&self) -> usize {
        self.top.unwrap_or(1)
    }

    /// Whether a record of `side` can have a row with no partner in it.
    pub fn writes_alone(&self, side: usize) -> bool {
        self.join_type.writes_unmatched(side) || (self.join_type == JoinType::Semi && side == LEFT)
    }

    /// Whether a left record finds all its partners itself, once they have come.
    pub fn left_waits(&self) -> bool {
        self.choice.is_some() || self.tracking.is_some()
    }

    pub fn uses_place(&self) -> bool {
        self.near.is_some() || self.inside || self.choice == Some(Choice::NearestPlace)
    }

    /// Whether a later right record of the same key is a better match for every later left one.
    pub fn keeps_latest_only(&self) -> bool {
        self.choice == Some(Choice::AsOf)
            && !self.bounds_time()
            && !self.uses_place()
            && self.pattern_side.is_none()
            && self.residual.is_none()
    }

    /// Whether partners are looked up by their whole span, and not by their start.
    fn by_span(&self) -> bool {
        self.has_spans && self.within_us.is_some() && self.between_us.is_none()
    }

    pub fn layout(&self, side: usize) -> Layout {
        let radius_m = match self.near {
            Some(Near::Fixed(radius)) if !self.inside && self.choice != Some(Choice::NearestPlace) => {
                Some(radius.metres)
            }
            _ => None,
        };
        let structure = match self.pattern_side {
            Some(_) if self.keys.is_empty() && !self.uses_place() => Structure::Leaves,
            _ if self.by_span() || (self.uses_place() && radius_m.is_none()) => Structure::Tree,
            _ if self.chooses_by_time() => Structure::Timeline,
            _ => Structure::Hash,
        };
        let window = self.window(LEFT, Span::default());
        Layout {
            structure,
            window_us: self.uses_time().then(|| window.end_us.saturating_sub(window.start_us).max(0)),
            by_span: self.by_span(),
            space: self.uses_place().then_some(self.space),
            radius_m: radius_m.unwrap_or(0.0),
            radius_slot: self.own_radius_slot(side),
            terms: self.pattern_side.map(|pattern_side| (self.keys.len(), side == pattern_side)),
        }
    }

    fn own_radius_slot(&self, of: usize) -> Option<usize> {
        match self.near {
            Some(Near::Own { side, slot }) if side == of => Some(slot),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn query<'r>(&self, side: usize, record: Record<'r>) -> Query<'r> {
        Query { record, window: self.window(side, record.span()), margin_m: self.margin_m(side, record) }
    }

    /// How far around a record of `side` to look.
    #[inline(always)]
    fn margin_m(&self, side: usize, record: Record) -> f64 {
        match self.near {
            _ if self.inside => 0.0,
            Some(Near::Fixed(radius)) => radius.metres,
            Some(Near::Own { .. }) => {
                self.own_radius_slot(side).and_then(|slot| to_f64(record.slot(slot))).unwrap_or(0.0)
            }
            None => f64::INFINITY,
        }
    }

    /// When the partners of a record of `side` are. Its end is the latest start that a partner can have.
    #[inline(always)]
    pub fn window(&self, side: usize, span: Span) -> Span {
        let mut window = Span::ALWAYS;
        if let Some([least_us, most_us]) = self.between_us {
            let [before_us, after_us] = if side == LEFT { [least_us, most_us] } else { [-most_us, -least_us] };
            window = Span { start_us: span.start_us + before_us, end_us: span.start_us + after_us };
        }
        if let Some(within_us) = self.within_us {
            if !self.has_spans || self.by_span() {
                window.start_us = window.start_us.max(span.start_us - within_us);
            }
            window.end_us = window.end_us.min(span.end_us.saturating_add(within_us));
        }
        match (self.choice, side) {
            (Some(Choice::AsOf), LEFT) | (Some(Choice::Next), RIGHT) => {
                window.end_us = window.end_us.min(span.start_us)
            }
            (Some(Choice::Next), LEFT) => window.start_us = window.start_us.max(span.start_us),
            _ => {}
        }
        window
    }

    /// How far a match is from being the best: in microseconds, or the bits of a distance. Of equals, the later wins.
    pub fn gap(&self, left: Record, right: Record) -> u64 {
        if self.choice != Some(Choice::NearestPlace) {
            return right.span().start_us.abs_diff(left.span().start_us);
        }
        let distance_m = left.place().distance_m(right.place(), self.space, f64::INFINITY);
        distance_m.map_or(u64::MAX, |distance_m| distance_m.abs().to_bits())
    }

    /// No more matches can come for this record. Writes its row, if it had none and the join's type asks for that.
    #[inline]
    pub fn write_unmatched(&self, side: usize, record: Record, rows: &mut impl Rows) -> Result<()> {
        if self.join_type.writes_unmatched(side) && !record.has(MATCHED | RETIRED) {
            rows.row(alone(side, record))
        } else {
            Ok(())
        }
    }

    /// Writes the rows of a left record with the matches that count, which may be none.
    pub fn write_choice<'r>(
        &self,
        left: Record,
        rights: impl IntoIterator<Item = Record<'r>>,
        rows: &mut impl Rows,
    ) -> Result<()> {
        let mut rights = rights.into_iter().peekable();
        match (self.join_type, rights.peek()) {
            (_, None) => self.write_unmatched(LEFT, left, rows),
            (JoinType::Anti, _) => Ok(()),
            (JoinType::Semi, _) => rows.row(alone(LEFT, left)),
            _ => rights.try_for_each(|right| rows.row([Some(left), Some(right)])),
        }
    }

    /// The definition of a match, the cheapest conditions first.
    #[inline(always)]
    pub fn hold(&self, left: Record, right: Record) -> bool {
        self.times_agree(left.span(), right.span()) && self.places_agree(left, right) && self.values_agree(left, right)
    }

    #[inline(always)]
    pub(super) fn times_agree(&self, left: Span, right: Span) -> bool {
        let lead_us = right.start_us - left.start_us;
        self.within_us.is_none_or(|within_us| {
            (right.start_us - within_us <= left.end_us) & (left.start_us - within_us <= right.end_us)
        }) && self.between_us.is_none_or(|[least_us, most_us]| (least_us..=most_us).contains(&lead_us))
            && (self.choice != Some(Choice::AsOf) || lead_us <= 0)
            && (self.choice != Some(Choice::Next) || lead_us >= 0)
    }

    #[inline(always)]
    pub(super) fn places_agree(&self, left: Record, right: Record) -> bool {
        let is_near = match &self.near {
            None => true,
            Some(Near::Fixed(radius)) => left.place().is_near(right.place(), radius, self.space),
            Some(Near::Own { side, slot }) => self.is_within_own_radius([left, right], *side, *slot),
        };
        is_near && (!self.inside || left.place().is_inside(right.place(), self.space))
    }

    fn is_within_own_radius(&self, pair: [Record; 2], side: usize, slot: usize) -> bool {
        to_f64(pair[side].slot(slot))
            .is_some_and(|radius_m| pair[LEFT].place().distance_m(pair[RIGHT].place(), self.space, radius_m).is_some())
    }

    #[inline(always)]
    fn values_agree(&self, left: Record, right: Record) -> bool {
        let (mut lefts, mut rights) = (left.slots(), right.slots());
        for &case in &self.keys {
            if !equality::equal(lefts.next_value(), rights.next_value(), case) {
                return false;
            }
        }
        self.pattern_accepts([lefts, rights]) && self.residual.as_ref().is_none_or(|it| self.meets(it, left, right))
    }

    /// Each side's slots start after its keys.
    #[inline(always)]
    pub(super) fn pattern_accepts(&self, [lefts, rights]: [Members; 2]) -> bool {
        let Some(side) = self.pattern_side else { return true };
        let (mut patterns, mut subjects) = if side == LEFT { (lefts, rights) } else { (rights, lefts) };
        let terms = patterns.next_value().data;
        pattern::may_accept(terms, subjects.next_value().data)
            && pattern::accepts_with_terms(patterns.next_value(), terms, subjects.next_value(), self.case)
    }

    #[inline(always)]
    pub(super) fn meets(&self, condition: &Expr, left: Record, right: Record) -> bool {
        let (slots, zone) = ([left.slots(), right.slots()], self.zone.as_ref().unwrap_or(Scope::EMPTY.zone));
        condition.holds(&Scope { slots, space: self.space, case: self.case, zone, ..Scope::EMPTY })
    }
}
