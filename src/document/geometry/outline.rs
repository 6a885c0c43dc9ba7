//! A place as discs and edges, for the dashboard to draw.

use super::{Place, Shape, Space, pack_circle};

pub enum Outline {
    /// `x`, `y` and a radius in metres, which is zero for a point.
    Disc([f64; 3]),
    /// A polygon's edges, in no order and some more than once.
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
        self.shapes().map(|shape| match shape.disc() {
            Ok((centre, radius_m)) => Outline::Disc([centre.x, centre.y, radius_m]),
            Err(polygon) => Outline::Edges(polygon.all_edges().map(|edge| [edge.from, edge.to]).collect()),
        })
    }

    /// The middle of its first shape, or of one side of a shape that lies across the antimeridian.
    pub fn middle(self) -> Option<[f64; 2]> {
        Some(match Shape::disc(self.shapes().next()?) {
            Ok((centre, _)) => [centre.x, centre.y],
            Err(polygon) => {
                let bounds = polygon.boxes(Space::Globe).next()?;
                [0, 1].map(|axis| bounds.low[axis].midpoint(bounds.high[axis]))
            }
        })
    }
}
