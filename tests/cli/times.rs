//! Times mean the same wherever a job reads them, and keep their spelling where it copies them.

use crate::harness::{Folder, Outcome};

/// Runs a query over the stream `s`, and writes CSV.
pub fn query(csv: &str, options: &str, select: &str) -> Outcome {
    let script = format!(
        "CREATE STREAM s {}; {select}",
        options.replace("WITH (", "WITH (source = 'a.csv', ").replace(", )", ")")
    );
    Folder::with(&[("a.csv", csv), ("job.sql", &script)]).run("docjoin run job.sql --to csv")
}

const OFFSETS: &str = "id,t\n1,2026-05-16T14:30:00+02:00\n2,2026-05-16T13:00:00Z\n3,2026-05-16 09:30:00 EDT\n";

#[test]
fn text_that_spells_a_time_is_ordered_as_an_instant() {
    let run = |select: &str| query(OFFSETS, "WITH ()", select);
    run("SELECT id FROM s WHERE t >= '2026-05-16T13:00:00Z'").gives(0, "id 2 3").says_nothing();
    run("SELECT id FROM s WHERE t BETWEEN '2026-05' AND '16 May 2026 12:45'").gives(0, "id 1");
    run("SELECT id FROM s WHERE t < '2027'").gives(0, "id 1 2 3");
    run("SELECT id FROM s ORDER BY t DESC").gives(0, "id 3 2 1");
    run("SELECT id FROM s ORDER BY trim(t) DESC").gives(0, "id 3 2 1");
    run("SELECT MIN(t) AS a, ARG_MAX(id, t) AS b FROM s").gives(0, "a,b 2026-05-16T14:30:00+02:00,3");
    run("SELECT id FROM s WHERE greatest(t, '2026-05-16T13:10:00Z') = t").gives(0, "id 3");
}

#[test]
fn clocks_are_ordered_and_subtracted_as_clocks() {
    let run = |select: &str| query("a,b\n7:05:00,7:35:00\n25:10:00,25:11:00\n9:59:00,10:30:00\n", "WITH ()", select);
    run("SELECT a FROM s WHERE a >= '9:00' ORDER BY a").gives(0, "a 9:59:00 25:10:00");
    run("SELECT MAX(a) AS a, MAX(b - a) AS stay FROM s WHERE a < b").gives(0, "a,stay 25:10:00,1860");
}

#[test]
fn a_pattern_s_range_may_be_of_times() {
    let rule = r#"{"p":{"at":{"min":"8:00","max":"17:30"},"day":{"min":"2026-05-16T00:00:00+02:00"}}}"#;
    let seen = r#"{"n":1,"at":"9:15","day":"2026-05-15T23:00:00Z"} {"n":2,"at":"18:00","day":"2026-05-17"} {"n":3,"at":"9:15","day":"2026-05-15"}"#;
    let folder = Folder::with(&[("rules.json", rule), ("seen.json", seen)]);
    folder.run("docjoin join rules.json seen.json --match p=. --select right.n").gives(0, r#"{"n":1}"#);
}

#[test]
fn an_input_s_own_time_is_read_in_its_format_and_copied_as_spelt() {
    let csv = "k,T,e\n1,03/02/2026 10:00,03/02/2026 10:30\n1,02/03/2026 11:00,02/03/2026 11:01\n";
    let run = |select: &str| query(csv, "WITH (time = 'T', time_format = '%d/%m/%Y %H:%M')", select);
    run("SELECT T, month(T) AS m, month(t) AS n, left(T, 2) AS d FROM s WHERE T > '2026-03-01'")
        .gives(0, "T,m,n,d 02/03/2026 11:00,3,3,02");
    run("SELECT e - T AS s FROM s WHERE T = '03/02/2026 10:00' AND T = '2026-02-03 10:00'").gives(0, "s 1800");
    run("SELECT MAX(T) AS t, month(MIN(T)) AS m FROM s GROUP BY k HAVING MAX(T) > '01/03/2026 00:00'")
        .gives(0, "t,m 02/03/2026 11:00,2");
    run("SELECT T - LAG(T) OVER (ORDER BY T) AS s FROM s").gives(0, "s \"\" 2336400");
    run("SELECT k FROM s WHERE T > 'soon'").gives(2, "").says("'soon' is compared with a time");
}

#[test]
fn another_field_of_a_like_name_is_not_the_time() {
    let folder = Folder::with(&[("a.json", r#"{"T":1778932800000,"t":7}"#)]);
    folder
        .run("docjoin filter a.json --time T --select 't - 2 AS id, T - t AS n' --keep 't < 8'")
        .gives(0, r#"{"id":5,"n":1778932799993}"#);
}

#[test]
fn an_epoch_is_a_time_and_still_the_number_that_it_is() {
    let run = |select: &str| query("t\n1778932800000\n1778940000000\n", "WITH (time = 't')", select);
    run("SELECT t FROM s WHERE t > '2026-05-16T13:00:00Z'").gives(0, "t 1778940000000");
    run("SELECT t / 1000 AS s FROM s WHERE t > 1778932800000 AND t > 1778932801").gives(0, "s 1778940000");
    run("SELECT MAX(t) - MIN(t) AS s, MAX(CAST(t AS BIGINT)) - MIN(CAST(t AS BIGINT)) AS ms FROM s")
        .gives(0, "s,ms 7200,7200000");
    query("t\n40\n60\n", "WITH (time = 't', time_format = 'ms')", "SELECT t FROM s WHERE t > 50").gives(0, "t 60");
}

#[test]
fn a_time_is_one_key_in_all_its_spellings() {
    let left = "n,t\n1,16.05.2026 14:00\n2,16.05.2026 15:00\n3,2026-05-16T12:00:00Z\n";
    let folder = Folder::with(&[
        ("a.csv", left),
        ("b.json", r#"{"t":1778932800,"u":"2026-05-16T08:00:00-04:00","v":"16.05.2026 15:00"}"#),
    ]);
    let rows = r#"{"n":"1"} {"n":"3"}"#;
    for (command, on) in
        [("join", "--right-time t --on t"), ("enrich", "--type inner --on t=u"), ("join", "--where left.t=right.u")]
    {
        folder
            .run(&format!("docjoin {command} a.csv b.json --left-time t --timezone Europe/Berlin {on} --select left.n"))
            .gives(0, rows);
    }
    folder
        .run("docjoin filter a.csv --time t --timezone Europe/Berlin --dedup-key t --select n")
        .gives(0, r#"{"n":"1"} {"n":"2"}"#);
    query(left, "WITH (time = 't', timezone = 'Europe/Berlin')", "SELECT t, COUNT(*) AS n FROM s GROUP BY t")
        .gives(0, "t,n 16.05.2026 14:00,2 16.05.2026 15:00,1");
}

#[test]
fn times_that_differ_by_nanoseconds_are_different_keys() {
    for times in
        ["1778932800000000001\n1778932800000000002", "2026-05-16T12:00:00.000000001Z\n2026-05-16T12:00:00.000000002Z"]
    {
        query(&format!("t\n{times}\n"), "WITH (time = 't', dedup_key = 't')", "SELECT COUNT(DISTINCT t) AS n FROM s")
            .gives(0, "n 2");
    }
}

#[test]
fn a_zone_is_that_of_literals_casts_columns_and_parts() {
    let (csv, options) =
        ("t,u\n2026-05-16 00:30:00,2026-05-16 01:00\n", "(u TIMESTAMP) WITH (time = 't', timezone = 'Europe/Berlin')");
    query(csv, options, "SELECT epoch(t) AS s, u, hour(t) AS h, day(ROWTIME) AS d, hour(t, 'UTC') AS z, strftime(t, '%H%z') AS f FROM s")
        .gives(0, "s,u,h,d,z,f 1778884200,2026-05-15T23:00:00Z,0,16,22,00+0200");
    query(csv, options, "SELECT date(t) AS d, COUNT(*) AS n FROM s WHERE date(t) = '2026-05-16' AND t < TIMESTAMP '2026-05-16 00:31' GROUP BY date(t)")
        .gives(0, "d,n 2026-05-16T00:00:00+02:00,1");
    query(csv, options, "SELECT hour(WINDOWSTART) AS h, COUNT(*) AS n FROM s WINDOW TUMBLING (SIZE 1 HOUR)")
        .gives(0, "h,n 0,1");
    Folder::with(&[("a.csv", csv)])
        .run("docjoin run --timezone Asia/Kolkata -e \"CREATE STREAM s WITH (source = 'a.csv'); SELECT date_trunc('hour', t) AS t FROM s\"")
        .gives(0, r#"{"t":"2026-05-15T18:30:00Z"}"#);
}

#[test]
fn each_side_s_other_times_are_in_its_own_zone() {
    let folder = Folder::with(&[("a.csv", "k,at\n1,2026-05-16 14:00\n"), ("b.csv", "k,at\n1,2026-05-16 13:30\n")]);
    folder
        .run("docjoin join a.csv b.csv --on k --left-timezone Europe/Berlin --right-timezone Europe/London --where 'left.at < right.at' --select 'right.at - left.at AS s'")
        .gives(0, r#"{"s":1800}"#);
}

#[test]
fn what_could_be_two_times_is_refused_in_the_front_end_s_words() {
    let (stamps, dates) = ("t\n2026051614\n2026051615\n", "t\n03/04/2026\n05/04/2026\n");
    query(stamps, "WITH (time = 't')", "SELECT t FROM s")
        .gives(1, "t")
        .says("time_format = '%Y%m%d%H' or time_format = 's'");
    query(stamps, "WITH ()", "SELECT year(t) AS y FROM s").says("timestamp(t, '%Y%m%d%H')");
    query(dates, "WITH ()", "SELECT MAX(t) AS t FROM s")
        .says("a.csv:2")
        .says("timestamp(t, '%d/%m/%Y') or timestamp(t, '%m/%d/%Y')");
    let folder = Folder::with(&[("a.csv", "t\n2026-05-16 14:00 IST\n")]);
    folder.run("docjoin filter a.csv --time t").gives(1, "").says("IST").says("--timezone");
    folder
        .run("docjoin filter a.csv --time t --timezone Asia/Kolkata --select 'hour(t, '\\''UTC'\\'') AS h'")
        .gives(0, r#"{"h":8}"#);
}

#[test]
fn what_does_not_fit_a_function_s_format_is_counted() {
    let outcome = query(
        "t\n16|05|2026\n\"\"\n---\n",
        "WITH (delimiter = ',')",
        "SELECT MAX(timestamp(t, '%d|%m|%Y')) AS t FROM s",
    );
    outcome.gives(0, "t 2026-05-16T00:00:00Z").says("a.csv:4: t is '---'");
}

#[test]
fn serial_dates_are_read_when_asked_for_and_pointed_out_when_not() {
    let (csv, select) = ("k;t\n1;46158,5\n", "SELECT ROWTIME AS t FROM s");
    query(csv, "WITH (time = 't', time_format = 'excel')", select).gives(0, "t 2026-05-16T12:00:00Z").says_nothing();
    query(csv, "WITH (time = 't')", select).says("time_format = 'excel'");
}

#[test]
fn a_column_s_dates_show_whether_the_day_comes_first() {
    query("t\n03/04/2026\n31/01/2026\n", "WITH ()", "SELECT t FROM s ORDER BY t").gives(0, "t 31/01/2026 03/04/2026");
    query("t\n03/04/2026\n01/31/2026\n", "WITH (time = 't')", "SELECT month(t) AS m FROM s").gives(0, "m 3 1");
}

#[test]
fn epochs_that_come_to_look_like_stamps_stay_epochs() {
    let epochs: String = (1_901_009_990..1_901_012_000).map(|epoch| format!("{{\"t\":{epoch}}}\n")).collect();
    let folder = Folder::with(&[("a.json", &epochs)]);
    for input in ["a.json", "a.json --block-size 100", "- < a.json"] {
        folder
            .run(&format!("docjoin filter {input} --time t --keep 'year(t) = 2030' | wc -l"))
            .gives(0, "2010")
            .says_nothing();
    }
}

#[test]
fn the_hour_that_comes_twice_goes_forward_however_the_input_is_cut_or_filtered() {
    let (zone, change_s) = (jiff::tz::TimeZone::get("Europe/Berlin").unwrap(), 1_792_890_000);
    let times_s = || (change_s - 7200..change_s + 7200).step_by(7);
    let local = |time_s: i64| zone.to_datetime(jiff::Timestamp::from_second(time_s).unwrap());
    let csv: String = times_s().map(|time_s| format!("{time_s},{}\n", local(time_s))).collect();
    let folder = Folder::with(&[("a.csv", &format!("s,t\n{csv}"))]);
    for (options, every_s) in [("", 1), ("--block-size 200", 1), ("--block-size 999", 100)] {
        let keep = format!("--keep 's % {every_s} = 0 AND epoch(t) = s'");
        let job = format!("docjoin filter a.csv --time t --timezone Europe/Berlin --lateness 0s {keep} {options}");
        let expected = times_s().filter(|time_s| time_s % every_s == 0).count();
        folder.run(&format!("{job} | wc -l")).gives(0, &expected.to_string());
    }
}

#[test]
fn a_mark_at_the_end_of_a_span_is_null_and_a_misspelt_time_is_not() {
    let folder =
        Folder::with(&[("a.csv", "t,e\n2026-05-16,---\n2026-05-16,2026-13-45\n"), ("b.csv", "t\n2027-01-01\n")]);
    folder
        .run("docjoin join a.csv b.csv --time t --left-until e --within 0s --select left.e")
        .gives(1, r#"{"e":"---"}"#)
        .says("a.csv:2: e is '---'")
        .says("a.csv:3: the --until at e is unreadable");
}

#[test]
fn an_oplog_s_timestamps_are_times_in_their_order() {
    let folder = Folder::with(&[(
        "a.json",
        r#"{"n":1,"ts":{"$timestamp":{"t":1778932800,"i":10}}} {"n":2,"ts":{"$timestamp":{"t":1778932800,"i":9}}}"#,
    )]);
    folder
        .run("docjoin filter a.json -o a.bson && docjoin run -e \"CREATE STREAM s WITH (source = 'a.bson', time = 'ts'); SELECT n, hour(ts) AS h FROM s ORDER BY ts\"")
        .gives(0, r#"{"n":2,"h":12} {"n":1,"h":12}"#);
}

#[test]
fn short_years_and_months_alone_are_ordered_as_times() {
    let pairs = [
        ["16.05.26", "31.01.26"],
        ["16/05/26", "31/01/26"],
        ["6-May-26", "7-Jan-26"],
        ["Feb 2026", "Jan 2026"],
        ["16.05.2026 14:00 Uhr", "31.01.2026 14:00 Uhr"],
        ["[16/May/2026:14:00:00 +0200]", "[31/Jan/2026:14:00:00 +0200]"],
    ];
    for [later, earlier] in pairs {
        let csv = format!("id,t\n1,{later}\n2,{earlier}\n");
        query(&csv, "WITH ()", "SELECT ARG_MAX(id, t) AS id, MAX(year(t)) AS y FROM s").gives(0, "id,y 1,2026");
    }
}

#[test]
fn other_numbers_that_are_needed_as_times_are_in_the_input_s_format() {
    let select = "SELECT b - a AS s, year(b) AS y FROM s WHERE b > a AND b > '2026-01-01'";
    query("a,b\n46158,46159\n", "WITH (time = 'a', time_format = 'excel')", select).gives(0, "s,y 86400,2026");
    query("a,b\n20260131,20260201\n", "WITH (time = 'a', time_format = '%Y%m%d')", select).gives(0, "s,y 86400,2026");
}

#[test]
fn a_date_is_written_as_the_day_that_it_is_in_its_zone() {
    let csv = "id,t\n1,2026-05-15T23:00:00Z\n2,2026-05-16T10:00:00Z\n";
    let run = |select: &str| query(csv, "WITH (timezone = 'Europe/Berlin')", select);
    run("SELECT date(t) AS d, COUNT(*) AS n FROM s GROUP BY date(t)").gives(0, "d,n 2026-05-16T00:00:00+02:00,2");
    run("SELECT id FROM s WHERE t::DATE = '2026-05-16'").gives(0, "id 1 2");
    run("SELECT id FROM s WHERE t::DATE::TEXT LIKE '2026-05-16%'").gives(0, "id 1 2");
}

#[test]
fn the_zone_that_is_suggested_for_a_name_reads_it() {
    for name in ["AMT", "AST", "BST", "CDT", "CST", "GST", "IST", "SST"] {
        let folder = Folder::with(&[("a.json", &format!(r#"{{"id":1,"t":"2026-05-16 14:00:00 {name}"}}"#))]);
        let refusal = folder.run("docjoin filter a.json --time t").stderr;
        let zone = refusal.split("--timezone ").nth(1).unwrap().split_whitespace().next().unwrap();
        folder.run(&format!("docjoin filter a.json --time t --timezone {zone} --select id")).gives(0, r#"{"id":1}"#);
    }
}
