//! The records inside a document that has been packed whole.

use super::parents::Later;
use super::scanner::Scan;
use crate::document::{Kind, Value, pack};

/// Hands on the records in the document at hand, which is `whole` and goes up to `end`. It is the original of each.
pub(super) fn deliver(scan: &mut Scan, whole: Value, end: usize) {
    Envelope { scan, end, names: Vec::new(), levels: Vec::new(), later: Vec::new() }.descend(whole);
}

/// The way down to the records in one document.
struct Envelope<'s, 'a, 'v> {
    scan: &'s mut Scan<'a>,
    end: usize,
    names: Vec<&'v str>,
    /// For each open level, its wanted fields so far; and all of them.
    levels: Vec<Vec<u8>>,
    later: Vec<Later>,
}

impl<'v> Envelope<'_, '_, 'v> {
    /// Whether `member`, to which the names lead, is a record or a list of them.
    fn is_at_records(&self, member: Value) -> bool {
        let records = &self.scan.reading.records;
        let is_named = || !member.is_null() && self.names.last().is_some_and(|name| records.are_named(name));
        records.matches(&self.names) && (member.is_container() || is_named())
    }

    fn is_wanted_field(&mut self, name: &'v [u8], member: Value) -> bool {
        let reading = self.scan.reading;
        reading.parent_want.child(name).is_some() && {
            self.names.push(str::from_utf8(name).unwrap_or_default());
            let has_records =
                self.is_at_records(member) || (member.is_container() && reading.records.lie_below(&self.names));
            self.names.pop();
            !has_records
        }
    }

    fn descend(&mut self, object: Value<'v>) {
        let mut fields = Vec::new();
        for (name, member) in object.members().filter(|&(name, member)| self.is_wanted_field(name, member)) {
            pack(&mut fields, name, member);
        }
        self.later.push(Later { fields, is_complete: true });
        self.levels.push(Vec::new());
        for (name, member) in object.members() {
            self.names.push(str::from_utf8(name).unwrap_or_default());
            if self.is_at_records(member) {
                self.deliver(member);
            } else {
                member.each_item(|item| {
                    if item.kind == Kind::Object {
                        self.descend(item)
                    }
                });
            }
            self.names.pop();
            if self.is_wanted_field(name, member)
                && let Some(fields) = self.levels.last_mut()
            {
                pack(fields, name, member);
            }
        }
        self.levels.pop();
        self.later.pop();
    }

    fn deliver(&mut self, records: Value) {
        let Self { scan, end, levels, later, .. } = self;
        scan.parents.set(scan.reading, levels.iter().map(Vec::as_slice), later);
        for item in records.items() {
            let start = scan.at;
            scan.packer.builder.clear();
            scan.packer.builder.leaf(b"", item);
            scan.deliver(*end, None);
            scan.at = start;
        }
    }
}
