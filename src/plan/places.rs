//! Finds the paths that a job reads as places, whose reference systems must be scanned and checked.

use super::Dissector;
use super::dissector::Slot;
use super::projections::Projections;
use crate::document::geometry::Space;
use crate::document::place::Context;
use crate::expr::Expr;
use crate::format::{Format, Reading};

impl Dissector {
    /// The expressions whose values are places for a function, or for the index that stands in for one.
    pub(super) fn place_arguments(&self) -> Vec<&Expr> {
        let read = self.conditions().into_iter().chain(self.fields().map(|field| &field.expr));
        let slots = self.slots.iter().filter_map(|slot| if let Slot::Place(expr) = slot { Some(expr) } else { None });
        read.flat_map(Expr::place_arguments).chain(slots).chain(&self.compared_place).collect()
    }

    /// Makes the scan take the fields that may declare a place's reference system.
    pub(super) fn add_place_declarations(&self, reading: &mut Reading) {
        let own = if let [whole] = &self.place[..] { Some(whole) } else { self.coordinate_of_geometry() };
        if reading.format != Format::Csv {
            let paths = self.place_arguments().into_iter().chain(own).filter_map(Expr::as_path);
            paths.for_each(|path| path.add_place_declarations(reading));
        }
    }

    /// The first path of a place such as `geometry.y,geometry.x`. A declared reference system applies only to
    /// fields that are named as coordinates.
    fn coordinate_of_geometry(&self) -> Option<&Expr> {
        let [first, _] = &self.place[..] else { return None };
        let name = first.as_path().filter(|path| path.steps.len() > 1)?.last_name()?;
        Context::NONE.member(name.as_bytes()).is_coordinate().then_some(first)
    }

    pub(super) fn find_projections(&self) -> Projections {
        let mut paths: Vec<Expr> = Vec::new();
        for expr in self.place_arguments().into_iter().chain(self.coordinate_of_geometry()) {
            if self.scope.space == Space::Globe && expr.as_path().is_some() && !paths.contains(expr) {
                paths.push(expr.clone());
            }
        }
        let decide_keeping = self.keep.as_ref().is_some_and(|keep| !keep.place_arguments().is_empty());
        Projections { paths, decide_keeping }
    }
}
