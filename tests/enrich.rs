//! `docjoin enrich` with a file as the table. The twin compares its rows; these are the rest of its promises.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

fn docjoin(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_docjoin"));
    command.current_dir(folder).env("XDG_CACHE_HOME", folder.join("cache")).args(arguments.split(' '));
    command
}

fn run(folder: &TempDir, arguments: &str) -> (i32, String, String) {
    let Output { status, stdout, stderr } = docjoin(folder.path(), arguments).output().unwrap();
    (status.code().unwrap(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

fn table(count: usize, word: &str) -> String {
    (0..count).map(|id| format!("{{\"id\":{id},\"name\":\"{word} {id}\"}}\n")).collect()
}

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

fn indexes(folder: &TempDir) -> Vec<PathBuf> {
    let files = fs::read_dir(folder.path().join("cache/docjoin")).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|file| !file.ends_with(".docjoin-hash-key")).collect()
}

const ON_DISK: &str = "enrich s.json t.json --on k=id --select right.name --memory 64KiB --stats stats.json";

#[test]
fn an_index_is_reused_until_the_file_changes() {
    let folder = folder(&[("s.json", "{\"k\":7}\n{\"k\":-1}\n"), ("t.json", &table(20_000, "old"))]);
    let (status, rows, said) = run(&folder, ON_DISK);
    assert_eq!((status, rows.as_str()), (0, "{\"name\":\"old 7\"}\n{\"name\":null}\n"));
    assert!(said.contains("is indexed in"), "{said}");
    let stats = || serde_json::from_slice::<Value>(&fs::read(folder.path().join("stats.json")).unwrap()).unwrap();
    assert!(stats()["peak_state_bytes"].as_u64().unwrap() <= 65536, "{}", stats());

    assert_eq!(run(&folder, ON_DISK), (0, rows, String::new()));
    assert_eq!(stats()["right"]["passed"], 20_000);

    fs::write(folder.path().join("t.json"), table(20_000, "new")).unwrap();
    assert_eq!(run(&folder, ON_DISK).1, "{\"name\":\"new 7\"}\n{\"name\":null}\n");
    assert_eq!(indexes(&folder).len(), 1, "the old version's index is removed");
    assert_eq!(run(&folder, &ON_DISK.replace("right.name", "right.id")).1, "{\"id\":7}\n{\"id\":null}\n");
}

#[test]
fn an_index_that_read_the_clock_is_not_reused() {
    let folder = folder(&[("s.json", "{\"k\":7}\n"), ("t.json", &table(3000, "item"))]);
    let job = ON_DISK.replace("right.name", "concat(right.name,now())");
    let [first, second] = [run(&folder, &job).1, run(&folder, &job).1];
    assert!(first.contains("item 7") && first != second, "{first} {second}");
}

#[test]
fn a_damaged_index_is_never_believed() {
    let stream: String = (0..3000).map(|k| format!("{{\"k\":{k}}}\n")).collect();
    let folder = folder(&[("s.json", &stream), ("t.json", &table(3000, "item"))]);
    let rows = run(&folder, ON_DISK).1;
    let index = indexes(&folder).remove(0);
    let sound = fs::read(&index).unwrap();
    for at in (0..12).map(|twelfth| twelfth * sound.len() / 12 + 8).chain([sound.len() - 30, sound.len() - 1]) {
        let mut damaged = sound.clone();
        damaged[at] ^= 0x41;
        fs::write(&index, damaged).unwrap();
        let (status, written, said) = run(&folder, ON_DISK);
        if status != 0 {
            assert!(status == 2 && said.contains("run again") && rows.starts_with(&written), "byte {at}: {said}");
        }
        assert_eq!(if status == 0 { written } else { run(&folder, ON_DISK).1 }, rows, "byte {at}");
    }
}

#[test]
fn a_reused_index_still_tells_of_the_tables_rejects() {
    let folder = folder(&[("s.json", "{\"k\":7}\n"), ("t.json", &(table(3000, "item") + "{oops\n"))]);
    for _ in 0..2 {
        assert_eq!(run(&folder, ON_DISK).0, 1);
    }
    assert_eq!(run(&folder, &format!("{ON_DISK} --rejects bad.json")).0, 0);
    assert!(fs::read_to_string(folder.path().join("bad.json")).unwrap().contains("{oops"));
}

#[test]
fn shared_filter_options_never_reach_the_table() {
    let table = "{\"id\":1,\"v\":\"first\"}\n{\"id\":1,\"v\":\"second\"}\n";
    let folder = folder(&[("s.json", "{\"k\":1,\"t\":5}\n{\"k\":1,\"t\":6}\n"), ("t.json", table)]);
    let job = "enrich s.json t.json --on k=id --select right.v --time t --lateness 1s --require t --dedup-key k";
    assert_eq!(run(&folder, job), (0, "{\"v\":\"first\"}\n{\"v\":\"second\"}\n".into(), String::new()));
    assert_eq!(run(&folder, &format!("{job} --right-latest-by id")).1, "{\"v\":\"second\"}\n");
}

#[test]
fn csv_takes_a_missing_sides_columns_from_the_table() {
    let folder = folder(&[("s.json", "{\"k\":-1}\n{\"k\":2}\n"), ("t.json", &table(3000, "item"))]);
    for memory in ["1GiB", "64KiB", "64KiB"] {
        let rows = run(&folder, &format!("enrich s.json t.json --on k=id --to csv --memory {memory}")).1;
        assert_eq!(rows, "left.k,right.id,right.name\r\n-1,,\r\n2,2,item 2\r\n");
    }
}

#[test]
fn a_live_stream_picks_up_a_replaced_table_and_outlasts_a_broken_one() {
    for memory in ["1GiB", "64KiB"] {
        let folder = folder(&[("t.json", &table(3000, "old"))]);
        let mut command =
            docjoin(folder.path(), &format!("enrich - t.json --on k=id --select right.name --memory {memory}"));
        let log = fs::File::create(folder.path().join("log")).unwrap();
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let (mut stdin, mut rows) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
        let mut ask = || {
            writeln!(stdin, "{{\"k\":7}}").unwrap();
            rows.next().unwrap().unwrap()
        };
        let replace = |text: &str| {
            fs::write(folder.path().join("next"), text).unwrap();
            fs::rename(folder.path().join("next"), folder.path().join("t.json")).unwrap();
        };
        let wait_until = |done: &mut dyn FnMut() -> bool| {
            let started = Instant::now();
            while !done() {
                assert!(started.elapsed() < Duration::from_secs(120), "it never happened");
                std::thread::sleep(Duration::from_millis(20));
            }
        };
        assert_eq!(ask(), "{\"name\":\"old 7\"}");
        replace("[{\"id\":7,\"name\":\"cut\"},");
        wait_until(&mut || fs::read_to_string(folder.path().join("log")).unwrap().contains("stays as it was"));
        assert_eq!(ask(), "{\"name\":\"old 7\"}");
        replace(&table(3000, "new"));
        wait_until(&mut || ask() == "{\"name\":\"new 7\"}");
        drop(stdin);
        assert!(child.wait().unwrap().success());
    }
}

#[test]
fn a_usage_error_does_not_show_a_password() {
    let (status, _, said) = run(&folder(&[]), "enrich a b mongodb://me:hunter2@127.0.0.1:1/a.b --on k");
    assert!(status == 2 && said.contains("127.0.0.1") && !said.contains("hunter2"), "{said}");
}

#[test]
fn the_semi_stream_bench_measures_each_structure_and_a_table_of_ones_own() {
    let folder = folder(&[("t.json", &table(500, "item"))]);
    let (status, _, said) = run(&folder, "bench semi-stream --master 300 --stream 10,50 --runs 1 --out out");
    assert_eq!(status, 0, "{said}");
    let report: Value = serde_json::from_slice(&fs::read(folder.path().join("out/semi-stream.json")).unwrap()).unwrap();
    let rows = report["rows"].as_array().unwrap();
    assert_eq!(rows.len(), 3 * 2 * 2);
    for (structure, wanted_bytes) in [("structured", 343.0), ("unstructured", 570.0), ("weather", 1700.0)] {
        let row = rows.iter().find(|row| row["structure"] == structure).unwrap();
        assert!((row["document_bytes"].as_f64().unwrap() / wanted_bytes - 1.0).abs() < 0.05, "{row}");
    }
    assert!(fs::read_to_string(folder.path().join("out/semi-stream.svg")).unwrap().contains("unstructured"));
    let (status, table, said) = run(&folder, "bench semi-stream --table t.json --key id --stream 10 --runs 1");
    assert!(status == 0 && table.contains("own"), "{said}");
}
