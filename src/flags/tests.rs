//! The specs that flags and scripts give mean the same after they have been stored.

use crate::api::{Input, Job, JobBuilder, Spec};
use crate::error::Result;
use std::path::Path;

const LEFT: &str = r#"
{"id":1,"k":"a","t":"01.01.2026 10:00","p":[2.0,48.0],"r":900,"v":[5,6],"want":{"n":7}}
{"id":2,"k":"B","t":"01.01.2026 10:01","p":[2.1,48.0],"r":1,"v":[7],"want":{"n":8}}
{"id":3,"k":"a","t":"01.01.2026 10:30","p":[2.0,48.001],"r":900,"v":[],"want":{"n":9}}"#;
const RIGHT: &str = "k;at;lat;lon;n\na;2026-01-01T09:00:10Z;48,001;2,0;7\nb;2026-01-01T09:01:00Z;48,0;2,1;8\n";

fn folder() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("l.ndjson"), LEFT).unwrap();
    std::fs::write(folder.path().join("r.csv"), RIGHT).unwrap();
    folder
}

fn rows(spec: &Spec) -> String {
    let mut rows = Vec::new();
    JobBuilder::from_spec(spec.clone()).build().unwrap().run(&mut rows).unwrap();
    String::from_utf8(rows).unwrap()
}

fn assert_survives_json(job: Result<Job>, row_count: usize) {
    let spec = job.unwrap().spec().clone();
    let json = serde_json::to_string(&spec).unwrap();
    let stored: Spec = serde_json::from_str(&json).unwrap();
    assert_eq!(stored, spec);
    assert_eq!(rows(&stored), rows(&spec), "{json}");
    assert_eq!(rows(&stored).lines().count(), row_count, "{json}");
}

/// Options are set apart by ` --`, and each from its value by a space.
fn flags(text: &str) -> impl Iterator<Item = String> {
    text.split(" --").map(|option| format!("--{}", option.trim_start_matches('-').replacen(' ', "=", 1)))
}

fn inputs(folder: &Path) -> [Input; 2] {
    ["l.ndjson", "r.csv"].map(|name| Input::path(folder.join(name)))
}

#[test]
fn flag_jobs_give_the_same_rows_after_json() {
    let folder = folder();
    let reading = "--left-time t --left-time-format %d.%m.%Y %H:%M --left-timezone Europe/Paris --right-time at \
                   --left-place p --right-place lat,lon --right-decimal , --right-encoding latin1";
    for (options, row_count) in [
        ("--on k --ignore-case --within 1min --type left", 3),
        ("--on r.k=l.k --names l,r --between -1h..1h --once r.n", 1),
        ("--near 0.1mi --where left.v[0] < right.n AND NOT left.k LIKE 'z%' --select left.id, upper(right.k)", 2),
        ("--near left.r --asof --left-dedup-radius 0.3ft --left-lateness 1h", 2),
        ("--match want=. --left-keep coalesce(id, 0) IN (1, 2.0, NULL) AND TRUE", 2),
    ] {
        let ([left, right], options) = (inputs(folder.path()), format!("{reading} {options}"));
        assert_survives_json(Job::join(left, right, flags(&options)), row_count);
    }
    let [left, right] = inputs(folder.path());
    assert_survives_json(Job::enrich(left.clone(), right, flags("--on k")), 3);
    assert_survives_json(Job::filter(left, flags("--dedup-key k --timezone +05:30")), 2);
}

#[test]
fn scripts_give_the_same_rows_after_json() {
    let folder = folder();
    let sources = "CREATE STREAM l WITH (source = 'l.ndjson', time = 't', time_format = '%d.%m.%Y %H:%M');
                   CREATE TABLE r WITH (source = 'r.csv');";
    for (query, row_count) in [
        ("SELECT k, COUNT(*) AS n, MAX(id) FROM l WINDOW TUMBLING (SIZE 10 MINUTES) GROUP BY k", 3),
        ("SELECT l.id, r.n FROM l JOIN r ON l.k = r.k WHERE CAST(r.n AS INTEGER) >= 7 LIMIT 1", 1),
        ("SELECT id, LAG(id) OVER (PARTITION BY k ORDER BY ROWTIME) AS before FROM l", 3),
        ("SELECT item FROM l CROSS JOIN UNNEST(v) AS item UNION ALL SELECT id FROM l", 6),
    ] {
        let file = folder.path().join("job.sql");
        std::fs::write(&file, format!("{sources}{query}")).unwrap();
        assert_survives_json(JobBuilder::sql_file(file).timezone("Asia/Tokyo").build(), row_count);
    }
}

#[test]
fn a_stored_spec_has_no_credentials() {
    let address = "mongodb://me:secret@host/shop.orders?tlsCertificateKeyFilePassword=secret";
    let spec = JobBuilder::filter(Input::path(address)).output(address).spec().unwrap();
    let json = serde_json::to_string(&spec).unwrap();
    assert!(json.matches("mongodb://host/shop.orders").count() == 2 && !json.contains("secret"), "{json}");
}

#[cfg(unix)]
#[test]
fn a_file_name_need_not_be_utf8() {
    use std::os::unix::ffi::OsStrExt;
    let folder = folder();
    let path = folder.path().join(std::ffi::OsStr::from_bytes(b"caf\xe9.json"));
    let spec = JobBuilder::filter(Input::path(&path)).rejects(&path).spec().unwrap();
    assert_eq!(serde_json::from_str::<Spec>(&serde_json::to_string(&spec).unwrap()).unwrap(), spec);
}
