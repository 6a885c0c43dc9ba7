//! A job ends at a signal, whatever it is doing.

use crate::harness::{Folder, Live};
use std::io::Read;

/// Its one epoch has 3.6 billion pairs to judge, which is hours of work for a debug build.
const HOT_JOIN: &str =
    "join hot.json hotter.json --on k --where 'left.id + right.id < 0' --block-size 4MiB --state state";

fn hot_keys() -> Folder {
    let documents: String = (0..60_000).map(|id| format!("{{\"k\":1,\"id\":{id}}}\n")).collect();
    Folder::with(&[("hot.json", &documents), ("hotter.json", &format!("{{bad}}\n{documents}"))])
}

#[track_caller]
fn assert_stopped(job: &mut Live) {
    let outcome = job.outcome();
    assert!(!outcome.gives(2, "").says("note: interrupted").stderr.contains("error"), "{}", outcome.stderr);
}

#[test]
fn a_long_epoch_is_given_up_and_the_checkpoint_before_it_stands() {
    let folder = hot_keys();
    let mut job = folder.start(HOT_JOIN);
    job.says("hotter.json:1: ");
    assert_stopped(job.signal("TERM"));
    let mut job = folder.start(HOT_JOIN);
    job.says("after 0 document(s) and 0 row(s)");
    assert_stopped(job.signal("INT"));
}

#[test]
fn a_busy_cluster_stops_with_no_error() {
    let folder = hot_keys();
    let mut processes = folder.start_cluster(2, HOT_JOIN);
    processes[0].says("hotter.json:1: ");
    processes.iter_mut().for_each(|process| _ = process.signal("TERM"));
    processes.iter_mut().for_each(assert_stopped);
}

#[test]
fn a_job_whose_output_is_blocked_ends_too() {
    let folder = hot_keys();
    let mut pipe = folder.fifo("rows");
    let mut job = folder.start("filter hot.json -o rows --stats stats");
    pipe.read_exact(&mut [0]).unwrap();
    assert_stopped(job.signal("TERM"));
    assert_eq!(folder.listing(), ["hot.json", "hotter.json", "rows"]);
}
