//! Wild dates, and versions that revise each other.

use crate::harness::Folder;
use std::io::Write;

/// 2024, and 2204, in seconds.
const PAST: i64 = 1_715_868_000;
const FUTURE: i64 = 7_396_000_000;

fn timed(times: impl IntoIterator<Item = i64>) -> String {
    times.into_iter().map(|time| format!("{{\"t\":{time}}}\n")).collect()
}

#[test]
fn wild_dates_are_kept_and_make_nothing_late() {
    let times = (0..60).map(|at| if at < 3 || at % 7 == 0 { FUTURE + at } else { PAST + at });
    let folder = Folder::with(&[("in.json", &timed(times))]);
    let job = "filter in.json --time t --lateness 1s";
    for options in ["", "--block-size 64 --threads 3", "--dedup-key t --dedup-window 1s --dedup-prefer last"] {
        let outcome = folder.run(&format!("docjoin {job} {options} | cmp - in.json"));
        assert_eq!(outcome.gives(0, "").says("in.json:1: 2204").stderr.lines().count(), 1);
    }
    folder.run(&format!("docjoin {job} --max-ahead 1d | wc -l")).gives(1, "49");
    if cfg!(feature = "cluster") {
        let outcomes = folder.run_cluster(2, &format!("{job} --block-size 64"));
        assert_eq!(outcomes.iter().map(|outcome| outcome.stdout.lines().count()).sum::<usize>(), 60);
    }
}

#[test]
fn a_stream_that_jumps_ahead_or_lives_in_the_future_has_a_watermark() {
    for (start, step) in [(&[PAST][..], 1), (&[], 1), (&[], 86_400)] {
        let times = start.iter().copied().chain((1..=12).map(|at| FUTURE + at * step)).chain([FUTURE + 11 * step]);
        let folder = Folder::with(&[("in.json", &timed(times))]);
        for options in ["", "--block-size 64"] {
            let outcome = folder.run(&format!("docjoin filter in.json --time t --lateness 0s {options} | wc -l"));
            outcome.gives(1, &(start.len() + 12).to_string()).says("late: ");
        }
    }
}

#[test]
fn idle_time_goes_on_from_before_a_wild_date() {
    let folder = Folder::with(&[("left.json", "{\"k\":1,\"t\":10}\n")]);
    let options = "--on k --time t --within 0s --lateness 0s --idle 10ms --type full --select 'left.k, right.t'";
    let mut job = folder.start(&format!("join left.json - {options}"));
    job.send(&format!("{{\"t\":9,\"k\":2}}\n{{\"t\":{FUTURE},\"k\":2}}"));
    job.writes(r#"{"k":null,"t":9}"#).writes(&format!(r#"{{"k":null,"t":{FUTURE}}}"#)).writes(r#"{"k":1,"t":null}"#);
    job.send(r#"{"t":9000}"#).writes(r#"{"k":null,"t":9000}"#).close().outcome().gives(0, "");
}

#[test]
fn a_run_of_times_ahead_is_counted_across_a_checkpoint() {
    let folder = Folder::with(&[("in.json", &timed([PAST, FUTURE, PAST + 1].into_iter().chain([FUTURE; 6])))]);
    let arguments = "filter in.json --follow --time t --lateness 0s --state state";
    let mut job = folder.start(arguments);
    folder.read("in.json").lines().for_each(|line| _ = job.writes(line));
    job.signal("TERM").outcome();
    let rest = timed([FUTURE; 4].into_iter().chain([PAST + 2]));
    std::fs::File::options().append(true).open(folder.path("in.json")).unwrap().write_all(rest.as_bytes()).unwrap();
    assert!(folder.start(arguments).says("late: ").contains("in.json:14: "));
}

const ALERTS: &str = r#"{"id":"a","v":"first","sent":100,"from":300,"until":400}
{"id":"a","v":"postponed","sent":200,"from":450,"until":550}
{"id":"b","v":"cancel","sent":700,"until":700}
{"id":"b","v":"cancelled before it was read","sent":600,"from":800,"until":900}
{"id":"c","v":"running","sent":1000,"from":1100,"until":2000}
{"id":"c","v":"put off","sent":1200,"from":1400,"until":1700}
{"id":"c","v":"eased","sent":1300,"from":1500,"until":1700}
"#;
const VERSIONS: &str = "--right-time sent --right-from from --right-until until --right-latest-by id --left-time t \
    --within 0s --type inner --select 'left.t, right.v'";
const IN_FORCE: &str = r#"{"t":500,"v":"postponed"} {"t":1450,"v":"running"} {"t":1600,"v":"eased"}"#;

fn alerts() -> Folder {
    Folder::with(&[("alerts.json", ALERTS), ("in.json", &timed([350, 500, 850, 1450, 1600, 1900]))])
}

#[test]
fn a_later_version_withdraws_one_that_has_not_begun_and_ends_one_that_has() {
    let folder = alerts();
    for command in ["join", "join --lateness 0s --block-size 64", "enrich"] {
        folder.run(&format!("docjoin {command} in.json alerts.json {VERSIONS}")).gives(0, IN_FORCE);
    }
    let streams = "CREATE STREAM s WITH (source = 'in.json', time = 't'); CREATE STREAM a WITH (source = 'alerts.json', \
        time = 'sent', from = 'from', until = 'until', latest_by = 'id');";
    let run = |from: &str| folder.run(&format!("docjoin run -e \"{streams} SELECT s.t, a.v FROM s JOIN {from}\""));
    run("a WITHIN 0 SECONDS ON true").gives(0, IN_FORCE);
    run("(SELECT v, LAG(v) OVER () AS was FROM a) a WITHIN 0 SECONDS ON a.was <> ''").gives(2, "").says("straight");
}

#[test]
fn a_withdrawal_survives_a_checkpoint_and_an_edit() {
    let folder = alerts();
    let (first, rest) = ALERTS.split_at(ALERTS.find(r#"{"id":"b""#).unwrap());
    std::fs::write(folder.path("alerts.json"), first).unwrap();
    let arguments = format!("join in.json alerts.json --right-follow --right-lateness 200s --state state {VERSIONS}");
    let mut job = folder.start(&arguments);
    job.says("next version");
    job.signal("TERM").outcome().gives(2, "");
    let more = format!("{first}{rest}{{\"sent\":9000}}\n");
    std::fs::write(folder.path("alerts.json"), more).unwrap();
    let mut job = folder.start(&arguments.replace("left.t, right.v", "left.t, right.v AS w"));
    IN_FORCE.split(' ').for_each(|row| _ = job.writes(&row.replace("\"v\"", "\"w\"")));
}

#[test]
fn a_table_keeps_each_keys_version_of_the_latest_time() {
    let table = "k,at,v\n1,20,tied\n1,20,newest\n1,10,stale\n";
    let folder = Folder::with(&[("table.csv", table), ("in.json", "{\"k\":1}")]);
    let job = "docjoin enrich in.json table.csv --on k --right-latest-by k --select right.v";
    folder.run(&format!("{job} --right-time at")).gives(0, r#"{"v":"newest"}"#);
    folder.run(job).gives(0, r#"{"v":"stale"}"#);
}

#[test]
fn a_live_job_says_once_that_idle_would_release_its_rows() {
    let folder = Folder::with(&[("in.json", "{\"t\":20}\n")]);
    let mut job = folder.start("join in.json - --time t --lateness 0s --right-latest-by k --within 0s --select left.t");
    assert!(job.send(r#"{"k":1,"t":10}"#).says("next version").contains("--right-idle DURATION would release"));
    job.close().outcome().gives(0, r#"{"t":20}"#).says_nothing();
}
