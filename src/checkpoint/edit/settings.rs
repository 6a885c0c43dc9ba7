//! An input's options as canonical text, and which of them an edit may change.

use crate::document::equality::Case;
use crate::document::separators::DecimalMark;
use crate::document::time::TimeFormat;
use crate::document::units::duration_text;
use crate::expr::Expr;
use crate::format::Format;
use crate::message::Setting::{self, *};
use crate::plan::SourcePlan;
use crate::spec::Spec;

/// They decide what a position in the input means, and how the stored values were read.
pub const READING: [Setting; 20] = [
    Setting::Format,
    Encoding,
    Delimiter,
    Decimal,
    Columns,
    Record,
    Array,
    Follow,
    Poll,
    Time,
    Setting::TimeFormat,
    Timezone,
    ArrivalTime,
    From,
    Until,
    LatestBy,
    Cdc,
    Place,
    Planar,
    IgnoreCase,
];
/// They decide what the documents that dedup remembers mean.
pub const DEDUP: [Setting; 4] = [DedupKey, DedupRadius, DedupWindow, DedupPrefer];
/// They only judge each document as it is read.
pub const FILTERING: [Setting; 8] = [Delete, Keep, Require, Schema, Lateness, MaxAhead, Idle, Refresh];

/// The texts in their order; `None` if there are none.
pub fn listed(texts: impl IntoIterator<Item = String>) -> Option<String> {
    Some(texts.into_iter().collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty())
}

/// The same, for texts whose order means nothing.
pub fn listed_as_set(texts: impl IntoIterator<Item = String>) -> Option<String> {
    listed(std::collections::BTreeSet::from_iter(texts))
}

/// A switch's value.
pub fn given(is_given: bool) -> Option<String> {
    is_given.then(|| "given".into())
}

/// `None` where the option is not given, or says what goes without saying.
pub fn value(job: &Spec, source: &SourcePlan, setting: Setting) -> Option<String> {
    let input = &job.inputs[source.number];
    let options = &input.options;
    let text = |expr: &Option<Expr>| expr.as_ref().map(Expr::canonical);
    match setting {
        Setting::Format => options
            .format
            .filter(|&format| Format::of_file(&input.input.name()) != Some(format))
            .map(|it| it.name().into()),
        Encoding => options.encoding.map(|encoding| encoding.name().into()),
        Delimiter => options.delimiter.map(|delimiter| format!("'{}'", delimiter.escape_ascii())),
        Decimal => options.decimal.map(|mark| if mark == DecimalMark::Comma { "','" } else { "'.'" }.into()),
        Columns => listed(options.columns.clone()?),
        Record => source.named_records(Format::Xml).map(|records| records.to_string()),
        Array => listed_as_set(job.arrays.clone()),
        Follow => given(options.follow),
        Poll => given(options.poll_us.is_some() && !input.is_table),
        Time => text(&options.time),
        Setting::TimeFormat => match options.time_format.as_ref()? {
            TimeFormat::Any => None,
            TimeFormat::Epoch(power) => Some(["ns", "us", "ms", "s"].get((power / 3 + 1) as usize)?.to_string()),
            TimeFormat::Excel => Some("excel".into()),
            TimeFormat::Pattern(pattern) => Some(format!("'{pattern}'")),
        },
        Timezone => options.timezone.as_ref().map(crate::document::time::zone_name).filter(|name| name != "UTC"),
        ArrivalTime => given(options.arrival_time),
        From => text(&options.from),
        Until => text(&options.until),
        LatestBy => text(&options.latest_by),
        Delete => text(&options.delete),
        Cdc => options.cdc.map(|_| "debezium".into()),
        Place => listed(options.place.iter().map(Expr::canonical)),
        Planar => given(options.planar),
        IgnoreCase => given(job.case != Case::Exact),
        DedupKey => listed_as_set(options.dedup_keys.iter().map(Expr::canonical)),
        DedupRadius => options.dedup_radius_m.map(|radius_m| format!("{radius_m}m")),
        DedupWindow => options.dedup_window_us.map(duration_text),
        DedupPrefer => source.rules.prefer_last.then(|| "last".into()),
        Keep => text(&options.keep),
        Require => listed_as_set(options.require.iter().map(Expr::canonical)),
        Schema => options.schema.as_ref().map(|file| super::description::Address::of(file.as_ref()).name),
        Lateness => options.lateness_us.map(duration_text),
        MaxAhead => options.max_ahead_us.map(duration_text),
        Idle => options.idle_us.map(duration_text),
        Refresh => options.refresh_us.map(duration_text),
        _ => None,
    }
}
