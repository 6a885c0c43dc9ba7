//! Finds an input's records when `--record` does not name them.

use super::candidates::{Candidate, Preference, RecordHints, Search};
use super::shape::Packer;
use super::{
    Ending, Flaw, Format, Reading, RecordPath, Records, SAMPLE_BYTES, UNFINISHED, bson, json, skip_space, xml,
};
use crate::document::{Builder, Kind, Value, Want};

/// As much of an input's first value as its start holds, up to any fault.
pub struct FirstValue {
    /// In XML, the root's name.
    pub root: Option<String>,
    /// Whether it is a GeoJSON FeatureCollection.
    pub is_collection: bool,
    is_cut_short: bool,
    /// Another value starts after it.
    is_followed: bool,
    pub packed: Builder,
}

impl FirstValue {
    pub fn of(reading: &Reading, sample: &[u8]) -> Self {
        let mut packer = Packer::default();
        let json = sample.strip_prefix(super::BYTE_ORDER_MARK).unwrap_or(sample);
        let json = &json[skip_space(json, 0)..];
        // For each format, whether another value follows.
        let (root, parsed) = match reading.format {
            Format::Csv => (None, Ok(false)),
            Format::Json => {
                (None, json::parse(json, Some(Want::WHOLE), &mut packer).map(|end| skip_space(json, end) < json.len()))
            }
            Format::Xml => {
                let text = String::from_utf8_lossy(sample);
                let (root, parsed) = xml::parse_root(&text, reading, &mut packer);
                (Some(root), parsed.map(|end| xml::has_element(&text[end..])))
            }
            Format::Bson => {
                let first = bson::stated_bytes(sample).and_then(|length| sample.get(..length.max(0) as usize));
                let parsed =
                    first.map_or(Err(Flaw::Incomplete), |first| bson::parse(first, Some(Want::WHOLE), &mut packer));
                (None, parsed.map(|end| end < sample.len()))
            }
        };
        while packer.builder.is_open() {
            packer.builder.leaf(UNFINISHED, Value::NULL);
            if root.is_some() { packer.builder.close_element(&[]) } else { packer.builder.close() }
        }
        let is_collection = reading.format == Format::Json && json::is_feature_collection(json);
        // After a fault, more may well follow.
        let (is_cut_short, is_followed) = (parsed == Err(Flaw::Incomplete), parsed.unwrap_or(true));
        Self { root, is_collection, is_cut_short, is_followed, packed: packer.builder }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Discovery {
    pub records: Records,
    /// A level above or below them where the job's paths resolve just as well.
    pub rival: Option<Records>,
}

/// Chooses the records from the start of an input. `is_one_part` if that is one file or pipe, and not the first of
/// several files or messages. `hints` is `None` if the job has no paths. Returns `None` until enough has come.
pub fn discover(
    reading: &Reading,
    (bytes, ending): (&[u8], Ending),
    is_one_part: bool,
    hints: Option<&RecordHints>,
) -> Option<Discovery> {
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
    let by_default = || by_default().map(|records| Discovery { records, rival: None });
    let Some(hints) = hints.filter(|_| reading.format != Format::Csv) else { return by_default() };
    let FirstValue { root, is_collection, is_cut_short, is_followed, packed } = FirstValue::of(reading, sample);
    let is_settled = is_all || !is_cut_short;
    if !is_settled && !matches!(ending, Ending::Quiet | Ending::Overdue) {
        return None;
    }
    let first = if is_collection { packed.value().get(b"features") } else { packed.value() };
    let mut top = Candidate::default();
    top.add(first, hints, is_settled);
    let score = top.best_score();
    if score == 0 {
        // A quiet input's complete values may be only the fields of its first record.
        let has_record = reading.format == Format::Xml && xml::root_holds_a_list(text) == Some(true);
        let has_item = (first.kind == Kind::Array || is_collection) && first.items().count() > 2;
        return if is_settled || has_record || has_item { by_default() } else { None };
    }
    // Below a root of any name, since concatenated documents and files need not share one.
    let lead = if is_collection { Some("features") } else { root.as_ref().map(|_| "*") };
    let anchored =
        |steps| RecordPath { steps: lead.map(String::from).into_iter().chain(steps).collect(), anchored: true };
    let records = |preference| {
        let search = Search { score, preference, reads_parent: hints.reads_parent };
        let paths = search.paths(&top, root.as_deref().unwrap_or_default().as_bytes(), true);
        Records(paths.into_iter().filter(|steps| !steps.is_empty()).map(anchored).collect())
    };
    let (if_alone, among_others) = (records(Preference::Alone), records(Preference::AmongOthers));
    let is_alone = match ending {
        // One that outgrows the sample is hardly an ordinary document.
        _ if is_cut_short && sample.len() == SAMPLE_BYTES => true,
        _ if !is_one_part || is_followed || sample.len() == SAMPLE_BYTES => false,
        Ending::End => true,
        Ending::More | Ending::Record | Ending::Quiet if !is_cut_short && if_alone != among_others => return None,
        _ => false,
    };
    let chosen = if is_alone { if_alone } else { among_others };
    let rival = [Preference::Outermost, Preference::Innermost].map(records).into_iter().find(|other| *other != chosen);
    Some(Discovery { records: chosen, rival })
}
