//! Jobs that are edited between runs: what goes on, what it then writes, and what is refused.

use crate::eventually;
use crate::harness::Folder;
use std::fs;

/// Appends to the files `l` and `r`, and follows them until `rows` holds just this. Returns the messages.
#[track_caller]
fn follow(folder: &Folder, job: &str, [left, right]: [&str; 2], rows: &str) -> String {
    let lines = |text: &str| text.split_inclusive("} ").map(|line| format!("{}\n", line.trim())).collect::<String>();
    folder.append("l", &lines(left));
    folder.append("r", &lines(right));
    let mut live = folder.start(&format!("{job} --state state --checkpoint-every 0s"));
    let wanted = lines(rows);
    eventually(|| live.has_ended() || fs::read_to_string(folder.path("rows")).is_ok_and(|it| it.len() >= wanted.len()));
    let messages = if live.has_ended() { live.outcome() } else { live.signal("TERM").outcome() }.stderr;
    assert_eq!(folder.read("rows"), wanted, "{messages}");
    messages
}

fn join(options: &str) -> String {
    format!("join l r --follow -o rows {options}")
}

fn script(statements: &str) -> String {
    let sources = "CREATE STREAM l WITH (source = 'l', follow = true, time = 't', lateness = '0s');
        CREATE STREAM r WITH (source = 'r', follow = true, time = 't', lateness = '0s');";
    format!("run -o rows -e \"{sources} {statements}\"")
}

/// Every file of the state and the output, with its bytes.
fn contents(folder: &Folder) -> String {
    let listed = folder.run("find state rows* -type f | sort | xargs cksum");
    assert_eq!(listed.status, 0);
    listed.stdout
}

#[test]
fn another_spelling_is_the_same_job() {
    let folder = Folder::with(&[]);
    let first = "--on a,b --time t --within 60s --where \"left.n > 1 AND right.n <> left.n\" --select left.n,right.t";
    follow(&folder, &join(first), [r#"{"a":1,"b":2,"n":2,"t":0}"#, r#"{"a":1,"b":2,"n":3,"t":1}"#], r#"{"n":2,"t":1}"#);
    let second = "join ./l \"$PWD/r\" -o ./rows --select 'x.n , y.t' --names x,y --where 'x.n != y.n and 1 < x.n' --threads 1 \
        --within 1min --on b=b --on a --left-time t --right-time t --follow";
    let said = follow(&folder, second, ["", r#"{"a":1,"b":2,"n":3,"t":2}"#], r#"{"n":2,"t":1} {"n":2,"t":2}"#);
    assert!(said.contains("resuming") && !said.contains(" was "), "{said}");
}

#[test]
fn a_job_that_no_longer_writes_once_has_the_documents_that_it_was_done_with() {
    let (folder, options) = (Folder::with(&[]), "--on k --select left.a,right.b");
    let once = join(&format!("{options} --once left.a"));
    follow(&folder, &once, [r#"{"k":1,"a":1}"#, r#"{"k":1,"b":1}"#], r#"{"a":1,"b":1}"#);
    follow(&folder, &join(options), ["", r#"{"k":1,"b":2}"#], r#"{"a":1,"b":1} {"a":1,"b":2}"#);
}

#[test]
fn a_script_is_known_by_its_meaning() {
    let folder = Folder::with(&[]);
    let first = script("SELECT a, b, COUNT(*) AS n, SUM(t) AS s FROM l GROUP BY a, b EMIT CHANGES");
    let row = |count: u8, sum: u8| format!(r#"{{"a":1,"b":2,"n":{count},"s":{sum}}}"#);
    follow(&folder, &first, [r#"{"a":1,"b":2,"t":5}"#, ""], &row(1, 5));
    let second = "run -o rows -e \"-- renamed\n create stream other with (lateness = '0ms', time = 't', follow = true, source = './l');
        select o.a, o.b, count(*) as n, sum(o.t) as s from other o group by b, a emit changes\"";
    let said = follow(&folder, second, [r#"{"a":1,"b":2,"t":6}"#, ""], &format!("{} {}", row(1, 5), row(2, 11)));
    assert!(!said.contains(" was "), "{said}");
}

#[test]
fn a_new_condition_holds_for_the_stored_documents_too() {
    let folder = Folder::with(&[]);
    let job = |condition| {
        join(&format!("--on k --type left --time t --lateness 0s --within 9s --select left.n,right.m {condition}"))
    };
    let left = r#"{"k":1,"n":1,"t":0} {"k":1,"n":2,"t":0} {"k":0,"n":0,"t":0}"#;
    follow(&folder, &job(""), [left, r#"{"k":0,"m":0,"t":0}"#], r#"{"n":0,"m":0}"#);
    let rows = r#"{"n":0,"m":0} {"n":2,"m":1} {"n":1,"m":null}"#;
    let said = follow(&folder, &job("--where 'left.n > 1'"), ["", r#"{"k":1,"m":1,"t":1} {"k":9,"t":99}"#], rows);
    assert!(said.contains("--where was not given, and is now left.n > 1"), "{said}");
}

#[test]
fn a_looser_bound_needs_no_stored_field_and_a_filter_judges_only_new_documents() {
    let folder = Folder::with(&[]);
    let job = |options| join(&format!("--on k --select left.a,right.b {options}"));
    let left = r#"{"k":1,"a":1,"n":3} {"k":1,"a":2,"n":9}"#;
    follow(&folder, &job("--where 'left.n > 5'"), [left, r#"{"k":1,"b":1}"#], r#"{"a":2,"b":1}"#);
    let edited = job("--where 'left.n > 2' --left-keep 'a <> 2'");
    follow(&folder, &edited, ["", r#"{"k":1,"b":2}"#], r#"{"a":2,"b":1} {"a":2,"b":2}"#);
    let left = r#"{"k":1,"a":2,"n":9} {"k":1,"a":3,"n":3}"#;
    follow(&folder, &edited, [left, ""], r#"{"a":2,"b":1} {"a":2,"b":2} {"a":3,"b":1} {"a":3,"b":2}"#);
}

#[test]
fn the_watermark_never_goes_back() {
    let folder = Folder::with(&[]);
    let job = |lateness| format!("filter l --follow -o rows --time t --lateness {lateness}");
    follow(&folder, &job("1s"), [r#"{"t":100}"#, ""], r#"{"t":100}"#);
    let rows = r#"{"t":100} {"t":99} {"t":200} {"t":150}"#;
    follow(&folder, &job("1min --rejects late"), [r#"{"t":98} {"t":99} {"t":200} {"t":150}"#, ""], rows);
    assert_eq!(folder.values("late").len(), 1);
}

#[test]
fn a_followed_csv_file_gives_the_columns_that_are_now_read() {
    let folder = Folder::with(&[("l.csv", "k;Price;note\n1;2,5;x\n2;3,5;y\n")]);
    let job = |select| format!("join l.csv r --follow -o rows --on k --select '{select}'");
    follow(&folder, &job("left.note, left.Price"), ["", r#"{"k":2}"#], r#"{"note":"y","Price":"3,5"}"#);
    let rows = r#"{"note":"y","Price":"3,5"} {"twice":5.0}"#;
    follow(&folder, &job("left.Price * 2 AS twice"), ["", r#"{"k":1}"#], rows);

    let folder = Folder::with(&[("l.csv", "a,b\n1,2\n")]);
    follow(&folder, "filter l.csv --follow -o rows --select a", ["", ""], r#"{"a":"1"}"#);
    folder.append("l.csv", "3,4\n");
    follow(&folder, "filter l.csv --follow -o rows --select b", ["", ""], r#"{"a":"1"} {"b":"4"}"#);
}

#[test]
fn a_script_gains_and_loses_a_query() {
    let folder = Folder::with(&[("extra", "{\"e\":1}\n")]);
    let count = "SELECT COUNT(*) AS n FROM l EMIT CHANGES";
    follow(&folder, &script(count), [r#"{"t":1}"#, ""], r#"{"n":1}"#);
    let more = "CREATE STREAM times WITH (sink = 'times') AS SELECT t FROM l; CREATE STREAM e WITH (source = 'extra');
        CREATE STREAM copy WITH (sink = 'copy') AS SELECT * FROM e;";
    let mut live = folder.start(&format!("{} --state state", script(&format!("{more} {count}"))));
    folder.append("l", "{\"t\":2}\n");
    [("times", "{\"t\":2}\n"), ("copy", "{\"e\":1}\n")]
        .iter()
        .for_each(|(name, rows)| folder.comes_to_hold(name, rows));
    live.signal("TERM").outcome().says("the query into times is new").says("the input e is new");
    let said = follow(&folder, &script(count), [r#"{"t":3}"#, ""], r#"{"n":1} {"n":2} {"n":3}"#);
    assert!(said.contains("the query into times is gone"), "{said}");
    assert_eq!(folder.read("times"), "{\"t\":2}\n");
}

#[test]
fn an_edit_that_the_state_cannot_serve_is_named_and_touches_nothing() {
    let base = "--on k --time t --within 5s --left-dedup-key k --select left.a,right.k";
    let refusals = [
        ("--on k", "--on a=k", "--on was k = k, and is now a = k"),
        ("--within 5s", "--within 6s", "--within was 5s, and is now 6s"),
        ("left.a,", "left.b,", "the stored left documents lack b"),
        ("--on k", "--on k --where 'left.b > 1'", "use --keep"),
        ("--on k", "--on k --type left", "--type was inner, and is now left"),
        ("--time t", "--time a", "--left-time was t, and is now a"),
        ("dedup-key k", "dedup-key a", "--left-dedup-key was k, and is now a"),
        ("--on k", "--on k --once left.a", "--once was not given, and is now left.a"),
        ("--on k", "--on k --ignore-case", "--ignore-case was not given"),
        ("--on k", "--on k --to xml", "the format of rows was json, and is now xml"),
        ("join l r", "join r l", "the input left was l, and is now r"),
        ("-o rows --on k", "-o rows-2 --on a=k", "--on was"),
    ];
    let folder = Folder::with(&[]);
    follow(&folder, &join(base), [r#"{"k":1,"a":1,"b":2,"t":0}"#, r#"{"k":1,"t":0}"#], r#"{"a":1,"k":1}"#);
    let before = contents(&folder);
    for (old, new, words) in refusals {
        let edited = join(base).replace(old, new);
        folder.run(&format!("timeout 60 docjoin {edited} --state state")).gives(2, "").says(words);
        assert_eq!(contents(&folder), before, "{edited}");
    }
}

#[test]
fn what_only_the_stored_values_show_is_refused_too() {
    let folder = Folder::with(&[]);
    let job = |condition| join(&format!("--on k --to csv --select left.a,right.k {condition}"));
    folder.append("l", "{\"k\":1,\"a\":\"\"}\n");
    folder.append("r", "{\"k\":1}\n");
    let mut live = folder.start(&format!("{} --state state", job("")));
    folder.comes_to_hold("rows", "a,k\r\n,1\r\n");
    live.signal("TERM").outcome();
    let before = contents(&folder);
    let run = |job: String| folder.run(&format!("timeout 60 docjoin {job} --state state"));
    run(job("--where 'left.a IS NULL'")).gives(2, "").says("have a only as the output spells it");
    run(job("").replace("left.a,", "")).gives(2, "").says("the header of rows was a, k, and is now k");
    assert_eq!(contents(&folder), before);

    let folder = Folder::with(&[]);
    let groups = |having| script(&format!("SELECT k, COUNT(*) AS n FROM l GROUP BY k {having} EMIT CHANGES"));
    follow(&folder, &groups(""), [r#"{"k":"16.05.2026","t":0}"#, ""], r#"{"k":"16.05.2026","n":1}"#);
    folder
        .run(&format!("timeout 60 docjoin {} --state state", groups("HAVING k > '2026-01-01'")))
        .gives(2, "")
        .says("the key '16.05.2026'");
}

#[test]
fn a_sort_under_a_limit_cannot_be_asked_for_rows_that_it_has_dropped() {
    let folder = Folder::with(&[]);
    let job = script("SELECT t, a FROM l ORDER BY ROWTIME, a LIMIT 3");
    follow(&folder, &job, [r#"{"t":1,"a":1} {"t":2,"a":3} {"t":2,"a":2}"#, ""], r#"{"t":1,"a":1}"#);
    for (old, new) in [("LIMIT 3", "LIMIT 4"), ("a LIMIT", "a DESC LIMIT"), ("ORDER", "WHERE a > 2 ORDER")] {
        let edited = format!("timeout 60 docjoin {} --state state", job.replace(old, new));
        folder.run(&edited).gives(2, "").says("only the rows that came first are stored");
    }
    follow(&folder, &job, [r#"{"t":3,"a":0}"#, ""], r#"{"t":1,"a":1} {"t":2,"a":2} {"t":2,"a":3}"#);
}

#[test]
fn a_finished_job_takes_no_edit() {
    let folder = Folder::with(&[("l", "{\"a\":1,\"b\":2}\n")]);
    let run = |select| folder.run(&format!("docjoin filter l -o rows --state state --select {select}"));
    run("a").gives(0, "");
    run("b").gives(2, "").says("--select was a, and is now b; the job had read all its input");
    assert_eq!(folder.read("rows"), "{\"a\":1}\n");
}

#[test]
fn a_lone_process_is_rank_0_in_a_files_name() {
    let folder = Folder::with(&[("a.json", "{\"n\":1}\n")]);
    folder.run("docjoin filter a.json -o 'rows-{rank}' && cat rows-0").gives(0, "{\"n\":1}");
}
