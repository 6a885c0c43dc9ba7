//! What an input's first documents show of its values. It is decided once, so that no row depends on where a block ends.

use super::super::Dissector;
use crate::document::Value;
use crate::document::column::{Convention, Evidence, Need};
use crate::document::time::{Notation, TimeFormat};
use crate::expr::{Expr, Op, Scope};
use crate::format::{Fault, Found, Receiver};
use crate::message::Message;
use serde::{Deserialize, Serialize};

/// How many documents are looked at, at most, unless they come to more bytes than this.
const DOCUMENTS: usize = 1000;
const BYTES: usize = 256 << 10;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Conventions {
    documents: usize,
    bytes: usize,
    /// Of `time`, `from` and `until` together.
    times: Evidence,
    columns: Vec<Evidence>,
}

impl Conventions {
    /// What has been seen of each thing that the job reads, with what it needs of that.
    fn evidence<'c>(&'c self, dissector: &'c Dissector) -> impl Iterator<Item = (Option<&'c Evidence>, Need)> {
        let timing = dissector.timing.iter().filter(|it| it.time.is_some() && it.reader.format == TimeFormat::Any);
        let columns = dissector.columns.iter().enumerate().filter(|column| !column.1.is_time);
        timing
            .map(|_| (Some(&self.times), Need::Time))
            .chain(columns.map(|(at, column)| (self.columns.get(at), column.need)))
    }

    /// Whether no further document is looked at.
    pub fn is_settled(&self, dissector: &Dissector) -> bool {
        let is_settled =
            |(seen, need): (Option<&Evidence>, Need)| seen.unwrap_or(&Evidence::default()).is_settled(need);
        let mut cut_out = dissector.columns.iter().enumerate().filter(|column| column.1.is_cut_out);
        self.documents >= DOCUMENTS
            || self.bytes >= BYTES
            || (self.evidence(dissector).all(is_settled)
                && cut_out.all(|(at, _)| self.columns.get(at).is_some_and(Evidence::shows_separators)))
    }

    /// Whether further documents may change how those so far are read.
    pub fn is_in_doubt(&self, dissector: &Dissector) -> bool {
        let is_in_doubt = |(seen, need): (Option<&Evidence>, Need)| seen.is_some_and(|seen| seen.is_in_doubt(need));
        !self.is_settled(dissector) && self.evidence(dissector).any(is_in_doubt)
    }

    pub(super) fn notation(&self) -> Notation {
        self.times.notation()
    }

    /// The same for an edited job, given which of these columns each of its own is. A new one is yet to be looked at.
    pub fn with_columns(&self, columns: &[Option<usize>]) -> Self {
        let (documents, bytes) = if columns.contains(&None) { (0, 0) } else { (self.documents, self.bytes) };
        let evidence = |from: &Option<usize>| from.and_then(|from| self.columns.get(from)).cloned().unwrap_or_default();
        Self { documents, bytes, times: self.times.clone(), columns: columns.iter().map(evidence).collect() }
    }

    pub fn of_columns(&self, dissector: &Dissector) -> impl Iterator<Item = Convention> {
        let columns = dissector.columns.iter().enumerate();
        columns.map(|(at, column)| {
            if column.is_time { Some(&self.times) } else { self.columns.get(at) }
                .map(Evidence::convention)
                .unwrap_or_default()
        })
    }
}

/// Adds the documents of a scan to the conventions.
pub struct ConventionScan<'a> {
    dissector: &'a Dissector,
    scope: Scope<'a>,
    /// Each column's number and path.
    paths: Vec<(usize, &'a Expr)>,
    conventions: &'a mut Conventions,
}

fn columns_in<'e>(expr: &'e Expr, paths: &mut Vec<(usize, &'e Expr)>) {
    if let (Expr::Apply(Op::Read(column), _), [path]) = (expr, expr.parts()) {
        paths.push((*column, path));
    }
    expr.parts().iter().for_each(|part| columns_in(part, paths));
}

impl<'a> ConventionScan<'a> {
    pub fn new(dissector: &'a Dissector, xml: bool, origin: Value<'a>, conventions: &'a mut Conventions) -> Self {
        let (mut paths, fields) = (Vec::new(), dissector.fields().map(|field| &field.expr));
        dissector.conditions().into_iter().chain(fields).for_each(|expr| columns_in(expr, &mut paths));
        paths.sort_by_key(|path| path.0);
        paths.dedup_by_key(|path| path.0);
        conventions.columns.resize_with(dissector.columns.len(), Evidence::default);
        Self { dissector, scope: Scope { origin, xml, ..dissector.scope }, paths, conventions }
    }
}

impl ConventionScan<'_> {
    fn observe(&mut self, found: &Found) {
        if self.conventions.is_settled(self.dissector) {
            return;
        }
        let (Conventions { documents, bytes, times, columns }, scope) =
            (&mut *self.conventions, &super::scope_of(found, &self.scope));
        (*documents, *bytes) = (*documents + 1, *bytes + found.raw.len());
        let Dissector { timing, keep, selection, .. } = self.dissector;
        for time in timing.iter().flat_map(|it| [&it.time, &it.from, &it.until]).flatten() {
            times.observe_notation(time.eval(scope).value());
        }
        // A field may hold numbers in the documents that the job wants, and text in others.
        let is_wanted = ![keep, selection].into_iter().flatten().any(|condition| condition.truth(scope) == Some(false));
        for &(column, path) in &self.paths {
            path.eval(scope).value().each_item(|item| {
                columns[column].observe_notation(item);
                if self.dissector.columns[column].is_cut_out {
                    columns[column].observe_separators(item);
                }
                if is_wanted {
                    columns[column].observe_class(item);
                }
            });
        }
    }
}

impl Receiver for ConventionScan<'_> {
    fn document(&mut self, found: &Found) {
        match self.dissector.cdc() {
            Some(_) => _ = super::debezium::open(found, |event| self.observe(&event.row)),
            None => self.observe(found),
        }
    }

    fn fault(&mut self, _: Fault) {}

    fn note(&mut self, _: Message) {}
}
