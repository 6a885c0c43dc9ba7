//! Surveys and suggestions as NDJSON.

use super::{Suggestion, Survey, share};
use crate::format::json;
use serde_json::{Map, Value, json};
use std::io::{self, Write};

fn rounded(share: f64) -> f64 {
    (share * 1e6).round() / 1e6
}

fn summary(survey: &Survey) -> Value {
    let profile = &survey.profile;
    json!({
        "kind": "input",
        "input": survey.name,
        "format": Some(survey.formats()).filter(|formats| !formats.is_empty()),
        "records": profile.records,
        "rejected": survey.sampled.rejected,
        "complete": survey.sampled.cut.is_none(),
        "record": survey.record(),
        "time": survey.time_spelt(),
        "place": survey.place_spelt(),
        "unlisted_values": profile.unlisted_values,
        "unlisted_records": profile.unlisted_records,
    })
}

pub fn one(survey: &Survey, out: &mut dyn Write) -> io::Result<()> {
    let profile = &survey.profile;
    writeln!(out, "{}", summary(survey))?;
    let spelt: Vec<String> = (0..profile.fields.len()).map(|id| profile.spelt(id)).collect();
    for (leaves, records) in profile.patterns() {
        let paths: Vec<&String> = leaves.iter().map(|&id| &spelt[id]).collect();
        let share = rounded(share(records, profile.records));
        writeln!(out, "{}", json!({"kind": "pattern", "records": records, "share": share, "paths": paths}))?;
    }
    for id in profile.shown() {
        let field = &profile.fields[id];
        let types: Map<_, _> = field.types().map(|(name, count)| (name.into(), count.into())).collect();
        let line = json!({
            "kind": "path",
            "path": spelt[id],
            "types": types,
            "records": field.records,
            "presence": rounded(profile.presence(id)),
            "distinct": field.distinct_values(),
        });
        // The example goes by docjoin's own writer, which keeps a number's spelling.
        let mut line = line.to_string().into_bytes();
        line.pop();
        line.extend(b",\"example\":");
        json::write::value(&mut line, field.example());
        line.extend(b"}\n");
        out.write_all(&line)?;
    }
    Ok(())
}

pub fn two(surveys: [&Survey; 2], suggestions: &[Suggestion], out: &mut dyn Write) -> io::Result<()> {
    surveys.iter().try_for_each(|survey| writeln!(out, "{}", summary(survey)))?;
    for (rank, Suggestion { by, paths: [left, right], score, reason, command, .. }) in (1..).zip(suggestions) {
        let line = json!({
            "kind": "suggestion",
            "rank": rank,
            "by": by,
            "left": left,
            "right": right,
            "score": (score * 100.0).round() / 100.0,
            "reason": reason,
            "command": command,
        });
        writeln!(out, "{line}")?;
    }
    Ok(())
}
