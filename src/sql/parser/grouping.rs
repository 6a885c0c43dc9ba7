//! The grammar of `GROUP BY`: its keys, sets of them, and the windows that Flink has among them.

use super::{clause, in_parentheses, window};
use crate::document::time::Period;
use crate::expr::{Expr, Op, Parsed, Parser, Path, PathStep, Selected};
use crate::sql::refuse;
use crate::sql::syntax::{Clause, Query, SelectQuery, WindowClause, WindowShape};
use std::convert::Infallible;

const MAX_SETS: usize = 4096;

type Sets = Vec<Vec<usize>>;

/// What follows `GROUP BY`.
pub(super) fn keys(parser: &mut Parser, select: &mut SelectQuery) -> Parsed<()> {
    let at = parser.peek().at;
    if parser.eat("ALL") {
        for (selected, at) in &select.items {
            match selected {
                Selected::Star(_) => {
                    return refuse(*at, "GROUP BY ALL needs the columns listed; or write SELECT DISTINCT *");
                }
                Selected::Item(item) if item.expr.calls().is_empty() && item.expr.constant().is_none() => {
                    select.group_by.push((item.expr.clone(), *at));
                }
                Selected::Item(_) => {}
            }
        }
        return Ok(());
    }
    let (mut sets, mut has_sets): (Sets, _) = (vec![Vec::new()], false);
    for own in parser.list(|parser| element(parser, &mut select.group_by, &mut has_sets))? {
        if sets.len() * own.len() > MAX_SETS {
            return refuse(at, "this is past the limit of 4,096 grouping sets");
        } else if let [only] = &own[..] {
            sets.iter_mut().for_each(|set| set.extend(only));
        } else {
            sets = sets.iter().flat_map(|set| own.iter().map(move |more| [&set[..], more].concat())).collect();
        }
    }
    select.grouping_sets = if has_sets { sets } else { Vec::new() };
    Ok(())
}

/// One key, or several in parentheses.
fn unit(parser: &mut Parser, keys: &mut Vec<Clause>, merges: bool) -> Parsed<Vec<usize>> {
    if parser.eat("( )") {
        return Ok(Vec::new());
    }
    let is_enclosed = parser.sees("(");
    let (key, at) = clause(parser)?;
    let listed = match key.called() {
        Some(("::array", listed)) if is_enclosed => listed.to_vec(),
        _ => vec![key],
    };
    let number = |key: Expr| {
        keys.iter().position(|known| merges && known.0 == key).unwrap_or_else(|| {
            keys.push((key, at));
            keys.len() - 1
        })
    };
    Ok(listed.into_iter().map(number).collect())
}

fn element(parser: &mut Parser, keys: &mut Vec<Clause>, has_sets: &mut bool) -> Parsed<Sets> {
    let (at, is_cube) = (parser.peek().at, parser.sees("CUBE ("));
    if parser.eat("GROUPING SETS") {
        *has_sets = true;
        return Ok(in_parentheses(parser, |parser| parser.list(|parser| element(parser, keys, has_sets)))?.concat());
    } else if !is_cube && !parser.sees("ROLLUP (") {
        return Ok(vec![unit(parser, keys, *has_sets)?]);
    }
    parser.advance();
    *has_sets = true;
    let units = in_parentheses(parser, |parser| parser.list(|parser| unit(parser, keys, true)))?;
    match units.len() {
        count if !is_cube && count < MAX_SETS => Ok((0..=count).rev().map(|count| units[..count].concat()).collect()),
        count @ ..=12 => {
            let set = |absent: usize| {
                (0..count)
                    .filter(|unit| absent >> (count - 1 - unit) & 1 == 0)
                    .flat_map(|unit| units[unit].clone())
                    .collect()
            };
            Ok((0..1 << count).map(set).collect())
        }
        _ => refuse(at, "this is past the limit of 4,096 grouping sets"),
    }
}

/// Makes `GROUP BY TUMBLE(t, …)` a `WINDOW`, and `TUMBLE_START(…)` and its like that window's edges.
pub(super) fn find_window(query: &mut Query) -> Parsed<()> {
    let select = &mut query.first;
    let is_window = |key: &Clause| matches!(key.0.called(), Some(("tumble" | "hop" | "session", _)));
    let Some(number) = select.group_by.iter().position(is_window).filter(|_| select.grouping_sets.is_empty()) else {
        return Ok(());
    };
    let (call, at) = std::mem::replace(&mut select.group_by[number], (edge("WINDOWSTART"), 0));
    let (name, arguments) = call.called().unwrap_or_default();
    let shape = match (name, &arguments[1..].iter().filter_map(Expr::interval_us).collect::<Vec<_>>()[..]) {
        _ if select.window.is_some() => return refuse(at, "this query has a WINDOW already"),
        ("tumble", &[size_us]) => WindowShape::Tumbling(Period::of_duration(size_us)),
        ("hop", &[advance_us, size_us]) => WindowShape::Hopping { size_us, advance_us },
        ("session", &[gap_us]) => WindowShape::Session { gap_us },
        _ => return refuse(at, format!("after its time, {}() takes intervals of a fixed length", name.to_uppercase())),
    };
    select.window = Some(WindowClause { time: Some((arguments[0].clone(), at)), ..window::checked(shape, at)? });
    let moved = |edge: Expr, later_us: i64| {
        let seconds = Expr::Apply(Op::Arithmetic(b'/'), vec![Expr::int(later_us), Expr::int(1_000_000)]);
        if later_us == 0 { edge } else { Expr::Apply(Op::Arithmetic(b'+'), vec![edge, seconds]) }
    };
    // Flink's session lasts a gap past its last row.
    let gap_us = if let WindowShape::Session { gap_us } = shape { gap_us } else { 0 };
    let mut edges = |part: &Expr| {
        Ok::<_, Infallible>(match part.called() {
            Some(("tumble_start", same)) if same == arguments => Some(edge("WINDOWSTART")),
            Some(("tumble_end", same)) if same == arguments => Some(moved(edge("WINDOWEND"), gap_us)),
            Some(("tumble_rowtime", same)) if same == arguments => Some(moved(edge("WINDOWEND"), gap_us - 1000)),
            _ => None,
        })
    };
    for (selected, _) in &mut select.items {
        if let Selected::Item(item) = selected {
            item.alias = Some(item.name().into());
        }
    }
    for expr in select.later_exprs_mut().chain(query.order.iter_mut().map(|by| &mut by.0.key)) {
        let Ok(()) = expr.replace_parts(&mut edges);
    }
    Ok(())
}

fn edge(word: &str) -> Expr {
    Expr::Path(Path::new(vec![PathStep::Name(word.into())]))
}
