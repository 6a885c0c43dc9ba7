//! What was asked, as plain settings.

use super::InputOptions;
use crate::connect::broker::Protocol;
use crate::connect::{Input, Share, url};
use crate::document::equality::Case;
use crate::error::bail;
use crate::expr::{Expr, Item};
use crate::format::Format;
use crate::front_end::FrontEnd;
use crate::operator::join::{Choice, JoinType};
use crate::operator::window::{Grouping, Ordering};
use jiff::tz::TimeZone;
use std::path::PathBuf;

#[derive(Debug, Clone)]
pub struct JobInput {
    /// `left`, `right` or `input`; or what a script calls it.
    pub role: String,
    pub is_in_script: bool,
    pub is_table: bool,
    pub input: Input,
    pub options: InputOptions,
}

impl JobInput {
    pub fn new(role: &str, input: Input, options: InputOptions) -> Self {
        Self { role: role.into(), is_in_script: false, is_table: false, input, options }
    }

    pub fn front_end(&self) -> FrontEnd {
        if self.is_in_script { FrontEnd::Script } else { FrontEnd::Flags }
    }

    /// Whether it is a table that a server may be asked for key by key.
    pub fn is_looked_up(&self) -> bool {
        self.is_table && url::is_mongodb(&self.input.name())
    }

    /// How to type an option for this input alone.
    pub fn flag(&self, name: &str) -> String {
        match self.role.as_str() {
            role if self.is_in_script || role == "input" => self.front_end().noun(name),
            role => format!("--{role}-{name}"),
        }
    }

    /// How to type an option that takes a path.
    pub fn path_flag(&self, name: &str) -> String {
        self.flag(name) + if self.is_in_script { " = 'PATH'" } else { " PATH" }
    }

    /// Makes it the table of a join.
    pub fn make_table(&mut self, join: &JoinOptions) -> Result<(), String> {
        let ([follow, latest_by], options) = (["follow", "latest-by"].map(|name| self.flag(name)), &mut self.options);
        if options.follow {
            bail!(
                "a table is kept fresh without {follow}: a replaced file is loaded anew, and a collection is watched"
            );
        }
        // With no time to last through, a later document simply replaces the one before.
        if let Some(key) = options.latest_by.take_if(|_| !join.uses_time()) {
            if options.dedups() {
                bail!("{latest_by} already keeps one document a key; leave out the table's dedup options");
            }
            (options.dedup_keys, options.prefer_last) = (vec![key], Some(true));
        }
        self.is_table = true;
        Ok(())
    }
}

#[derive(Debug, Clone, Default)]
pub struct JoinOptions {
    pub on: Vec<String>,
    pub pattern: Option<String>,
    pub within_us: Option<i64>,
    pub between_us: Option<[i64; 2]>,
    /// A distance, or a side's path.
    pub near: Option<String>,
    pub inside: bool,
    pub condition: Option<Expr>,
    pub choice: Option<Choice>,
    pub join_type: JoinType,
    pub once: Option<String>,
    pub once_for_us: Option<i64>,
    pub names: Option<[String; 2]>,
}

impl JoinOptions {
    pub fn uses_time(&self) -> bool {
        self.within_us.is_some()
            || self.between_us.is_some()
            || self.once_for_us.is_some()
            || matches!(self.choice, Some(Choice::AsOf | Choice::NearestTime))
    }
}

/// How tables are kept.
#[derive(Debug, Clone)]
pub struct TableOptions {
    pub memory_bytes: usize,
    pub index_folder: Option<PathBuf>,
    /// How many documents are looked up together, at most.
    pub batch: usize,
    pub caches: bool,
}

impl Default for TableOptions {
    fn default() -> Self {
        Self { memory_bytes: 1 << 30, index_folder: None, batch: 16_384, caches: true }
    }
}

/// What a row has.
#[derive(Debug, Clone, Default)]
pub enum Select {
    /// Each side's document.
    #[default]
    Documents,
    /// One value, as the whole row.
    Whole(Expr),
    Fields(Vec<Item>),
    /// Fields that are documents, which CSV gives a column for each leaf of.
    Nested(Vec<Item>),
}

#[derive(Debug, Clone, Default)]
pub struct OutputOptions {
    /// A file or an address; `None` for standard output, or the library's writer.
    pub target: Option<PathBuf>,
    pub is_broker: bool,
    /// A Kafka message's key, or the `_id` that each row is upserted under.
    pub key: Option<Expr>,
    pub select: Select,
    pub format: Format,
    pub delimiter: u8,
    pub csv_raw: bool,
    /// Which of the warehouse's tables takes the rows. `target` then only names it.
    pub stored: Option<usize>,
}

impl OutputOptions {
    /// The target may give the format.
    pub fn new(target: Option<PathBuf>, format: Option<Format>, key: Option<Expr>) -> Result<Self, String> {
        let target = target.filter(|target| target.as_os_str() != "-");
        let name = target.as_ref().map(|path| path.to_string_lossy().to_ascii_lowercase()).unwrap_or_default();
        let is_collection = url::is_mongodb(&name);
        let broker = target.as_ref().and_then(|target| Protocol::of(&target.to_string_lossy()));
        if key.is_some() && !is_collection && broker != Some(Protocol::Kafka) {
            bail!(
                "--output-key is a message's key or the _id to upsert under, so it needs -o kafka://broker/topic or -o mongodb://host/database.collection"
            );
        }
        if broker.is_some() {
            if format == Some(Format::Csv) {
                bail!("a message is one row with no header, so it cannot be CSV; give --to ndjson, xml or bson");
            }
            return Ok(Self { target, is_broker: true, key, format: format.unwrap_or_default(), ..Self::default() });
        }
        if is_collection && format.is_some_and(|format| format != Format::Bson) {
            bail!("a collection holds BSON; leave out --to");
        }
        let name = if is_collection { ".bson".into() } else { name };
        if let Some(extension) =
            [".gz", ".zst", ".parquet", ".xlsx"].into_iter().find(|extension| name.ends_with(extension))
        {
            bail!("docjoin does not write {extension} files; write ndjson, xml, bson or csv, and pipe it on");
        }
        if let Some((scheme, _)) = name.split_once("://") {
            bail!("docjoin cannot write to {scheme}:// addresses; give -o a file, or pipe the rows on");
        }
        let (format, delimiter) =
            (format.or(Format::of_file(&name)).unwrap_or_default(), if name.ends_with(".tsv") { b'\t' } else { b',' });
        Ok(Self { target, key, format, delimiter, ..Self::default() })
    }
}

/// Whose documents or rows come along an edge.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Feed {
    Input(usize),
    Step(usize),
}

/// One input of a step. Its expressions are over what its feed gives.
#[derive(Debug, Clone)]
pub struct Edge {
    pub feed: Feed,
    /// Only what meets all of these goes on.
    pub selection: Vec<Expr>,
    /// Whether the rows have times, and so a watermark.
    pub is_timed: bool,
    pub has_spans: bool,
    pub latest_by: Option<Expr>,
}

impl Edge {
    pub fn new(feed: Feed, is_timed: bool) -> Self {
        Self { feed, selection: Vec::new(), is_timed, has_spans: false, latest_by: None }
    }

    pub fn of_input(number: usize, options: &InputOptions) -> Self {
        let (has_spans, latest_by) =
            (options.until.is_some() || options.latest_by.is_some(), options.latest_by.clone());
        Self { has_spans, latest_by, ..Self::new(Feed::Input(number), options.is_timed()) }
    }
}

/// The rows of `Pass` and `Limit` are their input's. The others' are pairs, read as `left.…` and `right.…`.
#[derive(Debug, Clone)]
#[allow(clippy::large_enum_variant, reason = "a job has few steps")]
pub enum Operation {
    Pass,
    Limit(u64),
    Union,
    Unnest(Expr),
    Join(JoinOptions),
    Group(Grouping<Expr>),
    Order(Ordering<Expr>),
}

#[derive(Debug, Clone)]
pub struct Step {
    pub operation: Operation,
    /// One or two. A step comes after all that feed it.
    pub edges: Vec<Edge>,
    pub output: Option<OutputOptions>,
}

/// Settings that change how fast a job runs or whether it stops, never which rows are right.
#[derive(Debug, Clone)]
pub struct Tuning {
    pub threads: usize,
    pub block_bytes: usize,
    pub max_document_bytes: usize,
    pub by_shape: bool,
    pub strict: bool,
    /// State beyond this goes to disk.
    pub memory_bytes: Option<usize>,
    /// How long a server that goes away is waited for.
    pub patience: std::time::Duration,
}

#[derive(Debug, Clone)]
pub struct StateOptions {
    pub folder: PathBuf,
    pub every: Option<std::time::Duration>,
    /// The warehouse that keeps the checkpoints, as it may be shown. `folder` then has only what `--memory` puts there.
    pub warehouse: Option<String>,
}

#[derive(Debug, Clone)]
pub struct ClusterOptions {
    /// Each process's `host:port`, by rank.
    pub hosts: Vec<String>,
    pub rank: usize,
}

#[derive(Debug)]
pub struct Job {
    /// Differs between any two jobs that could not go on from each other's checkpoints, or be one cluster.
    pub identity: String,
    pub state: Option<StateOptions>,
    pub cluster: Option<ClusterOptions>,
    pub inputs: Vec<JobInput>,
    pub steps: Vec<Step>,
    pub table: TableOptions,
    pub case: Case,
    /// The zone of a script's sources that name none.
    pub zone: Option<TimeZone>,
    /// The XML children that are arrays even when alone.
    pub arrays: Vec<String>,
    pub rejects: Option<PathBuf>,
    pub duplicates: Option<PathBuf>,
    pub tuning: Tuning,
}

impl Job {
    pub fn share(&self) -> Share {
        let share = |cluster: &ClusterOptions| Share { rank: cluster.rank, hosts: cluster.hosts.len() };
        self.cluster.as_ref().map_or(Share::WHOLE, share)
    }

    /// The zone of expressions that read no one input.
    pub fn session_zone(&self) -> &TimeZone {
        let mut zones = self.zone.iter().chain(self.inputs.iter().flat_map(|input| &input.options.timezone));
        zones.next().unwrap_or(&crate::document::time::UTC)
    }

    pub fn outputs(&self) -> impl Iterator<Item = &OutputOptions> {
        self.steps.iter().flat_map(|step| &step.output)
    }
}
