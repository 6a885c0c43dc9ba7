//! Numbers: exact decimals for equality, and 64-bit integers or doubles for arithmetic.

use super::{Datum, Kind, Sense, Value};
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;

/// The length of the JSON number that `bytes` starts with, if it starts with one.
#[inline]
pub fn json_number_bytes(bytes: &[u8]) -> Option<usize> {
    let digits_end = |from: usize| {
        let end = from + bytes.get(from..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (end > from).then_some(end)
    };
    let first = usize::from(bytes.first() == Some(&b'-'));
    let mut end = digits_end(first)?;
    if bytes[first] == b'0' && end > first + 1 {
        return None;
    }
    if bytes.get(end) == Some(&b'.') {
        end = digits_end(end + 1)?;
    }
    if matches!(bytes.get(end), Some(b'e' | b'E')) {
        end = digits_end(end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-'))))?;
    }
    Some(end)
}

/// An exact number: `0.DIGITS × 10^magnitude`, with no zero at either end of the digits. Zero has no digits.
#[derive(Debug, Clone, Copy)]
pub struct Decimal<'a> {
    negative: bool,
    /// The digits lie on both sides of the spelling's point.
    digits: [&'a [u8]; 2],
    magnitude: i128,
}

impl<'a> Decimal<'a> {
    /// Reads a JSON number.
    pub fn json(text: &'a [u8]) -> Option<Self> {
        if json_number_bytes(text)? != text.len() {
            return None;
        }
        let (negative, text) = text.strip_prefix(b"-").map_or((false, text), |rest| (true, rest));
        let (mantissa, exponent) = split(text, |byte| byte | 0x20 == b'e');
        let (whole, fraction) = split(mantissa, |byte| byte == b'.');
        let size = exponent.iter().filter(|byte| byte.is_ascii_digit());
        let size = size.fold(0i128, |size, digit| size.saturating_mul(10).saturating_add((digit - b'0').into()));
        let exponent = if exponent.starts_with(b"-") { -size } else { size };
        let (mut digits, shift) = if whole == b"0" {
            let zeros = fraction.iter().take_while(|&&digit| digit == b'0').count();
            ([&[][..], &fraction[zeros..]], -(zeros as i128))
        } else {
            ([whole, fraction], whole.len() as i128)
        };
        digits[1] = without_last_zeros(digits[1]);
        if digits[1].is_empty() {
            digits[0] = without_last_zeros(digits[0]);
        }
        let zero = digits[0].is_empty() && digits[1].is_empty();
        Some(Self {
            negative: negative && !zero,
            digits,
            magnitude: if zero { 0 } else { exponent.saturating_add(shift) },
        })
    }

    /// Reads a JSON number that has no exponent: the only text that equals a number.
    #[inline]
    pub fn plain(text: &'a [u8]) -> Option<Self> {
        text.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'.')).then(|| Self::json(text)).flatten()
    }

    pub fn digits(&self) -> impl Iterator<Item = u8> + 'a {
        self.digits[0].iter().chain(self.digits[1]).copied()
    }

    pub fn digit_count(&self) -> usize {
        self.digits[0].len() + self.digits[1].len()
    }

    /// The number is smaller than ten to this power.
    pub fn magnitude(&self) -> i128 {
        self.magnitude
    }

    pub fn is_negative(&self) -> bool {
        self.negative
    }

    /// `floor(self × 10^power)`, if it fits.
    pub fn floor_scaled(&self, power: i32) -> Option<i64> {
        let whole_digits = self.magnitude.saturating_add(power.into()).max(0);
        if whole_digits > 19 {
            return None;
        }
        let padded = self.digits().chain(std::iter::repeat(b'0')).take(whole_digits as usize);
        let whole = padded.fold(0i128, |sum, digit| sum * 10 + i128::from(digit - b'0'));
        let cut = self.digit_count() > whole_digits as usize;
        i64::try_from(if self.negative { -whole - i128::from(cut) } else { whole }).ok()
    }

    /// The value, if it is a whole number that fits.
    pub fn to_int(self) -> Option<i64> {
        (self.magnitude >= self.digit_count() as i128).then(|| self.floor_scaled(0)).flatten()
    }

    pub fn compare(&self, other: &Decimal) -> Ordering {
        let sign = |number: &Decimal| if number.negative { -1 } else { i8::from(number.digit_count() > 0) };
        sign(self).cmp(&sign(other)).then_with(|| {
            let size = self.magnitude.cmp(&other.magnitude).then_with(|| self.digits().cmp(other.digits()));
            if self.negative { size.reverse() } else { size }
        })
    }

    /// Calls `then` with a plain value's exact number: `None` if it is no finite number, or text that spells none.
    pub fn with<R>(value: Value, then: impl FnOnce(Option<Decimal>) -> R) -> R {
        match value.kind {
            Kind::Number => then(Decimal::json(value.data)),
            Kind::Text => then(Decimal::plain(value.data)),
            Kind::Int32 | Kind::Int64 => then(Decimal::json(itoa::Buffer::new().format(value.int()).as_bytes())),
            Kind::Double => then(Decimal::json(ryu::Buffer::new().format(value.double()).as_bytes())),
            _ => then(None),
        }
    }
}

fn split(text: &[u8], at: impl Fn(u8) -> bool) -> (&[u8], &[u8]) {
    text.iter().position(|&byte| at(byte)).map_or((text, &[]), |mark| (&text[..mark], &text[mark + 1..]))
}

fn without_last_zeros(digits: &[u8]) -> &[u8] {
    &digits[..digits.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1)]
}

/// Reads up to 18 digits with an optional minus: the common case, which needs no [`Decimal`].
#[inline(always)]
pub fn short_int(text: &[u8]) -> Option<i64> {
    let (sign, digits) = text.strip_prefix(b"-").map_or((1, text), |rest| (-1, rest));
    if digits.is_empty() || digits.len() > 18 {
        return None;
    }
    whole_number(digits).map(|size| sign * size)
}

/// A short whole number that is no text, and has no wrapper.
#[inline(always)]
pub fn bare_int(value: Value) -> Option<i64> {
    match value.kind {
        Kind::Number => short_int(value.data),
        Kind::Int32 | Kind::Int64 => Some(value.int()),
        _ => None,
    }
}

#[inline(always)]
fn whole_number(digits: &[u8]) -> Option<i64> {
    if let (Some(first), Some(last), ..=8) = (digits.first_chunk(), digits.last_chunk(), digits.len()) {
        // With no loop, whose end could not be predicted where lengths vary.
        let [first, last] = [first, last].map(|half| u64::from(u32::from_le_bytes(*half) ^ ZEROS as u32));
        let all = first << (64 - 8 * digits.len()) | last << 32;
        return (non_digits(all) == 0).then(|| eight_digits(all) as i64);
    }
    let mut size = 0;
    for digit in digits.iter().map(|digit| digit.wrapping_sub(b'0')) {
        size = size * 10 + i64::from(Some(digit).filter(|digit| *digit <= 9)?);
    }
    Some(size)
}

const ZEROS: u64 = u64::MAX / 255 * b'0' as u64;

/// The top bit of each byte that is past 9.
#[inline(always)]
fn non_digits(word: u64) -> u64 {
    (word.wrapping_add(u64::MAX / 255 * 0x76) | word) & (u64::MAX / 255 * 0x80)
}

/// The number whose digits are the bytes, from the lowest: pairs, then fours, then all.
#[inline(always)]
fn eight_digits(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    ((pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff).wrapping_mul(10_000 << 32 | 1) >> 32
}

const SCALES: [f64; 15] = [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];

/// A number as arithmetic sees it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Number {
    Int(i64),
    Float(f64),
}

impl Number {
    /// Reads a number or numeric text.
    #[inline(always)]
    pub fn of(value: Value) -> Option<Self> {
        match value.kind {
            Kind::Number if let Some(int) = short_int(value.data) => Some(Self::Int(int)),
            Kind::Number | Kind::Text => Self::parse(value.data),
            Kind::Int32 | Kind::Int64 => Some(Self::Int(value.int())),
            Kind::Double => Some(Self::Float(value.double())).filter(|_| !value.double().is_nan()),
            Kind::Object | Kind::Tagged | Kind::Array => Self::of_wrapped(value),
            _ => None,
        }
    }

    fn of_wrapped(value: Value) -> Option<Self> {
        if value.kind == Kind::Array {
            let mut items = value.items();
            return items.next().filter(|_| items.next().is_none()).and_then(Self::of);
        }
        let plain = meant(value)?.plain();
        Some(plain.value()).filter(|plain| !plain.is_container()).and_then(Self::of)
    }

    pub fn parse(text: &[u8]) -> Option<Self> {
        Self::parse_short(text).or_else(|| Self::parse_any(text))
    }

    /// Up to fifteen bytes of digits, with any point among them. They and their scale are exact as doubles, so one
    /// division rounds as a full parser would.
    #[inline(always)]
    fn parse_short(text: &[u8]) -> Option<Self> {
        let (sign, digits) = text.strip_prefix(b"-").map_or((1, text), |rest| (-1, rest));
        if !(1..=15).contains(&digits.len()) {
            return None;
        }
        let (mut size, mut point) = (0, None);
        for (at, &byte) in digits.iter().enumerate() {
            match byte {
                b'0'..=b'9' => size = size * 10 + i64::from(byte - b'0'),
                b'.' if point.is_none() && at > 0 => point = Some(at),
                _ => return None,
            }
        }
        Some(match point {
            None => Self::Int(sign * size),
            Some(at) => Self::Float(sign as f64 * (size as f64 / SCALES[digits.len() - 1 - at])),
        })
    }

    #[inline(never)]
    fn parse_any(text: &[u8]) -> Option<Self> {
        let text = text.trim_ascii();
        // The float parser would also take "inf" and "nan".
        if !text.last().is_some_and(|last| last.is_ascii_digit() || *last == b'.') {
            return None;
        }
        let int = if text.contains(&b'.') { None } else { str::from_utf8(text).ok()?.parse().ok() };
        int.map(Self::Int).or_else(|| fast_float2::parse(text).ok().map(Self::Float))
    }

    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Int(int) => int as f64,
            Self::Float(float) => float,
        }
    }

    /// The number as a value: null unless it is finite.
    #[inline]
    pub fn datum(self) -> Datum<'static> {
        match self {
            Self::Int(int) => Datum::int(int),
            Self::Float(float) if float.is_finite() => Datum::double(float),
            Self::Float(_) => Datum::NULL,
        }
    }
}

/// The value to read a number from: its sense, if that is a number. An epoch stays the number that it is spelt as.
fn meant(value: Value) -> Option<Value> {
    match value.sense() {
        Some(Sense::Time(_)) => Some(value.spelling()),
        Some(Sense::Unreadable | Sense::Ambiguous) => None,
        _ => Some(value),
    }
}

/// A number or numeric text as a number, with every digit that it was spelt with.
pub fn spelt(value: Value) -> Option<Datum<'static>> {
    let plain = meant(value)?.plain();
    match plain.value().to_text()? {
        text if Decimal::json(text.as_bytes()).is_some() => Some(Datum::owned(Kind::Number, text.as_bytes().into())),
        _ => Number::of(value).map(Number::datum),
    }
}

/// A coordinate or other measure: [`Number::of`] as a double, in one pass over text.
#[inline(always)]
pub fn to_f64(value: Value) -> Option<f64> {
    match value.kind {
        Kind::Number | Kind::Text if let Some(decimal) = short_decimal(value.data) => Some(decimal),
        Kind::Number if let Some(int) = short_int(value.data).filter(|&int| int != 0) => Some(int as f64),
        Kind::Number => fast_float2::parse(value.data).ok(),
        _ => Number::of(value).map(Number::to_f64),
    }
}

/// A number of 8 to 16 bytes with a point and no exponent, as coordinates are. Its digits and their scale
/// are exact as doubles, so one division rounds as a full parser would.
#[inline(always)]
fn short_decimal(text: &[u8]) -> Option<f64> {
    let last = u64::from_le_bytes(*text.last_chunk().filter(|_| text.len() <= 16)?) ^ ZEROS;
    let places = non_digits(last).leading_zeros() as usize / 8;
    let (b'.', whole) = text[..text.len() - places].split_last().filter(|_| places > 0)? else { return None };
    let fraction = eight_digits(last & u64::MAX << (64 - 8 * places));
    let (sign, whole) = if let [b'-', whole @ ..] = whole { (-1.0, whole) } else { (1.0, whole) };
    Some(sign * (whole_number(whole)? as f64 * SCALES[places] + fraction as i64 as f64) / SCALES[places])
}

/// Orders two values as numbers. Where doubles cannot tell them apart, their digits do.
pub fn compare(a: Value, b: Value) -> Option<Ordering> {
    match (Number::of(a)?, Number::of(b)?) {
        (Number::Int(x), Number::Int(y)) => Some(x.cmp(&y)),
        (x, y) => x.to_f64().partial_cmp(&y.to_f64()).map(|rough| {
            rough.then_with(|| {
                let (a, b) = (a.plain(), b.plain());
                let (a, b) = (a.value(), b.value());
                Decimal::with(a, |x| Decimal::with(b, |y| x.zip(y).map_or(Ordering::Equal, |(x, y)| x.compare(&y))))
            })
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_decimals_agree_with_the_standard_library() {
        let (mut random, mut taken) = (fastrand::Rng::with_seed(5), 0);
        for _ in 0..100_000 {
            let size = (random.f64() - 0.5) * 10f64.powi(random.i32(-3..12));
            let mut text = format!("{size:.*}{}", random.usize(..12), ["", "", "", "e5", "E-12"][random.usize(..5)]);
            if random.u8(..8) == 0 {
                text.insert(random.usize(..=text.len()), ['é', '-', '.', ' ', ':', '/'][random.usize(..6)]);
            }
            let [quick, full] = [Number::parse, Number::parse_any].map(|parse| format!("{:?}", parse(text.as_bytes())));
            assert_eq!(quick, full, "{text}");
            assert_eq!(short_int(text.as_bytes()), text.parse().ok(), "{text}");
            if let Some(quick) = short_decimal(text.as_bytes()) {
                assert_eq!(quick.to_bits(), text.parse::<f64>().unwrap().to_bits(), "{text}");
                taken += 1;
            }
        }
        assert!(taken > 15_000, "{taken}");
    }
}
