//! Plans the clauses that need rows in order: `OVER` and `ORDER BY`.

use super::outputs::Outputs;
use super::relation::{Changing, Column, Flow, Relation, SIDES};
use super::syntax::SelectQuery;
use super::{Planner, TIME_HINT, refuse};
use crate::expr::{Bound, Call, Expr, Fact, Frame, Function, Over, Parameter, Parsed, SortKey};
use crate::operator::join::LEFT;
use crate::operator::window::{Aggregate, Analytic, Ordering, Release};
use crate::spec::{Edge, Feed, Operation};

/// The size of the tumbling window that each row is in, and its `WINDOWSTART` and `WINDOWEND`.
type OwnWindows = Option<(i64, [Expr; 2])>;

/// Each may need a step of its own. Any more share one, which waits for the end of the input.
const MAX_STREAMING_LEADS: usize = 32;

/// Takes the offset out of the arguments of `LAG` or `LEAD`. A negative one turns each into the other.
fn take_offset(aggregate: &mut Aggregate<Expr>, at: usize) -> Parsed<u64> {
    let offset = (aggregate.arguments.len() > 1).then(|| aggregate.arguments.remove(1));
    let rows = |offset| if let Expr::Literal(rows) = offset { rows.value().to_text()?.parse().ok() } else { None };
    let Some(rows): Option<i128> = offset.map_or(Some(1), rows) else {
        let name = aggregate.function.name().to_uppercase();
        return refuse(at, format!("{name}'s second argument is a whole number of rows"));
    };
    if rows < 0 {
        aggregate.function = if aggregate.function == Function::Lag { Function::Lead } else { Function::Lag };
    }
    Ok(u64::try_from(rows.unsigned_abs()).unwrap_or(u64::MAX))
}

/// The frame of a call that sorts its partitions, and the order that the frame is measured in.
fn sorted_frame(function: Function, over: &Over, flow: &Flow, at: usize) -> Parsed<(Frame, Vec<SortKey<Expr>>)> {
    let bounds = match function {
        _ if function.is_rank() => return Ok((Frame::Rows(None), over.order.clone())),
        Function::Lag | Function::Lead => [Bound::Rows(0); 2],
        _ => over.frame.filter(|_| !function.is_positional()).unwrap_or(Frame::RangeUs(None)).bounds(),
    };
    let is_measured = bounds.iter().any(|bound| matches!(bound, Bound::Us(_) | Bound::Number(_)));
    let order = match over.order.len() {
        0 if is_measured && flow.edge.is_timed => {
            vec![SortKey { key: Expr::fact(Fact::Time), descends: false, nulls_first: false }]
        }
        0 if is_measured => return refuse(at, format!("RANGE needs an ORDER BY, or each row's time; {TIME_HINT}")),
        2.. if is_measured => return refuse(at, "a RANGE of some size needs an ORDER BY of one value"),
        _ => over.order.clone(),
    };
    Ok((Frame::Between(bounds), order))
}

/// A call as the operator runs it, and how long it must hold rows back. It runs in time order if it can, and otherwise
/// sorts its partitions. A `LEAD` can only if it `may_lead`.
fn analytic(
    (call, over): (&Call, &Over),
    flow: &Flow,
    windows: &OwnWindows,
    may_lead: bool,
) -> Parsed<(Analytic<Expr>, Release)> {
    let at = call.at.0;
    if let Some(inner) = call.parts().flat_map(Expr::calls).next() {
        return refuse(inner.at.0, "one OVER cannot stand in another; work it out in a stream of its own first");
    } else if let Some(window) = &over.name {
        return refuse(at, format!("no WINDOW clause defines {window}"));
    }
    let by_time = match &over.order[..] {
        [] => true,
        [by] => !by.descends && flow.is_clock(&by.key),
        _ => false,
    };
    let window = windows.as_ref().filter(|(_, edges)| over.partition.iter().any(|key| edges.contains(key)));
    let is_instant = over.partition.iter().any(|key| flow.is_clock(key));
    // When a partition is known to be whole.
    let whole =
        if is_instant { Release::ByWatermark } else { window.map_or(Release::AtEnd, |it| Release::ByWindow(it.0)) };
    let (mut aggregate, partition) = (Aggregate::of(call, call.arguments.clone()), over.partition.clone());
    let has_offset = matches!(call.function, Function::Lag | Function::Lead);
    let offset = has_offset.then(|| take_offset(&mut aggregate, at)).transpose()?;
    let sliding = match (aggregate.function, over.frame) {
        _ if !by_time => None,
        (Function::RowNumber, _) if whole == Release::AtEnd => {
            aggregate.function = Function::Count;
            Some(Frame::Rows(None))
        }
        _ if offset == Some(0) && aggregate.modifiers.ignores_nulls => None,
        (Function::Lag, _) => Some(Frame::Rows(offset)),
        (Function::Lead, _) if may_lead && whole == Release::AtEnd && !aggregate.modifiers.ignores_nulls => {
            Some(Frame::Rows(Some(0)))
        }
        (function, _) if function.is_positional() || function == Function::NthValue => None,
        (_, Some(Frame::Between(_))) => None,
        (_, Some(Frame::RangeUs(_))) if !flow.edge.is_timed => None,
        // A partition of one instant can be forgotten after it.
        (_, None | Some(Frame::RangeUs(_))) if is_instant => Some(Frame::RangeUs(Some(0))),
        (_, None) => (!over.order.is_empty()).then_some(Frame::RangeUs(None)),
        (_, frame) => frame,
    };
    if let Some(offset) = offset.filter(|_| sliding.is_none() || aggregate.function == Function::Lead) {
        aggregate.modifiers.parameter = Parameter::Count(offset);
    }
    if let Some(frame) = sliding {
        return Ok((Analytic { aggregate, partition, order: Vec::new(), frame }, Release::AtOnce));
    }
    let (frame, order) = sorted_frame(aggregate.function, over, flow, at)?;
    Ok((Analytic { aggregate, partition, order, frame }, whole))
}

/// The calls that the next step works out, as they are written and as it runs them, and how long it holds rows back.
/// `LEAD`s in time order come last, in a step for each partition and offset.
fn next_calls(
    outputs: &mut Outputs,
    flow: &Flow,
    windows: &OwnWindows,
) -> Parsed<(Vec<Call>, Vec<Analytic<Expr>>, Release)> {
    let mut calls = Vec::<Call>::new();
    for value in outputs.values() {
        for call in value.calls() {
            calls.extend((call.over.is_some() && !calls.contains(call)).then(|| call.clone()));
        }
    }
    let plan = |may_lead| -> Parsed<Vec<_>> {
        let with_over = calls.iter().filter_map(|call| Some((call, call.over.as_ref()?)));
        with_over.map(|call| analytic(call, flow, windows, may_lead)).collect()
    };
    let mut planned = plan(flow.changing.is_none())?;
    let release = planned.iter().map(|call| call.1).max().unwrap_or(Release::AtOnce);
    if release == Release::AtEnd || planned.iter().filter(|call| call.0.leads()).count() > MAX_STREAMING_LEADS {
        planned = plan(false)?;
    }
    let lead = planned.first().filter(|_| planned.iter().all(|call| call.0.leads())).map(|call| call.0.clone());
    let is_next = |call: &Analytic<Expr>| match &lead {
        Some(lead) => call.sorts_as(lead) && call.aggregate.modifiers == lead.aggregate.modifiers,
        None => !call.leads(),
    };
    let (calls, analytics) =
        calls.into_iter().zip(planned.into_iter().map(|it| it.0)).filter(|it| is_next(&it.1)).unzip();
    Ok((calls, analytics, release))
}

/// The expression over the rows of the step that works out `calls`.
fn after(expr: &mut Expr, calls: &[Call]) {
    match expr {
        Expr::Across(call) if let Some(result) = calls.iter().position(|known| known == &**call) => {
            *expr = Expr::fact(Fact::Result(result))
        }
        Expr::Path(path) => path.qualify(SIDES[LEFT]),
        _ => expr.parts_across_mut().into_iter().for_each(|part| after(part, calls)),
    }
}

impl Planner<'_> {
    fn add_order(&mut self, flow: &Flow, analytics: Vec<Analytic<Expr>>, release: Release, at: usize) -> Parsed<Flow> {
        let least = if flow.edge.is_timed || flow.position.is_some() { Release::ByWatermark } else { Release::AtOnce };
        let (position, case) = (flow.position.clone().unwrap_or_default(), self.spec.case);
        let ordering =
            Ordering { position, analytics, release: release.max(least), case, limit: None, greatest_rank: None };
        // A row that waits for a later one is overtaken by those of other partitions.
        let position = ordering.leads().then(|| flow.position_from(LEFT));
        let feed = self.add_step(Operation::Order(ordering), vec![flow.edge.clone()], at)?;
        let latest_by = flow.edge.latest_by.clone().map(|key| key.qualified(SIDES[LEFT]));
        let edge = Edge { feed, selection: Vec::new(), latest_by, retiming: None, ..flow.edge };
        Ok(Flow { edge, position, clocks: flow.clocks_from_left(), changing: None })
    }

    /// Ranks that follow each change of their rows.
    fn changing_ranks(&mut self, flow: Flow, analytics: Vec<Analytic<Expr>>, at: usize) -> Parsed<Flow> {
        let (position, release, case) = (Vec::new(), Release::AtEachChange, self.spec.case);
        let ordering = Ordering { position, analytics, release, case, limit: None, greatest_rank: None };
        if !ordering.has_one_ranking() {
            return refuse(
                at,
                "over changes, a query's calls with OVER must be ranks in one order; give the others a stream of their own",
            );
        }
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
        let (calls, analytics, release) = next_calls(outputs, &flow, &windows)?;
        if calls.is_empty() {
            return Ok(flow);
        }
        outputs.values().for_each(|value| after(value, &calls));
        // The other calls go by the rows before, which here are the earlier changes.
        if analytics.iter().any(Analytic::sorts) {
            flow = if release == Release::AtEnd { self.as_changes(flow, at)? } else { flow };
            if flow.changing.is_some() && select.emits_changes.is_some() {
                return self.changing_ranks(flow, analytics, at);
            }
            flow = self.net(flow, at)?;
        }
        let flow = self.add_order(&flow, analytics, release, at)?;
        self.over(flow, outputs, None, select)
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
