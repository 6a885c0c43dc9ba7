//! What goes by the gaps in the rows: the empty windows that `FILL` writes, totals of no rows, and each row's session.

use super::Planner;
use super::from::Joining;
use super::group::FIRST_KEY;
use super::outputs::Outputs;
use super::relation::{self, Column, result};
use super::syntax::{Fill, Origin, SelectQuery, Source, WindowClause};
use super::windows::{later, next, steps};
use crate::document::time::UTC;
use crate::expr::{Expr, Fact, Frame, Function, Op, Over, Parsed, Path, Root};
use crate::operator::join::{JoinType, LEFT};
use crate::operator::window::{Grouping, Window};
use std::cmp::Ordering;
use std::convert::Infallible;

impl Planner<'_> {
    /// Works out these calls with `OVER`. Returns their values.
    fn with_calls(&mut self, rows: Joining, calls: Vec<Expr>, at: usize) -> Parsed<(Joining, Vec<Expr>)> {
        let mut outputs = Outputs { columns: calls.into_iter().map(Column::fields_of).collect(), ..Outputs::default() };
        let flow = self.over(rows.flow, &mut outputs, None, &SelectQuery::all_of(Origin::of(Source::Nothing), at))?;
        let values = outputs.columns.into_iter().map(|column| column.value).collect();
        Ok((Joining { flow, names: rows.names.on_side(LEFT, false), table: None }, values))
    }

    /// Puts a row for each of a key's empty windows before the row that ends them. `exprs` are over the groups, and
    /// afterwards over the new rows.
    pub fn fill(
        &mut self,
        mut groups: Joining,
        grouping: &Grouping<Expr>,
        exprs: Vec<&mut Expr>,
        (select, clause): (&SelectQuery, &WindowClause),
    ) -> Parsed<Joining> {
        let (buckets, zone, size_us) = match grouping.window {
            Window::Calendar { buckets, zone } => (buckets, zone, None),
            Window::Hopping { size_us, advance_us } => (steps(advance_us, 0), &UTC, Some(size_us)),
            _ => return Ok(groups),
        };
        let (first_call, at) = (FIRST_KEY + grouping.keys.len(), select.at);
        let results = Vec::from_iter((0..first_call + grouping.aggregates.len()).map(result));
        let own = result(0).in_buckets("::bucket_number", 0, buckets, zone);
        let over = Over { partition: results[FIRST_KEY..first_call].to_vec(), ..Over::default() };
        let lagged = if clause.fill == Some(Fill::Previous) { &results[first_call..] } else { &[] };
        let calls = [&own]
            .into_iter()
            .chain(lagged)
            .map(|value| relation::across(Function::Lag, vec![value.clone()], over.clone(), at));
        let (calls, keys) =
            (calls.collect(), std::mem::replace(&mut groups.names.carried, [&results[..], &[own]].concat()));

        let (mut rows, before) = self.with_calls(groups, calls, at)?;
        let own = rows.names.carried[results.len()].clone();
        let numbers =
            Expr::call("::series", vec![Expr::call("coalesce", vec![next(before[0].clone()), own.clone()]), own]);
        rows.names.carried.extend(before.into_iter().skip(1));
        rows = self.each_item(rows, numbers, at)?;

        let start = |number: Expr, later_us| number.in_buckets("::bucket_start", later_us, buckets, zone);
        let end = |later_us| {
            size_us.map_or_else(|| start(next(result(0)), later_us), |size_us| start(result(0), size_us + later_us))
        };
        let mut values = std::mem::take(&mut rows.names.carried);
        let before = values.split_off(results.len());
        let is_own = Expr::Apply(Op::Equal, vec![result(0), before[0].clone()]);
        for (number, (value, call)) in values[first_call..].iter_mut().zip(&grouping.aggregates).enumerate() {
            let filled = if call.function.counts() { Some(Expr::int(0)) } else { before.get(1 + number).cloned() };
            *value = Expr::when(is_own.clone(), value.clone(), filled.unwrap_or(Expr::NULL));
        }
        (values[0], values[1]) = (start(result(0), 0), end(0));
        rows.names.carried = values;
        // A key may stay silent for any time, so a filled row may be of any age.
        rows = self.retime(rows, end(-1), None, at)?;

        Ok(over_new_results(rows, keys, exprs))
    }

    /// Gives a grouping set with no keys its row even if no row came. `set_numbers` are those of such sets.
    pub fn with_totals(
        &mut self,
        mut groups: Joining,
        (grouping, set_numbers): (&Grouping<Expr>, Vec<Expr>),
        exprs: Vec<&mut Expr>,
        at: usize,
    ) -> Parsed<Joining> {
        let first_call = FIRST_KEY + grouping.keys.len();
        let results = (0..first_call + grouping.aggregates.len()).map(result).collect();
        let keys = std::mem::replace(&mut groups.names.carried, results);
        let one_row = self.one_row();
        let mut totals = self.each_item(self.anonymous(one_row), Expr::call("::array", set_numbers), at)?;
        totals.names.carried = vec![result(0)];
        totals.names.links =
            vec![Expr::Apply(Op::Equal, vec![Expr::Apply(Op::Outer(first_call - 1), Vec::new()), result(0)])];
        let mut rows = self.join_by_links([groups, totals], JoinType::Full, at)?;
        let values = &mut rows.names.carried;
        let set = values.pop().unwrap_or(Expr::NULL);
        let counts = grouping.aggregates.iter().map(|call| call.function.counts().then(|| Expr::int(0)));
        for (value, otherwise) in values[first_call - 1..].iter_mut().zip([Some(set)].into_iter().chain(counts)) {
            *value = Expr::call("coalesce", [value.clone()].into_iter().chain(otherwise).collect());
        }
        Ok(over_new_results(rows, keys, exprs))
    }

    /// Has each row carry the start and end of its session, which are known once the input has ended.
    pub fn with_sessions(&mut self, mut rows: Joining, window: &WindowClause, gap_us: i64) -> Parsed<Joining> {
        let (at, keys) =
            (window.at, window.partition.iter().map(|(key, at)| rows.names.plain(key, *at, "PARTITION BY")));
        rows.names.carried = keys.collect::<Parsed<_>>()?;
        let (time, over) = (Expr::fact(Fact::Time), |rows: &Joining, frame| Over {
            partition: rows.names.carried.clone(),
            frame,
            ..Over::default()
        });
        let before = relation::across(Function::Lag, vec![time.clone()], over(&rows, None), at);
        let (rows, before) = self.with_calls(rows, vec![before], at)?;

        let goes_on =
            Expr::Apply(Op::Compare(Ordering::Less, true), vec![time.clone(), later(before[0].clone(), gap_us)]);
        let begun = Expr::when(goes_on, Expr::NULL, time.clone());
        let start = relation::across(Function::Max, vec![begun], over(&rows, Some(Frame::Rows(None))), at);
        let (mut rows, start) = self.with_calls(rows, vec![start], at)?;

        rows.names.carried.extend(start);
        let last = relation::across(Function::Max, vec![time], over(&rows, None), at);
        let (mut rows, mut last) = self.with_calls(rows, vec![last], at)?;
        rows.names.carried =
            rows.names.carried.pop().into_iter().chain(last.pop().map(|last| later(last, gap_us))).collect();
        Ok(rows)
    }
}

/// The rows carry what stands for each of the groups' results. Puts that in `exprs` and in `keys`, which they then carry.
fn over_new_results(mut rows: Joining, keys: Vec<Expr>, mut exprs: Vec<&mut Expr>) -> Joining {
    let values = std::mem::replace(&mut rows.names.carried, keys);
    let mut filled = |part: &Expr| {
        let Expr::Path(Path { root: Root::Fact(Fact::Result(number)), steps, .. }) = part else { return Ok(None) };
        Ok::<_, Infallible>(values.get(*number).map(|value| value.clone().follow(steps)))
    };
    for expr in exprs.iter_mut().map(|expr| &mut **expr).chain(&mut rows.names.carried) {
        let Ok(()) = expr.replace_parts(&mut filled);
    }
    rows
}
