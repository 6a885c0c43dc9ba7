//! A place as discs and edges, for the dashboard to draw.

use super::edge::Edge;
use super::{Place, Shape, Space, pack_circle};

pub enum Outline {
    /// `x`, `y` and a radius in metres, which is zero for a point.
    Disc([f64; 3]),
    /// A line's or a polygon's edges, in no order.
    Edges(Vec<[[f64; 2]; 2]>),
}

impl Place<'_> {
    /// What [`Place::of`] takes.
    pub fn to_packed(self) -> Vec<u8> {
        let mut packed = Vec::new();
        match self {
            Self::Point(point) => pack_circle(&mut packed, point, None),
            Self::Shapes(shapes) => packed.extend_from_slice(shapes),
        }
        packed
    }

    pub fn outlines(self) -> impl Iterator<Item = Outline> {
        let ends = |edge: Edge| [edge.from, edge.to];
        self.shapes().map(move |shape| match shape {
            Shape::Point(point) => Outline::Disc([point.x, point.y, 0.0]),
            Shape::Circle(centre, radius_m) => Outline::Disc([centre.x, centre.y, radius_m]),
            Shape::Line(line) => Outline::Edges(line.edges().map(ends).collect()),
            Shape::Polygon(polygon) => Outline::Edges(polygon.distinct_edges().map(ends).collect()),
        })
    }

    /// The middle of its first shape, or of one side of a shape that lies across the antimeridian.
    pub fn middle(self) -> Option<[f64; 2]> {
        Some(match self.shapes().next()? {
            Shape::Point(centre) | Shape::Circle(centre, _) => [centre.x, centre.y],
            Shape::Line(line) => line.middle()?,
            Shape::Polygon(polygon) => {
                let bounds = polygon.boxes(Space::Globe).next()?;
                [0, 1].map(|axis| bounds.low[axis].midpoint(bounds.high[axis]))
            }
        })
    }
}
