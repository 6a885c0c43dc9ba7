//! What an aggregate does with its accumulator: rows are added, taken out oldest first, or merged in.

use super::accumulator::Accumulator;
use super::aggregate::{Aggregate, array, is_null, packed};
use super::best::presented;
use super::ladder::{Ladder, Rung};
use super::sketch::{MAX_EXACT_VALUES, Sketch};
use super::tally::{Frequency, Tally};
use super::{Values, pick};
use crate::document::number::Number;
use crate::document::{Datum, Members, Value};
use crate::expr::Function;
use crate::state::{Disk, Queue, Spillable};

fn unpacked(values: Members) -> Values {
    values.map(|value| value.1).collect()
}

impl Aggregate {
    pub fn start(&self) -> Accumulator {
        match self.start_with_repeats() {
            own @ Accumulator::Leading(_) => own,
            own if !self.modifiers.is_distinct => own,
            Accumulator::List(_) | Accumulator::Tally(_) => Accumulator::Unique(Box::default(), None),
            own => Accumulator::Unique(Box::default(), Some(Box::new(own))),
        }
    }

    fn start_with_repeats(&self) -> Accumulator {
        use Function::*;
        match self.function {
            CountDistinct => Accumulator::Distinct(Default::default(), 0),
            CountIf | BoolAnd | BoolOr => Accumulator::Truths([0; 2]),
            Sum | Avg => Accumulator::Sum(Default::default()),
            Stddev | StddevPop | VarSamp | VarPop => Accumulator::Spread(Box::default()),
            Corr | CovarSamp | CovarPop | RegrSlope | RegrIntercept => Accumulator::JointSpread(Box::default()),
            Min | Max | ArgMin | ArgMax => Accumulator::Best(Queue::default(), None),
            Top | First if !self.modifiers.order.is_empty() => Accumulator::Leading(Ladder::default()),
            ArrayAgg | StringAgg | First | Last | Product => Accumulator::List(Queue::default()),
            QuantileCont | QuantileDisc | Mode | Histogram => Accumulator::Tally(Box::default()),
            ApproxTopK | ApproxQuantile | ApproxCountDistinct => Accumulator::Tally(Box::default()),
            _ => Accumulator::Count(0),
        }
    }

    /// What a row would be judged by, in an accumulator that keeps values. `None` if that would pass over it.
    pub fn standing(&self, values: &[Value]) -> Option<Datum<'static>> {
        let mut alone = self.start();
        self.add(&mut alone, 0, values, false);
        match alone {
            Accumulator::Best(contenders, _) => contenders.front().map(|best| best.by.clone()),
            Accumulator::List(items) if !items.is_empty() => Some(Datum::NULL),
            _ => None,
        }
    }

    /// Adds row number `row`, which can leave again if it `slides`. Returns roughly how many bytes that takes.
    #[inline(always)]
    pub fn add(&self, accumulator: &mut Accumulator, row: u64, values: &[Value], slides: bool) -> usize {
        use Accumulator::*;
        let subject = self.subject(values);
        match accumulator {
            _ if !accumulator.ignores_nulls() => self.add_whole(accumulator, row, values, slides),
            _ if is_null(subject) => 0,
            Best(contenders, bar) => {
                self.enter((contenders, bar), row, values, slides);
                0
            }
            _ => accumulator.count(subject, 1),
        }
    }

    #[inline(never)]
    fn add_whole(&self, accumulator: &mut Accumulator, row: u64, values: &[Value], slides: bool) -> usize {
        let (arguments, before_bytes) = (pick(values, &self.arguments), accumulator.heap_bytes());
        if self.takes(&arguments) {
            self.change(accumulator, &arguments, Frequency { times: 1, first_row: row }, slides);
        }
        accumulator.heap_bytes().saturating_sub(before_bytes)
    }

    /// Takes out the oldest row, which was added as number `row` and has this [`Self::trace`]. An accumulator that keeps
    /// no values can have any row taken out.
    pub fn remove(&self, accumulator: &mut Accumulator, row: u64, trace: Value) {
        match accumulator {
            Accumulator::Best(contenders, _) => while contenders.pop_front_if(|first| first.row == row).is_some() {},
            Accumulator::List(items) => drop(items.pop_front_if(|first| first.0 == row)),
            _ => {
                let arguments = self.traced(trace);
                if self.takes(&arguments) {
                    self.change(accumulator, &arguments, Frequency { times: -1, first_row: row }, true);
                }
            }
        }
        if let Accumulator::Distinct(seen, _) = accumulator {
            seen.sweep();
        }
    }

    /// Adds a row's arguments, or takes them out. Only a tally or a sketch is given them many times at once.
    fn change(&self, accumulator: &mut Accumulator, arguments: &[Value], more: Frequency, slides: bool) {
        let (Frequency { times, first_row: row }, Some(&subject)) = (more, arguments.first()) else { return };
        match accumulator {
            Accumulator::List(items) => self.list(items, self.listed(row, arguments), slides),
            Accumulator::JointSpread(spread) => {
                if let [Some(y), Some(x)] = [0, 1].map(|at| Number::of(*arguments.get(at)?)) {
                    spread.add([x, y], times);
                }
            }
            Accumulator::Leading(ladder) => {
                let first = self.keys().abbreviate_with(0, |at| arguments[at]);
                let is_passed_over = self.function == Function::Top && first.is_missing();
                if !is_passed_over && (slides || !ladder.is_full_before(self.wanted(), first)) {
                    let row = if self.modifiers.is_distinct { 0 } else { row };
                    ladder.change(Rung { first, values: packed(arguments), row, weight: times }, self.keys());
                    ladder.truncate(if slides { u64::MAX } else { self.wanted() });
                }
            }
            Accumulator::Tally(tally) => {
                tally.count(self, arguments, more);
                let may_estimate = matches!(self.function, Function::ApproxQuantile | Function::ApproxCountDistinct);
                if may_estimate && !slides && tally.distinct > MAX_EXACT_VALUES {
                    *accumulator = Accumulator::Sketch(Box::new(Sketch::of(self, tally)));
                }
            }
            Accumulator::Sketch(sketch) => sketch.add(subject, times),
            Accumulator::Unique(tally, once) => {
                let times = tally.count(self, arguments, more);
                if let Some(once) = once.as_mut().filter(|_| times != 0) {
                    self.change(once, arguments, Frequency { times, ..more }, slides);
                }
            }
            _ => _ = accumulator.count(subject, times),
        }
    }

    /// How many of the leading rows the result has.
    fn wanted(&self) -> u64 {
        self.modifiers.count().unwrap_or(1)
    }

    /// What `from` has on disk may be more than `into` has room for in memory.
    pub fn merge(&self, into: &mut Accumulator, from: &Accumulator, disk: &Disk) {
        let mut before_bytes = into.heap_bytes();
        let mut spill_if_tight = |into: &mut Accumulator| {
            if disk.is_tight(into.heap_bytes().saturating_sub(before_bytes)) && into.spill_collections(disk) {
                before_bytes = 0;
            }
        };
        if let (Accumulator::Tally(tally), Accumulator::Sketch(_)) = (&*into, from) {
            *into = Accumulator::Sketch(Box::new(Sketch::of(self, tally)));
        }
        match (into, from) {
            (Accumulator::Count(count), Accumulator::Count(more)) => *count += more,
            (Accumulator::Truths(counts), Accumulator::Truths(more)) => {
                *counts = [0, 1].map(|at| counts[at] + more[at])
            }
            (Accumulator::Sum(sum), Accumulator::Sum(more)) => sum.merge(more),
            (Accumulator::ExactSum(sum), Accumulator::Sum(more)) => sum.others.merge(more),
            (into, Accumulator::ExactSum(more)) => into.exact_sum().into_iter().for_each(|sum| sum.merge(more)),
            (Accumulator::Spread(spread), Accumulator::Spread(more)) => spread.merge(more),
            (Accumulator::JointSpread(spread), Accumulator::JointSpread(more)) => spread.merge(more),
            (Accumulator::Sketch(sketch), Accumulator::Sketch(more)) => sketch.merge(more),
            (Accumulator::Best(own, _), Accumulator::Best(other, _)) => self.merge_best(own, other),
            (Accumulator::Leading(ladder), Accumulator::Leading(more)) => {
                more.rungs().for_each(|rung| ladder.change(rung.clone(), self.keys()));
                ladder.truncate(self.wanted());
            }
            (into, Accumulator::List(more)) => more.iter().for_each(|item| {
                if let Accumulator::List(items) = into {
                    self.list(items, item.into_owned(), false);
                }
                spill_if_tight(into);
            }),
            (into, Accumulator::Distinct(more, _)) => more.each(|value, times| {
                into.count(value, times);
                spill_if_tight(into);
            }),
            (into, Accumulator::Tally(more) | Accumulator::Unique(more, _)) => more.each(|values, frequency| {
                self.change(into, &unpacked(values), frequency, false);
                spill_if_tight(into);
            }),
            _ => {}
        }
    }

    /// The result for each of the values once, in the order in which they first came.
    fn result_of_each_once(&self, tally: &Tally) -> Datum<'static> {
        let (mut all, mut once) = (Vec::new(), self.start_with_repeats());
        tally.each(|values, frequency| all.push((frequency.first_row, values.0.to_vec())));
        all.sort();
        for (first_row, values) in all {
            self.change(&mut once, &unpacked(Members(&values)), Frequency { times: 1, first_row }, false);
        }
        self.result(&once).into_owned()
    }

    pub fn result<'a>(&self, accumulator: &'a Accumulator) -> Datum<'a> {
        let function = self.function;
        let result = match accumulator {
            Accumulator::Count(count) | Accumulator::Distinct(_, count) => Some(Datum::int(*count)),
            Accumulator::Truths([0, 0]) => None,
            Accumulator::Truths([_, trues]) if function == Function::CountIf => Some(Datum::int(*trues)),
            Accumulator::Truths([falses, trues]) => {
                Some(Value::bool(if function == Function::BoolAnd { *falses == 0 } else { *trues > 0 }).into())
            }
            Accumulator::Sum(sum) if function == Function::Avg => sum.mean().map(Number::datum),
            Accumulator::Sum(sum) => sum.total().map(Number::datum),
            Accumulator::ExactSum(sum) if function == Function::Avg => sum.mean().map(Number::datum),
            Accumulator::ExactSum(sum) => Some(sum.total()),
            Accumulator::Spread(spread) => spread.statistic(function).map(Number::datum),
            Accumulator::JointSpread(spread) => spread.statistic(function).map(Number::datum),
            Accumulator::Best(contenders, _) => contenders.front().map(|best| self.best_result(best)),
            Accumulator::List(items) => self.list_result(items),
            Accumulator::Leading(ladder) if function == Function::Top => {
                let shown = |value: Value<'a>| if self.arguments.len() == 1 { presented(value) } else { value.into() };
                Some(array((0..self.wanted()).zip(ladder.rungs()).map(|(_, rung)| shown(rung.subject()))))
            }
            Accumulator::Leading(ladder) => ladder.rungs().next().map(|first| first.subject().into()),
            Accumulator::Tally(tally) => tally.result(self),
            Accumulator::Sketch(sketch) => sketch.result(self),
            Accumulator::Unique(_, Some(once)) => Some(self.result(once)),
            Accumulator::Unique(tally, None) => Some(self.result_of_each_once(tally)),
        };
        result.unwrap_or(Datum::NULL)
    }
}
