//! The things that a user can set, apart from how any front end spells them.

macro_rules! settings {
    ($($setting:ident $name:literal,)*) => {
        /// Something that a user can set: an input's option, a join's condition, or how a job runs.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Setting {
            $(#[doc = concat!("`", $name, "`")] $setting,)*
        }

        impl Setting {
            /// Its name in lower case with underscores, which is also the builder's method.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$setting => $name,)*
                }
            }
        }
    };
}

settings! {
    // An input.
    Format "format",
    Encoding "encoding",
    Delimiter "delimiter",
    Decimal "decimal",
    Columns "columns",
    Record "record",
    Time "time",
    TimeFormat "time_format",
    Timezone "timezone",
    ArrivalTime "arrival_time",
    From "from",
    Until "until",
    LatestBy "latest_by",
    Delete "delete",
    Cdc "cdc",
    Place "place",
    Planar "planar",
    Schema "schema",
    Require "require",
    Keep "keep",
    Lateness "lateness",
    MaxAhead "max_ahead",
    DedupKey "dedup_key",
    DedupRadius "dedup_radius",
    DedupWindow "dedup_window",
    DedupPrefer "dedup_prefer",
    Idle "idle",
    Follow "follow",
    Poll "poll",
    HeaderEnv "header_env",
    Refresh "refresh",
    // A join.
    On "on",
    Pattern "pattern",
    Within "within",
    Between "between",
    Near "near",
    Inside "inside",
    Condition "condition",
    AsOf "as_of",
    Next "next",
    Nearest "nearest",
    Top "top",
    JoinType "join_type",
    Once "once",
    OnceFor "once_for",
    Track "track",
    Dwell "dwell",
    Lost "lost",
    Names "names",
    // The rows.
    Select "select",
    Output "output",
    OutputFormat "output_format",
    OutputKey "output_key",
    OutputHeaderEnv "output_header_env",
    CsvRaw "csv_raw",
    // The run.
    Threads "threads",
    IgnoreCase "ignore_case",
    Array "array",
    Rejects "rejects",
    Duplicates "duplicates",
    Stats "stats",
    Strict "strict",
    MaxDocument "max_document",
    BlockSize "block_size",
    Memory "memory",
    IndexDir "index_dir",
    LookupBatch "lookup_batch",
    RetryFor "retry_for",
    State "state",
    CheckpointEvery "checkpoint_every",
    Cluster "cluster",
    Rank "rank",
    Warehouse "warehouse",
    Tracks "tracks",
    Serve "serve",
    Explain "explain",
}

/// A setting as a message names it.
#[derive(Debug, Clone, PartialEq)]
pub struct Mention {
    pub setting: Setting,
    /// The role of the input, if the setting is meant for that one alone.
    pub input: Option<String>,
    /// The value that it has, or an example of one.
    pub value: Option<String>,
}

impl From<Setting> for Mention {
    fn from(setting: Setting) -> Self {
        Self { setting, input: None, value: None }
    }
}

impl Setting {
    /// For the input with this role alone.
    pub(crate) fn of(self, role: &str) -> Mention {
        Mention { input: Some(role.into()), ..self.into() }
    }

    pub(crate) fn with(self, value: impl ToString) -> Mention {
        Mention::from(self).with(value)
    }
}

impl Mention {
    pub fn with(self, value: impl ToString) -> Self {
        Self { value: Some(value.to_string()), ..self }
    }

    /// `left` or `right`, if it is meant for one side of a join.
    pub fn side(&self) -> Option<&str> {
        self.input.as_deref().filter(|role| matches!(*role, "left" | "right"))
    }
}
