//! The tables that a script declares.

use crate::document::units::duration_text;
use crate::schedule::Node;
use serde::{Deserialize, Serialize};

pub const ROWTIME: &str = "rowtime";
pub const PARTITION_START: &str = "partition_start";
/// A column of this name would hide the one by which SQLite tells rows apart.
pub const ROW_ID: &str = "_rowid_";
/// Names that start so are docjoin's own.
pub const OWN_PREFIX: &str = "docjoin_";

/// What the script says of a column's values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Type {
    Any,
    Integer,
    Double,
    Number,
    /// `DECIMAL(p, s)`, whose every digit counts.
    Decimal,
    Text,
    Boolean,
    Time,
}

impl Type {
    /// What follows a column's name in a table's stored definition.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Any => "",
            Self::Integer => " INTEGER",
            Self::Double => " DOUBLE",
            Self::Number => " NUMBER",
            Self::Decimal => " DECIMAL",
            Self::Text => " TEXT",
            Self::Boolean => " BOOLEAN",
            Self::Time => " TIMESTAMP",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Base {
    /// The last is `rowtime`. The store adds `partition_start` after it.
    pub columns: Vec<(String, Type)>,
    pub partition_us: i64,
    pub retain_us: Option<i64>,
    /// Where the columns of any primary key are among [`Self::stored_columns`].
    #[serde(default)]
    pub key: Vec<usize>,
}

impl Base {
    pub fn stored_columns(&self) -> impl Iterator<Item = (&str, Type)> {
        self.columns.iter().map(|(name, kind)| (name.as_str(), *kind)).chain([(PARTITION_START, Type::Time)])
    }

    pub fn key_names(&self) -> impl Iterator<Item = &str> {
        self.key.iter().filter_map(|&at| Some(self.stored_columns().nth(at)?.0))
    }

    /// What its description ends with.
    pub fn key_text(&self) -> String {
        let names: Vec<&str> = self.key_names().collect();
        if names.is_empty() { String::new() } else { format!(", with the key ({})", names.join(", ")) }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct View {
    /// In the store's own SQL.
    pub query: String,
    /// Whether each of its partitions depends on the same partition of its sources alone.
    pub is_partitioned: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Content {
    Base(Base),
    View(View),
}

/// In a list of tables, a view comes after its sources.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredTable {
    pub name: String,
    pub node: Node,
    pub content: Content,
}

impl StoredTable {
    pub fn is_partitioned(&self) -> bool {
        !matches!(self.content, Content::View(View { is_partitioned: false, .. }))
    }

    /// How it is kept up to date.
    pub fn refresh(&self) -> &'static str {
        match self.content {
            Content::Base(_) => "load",
            _ if self.is_partitioned() => "partitions",
            _ => "full",
        }
    }
}

pub fn nodes(tables: &[StoredTable]) -> Vec<Node> {
    tables.iter().map(|table| table.node.clone()).collect()
}

/// A plain name is stored in lower case, where both stores find it without quotes.
pub fn stored_name(name: &str) -> String {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if is_plain { name.to_ascii_lowercase() } else { name.into() }
}

/// What `--explain` adds.
pub fn explain(tables: &[StoredTable]) -> String {
    let line = |table: &StoredTable| {
        let sources: Vec<&str> = table.node.sources.iter().map(|&source| tables[source].name.as_str()).collect();
        let how = match &table.content {
            Content::Base(base) => format!(
                "loaded every {}, in partitions of {}{}",
                duration_text(table.node.period_us),
                duration_text(base.partition_us),
                base.key_text()
            ),
            _ if table.is_partitioned() => format!("from {}, refreshed by partition", sources.join(", ")),
            _ => format!("from {}, refreshed in full", sources.join(", ")),
        };
        format!("stored {}: {how}; priority {}\n", table.name, table.node.priority)
    };
    tables.iter().map(line).collect()
}
