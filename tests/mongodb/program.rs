//! Runs docjoin, to its end or live.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

/// Only a test that has failed waits this long.
const DEADLINE: Duration = Duration::from_secs(180);

pub fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_done() {
        assert!(started.elapsed() < DEADLINE, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// Arguments are split at spaces.
fn command(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(std::env::var("DOCJOIN").unwrap_or(env!("CARGO_BIN_EXE_docjoin").into()));
    command.current_dir(folder).env("XDG_CACHE_HOME", folder).args(arguments.split_whitespace());
    command
}

#[derive(Debug)]
pub struct Ended {
    pub status: i32,
    pub rows: Vec<String>,
    pub said: String,
}

impl Ended {
    /// The rows of a run that succeeded.
    #[track_caller]
    pub fn rows(self) -> Vec<String> {
        assert_eq!(self.status, 0, "{}", self.said);
        self.rows
    }

    #[track_caller]
    pub fn assert_failed(&self, saying: &str) {
        assert!(self.status == 2 && self.said.contains(saying), "status {}: {}", self.status, self.said);
    }
}

pub fn run(folder: &Path, arguments: &str) -> Ended {
    let output = command(folder, arguments).output().unwrap();
    let rows = output.stdout.lines().map(Result::unwrap).collect();
    let status = output.status.code().unwrap_or_else(|| panic!("{}", output.status));
    Ended { status, rows, said: String::from_utf8(output.stderr).unwrap() }
}

pub fn write_lines(path: PathBuf, lines: impl IntoIterator<Item = impl AsRef<str>>) {
    fs::write(path, lines.into_iter().map(|line| format!("{}\n", line.as_ref())).collect::<String>()).unwrap();
}

/// `{"k":N}` for each number.
pub fn keyed(numbers: impl IntoIterator<Item = i32>) -> Vec<String> {
    numbers.into_iter().map(|number| format!(r#"{{"k":{number}}}"#)).collect()
}

/// Its rows are read only as they are asked for, so a test can hold it up.
pub struct Live {
    process: Child,
    stdin: Option<ChildStdin>,
    rows: Receiver<String>,
    log: tempfile::NamedTempFile,
}

impl Live {
    pub fn start(folder: &Path, arguments: &str) -> Self {
        let (log, (sender, rows)) = (tempfile::NamedTempFile::new().unwrap(), mpsc::sync_channel(0));
        let mut command = command(folder, arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(log.path()).unwrap());
        let mut process = command.spawn().unwrap();
        let stdout = BufReader::new(process.stdout.take().unwrap());
        std::thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|row| sender.send(row)));
        Self { stdin: process.stdin.take(), process, rows, log }
    }

    pub fn send(&mut self, lines: &[String]) {
        self.stdin.as_mut().unwrap().write_all((lines.join("\n") + "\n").as_bytes()).unwrap();
    }

    pub fn take(&self, count: usize) -> Vec<String> {
        let next = |_| self.rows.recv_timeout(DEADLINE).unwrap_or_else(|_| panic!("no row came: {}", self.said()));
        (0..count).map(next).collect()
    }

    /// The row for one key.
    pub fn ask(&mut self, key: i32) -> String {
        self.send(&keyed([key]));
        self.take(1).remove(0)
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub fn said(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    /// As its operator would, so that it takes a last checkpoint.
    #[allow(dead_code, reason = "the brokers' tests do not use it")]
    pub fn stop(mut self) {
        assert!(Command::new("kill").arg(self.id().to_string()).status().unwrap().success());
        self.process.wait().unwrap();
    }

    /// `kill -9`. Returns whether it was still running.
    #[allow(dead_code)]
    pub fn kill(mut self) -> bool {
        self.process.kill().and_then(|()| self.process.wait()).unwrap().code().is_none()
    }

    /// Closes its input, and takes the rows that are left.
    pub fn end(mut self) -> Ended {
        self.stdin = None;
        let rows = std::iter::from_fn(|| self.rows.recv_timeout(DEADLINE).ok()).collect();
        wait_until("docjoin ends", || self.process.try_wait().unwrap().is_some());
        Ended { status: self.process.wait().unwrap().code().unwrap(), rows, said: self.said() }
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}
