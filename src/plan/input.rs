//! The options of one input. One table serves every way of spelling them.

use crate::connect::{ReadSettings, Share, SourcePosition};
use crate::document::separators::DecimalMark;
use crate::document::time::{self, TimeFormat, TimeReader};
use crate::document::units;
use crate::error::bail;
use crate::expr::{Expr, Step, parse_operand, parse_steps, split_outside_quotes};
use crate::format::{Format, RecordPath};
use encoding_rs::Encoding;
use jiff::tz::TimeZone;

#[derive(Debug, Clone, Default)]
pub struct InputOptions {
    pub format: Option<Format>,
    pub encoding: Option<&'static Encoding>,
    pub delimiter: Option<u8>,
    pub decimal: Option<DecimalMark>,
    pub columns: Option<Vec<String>>,
    pub record: Option<RecordPath>,
    pub time: Option<Expr>,
    pub time_format: Option<TimeFormat>,
    pub timezone: Option<TimeZone>,
    pub arrival_time: bool,
    pub from: Option<Expr>,
    pub until: Option<Expr>,
    pub latest_by: Option<Expr>,
    /// One path, or latitude and longitude.
    pub place: Vec<Expr>,
    pub planar: bool,
    pub schema: Option<String>,
    pub require: Vec<Expr>,
    pub keep: Option<Expr>,
    pub lateness_us: Option<i64>,
    pub max_ahead_us: Option<i64>,
    pub dedup_keys: Vec<Expr>,
    pub dedup_radius_m: Option<f64>,
    pub dedup_window_us: Option<i64>,
    pub prefer_last: Option<bool>,
    pub idle_us: Option<i64>,
    pub follow: bool,
    pub refresh_us: Option<i64>,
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
            follows: false,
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

pub struct InputOption {
    pub name: &'static str,
    /// What its value is called; empty for a switch.
    pub value: &'static str,
    pub help: &'static str,
    pub set: fn(&mut InputOptions, &str) -> Result<(), String>,
}

impl InputOption {
    /// Whether it reaches a table when given for every input.
    pub fn reaches_table(&self, has_time_condition: bool) -> bool {
        match self.name {
            "schema" | "require" | "keep" | "lateness" | "max-ahead" | "idle" | "follow" => false,
            "time" | "time-format" | "arrival-time" | "from" | "until" | "latest-by" => has_time_condition,
            name => !name.starts_with("dedup-"),
        }
    }

    pub fn repeats(&self) -> bool {
        matches!(self.name, "require" | "dedup-key")
    }
}

/// An option whose parsed value goes into one field.
macro_rules! option {
    ($name:literal, $value:literal, $field:ident = $parse:expr, $help:literal) => {
        InputOption {
            name: $name,
            value: $value,
            help: $help,
            set: |options, text| $parse(text).map(|value| options.$field = value.into()),
        }
    };
    ($name:literal, $value:literal, $field:ident += $parse:expr, $help:literal) => {
        InputOption {
            name: $name,
            value: $value,
            help: $help,
            set: |options, text| $parse(text).map(|more| options.$field.extend(more)),
        }
    };
}

pub static INPUT_OPTIONS: &[InputOption] = &[
    option!(
        "format",
        "FORMAT",
        format = Format::parse,
        "ndjson (or json), xml, bson or csv [default: by extension, else by content]"
    ),
    option!(
        "encoding",
        "NAME",
        encoding = encoding,
        "The text's encoding, such as windows-1252 [default: by byte-order mark or declaration, else UTF-8]"
    ),
    option!(
        "delimiter",
        "CHAR",
        delimiter = delimiter,
        "What sets CSV cells apart [default: found from the first rows]"
    ),
    option!(
        "decimal",
        ".|,",
        decimal = DecimalMark::parse,
        "What stands before a number's fraction in text; the other sets thousands apart [default: in CSV, what the values show]"
    ),
    option!("columns", "NAMES", columns = columns, "Column names, such as a,b,c, for a CSV file with no header"),
    option!(
        "record",
        "PATH",
        record = record,
        "The last steps of the records' path, such as entry or data.stations [default: found from the job's paths]"
    ),
    option!("time", "PATH", time = parse_operand, "The event time"),
    option!(
        "time-format",
        "FORMAT",
        time_format = TimeFormat::parse,
        "A strptime pattern; s, ms, us or ns for epoch numbers; or excel for serial dates"
    ),
    option!(
        "timezone",
        "ZONE",
        timezone = time::parse_zone,
        "The zone of times that name none, and of parts such as hour(t): Europe/Paris [default: UTC]"
    ),
    option!("arrival-time", "", arrival_time = switch, "Use the clock as each document's time"),
    option!("from", "PATH", from = parse_operand, "When the document starts to count [default: its time]"),
    option!("until", "PATH", until = parse_operand, "When it stops counting; a missing value means never"),
    option!("latest-by", "PATH", latest_by = parse_operand, "A document lasts until the next with this key"),
    option!("place", "PATH|LAT,LON", place = place, "Where it is: a point, an area, or several"),
    option!("planar", "", planar = switch, "Places are x,y metres on a floor plan"),
    option!(
        "schema",
        "FILE",
        schema = |file: &str| Ok::<_, String>(file.to_string()),
        "Keep only documents that fit this JSON Schema"
    ),
    option!("require", "PATH", require += operands, "Keep only documents that have this path, not null (repeatable)"),
    option!("keep", "EXPR", keep = Expr::parse, "Keep only documents for which this SQL condition holds"),
    option!(
        "lateness",
        "DURATION",
        lateness_us = units::duration_us,
        "How far out of order the input may be; lets state be forgotten"
    ),
    option!(
        "max-ahead",
        "DURATION",
        max_ahead_us = units::duration_us,
        "Reject documents timed further than this past the clock"
    ),
    option!("dedup-key", "PATH", dedup_keys += operands, "A duplicate has this key equal (repeatable)"),
    option!("dedup-radius", "DISTANCE", dedup_radius_m = units::distance_m, "A duplicate is at most this far away"),
    option!(
        "dedup-window",
        "DURATION",
        dedup_window_us = units::duration_us,
        "A duplicate is at most this far apart in time"
    ),
    option!("dedup-prefer", "first|last", prefer_last = prefers_last, "Whose content goes on [default: first]"),
    option!(
        "idle",
        "DURATION",
        idle_us = units::duration_us,
        "After this much silence, let a live input's time advance with the clock"
    ),
    option!(
        "follow",
        "",
        follow = switch,
        "Wait for more: as tail -F does, for new files in a folder, for a collection's changes, or past a Kafka topic's end"
    ),
    option!(
        "refresh",
        "DURATION",
        refresh_us = units::duration_us,
        "How stale a MongoDB table's rows may be where changes cannot be watched [default: 1min]"
    ),
];

pub fn switch(text: &str) -> Result<bool, String> {
    text.to_ascii_lowercase().parse().map_err(|_| format!("'{text}' is neither true nor false"))
}

fn encoding(label: &str) -> Result<&'static Encoding, String> {
    let known = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
    known(label)
        .or_else(|| known(&label.replace(['-', '_'], "")))
        .ok_or_else(|| format!("'{label}' is not an encoding; try utf-8, utf-16 or windows-1252"))
}

fn delimiter(text: &str) -> Result<u8, String> {
    match text.as_bytes() {
        b"\\t" | b"tab" => Ok(b'\t'),
        b" " | b"space" => Ok(b' '),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => bail!("'{text}' is not a delimiter; give one character such as ';', or tab or space"),
    }
}

fn columns(text: &str) -> Result<Vec<String>, String> {
    Ok(text.split(',').map(|name| name.trim().to_string()).collect())
}

fn record(text: &str) -> Result<RecordPath, String> {
    let name = |step| {
        if let Step::Name(name) = step {
            Ok(name)
        } else {
            Err("a record's path has only names; an array gives its items by itself")
        }
    };
    let steps = parse_steps(&text.replace("[]", "").replace("[*]", ""))?
        .into_iter()
        .map(name)
        .collect::<Result<Vec<_>, _>>()?;
    Ok(RecordPath { anchored: text.starts_with('/') || steps.is_empty(), steps })
}

fn operands(text: &str) -> Result<Vec<Expr>, String> {
    split_outside_quotes(text, &[',']).into_iter().map(parse_operand).collect()
}

fn place(text: &str) -> Result<Vec<Expr>, String> {
    Some(operands(text)?).filter(|parts| parts.len() <= 2).ok_or_else(|| "a place is one path, or two: LAT,LON".into())
}

fn prefers_last(text: &str) -> Result<bool, String> {
    match text {
        "first" | "last" => Ok(text == "last"),
        _ => bail!("'{text}' is neither first nor last"),
    }
}
