//! A job's lines, and their spellings.

use fastrand::Rng;
use serde_json::{Value, json};

use super::places::{RADII_M, rounded, scatter, step, wrapped};
use super::{chance, pick};
use crate::formats::Format;
use crate::geometry::{Place, Point, World};
use crate::lines::Line;

const LINE_COUNT: usize = 4;
const TOLERANCE_M: f64 = 0.02;

/// Refuses a line for which rounding could decide a radius or, if the job `ranks` places, which of two is nearer.
pub fn add(rng: &mut Rng, world: &mut World, ranks: bool) {
    let mut taken_m = RADII_M.to_vec();
    if ranks {
        let sites = || (0..world.sites.len()).map(Place::Site);
        taken_m.extend(sites().flat_map(|a| sites().map(move |b| (a, b))).map(|(a, b)| world.distance_m(a, b)));
        taken_m.extend(world.site_to_area_m.concat());
    }
    while world.lines.len() < LINE_COUNT {
        let parts = (0..pick(rng, &[1, 1, 2])).map(|_| part(rng, world, ranks)).collect();
        let (line, mut with_it_m) = (Line::measured(parts, world), taken_m.clone());
        // Two sites on a floor plan may be one point, and then tie exactly.
        let is_new = |site: usize| !world.sites[..site].contains(&world.sites[site]);
        let to_sites_m = line.to_sites_m.iter().enumerate().filter(|entry| is_new(entry.0)).map(|entry| entry.1);
        let distances_m = to_sites_m.chain(&line.to_areas_m).chain(&line.to_earlier_lines_m);
        let is_clear = distances_m.copied().filter(|&metres| metres != 0.0).all(|metres| {
            let is_apart = with_it_m.iter().all(|other_m| (metres - other_m).abs() > TOLERANCE_M);
            with_it_m.extend(ranks.then_some(metres));
            is_apart
        });
        if is_clear {
            taken_m = with_it_m;
            world.lines.push(line);
        }
    }
}

/// Many start at a site, which is then on the line. Such a line would often tie with the site for the nearest.
fn part(rng: &mut Rng, world: &World, ranks: bool) -> Vec<Point> {
    let origin = world.sites[0];
    let start = match () {
        () if !ranks && chance(rng, 60) => pick(rng, &world.sites),
        () if world.planar => rounded(400.0 * rng.f64() - 200.0, 400.0 * rng.f64() - 200.0),
        () => scatter(rng, origin),
    };
    let (count, stride_m) = pick(rng, &[(2, 300.0), (4, 200.0), (12, 60.0)]);
    let mut points = vec![start];
    for last in 0..count - 1 {
        let from: Point = points[last];
        let mut stride = || stride_m * (rng.f64() - 0.5);
        points.push(match () {
            () if world.planar && ranks => rounded(from.x + stride(), from.y + stride()),
            // Along the lattice, a line passes through sites between its own positions.
            () if world.planar => {
                rounded(from.x + (stride() / 25.0).round() * 25.0, from.y + (stride() / 25.0).round() * 25.0)
            }
            () if origin.y.abs() == 90.0 => rounded(
                from.x + stride() / 4.0,
                (90.0 - (90.0 - from.y.abs() + stride() / 1e5).abs()).copysign(origin.y),
            ),
            () => step(from, rng.f64(), stride_m),
        });
    }
    points
}

pub fn spell(rng: &mut Rng, world: &World, line: &Line, format: Format) -> Value {
    let least_x = pick(rng, &[-180.0, -180.0, 0.0]);
    let position = |&point: &Point| if world.planar { point } else { wrapped(point, least_x) };
    let parts: Vec<Vec<Point>> = line.parts.iter().map(|part| part.iter().map(position).collect()).collect();
    let json = |part: &Vec<Point>| part.iter().map(|point| json!([point.x, point.y])).collect::<Value>();
    let wkt = |part: &Vec<Point>| part.iter().map(|at| format!("{} {}", at.x, at.y)).collect::<Vec<_>>().join(", ");
    let wkb = |part: &Vec<Point>| {
        let positions = part.iter().map(|at| format!("{:016X}{:016X}", at.x.to_bits(), at.y.to_bits()));
        format!("0000000002{:08X}{}", part.len(), positions.collect::<String>())
    };
    match (rng.u32(..if format.is_text_only() { 2 } else { 4 }), &parts[..]) {
        (0, [one]) => json!(format!("LINESTRING ({})", wkt(one))),
        (0, all) => json!(format!("MULTILINESTRING (({}))", all.iter().map(wkt).collect::<Vec<_>>().join("), ("))),
        (1, all) => json!(format!("0000000005{:08X}{}", all.len(), all.iter().map(wkb).collect::<String>())),
        (2, [one]) => json!({"type": "LineString", "coordinates": json(one)}),
        (_, all) => json!({"type": "MultiLineString", "coordinates": all.iter().map(json).collect::<Value>()}),
    }
}
