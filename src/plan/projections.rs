//! Rejects a document whose place is in a declared projection, wherever the job reads that place.

use super::timing::{Refusal, subject};
use crate::document::place::{PlaceError, PlaceReader};
use crate::expr::{Expr, Scope};
use crate::format::Reason;
use crate::message::{Setting, message};

/// A function could only give null for a projected place, so these paths are checked before any function runs.
#[derive(Debug, Default)]
pub struct Projections {
    /// The paths that are read as places, other than the input's own place, whose reader finds a projection itself.
    pub paths: Vec<Expr>,
    /// Whether `keep` reads one of them, so that they must be checked before it runs.
    pub decide_keeping: bool,
}

impl Projections {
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
