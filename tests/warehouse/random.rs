//! Random hierarchies, disorder, schedules and kills. `DOCJOIN_SEEDS=20` runs twenty times as many.

use crate::kills;
use crate::store::{Server, Store};
use fastrand::Rng;
use std::time::Duration;

on_both_stores!(every_view_ends_equal_to_its_query);

const POLICIES: [&str; 7] = ["fifo", "edf", "prioritized-edf", "max-benefit", "lookahead", "qoda", "gedf"];
/// Each gives `partition_start`, `k` and `v` from tables `@` and `#` that have them.
const QUERIES: [&str; 11] = [
    "SELECT partition_start, k, SUM(v) AS v FROM @ GROUP BY partition_start, k",
    "SELECT partition_start, k, v + 1 AS v FROM @ WHERE v % 3 <> 0",
    "SELECT partition_start, k, COUNT(*) AS v FROM @ GROUP BY 1, 2 HAVING COUNT(*) % 2 = 1",
    "SELECT partition_start, k, SUM(v) OVER (PARTITION BY partition_start, k) AS v FROM @",
    "SELECT x.partition_start, x.k, COUNT(y.v) AS v FROM @ x LEFT JOIN # y \
     ON x.partition_start = y.partition_start AND x.k = y.k GROUP BY x.partition_start, x.k",
    "SELECT partition_start, k, v FROM @ UNION ALL SELECT partition_start, k, v FROM #",
    "SELECT DISTINCT partition_start, k, v % 2 AS v FROM @",
    "SELECT MAX(partition_start) AS partition_start, k, SUM(v) AS v FROM @ GROUP BY k",
    "SELECT partition_start, k, SUM(v) OVER (PARTITION BY k) AS v FROM @",
    "SELECT x.partition_start, x.k, COUNT(*) AS v FROM @ x JOIN # y ON x.k = y.k GROUP BY x.partition_start, x.k",
    "SELECT partition_start, k, v FROM @ WHERE v > (SELECT AVG(v) FROM #)",
];
/// Every document goes to both `a` and `b`, so the counts differ only if one is shown further on than the other.
const LEVEL: &str = "SELECT (SELECT COUNT(*) FROM a) - (SELECT COALESCE(SUM(n), 0) FROM counted) AS gap";

fn views(rng: &mut Rng) -> Vec<(String, String)> {
    let mut names: Vec<String> = ["a", "b", "recent", "sums", "latest", "even"].map(String::from).into();
    let counted = "SELECT partition_start, COUNT(*) AS n FROM b GROUP BY partition_start";
    let mut views = vec![("counted".to_string(), counted.to_string()), ("level".into(), LEVEL.into())];
    // An upsert mostly moves its row to another partition.
    views.push(("moved".into(), QUERIES[0].replace('@', "latest")));
    for number in 0..rng.usize(3..7) {
        let [first, second] = [0, 1].map(|_| &names[rng.usize(..names.len())]);
        views
            .push((format!("v{number}"), QUERIES[rng.usize(..QUERIES.len())].replace('@', first).replace('#', second)));
        names.push(format!("v{number}"));
    }
    views
}

fn script(rng: &mut Rng, views: &[(String, String)]) -> String {
    let mut script = String::from(
        "CREATE STREAM s (k INT, v INT) WITH (source = 's.ndjson', time = 't', follow = true, lateness = '100s');\n",
    );
    for (name, options, query) in [
        ("a", "", "SELECT k, v, id FROM s"),
        ("b", "", "SELECT k, v FROM s"),
        ("recent", ", retain = '1min'", "SELECT k, v FROM s WHERE k < 3"),
        ("latest", ", output_key = 'k, slot'", "SELECT k, id % 7 AS slot, v FROM s"),
        ("even", ", output_key = 'k'", "SELECT k, SUM(v) AS v FROM s GROUP BY k HAVING SUM(v) % 2 = 0 EMIT CHANGES"),
        ("sums", "", "SELECT k, SUM(v) AS v FROM s WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY k"),
    ] {
        let (period_ms, priority) = (rng.u32(2..40), rng.u32(1..20));
        script += &format!(
            "CREATE TABLE {name} WITH (period = '{period_ms}ms', partition = '20s', priority = {priority}{options}) AS {query};\n"
        );
    }
    // Last first, since a view may be declared before what it reads.
    for (name, query) in views.iter().rev() {
        script += &format!("CREATE MATERIALIZED VIEW {name} WITH (priority = {}) AS {query};\n", rng.u32(1..100));
    }
    script
}

fn check(store: &Store, documents: &[[u32; 4]], views: &[(String, String)], context: &str) {
    let sorted = |mut rows: Vec<String>| {
        rows.sort();
        rows
    };
    let all = documents.iter().map(|[id, _, k, v]| format!("{id}|{k}|{v}")).collect();
    assert_eq!(store.rows("SELECT id, k, v FROM a"), sorted(all), "{context}");
    let low = documents.iter().filter(|document| document[2] < 3);
    let newest = low.clone().map(|document| document[1] / 20).max().unwrap();
    let kept = low.filter(|document| document[1] / 20 + 3 >= newest).map(|[_, _, k, v]| format!("{k}|{v}"));
    assert_eq!(store.rows("SELECT k, v FROM recent"), sorted(kept.collect()), "{context}");
    // The last document closes every window but its own.
    let mut sums = std::collections::BTreeMap::<_, u32>::new();
    documents[..documents.len() - 1].iter().for_each(|[_, t, k, v]| *sums.entry((t / 10, k)).or_default() += v);
    let sums = sums.iter().map(|((_, k), v)| format!("{k}|{v}")).collect();
    assert_eq!(store.rows("SELECT k, v FROM sums"), sorted(sums), "{context}");
    let latest = std::collections::BTreeMap::from_iter(documents.iter().map(|[id, _, k, v]| ((k, id % 7), v)));
    let latest = latest.iter().map(|((k, slot), v)| format!("{k}|{slot}|{v}")).collect();
    assert_eq!(store.rows("SELECT k, slot, v FROM latest"), sorted(latest), "{context}");
    let even = store.rows("SELECT k, SUM(v) FROM a GROUP BY k HAVING SUM(v) % 2 = 0");
    assert_eq!(store.rows("SELECT k, v FROM even"), even, "{context}");
    for (name, query) in views {
        assert_eq!(store.rows(&format!("SELECT * FROM {name}")), store.rows(query), "{name} in {context}");
    }
    assert_eq!(store.rows("SELECT SUM(is_stale) FROM docjoin_staleness"), ["0"]);
}

fn every_view_ends_equal_to_its_query(server: &Server) {
    for seed in 0..kills::times(5) {
        let mut rng = Rng::with_seed(seed);
        let (mut views, mut documents) = (views(&mut rng), Vec::new());
        let (store, mut context) = (server.store(&[("s.ndjson", "")]), String::new());
        let mut send = |rng: &mut Rng, count: u32, far_s: Option<u32>| {
            for _ in 0..count {
                let id = documents.len() as u32;
                let (t, k, v) = (
                    far_s.unwrap_or(100 + id / 2 - rng.u32(..90)),
                    if far_s.is_some() { 5 } else { rng.u32(..6) },
                    rng.u32(..50),
                );
                store.append("s.ndjson", &format!("{{\"id\":{id},\"t\":{t},\"k\":{k},\"v\":{v}}}\n"));
                documents.push([id, t, k, v]);
            }
            documents.len()
        };
        for life in 0..4 {
            if rng.u8(..3) == 0 {
                views = self::views(&mut rng);
            }
            let flags = format!(
                "--schedule {} --tracks {} --partition-tracks {} --inherit {} --threads {}",
                POLICIES[(seed as usize + life) % 7],
                rng.u8(1..4),
                rng.choice(["none", "edf", "proportional"]).unwrap(),
                rng.choice(["none", "sum", "max", "max-plus"]).unwrap(),
                fastrand::u8(1..=4)
            );
            std::fs::write(store.folder.path("job.sql"), script(&mut rng, &views)).unwrap();
            context = format!("seed {seed}, {flags}\n{}", store.folder.read("job.sql"));
            let mut job = store.folder.start(&format!("{} {flags}", store.arguments()));
            // Some lives end while they are still starting.
            if life == 0 || rng.u8(..4) > 0 {
                store.awaits("SELECT COUNT(*) FROM a", &send(&mut rng, 5, None).to_string());
            }
            for _ in 0..rng.u32(5..30) {
                send(&mut rng, 5, None);
                std::thread::sleep(Duration::from_millis(rng.u64(..12)));
                assert_eq!(store.rows("SELECT gap FROM level"), ["0"], "{context}");
            }
            if life == 3 {
                store.awaits("SELECT COUNT(*) FROM a", &send(&mut rng, 1, Some(100_000)).to_string());
                // A stop leaves updates only a second.
                store.awaits("SELECT SUM(is_stale) FROM docjoin_staleness", "0");
                job.signal("TERM").outcome().says("interrupted");
            } else {
                assert!(kills::count(job.kill()), "{context}");
            }
        }
        check(&store, &documents, &views, &context);
    }
}
