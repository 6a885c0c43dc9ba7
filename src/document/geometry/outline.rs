//! A place as discs and paths, for the dashboard to draw.

use super::{Place, Shape, Space, pack_circle, rings};

#[derive(Default)]
pub struct Outline {
    /// `x`, `y` and a radius in metres, which is zero for a point.
    pub discs: Vec<[f64; 3]>,
    pub lines: Vec<Vec<[f64; 2]>>,
    /// Those of areas and of their holes. None repeats its first position.
    pub rings: Vec<Vec<[f64; 2]>>,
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

    pub fn is_one_point(self) -> bool {
        let mut shapes = self.shapes();
        matches!((shapes.next(), shapes.next()), (Some(Shape::Point(_)), None))
    }

    pub fn outline(self) -> Outline {
        let mut outline = Outline::default();
        for shape in self.shapes() {
            match shape {
                Shape::Point(point) => outline.discs.push([point.x, point.y, 0.0]),
                Shape::Circle(centre, radius_m) => outline.discs.push([centre.x, centre.y, radius_m]),
                Shape::Line(line) => outline.lines.extend(line.parts()),
                Shape::Polygon(polygon) => outline.rings.extend(rings::of(polygon).into_iter().flatten()),
            }
        }
        outline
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
