//! The functions that expressions can call. Returning `None` gives null.

use super::casts::{self, int, whole};
use super::{Expr, Scope, arithmetic, eval, times};
use crate::document::column::Need;
use crate::document::equality::{self, Case};
use crate::document::geometry::Place;
use crate::document::number::Number;
use crate::document::order::Rank;
use crate::document::place::PlaceReader;
use crate::document::{Builder, Datum, Kind, Value, time};
use crate::error::bail;
use crate::pattern;
use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};
use jiff::Timestamp;
use std::borrow::Cow;

type Outcome = Option<Datum<'static>>;

pub struct Function {
    /// Its name and its synonyms, set apart by spaces.
    names: &'static str,
    /// The fewest and most arguments.
    arity: [usize; 2],
    /// What its first arguments must be.
    needs: &'static [Option<Need>],
    pub gives_time: bool,
    /// Whether it gives a part of its text, which may be a number.
    pub cuts_text: bool,
    pub(super) body: Body,
}

type Body = fn(&[Value], &Scope) -> Outcome;

/// By name alone, so that it is the same in every run.
impl std::fmt::Debug for Function {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

/// Under this name, serde does not try to borrow it from its input.
pub type FunctionRef = &'static Function;

pub(super) mod by_name {
    use super::FunctionRef;
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(function: &FunctionRef, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(function.name())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<FunctionRef, D::Error> {
        let name = String::deserialize(deserializer)?;
        super::find(&name).ok_or_else(|| de::Error::custom(format!("there is no function {name}()")))
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.names == other.names
    }
}

impl Function {
    pub fn name(&self) -> &'static str {
        self.names.split(' ').next().unwrap_or_default()
    }

    /// What it needs of the argument at `at`.
    pub fn need(&self, arguments: &[Expr], at: usize) -> Option<Need> {
        let size = |expr: &Expr| u8::try_from(int(expr.eval(&Scope::EMPTY).value())?).ok();
        match (self.name(), arguments) {
            ("timestamp", [_, _, ..]) => (at == 0).then_some(Need::Spelling),
            ("::decimal", [_, precision, scale]) => {
                Some(Need::Decimal { precision: size(precision)?, scale: size(scale)? })
            }
            _ => self.needs.get(at).copied().flatten(),
        }
    }

    pub(super) const fn needing(self, needs: &'static [Option<Need>]) -> Self {
        Self { needs, ..self }
    }

    pub(super) const fn giving_time(self) -> Self {
        Self { gives_time: true, ..self }
    }

    /// Its one or two arguments are places. It is given two, and then the context of each.
    pub fn takes_places(&self) -> bool {
        matches!(self.names, "distance" | "inside" | "::geojson")
    }

    pub(super) fn check(&self, arguments: &[Expr]) -> Result<(), String> {
        let (name, count) = (self.name(), arguments.len());
        match self.arity {
            [fewest, most] if (fewest..=most).contains(&count) => {}
            [fewest, MANY] => bail!("{name}() takes at least {fewest} arguments, not {count}"),
            [fewest, most] if fewest == most => bail!("{name}() takes {fewest} argument(s), not {count}"),
            [fewest, most] => bail!("{name}() takes {fewest} to {most} arguments, not {count}"),
        }
        // A slip in one of these would otherwise make every result null.
        let constant = |index: usize| match arguments.get(index) {
            Some(Expr::Literal(text)) => Some(text.value().spelling().as_str()),
            _ => None,
        };
        match (name, constant(0)) {
            ("timestamp", _) => times::reader(constant(1), constant(2), &time::UTC).map(drop),
            ("date_trunc", Some(unit)) if times::truncate_us(unit, 0, &time::UTC).is_none() => {
                bail!("'{unit}' is not a unit of time")
            }
            ("normalize", _) if constant(1).is_some_and(|form| normalizer(form).is_none()) => {
                bail!("normalize() takes the form 'NFC', 'NFD', 'NFKC' or 'NFKD'")
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn find(name: &str) -> Option<&'static Function> {
    FUNCTIONS
        .iter()
        .chain(super::planned::FUNCTIONS)
        .find(|function| function.names.split(' ').any(|known| known == name))
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    let all = FUNCTIONS.iter().chain(super::planned::FUNCTIONS);
    all.flat_map(|function| function.names.split(' ')).filter(|name| name.starts_with(char::is_alphabetic))
}

pub(super) const MANY: usize = usize::MAX;
/// Longer text could not be stored, so it cannot be computed.
const MAX_TEXT_BYTES: usize = 256 << 20;

pub(super) const fn function(names: &'static str, arity: [usize; 2], body: Body) -> Function {
    Function { names, arity, needs: &[], gives_time: false, cuts_text: false, body }
}

const fn cutting(names: &'static str, arity: [usize; 2], body: Body) -> Function {
    Function { cuts_text: true, ..function(names, arity, body) }
}

const fn of_numbers(names: &'static str, arity: [usize; 2], body: Body) -> Function {
    Function { needs: &[Some(Need::Number); 2], ..function(names, arity, body) }
}

pub(super) const fn of_time(names: &'static str, arity: [usize; 2], body: Body) -> Function {
    Function { needs: &[Some(Need::Time)], ..function(names, arity, body) }
}

const fn of_places(names: &'static str, arity: [usize; 2], body: Body) -> Function {
    Function { needs: &[Some(Need::Place); 2], ..function(names, arity, body) }
}

static FUNCTIONS: &[Function] = &[
    function("lower lcase", [1, 1], |a, _| each_text(a[0], str::to_lowercase)),
    function("upper ucase", [1, 1], |a, _| each_text(a[0], str::to_uppercase)),
    function("normalize", [1, 2], |a, _| {
        let normalize = normalizer(a.get(1).map_or("NFC", |form| form.as_str()))?;
        each_text(a[0], |text| normalize(text).into())
    }),
    cutting("trim", [1, 2], |a, _| trimmed(a, true, true)),
    cutting("ltrim", [1, 2], |a, _| trimmed(a, true, false)),
    cutting("rtrim", [1, 2], |a, _| trimmed(a, false, true)),
    function("length len char_length", [1, 1], |a, _| {
        count(a[0].to_text().map_or(items(a[0]), |text| Some(text.chars().count()))?)
    }),
    cutting("substr substring", [2, 3], |a, _| substring(a)),
    cutting("left", [2, 2], |a, _| substring(&[a[0], Value::new(Kind::Number, b"1"), a[1]])),
    cutting("right", [2, 2], |a, _| substring(&[a[0], Datum::int(-int(a[1])?.max(0)).value(), a[1]])),
    cutting("replace", [3, 3], |a, _| {
        let (whole, from, to) = (a[0].to_text()?, a[1].to_text()?, a[2].to_text()?);
        let fits = from.is_empty() || whole.matches(&*from).count().saturating_mul(to.len()) <= MAX_TEXT_BYTES;
        fits.then(|| if from.is_empty() { text(whole) } else { text(whole.replace(&*from, &to)) })?
    }),
    function("concat", [1, MANY], |a, _| joined(&a.iter().filter_map(text_bytes).collect::<Vec<_>>())),
    function("||", [2, 2], |a, _| joined(&[text_bytes(&a[0])?, text_bytes(&a[1])?])),
    function("starts_with", [2, 2], |a, _| truth(a[0].to_text()?.starts_with(&*a[1].to_text()?))),
    function("ends_with", [2, 2], |a, _| truth(a[0].to_text()?.ends_with(&*a[1].to_text()?))),
    function("contains", [2, 2], |a, _| match a[0].kind {
        Kind::Array => truth(equality::equal(a[0], a[1], Case::Exact)),
        _ => truth(a[0].to_text()?.contains(&*a[1].to_text()?)),
    }),
    function("strpos instr", [2, 2], |a, _| {
        let whole = a[0].to_text()?;
        count(whole.find(&*a[1].to_text()?).map_or(0, |at| whole[..at].chars().count() + 1))
    }),
    cutting("split_part", [3, 3], |a, _| {
        text(a[0].to_text()?.split(&*a[1].to_text()?).nth(usize::try_from(int(a[2])?).ok()?.checked_sub(1)?)?)
    }),
    cutting("split", [2, 2], |a, _| {
        let mut parts = Builder::default();
        a[0].to_text()?.split(&*a[1].to_text()?).for_each(|part| parts.leaf(b"", Value::text(part)));
        Some(Datum::owned(Kind::Array, parts.bytes))
    }),
    function("array_length cardinality", [1, 1], |a, _| count(items(a[0])?)),
    function("coalesce ifnull", [1, MANY], |a, _| {
        a.iter().find(|value| !value.is_null()).and_then(|value| copy(*value))
    }),
    function("nullif", [2, 2], |a, _| copy(a[0]).filter(|_| !equality::equal(a[0], a[1], Case::Exact))),
    function("greatest", [1, MANY], |a, scope| extreme(a, true, scope)),
    function("least", [1, MANY], |a, scope| extreme(a, false, scope)),
    of_numbers("abs", [1, 1], |a, _| casts::abs(a[0])),
    of_numbers("sign", [1, 1], |a, _| Some(Datum::int(double(a[0])?.partial_cmp(&0.0)? as i64))),
    of_numbers("floor", [1, 1], |a, _| whole(a[0], f64::floor)),
    of_numbers("ceil ceiling", [1, 1], |a, _| whole(a[0], f64::ceil)),
    of_numbers("trunc", [1, 1], |a, _| whole(a[0], f64::trunc)),
    of_numbers("round", [1, 2], |a, _| casts::round(a[0], a.get(1).map_or(Some(0), |places| int(*places))?)),
    of_numbers("mod", [2, 2], |a, scope| Some(arithmetic::apply(b'%', a[0], a[1], scope.zone))),
    of_numbers("pow power", [2, 2], |a, _| float(double(a[0])?.powf(double(a[1])?))),
    of_numbers("sqrt", [1, 1], |a, _| float(double(a[0])?.sqrt())),
    of_numbers("exp", [1, 1], |a, _| float(double(a[0])?.exp())),
    of_numbers("ln", [1, 1], |a, _| float(double(a[0])?.ln())),
    of_numbers("log10", [1, 1], |a, _| float(double(a[0])?.log10())),
    of_numbers("sin", [1, 1], |a, _| float(double(a[0])?.sin())),
    of_numbers("cos", [1, 1], |a, _| float(double(a[0])?.cos())),
    of_numbers("atan2", [2, 2], |a, _| float(double(a[0])?.atan2(double(a[1])?))),
    of_numbers("radians", [1, 1], |a, _| float(double(a[0])?.to_radians())),
    of_numbers("degrees", [1, 1], |a, _| float(double(a[0])?.to_degrees())),
    of_time("timestamp", [1, 3], |a, scope| times::timestamp_us(a, scope).map(Datum::time)).giving_time(),
    function("now", [0, 0], |_, _| Some(Datum::time(Timestamp::now().as_microsecond()))).giving_time(),
    of_time("epoch", [1, 1], |a, scope| time::instant_us(a[0], scope.zone).map(arithmetic::seconds)),
    of_time("epoch_ms", [1, 1], |a, scope| Some(Datum::int(time::instant_us(a[0], scope.zone)?.div_euclid(1000)))),
    of_time("year", [1, 2], |a, scope| part(times::local(a, scope)?.year())),
    of_time("month", [1, 2], |a, scope| part(times::local(a, scope)?.month())),
    of_time("day", [1, 2], |a, scope| part(times::local(a, scope)?.day())),
    of_time("hour", [1, 2], |a, scope| part(times::local(a, scope)?.hour())),
    of_time("minute", [1, 2], |a, scope| part(times::local(a, scope)?.minute())),
    of_time("second", [1, 2], |a, scope| part(times::local(a, scope)?.second())),
    of_time("dayofweek dow", [1, 2], |a, scope| part(times::local(a, scope)?.weekday().to_sunday_zero_offset())),
    of_time("date", [1, 1], |a, scope| times::date(a[0], scope.zone)).giving_time(),
    Function {
        needs: &[None, Some(Need::Time)],
        ..function("date_trunc", [2, 2], |a, scope| truncated(&a[0].to_text()?, a[1], scope)).giving_time()
    },
    of_time("strftime", [2, 3], |a, scope| {
        text(jiff::fmt::strtime::format(a[1].to_text()?.as_bytes(), &times::zoned(a[0], a.get(2), scope)?).ok()?)
    }),
    of_numbers("point", [2, 2], |a, scope| {
        let Place::Point(point) = PlaceReader::new(scope.space).read_pair(a[0], a[1]).ok()?.0 else { return None };
        let mut pair = Builder::default();
        [point.x, point.y].into_iter().for_each(|side| pair.leaf(b"", Datum::double(side).value()));
        Some(Datum::owned(Kind::Array, pair.bytes))
    }),
    of_places("distance", [2, 2], |a, scope| {
        on_places(a, scope, |a, b| float(a.distance_m(b, scope.space, f64::INFINITY)?))
    }),
    of_places("inside", [2, 2], |a, scope| on_places(a, scope, |a, b| truth(a.is_inside(b, scope.space)))),
    of_places("::geojson", [1, 1], |a, scope| {
        let mut text = Vec::new();
        PlaceReader::new(scope.space).read_packed(a[0], a[2].data)?.write_geojson(scope.space, &mut text);
        Some(Datum::owned(Kind::Text, text))
    }),
    function("matches", [2, 2], |a, scope| {
        truth(a[0].kind != Kind::Missing && pattern::accepts(a[0], a[1], scope.case))
    }),
    of_numbers("::integer", [1, 1], |a, _| casts::integer(a[0])),
    of_numbers("::double", [1, 1], |a, _| float(double(a[0])?)),
    of_numbers("::decimal", [1, 3], |a, _| casts::decimal(a)),
    function("::fingerprint", [1, 1], |a, _| Some(Datum::int(xxhash_rust::xxh3::xxh3_64(a[0].data) as i64))),
    function("::text", [1, 1], |a, _| casts::text(a[0])),
    function("::boolean", [1, 1], |a, _| truth(eval::truth_of(a[0])?)),
];

fn text(text: impl Into<String>) -> Outcome {
    Some(Datum::text(text.into()))
}

/// [`Value::to_text`], but it does not check again that text is UTF-8.
#[inline]
fn text_bytes<'a>(value: &Value<'a>) -> Option<Cow<'a, [u8]>> {
    if value.kind == Kind::Text { Some(value.data.into()) } else { Some(value.to_text()?.as_bytes().to_vec().into()) }
}

#[inline]
fn joined(parts: &[Cow<[u8]>]) -> Outcome {
    let length: usize = parts.iter().map(|part| part.len()).sum();
    (length <= MAX_TEXT_BYTES).then(|| Datum::owned(Kind::Text, parts.concat()))
}

fn truth(truth: bool) -> Outcome {
    Some(Value::bool(truth).into())
}

fn float(float: f64) -> Outcome {
    Some(Number::Float(float).datum())
}

fn count(count: usize) -> Outcome {
    Some(Datum::int(count as i64))
}

fn copy(value: Value) -> Outcome {
    Some(Datum::from(value).into_owned())
}

fn items(value: Value) -> Option<usize> {
    (!value.is_null()).then(|| value.items().count())
}

fn double(value: Value) -> Option<f64> {
    Number::of(value).map(Number::to_f64)
}

/// Changes text, or each item of an array, so that `lower(tags) = 'x'` still means any item.
fn each_text(value: Value, change: impl Fn(&str) -> String) -> Outcome {
    if value.kind != Kind::Array {
        return text(change(&value.to_text()?));
    }
    let mut changed = Builder::default();
    value.each_item(|item| {
        changed.leaf(b"", item.to_text().map(|item| change(&item)).as_deref().map_or(Value::NULL, Value::text))
    });
    Some(Datum::owned(Kind::Array, changed.bytes))
}

/// What puts text into the Unicode normalisation form of this name.
fn normalizer(form: &str) -> Option<fn(&str) -> Cow<'_, str>> {
    Some(match form.to_ascii_uppercase().as_str() {
        "NFC" => |text| ComposingNormalizerBorrowed::new_nfc().normalize(text),
        "NFKC" => |text| ComposingNormalizerBorrowed::new_nfkc().normalize(text),
        "NFD" => |text| DecomposingNormalizerBorrowed::new_nfd().normalize(text),
        "NFKD" => |text| DecomposingNormalizerBorrowed::new_nfkd().normalize(text),
        _ => return None,
    })
}

fn trimmed(a: &[Value], start: bool, end: bool) -> Outcome {
    let listed = match a.get(1) {
        Some(characters) => Some(characters.to_text()?),
        None => None,
    };
    let unwanted = |c: char| listed.as_ref().map_or(c.is_whitespace(), |listed| listed.contains(c));
    each_text(a[0], |text| {
        text.trim_start_matches(|c| start && unwanted(c)).trim_end_matches(|c| end && unwanted(c)).into()
    })
}

/// Counts characters from one, or from the end if the start is negative.
fn substring(a: &[Value]) -> Outcome {
    let whole = a[0].to_text()?;
    let start = match int(a[1])? {
        from_end @ ..0 => (whole.chars().count() as i64).saturating_add(from_end).max(0),
        from_one => from_one - 1,
    };
    let end = start.saturating_add(a.get(2).map_or(Some(i64::MAX), |length| int(*length))?);
    text(whole.chars().take(end.max(0) as usize).skip(start.max(0) as usize).collect::<String>())
}

fn extreme(a: &[Value], is_greatest: bool, scope: &Scope) -> Outcome {
    let ranked = a.iter().map(|value| (Rank::of(*value, scope.zone), *value)).filter(|entry| !entry.0.is_missing());
    copy(ranked.min_by(|a, b| a.0.sort(&b.0, is_greatest))?.1)
}

fn part(part: impl Into<i64>) -> Outcome {
    Some(Datum::int(part.into()))
}

fn truncated(unit: &str, value: Value, scope: &Scope) -> Outcome {
    times::truncate_us(unit, time::instant_us(value, scope.zone)?, scope.zone).map(Datum::time)
}

fn on_places(a: &[Value], scope: &Scope, then: impl FnOnce(Place, Place) -> Outcome) -> Outcome {
    let (mut first, mut second) = (PlaceReader::new(scope.space), PlaceReader::new(scope.space));
    then(first.read_packed(a[0], a[2].data)?, second.read_packed(a[1], a[3].data)?)
}
