//! The grammar of a query: `WITH`, `SELECT` and its clauses, and how queries are combined.

use super::from::{alias, rows};
use super::join::from;
use super::{clause, grouping, in_parentheses, name, optional, refuse_unsupported, window};
use crate::error::suggestion;
use crate::expr::{Class, Expr, Over, Parsed, Parser, Path, PathStep, Selected, SortKey, SyntaxError};
use crate::sql::refuse;
use crate::sql::syntax::{Combination, Joined, Name, Origin, Query, SelectQuery, SetOperation, Source, Unnesting};

/// What a `WINDOW` clause names.
type NamedWindows = Vec<(Name, Over)>;

pub(super) fn query(parser: &mut Parser) -> Parsed<Query> {
    refuse_unsupported(parser)?;
    let named = optional(parser, "WITH", |parser| parser.list(|parser| Ok((name(parser)?, named(parser)?))))?;
    let mut windows = NamedWindows::new();
    let mut query = Query { named: named.unwrap_or_default(), ..Query::of(select(parser, &mut windows)?) };
    while let Some(combination) = combination(parser) {
        let mut other = Query::of(select(parser, &mut windows)?);
        // INTERSECT binds more tightly than the other two.
        while combination.operation != SetOperation::Intersect
            && parser.sees("INTERSECT")
            && let Some(inner) = self::combination(parser)
        {
            other.others.push((inner, select(parser, &mut windows)?));
        }
        query.others.push((combination, if other.others.is_empty() { other.first } else { other.into_select() }));
    }
    query.order = optional(parser, "ORDER BY", |parser| order(parser, &query.first))?.unwrap_or_default();
    query.order.iter_mut().try_for_each(|by| put_windows(&mut by.0.key, &windows))?;
    if !query.order.is_empty() {
        emit(parser, query.others.last_mut().map_or(&mut query.first, |other| &mut other.1))?;
    }
    limit(parser, &mut query)?;
    if query.others.is_empty() {
        grouping::find_window(&mut query)?;
    }
    Ok(query)
}

/// `[(columns)] AS query`, after the name of a view or in a `WITH`.
pub(super) fn named(parser: &mut Parser) -> Parsed<Query> {
    let columns = parser.sees("(").then(|| in_parentheses(parser, |parser| parser.list(name))).transpose()?;
    parser.expect("AS")?;
    let _ = parser.eat("MATERIALIZED") || parser.eat("NOT MATERIALIZED");
    let start = parser.mark();
    let mut named = if parser.sees("(") { in_parentheses(parser, query)? } else { query(parser)? };
    if ["UNION", "EXCEPT", "INTERSECT"].iter().any(|word| parser.sees(word)) {
        parser.rewind(start);
        named = parser.nested(query)?;
    }
    Ok(if let Some(columns) = columns { named.with_columns(columns) } else { named })
}

fn combination(parser: &mut Parser) -> Option<Combination> {
    use SetOperation::*;
    let operation =
        [("UNION", Union), ("EXCEPT", Except), ("INTERSECT", Intersect)].iter().find(|it| parser.eat(it.0))?.1;
    let keeps_repeats = !parser.eat("DISTINCT") && parser.eat("ALL");
    Some(Combination { operation, keeps_repeats, is_by_name: parser.eat("BY NAME") })
}

fn order(parser: &mut Parser, select: &SelectQuery) -> Parsed<Vec<(SortKey<Expr>, usize)>> {
    let is_all = parser.sees("ALL") && !matches!(parser.peek_at(1).text, "." | "[" | ",");
    let keys = parser.list(|parser| Ok(parser.peek().at).and_then(|at| Ok((parser.sort_key()?, at))))?;
    let is_named_all =
        |item: &(Selected, usize)| matches!(&item.0, Selected::Item(item) if item.name().eq_ignore_ascii_case("all"));
    match &keys[..] {
        [(by, at)] if is_all && matches!(by.key, Expr::Path(_)) && !select.items.iter().any(is_named_all) => {
            // A star alone stands for every column.
            Ok(vec![(SortKey { key: Expr::Path(Path::new(vec![PathStep::Name("*".into())])), ..*by }, *at)])
        }
        _ => Ok(keys),
    }
}

fn limit(parser: &mut Parser, query: &mut Query) -> Parsed<()> {
    let rows = |parser: &mut Parser| _ = parser.eat("ROWS") || parser.eat("ROW");
    let offset =
        |parser: &mut Parser| optional(parser, "OFFSET", |parser| parser.whole_number().inspect(|_| rows(parser)));
    let early = offset(parser)?;
    if parser.eat("FETCH FIRST") || parser.eat("FETCH NEXT") {
        query.limit = Some(if parser.peek().class == Class::Number { parser.whole_number()? } else { 1 });
        rows(parser);
        parser.expect("ONLY")?;
    } else if !parser.eat("LIMIT ALL") {
        query.limit = optional(parser, "LIMIT", |parser| parser.whole_number())?;
    }
    query.offset = if early.is_some() { early } else { offset(parser)? }.unwrap_or(0);
    Ok(())
}

fn emit(parser: &mut Parser, select: &mut SelectQuery) -> Parsed<()> {
    let at = parser.peek().at;
    if select.emits_changes.is_some() || !parser.eat("EMIT") || parser.eat("FINAL") {
        return Ok(());
    }
    select.emits_changes = Some(at);
    if parser.eat("CHANGES") { Ok(()) } else { Err(parser.expected("CHANGES or FINAL")) }
}

fn select(parser: &mut Parser, windows: &mut NamedWindows) -> Parsed<SelectQuery> {
    let at = parser.peek().at;
    if parser.sees("(") {
        return in_parentheses(parser, query).map(Query::into_select);
    } else if parser.eat("VALUES") {
        return rows(parser, at);
    }
    let mut select = SelectQuery::all_of(Origin::of(Source::Nothing), at);
    if parser.eat("FROM") {
        from(parser, &mut select)?;
        optional(parser, "SELECT", |parser| items(parser, &mut select))?;
    } else if parser.eat("SELECT") {
        items(parser, &mut select)?;
        let is_whole = ["", ";", ")", "UNION", "EXCEPT", "INTERSECT", "WHERE", "ORDER", "LIMIT"];
        if parser.eat("FROM") {
            from(parser, &mut select)?;
        } else if !is_whole.iter().any(|word| parser.sees(word)) {
            return refuse_unsupported(parser).and(Err(parser.expected("a comma or FROM")));
        }
    } else {
        let mut error = parser.expected("SELECT or CREATE");
        error.message += &suggestion(parser.peek().text, ["SELECT", "CREATE"]);
        return refuse_unsupported(parser).and(Err(error));
    }
    windows.clear();
    select.window = window::clause(parser)?;
    select.condition = optional(parser, "WHERE", clause)?;
    optional(parser, "GROUP BY", |parser| grouping::keys(parser, &mut select))?;
    // In ksqlDB it chooses the key of the rows' topic.
    optional(parser, "PARTITION BY", |parser| parser.list(clause))?;
    select.having = optional(parser, "HAVING", clause)?;
    named_windows(parser, windows)?;
    select.qualify = optional(parser, "QUALIFY", clause)?;
    named_windows(parser, windows)?;
    select.later_exprs_mut().try_for_each(|expr| put_windows(expr, windows))?;
    unnest_columns(&mut select)?;
    emit(parser, &mut select).map(|()| select)
}

fn items(parser: &mut Parser, select: &mut SelectQuery) -> Parsed<()> {
    if parser.eat("DISTINCT ON") {
        select.first_rows = Some((in_parentheses(parser, |parser| parser.list(clause))?, 1));
    } else if parser.sees("ALL *") {
        parser.advance();
    } else {
        select.is_distinct = parser.eat("DISTINCT");
    }
    let mut is_first = true;
    let item = |parser: &mut Parser| {
        let (at, after) = (parser.peek().at, parser.peek_at(1));
        // A comma may follow the last.
        let is_clause = parser.sees("FROM") || parser.sees("WHERE");
        let is_origin = after.text == "(" || matches!(after.class, Class::Text | Class::Word | Class::Quoted);
        if !std::mem::take(&mut is_first)
            && is_clause
            && is_origin
            && !["FROM", "AS"].iter().any(|word| after.text.eq_ignore_ascii_case(word))
        {
            return Ok(None);
        }
        refuse_unsupported(parser).or_else(|error| if after.text == "(" { Err(error) } else { Ok(()) })?;
        let mut selected = parser.selected()?;
        if let Selected::Item(item) = &mut selected
            && item.alias.is_none()
        {
            item.alias = alias(parser)?.map(|alias| alias.text);
        }
        Ok(Some((selected, at)))
    };
    select.items = parser.list(item)?.into_iter().flatten().collect();
    Ok(())
}

fn named_windows(parser: &mut Parser, windows: &mut NamedWindows) -> Parsed<()> {
    if !parser.sees("WINDOW") || !parser.peek_at(2).text.eq_ignore_ascii_case("AS") {
        return Ok(());
    }
    parser.advance();
    let mut definition = |parser: &mut Parser| {
        let name = name(parser)?;
        let mut over = parser.expect("AS").and_then(|()| parser.window_definition())?;
        complete(&mut over, windows, name.at).map(|()| windows.push((name, over)))
    };
    parser.list(&mut definition).map(drop)
}

/// Adds what the window that it names says.
fn complete(over: &mut Over, windows: &NamedWindows, at: usize) -> Parsed<()> {
    let Some(name) = over.name.take() else { return Ok(()) };
    let Some((_, named)) = windows.iter().find(|known| known.0.text.eq_ignore_ascii_case(&name)) else {
        return refuse(at, format!("there is no window {name}; define it with WINDOW {name} AS (…)"));
    };
    over.partition.splice(..0, named.partition.iter().cloned());
    over.order.splice(..0, named.order.iter().cloned());
    over.frame = over.frame.or(named.frame);
    Ok(())
}

fn put_windows(expr: &mut Expr, windows: &NamedWindows) -> Parsed<()> {
    expr.parts_across_mut().into_iter().try_for_each(|part| put_windows(part, windows))?;
    let Expr::Across(call) = expr else { return Ok(()) };
    let at = call.at.0;
    call.over.iter_mut().try_for_each(|over| complete(over, windows, at))
}

/// `unnest(x)` among the columns is a join with the items of `x`.
fn unnest_columns(select: &mut SelectQuery) -> Parsed<()> {
    let (mut array, at) = (None, select.at);
    let item = Name { text: Unnesting::COLUMN.into(), at };
    let mut take = |part: &Expr| match part.called() {
        Some(("unnest", [own])) if array.get_or_insert_with(|| own.clone()) == own => {
            Ok(Some(Expr::Path(Path::new(vec![PathStep::Name(item.text.clone())]))))
        }
        Some(("unnest", _)) => refuse(at, "a SELECT unnests one array; for more, write CROSS JOIN UNNEST(…) AS item"),
        _ => Ok::<_, SyntaxError>(None),
    };
    for (selected, _) in &mut select.items {
        if let Selected::Item(item) = selected
            && item.expr.has(&|part| matches!(part.called(), Some(("unnest", _))))
        {
            item.alias = Some(item.name().into());
        }
    }
    select.later_exprs_mut().try_for_each(|expr| expr.replace_parts(&mut take))?;
    let unnesting = |array| Unnesting { array: (array, at), alias: None, item, ordinal: None, is_outer: false };
    select.joins.extend(array.map(|array| (Joined::Unnest(unnesting(array)), at)));
    Ok(())
}
