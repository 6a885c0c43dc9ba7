//! A join's conditions as the clauses after `FROM`.

use super::literals::duration;
use super::sides::Sides;
use super::{Typed, cannot_say};
use crate::error::Result;
use crate::expr::{Expr, parse_operand, split_outside_quotes};
use crate::message::Setting;
use crate::operator::join::{Choice, JoinType, LEFT, RIGHT};
use crate::options;
use crate::spec::{Distance, JoinOptions};

/// `A` or `A=B` as two arguments. `read` is what they were taken for: as they stand, unless they name their sides.
fn arguments(text: &str, read: [&Expr; 2], sides: &Sides) -> Result<String, String> {
    let parts = split_outside_quotes(text, &['=']);
    let [first, second] = [parts[0], parts[parts.len() - 1]];
    let is_bare = parse_operand(first).as_ref() == Ok(read[0]) && parse_operand(second).as_ref() == Ok(read[1]);
    let operand = |text, side| sides.operand(text, is_bare.then_some(side));
    Ok(format!("{}, {}", operand(first, LEFT)?, operand(second, RIGHT)?))
}

fn conditions(join: &JoinOptions, typed: &Typed, sides: &Sides) -> Result<Vec<String>> {
    let mut conditions = Vec::new();
    for key in typed.all(Setting::On).flat_map(|keys| split_outside_quotes(keys, &[','])) {
        for read in options::keys(key, join)? {
            let arguments = arguments(key, read.each_ref(), sides).map_err(|why| cannot_say(Setting::On, why))?;
            conditions.push(format!("same_key({arguments})"));
        }
    }
    if let Some((read, text)) = join.pattern.as_ref().zip(typed.last(Setting::Pattern)) {
        let arguments = arguments(text, [&read.pattern, &read.subject], sides);
        conditions.push(format!("matches({})", arguments.map_err(|why| cannot_say(Setting::Pattern, why))?));
    }
    if let Some(text) = typed.last(Setting::Condition) {
        let condition = sides.in_pair(text).map_err(|why| cannot_say(Setting::Condition, why))?;
        conditions.push(if conditions.is_empty() { condition } else { format!("({condition})") });
    }
    Ok(conditions)
}

pub fn clauses(join: &JoinOptions, typed: &Typed, sides: &Sides) -> Result<String> {
    let join_type =
        if join.join_type == JoinType::Inner { String::new() } else { format!("{} ", join.join_type.name()) };
    let choice = match join.choice {
        Some(Choice::AsOf) => "ASOF ",
        Some(Choice::Next) => "ASOF NEXT ",
        _ => "",
    };
    let mut clauses = vec![format!("\n{}{choice}JOIN {}", join_type.to_uppercase(), sides.source(RIGHT))];
    clauses.extend(join.within_us.map(|within_us| format!("WITHIN {}", duration(within_us))));
    clauses.extend(join.between_us.map(|[least, most]| format!("WITHIN ({}, {})", duration(-least), duration(most))));
    match (&join.near, typed.last(Setting::Near)) {
        (Some(Distance::Metres(metres)), _) => clauses.push(format!("NEAR '{metres}m'")),
        (Some(Distance::Own { .. }), Some(radius)) => {
            clauses.push(format!("NEAR {}", sides.operand(radius, None).map_err(|why| cannot_say(Setting::Near, why))?))
        }
        _ => {}
    }
    clauses.extend(join.inside.then(|| "INSIDE".into()));
    let conditions = conditions(join, typed, sides)?;
    clauses.extend((!conditions.is_empty()).then(|| format!("ON {}", conditions.join(" AND "))));
    let nearest = |by| format!("NEAREST {}BY {by}", join.top.map(|top| format!("{top} ")).unwrap_or_default());
    match join.choice {
        Some(Choice::NearestTime) => clauses.push(nearest("ROWTIME")),
        Some(Choice::NearestPlace) => clauses.push(nearest("PLACE")),
        _ => {}
    }
    let span = |word, span_us: Option<i64>| span_us.map(|it| format!(" {word} {}", duration(it))).unwrap_or_default();
    if let Some((track, text)) = join.track.as_ref().zip(typed.last(Setting::Track)) {
        let is_bare = parse_operand(text).as_ref() == Ok(&track.key);
        let key = sides.operand(text, is_bare.then_some(LEFT)).map_err(|why| cannot_say(Setting::Track, why))?;
        clauses.push(format!("TRACK BY {key}{}{}", span("DWELL", track.dwell_us), span("LOST", track.lost_us)));
    }
    if let Some(values) = typed.last(Setting::Once) {
        let values = sides.in_row(values).map_err(|why| cannot_say(Setting::Once, why))?;
        clauses.push(format!("ONCE ({values}){}", span("FOR", join.once_for_us)));
    }
    Ok(clauses.join("\n  "))
}
