//! The operators between values, and signs.

use super::{Parsed, Parser, arithmetic, number};
use crate::document::Datum;
use crate::expr::{Class, Expr, Op, SyntaxError};

/// By how tightly they bind, the loosest first.
const LEVELS: [&[&str]; 4] = [&["||", "&", "|"], &["+", "-"], &["*", "/", "%", "//"], &["**", "^"]];

impl Parser<'_> {
    /// All that binds more tightly than a comparison.
    pub(super) fn sum(&mut self) -> Parsed<Expr> {
        self.chain(0)
    }

    /// Operands, joined by the operators of `least` and the levels after it.
    fn chain(&mut self, least: usize) -> Parsed<Expr> {
        let (height, mut last_level) = (self.tally.height, None);
        let mut chain = self.signed()?;
        while let Some(level) = (least..LEVELS.len()).find(|level| LEVELS[*level].contains(&self.peek().text)) {
            let (at, symbol) = (self.peek().at, self.advance().text);
            if last_level.replace(level).is_some_and(|last| last != level) {
                self.tally.height = height;
                chain = self.checked(chain)?;
            }
            self.deepen()?;
            let is_interval = self.sees_interval();
            let second = self.chain(level + 1)?;
            if matches!(symbol, "&" | "|") && (is_condition(&chain) || is_condition(&second)) {
                return Err(SyntaxError {
                    at,
                    message: format!("{symbol} works on bits; join conditions with AND or OR"),
                });
            }
            chain = operation(symbol, chain, second, is_interval);
        }
        // The first operand has been pushed down by every operator after it.
        if std::mem::replace(&mut self.tally.height, height) > height { self.checked(chain) } else { Ok(chain) }
    }

    fn signed(&mut self) -> Parsed<Expr> {
        if self.sees("-") && self.peek_at(1).class == Class::Number {
            self.advance();
            let negative = number(format_args!("-{}", self.advance().text));
            return self.suffixes(negative);
        }
        if self.sees("-") || self.sees("+") {
            let symbol = self.advance().text;
            let operand = self.nested(Self::signed)?;
            return Ok(match operand.as_call("::months") {
                Some(_) => operation("*", operand, number(format_args!("{}1", symbol.trim_matches('+'))), false),
                None => arithmetic(symbol.as_bytes()[0], Expr::Literal(Datum::int(0)), operand),
            });
        }
        let value = self.primary()?;
        self.suffixes(value)
    }
}

fn is_condition(expr: &Expr) -> bool {
    matches!(
        expr,
        Expr::Apply(
            Op::And | Op::Or | Op::Not | Op::Equal | Op::Compare(..) | Op::Between | Op::Like(_) | Op::IsNull,
            _
        )
    )
}

/// `is_interval` says whether `second` was written as one.
pub(super) fn operation(symbol: &str, first: Expr, second: Expr, is_interval: bool) -> Expr {
    let (sign, is_sum) = (symbol.as_bytes()[0], matches!(symbol, "+" | "-"));
    let part = |parts: &[Expr], at: usize| parts.get(at).cloned().unwrap_or(number(0));
    let of_parts = |each: &dyn Fn(usize) -> Expr| Expr::call("::months", vec![each(0), each(1)]);
    match (symbol, first.as_call("::months"), second.as_call("::months")) {
        ("||", ..) => Expr::call("||", vec![first, second]),
        ("&", ..) => Expr::call("bitand", vec![first, second]),
        ("|", ..) => Expr::call("bitor", vec![first, second]),
        ("//", ..) => Expr::call("divide", vec![first, second]),
        ("**" | "^", ..) => Expr::call("pow", vec![first, second]),
        (_, Some(a), Some(b)) if is_sum => of_parts(&|at| arithmetic(sign, part(a, at), part(b, at))),
        (_, Some(a), None) if is_sum && is_interval => {
            Expr::call("::months", vec![part(a, 0), arithmetic(sign, part(a, 1), second)])
        }
        ("+", Some(_), None) => operation(symbol, second, first, true),
        (_, None, Some(span)) if is_sum => {
            let months = if symbol == "-" { arithmetic(sign, number(0), part(span, 0)) } else { part(span, 0) };
            let moved = Expr::call("add_months", vec![first, months]);
            if span.len() > 1 { operation(symbol, moved, part(span, 1), true) } else { moved }
        }
        ("*", None, Some(_)) => operation(symbol, second, first, false),
        ("*", Some([months]), None) => Expr::call("::months", vec![arithmetic(sign, months.clone(), second)]),
        // An interval is seconds, so what it is added to must be read as a time, whatever its unit.
        _ if is_sum && (is_interval || second.as_call("::seconds").is_some()) => {
            let is_span = first.as_call("::seconds").is_some();
            let sum = arithmetic(sign, if is_span { first } else { Expr::call("timestamp", vec![first]) }, second);
            if is_span { Expr::call("::seconds", vec![sum]) } else { sum }
        }
        // `current_date - 7` counts days.
        _ if is_sum && first.as_call("::today").is_some() && matches!(second, Expr::Literal(_)) => {
            Expr::call("::add_days", vec![first, arithmetic(sign, number(0), second)])
        }
        _ => arithmetic(sign, first, second),
    }
}
