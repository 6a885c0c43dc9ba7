//! Parses calls over many rows: aggregates, and functions with `OVER`.

use super::{At, Call, Class, Expr, Frame, Function, Over, Parsed, Parser, SortKey, SyntaxError};
use crate::document::Datum;

impl Parser<'_> {
    pub(super) fn call_across(&mut self, (mut function, [fewest, most]): (Function, [usize; 2])) -> Parsed<Expr> {
        let (at, name) = (self.advance().at, function.name().to_uppercase());
        let fail = |message: String| Err(SyntaxError { at, message });
        if !self.is_script {
            return fail(format!("{name}() works across rows, which only a SELECT of `docjoin run` does"));
        }
        self.count_aggregate()?;
        self.expect("(")?;
        if self.eat("DISTINCT") {
            if function != Function::Count {
                return fail(format!("{name}(DISTINCT …) is not supported; only COUNT takes DISTINCT"));
            }
            function = Function::CountDistinct;
        }
        let counts_rows = function == Function::Count && self.eat("*");
        let mut arguments = if counts_rows || self.sees(")") { Vec::new() } else { self.list(Self::expression)? };
        if self.sees("ORDER BY") {
            return Err(self.error(
                "ORDER BY is not supported inside a call; take the rows from a stream that has ORDER BY ROWTIME",
            ));
        }
        if !counts_rows && !(fewest..=most).contains(&arguments.len()) {
            let wanted = if fewest == most { fewest.to_string() } else { format!("{fewest} to {most}") };
            return fail(format!("{name}() takes {wanted} argument(s), not {}", arguments.len()));
        }
        self.expect(")")?;
        let needs_over = function == Function::Lag || function.is_rank();
        if self.eat("FILTER (") {
            let condition = self.expect("WHERE").and_then(|()| self.expression())?;
            self.expect(")")?;
            if needs_over {
                return fail(format!("FILTER is for aggregates, and {name}() is none"));
            }
            let first = if counts_rows { Expr::Literal(Datum::int(1)) } else { arguments.remove(0) };
            arguments.insert(0, Expr::when(condition, first, Expr::Literal(Datum::NULL)));
        }
        if self.sees("IGNORE NULLS") {
            return Err(self.error("IGNORE NULLS is not supported; leave such rows out with WHERE"));
        }
        let over = self.eat("OVER").then(|| self.over()).transpose()?;
        match &over {
            None if needs_over => fail(format!("{name}() needs OVER (…)")),
            Some(Over { frame: Some(_), .. }) if needs_over => fail(format!("{name}() takes no ROWS or RANGE")),
            _ => Ok(Expr::Across(Box::new(Call {
                function,
                arguments,
                modifiers: Default::default(),
                over,
                at: At(at),
            }))),
        }
    }

    fn over(&mut self) -> Parsed<Over> {
        match self.window_name() {
            None => self.window_definition(),
            name => Ok(Over { name, ..Over::default() }),
        }
    }

    fn window_name(&mut self) -> Option<String> {
        let is_clause = ["PARTITION BY", "ORDER BY", "ROWS", "RANGE", "GROUPS"].iter().any(|words| self.sees(words));
        let is_name = matches!(self.peek().class, Class::Word | Class::Quoted) && !is_clause;
        is_name.then(|| self.advance().content())
    }

    /// A window, with its parentheses.
    pub fn window_definition(&mut self) -> Parsed<Over> {
        self.expect("(")?;
        let name = self.window_name();
        let partition = if self.eat("PARTITION BY") { self.list(Self::expression)? } else { Vec::new() };
        let order = if self.eat("ORDER BY") { self.list(Self::sort_key)? } else { Vec::new() };
        let frame = (self.sees("ROWS") || self.sees("RANGE")).then(|| self.frame()).transpose()?;
        if !self.eat(")") {
            return Err(self.expected("PARTITION BY, ORDER BY, ROWS or RANGE in that order, and then )"));
        }
        Ok(Over { partition, order, frame, name })
    }

    pub fn sort_key(&mut self) -> Parsed<SortKey<Expr>> {
        let key = self.expression()?;
        let descends = !self.eat("ASC") && self.eat("DESC");
        Ok(SortKey { key, descends, nulls_first: !self.eat("NULLS LAST") && self.eat("NULLS FIRST") })
    }

    pub fn whole_number(&mut self) -> Parsed<u64> {
        let number = self.peek().text.parse().ok().filter(|_| self.peek().class == Class::Number);
        number.ok_or_else(|| self.expected("a whole number")).inspect(|_| _ = self.advance())
    }

    fn frame(&mut self) -> Parsed<Frame> {
        let counts_rows = self.advance().text.eq_ignore_ascii_case("ROWS");
        let (has_end, is_current) = (self.eat("BETWEEN"), self.sees("CURRENT ROW"));
        let frame = match counts_rows {
            true if self.eat("CURRENT ROW") => Frame::Rows(Some(0)),
            true if self.eat("UNBOUNDED") => Frame::Rows(None),
            true => Frame::Rows(Some(self.whole_number()?)),
            false if self.eat("CURRENT ROW") => Frame::RangeUs(Some(0)),
            false if self.eat("UNBOUNDED") => Frame::RangeUs(None),
            false => {
                self.eat("INTERVAL");
                Frame::RangeUs(Some(self.duration_us()?))
            }
        };
        if (is_current || self.eat("PRECEDING")) && (!has_end || self.eat("AND CURRENT ROW")) {
            return Ok(frame);
        }
        Err(self.error("a frame starts some way PRECEDING and ends at the CURRENT ROW; FOLLOWING is not supported"))
    }
}
