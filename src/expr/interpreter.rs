//! Reads the values at an input's paths as the numbers or times that the job needs, and notes those that cannot be
//! read.

use crate::document::column::{Column, Convention, Defect, Need};
use crate::document::number::json_number_bytes;
use crate::document::place::missing_mark;
use crate::document::{Builder, Datum, Kind, Sense, Value};
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// A value that is not what its column needs.
#[derive(Debug)]
pub struct Finding {
    pub column: usize,
    pub defect: Defect,
    pub value: Datum<'static>,
}

/// One thread uses it at a time. It has locks and atomics only because a plan's scopes are shared between threads.
#[derive(Debug)]
pub struct Interpreter<'p> {
    columns: &'p [Column],
    /// For each column, its convention and whether it leaves numbers as they are.
    conventions: Vec<(Convention, bool)>,
    time_us: AtomicI64,
    has_findings: AtomicBool,
    findings: Mutex<Vec<Finding>>,
}

impl<'p> Interpreter<'p> {
    pub fn new(columns: &'p [Column], conventions: impl Iterator<Item = Convention>) -> Self {
        let conventions = columns.iter().zip(conventions).map(|(column, it)| (it, column.passes_numbers(it))).collect();
        let (has_findings, findings) = Default::default();
        Self { columns, conventions, time_us: AtomicI64::new(i64::MIN), has_findings, findings }
    }

    /// The present document's time, where that is needed to place others in the hour that comes twice.
    pub fn time_us(&self) -> i64 {
        self.time_us.load(Relaxed)
    }

    pub fn set_time(&self, time_us: i64) {
        self.time_us.store(time_us, Relaxed);
    }

    /// The value with its sense, or `None` if it is right as it is.
    #[inline(always)]
    pub fn read(&self, column: usize, value: Value) -> Option<Datum<'static>> {
        if self.passes_numbers(column) && Self::is_number(value) { None } else { self.read_any(column, value) }
    }

    #[inline(always)]
    pub fn passes_numbers(&self, column: usize) -> bool {
        self.conventions[column].1
    }

    pub fn reads_zulu(&self, column: usize) -> bool {
        self.columns[column].reads_zulu(self.conventions[column].0)
    }

    /// Whether it is a number, or text that spells one as JSON does.
    #[inline(always)]
    pub fn is_number(value: Value) -> bool {
        match value.kind {
            Kind::Number | Kind::Int32 | Kind::Int64 | Kind::Double => true,
            Kind::Text => json_number_bytes(value.data) == Some(value.data.len()),
            _ => false,
        }
    }

    fn read_any(&self, column: usize, value: Value) -> Option<Datum<'static>> {
        if self.columns[column].need == Need::Place {
            return missing_mark(value).map(|mark| self.note(column, Defect::Unreadable, mark)).map(|()| Datum::NULL);
        }
        if value.kind == Kind::Array {
            let (mut items, mut is_changed) = (Builder::default(), false);
            for item in value.items() {
                let read = self.read(column, item);
                is_changed |= read.is_some();
                items.leaf(b"", read.as_ref().map_or(item, Datum::value));
            }
            return is_changed.then(|| Datum::owned(Kind::Array, items.bytes));
        }
        self.columns[column].read(value, self.conventions[column].0, self.time_us()).unwrap_or_else(|defect| {
            self.note(column, defect, value);
            Some(Sense::Unreadable.given_to(value))
        })
    }

    /// Notes a defect that the reader of times or places has found at a path.
    pub fn note_at(&self, expr: &super::Expr, defect: Defect, value: Value) {
        let name = expr.paths().first().map(ToString::to_string);
        if let Some(column) = self.columns.iter().position(|column| Some(&column.name) == name.as_ref()) {
            self.note(column, defect, value);
        }
    }

    /// Notes a value that gave no place, if it is a mark for a missing one or a number in doubt. Returns whether it is.
    pub fn note_place(&self, expr: &super::Expr, value: Value) -> bool {
        let defect = match missing_mark(value) {
            _ if value.sense() == Some(Sense::Ambiguous) => Some((Defect::Separator, value)),
            mark => mark.map(|mark| (Defect::Unreadable, mark)),
        };
        defect.map(|(defect, value)| self.note_at(expr, defect, value)).is_some()
    }

    /// For a value that a function gave null for. Only the function knows whether it fits a format of its own.
    pub fn note_misfit(&self, column: usize, value: Value) {
        let is_filled = value.to_text().is_some_and(|text| !text.trim().is_empty());
        if is_filled && self.columns[column].need == Need::Spelling {
            self.note(column, Defect::Unreadable, value);
        }
    }

    /// A path counts once for a document, however often it is read.
    #[cold]
    fn note(&self, column: usize, defect: Defect, value: Value) {
        let mut findings = self.findings.lock().unwrap_or_else(PoisonError::into_inner);
        let is_known =
            |known: &Finding| self.columns[known.column].name == self.columns[column].name && known.defect == defect;
        if !findings.iter().any(is_known) {
            findings.push(Finding { column, defect, value: Datum::from(value).into_owned() });
        }
        self.has_findings.store(true, Relaxed);
    }

    #[inline(always)]
    pub fn has_findings(&self) -> bool {
        self.has_findings.load(Relaxed)
    }

    #[cold]
    pub fn take_findings(&self) -> Vec<Finding> {
        self.has_findings.store(false, Relaxed);
        std::mem::take(&mut self.findings.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Returns whether there were any.
    #[inline(always)]
    pub fn forget_findings(&self) -> bool {
        self.has_findings() && !self.take_findings().is_empty()
    }
}
