//! Joins a polygon's edges into rings again. It is stored without them, since no match needs them.

use super::Bounds;
use super::edge::Edge;
use super::polygon::{self, Polygon, ring_edges};
use foldhash::{HashMap, HashSet};
use std::cell::OnceCell;

/// Its first position is not repeated at its end.
pub(super) type Ring = Vec<[f64; 2]>;

/// Adding zero makes `-0` and `0` one corner.
fn corner(at: [f64; 2]) -> [u64; 2] {
    at.map(|side| (side + 0.0).to_bits())
}

/// Twice its area, which is positive if it runs anticlockwise.
fn signed_area(ring: &Ring) -> f64 {
    ring_edges(ring).map(|edge| edge.side(ring[0])).sum()
}

/// Walks along the edges, in either direction, and cuts off a ring whenever it comes to a corner again.
fn join(edges: &[Edge]) -> Vec<Ring> {
    let mut at_corner = HashMap::<_, Vec<usize>>::default();
    for (number, edge) in edges.iter().enumerate() {
        [edge.from, edge.to].into_iter().for_each(|at| at_corner.entry(corner(at)).or_default().push(number));
    }
    // Around a pole the outline is left open, and must be walked from one end.
    let ends = edges.iter().flat_map(|edge| [edge.from, edge.to]);
    let open_ends: Vec<_> = ends.clone().filter(|&at| at_corner[&corner(at)].len() % 2 == 1).collect();
    let (mut is_walked, mut rings) = (vec![false; edges.len()], Vec::new());
    for mut at in open_ends.into_iter().chain(ends) {
        let (mut path, mut steps) = (Ring::new(), HashMap::default());
        while let Some(here) = at_corner.get_mut(&corner(at)) {
            while here.pop_if(|number| is_walked[*number]).is_some() {}
            if let Some(&step) = steps.get(&corner(at)) {
                let ring = path.split_off(step);
                ring.iter().for_each(|&passed| _ = steps.remove(&corner(passed)));
                rings.push(ring);
            }
            let Some(number) = here.pop() else { break };
            steps.insert(corner(at), path.len());
            path.push(at);
            is_walked[number] = true;
            at = if edges[number].from == at { edges[number].to } else { edges[number].from };
        }
        if !path.is_empty() {
            path.push(at);
            rings.push(path);
        }
    }
    rings
}

/// Each outer ring, anticlockwise, with its holes after it, clockwise. The larger come first.
pub(super) fn of(polygon: Polygon) -> Vec<Vec<Ring>> {
    // A ring that was given closed has an edge of no length where it began.
    let (dots, edges): (Vec<_>, Vec<_>) = polygon.distinct_edges().partition(|edge| edge.from == edge.to);
    let starts: HashSet<_> = dots.iter().map(|dot| corner(dot.from)).collect();
    let mut rings = join(&edges);
    // Cutting at the antimeridian can leave slivers along it.
    let is_sliver = |ring: &Ring| ring.len() < 3 || ring.iter().all(|at| at[0] == ring[0][0]);
    if !rings.iter().all(is_sliver) {
        rings.retain(|ring| !is_sliver(ring));
    } else if rings.is_empty() {
        rings.extend(dots.first().map(|dot| vec![dot.from]));
    }
    let mut rings: Vec<_> = rings.into_iter().map(|ring| (signed_area(&ring), ring)).collect();
    rings.sort_by(|a, b| b.0.abs().total_cmp(&a.0.abs()));
    let holders = holders(&rings.iter().map(|ring| &ring.1).collect::<Vec<_>>());
    // By ring, the number of the polygon whose outer ring it is.
    let (mut polygons, mut outer_of) = (Vec::<Vec<Ring>>::new(), Vec::<Option<usize>>::new());
    for ((area, mut ring), holder) in rings.into_iter().zip(holders) {
        let hole_in = holder.and_then(|holder| outer_of[holder]);
        if (area < 0.0) != hole_in.is_some() {
            ring.reverse();
        }
        let start = ring.iter().position(|&at| starts.contains(&corner(at)));
        ring.rotate_left(start.unwrap_or(0));
        outer_of.push(hole_in.is_none().then_some(polygons.len()));
        match hole_in {
            Some(number) => polygons[number].push(ring),
            None => polygons.push(vec![ring]),
        }
    }
    polygons
}

/// For each ring, the last before it that it lies in.
fn holders(rings: &[&Ring]) -> Vec<Option<usize>> {
    let boxes: Vec<_> = rings.iter().map(|ring| Bounds::around(ring.iter().copied())).collect();
    let encoded = vec![OnceCell::new(); rings.len()];
    let holds = |outer: usize, inner: usize| {
        let area =
            || Polygon(encoded[outer].get_or_init(|| polygon::encode(&Vec::from_iter(ring_edges(rings[outer])))));
        boxes[outer].with(boxes[inner]) == boxes[outer] && rings[inner].iter().all(|&at| area().covers(at))
    };
    (0..rings.len()).map(|inner| (0..inner).rfind(|&outer| holds(outer, inner))).collect()
}
