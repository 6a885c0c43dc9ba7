//! Holds the engine's outcome against the twin's answer, and says briefly how they differ.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Value, json};

use crate::engine::Outcome;
use crate::model::{Case, Join, LEFT, RIGHT};
use crate::naive::values::{field, integer_at, plain_number, wrapped};
use crate::naive::{Answer, Row};

const SHOWN_ROWS: usize = 4;

pub fn outcome(case: &Case, answer: &Answer, outcome: &Outcome) -> Result<(), String> {
    if outcome.counts != answer.counts {
        return Err(format!("the counts differ\n  twin:   {:?}\n  engine: {:?}", answer.counts, outcome.counts));
    }
    let text = str::from_utf8(&outcome.output).map_err(|error| format!("the output is not UTF-8: {error}"))?;
    let parse = |line| serde_json::from_str(line).map(canonical).map_err(|error| format!("{error} in row {line}"));
    let written = text.lines().map(parse).collect::<Result<Vec<_>, _>>()?;
    if outcome.rows != written.len() as u64 {
        return Err(format!("the stats say {} rows, but {} were written", outcome.rows, written.len()));
    }
    let expected: Vec<_> = answer.rows.iter().map(|row| canonical(render(case, row))).collect();
    match &case.join {
        Some(join) if !join.once.is_empty() => once(case, join, &answer.rows, &expected, &written),
        Some(join) if join.track.is_some() => {
            same_multiset(&expected, &written).and_then(|()| events_in_order(&answer.rows, &expected, &written))
        }
        None if !outcome.is_divided => {
            same_multiset(&expected, &written).and_then(|()| same_order(&expected, &written))
        }
        _ => same_multiset(&expected, &written),
    }
}

/// An enrichment's rows follow its stream. A stand-in has a later id than the place that it takes, and a track
/// goes by time.
pub fn stream_order(case: &Case, outcome: &Outcome) -> Result<(), String> {
    let id = |line: &str| {
        let row: Value = serde_json::from_str(line).ok()?;
        let id = ["/l", "/left/id", "/id"].iter().find_map(|pointer| row.pointer(pointer))?;
        id.as_i64().or_else(|| id.as_str()?.parse().ok())
    };
    let ids: Vec<i64> = String::from_utf8_lossy(&outcome.output).lines().filter_map(id).collect();
    let is_tracked = case.join.as_ref().is_some_and(|join| join.track.is_some());
    if ids.is_sorted() || is_tracked || case.sides[LEFT].dedup.prefer_last {
        Ok(())
    } else {
        Err(format!("out of order: {ids:?}"))
    }
}

fn fields<'a>(case: &'a Case, row: &Row, side: usize) -> &'a Value {
    row.docs[side].map_or(&Value::Null, |position| &case.sides[side].docs[position].fields)
}

fn render(case: &Case, row: &Row) -> Value {
    let (left, right) = (fields(case, row, LEFT), fields(case, row, RIGHT));
    match (case.ids_only, case.writes_one_document()) {
        _ if let Some(event) = row.event => {
            let (change, since_ms) = (format!("{:?}", event.change), event.since_us.map(|us| us.div_euclid(1000)));
            json!({"l": field(left, "id"), "r": field(right, "id"), "event": change.to_lowercase(), "since": since_ms})
        }
        (true, true) => json!({"l": field(left, "id")}),
        (true, false) => json!({"l": field(left, "id"), "r": field(right, "id")}),
        (false, true) => left.clone(),
        (false, false) => json!({"left": left, "right": right}),
    }
}

/// Keeps field order and the difference between text and numbers, but not spellings that BSON does not hold.
fn canonical(row: Value) -> String {
    fn write(value: &Value, out: &mut String) {
        match (wrapped(value), value) {
            (Some(("$numberInt" | "$numberLong" | "$numberDouble", digits)), _) => {
                write(&serde_json::from_str(digits).unwrap_or_default(), out)
            }
            (Some(("$date", text)), _) => {
                let (seconds, fraction) = text.split_once('.').unwrap_or((text, ""));
                *out += &format!("date({}.{})", seconds.trim_end_matches('Z'), fraction.trim_end_matches(['Z', '0']));
            }
            (_, Value::Number(number)) => *out += &plain_number(number),
            (_, Value::Array(items)) => {
                out.push('[');
                for item in items {
                    write(item, out);
                    out.push(' ');
                }
                out.push(']');
            }
            (_, Value::Object(fields)) => {
                out.push('{');
                for (name, value) in fields {
                    out.extend([name, ":"]);
                    write(value, out);
                    out.push(' ');
                }
                out.push('}');
            }
            (_, other) => *out += &other.to_string(),
        }
    }
    let mut out = String::new();
    write(&row, &mut out);
    out
}

fn same_multiset(expected: &[String], written: &[String]) -> Result<(), String> {
    let mut surplus: HashMap<&str, i64> = HashMap::new();
    expected.iter().for_each(|row| *surplus.entry(row).or_default() -= 1);
    written.iter().for_each(|row| *surplus.entry(row).or_default() += 1);
    let mut report = String::new();
    for (label, sign, rows) in [("missing", -1, expected), ("surplus", 1, written)] {
        let wrong: Vec<_> = rows.iter().filter(|row| surplus[row.as_str()].signum() == sign).collect();
        for row in wrong.iter().take(SHOWN_ROWS) {
            report += &format!("\n  {label}: {row}");
        }
        if wrong.len() > SHOWN_ROWS {
            report += &format!("\n  and {} more {label}", wrong.len() - SHOWN_ROWS);
        }
    }
    if report.is_empty() {
        return Ok(());
    }
    Err(format!("the twin has {} rows, the engine {}{report}", expected.len(), written.len()))
}

fn same_order(expected: &[String], written: &[String]) -> Result<(), String> {
    match expected.iter().zip(written).position(|(a, b)| a != b) {
        Some(at) => Err(format!("row {at} is out of order\n  twin:   {}\n  engine: {}", expected[at], written[at])),
        None => Ok(()),
    }
}

/// Each key's events come a document at a time, and at each, exits first.
fn events_in_order(rows: &[Row], expected: &[String], written: &[String]) -> Result<(), String> {
    let events: HashMap<_, _> = expected.iter().zip(rows.iter().filter_map(|row| row.event)).collect();
    let mut last_by_key = HashMap::new();
    for (row, event) in written.iter().map(|row| (row, events[row])) {
        let turn = (event.step, event.change);
        if last_by_key.insert(event.key, turn).is_some_and(|last| last > turn) {
            return Err(format!("this comes after a later event of its key: {row}"));
        }
    }
    Ok(())
}

/// Any row of a group may come first, so this checks what must hold whichever did: each written row is a true one,
/// no two of them suppress each other, and every other true row is suppressed by one of them.
fn once(case: &Case, join: &Join, rows: &[Row], expected: &[String], written: &[String]) -> Result<(), String> {
    let mut unwritten: HashSet<_> = expected.iter().collect();
    if let Some(row) = written.iter().find(|row| !unwritten.remove(row)) {
        return Err(format!("not a true row, or written twice: {row}"));
    }
    let mut groups: BTreeMap<Vec<i64>, Vec<(i64, &String)>> = BTreeMap::new();
    for (row, text) in rows.iter().zip(expected) {
        match join.once.iter().map(|(side, name)| integer_at(fields(case, row, *side), name)).collect() {
            Some(values) => groups.entry(values).or_default().push((row.time_us, text)),
            None if unwritten.contains(text) => return Err(format!("a null agrees with nothing, yet no row {text}")),
            None => {}
        }
    }
    let suppresses = |a_us: i64, b_us: i64| join.once_for_us.is_none_or(|for_us| (a_us - b_us).abs() <= for_us);
    for (values, group) in groups {
        let (dropped, mut kept): (Vec<_>, Vec<_>) = group.into_iter().partition(|(_, text)| unwritten.contains(text));
        kept.sort();
        if let Some(pair) = kept.windows(2).find(|pair| suppresses(pair[0].0, pair[1].0)) {
            return Err(format!("two rows for {values:?}\n  {}\n  {}", pair[0].1, pair[1].1));
        }
        if let Some((_, text)) = dropped.iter().find(|row| !kept.iter().any(|other| suppresses(row.0, other.0))) {
            return Err(format!("no written row for {values:?} suppresses the missing {text}"));
        }
    }
    Ok(())
}
