//! Reads a document's time, and the span for which it counts.

use crate::document::column::{Defect, is_mark};
use crate::document::time::{self, FOREVER_US, Instants, Notation, Span, TimeFault, TimeReader};
use crate::document::{Value, units};
use crate::expr::{Expr, Root, Scope};
use crate::format::Reason;
use crate::message::{Message, Setting, message};

pub(super) type Refusal = (Reason, Message);

#[derive(Debug)]
pub struct Timing {
    /// Absent for arrival time, which is stamped later, in order.
    pub time: Option<Expr>,
    pub from: Option<Expr>,
    pub until: Option<Expr>,
    /// With no `until`, a document lasts for ever, not an instant.
    pub open_ended: bool,
    pub reader: TimeReader,
    pub max_ahead_us: Option<i64>,
    pub lateness_us: Option<i64>,
}

impl Timing {
    /// The time, if a span is that instant and nothing else is asked of it.
    pub(super) fn plain_time(&self) -> Option<&Expr> {
        let is_plain = self.from.is_none() && self.until.is_none() && !self.open_ended && self.max_ahead_us.is_none();
        self.time.as_ref().filter(|_| is_plain)
    }

    /// Whether a local time can be in an hour that comes twice.
    pub(super) fn has_clock_changes(&self) -> bool {
        self.time.is_some() && self.reader.zone.to_fixed_offset().is_err()
    }

    #[inline(always)]
    fn read(
        &self,
        option: Setting,
        expr: &Option<Expr>,
        scope: &Scope,
        notation: Notation,
    ) -> Result<Option<Instants>, Refusal> {
        let Some(expr) = expr else { return Ok(None) };
        let holder = &mut None;
        let value = expr.value(scope, holder);
        self.reader.read(value, notation).or_else(|fault| self.unreadable(option, expr, value, &fault, scope))
    }

    /// A mark such as `---` at an end of the span counts as null. Anything else may be a time that must not be lost.
    #[cold]
    fn unreadable(
        &self,
        option: Setting,
        expr: &Expr,
        value: Value,
        fault: &TimeFault,
        scope: &Scope,
    ) -> Result<Option<Instants>, Refusal> {
        if option != Setting::Time && is_mark(value) {
            scope.interpreter.inspect(|interpreter| interpreter.note_at(expr, Defect::Unreadable, value));
            return Ok(None);
        }
        let subject = if option == Setting::Time { subject("time", expr) } else { subject(option, expr) };
        let why = fault.explain(value, &|format| Setting::TimeFormat.with(format).into());
        Err((Reason::Time, message!(subject, " is unreadable: ", why)))
    }

    /// A deletion has only a time. One that the source has stamped with `own_us` has none among its fields.
    pub(super) fn of_deletion(
        &self,
        scope: &Scope,
        notation: Notation,
        now_us: i64,
        own_us: Option<i64>,
    ) -> Result<Span, Refusal> {
        let reads_fields = self.time.iter().flat_map(Expr::paths).any(|path| path.root == Root::Document);
        let start_us = match own_us.filter(|_| reads_fields) {
            Some(own_us) => own_us,
            None => self.time_us(scope, notation, now_us)?,
        };
        Ok(Span { start_us, end_us: if self.open_ended { FOREVER_US } else { start_us } })
    }

    #[inline(always)]
    fn time_us(&self, scope: &Scope, notation: Notation, now_us: i64) -> Result<i64, Refusal> {
        let time_us = match (self.read(Setting::Time, &self.time, scope, notation)?, &self.time) {
            (Some(instants), _) => instants.nearest_us(scope.interpreter.map_or(i64::MIN, |it| it.time_us())),
            (None, Some(expr)) => return Err((Reason::Time, message!(subject("time", expr), " is missing"))),
            (None, None) => now_us,
        };
        if let Some(max_ahead_us) = self.max_ahead_us.filter(|max_ahead_us| time_us > now_us + max_ahead_us) {
            let (time, limit) = (time::to_text(time_us), Setting::MaxAhead.with(units::duration_text(max_ahead_us)));
            return Err((Reason::Time, message!("the time {time} is further past the clock than ", limit)));
        }
        Ok(time_us)
    }

    #[inline(always)]
    pub(super) fn span(&self, scope: &Scope, notation: Notation, now_us: i64) -> Result<(i64, Span), Refusal> {
        let time_us = self.time_us(scope, notation, now_us)?;
        let start_us =
            self.read(Setting::From, &self.from, scope, notation)?.map_or(time_us, |from| from.nearest_us(time_us));
        let no_end_us = if self.until.is_some() || self.open_ended { FOREVER_US } else { start_us };
        let end_us = self
            .read(Setting::Until, &self.until, scope, notation)?
            .map_or(no_end_us, |until| until.first_since_us(start_us));
        if end_us < start_us {
            return Err((
                Reason::Time,
                message!("the span is backwards: from ", time::to_text(start_us), " until ", time::to_text(end_us)),
            ));
        }
        Ok((time_us, Span { start_us, end_us }))
    }
}

#[cold]
pub(super) fn subject(what: impl Into<Message>, expr: &Expr) -> Message {
    if let Expr::Path(path) = expr { message!("the ", what, " at {path}") } else { message!("the computed ", what) }
}
