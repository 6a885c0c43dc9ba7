//! The sections that are one value each. Fields are stored under these names, so a new one needs `#[serde(default)]`.

use crate::connect::{Location, PartList};
use crate::error::{Result, bail};
use crate::message::Setting;
use crate::observe::{Counts, Totals};
use crate::plan::{Node, Placing, Route};
use crate::render::CsvLayout;
use crate::source::Progress;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

/// How some state is divided. The job's first run chose that.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Shards {
    pub count: usize,
    pub placing: Placing,
}

#[derive(Serialize, Deserialize)]
pub struct SourceSection {
    pub files: Vec<Stamp>,
    pub progress: Progress,
    pub dedup: Option<Shards>,
}

/// A table is loaded again, and may have changed, unless its unmatched records are still to be written.
#[derive(Default, Serialize, Deserialize)]
pub struct TableSection {
    /// Present if they are.
    pub files: Option<Vec<Stamp>>,
    /// Present if it is then on disk: a bit for each record that has matched.
    pub matched: Option<Vec<u64>>,
    /// A bit for each of the job's paths that some document has had.
    pub resolved: u64,
}

#[derive(Serialize, Deserialize)]
pub struct OperatorSection {
    pub shards: Shards,
    /// See [`Self::route_of`].
    pub route: String,
    /// By side.
    pub watermarks_us: [i64; 2],
    pub output_watermark_us: i64,
    /// Every row so far had a lower one.
    pub next_sequence: u64,
    /// Those of this process's shards.
    pub matches: u64,
}

impl OperatorSection {
    /// What picks a record's shards, beside the keys. Several shards can only go on under the same.
    pub fn route_of(node: &Node, route: &Route) -> String {
        match (route, node.cell_radius_m) {
            (Route::Here | Route::One(_), _) => "none".into(),
            (Route::Keys(_) | Route::Slots { .. }, _) => "keys".into(),
            (Route::Cells { copied, .. }, Some(radius_m)) => {
                format!("cells for a radius of {radius_m} m, copying side {copied}")
            }
            (Route::Cells { copied, .. } | Route::Copy(copied), _) => format!("copying side {copied}"),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct SinkSection {
    /// Those of this process, and of the departed ranks that it stands in for.
    pub rows: u64,
    pub csv: Option<CsvLayout>,
    /// What only the output understands, such as how a webhook's idempotency keys go on.
    #[serde(default, skip_serializing_if = "Option::is_none", with = "serde_bytes")]
    pub mark: Option<Vec<u8>>,
    /// Present if it writes a folder of parts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parts: Option<PartList>,
}

/// What a process has counted, with the departed ranks that it stands in for.
#[derive(Default, Serialize, Deserialize)]
pub struct CountsSection {
    pub inputs: BTreeMap<usize, Counts>,
    pub totals: Totals,
}

/// What one of an input's files was like when the run began.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stamp {
    pub name: String,
    /// Both are absent for what is no finished file. Data in memory has its hash in place of a length.
    pub length: Option<u64>,
    pub modified: Option<Duration>,
}

impl Stamp {
    pub fn of(location: &Location) -> Self {
        if let Some(hash) = crate::connect::memory_hash(location, &crate::spec::InputOptions::default().read_settings())
        {
            return Self { name: location.name(), length: Some(hash), modified: Some(Duration::ZERO) };
        }
        let metadata = location.metadata();
        let modified = metadata.as_ref().and_then(|metadata| metadata.modified().ok());
        let modified = modified.map(|modified| modified.duration_since(UNIX_EPOCH).unwrap_or_default());
        Self { name: location.name(), length: metadata.map(|metadata| metadata.len()), modified }
    }

    /// Refuses to go on in files that are not those that were read. Another host's copies have other times.
    pub fn check(then: &[Self], now: &[Self], is_same_host: bool) -> Result<()> {
        let key = |stamp: &Self| (stamp.length, stamp.modified.filter(|_| is_same_host));
        let (longer, other) = if then.len() > now.len() { (then, now) } else { (now, then) };
        match longer.iter().enumerate().find(|(nth, stamp)| other.get(*nth).map(key) != Some(key(stamp))) {
            Some((_, Self { name, .. })) => {
                bail!(State: "the input {name} has changed since the checkpoint; remove the ", Setting::State, " folder to start again. For files that grow or keep coming, give ", Setting::Follow, " from the start")
            }
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each file's length is its name's letter, and it was written at `second`.
    fn stamps(names: &str, second: u64) -> Vec<Stamp> {
        let modified = Some(Duration::from_secs(second));
        names.chars().map(|name| Stamp { name: name.into(), length: Some(name.into()), modified }).collect()
    }

    #[test]
    fn the_file_that_came_went_or_changed_is_named() {
        for (now, second, name) in [("abc", 1, "b"), ("c", 1, "a"), ("acd", 1, "d"), ("ac", 2, "a")] {
            let refusal = Stamp::check(&stamps("ac", 1), &stamps(now, second), true).unwrap_err().to_string();
            assert!(refusal.starts_with(&format!("the input {name} has changed")), "{refusal}");
        }
        assert!(Stamp::check(&stamps("ac", 1), &stamps("ac", 2), false).is_ok());
    }
}
