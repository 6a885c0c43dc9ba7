//! Deletions: documents that end their key, and need nothing but that key and a time.

use super::debezium::{self, Event};
use super::{Dissection, scope_of};
use crate::document::geometry::Place;
use crate::document::time::{Span, TimeReader};
use crate::document::{Builder, Datum, Kind, Value};
use crate::expr::{Expr, Root, Scope};
use crate::format::{Fault, Found, Reason, Receiver, json};
use crate::message::{Setting, message};
use crate::operator::filter::Candidate;
use crate::plan::dissector::Deletions;
use crate::plan::timing::Refusal;

fn time_us(value: Value) -> Option<i64> {
    TimeReader::default().read_us(value).ok()?
}

impl Deletions {
    /// Whether the document is one, and if so, any time that its source has stamped it with.
    #[inline]
    pub(super) fn find(&self, scope: &Scope) -> Option<Option<i64>> {
        let stamped = self.time.as_ref().and_then(|time| time_us(time.eval(scope).value()));
        stamped.map(Some).or(self.condition.as_ref().is_some_and(|condition| condition.holds(scope)).then_some(None))
    }

    /// The document that a tombstone stands for: its key if that is an object, or else one that has it as its own key.
    fn of_tombstone(&self, key: Value) -> Builder {
        let parsed = (key.kind == Kind::Text).then(|| json::unpack(key.data)).flatten();
        let parsed = parsed.filter(|parsed| parsed.1 == key.data.len());
        let (key, mut document) =
            (parsed.as_ref().map_or(key, |it| debezium::payload(it.0.value())), Builder::default());
        let path = self.key.as_ref().and_then(Expr::as_path).filter(|path| path.root == Root::Document);
        let names = Vec::from_iter(path.iter().flat_map(|path| path.names()));
        if key.is_object() || names.is_empty() {
            document.leaf(b"", if key.is_object() { key } else { Value::new(Kind::Object, &[]) });
            return document;
        }
        [""].iter().chain(&names[..names.len() - 1]).for_each(|name| document.open(name.as_bytes(), Kind::Object));
        document.leaf(names[names.len() - 1].as_bytes(), key);
        names.iter().for_each(|_| document.close());
        document
    }
}

impl Dissection<'_> {
    /// Takes a message that has a key and no body.
    pub fn take_tombstone(&mut self) {
        let Some(deletions) = &self.recorder.dissector.deletions else { return };
        let (origin, none) = (self.scope.origin, Value::MISSING);
        let document = deletions.of_tombstone(origin.get(b"$key"));
        let found =
            Found { range: 0..0, raw: &[], value: document.value(), reached: None, parents: none, context: None };
        // Debezium has just said the same in an event, which has more.
        match deletions.cdc {
            Some(_) => self.batch.filtered += 1,
            None => self.take_deletion(&found, time_us(origin.get(b"$timestamp"))),
        }
    }

    pub(super) fn take_change_event(&mut self, found: &Found) {
        let taken = debezium::open(found, |Event { row, is_deletion, time_us }| match is_deletion {
            true => self.take_deletion(&row, time_us),
            false => self.take_row(&row),
        });
        match taken {
            Ok(taken) => self.batch.filtered += u64::from(taken.is_none()),
            Err(message) => {
                let (range, reason) = (found.range.clone(), Reason::Malformed);
                self.fault(Fault { range, truncated: false, reason, message, fatal: false })
            }
        }
    }

    #[cold]
    pub(super) fn take_deletion(&mut self, found: &Found, stamped_us: Option<i64>) {
        self.screen.note_resolved(&scope_of(found, &self.scope), &mut self.batch.resolved, &mut self.places);
        let written_bytes = self.batch.records.bytes.len();
        let deletions = self.recorder.dissector.deletions.as_ref().filter(|deletions| deletions.are_wanted);
        let outcome = deletions.map(|deletions| self.dissect_deletion(deletions, found, stamped_us)).transpose();
        self.conclude(found, written_bytes, outcome);
    }

    fn dissect_deletion(
        &mut self,
        deletions: &Deletions,
        found: &Found,
        stamped_us: Option<i64>,
    ) -> Result<Candidate, Refusal> {
        let (dissector, out) = (self.recorder.dissector, &mut self.batch.records);
        let scope = &mut Scope {
            interpreter: Some(&self.interpreter),
            xml: found.context.is_some(),
            ..scope_of(found, &self.scope)
        };
        if deletions.key.as_ref().is_some_and(|key| key.eval(scope).value().is_null()) {
            return Err((Reason::Malformed, message!("a deletion lacks the key that ", Setting::LatestBy, " names")));
        }
        let timing = dissector.timing.as_ref();
        let span =
            timing.map_or(Ok(Span::default()), |it| it.of_deletion(scope, self.notation, self.now_us, stamped_us))?;
        let record_at = out.bytes.len();
        scope.time_us = Some(span.start_us);
        self.recorder.write_deletion(out, scope, span).map_err(|why| (Reason::Limit, why))?;
        let identity_at = dissector.dedup.filter(|_| deletions.are_deduped).and_then(|tolerances| {
            let keys = Vec::from_iter(dissector.dedup_keys.iter().map(|key| key.eval(scope)));
            tolerances.write_identity(&mut out.bytes, keys.iter().map(Datum::value), Place::NOWHERE)
        });
        Ok(Candidate { time_us: span.start_us, span, record_at, identity_at })
    }
}
