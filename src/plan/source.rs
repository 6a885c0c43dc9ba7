//! The plan of one input: how to find its records, what to take from them, and which to drop.

use super::dissector::Deletions;
use super::timing::Timing;
use super::{Dissector, Port};
use crate::document::geometry::Space;
use crate::document::place::{Context, PlaceReader};
use crate::document::time::shared_zone;
use crate::document::{Kind, Shortcuts, Value};
use crate::error::{Error, Result};
use crate::expr::{Expr, Path, PathStep, Root, Scope};
use crate::format::bson::DELETED_AT;
use crate::format::{
    self, Discovery, Ending, Format, ParentField, Projection, Reading, RecordHints, RecordPath, Records, Tentative,
};
use crate::message::Setting;
use crate::operator::filter::{Rules, Schema, Tolerances};
use crate::operator::join::Conditions;
use crate::render::Encoding;
use crate::spec::Spec;

#[derive(Debug)]
pub struct SourcePlan {
    /// Which of the job's inputs it is.
    pub number: usize,
    pub port: Port,
    pub dissector: Dissector,
    pub rules: Rules,
    /// All but what depends on the format.
    reading: Reading,
    /// The records' path, if the job names it.
    record: Option<RecordPath>,
    /// The record that a path such as `/Event/Title` names in XML.
    xml_record: Option<RecordPath>,
    /// The paths whose resolving shows where the records are.
    hints: Vec<Path>,
}

impl SourcePlan {
    pub(super) fn compile(spec: &Spec, number: usize, port: Port, takes_deletions: bool) -> Result<Self> {
        let input = &spec.inputs[number];
        let (options, reader) = (input.options.clone(), input.options.time_reader());
        let space = if options.planar { Space::Plane } else { Space::Globe };
        let (radius_m, window_us) = (options.dedup_radius_m, options.dedup_window_us);
        let dedups = options.dedups();
        let dedup = dedups.then_some(Tolerances {
            keys: options.dedup_keys.len(),
            case: spec.case,
            radius_m,
            space,
            window_us,
        });
        let timing = options.is_timed().then(|| Timing {
            time: options.time,
            from: options.from,
            until: options.until,
            open_ended: options.latest_by.is_some(),
            reader: reader.clone(),
            lateness_us: options.lateness_us,
            max_ahead_us: options.max_ahead_us,
        });
        let schema = options
            .schema
            .as_deref()
            .map(Schema::load)
            .transpose()
            .map_err(|why| Error::bad_value(Setting::Schema, why))?;
        let (key, are_deduped) = (input.version_key(), input.key.is_some() && !options.follow);
        let time = Expr::Path(Path::new(vec![PathStep::Name(DELETED_AT.into())]));
        let deletions = input.may_delete().then(|| Deletions {
            // Given for all inputs, it is for those that have versions.
            condition: options.delete.filter(|_| key.is_some()),
            time: input.is_followed_collection().then_some(time),
            cdc: options.cdc,
            are_wanted: takes_deletions || (key.is_some() && (input.is_table || are_deduped)),
            key,
            are_deduped,
        });
        let dissector = Dissector {
            deletions,
            keep: options.keep,
            require: options.require,
            schema,
            timing,
            place: options.place,
            dedup,
            dedup_keys: options.dedup_keys,
            decimal: options.decimal,
            is_followed: options.follow || options.poll_us.is_some(),
            ..Dissector::new(Scope { space, case: spec.case, zone: shared_zone(&reader.zone), ..Scope::EMPTY })
        };
        let reading = Reading {
            arrays: spec.arrays.clone(),
            forces_encoding: options.encoding.is_some(),
            delimiter: options.delimiter,
            columns: options.columns,
            has_decimal_mark: options.decimal.is_some(),
            max_document_bytes: spec.tuning.max_document_bytes,
            by_shape: spec.tuning.by_shape,
            ..Reading::default()
        };
        let lateness_us = options.lateness_us.or(options.arrival_time.then_some(0));
        let (prefer_last, prefer_newest) = (options.prefer_last == Some(true), options.prefer_newest);
        let rules =
            Rules { lateness_us, watermark_step_us: options.watermark_step_us, dedup, prefer_last, prefer_newest };
        Ok(Self {
            number,
            port,
            dissector,
            rules,
            reading,
            record: options.record,
            xml_record: None,
            hints: Vec::new(),
        })
    }

    /// Differs between any two jobs that would index one table differently. What a job reads of its stream is no part
    /// of it, so that one index serves many streams.
    pub fn fingerprint(&self, spec: &Spec, conditions: &Conditions) -> String {
        let settings = (&spec.inputs[self.number].options, spec.case, &spec.arrays, spec.tuning.max_document_bytes);
        serde_json::json!([env!("CARGO_PKG_VERSION"), settings, self.dissector, conditions]).to_string()
    }

    /// Whether a document's record depends on when it is read.
    pub fn reads_clock(&self) -> bool {
        let dissector = &self.dissector;
        let mut exprs = dissector.conditions().into_iter().chain(dissector.fields().map(|field| &field.expr));
        dissector.timing.as_ref().is_some_and(|timing| timing.time.is_none() || timing.max_ahead_us.is_some())
            || exprs.any(Expr::reads_clock)
    }

    /// The records, if the job names them.
    pub fn named_records(&self, format: Format) -> Option<Records> {
        let Some(named) = self.record.as_ref().or(self.xml_record.as_ref().filter(|_| format == Format::Xml)) else {
            // The job's paths are a row's, and each change event is around one.
            return self.dissector.cdc().map(|_| Records::default());
        };
        Some(Records(
            Some(named.clone()).into_iter().filter(|path| !path.steps.is_empty() && format != Format::Csv).collect(),
        ))
    }

    /// `None` if the records are not the rows, so that every column may be needed.
    pub fn projection(&self) -> Option<Projection> {
        let (watched, named) = (&self.dissector.watched, self.named_records(Format::Parquet));
        let is_nested = named.is_some_and(|records| !records.is_top())
            || self.dissector.cdc().is_some()
            || watched.iter().any(|path| matches!(path.root, Root::Parent(_)));
        let paths = watched.iter().map(|path| path.leading_names().into_iter().map(String::from).collect()).collect();
        (!is_nested).then(|| Projection { want: self.reading(Format::Parquet, Records::default()).want, paths })
    }

    /// Finds the records from the start of the input, which may be one part alone. `None` until enough has come.
    pub fn records(
        &self,
        format: Format,
        start: (&[u8], Ending),
        is_one_part: bool,
        before: Option<&Tentative>,
    ) -> Option<Discovery> {
        if let Some(records) = self.named_records(format) {
            return Some(Discovery { records, ..Discovery::default() });
        }
        let (is_place, watched) = (self.dissector.is_own_place(), &self.dissector.watched);
        let resolves = |paths: &[Path], document: Value| {
            let scope = Scope { document, xml: format == Format::Xml, ..self.dissector.scope };
            // `.[0]` resolves on any value, so it counts only on an array.
            let found = paths.iter().filter(|path| path.root == Root::Document && !path.is_document()).map(|path| {
                (document.kind == Kind::Array || !path.indexes_document())
                    && path.resolve(&scope).value().kind != Kind::Missing
            });
            let placed = is_place
                && document.any_item(&mut |item| PlaceReader::new(scope.space).finds_place(item, Context::NONE));
            found.chain([placed]).fold(0, |bits, found| bits << 1 | u64::from(found))
        };
        let hints = RecordHints {
            deciding: &|document| resolves(&self.hints, document),
            all: &|document| resolves(watched, document),
            count: self.hints.len() as u32 + u32::from(is_place),
            reads_parent: watched.iter().any(|path| matches!(path.root, Root::Parent(_))),
        };
        let has_paths = is_place || !self.hints.is_empty();
        let reading = Reading { format, ..self.reading.clone() };
        format::discover(&reading, start, is_one_part, has_paths.then_some(&hints), before)
    }

    pub fn reading(&self, format: Format, records: Records) -> Reading {
        let mut reading = Reading { format, records, ..self.reading.clone() };
        let (dissector, copies) = (&self.dissector, self.dissector.copies(&reading));
        let read = dissector
            .conditions()
            .into_iter()
            .chain(dissector.fields().filter(|field| !(copies && field.is_document())).map(|field| &field.expr));
        let paths: Vec<&Path> = read.flat_map(Expr::paths).flat_map(Path::with_index_paths).collect();
        reading.indexes_records = paths.iter().any(|path| path.indexes_document());
        let has_shortcuts = reading.arrays.is_empty()
            && dissector.decimal.is_none()
            && paths.iter().all(|path| path.root != Root::Document || path.shortcut.is_some());
        reading.shortcuts = reading.shortcuts.filter(|_| has_shortcuts);
        for path in paths {
            match path.root {
                Root::Document => path.add_to(&mut reading.want, format == Format::Xml),
                Root::Parent(skipped) => {
                    path.add_to(&mut reading.parent_want, false);
                    let field = ParentField { skipped, name: path.first_name().map(String::from) };
                    if !reading.parent_fields.contains(&field) {
                        reading.parent_fields.push(field);
                    }
                }
                Root::Origin | Root::Fact(_) => {}
            }
        }
        dissector.add_place_declarations(&mut reading);
        reading.parent_fields.retain(|_| dissector.cdc().is_none());
        if dissector.schema.is_some() || dissector.cdc().is_some() {
            reading.want.take_whole();
            reading.shortcuts = None;
        }
        reading
    }
}

/// A path without its indexes and conditions: whether it resolves tells of the data's shape, not its values.
/// Of a document that is an array, the index is the shape.
fn skeleton(path: &Path) -> Path {
    let first =
        path.steps.iter().find(|step| **step != PathStep::Itself).filter(|step| matches!(step, PathStep::Index(_)));
    let names = path.steps.iter().filter(|step| matches!(step, PathStep::Name(_)));
    let steps = first.into_iter().chain(names).cloned().collect();
    Path { steps, ..path.clone() }
}

fn skeletons<'e>(exprs: impl IntoIterator<Item = &'e Expr>) -> Vec<Path> {
    let mut all: Vec<Path> = Vec::new();
    for path in exprs.into_iter().flat_map(Expr::paths).map(skeleton) {
        if !path.is_document() && !matches!(path.root, Root::Fact(_)) && !all.contains(&path) && all.len() < 63 {
            all.push(path);
        }
    }
    all
}

/// Completes the sources once all their paths are known: where records are found, and which paths are watched.
pub(super) fn finish(spec: &Spec, sources: &mut [SourcePlan]) {
    for source in sources.iter_mut() {
        let record = source.record.clone();
        let mut roots = Vec::new();
        for path in
            source.dissector.conditions_mut().into_iter().flat_map(Expr::paths_mut).filter(|path| path.record_steps > 0)
        {
            // `/Events/Event/Title` with the record `Event` spells the whole way down to the record.
            let last = record.as_ref().and_then(|record| record.steps.last());
            path.record_steps = last
                .and_then(|last| path.steps.iter().position(|step| *step == PathStep::Name(last.clone())))
                .map_or(1, |at| at + 1);
            roots.extend(path.first_name().map(String::from));
        }
        source.xml_record = roots.first().map(|root| RecordPath { steps: vec![root.clone()], anchored: false });
        source.rules.prefer_last &= source.rules.dedup.is_some();
        let in_documents =
            |paths: Vec<Path>| paths.into_iter().filter(|path| path.root == Root::Document).collect::<Vec<_>>();
        let dissector = &mut source.dissector;
        // The input's own place need not be read again.
        dissector.compared_place.take_if(|compared| dissector.place == std::slice::from_ref(compared));
        let selected: Vec<&Expr> = dissector.fields().map(|field| &field.expr).chain(&dissector.selected).collect();
        // Most documents lack what marks a deletion.
        let deleting = dissector.deletions.iter().flat_map(|it| [it.condition.clone(), it.time.clone()]);
        let deleting = Vec::from_iter(deleting.flatten());
        let deciding: Vec<&Expr> = dissector
            .conditions()
            .into_iter()
            .filter(|expr| !dissector.selected.contains(expr) && !deleting.contains(expr))
            .collect();
        source.hints = in_documents(skeletons(deciding.iter().copied()));
        if source.hints.is_empty() && dissector.place.is_empty() {
            source.hints = in_documents(skeletons(selected.iter().copied()));
        }
        dissector.watched = skeletons(deciding.into_iter().chain(selected));
        if dissector.is_own_place() {
            dissector.watched.push(Path::default());
        }
        source.reading.shortcuts = Some(dissector.number_paths());
        dissector.projections = dissector.find_projections();
    }
    let mut mixed: Vec<&mut SourcePlan> =
        sources.iter_mut().filter(|source| spec.inputs[source.number].input.is_stdin()).collect();
    if let [left, right] = &mut mixed[..] {
        let named = |source: &SourcePlan| source.record.clone().or(source.xml_record.clone());
        if named(left) != named(right) {
            (left.reading.foreign, right.reading.foreign) = (named(right), named(left));
        }
    }
}

impl Dissector {
    /// Gives each path that starts with a name its shortcut.
    fn number_paths(&mut self) -> Shortcuts {
        let mut shortcuts = Shortcuts::default();
        let read = self.conditions().into_iter().chain(self.fields().map(|field| &field.expr));
        read.flat_map(Expr::paths).for_each(|path| shortcuts.add(&path.leading_names()));
        let number = |path: &mut Path| path.shortcut = shortcuts.end_of(&path.leading_names());
        self.rewrite(|expr| expr.paths_mut().into_iter().for_each(number));
        self.watched.iter_mut().for_each(number);
        shortcuts
    }

    /// Whether the place is the whole document.
    pub fn is_own_place(&self) -> bool {
        matches!(&self.place[..], [Expr::Path(path)] if path.is_document())
    }

    /// Whether a document's own bytes can go into the output.
    pub fn copies(&self, reading: &Reading) -> bool {
        let is_part = reading.format == Format::Bson && !reading.records.is_top();
        Encoding::copies(self.encoding) == Some(reading.format) && !is_part && self.cdc().is_none()
    }
}
