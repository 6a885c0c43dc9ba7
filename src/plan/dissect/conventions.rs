//! What an input's first documents show of its values. It is decided once, so that no row depends on where a block ends.

use super::super::Dissector;
use crate::document::Value;
use crate::document::column::{Convention, Evidence, Need};
use crate::document::time::{Notation, TimeFormat};
use crate::expr::{Expr, Op, Scope};
use crate::format::{Fault, Found, Receiver};
use serde::{Deserialize, Serialize};

/// How many documents are looked at, unless they come to more bytes than this.
const DOCUMENTS: usize = 1000;
const BYTES: usize = 256 << 10;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Conventions {
    documents: usize,
    bytes: usize,
    /// Of `--time`, `--from` and `--until` together.
    times: Evidence,
    columns: Vec<Evidence>,
}

impl Conventions {
    /// Whether no further document can change them.
    pub fn is_settled(&self, dissector: &Dissector) -> bool {
        let is_asked = |need: Need| matches!(need, Need::TimeKey | Need::Order | Need::Quantity | Need::Time);
        let reads_times = dissector.timing.as_ref().is_some_and(|it| it.reader.format == TimeFormat::Any);
        self.is_full()
            || !(reads_times || dissector.columns.iter().any(|column| !column.is_time && is_asked(column.need)))
    }

    fn is_full(&self) -> bool {
        self.documents >= DOCUMENTS || self.bytes >= BYTES
    }

    pub(super) fn notation(&self) -> Notation {
        self.times.notation()
    }

    pub(super) fn of_columns(&self, dissector: &Dissector) -> impl Iterator<Item = Convention> {
        let columns = dissector.columns.iter().enumerate();
        columns.map(|(at, column)| {
            if column.is_time { Some(&self.times) } else { self.columns.get(at) }
                .map(Evidence::convention)
                .unwrap_or_default()
        })
    }
}

/// Adds the documents of a scan to the conventions.
pub struct Survey<'a> {
    dissector: &'a Dissector,
    scope: Scope<'a>,
    /// Each column's number and path.
    paths: Vec<(usize, &'a Expr)>,
    conventions: &'a mut Conventions,
}

fn columns_in<'e>(expr: &'e Expr, paths: &mut Vec<(usize, &'e Expr)>) {
    match (expr, expr.parts()) {
        (Expr::Apply(Op::Read(column), _), [path]) => paths.push((*column, path)),
        (_, parts) => parts.iter().for_each(|part| columns_in(part, paths)),
    }
}

impl<'a> Survey<'a> {
    pub fn new(dissector: &'a Dissector, xml: bool, origin: Value<'a>, conventions: &'a mut Conventions) -> Self {
        let (mut paths, fields) = (Vec::new(), dissector.fields().map(|field| &field.expr));
        dissector.conditions().into_iter().chain(fields).for_each(|expr| columns_in(expr, &mut paths));
        paths.sort_by_key(|path| path.0);
        paths.dedup_by_key(|path| path.0);
        conventions.columns.resize_with(dissector.columns.len(), Evidence::default);
        Self { dissector, scope: Scope { origin, xml, ..dissector.scope }, paths, conventions }
    }
}

impl Receiver for Survey<'_> {
    fn document(&mut self, found: &Found) {
        if self.conventions.is_full() {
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
                if is_wanted {
                    columns[column].observe_class(item);
                }
            });
        }
    }

    fn fault(&mut self, _: Fault) {}

    fn note(&mut self, _: String) {}
}
