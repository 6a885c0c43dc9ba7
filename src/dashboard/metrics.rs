//! `/metrics`, in Prometheus's text format.

use super::seconds_between;
use super::state::JobState;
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
    for (input, now) in job.layout.inputs.iter().zip(&job.snapshot.inputs) {
        let role = input.role.as_str();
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
    for (number, (step, now)) in (1..).zip(job.layout.steps.iter().zip(&job.snapshot.steps)) {
        if let Some(output) = &step.output {
            rows.get_metric_with_label_values(&[&output.name])?.inc_by(now.rows as f64);
        }
        if let Some(count) = now.matches {
            matches.get_metric_with_label_values(&[format!("{number}")])?.inc_by(count as f64);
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
    Ok(())
}

pub fn encode(job: &JobState, now_us: i64) -> Result<String> {
    let families = Families(Registry::new());
    add_inputs(&families, job, now_us)?;
    add_steps(&families, job)?;
    add_stored(&families, job)?;
    families.set("state_bytes", job.snapshot.state_bytes as f64, "What the operators hold in memory.")?;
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
