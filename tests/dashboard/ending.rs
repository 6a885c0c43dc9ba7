//! The page of a job that has ended.

use crate::Served;
use crate::harness::Folder;

/// `script` gives the job a terminal, and passes on what is typed.
#[cfg(target_os = "linux")]
#[test]
fn on_a_terminal_it_stays_until_ctrl_c() {
    let folder = Folder::with(&[("in.ndjson", "{\"a\":1}\n{\"a\":2}\n")]);
    let mut job = folder.spawn("script -qec 'exec docjoin filter in.ndjson -o rows.ndjson --serve 0' /dev/null");
    let said = std::iter::repeat_with(|| job.row()).find(|line| line.contains("until Ctrl-C")).unwrap();
    let url = said.split_whitespace().find(|word| word.starts_with("http://")).unwrap();
    let mut served = Served::at(&format!("the dashboard is at {url}"), job);
    let state = served.state_when(|state| state["status"] == "finished");
    assert_eq!(state["steps"][0]["output"]["written"], 2);
    assert_eq!(folder.values("rows.ndjson").len(), 2);
    assert_eq!(served.job.send("\x03").outcome().status, 0);
}

#[test]
fn only_a_finite_jobs_file_is_said_to_appear_at_the_end() {
    let folder = Folder::with(&[("rows.ndjson", "old\n")]);
    let live = Served::start(&folder, "filter -o live.ndjson");
    assert_eq!(live.state_when(|_| true)["steps"][0]["output"]["appears_at_end"], false);

    // Each key matches them all, and no pair passes, so this takes far longer than the test.
    let lines = String::from_iter((0..100_000).map(|number| format!("{{\"k\":1,\"n\":{number}}}\n")));
    std::fs::write(folder.path("in.ndjson"), lines).unwrap();
    let job = "join in.ndjson in.ndjson --on k --where 'left.n * right.n < 0' -o rows.ndjson";
    let mut finite = Served::start(&folder, job);
    assert_eq!(finite.state_when(|_| true)["steps"][0]["output"]["appears_at_end"], true);
    assert_eq!(finite.job.signal("TERM").outcome().status, 2);
    assert_eq!(folder.read("rows.ndjson"), "old\n");
}
