//! The latest places of one side of a step, made small enough to send every second.

use crate::document::geometry::{Bounds, Outline, Place};
use serde_json::{Value, json};
use std::collections::VecDeque;
use xxhash_rust::xxh3::xxh3_64;

const MAX_PLACES: usize = 400;
/// Discs and edges together.
const MAX_STROKES: usize = 4000;
/// A polygon with more edges is snapped to a grid of this many cells a side, which keeps its outline closed.
const DETAIL: usize = 48;

type Edge = [[f64; 2]; 2];

struct Mark {
    hash: u64,
    discs: Vec<[f64; 3]>,
    edges: Vec<Edge>,
}

#[derive(Default)]
pub struct Layer {
    marks: VecDeque<Mark>,
}

/// To a decimetre on the globe, which spares half the digits.
pub fn rounded(coordinate: f64) -> f64 {
    (coordinate * 1e6).round() / 1e6
}

fn simplified(mut edges: Vec<Edge>) -> Vec<Edge> {
    if edges.len() > DETAIL {
        let Bounds { low, high } =
            edges.as_flattened().iter().fold(Bounds::EMPTY, |bounds, &at| bounds.with(Bounds { low: at, high: at }));
        let cell = [0, 1].map(|axis| ((high[axis] - low[axis]) / DETAIL as f64).max(1e-9));
        for at in edges.as_flattened_mut() {
            *at = [0, 1].map(|axis| low[axis] + ((at[axis] - low[axis]) / cell[axis]).round() * cell[axis]);
        }
    }
    edges.as_flattened_mut().iter_mut().for_each(|at| *at = at.map(rounded));
    edges.retain(|edge| edge[0] != edge[1]);
    edges.sort_unstable_by_key(|edge| edge.map(|at| at.map(f64::to_bits)));
    edges.dedup();
    edges
}

impl Mark {
    fn new(hash: u64, packed: &[u8]) -> Self {
        let (mut discs, mut edges) = (Vec::new(), Vec::new());
        for outline in Place::of(packed).outlines().take(MAX_PLACES) {
            match outline {
                Outline::Disc(disc) => discs.push(disc.map(rounded)),
                Outline::Edges(all) => edges.extend(simplified(all)),
            }
        }
        edges.truncate(MAX_STROKES - MAX_PLACES);
        Self { hash, discs, edges }
    }
}

impl Layer {
    /// A place that is there already only becomes the newest.
    pub fn add(&mut self, packed: &[u8]) {
        let hash = xxh3_64(packed);
        let known = self.marks.iter().position(|mark| mark.hash == hash).and_then(|index| self.marks.remove(index));
        self.marks.push_back(known.unwrap_or_else(|| Mark::new(hash, packed)));
        let strokes =
            |marks: &VecDeque<Mark>| marks.iter().map(|mark| mark.discs.len() + mark.edges.len()).sum::<usize>();
        while self.marks.len() > MAX_PLACES || strokes(&self.marks) > MAX_STROKES {
            self.marks.pop_front();
        }
    }

    pub fn to_json(&self, name: &str) -> Value {
        json!({
            "name": name,
            "discs": self.marks.iter().flat_map(|mark| &mark.discs).collect::<Vec<_>>(),
            "edges": self.marks.iter().flat_map(|mark| &mark.edges).collect::<Vec<_>>(),
        })
    }
}
