//! Tells an element that lies inside another from one that follows it, after that other was cut off.
//!
//! Only what comes later can show that: if the outer element's end tag does come, all before it was inside.

use super::Level;
use super::tags::{Kind, Tag, indentation, is_empty_tag};
use crate::document::MAX_DEPTH;

/// A wary look gives up at so many open namesakes, or past its first bytes, at so few.
const MAX_NAMESAKES: usize = 2 * MAX_DEPTH;
const NEAR_BYTES: usize = 64 << 10;
const MAX_FAR_NAMESAKES: usize = 16;

/// How far to look.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    pub max_bytes: usize,
    /// An earlier look was in vain. Many more may be, and no byte may be passed by more than a few of them.
    pub is_wary: bool,
}

/// What ended a look ahead.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Stop {
    /// The outer element's end tag.
    OwnEnd,
    /// The end tag of one of its children that was open already.
    ChildEnd,
    /// An end tag of the envelope.
    EnvelopeEnd,
    /// A declaration or DOCTYPE.
    NewDocument,
    /// It has looked as far as it may.
    OutOfReach,
    /// So many elements of that name are open that they are taken to lack their end tags.
    ManyOpen,
    /// The bytes at hand ran out.
    Exhausted,
}

pub(super) struct Nesting {
    pub stop: Stop,
    /// Where the tag that stopped it starts.
    pub at: usize,
    /// The first start tag with the root's name.
    pub root_at: Option<usize>,
    /// The last start tag with the outer element's own name that would be its child, and its indentation.
    pub last_child: Option<(usize, Option<usize>)>,
    /// No element is open that was opened meanwhile.
    pub is_balanced: bool,
    /// How many of those have its name.
    pub namesakes: usize,
    /// The last element that would be its child has its own name.
    pub ends_in_namesake: bool,
}

impl Nesting {
    /// Looks through `bytes`, which start somewhere inside an element called `name` in `envelope`.
    pub fn of(bytes: &[u8], name: &str, envelope: &[Level], reach: Reach) -> Self {
        let Reach { max_bytes, is_wary } = reach;
        let stop = if bytes.len() > max_bytes { Stop::OutOfReach } else { Stop::Exhausted };
        let bytes = &bytes[..bytes.len().min(max_bytes)];
        let (root_at, last_child, is_balanced, namesakes, ends_in_namesake) = Default::default();
        let mut found = Self { stop, at: 0, root_at, last_child, is_balanced, namesakes, ends_in_namesake };
        // How many elements of that name are open, and outside those, of other names.
        let (mut namesakes, mut others) = (0usize, 0usize);
        while let Some((at, tag)) = next_tag(bytes, found.at) {
            let is_empty = if tag.kind == Kind::Start { is_empty_tag(&bytes[at..]) } else { Some(true) };
            let Some(opens) = is_empty.map(|is_empty| !is_empty) else { break };
            let is_own = tag.name == name;
            let max_namesakes = if at > NEAR_BYTES { MAX_FAR_NAMESAKES } else { MAX_NAMESAKES };
            let stop = match tag.kind {
                _ if is_wary && namesakes > max_namesakes => Some(Stop::ManyOpen),
                Kind::Prolog => Some(Stop::NewDocument),
                Kind::End if is_own && namesakes == 0 => Some(Stop::OwnEnd),
                Kind::End if !is_own && namesakes == 0 && others == 0 => Some(Stop::ChildEnd),
                _ => None,
            };
            let ends_envelope =
                tag.kind == Kind::End && !is_own && others == 0 && envelope.iter().any(|it| it.name == tag.name);
            let stop = if ends_envelope && stop == Some(Stop::ChildEnd) { Some(Stop::EnvelopeEnd) } else { stop };
            if let Some(stop) = stop {
                return Self { stop, at, ..found };
            }
            if tag.kind == Kind::Start && envelope.first().is_some_and(|root| root.name == tag.name && !is_own) {
                found.root_at.get_or_insert(at);
            }
            if ends_envelope && found.root_at.is_none() && envelope[0].name == tag.name {
                return Self { stop: Stop::EnvelopeEnd, at, ..found };
            }
            if tag.kind == Kind::Start && namesakes == 0 && others == 0 {
                found.ends_in_namesake = is_own;
            }
            if tag.kind == Kind::Start && namesakes == 0 && is_own {
                found.last_child = Some((at, indentation(bytes, at)));
            }
            if is_own || namesakes == 0 {
                let count = if is_own { &mut namesakes } else { &mut others };
                *count = *count + usize::from(opens) - usize::from(tag.kind == Kind::End);
            }
            (found.at, found.is_balanced) = (at + tag.length, namesakes == 0 && others == 0);
            found.namesakes = namesakes;
        }
        found
    }
}

/// The first tag from `at` on, outside comments and the like.
fn next_tag(bytes: &[u8], mut at: usize) -> Option<(usize, Tag<'_>)> {
    loop {
        at += memchr::memchr(b'<', &bytes[at..])?;
        let tag = Tag::at(&bytes[at..], false)?;
        let Kind::Section(closing) = tag.kind else { return Some((at, tag)) };
        at += tag.length + memchr::memmem::find(&bytes[at + tag.length..], closing.as_bytes())?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_end_tag_that_closes_nothing_opened_meanwhile_decides() {
        for (text, stop) in [
            ("<r><r/></r><!-- </r> --><r a='/>'></r>|</r>", Stop::OwnEnd),
            ("<r></x></r>|</list>", Stop::ChildEnd),
            ("<r></r><w></w>|</w>", Stop::EnvelopeEnd),
            ("<r><r></r>|</w>", Stop::EnvelopeEnd),
            ("<r></r>|<?xml version='1.0'?>", Stop::NewDocument),
        ] {
            let reach = Reach { max_bytes: 1000, is_wary: true };
            let found = Nesting::of(text.replace('|', "").as_bytes(), "r", &[Level::named("w")], reach);
            assert_eq!((found.stop, Some(found.at)), (stop, text.find('|')), "{text}");
        }
    }
}
