//! How often each value is there, and what follows from that: quantiles, the most frequent values, and a histogram.

use super::aggregate::{Aggregate, array};
use super::best::presented;
use super::keys::Keys;
use super::ladder::{Ladder, Rung};
use crate::document::equality::Case;
use crate::document::number::to_f64;
use crate::document::order::{Abbreviation, Class};
use crate::document::{Datum, Kind, Members, Value, pack};
use crate::expr::{Function, Parameter, SortKey};
use crate::state::{Keyed, Spillable};
use serde::{Deserialize, Serialize};
use std::sync::OnceLock;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Frequency {
    pub times: i64,
    pub first_row: u64,
}

impl Spillable for Frequency {}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub(super) values: Keyed<Frequency>,
    /// How many of them are there at all.
    pub(super) distinct: i64,
    /// The values in the order that the result needs. They are kept so only where rows come after a result.
    #[serde(skip)]
    ladder: Option<Ladder>,
    #[serde(skip)]
    has_given_result: OnceLock<()>,
}

fn goes_by_frequency(call: &Aggregate) -> bool {
    matches!(call.function, Function::Mode | Function::ApproxTopK)
}

fn keys(call: &Aggregate) -> Keys<'_> {
    match call.keys() {
        keys if goes_by_frequency(call) => Keys { by: &[], ..keys },
        keys @ Keys { by: [], .. } => Keys { by: &[SortKey { key: 0, descends: false, nulls_first: false }], ..keys },
        keys => keys,
    }
}

fn rung(call: &Aggregate, values: Members, Frequency { times, first_row }: Frequency) -> Rung {
    match goes_by_frequency(call) {
        true => Rung { first: Abbreviation::of_int(-times), values: values.0.into(), row: first_row, weight: 1 },
        false => Rung { first: keys(call).abbreviate(0, values), values: values.0.into(), row: 0, weight: times },
    }
}

/// One result for a fraction, and an array of them for a list.
pub(super) fn quantiles<'q>(call: &Aggregate, quantile: impl Fn(f64) -> Option<Datum<'q>>) -> Option<Datum<'static>> {
    match &call.modifiers.parameter {
        Parameter::Fraction(fraction) => quantile(*fraction).map(Datum::into_owned),
        Parameter::Fractions(all) => all.iter().map(|&it| quantile(it)).collect::<Option<Vec<_>>>().map(array),
        _ => None,
    }
}

fn quantile<'l>(call: &Aggregate, ladder: &'l Ladder, fraction: f64) -> Option<Datum<'l>> {
    // Beside numbers or times, text is a mark for a missing one.
    let count = match ladder.weight_while(|rung| rung.first.is_quantity()) {
        0 => ladder.weight_while(|rung| !rung.first.is_missing()),
        quantities => quantities,
    };
    let count = Some(count as f64).filter(|count| *count > 0.0)?;
    let at = |place: f64| ladder.at(place as i64).map(Rung::subject);
    if call.function != Function::QuantileCont {
        // Counting from the far end keeps a product such as 30 × 0.1 from rounding up.
        return at((count - (count - count * fraction).floor()).max(1.0) - 1.0).map(presented);
    }
    let place = (count - 1.0) * fraction;
    let (low, high, share) = (at(place.floor())?, at(place.ceil())?, place.fract());
    Some(match ([low, high].map(to_f64), [low, high].map(|value| Class::of(value, call.zone))) {
        (_, [Class::Time(low_us), Class::Time(high_us)]) => {
            Datum::time(low_us.saturating_add(((high_us as f64 - low_us as f64) * share).round() as i64))
        }
        ([Some(low), Some(high)], [Class::Number, Class::Number]) if (high - low).is_finite() => {
            Datum::double(low + (high - low) * share)
        }
        _ => presented(low),
    })
}

impl Tally {
    pub(super) fn heap_bytes(&self) -> usize {
        size_of::<Self>() + self.values.memory_bytes() + self.ladder.as_ref().map_or(0, Ladder::memory_bytes)
    }

    /// Counts the arguments so many more times, or fewer. Returns 1 if they are new, and -1 if they are gone.
    pub(super) fn count(&mut self, call: &Aggregate, arguments: &[Value], more: Frequency) -> i64 {
        if self.ladder.is_none() && self.has_given_result.get().is_some() {
            self.ladder = Some(self.sorted(call));
        }
        let number = self.values.find(arguments, Case::Exact, Frequency::default);
        let (values, own) = self.values.entry(number);
        let before = *own;
        own.times += more.times;
        if more.times > 0 {
            own.first_row = if before.times > 0 { before.first_row.min(more.first_row) } else { more.first_row };
        }
        if let Some(ladder) = &mut self.ladder {
            for (frequency, sign) in [(before, -1), (*own, 1)].into_iter().filter(|change| change.0.times > 0) {
                let rung = rung(call, values, frequency);
                ladder.change(Rung { weight: sign * rung.weight, ..rung }, keys(call));
            }
        }
        let change = i64::from(own.times > 0) - i64::from(before.times > 0);
        self.distinct += change;
        if change < 0 {
            self.values.sweep(|frequency| frequency.times > 0);
        }
        change
    }

    /// Shows the values that are there.
    pub(super) fn each(&self, mut visit: impl FnMut(Members, Frequency)) {
        self.values.each(|_, values, frequency| {
            if frequency.times > 0 {
                visit(values, *frequency);
            }
        });
    }

    fn sorted(&self, call: &Aggregate) -> Ladder {
        let mut rungs = Vec::new();
        self.each(|values, frequency| rungs.push(rung(call, values, frequency)));
        Ladder::of(rungs, keys(call))
    }

    pub(super) fn result(&self, call: &Aggregate) -> Option<Datum<'static>> {
        if call.function == Function::ApproxCountDistinct {
            return Some(Datum::int(self.distinct));
        }
        self.has_given_result.get_or_init(|| ());
        let sorted = self.ladder.is_none().then(|| self.sorted(call));
        let ladder = self.ladder.as_ref().or(sorted.as_ref())?;
        let mut values = ladder.rungs().map(|rung| Datum::from(rung.subject()));
        match call.function {
            Function::Mode => values.next().map(Datum::into_owned),
            Function::ApproxTopK => Some(array(values.take(call.modifiers.count()?.try_into().ok()?))),
            Function::Histogram => {
                let mut members = Vec::new();
                for (name, times) in ladder.rungs().filter_map(|rung| Some((rung.subject().to_text()?, rung.weight))) {
                    pack(&mut members, name.as_bytes(), Datum::int(times).value());
                }
                (!members.is_empty()).then(|| Datum::owned(Kind::Object, members))
            }
            _ => quantiles(call, |fraction| quantile(call, ladder, fraction)),
        }
    }
}
