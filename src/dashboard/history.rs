//! Measures over time, kept at three resolutions so that a run of months takes no more room than one of a day.
//!
//! A point has the least, the mean and the greatest value of its time, so a peak is the same at every resolution.

use super::latest::Latest;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

pub struct Span {
    pub name: &'static str,
    step_s: i64,
}

const POINTS: usize = 300;
pub const SPANS: [Span; 3] =
    [Span { name: "5min", step_s: 1 }, Span { name: "1h", step_s: 12 }, Span { name: "1d", step_s: 288 }];

/// A number is that of an input, a stored table or a plotted column.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Measure {
    ReadPerS(usize),
    RowsPerS,
    /// Rejected or late.
    DroppedPerS,
    LagS(usize),
    StateBytes,
    StalenessS(usize),
    Column(usize),
}

impl Measure {
    fn name(self) -> String {
        match self {
            Self::ReadPerS(input) => format!("read_per_s/{input}"),
            Self::RowsPerS => "rows_per_s".into(),
            Self::DroppedPerS => "dropped_per_s".into(),
            Self::LagS(input) => format!("lag_s/{input}"),
            Self::StateBytes => "state_bytes".into(),
            Self::StalenessS(table) => format!("staleness_s/{table}"),
            Self::Column(column) => format!("column/{column}"),
        }
    }
}

/// Some values of one measure.
#[derive(Clone, Copy)]
pub struct Spread {
    least: f64,
    greatest: f64,
    sum: f64,
    count: f64,
}

impl Spread {
    pub const EMPTY: Self = Self { least: f64::INFINITY, greatest: f64::NEG_INFINITY, sum: 0.0, count: 0.0 };

    /// The value stands for `weight` of them.
    pub fn add(&mut self, value: f64, weight: f64) {
        (self.least, self.greatest) = (self.least.min(value), self.greatest.max(value));
        (self.sum, self.count) = (self.sum + value * weight, self.count + weight);
    }

    pub fn to_json(self) -> Value {
        json!([self.least, (self.sum / self.count).clamp(self.least, self.greatest), self.greatest])
    }
}

type Spreads = BTreeMap<Measure, Spread>;

#[derive(Default)]
struct Tier {
    /// Each has what came before its time, since the one before.
    points: Latest<(i64, Spreads), { POINTS + 1 }>,
    open: Spreads,
}

#[derive(Default)]
pub struct History {
    tiers: [Tier; SPANS.len()],
    now_us: i64,
    /// When the rates were last worked out, and from which totals.
    counted: Option<(i64, Vec<u64>)>,
}

impl History {
    pub fn add(&mut self, measure: Measure, value: f64, weight: f64) {
        self.tiers.iter_mut().for_each(|tier| tier.open.entry(measure).or_insert(Spread::EMPTY).add(value, weight));
    }

    /// Moves on to `now_us`. Once a second, and at the end, it adds the rate at which each of the `totals` has risen.
    pub fn advance(&mut self, now_us: i64, totals: &[(Measure, u64)], is_end: bool) {
        let is_due = |&(then_us, _): &(i64, _)| is_end || !(0..1_000_000).contains(&(now_us - then_us));
        if self.counted.as_ref().is_none_or(is_due)
            && let Some((then_us, before)) = self.counted.replace((now_us, totals.iter().map(|it| it.1).collect()))
            && now_us > then_us
        {
            let seconds = (now_us - then_us) as f64 / 1e6;
            for (&(measure, total), before) in totals.iter().zip(before) {
                self.add(measure, total.saturating_sub(before) as f64 / seconds, seconds);
            }
        }
        for (tier, span) in self.tiers.iter_mut().zip(&SPANS) {
            // A clock that was set back must not draw lines backwards.
            tier.points.0.retain(|point| point.0 <= now_us);
            if tier.points.0.back().is_none_or(|last| now_us - last.0 >= span.step_s * 1_000_000) {
                tier.points.push((now_us, std::mem::take(&mut tier.open)));
            }
        }
        self.now_us = now_us;
    }

    /// The points of a span, then the present.
    pub fn to_json(&self, span: usize) -> Value {
        let Tier { points, open } = &self.tiers[span];
        let present = (!open.is_empty()).then_some((self.now_us, open));
        let points = Vec::from_iter(points.0.iter().map(|(time_us, spreads)| (*time_us, spreads)).chain(present));
        let line = |measure: &Measure| {
            let spreads = points.iter().map(|point| point.1.get(measure).map(|spread| spread.to_json()));
            (measure.name(), Value::from_iter(spreads))
        };
        let measures = BTreeSet::from_iter(points.iter().flat_map(|point| point.1.keys()));
        let times_ms = Value::from_iter(points.iter().map(|point| point.0 / 1000));
        json!({ "times_ms": times_ms, "measures": Value::from_iter(measures.into_iter().map(line)) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times_s(history: &History, span: usize) -> Vec<i64> {
        let points = history.to_json(span);
        points["times_ms"].as_array().unwrap().iter().map(|time_ms| time_ms.as_i64().unwrap() / 1000).collect()
    }

    #[test]
    fn each_span_keeps_its_length_of_time_and_no_more() {
        let (mut history, end_s) = (History::default(), 288 * 400);
        for second in 0..=end_s {
            history.add(Measure::Column(0), (second % 12) as f64, 1.0);
            history.advance(second * 1_000_000, &[], false);
        }
        for (span, length_s) in [300, 3600, 86_400].into_iter().enumerate() {
            let times_s = times_s(&history, span);
            assert_eq!((times_s.len(), times_s[0], times_s[POINTS]), (POINTS + 1, end_s - length_s, end_s));
        }
        assert_eq!(history.to_json(1)["measures"]["column/0"][7], json!([0.0, 5.5, 11.0]));
    }

    #[test]
    fn a_peak_is_the_same_in_every_span() {
        let mut history = History::default();
        for tenth in 0..4000 {
            history.add(Measure::StateBytes, if tenth == 2505 { 900.0 } else { 1.0 }, 1.0);
            history.advance(tenth * 100_000, &[(Measure::RowsPerS, if tenth < 2505 { 0 } else { 700 })], false);
        }
        for (span, (name, expected)) in
            (0..3).flat_map(|it| [(it, ("state_bytes", 900.0)), (it, ("rows_per_s", 700.0))])
        {
            let line = &history.to_json(span)["measures"][name];
            let peak = line.as_array().unwrap().iter().filter_map(|spread| spread[2].as_f64()).reduce(f64::max);
            assert_eq!(peak, Some(expected), "{name} in span {span}");
        }
    }

    #[test]
    fn times_rise_though_the_clock_is_set_back() {
        let mut history = History::default();
        [1, 2, 8, 9, 4, 5].into_iter().for_each(|second| history.advance(second * 1_000_000, &[], false));
        assert_eq!(times_s(&history, 0), [1, 2, 4, 5]);
    }
}
