//! A large place that a function will be given is read once, and its shapes go along with its packed context.
//! Otherwise each pair would cost the reading of the whole line or outline.

use super::{Context, PlaceReader};
use crate::document::geometry::{Place, Space};
use crate::document::{Kind, Members, Value, pack};

/// A smaller value is read about as quickly as its shapes are searched.
const LEAST_BYTES: usize = 1024;
/// The bytes are kept as a member's name, which has 28 bits for its length.
const MOST_BYTES: usize = 1 << 27;

impl<'v> Context<'v> {
    /// As [`Self::pack`], with the shapes of a large `value` after it, under the name of their space.
    pub fn pack_with_shapes(&self, value: Value<'v>, space: Space) -> Vec<u8> {
        let (mut reader, mut packed) = (PlaceReader::new(space), Vec::new());
        match (value.data.len() >= LEAST_BYTES).then(|| reader.read(value, || *self)) {
            Some(Ok((Place::Shapes(shapes), _))) if shapes.len() <= MOST_BYTES => {
                self.pack_parts(&mut packed);
                pack(&mut packed, &[space as u8], Value::new(Kind::Opaque, shapes));
                packed
            }
            _ => self.pack(value),
        }
    }
}

impl PlaceReader {
    /// The place in a value that comes with its packed context. `None` if it has none.
    pub fn read_packed<'r>(&'r mut self, value: Value, context: &'r [u8]) -> Option<Place<'r>> {
        let place = match Members(context).find(|part| part.0 == [self.space as u8]) {
            Some((_, shapes)) => Place::Shapes(shapes.data),
            None => self.read(value, || Context::unpack(context)).ok()?.0,
        };
        Some(place).filter(|place| !place.is_nowhere())
    }
}
