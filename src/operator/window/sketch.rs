//! Summaries of a fixed size, which take the place of a tally that has many values.

use super::aggregate::Aggregate;
use super::tally::{Tally, quantiles};
use crate::document::equality::Case;
use crate::document::hasher::Hasher;
use crate::document::number::to_f64;
use crate::document::{Datum, Value};
use crate::expr::Function;
use hyperloglockless::HyperLogLog;
use serde::{Deserialize, Serialize};
use sketches_ddsketch::{Config, DDSketch};

/// An approximate aggregate is exact up to this many different values.
pub(super) const MAX_EXACT_VALUES: i64 = 1024;
/// 16,384 registers, for a standard error of 0.8%.
const PRECISION: u8 = 14;
const RELATIVE_ERROR: f64 = 0.005;
/// With that error, they span 35 powers of ten.
const MAX_BINS: u32 = 8192;
/// Anything nearer to zero counts as zero.
const LEAST_SIZE: f64 = 1e-12;

#[derive(Serialize, Deserialize)]
pub enum Sketch {
    Distinct(HyperLogLog),
    Quantiles(DDSketch),
}

impl std::fmt::Debug for Sketch {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("Sketch")
    }
}

impl Sketch {
    pub(super) fn of(call: &Aggregate, tally: &Tally) -> Self {
        let mut sketch = match call.function {
            Function::ApproxCountDistinct => Self::Distinct(HyperLogLog::seeded(PRECISION, 0)),
            _ => Self::Quantiles(DDSketch::new(Config::new(RELATIVE_ERROR, MAX_BINS, LEAST_SIZE))),
        };
        tally.each(|mut values, frequency| sketch.add(values.next_value(), frequency.times));
        sketch
    }

    pub(super) fn heap_bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Distinct(registers) => registers.len(),
                Self::Quantiles(bins) => bins.length() * size_of::<u64>(),
            }
    }

    pub(super) fn add(&mut self, value: Value, times: i64) {
        match self {
            // With no key in the hash, every run gives the same estimate.
            Self::Distinct(registers) => registers.insert(&Hasher::UNKEYED.value(value, Case::Exact)),
            Self::Quantiles(bins) => {
                let number = to_f64(value).filter(|number| number.is_finite());
                number.into_iter().for_each(|number| bins.add_with_count(number, times.unsigned_abs()));
            }
        }
    }

    /// Only sketches with other settings could fail to merge.
    pub(super) fn merge(&mut self, other: &Self) {
        match (self, other) {
            (Self::Distinct(own), Self::Distinct(other)) => _ = own.union(other),
            (Self::Quantiles(own), Self::Quantiles(other)) => _ = own.merge(other),
            _ => {}
        }
    }

    pub(super) fn result(&self, call: &Aggregate) -> Option<Datum<'static>> {
        match self {
            Self::Distinct(registers) => Some(Datum::int(registers.raw_count().round() as i64)),
            Self::Quantiles(bins) => quantiles(call, |fraction| {
                let fraction = if call.modifiers.order.is_empty() { fraction } else { 1.0 - fraction };
                Some(Datum::double(bins.quantile(fraction).ok()??.max(bins.min()?).min(bins.max()?)))
            }),
        }
    }
}
