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

#[test]
fn a_number_cut_out_of_text_has_its_separators_read() {
    let total =
        |csv: &str, options: &str, number: &str| query(csv, options, &format!("SELECT SUM({number}) AS v FROM s"));
    let euros = "v;w\n1.250 €;1\n3,50 €;2\n";
    for number in ["replace(v, ' €', '')", "split_part(v, ' ', 1)", "trim(v, '€ ') + 0"] {
        total(euros, "WITH ()", number).gives(0, "v 1253.5").says_nothing();
    }
    total(euros, "WITH ()", "CAST(rtrim(v, '€ ') AS DECIMAL(8, 2))").gives(0, "v 1253.50");
    total("v;w\n1.250 €;1\n", "WITH (decimal = ',')", "rtrim(v, '€ ')").gives(0, "v 1250");
    total("v;w\n$1,250.00;1\n$980.50;2\n", "WITH ()", "substr(v, 2)").gives(0, "v 2230.5");
    total("v;w\n$1,250;1\n", "WITH ()", "substr(v, 2)").says("decimal = ','");
    total("v;w\n$5;1\n$free;2\n", "WITH ()", "substr(v, 2)").gives(0, "v 5").says("substr(v, …) is 'free'");
}

#[test]
fn a_number_is_read_in_one_way_only() {
    let folder = Folder::with(&[
        ("a.csv", "k;v\n1.250;a\n3,5;b\n"),
        ("b.json", r#"{"k":1.25} {"k":1250} {"k":"1.250"}"#),
        ("degrees.csv", "lat;lon;kw\n52.520;13.405;3,7\n48.137;11.575;22,5\n"),
        ("lists.csv", "id,sizes,weight\n1,\"1,2\",1.250\n"),
    ]);
    folder.run("docjoin join b.json a.csv --on k --select left.k").gives(0, r#"{"k":1250} {"k":"1.250"}"#);
    folder.run("docjoin filter degrees.csv --keep 'lat > 50' --select kw").gives(0, r#"{"kw":"3,7"}"#);
    folder.run("docjoin filter lists.csv --select 'weight + 0'").gives(2, "").says("--decimal ,");
    let late_comma = format!("k;v\n{}2;3,5\n", "1;1.250\n".repeat(3000));
    query(&late_comma, "WITH ()", "SELECT SUM(v) AS v FROM s").gives(2, "").says("v is '3,5'").says("decimal = ','");
}

#[test]
fn marks_and_bounds_win_no_maximum_however_many_they_are() {
    let greatest = |values: &str| {
        let rows: String = values.split(' ').map(|value| format!("1,{value}\n")).collect();
        query(&format!("id,v\n{rows}"), "WITH ()", "SELECT COUNT(*) AS n, MAX(v) AS v FROM s")
    };
    greatest("MM MM").gives(0, "n,v 2,").says("v is 'MM'");
    greatest("7 <0.5 <0.3 <0.1 <0.2 n.d. 12").gives(0, "n,v 7,12").says("v is '<0.5'");
    greatest("MM DE FR").gives(0, "n,v 3,MM").says_nothing();
}
