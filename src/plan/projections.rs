//! Rejects a document whose place is in a declared projection, wherever the job reads that place.

use super::Dissector;
use super::dissector::Slot;
use super::timing::{Refusal, subject};
use crate::document::geometry::Space;
use crate::document::place::{Context, PlaceError, PlaceReader};
use crate::expr::{Expr, Scope};
use crate::format::{Format, Reading, Reason};
use crate::message::{Setting, message};

/// A function can only give null for such a place, so these are looked at before any function is.
#[derive(Debug, Default)]
pub struct Projections {
    /// The paths that are read as places, other than by `--place PATH`, which meets a projection itself.
    paths: Vec<Expr>,
    /// Whether `--keep` reads one, so that its verdict cannot be trusted until they are looked at.
    pub decide_keeping: bool,
}

impl Dissector {
    /// The expressions whose values are places for a function, or for the index that stands in for one.
    pub(super) fn place_arguments(&self) -> Vec<&Expr> {
        let read = self.conditions().into_iter().chain(self.fields().map(|field| &field.expr));
        let slots = self.slots.iter().filter_map(|slot| if let Slot::Place(expr) = slot { Some(expr) } else { None });
        read.flat_map(Expr::place_arguments).chain(slots).chain(&self.compared_place).collect()
    }

    /// Has a scan take all that may declare something about a place that is read.
    pub(super) fn add_place_declarations(&self, reading: &mut Reading) {
        let own = if let [whole] = &self.place[..] { Some(whole) } else { self.coordinate_of_geometry() };
        if reading.format != Format::Csv {
            let paths = self.place_arguments().into_iter().chain(own).filter_map(Expr::as_path);
            paths.for_each(|path| path.add_place_declarations(reading));
        }
    }

    /// The first of `--place geometry.y,geometry.x`. Fields of other names are not what a declaration is about.
    fn coordinate_of_geometry(&self) -> Option<&Expr> {
        let [first, _] = &self.place[..] else { return None };
        let name = first.as_path().filter(|path| path.steps.len() > 1)?.last_name()?;
        Context::NONE.member(name.as_bytes()).is_coordinate().then_some(first)
    }
}

impl Projections {
    pub fn of(dissector: &Dissector) -> Self {
        let mut paths: Vec<Expr> = Vec::new();
        for expr in dissector.place_arguments().into_iter().chain(dissector.coordinate_of_geometry()) {
            if dissector.scope.space == Space::Globe && expr.as_path().is_some() && !paths.contains(expr) {
                paths.push(expr.clone());
            }
        }
        let decide_keeping = dissector.keep.as_ref().is_some_and(|keep| !keep.place_arguments().is_empty());
        Self { paths, decide_keeping }
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    pub fn check(&self, scope: &Scope, reader: &mut PlaceReader) -> Result<(), Refusal> {
        self.paths.iter().try_for_each(|path| {
            let projection = reader.projection(path.value(scope, &mut None), path.place_context(scope));
            projection.map_or(Ok(()), |name| Err(Self::refusal(path, PlaceError::Projection(name))))
        })
    }

    pub fn refusal(place: &Expr, error: PlaceError) -> Refusal {
        let place = subject("place", place);
        let message = match error {
            PlaceError::Unreadable(why) => message!(place, " is unreadable: ", why),
            PlaceError::Projection(name) => message!(
                place,
                " is in {name}, which is not degrees of latitude and longitude; convert it to EPSG:4326, or if every input is in the same metres, add ",
                Setting::Planar
            ),
        };
        (Reason::Place, message)
    }
}
