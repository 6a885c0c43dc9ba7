//! The grammar of expressions.

mod limits;

use super::lexer::{self, Class, SyntaxError, Token};
use super::subquery::{QueryRule, Question};
use super::{At, Expr, Function, Item, Op, Path, PathStep, foreign, functions};
use crate::document::{Datum, Kind, Sense, Value, order, time, units};
use limits::Tally;
use std::cmp::Ordering;

pub type Parsed<T> = Result<T, SyntaxError>;

/// How much of an option's text an error repeats.
const QUOTED_CHARS: usize = 300;
/// Words that cannot start a path. Others, such as `from` and `left`, are common field names.
const RESERVED: [&str; 8] = ["and", "or", "as", "then", "when", "else", "is", "select"];

pub struct Parser<'t> {
    source: &'t str,
    tokens: Vec<Token<'t>>,
    next: usize,
    tally: Tally<'t>,
    /// Whether aggregates may be called, and the words that start a clause are no names.
    pub is_script: bool,
    pub query_rule: Option<QueryRule>,
}

impl<'t> Parser<'t> {
    pub fn new(source: &'t str) -> Parsed<Self> {
        let (tokens, tally) = (lexer::tokens(source)?, Tally::new(source));
        Ok(Self { source, tokens, next: 0, tally, is_script: false, query_rule: None })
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

    fn comparison(&mut self) -> Parsed<Expr> {
        let mut arguments = vec![self.sum()?];
        if let Some(test) = self.quantified(&arguments[0])? {
            return Ok(test);
        }
        if self.eat("IS") {
            let negated = self.eat("NOT");
            let test = if self.eat("NULL") {
                Expr::Apply(Op::IsNull, arguments)
            } else if self.sees("TRUE") || self.sees("FALSE") {
                arguments.push(self.primary()?);
                Expr::call("coalesce", vec![Expr::Apply(Op::Equal, arguments), literal(Value::bool(false))])
            } else {
                return Err(self.expected("NULL, TRUE or FALSE"));
            };
            return Ok(if negated { not(test) } else { test });
        }
        let negated = self.eat("NOT") || self.sees("<>") || self.sees("!=");
        let op = match self.peek().text.to_ascii_uppercase().as_str() {
            "=" | "==" | "<>" | "!=" | "IN" => Op::Equal,
            symbol @ ("<" | "<=") => Op::Compare(Ordering::Less, symbol.len() > 1),
            symbol @ (">" | ">=") => Op::Compare(Ordering::Greater, symbol.len() > 1),
            "BETWEEN" => Op::Between,
            word @ ("LIKE" | "ILIKE") => Op::Like(word == "ILIKE"),
            _ if negated => return Err(self.expected("IN, BETWEEN or LIKE")),
            _ => return Ok(arguments.remove(0)),
        };
        if self.advance().text.eq_ignore_ascii_case("IN") {
            self.expect("(")?;
            // This list may have any length.
            while arguments.len() == 1 || self.eat(",") {
                arguments.push(self.expression()?);
            }
            self.expect(")")?;
        } else {
            arguments.push(self.sum()?);
        }
        if op == Op::Between {
            self.expect("AND")?;
            arguments.push(self.sum()?);
        } else if matches!(op, Op::Like(_)) && self.eat("ESCAPE") {
            arguments.push(self.primary()?);
        }
        if matches!(op, Op::Compare(..) | Op::Between) {
            arguments.iter_mut().for_each(compare_by_letters);
        }
        Ok(if negated { not(Expr::Apply(op, arguments)) } else { Expr::Apply(op, arguments) })
    }

    fn sum(&mut self) -> Parsed<Expr> {
        self.chain(&["||"], |parser| parser.chain(&["+", "-"], |parser| parser.chain(&["*", "/", "%"], Self::signed)))
    }

    fn chain(&mut self, symbols: &[&str], rule: impl Fn(&mut Self) -> Parsed<Expr>) -> Parsed<Expr> {
        let height = self.tally.height;
        let mut chain = rule(self)?;
        while let Some(&symbol) = symbols.iter().find(|symbol| self.eat(symbol)) {
            self.deepen()?;
            // An interval is seconds, so what it is added to must be read as a time, whatever its unit.
            if matches!(symbol, "+" | "-") && self.sees_interval() {
                chain = Expr::call("timestamp", vec![chain]);
            }
            let pair = vec![chain, rule(self)?];
            chain = if symbol == "||" {
                Expr::call("||", pair)
            } else {
                Expr::Apply(Op::Arithmetic(symbol.as_bytes()[0]), pair)
            };
        }
        // The first operand has been pushed down by every operator after it.
        if std::mem::replace(&mut self.tally.height, height) > height { self.checked(chain) } else { Ok(chain) }
    }

    fn signed(&mut self) -> Parsed<Expr> {
        if self.sees("-") && self.peek_at(1).class == Class::Number {
            self.advance();
            return Ok(literal(Value::new(Kind::Number, format!("-{}", self.advance().text).as_bytes())));
        }
        if self.sees("-") || self.sees("+") {
            let op = Op::Arithmetic(self.advance().text.as_bytes()[0]);
            return Ok(Expr::Apply(op, vec![Expr::Literal(Datum::int(0)), self.nested(Self::signed)?]));
        }
        let value = self.primary()?;
        self.casts(value)
    }

    fn casts(&mut self, value: Expr) -> Parsed<Expr> {
        if !self.eat("::") {
            return Ok(value);
        }
        let value = self.cast(value)?;
        if self.sees("::") { self.nested(|parser| parser.casts(value)) } else { self.checked(value) }
    }

    fn sees_interval(&self) -> bool {
        self.sees("INTERVAL") && matches!(self.peek_at(1).class, Class::Text | Class::Number)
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

    fn primary(&mut self) -> Parsed<Expr> {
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
            (_, "current_timestamp") => Expr::call("now", Vec::new()),
            (_, "interval") if self.sees_interval() => {
                self.advance();
                let seconds = (self.duration_us()? as f64 / 1e6).to_string();
                return Ok(literal(Value::new(Kind::Number, seconds.as_bytes())));
            }
            (_, "timestamp" | "date") if after.class == Class::Text => {
                self.advance();
                Expr::call("timestamp", vec![literal(Value::text(&after.content()))])
            }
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
            _ if self.eat("(") => {
                let inner = self.expression()?;
                return self.expect(")").map(|()| inner);
            }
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

    fn path(&mut self) -> Parsed<Expr> {
        let at = At(self.peek().at);
        let mut steps = if self.sees(".") { Vec::new() } else { vec![PathStep::Name(self.name()?)] };
        loop {
            if self.sees(". [") {
                self.advance();
                // `.['a b']` is a name like any other.
                steps.extend((self.peek_at(1).class != Class::Text).then_some(PathStep::Itself));
            } else if self.sees(".") && self.peek_at(1).text != "*" {
                self.advance();
                steps.push(PathStep::Name(self.name()?));
            } else if self.eat("[") {
                steps.push(self.bracketed()?);
                self.expect("]")?;
            } else {
                self.count_path(&self.source[at.0..self.peek().at], &steps)?;
                return Ok(Expr::Path(Path { at, ..Path::new(steps) }));
            }
        }
    }

    /// What stands between a path's brackets: a quoted name, an index or a condition.
    pub(super) fn bracketed(&mut self) -> Parsed<PathStep> {
        let (at, is_script) = (self.peek().at, std::mem::take(&mut self.is_script));
        let inner = self.in_brackets(Self::expression)?;
        self.is_script = is_script;
        match inner {
            Expr::Literal(name) if name.value().kind == Kind::Text => Ok(PathStep::Name(name.value().as_str().into())),
            Expr::Literal(index) => match index.value().as_str().parse() {
                Ok(index) => Ok(PathStep::Index(index)),
                Err(_) => Err(SyntaxError { at, message: "an index is a whole number, from zero".into() }),
            },
            other => Ok(PathStep::of_expression(other)),
        }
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

    /// Reads a type's name, and casts `value` to it.
    pub fn cast(&mut self, value: Expr) -> Parsed<Expr> {
        let function = match self.peek().text.to_ascii_uppercase().as_str() {
            "INT" | "INTEGER" | "BIGINT" | "SMALLINT" => "::integer",
            "DOUBLE" | "FLOAT" | "REAL" => "::double",
            "DECIMAL" | "NUMERIC" | "NUMBER" => "::decimal",
            "TEXT" | "VARCHAR" | "STRING" => "::text",
            "BOOLEAN" | "BOOL" => "::boolean",
            "TIMESTAMP" | "DATETIME" => "timestamp",
            "DATE" => "date",
            _ => return Err(self.expected("a type: INTEGER, DOUBLE, DECIMAL, TEXT, BOOLEAN, TIMESTAMP or DATE")),
        };
        self.advance();
        self.eat("PRECISION");
        match self.sees("(") {
            false => Ok(Expr::call(function, vec![value])),
            true if function == "::decimal" => {
                Ok(Expr::call(function, [value].into_iter().chain(self.decimal_size()?).collect()))
            }
            true => Err(self.error("only DECIMAL takes a size; use round() or substr()")),
        }
    }

    /// `(precision)` or `(precision, scale)`.
    fn decimal_size(&mut self) -> Parsed<[Expr; 2]> {
        const MAX_PRECISION: u64 = 38;
        let at = self.advance().at;
        let (precision, scale) = (self.whole_number()?, if self.eat(",") { self.whole_number()? } else { 0 });
        if !(scale.max(1)..=MAX_PRECISION).contains(&precision) {
            let message = format!(
                "in DECIMAL(p, s), p counts all digits, from 1 to {MAX_PRECISION}, and s those after the point"
            );
            return Err(SyntaxError { at, message });
        }
        self.expect(")").map(|()| [precision, scale].map(|size| Expr::Literal(Datum::int(size as i64))))
    }

    fn call(&mut self, name: &str) -> Parsed<Expr> {
        let at = self.advance().at;
        self.advance();
        let fail = |message| SyntaxError { at, message };
        let call = if matches!(name, "cast" | "try_cast") {
            let value = self.expression()?;
            self.expect("AS")?;
            self.cast(value)?
        } else {
            let name = if name == "extract" {
                self.name().and_then(|part| self.expect("FROM").map(|()| part))?
            } else {
                name.into()
            };
            let function = functions::find(&name.to_ascii_lowercase());
            let function = function.ok_or_else(|| fail(foreign::no_function(&name, self.is_script)))?;
            let arguments = if self.sees(")") { Vec::new() } else { self.list(Self::expression)? };
            function.check(&arguments).map_err(fail)?;
            Expr::Apply(Op::Call(function), arguments)
        };
        self.expect(")").map(|()| call)
    }
}

fn literal(value: Value) -> Expr {
    Expr::Literal(Datum::from(value).into_owned())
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

fn not(inner: Expr) -> Expr {
    Expr::Apply(Op::Not, vec![inner])
}
