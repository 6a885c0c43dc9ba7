//! Parses a view's query with sqlparser, and finds the tables that it reads.

use super::{Analysis, locality};
use crate::expr::Parsed;
use crate::sql::refuse;
use crate::sql::syntax::Name;
use sqlparser::ast::{Expr, Ident, InTarget, ObjectName, Query, SetExpr, TableFactor, Visit, Visitor};
use sqlparser::dialect::{Dialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Location, Token, Tokenizer};
use std::ops::ControlFlow;

/// sqlparser recurses once for each operator of a chain such as `1 + 1 + …`, with no limit. So a query is analysed
/// only up to this length, on a stack with room for the longest chain.
const MAX_TOKENS: usize = 10_000;
const STACK_BYTES: usize = 128 << 20;

/// `None` if sqlparser cannot parse `text`, which starts at `start` in its script.
pub(super) fn analyse(text: &str, start: usize, is_postgres: bool) -> Parsed<Option<Analysis>> {
    let work = || {
        let dialect: &dyn Dialect = if is_postgres { &PostgreSqlDialect {} } else { &SQLiteDialect {} };
        let Some(query) = parse(text, dialect) else { return Ok(None) };
        let mut tables = Tables::default();
        let _ = query.visit(&mut tables);
        let read = |parts: &Vec<Ident>| {
            let at = start + parts.first().map_or(0, |first| offset(text, first.span.start));
            let [name] = &parts[..] else {
                return refuse(at, "a view reads stored tables and views by their declared names alone");
            };
            Ok(Name { text: name.value.clone(), at })
        };
        let mut reads = tables.read.iter().map(read).collect::<Parsed<Vec<_>>>()?;
        reads.sort_by_key(|name| name.at);
        Ok(Some(Analysis { reads, defined: tables.defined, is_local: locality::holds(&query) }))
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        thread.ok().and_then(|thread| thread.join().ok()).unwrap_or(Ok(None))
    })
}

fn parse(text: &str, dialect: &dyn Dialect) -> Option<Box<Query>> {
    let tokens = Tokenizer::new(dialect, text).tokenize_with_location().ok()?;
    if tokens.iter().filter(|token| !matches!(token.token, Token::Whitespace(_))).count() > MAX_TOKENS {
        return None;
    }
    let mut parser = Parser::new(dialect).with_tokens_with_locations(tokens);
    parser.parse_query().ok().filter(|_| parser.peek_token().token == Token::EOF)
}

/// The byte at a line and a column, which count from 1.
fn offset(text: &str, Location { line, column }: Location) -> usize {
    let start: usize = text.split_inclusive('\n').take(line.saturating_sub(1) as usize).map(str::len).sum();
    start + text[start..].chars().take(column.saturating_sub(1) as usize).map(char::len_utf8).sum::<usize>()
}

#[derive(Default)]
struct Tables {
    /// Each with its schema, if it has one.
    read: Vec<Vec<Ident>>,
    defined: Vec<String>,
}

impl Tables {
    fn add(&mut self, name: &ObjectName) {
        self.read.push(name.0.iter().filter_map(|part| part.as_ident().cloned()).collect());
    }

    /// PostgreSQL's `TABLE name`, which the visitor has no call for.
    fn add_whole_tables(&mut self, body: &SetExpr) {
        match body {
            SetExpr::Table(table) => {
                self.read.push(table.schema_name.iter().chain(&table.table_name).cloned().collect())
            }
            SetExpr::SetOperation { left, right, .. } => {
                [left, right].into_iter().for_each(|it| self.add_whole_tables(it))
            }
            _ => {}
        }
    }
}

impl Visitor for Tables {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        let defined = query.with.iter().flat_map(|with| &with.cte_tables);
        self.defined.extend(defined.map(|table| table.alias.name.value.clone()));
        self.add_whole_tables(&query.body);
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        // With arguments it is a function, such as `json_each(tags)`.
        if let TableFactor::Table { name, args: None, .. } = factor {
            self.add(name);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        if let Expr::In { target: InTarget::Table { name, args: None }, .. } = expr {
            self.add(name);
        }
        ControlFlow::Continue(())
    }
}
