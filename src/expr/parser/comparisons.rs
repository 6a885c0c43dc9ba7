//! Comparisons, and the other tests that stand after a value.

use super::{Parsed, Parser, literal, not, not_if, number};
use crate::document::{Kind, Sense, Value, order, time};
use crate::expr::{Class, Expr, Op};
use std::cmp::Ordering;

impl Parser<'_> {
    pub(super) fn comparison(&mut self) -> Parsed<Expr> {
        let subject = self.sum()?;
        match self.quantified(&subject)? {
            Some(test) => Ok(test),
            None if self.eat("IS") => self.after_is(subject),
            None if self.eat("ISNULL") => Ok(Expr::Apply(Op::IsNull, vec![subject])),
            None if self.eat("NOTNULL") || self.eat("NOT NULL") => Ok(not(Expr::Apply(Op::IsNull, vec![subject]))),
            None => self.test(subject),
        }
    }

    fn after_is(&mut self, subject: Expr) -> Parsed<Expr> {
        let is_negated = self.eat("NOT");
        let test = if self.eat("NULL") || self.eat("UNKNOWN") {
            Expr::Apply(Op::IsNull, vec![subject])
        } else if self.eat("DISTINCT FROM") {
            return Ok(not_if(!is_negated, Expr::call("::same", vec![subject, self.sum()?])));
        } else if self.eat("JSON") {
            Expr::call("json_valid", vec![subject])
        } else if self.sees("TRUE") || self.sees("FALSE") {
            let equal = Expr::Apply(Op::Equal, vec![subject, self.primary()?]);
            Expr::call("coalesce", vec![equal, literal(Value::bool(false))])
        } else {
            return Err(self.expected("NULL, TRUE, FALSE or DISTINCT FROM"));
        };
        Ok(not_if(is_negated, test))
    }

    fn test(&mut self, subject: Expr) -> Parsed<Expr> {
        let has_not = self.eat("NOT");
        let word = self.peek().text.to_ascii_uppercase();
        let is_negated = has_not || word == "<>" || word.starts_with('!');
        // `SELECT a regexp FROM` gives an alias.
        let has_pattern = self.peek_at(1).text == "("
            || (matches!(self.peek_at(1).class, Class::Text | Class::Word | Class::Quoted)
                && !self.peek_at(1).text.eq_ignore_ascii_case("FROM"));
        let op = match word.as_str() {
            "=" | "==" | "<>" | "!=" | "IN" => Op::Equal,
            "<" | "<=" => Op::Compare(Ordering::Less, word.len() > 1),
            ">" | ">=" => Op::Compare(Ordering::Greater, word.len() > 1),
            "BETWEEN" => Op::Between,
            "LIKE" | "ILIKE" => Op::Like(word == "ILIKE"),
            "~" | "!~" | "~*" | "!~*" => return Ok(not_if(is_negated, self.pattern_test(subject)?)),
            "REGEXP" | "RLIKE" | "SIMILAR" if has_pattern => {
                return Ok(not_if(is_negated, self.pattern_test(subject)?));
            }
            _ if has_not => return Err(self.expected("IN, BETWEEN or LIKE")),
            _ => return Ok(subject),
        };
        self.advance();
        let mut arguments = vec![subject];
        if word != "IN" {
            if matches!(op, Op::Equal | Op::Compare(..)) && ["ANY (", "SOME (", "ALL ("].iter().any(|it| self.sees(it))
            {
                return self.with_items(op, is_negated, arguments);
            }
            arguments.push(self.sum()?);
        } else if self.eat("(") {
            // This list may have any length.
            while arguments.len() == 1 || self.eat(",") {
                arguments.push(self.expression()?);
            }
            self.expect(")")?;
        } else {
            arguments.insert(0, self.sum()?);
            return Ok(not_if(is_negated, Expr::call("contains", arguments)));
        }
        if op == Op::Between {
            self.expect("AND")?;
            arguments.push(self.sum()?);
        } else if matches!(op, Op::Like(_)) && self.eat("ESCAPE") {
            arguments.push(self.primary()?);
        }
        if matches!(self.peek().text, "=" | "==" | "<>" | "!=" | "<" | "<=" | ">" | ">=") {
            return Err(self.error("one comparison cannot follow another; join conditions with AND or OR"));
        }
        Ok(not_if(is_negated, compared(op, arguments)))
    }

    fn pattern_test(&mut self, subject: Expr) -> Parsed<Expr> {
        let is_whole = self.eat("SIMILAR TO");
        let ignores_case = !is_whole && self.advance().text.ends_with('*');
        let at = self.peek().at;
        let arguments = [subject, self.sum()?].into_iter().chain(ignores_case.then(|| Expr::text("i"))).collect();
        self.checked_call(if is_whole { "regexp_full_match" } else { "regexp_matches" }, arguments, at)
    }

    /// `ANY (list)` or `ALL (list)`. A comparison with an array holds for any item, and what holds for all fails for none.
    fn with_items(&mut self, op: Op, is_negated: bool, mut arguments: Vec<Expr>) -> Parsed<Expr> {
        let is_all = self.sees("ALL");
        let op = match op {
            Op::Compare(order, or_equal) if is_all => Op::Compare(order.reverse(), !or_equal),
            Op::Equal if is_all != is_negated => {
                return Err(self.error("an array takes = ANY or <> ALL; for other tests of its items, use list_filter"));
            }
            _ => op,
        };
        self.advance();
        arguments.push(self.primary()?);
        Ok(not_if(is_all, Expr::Apply(op, arguments)))
    }
}

/// Beside a constructor, arrays are compared item by item, and not by any item.
fn compared(op: Op, mut arguments: Vec<Expr>) -> Expr {
    let is_whole = arguments.iter().any(|argument| argument.as_call("::array").is_some());
    match (op, &arguments[..]) {
        // Taken apart, each pair can be a join's key.
        (Op::Equal, [first, second])
            if let (Some(first), Some(second)) = (first.as_call("::array"), second.as_call("::array"))
                && first.len() == second.len() =>
        {
            let pairs = first.iter().zip(second).map(|(a, b)| Expr::call("::same", vec![a.clone(), b.clone()]));
            Expr::all(pairs.collect()).unwrap_or(literal(Value::bool(true)))
        }
        (Op::Equal, _) if is_whole => Expr::call("::among", arguments),
        (Op::Compare(..), _) if is_whole => Expr::Apply(op, vec![Expr::call("::compare", arguments), number(0)]),
        (Op::Compare(..) | Op::Between, _) => {
            arguments.iter_mut().for_each(compare_by_letters);
            Expr::Apply(op, arguments)
        }
        _ => Expr::Apply(op, arguments),
    }
}

/// Quoted text that spells no number or time asks for the order of letters, as in `name < 'M'`.
fn compare_by_letters(operand: &mut Expr) {
    if let Expr::Literal(text) = operand
        && text.value().kind == Kind::Text
        && order::Class::of(text.value(), &time::UTC) == order::Class::Text
    {
        *text = Sense::Text.given_to(text.value());
    }
}
