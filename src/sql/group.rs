//! `GROUP BY` and `WINDOW`: from expressions over rows to expressions over a group's results.

use super::names::{Names, ROWTIME, WINDOW_EDGES, is_word};
use super::relation::{Changing, Flow, SIDES};
use super::syntax::{Clause, SelectQuery};
use super::{Planner, refuse};
use crate::document::equality::Case;
use crate::expr::{Call, Expr, Fact, Parsed};
use crate::operator::join::LEFT;
use crate::operator::window::{Aggregate, Grouping, Window};
use crate::spec::{Edge, Operation};

pub struct Grouper<'n> {
    names: &'n Names,
    grouping: Grouping<Expr>,
}

fn result(index: usize) -> Expr {
    Expr::fact(Fact::Result(index))
}

impl<'n> Grouper<'n> {
    pub fn new(select: &SelectQuery, keys: &[Clause], names: &'n Names, case: Case) -> Parsed<Self> {
        let window = select.window.map_or(Window::None, |window| window.0);
        match select.emits_changes {
            Some(at) if matches!(window, Window::Session { .. }) => {
                return refuse(
                    at,
                    "EMIT CHANGES cannot go with a SESSION window, since a row out of order may merge two sessions; use EMIT FINAL",
                );
            }
            _ => {}
        }
        let (emits_changes, aggregates) = (select.emits_changes.is_some(), Vec::new());
        let grouping = Grouping {
            keys: Vec::new(),
            aggregates,
            window,
            emits_changes,
            takes_changes: false,
            withdraws: false,
            case,
        };
        let mut grouper = Self { names, grouping };
        for (key, at) in keys {
            // Every group is of one window anyway.
            if grouper.window_edge(key).is_none() {
                grouper.grouping.keys.push(names.plain(key, *at, "GROUP BY")?);
            }
        }
        Ok(grouper)
    }

    fn window_edge(&self, expr: &Expr) -> Option<usize> {
        let Expr::Path(path) = expr else { return None };
        WINDOW_EDGES.iter().position(|word| self.grouping.window != Window::None && is_word(path, word))
    }

    fn is_timed(&self) -> bool {
        self.names.is_timed && (self.grouping.window != Window::None || self.grouping.emits_changes)
    }

    /// The expression over a group's results. Calls with `OVER` stay in it.
    pub fn lift(&mut self, expr: &Expr, at: usize) -> Parsed<Expr> {
        if let Some(edge) = self.window_edge(expr) {
            return Ok(result(edge));
        }
        let resolved = self.names.plain(expr, at, "");
        if let Some(key) = self.grouping.keys.iter().position(|key| resolved.as_ref() == Ok(key)) {
            return Ok(result(WINDOW_EDGES.len() + key));
        }
        match expr {
            Expr::Across(call) if call.over.is_none() => self.aggregate(call),
            Expr::Path(path) if is_word(path, ROWTIME) && self.is_timed() => Ok(Expr::fact(Fact::Time)),
            Expr::Path(path) => match resolved? {
                constant if constant.paths().is_empty() => Ok(constant),
                _ if let Some(word) = WINDOW_EDGES.iter().find(|word| is_word(path, &word.replace("OW", "OW_"))) => {
                    refuse(path.at.0, format!("{path} is no key of the groups; did you mean {word}?"))
                }
                _ => refuse(
                    path.at.0,
                    format!(
                        "{path} may differ within a group; add it to GROUP BY, or use an aggregate such as MAX({path})"
                    ),
                ),
            },
            _ => {
                let mut expr = self.names.copies.of(expr, at)?;
                for part in expr.parts_across_mut() {
                    *part = self.lift(part, at)?;
                }
                Ok(expr)
            }
        }
    }

    fn aggregate(&mut self, call: &Call) -> Parsed<Expr> {
        let arguments =
            call.arguments.iter().map(|argument| self.names.plain(argument, call.at.0, "another aggregate"));
        let aggregate = Aggregate::of(call, arguments.collect::<Parsed<_>>()?);
        let Grouping { keys, aggregates, .. } = &mut self.grouping;
        let index = aggregates.iter().position(|known| *known == aggregate).unwrap_or(aggregates.len());
        aggregates.extend((index == aggregates.len()).then_some(aggregate));
        Ok(result(WINDOW_EDGES.len() + keys.len() + index))
    }

    pub fn finish(self, planner: &mut Planner, mut flow: Flow, at: usize) -> Parsed<Flow> {
        let (is_timed, mut grouping) = (self.is_timed(), self.grouping);
        let has_windows = grouping.window != Window::None;
        flow = if has_windows { flow } else { planner.as_changes(flow, at)? };
        if flow.changing.is_some_and(|changing| has_windows && !changing.settles_by_time) {
            return refuse(
                at,
                "these rows keep changing, so no WINDOW of them would close; give the EMIT CHANGES query a WINDOW too, or use this one on its source",
            );
        } else if flow.changing.is_some() && grouping.emits_changes {
            (grouping.takes_changes, flow.position) = (true, None);
        } else {
            flow = planner.net(flow, at)?;
        }
        let changing = grouping.emits_changes.then_some(Changing { settles_by_time: has_windows, is_emitted: true });
        let needs_order =
            grouping.emits_changes || grouping.aggregates.iter().any(|call| call.function.depends_on_order());
        if needs_order && flow.position.is_some() {
            flow = planner.sort(&flow, at)?;
            let arguments = grouping.aggregates.iter_mut().flat_map(|call| &mut call.arguments);
            grouping.keys.iter_mut().chain(arguments).for_each(|value| *value = value.clone().qualified(SIDES[LEFT]));
        }
        // Groups leave in the order in which they were first seen, which only an ordered input fixes.
        let position =
            flow.position.map(|_| (0..grouping.keys.len()).map(|key| result(WINDOW_EDGES.len() + key)).collect());
        let clocks = match grouping.window {
            Window::Hopping { .. } => vec![result(0), result(1)],
            Window::Session { .. } => vec![result(1)],
            Window::None => Vec::new(),
        };
        let feed = planner.add_step(Operation::Group(grouping), vec![flow.edge], at)?;
        Ok(Flow { edge: Edge::new(feed, is_timed), position, clocks, changing })
    }
}
