//! Plans the clauses that need rows in order: `OVER` and `ORDER BY`.

use super::relation::{Changing, Column, Flow, Relation, SIDES};
use super::select::Outputs;
use super::syntax::SelectQuery;
use super::{Planner, TIME_HINT, refuse};
use crate::expr::{Call, Expr, Fact, Frame, Function, Over, Parsed, SortKey};
use crate::operator::join::LEFT;
use crate::operator::window::{Aggregate, Analytic, Ordering, Release};
use crate::spec::{Edge, Feed, Operation};

/// The size of the tumbling window that each row is in, and its `WINDOWSTART` and `WINDOWEND`.
type OwnWindows = Option<(i64, [Expr; 2])>;

/// A call as the operator runs it, and how long it must hold rows back.
fn analytic(call: &Call, over: &Over, flow: &Flow, windows: &OwnWindows) -> Parsed<(Analytic<Expr>, Release)> {
    let (at, name) = (call.at.0, call.function.name().to_uppercase());
    if let Some(inner) = call.parts().flat_map(Expr::calls).next() {
        return refuse(inner.at.0, "one OVER cannot stand in another; work it out in a stream of its own first");
    }
    if let Some(window) = &over.name {
        return refuse(at, format!("no WINDOW clause defines {window}"));
    }
    let by_time = match &over.order[..] {
        [] => true,
        [by] => !by.descends && flow.is_clock(&by.key),
        _ => false,
    };
    let is_instant = over.partition.iter().any(|key| flow.is_clock(key));
    let window_us = windows
        .as_ref()
        .filter(|(_, edges)| over.partition.iter().any(|key| edges.contains(key)))
        .map(|window| window.0);
    let (mut function, mut arguments) = (call.function, call.arguments.clone());
    let frame = match function {
        Function::RowNumber if by_time && !is_instant && window_us.is_none() => {
            function = Function::Count;
            Frame::Rows(None)
        }
        _ if function.is_rank() => {
            let (partition, order) = (over.partition.clone(), over.order.clone());
            let release =
                if is_instant { Release::ByWatermark } else { window_us.map_or(Release::AtEnd, Release::ByWindow) };
            return Ok((
                Analytic { aggregate: Aggregate::new(function, arguments), partition, order, frame: Frame::Rows(None) },
                release,
            ));
        }
        _ if !by_time => {
            return refuse(
                at,
                format!("{name}() runs in time order alone; leave out its ORDER BY, or write ORDER BY ROWTIME"),
            );
        }
        Function::Lag => {
            let offset = (arguments.len() > 1).then(|| arguments.remove(1));
            let rows = |offset: Expr| {
                if let Expr::Literal(rows) = offset { rows.value().to_text()?.parse().ok() } else { None }
            };
            let Some(rows) = offset.map_or(Some(1), rows) else {
                return refuse(at, "LAG's second argument is a whole number of rows");
            };
            Frame::Rows(Some(rows))
        }
        _ => match over.frame {
            Some(Frame::RangeUs(_)) if !flow.edge.is_timed => {
                return refuse(at, format!("RANGE needs each row's time; {TIME_HINT}"));
            }
            // A partition of one instant can be forgotten after it.
            None | Some(Frame::RangeUs(_)) if is_instant => Frame::RangeUs(Some(0)),
            Some(frame) => frame,
            None if over.order.is_empty() => {
                return refuse(
                    at,
                    format!(
                        "{name}() OVER needs a frame; for a running value, add ROWS UNBOUNDED PRECEDING, and for a total, use GROUP BY"
                    ),
                );
            }
            None => Frame::RangeUs(None),
        },
    };
    let analytic = Analytic {
        aggregate: Aggregate::new(function, arguments),
        partition: over.partition.clone(),
        order: Vec::new(),
        frame,
    };
    Ok((analytic, Release::AtOnce))
}

/// The expression over the rows of the step that works out `calls`.
fn after(expr: &mut Expr, calls: &[Call]) {
    match expr {
        Expr::Across(call) => {
            *expr = Expr::fact(Fact::Result(calls.iter().take_while(|known| *known != &**call).count()))
        }
        Expr::Path(path) => path.qualify(SIDES[LEFT]),
        _ => expr.parts_mut().iter_mut().for_each(|part| after(part, calls)),
    }
}

impl Planner<'_> {
    fn add_order(&mut self, flow: &Flow, analytics: Vec<Analytic<Expr>>, release: Release, at: usize) -> Parsed<Flow> {
        let least = if flow.edge.is_timed || flow.position.is_some() { Release::ByWatermark } else { Release::AtOnce };
        let (position, case) = (flow.position.clone().unwrap_or_default(), self.spec.case);
        let ordering =
            Ordering { position, analytics, release: release.max(least), case, limit: None, greatest_rank: None };
        let feed = self.add_step(Operation::Order(ordering), vec![flow.edge.clone()], at)?;
        let latest_by = flow.edge.latest_by.clone().map(|key| key.qualified(SIDES[LEFT]));
        let edge = Edge { feed, selection: Vec::new(), latest_by, ..flow.edge.clone() };
        Ok(Flow { edge, position: None, clocks: flow.clocks_from_left(), changing: None })
    }

    /// Ranks that follow each change of their rows.
    fn changing_ranks(&mut self, flow: Flow, analytics: Vec<Analytic<Expr>>, at: usize) -> Parsed<Flow> {
        let is_alike = |call: &Analytic<Expr>| {
            call.aggregate.function.is_rank()
                && (&call.partition, &call.order) == (&analytics[0].partition, &analytics[0].order)
        };
        if !analytics.iter().all(is_alike) {
            return refuse(
                at,
                "over changes, a query's calls with OVER must be ranks in one order; give the others a stream of their own",
            );
        }
        let (position, release, case) = (Vec::new(), Release::AtEachChange, self.spec.case);
        let ordering = Ordering { position, analytics, release, case, limit: None, greatest_rank: None };
        let feed = self.add_step(Operation::Order(ordering), vec![flow.edge], at)?;
        // A row keeps its time when its rank changes, so the rows come in no order of time.
        let changing = Some(Changing { settles_by_time: false, is_emitted: true });
        Ok(Flow { changing, ..Flow::new(Edge::new(feed, false)) })
    }

    /// The rows in order of time, then of position. They are the left side of the new flow's.
    pub fn sort(&mut self, flow: &Flow, at: usize) -> Parsed<Flow> {
        self.add_order(flow, Vec::new(), Release::AtOnce, at)
    }

    pub fn sorted(&mut self, relation: &Relation, at: usize) -> Parsed<Relation> {
        let from_left =
            |column: &Column| Column { value: column.value.clone().qualified(SIDES[LEFT]), ..column.clone() };
        Ok(Relation { flow: self.sort(&relation.flow, at)?, columns: relation.columns.iter().map(from_left).collect() })
    }

    /// Tells the sort that has just made this flow how many of its rows are wanted.
    pub fn limit_sort(&mut self, flow: &Flow, rows: u64) {
        if let Feed::Step(step) = flow.edge.feed
            && let Operation::Order(ordering) = &mut self.spec.steps[step].operation
        {
            ordering.limit = Some(rows);
        }
    }

    /// Works out the calls with `OVER`, and puts their results in their place.
    pub fn over(
        &mut self,
        mut flow: Flow,
        outputs: &mut Outputs,
        windows: OwnWindows,
        select: &SelectQuery,
    ) -> Parsed<Flow> {
        let at = select.at;
        let (mut calls, mut analytics, mut release) = (Vec::<Call>::new(), Vec::new(), Release::AtOnce);
        for value in outputs.values() {
            for call in value.calls() {
                if let Some(over) = call.over.as_ref().filter(|_| !calls.contains(call)) {
                    let (analytic, own_release) = analytic(call, over, &flow, &windows)?;
                    release = release.max(own_release);
                    analytics.push(analytic);
                    calls.push(call.clone());
                }
            }
        }
        if calls.is_empty() {
            return Ok(flow);
        }
        outputs.values().for_each(|value| after(value, &calls));
        // The other calls go by the rows before, which here are the earlier changes.
        if analytics.iter().any(|call| call.aggregate.function.is_rank()) {
            flow = if release == Release::AtEnd { self.as_changes(flow, at)? } else { flow };
            if flow.changing.is_some() && select.emits_changes.is_some() {
                return self.changing_ranks(flow, analytics, at);
            }
            flow = self.net(flow, at)?;
        }
        self.add_order(&flow, analytics, release, at)
    }

    /// Rows that go by time first leave as the watermark passes. Any other order needs the end of the input.
    pub fn order_by(&mut self, mut flow: Flow, mut outputs: Outputs, at: usize) -> Parsed<Relation> {
        let mut order: Vec<SortKey<Expr>> = std::mem::take(&mut outputs.order);
        let Some(first) = order.first() else { return Ok(Relation { flow, columns: outputs.columns }) };
        let by_time = !first.descends && flow.is_clock(&first.key);
        if flow.changing.is_some_and(|changing| !by_time || !changing.is_emitted) {
            flow = self.net(flow, at)?;
        }
        let (partition, release) = if by_time {
            order.remove(0);
            (vec![Expr::fact(Fact::Time)], Release::ByWatermark)
        } else {
            // Only a step's rows can lose their times. Ties still go by time where arrival would not be fixed.
            let position = flow
                .position
                .map(|rest| flow.edge.is_timed.then(|| Expr::fact(Fact::Time)).into_iter().chain(rest).collect());
            let feed = self.add_step(Operation::Pass, vec![flow.edge], at)?;
            flow = Flow { position, ..Flow::new(Edge::new(feed, false)) };
            (Vec::new(), Release::AtEnd)
        };
        let aggregate = Aggregate::new(Function::RowNumber, Vec::new());
        let rank = (!order.is_empty()).then_some(Analytic { aggregate, partition, order, frame: Frame::Rows(None) });
        outputs.values().for_each(|value| after(value, &[]));
        Ok(Relation { flow: self.add_order(&flow, rank.into_iter().collect(), release, at)?, columns: outputs.columns })
    }
}
