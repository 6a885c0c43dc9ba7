//! What a join's clauses ask for: `ON`, `USING`, `NEAR`, `NEAREST` and `TRACK`.

use super::from::Joining;
use super::names::{Member, Names, ROWTIME, is_word};
use super::relation::Column;
use super::syntax::{AsOf, Clause, Name, Near, Pairing, TrackClause};
use super::{Planner, TIME_HINT, in_script, refuse};
use crate::expr::{Expr, Op, Parsed, Path, PathStep};
use crate::operator::join::{Choice, JoinType, LEFT, RIGHT};
use crate::spec::{Distance, Feed, JoinOptions, Operation, Reads, SideNames, Spec, Track};
use std::cmp::Ordering;
use std::convert::Infallible;

/// What holds a side's key of a `USING`, until the join has its names.
fn key_name(side: usize, number: usize) -> String {
    format!("$using {side} {number}")
}

fn side_names() -> SideNames {
    SideNames::of_join(&JoinOptions::default())
}

fn path(name: String) -> Expr {
    Expr::Path(Path::new(vec![PathStep::Name(name)]))
}

/// The options that need no names. `ASOF` may yet turn out to look ahead.
pub fn options(pairing: &Pairing, right: &Joining, at: usize) -> Parsed<JoinOptions> {
    let choice = match (&pairing.nearest, pairing.asof) {
        (Some(_), Some(_)) => return refuse(at, "give ASOF or NEAREST, not both"),
        (Some((_, (Expr::Path(path), _))), _) if is_word(path, ROWTIME) => Some(Choice::NearestTime),
        (Some(_), _) => Some(Choice::NearestPlace),
        (_, Some(AsOf::SystemTime)) if right.table.is_some() || !right.flow.edge.is_timed => None,
        (_, Some(AsOf::Next)) => Some(Choice::Next),
        (_, asof) => asof.map(|_| Choice::AsOf),
    };
    let &Pairing { join_type, within_us, between_us, inside, once_for_us, .. } = pairing;
    let top = pairing.nearest.as_ref().map(|nearest| nearest.0);
    let options =
        JoinOptions { join_type, within_us, between_us, choice, top, inside, once_for_us, ..JoinOptions::default() };
    options.check_top().map_err(|error| in_script(at, &error)).map(|()| options)
}

/// The keys of `USING` or `NATURAL`. Each side's values of them are added to its names.
pub fn using(pairing: &Pairing, sides: &mut [Joining; 2], at: usize) -> Parsed<Vec<Name>> {
    let mut keys = pairing.using.clone();
    if pairing.is_natural {
        let fields = |side: &Joining| {
            side.names.members.iter().map(|it| Member::field_names(&it.columns)).collect::<Option<Vec<_>>>()
        };
        let (Some(left), Some(right)) = (fields(&sides[LEFT]), fields(&sides[RIGHT])) else {
            return refuse(at, "NATURAL needs both sides' fields before they come; write USING (key)");
        };
        let left = left.concat();
        keys.extend(right.concat().into_iter().filter(|name| left.contains(name)).map(|text| Name { text, at }));
        if keys.is_empty() {
            return refuse(at, "the two sides have no field of the same name; write JOIN … ON");
        }
    }
    for (side, Joining { names, .. }) in sides.iter_mut().enumerate() {
        for (number, Name { text, at }) in keys.iter().enumerate() {
            let key = Expr::Path(Path { at: crate::expr::At(*at), ..Path::new(vec![PathStep::Name(text.clone())]) });
            let own = Names { outer: None, ..names.clone() }.plain(&key, *at, "USING")?;
            names.shared.push(Column::named(&key_name(side, number), own));
            names.members.iter_mut().filter(|_| side == RIGHT).for_each(|member| member.merged.push(text.clone()));
        }
    }
    Ok(keys)
}

/// The names over a pair, in the order that the sides were written.
pub fn candidates(sides: &[Joining; 2], is_swapped: bool, absent: [bool; 2], at: usize) -> Parsed<Names> {
    let mut names = [LEFT, RIGHT].map(|side| sides[side].names.clone().on_side(side, absent[side]));
    names.rotate_left(usize::from(is_swapped));
    let [mut first, second] = names;
    first.is_timed = false;
    first.merge(second, at).map(|()| first)
}

/// Whether a key, a place or a pattern narrows the pairs down.
pub fn has_index(conditions: &[Expr], options: &JoinOptions) -> bool {
    let is_indexed = |part: &Expr| match (part, part.called()) {
        (Expr::Apply(Op::Equal, pair), _) => across(pair).is_some(),
        (_, Some((name, _))) => matches!(name, "same_key" | "::same" | "inside" | "matches"),
        _ => part.parts().iter().any(|part| matches!(part.called(), Some(("distance", _)))),
    };
    options.inside || conditions.iter().any(is_indexed)
}

/// The left's value and the right's, each as its own rows see it.
fn across(values: &[Expr]) -> Option<[Expr; 2]> {
    let names = side_names();
    let of_side = |side| values.iter().find(|value| names.reads(value, false) == Ok(Reads::One(side))).cloned();
    Some([of_side(LEFT)?, of_side(RIGHT)?].map(|value| names.unqualified(value))).filter(|_| values.len() == 2)
}

pub struct Asked<'a> {
    pub pairing: &'a Pairing,
    pub using: &'a [Name],
    /// Conditions that a later `WHERE` puts on the rows.
    pub hints: &'a [Clause],
    pub at: usize,
}

impl Asked<'_> {
    /// All that a pair must meet, over the `candidates`.
    pub fn conditions(&self, candidates: &Names, sides: &[Joining; 2]) -> Parsed<Vec<Expr>> {
        let mut all = Vec::new();
        for number in 0..self.using.len() {
            let pair = [LEFT, RIGHT].map(|side| candidates.resolve(&path(key_name(side, number)), self.at));
            let is_time = self.pairing.asof == Some(AsOf::Asked) && number + 1 == self.using.len();
            let op = if is_time { Op::Compare(Ordering::Greater, true) } else { Op::Equal };
            all.push(Expr::Apply(op, pair.into_iter().collect::<Parsed<_>>()?));
        }
        if let Some((on, at)) = &self.pairing.on {
            if on.has(&|part| matches!(part, Expr::Apply(Op::Subquery(..), _))) {
                return refuse(
                    *at,
                    "a subquery cannot stand in ON; put it in WHERE, or in the source that it is about",
                );
            }
            all.extend(candidates.plain(on, *at, "ON")?.into_conjuncts());
        }
        let own_links = candidates.links.len() - sides[RIGHT].names.links.len().min(candidates.links.len());
        for mut link in candidates.links[own_links..].iter().cloned() {
            let mut outer = |part: &Expr| {
                Ok::<_, Infallible>(if let Expr::Apply(Op::Outer(number), _) = part {
                    candidates.carried.get(*number).cloned()
                } else {
                    None
                })
            };
            let Ok(()) = link.replace_parts(&mut outer);
            all.push(link);
        }
        Ok(all)
    }

    /// Those of the hints that the pair alone decides.
    pub fn hinted(&self, candidates: &Names) -> Vec<Expr> {
        let names = Names { outer: None, ..candidates.clone() };
        let is_own = |hint: &&Clause| {
            let is_outer = |name: &str| candidates.outer.is_some() && candidates.member(name).is_none();
            !hint.0.has(&|part| match part {
                Expr::Path(path) => path.first_name().is_none_or(is_outer),
                _ => matches!(part, Expr::Apply(Op::Subquery(..), _)),
            })
        };
        self.hints.iter().filter(is_own).filter_map(|(hint, at)| names.plain(hint, *at, "WHERE").ok()).collect()
    }

    /// Gives the join's rows the keys of its `USING`. The first `links` are those of the side that was written first.
    pub fn finish_names(&self, names: &mut Names, join_type: JoinType, links: usize) -> Parsed<()> {
        for (number, key) in self.using.iter().enumerate() {
            let value = |side| names.resolve(&path(key_name(side, number)), self.at);
            let is_either = join_type.writes_unmatched(RIGHT);
            let value =
                if is_either { Expr::call("coalesce", vec![value(LEFT)?, value(RIGHT)?]) } else { value(LEFT)? };
            names.shared.push(Column { is_row: is_either, ..Column::named(&key.text, value) });
        }
        names.shared.retain(|column| !column.name.as_ref().is_some_and(|name| name.starts_with("$using ")));
        names.links.truncate(links);
        names.is_flat |= !self.using.is_empty() || self.pairing.is_listed || self.pairing.is_lateral;
        Ok(())
    }
}

impl Planner<'_> {
    pub fn add_conditions(
        &self,
        options: &mut JoinOptions,
        asked: &Asked,
        (sides, candidates): (&[Joining; 2], &Names),
        more: Vec<Expr>,
    ) -> Parsed<()> {
        let (mut conditions, pairing) = ([asked.conditions(candidates, sides)?, more].concat(), asked.pairing);
        conditions.retain(|part| {
            let key = part.called().filter(|call| call.0 == "same_key").and_then(|call| across(call.1));
            key.map(|key| options.keys.push(key)).is_none()
        });
        options.condition = Expr::all(conditions);
        options.near = match &pairing.near {
            Some(Near::Own((radius, at))) => {
                let radius = candidates.plain(radius, *at, "NEAR")?;
                let Ok(Reads::One(side)) = side_names().reads(&radius, false) else {
                    return refuse(*at, "NEAR takes a distance such as '100m', or one side's radius in metres");
                };
                Some(Distance::Own { side, radius_m: side_names().unqualified(radius) })
            }
            Some(Near::Metres(metres)) => Some(Distance::Metres(*metres)),
            None => None,
        };
        let by =
            pairing.nearest.as_ref().map(|nearest| &nearest.1).filter(|_| options.choice == Some(Choice::NearestPlace));
        if let Some((by, at)) = by.filter(|by| !matches!(&by.0, Expr::Path(path) if is_word(path, "PLACE"))) {
            let by = candidates.plain(by, *at, "NEAREST BY")?;
            options.places = by.called().filter(|call| call.0 == "distance").and_then(|call| across(call.1));
            if options.places.is_none() {
                return refuse(*at, "NEAREST BY takes ROWTIME, PLACE, or the distance() between a place of each side");
            }
        }
        if uses_own_places(options) && sides.iter().any(|side| own_place(&self.spec, side.flow.edge.feed).is_none()) {
            let why =
                "NEAR, INSIDE and BY PLACE join two sources WITH (place = '…'); else write distance() or inside()";
            return refuse(asked.at, why);
        }
        if let Some(track) = &pairing.track {
            options.check_tracked_type().map_err(|error| in_script(track.key.1, &error))?;
            options.track = Some(self.track(track, sides.each_ref(), candidates)?);
        }
        Ok(())
    }

    fn track(&self, clause: &TrackClause, [left, right]: [&Joining; 2], candidates: &Names) -> Parsed<Track> {
        let &TrackClause { key: (ref key, at), dwell_us, lost_us } = clause;
        let (key, sides) = (candidates.plain(key, at, "TRACK BY")?, SideNames::of_join(&JoinOptions::default()));
        if sides.reads(&key, false) != Ok(Reads::One(LEFT)) {
            return refuse(at, "TRACK BY names what moves, which is the stream before the JOIN");
        } else if !left.flow.edge.is_timed {
            return refuse(at, format!("TRACK BY takes each key's rows in the order of time; {TIME_HINT}"));
        } else if left.flow.edge.latest_by.is_some() {
            return refuse(at, "TRACK BY already takes each key's rows in turn; leave out that stream's latest_by");
        }
        let version_key = match right.flow.edge.feed {
            Feed::Input(input) => self.spec.inputs[input].version_key(),
            Feed::Step(_) => right.flow.edge.latest_by.clone(),
        };
        let row = right.names.members.first().map_or(Expr::NULL, |member| member.row.clone());
        Ok(Track { key: sides.unqualified(key), fence: Track::fence(version_key, row), dwell_us, lost_us })
    }
}

fn uses_own_places(join: &JoinOptions) -> bool {
    join.places.is_none() && (join.near.is_some() || join.inside || join.choice == Some(Choice::NearestPlace))
}

/// The `place` of the source whose documents a feed gives.
fn own_place(spec: &Spec, feed: Feed) -> Option<Expr> {
    match feed {
        Feed::Input(input) => match &spec.inputs[input].options.place[..] {
            [] => None,
            [whole] => Some(whole.clone()),
            pair => Some(Expr::call("point", pair.into())),
        },
        Feed::Step(step) => {
            let step = Some(&spec.steps[step]).filter(|step| step.operation == Operation::Pass)?;
            own_place(spec, step.edges[LEFT].feed)
        }
    }
}

/// A document's place goes only as far as the first step, so a join that comes later reads it again.
pub fn carry_places(spec: &mut Spec) {
    for number in 0..spec.steps.len() {
        let feeds = Vec::from_iter(spec.steps[number].edges.iter().map(|edge| edge.feed));
        let places = feeds.iter().map(|&feed| own_place(spec, feed)).collect::<Option<Vec<_>>>();
        if let Operation::Join(join) = &mut spec.steps[number].operation
            && uses_own_places(join)
            && feeds.iter().any(|feed| matches!(feed, Feed::Step(_)))
        {
            join.places = places.and_then(|places| places.try_into().ok());
        }
    }
}
