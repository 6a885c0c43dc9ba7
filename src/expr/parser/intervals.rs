//! Intervals. One of a fixed length is its seconds, and one with months is a call of `::months`.

use super::{Parsed, Parser, arithmetic, number};
use crate::document::time::Period;
use crate::document::units;
use crate::expr::calendar::Interval;
use crate::expr::{Class, Expr, SyntaxError};

impl Parser<'_> {
    /// Whether an interval is written next.
    pub(super) fn sees_interval(&self) -> bool {
        let is_unit = |ahead| Period::unit(self.peek_at(ahead).text).is_some();
        let after = self.peek_at(1);
        if self.peek().class == Class::Text {
            return after.text == "::" && self.peek_at(2).text.eq_ignore_ascii_case("INTERVAL");
        }
        self.sees("INTERVAL")
            && (matches!(after.class, Class::Text | Class::Number)
                || after.text == "("
                || (after.text == "-" && self.peek_at(2).class == Class::Number && is_unit(3)))
    }

    /// `10 SECONDS`, `'30' MINUTE` or `'5min'`.
    pub fn duration_us(&mut self) -> Parsed<i64> {
        let count = self.peek();
        if !matches!(count.class, Class::Text | Class::Number) {
            return Err(self.expected("a duration, such as 10 SECONDS"));
        }
        let mut text = self.advance().content();
        if self.peek().class == Class::Word && !text.ends_with(char::is_alphabetic) {
            text += self.advance().text;
        }
        units::duration_us(&text).map_err(|message| SyntaxError { at: count.at, message })
    }

    /// What follows `INTERVAL`.
    pub(super) fn interval(&mut self) -> Parsed<Expr> {
        if self.sees("(") {
            let count = self.primary()?;
            return Ok(times(count, self.unit()?));
        }
        let (at, sign) = (self.peek().at, if self.eat("-") { "-" } else { "" });
        let mut text = format!("{sign}{}", self.advance().content());
        let is_clock = text.contains(':') && Period::unit(self.peek().text).is_none();
        if self.peek().class == Class::Word && !text.ends_with(char::is_alphabetic) && !is_clock {
            let first = self.advance().text;
            self.pass_over_size()?;
            let last = if self.eat("TO") { self.unit()? } else { Period::unit(first).unwrap_or(Period::SECOND) };
            text = with_units(&text, first, last);
        }
        constant(&text, at)
    }

    /// A unit of time, as a word or as text.
    pub(super) fn unit(&mut self) -> Parsed<Period> {
        let unit = Period::unit(&self.peek().content()).ok_or_else(|| self.expected("a unit of time, such as HOUR"))?;
        self.advance();
        self.pass_over_size().map(|()| unit)
    }
}

/// Gives each number of such as `'1 02:30' DAY TO MINUTE` its unit.
fn with_units(text: &str, first: &str, last: Period) -> String {
    const FIELDS: [&str; 6] = ["year", "month", "day", "hour", "minute", "second"];
    let [start, end] =
        [Period::unit(first), Some(last)].map(|unit| FIELDS.iter().position(|it| Period::unit(it) == unit));
    let (sign, counts) = text.strip_prefix('-').map_or(("", text), |rest| ("-", rest));
    let counts: Vec<&str> = counts.split([' ', ':', '-']).collect();
    match start.zip(end).and_then(|(start, end)| FIELDS.get(start..=end)) {
        Some(fields) if fields.len() == counts.len() && fields.len() > 1 => {
            counts.iter().zip(fields).map(|(count, field)| format!("{sign}{count} {field} ")).collect()
        }
        _ => format!("{text}{first}"),
    }
}

pub(super) fn constant(text: &str, at: usize) -> Parsed<Expr> {
    let Interval { months, fixed_us } = Interval::parse(text).map_err(|message| SyntaxError { at, message })?;
    let seconds = number(fixed_us as f64 / 1e6);
    Ok(match (months, fixed_us) {
        (0, _) => seconds,
        (_, 0) => Expr::call("::months", vec![number(months)]),
        _ => Expr::call("::months", vec![number(months), seconds]),
    })
}

/// The interval of `count` units.
pub(super) fn times(count: Expr, unit: Period) -> Expr {
    match unit {
        Period::Months(months) => Expr::call("::months", vec![arithmetic(b'*', count, number(months))]),
        _ => match &count {
            // A constant lets a join see its window.
            Expr::Literal(count) if let Ok(count) = count.value().as_str().parse::<i32>() => {
                number(f64::from(count) * unit.mean_us() as f64 / 1e6)
            }
            _ => Expr::call("::seconds", vec![arithmetic(b'*', count, number(unit.mean_us() as f64 / 1e6))]),
        },
    }
}
