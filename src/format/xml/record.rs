//! Reads one element whole: a record, or a field of its envelope.

use super::Walker;
use super::lex::XmlLexer;
use super::parse::{Setting, parse};
use crate::document::Want;
use crate::format::scanner::Progress;
use crate::format::{Anchor, Flaw, is_space};

impl<'a> Walker<'_, 'a> {
    /// The valid text at hand, up to the size limit.
    pub(super) fn window(&mut self) -> &'a str {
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
    pub(super) fn explain<T>(&self, parsed: Result<T, Flaw>, window: &str) -> Option<Result<T, Flaw>> {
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

    pub(super) fn element(&mut self, want: Option<&Want>, is_record: bool) -> Option<Result<usize, Flaw>> {
        let window = self.window();
        let setting =
            Setting { reading: self.scan.reading, frame: self.frame, nil_prefixes: &self.nil_prefixes, is_record };
        let parsed = parse(window, want, setting, self.scan.packer);
        self.explain(parsed, window)
    }

    /// `new_name` is the record's, if it differs from the last one's.
    #[inline]
    pub(super) fn record(&mut self, new_name: Option<&str>) -> Progress {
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
        let is_plain = new_name.is_none() && self.frame.entities.is_none() && self.frame.attlists.is_none();
        if is_plain
            && self.scan.gap().is_some_and(|gap| gap.iter().all(|&byte| is_space(byte)))
            && self.scan.deliver_run::<XmlLexer>(
                text.len(),
                "<>".len() + self.frame.record_name.len(),
                Some(self.frame),
            )
        {
            return Some(());
        }
        let parsed = if self.frame.entities.is_some() {
            // Such a record cannot be copied as it is, so all of it is packed.
            self.element(Some(Want::WHOLE), true)
        } else if self.frame.attlists.is_some() {
            self.element(Some(&reading.want), true)
        } else if let Some(length) = self.scan.shapes.scan(XmlLexer, reading, text.as_bytes(), self.scan.packer) {
            Some(Ok(length))
        } else {
            let window = self.window();
            let setting = Setting { reading, frame: self.frame, nil_prefixes: &self.nil_prefixes, is_record: true };
            let parsed = self.scan.shapes.parse(window.as_bytes(), self.scan.packer, |packer| {
                parse(window, Some(&reading.want), setting, packer)
            });
            self.explain(parsed, window)
        };
        let name = |frame: &super::Frame| new_name.unwrap_or(&frame.record_name).to_string();
        match parsed {
            None => self.await_rest(&name(self.frame)),
            Some(Ok(length)) => {
                self.scan.deliver(self.scan.at + length, Some(self.frame));
                self.after_record = true;
                if let Some(name) = new_name {
                    name.clone_into(&mut self.frame.record_name);
                }
                self.end_of_element();
                Some(())
            }
            Some(Err(flaw)) => self.recover(flaw, Some(name(self.frame)), true),
        }
    }

    /// Offers the start tag at hand as an anchor.
    pub(super) fn offer_anchor(&mut self, name: &str) {
        let (frame, depth) = (crate::format::Frame::Xml(self.frame.clone()), self.frame.levels.len());
        self.scan.anchor = Some(Anchor { frame, marker: format!("<{name}").into(), lead_bytes: 0, depth });
    }
}
