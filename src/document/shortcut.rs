//! Numbers the paths that a job reads, so that a scan can note where each value is. The usual document then needs no
//! packing and no search by name.

use super::value::head;
use super::{Kind, Value, append_start, local_name};

const MAX_NODES: usize = 32;

#[derive(Debug, Clone, PartialEq)]
struct Node {
    parent: Option<u8>,
    name: String,
    /// Whether it is an end: a node where a path stops, or goes on by something other than a name.
    is_end: bool,
}

/// The tree of the names that a job's paths start with.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Shortcuts(Vec<Node>);

impl Shortcuts {
    fn find(&self, parent: Option<u8>, name: &str) -> Option<u8> {
        self.0.iter().position(|node| node.parent == parent && node.name == name).map(|node| node as u8)
    }

    pub fn add(&mut self, names: &[&str]) {
        let end = names.iter().try_fold(None, |parent, name| {
            if self.find(parent, name).is_none() && self.0.len() < MAX_NODES {
                self.0.push(Node { parent, name: name.to_string(), is_end: false });
            }
            self.find(parent, name).map(Some)
        });
        if let Some(Some(end)) = end {
            self.0[usize::from(end)].is_end = true;
        }
    }

    /// The first end along `names`, and how many of them lead to it.
    pub fn end_of(&self, names: &[&str]) -> Option<(u8, usize)> {
        let mut node = None;
        (1..).zip(names).find_map(|(steps, name)| {
            node = Some(self.find(node, name).unwrap_or(u8::MAX));
            node.filter(|&node| self.0.get(usize::from(node)).is_some_and(|node| node.is_end)).map(|node| (node, steps))
        })
    }

    /// Each end that no other lies above, with the names that lead to it.
    pub fn ends(&self) -> impl Iterator<Item = (u8, Vec<&str>)> {
        (0..).zip(&self.0).filter_map(|(number, node)| {
            let upwards = std::iter::successors(Some(node), |node| self.0.get(usize::from(node.parent?)));
            let mut names = Vec::from_iter(upwards.map(|node| node.name.as_str()));
            names.reverse();
            (self.end_of(&names) == Some((number, names.len()))).then_some((number, names))
        })
    }

    /// The node of the member `name`, and whether it is an end. `None` unless exactly one step could select the
    /// member, and spells its name in full.
    pub fn member(&self, parent: Option<u8>, name: &[u8]) -> Option<(u8, bool)> {
        let mut alike = (0..)
            .zip(&self.0)
            .filter(|(_, node)| node.parent == parent && local_name(node.name.as_bytes()) == local_name(name));
        alike
            .next()
            .filter(|(_, node)| node.name.as_bytes() == name && alike.next().is_none())
            .map(|(number, node)| (number, node.is_end))
    }
}

/// Where a document's value at one end is.
#[derive(Debug, Clone, Copy, Default)]
pub enum ValueLocation {
    #[default]
    Nowhere,
    /// These of the document's own bytes.
    Raw(Kind, u32, u32),
    /// The member that is packed at this offset.
    Packed(u32),
}

#[derive(Debug, Clone, Default)]
pub struct ValueLocations {
    all: [ValueLocation; MAX_NODES],
    /// A bit for each node that the document has.
    pub present: u32,
}

impl ValueLocations {
    #[inline(always)]
    pub fn set(&mut self, end: u8, location: ValueLocation) {
        self.all[usize::from(end) % MAX_NODES] = location;
    }
}

/// One document's values, by shortcut.
#[derive(Debug, Clone, Copy)]
pub struct Reached<'a> {
    pub locations: &'a ValueLocations,
    /// The bytes from the document's start on.
    pub raw: &'a [u8],
    pub packed: &'a [u8],
}

impl<'a> Reached<'a> {
    /// In a JSON document, the bytes from the value's spelling on, and how many of them it is.
    #[inline(always)]
    pub fn spelt(&self, end: u8) -> Option<(&'a [u8], usize)> {
        let end = usize::from(end) % MAX_NODES;
        let ValueLocation::Raw(kind, start, stop) = self.locations.all[end] else { return None };
        let quote = u32::from(kind == Kind::Text);
        (self.locations.present >> end & 1 != 0)
            .then(|| (&self.raw[(start - quote) as usize..], (stop - start + 2 * quote) as usize))
    }

    /// For text that stands in the document as it is, the bytes from it on, and how many of them it is.
    #[inline(always)]
    pub fn text(&self, end: u8) -> Option<(&'a [u8], usize)> {
        let end = usize::from(end) % MAX_NODES;
        let ValueLocation::Raw(Kind::Text, start, stop) = self.locations.all[end] else { return None };
        (self.locations.present >> end & 1 != 0).then(|| (&self.raw[start as usize..], (stop - start) as usize))
    }

    /// For a value that stands in the document as it is, its kind, the bytes from it on, and how many of them it is.
    #[inline(always)]
    pub fn raw_value(&self, end: u8) -> Option<(Kind, &'a [u8], usize)> {
        let end = usize::from(end) % MAX_NODES;
        let ValueLocation::Raw(kind, start, stop) = self.locations.all[end] else { return None };
        let data = self.raw.get(start as usize..).filter(|_| self.locations.present >> end & 1 != 0)?;
        Some((kind, data, (stop - start) as usize))
    }

    /// Appends, as a nameless member, a value that stands in the document as it is.
    #[inline(always)]
    pub fn pack(&self, end: u8, out: &mut Vec<u8>) -> Option<()> {
        let (kind, data, length) = self.raw_value(end)?;
        out.extend_from_slice(&head(kind, 0, length));
        append_start(out, data, length);
        Some(())
    }

    #[inline(always)]
    pub fn value(&self, end: u8) -> Value<'a> {
        let end = usize::from(end) % MAX_NODES;
        match self.locations.all[end] {
            ValueLocation::Raw(kind, start, stop) if self.locations.present >> end & 1 != 0 => {
                Value::new(kind, &self.raw[start as usize..stop as usize])
            }
            ValueLocation::Packed(at) if self.locations.present >> end & 1 != 0 => {
                Value::unpack(&self.packed[at as usize..])
            }
            _ => Value::MISSING,
        }
    }
}
