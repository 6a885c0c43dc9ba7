//! Kills a job at a random moment, and resumes it with an edit that has an exact equivalent. The rows from then on must
//! be those that an unbroken run of the edited job makes, less the ones that were written before.

use crate::eventually;
use crate::harness::Folder;
use fastrand::Rng;
use serde_json::{Value, json};
use std::collections::BTreeSet;

const TIMES: &str = "--time t --lateness 3s";
const SOURCES: &str = "CREATE STREAM a WITH (source = 'a.ndjson', time = 't', lateness = '3s');
    CREATE STREAM b WITH (source = 'b.ndjson', time = 't', lateness = '3s');";

/// Writes the streams `a` and `b`, and `a` in the other formats.
fn write_data(folder: &Folder, random: &mut Rng) {
    for name in ["a", "b"] {
        let document = |id: u32| {
            let at = json!({"lat": 50.0 + random.f64() / 20.0, "lon": 8.0 + random.f64() / 20.0});
            let (t, note) = (1_700_000_000 + id / 4 + random.u32(..3), format!("<{}, \"x\">", random.u8(..9)));
            let (k, j, n) = (random.u8(..6), random.u8(..2), random.u8(..100));
            format!("{}\n", json!({"id": id, "t": t, "k": k, "j": j, "n": n, "at": at, "deep": {"note": note}}))
        };
        folder.append(&format!("{name}.ndjson"), &(0..500).map(document).collect::<String>());
    }
    folder.run("for to in xml bson csv; do docjoin filter a.ndjson -o a.$to; done").gives(0, "");
}

/// The rows in the files whose names start so, whatever their format.
fn rows(folder: &Folder, start: &str) -> Vec<Value> {
    let mut rows = Vec::new();
    for name in folder.listing().into_iter().filter(|name| name.starts_with(start)) {
        let record = if name.ends_with("xml") { "--record rows.row" } else { "" };
        if name.ends_with("ndjson") {
            rows.extend(folder.values(&name));
        } else {
            folder.run(&format!("docjoin filter {name} {record} > read.ndjson")).gives(0, "");
            rows.extend(folder.values("read.ndjson"));
        }
    }
    rows.sort_by_cached_key(Value::to_string);
    rows
}

/// What tells a row from the others, in both jobs: its fields `l` and `r`, or the ids of its whole documents.
fn identity(row: &Value) -> String {
    let part = |name: &str, side: &str| if row[side].is_object() { &row[side]["id"] } else { &row[name] };
    format!("{} {}", part("l", "left"), part("r", "right"))
}

/// Runs a job on so many processes to its end, or kills it once it has taken that many checkpoints.
fn run(folder: &Folder, job: &str, processes: usize, checkpoints: Option<u64>) {
    let job = format!("{job} --state state --checkpoint-every 0s --block-size 200B");
    let mut running = if processes == 1 { vec![folder.start(&job)] } else { folder.start_cluster(processes, &job) };
    match checkpoints {
        Some(count) => eventually(|| folder.checkpoints().last() >= Some(&count) || running[0].has_ended()),
        None => {
            for outcome in running.iter_mut().map(|process| process.outcome()) {
                assert!(outcome.status == 0 || outcome.stderr.contains("had read all its input"), "{}", outcome.stderr);
            }
        }
    }
}

/// Both jobs have `OUT` where their output goes.
fn check(old: &str, new: &str, process_counts: &[[usize; 2]]) {
    let (folder, mut random) = (Folder::with(&[]), Rng::with_seed(old.len() as u64));
    write_data(&folder, &mut random);
    assert_eq!(folder.run(&format!("docjoin {}", new.replace("OUT", "whole"))).status, 0);
    let whole = rows(&folder, "whole");
    let seeds = crate::kills::times(1) as usize;
    let mut checkpoints = 4;
    for &[first, second] in process_counts.iter().cycle().take(seeds * process_counts.len()) {
        let is_cut_midway = (0..20).any(|_| {
            folder.run("rm -rf state before* after* .before* .after* side*").gives(0, "");
            run(
                &folder,
                &old.replace("OUT", "before-{rank}"),
                first,
                Some(checkpoints + random.u64(..=checkpoints / 2)),
            );
            let memory = ["", "--memory 10KB"][random.usize(..2)];
            run(&folder, &format!("{} {memory}", new.replace("OUT", "after-{rank}")), second, None);
            let (before, after) = (rows(&folder, "before"), rows(&folder, "after"));
            if before.is_empty() || after.is_empty() {
                checkpoints = if before.is_empty() { checkpoints * 2 } else { (checkpoints / 2).max(1) };
                return false;
            }
            let written: BTreeSet<String> = before.iter().map(identity).collect();
            let expected: Vec<&Value> = whole.iter().filter(|row| !written.contains(&identity(row))).collect();
            let differs = after.iter().zip(&expected).find(|(actual, expected)| actual != *expected);
            let counts = (after.len(), expected.len());
            assert!(differs.is_none() && counts.0 == counts.1, "{first} then {second}: {counts:?} rows; {differs:?}");
            true
        });
        assert!(is_cut_midway, "no run was cut with rows both before and after");
    }
}

macro_rules! edits {
    ($($name:ident: $old:literal => $new:literal,)+) => {
        $(#[test] fn $name() { check(&format!($old), &format!($new), &[[1, 1]; 2]); })+

        mod in_a_cluster {
            use super::*;
            $(#[test] fn $name() { check(&format!($old), &format!($new), &[[2, 3], [1, 2], [2, 1]]); })+
        }
    };
}

edits! {
    a_narrower_window_and_keys_in_another_order:
        "join a.ndjson b.ndjson --on k,j {TIMES} --within 20s --select 'left.id AS l, right.id AS r' -o OUT.ndjson"
        => "join a.ndjson b.ndjson --on j,k {TIMES} --between -9s..4s --select 'right.id AS r, left.id AS l' -o OUT.ndjson",
    a_narrower_radius:
        "join a.ndjson b.ndjson --place at --near 200m --select 'left.id AS l, right.id AS r' -o OUT.ndjson"
        => "join a.ndjson b.ndjson --place at --near 100m --select 'left.id AS l, right.id AS r' -o OUT.ndjson",
    fields_and_conditions_from_whole_documents:
        "join a.csv b.ndjson --on k {TIMES} --within 9s -o OUT.ndjson"
        => "join a.csv b.ndjson --on k {TIMES} --within 9s --where 'left.N > 30 AND right.n > left.n AND right.at.lat > 50.01' \
            --select 'left.ID AS l, right.id AS r, left.n + right.n AS sum, upper(right.deep.note) AS note, right.at' -o OUT.ndjson",
    stored_xml:
        "join a.xml b.ndjson --on k {TIMES} --within 9s --type full --select 'left.id AS l, left.deep, right.id AS r, right.deep AS d' -o OUT.xml"
        => "join a.xml b.ndjson --on k {TIMES} --within 9s --type full --select 'right.deep, left.deep.note, left.id AS l, right.id AS r' -o OUT.xml",
    stored_bson_and_a_choice:
        "join a.bson b.ndjson --on k {TIMES} --asof --within 9s --type left -o OUT.bson"
        => "join a.bson b.ndjson --on k {TIMES} --asof --within 9s --select 'left.id AS l, right.id AS r, left.at.lat * 2 AS x' -o OUT.bson",
    stored_cells:
        "join a.ndjson b.ndjson --on k {TIMES} --within 9s --select 'left.id AS l, left.deep.note, left.n, right.id AS r' -o OUT.csv"
        => "join a.ndjson b.ndjson --on k {TIMES} --within 9s --where 'left.n < 50' --select 'right.id AS r, left.deep.note AS m, left.id AS l' -o OUT.csv",
    versions_and_held_duplicates:
        "join a.ndjson b.ndjson --on k {TIMES} --within 0s --right-latest-by k --left-dedup-key n,j --left-dedup-window 30s --left-dedup-prefer last -o OUT.ndjson"
        => "join a.ndjson b.ndjson --on k {TIMES} --within 0s --right-latest-by k --left-dedup-key j,n --left-dedup-window 30s --left-dedup-prefer last \
            --where 'right.n > 20 AND left.n > 20' --select 'left.id AS l, right.id AS r' -o OUT.ndjson",
    fewer_aggregates_and_a_having:
        "run -o OUT.ndjson -e \"{SOURCES} SELECT WINDOWSTART AS l, k * 2 + j AS r, MAX(n) AS most, COUNT(*) AS c, SUM(n) AS s FROM a \
            WINDOW HOPPING (SIZE 40 SECONDS, ADVANCE BY 10 SECONDS) GROUP BY k, j\""
        => "run -o OUT.ndjson -e \"{SOURCES} SELECT SUM(n) / COUNT(*) AS mean, WINDOWSTART AS l, k * 2 + j AS r, j FROM a \
            WINDOW HOPPING (SIZE 40 SECONDS, ADVANCE BY 10 SECONDS) GROUP BY j, k HAVING COUNT(*) > 10 AND k > 0\"",
    fewer_aggregates_of_sessions:
        "run -o OUT.ndjson -e \"{SOURCES} SELECT WINDOWSTART AS l, k AS r, MIN(n) AS least, ARRAY_AGG(id) AS ids FROM a WINDOW SESSION (3 SECONDS) GROUP BY k\""
        => "run -o OUT.ndjson -e \"{SOURCES} SELECT WINDOWSTART AS l, k AS r, ARRAY_AGG(id) AS ids FROM a WINDOW SESSION (3 SECONDS) GROUP BY k\"",
    fewer_calls_with_over:
        "run -o OUT.ndjson -e \"{SOURCES} SELECT id AS l, deep, LAG(n) OVER (PARTITION BY k, j) AS before, \
            SUM(n) OVER (PARTITION BY k, j ROWS 30 PRECEDING) AS s FROM a\""
        => "run -o OUT.ndjson -e \"{SOURCES} SELECT SUM(n) OVER (PARTITION BY j, k ROWS 30 PRECEDING) AS s, id AS l, deep.note FROM a\"",
    a_gained_query_shares_the_scans_and_the_join:
        "run -o OUT.ndjson -e \"{SOURCES} CREATE STREAM p AS SELECT a.id AS l, b.id AS r, a.n AS n FROM a JOIN b WITHIN 9 SECONDS ON a.k = b.k; \
            SELECT l, r, LAG(r) OVER (PARTITION BY l) AS before FROM p WHERE n > 40\""
        => "run -o OUT.ndjson -e \"{SOURCES} CREATE STREAM p AS SELECT a.id AS l, b.id AS r, a.n AS n FROM a JOIN b WITHIN 9 SECONDS ON a.k = b.k; \
            CREATE STREAM s1 WITH (sink = 'side1-OUT') AS SELECT j, SUM(n) AS s FROM b GROUP BY j; CREATE STREAM s2 WITH (sink = 'side2-OUT') AS SELECT l FROM p; \
            SELECT l, r, LAG(r) OVER (PARTITION BY l) AS before FROM p WHERE n > 40\"",
    a_lost_query_leaves_them_to_one:
        "run -o OUT.ndjson -e \"{SOURCES} CREATE STREAM p AS SELECT a.id AS l, b.id AS r, a.n AS n FROM a ASOF JOIN b ON a.k = b.k; \
            CREATE STREAM s1 WITH (sink = 'side1-OUT') AS SELECT j FROM b; CREATE STREAM s2 WITH (sink = 'side2-OUT') AS SELECT l FROM p; \
            SELECT l, r FROM p WHERE n > 40\""
        => "run -o OUT.ndjson -e \"{SOURCES} CREATE STREAM p AS SELECT a.id AS l, b.id AS r, a.n AS n FROM a ASOF JOIN b ON a.k = b.k; \
            SELECT l, r FROM p WHERE n > 40\"",
}

#[test]
fn a_clusters_processes_may_spell_their_job_differently() {
    let folder = Folder::with(&[("hosts", &crate::harness::hosts::hosts(2))]);
    write_data(&folder, &mut Rng::with_seed(1));
    let spellings = ["a.ndjson b.ndjson --on k,j --within 60s", "./a.ndjson ./b.ndjson --within 1min --on j=j --on k"];
    let job = |spelling, output| format!("join {spelling} {TIMES} --select 'left.id, right.n' -o {output}");
    let start =
        |rank: usize| folder.start(&format!("{} --cluster hosts --rank {rank}", job(spellings[rank], "part-{rank}")));
    for mut process in [0, 1].map(start) {
        process.outcome().gives(0, "");
    }
    folder.run(&format!("docjoin {}", job(spellings[0], "whole"))).gives(0, "");
    assert_eq!(rows(&folder, "part"), rows(&folder, "whole"));
}
