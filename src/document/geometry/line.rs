//! One or more lines, with a tree of boxes over their edges, so that a place meets only the edges near it.
//!
//! Words: the number of positions, the positions (2 each), then the tree's nodes (5 each). A position that is no
//! number stands between two parts. A node is a box, and for a leaf the range of its positions, a *run*. A node over `n`
//! leaves is followed by the tree of the first `n / 2`, and then by that of the rest.

use super::edge::Edge;
use super::polygon::Polygon;
use super::{Bounds, Point, Space, float};
use crate::document::word;

const RUN_EDGES: usize = 8;
const POSITION_BYTES: usize = 16;
const NODE_BYTES: usize = 40;
/// What counts as touching a line may be this far from it.
const TOUCH_M: f64 = 1e-6;

struct Leaf {
    bounds: Bounds,
    first: usize,
    end: usize,
}

pub(super) fn encode(parts: &[Vec<[f64; 2]>]) -> Vec<u8> {
    let (mut positions, mut leaves) = (Vec::new(), Vec::new());
    for part in parts {
        positions.extend((!positions.is_empty()).then_some([f64::NAN; 2]));
        for first in (0..part.len() - 1).step_by(RUN_EDGES) {
            let end = part.len().min(first + RUN_EDGES + 1);
            let bounds = Bounds::around(part[first..end].iter().copied());
            leaves.push(Leaf { bounds, first: positions.len() + first, end: positions.len() + end });
        }
        positions.extend(part);
    }
    let mut words = vec![positions.len() as u64];
    words.extend(positions.as_flattened().iter().map(|side| side.to_bits()));
    encode_tree(&mut leaves, &mut words);
    words.into_iter().flat_map(u64::to_le_bytes).collect()
}

/// Leaves are split by where they are, since a network's parts come in any order.
fn encode_tree(leaves: &mut [Leaf], words: &mut Vec<u64>) {
    let Bounds { low, high } = leaves.iter().fold(Bounds::EMPTY, |bounds, leaf| bounds.with(leaf.bounds));
    words.extend([low[0], low[1], high[0], high[1]].map(f64::to_bits));
    if let [leaf] = leaves {
        return words.push(leaf.first as u64 | (leaf.end as u64) << 32);
    }
    words.push(0);
    let (axis, half) = (usize::from(high[1] - low[1] > high[0] - low[0]), leaves.len() / 2);
    let centre = |leaf: &Leaf| leaf.bounds.low[axis].midpoint(leaf.bounds.high[axis]);
    leaves.select_nth_unstable_by(half, |a, b| centre(a).total_cmp(&centre(b)));
    let (first, rest) = leaves.split_at_mut(half);
    encode_tree(first, words);
    encode_tree(rest, words);
}

/// Positions that follow each other.
#[derive(Clone, Copy)]
struct Run<'a>(&'a [[u8; POSITION_BYTES]]);

impl<'a> Run<'a> {
    fn positions(self) -> impl Iterator<Item = [f64; 2]> + 'a {
        self.0.iter().map(|at| [float(at, 0), float(at, 1)])
    }

    fn edges(self) -> impl Iterator<Item = Edge> + 'a {
        self.positions().zip(self.positions().skip(1)).map(|(from, to)| Edge { from, to })
    }
}

/// A node, and all those below it.
#[derive(Clone, Copy)]
struct Tree<'a>(&'a [[u8; NODE_BYTES]]);

impl Tree<'_> {
    fn bounds(self) -> Bounds {
        let node = &self.0[0];
        Bounds { low: [float(node, 0), float(node, 1)], high: [float(node, 2), float(node, 3)] }
    }

    /// `None` for a leaf.
    fn branches(self) -> Option<[Self; 2]> {
        let first_nodes = (self.0.len().div_ceil(2) / 2 * 2).checked_sub(1)?;
        let (first, rest) = self.0[1..].split_at(first_nodes);
        Some([Tree(first), Tree(rest)])
    }
}

/// Where a search starts: further off than anything that is at most `limit_m` away.
fn beyond_m(limit_m: f64) -> f64 {
    limit_m.mul_add(1.0 + 1e-9, TOUCH_M)
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Line<'a>(pub &'a [u8]);

impl<'a> Line<'a> {
    fn contents(self) -> (Run<'a>, Tree<'a>) {
        let (positions, nodes) = self.0[8..].split_at(word(self.0, 0) as usize * POSITION_BYTES);
        (Run(positions.as_chunks().0), Tree(nodes.as_chunks().0))
    }

    fn bounds(self) -> Bounds {
        self.contents().1.bounds()
    }

    fn runs(self) -> impl Iterator<Item = Run<'a>> {
        self.contents().0.0.split(|at| float(at, 0).is_nan()).map(Run)
    }

    pub fn parts(self) -> impl Iterator<Item = Vec<[f64; 2]>> {
        self.runs().map(|run| run.positions().collect())
    }

    pub fn edges(self) -> impl Iterator<Item = Edge> + 'a {
        self.runs().flat_map(Run::edges)
    }

    /// The middle of the middle edge, or of the one after a gap there.
    pub fn middle(self) -> Option<[f64; 2]> {
        let Run(all) = self.contents().0;
        Run(&all[(all.len() - 1) / 2..]).edges().map(|edge| edge.along(0.5)).find(|at| !at[0].is_nan())
    }

    /// Shows `approach` the runs that `gap_m` does not put beyond `least_m`, the nearer first, so that it can lower that.
    fn search(self, least_m: &mut f64, gap_m: impl Fn(Bounds) -> f64, mut approach: impl FnMut(Run, &mut f64)) {
        let (Run(positions), root) = self.contents();
        let mut waiting = smallvec::SmallVec::<[(f64, Tree); 32]>::from_elem((gap_m(root.bounds()), root), 1);
        while let Some((its_gap_m, tree)) = waiting.pop().filter(|_| *least_m > 0.0) {
            if its_gap_m > *least_m {
                continue;
            }
            if let Some(branches) = tree.branches() {
                let [a, b] = branches.map(|branch| (gap_m(branch.bounds()), branch));
                waiting.extend(if a.0 <= b.0 { [b, a] } else { [a, b] });
            } else {
                let range = word(&tree.0[0], 32);
                approach(Run(&positions[range as u32 as usize..(range >> 32) as usize]), least_m);
            }
        }
    }

    /// The distance if it is at most `limit_m`; otherwise something greater than that. So are those below.
    pub fn distance_m(self, point: Point, space: Space, limit_m: f64) -> f64 {
        let mut least_m = beyond_m(limit_m);
        let approach = |run: Run, least_m: &mut f64| {
            // The positions give a close bound first, which spares most edges the search.
            let distances_m = run.positions().map(|[x, y]| space.distance_m(point, space.known_point(x, y)));
            *least_m = distances_m.fold(*least_m, f64::min);
            run.edges().for_each(|edge| edge.approach_or_touch(point, space, least_m));
        };
        self.search(&mut least_m, |bounds| space.least_distance_m(point, bounds), approach);
        least_m
    }

    fn approach_edge(self, other: Edge, space: Space, least_m: &mut f64) {
        let approach =
            |run: Run, least_m: &mut f64| run.edges().for_each(|edge| edge.approach_edge(other, space, least_m));
        self.search(least_m, |bounds| space.least_gap_m(other.bounds(), bounds), approach);
    }

    pub fn distance_to_line_m(self, other: Line, space: Space, limit_m: f64) -> f64 {
        let [short, long] = if self.0.len() <= other.0.len() { [self, other] } else { [other, self] };
        let mut least_m = beyond_m(limit_m);
        let approach =
            |run: Run, least_m: &mut f64| run.edges().for_each(|edge| long.approach_edge(edge, space, least_m));
        short.search(&mut least_m, |bounds| space.least_gap_m(long.bounds(), bounds), approach);
        least_m
    }

    pub fn distance_to_polygon_m(self, polygon: Polygon, space: Space, limit_m: f64) -> f64 {
        let mut least_m = beyond_m(limit_m);
        // A run that crosses no edge is wholly inside or outside, so its first position tells which.
        let approach = |run: Run, least_m: &mut f64| {
            let Some(first) = run.positions().next().map(|[x, y]| space.known_point(x, y)) else { return };
            if polygon.contains(first, space) {
                *least_m = 0.0;
                return;
            }
            let mut reach = Bounds::EMPTY;
            space.grow(Bounds::around(run.positions()), *least_m, &mut |bounds| reach = reach.with(bounds));
            let nearby = || polygon.edges(reach.low[1], reach.high[1]).filter(|edge| edge.bounds().meets(reach));
            // The corners give a close bound first, which spares most edges the search.
            let distances_m =
                nearby().map(|Edge { from: [x, y], .. }| space.distance_m(first, space.known_point(x, y)));
            *least_m = distances_m.fold(*least_m, f64::min);
            nearby().for_each(|its| run.edges().for_each(|edge| edge.approach_edge(its, space, least_m)));
        };
        self.search(&mut least_m, |bounds| space.least_gap_m(polygon.bounds(), bounds), approach);
        least_m
    }

    /// Calls `visit` with a chain of boxes that covers everything within `margin_m` of it. One box around a long road
    /// would be mostly empty, and an index would offer the road for all that is in it.
    pub fn cover(self, space: Space, margin_m: f64, visit: &mut impl FnMut(Bounds)) {
        let (length, edges) =
            self.edges().fold((0.0, 0.0), |(length, edges), edge| (length + edge.bounds().size(), edges + 1.0));
        // One box for a street, 10 for 10 km and 100 for 1,000 km; more if its own edges dwarf that in memory.
        let by_length = (length * space.unit_m() / 100.0).sqrt().min(128.0);
        let size = (length / by_length.max(edges / 32.0).clamp(1.0, 1024.0).floor()).max(margin_m / space.unit_m());
        let mut close = |bounds| space.grow(bounds, margin_m + TOUCH_M, visit);
        let mut open = Bounds::EMPTY;
        for edge in self.edges() {
            let steps = ((edge.bounds().size() / size).ceil() as usize).max(1);
            let at = |step: usize| if step == steps { edge.to } else { edge.along(step as f64 / steps as f64) };
            for piece in (0..steps).map(|step| Bounds::around([at(step), at(step + 1)])) {
                if open != Bounds::EMPTY && open.with(piece).size() > size * (1.0 + 1e-9) {
                    close(std::mem::replace(&mut open, Bounds::EMPTY));
                }
                open = open.with(piece);
            }
        }
        close(open);
    }
}

#[cfg(test)]
mod tests {
    use super::super::antimeridian::{edges_on_map, parts_on_map};
    use super::super::polygon;
    use super::*;

    fn walk(random: &mut fastrand::Rng, [x, y]: [f64; 2], stride: f64, count: usize) -> Vec<[f64; 2]> {
        let mut step = |at: f64, strides: f64| at + (random.f64() - 0.5) * stride * strides;
        let mut at = [step(x, 12.0), step(y, 12.0)];
        let mut next = |_| {
            at = [(step(at[0], 2.0) + 540.0) % 360.0 - 180.0, step(at[1], 2.0).clamp(-90.0, 90.0)];
            at
        };
        (0..count).map(&mut next).collect()
    }

    #[test]
    fn the_tree_and_the_boxes_agree_with_every_edge_in_turn() {
        let (mut random, mut touching) = (fastrand::Rng::with_seed(5), 0);
        for round in 0..240 {
            let origin = [[10.0, 50.0], [180.0, -17.0], [30.0, 90.0], [0.0, 0.0]][round % 4];
            let space = if round % 4 == 3 { Space::Plane } else { Space::Globe };
            let stride = 10f64.powi(random.i32(-4..1));
            let mut lines = |count: usize| {
                let walks = (0..count).map(|part| walk(&mut random, origin, stride, 2 + (round + 7 * part) % 20));
                encode(&walks.flat_map(|line| parts_on_map(&line)).collect::<Vec<_>>())
            };
            let (network, road) = (lines(1 + round % 5), lines(1));
            let area = polygon::encode(&edges_on_map(&[walk(&mut random, origin, 3.0 * stride, 3)]));
            let (network, road, area) = (Line(&network), Line(&road), Polygon(&area));
            let to_edges_m = |others: Vec<Edge>| {
                let mut least_m = f64::INFINITY;
                for edge in network.edges() {
                    others.iter().for_each(|&other| edge.approach_edge(other, space, &mut least_m));
                }
                least_m
            };
            let at = walk(&mut random, origin, stride, 1)[0];
            let point = space.known_point(at[0], at[1]);
            let is_in_area =
                network.edges().any(|Edge { from: [x, y], .. }| area.contains(space.known_point(x, y), space));
            let check = |expected_m: f64, distance_m: &dyn Fn(f64) -> f64| {
                for limit_m in [f64::INFINITY, expected_m * 1.01] {
                    assert!((distance_m(limit_m) - expected_m).abs() <= 1e-6 * expected_m, "round {round}");
                }
                assert!(distance_m(expected_m * 0.99) > expected_m * 0.99 || expected_m == 0.0, "round {round}");
                usize::from(expected_m == 0.0)
            };
            let to_point_m = to_edges_m(vec![Edge { from: at, to: at }]);
            let to_area_m = if is_in_area { 0.0 } else { to_edges_m(area.all_edges().collect()) };
            touching += check(to_point_m, &|limit_m| network.distance_m(point, space, limit_m))
                + check(to_edges_m(road.edges().collect()), &|limit_m| {
                    network.distance_to_line_m(road, space, limit_m)
                })
                + check(to_area_m, &|limit_m| network.distance_to_polygon_m(area, space, limit_m));
            let mut is_covered = false;
            network.cover(space, to_point_m, &mut |bounds| is_covered |= bounds.meets(Bounds::at(point)));
            assert!(is_covered, "round {round}");
        }
        assert!((50..400).contains(&touching), "{touching}");
    }

    #[test]
    fn a_point_meets_few_edges_of_a_long_line() {
        let wave = |step: u32| {
            [f64::from(step) * 1e-4, 50.0 + f64::from(step) * 5e-5 + (f64::from(step) / 50.0).sin() / 100.0]
        };
        let bytes = encode(&[(0..100_000).map(wave).collect()]);
        for (step, offset) in [(10, 0.0), (40_000, 0.001), (77_777, -0.02)] {
            let point = Space::Globe.known_point(wave(step)[0], wave(step)[1] + offset);
            let (mut least_m, mut met) = (f64::INFINITY, 0);
            let approach = |run: Run, least_m: &mut f64| {
                met += run.0.len();
                run.edges().for_each(|edge| edge.approach(point, Space::Globe, least_m));
            };
            Line(&bytes).search(&mut least_m, |bounds| Space::Globe.least_distance_m(point, bounds), approach);
            assert!(met < 200 && least_m < 2300.0, "{met} positions, {least_m} m");
        }
    }

    #[test]
    fn a_long_roads_boxes_fill_little_of_the_one_around_it() {
        for road in [[[0.0, 40.0], [10.0, 50.0]], [[175.0, 40.0], [-175.0, 50.0]]] {
            let (bytes, mut area) = (encode(&parts_on_map(&road)), 0.0);
            Line(&bytes)
                .cover(Space::Globe, 0.0, &mut |Bounds { low, high }| area += (high[0] - low[0]) * (high[1] - low[1]));
            assert!(area < 1.0, "{area} of 100 square degrees");
        }
    }
}
