//! A join's conditions. Their paths may start with the sides' own names, so `join` must have those already.

use crate::document::units;
use crate::error::{Error, Result, bail};
use crate::expr::{Expr, Parser, parse_operand, split_outside_quotes};
use crate::message::{Message, Setting, message};
use crate::operator::join::LEFT;
use crate::spec::{Distance, JoinOptions, Pattern, Reads, SideNames};

/// Keys such as `id` or `customer=id, region`.
pub fn keys(text: &str, join: &JoinOptions) -> Result<Vec<[Expr; 2]>> {
    let key = |text| match sides_of(text, &SideNames::of_join(join)) {
        Ok((LEFT, pair)) => Ok(pair),
        Ok((_, [right, left])) => Ok([left, right]),
        Err(why) => Err(Error::bad_value(Setting::On, why)),
    };
    split_outside_quotes(text, &[',']).into_iter().map(key).collect()
}

/// `PATTERN=SUBJECT`.
pub fn pattern(text: &str, join: &JoinOptions) -> Result<Pattern> {
    let (side, [pattern, subject]) =
        sides_of(text, &SideNames::of_join(join)).map_err(|why| Error::bad_value(Setting::Pattern, why))?;
    Ok(Pattern { side, pattern, subject })
}

/// A distance such as `100m`, or the path of one side's own radius.
pub fn distance(text: &str, join: &JoinOptions) -> Result<Distance> {
    let read = || -> Result<Distance, Message> {
        if text.trim_start().starts_with(|c: char| c.is_ascii_digit() || c == '-' || c == '.') {
            return units::distance_m(text).map(Distance::Metres).map_err(|why| match units::duration_us(text) {
                Ok(_) => message!("{why}, and ", Setting::Within, " for time"),
                Err(_) => why.into(),
            });
        }
        let names = SideNames::of_join(join);
        let radius = names.with_sided_indexes(parse_operand(text)?);
        let Reads::One(side) = names.reads(&radius, false)? else {
            bail!("give a distance such as 100m, or one side's radius in metres, as left.PATH")
        };
        Ok(Distance::Own { side, radius_m: names.unqualified(radius) })
    };
    read().map_err(|why| Error::bad_value(Setting::Near, why))
}

/// A path of the left document, which may start with that side's name.
pub fn track_key(text: &str, join: &JoinOptions) -> Result<Expr> {
    let (names, key) =
        (SideNames::of_join(join), parse_operand(text).map_err(|why| Error::bad_value(Setting::Track, why))?);
    match names.reads(&key, false) {
        _ if key.paths().iter().any(|path| path.steps.len() < 2) => Ok(key),
        Ok(Reads::One(LEFT)) => Ok(names.unqualified(key)),
        Ok(Reads::One(_) | Reads::Both) => {
            Err(Error::bad_value(Setting::Track, "what moves is the left input; swap the inputs"))
        }
        _ => Ok(key),
    }
}

pub fn condition(text: &str) -> Result<Expr> {
    Expr::parse(text).map_err(|why| Error::bad_value(Setting::Condition, why))
}

/// A list of values, such as `left.Id, right.Id`.
pub fn once(text: &str) -> Result<Vec<Expr>> {
    Parser::parse_all(text, |parser| parser.list(Parser::expression))
        .map_err(|why| Error::bad_value(Setting::Once, why))
}

/// Reads `A` or `A=B`. Returns A's side, which is the left unless the paths say otherwise, then A and B.
fn sides_of(text: &str, names: &SideNames) -> Result<(usize, [Expr; 2]), String> {
    let (first, second) = match split_outside_quotes(text, &['='])[..] {
        [both] => (both, both),
        [first, second] => (first, second),
        _ => bail!("'{text}' has more than one =; write LEFT_PATH=RIGHT_PATH"),
    };
    let pair = [parse_operand(first)?, parse_operand(second)?].map(|expr| names.with_sided_indexes(expr));
    // A field may itself be called `left`, so sides count only if both are named, and differently.
    let qualified = |expr: &Expr| {
        names
            .reads(expr, false)
            .ok()
            .filter(|_| expr.paths().iter().all(|path| path.steps.len() > 1 || text.contains('.')))
    };
    Ok(match pair.each_ref().map(qualified) {
        [Some(Reads::One(side)), Some(Reads::One(other))] if side != other => {
            (side, pair.map(|expr| names.unqualified(expr)))
        }
        _ => (LEFT, pair),
    })
}
