//! The cost of each stage, through the library's API, on one thread.
//!
//! Every job scans its input, so a later stage costs its figure less that of `scan`.

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use docjoin::{Input, Job};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use tempfile::TempDir;

/// 20,000 events and 50,000 visitors; fewer when `cargo test` only checks that each job runs.
const DURATION: &str = if cfg!(debug_assertions) { "10s" } else { "250s" };
const FORMATS: [&str; 4] = ["ndjson", "xml", "bson", "csv"];
const TIMES: &str = "--left-time Title.Time --right-time Time --lateness 2s";
const PLACES: &str = "--left-place Title.Location --right-place Current.Location";

struct Data(TempDir);

impl Data {
    fn file(&self, name: &str) -> PathBuf {
        let (path, kind) = (self.0.path().join(name), name.split('.').next().unwrap_or(name));
        if !path.exists() {
            let mut generate = Command::new(env!("CARGO_BIN_EXE_docjoin"));
            generate.args(["generate", kind, "--duration", DURATION, "-o"]).arg(&path);
            assert!(generate.status().expect("docjoin starts").success());
        }
        path
    }

    /// A filter of one file, or a join of two.
    fn measure(&self, criterion: &mut Criterion, stage: &str, case: &str, names: &[&str], flags: &str) {
        let paths: Vec<PathBuf> = names.iter().map(|name| self.file(name)).collect();
        let bytes = paths.iter().map(|path| path.metadata().expect("the file was written").len()).sum();
        let run = || {
            let flags = flags.split_whitespace().chain(["--threads", "1"]);
            let job = match &paths[..] {
                [left, right] => Job::join(Input::path(left), Input::path(right), flags),
                _ => Job::filter(Input::path(&paths[0]), flags),
            };
            let stats = job.and_then(|job| job.run(std::io::sink())).expect("the job runs");
            assert!(stats.rows > 0, "a job that finds nothing measures nothing");
        };
        let mut group = criterion.benchmark_group(stage);
        group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Bytes(bytes));
        group.bench_function(case, |bencher| bencher.iter(run));
        group.finish();
    }
}

fn scan(criterion: &mut Criterion, data: &Data) {
    for format in FORMATS {
        for (way, flag) in [("shapes", ""), ("library", "--no-shapes")] {
            let (case, file) = (format!("{format}/{way}"), format!("visitors.{format}"));
            data.measure(criterion, "scan", &case, &[&file], &format!("--select Id,Heard {flag}"));
        }
    }
}

fn message_filter(criterion: &mut Criterion, data: &Data) {
    let near = "--time Title.Time --lateness 2s --place Title.Location --dedup-radius 25m --dedup-window 5s";
    let cases = [
        ("nothing", ""),
        ("keep", "--keep Seats<250"),
        ("dedup-key", "--dedup-key Id"),
        ("dedup-near", near),
        ("dedup-pattern-near", &format!("--dedup-key Target {near}")),
    ];
    for (case, flags) in cases {
        data.measure(criterion, "filter", case, &["events.ndjson"], &format!("--select Message {flags}"));
    }
}

fn pattern_match_and_join(criterion: &mut Criterion, data: &Data) {
    let cases = [
        ("match", "alone", format!("--match Target=Profile {TIMES} --within 100ms")),
        ("match", "near", format!("--match Target=Profile {TIMES} {PLACES} --near 100m --within 60s")),
        ("join", "key", "--on Message=Heard".into()),
        ("join", "window", format!("--on Venue=Current.Venue {TIMES} --within 10s")),
        ("join", "near", format!("{TIMES} {PLACES} --near 100m --within 10s")),
    ];
    for (stage, case, flags) in cases {
        let flags = format!("--select left.Message,right.Id {flags}");
        data.measure(criterion, stage, case, &["events.ndjson", "visitors.ndjson"], &flags);
    }
}

fn render(criterion: &mut Criterion, data: &Data) {
    for format in FORMATS {
        for (what, select) in [("whole", ""), ("fields", "--select Id,Time,Profile.Name,Profile.Age")] {
            let (case, flags) = (format!("{format}/{what}"), format!("--to {format} {select}"));
            data.measure(criterion, "render", &case, &["visitors.ndjson"], &flags);
        }
    }
}

fn stages(criterion: &mut Criterion) {
    let data = Data(TempDir::new().expect("a temporary folder"));
    for stage in [scan, message_filter, pattern_match_and_join, render] {
        stage(criterion, &data);
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(2));
    targets = stages
}
criterion_main!(benches);
