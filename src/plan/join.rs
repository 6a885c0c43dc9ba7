//! Compiles a join's options to its conditions, and to the slots that they read.

use super::binder::{Binder, Reads};
use super::dissector::Slot;
use super::{Edge, Feed, Job, JobInput, JoinOptions, Once};
use crate::document::equality::Case;
use crate::document::geometry::{Radius, Space};
use crate::document::number::to_f64;
use crate::document::units;
use crate::error::bail;
use crate::expr::{Expr, Op, Parser, Scope, parse_operand, split_outside_quotes};
use crate::operator::filter::Tolerances;
use crate::operator::join::{Choice, Conditions, LEFT, Near, RIGHT};
use std::cmp::Ordering;

pub(super) fn compile(
    job: &Job,
    edges: &[Edge],
    options: &JoinOptions,
    binder: &mut Binder,
) -> Result<Conditions, String> {
    let spaces = [LEFT, RIGHT].map(|side| binder.side(side).scope.space);
    let mut conditions = Conditions {
        join_type: options.join_type,
        case: job.case,
        within_us: options.within_us,
        between_us: options.between_us,
        has_spans: edges.iter().any(|edge| edge.has_spans),
        inside: options.inside,
        space: if spaces.contains(&Space::Plane) { Space::Plane } else { Space::Globe },
        choice: options.choice,
        zone: Some(job.session_zone().clone()),
        ..Conditions::default()
    };
    let flagged = |edge: &Edge| {
        if let Feed::Input(input) = edge.feed {
            Some(&job.inputs[input]).filter(|input| !input.is_in_script)
        } else {
            None
        }
    };
    if let [Some(left), Some(right)] = [LEFT, RIGHT].map(|side| flagged(&edges[side])) {
        check([left, right], options)?;
    }
    for on in &options.on {
        for key in split_outside_quotes(on, &[',']) {
            let (side, pair) = sides_of(key, binder).map_err(|why| format!("--on: {why}"))?;
            add_key(&mut conditions, binder, side, pair, job.case);
        }
    }
    let mut pattern = options
        .pattern
        .as_deref()
        .map(|text| sides_of(text, binder))
        .transpose()
        .map_err(|why| format!("--match: {why}"))?;
    let may_index_place = options.near.is_none() && !conditions.uses_place();
    let mut residual = Vec::new();
    for part in options.condition.iter().cloned().flat_map(Expr::into_conjuncts) {
        let rest = index(binder.with_sided_indexes(part), &mut conditions, &mut pattern, may_index_place, binder);
        residual.extend(rest.map_err(|why| format!("--where: {why}"))?);
    }
    if conditions.uses_place() && spaces[LEFT] != spaces[RIGHT] {
        bail!("only one input is --planar; give it to both or neither");
    }
    // Every key has its slot by now, so the others' numbers are final.
    if let Some((side, [pattern, subject])) = pattern {
        conditions.pattern_side = Some(side);
        binder.side(side).add(Slot::Pattern(pattern));
        binder.side(1 - side).add(Slot::Subject(subject));
    }
    if let Some(text) = &options.near {
        conditions.near = Some(near(text, conditions.space, binder).map_err(|why| format!("--near: {why}"))?);
    }
    conditions.residual = Expr::all(residual).map(|residual| binder.bind(residual, false)).transpose()?;
    for (side, edge) in edges.iter().enumerate() {
        conditions.latest_by[side] = edge.latest_by.clone().map(|key| binder.side(side).add(Slot::Value(key)));
        binder.side(side).has_successors = edge.latest_by.is_some();
        binder.side(side).is_timed = conditions.uses_time() || options.once_for_us.is_some();
        binder.side(side).is_placed = conditions.uses_place();
    }
    Ok(conditions)
}

/// Refuses flags that lack what they need.
fn check(inputs: [&JobInput; 2], options: &JoinOptions) -> Result<(), String> {
    let given = |flags: &[(&'static str, bool)]| flags.iter().find(|flag| flag.1).map(|flag| flag.0);
    let timed = given(&[
        ("--within", options.within_us.is_some()),
        ("--between", options.between_us.is_some()),
        ("--asof", options.choice == Some(Choice::AsOf)),
        ("--nearest time", options.choice == Some(Choice::NearestTime)),
    ]);
    let placed = given(&[
        ("--near", options.near.is_some()),
        ("--inside", options.inside),
        ("--nearest place", options.choice == Some(Choice::NearestPlace)),
    ]);
    if timed.or(placed).is_none() && options.on.is_empty() && options.pattern.is_none() && options.condition.is_none() {
        bail!(
            "a join needs a condition: --on, --match, --within, --between, --near, --inside or --where; `docjoin patterns LEFT RIGHT` suggests some"
        );
    }
    for input in inputs {
        let lacks = |condition: &str, what: &str| {
            format!(
                "{condition} needs each document's {what}, and the {} input has none; name it with --{what} PATH or {} PATH",
                input.role,
                input.flag(what)
            )
        };
        match (timed.or(options.once_for_us.map(|_| "--once-for")), placed) {
            (Some(condition), _) if !input.options.is_timed() => {
                return Err(lacks(condition, "time"));
            }
            (_, Some(condition)) if input.options.place.is_empty() => return Err(lacks(condition, "place")),
            _ if input.options.latest_by.is_some() && timed.is_none() => {
                bail!("--latest-by needs a time condition; for the document in force, add --within 0s")
            }
            _ => {}
        }
    }
    Ok(())
}

/// Reads `A` or `A=B`. Returns A's side, which is the left unless the paths say otherwise, then A and B.
fn sides_of(text: &str, binder: &Binder) -> Result<(usize, [Expr; 2]), String> {
    let (first, second) = match split_outside_quotes(text, &['='])[..] {
        [both] => (both, both),
        [first, second] => (first, second),
        _ => bail!("'{text}' has more than one =; write LEFT_PATH=RIGHT_PATH"),
    };
    let pair = [parse_operand(first)?, parse_operand(second)?].map(|expr| binder.with_sided_indexes(expr));
    // A field may itself be called `left`, so sides count only if both are named, and differently.
    let qualified = |expr: &Expr| {
        binder
            .reads(expr, false)
            .ok()
            .filter(|_| expr.paths().iter().all(|path| path.steps.len() > 1 || text.contains('.')))
    };
    Ok(match pair.each_ref().map(qualified) {
        [Some(Reads::One(side)), Some(Reads::One(other))] if side != other => {
            (side, pair.map(|expr| binder.unqualified(expr)))
        }
        _ => (LEFT, pair),
    })
}

fn add_key(conditions: &mut Conditions, binder: &mut Binder, side: usize, [first, second]: [Expr; 2], case: Case) {
    binder.side(side).keys.push((first, case));
    binder.side(1 - side).keys.push((second, case));
    conditions.keys.push(case);
}

fn near(text: &str, space: Space, binder: &mut Binder) -> Result<Near, String> {
    if text.trim_start().starts_with(|c: char| c.is_ascii_digit() || c == '-' || c == '.') {
        return Ok(Near::Fixed(Radius::new(units::distance_m(text)?, space)));
    }
    let radius = binder.with_sided_indexes(parse_operand(text)?);
    let Reads::One(side) = binder.reads(&radius, false)? else {
        bail!("give a distance such as 100m, or one side's radius in metres, as left.PATH")
    };
    let radius = binder.unqualified(radius);
    Ok(Near::Own { side, slot: binder.side(side).add(Slot::Radius(radius)) })
}

/// The two arguments, if each reads a different side: the first's side, then both as their documents see them.
fn across(arguments: &[Expr], binder: &Binder) -> Option<(usize, [Expr; 2])> {
    let [first, second] = arguments else { return None };
    match (binder.reads(first, false).ok()?, binder.reads(second, false).ok()?) {
        (Reads::One(side), Reads::One(other)) if side != other => {
            Some((side, [first, second].map(|expr| binder.unqualified(expr.clone()))))
        }
        _ => None,
    }
}

/// The arguments of `distance(…)` and its bound, if `part` bounds a distance from above by a constant.
fn bounded_distance(part: &Expr) -> Option<(&[Expr], f64)> {
    let Expr::Apply(Op::Compare(order, _), sides) = part else { return None };
    let (small, large) =
        if *order == Ordering::Less { (sides.first()?, sides.last()?) } else { (sides.last()?, sides.first()?) };
    let Expr::Apply(Op::Call(function), places) = small else { return None };
    let bound_m =
        to_f64(large.eval(&Scope::EMPTY).value()).filter(|bound_m| *bound_m >= 0.0 && large.paths().is_empty())?;
    (function.name() == "distance").then_some((places, bound_m))
}

/// Hands one conjunct of `--where` to an index or to one side's scan. Returns what must still be checked on pairs.
fn index(
    part: Expr,
    conditions: &mut Conditions,
    pattern: &mut Option<(usize, [Expr; 2])>,
    may_index_place: bool,
    binder: &mut Binder,
) -> Result<Option<Expr>, String> {
    if let Reads::One(side) = binder.reads(&part, false)? {
        let part = binder.unqualified(part);
        let guard = &mut binder.side(side).guard;
        *guard = Expr::all(guard.take().into_iter().chain([part]).collect());
        return Ok(None);
    }
    let Expr::Apply(op, arguments) = &part else { return Ok(Some(part)) };
    let name = if let Op::Call(function) = op { function.name() } else { "" };
    let (arguments, bound_m) =
        bounded_distance(&part).map_or((&arguments[..], None), |(places, bound_m)| (places, Some(bound_m)));
    let Some((side, pair)) = across(arguments, binder) else { return Ok(Some(part)) };
    if *op == Op::Equal {
        add_key(conditions, binder, side, pair, Case::Exact);
    } else if name == "matches" && pattern.is_none() {
        *pattern = Some((side, pair));
    } else if (name == "inside" || bound_m.is_some()) && may_index_place && !conditions.uses_place() {
        binder.side(side).compared_place = Some(pair[0].clone());
        binder.side(1 - side).compared_place = Some(pair[1].clone());
        conditions.inside = bound_m.is_none();
        conditions.near = bound_m.map(|bound_m| Near::Fixed(Radius::new(bound_m, conditions.space)));
        // The index's bound is inclusive.
        return Ok(matches!(op, Op::Compare(_, false)).then_some(part.clone()));
    } else {
        return Ok(Some(part));
    }
    Ok(None)
}

pub(super) fn compile_once(job: &Job, options: &JoinOptions, binder: &mut Binder) -> Result<Option<Once>, String> {
    let Some(text) = &options.once else { return Ok(None) };
    let values = Parser::parse_all(text, |parser| parser.list(Parser::expression));
    let values = values
        .and_then(|values| values.into_iter().map(|value| binder.bind(value, true)).collect::<Result<Vec<_>, _>>());
    let values = values.map_err(|why| format!("--once: {why}"))?;
    let tolerances = Tolerances {
        keys: values.len(),
        case: job.case,
        radius_m: None,
        space: binder.side(RIGHT).scope.space,
        window_us: options.once_for_us,
    };
    Ok(Some(Once { values, tolerances }))
}
