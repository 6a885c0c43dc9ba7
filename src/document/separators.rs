//! Numbers with a decimal comma, thousands separators or another minus, as spreadsheets write them.

use super::{Builder, Datum, Kind, Sense, Value};
use crate::error::bail;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

type Digits = SmallVec<[u8; 32]>;

/// What stands before a number's fraction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum DecimalMark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

impl DecimalMark {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        match text {
            "." | "point" => Ok(Self::Point),
            "," | "comma" => Ok(Self::Comma),
            _ => bail!("'{text}' is no decimal mark; give . or ,"),
        }
    }

    /// The number as a clean file spells it, if `text` is one with this mark.
    fn digits(self, text: &[u8]) -> Option<Digits> {
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let text = str::from_utf8(text).ok()?.trim();
        // Accountants put a negative number in brackets, or its sign after it.
        let in_brackets = || text.strip_prefix('(')?.strip_suffix(')');
        let negative = text.strip_prefix(['-', '−']).or(text.strip_suffix('-')).or_else(in_brackets);
        let unsigned = negative.or(text.strip_prefix('+')).unwrap_or(text);
        let (whole, fraction) = unsigned.split_once(mark).map_or((unsigned, None), |cut| (cut.0, Some(cut.1)));
        let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
        match whole.chars().find(|c| !c.is_ascii_digit()) {
            None if whole.is_empty() && fraction.is_none() => return None,
            None => {}
            Some(separator) if [other, ' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'].contains(&separator) => {
                let (first, rest) = whole.split_once(separator)?;
                // India sets the lakhs and crores apart in twos.
                let is_indian = separator == ',' && first.len() <= 2 && rest.find(',') == Some(2);
                let mut groups = rest.rsplit(separator).enumerate();
                let is_group = |(nth, group): (usize, &str)| {
                    is_digits(group) && group.len() == if is_indian && nth > 0 { 2 } else { 3 }
                };
                (is_digits(first) && first.len() <= 3 && !first.starts_with('0') && groups.all(is_group))
                    .then_some(())?;
            }
            Some(_) => return None,
        }
        let mut digits: Digits = negative.map(|_| b'-').into_iter().collect();
        digits.extend(whole.bytes().filter(u8::is_ascii_digit).chain(whole.is_empty().then_some(b'0')));
        if let Some(fraction) = fraction {
            let (places, exponent) = fraction.split_once(['e', 'E']).unwrap_or((fraction, "0"));
            (is_digits(places) && is_digits(exponent.strip_prefix(['-', '+']).unwrap_or(exponent))).then_some(())?;
            digits.push(b'.');
            digits.extend_from_slice(fraction.as_bytes());
        }
        Some(digits)
    }

    /// The number in `text`, unless that is no number or needs no help to be read.
    pub(crate) fn read(self, text: &[u8]) -> Option<Datum<'static>> {
        let digits = self.digits(text).filter(|digits| digits[..] != *text)?;
        Some(Sense::Number(&digits).given_to(Value::new(Kind::Text, text)))
    }

    /// Appends `value`, with each number in its text read.
    pub(crate) fn read_all(self, name: &[u8], value: Value, out: &mut Builder) {
        if value.is_container() {
            out.open(name, value.kind);
            value.members().for_each(|(name, member)| self.read_all(name, member, out));
            return out.close();
        }
        let number =
            (value.kind == Kind::Text && may_have_separators(value.data)).then(|| self.read(value.data)).flatten();
        out.leaf(name, number.as_ref().map_or(value, Datum::value));
    }
}

/// A quick test that most text fails, and so does a number that means the same with either mark.
#[inline(always)]
pub fn may_have_separators(text: &[u8]) -> bool {
    let is_help = |byte: &u8| matches!(byte, b',' | b' ' | b'\'' | 0x80..);
    match text {
        [b'(', b'0'..=b'9', .., b')'] | [b'0'..=b'9', .., b'-'] => true,
        [b'0'..=b'9' | b'-' | b'+' | b',' | b' ' | 0xe2, .., b'0'..=b'9' | b' '] => {
            matches!(text, [_, .., b'.', _, _, _]) || text.iter().any(is_help)
        }
        _ => false,
    }
}

/// The marks with which text is a number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Marks {
    Neither,
    Only(DecimalMark),
    /// It has no comma and no point.
    Either,
    /// Each gives another number, as with `1,250`.
    Differ,
}

impl Marks {
    /// One with which the text is a number.
    pub fn likeliest(self) -> Option<DecimalMark> {
        match self {
            Self::Neither => None,
            Self::Only(mark) => Some(mark),
            Self::Either | Self::Differ => Some(DecimalMark::Point),
        }
    }

    pub fn of(text: &[u8]) -> Self {
        let is_address = || str::from_utf8(text).is_ok_and(|text| text.parse::<std::net::Ipv4Addr>().is_ok());
        match [DecimalMark::Point, DecimalMark::Comma].map(|mark| mark.digits(text)) {
            [Some(a), Some(b)] if a == b => Self::Either,
            [Some(_), Some(_)] => Self::Differ,
            [Some(_), None] => Self::Only(DecimalMark::Point),
            [None, Some(_)] if !is_address() => Self::Only(DecimalMark::Comma),
            _ => Self::Neither,
        }
    }
}

/// The marks that some numbers have shown.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
pub struct ShownMarks {
    point: bool,
    comma: bool,
}

impl ShownMarks {
    pub fn add(&mut self, marks: Marks) {
        self.point |= marks == Marks::Only(DecimalMark::Point);
        self.comma |= marks == Marks::Only(DecimalMark::Comma);
    }

    pub fn with(self, other: Self) -> Self {
        Self { point: self.point || other.point, comma: self.comma || other.comma }
    }

    pub fn is_empty(self) -> bool {
        !self.point && !self.comma
    }

    pub fn has_comma(self) -> bool {
        self.comma
    }

    /// `None` if they show both, or neither.
    pub fn only(self) -> Option<DecimalMark> {
        (self.point != self.comma).then_some(if self.point { DecimalMark::Point } else { DecimalMark::Comma })
    }
}

#[cfg(test)]
mod tests {
    use super::DecimalMark::{Comma, Point};
    use super::*;

    #[test]
    fn a_number_shows_its_mark() {
        let numbers = [
            ("-3,5", Comma, "-3.5"),
            ("0,250", Comma, "0.250"),
            (",5", Comma, "0.5"),
            ("1234,567", Comma, "1234.567"),
            ("1.250,50", Comma, "1250.50"),
            ("1.250.000", Comma, "1250000"),
            ("1\u{202f}250,5", Comma, "1250.5"),
            ("1,5E-03", Comma, "1.5E-03"),
            ("+1,250.50", Point, "1250.50"),
            ("1,250,000", Point, "1250000"),
            ("12,34,567", Point, "1234567"),
            ("1'250.5", Point, "1250.5"),
            ("−3.5", Point, "-3.5"),
            ("(1,250.50)", Point, "-1250.50"),
            ("1.250,50-", Comma, "-1250.50"),
        ];
        for (text, mark, clean) in numbers {
            assert!(may_have_separators(text.as_bytes()), "{text}");
            assert_eq!(Marks::of(text.as_bytes()), Marks::Only(mark), "{text}");
            assert_eq!(mark.digits(text.as_bytes()).unwrap()[..], *clean.as_bytes(), "{text}");
        }
        for text in ["1,250", "-13.405"] {
            assert!(may_have_separators(text.as_bytes()) && Marks::of(text.as_bytes()) == Marks::Differ, "{text}");
        }
        for text in ["1,2,3", "16.05.2026", "192.168.100.200", "52.5,13.4", "1,", "-", "1,250 000", "1,2e", "030 1234"]
        {
            assert_eq!(Marks::of(text.as_bytes()), Marks::Neither, "{text}");
        }
    }
}
