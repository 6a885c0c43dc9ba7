//! Long runs: checkpoints, kills, spill, clusters and followed files.

#![cfg(unix)]

mod cluster;
mod crash;
mod csv_columns;
mod edited_runs;
mod edits;
mod fixtures;
mod follow;
#[allow(dead_code)]
#[path = "../cli/harness.rs"]
mod harness;
#[allow(dead_code)]
#[path = "../cli/kills.rs"]
mod kills;
mod parts;
mod rotation;
mod state;
mod stopping;

use harness::Folder;
use std::time::Duration;

impl Folder {
    /// The numbers of the checkpoint files, in order.
    fn checkpoints(&self) -> Vec<u64> {
        let names = self.path("state").read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
        let mut numbers: Vec<u64> =
            names.filter_map(|name| name.to_str()?.strip_prefix("checkpoint-")?.parse().ok()).collect();
        numbers.sort_unstable();
        numbers
    }

    fn append(&self, name: &str, text: &str) {
        let mut file = std::fs::OpenOptions::new().append(true).create(true).open(self.path(name)).unwrap();
        std::io::Write::write_all(&mut file, text.as_bytes()).unwrap();
    }

    /// Waits until a file holds just this.
    #[track_caller]
    fn comes_to_hold(&self, name: &str, text: &str) {
        let read = || std::fs::read_to_string(self.path(name)).unwrap_or_default();
        eventually(|| read().len() >= text.len());
        assert_eq!(read(), text);
    }
}

/// The limit only keeps a failure from hanging.
#[track_caller]
fn eventually(mut holds: impl FnMut() -> bool) {
    let held = (0..120_000).any(|_| {
        std::thread::sleep(Duration::from_millis(1));
        holds()
    });
    assert!(held, "it never came to pass");
}
