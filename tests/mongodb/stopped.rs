//! A job that an earlier docjoin stopped while it read from a server. See `tests/fixtures/README.md`.

use crate::program::{Live, wait_until};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::{fs, io, thread};

pub struct StoppedJob(tempfile::TempDir);

impl StoppedJob {
    /// `server` is the `host:port` of the test's own server.
    pub fn new(name: &str, server: &str) -> Self {
        let job = Self(tempfile::tempdir().unwrap());
        let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name);
        assert!(Command::new("cp").arg("-R").arg(fixture.join(".")).arg(job.0.path()).status().unwrap().success());
        forward(job.lines("port").concat().parse().unwrap(), server.into());
        job
    }

    /// Of a file in the job's folder.
    pub fn lines(&self, name: &str) -> Vec<String> {
        fs::read_to_string(self.0.path().join(name)).unwrap_or_default().lines().map(String::from).collect()
    }

    pub fn expected(&self) -> Vec<String> {
        self.lines("rows.ndjson.expected")
    }

    /// The output, once it has as many rows as expected.
    pub fn resume(&self) -> Vec<String> {
        let live = Live::start(self.0.path(), &self.lines("arguments").concat());
        wait_until("the rows come", || {
            assert!(!live.said().contains("error"), "{}", live.said());
            self.lines("rows.ndjson").len() >= self.expected().len()
        });
        assert!(live.said().contains("resuming"), "{}", live.said());
        self.lines("rows.ndjson")
    }
}

/// A server's port is part of a job's identity, so the fixture's port has to lead to the test's server.
fn forward(port: u16, server: String) {
    let mut listener = None;
    wait_until(&format!("port {port} is free"), || {
        listener = TcpListener::bind(("127.0.0.1", port)).ok();
        listener.is_some()
    });
    let copy = |from: &TcpStream, to: &TcpStream| {
        let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
        thread::spawn(move || io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Both)));
    };
    thread::spawn(move || {
        for client in listener.unwrap().incoming().flatten() {
            let server = TcpStream::connect(&server).unwrap();
            copy(&client, &server);
            copy(&server, &client);
        }
    });
}
