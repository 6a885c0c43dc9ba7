//! The grammar of a query: `SELECT` and its clauses, joins and windows.

use super::{KEYWORDS, UNSUPPORTED, clause, in_parentheses, name, optional, refuse_unsupported};
use crate::error::suggestion;
use crate::expr::{Class, Parsed, Parser};
use crate::operator::join::JoinType;
use crate::operator::window::Window;
use crate::sql::refuse;
use crate::sql::syntax::{Joined, Name, Origin, Pairing, Query, SelectQuery, Selected, TrackClause};

/// A row is in at most this many hopping windows.
const MAX_WINDOWS: i64 = 100_000;

pub(super) fn query(parser: &mut Parser) -> Parsed<Query> {
    let (mut first, mut others) = (select(parser)?, Vec::new());
    while parser.sees("UNION") {
        if !parser.eat("UNION ALL") {
            return Err(parser.error("UNION is not supported without ALL; to drop repeats, GROUP BY afterwards"));
        }
        others.push(select(parser)?);
    }
    let key = |parser: &mut Parser| {
        let at = parser.peek().at;
        Ok((parser.sort_key()?, at))
    };
    let order = optional(parser, "ORDER BY", |parser| parser.list(key))?.unwrap_or_default();
    if !order.is_empty() {
        emit(parser, others.last_mut().unwrap_or(&mut first))?;
    }
    let limit = optional(parser, "LIMIT", |parser| parser.whole_number())?;
    Ok(Query { first, others, order, limit })
}

fn emit(parser: &mut Parser, select: &mut SelectQuery) -> Parsed<()> {
    let at = parser.peek().at;
    if select.emits_changes.is_some() || !parser.eat("EMIT") || parser.eat("FINAL") {
        return Ok(());
    }
    select.emits_changes = Some(at);
    if parser.eat("CHANGES") { Ok(()) } else { Err(parser.expected("CHANGES or FINAL")) }
}

fn select(parser: &mut Parser) -> Parsed<SelectQuery> {
    let at = parser.peek().at;
    if parser.sees("(") {
        return Ok(SelectQuery::all_of(
            Origin::Query { query: Box::new(in_parentheses(parser, query)?), alias: None },
            at,
        ));
    }
    refuse_unsupported(parser)?;
    if !parser.eat("SELECT") {
        let mut error = parser.expected("SELECT or CREATE");
        error.message += &suggestion(parser.peek().text, ["SELECT", "CREATE"]);
        return Err(error);
    }
    if parser.sees("DISTINCT") {
        refuse_unsupported(parser)?;
    }
    let items = parser.list(selected)?;
    if !parser.eat("FROM") {
        refuse_unsupported(parser)?;
        return Err(parser.expected("a comma or FROM"));
    }
    let mut select = SelectQuery { items, ..SelectQuery::all_of(origin(parser)?, at) };
    while let at = parser.peek().at
        && let Some(joined) = joined(parser)?
    {
        select.joins.push((joined, at));
    }
    let at = parser.peek().at;
    select.window = optional(parser, "WINDOW", window)?.map(|window| (window, at));
    select.condition = optional(parser, "WHERE", clause)?;
    let key = |parser: &mut Parser| match parser.sees("ROLLUP (") || parser.sees("GROUPING SETS") {
        true => refuse_unsupported(parser).and_then(|()| clause(parser)),
        false if parser.sees("ALL") => Err(parser.error("GROUP BY ALL is not supported; list the keys")),
        false => clause(parser),
    };
    select.group_by = optional(parser, "GROUP BY", |parser| parser.list(key))?.unwrap_or_default();
    select.having = optional(parser, "HAVING", clause)?;
    select.qualify = optional(parser, "QUALIFY", clause)?;
    emit(parser, &mut select).map(|()| select)
}

fn alias(parser: &mut Parser) -> Parsed<Option<Name>> {
    let mut reserved = KEYWORDS.into_iter().chain(UNSUPPORTED.map(|entry| entry.0));
    let is_name = matches!(parser.peek().class, Class::Word | Class::Quoted) && !reserved.any(|word| parser.sees(word));
    // These may be names too, unless their clause follows.
    let starts_nearest = parser.sees("NEAREST") && parser.peek_at(2).text.eq_ignore_ascii_case("BY");
    let is_name = is_name && !starts_nearest && !parser.sees("NEAREST BY") && !parser.sees("TRACK BY");
    (parser.eat("AS") || is_name).then(|| name(parser)).transpose()
}

fn selected(parser: &mut Parser) -> Parsed<(Selected, usize)> {
    let at = parser.peek().at;
    if parser.eat("*") {
        return Ok((Selected::All, at));
    }
    let mut item = parser.item()?;
    if item.alias.is_none() {
        if parser.eat(". *") {
            return Ok((Selected::FieldsOf(item.expr), at));
        }
        item.alias = alias(parser)?.map(|alias| alias.text);
    }
    Ok((Selected::Item(item), at))
}

fn origin(parser: &mut Parser) -> Parsed<Origin> {
    if parser.sees("(") {
        return Ok(Origin::Query { query: Box::new(in_parentheses(parser, query)?), alias: alias(parser)? });
    }
    if parser.peek().class == Class::Text || matches!(parser.peek_at(1).text, "." | "(") {
        return Err(parser.error("FROM takes a name; declare it first, with CREATE STREAM name WITH (source = '…')"));
    }
    Ok(Origin::Named { name: name(parser)?, alias: alias(parser)? })
}

fn joined(parser: &mut Parser) -> Parsed<Option<Joined>> {
    const TYPES: [(&str, JoinType); 11] = [
        ("INNER", JoinType::Inner),
        ("LEFT SEMI", JoinType::Semi),
        ("LEFT ANTI", JoinType::Anti),
        ("SEMI", JoinType::Semi),
        ("ANTI", JoinType::Anti),
        ("LEFT OUTER", JoinType::Left),
        ("LEFT", JoinType::Left),
        ("RIGHT OUTER", JoinType::Right),
        ("RIGHT", JoinType::Right),
        ("FULL OUTER", JoinType::Full),
        ("FULL", JoinType::Full),
    ];
    if parser.eat("CROSS JOIN UNNEST") || parser.eat(", UNNEST") {
        return unnest(parser).map(Some);
    }
    if parser.sees(",") {
        return Err(parser.error("a comma between sources is not supported; write JOIN … ON"));
    }
    let (at, is_cross) = (parser.peek().at, parser.eat("CROSS"));
    let is_asof = !is_cross && parser.eat("ASOF");
    let join_type =
        TYPES.iter().find(|entry| !is_cross && parser.eat(entry.0)).map_or(JoinType::Inner, |entry| entry.1);
    let is_asof = is_asof || (!is_cross && parser.eat("ASOF"));
    if parser.peek().at == at && !parser.sees("JOIN") {
        return Ok(None);
    }
    parser.expect("JOIN")?;
    if parser.sees("UNNEST (") {
        return refuse(at, "only CROSS JOIN is supported with UNNEST");
    }
    let mut pairing = Pairing {
        with: origin(parser)?,
        join_type,
        is_asof,
        within_us: None,
        between_us: None,
        on: None,
        nearest: None,
        track: None,
    };
    let has_within = within(parser, &mut pairing)?;
    refuse_unsupported(parser)?;
    pairing.on = optional(parser, "ON", clause)?;
    let has_within = has_within || within(parser, &mut pairing)?;
    pairing.nearest = optional(parser, "NEAREST", |parser| {
        let count = if parser.sees("BY") { 1 } else { parser.whole_number()? };
        Ok((usize::try_from(count).unwrap_or(usize::MAX), parser.expect("BY").and_then(|()| clause(parser))?))
    })?;
    if pairing.on.is_none() && pairing.nearest.is_none() && !has_within && !is_asof && !is_cross {
        return Err(parser.expected("WITHIN or ON"));
    }
    pairing.track = optional(parser, "TRACK", |parser| {
        let key = parser.expect("BY").and_then(|()| clause(parser))?;
        let (dwell_us, lost_us) = (optional(parser, "DWELL", duration_us)?, optional(parser, "LOST", duration_us)?);
        Ok(TrackClause { key, dwell_us, lost_us })
    })?;
    Ok(Some(Joined::Pair(Box::new(pairing))))
}

fn duration_us(parser: &mut Parser) -> Parsed<i64> {
    parser.eat("INTERVAL");
    parser.duration_us()
}

fn within(parser: &mut Parser, pairing: &mut Pairing) -> Parsed<bool> {
    if !parser.eat("WITHIN") {
        return Ok(false);
    }
    if parser.eat("(") {
        let before_us = duration_us(parser)?;
        let after_us = parser.expect(",").and_then(|()| duration_us(parser))?;
        pairing.between_us = parser.expect(")").map(|()| Some([-before_us, after_us]))?;
    } else {
        pairing.within_us = Some(duration_us(parser)?);
    }
    Ok(true)
}

/// `(array) [WITH ORDINALITY] AS x`, or `… AS u(x, n)`.
fn unnest(parser: &mut Parser) -> Parsed<Joined> {
    let array = in_parentheses(parser, clause)?;
    let (at, is_numbered) = (parser.peek().at, parser.eat("WITH ORDINALITY"));
    let item = alias(parser)?.ok_or_else(|| parser.expected("AS and a name for each item"))?;
    let names = if parser.sees("(") { in_parentheses(parser, |parser| parser.list(name))? } else { vec![item] };
    match (&names[..], is_numbered) {
        ([item], _) => {
            let ordinal = is_numbered.then(|| Name { text: "ordinality".into(), at });
            Ok(Joined::Unnest { array, item: item.clone(), ordinal })
        }
        ([item, ordinal], true) => Ok(Joined::Unnest { array, item: item.clone(), ordinal: Some(ordinal.clone()) }),
        _ => refuse(at, "UNNEST gives one column, and WITH ORDINALITY a second"),
    }
}

fn window(parser: &mut Parser) -> Parsed<Window> {
    let (at, kind) = (parser.peek().at, parser.peek().text.to_ascii_uppercase());
    if !["TUMBLING", "HOPPING", "SESSION"].iter().any(|kind| parser.eat(kind)) {
        return Err(parser.expected("TUMBLING, HOPPING or SESSION"));
    }
    let window = in_parentheses(parser, |parser| {
        let window = if kind == "SESSION" {
            Window::Session { gap_us: duration_us(parser)? }
        } else {
            let size_us = parser.expect("SIZE").and_then(|()| duration_us(parser))?;
            let advance_us = if kind == "HOPPING" {
                parser.expect(", ADVANCE BY").and_then(|()| duration_us(parser))?
            } else {
                size_us
            };
            Window::Hopping { size_us, advance_us }
        };
        if parser.eat(",") {
            refuse_unsupported(parser)?;
        }
        Ok(window)
    })?;
    match window {
        Window::Hopping { size_us, advance_us } if size_us.min(advance_us) == 0 => {
            refuse(at, "a window's SIZE and ADVANCE must be more than zero")
        }
        Window::Hopping { size_us, advance_us } if size_us / advance_us > MAX_WINDOWS => {
            refuse(at, "each row would be in more than the limit of 100,000 windows; ADVANCE BY more")
        }
        _ => Ok(window),
    }
}
