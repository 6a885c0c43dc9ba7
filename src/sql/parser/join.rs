//! The grammar of joins.

use super::from::{named, origin, source, unnesting};
use super::{clause, duration_us, in_parentheses, name, optional, refuse_unsupported, text};
use crate::document::units;
use crate::expr::{Class, Parsed, Parser};
use crate::operator::join::JoinType;
use crate::sql::refuse;
use crate::sql::syntax::{AsOf, Joined, Near, Pairing, SelectQuery, TrackClause};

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

/// What follows `FROM`.
pub(super) fn from(parser: &mut Parser, select: &mut SelectQuery) -> Parsed<()> {
    let at = parser.peek().at;
    if parser.sees("UNNEST (") {
        parser.advance();
        select.joins.push((Joined::Unnest(unnesting(parser, false)?), at));
    } else {
        select.from = origin(parser)?;
    }
    while let at = parser.peek().at
        && let Some(joined) = joined(parser)?
    {
        select.joins.push((joined, at));
    }
    Ok(())
}

fn asof(parser: &mut Parser) -> Option<AsOf> {
    parser.eat("ASOF").then(|| if parser.eat("NEXT") { AsOf::Next } else { AsOf::Asked })
}

/// `None` if no join comes next.
fn joined(parser: &mut Parser) -> Parsed<Option<Joined>> {
    refuse_unsupported(parser)?;
    let (at, is_listed) = (parser.peek().at, parser.eat(","));
    let is_cross = is_listed || parser.eat("CROSS JOIN");
    let (mut join_type, mut is_natural, mut looks) = (JoinType::Inner, false, None);
    if !is_cross {
        (is_natural, looks) = (parser.eat("NATURAL"), asof(parser));
        join_type = TYPES.iter().find(|entry| parser.eat(entry.0)).map_or(join_type, |entry| entry.1);
        looks = looks.or_else(|| asof(parser));
        if parser.peek().at == at && !parser.sees("JOIN") {
            return Ok(None);
        }
        parser.expect("JOIN")?;
    }
    let is_lateral = parser.eat("LATERAL");
    if parser.sees("UNNEST (") {
        parser.advance();
        let unnesting = unnesting(parser, join_type == JoinType::Left)?;
        let is_plain = looks.is_none() && matches!(join_type, JoinType::Inner | JoinType::Left);
        return match is_cross || (is_plain && parser.eat("ON TRUE")) {
            true => Ok(Some(Joined::Unnest(unnesting))),
            false => refuse(at, "UNNEST goes with CROSS JOIN, or with LEFT JOIN … ON TRUE; put conditions in WHERE"),
        };
    }
    let with = source(parser)?;
    let system_time = optional(parser, "FOR SYSTEM_TIME AS OF", clause)?;
    let asof = looks.or(system_time.as_ref().map(|_| AsOf::SystemTime));
    let with = named(parser, with)?;
    let mut pairing = Pairing { is_listed, is_lateral, is_natural, asof, system_time, ..Pairing::new(with, join_type) };
    let start = parser.mark();
    conditions(parser, &mut pairing)?;
    if parser.mark() == start && asof.is_none() && !is_cross && !is_natural {
        return Err(parser.expected("WITHIN, ON or USING"));
    }
    pairing.track = optional(parser, "TRACK", |parser| {
        let key = parser.expect("BY").and_then(|()| clause(parser))?;
        let (dwell_us, lost_us) = (optional(parser, "DWELL", duration_us)?, optional(parser, "LOST", duration_us)?);
        Ok(TrackClause { key, dwell_us, lost_us })
    })?;
    if parser.eat("ONCE") {
        pairing.once = in_parentheses(parser, |parser| parser.list(clause))?;
        pairing.once_for_us = optional(parser, "FOR", duration_us)?;
    }
    Ok(Some(Joined::Pair(Box::new(pairing))))
}

fn conditions(parser: &mut Parser, pairing: &mut Pairing) -> Parsed<()> {
    within(parser, pairing)?;
    pairing.near = optional(parser, "NEAR", |parser| match parser.peek().class {
        Class::Text => text(parser)
            .and_then(|text| units::distance_m(&text.text).map(Near::Metres).or_else(|why| refuse(text.at, why))),
        _ => clause(parser).map(Near::Own),
    })?;
    pairing.inside = parser.eat("INSIDE");
    refuse_unsupported(parser)?;
    pairing.using = optional(parser, "USING", |parser| in_parentheses(parser, |it| it.list(name)))?.unwrap_or_default();
    pairing.on = optional(parser, "ON", clause)?;
    within(parser, pairing)?;
    pairing.nearest = optional(parser, "NEAREST", |parser| {
        let count = if parser.sees("BY") { 1 } else { parser.whole_number()? };
        Ok((usize::try_from(count).unwrap_or(usize::MAX), parser.expect("BY").and_then(|()| clause(parser))?))
    })?;
    Ok(())
}

fn within(parser: &mut Parser, pairing: &mut Pairing) -> Parsed<()> {
    let offset_us =
        |parser: &mut Parser| Ok(if parser.eat("-") { -duration_us(parser)? } else { duration_us(parser)? });
    loop {
        if pairing.between_us.is_none() && parser.eat("WITHIN (") {
            let before_us: i64 = offset_us(parser)?;
            let after_us = parser.expect(",").and_then(|()| offset_us(parser))?;
            if -before_us > after_us {
                return Err(parser.error("this range ends before it starts"));
            }
            pairing.between_us = parser.expect(")").map(|()| Some([-before_us, after_us]))?;
        } else if pairing.within_us.is_none() && parser.eat("WITHIN") {
            pairing.within_us = Some(duration_us(parser)?);
        } else {
            return Ok(());
        }
        pairing.grace_us = optional(parser, "GRACE PERIOD", duration_us)?.or(pairing.grace_us);
    }
}
