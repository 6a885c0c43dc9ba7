//! A row that the output's format cannot hold costs only itself.

use crate::harness::{Folder, assert_fits};
use serde_json::json;

const KEYS: (&str, &str) = ("keys.json", "{\"k\":1,\"a\":\"x\"}\n{\"k\":2,\"a\":\"y\"}\n{\"k\":3,\"a\":\"z\"}\n");
const TEXTS: (&str, &str) =
    ("texts.json", "{\"k\":1,\"b\":\"p\"}\n{\"k\":2,\"b\":\"\\u0000\"}\n{\"k\":3,\"b\":\"r\"}\n");
const JOIN: &str = "docjoin join keys.json texts.json --on k --select 'left.a || right.b AS both' --to xml";

fn xml(rows: &str) -> String {
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?> <rows> {rows} </rows>")
}

#[test]
fn a_refused_row_is_reported_as_a_rejected_document_is() {
    let (folder, rows) = (Folder::with(&[KEYS, TEXTS]), xml("<row><both>xp</both></row> <row><both>zr</both></row>"));
    folder.run(JOIN).gives(1, &rows).says("output: a row is refused: ").says("1 refused row(s) were not saved");
    folder
        .run(&format!("{JOIN} --strict -o strict.xml"))
        .gives(2, "")
        .says("strict.xml: a row is refused")
        .says("--strict");
    assert!(!folder.path("strict.xml").exists());

    // The second run finds the job done, and keeps the counts and the rejects.
    for _ in 0..2 {
        folder.run(&format!("{JOIN} -o out.xml --rejects rejects --stats stats --state state")).gives(0, "");
        let (rejects, stats) = (folder.values("rejects"), folder.values("stats").remove(0));
        let [reject] = &rejects[..] else { panic!("{rejects:?}") };
        assert_eq!(
            json!([reject["output"], reject["reason"], reject["raw"]]),
            json!(["out.xml", "refused", r#"{"both":"y\u0000"}"#])
        );
        assert_eq!(json!([stats["rows"], stats["refused_rows"]]), json!([2, 1]));
        assert_fits("rejects", reject);
        assert_fits("stats", &stats);
    }
}

#[test]
fn so_is_one_that_is_on_its_way_to_a_later_step() {
    let script = "CREATE STREAM keys WITH (source = 'keys.json'); CREATE STREAM texts WITH (source = 'texts.json'); \
        SELECT keys.a || texts.b AS joined FROM keys JOIN texts ON keys.k = texts.k ORDER BY keys.k DESC";
    let (folder, rows) = (
        Folder::with(&[KEYS, TEXTS, ("job.sql", script)]),
        xml("<row><joined>zr</joined></row> <row><joined>xp</joined></row>"),
    );
    folder.run("docjoin run job.sql --to xml --rejects rejects").gives(0, &rows);
    assert_eq!(folder.values("rejects")[0]["raw"], r#"{"joined":"y\u0000"}"#);
}

#[test]
fn many_refused_rows_are_all_saved_and_the_rest_keep_their_order() {
    let line = |n| format!("{{\"k\":1,\"n\":{n},\"b\":\"{}\"}}\n", if n % 3 == 1 { "\\u0000" } else { "" });
    let folder = Folder::with(&[KEYS, ("texts.json", &(0..90_000).map(line).collect::<String>())]);
    let job =
        "docjoin join keys.json texts.json --on k --select 'left.a || right.n || right.b AS v' --to xml --rejects r";
    let kept: Vec<String> = (0..90_000).filter(|n| n % 3 != 1).map(|n| format!("<row><v>x{n}</v></row>")).collect();
    let ended = folder.run(job);
    ended.gives(0, &xml(&kept.join(" "))).says("30000 rows in all were refused");
    assert!(ended.stderr.lines().count() < 10, "{}", ended.stderr);
    assert_eq!(folder.values("r").len(), 30_000);
}

#[test]
fn a_csv_row_that_has_waited_for_its_columns_is_refused_alone_too() {
    let folder = Folder::with(&[("a.json", "{\"a\":1}\n{\"a\":2,\"late\":9}\n{\"a\":3}\n")]);
    let job = "cat a.json | docjoin join - - --on k --type left --right-keep 'a = 0' --to csv --rejects rejects";
    folder.run(&format!("{job} | tr -d '\\r' | cut -d, -f1")).gives(0, "left.a 1 3");
    assert!(folder.values("rejects")[0]["raw"].as_str().unwrap().starts_with("2,9"));
}
