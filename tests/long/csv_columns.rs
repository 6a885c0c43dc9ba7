//! The columns of CSV that is written from whole documents.

use crate::harness::Folder;

const ROWS: &str = r#"{"id":1} {"id":2,"wind":{"gust":9},"note":"a,\r\n\"b\""} {"wind":null,"last":null}"#;
const CSV: &str = "id,wind.gust,note,last\r\n1,,,\r\n2,9,\"a,\r\n\"\"b\"\"\",\r\n,,,\r\n";

#[test]
fn a_job_that_ends_has_every_column_that_any_row_has() {
    let script = "CREATE STREAM s WITH (source = 'a.json'); CREATE STREAM t WITH (sink = 'out.csv') AS SELECT * FROM s";
    for command in [
        "docjoin filter a.json -o out.csv",
        "docjoin filter a.json --to csv | cat > out.csv",
        "cat a.json | docjoin filter -o out.csv",
        "for run in 1 2; do docjoin filter a.json -o out.csv --state state; done",
        "for run in 1 2; do docjoin filter a.json --to csv --state state; done > out.csv",
        &format!("docjoin run -e \"{script}\""),
    ] {
        let folder = Folder::with(&[("a.json", ROWS)]);
        folder.run(command).gives(0, "");
        assert_eq!(folder.read("out.csv"), CSV, "{command}");
    }
}

#[test]
fn both_sides_of_a_join_can_gain_columns() {
    let folder = Folder::with(&[("l", r#"{"k":1} {"k":2,"a":3} {"k":5}"#), ("r", r#"{"k":1} {"k":2,"b":4}"#)]);
    folder.run("docjoin enrich l r --on k --to csv").gives(0, "left.k,right.k,left.a,right.b 1,1,, 2,2,3,4 5,,,");
}

#[test]
fn a_live_stream_refuses_the_row_with_a_late_field_and_goes_on() {
    let folder = Folder::with(&[("a.json", r#"{"id":1} {"id":2,"gust":9} {"id":3,"gust":null}"#)]);
    folder.run("cat a.json | docjoin filter --to csv").gives(1, "id 1 3").says("the field gust").says("--select");
}

#[test]
fn fields_without_number_are_refused_past_a_spreadsheet_s_columns() {
    let fields = |from: usize| (from..from + 9000).map(|n| format!("\"k{n}\":1")).collect::<Vec<_>>().join(",");
    let folder = Folder::with(&[("a.json", &format!("{{{}}} {{{}}} {{\"k0\":2}}", fields(0), fields(9000)))]);
    folder.run("docjoin filter a.json -o out.csv").gives(1, "").says("limit of 16384 columns");
    let widths: Vec<usize> = folder.read("out.csv").lines().map(|line| line.split(',').count()).collect();
    assert_eq!(widths, [9000; 3]);
}

/// Kills the job once a checkpoint has some of its rows. Its rejects fill a pipe, so it cannot finish before that.
fn kill_midway(folder: &Folder, job: &str) {
    let rejects = folder.fifo("rejects");
    let mut live = folder.start(&format!("{job} --rejects rejects --checkpoint-every 0s --block-size 4KiB"));
    let has_rows = || folder.run("ls state | grep -qE 'checkpoint-([4-9]|..)$'").status == 0;
    crate::eventually(has_rows);
    assert!(live.kill());
    drop(rejects);
    folder.run("rm rejects").gives(0, "");
}

fn long_input() -> (Folder, Vec<String>) {
    let row = |n: usize| if n < 30_000 { format!("{{\"n\":{n},\"early\":0}}\n") } else { "x\n{\"late\":1}\n".into() };
    let rows = (0..33_000).map(|n| if n < 30_000 { format!("{n},0,") } else { ",,1".into() });
    (Folder::with(&[("a.json", &(0..33_000).map(row).collect::<String>())]), rows.collect())
}

#[test]
fn the_rows_that_wait_for_the_header_outlast_a_kill() {
    for (first, then) in [("-o out.csv", "-o out.csv"), ("--to csv", "--to csv > out.csv")] {
        let (folder, rows) = long_input();
        kill_midway(&folder, &format!("filter a.json --state state {first}"));
        folder
            .run(&format!("docjoin filter a.json --state state --rejects /dev/null {then}"))
            .gives(0, "")
            .says("resuming");
        assert!(folder.read("out.csv") == format!("n,early,late\r\n{}\r\n", rows.join("\r\n")), "{first}, then {then}");
    }
}

#[test]
fn a_file_that_an_edit_closes_gets_the_rows_that_waited() {
    let (folder, rows) = long_input();
    kill_midway(&folder, "filter a.json --state state -o old.csv");
    folder.run("docjoin filter a.json --state state --rejects /dev/null -o new.csv").gives(0, "");
    let (old, new) = (folder.read("old.csv"), folder.read("new.csv"));
    assert!(old.starts_with("n,early\r\n0,0\r\n"));
    assert_eq!(old.lines().count() + new.lines().count(), rows.len() + 2);
}

#[test]
fn an_edit_that_would_strand_the_rows_that_wait_is_refused() {
    let (folder, _) = long_input();
    kill_midway(&folder, "filter a.json --state state --to csv");
    folder.run("docjoin filter a.json --state state -o out.csv").gives(2, "").says("wait for their CSV header");
}

#[test]
fn a_closed_file_that_is_named_again_keeps_its_one_header() {
    let folder = Folder::with(&[]);
    for (row, file, expected) in [
        (r#"{"a":1,"b":2}"#, "one.csv", "a,b\r\n1,2\r\n"),
        (r#"{"b":3}"#, "two.csv", "b\r\n3\r\n"),
        (r#"{"b":5,"a":4}"#, "one.csv", "a,b\r\n1,2\r\n4,5\r\n"),
    ] {
        folder.append("a.json", row);
        let mut live = folder.start(&format!("filter a.json --follow --state state -o {file}"));
        crate::eventually(|| std::fs::read(folder.path(file)).is_ok_and(|text| text.len() >= expected.len()));
        live.signal("TERM").outcome();
        assert_eq!(folder.read(file), expected);
    }
}
