//! Distances to lines. A job's places are close together, so they are drawn on a flat chart around its first site, with
//! every edge in pieces too short to bend.

use crate::geometry::{Area, Point, World, haversine_m};

pub struct Line {
    /// Longitudes are not wrapped, so they run on past ±180.
    pub parts: Vec<Vec<Point>>,
    pub to_sites_m: Vec<f64>,
    pub to_areas_m: Vec<f64>,
    pub to_earlier_lines_m: Vec<f64>,
}

type Piece = [Point; 2];

impl Line {
    pub fn measured(parts: Vec<Vec<Point>>, world: &World) -> Self {
        let own = pieces(world, &parts);
        let to_paths_m = |paths: &[Vec<Point>]| {
            let others = pieces(world, paths);
            let distances_m = own.iter().flat_map(|&a| others.iter().map(move |&b| between_pieces_m(a, b)));
            Some(distances_m.fold(f64::INFINITY, f64::min)).filter(|&metres| metres > 1e-6).unwrap_or(0.0)
        };
        let to_area_m = |area: &Area| match area {
            Area::Circle { centre, radius_m } => (to_paths_m(&[vec![*centre; 2]]) - radius_m).max(0.0),
            _ if parts.iter().any(|part| area.signed_distance_m(part[0]) < 0.0) => 0.0,
            Area::Polygons(polygons) => to_paths_m(&polygons.concat()),
        };
        Self {
            to_sites_m: world.sites.iter().map(|&site| to_paths_m(&[vec![site; 2]])).collect(),
            to_areas_m: world.areas.iter().map(to_area_m).collect(),
            to_earlier_lines_m: world.lines.iter().map(|line| to_paths_m(&line.parts)).collect(),
            parts,
        }
    }
}

/// In metres, by distance and bearing from the first site.
fn on_chart(world: &World, point: Point) -> Point {
    if world.planar {
        return point;
    }
    let centre = world.sites[0];
    let [from, to, turn] = [centre.y, point.y, point.x - centre.x].map(f64::to_radians);
    let bearing = (turn.sin() * to.cos()).atan2(from.cos() * to.sin() - from.sin() * to.cos() * turn.cos());
    Point { x: haversine_m(centre, point) * bearing.sin(), y: haversine_m(centre, point) * bearing.cos() }
}

fn pieces(world: &World, paths: &[Vec<Point>]) -> Vec<Piece> {
    let of_edge = |edge: &[Point]| {
        let (a, b) = (edge[0], edge[1]);
        let count = if world.planar || a == b { 1 } else { 3 + (2.0 * (b.x - a.x).abs()) as u32 };
        let at = move |step: u32| on_chart(world, between(a, b, f64::from(step) / f64::from(count)));
        (0..count).map(move |step| [at(step), at(step + 1)])
    };
    paths.iter().flat_map(|path| path.windows(2)).flat_map(of_edge).collect()
}

fn between(a: Point, b: Point, share: f64) -> Point {
    Point { x: a.x + share * (b.x - a.x), y: a.y + share * (b.y - a.y) }
}

fn to_piece_m(point: Point, [a, b]: Piece) -> f64 {
    let share = ((point.x - a.x) * (b.x - a.x) + (point.y - a.y) * (b.y - a.y)) / (b.x - a.x).hypot(b.y - a.y).powi(2);
    let foot = if a == b { a } else { between(a, b, share.clamp(0.0, 1.0)) };
    (point.x - foot.x).hypot(point.y - foot.y)
}

fn between_pieces_m([a, b]: Piece, [c, d]: Piece) -> f64 {
    // Where the two would meet if they went on, as a share of each. Parallel ones have no such share.
    let slant = (b.x - a.x) * (d.y - c.y) - (b.y - a.y) * (d.x - c.x);
    let shares = [[c, d], [a, b]].map(|[p, q]| ((c.x - a.x) * (q.y - p.y) - (c.y - a.y) * (q.x - p.x)) / slant);
    if slant.abs() > 1e-6 && shares.iter().all(|share| (0.0..=1.0).contains(share)) {
        return 0.0;
    }
    to_piece_m(a, [c, d]).min(to_piece_m(b, [c, d])).min(to_piece_m(c, [a, b])).min(to_piece_m(d, [a, b]))
}

#[test]
fn a_line_is_measured_to_its_nearest_part() {
    let path = |points: &[(f64, f64)]| vec![points.iter().map(|&(x, y)| Point { x, y }).collect::<Vec<_>>()];
    let mut world = World { sites: path(&[(-180.0, 0.001), (-179.997, 0.0)]).concat(), ..World::default() };
    world.lines.push(Line::measured(path(&[(179.999, 0.0), (180.001, 0.0)]), &world));
    let crossing = Line::measured(path(&[(180.0005, -0.001), (180.0005, 0.001)]), &world);
    // A thousandth of a degree on the equator is 111 m.
    assert_eq!(world.lines[0].to_sites_m.iter().map(|metres| metres.round()).collect::<Vec<_>>(), [111.0, 222.0]);
    assert_eq!(crossing.to_earlier_lines_m, [0.0]);
}
