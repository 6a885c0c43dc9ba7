//! A GeoJSON geometry as ISO's well-known binary.

use crate::document::number::to_f64;
use crate::document::wkb::TYPES;
use crate::document::{Kind, Value};

const LITTLE_ENDIAN: u8 = 1;
const COLLECTION: usize = 7;

/// `None` if it is no geometry.
pub(super) fn write(out: &mut Vec<u8>, geometry: Value) -> Option<()> {
    shape(out, geometry, dimensions(geometry).unwrap_or(2))
}

/// How many numbers its first position has.
fn dimensions(value: Value) -> Option<usize> {
    match value.members().next()?.1 {
        first if value.kind == Kind::Array && !first.is_container() => Some(value.members().count()),
        _ => value.members().find_map(|member| dimensions(member.1)),
    }
}

fn shape(out: &mut Vec<u8>, geometry: Value, dimensions: usize) -> Option<()> {
    let kind = 1 + TYPES.iter().position(|name| name.as_bytes() == geometry.get(b"type").data)?;
    head(out, kind, dimensions)?;
    match kind {
        COLLECTION => list(out, geometry.get(b"geometries"), |out, part| shape(out, part, dimensions)),
        _ => coordinates(out, geometry.get(b"coordinates"), kind, dimensions),
    }
}

/// ISO adds 1000 to the type's number for a height, and 3000 for a height and a measure.
fn head(out: &mut Vec<u8>, kind: usize, dimensions: usize) -> Option<()> {
    let code = kind as u32 + [0, 1000, 3000].get(dimensions.checked_sub(2)?)?;
    out.push(LITTLE_ENDIAN);
    out.extend(code.to_le_bytes());
    Some(())
}

fn list(out: &mut Vec<u8>, items: Value, mut write: impl FnMut(&mut Vec<u8>, Value) -> Option<()>) -> Option<()> {
    (items.kind == Kind::Array).then(|| out.extend((items.members().count() as u32).to_le_bytes()))?;
    items.members().try_for_each(|item| write(out, item.1))
}

fn coordinates(out: &mut Vec<u8>, value: Value, kind: usize, dimensions: usize) -> Option<()> {
    match kind {
        1 => position(out, value, dimensions),
        2 | 3 => list(out, value, |out, inner| coordinates(out, inner, kind - 1, dimensions)),
        _ => list(out, value, |out, part| {
            head(out, kind - 3, dimensions)?;
            coordinates(out, part, kind - 3, dimensions)
        }),
    }
}

/// What it lacks is NaN, which is how an empty point is written.
fn position(out: &mut Vec<u8>, position: Value, dimensions: usize) -> Option<()> {
    let mut numbers =
        position.members().map(|it| if it.1.kind == Kind::Double { Some(it.1.double()) } else { to_f64(it.1) });
    for _ in 0..dimensions {
        out.extend(numbers.next().unwrap_or(Some(f64::NAN))?.to_le_bytes());
    }
    (position.kind == Kind::Array && numbers.next().is_none()).then_some(())
}
