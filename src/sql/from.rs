//! `FROM`: sources, joins, unnesting and unions.

use super::names::{Member, Names};
use super::relation::{self, Column, Flow, Relation, SIDES};
use super::syntax::{Clause, Joined, Name, Origin, Pairing, SelectQuery};
use super::{Declared, Planner, TIME_HINT, refuse};
use crate::expr::{Expr, Fact, Op, Parsed};
use crate::operator::join::{Choice, JoinType, LEFT, RIGHT};
use crate::spec::{Edge, Feed, JoinOptions, Operation, Spec};
use std::cmp::Ordering;

/// Past this many values in a position, the rows are put in order instead.
const MAX_POSITION: usize = 32;

/// What has been joined so far.
pub struct Joining {
    pub flow: Flow,
    pub names: Names,
    /// The input's number, if it is a table that nothing has been joined with yet.
    table: Option<usize>,
}

impl Planner<'_> {
    pub fn from(&mut self, select: &SelectQuery) -> Parsed<Joining> {
        let mut joining = self.origin(&select.from)?;
        for (joined, at) in &select.joins {
            joining = match joined {
                Joined::Pair(pairing) => self.join(joining, pairing, *at)?,
                Joined::Unnest { array, item, ordinal } => {
                    self.unnest(joining, array, [Some(item), ordinal.as_ref()])?
                }
            };
        }
        self.scan(&mut joining, select.at)?;
        Ok(joining)
    }

    fn origin(&mut self, origin: &Origin) -> Parsed<Joining> {
        let (relation, table, name, alias) = match origin {
            Origin::Query { query, alias } => (self.query(query)?, None, "subquery", alias),
            Origin::Named { name, alias } => match self.find(name)? {
                Declared::Stream(relation) => (relation, None, name.text.as_str(), alias),
                // Each join looks its table up by its own key, so each has an input of its own.
                Declared::Table(input, columns) => {
                    (self.add_input(*input, columns), Some(self.spec.inputs.len() - 1), name.text.as_str(), alias)
                }
            },
        };
        let names =
            Names::of(&relation, Some(alias.as_ref().map_or(name, |alias| &alias.text)), alias.is_some(), &self.copies);
        Ok(Joining { flow: relation.flow, names, table })
    }

    /// Readies a table for its join.
    fn make_table(&mut self, joining: &mut Joining, join: &JoinOptions, at: usize) -> Parsed<bool> {
        let Some(number) = joining.table.take() else { return Ok(false) };
        let input = &mut self.spec.inputs[number];
        input.make_table(join.uses_time()).map_err(|error| super::in_script(at, &error))?;
        joining.flow.edge = Edge::of_input(number, &input.options);
        Ok(true)
    }

    /// A table that nothing is looked up in is read as a stream is.
    fn scan(&mut self, joining: &mut Joining, at: usize) -> Parsed<()> {
        if let Some(number) = joining.table {
            self.make_table(joining, &JoinOptions::default(), at)?;
            (self.spec.inputs[number].is_table, self.spec.inputs[number].options.refresh_us) = (false, None);
        }
        Ok(())
    }

    fn join(&mut self, mut left: Joining, pairing: &Pairing, at: usize) -> Parsed<Joining> {
        let (mut right, &Pairing { join_type, within_us, between_us, .. }) = (self.origin(&pairing.with)?, pairing);
        let choice = pairing.is_asof.then_some(Choice::AsOf);
        let mut options = JoinOptions { join_type, within_us, between_us, choice, ..JoinOptions::default() };
        let is_swapped = left.table.is_some() && right.table.is_none() && choice.is_none() && join_type.writes_pairs();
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
        check_join([&left, &right], &options, has_table, at)?;
        if [&left, &right].into_iter().any(|side| delays_revisions(&self.spec, &side.flow.edge)) {
            return refuse(at, "a stream with latest_by and from must go straight to its join; use OVER afterwards");
        }
        for (side, joining) in [&mut left, &mut right].into_iter().enumerate() {
            // As-of takes the last of the rows with one time, so they must come in a fixed order.
            let needs_order = side == RIGHT && choice.is_some();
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
        if let Some(((_, at), on)) = pairing.on.as_ref().zip(options.condition.as_ref()).filter(|_| choice.is_some())
            && looks_ahead(on, [&left.flow, &right.flow])
        {
            return refuse(
                *at,
                "ASOF takes the latest row at or before the left's time; looking ahead is not supported",
            );
        }
        let absent = [RIGHT, LEFT].map(|other| options.join_type.writes_unmatched(other));
        let is_timed = left.flow.edge.is_timed && if has_table { !absent[LEFT] } else { right.flow.edge.is_timed };
        let names = Names { is_timed, ..both(absent, join_type.writes_pairs())? };

        let position = match has_table {
            true => left.flow.position.as_ref().map(|_| left.flow.position_from(LEFT)),
            false if join_type.writes_pairs() => {
                Some([left.flow.position_from(LEFT), right.flow.position_from(RIGHT)].concat())
            }
            false => Some(left.flow.position_from(LEFT)),
        };
        let keeps_time =
            !absent[LEFT] && (choice.is_some() || !join_type.writes_pairs() || (has_table && !options.uses_time()));
        let clocks = if keeps_time { left.flow.clocks_from_left() } else { Vec::new() };
        let feed = self.add_step(Operation::Join(options), vec![left.flow.edge, right.flow.edge], at)?;
        Ok(Joining { flow: Flow { edge: Edge::new(feed, is_timed), position, clocks }, names, table: None })
    }

    fn unnest(&mut self, mut from: Joining, (array, at): &Clause, results: [Option<&Name>; 2]) -> Parsed<Joining> {
        self.scan(&mut from, *at)?;
        let (Joining { flow, names, .. }, at) = (from, *at);
        let feed = self.add_step(Operation::Unnest(names.plain(array, at, "UNNEST")?), vec![flow.edge.clone()], at)?;
        let results = results.into_iter().flatten().enumerate();
        let columns = results.map(|(index, name)| Column::named(&name.text, Expr::fact(Fact::Result(index))));
        let mut names = names.on_side(LEFT, false);
        names.add(vec![Member::new(None, false, columns.collect(), false)], at)?;
        let position = flow.position.as_ref().map(|_| [flow.position_from(LEFT), vec![Expr::fact(Fact::Result(1))]]);
        let (position, clocks) = (position.map(|parts| parts.concat()), flow.clocks_from_left());
        Ok(Joining { flow: Flow { edge: merged_edge(feed, &[&flow.edge], at)?, position, clocks }, names, table: None })
    }

    pub fn union(&mut self, mut sides: [Relation; 2], at: usize) -> Parsed<Relation> {
        for side in &mut sides {
            if side.flow.position.as_ref().is_some_and(|position| position.len() > MAX_POSITION) {
                *side = self.sorted(side, at)?;
            }
        }
        let [left, right] = sides;
        let either = |a: Expr, b: Expr| {
            Expr::when(relation::has_side(LEFT), a.qualified(SIDES[LEFT]), b.qualified(SIDES[RIGHT]))
        };
        let columns =
            match [&left, &right].map(|side| (!relation::is_open(&side.columns)).then_some(side.columns.len())) {
                [Some(before), Some(here)] if before != here => {
                    return refuse(
                        at,
                        format!("this SELECT has {here} column(s), and the one before UNION ALL has {before}"),
                    );
                }
                [Some(_), Some(_)] => {
                    let pairs = left.columns.into_iter().zip(right.columns);
                    pairs.map(|(a, b)| Column { value: either(a.value, b.value), ..a }).collect()
                }
                _ => vec![Column::fields_of(either(relation::row(&left.columns), relation::row(&right.columns)))],
            };
        let position = Some([left.flow.position_from(LEFT), right.flow.position_from(RIGHT)].concat());
        let feed = self.add_step(Operation::Union, vec![left.flow.edge.clone(), right.flow.edge.clone()], at)?;
        let edge = merged_edge(feed, &[&left.flow.edge, &right.flow.edge], at)?;
        Ok(Relation { flow: Flow { edge, position, clocks: Vec::new() }, columns })
    }
}

/// Whether the condition wants the right row no earlier than the left. Other engines then take the next row, and not
/// the latest, so it is refused.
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

/// The edge from a step whose rows keep the times and spans of `edges`.
fn merged_edge(feed: Feed, edges: &[&Edge], at: usize) -> Parsed<Edge> {
    if edges.iter().any(|edge| edge.latest_by.is_some()) {
        return refuse(at, "a stream with latest_by must go straight to its join; UNNEST or UNION ALL afterwards");
    }
    let is_timed = edges.iter().all(|edge| edge.is_timed);
    Ok(Edge { has_spans: is_timed && edges.iter().any(|edge| edge.has_spans), ..Edge::new(feed, is_timed) })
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
