//! One input of a job: where it is, how to read it, and which documents to drop.

use super::stored;
use crate::connect::broker::Protocol;
use crate::connect::{HeaderEnv, Input, ReadSettings, Share, SourcePosition, url};
use crate::document::separators::DecimalMark;
use crate::document::time::{TimeFormat, TimeReader};
use crate::error::{Error, Result};
use crate::expr::{Expr, Path, PathStep};
use crate::format::{Format, RecordPath};
use crate::message::{Mention, Message, Setting, message};
use encoding_rs::Encoding;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use std::time::Duration;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct InputOptions {
    pub format: Option<Format>,
    pub encoding: Option<&'static Encoding>,
    pub delimiter: Option<u8>,
    pub decimal: Option<DecimalMark>,
    pub columns: Option<Vec<String>>,
    pub record: Option<RecordPath>,
    pub time: Option<Expr>,
    pub time_format: Option<TimeFormat>,
    #[serde(with = "stored::zone")]
    pub timezone: Option<TimeZone>,
    pub arrival_time: bool,
    pub from: Option<Expr>,
    pub until: Option<Expr>,
    pub latest_by: Option<Expr>,
    /// A document for which it holds ends its key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delete: Option<Expr>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cdc: Option<Cdc>,
    /// One path, or latitude and longitude.
    pub place: Vec<Expr>,
    pub planar: bool,
    /// A file with a JSON Schema.
    pub schema: Option<String>,
    pub require: Vec<Expr>,
    pub keep: Option<Expr>,
    pub lateness_us: Option<i64>,
    /// The watermark moves in whole steps of this, so that a document is late only once its window has closed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watermark_step_us: Option<i64>,
    pub max_ahead_us: Option<i64>,
    pub dedup_keys: Vec<Expr>,
    #[serde(with = "stored::optional_metres")]
    pub dedup_radius_m: Option<f64>,
    pub dedup_window_us: Option<i64>,
    pub prefer_last: Option<bool>,
    /// Of a table's versions, the last by time is kept, and not the last in the input.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub prefer_newest: bool,
    pub idle_us: Option<i64>,
    pub follow: bool,
    /// How long to wait between requests to an HTTP address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub poll_us: Option<i64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<HeaderEnv>,
    pub refresh_us: Option<i64>,
}

/// The envelope in which a database's changes come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Cdc {
    /// Debezium's, as JSON, with or without its schema.
    Debezium,
}

/// What a job can make of a key's versions.
#[derive(Clone, Copy, PartialEq)]
pub enum VersionUse {
    None,
    /// A join's time conditions.
    Spans,
    /// Each replaces the one before.
    Changes,
}

impl InputOptions {
    pub fn is_timed(&self) -> bool {
        self.time.is_some() || self.arrival_time
    }

    pub fn time_reader(&self) -> TimeReader {
        TimeReader {
            format: self.time_format.clone().unwrap_or_default(),
            zone: self.timezone.clone().unwrap_or(TimeZone::UTC),
        }
    }

    /// How to read it once, from its start.
    pub fn read_settings(&self) -> ReadSettings {
        ReadSettings {
            format: self.format,
            encoding: self.encoding,
            projection: None,
            threads: 1,
            block_bytes: super::Tuning::BLOCK_BYTES,
            follows: false,
            poll: self.poll_us.map(|poll_us| Duration::from_micros(poll_us.unsigned_abs())),
            headers: self.headers.clone(),
            idle: None,
            can_stall: self.lateness_us.is_some() && self.idle_us.is_none() && !self.arrival_time,
            patience: Default::default(),
            twin: 0,
            has_state: false,
            share: Share::WHOLE,
            from: SourcePosition::START,
            checkpointed: None,
            cancellation: Default::default(),
        }
    }

    pub fn dedups(&self) -> bool {
        !self.dedup_keys.is_empty() || self.dedup_radius_m.is_some() || self.dedup_window_us.is_some()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct InputSpec {
    /// `left`, `right` or `input`; or what a script calls it.
    pub role: String,
    /// Whether a stream's documents are looked up in it.
    pub is_table: bool,
    pub input: Input,
    pub options: InputOptions,
    /// In a table that is not compared by time, a document replaces the one that has this equal.
    #[serde(default)]
    pub key: Option<Expr>,
}

impl InputSpec {
    pub fn new(role: &str, input: Input, options: InputOptions) -> Self {
        Self { role: role.into(), is_table: false, input, options, key: None }
    }

    /// Whether it is a table that a server may be asked for key by key.
    pub fn is_looked_up(&self) -> bool {
        self.is_collection_table() && !self.options.follow
    }

    fn is_collection_table(&self) -> bool {
        self.is_table && url::is_mongodb(&self.input.name())
    }

    pub fn is_followed_table(&self) -> bool {
        self.is_table && self.options.follow
    }

    pub fn is_followed_collection(&self) -> bool {
        self.options.follow && url::is_mongodb(&self.input.name())
    }

    /// Whether any of its documents can be a deletion.
    pub fn may_delete(&self) -> bool {
        let is_kafka = Protocol::of(&self.input.name()) == Some(Protocol::Kafka);
        self.options.delete.is_some() || self.options.cdc.is_some() || is_kafka || self.is_followed_collection()
    }

    /// What its documents are versions of.
    pub fn version_key(&self) -> Option<Expr> {
        let id = self.is_collection_table().then(|| Expr::Path(Path::new(vec![PathStep::Name("_id".into())])));
        self.options.latest_by.clone().or(self.key.clone()).or(id)
    }

    /// A setting of this input alone, for a message.
    pub fn own(&self, setting: Setting) -> Mention {
        setting.of(&self.role)
    }

    /// Makes it the table of a join.
    pub fn make_table(&mut self, compares_times: bool) -> Result<()> {
        let ([follow, latest_by], options) =
            ([Setting::Follow, Setting::LatestBy].map(|setting| self.own(setting)), &mut self.options);
        if options.follow && options.latest_by.is_some() && compares_times {
            let why =
                " table has only each key's latest version; to match the version of each time, join it as a stream";
            return Err(Error::conflict(follow.clone(), Setting::LatestBy, message!("with ", follow, ", a", why)));
        } else if options.follow && options.prefer_last == Some(true) {
            let why = message!("a followed table has no last duplicate; give ", latest_by, " instead");
            return Err(Error::conflict(follow, Setting::DedupPrefer, why));
        } else if options.cdc.is_some() && options.latest_by.is_none() {
            let why = message!(
                "a table of ",
                Setting::Cdc,
                " events needs its key; name it with ",
                latest_by.clone().with("PATH")
            );
            return Err(Error::missing(latest_by, why));
        }
        // With no time to last through, a later document simply replaces the one before.
        if let Some(key) = options.latest_by.take_if(|_| !compares_times) {
            if options.dedups() {
                let why = " already keeps one document a key; leave out the table's dedup options";
                return Err(Error::conflict(latest_by.clone(), Setting::DedupKey, message!(latest_by, why)));
            }
            if !options.follow {
                (options.dedup_keys, options.prefer_last) = (vec![key.clone()], Some(true));
                options.prefer_newest = options.time.is_some();
            }
            self.key = Some(key);
        }
        self.is_table = true;
        Ok(())
    }

    /// Refuses options that would do nothing, or that need another. An option that was given to all of `peers` at once
    /// need only be of use to one of them.
    pub fn check(&self, peers: &[Self], versions: VersionUse) -> Result<()> {
        use Setting::*;
        let options = &self.options;
        let timed = [
            (Lateness, options.lateness_us.is_some()),
            (DedupWindow, options.dedup_window_us.is_some()),
            (MaxAhead, options.max_ahead_us.is_some()),
            (From, options.from.is_some()),
            (Until, options.until.is_some()),
            (LatestBy, options.latest_by.is_some() && versions != VersionUse::Changes),
            (Idle, options.idle_us.is_some()),
        ];
        let lacks = |given: Setting, needed: Setting| {
            let (what, remedy) = (needed.name(), self.own(needed).with("PATH"));
            Error::missing(remedy.clone(), message!(given, " needs each document's {what}; name it with ", remedy))
        };
        Err(match timed.iter().find(|option| option.1) {
            Some(&(given, _)) if !options.is_timed() => lacks(given, Time),
            _ if options.time.is_some() && options.arrival_time => {
                let why = message!("give ", self.own(Time), " or ", self.own(ArrivalTime), ", not both");
                Error::conflict(self.own(Time), ArrivalTime, why)
            }
            _ if options.dedup_radius_m.is_some() && options.place.is_empty() => lacks(DedupRadius, Place),
            _ if options.prefer_last.is_some() && !peers.iter().any(|input| input.options.dedups()) => {
                let any = Message::either([DedupKey, DedupRadius, DedupWindow]);
                Error::missing(self.own(DedupKey), message!(DedupPrefer, " needs ", any, " to say what a duplicate is"))
            }
            _ if options.refresh_us.is_some() && !peers.iter().any(|input| input.is_table) => {
                Error::invalid(self.own(Refresh), message!(Refresh, " is for a table that a stream is enriched from"))
            }
            _ if let Some(given) = (options.poll_us.map(|_| Poll)).or(options.headers.first().map(|_| HeaderEnv))
                && !peers.iter().any(|input| url::is_http(&input.input.name())) =>
            {
                Error::invalid(self.own(given), message!(given, " is for an input at an http:// or https:// address"))
            }
            _ if options.delete.is_some() && peers.iter().all(|input| input.version_key().is_none()) => {
                let why = message!(Delete, " ends a key; name that with ", self.own(LatestBy).with("PATH"));
                Error::missing(self.own(LatestBy), why)
            }
            _ if options.latest_by.is_some() && versions == VersionUse::None => {
                let why =
                    " is for a join's time conditions, or an output with a key; for each key's last document, use ";
                let instead = message!(DedupKey.with("PATH"), " ", DedupPrefer.with("last"));
                Error::invalid(self.own(LatestBy), message!(LatestBy, why, instead))
            }
            _ => return Ok(()),
        })
    }
}
