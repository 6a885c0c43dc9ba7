//! A query, clause by clause.

use super::aliases::{Aliases, items, ordinal};
use super::from::Joining;
use super::group::Grouper;
use super::names::Names;
use super::relation::{Column, Flow, Relation};
use super::syntax::{Clause, Query, SelectQuery, Selected};
use super::{Planner, TIME_HINT, refuse};
use crate::document::Datum;
use crate::expr::{Expr, Fact, Parsed, SortKey};
use crate::operator::window::Window;
use crate::spec::{Edge, Operation};
use foldhash::HashSet;

/// The expressions that a query has yet to evaluate. Each new step rewrites them to be over its own rows.
#[derive(Default)]
pub struct Outputs {
    pub columns: Vec<Column>,
    pub qualify: Option<Expr>,
    pub order: Vec<SortKey<Expr>>,
}

impl Outputs {
    pub fn values(&mut self) -> impl Iterator<Item = &mut Expr> {
        let (columns, keys) =
            (self.columns.iter_mut().map(|column| &mut column.value), self.order.iter_mut().map(|by| &mut by.key));
        columns.chain(&mut self.qualify).chain(keys)
    }
}

fn is_grouped(select: &SelectQuery, order: &[(SortKey<Expr>, usize)]) -> bool {
    let mut exprs = items(select)
        .map(|item| &item.expr)
        .chain(select.qualify.iter().map(|clause| &clause.0))
        .chain(order.iter().map(|by| &by.0.key));
    !select.group_by.is_empty()
        || select.having.is_some()
        || exprs.any(|expr| expr.calls().iter().any(|call| call.over.is_none()))
}

/// Gives each row its tumbling window, and returns that window's size.
fn own_windows(names: &mut Names, window: Window, at: usize) -> Parsed<i64> {
    match window {
        Window::Hopping { size_us, advance_us } if size_us == advance_us => {
            let number = |number: i64| Expr::Literal(Datum::int(number));
            let edge =
                |later_us: i64| Expr::call("::window", vec![Expr::fact(Fact::Time), number(size_us), number(later_us)]);
            names.window = Some([edge(0), edge(size_us)]);
            Ok(size_us)
        }
        _ => refuse(at, "a hopping or session WINDOW needs an aggregate, such as COUNT(*), or a GROUP BY"),
    }
}

impl Planner<'_> {
    pub fn query(&mut self, query: &Query) -> Parsed<Relation> {
        let (own_order, at) = (if query.others.is_empty() { &query.order[..] } else { &[] }, query.first.at);
        let mut relation = self.select(&query.first, own_order)?;
        for select in &query.others {
            let other = self.select(select, &[])?;
            relation = self.union([relation, other], select.at)?;
            self.copies.count_rewritten(relation.parts(), select.at)?;
        }
        if own_order.len() < query.order.len() {
            let names = Names::of(&relation, None, false, &self.copies);
            let resolve = |(by, at): &(SortKey<Expr>, usize)| match ordinal((&by.key, *at), relation.columns.len())? {
                Some(index) => Ok(SortKey { key: self.copies.of(&relation.columns[index].value, *at)?, ..*by }),
                None => Ok(SortKey { key: names.plain(&by.key, *at, "a union's ORDER BY")?, ..*by }),
            };
            let order = query.order.iter().map(resolve).collect::<Parsed<_>>()?;
            relation = self.order_by(relation.flow, Outputs { columns: relation.columns, qualify: None, order }, at)?;
        }
        let Some(limit) = query.limit else { return Ok(relation) };
        if relation.flow.changing.is_some_and(|changing| !changing.is_emitted) {
            relation.flow = self.net(relation.flow, at)?;
        }
        // What is left of changes is a list of some of them.
        relation.flow.changing = None;
        let needs_sort = relation.flow.position.is_some();
        if needs_sort {
            relation = self.sorted(&relation, at)?;
        }
        if needs_sort || !query.order.is_empty() {
            self.limit_sort(&relation.flow, limit);
        }
        let feed = self.add_step(Operation::Limit(limit), vec![relation.flow.edge.clone()], at)?;
        relation.flow.edge = Edge { feed, selection: Vec::new(), ..relation.flow.edge };
        Ok(relation)
    }

    fn select(&mut self, select: &SelectQuery, order: &[(SortKey<Expr>, usize)]) -> Parsed<Relation> {
        let Joining { mut flow, mut names, .. } = self.from(select)?;
        if let Some((_, at)) = select.window.filter(|_| !flow.edge.is_timed) {
            return refuse(at, format!("a WINDOW needs each row's time; {TIME_HINT}"));
        }
        if let Some((condition, at)) = &select.condition {
            flow.edge.selection.extend(names.plain(condition, *at, "WHERE")?.into_conjuncts());
        }
        let (mut outputs, mut window_us) = (Outputs::default(), None);
        if is_grouped(select, order) {
            flow = self.group(select, order, flow, &names, &mut outputs)?;
        } else {
            window_us = select.window.map(|(window, at)| own_windows(&mut names, window, at)).transpose()?;
            outputs =
                resolve_outputs(select, order, &Aliases::new(select, &self.copies), Some(&names), &mut |expr, at| {
                    names.resolve(expr, at)
                })?;
            let reads_window = |expr: &mut Expr| names.window.iter().flatten().any(|edge| contains(expr, edge));
            if let Some((_, at)) = select.window.filter(|_| !outputs.values().any(reads_window)) {
                return refuse(at, "nothing uses this WINDOW; add an aggregate, such as COUNT(*), or use WINDOWSTART");
            }
        }
        flow = self.over(flow, &mut outputs, window_us.zip(names.window), select)?;
        flow.changing.iter_mut().for_each(|changing| changing.is_emitted |= select.emits_changes.is_some());
        flow.edge.selection.extend(outputs.qualify.take().into_iter().flat_map(Expr::into_conjuncts));
        self.order_by(flow, outputs, select.at)
    }

    fn group(
        &mut self,
        select: &SelectQuery,
        order: &[(SortKey<Expr>, usize)],
        flow: Flow,
        names: &Names,
        outputs: &mut Outputs,
    ) -> Parsed<Flow> {
        let aliases = Aliases::new(select, &self.copies);
        let keys = select.group_by.iter().map(|(expr, at)| Ok((aliases.key((expr, *at), true)?, *at)));
        let mut grouper = Grouper::new(select, &keys.collect::<Parsed<Vec<Clause>>>()?, names, self.spec.case)?;
        *outputs = resolve_outputs(select, order, &aliases, None, &mut |expr, at| grouper.lift(expr, at))?;
        let having = select
            .having
            .as_ref()
            .map(|(having, at)| grouper.lift(&aliases.expanded((having, *at), false)?, *at))
            .transpose()?;
        if let Some(call) = having.as_ref().and_then(|having| having.calls().first().copied()) {
            return refuse(call.at.0, "a function with OVER cannot stand in HAVING; use QUALIFY");
        }
        let mut flow = grouper.finish(self, flow, select.at)?;
        flow.edge.selection.extend(having.into_iter().flat_map(Expr::into_conjuncts));
        Ok(flow)
    }
}

fn contains(expr: &mut Expr, part: &Expr) -> bool {
    expr == part || expr.parts_across_mut().into_iter().any(|inner| contains(inner, part))
}

/// `*` needs `names`, which grouped rows no longer have.
fn resolve_outputs(
    select: &SelectQuery,
    order: &[(SortKey<Expr>, usize)],
    aliases: &Aliases,
    names: Option<&Names>,
    resolve: &mut dyn FnMut(&Expr, usize) -> Parsed<Expr>,
) -> Parsed<Outputs> {
    let (mut outputs, mut taken) = (Outputs::default(), HashSet::default());
    for (selected, at) in &select.items {
        let columns = match (selected, names) {
            (Selected::Item(item), _) => vec![Column::named(item.name(), resolve(&item.expr, *at)?)],
            (Selected::All, Some(names)) => names.all(*at)?,
            (Selected::FieldsOf(expr), Some(names)) => names.fields_of(expr, *at)?,
            _ => return refuse(*at, "* cannot be selected from groups; list the keys and aggregates"),
        };
        for column in columns {
            if let Some(name) = column.name.as_ref().filter(|name| !taken.insert(name.to_string())) {
                return refuse(*at, format!("two columns are named {name}; rename one with AS"));
            }
            outputs.columns.push(column);
        }
    }
    let prefers_input = names.is_some();
    outputs.qualify = select
        .qualify
        .as_ref()
        .map(|(expr, at)| resolve(&aliases.expanded((expr, *at), prefers_input)?, *at))
        .transpose()?;
    for (by, at) in order {
        let expr = aliases.sort_key((&by.key, *at), prefers_input)?;
        outputs.order.push(SortKey { key: resolve(&expr, *at)?, ..*by });
    }
    Ok(outputs)
}
