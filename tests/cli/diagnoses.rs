//! An empty or thin result comes with its reason.

use crate::harness::{Folder, Outcome};

#[track_caller]
fn no_match(left: &str, right: &str, options: &str) -> Outcome {
    let outcome = Folder::with(&[("left", left), ("right", right)]).run(&format!("docjoin join left right {options}"));
    outcome.gives(0, "").says("no match");
    outcome
}

#[test]
fn a_path_that_never_resolved_is_named_with_the_nearest_that_did() {
    no_match(r#"{"id":1}"#, r#"{"icaoId":1}"#, "--on id=icaoid").says("icaoid never resolved").says("is icaoId");
    no_match(r#"{"id":1,"t":1}"#, r#"{"t":1,"u":1,"a":{"id":1}}"#, "--on id --on t --right-require u").says("is a.id");
}

#[test]
fn a_path_meant_for_the_items_of_a_list_gets_their_record() {
    let folder = Folder::with(&[("in", r#"{"now":5,"planes":[{"hex":"a"},{"hex":"b"}]}"#)]);
    folder.run("docjoin filter in --time now --select hex").says("is planes.hex").says("give --record planes");
    folder.run("docjoin filter in --time now --select hex --record planes").says("is $parent.now");
}

#[test]
fn a_file_that_lacks_the_records_which_the_first_chose_is_named() {
    let files =
        [("1.json", r#"{"data":[{"id":1}]}"#), ("2.json", r#"[{"id":2}]"#), ("3.json", r#"{"data":[{"id":3}]}"#)];
    let outcome = Folder::with(&files).run("docjoin filter '*.json' --select id");
    outcome.gives(0, r#"{"id":1} {"id":3}"#).says("2.json has no records at data");
    assert_eq!(outcome.stderr.matches("no records").count(), 1);
}

#[test]
fn keys_that_nearly_meet_are_shown() {
    no_match(r#"{"k":"KJFK"}"#, r#"{"k":"kjfk"}"#, "--on k").says("KJFK").says("--ignore-case");
    no_match(r#"{"k":"a "}"#, r#"{"k":"a"}"#, "--on k").says("trim");
    no_match(r#"{"k":"007"}"#, r#"{"k":7}"#, "--on k").says("\"007\"");
}

#[test]
fn time_ranges_that_never_meet_are_shown() {
    let outcome = no_match(r#"{"t":"2026-01-01T10:00Z"}"#, r#"{"t":"2026-01-01 12:00"}"#, "--time t --within 1min");
    outcome.says("2026-01-01T10:00:00Z").says("2026-01-01T12:00:00Z").says("--timezone");
}

#[test]
fn swapped_axes_are_noticed() {
    no_match(r#"{"p":"52.2,0.1"}"#, r#"{"p":[52.2,0.1]}"#, "--place p --near 1km").says("swapped");
    no_match(r#"{"p":"40,-105"}"#, r#"{"p":[40,-105]}"#, "--place p --near 1km").says("swapped");
}

#[test]
fn an_input_of_which_nothing_passed_is_named() {
    no_match(r#"{"k":1}"#, "", "--on k").says("right has no documents");
    no_match(r#"{"k":1}"#, r#"{"k":1}"#, "--on k --left-keep 'k > 1'").says("1 filtered");
    no_match("<a><b k='1'/></a>", r#"{"k":1}"#, "--on k --left-record c").says("no record at c");
}

#[test]
fn a_late_warning_names_the_document_that_moved_the_watermark() {
    let folder = Folder::with(&[("in", "{\"t\":\"1986-01-01\"}\n{\"t\":\"2022-01-01\"}\n{\"t\":\"1986-01-02\"}\n")]);
    folder
        .run("docjoin filter in --time t --lateness 1h -o out")
        .gives(1, "")
        .says("in:3: late")
        .says("in:2 moved")
        .says("about 13148d");
}

#[test]
fn warnings_are_few_and_cannot_steer_a_terminal() {
    let folder = Folder::with(&[("in", &"{\"t\":\"\\u001b[2J\"}\n".repeat(500))]);
    let outcome = folder.run("docjoin filter in --time t");
    outcome.gives(1, "").says("500 documents in all");
    assert!(outcome.stderr.lines().count() < 12 && !outcome.stderr.contains('\x1b'), "{}", outcome.stderr);
}

#[test]
fn a_path_that_was_meant_as_something_else_says_so() {
    no_match(r#"{"k":1}"#, r#"{"k":1}"#, "--on k --keep 'left.k = 1'").says("--left-keep or --right-keep");
    no_match(r#"{"k":"x"}"#, r#"{"k":"x"}"#, r#"--on k --keep 'k = "Oslo"'"#).says("write 'Oslo'");
}

#[test]
fn a_document_without_coordinates_is_nowhere_and_an_input_without_any_is_named() {
    let some = r#"{"n":1,"lat":1,"lon":2} {"n":2} {"n":3,"lat":1,"lon":2}"#;
    let folder = Folder::with(&[("some", some), ("none", r#"{"north":1,"east":2}"#), ("half", r#"{"lat":1}"#)]);
    let filter = |name: &str| folder.run(&format!("docjoin filter {name} --place . --dedup-radius 1m"));
    filter("some --select n").gives(0, r#"{"n":1} {"n":2}"#).says_nothing();
    filter("none").gives(0, r#"{"north":1,"east":2}"#).says("no document is itself a place").says("east, north");
    filter("half").gives(1, "").says("unreadable");
}

#[test]
fn a_place_or_time_that_would_be_misread_is_rejected_with_the_way_out() {
    for (value, option, advice) in [
        ("[[[0,0],[1,0],[1,1],[0,0]]]", "--place", "name the geometry"),
        ("[[[[0,0],[1,0],[1,1],[0,0]]]]", "--place", "name the geometry"),
        (r#"{"x":1,"y":2}"#, "--place", "PATH.y,PATH.x"),
        ("20260516140000", "--time", "%Y%m%d%H%M%S"),
        (r#""20260516140000""#, "--time", "%Y%m%d%H%M%S"),
    ] {
        let folder = Folder::with(&[("in", &format!(r#"{{"v":{value}}}"#))]);
        folder.run(&format!("docjoin filter in {option} v")).gives(1, "").says(advice);
    }
    let compact = "echo '{\"v\":20260516140000}' | docjoin filter --time v --time-format %Y%m%d%H%M%S";
    Folder::with(&[]).run(compact).gives(0, r#"{"v":20260516140000}"#);
}

#[test]
fn an_envelope_read_as_one_document_points_to_record() {
    let folder = Folder::with(&[("in", &format!(r#"{{"items":[{}{{}}]}}"#, r#"{"k":1},"#.repeat(10_000)))]);
    folder.run("docjoin filter in | grep -c .").gives(0, "1").says("--record");
    folder.run("docjoin filter in --record items | grep -c .").gives(0, "10001").says_nothing();
}

#[test]
fn a_span_that_no_condition_compares_draws_a_warning() {
    let folder = Folder::with(&[("a.json", r#"{"k":1,"t":10,"end":20}"#), ("b.json", r#"{"k":1,"t":30}"#)]);
    for command in ["join", "enrich --type inner"] {
        let job = format!("docjoin {command} a.json b.json --on k --time t --left-until end --select right.t");
        folder.run(&job).gives(0, r#"{"t":30}"#).says("add --within 0s");
        assert!(!folder.run(&format!("{job} --within 0s")).gives(0, "").stderr.contains("spans"));
    }
}

#[test]
fn advice_is_in_the_words_of_the_front_end_and_a_documents_text_is_left_alone() {
    let rows = "{\"t\":\"03/04/2026\"}\n{\"t\":\"--encoding windows-1252 --planar\"}\n";
    let script = "CREATE STREAM s WITH (source = 's.ndjson', time = 't'); SELECT t FROM s";
    let folder = Folder::with(&[("s.ndjson", rows), ("job.sql", script)]);
    let quoted = "--encoding windows-1252 --planar";
    folder.run("docjoin filter s.ndjson --time t").says("--time-format '%d/%m/%Y' or --time-format").says(quoted);
    folder.run("docjoin run job.sql").says("time_format = '%d/%m/%Y' or time_format").says(quoted);
    // What a script cannot say is still a flag.
    folder.run("docjoin run job.sql --strict").says("(stopped by --strict)").says("time_format = ");
    let saved = folder.run("docjoin run job.sql --rejects rejects.ndjson && cat rejects.ndjson").stdout;
    assert!(saved.contains("time_format = ") && !saved.contains("--time-format"), "{saved}");
}
