//! Cuts lines and polygons at the antimeridian, so that the rest of geometry can treat the globe as a flat map.
//!
//! An edge that spans more than 180° goes the short way round, unless it spans all 360°. Where it crosses, it becomes
//! one edge on each side of the map. Further edges along both sides then close a polygon's outline again. They lie
//! within the area, so they change no distance to it.

use super::Space;
use super::edge::Edge;
use super::polygon::ring_edges;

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

/// The edge on the map; or if it crosses the antimeridian, its parts before and after that.
fn cut(edge: Edge) -> (Edge, Option<Edge>) {
    let on_map = |[x, y]: [f64; 2]| [if x > 180.0 + ROUNDING { Space::Globe.wrapped(x.min(360.0)) } else { x }, y];
    let (from, to, east) = (on_map(edge.from), on_map(edge.to), eastward(edge));
    let overshoot = from[0] + east - to[0];
    if overshoot.abs() < 180.0 {
        return (Edge { from, to }, None);
    }
    let side = 180f64.copysign(overshoot);
    let share = if east == 0.0 { 0.0 } else { ((side - from[0]) / east).clamp(0.0, 1.0) };
    let y = if share == 1.0 { to[1] } else { from[1] + (to[1] - from[1]) * share };
    (Edge { from, to: [side, y] }, Some(Edge { from: [-side, y], to }))
}

/// A line's parts between its crossings. Each has two positions or more.
pub(super) fn parts_on_map(line: &[[f64; 2]]) -> Vec<Vec<[f64; 2]>> {
    let mut parts: Vec<Vec<[f64; 2]>> = Vec::new();
    for (before, after) in line.windows(2).map(|ends| cut(Edge { from: ends[0], to: ends[1] })) {
        // An edge that only starts or ends on the antimeridian has nothing on its other side.
        let after = after.filter(|after| after.from != after.to);
        for edge in Some(before).filter(|before| before.from != before.to || after.is_none()).into_iter().chain(after) {
            match parts.last_mut() {
                Some(part) if part.last() == Some(&edge.from) => part.push(edge.to),
                _ => parts.push(vec![edge.from, edge.to]),
            }
        }
    }
    parts
}

pub(super) fn edges_on_map(rings: &[Vec<[f64; 2]>]) -> Vec<Edge> {
    // The latitudes at which the outline is left open, on both sides of the map alike.
    let (mut edges, mut openings) = (Vec::new(), Vec::new());
    // A hole that goes round the globe encloses the same pole as the outer ring, and gives it back.
    let (mut pole, mut has_pole) = (None, false);
    for ring in rings {
        let openings_before = openings.len();
        for (before, after) in ring_edges(ring).map(cut) {
            edges.extend([before].into_iter().chain(after));
            openings.extend(after.map(|after| after.from[1]));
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
