//! `FROM`: sources, unnesting and unions.

use super::names::{Member, Names};
use super::relation::{self, Changing, Column, Flow, Relation, SIDES};
use super::syntax::{Clause, Joined, Name, Origin, SelectQuery};
use super::{Declared, Planner, refuse};
use crate::expr::{Expr, Fact, Parsed};
use crate::operator::join::{LEFT, RIGHT};
use crate::spec::{Edge, Feed, JoinOptions, Operation};

/// Past this many values in a position, the rows are put in order instead.
pub const MAX_POSITION: usize = 32;

/// What has been joined so far.
pub struct Joining {
    pub flow: Flow,
    pub names: Names,
    /// The input's number, if it is a table that nothing has been joined with yet.
    pub table: Option<usize>,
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

    pub fn origin(&mut self, origin: &Origin) -> Parsed<Joining> {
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
    pub fn make_table(&mut self, joining: &mut Joining, join: &JoinOptions, at: usize) -> Parsed<bool> {
        let Some(number) = joining.table.take() else { return Ok(false) };
        let input = &mut self.spec.inputs[number];
        input.make_table(join.uses_time()).map_err(|error| super::in_script(at, &error))?;
        joining.flow.edge = Edge::of_input(number, &input.options);
        Ok(true)
    }

    /// A table that nothing is looked up in is read as a stream is.
    pub fn scan(&mut self, joining: &mut Joining, at: usize) -> Parsed<()> {
        // One that never ends has no last versions, so its changes go on as they come.
        joining.table.take_if(|number| self.spec.inputs[*number].options.follow);
        if let Some(number) = joining.table {
            self.make_table(joining, &JoinOptions::default(), at)?;
            (self.spec.inputs[number].is_table, self.spec.inputs[number].options.refresh_us) = (false, None);
        }
        Ok(())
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
        let edge = merged_edge(feed, &[&flow.edge], at)?;
        Ok(Joining { flow: Flow { edge, position, clocks, changing: flow.changing }, names, table: None })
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
        let changing = Changing::of_both([&left.flow, &right.flow]);
        Ok(Relation { flow: Flow { edge, position, clocks: Vec::new(), changing }, columns })
    }
}

/// The edge from a step whose rows keep the times and spans of `edges`.
fn merged_edge(feed: Feed, edges: &[&Edge], at: usize) -> Parsed<Edge> {
    if edges.iter().any(|edge| edge.latest_by.is_some()) {
        return refuse(at, "a stream with latest_by must go straight to its join; UNNEST or UNION ALL afterwards");
    }
    let is_timed = edges.iter().all(|edge| edge.is_timed);
    Ok(Edge { has_spans: is_timed && edges.iter().any(|edge| edge.has_spans), ..Edge::new(feed, is_timed) })
}
