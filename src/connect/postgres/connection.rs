//! One connection, whose every wait ends when the run has to stop.

use crate::connect::cancel::CHECK_INTERVAL;
use crate::error::{Error, Result};
use crate::stop::Stop;
use std::time::Duration;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

const CONNECT_TIME: Duration = Duration::from_secs(10);
/// How long saying goodbye to the server may take.
const CLOSE_TIME: Duration = Duration::from_millis(10);

/// The client is dropped first, which tells the socket's task to end.
pub struct Connection {
    pub client: Client,
    socket: Socket,
    stop: Stop,
}

/// The task that reads and writes the socket. It runs only while the connection is waited on.
struct Socket {
    runtime: Runtime,
    task: JoinHandle<Result<(), tokio_postgres::Error>>,
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = self.runtime.block_on(async { timeout(CLOSE_TIME, &mut self.task).await });
    }
}

pub fn failed(error: tokio_postgres::Error) -> Error {
    Error::new(match (error.as_db_error(), std::error::Error::source(&error)) {
        (Some(said), _) => [Some(said.message()), said.detail()].into_iter().flatten().collect::<Vec<_>>().join(": "),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    })
}

/// Waits for `work` until `check` fails.
async fn polled<T>(work: impl Future<Output = T>, check: impl Fn() -> Result<()>) -> Result<T> {
    let mut work = std::pin::pin!(work);
    loop {
        check()?;
        if let Ok(outcome) = timeout(CHECK_INTERVAL, &mut work).await {
            return Ok(outcome);
        }
    }
}

impl Connection {
    pub fn open(config: &Config, tls: MakeRustlsConnect, stop: &Stop) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Error::io("cannot connect", &error))?;
        let patience = config.get_connect_timeout().copied().unwrap_or(CONNECT_TIME);
        let connected =
            runtime.block_on(polled(async { timeout(patience, config.connect(tls)).await }, || stop.check()))?;
        let (client, task) = connected.map_err(|_| format!("no answer in {}s", patience.as_secs()))?.map_err(failed)?;
        Ok(Self { client, socket: Socket { task: runtime.spawn(task), runtime }, stop: stop.clone() })
    }

    /// For work that no checkpoint needs.
    pub fn wait_unless_asked<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.socket.runtime.block_on(polled(work, || self.stop.check()))
    }

    /// Once this has failed it always does, and the server rolls back when the connection is dropped.
    pub fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.socket.runtime.block_on(polled(work, || self.stop.check_overdue()))
    }
}
