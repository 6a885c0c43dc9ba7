//! The expressions that make two nearly equal keys equal, and how to type them.

use crate::document::equality::{self, Case};
use crate::document::{Datum, Value};
use crate::expr::{Expr, PathStep, Scope};
use crate::message::{Message, Setting, message};
use crate::plan::Dissector;

/// What the keys differ in, and the call that removes that, around the key. They apply in this order.
const MENDS: [(&str, [&str; 2]); 6] = [
    ("Unicode normalisation", ["normalize(", ", 'NFKC')"]),
    ("Unicode normalisation", ["normalize(", ")"]),
    ("spaces", ["replace(", ", ' ', '')"]),
    ("outer spaces", ["trim(", ")"]),
    ("leading zeros", ["ltrim(", ", '0')"]),
    ("case", ["lower(", ")"]),
];

/// A bit for each of some of the [`MENDS`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Mends(u8);

impl Mends {
    const CASE: Self = Self(1 << 5);

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn is_only_case(self) -> bool {
        self == Self::CASE
    }

    pub fn is_of_unicode(self) -> bool {
        self.0 & 0b11 != 0
    }

    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    fn listed(self) -> impl Iterator<Item = (&'static str, [&'static str; 2])> {
        // NFKC does all that NFC does.
        let bits = self.0 & !((self.0 & 1) << 1);
        MENDS.into_iter().enumerate().filter(move |(bit, _)| bits >> bit & 1 == 1).map(|entry| entry.1)
    }

    /// Such as `outer spaces or case`.
    pub fn causes(self) -> String {
        self.listed().map(|mend| mend.0).collect::<Vec<_>>().join(" or ")
    }

    fn around(self, key: &str) -> String {
        self.listed().fold(key.into(), |inner, (_, [before, after])| format!("{before}{inner}{after}"))
    }
}

/// Runs the very expressions that are then advised, so the advice is known to work.
pub struct Mender([Expr; MENDS.len()]);

impl Mender {
    pub fn new() -> Self {
        Self(MENDS.map(|(_, [before, after])| Expr::parse(&format!("{before}.{after}")).unwrap_or(Expr::NULL)))
    }

    fn apply<'v>(&self, mends: Mends, value: Value<'v>) -> Datum<'v> {
        let chosen = self.0.iter().enumerate().filter(|(bit, _)| mends.0 >> bit & 1 == 1);
        chosen.fold(value.into(), |key, (_, mend)| {
            mend.eval(&Scope { document: key.value(), ..Scope::EMPTY }).into_owned()
        })
    }

    /// The fewest and mildest mends that make the two equal, if any do.
    pub fn find(&self, a: Value, b: Value, case: Case) -> Option<Mends> {
        let works = |mends: &Mends| equality::equal(self.apply(*mends, a).value(), self.apply(*mends, b).value(), case);
        let all = Some(Mends((1 << MENDS.len()) - 1)).filter(works)?;
        Some(
            (0..MENDS.len())
                .fold(all, |needed, bit| Some(Mends(needed.0 & !(1 << bit))).filter(works).unwrap_or(needed)),
        )
    }
}

/// How a job's front end spells a join's keys.
pub struct Wording<'p> {
    pub sides: [Option<&'p Dissector>; 2],
    pub is_script: bool,
    /// Ignoring case reaches a join's keys, and not an `=` in its condition.
    pub can_ignore_case: bool,
}

impl Wording<'_> {
    /// The key as it can be typed, if it is a plain path of an input.
    fn path(&self, side: usize, place: usize) -> Option<String> {
        let Expr::Path(path) = &self.sides[side]?.keys.get(place)?.0 else { return None };
        let is_plain = path.record_steps == 0 && path.steps.iter().all(|step| !matches!(step, PathStep::Where(_)));
        is_plain.then(|| path.to_string())
    }

    /// What to type, given the mends that each of the keys needs.
    pub(super) fn advice(&self, mends: &[Mends]) -> Message {
        let needed = || mends.iter().enumerate().filter(|entry| entry.1.count() > 0);
        if self.can_ignore_case && needed().all(|entry| entry.1.is_only_case()) {
            return message!("add ", Setting::IgnoreCase);
        }
        let mended = |(place, mends): (usize, &Mends)| {
            let [left, right] = [0, 1].map(|side| mends.around(self.path(side, place).as_deref().unwrap_or("KEY")));
            if self.is_script {
                return message!("compare {left} with {right}");
            }
            let operand = if left == right { format!("({left})") } else { format!("({left})=({right})") };
            Setting::On.with(operand).into()
        };
        let all: Vec<Message> = needed().map(mended).collect();
        match (self.is_script, mends.len() == all.len()) {
            (true, _) => message!("in the join's condition, ", Message::join(all, ", and ")),
            (false, true) => message!("join with ", Message::join(all, " ")),
            (false, false) => message!("leave the other keys as they are, and join with ", Message::join(all, " ")),
        }
    }
}
