//! The table, plots and verdict of `bench semi-stream`.

use super::data::Keys;
use super::{MODES, Measured, SemiStream, Trial};
use crate::bench::report::{Cell, Figure, Panel, Report, Series};
use indicatif::HumanCount;

const CACHED: usize = MODES.len() - 1;

fn row(measured: &Measured) -> Vec<Cell> {
    let [single, batched, cached] = measured.modes;
    vec![
        Cell::new("structure", "structure", Figure::Name(measured.structure)),
        Cell::new("master_documents", "master", Figure::Count(measured.master_count)),
        Cell::new("document_bytes", "bytes\neach", Figure::Count(measured.document_bytes)),
        Cell::new("keys", "keys", Figure::Name(if measured.keys == Keys::Zipf { "zipf" } else { "uniform" })),
        Cell::new("stream_documents", "stream", Figure::Count(measured.stream_count)),
        Cell::new("one_by_one_s", "seconds:\none by one", Figure::Seconds(single.seconds)),
        Cell::new("batched_s", "batched", Figure::Seconds(batched.seconds)),
        Cell::new("cached_s", "cached", Figure::Seconds(cached.seconds)),
        Cell::new("one_by_one_peak_bytes", "peak memory:\none by one", Figure::Bytes(single.peak_bytes)),
        Cell::new("batched_peak_bytes", "batched", Figure::Bytes(batched.peak_bytes)),
        Cell::new("cached_peak_bytes", "cached", Figure::Bytes(cached.peak_bytes)),
    ]
}

/// Structures are compared at the first master's size, which each has.
pub(super) fn report(bench: &SemiStream, all: &[Measured]) -> Report {
    let like_first =
        |measured: &&Measured| all.first().is_some_and(|first| first.master_count == measured.master_count);
    let line = |structure: &str, keys: Keys| -> Vec<&Measured> {
        all.iter()
            .filter(like_first)
            .filter(|measured| measured.structure == structure && measured.keys == keys)
            .collect()
    };
    let mut structures: Vec<&str> = all.iter().filter(like_first).map(|measured| measured.structure).collect();
    structures.dedup();
    let first = structures.first().copied().unwrap_or_default();
    let (milliseconds, mebibytes) =
        (|trial: Trial| trial.seconds * 1e3, |trial: Trial| trial.peak_bytes as f64 / f64::from(1 << 20));
    let series = |name: &str, line: Vec<&Measured>, mode: usize, figure: fn(Trial) -> f64| Series {
        name: name.into(),
        values: line.iter().map(|measured| figure(measured.modes[mode])).collect(),
    };
    let by_structure = |figure| {
        structures.iter().map(|structure| series(structure, line(structure, Keys::Uniform), CACHED, figure)).collect()
    };
    let by_mode = |keys| {
        MODES.iter().enumerate().map(|(mode, (name, _))| series(name, line(first, keys), mode, milliseconds)).collect()
    };
    let ticks: Vec<String> = bench
        .streams
        .iter()
        .map(|&count| match count {
            ..1000 => count.to_string(),
            1000..1_000_000 => format!("{}k", count as f64 / 1e3),
            _ => format!("{}M", count as f64 / 1e6),
        })
        .collect();
    let panel = |title: &str, y_label, series| Panel {
        title: title.into(),
        x_label: "stream documents",
        y_label,
        ticks: ticks.clone(),
        logarithmic: y_label != "MiB",
        series,
    };
    let against_first = |structure: &&str| {
        let [base, its] = [first, structure].map(|structure| {
            line(structure, Keys::Uniform).last().map(|measured| (measured.stream_count, measured.modes[CACHED]))
        });
        let ((count, base), (_, its)) = base.zip(its)?;
        let (time, memory) = (its.seconds / base.seconds, its.peak_bytes as f64 / base.peak_bytes.max(1) as f64);
        Some(format!(
            "{structure} takes {time:.2}x the time and {memory:.2}x the memory of {first} ({} uniform keys, batched and cached).",
            HumanCount(count)
        ))
    };
    let is_server = bench.mongodb.is_some()
        || bench.own.as_ref().is_some_and(|own| crate::connect::url::is_mongodb(&own.0.to_string_lossy()));
    let place = if is_server { "MongoDB" } else { "an indexed file" };
    Report {
        name: "semi-stream",
        title: format!("Lookups in {place}: the mean of {} run(s)", bench.runs),
        settings: serde_json::json!({ "table": place, "streams": bench.streams, "runs": bench.runs }),
        rows: all.iter().map(row).collect(),
        notes: structures.iter().skip(1).filter_map(against_first).collect(),
        panels: vec![
            panel("Time by structure (uniform keys)", "milliseconds", by_structure(milliseconds)),
            panel("Peak memory by structure", "MiB", by_structure(mebibytes)),
            panel("Time by method, uniform keys", "milliseconds", by_mode(Keys::Uniform)),
            panel("Time by method, Zipf keys", "milliseconds", by_mode(Keys::Zipf)),
        ],
    }
}
