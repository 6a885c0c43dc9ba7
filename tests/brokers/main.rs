//! docjoin against a real Mosquitto and librdkafka's mock cluster. `scripts/test-servers` runs those that need one.
#![cfg(feature = "mqtt")]

mod addresses;
#[cfg(feature = "dashboard")]
#[allow(dead_code, reason = "the tests in tests/dashboard use the rest")]
#[path = "../dashboard/client.rs"]
mod client;
#[cfg(feature = "dashboard")]
mod dashboard;
#[cfg(all(feature = "kafka", feature = "cluster"))]
#[path = "../cli/hosts.rs"]
mod hosts;
#[cfg(feature = "kafka")]
mod kafka;
#[allow(dead_code)]
#[path = "../cli/kills.rs"]
mod kills;
mod mosquitto;
mod mqtt;
#[allow(dead_code)]
#[path = "../mongodb/program.rs"]
mod program;
mod relay;
#[cfg(feature = "kafka")]
mod replays;
mod sessions;
#[path = "../mongodb/stopped.rs"]
mod stopped;
#[cfg(feature = "kafka")]
mod topics;

use std::path::Path;

/// The whole lines that a file has so far.
fn lines(path: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')).map(String::from).collect()
}

fn sorted(mut rows: Vec<String>) -> Vec<String> {
    rows.sort();
    rows
}

/// As Ctrl-C does.
fn interrupt(live: program::Live) -> program::Ended {
    assert!(std::process::Command::new("kill").args(["-INT", &live.id().to_string()]).status().unwrap().success());
    live.end()
}

fn await_saying(live: &program::Live, words: &str) {
    program::wait_until(&format!("docjoin says {words}"), || live.said().contains(words));
}
