//! What a DTD's attribute-list declarations do to a start tag: add defaults, and say which values are tokens.

use super::escape::escaped;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// One attribute of a start tag.
pub(super) struct Attribute<'t> {
    pub name: &'t str,
    /// Between the quotes, not yet decoded.
    pub raw: &'t str,
    pub quote: u8,
    /// How many of the tag's bytes follow the closing quote.
    pub bytes_after: usize,
    /// Its declared type is not CDATA, so a run of spaces in it counts as one.
    pub is_tokens: bool,
}

pub(super) type Attributes<'t> = smallvec::SmallVec<[Attribute<'t>; 4]>;

/// By element.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub(super) struct Attlists(BTreeMap<String, Attlist>);

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub(super) struct Attlist {
    /// Whether each attribute's type is other than CDATA.
    is_tokens: BTreeMap<String, bool>,
    /// Names and values, the values as they would stand in double quotes.
    defaults: Vec<(String, String)>,
}

impl Attlists {
    /// The first declaration of an attribute is the one that counts.
    pub fn declare(&mut self, element: &str, name: &str, is_tokens: bool, default: Option<&[u8]>) {
        let list = self.0.entry(element.into()).or_default();
        if !list.is_tokens.contains_key(name) {
            list.is_tokens.insert(name.into(), is_tokens);
            list.defaults.extend(default.map(|value| (name.into(), escaped(value))));
        }
    }

    pub fn have_effect(&self) -> bool {
        self.0.values().any(|list| !list.defaults.is_empty() || list.is_tokens.values().any(|&is_tokens| is_tokens))
    }

    pub fn of(&self, element: &str) -> Option<&Attlist> {
        self.0.get(element)
    }
}

impl Attlist {
    /// So that no short tag stands for a long text, however often it comes.
    const MAX_ADDED_BYTES: usize = 4 << 10;

    /// Completes a tag's attributes. Returns how many bytes that adds, or `None` if they are too many.
    pub fn apply<'t>(&'t self, all: &mut Attributes<'t>) -> Option<usize> {
        let given: foldhash::HashSet<&str> = all.iter().map(|attribute| attribute.name).collect();
        let mut added_bytes = 0;
        for (name, raw) in self.defaults.iter().filter(|default| !given.contains(&*default.0)) {
            added_bytes += name.len() + raw.len() + " =''".len();
            if added_bytes > Self::MAX_ADDED_BYTES {
                return None;
            }
            all.push(Attribute { name, raw, quote: b'"', bytes_after: 0, is_tokens: false });
        }
        all.iter_mut().for_each(|attribute| attribute.is_tokens = self.is_tokens.get(attribute.name) == Some(&true));
        Some(added_bytes)
    }
}
