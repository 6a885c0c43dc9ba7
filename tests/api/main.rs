//! The library as a Rust program sees it.

#[cfg(feature = "arrow")]
mod batches;
// Cargo has then fetched every crate that the test asks about.
#[cfg(all(feature = "cli", feature = "mongodb", feature = "mqtt", feature = "postgres"))]
mod dependencies;
mod errors;
mod flags;
#[cfg(feature = "cluster")]
#[path = "../cli/hosts.rs"]
mod hosts;
#[cfg(feature = "arrow")]
mod round_trip;
mod rows;
mod saved;
mod stores;

use docjoin::{Input, Job, JobBuilder, Rows, Sender};

fn text(name: &str, text: &str) -> Input {
    Input::reader(name, std::io::Cursor::new(text.to_string()))
}

/// Runs it to its end, and gives its lines with spaces between them.
#[track_caller]
fn written(job: Result<Job, docjoin::Error>) -> String {
    let mut rows = Vec::new();
    job.unwrap().run(&mut rows).unwrap();
    String::from_utf8(rows).unwrap().lines().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn next(rows: &mut Rows) -> String {
    String::from_utf8(rows.next().expect("another row").unwrap().into_bytes()).unwrap()
}

/// A job whose rows are whatever is sent.
fn echo() -> (Sender, Job) {
    let (sender, input) = Input::channel("pushed.ndjson");
    (sender, JobBuilder::filter(input).build().unwrap())
}

/// Fails after a minute, only so that a failure is not a hang.
#[track_caller]
fn wait_until(mut holds: impl FnMut() -> bool) {
    let mut tries = (0..12_000).inspect(|_| std::thread::sleep(std::time::Duration::from_millis(5)));
    assert!(tries.any(|_| holds()), "it never came about");
}
