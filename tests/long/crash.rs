//! Kills jobs of every kind at random moments. What they leave must be what an unbroken run leaves.

use crate::harness::Folder;
use crate::{eventually, kills};
use fastrand::Rng;
use serde_json::Value;
use std::fs;
use std::time::Duration;

/// For each job. `DOCJOIN_SEEDS` multiplies it.
const KILLS: u64 = 14;

pub const DATA: &str = r#"
town='--venues 12 --disorder 3s'
docjoin generate events -n 400 --rate 8 $town -o events.xml
docjoin generate events -n 400 --rate 8 $town -o events.bson
docjoin generate visitors -n 700 --rate 14 --messages 400 $town -o visitors.csv
docjoin generate visitors -n 700 --rate 14 --messages 400 $town | sed '0~97s/}}/}/' > visitors.ndjson
mkdir polls; split -l 150 visitors.ndjson polls/; gzip polls/ab; iconv -f utf-8 -t utf-16 polls/ad -o ad; mv ad polls/
(echo '{"at":1,"items":['; docjoin filter events.bson | sed '$!s/$/,/'; echo '],"end":2}') > envelope.json
docjoin filter events.bson -o events.parquet; docjoin filter visitors.csv -o visitors.arrow
"#;
const TIMES: &str = "--left-time Title.Time --right-time Time --lateness 2s";
const PLACES: &str = "--left-place Title.Location --right-place Current.Location";
const SOURCES: &str = "
CREATE STREAM e WITH (source = 'events.bson', time = 'Title.Time', lateness = '2s');
CREATE STREAM v WITH (source = 'visitors.ndjson', time = 'Time', lateness = '2s');
CREATE TABLE t WITH (source = 'events.xml');";

/// All that the job wrote. Spill may change the order of rows, and the peak of memory.
fn results(folder: &Folder, is_ordered: bool) -> Vec<(String, Vec<String>)> {
    let content = |name: String| {
        let mut text = String::from_utf8_lossy(&fs::read(folder.path(&name)).unwrap()).into_owned();
        if name.ends_with(".parquet") || name.contains(".arrow") {
            text = folder.run(&format!("docjoin filter {name}")).stdout;
        } else if name == "out.stats" {
            let mut stats: Value = serde_json::from_str(&text).unwrap();
            stats["peak_state_bytes"].take();
            text = stats.to_string();
        }
        let mut lines: Vec<String> = text.lines().map(String::from).collect();
        if !is_ordered {
            lines.sort();
        }
        (name, lines)
    };
    folder.listing().into_iter().filter(|name| name.starts_with("out.")).map(content).collect()
}

/// Returns whether the job was still running.
fn kill(folder: &Folder, command: &str, random: &mut Rng) -> bool {
    let (latest, mut job) = (|| folder.checkpoints().last().map_or(0, |last| last + 1), folder.start(command));
    let awaited = latest() + random.u64(0..5);
    eventually(|| latest() >= awaited || job.has_ended());
    std::thread::sleep(Duration::from_micros(random.u64(..6000)));
    kills::count(job.kill())
}

fn check(job: &str) {
    let (folder, mut random) = (Folder::with(&[]), Rng::with_seed(job.len() as u64));
    folder.run(DATA).gives(0, "");
    let job = format!("{job} --rejects out.rejects --duplicates out.duplicates --stats out.stats --block-size 3KB");
    assert_eq!(folder.run(&format!("docjoin {job}")).status, 0);
    let expected = [false, true].map(|is_ordered| results(&folder, is_ordered));
    assert!(folder.values("out.stats")[0]["rows"].as_u64().unwrap() >= 20, "too few rows to tell");

    let wanted = kills::times(KILLS);
    let (mut kills, mut rounds) = (0, 0);
    while kills < wanted || rounds < 2 {
        folder.run("rm -rf out.* state").gives(0, "");
        let spills = rounds % 2 == 0;
        let command = |random: &mut Rng| {
            let memory = if spills { ["--memory 1B", "--memory 20KB", ""][random.usize(..3)] } else { "" };
            // A table stays where it was.
            let memory = if job.contains("--memory") { "" } else { memory };
            format!("{job} --state state --checkpoint-every 0s --threads {} {memory}", random.u8(1..=4))
        };
        let limit = kills + wanted / 2;
        while kills < limit && kill(&folder, &command(&mut random), &mut random) {
            kills += 1;
        }
        let last = folder.run(&format!("docjoin {}", command(&mut random)));
        assert_eq!(last.status, 0, "{}", last.stderr);
        for (actual, expected) in results(&folder, !spills).iter().zip(&expected[usize::from(!spills)]) {
            let differs = actual.1.iter().zip(&expected.1).find(|(a, b)| a != b);
            assert!(
                actual == expected,
                "{}: {} lines for {}; {differs:#?}",
                expected.0,
                actual.1.len(),
                expected.1.len()
            );
        }
        assert!(!folder.listing().iter().any(|name| name.starts_with('.')), "a draft is left");
        rounds += 1;
    }
}

macro_rules! jobs {
    ($($name:ident: $job:literal,)+) => {
        $(#[test] fn $name() { check(&format!($job)); })+

        mod in_a_cluster {
            use super::*;
            $(#[test] fn $name() { crate::cluster::check(&format!($job)); })+
        }
    };
}

jobs! {
    full_join_by_key: "join events.xml visitors.ndjson --on Message=Heard --type full -o out.ndjson",
    outer_join_in_a_window: "join events.bson polls --on Venue=Current.Venue --within 1s {TIMES} --type full -o out.xml",
    dissection: "join events.xml visitors.ndjson --left-dedup-key Id --left-dedup-radius 25m --left-dedup-window 5s \
        --match Target=Profile --near 2km --within 20s {TIMES} {PLACES} --select 'left.Id, right.Profile' -o out.bson",
    patterns_alone: "join envelope.json visitors.ndjson --left-keep '$parent.at + $parent.end = 3' --match Target=Profile --type semi -o out.ndjson",
    anti_join: "join events.bson visitors.ndjson --on Venue=Current.Venue --within 300ms {TIMES} --type anti -o out.ndjson",
    as_of: "join events.bson visitors.ndjson --on Venue=Current.Venue --asof {TIMES} --type full -o out.csv",
    nearest_time: "join events.bson visitors.ndjson --on Venue=Current.Venue --nearest time {TIMES} -o out.ndjson",
    nearest_place: "join events.bson visitors.ndjson --nearest place --within 3s {TIMES} {PLACES} -o out.ndjson",
    spans: "join events.bson visitors.ndjson --right-latest-by Current.Venue --on Venue=Current.Venue --within 0s {TIMES} \
        --type full -o out.ndjson",
    outer_join_by_radius: "join events.bson visitors.ndjson --near 40m --within 2s {TIMES} {PLACES} --type full \
        --select 'left.Id AS event, right.Id' -o out.ndjson",
    once: "join events.bson visitors.ndjson --on Venue=Current.Venue --within 5s {TIMES} --once 'left.Id, right.Id' \
        --select 'left.Id AS event, right.Id' -o out.csv",
    stand_ins: "filter events.xml --time Title.Time --lateness 2s --dedup-key Id --dedup-window 5s --dedup-prefer last -o out.xml",
    columns: "run -o out.parquet -e \"{SOURCES} CREATE STREAM ages WITH (sink = 'out.ages.arrows') AS SELECT Id, Profile.Age FROM v; \
        SELECT e.Id, v.Id AS visitor, v.Profile.Age, e.ROWTIME FROM e LEFT JOIN v WITHIN 1 SECOND ON e.Venue = v.Current.Venue\"",
    from_columns: "join events.parquet visitors.arrow --on 'Venue=\"Current.Venue\"' --within 1s {TIMES} --type left \
        --left-place Title.Location -o out.arrow",
    features: "filter events.xml --place Title.Location --dedup-key Id -o out.geojson",
    subqueries_and_sets: "run -o out.ndjson -e \"{SOURCES} CREATE STREAM unheard WITH (sink = 'out.unheard.ndjson') AS \
        SELECT Message FROM e EXCEPT SELECT Heard FROM v; \
        CREATE STREAM filled WITH (sink = 'out.filled.ndjson') AS SELECT Venue, WINDOWSTART, COUNT(*) AS n \
        FROM e WINDOW TUMBLING (SIZE 2 SECONDS, FILL NULL) GROUP BY Venue; \
        SELECT Id, (SELECT Venue FROM e WHERE e.Message = v.Heard) AS venue FROM v \
        WHERE Profile.Age IN (SELECT Seats % 90 FROM e)\"",
    bands_of_numbers: "run -o out.ndjson -e \"{SOURCES} SELECT e.Id, v.Id AS visitor FROM e JOIN v \
        ON e.Venue = v.Current.Venue AND v.Profile.Age BETWEEN e.Seats % 80 AND e.Seats % 80 + 1\"",
    spreadsheet: "filter visitors.csv --dedup-key '\"Profile.Age\"' -o out.csv",
    table_in_memory: "enrich events.bson visitors.ndjson --on Message=Heard --type full --memory 1GiB -o out.ndjson",
    table_on_disk: "enrich events.bson visitors.ndjson --on Message=Heard --type full --memory 9KB --index-dir indexes -o out.ndjson",
    hopping_windows: "run -o out.csv --index-dir indexes -e \"{SOURCES} SELECT t.Venue, WINDOWSTART, COUNT(DISTINCT v.Profile.Work) AS works, \
        STDDEV(v.Device.Battery) AS spread, ARG_MAX(v.Id, v.Profile.Age) AS oldest, ARRAY_AGG(v.Id) AS ids \
        FROM v LEFT JOIN t ON v.Heard = t.Message WINDOW HOPPING (SIZE 10 SECONDS, ADVANCE BY 4 SECONDS) GROUP BY t.Venue \
        QUALIFY ROW_NUMBER() OVER (PARTITION BY WINDOWSTART ORDER BY works) <= 5\"",
    sessions_and_changes: "run -o out.ndjson -e \"{SOURCES} CREATE STREAM running WITH (sink = 'out.running.xml') AS \
        SELECT Profile.Work, SUM(Device.Battery) AS charge FROM v GROUP BY Profile.Work EMIT CHANGES; \
        SELECT Current.Venue, WINDOWSTART, COUNT(*) AS n FROM v WINDOW SESSION (1 SECOND) GROUP BY Current.Venue\"",
    sliding_over_a_join: "run -o out.ndjson -e \"{SOURCES} SELECT v.Id, LAG(e.Id) OVER (PARTITION BY e.Venue) AS before, \
        MAX(e.Seats) OVER (PARTITION BY v.Profile.Sex RANGE INTERVAL '5' SECOND PRECEDING) AS most \
        FROM e FULL JOIN v WITHIN 1 SECOND ON e.Venue = v.Current.Venue\"",
    long_frames_and_sessions: "run -o out.ndjson -e \"{SOURCES} CREATE STREAM visits WITH (sink = 'out.visits.ndjson') AS \
        SELECT COUNT(DISTINCT Id) AS n, ARRAY_AGG(Id) AS ids FROM v WINDOW SESSION (1 MINUTE); \
        SELECT Id, MIN(Id) OVER (ROWS 400 PRECEDING) AS least, COUNT(DISTINCT Id) OVER (ROWS 450 PRECEDING) AS n FROM v\"",
    tallies_and_sketches: "run -o out.ndjson -e \"{SOURCES} CREATE STREAM every WITH (sink = 'out.every.ndjson') AS \
        SELECT APPROX_COUNT_DISTINCT(x) AS n, APPROX_QUANTILE(length(x), 0.9) AS long \
        FROM (SELECT Id AS x FROM v UNION ALL SELECT Time FROM v); \
        SELECT Profile.Sex, MEDIAN(Device.Battery) AS charge, MODE(Profile.Work) AS work, MAX(Profile.Age, 3) AS oldest, \
        SUM(DISTINCT Profile.Age) AS ages, LAST(Id) AS id, CORR(Profile.Age, Device.Battery) AS r, \
        STRING_AGG(Id ORDER BY Profile.Age) AS ids FROM v WINDOW HOPPING (SIZE 9 SECONDS, ADVANCE BY 3 SECONDS) GROUP BY 1\"",
    leads_leaders_and_frames: "run -o out.ndjson -e \"{SOURCES} CREATE STREAM leaders WITH (sink = 'out.top.ndjson') AS \
        SELECT Id FROM v QUALIFY RANK() OVER (PARTITION BY Profile.Work ORDER BY Profile.Age DESC) <= 3; \
        CREATE STREAM framed WITH (sink = 'out.framed.ndjson') AS SELECT Id, SUM(Profile.Age) \
        OVER (PARTITION BY Profile.Work ORDER BY Device.Battery ROWS BETWEEN 2 PRECEDING AND 3 FOLLOWING) AS ages FROM v; \
        SELECT Id, LEAD(Id, 2) OVER (PARTITION BY Profile.Age) AS next, MEDIAN(Device.Battery) \
        OVER (PARTITION BY Profile.Age ROWS 9 PRECEDING) AS charge FROM v\"",
    first_of_a_sorted_join: "run -o out.ndjson -e \"{SOURCES} SELECT e.Id, v.Id AS visitor \
        FROM e JOIN v WITHIN 1 SECOND ON e.Venue = v.Current.Venue ORDER BY v.Profile.Sex DESC, e.Venue LIMIT 60\"",
    next_and_nearest_few: "run -o out.ndjson -e \"{SOURCES} CREATE STREAM later WITH (sink = 'out.next.ndjson') AS \
        SELECT e.Id, v.Id AS visitor FROM e ASOF LEFT JOIN v ON e.Venue = v.Current.Venue AND e.ROWTIME <= v.ROWTIME; \
        SELECT e.Id, v.Id AS visitor FROM e JOIN v WITHIN 3 SECONDS NEAREST 3 BY distance(e.Title.Location, v.Current.Location)\"",
    tracks_of_moving_fences: "join visitors.ndjson events.bson --left-time Time --right-time Title.Time --lateness 2s \
        --right-latest-by Venue --right-delete 'Seats % 5 = 0' --on Current.Venue=Venue --within 0s \
        --track Profile.Age --dwell 2s --lost 6s -o out.ndjson",
    tracks_with_a_table_on_disk: "enrich visitors.ndjson events.xml --time Time --lateness 2s --on Current.Venue=Venue \
        --where 'right.Seats % 9 = 0' --track Profile.Work --lost 1s --select '$event, $since, left.Id, right.Message' \
        --memory 9KB --index-dir indexes -o out.csv",
    changes_of_changes: "run -o out.ndjson -e \"{SOURCES} \
        CREATE STREAM ages AS SELECT Profile.Age AS age, COUNT(*) AS n FROM v GROUP BY Profile.Age EMIT CHANGES; \
        CREATE STREAM leaders WITH (sink = 'out.leaders.ndjson') AS SELECT age, n FROM ages \
            QUALIFY ROW_NUMBER() OVER (ORDER BY n DESC, age) <= 3 EMIT CHANGES; \
        CREATE STREAM twins WITH (sink = 'out.twins.ndjson') AS SELECT a.age, b.age AS other FROM ages a \
            LEFT JOIN ages b ON a.n = b.n AND a.age < b.age ORDER BY 1, 2; \
        SELECT n, COUNT(*) AS ages, MAX(age) AS oldest FROM ages GROUP BY n EMIT CHANGES\"",
    latest_versions: "run -o out.ndjson -e \"CREATE STREAM v WITH (source = 'visitors.ndjson', time = 'Time', lateness = '2s', \
        latest_by = 'Profile.Age', delete = 'Device.Battery < 0.2'); \
        SELECT Profile.Sex, COUNT(*) AS n, MIN(Device.Battery) AS least FROM v GROUP BY Profile.Sex EMIT CHANGES\"",
    union_unnest_and_limit: "run -o out.ndjson -e \"{SOURCES} SELECT x FROM e CROSS JOIN UNNEST(Tags) AS x \
        UNION ALL SELECT Id FROM v ORDER BY ROWTIME LIMIT 5000\"",
}

#[test]
fn a_followed_file_that_grows_and_rotates_between_kills() {
    let (folder, mut random) = (Folder::with(&[("feed.ndjson", "")]), Rng::with_seed(7));
    let job = "filter feed.ndjson --follow --dedup-key k -o out.ndjson --state state --checkpoint-every 0s";
    let (mut expected, mut number) = (String::new(), 0);
    for round in 0..kills::times(20) {
        let mut live = folder.start(&format!("{job} --threads {}", random.u8(1..=4)));
        let mut text = String::new();
        for _ in 0..random.u8(1..40) {
            number += 1;
            expected += &format!("{{\"k\":{number}}}\n");
            text += &format!("{{\"k\":{number}}}\n{{\"k\":{},\"again\":true}}\n", random.u32(1..=number));
        }
        let (before, after) = text.split_at(random.usize(..text.len()));
        folder.append("feed.ndjson", before);
        std::thread::sleep(Duration::from_micros(random.u64(..40_000)));
        assert!(kills::count(live.kill()), "{}", live.outcome().stderr);
        folder.append("feed.ndjson", after);
        if round % 10 == 9 {
            // Once it has caught up, so that only one rotation lies between two checkpoints.
            let last = format!("{{\"k\":-{round}}}\n");
            folder.append("feed.ndjson", &last);
            expected += &last;
            let mut live = folder.start(job);
            folder.comes_to_hold("out.ndjson", &expected);
            live.signal("TERM").outcome();
            fs::rename(folder.path("feed.ndjson"), folder.path(&format!("feed.ndjson.{round}"))).unwrap();
            folder.append("feed.ndjson", "");
        }
    }
    folder.append("feed.ndjson", "{\"k\":0}\n");
    let _live = folder.start(job);
    folder.comes_to_hold("out.ndjson", &(expected + "{\"k\":0}\n"));
}
