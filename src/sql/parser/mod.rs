//! The grammar of statements. Expressions have their own, in `expr`.

mod columns;
mod dialects;
mod from;
mod grouping;
mod join;
mod query;
mod window;
mod writing;

pub use columns::KEY_OPTION;

use crate::error::suggestion;
use crate::expr::{Class, MAX_COUNT, Parsed, Parser};
use crate::message::{self, Wording, message};
use crate::sql::refuse;
use crate::sql::syntax::{Clause, Name, ParsedScript, Query, Statement, ViewText, WithOption};
use columns::ColumnList;
use query::query;
use std::cell::RefCell;
use std::rc::Rc;

/// Words that end what came before them, and so are no alias.
const KEYWORDS: [&str; 28] = [
    "FROM",
    "WHERE",
    "GROUP",
    "HAVING",
    "QUALIFY",
    "WINDOW",
    "EMIT",
    "ORDER",
    "LIMIT",
    "UNION",
    "JOIN",
    "INNER",
    "LEFT",
    "RIGHT",
    "FULL",
    "CROSS",
    "ASOF",
    "SEMI",
    "ANTI",
    "ON",
    "WITHIN",
    "SELECT",
    "CREATE",
    "USING",
    "NATURAL",
    "EXCEPT",
    "INTERSECT",
    "OFFSET",
];

/// SQL that other engines have, and what to write instead.
const UNSUPPORTED: [(&str, &str); 14] = [
    ("WITH RECURSIVE", "a query cannot read its own rows"),
    ("UPDATE", "a script only reads its sources"),
    ("DELETE", "a script only reads its sources"),
    ("DROP", "a declaration lasts only as long as its script"),
    ("ALTER", "a declaration lasts only as long as its script"),
    ("SHOW", "`docjoin patterns FILE` shows what a source has"),
    ("DESCRIBE", "`docjoin patterns FILE` shows what a source has"),
    ("PIVOT (", "write a column for each value, such as SUM(v) FILTER (WHERE k = 'a') AS a"),
    ("UNPIVOT (", "write CROSS JOIN UNNEST([{name: 'a', value: a}, …]) AS item"),
    ("MATCH_RECOGNIZE (", "compare a row with its neighbours by LAG and LEAD"),
    ("POSITIONAL JOIN", "join on ROW_NUMBER() OVER ()"),
    ("TABLESAMPLE", "use LIMIT, or a condition such as id % 100 = 0"),
    ("USING SAMPLE", "use LIMIT, or a condition such as id % 100 = 0"),
    ("COLUMNS (", "list the columns, or write * EXCLUDE (…)"),
];

pub fn script(text: &str, wording: Wording) -> Parsed<ParsedScript> {
    let (mut parser, mut statements) = (Parser::new(text)?, Vec::new());
    let (subqueries, mut settings) = (Rc::new(RefCell::new(Vec::new())), Vec::new());
    let kept = subqueries.clone();
    parser.is_script = true;
    parser.query_rule = Some(Rc::new(move |parser| {
        let query = Rc::new(query(parser)?);
        kept.borrow_mut().push(query);
        Ok(kept.borrow().len() - 1)
    }));
    loop {
        while parser.eat(";") {}
        if parser.peek().class == Class::End {
            return Ok(ParsedScript { statements, subqueries: subqueries.take(), settings });
        }
        if parser.sees("EXPLAIN") {
            return Err(
                parser.error(wording.word(message!("EXPLAIN is not supported here; use ", message::Setting::Explain)))
            );
        }
        if statements.len() + settings.len() == MAX_COUNT {
            return Err(parser.error("the script is past the limit of 10,000 statements"));
        }
        if parser.eat("SET") {
            settings.push(set(&mut parser)?);
        } else if parser.eat("INSERT INTO") {
            writing::insert(&mut parser, &mut statements)?;
        } else {
            statements.push(statement(&mut parser)?);
        }
        if parser.peek().class != Class::End && !parser.sees(";") {
            refuse_unsupported(&parser)?;
            let (word, mut error) = (parser.peek().text, parser.expected("; or the next clause"));
            error.message += &match KEYWORDS.iter().any(|keyword| parser.sees(keyword)) {
                true if parser.sees("SELECT") || parser.sees("CREATE") => "; end the statement before it with ;".into(),
                true => {
                    "; the order is FROM, JOIN, WINDOW, WHERE, GROUP BY, HAVING, QUALIFY, EMIT, ORDER BY, LIMIT".into()
                }
                false => suggestion(word, KEYWORDS),
            };
            return Err(error);
        }
    }
}

fn refuse_unsupported(parser: &Parser) -> Parsed<()> {
    match UNSUPPORTED.iter().find(|entry| parser.sees(entry.0)) {
        Some((words, hint)) => {
            Err(parser.error(format!("{} is not supported here; {hint}", words.trim_end_matches(" ("))))
        }
        None => Ok(()),
    }
}

fn name(parser: &mut Parser) -> Parsed<Name> {
    Ok(Name { at: parser.peek().at, text: parser.name()? })
}

fn clause(parser: &mut Parser) -> Parsed<Clause> {
    let at = parser.peek().at;
    Ok((parser.expression()?, at))
}

fn optional<T>(parser: &mut Parser, words: &str, rule: impl FnOnce(&mut Parser) -> Parsed<T>) -> Parsed<Option<T>> {
    parser.eat(words).then(|| rule(parser)).transpose()
}

fn in_parentheses<T>(parser: &mut Parser, rule: impl FnOnce(&mut Parser) -> Parsed<T>) -> Parsed<T> {
    parser.expect("(")?;
    let inner = parser.nested(rule)?;
    refuse_unsupported(parser)?;
    parser.expect(")").map(|()| inner)
}

/// A query in parentheses, where the grammar starts again.
fn inner_query(parser: &mut Parser) -> Parsed<Query> {
    in_parentheses(parser, query)
}

fn duration_us(parser: &mut Parser) -> Parsed<i64> {
    parser.eat("INTERVAL");
    parser.duration_us()
}

fn text(parser: &mut Parser) -> Parsed<Name> {
    match parser.peek().class {
        Class::Text => Ok(Name { at: parser.peek().at, text: parser.advance().content() }),
        _ => Err(parser.expected("text in 'single quotes'")),
    }
}

fn statement(parser: &mut Parser) -> Parsed<Statement> {
    let statement_at = parser.peek().at;
    if parser.eat("COPY") {
        return writing::copy(parser);
    } else if !parser.eat("CREATE") {
        return query(parser).map(Statement::Query);
    } else if parser.eat("MATERIALIZED VIEW") {
        return view(parser, statement_at);
    }
    // A declaration lasts only as long as its script, so these change nothing.
    for words in ["OR REPLACE", "TEMPORARY", "TEMP", "SOURCE"] {
        parser.eat(words);
    }
    let (is_table, is_view) = (parser.sees("TABLE"), parser.sees("VIEW"));
    if !["STREAM", "TABLE", "VIEW"].iter().any(|word| parser.eat(word)) {
        return Err(parser.expected("STREAM, TABLE or VIEW"));
    }
    parser.eat("IF NOT EXISTS");
    let declared = name(parser)?;
    if is_view {
        return query::named(parser).map(|query| Statement::Derived { name: declared, settings: Vec::new(), query });
    }
    let list = if parser.sees("(") { in_parentheses(parser, ColumnList::parse)? } else { ColumnList::default() };
    let (settings_at, mut settings) = (parser.peek().at, settings(parser)?);
    let settings_span = settings_at..parser.peek().at;
    match (parser.eat("AS"), list.at) {
        (false, _) => list.of_source(declared, is_table, settings),
        (true, _) if is_table => {
            let mut query = query(parser)?;
            list.apply(&mut query, &mut settings)?;
            Ok(Statement::Stored { name: declared, settings, settings_span, query })
        }
        (true, Some(at)) => refuse(at, "a column list is for a source or a stored table; in a SELECT, use CAST and AS"),
        (true, None) => Ok(Statement::Derived { name: declared, settings, query: query(parser)? }),
    }
}

fn view(parser: &mut Parser, statement_at: usize) -> Parsed<Statement> {
    parser.eat("IF NOT EXISTS");
    let (name, settings) = (name(parser)?, settings(parser)?);
    parser.expect("AS")?;
    if !parser.sees("SELECT") && !parser.sees("WITH") {
        return Err(parser.expected("SELECT"));
    }
    let mut span = parser.peek().at..0;
    while parser.peek().class != Class::End && !parser.sees(";") && !parser.sees("CREATE") {
        let token = parser.advance();
        span.end = token.at + token.text.len();
    }
    Ok(Statement::View { name, settings, query: ViewText { statement_at, span } })
}

fn settings(parser: &mut Parser) -> Parsed<Vec<WithOption>> {
    optional(parser, "WITH", |parser| in_parentheses(parser, |parser| parser.list(setting)))
        .map(Option::unwrap_or_default)
}

fn option_name(parser: &mut Parser) -> Parsed<Name> {
    if parser.peek().class == Class::Text { text(parser) } else { name(parser) }
}

fn setting(parser: &mut Parser) -> Parsed<WithOption> {
    let name = option_name(parser)?;
    if !parser.eat(":=") {
        parser.expect("=")?;
    }
    values(parser, name)
}

/// One value, or several in brackets.
fn values(parser: &mut Parser, name: Name) -> Parsed<WithOption> {
    if parser.eat("[") {
        let mut more = parser.list(text)?;
        return parser.expect("]").map(|()| WithOption { name, value: more.remove(0), more });
    }
    let (value, after) = (parser.peek(), parser.peek_at(1));
    if !matches!(value.class, Class::Text | Class::Word | Class::Number)
        || (value.class != Class::Text && !matches!(after.text, "," | ")" | ";" | ""))
    {
        return Err(parser.error("a value goes in 'single quotes'"));
    }
    Ok(WithOption { name, value: Name { text: parser.advance().content(), at: value.at }, more: Vec::new() })
}

/// What follows `SET`.
fn set(parser: &mut Parser) -> Parsed<WithOption> {
    let at = parser.peek().at;
    if parser.eat("TIME ZONE") {
        return values(parser, Name { text: "timezone".into(), at });
    }
    let name = option_name(parser)?;
    if !parser.eat("TO") {
        parser.expect("=")?;
    }
    values(parser, name)
}
