//! The files that a job writes, and `--explain`.

use crate::harness::{FAIR, Folder, assert_fits, lines_of, next};
use serde_json::{Value, json};

#[test]
fn a_failed_job_leaves_the_old_output_and_nothing_else() {
    let cut = format!("[{}", "{\"k\":1},".repeat(300_000));
    let folder = Folder::with(&[("cut.json", &cut), ("old", "old\n")]);
    folder.run("docjoin filter cut.json -o old").gives(2, "");
    folder.run("docjoin filter cut.json -o new --stats stats").gives(2, "");
    assert_eq!((folder.read("old").as_str(), folder.listing().join(" ").as_str()), ("old\n", "cut.json old"));
}

#[test]
fn an_interrupted_job_never_publishes_its_partial_file() {
    let folder = Folder::with(&[("in.json", &"{\"k\":1}\n{bad}\n".repeat(50_000)), ("old", "old\n")]);
    // Nothing empties the pipe yet, so the job cannot finish before the signal.
    let rejects = folder.fifo("rejects");
    let mut job = folder.start("filter in.json -o old --rejects rejects --block-size 4KiB");
    job.says("in.json:2: ");
    job.signal("TERM");
    let saved = lines_of(rejects);
    job.outcome().gives(2, "").says("interrupted");
    assert!(next(&saved).contains("{bad}"));
    assert_eq!((folder.read("old").as_str(), folder.listing().join(" ").as_str()), ("old\n", "in.json old rejects"));
}

#[test]
fn only_the_rows_may_replace_an_input() {
    let folder = Folder::with(&[("in.json", "{\"k\":1}\n{\"k\":2}\n")]);
    folder.run("docjoin filter in.json --rejects ./in.json").gives(2, "").says("overwrite");
    folder.run("docjoin filter in.json -o same --stats same").gives(2, "").says("same file");
    folder.run("docjoin filter in.json --keep 'k = 2' -o in.json").gives(0, "");
    assert_eq!(folder.read("in.json"), "{\"k\":2}\n");
}

#[test]
fn every_document_is_counted_once_and_every_dropped_one_is_saved() {
    let lines = [
        r#"{"k":1,"t":100,"p":"1,2"}"#,
        r#"{"k":1,"t":101,"p":"1,2"}"#,
        r#"{"k":"#,
        r#"{"k":2,"t":"soon"}"#,
        r#"{"k":3,"t":102,"p":"hall 7"}"#,
        r#"{"k":4,"t":10}"#,
        r#"{"k":0,"t":103}"#,
        &format!(r#"{{"k":"{}"}}"#, "x".repeat(5000)),
        r#"{"k":5,"t":104}"#,
    ];
    let folder = Folder::with(&[("in.json", &lines.join("\n"))]);
    let job = "docjoin filter in.json --keep 'k > 0' --time t --place p --lateness 5s --dedup-key k --dedup-radius 1m \
        --max-document 2KiB --rejects rejects --stats stats --select k";
    folder.run(job).gives(0, r#"{"k":1} {"k":5}"#);
    let (stats, rejects) = (&folder.values("stats")[0], folder.values("rejects"));
    assert_fits("stats", stats);
    assert_eq!(stats["input"], json!({"read":9,"rejected":4,"filtered":1,"late":1,"duplicates":1,"passed":2}));
    rejects.iter().for_each(|reject| assert_fits("rejects", reject));
    let told: Value = rejects.iter().map(|reject| json!([reject["line"], reject["reason"]])).collect();
    assert_eq!(told, json!([[3, "malformed"], [4, "time"], [5, "place"], [6, "late"], [8, "limit"]]));
    assert!(rejects[..4].iter().zip(&lines[2..]).all(|(reject, line)| reject["raw"] == *line));
    assert!(rejects[4]["truncated"] == true && lines[7].starts_with(rejects[4]["raw"].as_str().unwrap()));
}

#[test]
fn a_bson_reject_has_an_offset_and_its_bytes() {
    let folder = Folder::with(&[("in.bson", "\x05\0\0\0\0\x05\0\0\0\x01")]);
    folder.run("docjoin filter in.bson --rejects rejects").gives(0, "{}");
    let reject = &folder.values("rejects")[0];
    assert_fits("rejects", reject);
    assert_eq!((&reject["offset"], &reject["raw_base64"]), (&json!(5), &json!("BQAAAAE=")));
}

#[test]
fn a_joins_stats_count_each_side() {
    let folder = Folder::with(&[]);
    folder
        .run(&format!("docjoin join samples/events.xml samples/visitors.bson {FAIR} -o rows --stats stats"))
        .gives(0, "");
    let stats = &folder.values("stats")[0];
    assert_fits("stats", stats);
    assert_eq!(stats["left"], json!({"read":10,"rejected":0,"filtered":0,"late":0,"duplicates":4,"passed":6}));
    assert_eq!((&stats["right"]["passed"], &stats["rows"]), (&json!(8), &json!(folder.values("rows").len())));
}

#[test]
fn a_duplicate_names_the_line_and_the_file_that_it_repeats() {
    let folder = Folder::with(&[("a.json", "{\"k\":1}\n{\"k\":1}\n"), ("b.json", "{\"k\":2}\n{\"k\":1}\n")]);
    folder.run("docjoin filter a.json b.json --dedup-key k --duplicates repeats").gives(0, r#"{"k":1} {"k":2}"#);
    let repeats = [
        json!({"input":"a.json","line":2,"of":1,"raw":"{\"k\":1}"}),
        json!({"input":"b.json","line":2,"of":1,"of_input":"a.json","raw":"{\"k\":1}"}),
    ];
    assert_eq!(folder.values("repeats"), repeats);
}

#[test]
fn explain_tells_what_bounds_memory_and_runs_nothing() {
    let folder = Folder::with(&[]);
    let job = format!("docjoin join samples/events.xml samples/visitors.ndjson {FAIR} -o rows --rejects r --explain");
    let (open, bounded) = (folder.run(&job).stdout, folder.run(&format!("{job} --lateness 5s")).stdout);
    for words in ["Event", "Title.Location", "R-tree", "grid cell", "--lateness on both would bound it"] {
        assert!(open.contains(words), "no '{words}' in: {open}");
    }
    assert!(bounded.contains("bounded by the window and the lateness") && !bounded.contains("would bound"));
    assert_eq!(folder.listing(), [""; 0]);
}
