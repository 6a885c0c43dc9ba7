//! An aggregate's running state.

use super::best::{Contender, each_item};
use super::ladder::Ladder;
use super::list::Listed;
use super::sketch::Sketch;
use super::sum::{ExactSum, JointSpread, Spread, Sum};
use super::tally::Tally;
use crate::document::number::Number;
use crate::document::{Kind, Value, exact};
use crate::state::{Collection, Counts, Queue, Spillable};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub enum Accumulator {
    Count(i64),
    /// How often each value is there, and how many are.
    Distinct(Counts, i64),
    Sum(Sum),
    Spread(Box<Spread>),
    /// The best first. Only a sliding window keeps the runners-up. Elsewhere, a whole number that the best is known to
    /// match or beat turns most rows away with no visit to the heap.
    Best(Queue<Contender>, Option<i64>),
    List(Queue<Listed>),
    /// What a `Sum` becomes at its first `DECIMAL`.
    ExactSum(Box<ExactSum>),
    /// How many are false, and how many true.
    Truths([i64; 2]),
    JointSpread(Box<JointSpread>),
    /// The first few rows in the call's order; all of them, where rows may leave.
    Leading(Ladder),
    Tally(Box<Tally>),
    /// What the `Tally` of an approximate aggregate becomes, where no row leaves.
    Sketch(Box<Sketch>),
    /// For `DISTINCT`: the values, and what has each of them once. One that keeps values is made for each result instead.
    Unique(Box<Tally>, Option<Box<Accumulator>>),
}

impl Spillable for Accumulator {
    #[inline]
    fn heap_bytes(&self) -> usize {
        match self {
            Self::Distinct(seen, _) => seen.memory_bytes(),
            Self::Best(contenders, _) => contenders.memory_bytes(),
            Self::List(items) => items.memory_bytes(),
            Self::Leading(ladder) => ladder.memory_bytes(),
            Self::Tally(tally) | Self::Unique(tally, _) => tally.heap_bytes(),
            Self::Sketch(sketch) => sketch.heap_bytes(),
            Self::JointSpread(_) => size_of::<JointSpread>(),
            Self::Count(_) | Self::Sum(_) | Self::Spread(_) | Self::ExactSum(_) | Self::Truths(_) => 0,
        }
    }

    fn collections(&self) -> impl Iterator<Item = &dyn Collection> {
        let collection: Option<&dyn Collection> = match self {
            Self::Distinct(seen, _) => Some(seen),
            Self::Best(contenders, _) => Some(contenders),
            Self::List(items) => Some(items),
            Self::Tally(tally) | Self::Unique(tally, _) => Some(&tally.values),
            _ => None,
        };
        collection.into_iter()
    }

    fn collections_mut(&mut self) -> impl Iterator<Item = &mut dyn Collection> {
        let collection: Option<&mut dyn Collection> = match self {
            Self::Distinct(seen, _) => Some(seen),
            Self::Best(contenders, _) => Some(contenders),
            Self::List(items) => Some(items),
            Self::Tally(tally) | Self::Unique(tally, _) => Some(&mut tally.values),
            _ => None,
        };
        collection.into_iter()
    }
}

/// A group.
impl Spillable for Vec<Accumulator> {
    #[inline]
    fn heap_bytes(&self) -> usize {
        size_of_val(&self[..]) + self.iter().map(Accumulator::heap_bytes).sum::<usize>()
    }

    fn collections(&self) -> impl Iterator<Item = &dyn Collection> {
        self.iter().flat_map(Accumulator::collections)
    }

    fn collections_mut(&mut self) -> impl Iterator<Item = &mut dyn Collection> {
        self.iter_mut().flat_map(Accumulator::collections_mut)
    }
}

impl Accumulator {
    /// If so, only its oldest row can be taken out again.
    pub fn keeps_values(&self) -> bool {
        matches!(self, Self::Best(..) | Self::List(_))
    }

    /// Whether a row whose first argument is null leaves it as it is, whatever the call.
    #[inline(always)]
    pub(super) fn ignores_nulls(&self) -> bool {
        use Accumulator::*;
        !matches!(self, List(_) | JointSpread(_) | Leading(_) | Tally(_) | Sketch(_) | Unique(..))
    }

    /// The sum that it is, ready for decimals.
    pub(super) fn exact_sum(&mut self) -> Option<&mut ExactSum> {
        if let Self::Sum(sum) = self {
            *self = Self::ExactSum(Box::new(ExactSum::from(std::mem::take(sum))));
        }
        if let Self::ExactSum(sum) = self { Some(sum) } else { None }
    }

    #[inline(never)]
    fn add_term(&mut self, term: Value, sign: i64) {
        match (exact::is_exact(term).then(|| exact::digits(term)).flatten(), Number::of(term), self) {
            (Some(decimal), _, own) => own.exact_sum().into_iter().for_each(|sum| sum.add(&decimal, sign)),
            (None, Some(number), Self::Sum(sum)) => sum.add(number, sign),
            (None, Some(number), Self::ExactSum(sum)) => sum.others.add(number, sign),
            _ => {}
        }
    }

    /// Adds a value to one that needs nothing else of a row, or takes it out. Returns roughly how many bytes that takes.
    #[inline(always)]
    pub(super) fn count(&mut self, subject: Value, sign: i64) -> usize {
        match self {
            Self::Count(count) => *count += sign,
            Self::Sum(sum) if !matches!(subject.kind, Kind::Array | Kind::Tagged | Kind::Object) => {
                if let Some(term) = Number::of(subject) {
                    sum.add(term, sign);
                }
            }
            Self::Sum(_) | Self::ExactSum(_) => each_item(subject, |item| self.add_term(item, sign)),
            Self::Spread(spread) => {
                each_item(subject, |item| Number::of(item).into_iter().for_each(|term| spread.add(term, sign)))
            }
            Self::Truths(counts) => counts[usize::from(subject == Value::bool(true))] += sign,
            Self::Distinct(seen, distinct) => {
                let before_bytes = seen.memory_bytes();
                let times = seen.add(subject, sign);
                *distinct += i64::from(times + sign > 0) - i64::from(times > 0);
                return seen.memory_bytes().saturating_sub(before_bytes);
            }
            _ => {}
        }
        0
    }
}
