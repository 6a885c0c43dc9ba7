//! The plan of one input: how to read it, and stage 1.

use super::dissect::{Slot, Timing};
use super::{Dissector, Job, JobInput, Port};
use crate::document::geometry::Space;
use crate::document::place::PlaceReader;
use crate::document::time::TimeReader;
use crate::document::{Kind, Shortcuts, Value};
use crate::error::bail;
use crate::expr::{Expr, Path, Root, Scope, Step};
use crate::filter::{Rules, Schema, Tolerances};
use crate::format::{self, Ending, Format, Reading, RecordPath, Records};
use crate::render::{Encoding, Fragment};

#[derive(Debug)]
pub struct Source {
    pub port: Port,
    pub dissector: Dissector,
    pub rules: Rules,
    /// All but what depends on the format.
    reading: Reading,
    /// `--record`, if given.
    record: Option<RecordPath>,
    /// The record that a path such as `/Event/Title` names in XML.
    xml_record: Option<RecordPath>,
    /// The paths whose resolving shows where the records are.
    landmarks: Vec<Path>,
}

impl Source {
    pub(super) fn compile(job: &Job, input: &JobInput, port: Port) -> Result<Self, String> {
        check(job, input)?;
        let options = input.options.clone();
        let space = if options.planar { Space::Plane } else { Space::Globe };
        let (radius_m, window_us) = (options.dedup_radius_m, options.dedup_window_us);
        let dedups = !options.dedup_keys.is_empty() || radius_m.is_some() || window_us.is_some();
        let dedup =
            dedups.then_some(Tolerances { keys: options.dedup_keys.len(), case: job.case, radius_m, space, window_us });
        let timing = (options.time.is_some() || options.arrival_time).then(|| Timing {
            time: options.time,
            from: options.from,
            until: options.until,
            open_ended: options.latest_by.is_some(),
            reader: TimeReader {
                format: options.time_format.unwrap_or_default(),
                zone: options.timezone.unwrap_or(jiff::tz::TimeZone::UTC),
            },
            max_ahead_us: options.max_ahead_us,
        });
        let schema =
            options.schema.as_deref().map(Schema::load).transpose().map_err(|why| format!("--schema: {why}"))?;
        let dissector = Dissector {
            keep: options.keep,
            require: options.require,
            schema,
            timing,
            place: options.place,
            dedup,
            dedup_keys: options.dedup_keys,
            ..Dissector::new(Scope { space, case: job.case, ..Scope::EMPTY })
        };
        let reading = Reading {
            arrays: job.output.arrays.clone(),
            forces_encoding: options.encoding.is_some(),
            delimiter: options.delimiter,
            columns: options.columns,
            max_document_bytes: job.tuning.max_document_bytes,
            by_shape: job.tuning.by_shape,
            ..Reading::default()
        };
        let lateness_us = options.lateness_us.or(options.arrival_time.then_some(0));
        let rules = Rules { lateness_us, dedup, prefer_last: options.prefer_last == Some(true) };
        Ok(Self { port, dissector, rules, reading, record: options.record, xml_record: None, landmarks: Vec::new() })
    }

    /// Differs between any two sources that would make different records of one input.
    pub fn fingerprint(&self) -> String {
        format!(
            "{:?}",
            (
                &self.dissector,
                &self.rules,
                &self.reading.arrays,
                self.reading.max_document_bytes,
                &self.xml_record,
                &self.landmarks
            )
        )
    }

    /// The records, if the job names them.
    pub fn named_records(&self, format: Format) -> Option<Records> {
        let named = self.record.as_ref().or(self.xml_record.as_ref().filter(|_| format == Format::Xml))?;
        Some(Records(
            Some(named.clone()).into_iter().filter(|path| !path.steps.is_empty() && format != Format::Csv).collect(),
        ))
    }

    /// Finds the records from the start of the input. `None` until enough of it has come.
    pub fn records(&self, format: Format, start: &[u8], ending: Ending) -> Option<Records> {
        let is_place = self.dissector.is_own_place();
        let resolves = |document: Value| {
            let scope = Scope { document, xml: format == Format::Xml, ..self.dissector.scope };
            let found = self.landmarks.iter().map(|path| path.resolve(&scope).value().kind != Kind::Missing);
            let placed = is_place && PlaceReader::new(scope.space).finds_place(document);
            found.chain([placed]).fold(0, |bits, found| bits << 1 | u64::from(found))
        };
        let has_paths = is_place || !self.landmarks.is_empty();
        let reading = Reading { format, ..self.reading.clone() };
        self.named_records(format).or_else(|| format::discover(&reading, start, ending, has_paths.then_some(&resolves)))
    }

    pub fn reading(&self, format: Format, records: Records) -> Reading {
        let mut reading = Reading { format, records, ..self.reading.clone() };
        let (dissector, copies) = (&self.dissector, self.dissector.copies(&reading));
        let read = dissector
            .conditions()
            .into_iter()
            .chain(dissector.fields().filter(|field| !(copies && field.is_document())).map(|field| &field.expr));
        let paths: Vec<&Path> = read.flat_map(Expr::paths).collect();
        let has_shortcuts = reading.arrays.is_empty()
            && paths.iter().all(|path| path.root != Root::Document || path.shortcut.is_some());
        reading.shortcuts = reading.shortcuts.filter(|_| has_shortcuts);
        for path in paths {
            match path.root {
                Root::Document => path.add_to(&mut reading.want, format == Format::Xml),
                Root::Parent(_) => path.add_to(&mut reading.parent_want, false),
                Root::Origin => {}
            }
        }
        if dissector.schema.is_some() || (!copies && dissector.writes_alone()) {
            reading.want.take_whole();
            reading.shortcuts = None;
        }
        reading
    }
}

/// Refuses options that would do nothing, or that need another.
fn check(job: &Job, input: &JobInput) -> Result<(), String> {
    let options = &input.options;
    let timed = [
        ("lateness", options.lateness_us.is_some()),
        ("dedup-window", options.dedup_window_us.is_some()),
        ("max-ahead", options.max_ahead_us.is_some()),
        ("from", options.from.is_some()),
        ("until", options.until.is_some()),
        ("latest-by", options.latest_by.is_some()),
        ("idle", options.idle_us.is_some()),
    ];
    let dedups =
        !options.dedup_keys.is_empty() || options.dedup_radius_m.is_some() || options.dedup_window_us.is_some();
    match timed.iter().find(|option| option.1) {
        Some((name, _)) if options.time.is_none() && !options.arrival_time => {
            bail!("--{name} needs each document's time; name it with {} PATH", input.flag("time"))
        }
        _ if options.time.is_some() && options.arrival_time => {
            bail!("give {} or {}, not both", input.flag("time"), input.flag("arrival-time"))
        }
        _ if options.dedup_radius_m.is_some() && options.place.is_empty() => {
            bail!("--dedup-radius needs each document's place; name it with {} PATH", input.flag("place"))
        }
        _ if options.prefer_last.is_some()
            && !dedups
            && job.inputs.iter().all(|input| input.options.dedup_keys.is_empty()) =>
        {
            bail!("--dedup-prefer needs --dedup-key, --dedup-radius or --dedup-window to say what a duplicate is")
        }
        _ if options.refresh_us.is_some() && job.table.is_none() => {
            bail!("--refresh is for the table of `docjoin enrich`")
        }
        _ if options.latest_by.is_some() && job.join.is_none() => {
            bail!(
                "--latest-by is for a join's time conditions; for each key's last document, use --dedup-key PATH --dedup-prefer last"
            )
        }
        _ => Ok(()),
    }
}

/// A path without its indexes and conditions: whether it resolves tells of the data's shape, not its values.
fn skeleton(path: &Path) -> Path {
    let steps = path.steps.iter().filter(|step| matches!(step, Step::Name(_))).cloned().collect();
    Path { steps, ..path.clone() }
}

fn skeletons<'e>(exprs: impl IntoIterator<Item = &'e Expr>) -> Vec<Path> {
    let mut all: Vec<Path> = Vec::new();
    for path in exprs.into_iter().flat_map(Expr::paths).map(skeleton) {
        if !path.is_document() && !all.contains(&path) && all.len() < 63 {
            all.push(path);
        }
    }
    all
}

/// Settles what depends on all of a job's paths being known.
pub(super) fn finish(job: &Job, sources: &mut [Source]) {
    for source in sources.iter_mut() {
        let record = source.record.clone();
        let mut roots = Vec::new();
        for path in
            source.dissector.conditions_mut().into_iter().flat_map(Expr::paths_mut).filter(|path| path.record_steps > 0)
        {
            // `/Events/Event/Title` beside `--record Event` spells the whole way down to the record.
            let last = record.as_ref().and_then(|record| record.steps.last());
            path.record_steps = last
                .and_then(|last| path.steps.iter().position(|step| *step == Step::Name(last.clone())))
                .map_or(1, |at| at + 1);
            roots.extend(path.first_name().map(String::from));
        }
        source.xml_record = roots.first().map(|root| RecordPath { steps: vec![root.clone()], anchored: false });
        source.rules.prefer_last &= source.rules.dedup.is_some();
        let in_documents =
            |paths: Vec<Path>| paths.into_iter().filter(|path| path.root == Root::Document).collect::<Vec<_>>();
        let dissector = &mut source.dissector;
        let selected: Vec<&Expr> = dissector.fields().map(|field| &field.expr).chain(&dissector.selected).collect();
        let deciding: Vec<&Expr> =
            dissector.conditions().into_iter().filter(|expr| !dissector.selected.contains(expr)).collect();
        source.landmarks = in_documents(skeletons(deciding.iter().copied()));
        if source.landmarks.is_empty() && dissector.place.is_empty() {
            source.landmarks = in_documents(skeletons(selected.iter().copied()));
        }
        dissector.watched = skeletons(deciding.into_iter().chain(selected));
        if dissector.is_own_place() {
            dissector.watched.push(Path::default());
        }
        source.reading.shortcuts = Some(dissector.number_paths());
    }
    if let ([left, right], [first, second]) = (sources, &job.inputs[..])
        && first.input.is_stdin()
        && second.input.is_stdin()
    {
        let named = |source: &Source| source.record.clone().or(source.xml_record.clone());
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
        self.conditions_mut().into_iter().flat_map(Expr::paths_mut).for_each(number);
        for slot in &mut self.slots {
            if let Slot::Fragment(Fragment::Fields(fields)) = slot {
                fields.iter_mut().flat_map(|field| field.expr.paths_mut()).for_each(number);
            }
        }
        self.watched.iter_mut().for_each(number);
        shortcuts
    }

    /// `--place .`
    pub fn is_own_place(&self) -> bool {
        matches!(&self.place[..], [Expr::Path(path)] if path.is_document())
    }

    fn writes_alone(&self) -> bool {
        self.slots.iter().any(|slot| matches!(slot, Slot::Fragment(Fragment::Alone)))
    }

    /// Whether it needs more than its paths name.
    #[cfg(feature = "mongodb")]
    pub fn reads_whole_documents(&self) -> bool {
        self.schema.is_some() || self.writes_alone()
    }

    /// Whether a document's own bytes can go into the output.
    pub fn copies(&self, reading: &Reading) -> bool {
        let is_part = reading.format == Format::Bson && !reading.records.is_top();
        Encoding::copies(self.encoding) == Some(reading.format) && !is_part
    }
}
