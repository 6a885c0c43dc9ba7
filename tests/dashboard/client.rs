//! A served job's page, asked by hand, so that requests can be wrong. The suites of other servers use it too.

use serde_json::Value;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

/// Only keeps a failure from hanging.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// With whatever keeps its job running.
pub struct Served<Job> {
    pub job: Job,
    /// `HOST:PORT`
    pub address: String,
    /// As it is written in the address.
    pub token: String,
}

pub struct Reply {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl<Job> Served<Job> {
    /// `said` has the note that gives the address.
    pub fn at(said: &str, job: Job) -> Self {
        let url = said.split("the dashboard is at http://").nth(1).unwrap().lines().next().unwrap();
        let (address, token) = url.split_once("/?token=").unwrap();
        Self { address: address.into(), token: token.into(), job }
    }

    /// Sends `bytes`, and reads nothing.
    pub fn open(&self, bytes: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(bytes.as_bytes()).unwrap();
        stream
    }

    pub fn send(&self, request: &str) -> Reply {
        let mut text = String::new();
        self.open(request).read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Reply { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    pub fn get(&self, path: &str) -> Reply {
        self.get_exactly(&format!("{path}?token={}", self.token))
    }

    /// Adds no token.
    pub fn get_exactly(&self, path: &str) -> Reply {
        self.send(&format!("GET {path} HTTP/1.1\r\nHost: {}\r\n\r\n", self.address))
    }

    /// Asks until the body is as awaited.
    #[track_caller]
    pub fn body_when(&self, path: &str, is_awaited: impl Fn(&str) -> bool) -> String {
        let started = Instant::now();
        loop {
            let body = self.get(path).body;
            if is_awaited(&body) {
                return body;
            }
            assert!(started.elapsed() < PATIENCE, "still {body}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    #[track_caller]
    pub fn state_when(&self, is_awaited: impl Fn(&Value) -> bool) -> Value {
        let parse = |body: &str| serde_json::from_str(body).unwrap();
        parse(&self.body_when("/state/5min", |body| is_awaited(&parse(body))))
    }

    /// Asks until the metrics have this line, less its prefix.
    #[track_caller]
    pub fn awaits_metric(&self, line: &str) {
        self.body_when("/metrics", |body| body.contains(&format!("\ndocjoin_{line}\n")));
    }

    /// Takes the job through the absence of its one input's server, which `set_up(false)` begins and `set_up(true)` ends.
    #[track_caller]
    pub fn assert_shows_an_absence(&self, role: &str, mut set_up: impl FnMut(bool)) {
        let input = &self.state_when(|state| state["inputs"][0]["absence"].is_null())["inputs"][0];
        assert_eq!([&input["is_server"], &input["has_ended"]], [true, false]);
        self.awaits_metric(&format!("input_connected{{input=\"{role}\"}} 1"));
        set_up(false);
        let state = self.state_when(|state| !state["inputs"][0]["absence"].is_null());
        assert_ne!(state["inputs"][0]["absence"]["cause"].as_str().unwrap(), "");
        self.awaits_metric(&format!("input_connected{{input=\"{role}\"}} 0"));
        set_up(true);
        self.state_when(|state| state["inputs"][0]["absence"].is_null());
    }
}
