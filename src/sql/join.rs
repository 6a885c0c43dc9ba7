//! `JOIN`: its step, and what is known of its rows.

use super::from::{Joining, MAX_POSITION};
use super::join_clauses::{self, Asked, candidates};
use super::names::Member;
use super::offsets::Offsets;
use super::relation::{self, Changing, Clock, ClockRole, Column, Flow, SIDES};
use super::syntax::{AsOf, Clause, Pairing};
use super::{Planner, TIME_HINT, refuse};
use crate::expr::{Expr, Fact, Op, Parsed};
use crate::operator::join::{Choice, JoinType, LEFT, RIGHT};
use crate::spec::{Edge, Feed, JoinOptions, Operation, Retiming, Spec, TRACK_FACTS};

/// How a join's sides come to be compared by time, where its clauses do not say.
#[derive(Default)]
struct Timing {
    /// Over each side's rows.
    retimings: [Option<Retiming>; 2],
    /// What must not be null.
    needed: [Vec<Expr>; 2],
    /// Whether a side's rows have lost their own times; and the most that the new are later, if that is known.
    is_moved: [bool; 2],
    lead_us: Option<i64>,
}

impl Planner<'_> {
    /// `hints` are conditions that a later `WHERE` puts on the rows.
    pub fn join(&mut self, mut sides: [Joining; 2], pairing: &Pairing, hints: &[Clause], at: usize) -> Parsed<Joining> {
        let mut options = join_clauses::options(pairing, &sides[RIGHT], at)?;
        let using = join_clauses::using(pairing, &mut sides, at)?;
        let asked =
            Asked { pairing, using: &using, hints: if options.join_type == JoinType::Inner { hints } else { &[] }, at };
        if let Some(grace_us) = pairing.grace_us {
            let reach_us =
                options.within_us.into_iter().chain(options.between_us.into_iter().flatten().map(i64::abs)).max();
            sides.iter().for_each(|side| self.give_grace(side.flow.edge.feed, grace_us + reach_us.unwrap_or(0), None));
        }
        let timing = self.find_timing(&mut sides, &asked, &mut options)?;
        let is_symmetric = options.choice.is_none() && pairing.track.is_none() && options.join_type.writes_pairs();
        let is_swapped = sides[LEFT].table.is_some() && sides[RIGHT].table.is_none() && is_symmetric;
        let written_type = options.join_type;
        if is_swapped {
            sides.swap(LEFT, RIGHT);
            options.between_us = options.between_us.map(|[low_us, high_us]| [-high_us, -low_us]);
            options.join_type = match written_type {
                JoinType::Left => JoinType::Right,
                JoinType::Right => JoinType::Left,
                same => same,
            };
        }
        let were_timed = [LEFT, RIGHT].map(|side| sides[side].flow.edge.is_timed);
        let has_table = self.ready_sides(&mut sides, &mut options, &timing, pairing, at)?;
        let names = candidates(&sides, is_swapped, [false; 2], at)?;
        let restores_time =
            timing.is_moved != [false; 2] && were_timed[LEFT] && (were_timed[RIGHT] || pairing.is_lateral);
        // No condition is pushed down past the step that restores the times.
        let hinted = restores_time.then(|| asked.hinted(&names)).into_iter().flatten();
        let is_null = |side: usize, value: &Expr| Expr::Apply(Op::IsNull, vec![value.clone().qualified(SIDES[side])]);
        let needed = [LEFT, RIGHT]
            .into_iter()
            .flat_map(|side| timing.needed[side].iter().map(move |value| is_null(side, value)));
        let more = hinted.chain(needed.map(|is_null| Expr::Apply(Op::Not, vec![is_null]))).collect();
        self.add_conditions(&mut options, &asked, (&sides, &names), more)?;

        let absent = match &pairing.track {
            Some(track) => [false, track.lost_us.is_some()],
            None => [RIGHT, LEFT].map(|other| options.join_type.writes_unmatched(other)),
        };
        let mut names = match options.join_type.writes_pairs() {
            true => candidates(&sides, is_swapped, absent, at)?,
            false => sides[LEFT].names.clone().on_side(LEFT, false),
        };
        asked.finish_names(&mut names, written_type, sides[usize::from(is_swapped)].names.links.len())?;
        options.once = pairing.once.iter().map(|(value, at)| names.plain(value, *at, "ONCE")).collect::<Parsed<_>>()?;
        options.once.iter_mut().for_each(crate::spec::Track::resolve);
        let mut flow = rows(&sides, &options, (has_table, pairing.is_lateral), absent);
        if options.track.is_some() {
            let facts = TRACK_FACTS.map(|(name, fact)| Column::named(name, Expr::fact(fact)));
            names.members.insert(0, Member::new(None, false, facts.into(), false));
        }
        if timing.is_moved != [false; 2] {
            (flow.edge.is_timed, flow.clocks) = (false, Vec::new());
        }
        let (writes_pairs, join_flows) =
            (options.join_type.writes_pairs(), sides.each_ref().map(|side| side.flow.clone()));
        flow.edge.feed = self.add_step(Operation::Join(options), sides.map(|side| side.flow.edge).into(), at)?;
        names.is_timed = flow.edge.is_timed;
        let joining = Joining { flow, names, table: None };
        // A subquery leaves the rows around it their times.
        let follows_left = pairing.is_lateral && were_timed[LEFT] && writes_pairs && joining.flow.changing.is_none();
        if !restores_time && !follows_left {
            return Ok(joining);
        }
        let own = |side: usize| relation::from_side(Expr::fact(Fact::Time), side, absent[side]);
        let is_left_only = pairing.is_lateral || !writes_pairs;
        let time = if is_left_only { own(LEFT) } else { Expr::call("greatest", vec![own(LEFT), own(RIGHT)]) };
        let lag_us =
            if restores_time { timing.lead_us.filter(|_| !is_left_only) } else { (!were_timed[RIGHT]).then_some(0) };
        let mut joining =
            Joining { flow: Flow { edge: Edge { is_timed: true, ..joining.flow.edge }, ..joining.flow }, ..joining };
        joining = self.retime(joining, time, lag_us, at)?;
        let clocks = Flow { clocks: join_flows[LEFT].clocks_from_left(), ..joining.flow.clone() }.clocks_from_left();
        joining.flow.clocks = if is_left_only { clocks } else { Vec::new() };
        Ok(joining)
    }

    /// Gives the join whatever window its conditions imply.
    fn find_timing(&mut self, sides: &mut [Joining; 2], asked: &Asked, options: &mut JoinOptions) -> Parsed<Timing> {
        let names = candidates(sides, false, [false; 2], asked.at)?;
        let conditions = [asked.conditions(&names, sides)?, asked.hinted(&names)].concat();
        let (bounds, mut timing) = (self.bounds(&conditions, sides), Timing::default());
        let is_timed = sides.iter().all(|side| side.flow.edge.is_timed);
        let is_plain = |side: &Joining| side.flow.changing.is_none() && !side.flow.edge.has_spans;
        if options.choice == Some(Choice::AsOf) && asked.pairing.asof == Some(AsOf::Asked) {
            options.choice = Some(if Self::looks_ahead(&bounds, sides) { Choice::Next } else { Choice::AsOf });
        }
        let system_time = asked.pairing.system_time.as_ref().filter(|_| options.choice.is_some());
        let values = match (system_time, self.as_of(&bounds)) {
            (Some((time, at)), _) => [sides[LEFT].names.plain(time, *at, "AS OF")?, Expr::fact(Fact::Time)],
            (_, Some((choice, values)))
                if asked.pairing.asof.is_some()
                    && !is_timed
                    && options.within_us.is_none()
                    && options.between_us.is_none() =>
            {
                options.choice = Some(choice);
                values
            }
            _ if !self.finds_windows || options.uses_time() || options.choice.is_some() => return Ok(timing),
            _ if asked.pairing.track.is_some() || !sides.iter().all(is_plain) => return Ok(timing),
            _ => return self.find_window(sides, (&bounds, &conditions), options, asked.at),
        };
        for (side, value) in values.into_iter().enumerate() {
            if self.offsets(&sides[side].flow, &value) != Some(Offsets::NONE) {
                sides.iter_mut().try_for_each(|side| self.scan(side, asked.at))?;
                let from = Expr::call("::instant", vec![value]);
                timing.needed[side].push(from.clone());
                (timing.retimings[side], timing.is_moved[side]) =
                    (Some(Retiming { from, until: None, lag_us: None }), true);
            }
        }
        // A row has its left side's time.
        timing.is_moved[RIGHT] &= options.choice != Some(Choice::AsOf);
        Ok(timing)
    }

    fn find_window(
        &mut self,
        sides: &mut [Joining; 2],
        (bounds, conditions): (&[super::bands::Bound], &[Expr]),
        options: &mut JoinOptions,
        at: usize,
    ) -> Parsed<Timing> {
        let tables = Vec::from_iter(sides.iter().filter_map(|side| side.table));
        let may_change = |&table: &usize| {
            self.spec.inputs[table].options.follow || self.spec.inputs[table].input.name().contains("://")
        };
        // A table is looked up in by its key or its place, and has no other index.
        if !tables.is_empty() && (join_clauses::has_index(conditions, options) || tables.iter().any(may_change)) {
            return Ok(Timing::default());
        }
        let (exact_us, loose_us) = (self.band_us(bounds, sides, false), self.band_us(bounds, sides, true));
        let spans = self.spans(bounds, sides).filter(|_| exact_us.is_none());
        if spans.is_some() || loose_us.is_some() {
            sides.iter_mut().try_for_each(|side| self.scan(side, at))?;
        }
        let Some(spans) = spans else {
            options.between_us = loose_us;
            return Ok(Timing::default());
        };
        options.within_us = Some(0);
        let lead_us = spans[LEFT].lead_us.zip(spans[RIGHT].lead_us).map(|(left_us, right_us)| left_us.max(right_us));
        let (is_moved, needed) =
            (spans.each_ref().map(|span| !span.keeps_time), spans.each_ref().map(|it| it.needed.clone()));
        Ok(Timing { retimings: spans.map(|span| span.retiming), needed, is_moved, lead_us })
    }

    /// Returns whether the right side is a table.
    fn ready_sides(
        &mut self,
        sides: &mut [Joining; 2],
        options: &mut JoinOptions,
        timing: &Timing,
        pairing: &Pairing,
        at: usize,
    ) -> Parsed<bool> {
        self.scan(&mut sides[LEFT], at)?;
        let has_table = self.make_table(&mut sides[RIGHT], options, at)?;
        self.fit_changes(sides.each_mut(), options, (has_table, pairing.track.is_some()), at)?;
        if sides.iter().any(|side| delays_revisions(&self.spec, &side.flow.edge)) {
            return refuse(at, "a stream with latest_by and from must go straight to its join; use OVER afterwards");
        }
        for (side, joining) in sides.iter_mut().enumerate() {
            // A choice takes the last of the rows with one time, and a track takes them in turn, so their order must be fixed.
            let needs_order = if side == RIGHT { options.choice.is_some() } else { pairing.track.is_some() };
            match &timing.retimings[side] {
                Some(retiming) => self.retime_edge(&mut joining.flow.edge, retiming.clone(), at)?,
                None if joining
                    .flow
                    .position
                    .as_ref()
                    .is_some_and(|it| (needs_order || it.len() > MAX_POSITION) && timing.needed[side].is_empty()) =>
                {
                    joining.flow = self.sort(&joining.flow, at)?;
                    joining.names = std::mem::take(&mut joining.names).on_side(LEFT, false);
                }
                None => {}
            }
        }
        check_join(sides.each_ref(), options, has_table, at).map(|()| has_table)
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
}

/// What is known of a join's rows, but for their feed.
fn rows(
    [left, right]: &[Joining; 2],
    options: &JoinOptions,
    (has_table, is_subquery): (bool, bool),
    absent: [bool; 2],
) -> Flow {
    let (flows, writes_pairs) = ([&left.flow, &right.flow], options.join_type.writes_pairs());
    let flow = |is_timed| Flow::new(Edge::new(flows[LEFT].edge.feed, is_timed));
    if options.track.is_some() {
        return flow(true);
    } else if options.takes_changes {
        // A pair is as old as its records, and may come at any time, so the rows have no order of time.
        return Flow { changing: Some(Changing { settles_by_time: false, is_emitted: false }), ..flow(false) };
    }
    let is_timed = flows[LEFT].edge.is_timed
        && if has_table { !absent[LEFT] } else { flows[RIGHT].edge.is_timed || (is_subquery && !writes_pairs) };
    let position = match has_table {
        true => flows[LEFT].position.as_ref().map(|_| flows[LEFT].position_from(LEFT)),
        false if writes_pairs => Some([LEFT, RIGHT].map(|side| flows[side].position_from(side)).concat()),
        false => Some(flows[LEFT].position_from(LEFT)),
    };
    let keeps_time = options.choice == Some(Choice::AsOf) || !writes_pairs || (has_table && !options.uses_time());
    let band_us = options.between_us.or(options.within_us.map(|within_us| [-within_us, within_us]));
    let clocks = match band_us.filter(|_| !flows.iter().any(|flow| flow.edge.has_spans)) {
        _ if keeps_time && !absent[LEFT] => flows[LEFT].clocks_from_left(),
        // A pair has the later of its two times.
        Some([least_us, most_us]) => {
            let near = |side: usize, lag_us: i64| {
                flows[side].clocks_from(side).into_iter().filter(move |_| !absent[side]).map(move |clock| {
                    let offsets_us = clock.offsets_us.map(|[low_us, high_us]| [low_us - lag_us.max(0), high_us]);
                    Clock { offsets_us, role: ClockRole::Near, ..clock }
                })
            };
            near(LEFT, most_us).chain(near(RIGHT, -least_us)).take(MAX_POSITION).collect()
        }
        None => Vec::new(),
    };
    Flow { position, clocks, changing: flows[LEFT].changing.filter(|_| has_table), ..flow(is_timed) }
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
            return refuse(
                at,
                format!(
                    "WITHIN and ASOF compare times, and {name} has none; {TIME_HINT}, or compare two columns in ON"
                ),
            );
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
