//! Finds an input's records when `--record` does not name them.

use super::packer::Packer;
use super::{Ending, Flaw, Format, Reading, RecordPath, Records, bson, json, skip_space, xml};
use crate::document::{Builder, Kind, Value, Want};
use std::collections::BTreeMap;

/// How much of an input's first value is looked at.
pub const SAMPLE_BYTES: usize = 1 << 20;
/// No document can have a member of this name, which marks the values that the sample cuts short.
pub const UNFINISHED: &[u8] = b"\xff";

/// As much of an input's first value as its start holds, up to any fault.
pub struct FirstValue {
    /// In XML, the root's name.
    pub root: Option<String>,
    /// Whether it is a GeoJSON FeatureCollection.
    pub is_collection: bool,
    is_cut_short: bool,
    pub packed: Builder,
}

impl FirstValue {
    pub fn of(reading: &Reading, sample: &[u8]) -> Self {
        let mut packer = Packer::default();
        let json = sample.strip_prefix(super::BYTE_ORDER_MARK).unwrap_or(sample);
        let json = &json[skip_space(json, 0)..];
        let (root, parsed) = match reading.format {
            Format::Csv => (None, Ok(0)),
            Format::Json => (None, json::parse(json, Some(Want::WHOLE), &mut packer)),
            Format::Xml => {
                let (root, parsed) = xml::parse_root(&String::from_utf8_lossy(sample), reading, &mut packer);
                (Some(root), parsed)
            }
            Format::Bson => {
                let first = bson::stated_bytes(sample).and_then(|length| sample.get(..length.max(0) as usize));
                (None, first.map_or(Err(Flaw::Incomplete), |first| bson::parse(first, Some(Want::WHOLE), &mut packer)))
            }
        };
        while packer.builder.is_open() {
            packer.builder.leaf(UNFINISHED, Value::NULL);
            if root.is_some() { packer.builder.close_element(&[]) } else { packer.builder.close() }
        }
        let is_collection = reading.format == Format::Json && json::is_feature_collection(json);
        Self { root, is_collection, is_cut_short: parsed == Err(Flaw::Incomplete), packed: packer.builder }
    }
}

/// All the values at one path.
#[derive(Default)]
struct Candidate<'v> {
    /// A bit for each of the job's paths that resolves in any of them.
    resolved: u64,
    children: BTreeMap<&'v [u8], Candidate<'v>>,
}

impl<'v> Candidate<'v> {
    fn add(&mut self, value: Value<'v>, resolves: &dyn Fn(Value) -> u64) {
        value.each_item(|item| {
            if item.is_object() {
                self.resolved |= resolves(item);
                for (name, member) in item.members().filter(|member| member.1.is_container()) {
                    self.children.entry(name).or_default().add(member, resolves);
                }
            }
        });
    }

    fn best_score(&self) -> u32 {
        self.children.values().map(Self::best_score).fold(self.resolved.count_ones(), u32::max)
    }

    /// The paths of the outermost candidates that have this score.
    fn outermost(&self, score: u32) -> Vec<Vec<String>> {
        if self.resolved.count_ones() == score {
            return vec![Vec::new()];
        }
        let below: Vec<_> =
            self.children.iter().map(|(name, child)| (String::from_utf8_lossy(name), child.outermost(score))).collect();
        let under = |name: &str, paths: &[Vec<String>]| {
            paths.iter().map(|path| [&[name.to_string()], &path[..]].concat()).collect::<Vec<_>>()
        };
        // Members keyed by an id: those past the sample have names that it has not seen.
        let mut holders = below.iter().filter(|child| !child.1.is_empty());
        if let Some((_, first)) = holders.next()
            && let alike @ 1.. = holders.filter(|child| child.1 == *first).count()
            && 10 * (alike + 1) >= 9 * below.len()
        {
            return under("*", first);
        }
        below.iter().flat_map(|(name, paths)| under(name, paths)).collect()
    }
}

/// Chooses the records from the start of an input. `resolves` gives a bit for each of the job's paths that
/// resolves in a value, and is `None` if the job has no paths. Returns `None` until enough has come.
pub fn discover(
    reading: &Reading,
    bytes: &[u8],
    ending: Ending,
    resolves: Option<&dyn Fn(Value) -> u64>,
) -> Option<Records> {
    let sample = &bytes[..bytes.len().min(SAMPLE_BYTES)];
    let is_all = ending == Ending::End || sample.len() == SAMPLE_BYTES;
    // A bad byte in one record must not hide the others.
    let text = &*String::from_utf8_lossy(if reading.format == Format::Xml { sample } else { &[] });
    let by_default = || match (reading.format, xml::root_holds_a_list(text)) {
        (Format::Xml, Some(true)) => {
            Some(Records(vec![RecordPath { steps: vec!["*".into(), "*".into()], anchored: true }]))
        }
        (Format::Xml, None) if !is_all => None,
        _ => Some(Records::default()),
    };
    let Some(resolves) = resolves.filter(|_| reading.format != Format::Csv) else { return by_default() };
    let FirstValue { root, is_collection, is_cut_short, packed } = FirstValue::of(reading, sample);
    let is_settled = is_all || !is_cut_short;
    if !is_settled && ending != Ending::Quiet {
        return None;
    }
    let first = if is_collection { packed.value().get(b"features") } else { packed.value() };
    let mut top = Candidate::default();
    top.add(first, &|value| if is_settled || value.get(UNFINISHED) == Value::MISSING { resolves(value) } else { 0 });
    let score = top.best_score();
    if score == 0 {
        // A quiet input's complete values may be only the fields of its first record.
        let has_record = reading.format == Format::Xml && xml::root_holds_a_list(text) == Some(true);
        let has_item = (first.kind == Kind::Array || is_collection) && first.items().count() > 2;
        return if is_settled || has_record || has_item { by_default() } else { None };
    }
    let lead = root.or(is_collection.then(|| "features".into()));
    let paths = top.outermost(score).into_iter().filter(|steps| !steps.is_empty());
    // Below a root of any name, since concatenated documents and files need not share one.
    let anchored = |steps| RecordPath {
        steps: lead.iter().map(|name| if is_collection { name } else { "*" }.into()).chain(steps).collect(),
        anchored: true,
    };
    Some(Records(paths.map(anchored).collect()))
}
