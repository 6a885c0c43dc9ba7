//! Finds the next safe place after a fault: a record's start tag that is not inside the broken record, a new document,
//! the envelope's end tag, or whatever element follows the broken record's own end tag.

use super::Frame;
use super::nesting::{Nesting, Reach, Stop};
use super::tags::{Kind, Tag, indentation, is_empty_tag};
use super::text::is_name_start;
use crate::format::scanner::Scan;
use crate::format::{Ending, Flaw, reach_bytes, skip_space};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Search {
    broken: Option<String>,
    /// What ends the comment, CDATA section or processing instruction that the search is in.
    inside: Option<String>,
    /// Elements opened meanwhile that share a name with the envelope's.
    shadows: usize,
    /// The last thing passed was the broken record's end tag.
    after_own_end: bool,
    /// The search stands at the faulty markup itself, which is no safe place but may open a comment.
    at_fault: bool,
    /// The broken record's end tag has yet to come.
    #[serde(default)]
    is_open: bool,
    /// The record is past a limit, and may well be sound.
    #[serde(default)]
    is_past_limit: bool,
    /// How far its first child is indented.
    #[serde(default)]
    child_indentation: Option<usize>,
    /// It was found to have no end tag.
    #[serde(default)]
    pub is_unclosed: bool,
    /// Its flaw is that its end tag is misspelt.
    #[serde(default)]
    has_misspelt_end: bool,
    /// The byte before the tag at hand ends another.
    #[serde(default)]
    follows_tag: bool,
    /// Set once it is taken to go on further than a look can reach: how many elements of its name are open in it.
    #[serde(default)]
    open_namesakes: Option<usize>,
}

/// What a look ahead makes of a start tag that may lie inside the broken record.
enum Verdict {
    /// The safe place is this far on.
    Resume(usize),
    /// The record reaches at least this much further.
    Pass(usize),
}

impl Search {
    /// From the start of `bytes`, where there is this flaw. `broken` names the record that starts there.
    pub fn new(bytes: &[u8], flaw: &Flaw, broken: Option<String>) -> Self {
        let is_open = broken.is_some() && is_empty_tag(bytes) != Some(true);
        let first_child = bytes.iter().take(1024).skip(1).position(|&byte| byte == b'<').map(|at| at + 1);
        let is_namesake = |at: usize| Tag::at(&bytes[at..], true).map(|tag| tag.name) == broken.as_deref();
        let child_indentation = first_child.filter(|&at| !is_namesake(at)).and_then(|at| indentation(bytes, at));
        let (at_fault, is_past_limit) = (bytes.starts_with(b"<"), matches!(flaw, Flaw::Limit(..)));
        let is_at_own_level = |content: &[u8]| {
            let found = Nesting::of(content, "", &[], Reach { max_bytes: usize::MAX, is_wary: false });
            found.at == 0 || found.is_balanced
        };
        let is_at_end_tag = bytes.get(flaw.at()..).is_some_and(|rest| rest.starts_with(b"</"));
        let has_misspelt_end = is_at_end_tag && bytes.get(1..flaw.at()).is_some_and(is_at_own_level);
        let (inside, shadows, after_own_end, is_unclosed, follows_tag, open_namesakes) = Default::default();
        Self {
            broken,
            inside,
            shadows,
            after_own_end,
            at_fault,
            is_open,
            is_past_limit,
            child_indentation,
            is_unclosed,
            has_misspelt_end,
            follows_tag,
            open_namesakes,
        }
    }

    /// Returns how many bytes to pass over, and whether the safe place follows them.
    pub fn run(&mut self, scan: &Scan, frame: &Frame) -> (usize, bool) {
        let (bytes, is_last, mut at) = (scan.rest(), scan.is_last(), 0);
        loop {
            if let Some(closing) = self.inside.clone() {
                match memchr::memmem::find(&bytes[at..], closing.as_bytes()) {
                    Some(length) => (at, self.inside) = (at + length + closing.len(), None),
                    None => return (if is_last { bytes.len() } else { at.max(bytes.len().saturating_sub(2)) }, false),
                }
            }
            let tag_at = memchr::memchr(b'<', &bytes[at..]).map_or(bytes.len(), |length| at + length);
            self.after_own_end &= skip_space(bytes, at) >= tag_at;
            self.follows_tag = bytes[..tag_at].last().map_or(self.follows_tag, |&byte| byte == b'>');
            let Some(tag) = (tag_at < bytes.len()).then(|| Tag::at(&bytes[tag_at..], is_last)).flatten() else {
                return (tag_at, false);
            };
            if let Kind::Section(closing) = tag.kind {
                self.inside = Some(closing.into());
            }
            let is_past_fault = !std::mem::take(&mut self.at_fault);
            if is_past_fault && self.is_open && tag.kind == Kind::Start && self.may_start_anew(tag.name, scan, frame) {
                match self.look_ahead(&bytes[tag_at..], scan, frame) {
                    Some(Verdict::Resume(further)) => return (tag_at + further, true),
                    Some(Verdict::Pass(further)) => at = tag_at + further,
                    None => return (tag_at, false),
                }
                continue;
            } else if is_past_fault && self.is_safe(tag, scan, frame) {
                return (tag_at, true);
            }
            at = tag_at + tag.length;
            at += usize::from(bytes.get(at) == Some(&b'>') && self.inside.is_none());
        }
    }

    /// Whether an element of this name would be a record, or the next document's root.
    fn may_start_anew(&self, name: &str, scan: &Scan, frame: &Frame) -> bool {
        let is_named = scan.reading.records.0.iter().chain(&scan.reading.foreign).any(|path| path.ends_with(name));
        let is_root = frame.levels.first().is_some_and(|root| root.name == name);
        !name.is_empty() && (is_named || is_root || self.broken.as_deref() == Some(name) || name == frame.record_name)
    }

    /// `bytes` start with such an element. `None` if more are needed.
    fn look_ahead(&mut self, bytes: &[u8], scan: &Scan, frame: &Frame) -> Option<Verdict> {
        let found = Nesting::of(bytes, self.broken.as_deref()?, &frame.levels, frame.reach(reach_bytes(scan.reading)));
        let has_envelope = !frame.levels.is_empty();
        let is_indented = |child: &(usize, Option<usize>)| {
            child.0 > 0 && self.child_indentation.is_some_and(|least| least > 0 && child.1 >= Some(least))
        };
        let is_paused = scan.ending == Ending::Quiet && found.is_balanced && !self.is_past_limit;
        // With no layout to go by, a record that has not been seen to break off is taken to go on.
        let is_vast = self.open_namesakes.is_some();
        let is_compact = self.follows_tag && found.last_child.is_some_and(|child| child.1.is_none());
        let goes_on = found.at > 0 && (is_vast || (is_compact && !self.has_misspelt_end));
        let cut_at = match (found.stop, found.last_child.filter(is_indented)) {
            (Stop::OwnEnd | Stop::ChildEnd, _) => return Some(Verdict::Pass(found.at)),
            (Stop::OutOfReach, _) if goes_on => {
                *self.open_namesakes.get_or_insert(0) += found.namesakes;
                return Some(Verdict::Pass(found.at));
            }
            (Stop::EnvelopeEnd | Stop::NewDocument, _) if is_vast => return Some(Verdict::Pass(found.at)),
            (Stop::OutOfReach | Stop::ManyOpen, Some((at, _))) => return Some(Verdict::Pass(at)),
            (Stop::Exhausted, _) if !(scan.is_last() || scan.is_overdue || is_paused) => {
                return None;
            }
            // The document was cut off, so there is no need to suppose that the record was as well.
            _ if found.root_at.is_some() && found.stop != Stop::EnvelopeEnd => found.root_at,
            (Stop::NewDocument, _) if has_envelope || frame.awaiting_root => Some(found.at),
            (Stop::Exhausted, _) if (has_envelope || is_vast) && scan.is_last() => {
                return Some(Verdict::Pass(bytes.len()));
            }
            _ => None,
        };
        self.is_unclosed =
            cut_at.is_none() || matches!(found.stop, Stop::Exhausted | Stop::OutOfReach | Stop::ManyOpen);
        Some(Verdict::Resume(cut_at.unwrap_or(0)))
    }

    fn is_safe(&mut self, tag: Tag, scan: &Scan, frame: &Frame) -> bool {
        let is_own_end = tag.kind == Kind::End && self.broken.as_deref() == Some(tag.name);
        if let Some(open @ 1..) = self.open_namesakes.as_mut().filter(|_| is_own_end) {
            *open -= 1;
            return false;
        }
        let in_envelope = frame.levels.iter().any(|level| level.name == tag.name);
        let after_own_end = std::mem::replace(&mut self.after_own_end, is_own_end);
        self.is_open &= !is_own_end;
        match tag.kind {
            Kind::Prolog => true,
            Kind::Section(_) => false,
            Kind::End => {
                let closes_envelope = in_envelope && self.shadows == 0 && !is_own_end;
                self.shadows = self.shadows.saturating_sub(in_envelope.into());
                closes_envelope
            }
            Kind::Start => {
                self.shadows += usize::from(in_envelope);
                // After a fault outside any record, the next element of any name is as good a start as there is.
                let starts_afresh = (after_own_end || self.broken.is_none()) && tag.name.starts_with(is_name_start);
                starts_afresh || self.may_start_anew(tag.name, scan, frame)
            }
        }
    }
}
