//! The settings that a scan of one input goes by.

use super::{Format, RecordPath, Records};
use crate::document::{Shortcuts, Want};

/// How to read one input in one format.
#[derive(Debug, Clone, Default)]
pub struct Reading {
    pub format: Format,
    pub records: Records,
    /// In an XML stream that holds both sides of a join, the other side's records. That side reports their faults.
    pub foreign: Option<RecordPath>,
    pub want: Want,
    pub parent_want: Want,
    /// The fields of `parent_want` that a record waits for, if they have not come before it.
    pub parent_fields: Vec<ParentField>,
    /// The job has a path such as `.[0]`, so a top-level array of values is one record.
    pub indexes_records: bool,
    /// Set if every path that the job reads has a shortcut, so that [`super::Found::value`] may be left out.
    pub shortcuts: Option<Shortcuts>,
    /// XML children that are arrays even when alone.
    pub arrays: Vec<String>,
    /// `--encoding` was given, and overrides what any XML document declares.
    pub forces_encoding: bool,
    pub delimiter: Option<u8>,
    pub columns: Option<Vec<String>>,
    /// `--decimal` was given, so a CSV file's own values need not show it.
    pub has_decimal_mark: bool,
    /// The input is one file or pipe, so a fault that costs all the rest of it ends the run.
    pub is_one_part: bool,
    /// The records are the items of top-level arrays, so a server's error object is none.
    pub has_array_polls: bool,
    /// Each top-level value is a document, even an array or a FeatureCollection.
    pub keeps_values_whole: bool,
    pub max_document_bytes: usize,
    pub by_shape: bool,
}

/// What a path starts with after `$parent`.
#[derive(Debug, Clone, PartialEq)]
pub struct ParentField {
    /// How many of the innermost levels it passes over.
    pub skipped: usize,
    /// `None` for all the fields of one level.
    pub name: Option<String>,
}

/// The columns of Parquet or Arrow that a job reads.
#[derive(Debug, Clone)]
pub struct Projection {
    pub want: Want,
    /// The names that the job's paths start with. A file that lacks one is read whole, since its records may lie deeper
    /// or the path may be a slip.
    pub paths: Vec<Vec<String>>,
}
