//! Reads the start of an XML input, so that its records can be chosen.

use super::parse::{Setting, parse};
use super::tokens::Tokens;
use super::{Frame, NilPrefixes, dtd};
use crate::document::{MAX_DEPTH, Want};
use crate::format::shape::Packer;
use crate::format::{Flaw, Reading};
use quick_xml::events::Event;

/// Packs the first root in `text` as far as it can be read. Returns its name, and where it ends.
pub fn parse_root(text: &str, reading: &Reading, packer: &mut Packer) -> (String, Result<usize, Flaw>) {
    let (mut tokens, mut frame) = (Tokens::lenient(text), Frame::default());
    loop {
        let at = tokens.at();
        match tokens.next() {
            Ok(Event::Start(tag) | Event::Empty(tag)) => {
                let setting =
                    Setting { reading, frame: &frame, nil_prefixes: &NilPrefixes::default(), is_record: true };
                let parsed = parse(&text[at..], Some(Want::WHOLE), setting, packer);
                return (tag.name().0.into(), parsed.map(|length| at + length));
            }
            Ok(Event::DocType(_)) => frame.set_doctype(dtd::read(&text[at..tokens.at()]).0),
            Ok(Event::Eof) => return (String::new(), Err(Flaw::Incomplete)),
            Ok(_) => {}
            Err(flaw) => return (String::new(), Err(flaw)),
        }
    }
}

/// Whether `text` has more than comments, processing instructions and space.
pub fn has_element(text: &str) -> bool {
    let mut tokens = Tokens::lenient(text);
    let mut events = std::iter::from_fn(|| tokens.next().ok().filter(|event| *event != Event::Eof));
    events.any(|event| matches!(event, Event::Start(_) | Event::Empty(_) | Event::Decl(_) | Event::DocType(_)))
}

/// Whether the first root is `rows`, or its first two children share a name. `None` if `text` does not tell.
pub fn root_holds_a_list(text: &str) -> Option<bool> {
    let (mut tokens, mut open, mut first) = (Tokens::lenient(text), Vec::<String>::new(), None::<String>);
    tokens.reader.config_mut().allow_dangling_amp = true;
    loop {
        let event = tokens.reader.read_event().ok()?;
        match &event {
            Event::Start(tag) | Event::Empty(tag) => {
                let name = tag.name().0;
                match (open.len(), &first) {
                    (0, _) if name == "rows" || matches!(event, Event::Empty(_)) => return Some(name == "rows"),
                    (1, Some(first)) => return Some(first == name),
                    (1, None) => first = Some(name.into()),
                    _ => {}
                }
                if matches!(event, Event::Start(_)) && open.len() < MAX_DEPTH {
                    open.push(name.into());
                }
            }
            // A bad first record must not hide the second: an end tag closes all that is open inside it.
            Event::End(tag) => match open.iter().rposition(|name| name == tag.name().0) {
                Some(0) => return Some(false),
                Some(depth) => open.truncate(depth),
                None => {}
            },
            Event::Eof => return None,
            _ => {}
        }
    }
}

/// How many of the first bytes are blank space, declarations, comments and the like, as far as those are whole.
pub fn prolog_bytes(bytes: &[u8]) -> usize {
    let (text, mut at) = (bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()), 0);
    loop {
        at = text.len() - text[at..].trim_start_matches([' ', '\t', '\r', '\n', '\u{feff}']).len();
        let mut tokens = Tokens::lenient(&text[at..]);
        match tokens.next() {
            Ok(Event::Comment(_) | Event::PI(_) | Event::Decl(_) | Event::DocType(_)) => at += tokens.at(),
            _ => return at,
        }
    }
}
