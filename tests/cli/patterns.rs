//! `docjoin patterns`: what it finds in one input, and that its first command for two gives the right rows.

use crate::harness::Folder;
use serde_json::{Value, json};

#[track_caller]
fn survey(folder: &Folder, arguments: &str) -> Vec<Value> {
    folder.run(&format!("docjoin patterns {arguments} > survey")).gives(0, "");
    folder.values("survey")
}

/// Checks how the first command ends and how many rows it writes, and that every other one runs.
#[track_caller]
fn first_suggests(folder: &Folder, inputs: &str, ending: &str, rows: usize) {
    let lines = survey(folder, inputs);
    let commands: Vec<&str> = lines.iter().filter_map(|line| line["command"].as_str()).collect();
    assert!(commands.first().is_some_and(|first| first.ends_with(ending)), "{commands:#?}");
    let outcomes: Vec<_> = commands.iter().map(|command| folder.run(command)).collect();
    commands.iter().zip(&outcomes).for_each(|(command, run)| assert_eq!(run.status, 0, "{command}: {}", run.stderr));
    assert_eq!(outcomes[0].stdout.lines().count(), rows);
}

fn each(numbers: std::ops::Range<usize>, separator: &str, document: impl Fn(usize) -> String) -> String {
    numbers.map(document).collect::<Vec<_>>().join(separator)
}

#[test]
fn one_input_gives_its_patterns_and_paths() {
    let folder =
        Folder::with(&[("in", r#"{"id":1,"tags":["a","b"]} {"id":2,"tags":["a"]} {"id":"x"} {"id":2}  {"id":7}"#)]);
    let lines = survey(&folder, "in");
    assert_eq!((&lines[0]["records"], &lines[0]["complete"]), (&json!(5), &json!(true)));
    let expected = [
        json!({"kind":"pattern","records":3,"share":0.6,"paths":["id"]}),
        json!({"kind":"pattern","records":2,"share":0.4,"paths":["id","tags"]}),
        json!({"kind":"path","path":"id","types":{"text":1,"number":4},"records":5,"presence":1.0,"distinct":4,"example":1}),
        json!({"kind":"path","path":"tags","types":{"array":2,"text":3},"records":2,"presence":0.4,"distinct":2,"example":"a"}),
    ];
    assert_eq!(lines[1..], expected);
}

#[test]
fn the_record_time_and_place_are_found_in_an_envelope() {
    let buses = each(0..12, ",", |n| format!(r#"{{"bus":"b{n}","seats":1700000{n:03},"lat":52.{n},"lng":0.{n}}}"#));
    let stops = each(0..12, "", |n| format!("<stop lat='1.{n}' lon='2'><seen>2026-01-01T10:{n:02}:00Z</seen></stop>"));
    let folder = Folder::with(&[
        ("a.json", &format!(r#"{{"now":1767261600,"data":{{"buses":[{buses}]}}}}"#)),
        ("b.xml", &format!("<reply><took>3</took><list>{stops}</list></reply>")),
    ]);
    for (input, roles) in
        [("a.json", ["data.buses", "$parent.now", "lat,lng"]), ("b.xml", ["reply/list/stop", "seen", "@lat,@lon"])]
    {
        let summary = &survey(&folder, input)[0];
        assert_eq!(["record", "time", "place"].map(|role| summary[role].as_str()), roles.map(Some));
        assert_eq!(summary["records"], 12);
    }
}

#[test]
fn a_sample_is_bounded_unless_all_is_asked_for() {
    let folder = Folder::with(&[("in", &each(0..100_500, "\n", |n| format!(r#"{{"n":{n}}}"#)))]);
    let (sample, all) = (survey(&folder, "in"), survey(&folder, "--all in"));
    assert_eq!((&sample[0]["records"], &sample[0]["complete"]), (&json!(100_000), &json!(false)));
    assert_eq!((&all[0]["records"], &all[0]["complete"]), (&json!(100_500), &json!(true)));
    folder.run("docjoin patterns > survey < <(yes '{}')").gives(0, "").says("--all reads on");
}

#[test]
fn bad_input_is_named() {
    let folder = Folder::with(&[("in", "{\"a\":1}\n{\"a\":\n{\"a\":2}\n"), ("bare.csv", "1,2\n3,4\n"), ("empty", "")]);
    folder.run("docjoin patterns in > survey").gives(1, "").says("in:2: ");
    assert_eq!(folder.values("survey")[0]["records"], 2);
    folder.run("docjoin patterns bare.csv > survey").gives(0, "").says("bare.csv: the first row is data");
    folder.run("docjoin patterns empty bare.csv > survey").gives(0, "").says("no keys");
    folder.run("docjoin patterns in absent").gives(2, "").says("absent");
}

#[test]
fn the_samples_are_joined_by_their_subtrees_and_areas() {
    let folder = Folder::with(&[]);
    let rows = folder.run("docjoin join samples/events.bson samples/visitors.bson --match Target=Profile").stdout;
    let rows = rows.lines().count();
    first_suggests(&folder, "samples/events.xml samples/visitors.ndjson", "--match Target=Profile", rows);
    first_suggests(&folder, "samples/visitors.xml samples/events.bson", "--match right.Target=left.Profile", rows);
    first_suggests(&folder, "samples/alerts.xml samples/readings.ndjson", "--inside --within 0s", 6);
}

#[test]
fn a_key_is_found_by_its_values_under_another_name() {
    let report = |n| format!("<obs><site>S{n}X</site><height>{}</height></obs>", n % 20);
    let folder = Folder::with(&[
        ("a.xml", &format!("<reply><took>3</took><data>{}</data></reply>", each(0..40, "", report))),
        ("b.json", &each(10..90, "\n", |n| format!(r#"{{"callsign":"S{n}X","height":{}}}"#, n % 20))),
    ]);
    first_suggests(&folder, "a.xml b.json", "--on site=callsign", 30);
}

#[test]
fn a_postcode_goes_ahead_of_counters_and_regions() {
    let shop = |n| format!(r#"{{"n":{n},"address":{{"zipcode":"{}","region":"r{}"}}}}"#, 10_000 + 74 * n, n % 9);
    let folder = Folder::with(&[
        ("a.json", &each(0..100, "\n", shop)),
        (
            "b.csv",
            &format!("zip,region,people\n{}", each(0..150, "\n", |n| format!("{},r{},{n}", 10_000 + 37 * n, n % 9))),
        ),
    ]);
    first_suggests(&folder, "a.json b.csv", "--on address.zipcode=zip", 75);
}

#[test]
fn two_polls_of_one_feed_are_joined_by_id() {
    let tremor = |n: usize| {
        let felt = if n.is_multiple_of(4) && n < 30 || n >= 40 {
            r#","felt":"#.to_string() + &(n % 3).to_string()
        } else {
            String::new()
        };
        format!(r#"{{"about":{{"link":"x/{n}","net":"n{}","size":{}{felt}}},"id":"q{n}"}}"#, n % 3, n % 7)
    };
    let folder = Folder::with(&[("a.json", &each(0..40, "\n", tremor)), ("b.json", &each(10..200, "\n", tremor))]);
    first_suggests(&folder, "a.json b.json", "--on id", 30);
}

#[test]
fn a_radius_allows_for_partners_that_were_not_tried() {
    let point = |n: usize, shift: f64| format!(r#"{{"lat":{},"lon":{}}}"#, (n / 100) as f64 + shift, n % 100);
    let folder = Folder::with(&[
        ("a.json", &each(0..300, "\n", |n| point(n * 13, 0.0005))),
        ("b.json", &each(0..5000, "\n", |n| point(n, 0.0))),
    ]);
    first_suggests(&folder, "a.json b.json", "--near 100m", 300);
}

#[test]
fn names_in_the_data_are_never_code_in_a_command() {
    let documents = each(0..20, "\n", |n| format!(r#"{{"it's $(touch ran); id":"k{n}"}}"#));
    let folder = Folder::with(&[("a b.json", &documents), ("c.json", &documents)]);
    first_suggests(&folder, "'a b.json' c.json", "'", 20);
    assert!(!folder.path("ran").exists());
}
