//! Works out what a job needs of each path: a number, a time, a place, or only an order.
//!
//! A need is traced back from the operator that has it, through slots and results, to the scan that first reads the
//! value. There the path becomes a [`Column`], since only the scan knows the input's format and zone, and the line.

use super::demands::{Demands, RowValue};
use super::dissector::Slot;
use super::{Dissector, Node, Plan, Port};
use crate::document::column::Need;
use crate::document::time::TimeReader;
use crate::expr::{Bound, Expr, Function, Parameter};
use crate::operator::Operator;
use crate::operator::join::{LEFT, RIGHT};
use crate::operator::window::Aggregate;
use crate::render::Piece;
use crate::spec::{Feed, Spec};
use foldhash::HashSet;

/// For each of an operator's results, the slot whose value it passes on unchanged, as a key or `MIN` does.
fn passed_on(operator: &Operator) -> Vec<Option<usize>> {
    let passed = |call: &Aggregate| {
        use Function::*;
        let passes = match call.function {
            QuantileCont | QuantileDisc => matches!(call.modifiers.parameter, Parameter::Fraction(_)),
            function => matches!(function, Min | Max | ArgMin | ArgMax | Lag | Lead | NthValue | First | Last | Mode),
        };
        call.arguments.first().copied().filter(|_| passes)
    };
    match operator {
        Operator::Group(grouping) => {
            let (window, keys) = ([None; 2], grouping.keys.iter().copied().map(Some));
            window.into_iter().chain(keys).chain(grouping.aggregates.iter().map(passed)).collect()
        }
        Operator::Order(ordering) => ordering.analytics.iter().map(|call| passed(&call.aggregate)).collect(),
        Operator::Unnest => vec![Some(0)],
        _ => Vec::new(),
    }
}

/// What a call needs of its arguments.
fn call_needs(call: &Aggregate) -> impl Iterator<Item = (usize, Need)> {
    use Function::*;
    let (slots, need) = match (call.function, &call.arguments[..]) {
        (Sum | Avg | Product | Stddev | StddevPop | VarSamp | VarPop | ApproxQuantile, all) => (all, Need::Number),
        (function, all) if function.is_bivariate() => (all, Need::Number),
        (Min | Max | ArgMin | ArgMax | QuantileCont | QuantileDisc, [.., by]) => {
            (std::slice::from_ref(by), Need::Order)
        }
        _ => (&[][..], Need::Order),
    };
    let keys = call.modifiers.order.iter().map(|by| (call.arguments[by.key], Need::Order));
    slots.iter().map(move |&slot| (slot, need)).chain(keys)
}

/// What an operator itself needs of its slots.
fn own_needs(operator: &Operator) -> Vec<(usize, Need)> {
    match operator {
        Operator::Group(grouping) => grouping.aggregates.iter().flat_map(call_needs).collect(),
        Operator::Order(ordering) => {
            let keys = ordering.analytics.iter().flat_map(|call| {
                let is_timed = call.frame.bounds().iter().any(|bound| matches!(bound, Bound::Us(_)));
                call.order.iter().map(move |by| (by.key, if is_timed { Need::Time } else { Need::Order }))
            });
            keys.chain(ordering.analytics.iter().flat_map(|call| call_needs(&call.aggregate))).collect()
        }
        _ => Vec::new(),
    }
}

impl Dissector {
    /// The expression of each key and value slot, with the slot's index.
    fn values_mut(&mut self) -> impl Iterator<Item = (usize, &mut Expr)> {
        let (keys, mut next) = (self.keys.len(), 0);
        let slots = self.slots.iter_mut().filter_map(move |slot| {
            let index = keys + next;
            next += slot.width();
            if let Slot::Value(expr) | Slot::Place(expr) = slot { Some((index, expr)) } else { None }
        });
        self.keys.iter_mut().map(|key| &mut key.0).enumerate().chain(slots)
    }

    /// `needs` gives what is needed of each of its slots.
    fn demand(
        &mut self,
        demands: &mut Demands,
        needs: impl Fn(usize) -> Option<Need>,
        readers: &[TimeReader],
    ) -> Result<(), String> {
        self.values_mut().try_for_each(|(index, expr)| demands.demand(expr, needs(index), readers))?;
        // Spans and places are read elsewhere. They need columns only so that marks such as `---` are counted.
        let ends =
            self.timing.iter().flat_map(|timing| [&timing.from, &timing.until]).flatten().map(|end| (end, Need::Time));
        for (expr, need) in ends.chain(self.place.iter().map(|place| (place, Need::Place))) {
            expr.paths().first().map(|path| demands.number(path, need, need == Need::Time));
        }
        let Self {
            deletions, keep, require, timing, place, dedup_keys, compared_place, selection, guard, slots, ..
        } = self;
        let mut others: Vec<(&mut Expr, Option<Need>)> = Vec::new();
        // A bare path here is copied, or has a reader of its own.
        let mut computed: Vec<&mut Expr> = place.iter_mut().chain(require).collect();
        computed.extend(timing.iter_mut().flat_map(|it| [&mut it.time, &mut it.from, &mut it.until]).flatten());
        for slot in slots {
            match slot {
                Slot::Value(_) | Slot::Place(_) => {}
                Slot::Radius(expr) => others.push((expr, Some(Need::Number))),
                Slot::Pattern(expr) | Slot::Subject(expr) => others.push((expr, None)),
                Slot::Fragment(fragment) => {
                    computed.extend(fragment.fields_mut().iter_mut().map(|field| &mut field.expr))
                }
            }
        }
        computed.retain(|expr| !matches!(expr, Expr::Path(_)));
        let conditions = [keep, selection, guard]
            .into_iter()
            .chain(deletions.iter_mut().map(|it| &mut it.condition))
            .flatten()
            .chain(dedup_keys)
            .chain(computed);
        others.extend(
            conditions.map(|expr| (expr, None)).chain(compared_place.iter_mut().map(|expr| (expr, Some(Need::Place)))),
        );
        others.into_iter().try_for_each(|(expr, need)| demands.demand(expr, need, readers))
    }
}

impl Node {
    /// The expressions over its own rows.
    pub(super) fn expressions_mut(&mut self) -> Vec<&mut Expr> {
        let mut all: Vec<&mut Expr> = self.once.iter_mut().flat_map(|once| &mut once.values).collect();
        if let Operator::Join(conditions) = &mut self.operator {
            all.extend(&mut conditions.residual);
        }
        if let Some(row) = &mut self.row {
            let computed =
                row.pieces.iter_mut().filter_map(|piece| if let Piece::Computed(it) = piece { Some(it) } else { None });
            all.extend(
                computed.flat_map(|fragment| fragment.fields_mut()).map(|field| &mut field.expr).chain(&mut row.key),
            );
        }
        all
    }
}

/// Gives each source its columns, and has its expressions read through them.
pub(super) fn trace(spec: &Spec, plan: &mut Plan) -> Result<(), String> {
    let readers: Vec<TimeReader> = spec.inputs.iter().map(|input| input.options.time_reader()).collect();
    let of_source = |(source, reader): (&super::SourcePlan, &TimeReader)| {
        let times = source.dissector.timing.iter().flat_map(|it| [&it.time, &it.from, &it.until]).flatten();
        let own_times = times.filter_map(|time| if let Expr::Path(path) = time { Some(path.clone()) } else { None });
        let (reader, decimal) = (Some(reader.clone()), source.dissector.decimal);
        Demands { own_times: own_times.collect(), reader, decimal, ..Demands::default() }
    };
    // One for each source, then one for each node.
    let mut all_demands: Vec<Demands> = plan.sources.iter().zip(&readers).map(of_source).collect();
    let (sources, nodes) = (plan.sources.len(), plan.nodes.len());
    let demands_of = |feed: Feed| match feed {
        Feed::Input(input) => input,
        Feed::Step(node) => sources + node,
    };
    for node in 0..nodes {
        let mut times = HashSet::default();
        for (side, feed) in plan.nodes[node].feeds.clone().into_iter().enumerate() {
            let values = plan.dissector_mut(Port { node, side }).into_iter().flat_map(Dissector::values_mut);
            times.extend(
                values
                    .filter(|value| all_demands[demands_of(feed)].is_time(value.1))
                    .map(|(index, _)| RowValue::Slot { side, index }),
            );
        }
        let is_window = |result: usize| result < 2 && matches!(plan.nodes[node].operator, Operator::Group(_));
        for (result, slot) in passed_on(&plan.nodes[node].operator).into_iter().enumerate() {
            let is_time = slot.map_or(is_window(result), |index| times.contains(&RowValue::Slot { side: LEFT, index }));
            times.extend(is_time.then_some(RowValue::Result(result)));
        }
        all_demands.push(Demands { times, ..Demands::default() });
    }
    for node in (0..nodes).rev() {
        let (own, feeds) = (&mut std::mem::take(&mut all_demands[sources + node]), plan.nodes[node].feeds.clone());
        plan.nodes[node].expressions_mut().into_iter().try_for_each(|expr| own.demand(expr, None, &readers))?;
        let operator = &plan.nodes[node].operator;
        let results = passed_on(operator).into_iter().enumerate();
        let passed: Vec<_> =
            results.filter_map(|(result, slot)| slot.zip(own.needs.get(&RowValue::Result(result)).copied())).collect();
        for (index, need) in passed.into_iter().chain(own_needs(operator)) {
            own.raise(RowValue::Slot { side: LEFT, index }, Some(need));
        }
        for index in 0..plan.nodes[node].conditions().map_or(0, |conditions| conditions.keys.len()) {
            // A collection is asked for its keys as they are stored.
            let is_asked = |side: usize| matches!(feeds[side], Feed::Input(input) if spec.inputs[input].is_looked_up());
            for side in [LEFT, RIGHT].into_iter().filter(|&side| !is_asked(side)) {
                let is_beside_time = own.times.contains(&RowValue::Slot { side: 1 - side, index });
                own.raise(RowValue::Slot { side, index }, is_beside_time.then_some(Need::TimeKey));
            }
        }
        for (side, feed) in feeds.into_iter().enumerate() {
            let (demands, needs) =
                (&mut all_demands[demands_of(feed)], |index| own.needs.get(&RowValue::Slot { side, index }).copied());
            let readers: Vec<TimeReader> = demands.reader.iter().chain(&readers).cloned().collect();
            plan.dissector_mut(Port { node, side })
                .map_or(Ok(()), |dissector| dissector.demand(demands, needs, &readers))?;
        }
    }
    plan.sources.iter_mut().zip(all_demands).for_each(|(source, demands)| source.dissector.columns = demands.columns);
    Ok(())
}
