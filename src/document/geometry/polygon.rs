//! A polygon with its edges sorted into horizontal slabs, so that a point meets only the edges beside it.
//!
//! Words: the box (4), the number of slabs, slabs per unit of `y`, where each slab's edges start (one more
//! than the slabs), then the edges (4 each). An edge is in every slab that it touches. A [`raster`] may follow, and then
//! each slab's edges are in order of their eastern end, the furthest first.

use super::edge::{Edge, ON_EDGE};
use super::space::SLACK;
use super::{Bounds, Point, Space, float, raster};
use crate::document::word;

const STARTS_AT: usize = 6;

#[inline(always)]
fn slab_of(y: f64, south: f64, slabs_per_y: f64, slabs: usize) -> usize {
    (((y - south) * slabs_per_y) as usize).min(slabs - 1)
}

pub(super) fn ring_edges(ring: &[[f64; 2]]) -> impl Iterator<Item = Edge> {
    ring.iter().zip(ring.iter().cycle().skip(1)).map(|(&from, &to)| Edge { from, to })
}

pub(super) fn encode(edges: &[Edge]) -> Vec<u8> {
    let bounds = edges.iter().fold(Bounds::EMPTY, |bounds, edge| bounds.with(edge.bounds()));
    let (south, height) = (bounds.low[1], (bounds.high[1] - bounds.low[1]).max(SLACK));
    let touched = |edge: &Edge, slabs: usize| {
        let [low, high] = [edge.bounds().low[1] - ON_EDGE, edge.bounds().high[1] + ON_EDGE];
        slab_of(low, south, slabs as f64 / height, slabs)..slab_of(high, south, slabs as f64 / height, slabs) + 1
    };
    // Long edges are in many slabs; fewer slabs keep the whole within three copies.
    let mut slabs = edges.len() / 3 + 1;
    while slabs > 1 && edges.iter().map(|edge| touched(edge, slabs).len()).sum::<usize>() > 3 * edges.len() {
        slabs /= 2;
    }
    let mut placed: Vec<(usize, Edge)> =
        edges.iter().flat_map(|edge| touched(edge, slabs).map(|slab| (slab, *edge))).collect();
    placed.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| b.1.east().total_cmp(&a.1.east())));
    let mut words: Vec<u64> = [bounds.low, bounds.high].as_flattened().iter().map(|side| side.to_bits()).collect();
    words.extend([slabs as u64, (slabs as f64 / height).to_bits()]);
    words.extend((0..=slabs).map(|slab| placed.partition_point(|entry| entry.0 < slab) as u64));
    words.extend(
        placed.iter().flat_map(|(_, edge)| [edge.from[0], edge.from[1], edge.to[0], edge.to[1]].map(f64::to_bits)),
    );
    words.extend(raster::encode(edges.iter().map(|edge| [edge.from, edge.to]), bounds));
    words.into_iter().flat_map(u64::to_le_bytes).collect()
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Polygon<'a>(pub &'a [u8]);

impl<'a> Polygon<'a> {
    #[inline]
    pub fn bounds(self) -> Bounds {
        Bounds { low: [float(self.0, 0), float(self.0, 1)], high: [float(self.0, 2), float(self.0, 3)] }
    }

    /// Its box; or if it lies across the antimeridian, one for each side, so that an index is not given the whole band.
    #[inline]
    pub fn boxes(self, space: Space) -> impl Iterator<Item = Bounds> {
        let bounds = self.bounds();
        let is_across = space == Space::Globe && bounds.low[0] <= -180.0 && bounds.high[0] >= 180.0;
        let sides = is_across.then(|| self.hemispheres()).flatten();
        sides.unwrap_or([bounds, Bounds::EMPTY]).into_iter().filter(|bounds| *bounds != Bounds::EMPTY)
    }

    /// The boxes of its western and eastern parts. `None` if it meets the prime meridian.
    fn hemispheres(self) -> Option<[Bounds; 2]> {
        self.all_edges().try_fold([Bounds::EMPTY; 2], |mut sides, edge| {
            let side = &mut sides[usize::from(edge.from[0] > 0.0)];
            *side = side.with(edge.bounds());
            (edge.from[0] * edge.to[0] > 0.0).then_some(sides)
        })
    }

    /// The edges that reach into these `y`, and a few more; one that is in several slabs comes again.
    #[inline]
    pub fn edges(self, low_y: f64, high_y: f64) -> impl Iterator<Item = Edge> + 'a {
        self.edges_of(self.slab(low_y), self.slab(high_y))
    }

    #[inline(always)]
    fn slab(self, y: f64) -> usize {
        slab_of(y, float(self.0, 1), float(self.0, 5), word(self.0, 32) as usize)
    }

    #[inline]
    fn edges_of(self, first_slab: usize, last_slab: usize) -> impl Iterator<Item = Edge> + 'a {
        let slabs = word(self.0, 32) as usize;
        let [first, end] = [first_slab, last_slab + 1].map(|slab| word(self.0, (STARTS_AT + slab) * 8) as usize);
        let edges = self.0[(STARTS_AT + slabs + 1) * 8..].as_chunks::<32>().0;
        edges[first..end]
            .iter()
            .map(|edge| Edge { from: [float(edge, 0), float(edge, 1)], to: [float(edge, 2), float(edge, 3)] })
    }

    /// Empty if it has none.
    #[inline(always)]
    fn raster(self) -> &'a [u8] {
        let slabs = word(self.0, 32) as usize;
        let edges = word(self.0, (STARTS_AT + slabs) * 8) as usize;
        &self.0[(STARTS_AT + slabs + 1 + 4 * edges) * 8..]
    }

    pub fn all_edges(self) -> impl Iterator<Item = Edge> + 'a {
        self.edges(f64::NEG_INFINITY, f64::INFINITY)
    }

    /// Each edge once, from the lowest slab that has it.
    pub fn distinct_edges(self) -> impl Iterator<Item = Edge> + 'a {
        (0..word(self.0, 32) as usize).flat_map(move |slab| {
            self.edges_of(slab, slab).filter(move |edge| self.slab(edge.bounds().low[1] - ON_EDGE) == slab)
        })
    }

    #[inline]
    pub fn contains(self, point: Point, space: Space) -> bool {
        let on_globe = space == Space::Globe;
        self.covers([point.x, point.y])
            || (on_globe && point.x.abs() == 180.0 && self.covers([-point.x, point.y]))
            || (on_globe && point.y.abs() == 90.0 && [self.bounds().low[1], self.bounds().high[1]].contains(&point.y))
    }

    #[inline]
    pub fn covers(self, at: [f64; 2]) -> bool {
        let around = Bounds { low: at.map(|side| side - ON_EDGE), high: at.map(|side| side + ON_EDGE) };
        if !self.bounds().meets(around) {
            return false;
        }
        let (raster, low) = (self.raster(), self.bounds().low);
        if let Some(is_covered) = raster::covers(raster, [at[0] - low[0], at[1] - low[1]]) {
            return is_covered;
        }
        // Only the edges to the east count.
        let (mut inside, west) = (false, if raster.is_empty() { f64::NEG_INFINITY } else { around.low[0] });
        for edge in self.edges(at[1], at[1]).take_while(|edge| edge.east() >= west) {
            let side = edge.side(at);
            let size = (edge.to[0] - edge.from[0]).abs() + (edge.to[1] - edge.from[1]).abs();
            if side.abs() <= ON_EDGE * size && edge.bounds().meets(around) {
                return true;
            }
            let rising = edge.to[1] > at[1];
            inside ^= ((edge.from[1] > at[1]) != rising) & ((side > 0.0) == rising);
        }
        inside
    }

    /// The distance if it is at most `limit_m`; otherwise something greater than that.
    pub fn distance_m(self, point: Point, space: Space, limit_m: f64) -> f64 {
        let mut least_m = limit_m.mul_add(1.0 + 1e-9, SLACK);
        if space.least_distance_m(point, self.bounds()) > least_m {
            return f64::INFINITY;
        }
        if self.contains(point, space) {
            return 0.0;
        }
        let mut reach = Bounds::EMPTY;
        space.grow(Bounds::at(point), least_m, &mut |bounds| reach = reach.with(bounds));
        let nearby = || self.edges(reach.low[1], reach.high[1]).filter(|edge| edge.bounds().meets(reach));
        // The corners give a close bound first, which spares most edges the search.
        least_m = nearby().fold(least_m, |least_m, edge| {
            least_m.min(space.distance_m(point, space.known_point(edge.from[0], edge.from[1])))
        });
        nearby().for_each(|edge| edge.approach(point, space, &mut least_m));
        least_m
    }

    pub fn distance_to_polygon_m(self, other: Polygon, space: Space, limit_m: f64) -> f64 {
        let crossed =
            |edge: Edge| other.edges(edge.bounds().low[1], edge.bounds().high[1]).any(|its| edge.crosses(its));
        if self.bounds().meets(other.bounds()) && self.all_edges().any(crossed) {
            return 0.0;
        }
        let corners =
            self.all_edges().map(|edge| (edge.from, other)).chain(other.all_edges().map(|edge| (edge.from, self)));
        corners.fold(f64::INFINITY, |least_m, ([x, y], polygon)| match least_m {
            0.0 => 0.0,
            _ => least_m.min(polygon.distance_m(space.known_point(x, y), space, limit_m.min(least_m))),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::antimeridian::edges_on_map;
    use super::*;

    #[test]
    fn a_raster_changes_no_answer() {
        let (mut random, mut by_raster) = (fastrand::Rng::with_seed(1), 0);
        for round in 0..300 {
            let (count, size) = (random.usize(32..90), 10f64.powi(random.i32(-4..2)));
            let [x, y] = [[10.0, 50.0], [180.0, 0.0], [0.0, 0.0]][round % 3];
            // On a lattice, corners and points fall on the cells' own edges.
            let snap = |at: f64| if round % 2 == 0 { (at / size * 8.0).round() * size / 8.0 } else { at };
            let corner = |number: usize| {
                let (turn, radius) = (number as f64 / count as f64, size * (0.5 + random.f64() / 2.0));
                let (sine, cosine) = (turn * std::f64::consts::TAU).sin_cos();
                let around_a_pole = [360.0 * turn - 180.0, 70.0 + radius];
                if round % 10 == 9 { around_a_pole } else { [x + snap(radius * cosine), y + snap(radius * sine)] }
            };
            let edges = edges_on_map(&[(0..count).map(corner).collect()]);
            let bytes = encode(&edges);
            let (quick, Bounds { low, high }) = (Polygon(&bytes), Polygon(&bytes).bounds());
            let plain = Polygon(&bytes[..bytes.len() - quick.raster().len()]);
            for _ in 0..300 {
                let mut share = || if random.bool() { random.f64() } else { f64::from(random.u8(..=64)) / 64.0 };
                let anywhere = [0, 1].map(|axis| low[axis] + (high[axis] - low[axis]) * share());
                let on_an_edge = edges[random.usize(..edges.len())].along(f64::from(random.u8(..5)) / 4.0);
                for at in [anywhere, on_an_edge, [anywhere[0], on_an_edge[1]]] {
                    assert_eq!(quick.covers(at), plain.covers(at), "{at:?} in {edges:?}");
                    by_raster +=
                        usize::from(raster::covers(quick.raster(), [at[0] - low[0], at[1] - low[1]]).is_some());
                }
            }
        }
        assert!(by_raster > 80_000, "{by_raster}");
    }
}
