//! The grammar of expressions.

mod calls;
mod comparisons;
mod constructors;
mod intervals;
mod lambdas;
mod limits;
mod operators;
mod steps;
mod subqueries;
mod types;
mod values;

use super::lexer::{self, Class, SyntaxError, Token};
use super::{Expr, Item, Op, catalog, foreign};
use crate::document::{Datum, Kind, Value};
use limits::Tally;
use std::rc::Rc;

pub type Parsed<T> = Result<T, SyntaxError>;

/// Parses a query, keeps it, and returns its number.
type QueryRule = Rc<dyn Fn(&mut Parser) -> Parsed<usize>>;

/// How much of an option's text an error repeats.
const QUOTED_CHARS: usize = 300;

pub struct Parser<'t> {
    source: &'t str,
    tokens: Vec<Token<'t>>,
    next: usize,
    tally: Tally<'t>,
    /// The names that each open lambda gives, the innermost last.
    variables: Vec<Vec<String>>,
    /// Whether aggregates may be called, and the words that start a clause are no names.
    pub is_script: bool,
    pub query_rule: Option<QueryRule>,
}

impl<'t> Parser<'t> {
    pub fn new(source: &'t str) -> Parsed<Self> {
        let (tokens, tally) = (lexer::tokens(source)?, Tally::new(source));
        Ok(Self { source, tokens, next: 0, tally, variables: Vec::new(), is_script: false, query_rule: None })
    }

    /// Parses the whole of an option's text with `rule`.
    pub fn parse_all<T>(source: &'t str, rule: impl FnOnce(&mut Self) -> Parsed<T>) -> Result<T, String> {
        let parsed = Self::new(source).and_then(|mut parser| {
            let parsed = rule(&mut parser)?;
            if parser.peek().class == Class::End {
                Ok(parsed)
            } else {
                Err(parser.expected("an operator, a comma or the end"))
            }
        });
        parsed.map_err(|error| {
            let (place, cut) = (source[..error.at].chars().count() + 1, source.chars().nth(QUOTED_CHARS).map(|_| "…"));
            format!("{}, at character {place} of: {source:.QUOTED_CHARS$}{}", error.message, cut.unwrap_or_default())
        })
    }

    pub fn peek_at(&self, ahead: usize) -> Token<'t> {
        self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }

    pub fn peek(&self) -> Token<'t> {
        self.peek_at(0)
    }

    pub fn advance(&mut self) -> Token<'t> {
        let token = self.peek();
        self.next = (self.next + 1).min(self.tokens.len() - 1);
        token
    }

    /// Its place among the tokens.
    pub fn mark(&self) -> usize {
        self.next
    }

    pub fn rewind(&mut self, mark: usize) {
        self.next = mark;
    }

    /// Whether these keywords or symbols, set apart by spaces, come next.
    pub fn sees(&self, words: &str) -> bool {
        words.split(' ').enumerate().all(|(ahead, word)| self.peek_at(ahead).text.eq_ignore_ascii_case(word))
    }

    pub fn eat(&mut self, words: &str) -> bool {
        let seen = self.sees(words);
        if seen {
            self.next += words.split(' ').count();
        }
        seen
    }

    pub fn expect(&mut self, words: &str) -> Parsed<()> {
        if self.eat(words) { Ok(()) } else { Err(self.expected(words)) }
    }

    pub fn error(&self, message: impl Into<String>) -> SyntaxError {
        SyntaxError { at: self.peek().at, message: message.into() }
    }

    pub fn expected(&self, what: &str) -> SyntaxError {
        let found = self.peek();
        self.error(format!("expected {what}, found {}", if found.class == Class::End { "the end" } else { found.text }))
    }

    /// A call that the text asks for, refused at `at` if the function does not take these arguments.
    fn checked_call(&self, name: &str, arguments: Vec<Expr>, at: usize) -> Parsed<Expr> {
        let fail = |message| SyntaxError { at, message };
        let function = catalog::find(name).ok_or_else(|| fail(foreign::no_function(name, self.is_script)))?;
        function.check(&arguments).map_err(fail)?;
        Ok(Expr::Apply(Op::Call(function), arguments))
    }

    pub fn name(&mut self) -> Parsed<String> {
        match self.peek().class {
            Class::Word | Class::Quoted => Ok(self.advance().content()),
            _ => Err(self.expected("a name")),
        }
    }

    pub fn list<T>(&mut self, mut rule: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut all = vec![rule(self)?];
        while self.eat(",") {
            self.check_list(all.len() + 1)?;
            all.push(rule(self)?);
        }
        Ok(all)
    }

    /// A list that may be empty or end in a comma, and the symbol that closes it.
    fn list_until<T>(&mut self, end: &str, mut rule: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut all = Vec::new();
        while !self.sees(end) {
            self.check_list(all.len() + 1)?;
            all.push(rule(self)?);
            if !self.eat(",") {
                break;
            }
        }
        self.expect(end).map(|()| all)
    }

    pub fn item(&mut self) -> Parsed<Item> {
        let start = self.peek().at;
        let expr = self.expression()?;
        let last = self.tokens[self.next.saturating_sub(1)];
        let text = self.source[start..last.at + last.text.len()].to_string();
        Ok(Item { expr, alias: if self.eat("AS") { Some(self.name()?) } else { None }, text })
    }

    pub fn expression(&mut self) -> Parsed<Expr> {
        let either =
            |parser: &mut Self| parser.joined("OR", Op::Or, |parser| parser.joined("AND", Op::And, Self::negation));
        let expr = self.nested(either)?;
        if self.tally.height == 0 { self.checked(expr) } else { Ok(expr) }
    }

    fn joined(&mut self, word: &str, op: Op, mut rule: impl FnMut(&mut Self) -> Parsed<Expr>) -> Parsed<Expr> {
        let mut parts = vec![rule(self)?];
        while self.eat(word) {
            parts.push(rule(self)?);
        }
        Ok(if parts.len() > 1 { Expr::Apply(op, parts) } else { parts.remove(0) })
    }

    fn negation(&mut self) -> Parsed<Expr> {
        if self.eat("NOT") { self.nested(Self::negation).map(not) } else { self.comparison() }
    }
}

fn literal(value: Value) -> Expr {
    Expr::Literal(Datum::from(value).into_owned())
}

fn number(spelling: impl ToString) -> Expr {
    literal(Value::new(Kind::Number, spelling.to_string().as_bytes()))
}

fn not(inner: Expr) -> Expr {
    Expr::Apply(Op::Not, vec![inner])
}

fn not_if(is_negated: bool, test: Expr) -> Expr {
    if is_negated { not(test) } else { test }
}

fn arithmetic(symbol: u8, first: Expr, second: Expr) -> Expr {
    Expr::Apply(Op::Arithmetic(symbol), vec![first, second])
}
