//! The latest places of one side of a step. They are decoded only once a page asks for them.

use super::cells::{self, Cells, RowReader, excerpt};
use crate::document::Members;
use crate::document::geometry::{Outline, Place};
use crate::observe::PlaceSample;
use foldhash::HashMap;
use serde_json::{Value, json};
use std::cell::OnceCell;
use std::collections::BTreeMap;
use xxhash_rust::xxh3::xxh3_64;

/// The most places of each kind, and the most bytes of their samples.
const POINTS: (usize, usize) = (2000, 8 << 20);
const SHAPES: (usize, usize) = (10_000, 64 << 20);
/// Past this many positions in a layer, its paths are thinned, though none to fewer than the least.
const MOST_POSITIONS: usize = 40_000;
const LEAST_POSITIONS: usize = 8;
const LABEL_CELLS: usize = 4;
const LABEL_CHARS: usize = 60;
/// The cells that best tell a place from others, by how their names end.
const TELLING_NAMES: [&str; 5] = ["name", "title", "label", "place", "id"];

/// How the samples of one layer are read.
#[derive(Clone, Copy)]
pub struct Reading<'r> {
    pub rows: Option<&'r RowReader>,
    /// The paths of the records' slots.
    pub slots: &'r [String],
}

pub struct Mark {
    sample: PlaceSample,
    decoded: OnceCell<(Outline, Cells)>,
}

/// To a decimetre on the globe, which spares half the digits.
pub fn rounded(coordinate: f64) -> f64 {
    (coordinate * 1e6).round() / 1e6
}

fn label(sample: &PlaceSample, reading: Reading) -> Cells {
    let mut all =
        reading.rows.filter(|_| !sample.fields.is_empty()).map(|it| it.read(&sample.fields)).unwrap_or_default();
    if all.is_empty() {
        let slots = reading.slots.iter().zip(Members(&sample.slots)).filter(|slot| !slot.0.is_empty());
        slots.for_each(|(path, (_, value))| cells::flatten(&mut all, path, value));
    }
    // A list is most often the place itself.
    all.retain(|cell| !cell.1.starts_with('['));
    all.sort_by_cached_key(|(name, _)| {
        let name = name.to_lowercase();
        TELLING_NAMES.iter().position(|end| name.ends_with(end)).unwrap_or(TELLING_NAMES.len())
    });
    all.iter().take(LABEL_CELLS).map(|(name, text)| (excerpt(name, LABEL_CHARS), excerpt(text, LABEL_CHARS))).collect()
}

impl Mark {
    pub fn new(sample: PlaceSample) -> Self {
        Self { sample, decoded: OnceCell::new() }
    }

    fn bytes(&self) -> usize {
        self.sample.place.len() + self.sample.fields.len() + self.sample.slots.len()
    }

    fn decoded(&self, reading: Reading) -> &(Outline, Cells) {
        self.decoded.get_or_init(|| (Place::of(&self.sample.place).outline(), label(&self.sample, reading)))
    }

    /// Of each path it takes every `stride`th position, and the last.
    pub fn to_json(&self, reading: Reading, stride: usize) -> Value {
        let (Outline { discs, lines, rings }, label) = self.decoded(reading);
        let thin = |path: &Vec<[f64; 2]>| {
            let (all_but_last, stride) =
                (&path[..path.len().saturating_sub(1)], stride.min(path.len() / LEAST_POSITIONS));
            let kept = all_but_last.iter().step_by(stride.max(1)).chain(path.last());
            Value::from_iter(kept.map(|at| Value::from_iter(at.map(rounded))))
        };
        let parts = [
            ("discs", Vec::from_iter(discs.iter().take(POINTS.0).map(|disc| Value::from_iter(disc.map(rounded))))),
            ("lines", lines.iter().map(thin).collect()),
            ("rings", rings.iter().map(thin).collect()),
            ("label", label.iter().map(|cell| json!(cell)).collect()),
        ];
        let parts = parts.into_iter().filter(|part| !part.1.is_empty()).map(|(name, part)| (name, part.into()));
        parts.chain(self.sample.time_us.map(|time_us| ("time_ms", Value::from(time_us / 1000)))).collect()
    }
}

/// The latest of one kind, each place once.
#[derive(Default)]
pub struct Marks {
    /// By when they came.
    all: BTreeMap<u64, (u64, Mark)>,
    /// By the hash of its place, when each came.
    turns: HashMap<u64, u64>,
    bytes: usize,
    /// How many have come.
    pub added: u64,
    /// Whether any has had to make room.
    pub has_dropped: bool,
}

impl Marks {
    fn remove(&mut self, turn: u64) {
        if let Some((hash, mark)) = self.all.remove(&turn) {
            self.turns.remove(&hash);
            self.bytes -= mark.bytes();
        }
    }

    fn add(&mut self, mark: Mark, (most, most_bytes): (usize, usize)) {
        let hash = xxh3_64(&mark.sample.place);
        self.turns.get(&hash).copied().into_iter().for_each(|turn| self.remove(turn));
        (self.added, self.bytes) = (self.added + 1, self.bytes + mark.bytes());
        self.turns.insert(hash, self.added);
        self.all.insert(self.added, (hash, mark));
        while (self.all.len() > most || (self.bytes > most_bytes && self.all.len() > 1))
            && let Some(&oldest) = self.all.keys().next()
        {
            self.remove(oldest);
            self.has_dropped = true;
        }
    }

    fn clear(&mut self) {
        *self = Self { added: self.added + 1, ..Self::default() };
    }

    pub fn to_json(&self, reading: Reading) -> Value {
        let marks = || self.all.values().map(|entry| &entry.1);
        let paths = marks().flat_map(|mark| {
            let Outline { lines, rings, .. } = &mark.decoded(reading).0;
            lines.iter().chain(rings)
        });
        let stride = paths.map(Vec::len).sum::<usize>().div_ceil(MOST_POSITIONS);
        marks().map(|mark| mark.to_json(reading, stride)).collect()
    }
}

/// Shapes seldom change and can be large, so they are sent apart from the points.
#[derive(Default)]
pub struct Layer {
    pub points: Marks,
    pub shapes: Marks,
}

impl Layer {
    pub fn add(&mut self, sample: PlaceSample) {
        match Place::of(&sample.place).is_one_point() {
            true => self.points.add(Mark::new(sample), POINTS),
            false => self.shapes.add(Mark::new(sample), SHAPES),
        }
    }

    pub fn clear(&mut self) {
        self.points.clear();
        self.shapes.clear();
    }
}
