//! `--track`, and the choices that go with it. `tests/twin` has random jobs.

use crate::harness::Folder;

const ZONES: &str = "zone;shape
depot;POLYGON((0 0, 2 0, 2 2, 0 2, 0 0))
market;POLYGON((3 0, 4 0, 4 2, 3 2, 3 0))
";
const VANS: &str = "van,t,lat,lon
1,0,1,-1
1,60,1,1
2,70,1,3.5
3,80,1,9
1,400,1,1.2
1,300,1,1.1
1,700,1,1.3
1,760,1,3.5
1,800,1,5
";
const FENCED: &str =
    "--left-time t --left-place lat,lon --right-place shape --inside --track van --dwell 5min --lost 10min";
const EVENTS: &str = "van,event,zone,t,since 1,enter,depot,60,60 2,enter,market,70,70 1,dwell,depot,400,60 \
    2,lost,market,70,70 3,lost,,80, 1,exit,depot,760,60 1,enter,market,760,760 1,exit,market,800,760";

fn folder() -> Folder {
    Folder::with(&[("zones.csv", ZONES), ("vans.csv", VANS)])
}

#[test]
fn every_front_end_and_kind_of_table_gives_the_same_events() {
    let select = "--select 'left.van, $event AS event, right.zone, left.t, epoch($since) AS since' --to csv";
    for job in ["enrich", "join", "enrich --memory 1B --index-dir indexes", "enrich --lateness 2min"] {
        folder().run(&format!("docjoin {job} vans.csv zones.csv {FENCED} {select}")).gives(0, EVENTS);
    }
    let script = "CREATE STREAM v WITH (source = 'vans.csv', time = 't'); CREATE TABLE z WITH (source = 'zones.csv');
        SELECT v.van, $event AS event, z.zone, v.t, epoch($since) AS since FROM v JOIN z ON inside(point(v.lat, v.lon), z.shape)
        TRACK BY v.van DWELL 5 MINUTES LOST 10 MINUTES";
    let folder = Folder::with(&[("zones.csv", ZONES), ("vans.csv", VANS), ("job.sql", script)]);
    folder.run("docjoin run job.sql --to csv").gives(0, EVENTS);
}

#[test]
fn a_whole_row_has_its_event_and_start() {
    let folder = Folder::with(&[("l.json", r#"{"k":1,"t":5}"#), ("r.json", r#"{"k":1}"#)]);
    let row = r#"{"event":"enter","since":"1970-01-01T00:00:05Z","#;
    folder
        .run("docjoin enrich l.json r.json --time t --on k --track left.k")
        .gives(0, &format!(r#"{row}"left":{{"k":1,"t":5}},"right":{{"k":1}}}}"#));
    folder
        .run("docjoin run -e \"CREATE STREAM l WITH (source = 'l.json', time = 't'); CREATE TABLE r WITH (source = 'r.json');
            SELECT event, since FROM (SELECT * FROM l JOIN r ON l.k = r.k TRACK BY l.k) WHERE event = 'enter'\"")
        .gives(0, &format!("{}}}", row.trim_end_matches(',')));
}

#[test]
fn a_condition_on_the_events_hides_no_document_from_the_track() {
    let script = "CREATE STREAM v WITH (source = 'vans.csv', time = 't'); CREATE TABLE z WITH (source = 'zones.csv');
        SELECT $event AS event, v.t FROM v JOIN z ON inside(point(v.lat, v.lon), z.shape) TRACK BY v.van
        WHERE v.t > 100 AND z.zone = 'depot'";
    let folder = Folder::with(&[("zones.csv", ZONES), ("vans.csv", VANS), ("job.sql", script)]);
    folder.run("docjoin run job.sql --to csv").gives(0, "event,t exit,760");
}

#[test]
fn a_live_track_writes_each_event_when_its_turn_has_come() {
    let folder = Folder::with(&[("limits.csv", "k,most\na,10\nb,10\n")]);
    let mut job = folder.start(
        "enrich - limits.csv --time t --lateness 0s --on k --where 'left.v > right.most' --track k --lost 10s \
        --select '$event AS e, left.k'",
    );
    job.send(r#"{"k":"a","t":1,"v":11}"#).writes(r#"{"e":"enter","k":"a"}"#);
    job.send(r#"{"k":"a","t":11,"v":12}"#).send(r#"{"k":"b","t":22,"v":1}"#).writes(r#"{"e":"lost","k":"a"}"#);
    job.send(r#"{"k":"a","t":23,"v":12}"#).writes(r#"{"e":"enter","k":"a"}"#).close().outcome().gives(0, "");
}

#[test]
fn a_fence_that_moves_stays_one_fence_until_it_is_deleted() {
    let escorts = "id,t,x,gone\ne,0,0,\ne,10,100,\ne,30,,true\ne,50,100,\n";
    let folder =
        Folder::with(&[("escorts.csv", escorts), ("vans.csv", "id,t,x\nv,5,0\nv,15,100\nv,35,100\nv,55,100\n")]);
    let job = "join vans.csv escorts.csv --time t --place 'x,x' --planar --near 5m --within 0s --right-latest-by id \
        --delete gone --track id --select '$event AS event, left.t, right.x' --to csv";
    folder.run(&format!("docjoin {job}")).gives(0, "event,t,x enter,5,0 exit,35,100 enter,55,100");
}

#[test]
fn stays_outlast_an_edit_of_what_is_selected() {
    let folder = Folder::with(&[("r.csv", "k,name\n1,one\n"), ("l.json", "{\"id\":7,\"k\":1,\"t\":1}\n")]);
    let job = |rest: &str| {
        format!("enrich l.json r.csv --left-follow --time t --lateness 0s --on k --state state --track {rest}")
    };
    let mut first = folder.start(&job("id --select '$event AS e, right.name, right.k'"));
    first.writes(r#"{"e":"enter","name":"one","k":"1"}"#).signal("TERM").outcome();
    folder.run(r#"echo '{"id":7,"k":2,"t":2}' >> l.json"#);
    folder
        .run(&format!("docjoin {}", job("k --select '$event AS e'")))
        .gives(2, "")
        .says("--track was id, and is now k");
    folder.start(&job("id --dwell 1h --select '$event AS e, right.name AS n'")).writes(r#"{"e":"exit","n":"one"}"#);
}

#[test]
fn what_a_track_or_a_choice_lacks_is_named() {
    for (flags, words) in [
        ("--on k --track van", "--left-time PATH"),
        ("--on k --time t --dwell 1s", "--dwell needs --track"),
        ("--on k --time t --track van --type anti", "anti join cannot"),
        ("--on k --time t --track right.zone", "what moves is the left input"),
        ("--on k --select '$event'", "a join that tracks"),
        ("--on k --top 2", "--top needs --nearest"),
        ("--time t --nearest time --top 0", "from 1 to 10,000"),
    ] {
        folder().run(&format!("docjoin enrich vans.csv zones.csv {flags}")).gives(2, "").says(words);
    }
}

#[test]
fn sql_chooses_the_next_and_the_nearest_few() {
    let folder = Folder::with(&[("l.csv", "t,x\n15,0\n"), ("r.csv", "t,x\n10,3\n20,1\n31,2\n")]);
    let run = |join: &str| {
        let sources =
            "CREATE STREAM l WITH (source = 'l.csv', time = 't'); CREATE STREAM r WITH (source = 'r.csv', time = 't');";
        folder.run(&format!("docjoin run --to csv -e \"{sources} SELECT r.t FROM l {join}\""))
    };
    run("ASOF JOIN r ON l.t <= r.t").gives(0, "t 20");
    run("JOIN r NEAREST 2 BY ROWTIME").gives(0, "t 20 10");
    let distance = "distance(point(0, l.x), point(0, r.x))";
    run(&format!("JOIN r NEAREST 2 BY {distance}")).gives(0, "t 20 31");
    run(&format!("JOIN r ON {distance} < 150000 NEAREST 2 BY {distance}")).gives(0, "t 20");
}

#[test]
fn keys_are_lost_by_the_time_of_duplicates_too() {
    let folder = Folder::with(&[("l.csv", "van,t,d\n1,0,1\n2,50,1\n"), ("r.csv", "van\n1\n")]);
    let job =
        "docjoin join l.csv r.csv --on van --left-time t --track van --lost 10s --select '$event AS event' --to csv";
    for flags in ["--left-dedup-key d", "--left-dedup-key d --left-lateness 0s"] {
        folder.run(&format!("{job} {flags}")).gives(0, "event enter lost");
    }
}
