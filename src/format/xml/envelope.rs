//! Walks the elements around XML records, a token at a time, so that none has to fit in memory.

use super::declaration::declared_encoding;
use super::tags::opens_document;
use super::text::{self, ends_name, malformed};
use super::tokens::Tokens;
use super::{Frame, Level, NilPrefixes, Walker, dtd, marks_tag};
use crate::document::MAX_DEPTH;
use crate::format::scanner::{Progress, Scan};
use crate::format::{BYTE_ORDER_MARK, Flaw, Utf8Runs, skip_space};
use quick_xml::events::{BytesStart, Event};
use std::borrow::Cow;

pub fn scan(scan: &mut Scan, frame: &mut Frame) -> Progress {
    let mut walker = Walker {
        text: Utf8Runs::new(scan.bytes),
        scan,
        frame,
        after_record: false,
        safe_ends: [0; 2],
        nil_prefixes: NilPrefixes::default(),
    };
    walker.refresh_parents();
    while !walker.scan.parents.ends_look_ahead {
        if walker.frame.recovery.is_some() {
            walker.go_on_recovering()?;
        }
        walker.scan.at = skip_space(walker.scan.bytes, walker.scan.at);
        let name = walker.frame.record_name.as_bytes();
        match walker.scan.rest() {
            [] if walker.scan.is_last() && (walker.frame.awaiting_root || !walker.frame.levels.is_empty()) => {
                return walker.cut_off();
            }
            [] => return None,
            [b'<', tag @ ..]
                if walker.after_record
                    && tag.starts_with(name)
                    && tag.get(name.len()).is_some_and(|&byte| ends_name(byte)) =>
            {
                walker.record(None)?;
            }
            _ => {
                walker.after_record = false;
                if let Err(flaw) = walker.token()? {
                    walker.recover(flaw, None, true)?;
                }
            }
        }
    }
    None
}

impl Walker<'_, '_> {
    pub(super) fn refresh_parents(&mut self) {
        let Frame { levels, later, .. } = self.frame;
        self.scan.parents.set(self.scan.reading, levels.iter().map(|level| &level.fields[..]), later);
        self.nil_prefixes.0.clear();
        for (declaration, uri) in levels.iter().flat_map(|level| &level.namespaces) {
            self.nil_prefixes.declare(declaration, uri.as_bytes());
        }
    }

    #[inline]
    pub(super) fn end_of_element(&mut self) {
        if self.frame.levels.is_empty() {
            (self.frame.entities, self.frame.attlists, self.frame.awaiting_root) = (None, None, false);
            self.frame.follows_another = true;
            self.frame.charset.end_document();
        }
    }

    /// Takes one token that is not known to start a record.
    fn token(&mut self) -> Option<Result<(), Flaw>> {
        let (window, at_top) = (self.window(), self.frame.levels.is_empty());
        if at_top && window.as_bytes().starts_with(BYTE_ORDER_MARK) {
            self.scan.at += BYTE_ORDER_MARK.len();
            return Some(Ok(()));
        }
        if !window.starts_with('<') {
            return self.loose_text(window);
        }
        if at_top && self.scan.pass_page()? {
            self.frame.awaiting_root = false;
            return Some(Ok(()));
        }
        let (rest, root) = (self.scan.rest(), self.frame.levels.first());
        if root.is_some_and(|root| opens_document(rest) || rest[1..].starts_with(root.name.as_bytes()))
            && self.is_next_document(rest)?
        {
            return self.cut_off().map(Ok);
        }
        let name_end = window.bytes().skip(1).position(|byte| ends_name(byte) || byte == b'<').map(|at| at + 1);
        let name = name_end.map(|end| &window[1..end]).filter(|name| name.starts_with(text::is_name_start));
        if let Some(name) = name
            && (self.scan.reading.records.is_top() || self.scan.reading.records.matches(&self.names(name)))
        {
            self.after_record = self.frame.record_name == name;
            return self.record(Some(name)).map(Ok);
        }
        let mut tokens = Tokens::lenient(window);
        let event = match self.explain(tokens.next(), window)? {
            Ok(event) => event,
            Err(flaw) if window.starts_with("<!DOCTYPE") => return self.scan.abandon(flaw, "a DOCTYPE").and(None),
            Err(flaw) => {
                let opens = window[1..].split('<').next().is_some_and(|tag| tag.contains('>') && !tag.contains("/>"));
                return self.broken_tag(flaw, name.filter(|_| opens)).map(Ok);
            }
        };
        let problem = match &event {
            Event::Start(tag) | Event::Empty(tag) => {
                return self.start_tag(tag, tokens.at(), matches!(event, Event::Empty(_))).map(Ok);
            }
            Event::End(tag) => self.end_tag(tag.name().0, tokens.at()),
            Event::Decl(_) | Event::DocType(_) if !at_top => return self.cut_off().map(Ok),
            Event::Decl(declaration) => {
                let end = Some(self.scan.at + tokens.at());
                let label = declared_encoding(&window["<?xml".len()..tokens.at() - "?>".len()]);
                let label = label.map(|label| label.map(Cow::Borrowed)).unwrap_or_else(|cause| {
                    self.scan.reject(malformed(0, cause), end);
                    // The stream was decoded by this, all the same.
                    declaration.encoding().and_then(Result::ok)
                });
                if self.frame.awaiting_root {
                    self.scan.reject(malformed(0, "a declaration or DOCTYPE before this one has no root"), end);
                }
                if !self.scan.reading.forces_encoding {
                    self.frame.charset.declare(label.as_ref().map(|label| label.as_bytes()));
                }
                (self.frame.entities, self.frame.attlists, self.frame.awaiting_root) = (None, None, true);
                None
            }
            Event::DocType(_) => {
                let (doctype, outcome) = dtd::read(&window[..tokens.at()]);
                if let Err(flaw) = outcome {
                    self.scan.reject(flaw, Some(self.scan.at + tokens.at()));
                }
                self.frame.set_doctype(doctype);
                self.frame.awaiting_root = true;
                None
            }
            Event::CData(_) if at_top => Some("CDATA outside any element".into()),
            _ => None,
        };
        if problem.is_none() {
            self.scan.at += tokens.at();
        }
        Some(problem.map_or(Ok(()), |cause| Err(malformed(0, cause))))
    }

    /// Closes an element of the envelope, or says why not. One left open would put every later record too deep.
    fn end_tag(&mut self, name: &str, tag_bytes: usize) -> Option<String> {
        let (levels, records) = (&self.frame.levels, &self.scan.reading.records);
        // A misspelt end tag is taken to close an element that cannot hold records.
        let is_aside = || levels.len() > 1 && records.cannot_lie_below(&self.names("")[..levels.len()]);
        let opened = levels.iter().rposition(|level| level.name == name);
        let Some(depth) = opened.or_else(|| is_aside().then(|| levels.len() - 1)) else {
            return Some(format!("</{name}> closes nothing that is open here"));
        };
        if let Some(open) = levels.last().filter(|open| open.name != name) {
            let flaw = malformed(0, format_args!("<{}> is not closed before </{name}>", open.name));
            self.scan.reject(flaw, Some(self.scan.at + tag_bytes));
        }
        self.frame.levels.truncate(depth);
        self.end_of_element();
        self.refresh_parents();
        None
    }

    /// The names from the root down to the element at hand.
    pub(super) fn names<'n>(&'n self, name: &'n str) -> Vec<&'n str> {
        self.frame.levels.iter().map(|level| level.name.as_str()).chain([name]).collect()
    }

    /// Text between the envelope's elements belongs to no record, but must still be well-formed.
    fn loose_text(&mut self, window: &str) -> Option<Result<(), Flaw>> {
        let length = match self.explain(window.find('<').ok_or(Flaw::Incomplete), window)? {
            Ok(_) | Err(Flaw::Incomplete) if self.frame.levels.is_empty() => {
                return Some(Err(malformed(0, "text outside any element")));
            }
            Ok(length) => length,
            Err(flaw) => return Some(Err(flaw)),
        };
        let mut expansion = self.frame.expansion();
        self.scan.packer.scratch.clear();
        let checked = text::decode(&window.as_bytes()[..length], false, &mut expansion, &mut self.scan.packer.scratch);
        Some(checked.map(|()| self.scan.at += length))
    }

    /// An element that is no record.
    fn start_tag(&mut self, tag: &BytesStart, tag_bytes: usize, is_empty: bool) -> Progress {
        let (reading, name) = (self.scan.reading, tag.name().0);
        if let Err(cause) = text::check_name(name) {
            // Most likely a record whose name is damaged, and whose children are then no records.
            let broken = Some(self.frame.record_name.clone()).filter(|name| !name.is_empty());
            return self.recover(malformed(0, cause), broken, true);
        }
        let names = self.names(name);
        let is_foreign = reading.foreign.as_ref().is_some_and(|foreign| foreign.matches(&names));
        let field = reading
            .parent_want
            .child(name.as_bytes())
            .filter(|_| names.len() > 1 && !reading.records.lie_below(&names));
        if is_foreign || field.is_some() {
            let holds_records = |raw| reading.records.may_be_in(raw, marks_tag);
            match self.element(field, false)? {
                Ok(length) if !holds_records(&self.scan.rest()[1..length]) => {
                    if let (Some(_), Some(level)) = (field, self.frame.levels.last_mut()) {
                        self.scan.parents.set_field(
                            &mut level.fields,
                            name.as_bytes(),
                            self.scan.packer.builder.value(),
                        );
                        self.refresh_parents();
                    }
                    self.scan.at += length;
                    self.end_of_element();
                    return Some(());
                }
                Err(flaw) if is_foreign => return self.recover(flaw, Some(name.into()), false),
                _ => {}
            }
        }
        if self.frame.levels.len() == MAX_DEPTH {
            return self.recover(Flaw::too_deep(0), Some(name.into()), true);
        }
        let level = match self.level(tag) {
            Ok(level) => level,
            Err(flaw) => return self.broken_tag(flaw, (!is_empty).then_some(name)),
        };
        if self.frame.levels.is_empty() && !self.frame.record_name.is_empty() {
            self.offer_anchor(name);
        }
        self.scan.at += tag_bytes;
        self.frame.levels.extend((!is_empty).then_some(level));
        self.end_of_element();
        self.refresh_parents();
        Some(())
    }

    fn level(&mut self, tag: &BytesStart) -> Result<Level, Flaw> {
        let (mut level, mut expansion) = (Level::named(tag.name().0), self.frame.expansion());
        for attribute in expansion.attributes(tag)? {
            let value = attribute.value(&mut expansion, &mut self.scan.packer.scratch)?;
            if attribute.is_namespace() {
                level.namespaces.push((attribute.name.into(), value.as_str().into()));
            } else if self.scan.reading.parent_want.child(attribute.name.as_bytes()).is_some() {
                crate::document::pack(&mut level.fields, format!("@{}", attribute.name).as_bytes(), value);
            }
        }
        Ok(level)
    }
}
