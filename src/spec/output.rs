//! Where rows go, and in what form.

use super::extension::{Written, check_extension};
use super::stored;
use crate::connect::batched::Container;
use crate::connect::broker::{KEY_PLACEHOLDER, Protocol};
use crate::connect::{HeaderEnv, url};
use crate::error::{Error, Result, suggestion};
use crate::expr::{Expr, Item};
use crate::format::Format;
use crate::message::{Message, Setting, message};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// What a row has.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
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

/// A format that is asked for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum OutputFormat {
    Rows(Format),
    GeoJson,
    Table,
}

impl OutputFormat {
    pub fn parse(name: &str) -> Result<Self, String> {
        match Format::parse(name) {
            _ if name.eq_ignore_ascii_case("geojson") => Ok(Self::GeoJson),
            _ if name.eq_ignore_ascii_case("table") => Ok(Self::Table),
            Ok(format) => Ok(Self::Rows(format)),
            Err(_) => {
                let slip = suggestion(name, ["ndjson", "xml", "bson", "csv", "parquet", "arrow", "geojson", "table"]);
                Err(format!("'{name}' is not ndjson, json, xml, bson, csv, parquet, arrow, geojson or table{slip}"))
            }
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct OutputOptions {
    /// A file or an address; `None` for standard output, or the library's writer.
    #[serde(with = "stored::path")]
    pub target: Option<PathBuf>,
    /// Each row is a message of its own, as for a broker or a webhook.
    pub is_broker: bool,
    /// A Kafka message's key, a part of an MQTT topic, or the `_id` that each row is upserted under.
    pub key: Option<Expr>,
    pub select: Select,
    pub format: Format,
    /// Each row, which is JSON, becomes a feature.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_geojson: bool,
    /// The rows, which are JSON, are shown in aligned columns.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_aligned: bool,
    pub delimiter: u8,
    pub csv_raw: bool,
    /// Which of the warehouse's tables takes the rows. `target` then only names it.
    pub stored: Option<usize>,
    /// Whether that table has a declared key, and so takes deletions too.
    pub has_key_columns: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<HeaderEnv>,
}

impl OutputOptions {
    /// As it may be shown.
    pub fn name(&self) -> String {
        self.target.as_ref().map_or("output".into(), |target| url::redacted(&target.to_string_lossy()))
    }

    pub fn format_name(&self) -> &'static str {
        match self {
            Self { is_geojson: true, .. } => "geojson",
            Self { is_aligned: true, .. } => "table",
            _ => self.format.name(),
        }
    }

    /// What holds its batches, if it is Parquet or Arrow.
    pub fn container(&self) -> Option<Container> {
        Container::of(self.format, self.target.as_deref()).filter(|_| !self.is_broker)
    }

    /// The target, if that is a folder of parts.
    pub fn folder(&self, is_live: bool) -> Option<&Path> {
        self.target.as_deref().filter(|target| self.container().is_some_and(|it| it.is_in_parts(target, is_live)))
    }

    pub fn with_headers(self, headers: Vec<HeaderEnv>) -> Result<Self> {
        if !headers.is_empty() && !url::is_http(&self.name()) {
            let (given, needed) = (Setting::OutputHeaderEnv, Setting::Output.with("https://host/path"));
            return Err(Error::conflict(
                given,
                Setting::Output,
                message!(given, " is for a webhook, so it needs ", needed),
            ));
        }
        Ok(Self { headers, ..self })
    }

    /// The target may give the format.
    pub fn new(target: Option<PathBuf>, format: Option<OutputFormat>, key: Option<Expr>) -> Result<Self> {
        let file = target.as_ref().filter(|target| !target.to_string_lossy().contains("://"));
        let extension = file.and_then(|file| file.extension()).unwrap_or_default();
        let is_aligned = format == Some(OutputFormat::Table);
        if is_aligned && target.is_some() && file.is_none() {
            let why =
                message!(Setting::OutputFormat.with("table"), " is for a terminal or a file, and not for a server");
            return Err(Error::conflict(Setting::OutputFormat, Setting::Output, why));
        }
        let (format, is_geojson) = match format {
            None => (None, extension.eq_ignore_ascii_case("geojson")),
            Some(OutputFormat::Rows(format)) => (Some(format), false),
            Some(OutputFormat::GeoJson) => (Some(Format::Json), true),
            Some(OutputFormat::Table) => (Some(Format::Json), false),
        };
        Ok(Self { is_geojson, is_aligned, ..Self::of_rows(target, format, key)? })
    }

    fn of_rows(target: Option<PathBuf>, format: Option<Format>, key: Option<Expr>) -> Result<Self> {
        use Setting::{Output, OutputFormat, OutputKey};
        let target = target.filter(|target| target.as_os_str() != "-");
        let given = target.as_ref().map(|path| path.to_string_lossy().into_owned()).unwrap_or_default();
        let name = given.to_ascii_lowercase();
        let is_collection = url::is_mongodb(&given);
        let broker = target.as_ref().and_then(|target| Protocol::of(&target.to_string_lossy()));
        let has_placeholder = broker == Some(Protocol::Mqtt) && url::redacted(&given).contains(KEY_PLACEHOLDER);
        if has_placeholder && key.is_none() {
            let why = message!("the topic has {KEY_PLACEHOLDER}; say what fills it with ", OutputKey.with("EXPR"));
            return Err(Error::missing(OutputKey, why));
        }
        if key.is_some() && !is_collection && !has_placeholder && broker != Some(Protocol::Kafka) {
            let keyed = ["kafka://broker/topic", "mqtt://broker/topic/{key}", "mongodb://host/database.collection"];
            let keyed = keyed.map(|url| Output.with(url));
            let why = " is a message's key, a part of its topic or the _id to upsert under, so it needs ";
            return Err(Error::conflict(OutputKey, Output, message!(OutputKey, why, Message::either(keyed))));
        }
        let refuse_format = |why: Message| Err(Error::conflict(OutputFormat, Output, why));
        if broker.is_some() || url::is_http(&given) {
            if let Some(name) = format.and_then(Format::with_header) {
                let why = format!("a message is one row with no header, so it cannot be {name}; give ");
                return refuse_format(message!(why, OutputFormat.with("ndjson"), ", xml or bson"));
            }
            return Ok(Self { target, is_broker: true, key, format: format.unwrap_or_default(), ..Self::default() });
        }
        if is_collection && format.is_some_and(|format| format != Format::Bson) {
            return refuse_format(message!("a collection holds BSON; leave out ", OutputFormat));
        }
        let name = if is_collection { ".bson".into() } else { name };
        let written = Written::Rows(format);
        target.iter().try_for_each(|target| check_extension(Output, target, written))?;
        if let Some((scheme, _)) = given.split_once("://").filter(|_| !is_collection) {
            let why = message!(
                "docjoin cannot write to {scheme}:// addresses; give ",
                Output,
                " a file, or pipe the rows on"
            );
            return Err(Error::invalid(Output, why));
        }
        let delimiter = if name.ends_with(".tsv") { b'\t' } else { b',' };
        let format = format.or(Format::of_file(name.trim_end_matches(std::path::is_separator))).unwrap_or_default();
        Ok(Self { target, key, format, delimiter, ..Self::default() })
    }
}
