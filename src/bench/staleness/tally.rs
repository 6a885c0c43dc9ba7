//! Sums up the staleness and the response times that were sampled during a trial.

use super::workload::Workload;
use crate::schedule::TableStatus;

/// How many points a plot's line has.
pub const POINTS: usize = 80;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    Pending,
    Age,
    Binary,
}

pub const MEASURES: [(&str, Measure); 3] =
    [("pending", Measure::Pending), ("age", Measure::Age), ("binary", Measure::Binary)];

impl Measure {
    fn of(self, reading: &TableStatus) -> f64 {
        match self {
            Self::Pending => reading.pending_us.unwrap_or(0) as f64 / 1e6,
            Self::Age => reading.age_us as f64 / 1e6,
            Self::Binary => reading.pending_us.is_some().into(),
        }
    }
}

/// Over all tables and all the time. Each sample weighs as much as the time since the one before.
pub struct Tally {
    measure: Measure,
    sampled_us: i64,
    table_seconds: f64,
    sum: f64,
    sum_of_squares: f64,
    pub least: f64,
    pub greatest: f64,
    /// Σ priority × ∫ staleness dt.
    pub weighted: f64,
    /// For each stretch of the plot: that integral, and the same of 1.
    stretches: [(f64, f64); POINTS],
    pub responses_s: Vec<f64>,
}

impl Tally {
    pub fn new(measure: Measure) -> Self {
        let (sampled_us, table_seconds, sum, sum_of_squares, greatest, weighted, responses_s) = Default::default();
        let (least, stretches) = (f64::INFINITY, [(0.0, 0.0); POINTS]);
        Self {
            measure,
            sampled_us,
            table_seconds,
            sum,
            sum_of_squares,
            least,
            greatest,
            weighted,
            stretches,
            responses_s,
        }
    }

    /// Another seed's trial follows, from time zero.
    pub fn rewind(&mut self) {
        self.sampled_us = 0;
    }

    pub fn sample(&mut self, workload: &Workload, now_us: i64, statuses: &[TableStatus]) {
        let step_s = (now_us - std::mem::replace(&mut self.sampled_us, now_us)) as f64 / 1e6;
        let mut stretch = self.stretches.get_mut((now_us * POINTS as i64 / workload.duration_us()) as usize);
        for (node, reading) in workload.nodes.iter().zip(statuses) {
            let staleness = self.measure.of(reading);
            self.table_seconds += step_s;
            self.sum += staleness * step_s;
            self.sum_of_squares += staleness * staleness * step_s;
            (self.least, self.greatest) = (self.least.min(staleness), self.greatest.max(staleness));
            self.weighted += node.priority * staleness * step_s;
            if let Some((weighted, weight)) = &mut stretch {
                *weighted += node.priority * staleness * step_s;
                *weight += node.priority * step_s;
            }
        }
    }

    pub fn mean(&self) -> f64 {
        self.sum / self.table_seconds
    }

    pub fn variance(&self) -> f64 {
        (self.sum_of_squares / self.table_seconds - self.mean().powi(2)).max(0.0)
    }

    /// The priority-weighted mean over time.
    pub fn line(&self) -> Vec<f64> {
        self.stretches.iter().map(|(weighted, weight)| weighted / weight).collect()
    }
}
