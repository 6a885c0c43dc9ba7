//! Parses calls over many rows: aggregates, and functions with `OVER`. A function's many names come down to one.

use super::{
    At, Bound, Call, Class, Expr, Frame, Function, Modifiers, Op, Over, Parameter, Parsed, Parser, SortKey, SyntaxError,
};
use crate::document::number::to_f64;
use crate::document::{Datum, Value};

/// A call, as it was typed.
struct Typed {
    name: String,
    arguments: Vec<Expr>,
    /// A list of constants, after the arguments.
    fractions: Option<Vec<Expr>>,
    is_distinct: bool,
    order: Vec<SortKey<Expr>>,
    filter: Option<Expr>,
    ignores_nulls: Option<bool>,
    over: Option<Over>,
}

fn constant(expr: &Expr) -> Option<Value<'_>> {
    if let Expr::Literal(literal) = expr { Some(literal.value()) } else { None }
}

fn fraction(expr: &Expr) -> Option<f64> {
    to_f64(constant(expr)?).filter(|fraction| (0.0..=1.0).contains(fraction))
}

impl Typed {
    /// Takes the constant that follows the arguments of each row.
    fn parameter(&mut self, function: Function) -> Result<Parameter, &'static str> {
        use Function::*;
        let arguments = &mut self.arguments;
        match (function, arguments.len()) {
            _ if self.name == "median" => Ok(Parameter::Fraction(0.5)),
            _ if function.is_quantile() => match &self.fractions {
                Some(list) => list.iter().map(fraction).collect::<Option<_>>().map(Parameter::Fractions),
                None => arguments.pop().as_ref().and_then(fraction).map(Parameter::Fraction),
            }
            .ok_or("a fraction from 0 to 1, or a list of them"),
            (Min | Max, 2) | (ArgMin | ArgMax, 3) | (Top | ApproxTopK | NthValue | Ntile, _) => {
                let count = arguments.pop().and_then(|count| constant(&count)?.to_text()?.parse().ok());
                count.filter(|count| *count > 0).map(Parameter::Count).ok_or("a whole number above 0")
            }
            (StringAgg, 1) => Ok(Parameter::Separator(",".into())),
            (StringAgg, _) => {
                let separator = arguments.pop().and_then(|text| Some(constant(&text)?.to_text()?.into_owned()));
                separator.map(Parameter::Separator).ok_or("constant text, which goes between the values")
            }
            (First | Last, 2) => {
                let is = |truth: &bool| constant(&arguments[1]) == Some(Value::bool(*truth));
                self.ignores_nulls = Some([true, false].into_iter().find(is).ok_or("true or false, to ignore nulls")?);
                arguments.pop();
                Ok(Parameter::None)
            }
            _ => Ok(Parameter::None),
        }
    }

    fn keeps_nulls(&self) -> bool {
        match self.name.as_str() {
            "list" | "collect_list" | "collect_set" | "first" | "last" | "arbitrary" => true,
            "array_agg" => self.is_distinct || !self.order.is_empty(),
            // As aggregates, these are Flink's.
            "first_value" | "last_value" => self.over.is_some(),
            _ => false,
        }
    }

    fn into_call(mut self: Box<Self>, mut function: Function, at: usize) -> Result<Call, String> {
        use Function::*;
        let shown = self.name.to_uppercase();
        let parameter = self.parameter(function).map_err(|wanted| format!("{shown}()'s last argument is {wanted}"))?;
        let mut modifiers = Modifiers { parameter, ..Modifiers::default() };
        match function {
            First | Last | ArrayAgg => modifiers.keeps_nulls = self.ignores_nulls.map_or(self.keeps_nulls(), |it| !it),
            Lag | Lead | NthValue => modifiers.ignores_nulls = self.ignores_nulls == Some(true),
            _ if self.ignores_nulls == Some(false) => return Err(format!("{shown}() cannot RESPECT NULLS")),
            _ => {}
        }
        let Self { name, mut arguments, is_distinct, mut order, filter, over, .. } = *self;
        if function.is_positional() || function == NthValue {
            let extras = [("FILTER", filter.is_some()), ("DISTINCT", is_distinct), ("ORDER BY", !order.is_empty())];
            if let Some((extra, _)) = extras.into_iter().find(|extra| extra.1) {
                return Err(format!("{extra} is for aggregates, and {shown}() is none"));
            } else if over.is_none() {
                return Err(format!("{shown}() needs OVER (…)"));
            }
        }
        modifiers.is_distinct = is_distinct || matches!(name.as_str(), "collect_set" | "topkdistinct");
        match function {
            Count if is_distinct => function = CountDistinct,
            Min | Max | ArgMin | ArgMax | Top if modifiers.count().is_some() => {
                let descends = !matches!(function, Min | ArgMin);
                modifiers.order = vec![SortKey { key: arguments.len() - 1, descends, nulls_first: false }];
                function = Top;
            }
            // Whatever counts as true becomes true.
            CountIf | BoolAnd | BoolOr => {
                arguments = vec![Expr::Apply(Op::Not, vec![Expr::Apply(Op::Not, arguments)])];
            }
            Last if !order.is_empty() => {
                order.iter_mut().for_each(|by| (by.descends, by.nulls_first) = (!by.descends, !by.nulls_first));
                function = First;
            }
            _ => {}
        }
        // Repeats cannot change these.
        modifiers.is_distinct &=
            !matches!(function, CountDistinct | ApproxCountDistinct | Min | Max | ArgMin | ArgMax | First);
        if function.is_quantile() && order.first().is_some_and(|by| by.descends) {
            modifiers.order = vec![SortKey { key: 0, descends: true, nulls_first: false }];
        }
        // The other aggregates give the same in any order.
        for SortKey { key, descends, nulls_first } in
            order.into_iter().filter(|_| matches!(function, ArrayAgg | StringAgg | First))
        {
            let is_subject = key == arguments[0];
            if modifiers.is_distinct && !is_subject {
                return Err(format!("with DISTINCT, {shown}() can be ordered only by its argument"));
            }
            modifiers.order.push(SortKey { key: if is_subject { 0 } else { arguments.len() }, descends, nulls_first });
            arguments.extend((!is_subject).then_some(key));
        }
        match filter {
            Some(condition) if modifiers.keeps_nulls || arguments.is_empty() => {
                modifiers.filter = modifiers.keeps_nulls.then_some(arguments.len());
                arguments.push(Expr::when(condition, Expr::Literal(Datum::int(1)), Expr::NULL));
            }
            Some(condition) => {
                let subject = arguments.remove(0);
                arguments.insert(0, Expr::when(condition, subject, Expr::NULL));
            }
            None => {}
        }
        Ok(Call { function, arguments, modifiers, over, at: At(at) })
    }
}

impl Parser<'_> {
    pub(super) fn call_across(&mut self, (function, [fewest, most]): (Function, [usize; 2])) -> Parsed<Expr> {
        let word = self.advance();
        let (at, name) = (word.at, word.text.to_uppercase());
        let fail = |message: String| SyntaxError { at, message };
        if !self.is_script {
            return Err(fail(format!("{name}() works across rows, which only a SELECT of `docjoin run` does")));
        }
        self.count_aggregate()?;
        let typed = self.typed_call(function, word.text.to_lowercase())?;
        let given = typed.arguments.len() + usize::from(typed.fractions.is_some());
        let fewest = fewest.max(usize::from(typed.is_distinct));
        if !(fewest..=most.max(fewest)).contains(&given) {
            let wanted = if fewest >= most { fewest.to_string() } else { format!("{fewest} to {most}") };
            return Err(fail(format!("{name}() takes {wanted} argument(s), not {given}")));
        }
        typed.into_call(function, at).map(|call| Expr::Across(Box::new(call))).map_err(fail)
    }

    /// All that follows the function's name.
    fn typed_call(&mut self, function: Function, name: String) -> Parsed<Box<Typed>> {
        self.expect("(")?;
        let is_distinct = self.eat("DISTINCT");
        let (mut arguments, mut fractions) = (Vec::new(), None);
        let is_bare = (function == Function::Count && self.eat("*")) || self.sees(")");
        let mut argument = |parser: &mut Self| {
            if function.is_quantile() && name != "median" && (parser.eat("[") || parser.eat("ARRAY [")) {
                fractions = Some(parser.list(Self::expression)?);
                return parser.expect("]");
            }
            parser.expression().map(|argument| arguments.push(argument))
        };
        if !is_bare {
            self.list(&mut argument)?;
        }
        let mut ignores_nulls = self.null_treatment();
        let mut order = if self.eat("ORDER BY") { self.list(Self::sort_key)? } else { Vec::new() };
        ignores_nulls = ignores_nulls.or(self.null_treatment());
        self.expect(")")?;
        if self.eat("WITHIN GROUP (") {
            order = self.expect("ORDER BY").and_then(|()| self.list(Self::sort_key))?;
            self.expect(")")?;
            if function.is_quantile() || function == Function::Mode {
                // These are of the value that they are ordered by.
                let SortKey { key, descends, .. } = order.swap_remove(0);
                arguments.insert(0, key);
                order = Vec::from_iter(descends.then_some(SortKey { key: Expr::NULL, descends, nulls_first: false }));
            }
        } else if function.is_quantile() {
            order.retain(|by| Some(&by.key) == arguments.first());
        }
        let mut filter = None;
        if self.eat("FILTER (") {
            self.eat("WHERE");
            filter = Some(self.expression()?);
            self.expect(")")?;
        }
        ignores_nulls = ignores_nulls.or(self.null_treatment());
        let over = self.eat("OVER").then(|| self.over()).transpose()?;
        Ok(Box::new(Typed { name, arguments, fractions, is_distinct, order, filter, ignores_nulls, over }))
    }

    /// Whether nulls are to be ignored, if that is said.
    fn null_treatment(&mut self) -> Option<bool> {
        self.eat("IGNORE NULLS").then_some(true).or_else(|| self.eat("RESPECT NULLS").then_some(false))
    }

    fn over(&mut self) -> Parsed<Over> {
        match self.window_name() {
            None => self.window_definition(),
            name => Ok(Over { name, ..Over::default() }),
        }
    }

    fn sees_frame(&self) -> bool {
        ["ROWS", "RANGE", "GROUPS"].iter().any(|unit| self.sees(unit))
    }

    fn window_name(&mut self) -> Option<String> {
        let is_clause = self.sees("PARTITION BY") || self.sees("ORDER BY") || self.sees_frame();
        let is_name = matches!(self.peek().class, Class::Word | Class::Quoted) && !is_clause;
        is_name.then(|| self.advance().content())
    }

    /// A window, with its parentheses.
    pub fn window_definition(&mut self) -> Parsed<Over> {
        self.expect("(")?;
        let name = self.window_name();
        let partition = if self.eat("PARTITION BY") { self.list(Self::expression)? } else { Vec::new() };
        let order = if self.eat("ORDER BY") { self.list(Self::sort_key)? } else { Vec::new() };
        let frame = self.sees_frame().then(|| self.frame()).transpose()?;
        if self.sees("EXCLUDE") && !self.eat("EXCLUDE NO OTHERS") {
            return Err(self.error("EXCLUDE is not supported in a frame; end the frame at 1 PRECEDING, or subtract"));
        } else if !self.eat(")") {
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

    /// `outwards` is the side on which this end may be unbounded.
    fn bound(&mut self, unit: &str, outwards: &str) -> Parsed<Bound> {
        if self.eat("CURRENT ROW") {
            return Ok(if unit == "ROWS" { Bound::Rows(0) } else { Bound::Peers(0) });
        } else if self.eat("UNBOUNDED") {
            return self.expect(outwards).map(|()| Bound::Unbounded);
        }
        let is_bare = ["PRECEDING", "FOLLOWING"].iter().any(|side| self.peek_at(1).text.eq_ignore_ascii_case(side));
        let count = |parser: &mut Self| parser.whole_number().map(|count| i64::try_from(count).unwrap_or(i64::MAX));
        let after = match unit {
            "ROWS" => Bound::Rows(count(self)?),
            "GROUPS" => Bound::Peers(count(self)?),
            _ if is_bare && let Some(size) = self.peek().text.parse().ok().filter(|size: &f64| size.is_finite()) => {
                self.advance();
                Bound::Number(size)
            }
            _ => {
                self.eat("INTERVAL");
                Bound::Us(self.duration_us()?)
            }
        };
        Ok(match after {
            _ if self.eat("FOLLOWING") => after,
            _ if !self.eat("PRECEDING") => return Err(self.expected("PRECEDING or FOLLOWING")),
            Bound::Rows(rows) => Bound::Rows(-rows),
            Bound::Peers(groups) => Bound::Peers(-groups),
            Bound::Us(reach_us) => Bound::Us(-reach_us),
            Bound::Number(size) => Bound::Number(-size),
            Bound::Unbounded => after,
        })
    }

    fn frame(&mut self) -> Parsed<Frame> {
        let unit = self.advance().text.to_uppercase();
        let (has_end, start) = (self.eat("BETWEEN"), self.bound(&unit, "PRECEDING")?);
        let end = match has_end {
            true => self.expect("AND").and_then(|()| self.bound(&unit, "FOLLOWING"))?,
            false if unit == "ROWS" => Bound::Rows(0),
            false => Bound::Peers(0),
        };
        let side = |bound| match bound {
            Bound::Unbounded => None,
            Bound::Rows(reach) | Bound::Peers(reach) | Bound::Us(reach) => Some(reach.cmp(&0)),
            Bound::Number(reach) => reach.partial_cmp(&0.0),
        };
        if side(start).zip(side(end)).is_some_and(|(start, end)| start > end) {
            return Err(self.error("this frame ends before it starts; write BETWEEN the earlier end AND the later"));
        }
        Ok(match [start, end] {
            [Bound::Unbounded, Bound::Rows(0)] => Frame::Rows(None),
            [Bound::Rows(rows @ ..=0), Bound::Rows(0)] => Frame::Rows(Some(rows.unsigned_abs())),
            [Bound::Unbounded, Bound::Peers(0)] => Frame::RangeUs(None),
            [Bound::Peers(0), Bound::Peers(0)] => Frame::RangeUs(Some(0)),
            [Bound::Us(reach_us @ ..=0), Bound::Peers(0)] => Frame::RangeUs(Some(-reach_us)),
            bounds => Frame::Between(bounds),
        })
    }
}
