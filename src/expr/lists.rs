//! Finds a value among many constants by its hash: for `IN`, and for an `OR`, an `AND` or a `CASE` that compares one
//! subject again and again. A hash only offers candidates, and `=` judges each.

use super::{Expr, Op, PathStep};
use crate::document::equality::Case;
use crate::document::hasher::Hasher;
use crate::document::order::Class;
use crate::document::{Datum, Kind, Value};
use foldhash::HashMap;
use jiff::tz::TimeZone;
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// Fewer constants than this are as quickly compared one by one.
const MIN_CONSTANTS: usize = 5;

type Numbers = SmallVec<[usize; 2]>;
/// A subject, and what it is compared with.
type Equality<'e> = (&'e Expr, &'e [Expr]);

/// The constants of some tests in a row that have one subject. An operator's *tests* are the items of an `IN`, the
/// operands of an `OR` or an `AND`, or the conditions of a `CASE`.
#[derive(Debug)]
pub struct List {
    pub(super) tests: Range<usize>,
    /// Each with the number of its test, but for the nulls.
    constants: Vec<(usize, Datum<'static>)>,
    pub(super) has_null: bool,
    has_times: bool,
    /// With no key, since a plan is made before its job has one. No input adds to it.
    by_hash: HashMap<u64, Numbers>,
    /// A time also equals any text that spells it, in the zone that it is compared in.
    by_instant: OnceLock<(TimeZone, HashMap<i64, Numbers>)>,
}

/// The lists of one operator, in order. They follow from its arguments, and so make no difference.
#[derive(Debug, Clone, Default)]
pub struct Lists(pub(super) Arc<[List]>);

impl PartialEq for Lists {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[inline]
pub(super) fn is_time(value: Value) -> bool {
    !matches!(value.kind, Kind::Text | Kind::Number) && value.plain().value().kind == Kind::Time
}

fn constant(expr: &Expr) -> Option<Value<'_>> {
    if let Expr::Literal(literal) = expr { Some(literal.value()).filter(|it| it.kind != Kind::Array) } else { None }
}

pub(super) fn count_tests(op: Op, arguments: &[Expr]) -> usize {
    match op {
        Op::Equal => arguments.len().saturating_sub(1),
        Op::Or | Op::And => arguments.len(),
        Op::Case => arguments.len() / 2,
        _ => 0,
    }
}

/// `None` unless the test is an equality, or under `AND` the negation of one.
pub(super) fn equality(op: Op, arguments: &[Expr], test: usize) -> Option<Equality<'_>> {
    let test = match (op, &arguments[if op == Op::Case { 2 * test } else { test }]) {
        (Op::Equal, _) => return Some((&arguments[0], &arguments[test + 1..test + 2])),
        (Op::And, Expr::Apply(Op::Not, negated)) => negated.first()?,
        (Op::And, _) => return None,
        (_, test) => test,
    };
    if let Expr::Apply(Op::Equal, parts) = test.unindexed() { parts.split_first() } else { None }
}

impl List {
    fn new<'e>(tests: Range<usize>, items: impl Iterator<Item = (usize, Value<'e>)>) -> Self {
        let (constants, has_null, has_times, by_hash, by_instant) = Default::default();
        let mut list = Self { tests, constants, has_null, has_times, by_hash, by_instant };
        for (test, value) in items {
            if value.is_null() {
                list.has_null = true;
                continue;
            }
            for hash in Hasher::UNKEYED.all_of(value, Case::Exact) {
                list.by_hash.entry(hash).or_default().push(list.constants.len());
            }
            list.has_times |= is_time(value);
            list.constants.push((test, Datum::from(value).into_owned()));
        }
        list
    }

    fn all(op: Op, arguments: &[Expr]) -> Vec<Self> {
        let of_constants = |test: usize| {
            equality(op, arguments, test).filter(|(_, items)| items.iter().all(|item| constant(item).is_some()))
        };
        let tests: Vec<_> = (0..count_tests(op, arguments)).map(|test| (test, of_constants(test))).collect();
        let runs = tests.chunk_by(|a, b| a.1.zip(b.1).is_some_and(|(a, b)| std::ptr::eq(a.0, b.0) || a.0 == b.0));
        let list = |run: &[(usize, Option<Equality>)]| {
            let items = run.iter().flat_map(|&(test, equality)| {
                equality.into_iter().flat_map(|it| it.1).filter_map(move |item| Some((test, constant(item)?)))
            });
            let is_long = run.len() > 1 && items.clone().count() >= MIN_CONSTANTS;
            is_long.then(|| Self::new(run[0].0..run[0].0 + run.len(), items))
        };
        runs.filter_map(list).collect()
    }

    /// The first of its tests that has a constant which `equals` the subject.
    pub(super) fn find(&self, subject: Value, zone: &TimeZone, equals: impl Fn(Value) -> bool) -> Option<usize> {
        let mut candidates = Numbers::new();
        subject.each_item(|item| {
            let hashes = Hasher::UNKEYED.all_of(item, Case::Exact);
            hashes.filter_map(|hash| self.by_hash.get(&hash)).for_each(|found| candidates.extend_from_slice(found));
        });
        if self.has_times || is_time(subject) {
            self.add_times(subject, zone, &mut candidates);
        }
        candidates.sort_unstable();
        candidates.dedup();
        candidates.iter().map(|&number| &self.constants[number]).find(|it| equals(it.1.value())).map(|it| it.0)
    }

    fn add_times(&self, subject: Value, zone: &TimeZone, candidates: &mut Numbers) {
        let instant_us =
            |value: Value| if let Class::Time(time_us) = Class::of(value, zone) { Some(time_us) } else { None };
        let (first_zone, by_instant) = self.by_instant.get_or_init(|| {
            let mut by_instant = HashMap::<i64, Numbers>::default();
            for (number, constant) in self.constants.iter().enumerate() {
                instant_us(constant.1.value()).inspect(|&time_us| by_instant.entry(time_us).or_default().push(number));
            }
            (zone.clone(), by_instant)
        });
        if first_zone != zone {
            return candidates.extend(0..self.constants.len());
        }
        subject.each_item(|item| {
            instant_us(item)
                .and_then(|time_us| by_instant.get(&time_us))
                .inspect(|found| candidates.extend_from_slice(found));
        });
    }
}

impl Expr {
    /// Has its long lists of constants looked up.
    pub fn index_lists(&mut self) {
        self.parts_mut().iter_mut().for_each(Self::index_lists);
        match self {
            Self::Apply(op, arguments) => {
                let lists = List::all(*op, arguments);
                if !lists.is_empty() {
                    *self = Self::Indexed(Box::new(std::mem::replace(self, Self::NULL)), Lists(lists.into()));
                }
            }
            Self::Path(super::Path { steps, .. }) | Self::Follow(_, steps) => {
                let conditions =
                    steps.iter_mut().filter_map(|it| if let PathStep::Where(it) = it { Some(it) } else { None });
                conditions.for_each(Self::index_lists);
            }
            _ => {}
        }
    }

    /// Itself, as it was before its own lists were indexed.
    pub fn unindexed(&self) -> &Self {
        if let Self::Indexed(plain, _) = self { plain } else { self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::{Builder, Members, Sense};
    use crate::expr::Scope;

    const TEXTS: &str = "34|34.0|034|3.4e1|-0|0|1.250|1,250|1250|a|A||true|TRUE|NaN|14:00|2026|1778940000|2026-05-16|\
        2026-05-16T14:00:00Z|2026-05-16T23:00:00+09:00|2026-05-16 14:00|2026-05-16 23:00:00|16.05.2026|\
        2026-05-16T14:00:00.0000001Z|123e4567-e89b-12d3-a456-426614174000|123E4567-E89B-12D3-A456-426614174000";
    const TIME_US: i64 = 1_778_940_000_000_000;

    fn scalar(random: &mut fastrand::Rng) -> Datum<'static> {
        let text = Value::text(random.choice(Vec::from_iter(TEXTS.split('|'))).unwrap());
        let number =
            Value::new(Kind::Number, random.choice(["34", "34.0", "0", "1.25", "1778940000"]).unwrap().as_bytes());
        let time_us = TIME_US - 14 * 3_600_000_000 * random.i64(0..2);
        // No input reads a UUID as a time or a number.
        let spelling = if text.data.len() == 36 { number } else { text };
        match random.u8(..16) {
            0 => Datum::NULL,
            1 => Datum::truth(Some(random.bool())),
            2 => Datum::int(random.choice([0, 34, 1250]).unwrap()),
            3 => Datum::double(random.choice([-0.0, 34.0, 1.25, f64::NAN]).unwrap()),
            4 => Datum::time(time_us),
            5 => Datum::Word(Kind::Date, (time_us / 1000).to_le_bytes()),
            6 => Sense::Time(time_us).given_to(if random.bool() { spelling } else { number }),
            7 => Sense::Number(b"1250").given_to(spelling),
            8 => random.choice([Sense::Exact, Sense::Text, Sense::Label, Sense::Unreadable]).unwrap().given_to(text),
            9 | 10 => number.into(),
            _ => text.into(),
        }
    }

    fn add_subject(random: &mut fastrand::Rng, name: &[u8], out: &mut Builder) {
        let (kind, inner, count) = match random.u8(..8) {
            0 => (Kind::Array, "", random.usize(..4)),
            1 => (Kind::Object, random.choice(["#text", "$date", "a"]).unwrap(), 1),
            _ => return out.leaf(name, scalar(random).value()),
        };
        out.open(name, kind);
        (0..count).for_each(|_| add_subject(random, inner.as_bytes(), out));
        out.close();
    }

    fn expression(random: &mut fastrand::Rng) -> Expr {
        let slot = |index| Expr::Slot { side: 0, index };
        let item =
            |random: &mut fastrand::Rng| if random.u8(..20) == 0 { slot(1) } else { Expr::Literal(scalar(random)) };
        let equal = |random: &mut fastrand::Rng, count: usize| {
            let subject = slot(usize::from(random.u8(..12) == 0));
            Expr::Apply(Op::Equal, [subject].into_iter().chain((0..count).map(|_| item(random))).collect())
        };
        let (op, count) = (random.choice([Op::Equal, Op::Or, Op::And, Op::Case]).unwrap(), random.usize(5..12));
        if op == Op::Equal {
            return equal(random, count);
        }
        let mut arguments = Vec::new();
        for number in 0..count {
            let items = random.choice([1, 1, 1, 1, 1, 2, 6]).unwrap();
            let test = equal(random, items);
            arguments.push(if (op == Op::And) == (random.u8(..20) > 0) {
                Expr::Apply(Op::Not, vec![test])
            } else {
                test
            });
            arguments.extend((op == Op::Case).then(|| Expr::Literal(Datum::int(number as i64))));
        }
        arguments.extend((op == Op::Case).then(|| Expr::text("else")));
        Expr::Apply(op, arguments)
    }

    #[test]
    fn looking_constants_up_gives_what_comparing_each_gives() {
        let (mut random, mut indexed_count) = (fastrand::Rng::with_seed(7), 0);
        let zones = [TimeZone::UTC, TimeZone::fixed(jiff::tz::offset(9))];
        for number in 0..600 {
            let plain = expression(&mut random);
            let mut indexed = plain.clone();
            indexed.index_lists();
            indexed_count += usize::from(matches!(indexed, Expr::Indexed(..)));
            assert_eq!(indexed.canonical(), plain.canonical());
            assert_eq!(indexed.canonical_conjuncts(), plain.canonical_conjuncts());
            for row in 0..40 {
                let mut slots = Builder::default();
                (0..2).for_each(|_| add_subject(&mut random, b"", &mut slots));
                let zone = &zones[(number + row / 36) % 2];
                let scope = Scope { slots: [Members(&slots.bytes); 2], zone, ..Scope::EMPTY };
                assert_eq!(
                    indexed.eval(&scope),
                    plain.eval(&scope),
                    "{plain:?} of {:?}",
                    Vec::from_iter(scope.slots[0])
                );
            }
        }
        assert!(indexed_count > 300, "{indexed_count}");
    }

    #[test]
    fn a_change_to_a_list_undoes_its_index() {
        let mut expr = Expr::parse("7 IN (1, 2, 3, 4, 5, 6)").unwrap();
        expr.index_lists();
        assert!(matches!(expr, Expr::Indexed(..)) && !expr.holds(&Scope::EMPTY));
        expr.parts_mut()[3] = Expr::text("7");
        assert!(expr.holds(&Scope::EMPTY));
    }
}
