//! Which path, or pair of paths, is most likely the records' place.

use super::names::{LATITUDES, LONGITUDES, has_word, words};
use super::profile::{Field, Profile, RECORD, Type};
use super::sample::Sample;
use crate::document::geometry::{Place, Point, Space};
use crate::document::place::{PlaceReader, is_geometry_element};
use crate::expr::{Path, PathStep};

const PLACES: [&str; 15] = [
    "location",
    "loc",
    "position",
    "pos",
    "point",
    "place",
    "coordinates",
    "coords",
    "coord",
    "geo",
    "geom",
    "geometry",
    "polygon",
    "circle",
    "wkt",
];
const LATITUDE_FIRST: [&str; 3] = ["latlng", "latlon", "latlong"];
/// How WKT, a `geo:` URI and the hex EWKB of a point, a line or an area begin.
const TEXT_STARTS: [&str; 12] = [
    "POINT",
    "LINESTRING",
    "POLYGON",
    "MULTIPO",
    "MULTILINESTRING",
    "SRID=",
    "geo:",
    "01010000",
    "01020000",
    "01030000",
    "01050000",
    "01060000",
];
const MAX_CANDIDATES: usize = 32;

/// A [`Place`] that owns its bytes.
pub enum OwnedPlace {
    Point(Point),
    Shapes(Vec<u8>),
}

impl OwnedPlace {
    pub fn place(&self) -> Place<'_> {
        match self {
            Self::Point(point) => Place::Point(*point),
            Self::Shapes(shapes) => Place::Shapes(shapes),
        }
    }

    fn is_area(&self) -> bool {
        let mut is_wide = false;
        self.place().cover(Space::Globe, 0.0, |bounds| is_wide |= bounds.high[1] - bounds.low[1] > 1e-7);
        is_wide && !self.place().is_line()
    }
}

pub struct PlaceGuess {
    /// One path, or latitude and longitude.
    paths: Vec<Path>,
    /// The sampled records' places.
    pub sites: Vec<OwnedPlace>,
    pub has_areas: bool,
}

impl PlaceGuess {
    pub fn find(profile: &Profile, sample: &Sample) -> Option<Self> {
        let candidates = profile.nameable().flat_map(|(id, field)| candidates(profile, id, field));
        let read = candidates.take(MAX_CANDIDATES).filter_map(|paths| Self::read(paths, sample));
        // The first is the outermost, so a later one must be clearly more often there.
        read.reduce(|best, next| if 10 * next.sites.len() > 11 * best.sites.len() { next } else { best })
    }

    fn read(paths: Vec<Path>, sample: &Sample) -> Option<Self> {
        let (mut reader, mut sites, mut unreadable) = (PlaceReader::new(Space::Globe), Vec::new(), 0);
        for scope in sample.scopes() {
            let (first, last) = (paths.first()?.resolve(&scope), paths.last()?.resolve(&scope));
            let read = if paths.len() == 1 {
                reader.read(first.value(), || paths[0].place_context(&scope))
            } else {
                reader.read_pair(first.value(), last.value())
            };
            match read {
                Ok((Place::Point(point), _)) => sites.push(OwnedPlace::Point(point)),
                Ok((Place::Shapes([]), _)) => {}
                Ok((Place::Shapes(shapes), _)) => sites.push(OwnedPlace::Shapes(shapes.into())),
                Err(_) => unreadable += 1,
            }
        }
        let has_areas = 2 * sites.iter().filter(|site| site.is_area()).count() > sites.len();
        (20 * unreadable < sites.len()).then_some(Self { paths, sites, has_areas })
    }

    /// As `--place` takes it.
    pub fn spelt(&self) -> String {
        self.paths.iter().map(Path::to_string).collect::<Vec<_>>().join(",")
    }
}

/// The ways in which one path may hold a place, by its name and its children's.
fn candidates(profile: &Profile, id: usize, field: &Field) -> Vec<Vec<Path>> {
    let children: Vec<(usize, Vec<String>)> =
        field.children.iter().map(|&child| (child, words(&profile.fields[child].name))).collect();
    let child =
        |names: &[&str]| children.iter().find(|child| matches!(&child.1[..], [only] if names.contains(&&**only)));
    let is_named = has_word(&field.name, &PLACES);
    let is_spelt_out = TEXT_STARTS.iter().any(|start| field.example().as_str().starts_with(start));
    let is_markup = field.children.iter().any(|&child| is_geometry_element(&profile.fields[child].name));
    let is_geojson = child(&["type"]).and(child(&["coordinates", "geometries"])).is_some();
    let is_holder = child(&LATITUDES).and(child(&LONGITUDES)).or(child(&["polygon", "circle"])).is_some();
    let mut found = Vec::new();
    if has_word(&field.name, &LATITUDE_FIRST) && field.count(Type::Array) > 0 {
        let item =
            |index| Path { steps: [profile.path(id).steps, vec![PathStep::Index(index)]].concat(), ..profile.path(id) };
        found.push(vec![item(0), item(1)]);
    } else if is_geojson
        || is_spelt_out
        || (is_markup && !field.name.ends_with(b"boundedBy"))
        || child(&["rings"]).is_some()
        || (is_named && child(&["paths"]).is_some())
        || (children.iter().any(|child| profile.fields[child.0].name.ends_with(b"georss:line")))
        || (is_holder && (id != RECORD || child(&["polygon"]).and(child(&["circle"])).is_some()))
        || (field.scalars > 0 && (is_named || has_word(&field.name, &LATITUDE_FIRST)))
    {
        found.push(vec![profile.path(id)]);
    }
    let without = |words: &[String], axis: &[&str]| {
        let at = words.iter().position(|word| axis.contains(&word.as_str()))?;
        Some([&words[..at], &words[at + 1..]].concat())
    };
    let latitudes = children.iter().filter_map(|(child, words)| Some((*child, without(words, &LATITUDES)?)));
    for (latitude, rest) in latitudes.take(MAX_CANDIDATES) {
        let longitude = children.iter().find(|child| without(&child.1, &LONGITUDES).as_ref() == Some(&rest));
        found.extend(longitude.map(|longitude| vec![profile.path(latitude), profile.path(longitude.0)]));
    }
    if let (true, Some(y), Some(x)) = (is_named, child(&["y"]), child(&["x"])) {
        found.push(vec![profile.path(y.0), profile.path(x.0)]);
    }
    found
}
