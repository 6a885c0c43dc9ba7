//! Calls of functions: the standard's forms with keywords, and the names that stand for other expressions.

use super::operators::operation;
use super::{Parsed, Parser, intervals, number};
use crate::document::Kind;
use crate::document::time::Period;
use crate::expr::{Class, Expr, Op, SyntaxError, catalog, foreign};

/// The names that [`Parser::sugared`] knows, and the fewest and most arguments of each.
const SUGAR: [(&str, [usize; 2]); 9] = [
    ("current_timestamp localtimestamp", [0, 1]),
    ("current_date today", [0, 0]),
    ("if iif iff", [2, 3]),
    ("isnull", [1, 1]),
    ("timestampadd dateadd date_add", [2, 3]),
    ("timestampsub datesub date_sub", [2, 3]),
    ("to_years to_months to_weeks to_days to_hours to_minutes to_seconds to_milliseconds to_microseconds", [1, 1]),
    ("st_contains", [2, 2]),
    ("unix_timestamp", [0, 2]),
];
/// These may be given their unit as a bare word.
const TAKE_UNITS: &str = "timestampadd dateadd date_add timestampsub datesub date_sub timestampdiff datediff date_diff";

fn is_among(name: &str, names: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

impl Parser<'_> {
    pub(super) fn call(&mut self, name: &str) -> Parsed<Expr> {
        let at = self.advance().at;
        self.advance();
        let call = match name {
            "cast" | "try_cast" => {
                let value = self.expression()?;
                self.expect("AS").and_then(|()| self.cast(value))?
            }
            "extract" => self.extract(at)?,
            "trim" => self.trim(at)?,
            _ => {
                let arguments = self.arguments(name, Vec::new(), at)?;
                match name {
                    "floor" | "ceil" | "ceiling" if arguments.len() == 1 && self.eat("TO") => {
                        let unit = Expr::text(&self.name()?.to_ascii_lowercase());
                        let name = if name == "floor" { "date_trunc" } else { "::date_ceil" };
                        self.checked_call(name, [unit].into_iter().chain(arguments).collect(), at)?
                    }
                    "json_value" if self.eat("RETURNING") => self.cast(self.checked_call(name, arguments, at)?)?,
                    _ => self.sugared(name, arguments, at)?,
                }
            }
        };
        self.expect(")").map(|()| call)
    }

    /// `.f(…)`, with `first` before its other arguments.
    pub(super) fn chained_call(&mut self, first: Expr) -> Parsed<Expr> {
        let [_, token, _] = [(); 3].map(|()| self.advance());
        let name = token.text.to_ascii_lowercase();
        let arguments = self.arguments(&name, vec![first], token.at)?;
        self.expect(")").and_then(|()| self.sugared(&name, arguments, token.at))
    }

    /// Adds to those that it is given.
    fn arguments(&mut self, name: &str, mut arguments: Vec<Expr>, at: usize) -> Parsed<Vec<Expr>> {
        let function = catalog::find(name);
        if function.is_none() && !SUGAR.iter().any(|sugar| is_among(name, sugar.0)) {
            return Err(SyntaxError { at, message: foreign::no_function(name, self.is_script) });
        }
        let given = arguments.len();
        if name == "position" && given == 0 {
            let part = self.nested(Self::sum)?;
            self.expect(if self.sees(",") { "," } else { "IN" })?;
            return Ok(vec![part, self.expression()?]);
        }
        while !(arguments.len() == given && self.sees(")")) {
            self.check_list(arguments.len() + 1)?;
            arguments.push(match arguments.len() {
                0 if self.sees_bare_unit(name) => Expr::text(&self.advance().text.to_ascii_lowercase()),
                at if function.is_some_and(|function| function.binds_at(at)) => self.lambda()?,
                // A constant interval is a number, which these would otherwise take for days.
                1 if is_among(name, TAKE_UNITS) && self.sees_interval() => match self.expression()? {
                    seconds @ Expr::Literal(_) => Expr::call("::seconds", vec![seconds]),
                    other => other,
                },
                _ => self.expression()?,
            });
            let is_substring = matches!(name, "substring" | "substr");
            if is_substring && arguments.len() == 1 && self.sees("FOR") {
                arguments.push(number(1));
            }
            if !(self.eat(",") || (is_substring && (self.eat("FROM") || self.eat("FOR")))) {
                break;
            }
        }
        Ok(arguments)
    }

    /// In `date_add(day, INTERVAL 1 HOUR)`, though, `day` is a field.
    fn sees_bare_unit(&self, name: &str) -> bool {
        let is_unit = self.peek().class == Class::Word && self.peek_at(1).text == ",";
        let may_be_field = self.peek_at(2).text.eq_ignore_ascii_case("INTERVAL") || self.peek_at(3).text == ")";
        is_unit && !may_be_field && is_among(name, TAKE_UNITS) && Period::unit(self.peek().text).is_some()
    }

    fn extract(&mut self, at: usize) -> Parsed<Expr> {
        let part = if self.peek().class == Class::Text { self.advance().content() } else { self.name()? };
        let (part, mut arguments) =
            (part.to_ascii_lowercase(), self.expect("FROM").and_then(|()| self.list(Self::expression))?);
        if catalog::find(&part).is_some() {
            return self.checked_call(&part, arguments, at);
        }
        arguments.insert(0, Expr::text(&part));
        self.checked_call("date_part", arguments, at)
    }

    /// `trim(s[, characters])` or `trim([BOTH] [characters] FROM s)`.
    fn trim(&mut self, at: usize) -> Parsed<Expr> {
        let ends = [("BOTH", "trim"), ("LEADING", "ltrim"), ("TRAILING", "rtrim")];
        let end = ends.iter().find(|end| self.peek_at(1).class != Class::Symbol && self.eat(end.0));
        let has_none = self.sees(")") || (self.sees("FROM") && self.peek_at(1).class != Class::Symbol);
        let mut arguments = if has_none { Vec::new() } else { self.list(Self::expression)? };
        if self.eat("FROM") {
            arguments.insert(0, self.expression()?);
        }
        self.checked_call(end.map_or("trim", |end| end.1), arguments, at)
    }

    /// The call of a function, or the expression that its name stands for.
    pub(super) fn sugared(&self, name: &str, mut arguments: Vec<Expr>, at: usize) -> Parsed<Expr> {
        let (fail, count) = (|message| Err(SyntaxError { at, message }), arguments.len());
        let now = || Expr::call("now", Vec::new());
        match SUGAR.iter().find(|sugar| is_among(name, sugar.0)) {
            None => return self.checked_call(name, arguments, at),
            Some((_, [fewest, most])) if (fewest..=most).contains(&&count) => {}
            Some((_, [fewest, most])) if fewest == most => {
                return fail(format!("{name}() takes {most} argument(s), not {count}"));
            }
            Some((_, [fewest, most])) => {
                return fail(format!("{name}() takes {fewest} to {most} arguments, not {count}"));
            }
        }
        let is_text = |expr: &Expr| matches!(expr, Expr::Literal(it) if it.value().kind == Kind::Text);
        Ok(match name {
            "current_timestamp" | "localtimestamp" => now(),
            "current_date" | "today" => Expr::call("::today", vec![now()]),
            "if" | "iif" | "iff" => Expr::Apply(Op::Case, arguments.into_iter().chain([Expr::NULL]).take(3).collect()),
            "isnull" => Expr::Apply(Op::IsNull, arguments),
            "st_contains" => Expr::call("inside", arguments.into_iter().rev().collect()),
            "unix_timestamp" => self.checked_call(name, if count == 0 { vec![now()] } else { arguments }, at)?,
            _ if let Some(unit) = name.strip_prefix("to_").and_then(Period::unit) => {
                match intervals::times(arguments.remove(0), unit) {
                    seconds @ Expr::Literal(_) => Expr::call("::seconds", vec![seconds]),
                    other => other,
                }
            }
            // DuckDB's counts the units between two times, where ksqlDB's takes some away.
            "date_sub" | "datesub"
                if count == 3
                    && (name == "date_sub" || !matches!(&arguments[1], it @ Expr::Literal(_) if !is_text(it))) =>
            {
                self.checked_call("date_sub", arguments, at)?
            }
            _ => {
                let unit = match &arguments[..] {
                    [Expr::Literal(unit), _, _] => Period::unit(unit.value().as_str()),
                    [_, _, _] => None,
                    _ => Some(Period::DAY),
                };
                let Some(unit) = unit else {
                    return fail(format!("{name}() takes a unit of time first, such as HOUR"));
                };
                let (span, time) = (arguments.remove(1), arguments.remove(count - 2));
                let span = match (span.as_call("::seconds"), span.as_call("::months")) {
                    (Some([seconds @ Expr::Literal(_)]), _) => seconds.clone(),
                    (None, None) => intervals::times(span, unit),
                    _ => span,
                };
                operation(if name.ends_with("add") { "+" } else { "-" }, time, span, true)
            }
        })
    }
}
