//! With no `--state`, a job that is stopped and started writes the rows of one that never was, and no others.

use crate::kafka::{Cluster, GROUP};
use crate::program::{Live, keyed, wait_until};
use crate::{await_saying, interrupt, lines};
use rdkafka::Offset;
use std::collections::BTreeSet;

/// Few keys, so that most documents have partners; with gaps, so that sessions close and some have none.
fn documents(seed: u64, seconds: std::ops::Range<i64>) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(seed + seconds.start as u64);
    let document = |t: i64| {
        (t % 40 < 28 && random.bool())
            .then(|| format!(r#"{{"t":{t},"k":{},"p":{seed},"burst":"{seed} {}"}}"#, random.u8(0..4), t / 10))
    };
    seconds.filter_map(document).collect()
}

const JOBS: [&str; 7] = [
    "SELECT k, WINDOWSTART AS since, COUNT(*) AS n FROM t WINDOW HOPPING (SIZE 30 SECONDS, ADVANCE BY 20 SECONDS) GROUP BY k",
    "SELECT k, WINDOWSTART AS since, COUNT(*) AS n FROM t WINDOW SESSION (9 SECONDS) GROUP BY k",
    "SELECT t, p, COUNT(*) OVER (PARTITION BY k RANGE 15 SECONDS PRECEDING) AS n FROM t",
    "SELECT t, p FROM t ORDER BY ROWTIME",
    "SELECT a.t AS a, b.t AS b FROM zero a FULL JOIN one b WITHIN 6 SECONDS ON a.k = b.k",
    "SELECT WINDOWSTART AS since, COUNT(*) AS n FROM zero a LEFT JOIN one b WITHIN 6 SECONDS ON a.k = b.k \
     WINDOW TUMBLING (SIZE 25 SECONDS)",
    "SELECT t, k FROM last",
];

fn script(cluster: &Cluster, group: &str, follows: bool, job: &str, out: &str) -> String {
    let source =
        format!("source = '{}', time = 't', lateness = '3s', follow = {follows}", cluster.spell(&format!("@{group}")));
    let stream = match job.contains("FROM last") {
        true => format!(
            "CREATE STREAM last WITH ({source}, dedup_key = 'burst', dedup_window = '10s', dedup_prefer = 'last');"
        ),
        false => format!("CREATE STREAM t WITH ({source});"),
    };
    let sides = "CREATE STREAM zero AS SELECT * FROM t WHERE p = 0; CREATE STREAM one AS SELECT * FROM t WHERE p = 1;";
    let sides = if job.contains("zero") { sides } else { "" };
    format!("{stream} {sides} CREATE STREAM rows WITH (sink = '{out}') AS {job}")
}

fn committed_sum(cluster: &Cluster) -> i64 {
    cluster.committed().iter().filter_map(|offset| offset.to_raw()).sum()
}

/// Returns all the rows of three runs that end in different ways, and those of one run.
fn broken_and_unbroken(job: &str, start: impl Fn(&Cluster) -> Vec<Live>) -> [BTreeSet<String>; 2] {
    let (cluster, mut rows, mut produced) = (Cluster::new(), BTreeSet::new(), 0);
    let path = |name: &str| cluster.folder.path().join(name);
    let mut produce = |seconds: std::ops::Range<i64>| {
        for partition in 0..2 {
            let documents = documents(partition as u64, seconds.clone());
            produced += documents.len() as i64;
            cluster.produce(partition, &documents);
        }
        produced
    };
    std::fs::write(path("job.sql"), script(&cluster, GROUP, true, job, "rows-{rank}")).unwrap();
    let written =
        || (0..2).map(|rank| format!("rows-{rank}")).chain(["rows-{rank}".into()]).flat_map(|name| lines(&path(&name)));
    for (from_s, is_killed) in [(0, false), (210, true)] {
        let (mut processes, before) = (start(&cluster), produce(from_s..from_s + 100));
        // Each batch is a block or two, and only whole blocks are committed.
        wait_until("rows come", || written().any(|row| !rows.contains(&row)));
        for start_s in (from_s + 100..from_s + 210).step_by(10) {
            produce(start_s..start_s + 10);
        }
        wait_until("the first are committed", || committed_sum(&cluster) >= before);
        if !is_killed {
            interrupt(processes.remove(0));
            processes.drain(..).for_each(|process| drop(process.end()));
        }
        drop(processes);
        rows.extend(written());
    }
    produce(420..500);
    std::fs::write(path("job.sql"), script(&cluster, GROUP, false, job, "rows-{rank}")).unwrap();
    start(&cluster).into_iter().for_each(|process| drop(process.end().rows()));
    rows.extend(written());
    assert_eq!(committed_sum(&cluster), produced);

    std::fs::write(path("job.sql"), script(&cluster, "t", false, job, "unbroken")).unwrap();
    cluster.run("run job.sql").rows();
    [rows, lines(&path("unbroken")).into_iter().collect()]
}

fn check_each(jobs: &[&str], rows: impl Fn(&str) -> [BTreeSet<String>; 2] + Sync) {
    std::thread::scope(|scope| {
        for job in jobs {
            scope.spawn(|| {
                let [broken, unbroken] = rows(job);
                let (wrong, lost): (Vec<_>, Vec<_>) =
                    (broken.difference(&unbroken).collect(), unbroken.difference(&broken).collect());
                assert!(
                    unbroken.len() > 10 && wrong.is_empty() && lost.is_empty(),
                    "{}: wrong {wrong:?}, lost {lost:?}",
                    *job
                );
            });
        }
    });
}

#[test]
#[ignore = "needs the mock cluster"]
fn no_row_is_lost_or_wrong_after_a_stop_or_a_kill() {
    check_each(&JOBS, |job| broken_and_unbroken(job, |cluster| vec![cluster.start("run job.sql")]));
}

#[test]
#[cfg(feature = "cluster")]
#[ignore = "needs the mock cluster"]
fn nor_is_one_in_a_cluster() {
    check_each(&[JOBS[1], JOBS[5]], |job| {
        broken_and_unbroken(job, |cluster| cluster.start_processes(2, "run job.sql"))
    });
}

/// Returns all the rows of two members of a group, which overlap for a while, and those of one run.
fn shared_and_alone(job: &str) -> [BTreeSet<String>; 2] {
    let cluster = Cluster::new();
    let path = |name: &str| cluster.folder.path().join(name);
    let start = |name: &str, group: &str, follows| {
        std::fs::write(path(&format!("{name}.sql")), script(&cluster, group, follows, job, name)).unwrap();
        cluster.start(&format!("run {name}.sql"))
    };
    let produce = |from_s: i64| {
        let before = committed_sum(&cluster);
        for start_s in (from_s..from_s + 150).step_by(10) {
            (0..2)
                .for_each(|partition| cluster.produce(partition, &documents(partition as u64, start_s..start_s + 10)));
        }
        wait_until("more is committed", || committed_sum(&cluster) > before);
    };
    let first = start("first", GROUP, true);
    produce(0);
    let second = start("second", GROUP, true);
    [&first, &second].into_iter().for_each(|live| await_saying(live, "has other members"));
    produce(150);
    drop(first);
    produce(300);
    interrupt(second);
    start("third", GROUP, false).end().rows();
    start("alone", "t", false).end().rows();
    [&["first", "second", "third"][..], &["alone"]].map(|names| names.iter().flat_map(|it| lines(&path(it))).collect())
}

#[test]
#[ignore = "needs the mock cluster"]
fn nor_is_one_when_a_member_joins_the_group_or_leaves_it() {
    check_each(&[JOBS[0], JOBS[1], JOBS[4]], shared_and_alone);
}

#[test]
#[ignore = "needs the mock cluster"]
fn a_join_with_no_bound_commits_nothing_unless_its_other_side_has_ended() {
    let (waiting, passing) = (Cluster::new(), Cluster::new());
    std::fs::write(passing.folder.path().join("keys.ndjson"), keyed([1]).concat()).unwrap();
    let runs = [(&waiting, "@t --type full"), (&passing, "keys.ndjson")].map(|(cluster, other)| {
        cluster.produce(0, &keyed(0..2));
        cluster.start(&format!("join @{GROUP} {other} --left-follow --on k --select left.k --keep k=1"))
    });
    for live in runs {
        assert_eq!(live.take(1), keyed([1]));
        interrupt(live);
    }
    assert_eq!([&waiting, &passing].map(|cluster| cluster.committed()[0]), [Offset::Offset(0), Offset::Offset(2)]);
}

#[test]
#[ignore = "needs the mock cluster"]
fn a_document_whose_window_was_written_is_late_to_the_next_run() {
    let cluster = Cluster::new();
    let source =
        format!("source = '{}', time = 'k', lateness = '0s', follow = true", cluster.spell(&format!("@{GROUP}")));
    let script =
        format!("CREATE STREAM t WITH ({source}); SELECT COUNT(*) AS k FROM t WINDOW TUMBLING (SIZE 10 SECONDS)");
    std::fs::write(cluster.folder.path().join("job.sql"), script).unwrap();
    cluster.produce(0, &keyed([1, 2]));
    cluster.produce(1, &keyed([3, 11]));
    cluster.produce(0, &keyed([12]));
    let live = cluster.start("run job.sql");
    assert_eq!(live.take(1), keyed([3]));
    interrupt(live);
    cluster.produce(0, &keyed([4, 21]));
    cluster.produce(1, &keyed([22]));
    let live = cluster.start("run job.sql");
    assert_eq!(live.take(1), keyed([2]));
    await_saying(&live, "offset 3: late");
}
