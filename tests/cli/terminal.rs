//! What only a terminal shows. util-linux's `script` provides one.

use crate::harness::{FAIR, Folder, Outcome};

fn on_terminal(folder: &Folder, script: &str) -> Outcome {
    std::fs::write(folder.path("job.sh"), format!("stty cols 100 rows 30\n{script}")).unwrap();
    folder.run("TERM=xterm script --quiet --return --flush --command 'bash job.sh' screen")
}

#[test]
fn a_summary_gives_counts_times_and_disorder() {
    let job = format!("docjoin join samples/events.ndjson samples/visitors.ndjson {FAIR} -o rows");
    let screen = on_terminal(&Folder::with(&[]), &job).stdout;
    for words in ["10 read, 4 duplicates, 6 passed", "2026-05-16T14:00:20Z to ", "out of order", "7 row(s)"] {
        assert!(screen.contains(words), "no '{words}' in: {screen}");
    }
    Folder::with(&[]).run(&job).gives(0, "").says_nothing();
}

#[test]
fn progress_shows_while_a_job_runs() {
    let folder = Folder::with(&[]);
    let feed = "echo '{} {}'; for _ in {1..1200}; do grep -q '2 documents' screen && break; sleep 0.1; done";
    let screen = on_terminal(&folder, &format!("({feed}) | docjoin filter -o rows")).stdout;
    assert!(screen.contains("2 documents"), "{screen}");
}

#[test]
fn patterns_are_tables_that_the_data_cannot_steer() {
    let folder = Folder::with(&[("in", r#"{"id":1,"a\u001b[2J":"\u001b[2J"} {"id":2}"#)]);
    let screen = on_terminal(&folder, "docjoin patterns in").stdout;
    let words = screen.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words.contains("present distinct example id number 100% 2 1") && !screen.contains('\x1b'), "{screen}");
    let screen = on_terminal(&folder, "docjoin patterns samples/events.bson samples/visitors.bson").stdout;
    assert!(screen.contains("\ndocjoin join samples/events.bson samples/visitors.bson --match Target=Profile\r\n"));
}

#[test]
fn a_table_s_long_cells_are_cut_only_on_a_terminal() {
    let folder = Folder::with(&[("in", &format!(r#"{{"a":"{}"}}"#, "語".repeat(50)))]);
    let job = "docjoin filter in --to table";
    assert!(on_terminal(&folder, job).stdout.contains(&format!("\n{}…\r\n", "語".repeat(29))));
    assert!(folder.run(job).stdout.contains(&"語".repeat(50)));
}

#[test]
fn binary_formats_are_not_written_to_a_terminal() {
    for format in ["bson", "parquet", "arrow"] {
        let outcome = on_terminal(&Folder::with(&[]), &format!("docjoin filter samples/events.xml --to {format}"));
        assert!(outcome.status == 2 && outcome.stdout.contains("with -o"), "{}", outcome.stdout);
    }
}
