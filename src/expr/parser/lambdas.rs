//! Lambdas, and the comprehensions that stand for them.

use super::{Parsed, Parser};
use crate::expr::{Class, Expr, Op, SyntaxError};

impl Parser<'_> {
    /// Takes the next name, if an open lambda gives it.
    pub(super) fn variable(&mut self) -> Option<Expr> {
        let name = self.variables.last().map(|_| self.peek().content())?;
        let places = self.variables.iter().rev().map(|names| names.iter().position(|known| *known == name));
        let (depth, place) = places.enumerate().find_map(|(depth, place)| Some((depth, place?)))?;
        self.advance();
        Some(Expr::variable(depth, place))
    }

    /// `x -> …`, `(x, i) => …` or `lambda x, i: …`.
    pub(super) fn lambda(&mut self) -> Parsed<Expr> {
        let has_word = self.peek_at(1).class != Class::Symbol && self.eat("lambda");
        let has_parentheses = !has_word && self.eat("(");
        let names = if has_word || has_parentheses { self.list(Self::name)? } else { vec![self.name()?] };
        if names.len() > 2 {
            return Err(self.error("a lambda takes one or two variables"));
        }
        if has_parentheses {
            self.expect(")")?;
        }
        if !(if has_word { self.eat(":") } else { self.eat("->") || self.eat("=>") }) {
            return Err(self.expected("a lambda, such as x -> x + 1"));
        }
        self.with_variables(names)
    }

    /// An expression that may use these names.
    fn with_variables(&mut self, names: Vec<String>) -> Parsed<Expr> {
        let at = self.peek().at;
        self.variables.push(names);
        let body = self.in_brackets(Self::expression);
        self.variables.pop();
        match body? {
            body if is_unbindable(&body) => {
                let message =
                    "a lambda can hold no subquery, nor an aggregate of its variable; list_sum adds up a list";
                Err(SyntaxError { at, message: message.into() })
            }
            body => Ok(body),
        }
    }

    /// After a `[`: the names that a `FOR` gives before the first item ends.
    pub(super) fn comprehension_names(&self) -> Option<Vec<String>> {
        let mut depth = 0usize;
        for (at, token) in self.tokens.iter().enumerate().skip(self.next) {
            match token.text {
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" => depth = depth.checked_sub(1)?,
                "," if depth == 0 => return None,
                word if depth == 0 && at > self.next && word.eq_ignore_ascii_case("FOR") => {
                    let after =
                        self.tokens[at + 1..].iter().take(3).take_while(|it| !it.text.eq_ignore_ascii_case("IN"));
                    let names: Vec<_> = after.step_by(2).take_while(|it| it.class != Class::Symbol).collect();
                    if !names.is_empty() && self.tokens[at - 1].text != "." {
                        return Some(names.into_iter().map(|name| name.content()).collect());
                    }
                }
                _ => {}
            }
        }
        None
    }

    /// `f(x) FOR x IN list [IF condition]]`.
    pub(super) fn comprehension(&mut self, names: Vec<String>) -> Parsed<Expr> {
        let item = self.with_variables(names.clone())?;
        self.expect("FOR").and_then(|()| self.list(Self::name)).and_then(|_| self.expect("IN"))?;
        let mut arguments = vec![self.expression()?];
        let condition = self.eat("IF").then(|| self.with_variables(names)).transpose()?;
        let name = if condition.is_some() { "::comprehension" } else { "list_transform" };
        arguments.extend([item].into_iter().chain(condition));
        self.expect("]").map(|()| Expr::call(name, arguments))
    }
}

/// Whether a part of a lambda's body would be worked out by another operator, where no variable has a value.
fn is_unbindable(expr: &Expr) -> bool {
    match expr {
        Expr::Across(call) => call.parts().any(Expr::has_free_variable),
        Expr::Apply(Op::Subquery(..), _) => true,
        other => other.parts().iter().any(is_unbindable),
    }
}
