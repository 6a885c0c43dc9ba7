//! The grammar of `INSERT INTO` and `COPY`, which are other ways to give a query a sink.

use super::from::source;
use super::query::query;
use super::{in_parentheses, name, option_name, text, values};
use crate::expr::{Parsed, Parser};
use crate::sql::refuse;
use crate::sql::syntax::{Combination, Name, Query, SelectQuery, SetOperation, Statement, WithOption};

/// What follows `INSERT INTO`. The table becomes a sink, and a stream gets the query's rows too.
pub(super) fn insert(parser: &mut Parser, statements: &mut Vec<Statement>) -> Parsed<()> {
    let (target, inserted) = (name(parser)?, query(parser)?);
    let is_target = |statement: &Statement| matches!(statement, Statement::Source { name, .. } | Statement::Derived { name, .. } if name.text.eq_ignore_ascii_case(&target.text));
    let statement = match statements.iter().position(is_target).map(|at| statements.remove(at)) {
        Some(Statement::Source { name, columns, mut settings, .. }) if !settings.is_empty() => {
            settings.retain(|option| option.is("source") || option.is("format"));
            settings
                .iter_mut()
                .filter(|option| option.is("source"))
                .for_each(|option| option.name.text = "sink".into());
            let query = inserted.with_columns(columns.into_iter().map(|column| column.0).collect());
            Statement::Derived { name, settings, query }
        }
        Some(Statement::Derived { name, settings, query }) => {
            let all = Combination { operation: SetOperation::Union, keeps_repeats: true, is_by_name: false };
            let is_open = query.order.is_empty() && query.limit.is_none() && query.offset == 0;
            let mut query = if is_open { query } else { Query::of(query.into_select()) };
            query.others.push((all, inserted.into_select()));
            Statement::Derived { name, settings, query }
        }
        _ => {
            let why = "INSERT INTO needs a stream, or a table with a file or an address, that is declared before it";
            return refuse(target.at, format!("{why}; for a list of rows, write CREATE VIEW name (a, b) AS VALUES …"));
        }
    };
    statements.push(statement);
    Ok(())
}

/// What follows `COPY`: `(query) TO 'file' [(FORMAT csv)]`.
pub(super) fn copy(parser: &mut Parser) -> Parsed<Statement> {
    let query = Query::of(SelectQuery::all_of(source(parser)?, parser.peek().at));
    let file = parser.expect("TO").and_then(|()| text(parser))?;
    let mut settings = vec![WithOption::new("sink", &file.text, file.at)];
    parser.eat("WITH");
    if parser.sees("(") {
        let option = |parser: &mut Parser| match option_name(parser)? {
            name if name.text.eq_ignore_ascii_case("header") => Ok(parser.eat("TRUE")).map(|_| None),
            name => values(parser, name).map(Some),
        };
        settings.extend(in_parentheses(parser, |parser| parser.list(option))?.into_iter().flatten());
    }
    Ok(Statement::Derived { name: Name { text: format!("'{}'", file.text), ..file }, settings, query })
}
