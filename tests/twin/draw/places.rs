//! A job's sites and areas, and the spellings of each.

use std::f64::consts::TAU;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{chance, lines, pick};
use crate::formats::Format;
use crate::geometry::{Area, EARTH_RADIUS_M, Place, Point, Polygon, Ring, World, haversine_m};

/// Every radius that a job may use. No distance on the sphere is drawn close to one.
pub const RADII_M: [f64; 5] = [0.0, 50.0, 125.0, 250.0, 500.0];
const SITE_COUNT: usize = 20;
const AREA_COUNT: usize = 5;
const SPREAD_M: f64 = 400.0;
const POINT_TOLERANCE_M: f64 = 1e-4;
const AREA_TOLERANCE_M: f64 = 0.2;
const METRES_PER_DEGREE: f64 = EARTH_RADIUS_M * TAU / 360.0;

pub fn world(rng: &mut Rng, planar: bool, with_areas: bool) -> World {
    let mut world = World { planar, ..World::default() };
    if planar {
        // Whole metres are exact, so on this lattice pairs may sit right on a radius.
        let mut coordinate_m = || f64::from(rng.i32(-8..=8) * 25);
        world.sites = (0..SITE_COUNT).map(|_| Point { x: coordinate_m(), y: coordinate_m() }).collect();
        return world;
    }
    let origins = [(10.0, 50.0), (0.0, 0.0), (-70.6, -33.4), (25.0, 71.0), (180.0, -16.8), (-180.0, 65.0)];
    let polar = chance(rng, if with_areas { 12 } else { 30 });
    let (x, y) = if polar { (0.0, pick(rng, &[90.0, -90.0])) } else { pick(rng, &origins) };
    let origin = Point { x, y };
    if with_areas {
        world.areas = (0..AREA_COUNT).map(|_| area(rng, origin)).collect();
    }
    // The origin goes first: it may be a pole, or on the antimeridian itself.
    add_site_if_clear(&mut world, origin);
    while world.sites.len() < SITE_COUNT {
        add_site_if_clear(&mut world, scatter(rng, origin));
    }
    world
}

/// Refuses a site for which rounding could decide a radius, a boundary or which of two is nearer.
fn add_site_if_clear(world: &mut World, site: Point) {
    let are_apart = |a: f64, b: f64| (a == 0.0 && b == 0.0) || (a - b).abs() > AREA_TOLERANCE_M;
    let signed_m: Vec<_> = world.areas.iter().map(|area| area.signed_distance_m(site)).collect();
    let to_areas_m: Vec<_> = signed_m.iter().map(|metres| metres.max(0.0)).collect();
    let clear_of_areas = to_areas_m.iter().enumerate().all(|(area, &metres)| {
        RADII_M.iter().all(|&radius_m| are_apart(signed_m[area], radius_m))
            && to_areas_m[..area].iter().all(|&other_m| are_apart(metres, other_m))
            && world.site_to_area_m.iter().flatten().all(|&other_m| are_apart(metres, other_m))
    });

    let sites = [&world.sites[..], &[site]].concat();
    let mut distances_m = RADII_M.to_vec();
    for (index, a) in sites.iter().enumerate() {
        distances_m.extend(sites[..index].iter().map(|b| haversine_m(*a, *b)));
    }
    distances_m.sort_by(f64::total_cmp);
    if clear_of_areas && distances_m.windows(2).all(|pair| pair[1] - pair[0] > POINT_TOLERANCE_M) {
        world.sites.push(site);
        world.site_to_area_m.push(to_areas_m);
    }
}

pub fn scatter(rng: &mut Rng, origin: Point) -> Point {
    let (turn, distance_m) = (rng.f64(), SPREAD_M * rng.f64().sqrt());
    if origin.y.abs() == 90.0 {
        return rounded(360.0 * turn - 180.0, (90.0 - distance_m / METRES_PER_DEGREE).copysign(origin.y));
    }
    let point = step(origin, turn, distance_m);
    rounded((point.x + 180.0).rem_euclid(360.0) - 180.0, point.y)
}

/// Longitude is not wrapped.
pub fn step(from: Point, turn: f64, distance_m: f64) -> Point {
    let (north, east) = (turn * TAU).sin_cos();
    let degrees = distance_m / METRES_PER_DEGREE;
    rounded(from.x + east * degrees / from.y.to_radians().cos(), from.y + north * degrees)
}

/// Short decimals, which every parser reads to the same double.
pub fn rounded(x: f64, y: f64) -> Point {
    Point { x: (x * 1e7).round() / 1e7, y: (y * 1e7).round() / 1e7 }
}

fn area(rng: &mut Rng, origin: Point) -> Area {
    if origin.y.abs() < 90.0 && chance(rng, 85) {
        let centre = scatter(rng, origin);
        let mut polygons = vec![polygon(rng, centre, 280.0)];
        if chance(rng, 30) {
            // Far enough away that the two parts cannot overlap.
            let second_centre = step(centre, rng.f64(), 450.0);
            polygons.push(polygon(rng, second_centre, 150.0));
        }
        return Area::Polygons(polygons);
    }
    if origin.y.abs() == 90.0 && chance(rng, 70) {
        let reaches_m = [330.0, 150.0].into_iter().take(rng.usize(1..=2));
        return Area::Polygons(vec![reaches_m.map(|reach_m| ring_round_pole(rng, origin, reach_m)).collect()]);
    }
    Area::Circle { centre: scatter(rng, origin), radius_m: pick(rng, &[125.0, 250.0, 375.0]) }
}

fn polygon(rng: &mut Rng, centre: Point, reach_m: f64) -> Polygon {
    let mut rings = vec![ring(rng, centre, reach_m)];
    if rng.bool() {
        // No outer edge comes nearer the centre than 0.6 cos 36° of the reach.
        rings.push(ring(rng, centre, 0.47 * reach_m));
    }
    rings
}

/// A star around the centre: often concave, never crossing itself, wound either way.
fn ring(rng: &mut Rng, centre: Point, reach_m: f64) -> Ring {
    let (corners, first_turn, winding) = (rng.u32(5..9), rng.f64(), pick(rng, &[1.0, -1.0]));
    let turns = (0..corners).map(|corner| first_turn + winding * f64::from(corner) / f64::from(corners));
    let mut ring: Ring = turns.map(|turn| step(centre, turn, reach_m * (0.6 + 0.4 * rng.f64()))).collect();
    ring.push(ring[0]);
    ring
}

fn ring_round_pole(rng: &mut Rng, pole: Point, reach_m: f64) -> Ring {
    const CORNERS: u32 = 24;
    let (first_x, turn) = (360.0 * rng.f64() - 180.0, pick(rng, &[360.0, -360.0]));
    let corner = |corner: u32| {
        let from_pole = reach_m * (0.85 + 0.15 * rng.f64()) / METRES_PER_DEGREE;
        rounded(first_x + turn * f64::from(corner) / f64::from(CORNERS), (90.0 - from_pole).copysign(pole.y))
    };
    let mut ring: Ring = (0..CORNERS).map(corner).collect();
    ring.push(rounded(ring[0].x + turn, ring[0].y));
    ring
}

/// With its longitude from -180 to 180, or from 0 to 360.
pub fn wrapped(point: Point, least_x: f64) -> Point {
    rounded((point.x - least_x).rem_euclid(360.0) + least_x, point.y)
}

pub fn spell(rng: &mut Rng, world: &World, places: &[Place], format: Format) -> Value {
    let mut spell_one = |place: &Place| match *place {
        Place::Site(site) if world.planar => json!({"x": world.sites[site].x, "y": world.sites[site].y}),
        Place::Site(site) => {
            let spellings = match (format.is_csv(), places.len()) {
                (true, _) => 3,
                // In a list of places, a bare pair would make an array of arrays, which XML cannot hold.
                (false, 2..) => 6,
                (false, _) => 7,
            };
            let site = world.sites[site];
            let site = if site.x < 0.0 && chance(rng, 15) { wrapped(site, 0.0) } else { site };
            if chance(rng, 15) { spell_rarely(site, rng.u32(..3)) } else { spell_point(site, rng.u32(..spellings)) }
        }
        Place::Area(area) => spell_area(rng, &world.areas[area], format),
        Place::Line(line) => lines::spell(rng, world, &world.lines[line], format),
    };
    match places {
        [place] => spell_one(place),
        several => several.iter().map(spell_one).collect(),
    }
}

fn spell_point(Point { x, y }: Point, spelling: u32) -> Value {
    match spelling {
        0 => json!(format!("{y},{x}")),
        1 => json!(format!("{y} {x}")),
        2 => json!(format!("POINT({x} {y})")),
        3 => json!({"lat": y, "lon": x}),
        4 => json!({"Longitude": x.to_string(), "Latitude": y.to_string()}),
        5 => json!({"type": "Point", "coordinates": [x, y]}),
        _ => json!([x, y]),
    }
}

fn spell_rarely(Point { x, y }: Point, spelling: u32) -> Value {
    let hex = |side: f64| format!("{:016X}", side.to_bits());
    match spelling {
        0 => json!(format!("geo:{y},{x},12")),
        1 => json!(format!(
            "{}°{} {}°{}",
            y.abs(),
            if y < 0.0 { 'S' } else { 'N' },
            x.abs(),
            if x < 0.0 { 'W' } else { 'E' }
        )),
        _ => json!(format!("0020000001000010E6{}{}", hex(x), hex(y))),
    }
}

fn spell_area(rng: &mut Rng, area: &Area, format: Format) -> Value {
    let polygons = match area {
        Area::Circle { centre, radius_m } => return json!(format!("{},{} {}", centre.y, centre.x, radius_m / 1000.0)),
        Area::Polygons(polygons) => polygons,
    };
    let least_x = pick(rng, &[-180.0, -180.0, 0.0]);
    let wrap = |ring: &Ring| ring.iter().map(|&point| wrapped(point, least_x)).collect();
    let polygons: Vec<Polygon> = polygons.iter().map(|rings| rings.iter().map(wrap).collect()).collect();
    let list = |items: Vec<String>| format!("({})", items.join(", "));
    let wkt_ring = |ring: &Ring| list(ring.iter().map(|point| format!("{} {}", point.x, point.y)).collect());
    let wkt = |polygon: &Polygon| list(polygon.iter().map(wkt_ring).collect());
    let json_ring = |ring: &Ring| ring.iter().map(|point| json!([point.x, point.y])).collect::<Value>();
    let coordinates = |polygon: &Polygon| polygon.iter().map(json_ring).collect::<Value>();
    let geojson = !format.is_text_only() && rng.bool();
    match &polygons[..] {
        [one] if geojson => json!({"type": "Polygon", "coordinates": coordinates(one)}),
        [one] if one.len() == 1 && rng.bool() => {
            json!(one[0].iter().map(|point| format!("{},{}", point.y, point.x)).collect::<Vec<_>>().join(" "))
        }
        [one] => json!(format!("POLYGON {}", wkt(one))),
        all if geojson => {
            json!({"type": "MultiPolygon", "coordinates": all.iter().map(coordinates).collect::<Value>()})
        }
        all => json!(format!("MULTIPOLYGON {}", list(all.iter().map(wkt).collect()))),
    }
}
