//! The JSON that the page is drawn from. `page/state.d.ts` describes it.

use super::cells::excerpt;
use super::inbox::Ending;
use super::seconds_between;
use super::state::JobState;
use crate::connect::Absence;
use crate::observe::Progress;
use crate::spec::resident_bytes;
use serde_json::{Value, json};
use std::sync::Arc;

fn absence(absence: Option<Arc<Absence>>) -> Option<Value> {
    absence.map(|it| json!({ "for_s": it.since.elapsed().as_secs_f64(), "cause": excerpt(&it.cause, 400) }))
}

impl JobState {
    fn seconds_since(&self, time_us: Option<i64>) -> Option<f64> {
        time_us.map(|time_us| seconds_between(time_us, self.now_us))
    }

    fn input_to_json(&self, number: usize) -> Value {
        let (input, now) = (&self.layout.inputs[number], &self.snapshot.inputs[number]);
        json!({
            "role": input.role,
            "name": input.name,
            "kind": input.kind,
            "is_table": input.is_table,
            "is_server": !input.servers.is_empty(),
            "has_ended": now.has_ended,
            "absence": absence(self.absence(number)),
            "silent_s": self.seconds_since(now.heard_us),
            "lag_s": self.seconds_since(now.newest_us),
            "unread_bytes": now.total_bytes.map(|total_bytes| total_bytes.saturating_sub(now.read_bytes)),
            "has_watermark": input.has_watermark,
            "watermark_ms": now.watermark_us.map(|time_us| time_us / 1000),
            "holds_watermark": self.holds_watermark(number),
            "counts": Value::from_iter(now.counts.named()),
            "unreadable": now.unreadable,
        })
    }

    fn step_to_json(&self, number: usize) -> Value {
        let (step, now) = (&self.layout.steps[number], &self.snapshot.steps[number]);
        let checks = step
            .checks
            .iter()
            .zip(&now.candidates.pairs)
            .map(|(name, count)| json!({ "name": name, "removed": count }));
        let side = |[seen, removed]: [u64; 2]| json!({ "seen": seen, "removed": removed });
        let candidates = now.candidates.pairs.last().map(|passed| {
            json!({ "sides": now.candidates.sides.map(side), "checks": Value::from_iter(checks), "passed": passed })
        });
        let output = step.output.as_ref().map(|output| {
            json!({
                "name": output.name,
                "written": self.written[number],
                "appears_at_end": output.appears_at_end,
                "absence": absence(Absence::of(&output.name)),
                "table": self.rows[number].to_json(&output.reader),
            })
        });
        json!({
            "title": step.title,
            "feeds": step.feeds,
            "rows": now.rows,
            "matches": now.matches,
            "candidates": candidates,
            "output": output,
        })
    }

    fn processes_to_json(&self) -> Value {
        Value::from_iter(self.layout.hosts.iter().zip(&self.processes).enumerate().map(|(rank, (host, counts))| {
            json!({
                "host": host,
                "is_own": rank == self.layout.rank,
                "documents": counts.documents,
                "rows": counts.rows,
                "state_bytes": counts.state_bytes,
            })
        }))
    }

    /// `span` is one of [`super::history::SPANS`].
    pub fn to_json(&self, span: usize, with_shapes: bool) -> Value {
        let (status, error) = match &self.ending {
            None => ("running", None),
            Some(Ending::Finished) => ("finished", None),
            Some(Ending::Stopped) => ("stopped", None),
            Some(Ending::Failed(message)) => ("failed", Some(excerpt(message, 1000))),
        };
        let share = |progress: Progress| Some(progress.read_bytes as f64 / progress.total_bytes?.max(1) as f64);
        let messages = self.messages.0.iter().rev().map(|(level, text)| json!({ "level": level, "text": text }));
        let (layout, now) = (&self.layout, &self.snapshot);
        json!({
            "status": status,
            "is_stopping": self.ending.is_none() && self.stop.is_asked(),
            "error": error,
            "started_ms": self.started_us / 1000,
            "now_ms": self.now_us / 1000,
            "silent_s": seconds_between(self.heard_us, self.now_us),
            "share_read": self.progress.and_then(share),
            "diagnosis": Value::from_iter(now.diagnosis.iter().map(|finding| excerpt(finding, 1000))),
            "inputs": Value::from_iter((0..layout.inputs.len()).map(|input| self.input_to_json(input))),
            "steps": Value::from_iter((0..layout.steps.len()).map(|step| self.step_to_json(step))),
            "memory": {
                "state_bytes": now.state_bytes,
                "peak_bytes": now.peak_state_bytes.max(now.state_bytes),
                "budget_bytes": layout.budget_bytes,
                "has_spilled": now.has_spilled,
                "resident_bytes": resident_bytes(),
            },
            "has_checkpoints": layout.has_checkpoints,
            "checkpoint_age_s": self.seconds_since(now.checkpointed_us),
            "processes": self.processes_to_json(),
            "stored": self.stored.to_json(),
            "obstacle": self.stored.obstacle_to_json(),
            "history": self.history.to_json(span),
            "columns": self.columns.to_json(),
            "map": self.places.to_json(layout, with_shapes),
            "rejects": self.rejects.to_json(),
            "messages": Value::from_iter(messages),
        })
    }
}
