//! One process's part of a checkpoint: a manifest, and the named sections that it lists.

use crate::document::hasher::HashKey;
use crate::error::{Result, bail};
use crate::state::snapshot::{self, Reader, Writer, misfit};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use xxhash_rust::xxh3::xxh3_128;

/// Raise it only with a change to the manifest, or to how a store holds it, that an older docjoin would misread.
pub const FORMAT: u64 = 2;

/// Each kind of section, and its version. Raise one with a change that an older docjoin would misread, such as to a
/// record's layout or a stored hash. A new field with a default needs none.
const VERSIONS: [(&str, u32); 13] = [
    ("source", 1),
    ("source/held", 1),
    ("source/ledger", 1),
    ("dedup/shard", 1),
    ("table", 1),
    ("operator", 1),
    ("operator/shard", 1),
    ("operator/ballots", 1),
    ("operator/once", 1),
    ("sink", 1),
    ("sink/spool", 1),
    ("counts", 1),
    ("files", 1),
];

/// Comes before the names of the sections that a finished load had when it paused at the end of its files.
const PAUSED: &str = "paused/";

/// A section's name. Inputs and nodes have the numbers that the writer's plan gave them.
#[derive(Debug, Clone, Copy)]
pub enum Name {
    Source(usize),
    /// The records that wait for a later duplicate to replace them.
    Held(usize),
    /// The files that have been loaded into a warehouse.
    Ledger(usize),
    Dedup(usize, usize),
    Table(usize),
    Operator(usize),
    Shard(usize, usize),
    Ballots(usize, usize),
    Once(usize),
    Sink(usize),
    /// The rows that wait for a CSV's header.
    Spool(usize),
    Counts,
    Files,
}

impl Name {
    /// Whether a stored name is that of a [`Self::Source`] or of its [`Self::Ledger`].
    pub fn is_source(name: &str) -> bool {
        let input = name.trim_end_matches("/ledger").strip_prefix("source/");
        input.is_some_and(|input| input.parse::<usize>().is_ok())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Source(input) => write!(f, "source/{input}"),
            Self::Held(input) => write!(f, "source/{input}/held"),
            Self::Ledger(input) => write!(f, "source/{input}/ledger"),
            Self::Dedup(input, shard) => write!(f, "dedup/{input}/shard/{shard}"),
            Self::Table(input) => write!(f, "table/{input}"),
            Self::Operator(node) => write!(f, "operator/{node}"),
            Self::Shard(node, shard) => write!(f, "operator/{node}/shard/{shard}"),
            Self::Ballots(node, shard) => write!(f, "operator/{node}/ballots/{shard}"),
            Self::Once(node) => write!(f, "operator/{node}/once"),
            Self::Sink(node) => write!(f, "sink/{node}"),
            Self::Spool(node) => write!(f, "sink/{node}/spool"),
            Self::Counts => f.write_str("counts"),
            Self::Files => f.write_str("files"),
        }
    }
}

/// The version that this docjoin writes a section in; zero if it does not know the kind.
fn version_of(name: &str) -> u32 {
    let words = name.trim_start_matches(PAUSED).split('/').filter(|word| word.parse::<usize>().is_err());
    VERSIONS.iter().find(|kind| kind.0.split('/').eq(words.clone())).map_or(0, |kind| kind.1)
}

/// A run of a section's bytes, which later checkpoints may share. A warehouse finds it by the hash alone.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Chunk {
    pub file: u64,
    pub offset: u64,
    pub length: usize,
    pub hash: u128,
}

impl Chunk {
    pub fn of(bytes: &[u8]) -> Self {
        Self { length: bytes.len(), hash: xxh3_128(bytes), ..Self::default() }
    }
}

pub type Sections = BTreeMap<String, Section>;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Section {
    pub version: u32,
    pub chunks: Vec<Chunk>,
    /// The bytes after the last chunk. For a small section that is all of them.
    #[serde(with = "serde_bytes")]
    pub rest: Vec<u8>,
}

/// Who wrote a part, and when.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label {
    pub number: u64,
    pub rank: usize,
    pub hosts: usize,
    /// The latest checkpoint that all its writers were known to have committed.
    pub follows: Option<u64>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    pub label: Label,
    /// The job that wrote it, as [`super::describe`] gives that.
    #[serde(with = "serde_bytes")]
    pub job: Vec<u8>,
    pub taken_us: i64,
    /// The run ended with it, and so wrote no rows afterwards.
    pub is_last: bool,
    /// What the stored hashes were made with.
    #[serde(default)]
    pub hash_key: HashKey,
    pub sections: Sections,
}

/// Refuses a format that a later docjoin has written.
pub fn check_format(format: u64, subject: &dyn fmt::Display) -> Result<()> {
    if format > FORMAT {
        bail!(State: "{subject} has state format {format}, which is newer than this docjoin's ({FORMAT}); upgrade docjoin");
    }
    Ok(())
}

impl Manifest {
    /// Only such a job has no key for its hashes.
    pub fn began_in_format_1(&self) -> bool {
        self.hash_key == HashKey::default()
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        snapshot::encode(self, &mut bytes).map(|()| bytes)
    }

    /// `bytes` have passed their checksum, so whatever is amiss with them is no damage.
    pub fn decode(bytes: &[u8], subject: &dyn fmt::Display) -> Result<Self> {
        let Ok(manifest) = snapshot::decode::<Self>(bytes) else {
            bail!(State: "{subject} was written by a development build of docjoin, in a state format that was never released; finish the job with that build, or start it again elsewhere")
        };
        if let Some((name, section)) = manifest.sections.iter().find(|found| found.1.version > version_of(found.0)) {
            let version = section.version;
            bail!(State: "{subject} has version {version} of the section {name}, which is newer than this docjoin reads; upgrade docjoin");
        }
        Ok(manifest)
    }

    /// Whether its job loads files into a warehouse, and may be given more.
    pub fn is_load(&self) -> bool {
        self.sections.keys().any(|name| name.ends_with("/ledger"))
    }

    pub fn has_finished_load(&self) -> bool {
        self.sections.keys().any(|name| name.starts_with(PAUSED))
    }

    /// What it keeps of the checkpoint before the end of a load, under the names that they had there.
    pub fn paused(&self) -> Sections {
        let paused = self.sections.iter().filter_map(|(name, section)| Some((name.strip_prefix(PAUSED)?, section)));
        paused.map(|(name, section)| (name.into(), section.clone())).collect()
    }

    pub fn keep_paused(&mut self, paused: &Sections) {
        self.sections.extend(paused.iter().map(|(name, section)| (format!("{PAUSED}{name}"), section.clone())));
    }

    /// Keeps the whole section in the manifest.
    pub fn put_value(&mut self, name: Name, value: &impl Serialize) -> Result<()> {
        let mut bytes = Vec::new();
        let mut put_chunk = |chunk: &[u8]| {
            bytes.extend_from_slice(chunk);
            Ok(Chunk::default())
        };
        PartWriter { manifest: self, put_chunk: &mut put_chunk }.value(name, value)?;
        self.sections.entry(name.to_string()).and_modify(|section| {
            section.chunks.clear();
            section.rest.splice(..0, bytes);
        });
        Ok(())
    }

    pub fn chunks(&self) -> impl Iterator<Item = &Chunk> + Clone {
        self.sections.values().flat_map(|section| &section.chunks)
    }
}

/// Stores a chunk's bytes, and says where they are.
pub type PutChunk<'p> = dyn FnMut(&[u8]) -> Result<Chunk> + 'p;
/// Gives a chunk's bytes, checked against its hash.
pub type GetChunk = Box<dyn Fn(&Chunk) -> Result<Vec<u8>> + Send>;

/// A part that is being written.
pub struct PartWriter<'w> {
    pub manifest: &'w mut Manifest,
    pub put_chunk: &'w mut PutChunk<'w>,
}

impl PartWriter<'_> {
    pub fn section(&mut self, name: Name, write: impl FnOnce(&mut Writer) -> Result<()>) -> Result<()> {
        let (name, mut chunks) = (name.to_string(), Vec::new());
        let mut put_chunk = |bytes: &[u8]| (self.put_chunk)(bytes).map(|chunk| chunks.push(chunk));
        let mut writer = Writer::new(&mut put_chunk);
        let rest = write(&mut writer).and_then(|()| writer.finish())?;
        let section = Section { version: version_of(&name), chunks, rest };
        self.manifest.sections.insert(name, section);
        Ok(())
    }

    pub fn value(&mut self, name: Name, value: &impl Serialize) -> Result<()> {
        self.section(name, |out| out.value(value))
    }
}

/// A part that can be read.
pub struct Part {
    pub manifest: Manifest,
    pub get_chunk: GetChunk,
}

impl Part {
    pub fn section(&self, name: impl fmt::Display) -> Option<Reader<'_>> {
        let Section { chunks, rest, .. } = self.manifest.sections.get(&name.to_string())?;
        let chunks = chunks.iter().map(|chunk| (self.get_chunk)(chunk).map(Cow::Owned));
        Some(Reader::new(chunks.chain([Ok(Cow::Borrowed(&rest[..]))])))
    }

    pub fn value<T: DeserializeOwned>(&self, name: Name) -> Result<T> {
        self.section(name).ok_or_else(|| misfit(format_args!("it has no section {name}")))?.value()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(name: &str, version: u32) -> Option<String> {
        let sections = [(name.into(), Section { version, ..Section::default() })].into();
        let bytes = Manifest { sections, ..Manifest::default() }.encode().unwrap();
        Manifest::decode(&bytes, &"it").err().map(|error| error.to_string())
    }

    #[test]
    fn a_later_version_or_an_unknown_kind_of_section_is_called_newer() {
        assert_eq!(refusal("operator/12/shard/3", 1), None);
        assert!(refusal("operator/12/shard/3", 2).unwrap().contains("version 2 of the section operator/12/shard/3"));
        assert!(refusal("operator/12/timers", 1).unwrap().contains("newer"));
    }

    #[test]
    fn every_name_has_a_version() {
        use Name::*;
        let names = [Source(0), Held(1), Dedup(2, 3), Operator(4), Shard(5, 6), Ballots(7, 8), Once(9), Sink(10)];
        assert!(
            names.iter().chain(&[Table(11), Ledger(12), Counts, Files]).all(|name| version_of(&name.to_string()) > 0)
        );
    }
}
