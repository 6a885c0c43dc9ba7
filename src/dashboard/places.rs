//! All that the map shows: each layer's places, the matches, and the events of tracks.

use super::latest::Latest;
use super::layout::{self, Layout};
use super::map::{Layer, Mark, Reading, rounded};
use crate::observe::PlaceSamples;
use crate::operator::join::{LEFT, RIGHT};
use serde_json::{Value, json};

/// While shapes keep coming, a page is sent them no more often than this.
const SHAPES_INTERVAL_US: u64 = 3_000_000;

pub struct Places {
    /// By step and side.
    layers: Vec<[Layer; 2]>,
    matches: Latest<[[f64; 2]; 2], 200>,
    /// Each has its step and its name.
    events: Latest<(usize, String, Mark), 200>,
    /// It changes when the shapes have, and a page that has this version is not sent them again.
    pub shapes_version: u64,
    versioned_us: i64,
}

fn reading<'l>(layout: &'l Layout, layer: &'l layout::Layer) -> Reading<'l> {
    Reading { rows: layout.steps[layer.port.node].output.as_ref().map(|output| &output.reader), slots: &layer.slots }
}

impl Places {
    pub fn new(steps: usize) -> Self {
        let layers = (0..steps).map(|_| Default::default()).collect();
        Self { layers, matches: Latest::default(), events: Latest::default(), shapes_version: 0, versioned_us: 0 }
    }

    pub fn add(&mut self, step: usize, samples: PlaceSamples) {
        if samples.has_new_table {
            self.layers[step][RIGHT].clear();
        }
        for (layer, places) in self.layers[step].iter_mut().zip(samples.sides) {
            places.into_iter().for_each(|place| layer.add(place));
        }
        self.matches.add(samples.matches.into_iter().map(|ends| ends.map(|at| at.map(rounded))));
        self.events.add(samples.events.into_iter().map(|(name, place)| (step, name, Mark::new(place))));
    }

    pub fn advance(&mut self, now_us: i64, is_end: bool) {
        let version = self.layers.iter().flatten().map(|layer| layer.shapes.added).sum();
        if version != self.shapes_version && (is_end || now_us.abs_diff(self.versioned_us) >= SHAPES_INTERVAL_US) {
            (self.shapes_version, self.versioned_us) = (version, now_us);
        }
    }

    pub fn to_json(&self, layout: &Layout, with_shapes: bool) -> Value {
        let layers = layout.layers.iter().map(|layer| {
            let (Layer { points, shapes }, reading) =
                (&self.layers[layer.port.node][layer.port.side], reading(layout, layer));
            json!({
                "name": layer.name,
                "points": points.to_json(reading),
                "shapes": with_shapes.then(|| shapes.to_json(reading)),
                "is_partial": points.has_dropped || shapes.has_dropped,
            })
        });
        let events = self.events.0.iter().filter_map(|(step, name, mark)| {
            let layer = layout.layers.iter().find(|layer| (layer.port.node, layer.port.side) == (*step, LEFT))?;
            Some(json!({ "name": name, "mark": mark.to_json(reading(layout, layer), 1) }))
        });
        json!({
            "is_planar": layout.is_planar,
            "layers": Value::from_iter(layers),
            "shapes_version": self.shapes_version,
            "matches": self.matches.0,
            "events": Value::from_iter(events),
        })
    }
}
