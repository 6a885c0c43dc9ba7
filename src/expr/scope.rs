//! What an expression can see while it runs.

use super::{Fact, Interpreter};
use crate::document::equality::Case;
use crate::document::geometry::Space;
use crate::document::{Datum, Members, Reached, Value, time};
use jiff::tz::TimeZone;

#[derive(Debug, Clone, Copy)]
pub struct Scope<'a> {
    pub document: Value<'a>,
    /// The document's values by shortcut, if it was taken so.
    pub reached: Option<&'a Reached<'a>>,
    /// An array of the envelope's levels, the innermost first.
    pub parents: Value<'a>,
    /// An object with `$file` and its like.
    pub origin: Value<'a>,
    pub xml: bool,
    /// An XML document as it is written, which alone has its own name.
    pub markup: &'a [u8],
    pub slots: [Members<'a>; 2],
    /// `None` where there is no row.
    pub time_us: Option<i64>,
    pub sequences: [Option<u64>; 2],
    pub space: Space,
    /// For patterns; `=` is always exact.
    pub case: Case,
    /// For times that name none, and for their parts.
    pub zone: &'a TimeZone,
    /// Present while a source's documents are dissected, to read values by their column's conventions.
    pub interpreter: Option<&'a Interpreter<'a>>,
    pub variables: Option<&'a Variables<'a>>,
}

/// What the innermost lambda was given.
#[derive(Debug)]
pub struct Variables<'a> {
    pub(super) values: [Value<'a>; 2],
    pub(super) outer: Option<&'a Variables<'a>>,
}

impl Scope<'static> {
    pub const EMPTY: Self = Self {
        document: Value::MISSING,
        reached: None,
        parents: Value::MISSING,
        origin: Value::MISSING,
        xml: false,
        markup: &[],
        slots: [Members(&[]); 2],
        time_us: None,
        sequences: [None; 2],
        space: Space::Globe,
        case: Case::Exact,
        zone: &time::UTC,
        interpreter: None,
        variables: None,
    };
}

impl Scope<'_> {
    pub(super) fn fact(&self, fact: Fact) -> Option<Datum<'static>> {
        match fact {
            Fact::Sequence(side) => self.sequences[side].map(|sequence| Datum::int(sequence as i64)),
            Fact::Time => self.time_us.map(Datum::time),
            _ => self.time_us.map(|_| Value::bool(true).into()),
        }
    }
}
