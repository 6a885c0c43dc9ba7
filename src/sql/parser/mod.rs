//! The grammar of statements. Expressions have their own, in `expr`.

mod columns;
mod query;

pub use columns::KEY_OPTION;

use crate::error::suggestion;
use crate::expr::{Class, MAX_COUNT, Parsed, Parser};
use crate::message::{self, Wording, message};
use crate::sql::refuse;
use crate::sql::syntax::{Clause, Name, Statement, ViewText, WithOption};
use columns::ColumnList;
use query::query;

/// Words that end what came before them, and so are no alias.
const KEYWORDS: [&str; 23] = [
    "FROM", "WHERE", "GROUP", "HAVING", "QUALIFY", "WINDOW", "EMIT", "ORDER", "LIMIT", "UNION", "JOIN", "INNER",
    "LEFT", "RIGHT", "FULL", "CROSS", "ASOF", "SEMI", "ANTI", "ON", "WITHIN", "SELECT", "CREATE",
];

/// SQL that other engines have, and what to write instead.
const UNSUPPORTED: [(&str, &str); 26] = [
    ("WITH", "name a query with CREATE STREAM name AS SELECT …"),
    ("INSERT", "merge streams with UNION ALL, and write one with CREATE STREAM name WITH (sink = '…') AS SELECT …"),
    ("UPDATE", "a script only reads its sources"),
    ("DELETE", "a script only reads its sources"),
    ("DROP", "a declaration lasts only as long as its script"),
    ("ALTER", "a declaration lasts only as long as its script"),
    ("OR REPLACE", "a declaration lasts only as long as its script"),
    ("IF NOT EXISTS", "a declaration lasts only as long as its script"),
    ("SHOW", "`docjoin patterns FILE` shows what a source has"),
    ("DESCRIBE", "`docjoin patterns FILE` shows what a source has"),
    ("EXCLUDE (", "list the columns to keep"),
    ("REPLACE (", "list the columns"),
    ("SET", "give options in WITH (…) or as flags"),
    ("DISTINCT", "use GROUP BY, or the source's dedup_key"),
    ("USING", "write ON a.key = b.key"),
    ("NATURAL", "write JOIN … ON a.key = b.key"),
    ("LATERAL", "write CROSS JOIN UNNEST(path) AS item"),
    ("GRACE PERIOD", "give the source a lateness, as in WITH (lateness = '5s')"),
    ("RETENTION", "a window is forgotten once it is written"),
    ("PARTITION BY", "rows need no partitioning to be joined or grouped"),
    ("EXCEPT", "use ANTI JOIN"),
    ("INTERSECT", "use SEMI JOIN"),
    ("OFFSET", "use QUALIFY ROW_NUMBER() OVER () > n"),
    ("FETCH", "use LIMIT"),
    ("ROLLUP", "write a query for each level, with UNION ALL"),
    ("GROUPING SETS", "write a query for each set, with UNION ALL"),
];

pub fn script(text: &str, wording: Wording) -> Parsed<Vec<Statement>> {
    let (mut parser, mut statements) = (Parser::new(text)?, Vec::new());
    parser.is_script = true;
    loop {
        while parser.eat(";") {}
        if parser.peek().class == Class::End {
            return Ok(statements);
        }
        if parser.sees("EXPLAIN") {
            return Err(
                parser.error(wording.word(message!("EXPLAIN is not supported here; use ", message::Setting::Explain)))
            );
        }
        if statements.len() == MAX_COUNT {
            return Err(parser.error("the script is past the limit of 10,000 statements"));
        }
        statements.push(statement(&mut parser)?);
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

fn statement(parser: &mut Parser) -> Parsed<Statement> {
    let statement_at = parser.peek().at;
    if !parser.eat("CREATE") {
        return query(parser).map(Statement::Query);
    }
    let is_table = parser.sees("TABLE");
    if parser.eat("MATERIALIZED VIEW") {
        return view(parser, statement_at);
    }
    if parser.sees("VIEW") {
        return Err(
            parser.error("plain views are not supported; write CREATE STREAM … AS, or CREATE MATERIALIZED VIEW")
        );
    }
    if !parser.eat("STREAM") && !parser.eat("TABLE") {
        refuse_unsupported(parser)?;
        return Err(parser.expected("STREAM or TABLE"));
    }
    if parser.sees("IF NOT") {
        refuse_unsupported(parser)?;
    }
    let declared = name(parser)?;
    let list = if parser.sees("(") { in_parentheses(parser, ColumnList::parse)? } else { ColumnList::default() };
    let (settings_at, mut settings) = (parser.peek().at, settings(parser)?);
    let settings_span = settings_at..parser.peek().at;
    match (parser.eat("AS"), list.at) {
        (false, _) => Ok(Statement::Source { name: declared, is_table, columns: list.of_source()?, settings }),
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
    if parser.sees("IF NOT") {
        refuse_unsupported(parser)?;
    }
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

fn setting(parser: &mut Parser) -> Parsed<WithOption> {
    let name = name(parser)?;
    parser.expect("=")?;
    let (value, after) = (parser.peek(), parser.peek_at(1));
    if !matches!(value.class, Class::Text | Class::Word | Class::Number)
        || (value.class != Class::Text && !matches!(after.text, "," | ")"))
    {
        return Err(parser.error("a value goes in 'single quotes'"));
    }
    Ok(WithOption { name, value: Name { text: parser.advance().content(), at: value.at } })
}
