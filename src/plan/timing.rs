//! When a document is.

use crate::document::time::{self, FOREVER_US, Span, TimeReader};
use crate::document::units;
use crate::expr::{Expr, Scope};
use crate::format::Reason;

pub(super) type Refusal = (Reason, String);

#[derive(Debug)]
pub struct Timing {
    /// Absent for arrival time, which is stamped later, in order.
    pub time: Option<Expr>,
    pub from: Option<Expr>,
    pub until: Option<Expr>,
    /// With no `--until`, a document lasts for ever, not an instant.
    pub open_ended: bool,
    pub reader: TimeReader,
    pub max_ahead_us: Option<i64>,
}

impl Timing {
    /// The time, if a span is that instant and nothing else is asked of it.
    pub(super) fn plain_time(&self) -> Option<&Expr> {
        let is_plain = self.from.is_none() && self.until.is_none() && !self.open_ended && self.max_ahead_us.is_none();
        self.time.as_ref().filter(|_| is_plain)
    }

    #[inline(always)]
    fn read(&self, option: &str, expr: &Option<Expr>, scope: &Scope) -> Result<Option<i64>, Refusal> {
        let Some(expr) = expr else { return Ok(None) };
        self.reader
            .read_us(expr.value(scope, &mut None))
            .map_err(|why| (Reason::Time, format!("{} is unreadable: {why}", subject(option, expr))))
    }

    #[inline(always)]
    pub(super) fn span(&self, scope: &Scope, now_us: i64) -> Result<(i64, Span), Refusal> {
        let time_us = match (self.read("time", &self.time, scope)?, &self.time) {
            (Some(time_us), _) => time_us,
            (None, Some(expr)) => return Err((Reason::Time, format!("{} is missing", subject("time", expr)))),
            (None, None) => now_us,
        };
        if let Some(max_ahead_us) = self.max_ahead_us.filter(|max_ahead_us| time_us > now_us + max_ahead_us) {
            let (time, limit) = (time::to_text(time_us), units::duration_text(max_ahead_us));
            return Err((Reason::Time, format!("the time {time} is further past the clock than --max-ahead {limit}")));
        }
        let start_us = self.read("--from", &self.from, scope)?.unwrap_or(time_us);
        let end_us = self.read("--until", &self.until, scope)?.unwrap_or(if self.until.is_some() || self.open_ended {
            FOREVER_US
        } else {
            start_us
        });
        if end_us < start_us {
            return Err((
                Reason::Time,
                format!("the span is backwards: from {} until {}", time::to_text(start_us), time::to_text(end_us)),
            ));
        }
        Ok((time_us, Span { start_us, end_us }))
    }
}

#[cold]
pub(super) fn subject(option: &str, expr: &Expr) -> String {
    if let Expr::Path(path) = expr { format!("the {option} at {path}") } else { format!("the computed {option}") }
}
