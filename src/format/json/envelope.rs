//! Walks the arrays and objects around JSON records, a token at a time, so that none has to fit in memory.

use super::Walker;
use super::parse::parse_limited;
use super::resync::{closed_early, is_closed_early};
use crate::document::{MAX_DEPTH, Want};
use crate::format::scanner::Progress;
use crate::format::{Flaw, is_space, skip_space};
use serde::{Deserialize, Serialize};

pub(super) const WITHIN: &str = "a JSON array or envelope";
/// A value that opens as its envelope does is read twice, but only this far down, which keeps the cost linear.
const CHECKED_LEVELS: usize = 6;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Expect {
    /// A first member, or the end.
    First,
    /// A member, after a comma.
    Member,
    /// The value of this key.
    Value(String),
    CommaOrEnd,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Level {
    pub is_array: bool,
    /// Whether it is an array of records.
    holds_records: bool,
    /// The key that leads to it.
    name: String,
    expect: Expect,
    /// Its wanted members so far, packed.
    fields: Vec<u8>,
}

impl Level {
    pub fn awaits_record(&self) -> bool {
        self.holds_records && matches!(self.expect, Expect::First | Expect::Member)
    }

    /// The last byte that it has had, or one of the same effect.
    pub fn last_token(&self) -> u8 {
        match self.expect {
            Expect::First if self.is_array => b'[',
            Expect::First => b'{',
            Expect::Member => b',',
            Expect::Value(_) => b':',
            Expect::CommaOrEnd => b'"',
        }
    }
}

impl Walker<'_, '_> {
    pub(super) fn refresh_parents(&mut self) {
        let objects = self.frame.levels.iter().filter(|level| !level.is_array);
        self.scan.parents.set(self.scan.reading, objects.map(|level| &level.fields[..]), &mut self.frame.later);
    }

    /// Enters the array or object at hand, unless it is too deep or turns out to be the next top-level value.
    fn open(&mut self, name: String, holds_records: bool) -> Progress {
        if self.frame.levels.len() == MAX_DEPTH {
            return self.recover(Flaw::too_deep(0));
        }
        if self.frame.levels.len() <= CHECKED_LEVELS && self.may_be_next_value() {
            match self.parse(None) {
                Ok(length) if self.is_next_value(length)? => return self.cut_off(),
                Err(Flaw::Incomplete) if !self.scan.is_settled() => return None,
                Err(_) if self.is_next_value_cut_off()? => return self.cut_off(),
                _ => {}
            }
        }
        self.enter(name, holds_records);
        Some(())
    }

    pub(super) fn enter(&mut self, name: String, holds_records: bool) {
        self.expect(Expect::CommaOrEnd, 0);
        let is_array = self.scan.rest()[0] == b'[';
        self.frame.levels.push(Level { is_array, holds_records, name, expect: Expect::First, fields: Vec::new() });
        self.scan.at += 1;
        self.refresh_parents();
    }

    #[inline]
    pub(super) fn expect(&mut self, next: Expect, after_bytes: usize) {
        self.scan.at += after_bytes;
        if let Some(level) = self.frame.levels.last_mut() {
            level.expect = next;
        }
    }

    /// Takes one token. Blank space lies between `gap_from` and it.
    pub(super) fn in_envelope(&mut self, gap_from: usize) -> Progress {
        let (level, byte) = (self.frame.levels.last()?, self.scan.rest()[0]);
        let end = if level.is_array { b']' } else { b'}' };
        match &level.expect {
            Expect::First | Expect::CommaOrEnd if byte == end => {
                self.frame.levels.pop();
                self.scan.at += 1;
                if self.frame.levels.is_empty() { self.end_value() } else { self.refresh_parents() }
            }
            Expect::CommaOrEnd if byte == b',' => self.expect(Expect::Member, 1),
            Expect::CommaOrEnd => {
                self.recover(Flaw::Malformed(0, format!("invalid JSON: expected `,` or `{}`", end as char).into()))?
            }
            Expect::Value(key) => self.member(key.clone())?,
            _ if level.holds_records => {
                if level.expect == Expect::Member && self.scan.wants_anchor(self.frame.levels.len()) {
                    self.offer_anchor(gap_from.saturating_sub(1));
                }
                self.enclosed_record()?;
            }
            _ if level.is_array => self.pass_over(String::new())?,
            _ => self.key()?,
        }
        Some(())
    }

    /// Waits if the bytes ran out, and recovers from any other flaw.
    fn stumble(&mut self, flaw: Flaw) -> Progress {
        if flaw == Flaw::Incomplete && !self.scan.is_last() { self.await_rest() } else { self.recover(flaw) }
    }

    fn parse(&mut self, want: Option<&Want>) -> Result<usize, Flaw> {
        parse_limited(
            self.scan.rest(),
            self.scan.reading.max_document_bytes,
            self.scan.is_last(),
            want,
            self.scan.packer,
        )
    }

    #[inline]
    fn enclosed_record(&mut self) -> Progress {
        if self.scan.parents.are_incomplete {
            self.frame.later = self.scan.look_ahead(self.frame_here(), &self.frame.later)?;
            self.refresh_parents();
        }
        let is_item = self.frame.levels.last()?.expect == Expect::Member;
        if is_item
            && matches!(self.scan.gap(), Some([b',', blank @ ..]) if blank.iter().all(|&byte| is_space(byte)))
            && self.deliver_run()
        {
            return Some(());
        }
        let length = match self.record() {
            Ok(length) => length,
            Err(flaw) => return self.stumble(flaw),
        };
        match (self.scan.rest()[0], self.scan.rest().get(length)) {
            (b'{', _) if self.frame.levels.last()?.is_array && is_closed_early(self.scan, length)? => {
                return self.recover(closed_early(length));
            }
            (_, Some(b',')) => {}
            // A stray bracket has closed the record that this key is in.
            (b'"', Some(b':')) => {
                return self.recover(Flaw::Malformed(0, "invalid JSON: a key where a value was expected".into()));
            }
            (b'"', Some(&next))
                if !is_space(next) && next != b']' && self.scan.rest()[1..length - 1].trim_ascii() == b"{" =>
            {
                return self.recover(Flaw::Malformed(0, "invalid JSON: a quote before the record".into()));
            }
            (b'"', None) if !self.scan.is_settled() => return None,
            _ if self.is_next_poll(length)? => return self.cut_off(),
            _ => {}
        }
        self.deliver(self.scan.at + length);
        self.expect(Expect::CommaOrEnd, 0);
        Some(())
    }

    /// Whether what seems a record of this length is the next top-level value, after this one was cut off.
    fn is_next_poll(&self, length: usize) -> Option<bool> {
        let has_list = || {
            let name = &self.frame.levels[self.frame.levels.len() - 1].name;
            name.is_empty()
                || memchr::memmem::find(&self.scan.rest()[..length], format!("\"{name}\"").as_bytes()).is_some()
        };
        let is_like_a_poll = self.may_be_next_value()
            && (self.frame.levels.len() > 1 || self.scan.rest()[0] == b'[' || !self.scan.reading.records.is_top());
        if is_like_a_poll && has_list() { self.is_next_value(length) } else { Some(false) }
    }

    fn key(&mut self) -> Progress {
        let rest = self.scan.rest();
        let key = if rest[0] == b'"' {
            self.parse(Some(Want::WHOLE))
        } else {
            Err(Flaw::Malformed(0, "invalid JSON: key must be a string".into()))
        };
        let colon = key.map(|length| skip_space(rest, length)).and_then(|colon| match rest.get(colon) {
            Some(b':') => Ok(colon),
            None if !self.scan.is_past_limit() => Err(Flaw::Incomplete),
            _ => Err(Flaw::Malformed(colon, "invalid JSON: expected `:`".into())),
        });
        let colon = match colon {
            Ok(colon) => colon,
            Err(flaw) => return self.stumble(flaw),
        };
        self.expect(Expect::Value(self.scan.packer.builder.value().as_str().into()), colon + 1);
        Some(())
    }

    /// The value of an envelope's member.
    fn member(&mut self, key: String) -> Progress {
        let (reading, rest) = (self.scan.reading, self.scan.rest());
        let keyed = self.frame.levels.windows(2).filter(|pair| !pair[0].is_array);
        let names: Vec<&str> = keyed.map(|pair| pair[1].name.as_str()).chain([key.as_str()]).collect();
        // At the top level, the only object that is entered is a FeatureCollection.
        let is_record = if reading.records.is_top() { names == ["features"] } else { reading.records.matches(&names) };
        let field = reading
            .parent_want
            .child(key.as_bytes())
            .filter(|_| !matches!(rest[0], b'{' | b'[') || !reading.records.lie_below(&names));
        match rest[0] {
            b'[' if is_record => return self.open(key, true),
            b'n' => {}
            b'{' if is_record => return self.enclosed_record(),
            // Beside records keyed by their ids, a count or a time is a field of the envelope.
            _ if is_record && reading.records.are_named(&key) => return self.enclosed_record(),
            _ => {}
        }
        if field.is_some() {
            match self.parse(field) {
                Ok(length)
                    if !reading.records.may_be_in(&rest[..length], |_, after| after == b'"')
                        || !matches!(rest[0], b'{' | b'[') =>
                {
                    if matches!(rest[0], b'{' | b'[') && self.may_be_next_value() && self.is_next_value(length)? {
                        return self.cut_off();
                    }
                    let fields = &mut self.frame.levels.last_mut()?.fields;
                    self.scan.parents.set_field(fields, key.as_bytes(), self.scan.packer.builder.value());
                    self.refresh_parents();
                    self.expect(Expect::CommaOrEnd, length);
                    return Some(());
                }
                Err(Flaw::Incomplete) if !self.scan.is_last() => return self.await_rest(),
                _ => {}
            }
        }
        self.pass_over(key)
    }

    /// A value that is no record, though records may lie inside it.
    fn pass_over(&mut self, key: String) -> Progress {
        if matches!(self.scan.rest()[0], b'{' | b'[') {
            return self.open(key, false);
        }
        match self.parse(None) {
            Ok(length) => self.expect(Expect::CommaOrEnd, length),
            Err(flaw) => self.stumble(flaw)?,
        }
        Some(())
    }
}
