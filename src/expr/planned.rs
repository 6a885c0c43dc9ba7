//! The functions that planning calls or looks for: they make rows, windows, and the spans that a join's index holds.

use super::casts::int;
use super::functions::{Function, MANY, function};
use super::{Expr, Op, Scope};
use crate::document::column::Need;
use crate::document::number::Number;
use crate::document::order::{Class, Rank};
use crate::document::time::{self, Buckets, KNOWN_US, Period};
use crate::document::units::LONGEST_US;
use crate::document::{Builder, Datum, Kind, Sense, Value};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use std::borrow::Cow;

const TIME: &[Option<Need>] = &[Some(Need::Time)];
const ORDERED: &[Option<Need>] = &[Some(Need::Order); 2];

pub(super) static FUNCTIONS: &[Function] = &[
    function("::object", [0, MANY], |a, _| Some(object(a))),
    function("::without", [1, MANY], |a, _| edited(a[0], |is_named| (!a[1..].iter().any(is_named)).then_some(None))),
    function("::renamed", [3, 3], |a, _| edited(a[0], |is_named| Some(is_named(&a[1]).then_some(a[2].data)))),
    // The start of the tumbling window of this size that a time is in, moved later.
    function("::window", [3, 3], |a, scope| {
        let (time_us, size_us) = (time::instant_us(a[0], scope.zone)?, int(a[1])?);
        Some(Datum::time(time_us - time_us.checked_rem_euclid(size_us)? + int(a[2])?))
    })
    .giving_time(),
    function("time_bucket date_bin", [2, 3], |a, scope| {
        let (buckets, zone) = asked_buckets(a[0], a.get(2).copied(), scope.zone)?;
        Some(Datum::time(buckets.start_us(buckets.number(time::instant_us(a[1], scope.zone)?, &zone), &zone)))
    })
    .needing(&[None, Some(Need::Time)])
    .giving_time(),
    // These two take microseconds to add, and then the buckets as `Expr::in_buckets` gives them.
    function("::bucket_number", [5, 5], |a, scope| {
        let (buckets, zone) = given_buckets(&a[2..])?;
        Some(Datum::int(buckets.number(time::instant_us(a[0], scope.zone)? + int(a[1])?, &zone)))
    })
    .needing(TIME),
    function("::bucket_start", [5, 5], |a, _| {
        let (buckets, zone) = given_buckets(&a[2..])?;
        Some(Datum::time(buckets.start_us(int(a[0])?, &zone).checked_add(int(a[1])?)?))
    })
    .giving_time(),
    // The whole numbers from one to the other, which `UNNEST` counts through with no list of them.
    function("::series", [2, 2], |a, _| {
        Some(Datum::owned(Kind::Opaque, [int(a[0])?, int(a[1])?].map(i64::to_le_bytes).concat()))
    }),
    function("::span_start", [2, 2], |a, scope| Some(Datum::time(span_us(a[0], a[1], scope.zone)[0]))).needing(ORDERED),
    function("::span_end", [2, 2], |a, scope| Some(Datum::time(span_us(a[0], a[1], scope.zone)[1]))).needing(ORDERED),
    function("::instant", [1, 1], |a, scope| Some(Datum::time(on_axis(a[0], scope.zone)?.0))).needing(ORDERED),
    // What a join files a value under when null is to find null.
    function("::key", [1, 1], |a, _| {
        let is_plain = !a[0].plain().value().is_null() && a[0].kind != Kind::Array;
        Some(Datum::from(if is_plain { a[0] } else { Value::text("") }).into_owned())
    }),
    // A script's planner takes these out, and any that is left is refused.
    function("unnest explode", [1, 1], |_, _| None),
    function("grouping grouping_id", [1, 32], |_, _| None),
    function("same_key", [2, 2], |_, _| None),
    function("tumble", [2, 2], |_, _| None),
    function("hop", [3, 3], |_, _| None),
    function("session", [2, 2], |_, _| None),
    function("tumble_start hop_start session_start", [2, 3], |_, _| None),
    function("tumble_end hop_end session_end", [2, 3], |_, _| None),
    function("tumble_rowtime hop_rowtime session_rowtime", [2, 3], |_, _| None),
];

/// An object with each member dropped, kept or renamed. `edit` is given a test of the member's name.
fn edited<'v>(
    object: Value<'v>,
    edit: impl Fn(&dyn Fn(&Value) -> bool) -> Option<Option<&'v [u8]>>,
) -> Option<Datum<'static>> {
    let mut edited = Builder::default();
    for (own, member) in object.members() {
        let is_named =
            |name: &Value| own == name.data || (object.kind == Kind::Columns && own.eq_ignore_ascii_case(name.data));
        edit(&is_named).inspect(|renamed| edited.leaf(renamed.unwrap_or(own), member));
    }
    object.is_object().then(|| Datum::owned(object.kind, edited.bytes))
}

/// Those of `time_bucket`, whose last argument is an offset, an origin or a zone.
fn asked_buckets(period: Value, last: Option<Value>, zone: &TimeZone) -> Option<(Buckets, TimeZone)> {
    let micros = |value: Value| Some(Number::of(value)?.to_f64() * 1e6).filter(|micros| micros.abs() < 3e16);
    let period = match micros(period) {
        Some(micros) => Period::of_duration(micros.round() as i64),
        None => Period::parse(&period.to_text()?).ok()?,
    };
    let buckets = Buckets::new(period, zone)?;
    let origin_us = match last.map(|last| (Class::of(last, zone), last)) {
        None => buckets.origin_us,
        Some((Class::Number, offset)) => buckets.origin_us + micros(offset)?.round() as i64,
        Some((Class::Time(origin_us), _)) => origin_us,
        Some((_, name)) => {
            let zone = time::parse_zone(&name.to_text()?).ok()?;
            return Some((Buckets::new(period, &zone)?, zone));
        }
    };
    Some((Buckets { origin_us, ..buckets }, zone.clone()))
}

fn given_buckets(a: &[Value]) -> Option<(Buckets, TimeZone)> {
    let period = match Number::of(a[0]) {
        Some(_) => Period::Micros(int(a[0])?),
        None => Period::parse(a[0].as_str()).ok()?,
    };
    let zone = if a[2].is_null() { TimeZone::UTC } else { time::parse_zone(a[2].as_str()).ok()? };
    Some((Buckets { period, origin_us: int(a[1])? }, zone))
}

/// A value's place on the axis of time, which keeps the order of `<`. With it comes a number's scale as an epoch: only
/// numbers of one scale keep their order there.
fn on_axis(value: Value, zone: &TimeZone) -> Option<(i64, Option<f64>)> {
    let number = Number::of(value.spelling()).or(Number::of(value)).map(|_| Number::of(value).map(Number::to_f64));
    match (Class::of(value, zone), number.flatten()) {
        _ if matches!(value.sense(), Some(Sense::Text | Sense::Label)) => None,
        (Class::Time(time_us) | Class::Clock(time_us), None) => Some((time_us, None)),
        (class, Some(number)) => {
            let scales = [(1e11, 1e6), (1e14, 1e3), (1e17, 1.0), (f64::INFINITY, 1e-3)];
            let scale = scales.iter().find(|scale| number.abs() < scale.0)?.1;
            let time_us = (number * scale).round() as i64;
            let is_epoch = !matches!(class, Class::Time(own_us) if own_us.abs_diff(time_us) > 64);
            (is_epoch && KNOWN_US.contains(&time_us)).then_some((time_us, Some(scale)))
        }
        _ => None,
    }
}

/// A span that has the place of every value from `low` to `high`. In doubt, that is all of time.
fn span_us(low: Value, high: Value, zone: &TimeZone) -> [i64; 2] {
    /// More than a double's rounding.
    const SLACK_US: i64 = 64;
    let (first_us, last_us) = (*KNOWN_US.start(), *KNOWN_US.end());
    // Beside a time, such text is a year.
    let is_year = |it: Value| it.kind == Kind::Text && matches!(Number::of(it), Some(Number::Int(1900..2200)));
    let widened = |at_us: i64, scale: Option<f64>, sign: i64| at_us + sign * scale.map_or(0, |_| SLACK_US);
    match [low, high].map(|end| on_axis(end, zone).filter(|_| !is_year(end))) {
        _ if [low, high].iter().any(|end| Rank::of(*end, zone).is_missing()) => [last_us; 2],
        [Some((low_us, low_scale)), Some((high_us, scale))] if low_scale.zip(scale).is_none_or(|(a, b)| a == b) => {
            [widened(low_us, low_scale, -1), widened(high_us, scale, 1)]
        }
        [Some((low_us, None)), None] => [low_us, last_us],
        _ => [first_us, last_us],
    }
}

/// A value that tells which bucket a time is in.
pub struct Bucketed<'e> {
    pub time: &'e Expr,
    pub buckets: Buckets,
    pub zone: TimeZone,
    /// How far the value is after the bucket's start, if it is such a time.
    pub later_us: Option<i64>,
}

impl Expr {
    pub fn int(number: i64) -> Self {
        Self::Literal(Datum::int(number))
    }

    /// The name of the function that it calls, and its arguments.
    pub fn called(&self) -> Option<(&'static str, &[Expr])> {
        if let Self::Apply(Op::Call(function), arguments) = self { Some((function.name(), arguments)) } else { None }
    }

    /// Whether it, or any part of it, passes the test.
    pub fn has(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::Across(call) => call.parts().any(|part| part.has(test)),
                _ => self.parts().iter().any(|part| part.has(test)),
            }
    }

    /// Puts what `new` gives in place of each largest part that it gives anything for.
    pub fn replace_parts<E>(&mut self, new: &mut impl FnMut(&Self) -> Result<Option<Self>, E>) -> Result<(), E> {
        match new(self)? {
            Some(new) => *self = new,
            None => self.parts_across_mut().into_iter().try_for_each(|part| part.replace_parts(new))?,
        }
        Ok(())
    }

    /// Its value, if that is the same for every row.
    pub fn constant(&self) -> Option<Datum<'_>> {
        let varies = |part: &Self| {
            matches!(part, Self::Path(_) | Self::Across(_) | Self::Apply(Op::Subquery(..) | Op::Outer(_), _))
        };
        (!self.has(&varies) && !self.reads_clock()).then(|| self.eval(&Scope::EMPTY))
    }

    /// Its length, if it is a constant number of seconds, as an `INTERVAL` is.
    pub fn interval_us(&self) -> Option<i64> {
        let micros = Number::of(self.constant()?.value())?.to_f64() * 1e6;
        (micros.abs() <= LONGEST_US as f64).then_some(micros.round() as i64)
    }

    /// Why it cannot run as it stands, if it has a call that only a script's planner can take out.
    pub fn check_planned(&self) -> Result<(), String> {
        let hint = match self.called().map(|call| call.0) {
            Some("unnest") => "unnest() is for the columns and the FROM of a script's SELECT",
            Some("grouping") => "GROUPING() is for the keys of ROLLUP, CUBE and GROUPING SETS",
            Some("same_key") => "same_key() is for a join's ON, beside the other conditions, with a value of each side",
            Some("tumble" | "hop" | "session" | "tumble_start" | "tumble_end" | "tumble_rowtime") => {
                "this call is for a query with GROUP BY TUMBLE(…), HOP(…) or SESSION(…)"
            }
            _ => return self.parts().iter().try_for_each(Self::check_planned),
        };
        Err(hint.into())
    }

    /// `function` is `::bucket_number` or `::bucket_start`.
    pub fn in_buckets(self, function: &str, later_us: i64, buckets: Buckets, zone: &TimeZone) -> Self {
        let (period, zone) = match buckets.fixed_us(zone) {
            Some(size_us) => (Self::int(size_us), Self::NULL),
            None => (Self::text(&buckets.period.to_string()), Self::text(&time::zone_name(zone))),
        };
        Self::call(function, vec![self, Self::int(later_us), period, Self::int(buckets.origin_us), zone])
    }

    /// What it is, if it is a bucket of a time. `zone` is the one that it is worked out in, if that is known.
    pub fn as_bucket(&self, zone: Option<&TimeZone>) -> Option<Bucketed<'_>> {
        let whole = |number: &Expr| int(number.constant()?.value());
        let text = |text: &Expr| Some(text.constant()?.value().to_text()?.into_owned());
        let (time, (buckets, zone), later_us) = match self.called()? {
            ("::window", [time, size, later]) => {
                let buckets = Buckets { period: Period::Micros(whole(size)?), origin_us: 0 };
                (time, (buckets, TimeZone::UTC), whole(later))
            }
            ("::bucket_start", [number, later, given @ ..]) => {
                let ("::bucket_number", [time, shift, same @ ..]) = number.called()? else { return None };
                let given = (given == same && whole(shift)? == 0).then_some(given)?;
                let given = given.iter().map(Self::constant).collect::<Option<Vec<_>>>()?;
                (time, given_buckets(&Vec::from_iter(given.iter().map(Datum::value)))?, whole(later))
            }
            ("time_bucket", [period, time, last @ ..]) => {
                let last = last.iter().map(Self::constant).collect::<Option<Vec<_>>>()?;
                (time, asked_buckets(period.constant()?.value(), last.first().map(Datum::value), zone?)?, Some(0))
            }
            ("date_trunc", [unit, time]) => {
                let (buckets, is_exact) = truncating(Period::parse(&format!("1 {}", text(unit)?)).ok()?, zone?)?;
                (time, (buckets, zone?.clone()), is_exact.then_some(0))
            }
            ("strftime", [time, pattern])
                if text(pattern).is_some_and(|it| it.contains("%Y-%m-%d") || it.contains("%F")) =>
            {
                (time, (Buckets::new(Period::Days(1), zone?)?, zone?.clone()), None)
            }
            ("date", [time]) => (time, (Buckets::new(Period::Days(1), zone?)?, zone?.clone()), None),
            _ => return None,
        };
        Some(Bucketed { time, buckets, zone, later_us })
    }
}

/// Buckets that never cut one of `date_trunc`'s, and whether they are just those.
fn truncating(unit: Period, zone: &TimeZone) -> Option<(Buckets, bool)> {
    let Period::Micros(unit_us) = unit else { return Some((Buckets::new(unit, zone)?, true)) };
    let phase = |offset: jiff::tz::Offset| (i64::from(offset.seconds()) * 1_000_000).rem_euclid(unit_us);
    let first = phase(zone.to_offset(Timestamp::UNIX_EPOCH));
    // Some zones have moved their clocks by half an hour.
    let keeps_phase = zone.following(Timestamp::UNIX_EPOCH).take(400).all(|change| phase(change.offset()) == first);
    Some((Buckets::new(if keeps_phase { unit } else { Period::Days(1) }, zone)?, zone.to_fixed_offset().is_ok()))
}

/// Takes names and values in turn. A null name gives all of its value's members. A named value replaces such a
/// member, and where two such members share a name, the second is called `name_1`.
fn object(a: &[Value]) -> Datum<'static> {
    let (mut members, mut places) = (Vec::<(Cow<[u8]>, Value)>::new(), foldhash::HashMap::default());
    let pairs: &[[Value; 2]] = a.as_chunks().0;
    for [name, value] in pairs {
        let named = (!name.is_null()).then_some((name.data, Value::NULL));
        for (own, member) in
            named.into_iter().chain(value.members().take_while(|_| name.is_null() && value.is_object()))
        {
            let is_named = pairs.iter().any(|pair| !pair[0].is_null() && pair[0].data == own);
            let suffixed = (1..).map(|nth| Cow::Owned([own, format!("_{nth}").as_bytes()].concat()));
            let free = [Cow::Borrowed(own)]
                .into_iter()
                .chain(suffixed)
                .find(|name| is_named || !places.contains_key(name))
                .unwrap_or_default();
            let place = *places.entry(free.clone()).or_insert(members.len());
            members.extend((place == members.len()).then_some((free, member)));
            if !name.is_null() {
                members[place].1 = if value.is_null() { Value::NULL } else { *value };
            }
        }
    }
    let mut object = Builder::default();
    members.into_iter().for_each(|(name, value)| object.leaf(&name, value));
    Datum::owned(Kind::Object, object.bytes)
}
