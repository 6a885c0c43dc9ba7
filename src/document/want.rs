//! The parts of a document that a job reads. A scanner checks everything, and packs only these.

use super::{local_name, same_bytes};

/// A tree of local names. It may want more than the paths select, never less. Arrays are transparent.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Want {
    whole: bool,
    children: Vec<(Box<[u8]>, Want)>,
}

impl Want {
    pub const WHOLE: &'static Want = &Want { whole: true, children: Vec::new() };

    /// The part below `name`, added if new.
    pub fn descend(&mut self, name: &[u8]) -> &mut Want {
        let name = local_name(name);
        let at = self.children.iter().position(|child| *child.0 == *name).unwrap_or_else(|| {
            self.children.push((name.into(), Want::default()));
            self.children.len() - 1
        });
        &mut self.children[at].1
    }

    pub fn take_whole(&mut self) {
        self.whole = true;
    }

    pub fn is_empty(&self) -> bool {
        !self.whole && self.children.is_empty()
    }

    /// What is wanted of the member `name`, if anything.
    #[inline]
    pub fn child(&self, name: &[u8]) -> Option<&Want> {
        if self.whole {
            return Some(self);
        }
        let name = local_name(name);
        self.children.iter().find(|child| same_bytes(&child.0, name)).map(|child| &child.1)
    }

    /// Whether a CSV column is wanted: its name matches ignoring case and outer spaces.
    pub fn column(&self, name: &[u8]) -> bool {
        let fold = |name| String::from_utf8_lossy(local_name(name)).trim().to_lowercase();
        self.whole || self.children.iter().any(|child| fold(&child.0) == fold(name))
    }
}
