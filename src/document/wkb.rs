//! Well-known binary as GeoJSON: ISO's, and the extended kind that PostGIS has.

use super::{Builder, Datum, Kind, Value};

/// PostGIS's flags in a geometry's type. ISO adds 1000 for Z, 2000 for M and 3000 for both.
const HAS_Z: u32 = 1 << 31;
const HAS_M: u32 = 1 << 30;
const HAS_SRID: u32 = 1 << 29;
const MAX_DEPTH: usize = 16;

/// GeoJSON's names, in the order of WKB's numbers, which start at 1.
pub const TYPES: [&str; 7] =
    ["Point", "LineString", "Polygon", "MultiPoint", "MultiLineString", "MultiPolygon", "GeometryCollection"];

/// The error says what is wrong with the bytes.
type Outcome<T = ()> = Result<T, &'static str>;

const UNKNOWN: &str = "is not of points, lines or polygons";

/// The geometry's members, packed. `crs` names its reference system, unless it has its own.
pub fn geojson_members(wkb: &[u8], crs: Option<&str>) -> Outcome<Vec<u8>> {
    let mut cursor = Cursor { rest: wkb, ..Cursor::default() };
    cursor.members(0)?;
    if !cursor.rest.is_empty() {
        return Err("goes on past its geometry");
    }
    let own_crs = (cursor.srid > 0 && cursor.srid != 4326).then(|| format!("EPSG:{}", cursor.srid));
    cursor.out.bytes.extend(crs_member(own_crs.as_deref().or(crs)));
    Ok(cursor.out.bytes)
}

/// The member by which GeoJSON of 2008 names a reference system, packed.
pub fn crs_member(crs: Option<&str>) -> Vec<u8> {
    let mut out = Builder::default();
    if let Some(crs) = crs {
        out.json(b"crs", &serde_json::json!({"type": "name", "properties": {"name": crs}}));
    }
    out.bytes
}

#[derive(Default)]
struct Cursor<'b> {
    rest: &'b [u8],
    out: Builder,
    is_big_endian: bool,
    has_z: bool,
    has_m: bool,
    srid: i32,
}

impl Cursor<'_> {
    /// The next `N` bytes, the least significant first.
    fn take<const N: usize>(&mut self) -> Outcome<[u8; N]> {
        let (&(mut bytes), rest) = self.rest.split_first_chunk::<N>().ok_or("is cut short")?;
        self.rest = rest;
        if self.is_big_endian {
            bytes.reverse();
        }
        Ok(bytes)
    }

    /// Reads up to a geometry's coordinates, and gives its type's number.
    fn head(&mut self) -> Outcome<usize> {
        self.is_big_endian = self.take()? == [0];
        let flagged = u32::from_le_bytes(self.take()?);
        let code = flagged & !(HAS_Z | HAS_M | HAS_SRID);
        self.has_z = flagged & HAS_Z != 0 || matches!(code / 1000, 1 | 3);
        self.has_m = flagged & HAS_M != 0 || matches!(code / 1000, 2 | 3);
        if flagged & HAS_SRID != 0 {
            self.srid = i32::from_le_bytes(self.take()?);
        }
        if let (..4, kind @ 1..=7) = (code / 1000, code % 1000) { Ok(kind as usize) } else { Err(UNKNOWN) }
    }

    fn position(&mut self, name: &[u8]) -> Outcome {
        let mut numbers = [0.0; 4];
        for number in &mut numbers[..2 + usize::from(self.has_z) + usize::from(self.has_m)] {
            *number = f64::from_le_bytes(self.take()?);
        }
        let kept = match () {
            // That is how an empty point is written.
            () if numbers[0].is_nan() => 0,
            // GeoJSON would take a third number for a height.
            () if !self.has_z => 2,
            () => 3 + usize::from(self.has_m),
        };
        self.out.open(name, Kind::Array);
        numbers[..kept].iter().for_each(|&number| self.out.leaf(b"", Datum::double(number).value()));
        self.out.close();
        Ok(())
    }

    /// A count, and that many items. Nothing is set aside for a count that the bytes do not bear out.
    fn list(&mut self, name: &[u8], mut item: impl FnMut(&mut Self) -> Outcome) -> Outcome {
        self.out.open(name, Kind::Array);
        (0..u32::from_le_bytes(self.take()?)).try_for_each(|_| item(self))?;
        self.out.close();
        Ok(())
    }

    fn coordinates(&mut self, name: &[u8], kind: usize) -> Outcome {
        match kind {
            1 => self.position(name),
            2 | 3 => self.list(name, |cursor| cursor.coordinates(b"", kind - 1)),
            _ => self.list(name, |cursor| match cursor.head()? {
                part if part + 3 == kind => cursor.coordinates(b"", part),
                _ => Err(UNKNOWN),
            }),
        }
    }

    fn members(&mut self, depth: usize) -> Outcome {
        let kind = self.head()?;
        self.out.leaf(b"type", Value::text(TYPES[kind - 1]));
        match kind {
            7 if depth == MAX_DEPTH => Err(UNKNOWN),
            7 => self.list(b"geometries", |cursor| {
                cursor.out.open(b"", Kind::Object);
                cursor.members(depth + 1).map(|()| cursor.out.close())
            }),
            _ => self.coordinates(b"coordinates", kind),
        }
    }
}
