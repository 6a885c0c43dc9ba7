//! Subqueries in expressions, and `LATERAL` ones. Each becomes a join.
//!
//! One that reads the query around it is worked out once for each value that it reads, as a group of that value.

use super::aliases::items;
use super::from::Joining;
use super::group::FIRST_KEY;
use super::names::{Names, Outer};
use super::outputs::{self, is_grouped};
use super::relation::{self, Column, Relation, has_subquery, is_subquery, reads_outer, result};
use super::select::Filtered;
use super::syntax::{Pairing, Query, SelectQuery, Source};
use super::{Planner, refuse};
use crate::expr::{Expr, Fact, Function, Item, Op, Parsed, Path, PathStep, Question, Selected};
use crate::operator::join::JoinType;
use crate::operator::window::Aggregate;
use std::cell::{Cell, RefCell};
use std::cmp::Ordering;
use std::convert::Infallible;
use std::rc::Rc;

/// For grouped rows: the names before the grouping, and its keys.
pub type Grouped<'g> = Option<(&'g Names, &'g [Expr])>;

/// A subquery's rows for all outer rows at once.
struct Keyed {
    /// Its last columns are the keys.
    rows: Relation,
    /// What each key must equal, and whether null equals null there.
    keys: Vec<(Expr, bool)>,
    /// If it has just one row for an outer row, that row's values where it reads none.
    of_none: Option<Vec<Expr>>,
}

impl Keyed {
    fn width(&self) -> usize {
        self.rows.columns.len() - self.keys.len()
    }
}

/// One that has none in its own subjects.
fn innermost(expr: &mut Expr) -> Option<&mut Expr> {
    if !expr.parts_across_mut().into_iter().any(|part| has_subquery(part)) {
        return is_subquery(expr).then_some(expr);
    }
    expr.parts_across_mut().into_iter().find_map(innermost)
}

fn outer_value(number: usize) -> Expr {
    Expr::Apply(Op::Outer(number), Vec::new())
}

fn equal(a: Expr, b: Expr, finds_null: bool) -> Expr {
    if finds_null { Expr::call("::same", vec![a, b]) } else { Expr::Apply(Op::Equal, vec![a, b]) }
}

fn is_null(value: Expr) -> Expr {
    Expr::Apply(Op::IsNull, vec![value])
}

/// The values of `x` or of `(x, y)`.
fn subjects(subject: &[Expr]) -> Vec<Expr> {
    subject
        .iter()
        .flat_map(|it| if let Some(("::array", parts)) = it.called() { parts.to_vec() } else { vec![it.clone()] })
        .collect()
}

/// What a column of aggregates is for no rows.
fn of_no_rows(item: &Item) -> Expr {
    let mut value = item.expr.clone();
    let count = |call: &crate::expr::Call| if call.function.counts() { Expr::int(0) } else { Expr::NULL };
    let Ok(()) = value.replace_parts::<Infallible>(&mut |part| {
        Ok(if let Expr::Across(call) = part { Some(count(call)) } else { None })
    });
    if value.constant().is_some() { value } else { Expr::NULL }
}

impl Planner<'_> {
    /// Joins the rows with each subquery in `exprs`, which are then over the joined rows.
    pub fn join_subqueries<'e>(
        &mut self,
        mut rows: Joining,
        exprs: impl Iterator<Item = &'e mut Expr>,
        grouped: Grouped,
        at: usize,
    ) -> Parsed<Joining> {
        let mut exprs: Vec<&mut Expr> = exprs.collect();
        if !exprs.iter().any(|expr| has_subquery(expr)) {
            return Ok(rows);
        }
        let start = rows.names.carried.len();
        rows.names.carried.extend(exprs.iter().map(|expr| (**expr).clone()));
        while let Some(Expr::Apply(Op::Subquery(number, question), subject)) =
            rows.names.carried[start..].iter_mut().find_map(innermost).cloned()
        {
            let answer;
            (rows, answer) = self.answer(rows, (number, question), &subjects(&subject), grouped, at)?;
            let is_it = |part: &Expr| matches!(part, Expr::Apply(Op::Subquery(own, _), _) if *own == number);
            let mut put = |part: &Expr| is_it(part).then(|| self.copies.of(&answer, at)).transpose();
            rows.names.carried[start..].iter_mut().try_for_each(|expr| expr.replace_parts(&mut put))?;
        }
        exprs.iter_mut().zip(rows.names.carried.drain(start..)).for_each(|(expr, joined)| **expr = joined);
        Ok(rows)
    }

    /// Keeps the rows that meet a condition which has subqueries.
    pub fn filter_by_subqueries(&mut self, mut rows: Joining, conditions: Vec<Expr>, at: usize) -> Parsed<Joining> {
        let start = rows.names.carried.len();
        rows.names.carried.extend(conditions.into_iter().rev());
        while rows.names.carried.len() > start
            && let Some(mut condition) = rows.names.carried.pop()
        {
            let (test, join_type) = match &condition {
                Expr::Apply(Op::Not, negated) => (&negated[0], JoinType::Anti),
                plain => (plain, JoinType::Semi),
            };
            rows = match (test, join_type) {
                (Expr::Apply(Op::Subquery(number, Question::Exists), subject), _)
                | (Expr::Apply(Op::Subquery(number, Question::In), subject), JoinType::Semi)
                    if !subject.iter().any(has_subquery) && self.is_plain(*number) =>
                {
                    self.filter_by_join(rows, *number, subjects(subject), join_type, at)?
                }
                _ => {
                    rows = self.join_subqueries(rows, [&mut condition].into_iter(), None, at)?;
                    rows.flow.edge.selection.push(condition);
                    rows
                }
            };
        }
        Ok(rows)
    }

    /// Whether a subquery's rows are just those that its `WHERE` keeps.
    fn is_plain(&self, number: usize) -> bool {
        let Query { first, others, limit, offset, .. } = &*self.subqueries[number];
        let is_simple = |item: &Item| item.expr.calls().is_empty() && !has_subquery(&item.expr);
        let has_clauses = first.first_rows.is_some() || first.qualify.is_some() || first.window.is_some();
        others.is_empty()
            && limit.is_none()
            && *offset == 0
            && !has_clauses
            && !is_grouped(first, &[])
            && items(first).all(is_simple)
    }

    fn filter_by_join(
        &mut self,
        mut rows: Joining,
        number: usize,
        subjects: Vec<Expr>,
        join_type: JoinType,
        at: usize,
    ) -> Parsed<Joining> {
        let (query, start) = (self.subqueries[number].clone(), rows.names.carried.len());
        rows.names.carried.extend(subjects.iter().cloned());
        let mut inner = self.inside(&mut rows, None, &query, |planner, _| {
            let Filtered { select, mut rows, .. } = planner.filtered(&query.first, &[], true)?;
            if !subjects.is_empty() {
                let columns = outputs::columns(&select, &rows.names)?;
                check_width(&columns, subjects.len(), select.at)?;
                rows.names.links.extend(
                    columns.into_iter().enumerate().map(|(nth, it)| equal(outer_value(start + nth), it.value, false)),
                );
            }
            Ok(rows)
        })?;
        inner.names = Names { links: inner.names.links, copies: self.copies.clone(), ..Names::default() };
        if inner.names.links.is_empty() {
            // Any one row will do.
            let one = self.distinct(
                Relation { flow: inner.flow, columns: vec![Column::named("", Expr::int(1))] },
                false,
                at,
            )?;
            inner = self.anonymous(one);
        }
        let mut rows = self.join_by_links([rows, inner], join_type, at)?;
        rows.names.carried.truncate(start);
        Ok(rows)
    }

    /// Plans a subquery with `rows` around it. What it reads of them is added to their carried values.
    fn inside<T>(
        &mut self,
        rows: &mut Joining,
        grouped: Grouped,
        query: &Query,
        plan: impl FnOnce(&mut Self, &Outer) -> Parsed<T>,
    ) -> Parsed<T> {
        let outer = Rc::new(Outer {
            names: grouped.map_or(&rows.names, |grouped| grouped.0).clone(),
            keys: grouped.map(|grouped| grouped.1.to_vec()),
            values: RefCell::new(rows.names.carried.clone()),
            is_readable: Cell::new(false),
        });
        let further = self.outer.replace(outer.clone());
        let planned = self.with_named(query, |planner| plan(planner, &outer));
        (self.outer, rows.names.carried) = (further, outer.values.take());
        planned
    }

    fn keyed(&mut self, rows: &mut Joining, query: &Query, grouped: Grouped) -> Parsed<Keyed> {
        let (flow, at) = (rows.flow.clone(), query.first.at);
        self.inside(rows, grouped, query, |planner, outer| {
            let own_order = if query.others.is_empty() { &query.order[..] } else { &[] };
            let mut filtered = planner.filtered(&query.first, own_order, query.others.is_empty())?;
            let select = &filtered.select;
            let is_one_row = query.others.is_empty()
                && query.limit != Some(0)
                && query.offset == 0
                && is_grouped(select, &[])
                && select.group_by.is_empty()
                && select.window.is_none()
                && select.having.is_none();
            let of_none = is_one_row.then(|| items(select).map(of_no_rows).collect());
            if filtered.rows.names.links.is_empty() {
                return Ok(Keyed { rows: planner.conclude(query, filtered)?, keys: Vec::new(), of_none });
            } else if query.offset > 0 || !select.grouping_sets.is_empty() {
                return refuse(at, "a subquery that reads the outer query takes no OFFSET and no grouping sets");
            }
            let keys;
            (filtered.rows, keys) = planner.with_keys(filtered.rows, (flow, &outer.values.borrow()), at)?;
            let order = filtered.order.to_mut();
            add_keys(filtered.select.to_mut(), order, keys.len(), query.limit)?;
            let rows = planner
                .conclude(&Query { limit: None, ..Query::of(filtered.select.clone().into_owned()) }, filtered)?;
            Ok(Keyed { rows, keys, of_none })
        })
    }

    /// Gives a subquery's rows the keys that tie them to the outer rows. Returns what those must equal.
    fn with_keys(
        &mut self,
        mut rows: Joining,
        (flow, values): (relation::Flow, &[Expr]),
        at: usize,
    ) -> Parsed<(Joining, Vec<(Expr, bool)>)> {
        let as_key = |link: &Expr| match link {
            Expr::Apply(Op::Equal, pair) if let [a, b] = &pair[..] => {
                let (inner, outer) = if reads_outer(a) { (b, a) } else { (a, b) };
                (!reads_outer(inner) && outer.paths().is_empty()).then(|| (inner.clone(), (outer.clone(), false)))
            }
            _ => None,
        };
        let links = std::mem::take(&mut rows.names.links);
        let (inner, keys): (Vec<Expr>, Vec<_>) = match links.iter().map(as_key).collect::<Option<Vec<_>>>() {
            Some(pairs) => pairs.into_iter().unzip(),
            // It is joined with each different set of the values that it reads.
            None => {
                let is_read = |number: &usize| links.iter().any(|link| link.has(&|part| *part == outer_value(*number)));
                let read = Vec::from_iter((0..values.len()).filter(is_read));
                let columns = read.iter().map(|&number| Column::named("", values[number].clone())).collect();
                let mut domain =
                    self.distinct(Relation { flow, columns }, false, at).map(|domain| self.anonymous(domain))?;
                let mut carried = vec![Expr::NULL; values.len()];
                read.iter().zip(domain.names.carried).for_each(|(&number, value)| carried[number] = value);
                (domain.names.carried, domain.names.outer, rows.names.links) =
                    (carried, rows.names.outer.clone(), links);
                let is_flat = rows.names.is_flat;
                rows = self.join_by_links([domain, rows], JoinType::Inner, at)?;
                let carried = std::mem::take(&mut rows.names.carried);
                rows.names.is_flat = is_flat;
                read.iter().map(|&number| (carried[number].clone(), (outer_value(number), true))).unzip()
            }
        };
        rows.names
            .shared
            .extend(inner.into_iter().enumerate().map(|(nth, value)| Column::named(&key_name(nth), value)));
        Ok((rows, keys))
    }

    /// Joins each row with the one of `inner` that has its keys. Returns that one's columns, and whether there is one.
    fn look_up(
        &mut self,
        rows: Joining,
        inner: Relation,
        keys: &[(Expr, bool)],
        at: usize,
    ) -> Parsed<(Joining, Vec<Expr>)> {
        let (start, mut inner) = (rows.names.carried.len(), self.anonymous(inner));
        let own = inner.names.carried.split_off(inner.names.carried.len() - keys.len());
        inner.names.links = own.into_iter().zip(keys).map(|(own, key)| equal(key.0.clone(), own, key.1)).collect();
        inner.names.carried.push(Expr::fact(Fact::Present));
        let is_flat = rows.names.is_flat;
        let mut rows = self.join_by_links([rows, inner], JoinType::Left, at)?;
        let found = rows.names.carried.split_off(start);
        rows.names.is_flat = is_flat;
        Ok((rows, found))
    }

    /// One row for each value of the last `keys` columns: the aggregates, and then those keys.
    fn summary(
        &mut self,
        rows: &Relation,
        keys: usize,
        aggregates: Vec<Aggregate<Expr>>,
        at: usize,
    ) -> Parsed<Relation> {
        let results =
            Vec::from_iter((0..aggregates.len()).map(|nth| Column::named("", result(FIRST_KEY + keys + nth))));
        let columns = rows.columns[rows.columns.len() - keys..].to_vec();
        let groups = self.group_rows(Relation { flow: rows.flow.clone(), columns }, self.grouping(aggregates), at)?;
        Ok(Relation { columns: [results, groups.columns].concat(), ..groups })
    }

    fn answer(
        &mut self,
        mut rows: Joining,
        (number, question): (usize, Question),
        subjects: &[Expr],
        grouped: Grouped,
        at: usize,
    ) -> Parsed<(Joining, Expr)> {
        let (query, start) = (self.subqueries[number].clone(), rows.names.carried.len());
        rows.names.carried.extend(subjects.iter().cloned());
        let keyed = self.keyed(&mut rows, &query, grouped)?;
        let (width, Keyed { rows: inner, keys, of_none }) = (keyed.width(), keyed);
        if question != Question::Exists {
            check_width(&inner.columns[..width], subjects.len().max(1), query.first.at)?;
        }
        let of = |function, arguments: &[Expr]| Aggregate::new(function, arguments.to_vec());
        let values = Vec::from_iter(inner.columns[..width].iter().map(|column| column.value.clone()));
        let (mut found, truth);
        let answer = match (question, of_none) {
            (Question::Exists, Some(_)) => Expr::Literal(crate::document::Datum::truth(Some(true))),
            (_, Some(of_none)) => {
                (rows, found) = self.look_up(rows, inner, &keys, at)?;
                let value = |nth: usize| Expr::when(found[width].clone(), found[nth].clone(), of_none[nth].clone());
                let tests = (0..subjects.len())
                    .map(|nth| compare(question, rows.names.carried[start + nth].clone(), value(nth)));
                Expr::all(tests.collect()).unwrap_or_else(|| value(0))
            }
            (Question::Value, _) => {
                // In an object, an aggregate takes the value as it is.
                let first = [Expr::call("::object", vec![Expr::text("v"), values[0].clone()]), Expr::int(0)];
                let aggregates = vec![of(Function::ArgMin, &first), of(Function::Count, &[])];
                let summary = self.summary(&inner, keys.len(), aggregates, at)?;
                rows.names.carried.push(Expr::fact(Fact::Present));
                (rows, found) = self.look_up(rows, summary, &keys, at)?;
                let value = found[0].clone().follow(&[PathStep::Name("v".into())]);
                Expr::call("::only", vec![value, found[1].clone(), rows.names.carried.pop().unwrap_or(Expr::NULL)])
            }
            (Question::Exists, _) => {
                let summary = self.summary(&inner, keys.len(), vec![of(Function::Count, &[])], at)?;
                (rows, found) = self.look_up(rows, summary, &keys, at)?;
                Expr::call(
                    "coalesce",
                    vec![
                        Expr::call("::boolean", vec![found.swap_remove(0)]),
                        Expr::Literal(crate::document::Datum::truth(Some(false))),
                    ],
                )
            }
            (Question::In | Question::Any { .. }, _) => {
                let has_null = Expr::when(
                    Expr::Apply(Op::Or, values.iter().cloned().map(is_null).collect()),
                    Expr::int(1),
                    Expr::NULL,
                );
                let mut aggregates = vec![of(Function::Count, &[]), of(Function::Count, &[has_null])];
                if let Question::Any { is_greater, .. } = question {
                    aggregates.push(of(if is_greater { Function::Max } else { Function::Min }, &values));
                }
                let summary = self.summary(&inner, keys.len(), aggregates, at)?;
                (rows, found) = self.look_up(rows, summary, &keys, at)?;
                let counts_at = rows.names.carried.len();
                rows.names.carried.extend(found);
                if question == Question::In {
                    let own = (start..start + width).map(|number| (outer_value(number), false));
                    let set = self.summary(&inner, inner.columns.len(), Vec::new(), at)?;
                    (rows, found) = self.look_up(rows, set, &own.chain(keys).collect::<Vec<_>>(), at)?;
                    truth = found.swap_remove(0);
                } else {
                    truth =
                        compare(question, rows.names.carried[start].clone(), rows.names.carried[counts_at + 2].clone());
                }
                let carried = &rows.names.carried;
                // A null on either side leaves it unknown, unless there is no row to compare with.
                let nulls =
                    carried[start..start + width].iter().cloned().map(is_null).chain([carried[counts_at + 1].clone()]);
                let is_unknown =
                    Expr::Apply(Op::And, vec![carried[counts_at].clone(), Expr::Apply(Op::Or, nulls.collect())]);
                let [yes, no] = [true, false].map(|truth| Expr::Literal(crate::document::Datum::truth(Some(truth))));
                Expr::Apply(Op::Case, vec![truth, yes, is_unknown, Expr::NULL, no])
            }
        };
        rows.names.carried.truncate(start);
        Ok((rows, answer))
    }

    /// `JOIN LATERAL (SELECT …)`
    pub fn lateral(&mut self, mut rows: Joining, pairing: &Pairing, at: usize) -> Parsed<Joining> {
        let Source::Query(query) = &pairing.with.source else { return Ok(rows) };
        if !matches!(pairing.join_type, JoinType::Inner | JoinType::Left) {
            return refuse(at, "LATERAL goes with an inner or a left join");
        }
        self.scan(&mut rows, at)?;
        let start = rows.names.carried.len();
        let Keyed { rows: mut inner, keys, of_none } = self.keyed(&mut rows, query, None)?;
        let own = inner.columns.split_off(inner.columns.len() - keys.len());
        let alias = pairing.with.alias.as_ref().map_or("subquery", |alias| &alias.text);
        let mut names = Names::of(&inner, Some(alias), true, &self.copies);
        names.links = own.into_iter().zip(&keys).map(|(own, key)| equal(key.0.clone(), own.value, key.1)).collect();
        names.carried.push(Expr::fact(Fact::Present));
        // Aggregates have a row even of no rows, and `ON` is about that.
        let is_whole = of_none.is_some()
            && pairing.on.as_ref().is_none_or(|on| on.0.constant().is_some_and(|it| it.value().data == [1]));
        if of_none.is_some() && !is_whole {
            return refuse(at, "a LATERAL subquery of aggregates takes ON TRUE; put its conditions in WHERE");
        }
        let pairing =
            Pairing { join_type: if is_whole { JoinType::Left } else { pairing.join_type }, ..pairing.clone() };
        rows = self.join([rows, Joining { flow: inner.flow, names, table: None }], &pairing, &[], at)?;
        let is_found = rows.names.carried.pop().unwrap_or(Expr::NULL);
        let columns = rows.names.members.last_mut().into_iter().flat_map(|member| &mut member.columns);
        for (column, of_none) in columns.zip(of_none.into_iter().flatten()) {
            column.value = Expr::when(is_found.clone(), column.value.clone(), of_none);
        }
        rows.names.carried.truncate(start);
        Ok(rows)
    }
}

/// What the question is of one row's value.
fn compare(question: Question, subject: Expr, value: Expr) -> Expr {
    let op = match question {
        Question::Any { is_greater, or_equal } => {
            Op::Compare(if is_greater { Ordering::Less } else { Ordering::Greater }, or_equal)
        }
        _ => Op::Equal,
    };
    Expr::Apply(op, vec![subject, value])
}

fn check_width(columns: &[Column], wanted: usize, at: usize) -> Parsed<()> {
    if columns.len() == wanted && !relation::is_open(columns) {
        Ok(())
    } else {
        refuse(at, format!("this subquery must select {wanted} column(s), each by its name"))
    }
}

fn key_name(number: usize) -> String {
    format!("$key {number}")
}

/// Has a subquery keep the rows of each key apart, and select the keys last.
fn add_keys(
    select: &mut SelectQuery,
    order: &mut Vec<(crate::expr::SortKey<Expr>, usize)>,
    count: usize,
    limit: Option<u64>,
) -> Parsed<()> {
    let at = select.at;
    let keys = Vec::from_iter((0..count).map(|nth| (Expr::Path(Path::new(vec![PathStep::Name(key_name(nth))])), at)));
    fn partition(expr: &mut Expr, keys: &[(Expr, usize)]) {
        expr.parts_across_mut().into_iter().for_each(|part| partition(part, keys));
        if let Expr::Across(call) = expr {
            call.over.iter_mut().for_each(|over| over.partition.extend(keys.iter().map(|key| key.0.clone())));
        }
    }
    if is_grouped(select, order) {
        select.group_by.extend(keys.iter().cloned());
    }
    select.later_exprs_mut().chain(order.iter_mut().map(|by| &mut by.0.key)).for_each(|expr| partition(expr, &keys));
    match (&mut select.first_rows, limit) {
        (first_rows, Some(_)) if first_rows.is_some() || select.is_distinct => {
            return refuse(at, "a subquery that reads the outer query takes DISTINCT or LIMIT, but not both");
        }
        (Some((own, _)), _) => own.extend(keys.iter().cloned()),
        (first_rows, Some(rows)) => *first_rows = Some((keys.clone(), rows)),
        (None, None) => order.clear(),
    }
    let item = |(nth, (expr, at))| (Selected::Item(Item { expr, alias: None, text: key_name(nth) }), at);
    select.items.extend(keys.into_iter().enumerate().map(item));
    Ok(())
}
