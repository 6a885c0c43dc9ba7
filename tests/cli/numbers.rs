//! Numbers as spreadsheets write them, marks for those that are missing, exact decimals, and UUIDs.

use crate::harness::Folder;
use crate::times::query;
use serde_json::json;

#[test]
fn a_file_s_values_show_its_decimal_mark() {
    let total = |csv: &str| query(csv, "WITH ()", "SELECT SUM(v) AS v FROM s");
    total("k;v\n1;1.250\n2;0,5\n").gives(0, "v 1250.5").says_nothing();
    total("k;v\n1;1,250\n2;0,5\n").gives(0, "v 1.75");
    total("k;v\n2,5;1.250\n1;3\n").gives(0, "v 1253");
    total("k;v\n2,5;1.250\n1;0.5\n").gives(0, "v 1.75");
    total("k,v\n1,\"12,000\"\n2,\"1,250.50\"\n").gives(0, "v 13250.5");
    total("k;v\n1;1 250,5\n2;1'000\n").gives(0, "v 2250.5");
    total("k;v\n192.168.100.200;1.250\n16.05.2026;2\n").gives(0, "v 3.25");
    total(&format!("k;v\n{}1;1.250\n{}2;0,5\n", "1;0\n".repeat(500), "1;0\n".repeat(500))).gives(0, "v 1250.5");
}

#[test]
fn each_file_of_a_folder_has_its_own_mark() {
    let folder = Folder::with(&[("1.csv", "k;v\n0,5;1,250\n"), ("2.csv", "k;v\n0.5;1,250\n")]);
    folder.run("docjoin filter '*.csv' --select 'v + 0 AS v'").gives(0, r#"{"v":1.25} {"v":1250}"#);
}

#[test]
fn a_number_in_doubt_is_refused_only_where_it_is_needed() {
    let folder = Folder::with(&[("a.csv", "id\tv\n1\t1,250\n2\t3,500\n"), ("a.json", r#"{"v":"1.250,5","w":1.5}"#)]);
    folder.run("docjoin filter a.csv --keep 'v > 2'").gives(2, "").says("a.csv:2: v is '1,250'").says("--decimal ,");
    folder.run("docjoin filter a.csv --place v,v").gives(2, "").says("--decimal ,");
    folder.run("docjoin filter a.csv --keep \"v = '1,250'\" --select v").gives(0, r#"{"v":"1,250"}"#).says_nothing();
    folder.run("docjoin filter a.csv --decimal , --keep 'v > 2' --select id").gives(0, r#"{"id":"2"}"#);
    folder.run("docjoin filter a.csv --decimal . --keep 'v = 1250' --select id").gives(0, r#"{"id":"1"}"#);
    query("k;v\n1;1,250\n", "WITH ()", "SELECT MAX(v) AS v FROM s").says("decimal = ','");
    folder.run("docjoin filter a.json --select 'v + w AS x'").gives(0, r#"{"x":null}"#).says("--decimal ,");
    folder.run("docjoin filter a.json --decimal , --select 'v, v + w AS x'").gives(0, r#"{"v":"1.250,5","x":1252.0}"#);
}

#[test]
fn a_decimal_comma_is_a_number_everywhere_and_is_copied_as_spelt() {
    let json = r#"{"n":1,"v":-3.5,"w":"-3,5","p":{"v":{"max":0}},"lat":52.52,"lon":13.405}"#;
    let folder = Folder::with(&[("a.csv", "v;lat;lon\n-3,5;52,52;13,405\n0,4;48,14;11,58\n"), ("b.json", json)]);
    for on in
        ["--on v", "--on v=w", "--where 'matches(right.p, left)'", "--place . --near 1m", "--place lat,lon --near 1m"]
    {
        folder.run(&format!("docjoin join a.csv b.json {on} --select left.v")).gives(0, r#"{"v":"-3,5"}"#);
    }
    for to in ["csv", "xml", "bson"] {
        folder
            .run(&format!("docjoin filter a.csv --keep 'v < 0' --to {to} | docjoin filter --format {to} --select v"))
            .gives(0, r#"{"v":"-3,5"}"#);
    }
}

const BUOY: &str = "k,wind\na,3.5\na,MM\nb,---\na,21.0\nb,\nb,MM\n";

#[test]
fn a_mark_for_a_missing_number_wins_nothing() {
    let run = |select: &str| query(BUOY, "WITH ()", select);
    run("SELECT k, MIN(wind) AS a, MAX(wind) AS b FROM s GROUP BY k").gives(0, "k,a,b a,3.5,21.0 b,,");
    run("SELECT wind FROM s ORDER BY wind DESC LIMIT 2").gives(0, "wind 21.0 3.5");
    run("SELECT wind FROM s ORDER BY wind LIMIT 2").gives(0, "wind 3.5 21.0");
    run("SELECT wind FROM s WHERE wind > '20' OR NOT wind < 30").gives(0, "wind 21.0");
    run("SELECT MAX(trim(wind)) AS a, MAX(greatest(wind, 4)) AS b FROM s").gives(0, "a,b 21.0,21.0");
    run("SELECT MAX(wind) OVER (ROWS 1 PRECEDING) AS a FROM s").gives(0, "a 3.5 3.5 \"\" 21.0 21.0 \"\"");
}

#[test]
fn a_column_of_text_is_ordered_as_text_though_some_of_it_is_digits() {
    let run = |select: &str| query("name\nZoo\n21\nAlma\nMM\nBeta\nCafe\n", "WITH ()", select);
    run("SELECT MIN(name) AS a, MAX(name) AS b FROM s").gives(0, "a,b 21,Zoo").says_nothing();
    run("SELECT name FROM s ORDER BY name DESC LIMIT 2").gives(0, "name Zoo MM");
    run("SELECT name FROM s WHERE name < 'B'").gives(0, "name 21 Alma");
}

#[test]
fn unreadable_values_are_counted_by_path_and_shown_once() {
    let folder = Folder::with(&[("a.csv", BUOY), ("p.csv", "lat,lon\n1,2\nMM,MM\n")]);
    let outcome = folder.run("docjoin filter a.csv --keep 'wind > 20 OR wind * 2 < 8' --select k --stats stats.json");
    outcome.gives(0, r#"{"k":"a"} {"k":"a"}"#).says("a.csv:3: wind is 'MM'").says("3 such values");
    assert_eq!(outcome.stderr.lines().count(), 1, "{}", outcome.stderr);
    assert_eq!(folder.values("stats.json")[0]["input"]["unreadable"], json!({"wind": 3}));
    folder
        .run("docjoin filter a.csv --keep \"wind NOT IN ('MM', '---') AND wind > 20\" --select k")
        .gives(0, r#"{"k":"a"}"#)
        .says_nothing();
    for (place, path) in [("lat,lon", "lat"), (".", ".")] {
        folder
            .run(&format!("docjoin filter p.csv --place {place} --stats stats.json | wc -l"))
            .gives(0, "2")
            .says("p.csv:3")
            .says("'MM'");
        assert_eq!(folder.values("stats.json")[0]["input"]["unreadable"][path], 1);
    }
}

#[test]
fn a_live_job_tells_of_an_unreadable_value_when_it_comes() {
    let folder = Folder::with(&[]);
    folder.start("filter --keep 'v > 1'").send(r#"{"v":"MM"}"#).says("stdin:1: v is 'MM'");
}

#[test]
fn decimals_are_exact() {
    let csv = "price,n\n0.10,3\n0.2,1\n1.005,1\n12345678901234567.89,0\n";
    let run = |select: &str| query(csv, "(price DECIMAL(19, 2)) WITH ()", select);
    run("SELECT SUM(price) AS a, SUM(price * n) AS b, MIN(price) - 0.3 AS c FROM s")
        .gives(0, "a,b,c 12345678901234569.20,1.51,-0.20");
    run("SELECT SUM(price) OVER (ROWS 1 PRECEDING) AS a FROM s LIMIT 3").gives(0, "a 0.10 0.30 1.21");
    run("SELECT round(price * 1.05, 2) AS a, abs(-price) AS b, price / 4 AS c FROM s LIMIT 1")
        .gives(0, "a,b,c 0.11,0.10,0.025");
    run("SELECT AVG(price) AS a FROM s WHERE price + 0.2 <= 0.4").gives(0, "a 0.15");
    run("SELECT CAST(n * 100 AS DECIMAL(2)) AS a FROM s LIMIT 1").gives(0, "a \"\"");
    query(csv, "(price DECIMAL(4, 2)) WITH ()", "SELECT SUM(price) AS a FROM s")
        .gives(0, "a 1.31")
        .says("a.csv:5")
        .says("not a DECIMAL(4, 2)");
    query(csv, "(price DECIMAL(2, 3)) WITH ()", "SELECT price FROM s").gives(2, "").says("p counts all digits");
}

#[test]
fn declared_text_stays_text() {
    let run = |select: &str| query("zip\n90210\n01234\n100000\n", "(zip TEXT) WITH ()", select);
    run("SELECT MIN(zip) AS a, MAX(zip) AS b FROM s").gives(0, "a,b 01234,90210");
    run("SELECT zip FROM s WHERE zip < '2' ORDER BY zip DESC").gives(0, "zip 100000 01234");
    run("SELECT zip FROM s WHERE zip > 99999").gives(0, "zip 100000");
}

#[test]
fn a_uuid_is_one_key_in_all_its_spellings() {
    let spellings = [
        r#""73ffd264-44b3-4c69-90e8-e7d1dfc035d4""#,
        r#""73FFD264-44B3-4C69-90E8-E7D1DFC035D4""#,
        r#"{"$uuid":"73ffd264-44b3-4c69-90e8-e7d1dfc035d4"}"#,
        r#"{"$binary":{"base64":"c//SZESzTGmQ6OfR38A11A==","subType":"04"}}"#,
        r#"{"$binary":{"base64":"c//SZESzTGmQ6OfR38A11A==","subType":"00"}}"#,
    ];
    let folder = Folder::with(&[("a.json", &spellings.map(|key| format!("{{\"k\":{key}}}\n")).concat())]);
    folder.run("docjoin filter a.json -o a.bson").gives(0, "");
    for job in ["join a.bson a.json --on k", "join a.bson a.json --match k=k", "enrich a.json a.bson --on k --memory 1"]
    {
        folder.run(&format!("XDG_CACHE_HOME=$PWD docjoin {job} | wc -l")).gives(0, "17");
    }
    folder.run("docjoin filter a.bson --dedup-key k | wc -l").gives(0, "2");
    folder.run("docjoin filter a.bson | docjoin filter --to bson | cmp - a.bson").gives(0, "");
}
