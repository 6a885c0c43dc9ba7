//! Which of Arrow's types holds all of a column's numbers exactly, and each number as that type.

use crate::document::number::{Decimal, short_int, to_f64};
use crate::document::{Kind, Value};
use arrow_schema::{DECIMAL128_MAX_PRECISION, DataType};

/// A double keeps any number of this many digits.
const DOUBLE_DIGITS: usize = 15;
/// No double has more digits when it is written out in full.
const MAX_PRINTED_DIGITS: usize = 767;

/// What a column's numbers have needed.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Numbers {
    /// One has a point or an exponent.
    has_fraction: bool,
    /// One is a `DECIMAL`.
    has_exact: bool,
    /// One is a double already, whose digits are not counted.
    has_double: bool,
    has_negative: bool,
    exceeds_i64: bool,
    exceeds_u64: bool,
    exceeds_double: bool,
    /// The most digits before the point, and after it.
    whole_digits: usize,
    scale: usize,
}

impl Numbers {
    pub fn fractions() -> Self {
        Self { has_fraction: true, ..Self::default() }
    }

    /// The least that gives this type's kind of number, if it is one.
    pub(super) fn like(data_type: &DataType) -> Option<Self> {
        use DataType::*;
        Some(match *data_type {
            UInt64 => Self { exceeds_i64: true, ..Self::default() },
            Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
                Self { has_exact: true, scale: scale.max(0) as usize, ..Self::default() }
            }
            Float16 | Float32 | Float64 | Duration(_) => Self::fractions(),
            _ => return data_type.is_integer().then(Self::default),
        })
    }

    /// The kind of number that is worked out from both.
    pub fn with(self, other: Self) -> Self {
        let has_fraction = self.has_fraction || other.has_fraction;
        let has_exact = (self.has_exact || other.has_exact) && !has_fraction;
        Self { has_fraction, has_exact, scale: self.scale.max(other.scale), ..Self::default() }
    }

    #[inline(always)]
    pub(super) fn observe(&mut self, number: Value, is_exact: bool) {
        self.has_exact |= is_exact;
        match number.kind {
            Kind::Double => (self.has_fraction, self.has_double) = (true, true),
            Kind::Number if let Some(int) = short_int(number.data) => self.observe_int(int),
            Kind::Number => self.observe_spelling(number),
            _ => self.observe_int(number.int()),
        }
    }

    #[inline(always)]
    fn observe_int(&mut self, int: i64) {
        self.has_negative |= int < 0;
        self.exceeds_double |= int_as_double(int).is_none();
        self.whole_digits = self.whole_digits.max(int.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 1);
    }

    fn observe_spelling(&mut self, number: Value) {
        let digits = number.data.strip_prefix(b"-").unwrap_or(number.data);
        self.has_negative |= digits.len() < number.data.len();
        self.exceeds_double = self.exceeds_double || double(number).is_none();
        let mark = last_mark(digits);
        let (whole_digits, scale) = match mark {
            None => {
                self.exceeds_i64 |= number.as_str().parse::<i64>().is_err();
                self.exceeds_u64 |= number.as_str().parse::<u64>().is_err();
                (digits.len(), 0)
            }
            Some((at, b'.')) => (at, digits.len() - at - 1),
            Some(_) => Decimal::json(digits).map_or((usize::MAX, 0), |it| {
                let count = |digits: i128| usize::try_from(digits.max(0)).unwrap_or(usize::MAX);
                (count(it.magnitude()), count((it.digit_count() as i128).saturating_sub(it.magnitude())))
            }),
        };
        self.has_fraction |= mark.is_some();
        (self.whole_digits, self.scale) = (self.whole_digits.max(whole_digits), self.scale.max(scale));
    }

    /// `None` if no type holds them all.
    pub(super) fn data_type(self) -> Option<DataType> {
        let fits_decimal =
            !self.has_double && self.whole_digits.saturating_add(self.scale) <= DECIMAL128_MAX_PRECISION.into();
        let decimal = fits_decimal.then_some(DataType::Decimal128(DECIMAL128_MAX_PRECISION, self.scale as i8));
        let double = (!self.exceeds_double).then_some(DataType::Float64);
        match self {
            Self { has_exact: true, .. } => decimal.or(double),
            Self { has_fraction: true, .. } => double.or(decimal),
            Self { exceeds_i64: false, .. } => Some(DataType::Int64),
            Self { exceeds_u64: false, has_negative: false, .. } => Some(DataType::UInt64),
            _ => decimal.or(double),
        }
    }
}

/// The last byte that is no digit, and where it is. It is a point just if the number has one and no exponent.
#[inline(always)]
fn last_mark(text: &[u8]) -> Option<(usize, u8)> {
    text.iter().copied().enumerate().rfind(|(_, byte)| !byte.is_ascii_digit())
}

/// Past 2^53, even an integer that a double holds would be printed as another.
#[inline(always)]
fn int_as_double(int: i64) -> Option<f64> {
    (int.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS).then_some(int as f64)
}

/// The double that a number is. A fraction counts as one if the nearest, printed with as many digits, has the same.
#[inline]
pub(super) fn double(number: Value) -> Option<f64> {
    let text = match number.kind {
        Kind::Double => return Some(number.double()),
        Kind::Int32 | Kind::Int64 => return int_as_double(number.int()),
        Kind::Number => number.data,
        _ => return None,
    };
    let double = to_f64(number).filter(|double| double.is_finite())?;
    let is_same = match last_mark(text) {
        None | Some((0, b'-')) => short_int(text).and_then(int_as_double).is_some(),
        Some((_, b'.')) if text.len() <= DOUBLE_DIGITS + 1 => true,
        Some(_) => ryu::Buffer::new().format_finite(double).as_bytes() == text || prints_as(double, text),
    };
    is_same.then_some(double)
}

#[cold]
fn prints_as(double: f64, text: &[u8]) -> bool {
    Decimal::json(text).filter(|spelt| spelt.digit_count() <= MAX_PRINTED_DIGITS).is_some_and(|spelt| {
        let printed = [format!("{double:e}"), format!("{double:.*e}", spelt.digit_count().saturating_sub(1))];
        printed.iter().any(|it| Decimal::json(it.as_bytes()).is_some_and(|it| it.compare(&spelt).is_eq()))
    })
}

/// Gives `then` the digits of `number × 10^scale`, and whether it is negative, if that is whole and has no more
/// than `precision` of them.
pub(super) fn with_scaled_digits<T>(
    number: Value,
    (precision, scale): (u8, i8),
    then: impl FnOnce(&mut dyn Iterator<Item = u8>, bool) -> Option<T>,
) -> Option<T> {
    Decimal::with(number, |decimal| {
        let decimal = decimal.filter(|_| number.kind != Kind::Text)?;
        let count = if decimal.digit_count() == 0 { 0 } else { decimal.magnitude().saturating_add(scale.into()) };
        (decimal.digit_count() as i128..=precision.into()).contains(&count).then_some(())?;
        let digits = decimal.digits().map(|digit| digit - b'0').chain(std::iter::repeat(0));
        then(&mut digits.take(count as usize), decimal.is_negative())
    })
}

/// `number × 10^scale`, if that is whole and has no more than `precision` digits, which is at most 38.
pub(super) fn scaled(number: Value, size: (u8, i8)) -> Option<i128> {
    with_scaled_digits(number, size, |digits, is_negative| {
        let size = digits.fold(0, |size, digit| size * 10 + i128::from(digit));
        Some(if is_negative { -size } else { size })
    })
}
