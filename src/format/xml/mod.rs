//! XML: records under one root, or concatenated documents.

mod attlist;
mod charset;
mod declaration;
mod dtd;
mod envelope;
mod escape;
mod lex;
mod namespaces;
mod nesting;
mod nil;
mod parse;
mod read_back;
mod record;
mod recovery;
mod sample;
mod search;
mod tags;
mod text;
mod tokens;
pub mod write;

pub(super) use envelope::scan;
pub use namespaces::Bindings;
use nil::NilPrefixes;
pub use read_back::{leading_elements, unpack};
pub(super) use sample::{has_element, parse_root, prolog_bytes, root_holds_a_list};
use text::Expansion;
pub(super) use text::ends_name;

use super::Utf8Runs;
use super::parents::Later;
use super::scanner::Scan;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Frame {
    /// The envelope's open elements.
    levels: Vec<Level>,
    /// The entities that the present document's DOCTYPE declares.
    entities: Option<Arc<text::Entities>>,
    /// A declaration or DOCTYPE has promised a root.
    awaiting_root: bool,
    /// Set while passing over a bad record that is too large to hold.
    recovery: Option<search::Search>,
    /// The last sound record's name, by which the next is recognised after a fault.
    record_name: String,
    charset: charset::Charset,
    /// For each open element, what is known of its children that are still to come.
    #[serde(default)]
    later: Vec<Later>,
    /// What the DOCTYPE declares of attributes, if that can change any value.
    attlists: Option<Arc<attlist::Attlists>>,
    /// A document has ended.
    #[serde(default)]
    follows_another: bool,
    /// A record or a root has been found to lack its end tag.
    #[serde(default)]
    has_unclosed_elements: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Level {
    name: String,
    /// Its `xmlns` attributes, as (name, value).
    namespaces: Vec<(String, String)>,
    /// Its wanted attributes and children so far, packed.
    fields: Vec<u8>,
    /// It is the root, and elements of its own name lie inside it.
    #[serde(default)]
    has_namesakes: bool,
}

struct Walker<'s, 'a> {
    scan: &'s mut Scan<'a>,
    frame: &'s mut Frame,
    text: Utf8Runs<'a>,
    /// Whether the last thing met was a record, so that an element of its name is one too.
    after_record: bool,
    /// For each kind of doubt about the encoding, where the last search found the safe text to end.
    safe_ends: [usize; 2],
    /// As the open elements declare them.
    nil_prefixes: NilPrefixes,
}

/// Whether a name with these bytes around it is a tag's.
pub(super) fn marks_tag(before: u8, after: u8) -> bool {
    matches!(before, b'<' | b':') && ends_name(after)
}

impl Level {
    fn named(name: &str) -> Self {
        Self { name: name.into(), namespaces: Vec::new(), fields: Vec::new(), has_namesakes: false }
    }
}

impl Frame {
    /// Whether a record's bytes can be copied into other XML: no entity of a DOCTYPE may be in them.
    pub fn allows_copying(&self) -> bool {
        self.entities.is_none()
    }

    pub(super) fn is_in_envelope(&self) -> bool {
        !self.levels.is_empty()
    }

    /// How far to look for an end tag.
    fn reach(&self, max_bytes: usize) -> nesting::Reach {
        nesting::Reach { max_bytes, is_wary: self.has_unclosed_elements }
    }

    fn set_doctype(&mut self, doctype: dtd::Doctype) {
        self.entities = (!doctype.entities.is_empty()).then(|| Arc::new(doctype.entities));
        self.attlists = doctype.attlists.have_effect().then(|| Arc::new(doctype.attlists));
    }

    fn expansion(&self) -> Expansion<'_> {
        Expansion::new(self.entities.as_deref(), self.attlists.as_deref())
    }
}
