//! Finds how to work out a term of the edited job from what a stored record holds.

use super::description::{Field, Layout, Slot, Spelling};
use super::terms::Terms;
use crate::document::number::to_f64;
use crate::document::{Datum, Value};
use crate::expr::{Expr, Fact, Op, Path, PathStep, Root};

/// The side of a derived expression's slots that is the stored record.
pub const STORED: usize = 0;
/// The side that has the values which were prepared from it.
pub const PREPARED: usize = 1;

/// A field in one of a stored record's fragments.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FieldAt {
    pub slot: usize,
    pub position: usize,
}

/// A value that must be got out of a stored record before expressions can read it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Prepared {
    /// A slot's value, without the sense that the stored job gave it.
    Unread { slot: usize },
    /// A field that is read back from its spelling.
    Field(FieldAt),
}

/// The term that a stored record has no way to give.
pub struct Lacking(pub Expr);

pub struct Deriver<'d> {
    pub stored: &'d Layout,
    pub terms: &'d Terms<'d>,
    /// Whether a field with this spelling can be read back.
    pub is_readable: &'d dyn Fn(Spelling, &Field) -> bool,
    /// Whether a value is the same place whatever its name was, which in XML it need not be.
    pub has_plain_places: bool,
    pub prepared: Vec<Prepared>,
}

impl<'d> Deriver<'d> {
    fn prepare(&mut self, value: Prepared) -> Expr {
        let index = self.prepared.iter().position(|known| *known == value).unwrap_or(self.prepared.len());
        self.prepared.extend((index == self.prepared.len()).then_some(value));
        Expr::Slot { side: PREPARED, index }
    }

    fn find_slot(&self, is_wanted: impl Fn(&Slot) -> bool) -> Option<Expr> {
        self.stored.slots.iter().position(is_wanted).map(|index| Expr::Slot { side: STORED, index })
    }

    /// The stored fields that have this text and can be told from their neighbours, each with its spelling.
    pub fn fields(&self, text: &str) -> Vec<(FieldAt, &'d Field, Spelling, bool)> {
        let mut found = Vec::new();
        for (slot, stored) in self.stored.slots.iter().enumerate() {
            let Slot::Fragment { spelling, is_row, fields } = stored else { continue };
            if spelling.encoding().can_split(&fields.iter().map(|field| &*field.name).collect::<Vec<_>>()) {
                let alike = fields.iter().enumerate().filter(|entry| entry.1.value == text);
                found.extend(alike.map(|(position, field)| (FieldAt { slot, position }, field, *spelling, *is_row)));
            }
        }
        found
    }

    /// The stored value that has this text, as its document had it.
    fn unread(&mut self, text: &str) -> Option<Expr> {
        let has_it = |slot: &Slot| matches!(slot, Slot::Value { value, .. } | Slot::Place { value } if value == text);
        let slot = self.stored.slots.iter().position(has_it).map(|slot| Prepared::Unread { slot });
        let field =
            || self.fields(text).into_iter().find(|&(_, field, spelling, _)| (self.is_readable)(spelling, field));
        slot.or_else(|| Some(Prepared::Field(field()?.0))).map(|value| self.prepare(value))
    }

    /// An expression over the sides [`STORED`] and [`PREPARED`] that gives the term's value.
    pub fn derive(&mut self, term: &Expr) -> Result<Expr, Lacking> {
        let (text, reading) = (term.canonical(), self.terms.read_as(term));
        let is_same =
            |slot: &Slot| matches!(slot, Slot::Value { value, read_as } if (value, read_as) == (&text, &reading));
        if let Some(slot) = self.find_slot(is_same) {
            return Ok(slot);
        }
        let is_truth = matches!(
            term,
            Expr::Apply(Op::Or | Op::Not | Op::Equal | Op::Compare(..) | Op::Between | Op::Like(_) | Op::IsNull, _)
        );
        if is_truth && implies(&self.stored.selection, term) {
            return Ok(Expr::Literal(Datum::from(Value::bool(true))));
        }
        match term {
            Expr::Literal(_) => Ok(term.clone()),
            Expr::Path(path) => self.path(path).ok_or_else(|| Lacking(term.clone())),
            _ => self.of_parts(term).or_else(|lacking| {
                // It was worked out by the stored job, which may have read its paths for another need.
                let has_it = |slot: &Slot| matches!(slot, Slot::Value { value, .. } if *value == text);
                self.find_slot(has_it).or_else(|| self.unread(&text)).ok_or(lacking)
            }),
        }
    }

    fn of_parts(&mut self, term: &Expr) -> Result<Expr, Lacking> {
        let function = if let Expr::Apply(Op::Call(function), _) = term { Some(function) } else { None };
        // It stands for the moment at which the document was read.
        if function.is_some_and(|function| function.name() == "now") {
            return Err(Lacking(term.clone()));
        }
        let (takes_places, mut derived) = (function.is_some_and(|function| function.takes_places()), term.clone());
        for part in derived.parts_mut() {
            *part = if takes_places { self.place(part) } else { self.derive(part) }?;
        }
        Ok(derived)
    }

    /// A path leads into whatever was stored of its start.
    fn path(&mut self, path: &Path) -> Option<Expr> {
        if path.root == Root::Fact(Fact::Time) && self.stored.has_times {
            return Some(Expr::Path(path.clone()));
        }
        let stays_inside = |step: &PathStep| match step {
            PathStep::Where(condition) => condition.paths().iter().all(|inner| inner.root == Root::Document),
            PathStep::Name(name) => !name.starts_with('$'),
            PathStep::Index(_) | PathStep::Itself => true,
            PathStep::Computed(_) | PathStep::Fact(_) => false,
        };
        let least = if path.root == Root::Document { path.record_steps } else { path.steps.len().min(1) };
        let splits = (least..=path.steps.len()).rev().map(|length| path.steps.split_at(length));
        splits.take_while(|(_, rest)| rest.iter().all(stays_inside)).find_map(|(start, rest)| {
            let start = Expr::Path(Path { steps: start.into(), ..path.clone() });
            Some(self.unread(&start.canonical())?.follow(rest))
        })
    }

    /// [`Self::derive`] for a term that is read as a place.
    pub fn place(&mut self, term: &Expr) -> Result<Expr, Lacking> {
        let text = term.canonical();
        match self.find_slot(|slot| matches!(slot, Slot::Place { value } if *value == text)) {
            Some(slot) => Ok(slot),
            None if self.has_plain_places || term.as_path().is_none() => self.derive(term),
            None => Err(Lacking(term.clone())),
        }
    }

    /// [`Self::derive`] for a term that is read as a radius.
    pub fn radius(&mut self, term: &Expr) -> Result<Expr, Lacking> {
        let text = term.canonical();
        let slot = self.find_slot(|slot| matches!(slot, Slot::Radius { value } if *value == text));
        slot.map_or_else(|| self.derive(term), Ok)
    }

    /// What must still be checked of a condition, on records that are `known` to meet others.
    pub fn unchecked(&mut self, condition: Option<&Expr>, known: &[String]) -> Result<Option<Expr>, Lacking> {
        let conjuncts = condition.into_iter().cloned().flat_map(Expr::into_conjuncts);
        let rest = Expr::all(conjuncts.filter(|conjunct| !implies(known, conjunct)).collect());
        rest.map(|rest| self.derive(&rest)).transpose()
    }
}

/// Whether a condition holds wherever all of `known` do: it is one of them, or a looser bound than one.
pub fn implies(known: &[String], condition: &Expr) -> bool {
    let text = condition.canonical();
    // The value, whether it is bounded from above, and the bound, in the order of tighter bounds first.
    let bound = |text: &'_ str| {
        let (start, number) = text.rsplit_once(' ')?;
        let (value, sign) = start.rsplit_once(' ').filter(|parts| ["<", "<=", ">", ">="].contains(&parts.1))?;
        let number = to_f64(Value::text(number)).filter(|number| number.abs() < 1e15)?;
        let is_upper = sign.starts_with('<');
        Some(((value.to_owned(), is_upper), (if is_upper { number } else { -number }, sign.ends_with('='))))
    };
    let own = bound(&text).filter(|_| matches!(condition, Expr::Apply(Op::Compare(..), _)));
    let is_tighter =
        |other: &str| own.as_ref().zip(bound(other)).is_some_and(|(own, it)| it.0 == own.0 && it.1 < own.1);
    known.iter().any(|other| *other == text || is_tighter(other))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_follows_from_a_tighter_one_on_the_same_value() {
        let follows = |known: &str, new: &str| {
            implies(&Expr::parse(known).unwrap().canonical_conjuncts(), &Expr::parse(new).unwrap())
        };
        for (known, new) in
            [("n > 5", "3 < n"), ("n > 5", "n >= 5"), ("a + b <= 2.5", "a + b < 3"), ("x AND n = 1", "1 = n")]
        {
            assert!(follows(known, new), "{known} gives {new}");
        }
        for (known, new) in
            [("n > 5", "n > 6"), ("n >= 5", "n > 5"), ("n > 5", "n < 9"), ("n > 5", "m > 3"), ("n < 5", "n < '9'")]
        {
            assert!(!follows(known, new), "{known} does not give {new}");
        }
    }
}
