//! Runs shell commands in a folder of their own, with `docjoin` on the PATH.

#[path = "hosts.rs"]
pub mod hosts;

use serde_json::Value;
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, fs};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// Only keeps a failure from hanging.
const PATIENCE: Duration = Duration::from_secs(60);

pub const FAIR: &str = "--left-time Title.Time --left-place Title.Location --left-dedup-key Target \
    --left-dedup-radius 25m --left-dedup-window 5s --right-time Time --right-place Current.Location \
    --match Target=Profile --near 100m --within 60s";

/// Starts with links to `samples` and `schemas`.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for name in ["samples", "schemas"] {
            std::os::unix::fs::symlink(Path::new(ROOT).join(name), folder.path(name)).unwrap();
        }
        files.iter().for_each(|(name, text)| fs::write(folder.path(name), text).unwrap());
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The JSON values in a file.
    pub fn values(&self, name: &str) -> Vec<Value> {
        serde_json::Deserializer::from_str(&self.read(name)).into_iter().map(Result::unwrap).collect()
    }

    /// What is there besides the links, hidden files too.
    pub fn listing(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut names: Vec<String> = entries.filter(|name| name != "samples" && name != "schemas").collect();
        names.sort();
        names
    }

    fn shell(&self, script: &str) -> Command {
        let program = env::var("DOCJOIN").unwrap_or(env!("CARGO_BIN_EXE_docjoin").into());
        let programs = Path::new(&program).parent().unwrap().to_owned();
        let others = env::var_os("PATH").unwrap();
        let mut command = Command::new("bash");
        command.args(["-o", "pipefail", "-c", script]).current_dir(&self.0);
        command.env("PATH", env::join_paths([programs].into_iter().chain(env::split_paths(&others))).unwrap());
        command
    }

    pub fn run(&self, script: &str) -> Outcome {
        let output = self.shell(script).stdin(Stdio::null()).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Outcome { status: output.status.code().expect("no signal"), stdout, stderr }
    }

    /// Starts `docjoin` with its standard input held open.
    pub fn start(&self, arguments: &str) -> Live {
        self.spawn(&format!("docjoin {arguments}"))
    }

    /// The same for any one command.
    pub fn spawn(&self, command: &str) -> Live {
        let mut command = self.shell(&format!("exec {command}"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (rows, messages) = (lines_of(child.stdout.take().unwrap()), lines_of(child.stderr.take().unwrap()));
        Live { child, rows, messages }
    }

    /// Starts the same job as each process of a new cluster.
    #[allow(dead_code)]
    pub fn start_cluster(&self, count: usize, arguments: &str) -> Vec<Live> {
        fs::write(self.path("hosts"), hosts::hosts(count)).unwrap();
        (0..count).map(|rank| self.start(&format!("{arguments} --cluster hosts --rank {rank}"))).collect()
    }

    #[allow(dead_code)]
    pub fn run_cluster(&self, count: usize, arguments: &str) -> Vec<Outcome> {
        self.start_cluster(count, arguments).iter_mut().map(Live::outcome).collect()
    }

    /// Adds the counts of a `--stats` file to `sums`.
    #[allow(dead_code)]
    pub fn add_counts(&self, name: &str, sums: &mut BTreeMap<String, u64>) {
        let stats = self.values(name).remove(0);
        *sums.entry("rows".into()).or_default() += stats["rows"].as_u64().unwrap();
        for (input, counts) in stats.as_object().unwrap() {
            for (fate, count) in counts.as_object().into_iter().flatten().filter(|count| count.0 != "unreadable") {
                *sums.entry(format!("{input} {fate}")).or_default() += count.as_u64().unwrap();
            }
        }
    }

    /// Makes a named pipe, and holds it open. Opening both ends does not wait for another process.
    pub fn fifo(&self, name: &str) -> fs::File {
        self.run(&format!("mkfifo {name}")).gives(0, "");
        fs::OpenOptions::new().read(true).write(true).open(self.path(name)).unwrap()
    }
}

pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// `rows` are set apart by spaces.
    #[track_caller]
    pub fn gives(&self, status: i32, rows: &str) -> &Self {
        let actual = self.stdout.lines().collect::<Vec<_>>().join(" ");
        assert_eq!((self.status, actual.as_str()), (status, rows), "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert!(self.stderr.contains(words), "no '{words}' in: {}", self.stderr);
        self
    }

    #[track_caller]
    pub fn says_nothing(&self) {
        assert_eq!(self.stderr, "");
    }
}

pub fn lines_of(source: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        BufReader::new(source).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    lines
}

#[track_caller]
pub fn next(lines: &Receiver<String>) -> String {
    lines.recv_timeout(PATIENCE).expect("another line")
}

pub struct Live {
    child: Child,
    rows: Receiver<String>,
    messages: Receiver<String>,
}

impl Live {
    pub fn send(&mut self, line: &str) -> &mut Self {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
        self
    }

    #[track_caller]
    pub fn writes(&mut self, row: &str) -> &mut Self {
        assert_eq!(next(&self.rows), row);
        self
    }

    #[allow(dead_code)]
    #[track_caller]
    pub fn row(&mut self) -> String {
        next(&self.rows)
    }

    /// Waits for a message with these words.
    #[track_caller]
    pub fn says(&mut self, words: &str) -> String {
        loop {
            let message = next(&self.messages);
            if message.contains(words) {
                return message;
            }
        }
    }

    pub fn signal(&mut self, name: &str) -> &mut Self {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("bash").args(["-c", &kill]).status().unwrap().success());
        self
    }

    #[allow(dead_code)]
    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// `kill -9`. Returns whether it was still running.
    #[allow(dead_code)]
    pub fn kill(&mut self) -> bool {
        self.child.kill().and_then(|()| self.child.wait()).unwrap().code().is_none()
    }

    pub fn close(&mut self) -> &mut Self {
        self.child.stdin = None;
        self
    }

    /// Waits for the end, and gives what has not been taken yet.
    pub fn outcome(&mut self) -> Outcome {
        let rest = |lines: &Receiver<String>| {
            let rest: String =
                std::iter::from_fn(|| lines.recv_timeout(PATIENCE).ok()).map(|line| line + "\n").collect();
            assert_eq!(lines.try_recv(), Err(mpsc::TryRecvError::Disconnected), "it is still running");
            rest
        };
        let (stdout, stderr) = (rest(&self.rows), rest(&self.messages));
        Outcome { status: self.child.wait().unwrap().code().expect("no signal"), stdout, stderr }
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Panics unless `value` fits `schemas/NAME.schema.json`.
#[track_caller]
pub fn assert_fits(name: &str, value: &Value) {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    let schema = compiler.compile(&format!("{ROOT}/schemas/{name}.schema.json"), &mut schemas).unwrap();
    schemas.validate(value, schema).unwrap_or_else(|error| panic!("{value}: {error:#}"));
}
