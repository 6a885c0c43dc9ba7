//! A MongoDB collection, through the official driver.

mod scan;
mod sink;

pub use scan::{Scan, read};
pub use sink::Sink;

use super::url::redacted;
use crate::error::{Error, Result, bail};
use crate::message::{Setting, message};
use bson::{RawDocument, RawDocumentBuf, doc};
use mongodb::error::ErrorKind;
use mongodb::options::{ClientOptions, FullDocumentType};
use mongodb::sync::{ChangeStream, Client, Collection, Database};
use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How long one attempt looks for a server, unless the address says otherwise. Attempts are repeated.
const SELECTION_TIMEOUT: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// Codes of a server that is stopping, starting or changing its primary, or has lost a cursor by doing so.
const PASSING_CODES: [i32; 18] =
    [6, 7, 43, 64, 89, 91, 133, 134, 189, 237, 262, 9001, 10107, 11600, 11602, 13435, 13436, 11601];

/// The hosts that have answered before. One of these is waited for, while any other may be a typing mistake.
static REACHED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub type Attempt<T> = mongodb::error::Result<T>;
/// Called while a server is being waited for. An error from it ends the wait.
pub type Waiting<'w> = &'w mut dyn FnMut(&str) -> Result<()>;

#[derive(Clone)]
pub struct Server {
    pub database: Database,
    pub collection: Collection<RawDocumentBuf>,
    /// The address as it may be shown.
    pub name: String,
    password: Option<String>,
    patience: Duration,
}

impl Server {
    /// Connects to `mongodb://host/db.collection?options`, and fails at once if it has never answered.
    pub fn connect(address: &str, patience: Duration) -> Result<Self> {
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
        let mut options = ClientOptions::parse(&for_driver).run().map_err(|error| {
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
        let client = Client::with_options(options).map_err(|error| format!("{name}: {}", error.kind))?;
        let database = client.database(database);
        let server = Self { collection: database.collection(collection), database, name, password, patience };
        server.reach().map(|()| server)
    }

    fn reach(&self) -> Result<()> {
        let (hosts, reached) = (self.name.split('/').nth(2).unwrap_or_default(), || {
            REACHED.lock().unwrap_or_else(PoisonError::into_inner)
        });
        let ping = || self.database.run_command(doc! { "ping": 1 }).run();
        match ping() {
            Ok(_) => drop(reached().insert(hosts.into())),
            Err(error) if is_passing(&error) && reached().contains(hosts) => drop(self.persist(&mut |_| Ok(()), ping)?),
            Err(error) => return Err(self.failure(&error)),
        }
        Ok(())
    }

    /// A missing collection reads as an empty one, which would make every lookup a miss.
    pub fn check_exists(&self) -> Result<()> {
        let list = || if_allowed(self.database.list_collection_names().authorized_collections(true).run());
        match self.persist(&mut |_| Ok(()), list)? {
            Some(names) if !names.iter().any(|name| name == self.collection.name()) => {
                bail!(
                    "{}: there is no such collection{}",
                    self.name,
                    crate::error::suggestion(self.collection.name(), names.iter().map(String::as_str))
                )
            }
            _ => Ok(()),
        }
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

    pub fn failure(&self, error: &mongodb::error::Error) -> Error {
        Error::new(self.describe(error))
    }

    /// Repeats `attempt`, with growing pauses, while it fails as a restart would make it.
    pub fn persist<T>(&self, waiting: Waiting, mut attempt: impl FnMut() -> Attempt<T>) -> Result<T> {
        let (mut first_failure, mut pause) = (None, Duration::from_millis(50));
        loop {
            let error = match attempt() {
                Ok(done) => return Ok(done),
                Err(error) if is_passing(&error) => error,
                Err(error) => return Err(self.failure(&error)),
            };
            let patience = crate::document::units::duration_text(self.patience.as_micros() as i64);
            if first_failure.get_or_insert_with(Instant::now).elapsed() >= self.patience {
                return Err(
                    message!(self.describe(&error), "; gave up after {patience} (", Setting::RetryFor, ")").into()
                );
            }
            waiting(&format!("{}; trying again for up to {patience}", self.describe(&error)))?;
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    /// The collection's changes from now, or from after a token, each with the document as it then is.
    pub fn watch(
        &self,
        after: Option<mongodb::change_stream::event::ResumeToken>,
    ) -> Attempt<ChangeStream<RawDocumentBuf>> {
        let watch = self
            .collection
            .watch()
            .full_document(FullDocumentType::UpdateLookup)
            .max_await_time(Duration::from_millis(100));
        Ok(watch.resume_after(after).run()?.with_type())
    }
}

pub fn is_passing(error: &mongodb::error::Error) -> bool {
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

/// A hash of a document's `_id`; of all of it, if it has none.
pub fn identity(document: &RawDocument) -> u64 {
    let (bytes, mut at) = (document.as_bytes(), 4);
    let id = document.iter_elements().map_while(Result::ok).find_map(|element| {
        let start = at;
        at += element.key().len() + 2 + element.size();
        bytes.get(start..at).filter(|_| element.key().as_str() == "_id")
    });
    xxhash_rust::xxh3::xxh3_64(id.unwrap_or(bytes))
}
