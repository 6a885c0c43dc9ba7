//! A value together with what its input makes of it, such as text that is a time in that input's format.
//!
//! Comparisons and sums see the sense, and output and text functions the spelling. The pair travels through slots,
//! groups and checkpoints like any other value: a tag past those of BSON's types, the spelling packed, then the rest.

use super::{Datum, Kind, Members, Value, pack, word};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sense<'a> {
    Time(i64),
    /// A number with a decimal comma or thousands separators. This is how a clean file would spell it.
    Number(&'a [u8]),
    /// `DECIMAL`: a number that sums and products keep exact.
    Exact,
    /// `TEXT`: it is ordered by its letters, whatever they spell.
    Text,
    /// A value that happens to spell a number or a time, in a column that is mostly text. It sorts as text.
    Label,
    /// No number or time, where one is needed.
    Unreadable,
    /// A number such as `1,250`, in a file that does not show what its commas and points are.
    Ambiguous,
}

const FIRST_TAG: u8 = 0x80;

#[derive(Debug, Clone, Copy)]
pub struct Spelt<'a> {
    pub sense: Sense<'a>,
    pub spelling: Value<'a>,
}

impl Sense<'_> {
    /// `value` with this sense, in place of any that it had.
    pub fn given_to(self, value: Value) -> Datum<'static> {
        let rest_bytes = match self {
            Self::Time(_) => size_of::<i64>(),
            Self::Number(digits) => digits.len(),
            _ => 0,
        };
        let mut data = Vec::with_capacity(1 + super::value::HEAD_BYTES + value.spelling().data.len() + rest_bytes);
        self.write_with(value, &mut data);
        Datum::owned(Kind::Tagged, data)
    }

    /// Appends the data of [`Self::given_to`].
    #[inline(always)]
    pub fn write_with(self, value: Value, out: &mut Vec<u8>) {
        let time;
        let (tag, rest): (u8, &[u8]) = match self {
            Self::Time(time_us) => {
                time = time_us.to_le_bytes();
                (0, &time)
            }
            Self::Number(digits) => (1, digits),
            Self::Exact => (2, &[]),
            Self::Text => (3, &[]),
            Self::Label => (4, &[]),
            Self::Unreadable => (5, &[]),
            Self::Ambiguous => (6, &[]),
        };
        out.push(FIRST_TAG + tag);
        pack(out, b"", value.spelling());
        out.extend_from_slice(rest);
    }
}

impl<'a> Value<'a> {
    #[inline(always)]
    pub fn spelt(self) -> Option<Spelt<'a>> {
        if self.kind == Kind::Tagged { unpack(self.data) } else { None }
    }

    #[inline(always)]
    pub fn sense(self) -> Option<Sense<'a>> {
        self.spelt().map(|spelt| spelt.sense)
    }

    /// The instant of a value that has been read or worked out as a time.
    #[inline(always)]
    pub fn known_time_us(self) -> Option<i64> {
        match (self.kind, self.data) {
            (Kind::Time, _) => Some(self.int()),
            (Kind::Tagged, [FIRST_TAG, rest @ ..]) => rest.last_chunk().copied().map(i64::from_le_bytes),
            _ => None,
        }
    }

    /// The value as its document has it.
    #[inline(always)]
    pub fn spelling(self) -> Value<'a> {
        if let Some(spelt) = self.spelt() { spelt.spelling } else { self }
    }

    /// Its start in quotes, for a message.
    pub fn excerpt(self) -> String {
        format!("'{}'", self.to_text().unwrap_or("{…}".into()).chars().take(60).collect::<String>())
    }
}

fn unpack(data: &[u8]) -> Option<Spelt<'_>> {
    let (tag, packed) = data.split_first()?;
    let (tag, mut members) = (tag.checked_sub(FIRST_TAG)?, Members(packed));
    let spelling = members.next()?.1;
    let sense = match tag {
        0 => Sense::Time(word(members.0, 0) as i64),
        1 => Sense::Number(members.0),
        2 => Sense::Exact,
        3 => Sense::Text,
        4 => Sense::Label,
        5 => Sense::Unreadable,
        6 => Sense::Ambiguous,
        _ => return None,
    };
    Some(Spelt { sense, spelling })
}
