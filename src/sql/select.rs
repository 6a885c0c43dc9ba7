//! A query, clause by clause.

use super::aliases::{self, Aliases, ordinal};
use super::from::Joining;
use super::names::Names;
use super::outputs::{Order, Outputs, is_all, is_grouped, resolve_outputs};
use super::relation::{self, Column, Flow, Relation, has_subquery, reads_outer, result};
use super::syntax::{Query, SelectQuery};
use super::{Planner, refuse, stars, windows};
use crate::expr::{Expr, Frame, Function, Op, Over, Parsed, SortKey};
use crate::operator::join::LEFT;
use crate::operator::window::Release;
use crate::spec::{Edge, Feed, Operation};
use std::borrow::Cow;
use std::cmp::Ordering;
use std::convert::Infallible;

/// A `SELECT` up to its `WHERE`.
pub struct Filtered<'q> {
    pub select: Cow<'q, SelectQuery>,
    pub order: Cow<'q, Order>,
    pub rows: Joining,
}

fn whole_number(rows: u64) -> Expr {
    Expr::int(i64::try_from(rows).unwrap_or(i64::MAX))
}

impl Planner<'_> {
    pub fn query(&mut self, query: &Query) -> Parsed<Relation> {
        self.with_named(query, |planner| {
            let filtered =
                planner.filtered(&query.first, if query.others.is_empty() { &query.order } else { &[] }, false)?;
            planner.conclude(query, filtered)
        })
    }

    /// With `may_link`, its `WHERE` may read the query around it. Those conditions become the rows' links.
    pub fn filtered<'q>(&mut self, select: &'q SelectQuery, order: &'q Order, may_link: bool) -> Parsed<Filtered<'q>> {
        let (mut select, mut order) = (Cow::Borrowed(select), Cow::Borrowed(order));
        windows::as_clause(&mut select, &mut order, &self.copies)?;
        let rows = self.from(&select)?;
        aliases::reuse(&mut select, &rows.names)?;
        let rows = self.filter(rows, &select, may_link)?;
        Ok(Filtered { select, order, rows })
    }

    fn filter(&mut self, mut rows: Joining, select: &SelectQuery, may_link: bool) -> Parsed<Joining> {
        let Some((condition, at)) = &select.condition else { return Ok(rows) };
        self.outer.iter().for_each(|outer| outer.is_readable.set(may_link));
        let mut conditions = rows.names.plain(condition, *at, "WHERE")?.into_conjuncts();
        self.outer.iter().for_each(|outer| outer.is_readable.set(false));
        rows.names.links = conditions.extract_if(.., |part| reads_outer(part)).collect();
        if rows.names.links.iter().any(has_subquery) {
            return refuse(
                *at,
                "one condition cannot read both the outer query and a further subquery; join them instead",
            );
        }
        let asking = conditions.extract_if(.., |part| has_subquery(part)).collect();
        rows.flow.edge.selection.extend(conditions);
        self.filter_by_subqueries(rows, asking, *at)
    }

    /// The rest of a query whose first `SELECT` has been filtered.
    pub fn conclude(&mut self, query: &Query, first: Filtered) -> Parsed<Relation> {
        let (at, is_ordered) = (query.first.at, !query.order.is_empty());
        let mut relation = self.project(first)?;
        for (combination, select) in &query.others {
            let other = self.filtered(select, &[], false).and_then(|other| self.project(other))?;
            relation = self.combine([relation, other], *combination, select.at)?;
            self.copies.count_rewritten(relation.parts(), select.at)?;
        }
        if is_ordered && !query.others.is_empty() {
            let (names, mut order) = (Names::of(&relation, None, false, &self.copies), Vec::new());
            for (by, at) in &query.order {
                let keys = match ordinal((&by.key, *at), relation.columns.len())? {
                    _ if is_all(&by.key) => stars::values(&relation.columns),
                    Some(index) => vec![self.copies.of(&relation.columns[index].value, *at)?],
                    None => vec![names.plain(&by.key, *at, "a union's ORDER BY")?],
                };
                order.extend(keys.into_iter().map(|key| SortKey { key, ..*by }));
            }
            relation = self.order_by(relation.flow, Outputs { columns: relation.columns, qualify: None, order }, at)?;
        }
        if query.limit.is_none() && query.offset == 0 { Ok(relation) } else { self.limit(relation, query) }
    }

    fn limit(&mut self, mut relation: Relation, query: &Query) -> Parsed<Relation> {
        let at = query.first.at;
        if relation.flow.changing.is_some_and(|changing| !changing.is_emitted) {
            relation.flow = self.net(relation.flow, at)?;
        }
        // What is left of changes is a list of some of them.
        relation.flow.changing = None;
        let needs_sort = relation.flow.position.is_some();
        if needs_sort {
            relation = self.sorted(&relation, at)?;
        }
        if let Some(limit) = query.limit.map(|limit| limit.saturating_add(query.offset)) {
            if needs_sort || !query.order.is_empty() {
                self.limit_sort(&relation.flow, limit);
            }
            let feed = self.add_step(Operation::Limit(limit), vec![relation.flow.edge.clone()], at)?;
            relation.flow.edge = Edge { feed, selection: Vec::new(), ..relation.flow.edge };
        }
        if query.offset == 0 {
            return Ok(relation);
        }
        // The rows are counted as they come.
        let count = relation::across(
            Function::Count,
            Vec::new(),
            Over { frame: Some(Frame::Rows(None)), ..Over::default() },
            at,
        );
        let mut outputs = Outputs { columns: relation.columns, qualify: Some(count), order: Vec::new() };
        let mut flow = self.over(relation.flow, &mut outputs, None, &query.first)?;
        if let Feed::Step(step) = flow.edge.feed
            && let Operation::Order(ordering) = &mut self.spec.steps[step].operation
        {
            ordering.release = Release::AtOnce;
        }
        flow.edge
            .selection
            .push(Expr::Apply(Op::Compare(Ordering::Greater, false), vec![result(0), whole_number(query.offset)]));
        Ok(Relation { flow, columns: outputs.columns })
    }

    /// From `GROUP BY` to `ORDER BY`.
    fn project(&mut self, Filtered { select, order, mut rows }: Filtered) -> Parsed<Relation> {
        let (select, at, mut outputs) = (&*select, select.at, Outputs::default());
        if let Some(window) = &select.window {
            rows = self.by_window_time(rows, window)?;
        }
        let mut flow = if is_grouped(select, &order) {
            self.group(select, &order, rows, &mut outputs)?
        } else {
            rows.names.window = select.window.as_ref().map(|window| self.own_window(window)).transpose()?;
            let (aliases, names) = (Aliases::new(select, &self.copies), &rows.names);
            outputs = resolve_outputs(select, &order, &aliases, Some(names), &mut |expr, at| names.resolve(expr, at))?;
            let reads_window =
                |expr: &mut Expr| expr.has(&|part| names.window.iter().flatten().any(|edge| edge == part));
            if let Some(window) = select.window.as_ref().filter(|_| !outputs.values().any(reads_window)) {
                return refuse(
                    window.at,
                    "nothing uses this WINDOW; add an aggregate, such as COUNT(*), or use WINDOWSTART",
                );
            }
            self.join_subqueries(rows, outputs.values(), None, at)?.flow
        };
        flow = self.qualify(flow, &mut outputs, select)?;
        if let Some((keys, rows)) = &select.first_rows {
            let partition = outputs.columns.split_off(outputs.columns.len() - keys.len());
            flow = self.first_rows(flow, &mut outputs, (partition, *rows), select)?;
        }
        if select.is_distinct {
            flow = self.distinct_outputs(flow, &mut outputs, select)?;
        }
        self.order_by(flow, outputs, at)
    }

    /// Works out the calls with `OVER`, and keeps the rows that qualify.
    fn qualify(&mut self, flow: Flow, outputs: &mut Outputs, select: &SelectQuery) -> Parsed<Flow> {
        let calls = outputs
            .values()
            .flat_map(|value| Vec::from_iter(value.calls().into_iter().filter_map(|call| call.over.clone())));
        let keys = Vec::from_iter(calls.flat_map(|over| over.partition));
        let window = self.ranked_window(&flow, &keys, select.window.is_some());
        let mut flow = self.over(flow, outputs, window, select)?;
        flow.changing.iter_mut().for_each(|changing| changing.is_emitted |= select.emits_changes.is_some());
        flow.edge.selection.extend(outputs.qualify.take().into_iter().flat_map(Expr::into_conjuncts));
        Ok(flow)
    }

    /// Keeps so many rows of each partition: the first in the query's order.
    fn first_rows(
        &mut self,
        flow: Flow,
        outputs: &mut Outputs,
        (keys, rows): (Vec<Column>, u64),
        select: &SelectQuery,
    ) -> Parsed<Flow> {
        let partition = Vec::from_iter(keys.into_iter().map(|key| key.value));
        let order = outputs.order.iter().filter(|by| !partition.contains(&by.key)).cloned().collect();
        let number =
            relation::across(Function::RowNumber, Vec::new(), Over { partition, order, ..Over::default() }, select.at);
        outputs.qualify = Some(Expr::Apply(Op::Compare(Ordering::Less, true), vec![number, whole_number(rows)]));
        self.qualify(flow, outputs, select)
    }

    fn distinct_outputs(&mut self, flow: Flow, outputs: &mut Outputs, select: &SelectQuery) -> Parsed<Flow> {
        let place = |part: &Expr| outputs.columns.iter().position(|column| column.value == *part);
        let mut order = outputs.order.clone();
        for by in &mut order {
            let mut to_key =
                |part: &Expr| Ok::<_, Infallible>(place(part).map(|nth| Expr::Slot { side: LEFT, index: nth }));
            let Ok(()) = by.key.replace_parts(&mut to_key);
        }
        // A row is ordered by what it does not show, so it is the first of its kind that stays.
        if order.iter().any(|by| !by.key.paths().is_empty()) {
            return self.first_rows(flow, outputs, (outputs.columns.clone(), 1), select);
        }
        let rows = Relation { flow, columns: std::mem::take(&mut outputs.columns) };
        let Relation { flow, columns } = self.distinct(rows, select.emits_changes.is_some(), select.at)?;
        for by in &mut order {
            let mut to_column = |part: &Expr| {
                Ok::<_, Infallible>(if let Expr::Slot { index, .. } = part {
                    Some(columns[*index].value.clone())
                } else {
                    None
                })
            };
            let Ok(()) = by.key.replace_parts(&mut to_column);
        }
        (outputs.columns, outputs.order) = (columns, order);
        Ok(flow)
    }
}
