//! One document's values, as a scan takes them by shortcut.

use crate::document::{Builder, Kind, Padded, Reached, ValueLocation, ValueLocations};

#[derive(Default)]
pub(in crate::format) struct Extracted {
    pub locations: ValueLocations,
    /// The values that are not among the document's bytes as they stand.
    pub builder: Builder,
    /// Room for decoding text.
    pub scratch: Vec<u8>,
}

impl Extracted {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.locations.present = 0;
        self.builder.clear();
    }

    /// What is packed next is the value at `end`.
    #[inline(always)]
    pub fn pack_next_at(&mut self, end: u8) {
        self.locations.set(end, ValueLocation::Packed(self.builder.bytes.len() as u32));
    }

    /// Packs a value that stands in `bytes` as it is. Returns false if there is none, or it is long.
    #[inline(always)]
    pub fn pack_plain(&mut self, name: &Padded, plain: Option<(Kind, u32, u32)>, bytes: &[u8]) -> bool {
        match plain {
            Some((kind, start, stop)) => {
                self.builder.short_leaf(name, kind, &bytes[start as usize..], (stop - start) as usize)
            }
            None => false,
        }
    }

    /// `bytes` are those that its locations count from.
    #[inline(always)]
    pub fn reached<'r>(&'r self, bytes: &'r [u8]) -> Reached<'r> {
        Reached { locations: &self.locations, raw: bytes, packed: &self.builder.bytes }
    }
}
