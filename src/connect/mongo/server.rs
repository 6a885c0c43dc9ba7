//! Connects to a server, and waits for its answers: through restarts, but never past the end of the run.

use crate::connect::Cancellation;
use crate::connect::cancel::CHECK_INTERVAL;
use crate::connect::url::redacted;
use crate::error::{Error, Result, bail};
use crate::message::{Setting, message};
use bson::{Document, RawDocumentBuf, doc};
use mongodb::error::ErrorKind;
use mongodb::options::ClientOptions;
use mongodb::{Client, Collection, Database};
use std::collections::BTreeSet;
use std::io;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Duration;
use tokio::runtime::{Builder, Runtime};

/// How long one attempt looks for a server, unless the address says otherwise. Attempts are repeated.
const SELECTION_TIMEOUT: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// Codes of a server that is stopping, starting or changing its primary, and of a query that has lost its cursor or
/// its collection.
pub(super) const PASSING_CODES: [i32; 20] =
    [6, 7, 43, 64, 89, 91, 133, 134, 175, 189, 234, 237, 262, 9001, 10107, 11600, 11601, 11602, 13435, 13436];

/// The hosts that have answered before. One of these is waited for, while any other may be a typing mistake.
static REACHED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Runs the driver. Its blocking interface is not used, since a call to that cannot be given up.
static RUNTIME: LazyLock<io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(2).thread_name("mongodb").enable_all().build());

pub type Attempt<T> = mongodb::error::Result<T>;

#[derive(Clone)]
pub struct Server {
    pub database: Database,
    pub collection: Collection<RawDocumentBuf>,
    /// The address as it may be shown.
    pub name: String,
    /// Whether it is the router of a sharded cluster.
    pub(super) is_sharded: bool,
    /// Whether it is neither that nor a member of a replica set.
    pub(super) is_standalone: bool,
    password: Option<String>,
    patience: Duration,
    cancellation: Cancellation,
}

fn runtime() -> Result<&'static Runtime> {
    RUNTIME.as_ref().map_err(|error| Error::io("cannot start a thread", error))
}

fn wait<T>(cancellation: &Cancellation, work: impl IntoFuture<Output = T>) -> Result<T> {
    runtime()?.block_on(async {
        let mut work = Box::pin(work.into_future());
        loop {
            match tokio::time::timeout(CHECK_INTERVAL, &mut work).await {
                Ok(done) => return Ok(done),
                Err(_) => cancellation.check()?,
            }
        }
    })
}

impl Server {
    /// Connects to `mongodb://host/db.collection?options`, and fails at once if it has never answered.
    pub fn connect(address: &str, patience: Duration, cancellation: Cancellation) -> Result<Self> {
        let name = redacted(address);
        let namespace = name.splitn(4, '/').nth(3).unwrap_or_default();
        let Some((database, collection)) =
            namespace.split_once('.').filter(|parts| !parts.0.is_empty() && !parts.1.is_empty())
        else {
            bail!("{name}: name the collection, as in mongodb://host/database.collection")
        };
        let tail = format!("/{namespace}");
        let at = address.rfind(&format!("{tail}?")).or(address.rfind(&tail)).unwrap_or(0);
        let for_driver = format!("{}/{database}{}", &address[..at], &address[(at + tail.len()).min(address.len())..]);
        let mut options = wait(&cancellation, ClientOptions::parse(&for_driver))?.map_err(|error| {
            // The driver quotes what it cannot parse, which may be part of a password.
            let is_safe = !address.contains('@') && !address.to_ascii_lowercase().contains("password");
            let cause = match *error.kind {
                ErrorKind::InvalidArgument { .. } if !is_safe => {
                    "check its options, and write @ : / ? % in a password as %40 %3A %2F %3F %25".into()
                }
                ref other => other.to_string(),
            };
            format!("{name}: the address cannot be used: {cause}")
        })?;
        options.server_selection_timeout.get_or_insert(SELECTION_TIMEOUT);
        options.app_name.get_or_insert("docjoin".into());
        let password = options
            .credential
            .as_ref()
            .and_then(|credential| credential.password.clone())
            .filter(|password| !password.is_empty());
        let client = wait(&cancellation, async { Client::with_options(options) })?;
        let database = client.map_err(|error| format!("{name}: {}", error.kind))?.database(database);
        let collection = database.collection(collection);
        let (is_sharded, is_standalone) = (false, false);
        let server = Self { database, collection, name, is_sharded, is_standalone, password, patience, cancellation };
        let hello = server.reach()?;
        let is_sharded = hello.get_str("msg").is_ok_and(|role| role == "isdbgrid");
        let is_standalone = !is_sharded && !hello.contains_key("setName") && !hello.contains_key("isreplicaset");
        Ok(Self { is_sharded, is_standalone, ..server })
    }

    /// What the server says of itself.
    pub(super) async fn hello(&self) -> Attempt<Document> {
        self.database.run_command(doc! { "hello": 1 }).await
    }

    fn reach(&self) -> Result<Document> {
        let hosts = self.name.split('/').nth(2).unwrap_or_default();
        let reached = || REACHED.lock().unwrap_or_else(PoisonError::into_inner);
        let hello = match self.wait(self.hello())? {
            Err(error) if is_passing(&error) && reached().contains(hosts) => self.persist(async || self.hello().await),
            answer => answer.map_err(|error| self.failure(&error)),
        };
        hello.inspect(|_| _ = reached().insert(hosts.into()))
    }

    fn describe(&self, error: &mongodb::error::Error) -> String {
        let cause = match &*error.kind {
            ErrorKind::ServerSelection { message, .. } => {
                let last = message.split("Error: Kind: ").nth(1).and_then(|rest| rest.split(", labels").next());
                format!("no server can be reached{}", last.map(|last| format!(" ({last})")).unwrap_or_default())
            }
            ErrorKind::Authentication { .. } => {
                "authentication failed; check the user, the password and ?authSource=".into()
            }
            ErrorKind::Command(failed) => failed.message.clone(),
            other => other.to_string(),
        };
        format!(
            "{}: {}",
            self.name,
            self.password.as_ref().map_or(cause.clone(), |password| cause.replace(password, "…"))
        )
    }

    fn failure(&self, error: &mongodb::error::Error) -> Error {
        error
            .get_custom::<Error>()
            .map_or_else(|| Error::new(self.describe(error)), |own| own.clone().about(&self.name))
    }

    /// Blocks until `work` is done, or fails once the run no longer wants it.
    pub fn wait<T>(&self, work: impl IntoFuture<Output = T>) -> Result<T> {
        wait(&self.cancellation, work)
    }

    /// Does `work` in the background, until it is aborted.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> Result<tokio::task::AbortHandle> {
        Ok(runtime()?.spawn(work).abort_handle())
    }

    /// Repeats `attempt`, with growing pauses, while it fails as a restart would make it.
    pub fn persist<T>(&self, attempt: impl AsyncFnMut() -> Attempt<T>) -> Result<T> {
        self.persist_aloud(&mut |_| Ok(()), attempt)
    }

    /// [`Self::persist`], telling `waiting` of each failure. An error from that ends the wait.
    pub fn persist_aloud<T>(
        &self,
        waiting: &mut dyn FnMut(&str) -> Result<()>,
        mut attempt: impl AsyncFnMut() -> Attempt<T>,
    ) -> Result<T> {
        let (mut absence, mut pause) = (None, Duration::from_millis(50));
        loop {
            let error = match self.wait(attempt())? {
                Ok(done) => return Ok(done),
                Err(error) if is_passing(&error) => error,
                Err(error) => return Err(self.failure(&error)),
            };
            let patience = crate::document::units::duration_text(self.patience.as_micros() as i64);
            let begin = || crate::connect::Absence::begin(&self.name, &self.describe(&error));
            if absence.get_or_insert_with(begin).since.elapsed() >= self.patience {
                return Err(
                    message!(self.describe(&error), "; gave up after {patience} (", Setting::RetryFor, ")").into()
                );
            }
            waiting(&format!("{}; trying again for up to {patience}", self.describe(&error)))?;
            self.wait(async { tokio::time::sleep(pause).await })?;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }
}

/// The server's own number for a failure.
pub(super) fn code_of(error: &mongodb::error::Error) -> Option<i32> {
    if let ErrorKind::Command(failed) = &*error.kind { Some(failed.code) } else { None }
}

/// Ends an attempt with an error of docjoin's own, which is not tried again.
pub(super) fn lasting(error: Error) -> mongodb::error::Error {
    mongodb::error::Error::custom(error)
}

/// Ends an attempt so that it is tried again.
pub(super) fn passing(why: &str) -> mongodb::error::Error {
    io::Error::other(why).into()
}

fn is_passing(error: &mongodb::error::Error) -> bool {
    match &*error.kind {
        ErrorKind::Io(_)
        | ErrorKind::ServerSelection { .. }
        | ErrorKind::ConnectionPoolCleared { .. }
        | ErrorKind::DnsResolve { .. } => true,
        ErrorKind::Command(failed) => PASSING_CODES.contains(&failed.code),
        _ => false,
    }
}

/// `None` where the server will not do this: for a view, say, or for this user.
pub fn if_allowed<T>(attempt: Attempt<T>) -> Attempt<Option<T>> {
    match attempt {
        Err(error) if !is_passing(&error) => Ok(None),
        other => other.map(Some),
    }
}
