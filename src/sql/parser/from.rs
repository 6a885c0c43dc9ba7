//! The grammar of what a query reads: names, files, subqueries, lists of rows and table functions.

use super::{KEYWORDS, UNSUPPORTED, clause, dialects, in_parentheses, inner_query, name, setting, values, window};
use crate::expr::{Class, Expr, Item, Op, Parsed, Parser, Path, PathStep, Selected};
use crate::sql::refuse;
use crate::sql::syntax::{Joined, Name, Origin, Query, SelectQuery, Source, Unnesting, WithOption};

/// Each with the format that it reads.
const READERS: [(&str, &str); 7] = [
    ("read_csv", "csv"),
    ("read_csv_auto", "csv"),
    ("read_json", "json"),
    ("read_json_auto", "json"),
    ("read_ndjson", "json"),
    ("read_ndjson_auto", "json"),
    ("read_xml", "xml"),
];

pub(super) fn alias(parser: &mut Parser) -> Parsed<Option<Name>> {
    /// These may be names too, unless the rest of their clause follows.
    const CLAUSES: [&str; 10] = [
        "NEAREST BY",
        "TRACK BY",
        "ONCE (",
        "FOR SYSTEM_TIME",
        "GRACE PERIOD",
        "PARTITION BY",
        "FETCH FIRST",
        "FETCH NEXT",
        "WITH",
        "INSERT INTO",
    ];
    let mut reserved = KEYWORDS.into_iter().chain(CLAUSES).chain(UNSUPPORTED.map(|entry| entry.0));
    let is_name = matches!(parser.peek().class, Class::Word | Class::Quoted) && !reserved.any(|word| parser.sees(word));
    let (next, after) = (parser.peek_at(1), parser.peek_at(2));
    let starts_clause = (parser.sees("NEAREST") && after.text.eq_ignore_ascii_case("BY"))
        || (parser.sees("NEAR") && (next.class == Class::Text || after.text == "."));
    (parser.eat("AS") || (is_name && !starts_clause)).then(|| name(parser)).transpose()
}

pub(super) fn origin(parser: &mut Parser) -> Parsed<Origin> {
    let origin = source(parser)?;
    named(parser, origin)
}

/// Reads the alias, and any names for the columns.
pub(super) fn named(parser: &mut Parser, mut origin: Origin) -> Parsed<Origin> {
    if let Some(alias) = alias(parser)? {
        origin.alias = Some(alias);
        if parser.sees("(") {
            origin.columns = in_parentheses(parser, |parser| parser.list(name))?;
        }
    }
    Ok(origin)
}

/// One with no alias.
pub(super) fn source(parser: &mut Parser) -> Parsed<Origin> {
    let (first, at) = (parser.peek(), parser.peek().at);
    let (function, own) = (first.text.to_ascii_lowercase(), Name { text: "source".into(), at });
    let source = match (first.class, parser.peek_at(1).text) {
        _ if parser.sees("(") => Source::Query(Box::new(inner_query(parser)?)),
        (Class::Word, "(") if function == "table" => {
            parser.advance();
            return in_parentheses(parser, source);
        }
        (Class::Text, _) => Source::Files(vec![values(parser, own)?]),
        (Class::Word, "(") => {
            parser.advance();
            in_parentheses(parser, |parser| table_function(parser, &function, own))?
        }
        (Class::Word, ".") => return refuse(at, "a file's name goes in 'single quotes', and a stream's has no dot"),
        _ => Source::Named(name(parser)?),
    };
    let alias = matches!(function.as_str(), "range" | "generate_series") && matches!(source, Source::Query(_));
    Ok(Origin { alias: alias.then_some(Name { text: function, at }), ..Origin::of(source) })
}

fn table_function(parser: &mut Parser, function: &str, source: Name) -> Parsed<Source> {
    let at = source.at;
    match (function, READERS.iter().find(|reader| reader.0 == function)) {
        ("tumble" | "hop" | "cumulate" | "session", _) => window::table_function(parser, (function, at), self::source),
        ("range" | "generate_series", _) => series(parser, function, at).map(|query| Source::Query(Box::new(query))),
        (_, Some((_, format))) => {
            let mut options = vec![values(parser, source)?];
            while parser.eat(",") {
                options.push(setting(parser)?);
            }
            let mut options = dialects::source_options(options, &[])?.0;
            if !options.iter().any(|option| option.is("format")) {
                options.push(WithOption::new("format", *format, at));
            }
            Ok(Source::Files(options))
        }
        _ => refuse(at, format!("there is no table function {function}; write a file's name in 'single quotes'")),
    }
}

/// `SELECT columns FROM UNNEST(array)`, where each column is a name and a value that is made of the item.
fn from_items(array: Expr, columns: impl Fn(Expr) -> Vec<(String, Expr)>, at: usize) -> SelectQuery {
    let item = Name { text: Unnesting::COLUMN.into(), at };
    let selected = |(text, expr): (String, Expr)| (Selected::Item(Item { expr, alias: Some(text.clone()), text }), at);
    let items = columns(Expr::Path(Path::new(vec![PathStep::Name(item.text.clone())])));
    let unnesting = Unnesting { array: (array, at), alias: None, item, ordinal: None, is_outer: false };
    SelectQuery {
        items: items.into_iter().map(selected).collect(),
        joins: vec![(Joined::Unnest(unnesting), at)],
        ..SelectQuery::all_of(Origin::of(Source::Nothing), at)
    }
}

/// Numbers or times, a step apart.
fn series(parser: &mut Parser, function: &str, at: usize) -> Parsed<Query> {
    let (first, end, step) = match &parser.list(Parser::expression)?[..] {
        [end] => (Expr::int(0), end.clone(), Expr::int(1)),
        [first, end] => (first.clone(), end.clone(), Expr::int(1)),
        [first, end, step] => (first.clone(), end.clone(), step.clone()),
        _ => return refuse(at, format!("{function}() takes a start, an end and a step")),
    };
    let apply = |symbol: u8, a: &Expr, b: &Expr| Expr::Apply(Op::Arithmetic(symbol), vec![a.clone(), b.clone()]);
    let steps = apply(b'/', &apply(b'-', &end, &first), &step);
    if steps.constant().is_some_and(|steps| steps.value().is_null()) {
        return refuse(
            at,
            format!("{function}() takes numbers or times, and a step of a fixed length that is not zero"),
        );
    }
    let last = match function {
        "range" => apply(b'-', &Expr::call("ceil", vec![steps]), &Expr::int(1)),
        _ => Expr::call("floor", vec![steps]),
    };
    let column = |number: Expr| vec![(function.into(), apply(b'+', &first, &apply(b'*', &number, &step)))];
    Ok(Query::of(from_items(Expr::call("::series", vec![Expr::int(0), last]), column, at)))
}

/// What follows `VALUES`.
pub(super) fn rows(parser: &mut Parser, at: usize) -> Parsed<SelectQuery> {
    let rows = parser.list(|parser| in_parentheses(parser, |parser| parser.list(Parser::expression)))?;
    let names = Vec::from_iter((0..rows[0].len()).map(|nth| format!("col{nth}")));
    if rows.iter().any(|row| row.len() != names.len()) {
        return refuse(at, "the rows of VALUES differ in length");
    }
    let object = |row: Vec<Expr>| {
        Expr::call("::object", names.iter().zip(row).flat_map(|(name, value)| [Expr::text(name), value]).collect())
    };
    let column = |row: &Expr, name: &String| (name.clone(), row.clone().follow(&[PathStep::Name(name.clone())]));
    let array = Expr::call("::array", rows.into_iter().map(object).collect());
    Ok(from_items(array, |row| names.iter().map(|name| column(&row, name)).collect(), at))
}

/// After `UNNEST`: `(array) [WITH ORDINALITY] AS x`, or `… AS u(x, n)`.
pub(super) fn unnesting(parser: &mut Parser, is_outer: bool) -> Parsed<Unnesting> {
    let array = in_parentheses(parser, clause)?;
    let (at, is_numbered) = (parser.peek().at, parser.eat("WITH ORDINALITY"));
    let Origin { alias, mut columns, .. } = named(parser, Origin::of(Source::Nothing))?;
    let alias = match alias {
        alias if !columns.is_empty() => alias,
        item => {
            columns.push(item.unwrap_or(Name { text: "unnest".into(), at }));
            None
        }
    };
    let ordinal = match (&columns[1..], is_numbered) {
        ([], _) => is_numbered.then(|| Name { text: "ordinality".into(), at }),
        ([ordinal], true) => Some(ordinal.clone()),
        _ => return refuse(at, "UNNEST gives one column, and WITH ORDINALITY a second"),
    };
    Ok(Unnesting { array, alias, item: columns.remove(0), ordinal, is_outer })
}
