//! An aggregate's running state. Rows are added, taken out oldest first, or merged in, each at a constant cost.

use super::sum::{ExactSum, Spread, Sum};
use crate::document::equality::Case;
use crate::document::number::{self, Number};
use crate::document::order::Rank;
use crate::document::{Builder, Datum, Kind, Sense, Value, exact, time};
use crate::expr::{Call, Function, Modifiers};
use crate::state::{Collection, Disk, Keyed, Queue, Spillable};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;

/// `K` is an expression, and once planned a slot.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Aggregate<K = usize> {
    pub function: Function,
    pub arguments: Vec<K>,
    #[serde(default)]
    pub modifiers: Modifiers,
    /// For ordering times that name none. Planning puts it in.
    #[serde(skip, default = "utc")]
    pub zone: &'static TimeZone,
}

fn utc() -> &'static TimeZone {
    &time::UTC
}

impl<K> Aggregate<K> {
    pub fn new(function: Function, arguments: Vec<K>) -> Self {
        Self { function, arguments, modifiers: Modifiers::default(), zone: utc() }
    }

    /// `arguments` stand for the call's own.
    pub fn of(call: &Call, arguments: Vec<K>) -> Self {
        Self { modifiers: call.modifiers.clone(), ..Self::new(call.function, arguments) }
    }

    pub fn map_slots(&self, zone: &'static TimeZone, slot: impl FnMut(&K) -> usize) -> Aggregate {
        let arguments = self.arguments.iter().map(slot).collect();
        Aggregate { function: self.function, arguments, modifiers: self.modifiers.clone(), zone }
    }
}

/// A row that is, or may become, the least or greatest.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Contender {
    row: u64,
    by: Datum<'static>,
    number: Option<Number>,
    /// What `ARG_MIN` and `ARG_MAX` give.
    value: Datum<'static>,
}

impl Spillable for Contender {
    fn heap_bytes(&self) -> usize {
        self.by.value().data.len() + self.value.value().data.len()
    }
}

/// A row's number, and its value.
type Listed = (u64, Datum<'static>);

impl Spillable for Listed {
    fn heap_bytes(&self) -> usize {
        self.1.value().data.len()
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Accumulator {
    Count(i64),
    /// How often each value is there, and how many are.
    Distinct(Box<Keyed<i64>>, i64),
    Sum(Sum),
    Spread(Box<Spread>),
    /// The best first. Only a sliding window keeps the runners-up. Elsewhere, a whole number that the best is known to
    /// match or beat turns most rows away with no visit to the heap.
    Best(Queue<Contender>, Option<i64>),
    List(Queue<Listed>),
    /// What a `Sum` becomes at its first `DECIMAL`.
    ExactSum(Box<ExactSum>),
}

/// A number that nothing but its size can rank.
#[inline(always)]
fn bare_number(value: Value) -> Option<Number> {
    Number::of(value).filter(|_| value.kind != Kind::Tagged)
}

#[inline(always)]
fn is_null(value: Value) -> bool {
    value.is_null() || (value.kind == Kind::Tagged && value.plain().value().is_null())
}

#[inline(always)]
fn each_item<'a>(value: Value<'a>, mut visit: impl FnMut(Value<'a>)) {
    if value.kind == Kind::Array { value.each_item(visit) } else { visit(value) }
}

impl Spillable for Accumulator {
    #[inline]
    fn heap_bytes(&self) -> usize {
        match self {
            Self::Distinct(seen, _) => size_of::<Keyed<i64>>() + seen.memory_bytes(),
            Self::Best(contenders, _) => contenders.memory_bytes(),
            Self::List(items) => items.memory_bytes(),
            Self::Count(_) | Self::Sum(_) | Self::Spread(_) | Self::ExactSum(_) => 0,
        }
    }

    fn collections(&self) -> impl Iterator<Item = &dyn Collection> {
        let collection: Option<&dyn Collection> = match self {
            Self::Distinct(seen, _) => Some(&**seen),
            Self::Best(contenders, _) => Some(contenders),
            Self::List(items) => Some(items),
            Self::Count(_) | Self::Sum(_) | Self::Spread(_) | Self::ExactSum(_) => None,
        };
        collection.into_iter()
    }

    fn collections_mut(&mut self) -> impl Iterator<Item = &mut dyn Collection> {
        let collection: Option<&mut dyn Collection> = match self {
            Self::Distinct(seen, _) => Some(&mut **seen),
            Self::Best(contenders, _) => Some(contenders),
            Self::List(items) => Some(items),
            Self::Count(_) | Self::Sum(_) | Self::Spread(_) | Self::ExactSum(_) => None,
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

    /// The sum that it is, ready for decimals.
    fn exact_sum(&mut self) -> Option<&mut ExactSum> {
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
}

impl Aggregate {
    pub fn start(&self) -> Accumulator {
        match self.function {
            Function::CountDistinct => Accumulator::Distinct(Box::default(), 0),
            Function::Sum | Function::Avg => Accumulator::Sum(Sum::default()),
            Function::Stddev => Accumulator::Spread(Box::default()),
            Function::Min | Function::Max | Function::ArgMin | Function::ArgMax => {
                Accumulator::Best(Queue::default(), None)
            }
            Function::ArrayAgg => Accumulator::List(Queue::default()),
            _ => Accumulator::Count(0),
        }
    }

    fn is_greatest(&self) -> bool {
        matches!(self.function, Function::Max | Function::ArgMax)
    }

    /// `Less` if `a` is the better.
    #[inline(always)]
    fn compare(&self, a: (Value, Option<Number>), b: &Contender) -> Ordering {
        let order = match (a.1, b.number) {
            (Some(Number::Int(a)), Some(Number::Int(b))) => a.cmp(&b),
            (Some(x), Some(y)) if x.to_f64() != y.to_f64() => x.to_f64().total_cmp(&y.to_f64()),
            _ => return self.order(a.0, b.by.value()),
        };
        if self.is_greatest() { order.reverse() } else { order }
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

    /// `Less` if the standing `a` is the better.
    pub fn order(&self, a: Value, b: Value) -> Ordering {
        Rank::of(a, self.zone).sort(&Rank::of(b, self.zone), self.is_greatest())
    }

    /// The first argument, which is all that taking a row out needs.
    #[inline(always)]
    pub fn subject<'a>(&self, values: &[Value<'a>]) -> Value<'a> {
        self.arguments.first().map_or(Value::bool(true), |&slot| values[slot])
    }

    /// Adds row number `row`. Returns roughly how many bytes that takes.
    #[inline(always)]
    pub fn add(&self, accumulator: &mut Accumulator, row: u64, values: &[Value], slides: bool) -> usize {
        let subject = self.subject(values);
        match accumulator {
            _ if is_null(subject) => 0,
            Accumulator::Best(contenders, bar) => {
                let (by, value) = self.arguments.get(1).map_or((subject, Value::NULL), |&slot| (values[slot], subject));
                if !slides
                    && by.kind != Kind::Array
                    && let Some(Number::Int(int)) = bare_number(by)
                {
                    if bar.is_some_and(|bar| if self.is_greatest() { int <= bar } else { int >= bar }) {
                        return 0;
                    }
                    *bar = Some(int);
                }
                each_item(by, |by| self.contend(contenders, row, by, value, slides));
                0
            }
            Accumulator::List(items) => {
                items.push_back((row, Datum::from(subject).into_owned()));
                size_of::<Listed>() + subject.data.len()
            }
            _ => Self::count(accumulator, subject, 1),
        }
    }

    #[inline(always)]
    fn contend(&self, contenders: &mut Queue<Contender>, row: u64, by: Value, value: Value, slides: bool) {
        let number = bare_number(by);
        if number.is_none() && Rank::of(by, self.zone).is_missing() {
            return;
        }
        let is_beaten = |last: &Contender| self.compare((by, number), last).is_lt();
        while contenders.pop_back_if(is_beaten).is_some() {}
        if slides || contenders.is_empty() {
            let [by, value] = [by, value].map(|value| Datum::from(value).into_owned());
            contenders.push_back(Contender { row, by, number, value });
        }
    }

    #[inline(always)]
    fn count(accumulator: &mut Accumulator, subject: Value, sign: i64) -> usize {
        match accumulator {
            Accumulator::Count(count) => *count += sign,
            Accumulator::Sum(sum) if !matches!(subject.kind, Kind::Array | Kind::Tagged | Kind::Object) => {
                if let Some(term) = Number::of(subject) {
                    sum.add(term, sign);
                }
            }
            Accumulator::Sum(_) | Accumulator::ExactSum(_) => {
                each_item(subject, |item| accumulator.add_term(item, sign))
            }
            Accumulator::Spread(spread) => {
                each_item(subject, |item| Number::of(item).into_iter().for_each(|term| spread.add(term, sign)))
            }
            Accumulator::Distinct(seen, distinct) => {
                let before_bytes = seen.memory_bytes();
                let number = seen.find(&[subject], Case::Exact, || 0);
                let times = seen.entry(number).1;
                *distinct += i64::from(*times + sign > 0) - i64::from(*times > 0);
                *times += sign;
                return seen.memory_bytes() - before_bytes;
            }
            Accumulator::Best(..) | Accumulator::List(_) => {}
        }
        0
    }

    /// Takes out the oldest row, which was added as number `row` with this subject.
    pub fn remove(accumulator: &mut Accumulator, row: u64, subject: Value) {
        match accumulator {
            _ if is_null(subject) => {}
            Accumulator::Best(contenders, _) => while contenders.pop_front_if(|first| first.row == row).is_some() {},
            Accumulator::List(items) => drop(items.pop_front_if(|_| true)),
            _ => drop(Self::count(accumulator, subject, -1)),
        }
        if let Accumulator::Distinct(seen, _) = accumulator {
            seen.sweep(|times| *times > 0);
        }
    }

    /// What `from` has on disk may be more than `into` has room for in memory.
    pub fn merge(&self, into: &mut Accumulator, from: &Accumulator, disk: &Disk) {
        let mut before_bytes = into.heap_bytes();
        let mut spill_if_tight = |into: &mut Accumulator| {
            if disk.is_tight(into.heap_bytes().saturating_sub(before_bytes)) && into.spill_collections(disk) {
                before_bytes = 0;
            }
        };
        match (into, from) {
            (Accumulator::Count(count), Accumulator::Count(more)) => *count += more,
            (Accumulator::Sum(sum), Accumulator::Sum(more)) => sum.merge(more),
            (Accumulator::ExactSum(sum), Accumulator::Sum(more)) => sum.others.merge(more),
            (into, Accumulator::ExactSum(more)) => into.exact_sum().into_iter().for_each(|sum| sum.merge(more)),
            (Accumulator::Spread(spread), Accumulator::Spread(more)) => spread.merge(more),
            (into, Accumulator::List(more)) => more.iter().for_each(|item| {
                if let Accumulator::List(items) = into {
                    items.push_back(item.into_owned());
                }
                spill_if_tight(into);
            }),
            (into, Accumulator::Distinct(more, _)) => more.each(|_, mut keys, times| {
                Self::count(into, keys.next_value(), *times);
                spill_if_tight(into);
            }),
            (Accumulator::Best(own, _), Accumulator::Best(other, _)) => {
                let wins = |rival: &&Contender| {
                    own.front().is_none_or(|best| {
                        let order = self.compare((rival.by.value(), rival.number), best);
                        order.is_lt() || (order.is_eq() && rival.row < best.row)
                    })
                };
                if let Some(rival) = other.front().filter(wins) {
                    own.pop_back_if(|_| true);
                    own.push_back(rival.clone());
                }
            }
            _ => {}
        }
    }

    pub fn result<'a>(&self, accumulator: &'a Accumulator) -> Datum<'a> {
        let number = match accumulator {
            Accumulator::Count(count) | Accumulator::Distinct(_, count) => Some(Number::Int(*count)),
            Accumulator::Sum(sum) if self.function == Function::Avg => sum.mean(),
            Accumulator::Sum(sum) => sum.total(),
            Accumulator::ExactSum(sum) if self.function == Function::Avg => sum.mean(),
            Accumulator::ExactSum(sum) => return sum.total(),
            Accumulator::Spread(spread) => spread.deviation(),
            Accumulator::Best(contenders, _) => {
                return contenders.front().map_or(Datum::NULL, |best| match best.by.value() {
                    _ if self.arguments.len() > 1 => best.value.value().into(),
                    by if by.sense() == Some(Sense::Text) || exact::is_exact(by) => by.into(),
                    // Numeric text comes out as a number. An epoch stays the time that it is.
                    by if matches!(by.spelling().kind, Kind::Text | Kind::Object)
                        && let Some(number) = Number::of(by).and_then(|_| number::spelt(by)) =>
                    {
                        if let Some(sense @ Sense::Time(_)) = by.sense() {
                            sense.given_to(number.value())
                        } else {
                            number
                        }
                    }
                    by => by.into(),
                });
            }
            Accumulator::List(items) if items.is_empty() => None,
            Accumulator::List(items) => {
                let (mut items, mut array) = (Vec::from_iter(items.iter()), Builder::default());
                items.sort_by_key(|item| item.0);
                items.iter().for_each(|item| array.leaf(b"", item.1.value()));
                return Datum::owned(Kind::Array, array.bytes);
            }
        };
        number.map_or(Datum::NULL, Number::datum)
    }
}
