//! `JOIN`, with its `ASOF`, `NEAREST` and `TRACK`.

use super::from::{Joining, MAX_POSITION};
use super::names::{Member, Names, ROWTIME, is_word};
use super::relation::{Changing, Column, Flow, SIDES};
use super::syntax::{Clause, Pairing, TrackClause};
use super::{Planner, TIME_HINT, in_script, refuse};
use crate::expr::{Expr, Fact, Op, Parsed};
use crate::operator::join::{Choice, JoinType, LEFT, RIGHT};
use crate::spec::{Edge, Feed, JoinOptions, Operation, Reads, SideNames, Spec, TRACK_FACTS, Track};
use std::cmp::Ordering;

impl Planner<'_> {
    pub fn join(&mut self, mut left: Joining, pairing: &Pairing, at: usize) -> Parsed<Joining> {
        let (mut right, &Pairing { join_type, within_us, between_us, .. }) = (self.origin(&pairing.with)?, pairing);
        let (choice, top) = (choice_of(pairing, at)?, pairing.nearest.as_ref().map(|nearest| nearest.0));
        let mut options = JoinOptions { join_type, within_us, between_us, choice, top, ..JoinOptions::default() };
        options.check_top().map_err(|error| in_script(at, &error))?;
        let is_symmetric = choice.is_none() && pairing.track.is_none() && join_type.writes_pairs();
        let is_swapped = left.table.is_some() && right.table.is_none() && is_symmetric;
        if is_swapped {
            std::mem::swap(&mut left, &mut right);
            options.between_us = between_us.map(|[low_us, high_us]| [-high_us, -low_us]);
            options.join_type = match join_type {
                JoinType::Left => JoinType::Right,
                JoinType::Right => JoinType::Left,
                same => same,
            };
        }
        self.scan(&mut left, at)?;
        let has_table = self.make_table(&mut right, &options, at)?;
        self.fit_changes([&mut left, &mut right], &mut options, (has_table, pairing.track.is_some()), at)?;
        check_join([&left, &right], &options, has_table, at)?;
        if [&left, &right].into_iter().any(|side| delays_revisions(&self.spec, &side.flow.edge)) {
            return refuse(at, "a stream with latest_by and from must go straight to its join; use OVER afterwards");
        }
        for (side, joining) in [&mut left, &mut right].into_iter().enumerate() {
            // A choice takes the last of the rows with one time, and a track takes them in turn, so their order must be fixed.
            let needs_order = if side == RIGHT { choice.is_some() } else { pairing.track.is_some() };
            if joining.flow.position.as_ref().is_some_and(|position| needs_order || position.len() > MAX_POSITION) {
                joining.flow = self.sort(&joining.flow, at)?;
                joining.names = std::mem::take(&mut joining.names).on_side(LEFT, false);
            }
        }

        let both = |absent: [bool; 2], has_right: bool| {
            let [mut first, mut second] =
                [(&left, LEFT), (&right, RIGHT)].map(|(own, side)| own.names.clone().on_side(side, absent[side]));
            if is_swapped {
                std::mem::swap(&mut first, &mut second);
            }
            first.is_timed = false;
            first.add(if has_right { second.members } else { Vec::new() }, at).map(|()| first)
        };
        let candidates = both([false; 2], true)?;
        options.condition = pairing.on.as_ref().map(|(on, at)| candidates.plain(on, *at, "ON")).transpose()?;
        if pairing.is_asof && options.condition.as_ref().is_some_and(|on| looks_ahead(on, [&left.flow, &right.flow])) {
            options.choice = Some(Choice::Next);
        }
        if let Some((_, by)) = pairing.nearest.as_ref().filter(|_| choice == Some(Choice::NearestPlace)) {
            options.places = Some(places(by, &candidates)?);
        }
        if let Some(track) = &pairing.track {
            options.check_tracked_type().map_err(|error| in_script(track.key.1, &error))?;
            options.track = Some(self.track(track, [&left, &right], &candidates)?);
            let mut names = Names { is_timed: true, ..both([false, track.lost_us.is_some()], true)? };
            let facts = TRACK_FACTS.map(|(name, fact)| Column::named(name, Expr::fact(fact)));
            names.add(vec![Member::new(None, false, facts.into(), false)], at)?;
            let feed = self.add_step(Operation::Join(options), vec![left.flow.edge, right.flow.edge], at)?;
            return Ok(Joining { flow: Flow::new(Edge::new(feed, true)), names, table: None });
        }
        let absent = [RIGHT, LEFT].map(|other| options.join_type.writes_unmatched(other));
        if options.takes_changes {
            // A pair is as old as its records, and may come at any time, so the rows have no order of time.
            let names = Names { is_timed: false, ..both(absent, join_type.writes_pairs())? };
            let feed = self.add_step(Operation::Join(options), vec![left.flow.edge, right.flow.edge], at)?;
            let changing = Some(Changing { settles_by_time: false, is_emitted: false });
            return Ok(Joining { flow: Flow { changing, ..Flow::new(Edge::new(feed, false)) }, names, table: None });
        }
        let changing = left.flow.changing.filter(|_| has_table);
        let is_timed = left.flow.edge.is_timed && if has_table { !absent[LEFT] } else { right.flow.edge.is_timed };
        let names = Names { is_timed, ..both(absent, join_type.writes_pairs())? };

        let position = match has_table {
            true => left.flow.position.as_ref().map(|_| left.flow.position_from(LEFT)),
            false if join_type.writes_pairs() => {
                Some([left.flow.position_from(LEFT), right.flow.position_from(RIGHT)].concat())
            }
            false => Some(left.flow.position_from(LEFT)),
        };
        let is_as_of = options.choice == Some(Choice::AsOf);
        let keeps_time =
            !absent[LEFT] && (is_as_of || !join_type.writes_pairs() || (has_table && !options.uses_time()));
        let clocks = if keeps_time { left.flow.clocks_from_left() } else { Vec::new() };
        let feed = self.add_step(Operation::Join(options), vec![left.flow.edge, right.flow.edge], at)?;
        Ok(Joining { flow: Flow { edge: Edge::new(feed, is_timed), position, clocks, changing }, names, table: None })
    }

    /// Has the join see the current value of whatever changes.
    fn fit_changes(
        &mut self,
        sides: [&mut Joining; 2],
        options: &mut JoinOptions,
        (has_table, is_tracked): (bool, bool),
        at: usize,
    ) -> Parsed<()> {
        let (uses_time, is_plain) = (options.uses_time(), options.choice.is_none() && !is_tracked);
        for (side, Joining { flow, .. }) in sides.into_iter().enumerate() {
            if !uses_time && !is_tracked && (side == LEFT || !has_table) {
                *flow = self.as_changes(flow.clone(), at)?;
            }
            let Some(changing) = flow.changing else { continue };
            // A table is only looked up in, so each change goes through it.
            if has_table && !is_tracked && !options.join_type.writes_unmatched(RIGHT) {
                continue;
            } else if !uses_time && is_plain && !has_table {
                (options.takes_changes, flow.position) = (true, None);
            } else if changing.settles_by_time || !(uses_time || (is_tracked && side == LEFT)) {
                *flow = self.net(flow.clone(), at)?;
            } else if side == RIGHT
                && (options.choice.is_none() || !flow.edge.selection.is_empty())
                && self.as_versions(flow)
            {
                options.within_us = options.within_us.or(options.between_us.is_none().then_some(0));
            }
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

/// `ASOF` may yet turn out to look ahead.
fn choice_of(pairing: &Pairing, at: usize) -> Parsed<Option<Choice>> {
    match &pairing.nearest {
        None => Ok(pairing.is_asof.then_some(Choice::AsOf)),
        Some(_) if pairing.is_asof => refuse(at, "give ASOF or NEAREST, not both"),
        Some((_, (Expr::Path(path), _))) if is_word(path, ROWTIME) => Ok(Some(Choice::NearestTime)),
        Some(_) => Ok(Some(Choice::NearestPlace)),
    }
}

/// The left's and the right's place in `NEAREST BY distance(…)`.
fn places((by, at): &Clause, candidates: &Names) -> Parsed<[Expr; 2]> {
    let (by, sides) = (candidates.plain(by, *at, "NEAREST BY")?, SideNames::of_join(&JoinOptions::default()));
    let is_distance = matches!(&by, Expr::Apply(Op::Call(function), _) if function.name() == "distance");
    let of_side = |side| by.parts().iter().find(|place| sides.reads(place, false) == Ok(Reads::One(side)));
    match [LEFT, RIGHT].map(of_side) {
        [Some(left), Some(right)] if is_distance => Ok([left, right].map(|place| sides.unqualified(place.clone()))),
        _ => refuse(*at, "NEAREST BY takes ROWTIME, or the distance() between a place of each side"),
    }
}

/// Whether the condition wants the right row no earlier than the left.
fn looks_ahead(on: &Expr, flows: [&Flow; 2]) -> bool {
    let is_clock = |value: &Expr, side: usize| {
        let mut clocks = flows[side].clocks.iter().cloned().chain([Expr::fact(Fact::Time)]);
        clocks.any(|clock| clock.qualified(SIDES[side]) == *value)
    };
    on.clone().into_conjuncts().iter().any(|part| match (part, part.parts()) {
        (Expr::Apply(Op::Compare(Ordering::Less, _), _), [earlier, later])
        | (Expr::Apply(Op::Compare(Ordering::Greater, _), _), [later, earlier]) => {
            is_clock(earlier, LEFT) && is_clock(later, RIGHT)
        }
        _ => false,
    })
}

/// Whether versions that are sent ahead of their start have been sorted by that start, and so would come too late to
/// withdraw those that they revise.
fn delays_revisions(spec: &Spec, edge: &Edge) -> bool {
    let (mut feed, mut is_sorted) = (edge.feed, false);
    loop {
        match feed {
            Feed::Input(input) => {
                return is_sorted && edge.latest_by.is_some() && spec.inputs[input].options.from.is_some();
            }
            Feed::Step(step) => {
                is_sorted |= matches!(spec.steps[step].operation, Operation::Order(_));
                feed = spec.steps[step].edges[0].feed;
            }
        }
    }
}

fn check_join(sides: [&Joining; 2], options: &JoinOptions, has_table: bool, at: usize) -> Parsed<()> {
    for (side, Joining { flow, names, .. }) in sides.into_iter().enumerate() {
        let name = names.members.iter().filter_map(|member| member.name.as_deref()).collect::<Vec<_>>().join(" JOIN ");
        if options.uses_time() && !flow.edge.is_timed {
            return refuse(at, format!("WITHIN and ASOF compare times, and {name} has none; {TIME_HINT}"));
        }
        if flow.edge.latest_by.is_some() && !options.uses_time() {
            return refuse(at, format!("{name} has latest_by, which needs a time condition; add WITHIN 0 SECONDS"));
        }
        if flow.edge.latest_by.is_some() && has_table && side == LEFT {
            return refuse(
                at,
                format!(
                    "{name} has latest_by, which a join with a table cannot wait for; declare the table as a STREAM"
                ),
            );
        }
    }
    Ok(())
}
