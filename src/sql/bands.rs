//! Finds the window in a join's conditions, so that it uses an index of time and forgets what the watermark has passed.
//! The conditions are still checked on each pair, so a window need only have all that meets them.

use super::Planner;
use super::from::Joining;
use super::offsets::Offsets;
use crate::document::time::Period;
use crate::expr::{Expr, Fact, Op};
use crate::operator::join::{Choice, LEFT, RIGHT};
use crate::spec::{JoinOptions, Reads, Retiming, SideNames};
use std::cmp::Ordering;

/// More than the spans of numbers are widened by.
const SLACK_US: i64 = 1000;

/// A value of one side that is at most a value of the other. Each is over its own side's rows.
#[derive(Debug)]
pub struct Bound {
    low_side: usize,
    low: Expr,
    high: Expr,
    is_equality: bool,
}

fn plus(value: Expr, number: Expr) -> Expr {
    Expr::Apply(Op::Arithmetic(b'+'), vec![value, number])
}

fn times(number: Expr, factor: f64) -> Expr {
    Expr::Apply(Op::Arithmetic(b'*'), vec![number, Expr::Literal(crate::document::Datum::double(factor))])
}

/// What `a - b <= most` is, if `difference` is such: `a`, `b`, and the most that `a` is past `b`.
fn as_difference(difference: &Expr, most: Expr) -> Option<(Expr, Expr, Expr)> {
    let as_times = |a: &Expr, b: &Expr, seconds: Expr| {
        let [a, b] = [a, b].map(|time| Expr::call("timestamp", vec![time.clone()]));
        Some((a, b, seconds))
    };
    match (difference, difference.called(), difference.parts()) {
        (_, Some(("epoch", [inner])), _) => as_difference(inner, most),
        (_, Some(("date_diff" | "date_sub", [unit, b, a])), _) => {
            let unit = Period::unit(&unit.constant()?.value().to_text()?)?;
            // Either may be rounded by a unit, and a day may be longer than the mean.
            let slack_s = (2 * unit.longest_us()) as f64 / 1e6;
            let seconds = plus(times(most, unit.mean_us() as f64 / 1e6), times(Expr::int(1), slack_s));
            as_times(a, b, seconds)
        }
        (Expr::Apply(Op::Arithmetic(b'-'), _), _, [a, b]) => match (a.called(), b.called()) {
            (Some(("epoch", [a])), Some(("epoch", [b]))) => as_times(a, b, plus(most, times(Expr::int(1), 1e-5))),
            (Some(("epoch_ms", [a])), Some(("epoch_ms", [b]))) => as_times(a, b, times(plus(most, Expr::int(1)), 1e-3)),
            _ => Some((a.clone(), b.clone(), most)),
        },
        _ => None,
    }
}

/// A difference with its two values exchanged.
fn reversed(difference: &Expr) -> Expr {
    let mut reversed = difference.clone();
    match reversed.parts_mut() {
        [inner] => *inner = self::reversed(inner),
        [.., a, b] => std::mem::swap(a, b),
        [] => {}
    }
    reversed
}

/// Each `low <= high` that a condition demands, and whether it is an equality.
fn orders(condition: &Expr) -> Vec<(Expr, Expr, bool)> {
    let Expr::Apply(op, parts) = condition else { return Vec::new() };
    match (op, &parts[..]) {
        (Op::Compare(Ordering::Less, _), [low, high]) | (Op::Compare(_, _), [high, low]) => {
            vec![(low.clone(), high.clone(), false)]
        }
        (Op::Between, [value, low, high]) => {
            vec![(low.clone(), value.clone(), false), (value.clone(), high.clone(), false)]
        }
        (Op::Equal, [a, b]) => vec![(a.clone(), b.clone(), true), (b.clone(), a.clone(), true)],
        // A span that has no end yet.
        (Op::Or, [Expr::Apply(Op::IsNull, end), order] | [order, Expr::Apply(Op::IsNull, end)])
            if matches!(order, Expr::Apply(Op::Compare(..), _)) =>
        {
            let ended = orders(order).into_iter().filter(|order| order.1 == end[0]);
            ended.map(|(low, high, _)| (low, Expr::call("coalesce", vec![high, Expr::text("never")]), false)).collect()
        }
        _ => Vec::new(),
    }
}

impl Planner<'_> {
    /// `conditions` are over the pair.
    pub fn bounds(&self, conditions: &[Expr], sides: &[Joining; 2]) -> Vec<Bound> {
        let names = SideNames::of_join(&JoinOptions::default());
        let bound = |low: Expr, high: Expr, is_equality| match [&low, &high].map(|value| names.reads(value, false)) {
            [Ok(Reads::One(low_side)), Ok(Reads::One(other))] if low_side != other => {
                Some(Bound { low_side, low: names.unqualified(low), high: names.unqualified(high), is_equality })
            }
            _ => None,
        };
        let mut all = Vec::new();
        for (low, high, is_equality) in conditions.iter().flat_map(orders) {
            let differences = match (low.called(), low.constant(), high.constant()) {
                (Some(("abs", [inner])), _, Some(_)) => {
                    vec![(inner.clone(), high.clone()), (reversed(inner), high.clone())]
                }
                (_, _, Some(_)) => vec![(low.clone(), high.clone())],
                (_, Some(_), _) => vec![(reversed(&high), times(low.clone(), -1.0))],
                _ => Vec::new(),
            };
            for (a, b, most) in
                differences.into_iter().filter_map(|(difference, most)| as_difference(&difference, most))
            {
                let Some(Bound { low_side, low: a, high: b, .. }) = bound(a, b, false) else { continue };
                let are_times =
                    self.offsets(&sides[low_side].flow, &a).and(self.offsets(&sides[1 - low_side].flow, &b));
                let moved = |value: &Expr, by: Expr| match are_times {
                    // One time less another is seconds, even if they are epochs.
                    Some(_) => plus(Expr::call("timestamp", vec![value.clone()]), by),
                    // What can be subtracted, such as a clock, may still have no sum.
                    None => {
                        let sum = Expr::call("coalesce", vec![plus(value.clone(), by), Expr::text("any")]);
                        Expr::when(Expr::Apply(Op::IsNull, vec![value.clone()]), Expr::NULL, sum)
                    }
                };
                all.push(Bound { low_side, low: a.clone(), high: moved(&b, most.clone()), is_equality });
                all.push(Bound { low_side, low: moved(&a, times(most, -1.0)), high: b, is_equality });
            }
            all.extend(bound(low, high, is_equality));
        }
        all
    }

    /// The range of the right time less the left. With `takes_loose`, it may be far wider than the conditions' own.
    pub fn band_us(&self, bounds: &[Bound], sides: &[Joining; 2], takes_loose: bool) -> Option<[i64; 2]> {
        let most_ahead_us = |side: usize| {
            let lead_us = |bound: &Bound| {
                let (low, high) =
                    (self.offsets(&sides[side].flow, &bound.low)?, self.offsets(&sides[1 - side].flow, &bound.high)?);
                (takes_loose || !(low.is_loose || high.is_loose)).then_some(high.range_us[1] - low.range_us[0])
            };
            bounds.iter().filter(|bound| bound.low_side == side).filter_map(lead_us).min()
        };
        let least_us = -most_ahead_us(LEFT)?;
        Some([least_us, most_ahead_us(RIGHT)?.max(least_us)])
    }

    /// For a value of one side that lies between two of the other: each side's span, and the values that it needs.
    pub fn spans(&self, bounds: &[Bound], sides: &[Joining; 2]) -> Option<[Span; 2]> {
        let orders = || bounds.iter().filter(|bound| !bound.is_equality);
        let upper = |lower: &Bound| orders().find(|upper| upper.low_side != lower.low_side && upper.low == lower.high);
        let is_time = |side: usize, value: &Expr| self.offsets(&sides[side].flow, value) == Some(Offsets::NONE);
        let pairs = orders().filter_map(|lower| Some((lower, upper(lower)?)));
        let (lower, upper) = pairs.min_by_key(|(_, upper)| !is_time(upper.low_side, &upper.low))?;
        let span = |side: usize, low: &Expr, high: &Expr| {
            let end = |function| Expr::call(function, vec![low.clone(), high.clone()]);
            let (keeps_time, offsets) = (is_time(side, low), self.offsets(&sides[side].flow, low));
            let from = if keeps_time { Expr::fact(Fact::Time) } else { end("::span_start") };
            let lag_us = offsets.map(|offsets| if keeps_time { 0 } else { offsets.lag_us() + SLACK_US });
            let retiming =
                (!keeps_time || low != high).then(|| Retiming { from, until: Some(end("::span_end")), lag_us });
            let lead_us = offsets.map(|offsets| offsets.range_us[1].max(0));
            Span {
                retiming,
                keeps_time,
                lead_us,
                needed: if keeps_time { Vec::new() } else { vec![low.clone(), high.clone()] },
            }
        };
        let mut spans = [span(lower.low_side, &lower.low, &upper.high), span(upper.low_side, &upper.low, &upper.low)];
        spans.rotate_left(lower.low_side);
        Some(spans)
    }

    /// For `ASOF`: which way its inequality looks, and the two sides' values in that.
    pub fn as_of(&self, bounds: &[Bound]) -> Option<(Choice, [Expr; 2])> {
        let Bound { low_side, low, high, .. } = bounds.iter().find(|bound| !bound.is_equality)?;
        Some(match *low_side {
            LEFT => (Choice::Next, [low.clone(), high.clone()]),
            _ => (Choice::AsOf, [high.clone(), low.clone()]),
        })
    }

    /// Whether they want the right row no earlier than the left.
    pub fn looks_ahead(bounds: &[Bound], sides: &[Joining; 2]) -> bool {
        let of_times =
            |bound: &&Bound| sides[LEFT].flow.is_clock(&bound.low) && sides[RIGHT].flow.is_clock(&bound.high);
        bounds.iter().filter(of_times).any(|bound| bound.low_side == LEFT && !bound.is_equality)
    }
}

/// What one side is filed under in the index of time.
pub struct Span {
    /// `None` where that is its rows' own time.
    pub retiming: Option<Retiming>,
    /// Whether it starts at that time; and the most that it starts after it, if that is known.
    pub keeps_time: bool,
    pub lead_us: Option<i64>,
    /// A row matches nothing if any of these is null.
    pub needed: Vec<Expr>,
}
