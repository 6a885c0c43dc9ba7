//! One XML element, through the library's tokenizer.

use super::Frame;
use super::nil::{self, NilPrefixes};
use super::text::{self, Expansion, malformed, text_value};
use super::tokens::{NEW_DOCUMENT, Tokens};
use crate::document::{Kind, MAX_DEPTH, Value, Want};
use crate::format::shape::{Class, Packer};
use crate::format::{Flaw, Reading};
use quick_xml::events::{BytesStart, Event};
use smallvec::SmallVec;

struct Parser<'p> {
    packer: &'p mut Packer,
    expansion: Expansion<'p>,
    arrays: &'p [String],
    nil_prefixes: NilPrefixes,
    is_record: bool,
}

/// What lies around an element.
#[derive(Clone, Copy)]
pub(super) struct Setting<'s> {
    pub reading: &'s Reading,
    pub frame: &'s Frame,
    pub nil_prefixes: &'s NilPrefixes,
    /// It is a record, and not a field of the envelope.
    pub is_record: bool,
}

/// An element being read. It is packed as an object only once it shows an attribute or a child.
struct Element<'e> {
    name: &'e [u8],
    want: Option<&'e Want>,
    is_object: bool,
    has_children: bool,
    depth: usize,
}

/// Checks the whole element that `text` starts with, packs the wanted parts, and returns its length.
pub(super) fn parse(text: &str, want: Option<&Want>, setting: Setting, packer: &mut Packer) -> Result<usize, Flaw> {
    let Setting { reading, frame, nil_prefixes, is_record } = setting;
    packer.builder.clear();
    packer.scratch.clear();
    let mut tokens = Tokens::new(text);
    let mut parser = Parser {
        packer,
        expansion: frame.expansion(),
        arrays: &reading.arrays,
        nil_prefixes: nil_prefixes.clone(),
        is_record,
    };
    let root = Element { name: b"", want, is_object: false, has_children: false, depth: 1 };
    match tokens.next()? {
        Event::Start(tag) => parser.element(&mut tokens, &tag, false, root)?,
        Event::Empty(tag) => parser.element(&mut tokens, &tag, true, root)?,
        _ => return Err(Flaw::Incomplete),
    }
    Ok(tokens.at())
}

impl Parser<'_> {
    fn make_object(&mut self, element: &mut Element) {
        if !std::mem::replace(&mut element.is_object, true) && element.want.is_some() {
            self.packer.open(element.name, Kind::Object);
        }
    }

    fn element(
        &mut self,
        tokens: &mut Tokens,
        tag: &BytesStart,
        is_empty: bool,
        mut element: Element,
    ) -> Result<(), Flaw> {
        let content_at = tokens.at();
        if element.depth > MAX_DEPTH {
            return Err(Flaw::too_deep(content_at));
        }
        text::check_name(tag.name().0).map_err(|cause| malformed(content_at, cause))?;
        let outer = self.packer.enter(b'<', tag.name().0.as_bytes());
        let outer_changes = self.nil_prefixes.0.len();
        let is_nil = self.expansion.may_have_attributes(tag)
            && self.attributes(tag, content_at - 1 - usize::from(is_empty), &mut element)?;
        let text_from = self.packer.scratch.len();
        let content_end = if is_empty { content_at } else { self.content(tokens, &mut element, false)? };
        let mut scratch = std::mem::take(&mut self.packer.scratch);
        let value = text_value(&scratch[text_from..]);
        let name = if element.is_object { b"#text" } else { element.name };
        let wanted = element.want.is_some_and(|want| !element.is_object || want.child(name).is_some());
        if !value.is_null() {
            if element.has_children {
                self.packer.give_up_trace();
            }
            self.packer.enter(b'#', if element.is_object { b"@" } else { b"" });
            self.packer.hole(content_at..content_end, Class::Text, wanted.then_some(name), value);
        } else if wanted && !element.is_object {
            self.packer.constant(name, Value::NULL);
        }
        scratch.truncate(text_from);
        self.packer.scratch = scratch;
        if element.is_object && element.want.is_some() {
            if is_nil {
                self.packer.nullify();
            }
            self.packer.close_element(self.arrays);
        }
        self.nil_prefixes.0.truncate(outer_changes);
        self.packer.leave(outer);
        Ok(())
    }

    /// Packs the attributes of a tag whose last ends before `end`. Returns whether they make the element nil.
    fn attributes(&mut self, tag: &BytesStart, end: usize, element: &mut Element) -> Result<bool, Flaw> {
        let (outer, outer_changes) = (self.packer.enter(b' ', b""), self.nil_prefixes.0.len());
        let all = self.expansion.attributes(tag).map_err(|flaw| moved(flaw, end))?;
        let mut scratch = std::mem::take(&mut self.packer.scratch);
        let text_from = scratch.len();
        // A declaration holds for the attributes before it too.
        for declaration in all.iter().filter(|attribute| attribute.is_namespace()) {
            declaration.decode(&mut self.expansion, &mut scratch).map_err(|flaw| moved(flaw, end))?;
            self.nil_prefixes.declare(declaration.name, text_value(&scratch[text_from..]).data);
            scratch.truncate(text_from);
        }
        let (mut is_nil, mut has_others) = (false, false);
        for attribute in &all {
            // The names so far stay in the context, since none of them may come again.
            self.packer.enter(b'@', attribute.name.as_bytes());
            if attribute.is_namespace() {
                let prefix = attribute.name.strip_prefix("xmlns:");
                self.packer.enter(b'=', &[prefix.is_some_and(|prefix| self.nil_prefixes.has(prefix)).into()]);
                continue;
            }
            attribute.decode(&mut self.expansion, &mut scratch).map_err(|flaw| moved(flaw, end))?;
            let value = text_value(&scratch[text_from..]);
            let mut name = SmallVec::<[u8; 32]>::from_slice(b"@");
            name.extend_from_slice(attribute.name.as_bytes());
            let wanted = element.want.and_then(|want| want.child(&name)).map(|_| &name[..]);
            if let Some((prefix, truth)) = nil::claim(attribute.name, value.data) {
                // It decides what is packed, so it is part of a shape, and no value in one.
                self.packer.enter(b'=', &[truth.map_or(2, u8::from)]);
                let truth = truth.filter(|_| self.nil_prefixes.has(prefix));
                is_nil |= truth == Some(true);
                if truth != Some(false) {
                    self.make_object(element);
                    wanted.into_iter().for_each(|name| self.packer.constant(name, value));
                }
                // A shape would have to drop it or keep it before it met the declaration.
                let declared = format!("xmlns:{prefix}");
                let is_declared_later =
                    || all.iter().any(|it| it.name == declared && it.bytes_after < attribute.bytes_after);
                if matches!(value.data, b"false" | b"0") && is_declared_later() {
                    self.packer.give_up_trace();
                }
            } else {
                has_others = true;
                self.make_object(element);
                // A default has no place in the text, but no shape is learnt where there are any.
                let quote_at = end - attribute.bytes_after - 1;
                let range = quote_at.saturating_sub(attribute.raw.len())..quote_at;
                self.packer.hole(range, Class::Attribute(attribute.quote), wanted, value);
            }
            scratch.truncate(text_from);
        }
        self.packer.scratch = scratch;
        self.packer.leave(outer);
        for (prefix, is_instance) in &self.nil_prefixes.0[outer_changes..] {
            self.packer.enter(b'0' + u8::from(*is_instance), prefix.as_bytes());
        }
        // A record that has other attributes is still a document of those.
        is_nil &= !(self.is_record && element.depth == 1 && has_others);
        if is_nil {
            self.packer.enter(b'!', b"");
        }
        Ok(is_nil)
    }

    /// Reads up to the element's end tag, or to the end of an entity's text. Returns where the content ends.
    fn content(&mut self, tokens: &mut Tokens, element: &mut Element, in_entity: bool) -> Result<usize, Flaw> {
        loop {
            let at = tokens.at();
            let event = tokens.next()?;
            match &event {
                Event::Start(tag) | Event::Empty(tag) => {
                    element.has_children = true;
                    self.make_object(element);
                    let name = tag.name().0.as_bytes();
                    let want = element.want.and_then(|want| want.child(name));
                    let child = Element { name, want, is_object: false, has_children: false, depth: element.depth + 1 };
                    self.element(tokens, tag, matches!(event, Event::Empty(_)), child)?;
                }
                Event::Text(raw) => {
                    text::check_text(raw.as_bytes()).map_err(|cause| malformed(at, cause))?;
                    text::append_literal(raw.as_bytes(), &mut self.packer.scratch);
                }
                Event::GeneralRef(reference) => {
                    if let Some(text) =
                        self.expansion.resolve(reference, &mut self.packer.scratch).map_err(|flaw| moved(flaw, at))?
                    {
                        self.expansion.depth += 1;
                        self.content(&mut Tokens::new(text), element, true).map_err(|flaw| match flaw {
                            Flaw::Incomplete => malformed(at, "an entity's markup is not closed"),
                            flaw => moved(flaw, at),
                        })?;
                        self.expansion.depth -= 1;
                    }
                }
                Event::CData(data) => {
                    self.packer.give_up_trace();
                    text::append_literal(data.as_bytes(), &mut self.packer.scratch);
                }
                Event::Comment(_) | Event::PI(_) => self.packer.give_up_trace(),
                Event::End(_) => return Ok(at),
                Event::Eof if in_entity => return Ok(at),
                Event::Eof => return Err(Flaw::Incomplete),
                Event::Decl(_) | Event::DocType(_) => {
                    return Err(malformed(at, NEW_DOCUMENT));
                }
            }
        }
    }
}

fn moved(flaw: Flaw, at: usize) -> Flaw {
    match flaw {
        Flaw::Malformed(_, cause) => Flaw::Malformed(at, cause),
        Flaw::Limit(_, cause) => Flaw::Limit(at, cause),
        Flaw::Incomplete => flaw,
    }
}
