//! Pairs the descriptions of two scripts, with no job run.

#![cfg(feature = "mqtt")]

use super::{Description, Mapping, StoredInput, align, describe, map};
use crate::plan::Plan;
use crate::spec::{OutputOptions, Spec};
use crate::sql::Script;

const SOURCES: &str = "CREATE STREAM a WITH (source = 'mqtt://user:secret@host/a', time = 't', place = 'at');
    CREATE STREAM b WITH (source = 'mqtt://host/b', time = 't', place = 'at');
    CREATE TABLE t WITH (source = 'Cargo.toml');";

fn compile(statements: &str) -> (Spec, Plan) {
    let script = Script {
        name: "script".into(),
        text: format!("{SOURCES} {statements}"),
        folder: "".into(),
        sources: Default::default(),
    };
    let job = script.compile(Spec::default(), OutputOptions::default()).unwrap().spec;
    let plan = Plan::compile(&job).unwrap();
    (job, plan)
}

fn stored(statements: &str) -> Description {
    let (job, plan) = compile(statements);
    Description::decode(&describe(&job, &plan).encode()).unwrap()
}

/// The mapping and its notes, or the refusal.
fn edit_after(old: &str, inputs: &[StoredInput], new: &str) -> Result<(Mapping, String), String> {
    let (stored, (job, mut plan)) = (stored(old), compile(new));
    align(&job, &mut plan, Some(&stored));
    let mapping = map(&stored, inputs, false, &job, &plan).map_err(|error| error.worded(job.wording).to_string())?;
    let notes: Vec<String> = mapping.notes.iter().map(|note| job.wording.word(note)).collect();
    Ok((mapping, notes.join("\n")))
}

fn edit(old: &str, new: &str) -> Result<(Mapping, String), String> {
    edit_after(old, &vec![StoredInput::default(); 3], new)
}

const JOIN: &str = "SELECT a.x, b.y FROM a JOIN b WITHIN 9 SECONDS ON a.k = b.k";
const AS_OF: &str = "SELECT a.x, b.y FROM a ASOF JOIN b ON a.k = b.k";
const NEAR: &str = "SELECT a.x FROM a JOIN b ON distance(a.at, b.at) <= 100";
const LOOKUP: &str = "SELECT a.x, t.y FROM a LEFT JOIN t ON a.k = t.k";
const GROUP: &str = "SELECT k, SUM(x) AS s, MAX(y) AS m FROM a WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY k";
const OVER: &str = "SELECT x, LAG(x) OVER (PARTITION BY k) AS p FROM a";

#[test]
fn the_stored_text_stays_as_it_is_and_holds_no_secret() {
    let description = stored(&format!("{JOIN} WHERE a.x > 1"));
    let text = String::from_utf8(description.encode()).unwrap();
    assert!(!text.contains("secret"), "{text}");
    let left = serde_json::json!({
        "has_times": true, "place": null, "keys": 1, "selection": ["x > 1"], "guard": [],
        "slots": [
            {"value": {"value": "k", "read_as": ""}},
            {"fragment": {"spelling": "json", "is_row": false, "fields": [{"name": "x", "value": "x", "source": 0}]}},
        ],
    });
    assert_eq!(serde_json::to_value(&description.operators[&0].layouts[0]).unwrap(), left);
    let newer = Description::decode(text.replace("\"version\":1", "\"version\":2").as_bytes());
    assert!(newer.unwrap_err().to_string().contains("newer"));
}

#[test]
fn what_the_state_can_serve_goes_on_with_a_note() {
    let edits = [
        (JOIN, "9 SECONDS", "2 SECONDS", "WITHIN was 9s, and is now 2s"),
        (JOIN, "a.x, b.y", "b.y + a.k AS z", "SELECT was left.x, right.y, and is now right.y + left.k AS z"),
        (JOIN, "b.k", "b.k WHERE a.x < b.y", "the condition was not given, and is now left.x < right.y"),
        (&JOIN.replace("JOIN", "FULL JOIN"), "FULL", "LEFT", "was full, and is now left"),
        (NEAR, "100", "50", "was 100m, and is now 50m"),
        (LOOKUP, "a.k = t.k", "a.j = t.j", "ON was k = k, and is now j = j"),
        (GROUP, "SUM(x) AS s, ", "", "was max(y), sum(x), and is now max(y)"),
        (GROUP, "BY k", "BY k HAVING SUM(x) > 1", "is now sum(x) > 1"),
        (GROUP, "GROUP", "WHERE z = 1 GROUP", "is now left.z = 1"),
    ];
    for (job, old, new, words) in edits {
        let notes = edit(job, &job.replace(old, new)).unwrap().1;
        assert!(notes.contains(words), "{new}: {notes}");
    }
}

#[test]
fn what_it_cannot_serve_is_named() {
    let edits = [
        (JOIN, "WITHIN 9 SECONDS", "", "WITHIN was 9s, and is now not given"),
        (&JOIN.replace("WITHIN 9 SECONDS", ""), "ON", "WITHIN 9 SECONDS ON", "lack their times"),
        (JOIN, "b.k", "b.k AND a.x = b.y", "ON was k = k, and is now k = k, x = y"),
        (JOIN, "b.k", "b.k WHERE b.z > 1", "the stored right documents lack z"),
        (NEAR, "JOIN b", "JOIN t b", "was mqtt://host/b, and is now Cargo.toml"),
        (AS_OF, "b.k", "b.k AND b.y > 1", "only the latest right document"),
        (NEAR, "100", "101", "was 100m, and is now 101m"),
        (&LOOKUP.replace("LEFT", "FULL"), "t.y", "t.z", "table must be kept as it was loaded"),
        (GROUP, "MAX", "MIN", "is now min(y), sum(x)"),
        (GROUP, "1 MINUTE", "30 SECONDS", "the WINDOW was tumbling 1min, and is now tumbling 30s"),
        (GROUP, "BY k", "BY k, j", "GROUP BY was k, and is now k, j"),
        (GROUP, GROUP, "SELECT k FROM a", "rows came of a GROUP BY"),
        (OVER, "BY k", "BY j", "PARTITION BY was k, and is now j"),
        (OVER, "LAG(x)", "LAG(x, 2)", "the list of calls with OVER"),
        (OVER, "SELECT x", "SELECT y", "rows that wait for their turn lack y"),
    ];
    for (job, old, new, words) in edits {
        let refusal = edit(job, &job.replace(old, new)).err().expect(new);
        assert!(refusal.contains(words), "{new}: {refusal}");
    }
}

#[test]
fn a_query_keeps_its_state_wherever_the_planner_puts_it() {
    let other = "CREATE STREAM o WITH (sink = 'o') AS SELECT j, COUNT(*) AS n FROM a GROUP BY j;";
    for query in [JOIN, AS_OF, NEAR, LOOKUP, GROUP, OVER] {
        let (mapping, notes) = edit(query, &format!("{other} {query}")).unwrap();
        assert_eq!(notes, "the query into o is new, and starts from here");
        assert_eq!(mapping.operators.iter().flatten().count(), 1);
        assert!(mapping.sources.iter().all(Option::is_some));
        assert_eq!(
            edit(&format!("{other} {query}"), query).unwrap().1,
            "the query into o is gone, and so is its state"
        );
        assert_eq!(edit(&format!("{other} {query}"), &format!("{query}; {other}")).unwrap().1, "");
    }
}

#[test]
fn a_kept_table_outlasts_the_renumbering_of_inputs_and_untimed_rows_never_wait() {
    let full = LOOKUP.replace("LEFT", "FULL");
    assert!(edit(&full, &format!("CREATE STREAM o WITH (sink = 'o') AS SELECT x FROM b; {full}")).is_ok());
    let untimed = OVER.replace("FROM a", "FROM t");
    assert!(edit(&untimed, &untimed.replace("SELECT x", "SELECT y")).is_ok());
}

#[test]
fn how_far_an_input_has_been_read_limits_the_edits() {
    let ended = [StoredInput { has_ended: true, ..StoredInput::default() }, StoredInput::default()];
    let gained = format!("CREATE STREAM o WITH (sink = 'o') AS SELECT x FROM a; {JOIN}");
    assert!(edit_after(JOIN, &ended, &gained).err().unwrap().contains("a has been read to its end"));
    let midway = [StoredInput { is_in_envelope: true, ..StoredInput::default() }];
    let refusal = edit_after("SELECT $parent.a FROM a", &midway, "SELECT $parent.a.x, $parent.b FROM a").err().unwrap();
    assert!(refusal.contains("whose $parent.b was not kept"), "{refusal}");
}
