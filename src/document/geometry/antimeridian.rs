//! Cuts a polygon's edges at the antimeridian, so that the rest of geometry can treat the globe as a flat map.
//!
//! An edge that spans more than 180° goes the short way round, unless it spans all 360°. Where it crosses, it becomes
//! one edge on each side of the map. Further edges along both sides then close the outline again. They lie within
//! the area, so they change no distance to it.

use super::Space;
use super::polygon::{Edge, ring_edges};

/// Outlines that were cut at the antimeridian miss it by as much as this, in degrees.
const ROUNDING: f64 = 1e-6;

/// How far east an edge goes, in degrees.
fn eastward(edge: Edge) -> f64 {
    let span = edge.to[0] - edge.from[0];
    let is_long_way = span.abs() > 180.0 + ROUNDING && (span.abs() - 360.0).abs() > ROUNDING;
    if is_long_way { span - 360.0 * (span / 360.0).round() } else { span }
}

/// The latitude of the pole on the smaller side of a ring that goes round the globe.
fn enclosed_pole(ring: &[[f64; 2]]) -> f64 {
    let weighted = |edge: Edge| eastward(edge) * edge.from[1].midpoint(edge.to[1]).to_radians().sin();
    let turn: f64 = ring_edges(ring).map(eastward).sum();
    90f64.copysign(ring_edges(ring).map(weighted).sum::<f64>() / turn)
}

pub(super) fn edges_on_map(rings: &[Vec<[f64; 2]>]) -> Vec<Edge> {
    let on_map = |[x, y]: [f64; 2]| [if x > 180.0 + ROUNDING { Space::Globe.wrapped(x.min(360.0)) } else { x }, y];
    // The latitudes at which the outline is left open, on both sides of the map alike.
    let (mut edges, mut openings) = (Vec::new(), Vec::new());
    // A hole that goes round the globe encloses the same pole as the outer ring, and gives it back.
    let (mut pole, mut has_pole) = (None, false);
    for ring in rings {
        let openings_before = openings.len();
        for edge in ring_edges(ring) {
            let (from, to, east) = (on_map(edge.from), on_map(edge.to), eastward(edge));
            let overshoot = from[0] + east - to[0];
            if overshoot.abs() < 180.0 {
                edges.push(Edge { from, to });
                continue;
            }
            let side = 180f64.copysign(overshoot);
            let share = if east == 0.0 { 0.0 } else { ((side - from[0]) / east).clamp(0.0, 1.0) };
            let y = if share == 1.0 { to[1] } else { from[1] + (to[1] - from[1]) * share };
            edges.extend([Edge { from, to: [side, y] }, Edge { from: [-side, y], to }]);
            openings.push(y);
        }
        if (openings.len() - openings_before) % 2 == 1 {
            pole.get_or_insert_with(|| enclosed_pole(ring));
            has_pole = !has_pole;
        }
    }
    openings.extend(pole.filter(|_| has_pole));
    openings.sort_by(f64::total_cmp);
    for &[south, north] in openings.as_chunks().0 {
        edges.extend([-180.0, 180.0].map(|side| Edge { from: [side, south], to: [side, north] }));
    }
    edges
}
