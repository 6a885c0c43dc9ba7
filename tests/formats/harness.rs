//! Runs `docjoin filter` on a file or a pipe.

use serde_json::Value;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

pub struct Outcome {
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Outcome {
    pub fn text(&self) -> &str {
        str::from_utf8(&self.stdout).expect("text")
    }

    fn messages(&self) -> std::collections::BTreeSet<&str> {
        self.stderr.lines().collect()
    }

    /// The rows, set apart by spaces.
    pub fn rows(&self) -> String {
        self.text().lines().collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn gives(&self, status: i32, rows: &str) -> &Self {
        assert_eq!((self.status, self.rows().as_str()), (status, rows), "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert!(self.stderr.contains(words), "no '{words}' in: {}", self.stderr);
        self
    }

    #[track_caller]
    pub fn stops(&self, words: &str) -> &Self {
        assert_eq!(self.status, 2, "{}", self.stderr);
        self.says(words)
    }
}

pub fn program() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_docjoin"));
    command.arg("filter");
    command
}

/// Filters one file, once.
pub fn once(name: &str, bytes: impl AsRef<[u8]>, options: &[&str]) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    in_folder(folder.path(), &[&[name], options].concat())
}

pub fn in_folder(folder: &std::path::Path, arguments: &[&str]) -> Outcome {
    let output = program().current_dir(folder).args(arguments).output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into();
    Outcome { status: output.status.code().expect("no signal"), stdout: output.stdout, stderr }
}

/// Filters one file, and checks that tiny blocks give the same.
#[track_caller]
pub fn filter(name: &str, bytes: impl AsRef<[u8]>, options: &[&str]) -> Outcome {
    let outcome = once(name, &bytes, options);
    let cut = once(name, &bytes, &[options, &["--block-size", "64"]].concat());
    assert_eq!((cut.status, &cut.stdout, cut.messages()), (outcome.status, &outcome.stdout, outcome.messages()));
    outcome
}

/// The outcome, and the lines of `--rejects`.
pub fn rejects(name: &str, bytes: impl AsRef<[u8]>, options: &[&str]) -> (Outcome, Vec<Value>) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rejects.ndjson");
    let outcome = once(name, bytes, &[options, &["--rejects", path.to_str().unwrap()]].concat());
    let lines = std::fs::read_to_string(path).unwrap();
    (outcome, lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}

/// The program with its input held open.
pub struct Live {
    pub child: Child,
    rows: mpsc::Receiver<String>,
}

impl Live {
    pub fn start(options: &[&str]) -> Self {
        let mut child =
            program().args(options).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let ((sender, rows), stdout) = (mpsc::channel(), child.stdout.take().unwrap());
        std::thread::spawn(move || {
            BufReader::new(stdout).lines().map_while(Result::ok).try_for_each(|row| sender.send(row))
        });
        Self { child, rows }
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.child.stdin.as_mut().unwrap().write_all(bytes.as_ref()).unwrap();
        self
    }

    /// The wait only keeps a failure from hanging.
    #[track_caller]
    pub fn expect(&mut self, row: &str) -> &mut Self {
        assert_eq!(self.rows.recv_timeout(Duration::from_secs(120)).as_deref(), Ok(row));
        self
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}

pub fn bson_of(documents: &[bson::Document]) -> Vec<u8> {
    documents.iter().flat_map(|document| document.to_vec().unwrap()).collect()
}
