//! How far a value can be from its row's time.

use super::Planner;
use super::relation::Flow;
use crate::document::time::TimeFormat;
use crate::document::units::LONGEST_US;
use crate::expr::{Bucketed, Expr, Op, Root};
use crate::operator::window::Window;
use jiff::tz::TimeZone;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Offsets {
    /// The least and the most that the value is after the time.
    pub range_us: [i64; 2],
    /// Whether a bare number was added to what may be an epoch of any unit, so that the range may be far too wide.
    pub is_loose: bool,
}

impl Offsets {
    pub const NONE: Self = Self { range_us: [0; 2], is_loose: false };

    /// The most that the value is before the time.
    pub fn lag_us(self) -> i64 {
        (-self.range_us[0]).max(0)
    }

    fn moved(self, by_us: [i64; 2]) -> Option<Self> {
        let range_us = [0, 1].map(|end| self.range_us[end] + by_us[end]);
        range_us.iter().all(|offset_us| offset_us.abs() <= LONGEST_US / 2).then_some(Self { range_us, ..self })
    }
}

/// Whether a number that is added to it is seconds, whatever a source's times look like.
fn is_computed_time(value: &Expr) -> bool {
    match value {
        Expr::Path(path) => {
            matches!(path.root, Root::Fact(_)) || matches!(path.steps.last(), Some(crate::expr::PathStep::Fact(_)))
        }
        Expr::Apply(Op::Call(function), _) => function.gives_time,
        Expr::Apply(Op::Arithmetic(_), parts) => parts.iter().any(is_computed_time),
        _ => false,
    }
}

impl Planner<'_> {
    pub fn offsets(&self, flow: &Flow, value: &Expr) -> Option<Offsets> {
        if let Some(clock) = flow.clock(value) {
            return Some(Offsets { range_us: clock.offsets_us?, is_loose: false });
        }
        match (value, value.parts()) {
            (Expr::Apply(Op::Arithmetic(b'+'), _), [time, number] | [number, time]) if time.constant().is_none() => {
                self.moved(flow, time, number.interval_us()?)
            }
            (Expr::Apply(Op::Arithmetic(b'-'), _), [time, number]) => self.moved(flow, time, -number.interval_us()?),
            (_, [time]) if matches!(value.called(), Some(("timestamp", _))) => self.offsets(flow, time),
            _ => {
                let Bucketed { time, buckets, zone, later_us } = value.as_bucket(self.zone())?;
                let longest_us = Window::tumbling(buckets, &zone).longest_us()?;
                self.offsets(flow, time)?.moved([later_us? + 1 - longest_us, later_us?])
            }
        }
    }

    /// Those of a time with a number added, which would be `seconds_us` as seconds.
    fn moved(&self, flow: &Flow, time: &Expr, seconds_us: i64) -> Option<Offsets> {
        let own = self.offsets(flow, time)?;
        let timed = self.spec.inputs.iter().filter(|input| input.options.time.is_some());
        let mut formats = Vec::from_iter(timed.map(|input| input.options.time_reader().format));
        formats.dedup();
        match formats[..] {
            _ if is_computed_time(time) => own.moved([seconds_us; 2]),
            [TimeFormat::Epoch(power)] => {
                let moved_us = seconds_us / 10_i64.pow(6_i32.abs_diff(power));
                own.moved([moved_us - 1, moved_us + 1])
            }
            [TimeFormat::Any] => Offsets { is_loose: true, ..own }.moved([seconds_us.min(0), seconds_us.max(0)]),
            _ => None,
        }
    }

    /// The zone that the script's times are cut into days in, if that is the same wherever it is done.
    pub fn zone(&self) -> Option<&TimeZone> {
        self.has_one_zone.then(|| self.spec.session_zone())
    }
}
