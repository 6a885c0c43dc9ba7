//! Paths, and all that may follow a value: steps into it, slices, JSON's arrows, casts and zones.

use super::{Parsed, Parser, number};
use crate::document::Kind;
use crate::expr::{At, Class, Expr, Path, PathStep, SyntaxError};

/// What stands between brackets.
enum Subscript {
    One(Expr),
    /// The first item and the last.
    Slice(Expr, Expr),
}

impl Parser<'_> {
    /// A name and the steps after it. Here an index counts from zero.
    pub(super) fn path(&mut self) -> Parsed<Expr> {
        let at = At(self.peek().at);
        if let Some(variable) = self.variable() {
            return self.steps_into(variable);
        }
        let mut steps = if self.sees(".") { Vec::new() } else { vec![PathStep::Name(self.name()?)] };
        let last = loop {
            if self.sees(". [") {
                self.advance();
                // `.['a b']` is a name like any other.
                steps.extend((self.peek_at(1).class != Class::Text).then_some(PathStep::Itself));
            } else if let Some(name) = self.member()? {
                steps.push(name);
            } else if self.eat("[") {
                match (self.peek().at, self.subscript()?) {
                    (at, Subscript::One(inner)) if !inner.has_free_variable() && !counts_back(&inner) => {
                        steps.push(step(inner, at)?)
                    }
                    computed => break Some(computed),
                }
            } else {
                break None;
            }
        };
        self.count_path(&self.source[at.0..self.peek().at], &steps)?;
        let path = Expr::Path(Path { at, ..Path::new(steps) });
        match last {
            Some((at, subscript)) => self.steps_into(self.subscripted(path, subscript, false, at)?),
            None => Ok(path),
        }
    }

    /// The rest of a path whose start is no field of the document.
    fn steps_into(&mut self, mut value: Expr) -> Parsed<Expr> {
        let height = self.tally.height;
        loop {
            value = match self.member()? {
                Some(name) => stepped(value, name),
                None if self.eat("[") => {
                    let at = self.peek().at;
                    self.subscript().and_then(|subscript| self.subscripted(value, subscript, false, at))?
                }
                None => break,
            };
            self.deepen()?;
        }
        self.tally.height = height;
        self.checked(value)
    }

    /// `.name`, or ksqlDB's `->name`.
    fn member(&mut self) -> Parsed<Option<PathStep>> {
        let after = self.peek_at(1);
        let is_arrow = self.sees("->") && matches!(after.class, Class::Word | Class::Quoted);
        if !is_arrow && (!self.sees(".") || after.text == "*" || self.sees_chained_call()) {
            return Ok(None);
        }
        self.advance();
        self.name().map(|name| Some(PathStep::Name(name)))
    }

    /// `x.f(y)` is `f(x, y)`.
    fn sees_chained_call(&self) -> bool {
        let name = self.peek_at(1).text;
        self.sees(".") && self.peek_at(2).text == "(" && self.peek_at(2).at == self.peek_at(1).at + name.len()
    }

    /// What follows a `[`, up to and with its `]`.
    fn subscript(&mut self) -> Parsed<Subscript> {
        let first = if self.sees(":") { number(1) } else { self.in_subscript()? };
        let subscript = match self.eat(":") {
            true => Subscript::Slice(first, if self.sees("]") { number(-1) } else { self.in_subscript()? }),
            false => Subscript::One(first),
        };
        self.expect("]").map(|()| subscript)
    }

    fn in_subscript(&mut self) -> Parsed<Expr> {
        let is_script = std::mem::take(&mut self.is_script);
        let inner = self.in_brackets(Self::expression);
        self.is_script = is_script;
        inner
    }

    /// What stands between a path's brackets: a quoted name, an index or a condition.
    pub(in crate::expr) fn bracketed(&mut self) -> Parsed<PathStep> {
        let at = self.peek().at;
        step(self.in_subscript()?, at)
    }

    fn subscripted(&self, value: Expr, subscript: Subscript, from_one: bool, at: usize) -> Parsed<Expr> {
        let inner = match subscript {
            Subscript::Slice(first, last) => return Ok(Expr::call("list_slice", vec![value, first, last])),
            Subscript::One(inner) if counts_back(&inner) => return Ok(Expr::call("list_extract", vec![value, inner])),
            Subscript::One(inner) => inner,
        };
        Ok(match step(inner, at)? {
            PathStep::Index(0) if from_one => {
                return Err(SyntaxError { at, message: "the items of a computed list count from 1".into() });
            }
            PathStep::Index(index) if from_one => Expr::call("list_extract", vec![value, number(index)]),
            PathStep::Computed(index) if from_one => Expr::call("list_extract", vec![value, index.expr]),
            PathStep::Computed(index) if !index.may_be_condition || index.expr.as_call("::variable").is_some() => {
                Expr::call("::item", vec![value, index.expr])
            }
            PathStep::Computed(index) => {
                let why = "as both an index and a condition, this is past the limit of 100,000 parts";
                value.indexed(self.copy(&index.expr, why)?, &index)
            }
            step => stepped(value, step),
        })
    }

    pub(super) fn suffixes(&mut self, mut value: Expr) -> Parsed<Expr> {
        let (height, mut is_changed) = (self.tally.height, false);
        loop {
            let at = self.peek_at(1).at;
            value = if self.eat("::") {
                self.cast(value)?
            } else if self.sees_chained_call() {
                self.chained_call(value)?
            } else if let Some(name) = self.member()? {
                self.steps_into(stepped(value, name))?
            } else if self.eat("[") {
                // As in DuckDB, a computed list counts from one, and JSON from zero.
                let is_json = ["json", "json_extract"].iter().any(|name| value.as_call(name).is_some());
                let from_one = !is_json && !matches!(value, Expr::Path(_) | Expr::Follow(..));
                self.subscript().and_then(|subscript| self.subscripted(value, subscript, from_one, at))?
            } else if self.sees("->") || self.sees("->>") {
                let name = if self.advance().text == "->" { "json_extract" } else { "json_extract_string" };
                let path =
                    if self.eat("-") { number(-(self.whole_number()? as i128)) } else { self.nested(Self::primary)? };
                self.checked_call(name, vec![value, path], at)?
            } else if self.eat("AT TIME ZONE") {
                let (at, zone) = (self.peek().at, self.nested(Self::primary)?);
                // Only its spelling shows whether a time has an offset.
                let spelling = if let Some([inner]) = value.as_call("timestamp") { inner.clone() } else { value };
                self.checked_call("timezone", vec![zone, spelling], at)?
            } else {
                break;
            };
            if std::mem::replace(&mut is_changed, true) {
                self.deepen()?;
            }
        }
        self.tally.height = height;
        if is_changed { self.checked(value) } else { Ok(value) }
    }
}

fn counts_back(index: &Expr) -> bool {
    matches!(index, Expr::Literal(it) if it.value().kind == Kind::Number && it.value().as_str().parse().is_ok_and(i64::is_negative))
}

fn step(inner: Expr, at: usize) -> Parsed<PathStep> {
    match inner {
        Expr::Literal(name) if name.value().kind == Kind::Text => Ok(PathStep::Name(name.value().as_str().into())),
        Expr::Literal(index) => match index.value().as_str().parse() {
            Ok(index) => Ok(PathStep::Index(index)),
            Err(_) => Err(SyntaxError { at, message: "an index is a whole number, from zero".into() }),
        },
        other => Ok(PathStep::of_expression(other)),
    }
}

/// Unlike [`Expr::follow`], it copies nothing into the results of a `CASE`, and adds nothing to a path.
fn stepped(value: Expr, step: PathStep) -> Expr {
    match value {
        Expr::Follow(inner, mut steps) => {
            steps.push(step);
            Expr::Follow(inner, steps)
        }
        other => Expr::Follow(Box::new(other), vec![step]),
    }
}
