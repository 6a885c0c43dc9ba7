//! What a checkpoint says of the job that wrote it: its sources, operators and queries, by what they mean.
//!
//! It is stored as JSON under these field names. A value is the canonical text of an expression over an operator's
//! input, traced back to the documents. Steps that only pass rows on are left out, since they come and go with sharing.

use crate::connect::url;
use crate::error::{Error, ErrorKind, Result, bail};
use crate::format::Format;
use crate::format::csv::write::Style;
use crate::render::Encoding;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

/// Raise it with a change that an older docjoin would misread.
pub const VERSION: u64 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub version: u64,
    /// By input number.
    pub sources: Vec<Source>,
    /// How many nodes the plan has, and those that do more than pass rows on.
    pub nodes: usize,
    pub operators: BTreeMap<usize, Operator>,
    pub queries: Vec<Query>,
    /// The times that rows are given on their way, in place of their own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub times: Vec<String>,
    /// The zone of expressions that read no one input.
    pub zone: String,
    pub rejects: Option<Address>,
    pub duplicates: Option<Address>,
}

/// A file or a server, without its credentials.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Address {
    /// A path is relative to the working folder if it lies within that.
    pub name: String,
    pub absolute: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feed {
    Source(usize),
    Operator(usize),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub name: String,
    pub addresses: Vec<Address>,
    pub is_table: bool,
    /// The options that were given, by name.
    pub settings: BTreeMap<String, String>,
    /// In the order in which they are hashed.
    pub dedup_keys: Vec<String>,
    /// The paths whose conventions are stored, in their order.
    pub columns: Vec<String>,
    /// The paths that are warned of if no document has them, in the order of their stored bits.
    pub watched: Vec<String>,
    /// What is read of the envelope.
    pub parent_paths: Vec<String>,
    /// Of the records that wait for a later duplicate to replace them.
    pub held: Option<Layout>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Operator {
    pub kind: Kind,
    /// For each side.
    pub feeds: Vec<Feed>,
    pub layouts: Vec<Layout>,
    /// Whether it holds rows that a change may take back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub revises: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Union,
    Unnest {
        array: String,
    },
    Limit {
        rows: u64,
    },
    /// Which rows it keeps, in words.
    Current {
        rows: String,
    },
    Join(Box<Join>),
    Group(Group),
    Order(Order),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Join {
    pub join_type: String,
    /// In the order in which they are hashed.
    pub keys: Vec<String>,
    pub pattern: Option<String>,
    pub choice: Option<String>,
    pub within_us: Option<i64>,
    pub between_us: Option<[i64; 2]>,
    /// Metres, as text so that no digit is lost; or the value that gives each document's own.
    pub near: Option<String>,
    /// The radius by which places were divided among shards: the widest that the join has had.
    pub cell_radius_m: Option<String>,
    pub inside: bool,
    /// Whether a right record is forgotten once its key has a later one.
    pub keeps_latest_only: bool,
    /// In the order in which they are hashed.
    pub once: Vec<String>,
    pub once_for_us: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub track: Option<Track>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Track {
    pub key: String,
    pub fence: String,
    pub dwell_us: Option<i64>,
    pub lost_us: Option<i64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Group {
    /// In the order in which they are hashed.
    pub keys: Vec<String>,
    /// The keys, as the slots of a record.
    pub key_layout: Layout,
    /// In the order of a group's accumulators.
    pub aggregates: Vec<String>,
    pub window: String,
    pub emits_changes: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Order {
    /// When its rows leave.
    pub release: String,
    pub calls: Vec<OverCall>,
    /// Only so many of the first rows are sure to be stored.
    #[serde(default)]
    pub limit: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OverCall {
    pub call: String,
    /// In the order in which they are hashed.
    pub partition: Vec<String>,
    /// A rank is worked out from the rows that wait, and has no state of its own.
    pub is_rank: bool,
}

/// What the records of one side hold.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    /// Whether they have their documents' times.
    pub has_times: bool,
    pub place: Option<String>,
    /// How many of the first slots are hashed.
    pub keys: usize,
    pub slots: Vec<Slot>,
    /// Conditions that every record met, unless it is marked as retired.
    pub selection: Vec<String>,
    /// Conditions that every record met, unless it is marked as unmatchable.
    pub guard: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Slot {
    /// `read_as` says what its paths were read as, such as numbers or times.
    Value { value: String, read_as: String },
    /// A value with the context that it is read in as a place.
    Place { value: String },
    /// A value that has been turned into metres.
    Radius { value: String },
    /// The hashes of the pattern or subject that is in the next slot.
    Terms { is_pattern: bool },
    /// Fields that are spelt as the output has them. With `is_row`, the only one is a whole row.
    Fragment { spelling: Spelling, is_row: bool, fields: Vec<Field> },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub value: String,
    /// The input whose documents it comes from, unless an operator worked it out.
    pub source: Option<usize>,
}

/// An output's format.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Spelling {
    Json,
    Xml,
    Bson,
    Csv {
        delimiter: u8,
        is_raw: bool,
        has_leaves: bool,
    },
    /// For Parquet and Arrow.
    Packed,
}

/// One output, and what it is made of.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Query {
    /// The node that writes it.
    pub node: usize,
    /// `None` for standard output, or the library's writer.
    pub target: Option<Address>,
    pub spelling: Spelling,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_geojson: bool,
    pub key: Option<String>,
    /// Names and values. A whole row has no name.
    pub fields: Vec<(String, String)>,
    /// Every condition on the way from the sources that is not part of an operator's kind, sorted.
    pub conditions: Vec<String>,
    pub feed: Feed,
}

impl Description {
    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).unwrap_or_default()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let unreadable = |error| Error::of(ErrorKind::State, format!("the checkpoint's job is unreadable: {error}"));
        let tree: serde_json::Value = serde_json::from_slice(bytes).map_err(unreadable)?;
        if let Some(version) = tree["version"].as_u64().filter(|&version| version > VERSION) {
            bail!(State: "the checkpoint describes its job in version {version}, which is newer than this docjoin reads; upgrade docjoin");
        }
        serde_json::from_value(tree).map_err(unreadable)
    }

    /// What the processes of a cluster must agree on. Each may have its own working folder and its own output files.
    pub fn shared_part(mut self) -> Self {
        for source in &mut self.sources {
            source.name.clear();
            source.addresses.iter_mut().for_each(|address| address.absolute.clear());
        }
        let targets = self.queries.iter_mut().map(|query| &mut query.target);
        for target in targets.chain([&mut self.rejects, &mut self.duplicates]).flatten() {
            *target = Address::named(String::new());
        }
        self
    }
}

impl Address {
    /// For what has no path, such as a pipe or a warehouse's table.
    pub fn named(name: String) -> Self {
        Self { absolute: name.clone(), name }
    }

    pub fn of(path: &Path) -> Self {
        let text = path.to_string_lossy();
        let Some(given) = std::path::absolute(path).ok().filter(|_| !text.contains("://")) else {
            return Self::named(url::redacted(&text));
        };
        let mut absolute = PathBuf::new();
        for component in given.components() {
            if component == Component::ParentDir { _ = absolute.pop() } else { absolute.push(component) }
        }
        let relative = std::env::current_dir().ok().and_then(|folder| absolute.strip_prefix(folder).ok());
        Self {
            name: relative.unwrap_or(&absolute).to_string_lossy().into(),
            absolute: absolute.to_string_lossy().into(),
        }
    }
}

/// A job may be run from another folder, or be moved together with its files.
impl PartialEq for Address {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name || self.absolute == other.absolute
    }
}

/// An edit may give an input another number.
impl PartialEq for Field {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.value) == (&other.name, &other.value)
    }
}

impl From<Encoding> for Spelling {
    fn from(encoding: Encoding) -> Self {
        match encoding {
            Encoding::Json => Self::Json,
            Encoding::Xml => Self::Xml,
            Encoding::Bson => Self::Bson,
            Encoding::Packed => Self::Packed,
            Encoding::Csv(Style { delimiter, raw }) => Self::Csv { delimiter, is_raw: raw, has_leaves: false },
            Encoding::CsvLeaves(Style { delimiter, raw }) => Self::Csv { delimiter, is_raw: raw, has_leaves: true },
        }
    }
}

impl Spelling {
    pub fn encoding(self) -> Encoding {
        match self {
            Self::Json => Encoding::Json,
            Self::Xml => Encoding::Xml,
            Self::Bson => Encoding::Bson,
            Self::Packed => Encoding::Packed,
            Self::Csv { delimiter, is_raw, has_leaves: false } => Encoding::Csv(Style { delimiter, raw: is_raw }),
            Self::Csv { delimiter, is_raw, has_leaves: true } => Encoding::CsvLeaves(Style { delimiter, raw: is_raw }),
        }
    }

    pub fn format(self) -> Format {
        self.encoding().copies().unwrap_or(if self == Self::Packed { Format::Arrow } else { Format::Csv })
    }
}
