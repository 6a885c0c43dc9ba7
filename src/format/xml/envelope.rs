//! Walks the elements around XML records, a token at a time, so that none has to fit in memory.

use super::declaration::declared_encoding;
use super::lex::XmlLexer;
use super::parse::{Setting, parse};
use super::recovery::Recovery;
use super::text::{self, ends_name, malformed};
use super::tokens::Tokens;
use super::{Frame, Level, NilPrefixes, dtd};
use crate::document::{MAX_DEPTH, Want};
use crate::format::scanner::{Progress, Scan};
use crate::format::{Anchor, BYTE_ORDER_MARK, Flaw, Utf8Runs, skip_space};
use quick_xml::events::{BytesStart, Event};
use std::borrow::Cow;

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
                return walker.cut_short();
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

impl<'a> Walker<'_, 'a> {
    fn refresh_parents(&mut self) {
        let Frame { levels, later, .. } = self.frame;
        self.scan.parents.set(self.scan.reading, levels.iter().map(|level| &level.fields[..]), later);
        self.nil_prefixes.0.clear();
        for (declaration, uri) in levels.iter().flat_map(|level| &level.namespaces) {
            self.nil_prefixes.declare(declaration, uri.as_bytes());
        }
    }

    fn cut_short(&mut self) -> Progress {
        let within = self.frame.levels.last().map_or("an XML document".into(), |level| format!("<{}>", level.name));
        self.scan.abandon(Flaw::Incomplete, &within)
    }

    /// The valid text at hand, up to the size limit.
    fn window(&mut self) -> &'a str {
        let text = self.valid_text();
        &text[..text.floor_char_boundary(self.scan.reading.max_document_bytes)]
    }

    /// The text at hand, up to the first byte that is not UTF-8 or may have been decoded wrongly.
    #[inline]
    fn valid_text(&mut self) -> &'a str {
        let (at, text) = (self.scan.at, self.text.from(self.scan.at));
        let Some(doubt) = self.frame.charset.doubt() else { return text };
        let safe_end = &mut self.safe_ends[doubt as usize];
        if *safe_end <= at {
            *safe_end = at + self.frame.charset.safe_bytes(text);
        }
        text.get(..*safe_end - at).unwrap_or(text)
    }

    /// Says why a parse ran out of `window`, if it is not simply that more bytes are to come.
    fn explain<T>(&self, parsed: Result<T, Flaw>, window: &str) -> Option<Result<T, Flaw>> {
        let (after, max_bytes) = (&self.scan.rest()[window.len()..], self.scan.reading.max_document_bytes);
        let is_invalid = || {
            str::from_utf8(&after[..after.len().min(4)])
                .is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_some())
        };
        let is_misread = || {
            let next = after[..after.len().min(20)].utf8_chunks().next().map_or("", |chunk| chunk.valid());
            self.frame.charset.doubt().is_some() && !next.is_empty() && self.frame.charset.safe_bytes(next) == 0
        };
        match parsed {
            Err(Flaw::Incomplete) if window.len() < max_bytes && is_misread() => {
                Some(Err(self.frame.charset.flaw(window.len())))
            }
            Err(Flaw::Incomplete) if window.len() < max_bytes && is_invalid() => {
                Some(Err(Flaw::not_utf8(window.len())))
            }
            Err(Flaw::Incomplete) if self.scan.rest().len() > max_bytes + 4 => Some(Err(Flaw::too_large(max_bytes))),
            Err(Flaw::Incomplete) if !self.scan.is_last() => None,
            Err(Flaw::Incomplete) if self.scan.is_past_limit() => Some(Err(Flaw::too_large(max_bytes))),
            parsed => Some(parsed),
        }
    }

    fn element(&mut self, want: Option<&Want>, is_record: bool) -> Option<Result<usize, Flaw>> {
        let window = self.window();
        let setting =
            Setting { reading: self.scan.reading, frame: self.frame, nil_prefixes: &self.nil_prefixes, is_record };
        let parsed = parse(window, want, setting, self.scan.packer);
        self.explain(parsed, window)
    }

    /// `new_name` is the record's, if it differs from the last one's.
    #[inline]
    fn record(&mut self, new_name: Option<&str>) -> Progress {
        let (reading, depth) = (self.scan.reading, self.frame.levels.len());
        if self.scan.parents.are_incomplete {
            self.frame.later =
                self.scan.look_ahead(crate::format::Frame::Xml(self.frame.clone()), &self.frame.later)?;
            self.refresh_parents();
        }
        self.scan.shapes.assume(&self.nil_prefixes.0);
        if self.after_record && self.scan.wants_anchor(depth) {
            self.offer_anchor(&self.frame.record_name.clone());
        }
        let text = self.valid_text();
        let parsed = if self.frame.entities.is_some() {
            // Such a record cannot be copied as it is, so all of it is packed.
            self.element(Some(Want::WHOLE), true)?
        } else if self.frame.attlists.is_some() {
            self.element(Some(&reading.want), true)?
        } else if let Some(length) = self.scan.shapes.scan(XmlLexer, reading, text.as_bytes(), self.scan.packer) {
            Ok(length)
        } else {
            let window = self.window();
            let setting = Setting { reading, frame: self.frame, nil_prefixes: &self.nil_prefixes, is_record: true };
            let parsed = self.scan.shapes.parse(window.as_bytes(), self.scan.packer, |packer| {
                parse(window, Some(&reading.want), setting, packer)
            });
            self.explain(parsed, window)?
        };
        match parsed {
            Ok(length) => {
                self.scan.deliver(self.scan.at + length, Some(self.frame));
                self.after_record = true;
                if let Some(name) = new_name {
                    name.clone_into(&mut self.frame.record_name);
                }
                self.end_of_element();
                Some(())
            }
            Err(flaw) => self.recover(flaw, Some(new_name.unwrap_or(&self.frame.record_name).into()), true),
        }
    }

    /// Offers the start tag at hand as an anchor.
    fn offer_anchor(&mut self, name: &str) {
        let (frame, depth) = (crate::format::Frame::Xml(self.frame.clone()), self.frame.levels.len());
        self.scan.anchor = Some(Anchor { frame, marker: format!("<{name}").into(), lead_bytes: 0, depth });
    }

    #[inline]
    fn end_of_element(&mut self) {
        if self.frame.levels.is_empty() {
            (self.frame.entities, self.frame.attlists, self.frame.awaiting_root) = (None, None, false);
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
            Event::Decl(_) | Event::DocType(_) if !at_top => return self.cut_short().and(None),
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
    fn names<'n>(&'n self, name: &'n str) -> Vec<&'n str> {
        self.frame.levels.iter().map(|level| level.name.as_str()).chain([name]).collect()
    }

    /// Rejects a start tag of the envelope, yet enters the element `name`: its children are at their depth all the same.
    fn broken_tag(&mut self, flaw: Flaw, name: Option<&str>) -> Progress {
        let depth = self.frame.levels.len();
        let name = name.filter(|name| depth < MAX_DEPTH && text::check_name(name).is_ok());
        self.frame.levels.extend(name.map(Level::named));
        let progress = self.recover(flaw, None, true);
        if progress.is_none() {
            self.frame.levels.truncate(depth);
        }
        self.refresh_parents();
        progress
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
            let holds_records =
                |raw| reading.records.may_be_in(raw, |before, after| matches!(before, b'<' | b':') && ends_name(after));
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
            return self.scan.abandon(Flaw::too_deep(0), "the elements around the records");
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

    /// Rejects everything from here to the next safe place. `broken` names the record that the flaw is in.
    fn recover(&mut self, flaw: Flaw, broken: Option<String>, report: bool) -> Progress {
        self.after_record = false;
        let rest = self.scan.rest();
        let mut recovery = Recovery::new(broken, rest.starts_with(b"<"));
        let (passed_bytes, found) = recovery.search(rest, self.frame, self.scan.reading, self.scan.is_last());
        let end = self.scan.at + passed_bytes;
        let is_large = passed_bytes > self.scan.reading.max_document_bytes;
        if !found && !is_large && self.scan.is_last() && (flaw == Flaw::Incomplete || !self.frame.levels.is_empty()) {
            return self.scan.abandon(flaw, "an XML document");
        }
        let is_whole = found || self.scan.is_last();
        if !is_whole && !is_large {
            return None;
        }
        if report {
            let kept_bytes = rest[..passed_bytes].trim_ascii_end().len();
            self.scan.reject(flaw, (!is_large).then_some(self.scan.at + kept_bytes));
        }
        self.scan.at = end;
        self.frame.recovery = (!is_whole).then_some(recovery);
        self.frame.awaiting_root = false;
        if self.frame.levels.is_empty() {
            self.frame.charset.end_document();
        }
        Some(())
    }

    fn go_on_recovering(&mut self) -> Progress {
        let mut recovery = self.frame.recovery.take()?;
        let (passed_bytes, found) =
            recovery.search(self.scan.rest(), self.frame, self.scan.reading, self.scan.is_last());
        self.scan.at += passed_bytes;
        self.frame.recovery = (!found && !self.scan.is_last()).then_some(recovery);
        self.frame.recovery.is_none().then_some(())
    }
}
