//! The job's counts over time, kept at three resolutions so that a run of months takes no more room than one of a day.

use super::inbox::Latest;
use serde_json::{Value, json};

pub struct Span {
    pub name: &'static str,
    step_s: i64,
}

const POINTS: usize = 300;
pub const SPANS: [Span; 3] =
    [Span { name: "5min", step_s: 1 }, Span { name: "1h", step_s: 12 }, Span { name: "1d", step_s: 288 }];

/// The job at one time. Counts are totals, so any two moments give an exact rate.
#[derive(Clone, Default)]
pub struct Moment {
    pub time_us: i64,
    /// For each input.
    pub read: Vec<u64>,
    pub lags_s: Vec<Option<f64>>,
    /// Rejected or late.
    pub dropped: u64,
    pub rows: u64,
    pub state_bytes: u64,
    /// For each stored table.
    pub staleness_s: Vec<f64>,
}

/// A numeric column's values between two points.
#[derive(Clone, Copy)]
struct Spread {
    least: f64,
    greatest: f64,
    sum: f64,
    count: f64,
}

type Spreads = Vec<Option<Spread>>;

#[derive(Default)]
struct Tier {
    points: Latest<(Moment, Spreads), { POINTS + 1 }>,
    /// Since the last point.
    spreads: Spreads,
    /// The greatest since then, as it falls to zero at each update.
    staleness_s: Vec<f64>,
}

#[derive(Default)]
pub struct History {
    tiers: [Tier; SPANS.len()],
    now: Moment,
}

impl History {
    pub fn add_number(&mut self, series: usize, number: f64) {
        for Tier { spreads, .. } in &mut self.tiers {
            spreads.resize(spreads.len().max(series + 1), None);
            let spread =
                spreads[series].get_or_insert(Spread { least: number, greatest: number, sum: 0.0, count: 0.0 });
            (spread.least, spread.greatest) = (spread.least.min(number), spread.greatest.max(number));
            (spread.sum, spread.count) = (spread.sum + number, spread.count + 1.0);
        }
    }

    pub fn add_moment(&mut self, now: Moment) {
        for (tier, span) in self.tiers.iter_mut().zip(&SPANS) {
            // A clock that was set back must not draw lines backwards.
            tier.points.0.retain(|point| point.0.time_us <= now.time_us);
            tier.staleness_s.resize(now.staleness_s.len(), 0.0);
            tier.staleness_s.iter_mut().zip(&now.staleness_s).for_each(|(peak_s, now_s)| *peak_s = peak_s.max(*now_s));
            if tier.points.0.back().is_none_or(|last| now.time_us - last.0.time_us >= span.step_s * 1_000_000) {
                let staleness_s = std::mem::take(&mut tier.staleness_s);
                tier.points.push((Moment { staleness_s, ..now.clone() }, std::mem::take(&mut tier.spreads)));
            }
        }
        self.now = now;
    }

    /// The points of a span, then the present.
    pub fn to_json(&self, span: usize) -> Value {
        let tier = &self.tiers[span];
        let points = tier.points.0.iter().map(|(moment, spreads)| (moment, spreads));
        let is_new = tier.points.0.back().is_none_or(|last| last.0.time_us < self.now.time_us);
        let point = |(moment, spreads): (&Moment, &Spreads)| {
            let spread = |spread: Spread| [spread.least, spread.sum / spread.count, spread.greatest];
            json!({
                "time_ms": moment.time_us / 1000,
                "read": moment.read,
                "lags_s": moment.lags_s,
                "dropped": moment.dropped,
                "rows": moment.rows,
                "state_bytes": moment.state_bytes,
                "staleness_s": moment.staleness_s,
                "series": spreads.iter().map(|entry| entry.map(spread)).collect::<Vec<_>>(),
            })
        };
        points.chain(is_new.then_some((&self.now, &tier.spreads))).map(point).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times_s(history: &History, span: usize) -> Vec<i64> {
        let points = history.to_json(span);
        points.as_array().unwrap().iter().map(|point| point["time_ms"].as_i64().unwrap() / 1000).collect()
    }

    #[test]
    fn each_span_keeps_its_length_of_time_and_no_more() {
        let (mut history, end_s) = (History::default(), 288 * 400);
        for second in 0..=end_s {
            history.add_number(0, (second % 12) as f64);
            history.add_moment(Moment { time_us: second * 1_000_000, ..Moment::default() });
        }
        for (span, length_s) in [300, 3600, 86_400].into_iter().enumerate() {
            let times_s = times_s(&history, span);
            assert_eq!((times_s.len(), times_s[0], times_s[POINTS]), (POINTS + 1, end_s - length_s, end_s));
        }
        assert_eq!(history.to_json(1)[7]["series"], json!([[0.0, 5.5, 11.0]]));
    }

    #[test]
    fn times_rise_though_the_clock_is_set_back() {
        let mut history = History::default();
        for second in [1, 2, 8, 9, 4, 5] {
            history.add_moment(Moment { time_us: second * 1_000_000, ..Moment::default() });
        }
        assert_eq!(times_s(&history, 0), [1, 2, 4, 5]);
    }
}
