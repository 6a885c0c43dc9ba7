//! Reads XML that docjoin has written itself, and has at hand whole.

use super::parse_root;
use crate::document::Builder;
use crate::format::Reading;
use crate::format::shape::Packer;
use quick_xml::events::Event;

/// One element, packed. `arrays` are the children that are arrays even when alone.
pub fn unpack(element: &str, arrays: &[String]) -> Option<Builder> {
    let (reading, mut packer) = (Reading { arrays: arrays.into(), ..Reading::default() }, Packer::default());
    parse_root(element, &reading, &mut packer).1.ok().map(|_| packer.builder)
}

/// The elements called `name` that `bytes` start with.
pub fn leading_elements<'b>(bytes: &'b [u8], name: &str) -> Option<Vec<&'b str>> {
    let text = str::from_utf8(bytes).ok()?;
    let (mut reader, mut elements) = (quick_xml::Reader::from_str(text), Vec::new());
    loop {
        let start = reader.buffer_position() as usize;
        match reader.read_event().ok()? {
            Event::Start(tag) if tag.name().0 == name => _ = reader.read_to_end(tag.name()).ok()?,
            Event::Empty(tag) if tag.name().0 == name => {}
            _ => return Some(elements),
        }
        elements.push(&text[start..reader.buffer_position() as usize]);
    }
}
