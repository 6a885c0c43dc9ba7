//! A run leaves no thread behind, however it ends. It counts the threads of the process, so it is the only test here.

#![cfg(target_os = "linux")]

#[cfg(feature = "cluster")]
#[path = "cli/hosts.rs"]
mod hosts;

use docjoin::{ErrorKind, Input, JobBuilder};
use std::fs;
use std::io::{Write, sink};
use std::time::Duration;

fn thread_names() -> Vec<String> {
    let name = |task: std::io::Result<fs::DirEntry>| fs::read_to_string(task.ok()?.path().join("comm")).ok();
    fs::read_dir("/proc/self/task").unwrap().filter_map(name).collect()
}

/// What `work` returns keeps its inputs open, so that no thread ends only because its input did.
#[track_caller]
fn leaves_no_thread<T>(work: impl FnOnce() -> T) {
    let before = thread_names();
    let _open = work();
    // The kernel lists a thread for a moment after it has been joined.
    let mut tries = (0..2000).inspect(|_| std::thread::sleep(Duration::from_millis(5)));
    assert!(tries.any(|_| thread_names() == before), "left behind: {:?}", thread_names());
}

/// Takes one row, and then stops the job by dropping the rest.
fn first_row(left: Input, right: Input) {
    let job = JobBuilder::join(left, right).on("k").threads(3).build().unwrap();
    job.rows().unwrap().next().unwrap().unwrap();
}

#[test]
fn no_run_leaves_a_thread_behind() {
    let folder = tempfile::tempdir().unwrap();
    let (file, fifo) = (folder.path().join("a.ndjson"), folder.path().join("fifo"));
    fs::write(&file, "{\"k\":1}\n").unwrap();
    assert!(std::process::Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    let plain = || Input::path(&file);

    leaves_no_thread(|| JobBuilder::enrich(plain(), plain()).on("k").build().unwrap().run(sink()).unwrap());
    leaves_no_thread(|| first_row(plain().follow(), plain()));
    leaves_no_thread(|| {
        let (sender, input) = Input::channel("pushed");
        sender.send_bytes("{\"k\":1}\n").unwrap();
        first_row(input, plain());
        sender
    });
    leaves_no_thread(|| {
        let mut writer = fs::File::options().read(true).write(true).open(&fifo).unwrap();
        writer.write_all(b"{\"k\":1}\n").unwrap();
        first_row(Input::path(&fifo), plain());
        writer
    });
    // A FIFO that never gets a writer, as a stream beside an input that fails, and as a table.
    leaves_no_thread(|| {
        let job = JobBuilder::join(Input::path(&fifo), Input::reader("bad.json", &b"{]\n"[..])).on("k").strict();
        assert_eq!(job.build().unwrap().run(sink()).unwrap_err().kind(), &ErrorKind::Rejected);
    });
    leaves_no_thread(|| {
        let rows = JobBuilder::enrich(plain(), Input::path(&fifo)).on("k").build().unwrap().rows().unwrap();
        while !thread_names().iter().any(|name| name == "read\n") {
            std::thread::yield_now();
        }
        drop(rows);
    });
    #[cfg(all(feature = "dashboard", feature = "sqlite"))]
    leaves_no_thread(|| {
        let job = JobBuilder::sql("CREATE TABLE t AS SELECT k FROM s").source("s", plain().arrival_time());
        job.warehouse(folder.path().join("store.db")).serve(0).build().unwrap().run(sink()).unwrap()
    });
    #[cfg(feature = "cluster")]
    leaves_no_thread(|| {
        let hosts = hosts::hosts(2);
        let start = |rank| JobBuilder::filter(plain().follow()).cluster(hosts.lines(), rank).build().unwrap().rows();
        let [mut first, second] = [0, 1].map(|rank| start(rank).unwrap());
        first.next().unwrap().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| drop(second));
            assert!(first.next().unwrap().is_err());
        });
    });
}
