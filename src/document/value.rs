//! Values, packed as bytes.
//!
//! A member is an 8-byte head (kind, name length, data length), its name, then its data. An object's or an
//! array's data is its members. Being plain bytes, a value is stored or sent by copying it.

use super::{same_bytes, word};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::borrow::Cow;

pub const HEAD_BYTES: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
// As wide as a word, since the padding after a byte is copied in overlapping pieces, which stalls the processor.
#[repr(u64)]
pub enum Kind {
    /// No such path. It differs from null only as a pattern.
    Missing,
    /// No data, unless it is an XML element that is nil, which keeps its members.
    Null,
    /// One byte, 0 or 1.
    Bool,
    /// A JSON number as it was spelt.
    Number,
    Text,
    Object,
    /// An object whose names match ignoring case: a CSV row.
    Columns,
    Array,
    Int32,
    Int64,
    Double,
    /// Microseconds since the epoch.
    Time,
    /// A BSON date: milliseconds since the epoch.
    Date,
    ObjectId,
    /// A type byte, then bytes: any other BSON value, or a [`super::Spelt`] one.
    Tagged,
    /// Bytes that only the operator that asked for them understands.
    Opaque,
}

const KINDS: [Kind; 16] = {
    use Kind::*;
    [
        Missing, Null, Bool, Number, Text, Object, Columns, Array, Int32, Int64, Double, Time, Date, ObjectId, Tagged,
        Opaque,
    ]
};

#[inline(always)]
pub(super) fn head(kind: Kind, name_bytes: usize, data_bytes: usize) -> [u8; HEAD_BYTES] {
    (kind as u64 | (name_bytes as u64) << 4 | (data_bytes as u64) << 32).to_le_bytes()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Value<'a> {
    pub kind: Kind,
    pub data: &'a [u8],
}

impl<'a> Value<'a> {
    pub const MISSING: Value<'static> = Value { kind: Kind::Missing, data: &[] };
    pub const NULL: Value<'static> = Value { kind: Kind::Null, data: &[] };

    #[inline]
    pub const fn new(kind: Kind, data: &'a [u8]) -> Self {
        Self { kind, data }
    }

    pub const fn bool(truth: bool) -> Value<'static> {
        Value { kind: Kind::Bool, data: if truth { &[1] } else { &[0] } }
    }

    pub const fn text(text: &'a str) -> Self {
        Self::new(Kind::Text, text.as_bytes())
    }

    /// The first member packed in `bytes`.
    #[inline]
    pub fn unpack(bytes: &'a [u8]) -> Self {
        Members(bytes).next_value()
    }

    #[inline]
    pub fn is_null(self) -> bool {
        matches!(self.kind, Kind::Missing | Kind::Null)
    }

    #[inline]
    pub fn is_object(self) -> bool {
        matches!(self.kind, Kind::Object | Kind::Columns)
    }

    #[inline]
    pub fn is_container(self) -> bool {
        matches!(self.kind, Kind::Object | Kind::Columns | Kind::Array)
    }

    /// The members of an object or array; none for anything else.
    #[inline]
    pub fn members(self) -> Members<'a> {
        Members(if self.is_container() { self.data } else { &[] })
    }

    /// The items of an array, or the value itself: a lone XML child stands for an array of one.
    #[inline]
    pub fn items(self) -> impl Iterator<Item = Value<'a>> + Clone {
        let (lone, array) = if self.kind == Kind::Array { (None, self.data) } else { (Some(self), &[][..]) };
        lone.into_iter().chain(Members(array).map(|member| member.1))
    }

    /// Whether `test` holds for the value, or for any item of it through any depth of arrays.
    pub fn any_item(self, test: &mut impl FnMut(Value<'a>) -> bool) -> bool {
        if self.kind == Kind::Array { self.members().any(|(_, item)| item.any_item(test)) } else { test(self) }
    }

    pub fn each_item(self, mut visit: impl FnMut(Value<'a>)) {
        self.any_item(&mut |item| {
            visit(item);
            false
        });
    }

    /// The member of exactly this name; the last, if the name repeats.
    pub fn get(self, name: &[u8]) -> Value<'a> {
        self.members().filter(|member| same_bytes(member.0, name)).last().map_or(Value::MISSING, |member| member.1)
    }

    /// What a path step selects, when that is one member or none. `None` means several: see [`Self::children`].
    #[inline(always)]
    pub fn child(self, step: &[u8]) -> Option<Value<'a>> {
        if self.kind != Kind::Object {
            return self.child_by_rules(step);
        }
        let (mut kind, mut data) = (Kind::Missing, &[][..]);
        for (name, value) in Members(self.data) {
            if same_bytes(name, step) {
                (kind, data) = (value.kind, value.data);
            } else if name.len() > step.len() && matches!(name[name.len() - step.len() - 1], b':' | b'@') {
                return self.child_by_rules(step);
            }
        }
        Some(Value { kind, data })
    }

    #[inline(never)]
    fn child_by_rules(self, step: &[u8]) -> Option<Value<'a>> {
        let mut columns = Members(if self.kind == Kind::Columns { self.data } else { &[] });
        if let Some((_, exact)) = columns.find(|column| same_bytes(column.0, step)) {
            return Some(exact);
        }
        match self.children(step)[..] {
            [] => Some(Value::MISSING),
            [(_, only)] => Some(only),
            _ => None,
        }
    }

    /// The members that a path step selects: those of that name under any prefix, else such attributes.
    pub fn children(self, step: &[u8]) -> smallvec::SmallVec<[(&'a [u8], Value<'a>); 2]> {
        let mut found = smallvec::SmallVec::<[(&[u8], Value); 2]>::new();
        if self.kind == Kind::Null && !self.data.is_empty() {
            return Value::new(Kind::Object, self.data).children(step);
        } else if self.kind == Kind::Columns {
            let exact = self.members().find(|member| same_bytes(member.0, step));
            found.extend(exact.or_else(|| self.members().find(|member| same_column(member.0, step))));
        } else if self.kind == Kind::Object {
            let (bare, attribute_only) = step.strip_prefix(b"@").map_or((step, false), |bare| (bare, true));
            for attributes in [false, true].into_iter().skip(usize::from(attribute_only)) {
                for (name, value) in self.members().filter(|member| member.0.starts_with(b"@") == attributes) {
                    let qualified = &name[usize::from(attributes)..];
                    if qualified == bare || without_prefix(qualified) == bare {
                        // A name that JSON repeats keeps its last value.
                        found.retain(|earlier| earlier.0 != name);
                        found.push((name, value));
                    }
                }
                if !found.is_empty() {
                    break;
                }
            }
        }
        found
    }

    /// The value of an `Int32`, `Int64`, `Time` or `Date`.
    #[inline]
    pub fn int(self) -> i64 {
        match *self.data {
            [a, b, c, d] => i32::from_le_bytes([a, b, c, d]).into(),
            _ => word(self.data, 0) as i64,
        }
    }

    #[inline]
    pub fn double(self) -> f64 {
        f64::from_bits(word(self.data, 0))
    }

    /// The data of a `Text` or `Number`, which scanning has checked to be UTF-8.
    pub fn as_str(self) -> &'a str {
        str::from_utf8(self.data).unwrap_or_default()
    }
}

fn same_column(name: &[u8], step: &[u8]) -> bool {
    let step = step.trim_ascii();
    let fold = |text| String::from_utf8_lossy(text).to_lowercase();
    name.eq_ignore_ascii_case(step) || (!name.is_ascii() && fold(name) == fold(step))
}

#[inline]
fn without_prefix(name: &[u8]) -> &[u8] {
    name.iter().position(|&byte| byte == b':').map_or(name, |colon| &name[colon + 1..])
}

/// A name without its `@` and prefixes: every name that a step can select has the step's local name.
#[inline]
pub fn local_name(name: &[u8]) -> &[u8] {
    name.iter().rposition(|&byte| byte == b':' || byte == b'@').map_or(name, |mark| &name[mark + 1..])
}

/// Packed members, as (name, value).
#[derive(Debug, Clone, Copy)]
pub struct Members<'a>(pub &'a [u8]);

impl<'a> Members<'a> {
    #[inline(always)]
    pub fn next_value(&mut self) -> Value<'a> {
        // Field by field, since a choice between whole values goes through memory, which stalls the processor.
        let (kind, data) = match self.next() {
            Some((_, Value { kind, data })) => (kind, data),
            None => (Kind::Missing, &[][..]),
        };
        Value { kind, data }
    }

    #[inline(always)]
    pub fn value(mut self, index: usize) -> Value<'a> {
        for _ in 0..index {
            self.next();
        }
        self.next_value()
    }
}

impl<'a> Iterator for Members<'a> {
    type Item = (&'a [u8], Value<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (head, rest) = self.0.split_first_chunk::<HEAD_BYTES>()?;
        let head = u64::from_le_bytes(*head);
        let (name, rest) = rest.split_at_checked((head as u32 >> 4) as usize)?;
        let (data, rest) = rest.split_at_checked((head >> 32) as usize)?;
        self.0 = rest;
        Some((name, Value { kind: KINDS[head as usize & 15], data }))
    }
}

/// A value that may have been computed, and so may own its bytes.
#[derive(Debug, Clone)]
// Its tag is as wide as a word, for the reason that a kind is.
#[repr(u64)]
pub enum Datum<'a> {
    Borrowed(Value<'a>),
    Word(Kind, [u8; 8]),
    Owned(Kind, Box<[u8]>),
}

/// By its bytes, whoever owns them.
impl PartialEq for Datum<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.value() == other.value()
    }
}

impl Serialize for Datum<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.value().kind, serde_bytes::Bytes::new(self.value().data)).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Datum<'static> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Deserialize::deserialize(deserializer)
            .map(|(kind, data): (_, serde_bytes::ByteBuf)| Self::owned(kind, data.into_vec()))
    }
}

impl<'a> Datum<'a> {
    pub const NULL: Datum<'static> = Datum::Borrowed(Value::NULL);
    pub const MISSING: Datum<'static> = Datum::Borrowed(Value::MISSING);

    #[inline]
    pub fn int(value: i64) -> Self {
        Self::Word(Kind::Int64, value.to_le_bytes())
    }

    #[inline]
    pub fn double(value: f64) -> Self {
        Self::Word(Kind::Double, value.to_le_bytes())
    }

    #[inline]
    pub fn time(time_us: i64) -> Self {
        Self::Word(Kind::Time, time_us.to_le_bytes())
    }

    pub fn text(text: impl Into<Cow<'a, str>>) -> Self {
        match text.into() {
            Cow::Borrowed(text) => Self::Borrowed(Value::text(text)),
            Cow::Owned(text) => Self::owned(Kind::Text, text.into_bytes()),
        }
    }

    #[inline]
    pub fn owned(kind: Kind, data: Vec<u8>) -> Self {
        Self::Owned(kind, data.into())
    }

    #[inline]
    pub fn truth(truth: Option<bool>) -> Self {
        Self::Borrowed(truth.map_or(Value::NULL, Value::bool))
    }

    #[inline(always)]
    pub fn value(&self) -> Value<'_> {
        match self {
            Self::Borrowed(value) => *value,
            Self::Word(kind, data) => Value::new(*kind, data),
            Self::Owned(kind, data) => Value::new(*kind, data),
        }
    }

    #[inline]
    pub fn into_owned(self) -> Datum<'static> {
        match self {
            Self::Borrowed(Value { kind: Kind::Bool, data }) => Value::bool(data == [1]).into(),
            Self::Borrowed(value) => Datum::Owned(value.kind, value.data.into()),
            Self::Word(kind, data) => Datum::Word(kind, data),
            Self::Owned(kind, data) => Datum::Owned(kind, data),
        }
    }
}

impl<'a> From<Value<'a>> for Datum<'a> {
    #[inline]
    fn from(value: Value<'a>) -> Self {
        Self::Borrowed(value)
    }
}
