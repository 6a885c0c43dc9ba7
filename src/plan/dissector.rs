//! What one side of an operator takes from each document or row, and the record that it makes of that.

use super::projections::Projections;
use super::timing::Timing;
use crate::document::column::Column;
use crate::document::equality::Case;
use crate::document::geometry::Place;
use crate::document::number::to_f64;
use crate::document::separators::DecimalMark;
use crate::document::{Builder, Datum, Kind, Value, pack, pack_opaque};
use crate::expr::{Expr, Path, Scope};
use crate::message::Message;
use crate::operator::filter::{Schema, Tolerances};
use crate::pattern;
use crate::render::{Encoding, Field, Fragment, Original};
use crate::spec::Cdc;

#[derive(Debug, Clone, serde::Serialize)]
pub enum Slot {
    Value(Expr),
    /// A value that is read as a place later. Its context goes along as the slot's name.
    Place(Expr),
    /// A distance in metres; a document without one matches nothing.
    Radius(Expr),
    /// Two slots: the terms, then the subtree.
    Pattern(Expr),
    Subject(Expr),
    Fragment(Fragment),
}

impl Slot {
    /// How many of a record's slots it takes.
    pub(super) fn width(&self) -> usize {
        1 + usize::from(matches!(self, Self::Pattern(_) | Self::Subject(_)))
    }
}

/// Which places are put in records for the dashboard's map, though nothing compares them.
#[derive(Debug, Clone, Copy, serde::Serialize)]
pub enum Shown {
    Nothing,
    Points,
    Places,
}

#[derive(Debug, serde::Serialize)]
pub struct Deletions {
    /// A document is one if this holds, or if it has a time of deletion, as those of a followed collection do.
    pub condition: Option<Expr>,
    pub time: Option<Expr>,
    pub cdc: Option<Cdc>,
    /// What a deletion ends.
    pub key: Option<Expr>,
    /// If not, they count as filtered.
    pub are_wanted: bool,
    /// Whether dedup is what keeps each key's last version, and so must see them.
    pub are_deduped: bool,
}

/// It is serialised for [`super::SourcePlan::fingerprint`]. The fields that are skipped follow from the input's options.
#[derive(Debug, serde::Serialize)]
pub struct Dissector {
    #[serde(skip)]
    pub scope: Scope<'static>,
    /// How a source's deletions are known, if it can have any.
    pub deletions: Option<Deletions>,
    /// The kinds of change that its operator wants, and those that can come and are not wanted.
    pub takes_changes: u8,
    pub drops_changes: u8,
    pub keep: Option<Expr>,
    pub require: Vec<Expr>,
    pub schema: Option<Schema>,
    #[serde(skip)]
    pub timing: Option<Timing>,
    pub place: Vec<Expr>,
    #[serde(skip)]
    pub projections: Projections,
    #[serde(skip)]
    pub dedup: Option<Tolerances>,
    pub dedup_keys: Vec<Expr>,
    /// Whether the record carries its span, and its place.
    pub is_timed: bool,
    pub is_placed: bool,
    pub shown: Shown,
    /// The place that `distance()` or `inside()` in the join's condition compares, instead of `place`.
    pub compared_place: Option<Expr>,
    /// A `WHERE`. Unlike `keep`, it applies after lateness and duplicates have been decided.
    pub selection: Option<Expr>,
    /// Under `latest_by`, a record that the selection drops still ends the one before it.
    pub has_successors: bool,
    /// The part of the join's condition that reads only this side. A record that fails it matches nothing.
    pub guard: Option<Expr>,
    /// The start and end of a row's span, where those are not its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub retiming: Vec<Expr>,
    /// The join's keys, which are a record's first slots.
    pub keys: Vec<(Expr, Case)>,
    pub slots: Vec<Slot>,
    /// Those of the slots' values that only the output reads.
    pub selected: Vec<Expr>,
    pub encoding: Encoding,
    /// The paths to warn of if they never resolve.
    pub watched: Vec<Path>,
    /// The paths whose values must be numbers, times or the like.
    pub columns: Vec<Column>,
    pub decimal: Option<DecimalMark>,
    /// Whether the input is followed, so that an ambiguous value rejects its document and does not end the run.
    pub is_followed: bool,
}

/// The expressions that decide what becomes of a document, by shared or by unique reference.
macro_rules! conditions {
    ($self:ident, $($mutable:tt)?) => {{
        let Dissector { deletions, keep, require, timing, place, dedup_keys, compared_place, selection, guard, retiming, keys, slots, .. } = $self;
        let times = timing.into_iter().flat_map(|Timing { time, from, until, .. }| [time, from, until]);
        let slots = slots.into_iter().filter_map(|slot| match slot {
            Slot::Value(expr) | Slot::Place(expr) | Slot::Radius(expr) | Slot::Pattern(expr) | Slot::Subject(expr) => Some(expr),
            Slot::Fragment(_) => None,
        });
        let deleting = deletions.into_iter().flat_map(|Deletions { condition, time, key, .. }| [condition, time, key]);
        let optional = [keep, compared_place, selection, guard].into_iter().chain(times).chain(deleting).flatten();
        keys.into_iter().map(|key| &$($mutable)? key.0).chain(slots).chain(optional).chain(require).chain(place).chain(dedup_keys).chain(retiming).collect()
    }};
}

impl Dissector {
    pub fn new(scope: Scope<'static>) -> Self {
        Self {
            scope,
            deletions: None,
            takes_changes: 0,
            drops_changes: 0,
            keep: None,
            require: Vec::new(),
            schema: None,
            timing: None,
            place: Vec::new(),
            projections: Projections::default(),
            dedup: None,
            dedup_keys: Vec::new(),
            is_timed: false,
            is_placed: false,
            shown: Shown::Nothing,
            compared_place: None,
            selection: None,
            has_successors: false,
            guard: None,
            retiming: Vec::new(),
            keys: Vec::new(),
            slots: Vec::new(),
            selected: Vec::new(),
            encoding: Encoding::Json,
            watched: Vec::new(),
            columns: Vec::new(),
            decimal: None,
            is_followed: false,
        }
    }

    pub fn cdc(&self) -> Option<Cdc> {
        self.deletions.as_ref()?.cdc
    }

    pub fn conditions(&self) -> Vec<&Expr> {
        conditions!(self,)
    }

    pub fn conditions_mut(&mut self) -> Vec<&mut Expr> {
        conditions!(self, mut)
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.slots.iter().flat_map(|slot| if let Slot::Fragment(fragment) = slot { fragment.fields() } else { &[] })
    }

    /// Changes every expression.
    pub fn rewrite(&mut self, mut change: impl FnMut(&mut Expr)) {
        self.conditions_mut().into_iter().for_each(&mut change);
        for slot in &mut self.slots {
            if let Slot::Fragment(fragment) = slot {
                fragment.fields_mut().iter_mut().for_each(|field| change(&mut field.expr));
            }
        }
    }

    /// Adds a slot, unless it has that value already, and returns its index.
    pub fn add(&mut self, slot: Slot) -> usize {
        let is_same = |known: &Slot| matches!((known, &slot), (Slot::Value(known) | Slot::Place(known), Slot::Value(new)) if known == new);
        let place = self.slots.iter().position(is_same).unwrap_or(self.slots.len());
        self.slots.extend((place == self.slots.len()).then_some(slot));
        self.index_of(place)
    }

    /// Has the slot at `index` carry what is needed to read its value as a place.
    pub(super) fn read_as_place(&mut self, index: usize) {
        if let Some(place) = (0..self.slots.len()).find(|&place| self.index_of(place) == index)
            && let Slot::Value(expr) = &self.slots[place]
        {
            self.slots[place] = Slot::Place(expr.clone());
        }
    }

    fn slot_at(&self, index: usize) -> Option<&Slot> {
        self.slots.get((0..self.slots.len()).find(|&place| self.index_of(place) == index)?)
    }

    /// The expression of the key or the value that a record has at `index`.
    pub fn value_at(&self, index: usize) -> Option<&Expr> {
        match self.slot_at(index) {
            Some(Slot::Value(expr) | Slot::Place(expr) | Slot::Radius(expr)) => Some(expr),
            _ => self.keys.get(index).map(|key| &key.0),
        }
    }

    pub fn fragments(&self) -> impl Iterator<Item = &Fragment> {
        self.slots.iter().filter_map(|slot| if let Slot::Fragment(fragment) = slot { Some(fragment) } else { None })
    }

    pub fn fragment_at(&self, index: usize) -> Option<&Fragment> {
        if let Slot::Fragment(fragment) = self.slot_at(index)? { Some(fragment) } else { None }
    }

    /// Where a record has the slot that is at `place` in `slots`.
    fn index_of(&self, place: usize) -> usize {
        self.keys.len() + self.slots[..place].iter().map(Slot::width).sum::<usize>()
    }

    /// The slots of a side that a row lacks.
    pub fn absent_slots(&self) -> Vec<u8> {
        let mut slots = Builder::default();
        self.keys.iter().for_each(|key| slots.leaf(b"", key.0.eval(&self.scope).value()));
        // With no document, only a constant that the format cannot hold fails; it does so for every document too.
        let _ = self.write_slots(&mut slots, &self.scope, None);
        slots.bytes
    }

    /// Returns whether the record can match anything.
    #[inline(always)]
    pub(super) fn write_slots(
        &self,
        out: &mut Builder,
        scope: &Scope,
        original: Option<&Original>,
    ) -> Result<bool, Message> {
        // A step mostly passes its slots on in their order, so each is found from the last, and not from the first.
        let (mut can_match, mut rests) = (true, scope.slots.map(|slots| (0, slots)));
        for slot in &self.slots {
            match *slot {
                Slot::Value(Expr::Slot { side, index }) => {
                    let (next, rest) = &mut rests[side];
                    if index < *next {
                        (*next, *rest) = (0, scope.slots[side]);
                    }
                    out.leaf(b"", rest.nth(index - *next).map_or(Value::MISSING, |member| member.1));
                    *next = index + 1;
                }
                _ => can_match &= self.write_slot(slot, out, scope, original)?,
            }
        }
        Ok(can_match)
    }

    #[inline(always)]
    pub(super) fn write_slot(
        &self,
        slot: &Slot,
        out: &mut Builder,
        scope: &Scope,
        original: Option<&Original>,
    ) -> Result<bool, Message> {
        match slot {
            Slot::Fragment(fragment) => {
                pack_opaque(&mut out.bytes, |out| self.encoding.fragment(out, fragment, scope, original))?
            }
            Slot::Value(expr) => out.leaf(b"", expr.value(scope, &mut None)),
            Slot::Place(expr) => {
                let holder = &mut None;
                let value = expr.value(scope, holder);
                out.leaf(&expr.place_context(scope).pack_with_shapes(value, scope.space), value);
            }
            Slot::Radius(expr) => {
                let radius_m = to_f64(expr.value(scope, &mut None)).filter(|radius_m| *radius_m >= 0.0);
                out.leaf(b"", radius_m.map_or(Datum::NULL, Datum::double).value());
                return Ok(radius_m.is_some());
            }
            Slot::Pattern(expr) | Slot::Subject(expr) => {
                let (holder, is_pattern) = (&mut None, matches!(slot, Slot::Pattern(_)));
                let subtree = expr.value(scope, holder);
                write_subtree(&mut out.bytes, subtree, is_pattern, scope.case);
                return Ok(!is_pattern || subtree.kind != Kind::Missing);
            }
        }
        Ok(true)
    }

    /// What a record carries of its document's own place.
    #[inline(always)]
    pub(super) fn carried<'p>(&self, place: Place<'p>) -> Place<'p> {
        let is_shown = matches!((self.shown, place), (Shown::Places, _) | (Shown::Points, Place::Point(_)));
        if self.is_placed || is_shown { place } else { Place::NOWHERE }
    }
}

/// The two slots of a pattern or a subject.
#[inline(never)]
pub(super) fn write_subtree(out: &mut Vec<u8>, subtree: Value, is_pattern: bool, case: Case) {
    let write_terms = if is_pattern { pattern::write_pattern_terms } else { pattern::write_subject_terms };
    pack_opaque(out, |out| write_terms(out, subtree, 0, case));
    pack(out, b"", subtree);
}
