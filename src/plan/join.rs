//! Compiles a join's options to its conditions, and to the slots that they read.

use super::Once;
use super::binder::Binder;
use super::dissector::Slot;
use crate::document::equality::Case;
use crate::document::geometry::{Radius, Space};
use crate::document::number::to_f64;
use crate::error::{Error, Result};
use crate::expr::{Expr, Op, Scope};
use crate::message::{Setting, message};
use crate::operator::filter::Tolerances;
use crate::operator::join::{Conditions, JoinType, LEFT, Near, RIGHT, Tracking};
use crate::spec::{Distance, Edge, Feed, JoinOptions, Pattern, Reads, Spec};
use std::cmp::Ordering;

pub(super) fn compile(spec: &Spec, edges: &[Edge], options: &JoinOptions, binder: &mut Binder) -> Result<Conditions> {
    let spaces = [LEFT, RIGHT].map(|side| binder.side(side).scope.space);
    let mut conditions = Conditions {
        join_type: if options.track.is_some() { JoinType::Inner } else { options.join_type },
        case: spec.case,
        within_us: options.within_us,
        between_us: options.between_us,
        has_spans: edges.iter().any(|edge| edge.has_spans),
        inside: options.inside,
        space: if spaces.contains(&Space::Plane) { Space::Plane } else { Space::Globe },
        choice: options.choice,
        takes_changes: options.takes_changes,
        top: options.top.filter(|&top| top > 1),
        zone: Some(spec.session_zone().clone()),
        ..Conditions::default()
    };
    for key in &options.keys {
        add_key(&mut conditions, binder, LEFT, key.clone(), spec.case);
    }
    let mut pattern = options.pattern.clone().map(|Pattern { side, pattern, subject }| (side, [pattern, subject]));
    for (side, place) in options.places.iter().flatten().enumerate() {
        binder.side(side).compared_place = Some(place.clone());
    }
    let may_index_place = options.near.is_none() && (!conditions.uses_place() || options.places.is_some());
    let mut residual = Vec::new();
    for part in options.condition.iter().cloned().flat_map(Expr::into_conjuncts) {
        let rest = index(binder.names.with_sided_indexes(part), &mut conditions, &mut pattern, may_index_place, binder);
        residual.extend(rest.map_err(|why| Error::bad_value(Setting::Condition, why))?);
    }
    if conditions.uses_place() && spaces[LEFT] != spaces[RIGHT] {
        let why = message!("only one input is ", Setting::Planar, "; give it to both or neither");
        return Err(Error::invalid(Setting::Planar, why));
    }
    // Every key has its slot by now, so the others' numbers are final.
    if let Some((side, [pattern, subject])) = pattern {
        conditions.pattern_side = Some(side);
        binder.side(side).add(Slot::Pattern(pattern));
        binder.side(1 - side).add(Slot::Subject(subject));
    }
    if let Some(distance) = options.near.clone() {
        conditions.near = Some(match distance {
            Distance::Metres(metres) => Near::Fixed(Radius::new(metres, conditions.space)),
            Distance::Own { side, radius_m } => Near::Own { side, slot: binder.side(side).add(Slot::Radius(radius_m)) },
        });
    }
    let residual = Expr::all(residual).map(|residual| binder.bind(residual, false)).transpose();
    conditions.residual = residual.map_err(|why| Error::bad_value(Setting::Condition, why))?;
    for (side, edge) in edges.iter().enumerate() {
        conditions.latest_by[side] = edge.latest_by.clone().map(|key| binder.side(side).add(Slot::Value(key)));
        binder.side(side).has_successors = edge.latest_by.is_some();
        binder.side(side).is_timed = conditions.uses_time() || options.once_for_us.is_some();
        binder.side(side).is_placed = conditions.uses_place();
    }
    if let Feed::Input(input) = edges[RIGHT].feed
        && let Some(table) = Some(&spec.inputs[input]).filter(|table| table.is_followed_table())
    {
        if conditions.join_type.writes_unmatched(RIGHT) {
            let why = message!(
                "a followed table has no end at which to write what never matched; give another ",
                Setting::JoinType
            );
            return Err(Error::conflict(table.own(Setting::Follow), Setting::JoinType, why));
        }
        conditions.table_key_slot = table.version_key().map(|key| binder.side(RIGHT).add(Slot::Value(key)));
        binder.side(RIGHT).is_timed |= table.options.time.is_some();
    }
    conditions.tracking = options.track.as_ref().map(|track| {
        binder.side(LEFT).is_timed = true;
        Tracking {
            key_slot: binder.side(LEFT).add(Slot::Value(track.key.clone())),
            fence_slot: binder.side(RIGHT).add(Slot::Value(track.fence.clone())),
            dwell_us: track.dwell_us,
            lost_us: track.lost_us,
            absent: Vec::new(),
        }
    });
    Ok(conditions)
}

fn add_key(conditions: &mut Conditions, binder: &mut Binder, side: usize, [first, second]: [Expr; 2], case: Case) {
    binder.side(side).keys.push((first, case));
    binder.side(1 - side).keys.push((second, case));
    conditions.keys.push(case);
}

/// The two arguments, if each reads a different side: the first's side, then both as their documents see them.
fn across(arguments: &[Expr], binder: &Binder) -> Option<(usize, [Expr; 2])> {
    let [first, second] = arguments else { return None };
    match (binder.names.reads(first, false).ok()?, binder.names.reads(second, false).ok()?) {
        (Reads::One(side), Reads::One(other)) if side != other => {
            Some((side, [first, second].map(|expr| binder.names.unqualified(expr.clone()))))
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

/// Hands one conjunct of the condition to an index or to one side's scan. Returns what must still be checked on pairs.
fn index(
    part: Expr,
    conditions: &mut Conditions,
    pattern: &mut Option<(usize, [Expr; 2])>,
    may_index_place: bool,
    binder: &mut Binder,
) -> Result<Option<Expr>, String> {
    if let Reads::One(side) = binder.names.reads(&part, false)? {
        let part = binder.names.unqualified(part);
        let guard = &mut binder.side(side).guard;
        *guard = Expr::all(guard.take().into_iter().chain([part]).collect());
        return Ok(None);
    }
    let Expr::Apply(op, arguments) = &part else { return Ok(Some(part)) };
    let name = if let Op::Call(function) = op { function.name() } else { "" };
    let (arguments, bound_m) =
        bounded_distance(&part).map_or((&arguments[..], None), |(places, bound_m)| (places, Some(bound_m)));
    let Some((side, pair)) = across(arguments, binder) else { return Ok(Some(part)) };
    let is_compared =
        |at: usize| binder.sides[side ^ at].compared_place.as_ref().is_none_or(|place| *place == pair[at]);
    let may_index_place = may_index_place && conditions.near.is_none() && !conditions.inside && (0..2).all(is_compared);
    if *op == Op::Equal {
        add_key(conditions, binder, side, pair, Case::Exact);
    } else if name == "::same" {
        add_key(conditions, binder, side, pair.map(|key| Expr::call("::key", vec![key])), Case::Exact);
        return Ok(Some(part.clone()));
    } else if name == "matches" && pattern.is_none() {
        *pattern = Some((side, pair));
    } else if (name == "inside" || bound_m.is_some()) && may_index_place {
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

pub(super) fn compile_once(spec: &Spec, options: &JoinOptions, binder: &mut Binder) -> Result<Option<Once>> {
    if options.once.is_empty() {
        return Ok(None);
    }
    let values = options.once.iter().map(|value| binder.bind(value.clone(), true)).collect::<Result<Vec<_>, _>>();
    let values = values.map_err(|why| Error::bad_value(Setting::Once, why))?;
    let tolerances = Tolerances {
        keys: values.len(),
        case: spec.case,
        radius_m: None,
        space: binder.side(RIGHT).scope.space,
        window_us: options.once_for_us,
    };
    Ok(Some(Once { values, tolerances }))
}
