//! A stream is decoded by its first declaration. This finds the text of later documents that declare another encoding,
//! and so was misread.

use crate::format::Flaw;
use crate::message::{Setting, message};
use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};

/// The stream's encoding, and what the present document says of its own.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
pub struct Charset {
    /// `None` until the first document has shown it.
    stream: Option<&'static Encoding>,
    doubt: Option<Doubt>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Doubt {
    /// The document declares another encoding, so only ASCII is safe.
    Declared,
    /// It declares none, in a stream that is not UTF-8: it may go on in that encoding, or be UTF-8.
    Undeclared,
}

impl Charset {
    pub fn doubt(self) -> Option<Doubt> {
        self.doubt
    }

    pub fn declare(&mut self, label: Option<&[u8]>) {
        let declared = label.map_or(Some(UTF_8), Encoding::for_label_no_replacement).map(Encoding::output_encoding);
        let stream = *self.stream.get_or_insert(declared.unwrap_or(UTF_8));
        self.doubt = (declared != Some(stream)).then_some(Doubt::Declared);
    }

    pub fn end_document(&mut self) {
        self.doubt = (*self.stream.get_or_insert(UTF_8) != UTF_8).then_some(Doubt::Undeclared);
    }

    /// The length of `text` up to the first character that may have been misread.
    pub fn safe_bytes(self, text: &str) -> usize {
        let was_utf8 = |rest: &str| {
            let (bytes, ..) = self.stream.unwrap_or(UTF_8).encode(&rest[..rest.floor_char_boundary(16)]);
            bytes.utf8_chunks().next().is_some_and(|chunk| !chunk.valid().is_empty())
        };
        let mut others = text.char_indices().filter(|(_, c)| !c.is_ascii()).map(|(at, _)| at);
        others.find(|&at| self.doubt == Some(Doubt::Declared) || was_utf8(&text[at..])).unwrap_or(text.len())
    }

    pub fn flaw(self, at: usize) -> Flaw {
        let sign = if self.doubt == Some(Doubt::Declared) { "declares another encoding" } else { "looks like UTF-8" };
        let name = self.stream.unwrap_or(UTF_8).name();
        let advice = "give the files as a folder or a quoted glob, or force one encoding with ";
        Flaw::Malformed(
            at,
            message!("the input began in {name}, and this document {sign}; {advice}", Setting::Encoding),
        )
    }
}
