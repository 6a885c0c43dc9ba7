//! Counts what is at each path, and each record's tree pattern: the set of paths at which it has a value.

use super::distinct::Distinct;
use super::group::Group;
use super::names;
use crate::document::equality::Case;
use crate::document::number::Decimal;
use crate::document::{Datum, Kind, Value, number};
use crate::expr::{Path, PathStep, Root};
use foldhash::HashMap;

const MAX_PATHS: usize = 4000;
/// Further names in one object, and longer ones, count as `*`.
const MAX_NAMES: usize = 1000;
const MAX_NAME_BYTES: usize = 256;
const MAX_LEVELS: usize = 32;
const MAX_PATTERNS: usize = 1000;
/// Over all paths. Up to here, distinct counts are exact.
const MAX_HASHES: usize = 1 << 20;
const EXAMPLE_BYTES: usize = 200;

/// The ids of the two roots.
pub const RECORD: usize = 0;
const ENVELOPE: usize = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Array,
    Object,
    Text,
    Number,
    Boolean,
    Date,
    Null,
}

const TYPE_NAMES: [&str; 7] = ["array", "object", "text", "number", "boolean", "date", "null"];

/// One path.
#[derive(Default)]
pub struct Field {
    pub name: Box<[u8]>,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    by_name: HashMap<Box<[u8]>, usize>,
    /// The child `*`, which stands for every name that has none of its own.
    rest: Option<usize>,
    is_rest: bool,
    /// Whether new names count as `*`.
    is_map: bool,
    levels: usize,
    /// An array counts once itself, and once for each item.
    types: [u64; TYPE_NAMES.len()],
    /// How many records have a value here that is not null.
    pub records: u64,
    /// The last record that had such a value, and the last that had a scalar.
    seen_in: (u64, u64),
    pub scalars: u64,
    /// Of the scalars, those that are or spell numbers; and of those, the ones with a fraction.
    pub numbers: u64,
    pub fractions: u64,
    /// The least and greatest number.
    pub range: Option<[f64; 2]>,
    pub distinct: Distinct,
    example: Option<Datum<'static>>,
}

impl Field {
    pub fn count(&self, of: Type) -> u64 {
        self.types[of as usize]
    }

    pub fn types(&self) -> impl Iterator<Item = (&'static str, u64)> {
        TYPE_NAMES.into_iter().zip(self.types).filter(|entry| entry.1 > 0)
    }

    pub fn distinct_values(&self) -> u64 {
        self.distinct.estimate().min(self.scalars)
    }

    pub fn example(&self) -> Value<'_> {
        self.example.as_ref().map_or(Value::NULL, Datum::value)
    }

    fn add_scalar(&mut self, value: Value) {
        self.scalars += 1;
        // Only text that equals a number counts as one: `007` does not.
        if Decimal::with(value, |decimal| decimal.is_some())
            && let Some(number) = number::to_f64(value)
        {
            self.numbers += 1;
            self.fractions += u64::from(number.fract() != 0.0);
            self.range = Some(self.range.map_or([number; 2], |[least, most]| [least.min(number), most.max(number)]));
        }
        if self.example.as_ref().is_none_or(|example| example.value().data.is_empty()) {
            self.example = Some(match value.as_str() {
                text if value.data.len() > EXAMPLE_BYTES => {
                    Datum::text(format!("{}…", &text[..text.floor_char_boundary(EXAMPLE_BYTES)]))
                }
                _ => Datum::from(value).into_owned(),
            });
        }
    }
}

pub struct Profile {
    pub fields: Vec<Field>,
    pub records: u64,
    case: Case,
    /// How many records have each set of leaves.
    patterns: HashMap<Box<[u16]>, u64>,
    /// Those of the record at hand.
    leaves: Vec<u16>,
    hashes: usize,
    /// What the limits left out.
    pub unlisted_values: u64,
    pub unlisted_records: u64,
}

impl Profile {
    pub fn new(case: Case) -> Self {
        let (fields, patterns) = (vec![Field::default(), Field::default()], HashMap::default());
        Self {
            fields,
            records: 0,
            case,
            patterns,
            leaves: Vec::new(),
            hashes: 0,
            unlisted_values: 0,
            unlisted_records: 0,
        }
    }

    /// Finds the objects that are maps in the first records, before their keys can use up the room for paths.
    pub fn find_maps(&mut self, records: Group) {
        self.foresee_at(RECORD, &records);
    }

    fn foresee_at(&mut self, id: usize, group: &Group) {
        let is_map = group.is_map();
        let (own, rare): (Vec<_>, Vec<_>) =
            group.members.iter().partition(|member| !is_map || group.is_common(member.1.len()));
        for (name, values) in own {
            if let Some(child) = self.child(id, name) {
                self.foresee_at(child, &Group::of(values.iter().copied()));
            }
        }
        self.fields[id].is_map |= is_map;
        if let Some(rest) = rare.first().and_then(|member| self.child(id, member.0)) {
            self.foresee_at(rest, &Group::of(rare.iter().flat_map(|member| member.1.iter().copied())));
        }
    }

    /// The path that `name` leads to, added if it is new and there is room.
    fn child(&mut self, id: usize, name: &[u8]) -> Option<usize> {
        let (next, parent) = (self.fields.len(), &mut self.fields[id]);
        if let Some(&known) = parent.by_name.get(name) {
            return Some(known);
        }
        let is_rest = parent.is_map || parent.children.len() >= MAX_NAMES || name.len() > MAX_NAME_BYTES;
        if is_rest && parent.rest.is_some() {
            return parent.rest;
        }
        if next == MAX_PATHS || parent.levels == MAX_LEVELS {
            return None;
        }
        let name: Box<[u8]> = if is_rest { b"*"[..].into() } else { name.into() };
        if is_rest {
            parent.rest = Some(next);
        } else {
            parent.by_name.insert(name.clone(), next);
        }
        parent.children.push(next);
        let levels = parent.levels + 1;
        self.fields.push(Field { name, parent: Some(id), is_rest, levels, ..Field::default() });
        Some(next)
    }

    pub fn count(&mut self, document: Value, parents: Value) {
        self.records += 1;
        self.leaves.clear();
        self.add(RECORD, document);
        self.leaves.sort_unstable();
        if let Some(records) = self.patterns.get_mut(&self.leaves[..]) {
            *records += 1;
        } else if self.patterns.len() < MAX_PATTERNS {
            self.patterns.insert(self.leaves[..].into(), 1);
        } else {
            self.unlisted_records += 1;
        }
        // `$parent` sees the innermost field of each name.
        let mut met = Vec::new();
        for (name, value) in parents.members().flat_map(|level| level.1.members()) {
            if !met.contains(&name) {
                met.push(name);
                self.add_member(ENVELOPE, name, value);
            }
        }
    }

    fn add_member(&mut self, id: usize, name: &[u8], value: Value) {
        match self.child(id, name) {
            Some(child) => self.add(child, value),
            None => self.unlisted_values += 1,
        }
    }

    fn add(&mut self, id: usize, value: Value) {
        let (plain, field) = (value.plain(), &mut self.fields[id]);
        let plain = plain.value();
        let kind = match plain.kind {
            Kind::Missing | Kind::Null => Type::Null,
            Kind::Array => Type::Array,
            Kind::Object | Kind::Columns => Type::Object,
            Kind::Bool => Type::Boolean,
            Kind::Time => Type::Date,
            Kind::Text => Type::Text,
            _ => Type::Number,
        };
        field.types[kind as usize] += 1;
        if kind != Type::Null && std::mem::replace(&mut field.seen_in.0, self.records) != self.records {
            field.records += 1;
        }
        match kind {
            Type::Null => {}
            Type::Array => plain.members().for_each(|(_, item)| self.add(id, item)),
            Type::Object => plain.members().for_each(|(name, member)| self.add_member(id, name, member)),
            _ => {
                if std::mem::replace(&mut field.seen_in.1, self.records) != self.records {
                    self.leaves.push(id as u16);
                }
                field.add_scalar(plain);
                self.hashes += usize::from(field.distinct.add(plain, self.case));
                if self.hashes > MAX_HASHES {
                    let largest = self.fields.iter_mut().max_by_key(|field| field.distinct.kept.len());
                    self.hashes -= largest.map_or(0, |field| field.distinct.halve());
                }
                // An element that stands for its text still has its attributes.
                for (name, attribute) in value.members().filter(|member| member.0.starts_with(b"@")) {
                    self.add_member(id, name, attribute);
                }
            }
        }
    }

    /// The ids of the paths that were met, each before those below it; the envelope's come last.
    fn listed(&self) -> Vec<usize> {
        let (mut listed, mut waiting) = (Vec::new(), vec![ENVELOPE, RECORD]);
        while let Some(id) = waiting.pop() {
            listed.extend(self.fields[id].types().next().map(|_| id));
            waiting.extend(self.fields[id].children.iter().rev());
        }
        listed
    }

    /// The listed paths, but for the record itself if it is always an object.
    pub fn shown(&self) -> impl Iterator<Item = usize> {
        self.listed()
            .into_iter()
            .filter(|&id| id != RECORD || self.fields[id].types().any(|(name, _)| name != "object"))
    }

    /// The listed paths that a command can name.
    pub fn nameable(&self) -> impl Iterator<Item = (usize, &Field)> {
        let is_nameable = |&id: &usize| self.way_up(id).all(|field| !field.is_rest && !field.name.contains(&0));
        self.listed().into_iter().filter(is_nameable).map(|id| (id, &self.fields[id]))
    }

    /// The path's own field, then each above it, short of the root.
    pub fn way_up(&self, id: usize) -> impl Iterator<Item = &Field> {
        let fields = std::iter::successors(Some(&self.fields[id]), |field| Some(&self.fields[field.parent?]));
        fields.filter(|field| field.parent.is_some())
    }

    pub fn is_in_envelope(&self, id: usize) -> bool {
        self.way_up(id).any(|field| field.parent == Some(ENVELOPE))
    }

    pub fn path(&self, id: usize) -> Path {
        let step = |field: &Field| PathStep::Name(String::from_utf8_lossy(&field.name).into());
        let mut steps: Vec<PathStep> = self.way_up(id).map(step).collect();
        steps.reverse();
        Path { root: if self.is_in_envelope(id) { Root::Parent(0) } else { Root::Document }, steps, ..Path::default() }
    }

    /// As [`Self::path`] prints, but with a bare `*` for the names that are not listed.
    pub fn spelt(&self, id: usize) -> String {
        let step =
            |field: &Field| if field.is_rest { "*".into() } else { names::step(&String::from_utf8_lossy(&field.name)) };
        let mut steps: Vec<String> = self.way_up(id).map(step).collect();
        steps.extend(self.is_in_envelope(id).then(|| "$parent".into()));
        steps.reverse();
        if steps.is_empty() { ".".into() } else { steps.join(".") }
    }

    pub fn presence(&self, id: usize) -> f64 {
        super::share(self.fields[id].records, self.records)
    }

    /// Each pattern's leaves, in the order listed, and how many records have it; the most common first.
    pub fn patterns(&self) -> Vec<(Vec<usize>, u64)> {
        let mut ranks = vec![0; self.fields.len()];
        self.listed().into_iter().enumerate().for_each(|(rank, id)| ranks[id] = rank);
        let ids = |leaves: &[u16]| {
            let mut ids: Vec<usize> = leaves.iter().map(|&id| id.into()).collect();
            ids.sort_by_key(|&id| ranks[id]);
            ids
        };
        let mut patterns: Vec<_> = self.patterns.iter().map(|(leaves, records)| (ids(leaves), *records)).collect();
        patterns.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        patterns
    }

    /// What the limits have left out.
    pub fn notes(&self) -> Vec<String> {
        let rests = self.listed().into_iter().filter(|&id| self.fields[id].is_rest);
        let rests: Vec<String> = rests.take(5).map(|id| self.spelt(id)).collect();
        let (values, records) = (self.unlisted_values, self.unlisted_records);
        let notes = [
            (!rests.is_empty())
                .then(|| format!("names too many to list are counted together, as {}", rests.join(", "))),
            (values > 0).then(|| {
                format!("{values} value(s) past the limit of {MAX_PATHS} paths or {MAX_LEVELS} levels are not listed")
            }),
            (records > 0).then(|| format!("{records} record(s) have patterns past the limit of {MAX_PATTERNS}")),
        ];
        notes.into_iter().flatten().collect()
    }
}
