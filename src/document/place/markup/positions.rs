//! The numbers in a KML or GML geometry, in their own axis order and dimension.

use super::children;
use crate::document::geometry::Space;
use crate::document::number::to_f64;
use crate::document::place::crs::Order;
use crate::document::place::{Context, Position, Reading, excerpt, number, text};
use crate::document::{Value, local_name};
use crate::error::bail;

/// All the positions in or under `value`, in order.
pub fn of<'v>(value: Value<'v>, context: &Context<'v>, space: Space) -> Reading<Vec<Position>> {
    let mut positions = Vec::new();
    collect(value, context, space, &mut positions).map(|()| positions)
}

fn collect<'v>(value: Value<'v>, outer: &Context<'v>, space: Space, positions: &mut Vec<Position>) -> Reading {
    for element in value.items().filter(|element| !element.is_null()) {
        let context = outer.within(element);
        // Undeclared, GML 3 is latitude first as in GeoRSS, and KML and GML 2 are longitude first.
        let order = |usual| {
            let usual = if space == Space::Globe { usual } else { Order::LongitudeFirst };
            context.order(space).map(|declared| declared.unwrap_or(usual))
        };
        let text = || element.to_text().unwrap_or_default();
        let (numbers, dimension, order) = match local_name(context.name) {
            b"coord" if !element.get(b"gml:X").is_null() || !element.get(b"X").is_null() => {
                let axis = |name| number(element.child(name).unwrap_or(Value::MISSING));
                (vec![axis(b"X")?, axis(b"Y")?], 2, order(Order::LongitudeFirst)?)
            }
            name @ (b"pos" | b"lowerCorner" | b"upperCorner" | b"coord") => {
                let numbers = numbers(&text())?;
                let usual = if name == b"coord" { Order::LongitudeFirst } else { Order::LatitudeFirst };
                let dimension = numbers.len().clamp(2, 4);
                (numbers, dimension, order(usual)?)
            }
            b"posList" => {
                let numbers = numbers(&text())?;
                let dimension = dimension_of_list(&numbers, element, &context);
                (numbers, dimension, order(Order::LatitudeFirst)?)
            }
            b"coordinates" => {
                let (numbers, dimension) = tuples(&text(), element, &context)?;
                (numbers, dimension, order(Order::LongitudeFirst)?)
            }
            b"Arc" | b"ArcString" | b"Circle" | b"ArcByCenterPoint" | b"CircleByCenterPoint" | b"ArcByBulge" => {
                bail!("a GML arc is not read; have it written as straight edges")
            }
            _ => {
                children(element)
                    .try_for_each(|(name, child)| collect(child, &context.member(name), space, positions))?;
                continue;
            }
        };
        if dimension < 2 || !numbers.len().is_multiple_of(dimension) {
            bail!("'{}' is not positions of {} numbers each", excerpt(&text()), dimension.max(2));
        }
        positions.extend(numbers.chunks(dimension).map(|position| order.position(position[0], position[1])));
    }
    Ok(())
}

fn numbers(text: &str) -> Reading<Vec<f64>> {
    text::numbers(text).map(Vec::from_iter).ok_or_else(|| format!("'{}' is not numbers", excerpt(text)).into())
}

/// Where nothing is declared, a ring shows its dimension by how many of its first numbers come again at its end.
fn dimension_of_list(numbers: &[f64], list: Value, context: &Context) -> usize {
    let attribute = |name| to_f64(list.get(name)).map(|number| number as usize);
    let closes = |&dimension: &usize| {
        // The ends of a short line may look alike by chance.
        numbers.len() >= 4 * dimension
            && numbers.len().is_multiple_of(dimension)
            && numbers.ends_with(&numbers[..dimension])
    };
    attribute(b"@dimension")
        .or(context.dimension())
        .or_else(|| numbers.len().checked_div(attribute(b"@count")?).filter(|&dimension| dimension > 0))
        .or_else(|| [2, 3].into_iter().find(closes))
        .unwrap_or_else(|| if context.has_height() { 3 } else { 2 })
}

/// `x,y[,z]` tuples with spaces between, as numbers and a dimension. GML 2 lets attributes choose other marks.
fn tuples(text: &str, element: Value, context: &Context) -> Reading<(Vec<f64>, usize)> {
    let mark = |name, usual| element.get(name).as_str().chars().next().unwrap_or(usual);
    let [decimal, within, between] = [mark(b"@decimal", '.'), mark(b"@cs", ','), mark(b"@ts", ' ')];
    // An attribute that is a space has been trimmed to nothing.
    let within = if element.get(b"@cs") == Value::NULL { ' ' } else { within };
    let usual = |c: char| {
        [(decimal, '.'), (within, ','), (between, ' ')].iter().find(|mark| mark.0 == c).map_or(c, |mark| mark.1)
    };
    let text: String = text.chars().map(usual).collect();
    // KML that was typed by hand has spaces after its commas too.
    let text = text.split(',').map(str::trim).collect::<Vec<_>>().join(",");
    let tuples = text.split_whitespace().map(numbers).collect::<Reading<Vec<_>>>()?;
    if tuples.iter().all(|tuple| matches!(tuple.len(), 2 | 3)) {
        return Ok((tuples.iter().flat_map(|tuple| [tuple[0], tuple[1]]).collect(), 2));
    }
    if tuples.len() > 1 && tuples.iter().any(|tuple| tuple.len() > 1) {
        bail!("'{}' is not tuples of longitude,latitude[,height]", excerpt(&text));
    }
    // Only commas, or only spaces.
    let numbers = tuples.concat();
    let dimension = if numbers.len() == 3 { 3 } else { dimension_of_list(&numbers, element, context) };
    Ok((numbers, dimension))
}
