//! What the tests that kill jobs share. `scripts/test-kills` runs them at length.

use std::io::Write;

/// How often to do something. `DOCJOIN_SEEDS` multiplies it.
pub fn times(usual: u64) -> u64 {
    usual * std::env::var("DOCJOIN_SEEDS").map_or(1, |times| times.parse().unwrap())
}

/// Flags with which a run takes a checkpoint whenever it can, on another number of threads than the last, mostly.
pub fn flags() -> String {
    format!("--checkpoint-every 0s --threads {}", fastrand::u8(1..=4))
}

pub fn wait_a_moment(most_ms: u64) {
    std::thread::sleep(std::time::Duration::from_micros(fastrand::u64(..most_ms * 1000)));
}

/// If the kill found its job running, adds the test's name to the file that `DOCJOIN_KILLS` names.
pub fn count(was_running: bool) -> bool {
    if let Some(path) = std::env::var_os("DOCJOIN_KILLS").filter(|_| was_running) {
        let line = format!("{} {}\n", env!("CARGO_CRATE_NAME"), std::thread::current().name().unwrap_or_default());
        std::fs::File::options().append(true).create(true).open(path).unwrap().write_all(line.as_bytes()).unwrap();
    }
    was_running
}
