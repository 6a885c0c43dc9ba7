//! A warehouse of a test's own, and a client that reads it as a user would.

use crate::harness::{Folder, Outcome};
use rusqlite::types::Value;
use std::cell::RefCell;
use std::net::TcpListener;
use std::process::Command;
use std::time::{Duration, Instant};

pub const PASSWORD: &str = "hunter2";

pub enum Server {
    Sqlite,
    Postgres { home: tempfile::TempDir, port: u16 },
}

/// PostgreSQL refuses to run as root.
pub fn as_owner(home: &tempfile::TempDir, script: &str) -> std::process::Output {
    let wrapper = r#"if [ "$(id -u)" = 0 ]; then chown nobody . && exec setpriv --reuid nobody --clear-groups --regid "$(id -g nobody)" sh -c "$0"; fi; exec sh -c "$0""#;
    Command::new("sh").args(["-c", wrapper, script]).current_dir(home).output().unwrap()
}

impl Server {
    pub fn postgres() -> Self {
        let mut ports = std::iter::repeat_with(|| fastrand::u16(20_000..32_000));
        let port = ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap();
        let home = tempfile::tempdir().unwrap();
        let script = format!(
            "echo {PASSWORD} > password && initdb -D data -U tester -A password --pwfile password -E UTF8 --no-locale --no-sync && \
             pg_ctl -D data -l log -w -o '-p {port} -h 127.0.0.1 -k \"\" -F -c wal_level=logical -c wal_retrieve_retry_interval=10 -c log_connections=on' start"
        );
        let output = as_owner(&home, &script);
        assert!(output.status.success(), "see scripts/test-servers: {}", String::from_utf8_lossy(&output.stderr));
        Self::Postgres { home, port }
    }

    /// An empty one, and a folder with these files.
    pub fn store(&self, files: &[(&str, &str)]) -> Store {
        let folder = Folder::with(files);
        let Self::Postgres { port, .. } = self else {
            let client = Client::Sqlite(rusqlite::Connection::open(folder.path("w.db")).unwrap()).into();
            let store = Store { folder, location: "w.db".into(), client };
            store.rows("PRAGMA journal_mode = WAL");
            return store;
        };
        let schema = format!("s{}", fastrand::u64(..));
        let location =
            format!("postgres://tester:{PASSWORD}@127.0.0.1:{port}/postgres?options=-csearch_path%3D{schema}");
        let mut client = postgres::Client::connect(&location, postgres::NoTls).unwrap();
        client.batch_execute(&format!("CREATE SCHEMA {schema}; SET TIME ZONE 'UTC'")).unwrap();
        Store { folder, location, client: Client::Postgres(Box::new(client)).into() }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Self::Postgres { home, .. } = self {
            as_owner(home, "pg_ctl -D data -m immediate -w stop");
        }
    }
}

enum Client {
    Sqlite(rusqlite::Connection),
    Postgres(Box<postgres::Client>),
}

pub struct Store {
    client: RefCell<Client>,
    pub folder: Folder,
    pub location: String,
}

impl Store {
    pub fn arguments(&self) -> String {
        format!("run job.sql --warehouse '{}'", self.location)
    }

    pub fn run(&self, script: &str) -> Outcome {
        std::fs::write(self.folder.path("job.sql"), script).unwrap();
        let outcome = self.folder.run(&format!("docjoin {}", self.arguments()));
        assert!(!outcome.stderr.contains(PASSWORD), "{}", outcome.stderr);
        outcome
    }

    /// Sorted, each with `|` between its cells.
    pub fn try_rows(&self, sql: &str) -> Result<Vec<String>, String> {
        let text = |value: Value| match value {
            Value::Integer(integer) => integer.to_string(),
            Value::Real(real) => real.to_string(),
            Value::Text(text) => text,
            _ => "null".into(),
        };
        let rows: Vec<Vec<String>> = match &mut *self.client.borrow_mut() {
            Client::Sqlite(client) => {
                let mut statement = client.prepare(sql).map_err(|error| error.to_string())?;
                let width = statement.column_count();
                let rows = statement.query_map([], |row| (0..width).map(|at| row.get(at).map(text)).collect());
                rows.and_then(Iterator::collect).map_err(|error| error.to_string())?
            }
            Client::Postgres(client) => {
                let messages = client.simple_query(sql).map_err(|error| format!("{error:?}"))?;
                let cells = |message| match message {
                    postgres::SimpleQueryMessage::Row(row) => Some(
                        (0..row.len()).map(|at| row.get(at).unwrap_or("null").trim_end_matches("+00").into()).collect(),
                    ),
                    _ => None,
                };
                messages.into_iter().filter_map(cells).collect()
            }
        };
        let mut rows: Vec<String> = rows.into_iter().map(|row| row.join("|")).collect();
        rows.sort();
        Ok(rows)
    }

    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<String> {
        self.try_rows(sql).expect(sql)
    }

    /// The limit only keeps a failure from hanging.
    #[track_caller]
    pub fn awaits(&self, sql: &str, row: &str) {
        let started = Instant::now();
        while self.try_rows(sql) != Ok(vec![row.into()]) {
            assert!(started.elapsed() < Duration::from_secs(60), "{sql} gives {:?}, not {row}", self.try_rows(sql));
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    pub fn append(&self, name: &str, lines: &str) {
        let mut file = std::fs::OpenOptions::new().append(true).open(self.folder.path(name)).unwrap();
        std::io::Write::write_all(&mut file, lines.as_bytes()).unwrap();
    }
}
