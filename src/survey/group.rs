//! Gathers the objects at one path of an input's first documents, to tell fields from the keys of a map.

use crate::document::{Datum, Kind, Value, pack};
use crate::format::{Reading, UNFINISHED};
use crate::source::scan_whole;
use foldhash::HashMap;

/// Packed documents.
pub struct Documents(Vec<u8>);

impl Documents {
    pub fn group(&self) -> Group<'_> {
        Group::of([Value::new(Kind::Array, &self.0)])
    }
}

/// The records that `start` holds whole.
pub fn documents(reading: &Reading, start: &[u8]) -> Documents {
    let mut packed = Vec::new();
    scan_whole(reading, start, |document, _| pack(&mut packed, b"", document));
    Documents(packed)
}

/// An object that does not merely wrap a value.
pub fn is_branch(value: Value) -> bool {
    value.is_object() && matches!(value.plain(), Datum::Borrowed(plain) if plain.is_object())
}

#[derive(Clone)]
pub struct Group<'v> {
    pub objects: usize,
    pub bytes: usize,
    /// Whether the objects are items of an array.
    pub is_list: bool,
    pub is_csv: bool,
    /// Each name with its values, in the order first met.
    pub members: Vec<(&'v [u8], Vec<Value<'v>>)>,
}

impl<'v> Group<'v> {
    pub fn of(values: impl IntoIterator<Item = Value<'v>>) -> Self {
        let mut group = Self { objects: 0, bytes: 0, is_list: false, is_csv: false, members: Vec::new() };
        let mut places = HashMap::default();
        for value in values {
            value.each_item(|object| {
                if !is_branch(object) {
                    return;
                }
                (group.objects, group.bytes) = (group.objects + 1, group.bytes + object.data.len());
                group.is_list |= value.kind == Kind::Array;
                group.is_csv |= object.kind == Kind::Columns;
                for (name, member) in object.members().filter(|member| member.0 != UNFINISHED) {
                    let place = *places.entry(name).or_insert(group.members.len());
                    if place == group.members.len() {
                        group.members.push((name, Vec::new()));
                    }
                    group.members[place].1.push(member);
                }
            });
        }
        group
    }

    /// Whether a name with this many values comes often enough to be a field, and not data.
    pub fn is_common(&self, values: usize) -> bool {
        values >= 2 && 20 * values >= self.objects
    }

    /// Whether the names are themselves data, as in a map keyed by id.
    pub fn is_map(&self) -> bool {
        let rare = self.members.iter().filter(|member| !self.is_common(member.1.len()));
        let numbered = rare.clone().filter(|member| member.0.iter().any(u8::is_ascii_digit)).count();
        let rare = rare.count();
        !self.is_csv && (rare > 200 || (rare >= 16 && 10 * numbered >= 9 * rare))
    }
}
