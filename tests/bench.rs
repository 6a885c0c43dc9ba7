//! `docjoin generate` and `docjoin bench`, as a user runs them.

use serde_json::Value;
use std::io::{BufRead, BufReader};
use std::process::{Command, Output, Stdio};
use tempfile::TempDir;

const EVENT_REPEATS: &str = "--time Title.Time --place Title.Location --dedup-key Id";
const VISITOR_REPEATS: &str = "--time Time --place Current.Location --dedup-key Id";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_docjoin"));
        command.current_dir(self.0.path()).args(line.split_whitespace());
        command
    }

    fn run(&self, line: &str) -> String {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        assert!(status.success(), "{line}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    fn count(&self, line: &str) -> f64 {
        self.run(line).lines().count() as f64
    }
}

#[track_caller]
fn assert_near(found: f64, asked: f64, tolerance: f64) {
    assert!((found - asked).abs() <= tolerance, "{found} is not near {asked}");
}

#[test]
fn a_seed_decides_the_documents() {
    let folder = Folder::new();
    for kind in ["events", "visitors"] {
        let [first, again, other] = [7, 7, 8].map(|seed| folder.run(&format!("generate {kind} -n 50 --seed {seed}")));
        assert_eq!((first.lines().count(), &first), (50, &again));
        assert_ne!(first, other);
        assert_eq!(folder.run(&format!("generate {kind} -n 50 --seed 7 --pace 100000")), first);
    }
}

#[test]
fn each_kind_of_nexmark_event_is_a_part_of_the_mixed_stream() {
    let folder = Folder::new();
    let parse = |text: String| text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let mixed: Vec<serde_json::Value> = parse(folder.run("generate nexmark -n 5000"));
    for (kind, count) in [("person", 100), ("auction", 300), ("bid", 4600)] {
        let alone: Vec<serde_json::Value> = parse(folder.run(&format!("generate nexmark -n 5000 --only {kind}")));
        assert_eq!(alone.len(), count);
        assert!(alone.iter().eq(mixed.iter().filter_map(|event| event.get(kind))));
        assert_eq!(folder.run(&format!("generate nexmark -n 5000 --only {kind} --to csv")).lines().count(), count + 1);
    }
    let share = |field: &str, step: u64| {
        let ids = mixed.iter().filter_map(|event| event["bid"][field].as_u64());
        ids.filter(|id| id % 100 == step).count() as f64 / 4600.0
    };
    assert_near(share("auction", 0), 0.5, 0.04);
    assert_near(share("bidder", 1), 0.75, 0.04);
    assert_eq!(folder.run("generate nexmark -n 50 --to csv").lines().count(), 51);
}

#[test]
fn batches_keep_their_order() {
    // Padding makes the batches short, so that a few documents fill several.
    let text = Folder::new().run("generate events -n 23 --padding 400KB");
    assert_eq!(text.lines().count(), 23);
    for (number, line) in text.lines().enumerate() {
        assert!(line.starts_with(&format!(r#"{{"Message":"m{number}","#)) && line.len() > 400_000);
    }
}

#[test]
fn every_format_holds_the_same_documents() {
    let folder = Folder::new();
    for kind in ["events", "visitors"] {
        for format in ["ndjson", "xml", "bson", "csv"] {
            folder.run(&format!("generate {kind} -n 200 -o data.{format}"));
        }
        assert_eq!(folder.run("filter data.bson"), folder.read("data.ndjson"));
        assert_eq!(folder.run("filter data.xml --to xml"), folder.run("filter data.ndjson --to xml"));
        let table = folder.read("data.csv");
        let columns = table.lines().next().unwrap().split(',').enumerate();
        let select: Vec<_> = columns.map(|(index, path)| format!("{path} AS c{index}")).collect();
        let converted = folder.command("filter data.ndjson --to csv --select").arg(select.join(",")).output().unwrap();
        assert!(String::from_utf8(converted.stdout).unwrap().lines().skip(1).eq(table.lines().skip(1)));
    }
}

#[test]
fn documents_fit_the_schemas() {
    let folder = Folder::new();
    for (kind, format) in [("event", "ndjson"), ("event", "xml"), ("visitor", "bson"), ("visitor", "xml")] {
        let schema = format!("{}/schemas/{kind}.schema.json", env!("CARGO_MANIFEST_DIR"));
        std::fs::copy(schema, folder.0.path().join("schema.json")).unwrap();
        folder.run(&format!("generate {kind}s -n 200 -o data.{format}"));
        assert_eq!(folder.count(&format!("filter data.{format} --schema schema.json")), 200.0);
    }
}

#[test]
fn the_filter_finds_as_many_duplicates_as_were_asked_for() {
    let folder = Folder::new();
    let cases = [
        ("events", 0.0, "", EVENT_REPEATS),
        ("events", 0.5, "--disorder 1min", EVENT_REPEATS),
        ("events", 0.9, "--rate 3", EVENT_REPEATS),
        ("events", 0.99, "", EVENT_REPEATS),
        ("visitors", 0.3, "", VISITOR_REPEATS),
    ];
    for (kind, ratio, flags, repeats) in cases {
        folder.run(&format!("generate {kind} -n 3000 --duplicate-ratio {ratio} {flags} -o data.ndjson"));
        let passed = folder.count(&format!("filter data.ndjson {repeats} --dedup-radius 25m --dedup-window 5s"));
        assert_near(1.0 - passed / 3000.0, ratio, 0.03);
        assert_eq!(passed, folder.count("filter data.ndjson --dedup-key Id"));
    }
}

#[test]
fn joins_match_as_often_as_was_asked_for() {
    let folder = Folder::new();
    for (ratio, tolerance) in [(0.0, 0.0), (0.04, 0.01), (0.4, 0.06), (1.0, 0.0)] {
        folder.run(&format!("generate events -n 200 --duplicate-ratio 0 --match-ratio {ratio} -o e.ndjson"));
        folder.run(&format!("generate visitors -n 500 --match-ratio {ratio} -o v.ndjson"));
        let join = |condition: &str| folder.count(&format!("join e.ndjson v.ndjson {condition} --select left.Id"));
        assert_near(join("--match Target=Profile") / (200.0 * 500.0), ratio, tolerance);
        assert_near(join("--on Message=Heard") / 500.0, ratio, 2.0 * tolerance);
    }
}

#[test]
fn disorder_is_bounded_and_skew_makes_a_hot_key() {
    let folder = Folder::new();
    folder.run("generate events -n 1000 --disorder 20s --skew 3 -o data.ndjson");
    let status = |lateness| folder.command(&format!("filter data.ndjson --time Title.Time --lateness {lateness}"));
    assert_eq!(["20s", "10s"].map(|lateness| status(lateness).output().unwrap().status.code()), [Some(0), Some(1)]);
    assert!(folder.count("filter data.ndjson --keep Venue='v0'") > 600.0);
}

#[test]
fn a_closed_pipe_ends_an_endless_stream_quietly() {
    let folder = Folder::new();
    let mut command = folder.command("generate visitors --pace 1000");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert!(BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap().contains("u0"));
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn bad_values_are_refused_by_name() {
    let folder = Folder::new();
    let cases = [
        ("generate trains", "events"),
        ("generate events --only bid", "nexmark"),
        ("generate events --duplicate-ratio 50", "percentage"),
        ("generate events --duplicate-ratio 1", "at most 0.9975"),
        ("generate events --match-ratio nan", "--match-ratio"),
        ("generate events --skew -1", "--skew"),
        ("generate events --pace 0", "--pace"),
        ("generate events --disorder 5", "unit"),
        ("generate events --start soon", "--start"),
        ("generate events --padding 1GB", "--padding"),
        ("generate events -n 18446744073709551615", "year 9000"),
        ("generate events -o data.json.gz", "pipe"),
        ("bench selectivity --dedup-window 5s", "for an input"),
        ("bench selectivity --duplicate-ratio 100%", "at most"),
        ("bench selectivity - --dedup-key Id", "only once"),
        ("bench selectivity data.ndjson --dedup-radius 5m,5s", "--dedup-radius"),
    ];
    for (line, hint) in cases {
        let output = folder.command(line).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && message.contains(hint), "{line}: {message}");
    }
}

fn saved_rows(folder: &Folder) -> Vec<Value> {
    let svg = folder.read("out/selectivity.svg");
    assert!(roxmltree::Document::parse(&svg).unwrap().descendants().any(|node| node.has_tag_name("circle")));
    folder.json("out/selectivity.json")["rows"].as_array().unwrap().clone()
}

#[test]
fn the_sweep_reports_what_each_stage_lets_through() {
    let folder = Folder::new();
    let table = folder.run("bench selectivity -n 1500 --runs 1 --duplicate-ratio 0,60% --out out");
    assert!(table.contains("60%") && table.contains("baseline"));
    let rows = saved_rows(&folder);
    let [none, most] = [0, 1].map(|row| {
        ["events_passed", "pairs_off", "pairs_on", "rows_off", "rows_on"].map(|key| rows[row][key].as_u64().unwrap())
    });
    assert_eq!((rows.len(), none[0], none[1], none[3]), (2, 1500, none[2], none[4]));
    assert!(most[0] < 750 && most[2] < most[1] && 0 < most[4] && most[4] < most[3] && most[4] < most[2], "{most:?}");
}

#[test]
fn each_combination_of_tolerances_counts_as_the_filter_does() {
    let folder = Folder::new();
    folder.run("generate events -n 400 -o r&d.ndjson");
    let input = format!("r&d.ndjson {EVENT_REPEATS} --keep Seats>50 --lateness 1s");
    folder.run(&format!("bench selectivity {input} --dedup-radius 3m,25m --dedup-window 100ms,1s,5s --out out"));
    let rows = saved_rows(&folder);
    assert_eq!(rows.len(), 6);
    for row in rows {
        let tolerances = format!("--dedup-radius {}m --dedup-window {}s", row["radius_m"], row["window_s"]);
        folder.run(&format!("filter {input} {tolerances} --rejects rejects.ndjson --stats stats.json"));
        let fates = ["rejected", "filtered", "late", "duplicates", "passed"];
        assert_eq!(
            fates.map(|fate| row[fate].clone()),
            fates.map(|fate| folder.json("stats.json")["input"][fate].clone())
        );
        assert_eq!(row["read"], fates.iter().map(|fate| row[fate].as_u64().unwrap()).sum::<u64>());
        assert_near(row["pass_ratio"].as_f64().unwrap(), row["passed"].as_f64().unwrap() / 400.0, 1e-9);
    }
}
