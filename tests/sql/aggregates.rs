//! Scripts' aggregates, and functions with `OVER`.

use crate::harness::Folder;
use serde_json::{Value, json};

const ROWS: &str = "x,s,t\n,a,2026-01-01T00:00:00Z\n10,b,2026-01-01T00:00:10Z\n4,b,2026-01-01T00:00:15Z\n\
    2,a,2026-01-01T00:00:30Z\n7,c,2026-01-01T00:01:00Z\n,z,2026-01-01T00:01:05Z\n";

/// The values in the last column of each row.
fn results(folder: &Folder, query: &str, options: &str) -> Vec<Value> {
    std::fs::write(folder.path("job.sql"), format!("CREATE STREAM r WITH (source = 'rows'); {query}")).unwrap();
    folder.run(&format!("docjoin run job.sql -o out.json {options}")).gives(0, "");
    folder.values("out.json").iter().map(|row| row.as_object().unwrap().values().next_back().unwrap().clone()).collect()
}

/// Each line has a call, and its results in JSON.
fn assert_results(cases: &str, rest: &str) {
    let folder = Folder::with(&[("rows", ROWS)]);
    for (call, expected) in cases.lines().map(|line| line.trim().split_once(" => ").unwrap()) {
        let actual = results(&folder, &format!("SELECT {call} AS result FROM r {rest}"), "");
        assert_eq!(actual.iter().map(Value::to_string).collect::<Vec<_>>().join(" "), expected, "{call}");
    }
}

#[test]
fn each_aggregate_reads_csv_for_what_it_spells() {
    assert_results(
        r#"count() => 6
        count_if(x > 4) => 2
        countif(x > 4) FILTER (s = 'none') => null
        every(x > 2) => false
        bool_or(x > 9) => true
        count_distinct(s) => 4
        product(x) => 560.0
        mean(DISTINCT length(s || x)) => 2.5
        variance(x) => 12.25
        var_pop(x) => 9.1875
        stddev_pop(1) => 0.0
        corr(x, 1 - 2 * x) => -1.0
        corr(x, 1) => null
        covar_pop(x, x) => 9.1875
        covar_samp(x, x) => 12.25
        regr_slope(3 * x + 1, x) => 3.0
        regr_intercept(3 * x + 1, x) => 1.0
        median(x) => 5.5
        median(s) => "b"
        median(t) => "2026-01-01T00:00:22.5Z"
        quantile_cont(x, [0.25, 1]) => [3.5,10.0]
        quantile(x, [0, 0.25, 0.26, 0.75]) => [2,2,4,7]
        percentile_disc(0.25) WITHIN GROUP (ORDER BY x DESC) => 10
        percentile_cont(0.25) WITHIN GROUP (ORDER BY x DESC) => 7.75
        approx_quantile(x, 0.5) => 4
        approx_count_distinct(s) => 4
        mode(s) => "a"
        mode() WITHIN GROUP (ORDER BY s) FILTER (WHERE x > 0) => "b"
        histogram(s) => {"a":2,"b":2,"c":1,"z":1}
        approx_top_k(s, 3) => ["a","b","c"]
        topk(x, 2) => [10,7]
        min(x, 9) => [2,4,7,10]
        topkdistinct(s, 3) => ["z","c","b"]
        max_by(s, x, 2) => ["b","c"]
        argmin(s, x) => "a"
        first(x) => null
        any_value(x) => "10"
        last(x) => null
        last(x) FILTER (WHERE s < 'c') => "2"
        latest_by_offset(x) => "7"
        latest_by_offset(x, false) => null
        first(s ORDER BY x) => "a"
        last(s ORDER BY x NULLS FIRST) => "b"
        string_agg(x) => "10,4,2,7"
        string_agg(DISTINCT s, '; ' ORDER BY s DESC) => "z; c; b; a"
        listagg(s, '') WITHIN GROUP (ORDER BY x, t DESC) => "abcbza"
        list(x + 0) FILTER (WHERE s <> 'b') => [null,2,7,null]
        list(s ORDER BY x DESC) => ["b","c","b","a","a","z"]
        array_agg(x + 0 ORDER BY t) => [null,10,4,2,7,null]
        collect_set(s) => ["a","b","c","z"]"#,
        "",
    );
}

#[test]
fn over_takes_any_order_and_frame() {
    assert_results(
        r#"sum(x) OVER () => 23 23 23 23 23 23
        sum(x) OVER (PARTITION BY s) => 2 14 14 2 7 null
        sum(x) OVER (ORDER BY x) => 23 23 6 2 13 23
        count(*) OVER (ORDER BY x DESC RANGE BETWEEN 3 PRECEDING AND CURRENT ROW) => 2 1 2 2 2 2
        count(*) OVER (ORDER BY t RANGE BETWEEN CURRENT ROW AND INTERVAL 15 SECONDS FOLLOWING) => 3 2 2 1 2 1
        lead(s, 2, '-') OVER (ORDER BY t) => "b" "a" "c" "z" "-" "-"
        lag(s, -1) OVER (ORDER BY t) => "b" "b" "a" "c" "z" null
        last_value(x + 0 IGNORE NULLS) OVER (ORDER BY t) => null 10 4 2 7 7
        nth_value(x + 0, 2) IGNORE NULLS OVER (ORDER BY t) => null null 4 4 4 4
        ntile(4) OVER (ORDER BY t) => 1 1 2 2 3 4
        percent_rank() OVER (ORDER BY s) => 0.0 0.4 0.4 0.0 0.8 1.0"#,
        "ORDER BY t",
    );
}

#[test]
fn a_wrong_call_is_refused() {
    let folder = Folder::with(&[("rows", ROWS)]);
    for (call, words) in [
        ("quantile(x, 2)", "a fraction from 0 to 1"),
        ("topk(x, 0)", "a whole number above 0"),
        ("string_agg(x, s)", "constant text"),
        ("list(DISTINCT x ORDER BY s)", "only by its argument"),
        ("count(DISTINCT *)", "takes 1 argument"),
        ("lead(x)", "needs OVER"),
        ("sum(x) OVER (ROWS 1 FOLLOWING)", "ends before it starts"),
        ("sum(x) OVER (ORDER BY s, x RANGE 1 PRECEDING)", "of one value"),
    ] {
        let command = format!("docjoin run -e \"CREATE STREAM r WITH (source = 'rows'); SELECT {call} FROM r\"");
        folder.run(&command).gives(2, "").says(words);
    }
}

/// Rows with a time `t`, a key `k` of which one is hot, a number `v` that often repeats, and `any` value.
fn many_rows(count: usize) -> (Folder, Vec<Value>) {
    let mut random = fastrand::Rng::with_seed(19);
    let row = |id| {
        let (number, key) = (random.i64(-9..9), if random.bool() { 0 } else { random.u32(..200) });
        let any = [
            json!(number),
            json!(number as f64 / 4.0),
            json!((1 << 60) + number),
            json!(format!("{number}.0")),
            json!(format!("a long shared start {number}")),
            json!(format!("2026-01-01T00:00:00.00000{}Z", 100 + number)),
            json!(["", "a", "a\0", "12:30"][random.usize(..4)]),
            json!(number > 0),
            Value::Null,
        ];
        json!({"id": id, "t": id / 7, "k": key, "v": random.u32(..3000), "any": any[random.usize(..9)]})
    };
    let rows = Vec::from_iter((0..count).map(row));
    (Folder::with(&[("rows", &rows.iter().map(|row| format!("{row}\n")).collect::<String>())]), rows)
}

/// Sorted runs on disk are merged by the values themselves, where memory sorts by their abbreviations.
#[test]
fn results_and_their_order_are_the_same_on_disk() {
    let (folder, _) = many_rows(3000);
    for query in [
        "SELECT id FROM r ORDER BY \"any\", k DESC",
        "SELECT DENSE_RANK() OVER (ORDER BY \"any\" DESC NULLS FIRST) FROM r",
        "SELECT MEDIAN(v) OVER (PARTITION BY k ORDER BY \"any\" ROWS BETWEEN 900 PRECEDING AND 5 FOLLOWING) FROM r",
        "SELECT LEAD(id, 700) OVER (PARTITION BY k) FROM r",
        "SELECT MEDIAN(v) || MODE(v) || SUM(DISTINCT v) || STRING_AGG(id ORDER BY \"any\") FROM r GROUP BY k",
    ] {
        assert!(results(&folder, query, "") == results(&folder, query, "--memory 1B"), "{query}");
    }
}

#[test]
fn a_bounded_rank_gives_the_rows_of_an_unbounded_one_in_their_order() {
    let (folder, _) = many_rows(2000);
    for (rank, order, most) in [
        ("ROW_NUMBER", "t DESC", 1),
        ("ROW_NUMBER", "\"any\"", 1),
        ("ROW_NUMBER", "\"any\" DESC, v", 3),
        ("ROW_NUMBER", "v", 300),
        ("RANK", "v % 3", 1),
        ("RANK", "\"any\" NULLS FIRST", 200),
        ("DENSE_RANK", "v % 50 DESC", 4),
    ] {
        let query = |term| {
            format!(
                "CREATE STREAM timed WITH (source = 'rows', time = 't'); SELECT id FROM {} \
                QUALIFY {rank}() OVER (PARTITION BY k ORDER BY {order}) {term} <= {most}",
                if most % 2 == 0 { "r" } else { "timed" }
            )
        };
        let expected = results(&folder, &query("+ 0"), "");
        for options in ["", "--memory 1B --block-size 9KB"] {
            assert!(results(&folder, &query(""), options) == expected, "{} {options}", query(""));
        }
        assert!(
            folder.run("docjoin run job.sql --explain").stdout.contains(&format!("keeps the first {most} of each"))
        );
    }
}

#[test]
fn a_long_sliding_median_is_that_of_its_sorted_frame() {
    let (folder, rows) = many_rows(3000);
    let values = Vec::from_iter(rows.iter().map(|row| row["v"].as_f64().unwrap()));
    let expected = (0..values.len()).map(|at| {
        let mut frame = values[at.saturating_sub(800)..=at].to_vec();
        frame.sort_by(f64::total_cmp);
        json!((frame[(frame.len() - 1) / 2] + frame[frame.len() / 2]) / 2.0)
    });
    assert!(results(&folder, "SELECT MEDIAN(v) OVER (ROWS 800 PRECEDING) FROM r", "").into_iter().eq(expected));
}

#[test]
fn sketches_are_close_and_merge_to_the_same_estimate() {
    let (folder, _) = many_rows(14_000);
    for (call, exact, error) in
        [("APPROX_COUNT_DISTINCT(id)", 14_000.0, 0.03), ("APPROX_QUANTILE(id, 0.9)", 12_600.0, 0.006)]
    {
        let whole = results(&folder, &format!("SELECT {call} FROM r"), "").remove(0);
        assert!((whole.as_f64().unwrap() / exact - 1.0).abs() < error, "{call}: {whole}");
        // One window has all the rows, in panes of which only the last is too small for a sketch.
        let hopping = format!(
            "CREATE STREAM timed WITH (source = 'rows', time = 't'); SELECT {call} FROM timed \
            WINDOW HOPPING (SIZE 2600 SECONDS, ADVANCE BY 650 SECONDS) HAVING WINDOWSTART = TIMESTAMP '1970-01-01T00:00:00Z'"
        );
        assert_eq!(results(&folder, &hopping, ""), [whole]);
    }
}

#[test]
fn a_row_leaves_a_live_lead_when_its_successor_comes() {
    let script = "CREATE STREAM s WITH (source = '-', time = 't', lateness = '0s');
        SELECT t, LAG(t) OVER (PARTITION BY k) AS was, LEAD(t) OVER (PARTITION BY k ORDER BY t) AS next FROM s";
    let folder = Folder::with(&[("job.sql", script)]);
    let mut job = folder.start("run job.sql");
    job.send(r#"{"k":1,"t":1}"#).send(r#"{"k":2,"t":2}"#).send(r#"{"k":2,"t":3}"#).send(r#"{"k":1,"t":4}"#);
    job.writes(r#"{"t":2,"was":null,"next":3}"#);
    let rest = r#"{"t":1,"was":null,"next":4} {"t":3,"was":2,"next":null} {"t":4,"was":1,"next":null}"#;
    job.close().outcome().gives(0, rest);
}

#[test]
fn aggregates_over_changes_forget_withdrawn_rows() {
    let folder = Folder::with(&[("rows", ROWS)]);
    // The groups' counts end as 2, 2, 1 and 1.
    let query = "SELECT MEDIAN(n) || ' ' || SUM(DISTINCT n) || ' ' || COUNT_IF(n = 1) || ' ' || LAST(s) || ' ' \
        || FIRST(s ORDER BY n, s) || ' ' || STRING_AGG(s, '' ORDER BY s) || ' ' || PRODUCT(n) \
        FROM (SELECT s, COUNT(*) AS n FROM r GROUP BY s EMIT CHANGES) EMIT CHANGES";
    assert_eq!(results(&folder, query, "").last().unwrap(), "1.5 3 2 z c abcz 4.0");
}
