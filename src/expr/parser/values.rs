//! Single values: constants, `CASE`, and the choice among the other kinds.

use super::{Parsed, Parser, literal};
use crate::document::{Datum, Kind, Value};
use crate::expr::{Class, Expr, Function, Op, Path, Question};

/// Words that cannot start a path. Others, such as `from` and `left`, are common field names.
const RESERVED: [&str; 8] = ["and", "or", "as", "then", "when", "else", "is", "select"];

impl Parser<'_> {
    pub(super) fn primary(&mut self) -> Parsed<Expr> {
        let (token, after) = (self.peek(), self.peek_at(1));
        let keyword = if token.class == Class::Word && (after.text != "." || self.sees_spaced_item()) {
            token.text.to_ascii_lowercase()
        } else {
            String::new()
        };
        let constant = match (token.class, keyword.as_str()) {
            (Class::Number, _) => literal(Value::new(Kind::Number, token.text.as_bytes())),
            (Class::Text, _) => literal(Value::text(&token.content())),
            (_, "null") => Expr::Literal(Datum::NULL),
            (_, "true" | "false") => literal(Value::bool(keyword == "true")),
            (_, "current_timestamp" | "localtimestamp" | "current_date") if after.text != "(" => {
                self.advance();
                return self.sugared(&keyword, Vec::new(), token.at);
            }
            (_, "interval") if self.sees_interval() => {
                self.advance();
                return self.interval();
            }
            (_, "timestamp" | "timestamptz" | "date" | "time" | "json") if after.class == Class::Text => {
                self.advance();
                let function = match keyword.as_str() {
                    "time" => "::time",
                    "json" => "json",
                    _ => "timestamp",
                };
                Expr::call(function, vec![Expr::text(&after.content())])
            }
            (_, "timestamp") if self.eat("TIMESTAMP WITH TIME ZONE") => {
                return self.nested(Self::primary).map(|text| Expr::call("timestamp", vec![text]));
            }
            _ if self.sees_constructor() => return self.constructor(),
            (_, "case") => return self.case(),
            (_, "exists") if after.text == "(" => {
                self.advance();
                return self.subquery(Question::Exists, Vec::new());
            }
            _ if self.sees_subquery() => return self.subquery(Question::Value, Vec::new()),
            (_, word) if RESERVED.contains(&word) => return Err(self.expected("a value")),
            (_, "from" | "where" | "having")
                if self.is_script && matches!(after.class, Class::Word | Class::Quoted) =>
            {
                return Err(
                    self.error(format!("expected a value, found {0}; a field of that name is \"{0}\"", token.text))
                );
            }
            (Class::Word, name)
                if after.text == "("
                    && let Some(function) = Function::find(name) =>
            {
                return self.call_across(function);
            }
            (Class::Word, _) if after.text == "(" => return self.call(&keyword),
            (Class::Word | Class::Quoted, _) => return self.path(),
            _ if self.eat("(") => return self.parenthesised(),
            _ if self.sees(".") && after.at == token.at + 1 && matches!(after.class, Class::Word | Class::Quoted) => {
                self.advance();
                return self.path();
            }
            _ if self.sees(".") && after.at == token.at + 1 && after.class == Class::Number => {
                self.advance();
                literal(Value::new(Kind::Number, format!("0.{}", after.text).as_bytes()))
            }
            _ if self.sees(". [") => return self.path(),
            _ if self.sees(".") => Expr::Path(Path::default()),
            _ => return Err(self.expected("a value")),
        };
        self.advance();
        Ok(constant)
    }

    /// Whether `.[` follows the next word after a space, as in `CASE .[0] WHEN`.
    fn sees_spaced_item(&self) -> bool {
        self.peek_at(2).text == "[" && self.peek_at(1).at > self.peek().at + self.peek().text.len()
    }

    /// A value in parentheses, or a tuple.
    fn parenthesised(&mut self) -> Parsed<Expr> {
        let mut inner = self.list(Self::expression)?;
        self.expect(")").map(|()| if inner.len() > 1 { Expr::call("::array", inner) } else { inner.remove(0) })
    }

    fn case(&mut self) -> Parsed<Expr> {
        self.advance();
        let subject = if self.sees("WHEN") { None } else { Some(self.expression()?) };
        let mut arms = Vec::new();
        self.expect("WHEN")?;
        loop {
            let condition = self.expression()?;
            self.expect("THEN")?;
            arms.push(match &subject {
                Some(subject) => Expr::Apply(Op::Equal, vec![self.copy_subject(subject)?, condition]),
                None => condition,
            });
            arms.push(self.expression()?);
            if !self.eat("WHEN") {
                break;
            }
        }
        arms.push(if self.eat("ELSE") { self.expression()? } else { Expr::Literal(Datum::NULL) });
        self.expect("END").map(|()| Expr::Apply(Op::Case, arms))
    }
}
