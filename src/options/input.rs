//! The options of one input. One table serves the flags and a script's `WITH`.

use crate::connect::HeaderEnv;
use crate::document::separators::DecimalMark;
use crate::document::time::{self, TimeFormat};
use crate::document::units;
use crate::error::bail;
use crate::expr::{Expr, PathStep, parse_operand, parse_steps, split_outside_quotes};
use crate::format::{Format, RecordPath};
use crate::message::Setting;
use crate::spec::{Cdc, InputOptions};
use encoding_rs::Encoding;

pub struct InputOption {
    pub setting: Setting,
    /// What its value is called; empty for a switch.
    pub value: &'static str,
    pub help: &'static str,
    pub set: fn(&mut InputOptions, &str) -> Result<(), String>,
}

impl InputOption {
    /// Whether it reaches a table when given for every input.
    pub fn reaches_table(&self, has_time_condition: bool) -> bool {
        use Setting::*;
        match self.setting {
            Schema | Require | Keep | Lateness | MaxAhead | Idle | Follow => false,
            Poll | HeaderEnv | Cdc => false,
            DedupKey | DedupRadius | DedupWindow | DedupPrefer => false,
            Time | TimeFormat | ArrivalTime | From | Until | LatestBy | Delete => has_time_condition,
            _ => true,
        }
    }

    pub fn is_switch(&self) -> bool {
        self.value.is_empty()
    }

    pub fn repeats(&self) -> bool {
        matches!(self.setting, Setting::Require | Setting::DedupKey | Setting::HeaderEnv)
    }
}

/// An option whose parsed value goes into one field.
macro_rules! option {
    ($setting:ident, $value:literal, $field:ident = $parse:expr, $help:literal) => {
        InputOption {
            setting: Setting::$setting,
            value: $value,
            help: $help,
            set: |options, text| $parse(text).map(|value| options.$field = value.into()),
        }
    };
    ($setting:ident, $value:literal, $field:ident += $parse:expr, $help:literal) => {
        InputOption {
            setting: Setting::$setting,
            value: $value,
            help: $help,
            set: |options, text| $parse(text).map(|more| options.$field.extend(more)),
        }
    };
}

pub static INPUT_OPTIONS: &[InputOption] = &[
    option!(
        Format,
        "FORMAT",
        format = Format::parse,
        "ndjson (or json), xml, bson, csv, parquet or arrow [default: by extension, else by content]"
    ),
    option!(
        Encoding,
        "NAME",
        encoding = encoding,
        "The text's encoding, such as windows-1252 [default: by byte-order mark or declaration, else UTF-8]"
    ),
    option!(Delimiter, "CHAR", delimiter = delimiter, "What sets CSV cells apart [default: found from the first rows]"),
    option!(
        Decimal,
        ".|,",
        decimal = DecimalMark::parse,
        "What stands before a number's fraction in text; the other sets thousands apart [default: in CSV, what the values show]"
    ),
    option!(Columns, "NAMES", columns = columns, "Column names, such as a,b,c, for a CSV file with no header"),
    option!(
        Record,
        "PATH",
        record = record,
        "The last steps of the records' path, such as entry or data.stations [default: found from the job's paths]"
    ),
    option!(Time, "PATH", time = parse_operand, "The event time"),
    option!(
        TimeFormat,
        "FORMAT",
        time_format = TimeFormat::parse,
        "A strptime pattern; s, ms, us or ns for epoch numbers; or excel for serial dates"
    ),
    option!(
        Timezone,
        "ZONE",
        timezone = time::parse_zone,
        "The zone of times that name none, and of parts such as hour(t): Europe/Paris [default: UTC]"
    ),
    option!(ArrivalTime, "", arrival_time = switch, "Use the clock as each document's time"),
    option!(From, "PATH", from = parse_operand, "When the document starts to count [default: its time]"),
    option!(Until, "PATH", until = parse_operand, "When it stops counting; a missing value means never"),
    option!(
        LatestBy,
        "PATH",
        latest_by = parse_operand,
        "Documents with this key are versions: each replaces those of an earlier time"
    ),
    option!(
        Delete,
        "EXPR",
        delete = Expr::parse,
        "A version for which this SQL condition holds ends its key. It needs only that key and its time"
    ),
    option!(
        Cdc,
        "debezium",
        cdc = cdc,
        "The documents are change events: read each as the row that it leaves, or as a deletion"
    ),
    option!(Place, "PATH|LAT,LON", place = place, "Where it is: a point, an area, or several"),
    option!(Planar, "", planar = switch, "Places are x,y metres on a floor plan"),
    option!(
        Schema,
        "FILE",
        schema = |file: &str| Ok::<_, String>(file.to_string()),
        "Keep only documents that fit this JSON Schema"
    ),
    option!(Require, "PATH", require += operands, "Keep only documents that have this path, not null (repeatable)"),
    option!(Keep, "EXPR", keep = Expr::parse, "Keep only documents for which this SQL condition holds"),
    option!(
        Lateness,
        "DURATION",
        lateness_us = units::duration_us,
        "How far out of order the input may be; lets state be forgotten"
    ),
    option!(
        MaxAhead,
        "DURATION",
        max_ahead_us = units::duration_us,
        "Reject documents timed further than this past the clock"
    ),
    option!(DedupKey, "PATH", dedup_keys += operands, "A duplicate has this key equal (repeatable)"),
    option!(DedupRadius, "DISTANCE", dedup_radius_m = units::distance_m, "A duplicate is at most this far away"),
    option!(
        DedupWindow,
        "DURATION",
        dedup_window_us = units::duration_us,
        "A duplicate is at most this far apart in time"
    ),
    option!(DedupPrefer, "first|last", prefer_last = prefers_last, "Whose content goes on [default: first]"),
    option!(
        Idle,
        "DURATION",
        idle_us = units::duration_us,
        "After this much silence, let a live input's time advance with the clock"
    ),
    option!(
        Follow,
        "",
        follow = switch,
        "Wait for more: as tail -F does, for new files in a folder, for a collection's changes, or past a Kafka topic's end"
    ),
    option!(
        Poll,
        "DURATION",
        poll_us = units::duration_us,
        "Fetch an http(s):// address again and again, this often [default: once]"
    ),
    option!(
        HeaderEnv,
        "NAME=VARIABLE",
        headers += HeaderEnv::parse_list,
        "Send this HTTP header with the value of this environment variable (repeatable)"
    ),
    option!(
        Refresh,
        "DURATION",
        refresh_us = units::duration_us,
        "How stale a database table's rows may be, unless MongoDB tells of their changes [default: 1min]"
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

fn cdc(name: &str) -> Result<Cdc, String> {
    let known = name.eq_ignore_ascii_case("debezium").then_some(Cdc::Debezium);
    known.ok_or_else(|| format!("'{name}' is not an envelope that docjoin reads; there is debezium"))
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
        if let PathStep::Name(name) = step {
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
