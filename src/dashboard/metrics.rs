//! `/metrics`, in Prometheus's text format.

use super::seconds_between;
use super::state::JobState;
use crate::spec::resident_bytes;
use prometheus::{CounterVec, GaugeVec, Opts, Registry, Result, TextEncoder};

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Made anew for each scrape, so a value that is no longer known is left out.
struct Families(Registry);

impl Families {
    fn counter(&self, name: &str, labels: &[&str], help: &str) -> Result<CounterVec> {
        let family = CounterVec::new(Opts::new(name, help).namespace("docjoin"), labels)?;
        self.0.register(Box::new(family.clone())).map(|()| family)
    }

    fn gauge(&self, name: &str, labels: &[&str], help: &str) -> Result<GaugeVec> {
        let family = GaugeVec::new(Opts::new(name, help).namespace("docjoin"), labels)?;
        self.0.register(Box::new(family.clone())).map(|()| family)
    }

    fn set(&self, name: &str, value: f64, help: &str) -> Result<()> {
        self.gauge(name, &[], help)?.get_metric_with_label_values::<&str>(&[]).map(|gauge| gauge.set(value))
    }
}

fn add_inputs(families: &Families, job: &JobState, now_us: i64) -> Result<()> {
    let read = families.counter("documents_read_total", &["input"], "Documents read.")?;
    let judged =
        families.counter("documents_total", &["input", "outcome"], "Documents by what the filter made of them.")?;
    let bytes = families.counter("read_bytes_total", &["input"], "Bytes read, after decompression.")?;
    let newest = families.gauge("event_timestamp_seconds", &["input"], "The greatest event time read.")?;
    let watermark =
        families.gauge("watermark_timestamp_seconds", &["input"], "Documents before this time are late.")?;
    let lag = families.gauge("watermark_lag_seconds", &["input"], "How far the watermark is behind the clock.")?;
    let ended = families.gauge("input_ended", &["input"], "1 once the input has been read to its end.")?;
    let behind =
        families.gauge("input_lag_seconds", &["input"], "How far its greatest event time is behind the clock.")?;
    let heard = families.gauge("input_heard_timestamp_seconds", &["input"], "When its last bytes came.")?;
    let unread = families.gauge("input_unread_bytes", &["input"], "What is left of its files.")?;
    let connected = families.gauge("input_connected", &["input"], "0 while its server does not answer.")?;
    let holds = families.gauge("input_holds_watermark", &["input"], "1 while a step waits for this input's time.")?;
    let unreadable = "Values that were no number, time or place where one was needed.";
    let unreadable = families.counter("unreadable_values_total", &["input", "path"], unreadable)?;
    for (number, (input, now)) in job.layout.inputs.iter().zip(&job.snapshot.inputs).enumerate() {
        let role = input.role.as_str();
        for (path, count) in &now.unreadable {
            unreadable.get_metric_with_label_values(&[role, path])?.inc_by(*count as f64);
        }
        read.get_metric_with_label_values(&[role])?.inc_by(now.counts.read as f64);
        bytes.get_metric_with_label_values(&[role])?.inc_by(now.read_bytes as f64);
        for (outcome, count) in now.counts.named().into_iter().filter(|count| count.0 != "read") {
            judged.get_metric_with_label_values(&[role, outcome])?.inc_by(count as f64);
        }
        for (family, value) in [
            (&newest, now.newest_us.map(|time_us| seconds_between(0, time_us))),
            (&watermark, now.watermark_us.map(|time_us| seconds_between(0, time_us))),
            (&lag, now.watermark_us.map(|time_us| seconds_between(time_us, now_us))),
            (&ended, Some(now.has_ended.into())),
            (&behind, now.newest_us.filter(|_| !now.has_ended).map(|time_us| seconds_between(time_us, now_us))),
            (&heard, now.heard_us.map(|time_us| seconds_between(0, time_us))),
            (&unread, now.total_bytes.map(|total_bytes| total_bytes.saturating_sub(now.read_bytes) as f64)),
            (&connected, input.servers.first().map(|_| job.absence(number).is_none().into())),
            (&holds, Some(job.holds_watermark(number).into())),
        ] {
            if let Some(value) = value {
                family.get_metric_with_label_values(&[role])?.set(value);
            }
        }
    }
    Ok(())
}

fn add_steps(families: &Families, job: &JobState) -> Result<()> {
    let rows = families.counter("rows_total", &["output"], "Rows written.")?;
    let matches = families.counter("matches_total", &["step"], "Pairs that a join has found.")?;
    let removed = "Pairs, of a sample, that a join's condition was the first to refuse.";
    let removed = families.counter("sampled_pairs_removed_total", &["step", "condition"], removed)?;
    let tried = families.counter("sampled_pairs_total", &["step"], "The pairs in that sample.")?;
    for (number, (step, now)) in (1..).zip(job.layout.steps.iter().zip(&job.snapshot.steps)) {
        if let Some(output) = &step.output {
            rows.get_metric_with_label_values(&[&output.name])?.inc_by(job.written[number - 1] as f64);
        }
        if let Some(count) = now.matches {
            let (number, pairs) = (number.to_string(), &now.candidates.pairs);
            matches.get_metric_with_label_values(&[&number])?.inc_by(count as f64);
            tried.get_metric_with_label_values(&[&number])?.inc_by(pairs.iter().sum::<u64>() as f64);
            // A condition's words may have the script's constants, and a scrape needs no token.
            for (condition, count) in (1..=step.checks.len()).zip(pairs) {
                removed.get_metric_with_label_values(&[&number, &condition.to_string()])?.inc_by(*count as f64);
            }
        }
    }
    Ok(())
}

fn add_stored(families: &Families, job: &JobState) -> Result<()> {
    let gauge = |name, help| families.gauge(name, &["table"], help);
    let freshness =
        gauge("table_freshness_timestamp_seconds", "The table reflects all that had arrived by this time.")?;
    let age = gauge("table_age_seconds", "How far its freshness is behind the clock.")?;
    let staleness = gauge("table_staleness_seconds", "Since the oldest batch that it lacks arrived; else 0.")?;
    let stale = gauge("table_stale", "1 while it lacks a batch.")?;
    let updates = families.counter("table_updates_total", &["table"], "Loads or refreshes.")?;
    for (table, now) in job.stored.statuses() {
        updates.get_metric_with_label_values(&[&table.name])?.inc_by(now.updates as f64);
        for (family, value) in [
            (&freshness, seconds_between(0, now.freshness_us)),
            (&age, seconds_between(0, now.age_us)),
            (&staleness, seconds_between(0, now.pending_us.unwrap_or(0))),
            (&stale, now.pending_us.is_some().into()),
        ] {
            family.get_metric_with_label_values(&[&table.name])?.set(value);
        }
    }
    if job.stored.0.is_some() {
        let is_blocked = job.stored.obstacle().is_some().into();
        families.set(
            "warehouse_blocked",
            is_blocked,
            "1 while the store is locked, or a transaction takes seconds.",
        )?;
    }
    Ok(())
}

fn add_processes(families: &Families, job: &JobState) -> Result<()> {
    let documents = families.counter("process_documents_total", &["rank"], "Documents that a process has read.")?;
    let rows = families.counter("process_rows_total", &["rank"], "Rows that it has written.")?;
    let state = families.gauge("process_state_bytes", &["rank"], "What its operators hold in memory.")?;
    for (rank, process) in job.processes.iter().enumerate().map(|(rank, process)| ([rank.to_string()], process)) {
        documents.get_metric_with_label_values(&rank)?.inc_by(process.documents as f64);
        rows.get_metric_with_label_values(&rank)?.inc_by(process.rows as f64);
        state.get_metric_with_label_values(&rank)?.set(process.state_bytes as f64);
    }
    Ok(())
}

fn add_resources(families: &Families, job: &JobState, now_us: i64) -> Result<()> {
    let now = &job.snapshot;
    let checkpoint_age_s = now.checkpointed_us.map(|time_us| seconds_between(time_us, now_us));
    let gauges = [
        ("state_bytes", Some(now.state_bytes as f64), "What the operators hold in memory."),
        ("state_budget_bytes", Some(job.layout.budget_bytes as f64), "How much they may, before it goes to disk."),
        ("state_spilled", Some(now.has_spilled.into()), "1 once some has gone to disk."),
        ("resident_bytes", resident_bytes().map(|bytes| bytes as f64), "The whole process's memory."),
        ("checkpoint_age_seconds", checkpoint_age_s, "Since the last checkpoint was on disk."),
        ("diagnoses", Some(now.diagnosis.len() as f64), "How many likely causes of missing rows have been found."),
    ];
    gauges.into_iter().try_for_each(|(name, value, help)| value.map_or(Ok(()), |value| families.set(name, value, help)))
}

pub fn encode(job: &JobState, now_us: i64) -> Result<String> {
    let families = Families(Registry::new());
    add_inputs(&families, job, now_us)?;
    add_steps(&families, job)?;
    add_stored(&families, job)?;
    add_processes(&families, job)?;
    add_resources(&families, job, now_us)?;
    families.set("start_time_seconds", seconds_between(0, job.started_us), "When the job started.")?;
    let heard_s = seconds_between(0, job.heard_us);
    families.set(
        "heartbeat_timestamp_seconds",
        heard_s,
        "When the job last reported. It stands still while the job is blocked.",
    )?;
    let build = families.gauge("build_info", &["version"], "Always 1.")?;
    build.get_metric_with_label_values(&[env!("CARGO_PKG_VERSION")])?.set(1.0);
    TextEncoder::new().encode_to_string(&families.0.gather())
}
