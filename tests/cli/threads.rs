//! From files, the output's bytes are the same on any number of threads and under any hash key, also where an epoch has many morsels.

use crate::harness::Folder;

const INPUTS: &str =
    "docjoin generate events --count 2400 -o e.ndjson && docjoin generate visitors --count 6000 -o v.ndjson";
const TIMES: &str = "--left-time Title.Time --right-time Time --lateness 2s";
const PLACES: &str = "--left-place Title.Location --right-place Current.Location";
const SOURCES: &str = "CREATE STREAM v WITH (source = 'v.ndjson', time = 'Time', lateness = '2s');";

fn assert_same_bytes(jobs: &[String]) {
    let folder = Folder::with(&[]);
    folder.run(INPUTS).gives(0, "");
    for job in jobs {
        let rows = |manner: &str| {
            let outcome = folder.run(&format!("docjoin {job} --block-size 64KiB {manner}"));
            assert_eq!(outcome.status, 0, "{job} {manner}: {}", outcome.stderr);
            outcome.stdout
        };
        let expected = rows("--threads 1");
        assert!(expected.lines().count() > 50, "{job} has too few rows to tell");
        for manner in ["--threads 7", "--threads 3 --memory 256KiB"] {
            assert!(rows(manner) == expected, "{job} {manner}");
        }
    }
}

#[test]
fn joins_of_every_index() {
    let joins = [
        "--on Title.Topic=Profile.Name --type full".into(),
        format!("{TIMES} --within 20ms --type left --left-dedup-key Id"),
        format!("{TIMES} --within 1s --type semi"),
        format!("{TIMES} {PLACES} --near 300m --within 2s --once left.Id"),
        format!("{TIMES} --match Target=Profile --within 200ms"),
        format!("{TIMES} --on Venue=Current.Venue --nearest time --type left"),
        format!("{TIMES} {PLACES} --nearest place --within 1s"),
    ];
    assert_same_bytes(&joins.map(|flags| format!("join e.ndjson v.ndjson {flags} --select left.Id,left.Message")));
}

#[test]
fn windows_and_steps_that_share_their_rows() {
    let queries = [
        "SELECT Profile.Age, COUNT(*) AS n FROM v WINDOW HOPPING (SIZE 2 SECONDS, ADVANCE BY 1 SECOND) GROUP BY Profile.Age",
        "SELECT Profile.Age, COUNT(*) AS n FROM v WINDOW SESSION (100 MILLISECONDS) GROUP BY Profile.Age",
        "SELECT Profile.Age, COUNT(*) AS n FROM v GROUP BY Profile.Age EMIT CHANGES",
        "SELECT Id, LAG(Id) OVER (PARTITION BY Profile.Age ORDER BY Time) AS previous FROM v",
        "SELECT * FROM v WHERE Profile.Age < 50 UNION ALL SELECT * FROM v WHERE Profile.Age > 30",
    ];
    assert_same_bytes(&queries.map(|query| format!("run -e \"{SOURCES} {query}\"")));
}

#[test]
fn each_process_of_a_cluster_writes_the_same_bytes_under_any_hash_key() {
    let folder = Folder::with(&[]);
    folder.run(INPUTS).gives(0, "");
    let query = "SELECT Profile.Name, COUNT(*) AS n FROM v WINDOW TUMBLING (SIZE 5 SECONDS) GROUP BY Profile.Name";
    for job in
        ["join e.ndjson v.ndjson --on Message=Heard --select right.Id".into(), format!("run -e \"{SOURCES} {query}\"")]
    {
        let rows = || Vec::from_iter(folder.run_cluster(2, &job).into_iter().map(|outcome| outcome.stdout));
        let expected = rows();
        assert!(expected.iter().all(|rows| rows.lines().count() > 20) && rows() == expected, "{job}");
    }
}
