//! A Mosquitto of a test's own, on loopback.

use crate::program::{Live, wait_until};
use std::fs::{self, File};
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};

pub struct Mosquitto {
    folder: tempfile::TempDir,
    pub port: u16,
    process: Option<Child>,
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Mosquitto {
    /// `more` goes after its first listener, which is open to all.
    pub fn new(more: &str) -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        // Started as root, it would otherwise become a user who cannot read the folder.
        let settings = format!(
            "per_listener_settings true\nuser root\npersistence true\nmax_queued_messages 0\nlog_type all\n\
             listener {port} 127.0.0.1\nallow_anonymous true\n{more}\n"
        );
        fs::write(folder.path().join("mosquitto.conf"), settings).unwrap();
        Self { folder, port, process: None }
    }

    pub fn started() -> Self {
        let mut broker = Self::new("");
        broker.start();
        broker
    }

    pub fn start(&mut self) {
        let log = File::options().create(true).append(true).open(self.folder().join("log")).unwrap();
        let mut command = Command::new("mosquitto");
        command.current_dir(self.folder()).args(["-c", "mosquitto.conf"]).stderr(log);
        let process = self.process.insert(command.spawn().expect("mosquitto is on PATH"));
        wait_until("Mosquitto listens", || {
            assert!(process.try_wait().unwrap().is_none(), "Mosquitto has ended");
            TcpStream::connect(("127.0.0.1", self.port)).is_ok()
        });
    }

    /// It saves its sessions.
    pub fn stop(&mut self) {
        let mut process = self.process.take().unwrap();
        self.tool(&format!("kill {}", process.id()));
        process.wait().unwrap();
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn tool(&self, command: &str) {
        let mut words = command.split_whitespace();
        let output = Command::new(words.next().unwrap()).args(words).current_dir(self.folder()).output().unwrap();
        assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
    }

    pub fn url(&self, topic: &str) -> String {
        format!("mqtt://127.0.0.1:{}/{topic}", self.port)
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Runs one of Mosquitto's own clients against it.
    pub fn client(&self, command: &str) {
        self.tool(&format!("{command} -h 127.0.0.1 -p {}", self.port));
    }

    pub fn retain(&self, topic: &str, word: &str) {
        self.client(&format!("mosquitto_pub -q 1 -r -t {topic} -m {word}"));
    }

    /// Its client id.
    pub fn first_subscriber(&self) -> String {
        let log = fs::read_to_string(self.folder().join("log")).unwrap();
        log.split_once("Received SUBSCRIBE from ").unwrap().1.lines().next().unwrap().into()
    }

    pub fn logged(&self, words: &str) -> usize {
        fs::read_to_string(self.folder().join("log")).unwrap().matches(words).count()
    }

    /// Starts docjoin, and waits for its subscriptions.
    pub fn subscribe(&self, subscriptions: usize, arguments: &str) -> Live {
        let (before, live) = (self.logged("Sending SUBACK"), Live::start(self.folder(), arguments));
        wait_until("docjoin subscribes", || {
            assert!(!live.said().contains("error"), "{}", live.said());
            self.logged("Sending SUBACK") >= before + subscriptions
        });
        live
    }

    pub fn publish(&self, topic: &str, bytes: &[u8]) {
        self.send(topic, if bytes.is_empty() { "-n" } else { "-s" }, bytes);
    }

    pub fn publish_each(&self, topic: &str, lines: &[String]) {
        self.send(topic, "-l", (lines.join("\n") + "\n").as_bytes());
    }

    fn send(&self, topic: &str, how: &str, bytes: &[u8]) {
        let mut command = Command::new("mosquitto_pub");
        command.args(["-h", "127.0.0.1", "-p", &self.port.to_string(), "-q", "1", "-t", topic, how]);
        let mut process = command.stdin(Stdio::piped()).spawn().unwrap();
        process.stdin.take().unwrap().write_all(bytes).unwrap();
        assert!(process.wait().unwrap().success());
    }
}

impl Drop for Mosquitto {
    fn drop(&mut self) {
        self.process.iter_mut().for_each(|process| drop(process.kill().and_then(|()| process.wait())));
    }
}
