//! The names of an object's members, each with its place.

use crate::document::same_bytes;
use foldhash::HashMap;

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Names {
    pub in_order: Vec<String>,
    places: HashMap<Box<[u8]>, usize>,
}

impl Names {
    /// Most rows have their members in one order, so the place after the last member's is `likely`.
    #[inline(always)]
    pub fn find(&self, name: &[u8], likely: usize) -> Option<usize> {
        match self.in_order.get(likely) {
            Some(known) if same_bytes(known.as_bytes(), name) => Some(likely),
            _ => self.places.get(name).copied(),
        }
    }

    pub fn add(&mut self, name: &[u8]) {
        self.places.insert(name.into(), self.in_order.len());
        self.in_order.push(String::from_utf8_lossy(name).into());
    }
}
