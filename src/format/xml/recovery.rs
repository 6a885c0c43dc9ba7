//! Rejects what is broken in XML, and goes on: with the next record, or after a document that was cut off, with the next.

use super::nesting::{Nesting, Stop};
use super::search::Search;
use super::tags::{Kind, Tag};
use super::text::check_name;
use super::{Level, Walker};
use crate::document::MAX_DEPTH;
use crate::format::scanner::{Progress, cut_short};
use crate::format::{Ending, Flaw, SAMPLE_BYTES};

/// How far ahead the root's end tag is looked for, when an element of the same name comes.
const ROOT_REACH_BYTES: usize = 8 * SAMPLE_BYTES;

impl Walker<'_, '_> {
    /// Rejects everything from here to the next safe place. `broken` names the record that the flaw is in.
    #[cold]
    pub(super) fn recover(&mut self, flaw: Flaw, broken: Option<String>, report: bool) -> Progress {
        self.after_record = false;
        let rest = self.scan.rest();
        let mut search = Search::new(rest, &flaw, broken);
        let (passed_bytes, found) = search.run(self.scan, self.frame);
        let is_large = passed_bytes > self.scan.reading.max_document_bytes;
        if !found && !is_large && self.scan.is_last() && (flaw == Flaw::Incomplete || !self.frame.levels.is_empty()) {
            return self.scan.reject_rest(flaw, "an XML document", self.is_only_document());
        }
        let is_whole = found || self.scan.is_last();
        if !is_whole && !is_large {
            return None;
        }
        let is_cut_off = found && !is_large && self.is_next_document(&rest[passed_bytes..])?;
        if report {
            let is_beyond = flaw.at() >= passed_bytes || flaw == Flaw::too_large(self.scan.reading.max_document_bytes);
            let flaw = if is_cut_off && is_beyond { Flaw::Incomplete } else { flaw };
            let kept_bytes = rest[..passed_bytes].trim_ascii_end().len();
            self.scan.reject(flaw, (!is_large).then_some(self.scan.at + kept_bytes));
        }
        self.scan.at += passed_bytes;
        self.frame.has_unclosed_elements |= search.is_unclosed;
        self.frame.recovery = (!is_whole).then_some(search);
        // A search that goes on must see the frame that it began with.
        self.frame.awaiting_root &= !is_whole;
        if is_cut_off {
            self.close_document();
        } else if self.frame.levels.is_empty() {
            self.frame.charset.end_document();
        }
        Some(())
    }

    /// Goes on through a record that was too large to hold.
    pub(super) fn go_on_recovering(&mut self) -> Progress {
        let mut search = self.frame.recovery.take()?;
        let (passed_bytes, found) = search.run(self.scan, self.frame);
        self.scan.at += passed_bytes;
        self.frame.has_unclosed_elements |= search.is_unclosed;
        self.frame.recovery = (!found && !self.scan.is_last()).then_some(search);
        self.frame.awaiting_root &= self.frame.recovery.is_some();
        self.frame.recovery.is_none().then_some(())
    }

    /// Waits for the rest of a record. But a pause just after the root's end tag means that it will not come.
    pub(super) fn await_rest(&mut self, name: &str) -> Progress {
        let is_paused = self.scan.is_overdue || (self.scan.ending == Ending::Quiet && self.frame.follows_another);
        let root = &self.frame.levels.first().filter(|root| is_paused && root.name != name)?.name;
        let has_ended = self.scan.rest().trim_ascii_end().ends_with(format!("</{root}>").as_bytes());
        if has_ended { self.recover(Flaw::Incomplete, Some(name.into()), true) } else { None }
    }

    /// Rejects a start tag of the envelope, yet enters the element `name`: its children are at their depth all the same.
    pub(super) fn broken_tag(&mut self, flaw: Flaw, name: Option<&str>) -> Progress {
        let depth = self.frame.levels.len();
        let name = name.filter(|name| depth < MAX_DEPTH && check_name(name).is_ok());
        self.frame.levels.extend(name.map(Level::named));
        let progress = self.recover(flaw, None, true);
        if progress.is_none() {
            self.frame.levels.truncate(depth);
        }
        self.refresh_parents();
        progress
    }

    /// Whether `bytes` start a new document, though the present one has not ended. `None` if more are needed to tell.
    pub(super) fn is_next_document(&mut self, bytes: &[u8]) -> Option<bool> {
        let Some(root) = self.frame.levels.first().filter(|_| bytes.starts_with(b"<")) else { return Some(false) };
        let (tag, records) = (Tag::at(bytes, self.scan.is_last())?, &self.scan.reading.records);
        let is_record = records.are_named(tag.name) || self.frame.record_name == tag.name;
        if tag.kind != Kind::Start || tag.name != root.name || root.has_namesakes || is_record {
            return Some(tag.kind == Kind::Prolog);
        }
        let found = Nesting::of(bytes, tag.name, &[], self.frame.reach(ROOT_REACH_BYTES));
        let names = self.names(tag.name);
        let has_no_use =
            records.cannot_lie_below(&names) && !(records.matches(&names) && self.frame.record_name.is_empty());
        let is_paused = self.scan.ending == Ending::Quiet && found.is_balanced && self.frame.follows_another;
        let is_next = match found.stop {
            Stop::OwnEnd | Stop::ChildEnd | Stop::EnvelopeEnd => false,
            Stop::NewDocument => true,
            Stop::Exhausted if self.scan.is_last() => true,
            Stop::Exhausted if !is_paused && !self.scan.is_overdue => return None,
            Stop::Exhausted | Stop::OutOfReach | Stop::ManyOpen => {
                self.frame.follows_another || (has_no_use && found.ends_in_namesake)
            }
        };
        self.frame.has_unclosed_elements |= is_next && found.stop != Stop::NewDocument;
        self.frame.levels[0].has_namesakes = !is_next;
        Some(is_next)
    }

    /// Reports that the document ends here unfinished.
    pub(super) fn cut_off(&mut self) -> Progress {
        let within = self.frame.levels.last().map_or("an XML document".into(), |level| format!("<{}>", level.name));
        if self.scan.rest().is_empty() {
            return self.scan.reject_rest(Flaw::Incomplete, &within, self.is_only_document());
        }
        self.scan.reject(cut_short(&within), Some(self.scan.at));
        self.close_document();
        Some(())
    }

    fn close_document(&mut self) {
        self.frame.levels.clear();
        self.end_of_element();
        self.refresh_parents();
    }

    /// Whether the document at hand is the first of an input that is one file or pipe.
    fn is_only_document(&self) -> bool {
        self.scan.reading.is_one_part && !self.frame.follows_another
    }
}
