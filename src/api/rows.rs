//! A job's rows, one by one.

use super::delivery::Background;
use super::handle::Handle;
use crate::error::{Error, ErrorKind, Result};
use crate::format::Format;
use crate::render::messages;
use serde::de::DeserializeOwned;
use std::collections::VecDeque;

/// The rows of a running job, from [`Job::rows`](crate::Job::rows).
///
/// `next` waits until a row is final. If the job fails or is stopped, the last item is the error. The job runs only a
/// few buffers ahead, so a slow reader slows it. Dropping the iterator stops the job and waits for its threads. That
/// is like a crash for a job with checkpoints, which goes on from its last one; to have a new one taken, call
/// [`Handle::stop`] and read on to the end.
///
/// ```
/// use docjoin::{Input, JobBuilder};
///
/// #[derive(serde::Deserialize)]
/// struct Visitor {
///     name: String,
///     age: u32,
/// }
///
/// let visitors = Input::reader("visitors.ndjson", &br#"{"Name":"Ann","Profile":{"Age":34}}"#[..]);
/// let job = JobBuilder::filter(visitors).select("Name AS name, Profile.Age AS age").build()?;
///
/// let all = job.rows()?.deserialize().collect::<Result<Vec<Visitor>, _>>()?;
/// assert_eq!((all[0].name.as_str(), all[0].age), ("Ann", 34));
/// # Ok::<(), docjoin::Error>(())
/// ```
#[must_use = "dropping the rows stops the job"]
pub struct Rows {
    job: Background,
    format: Format,
    ready: VecDeque<Row>,
}

impl Rows {
    pub(super) fn new(job: Background, format: Format) -> Self {
        Self { job, format, ready: VecDeque::new() }
    }

    /// A handle that stops the job and reads its counts.
    pub fn handle(&self) -> Handle {
        self.job.handle.clone()
    }

    /// Each row as any type that serde can read. See [`Row::deserialize`].
    pub fn deserialize<T: DeserializeOwned>(self) -> impl Iterator<Item = Result<T>> {
        self.map(|row| row?.deserialize())
    }
}

impl Iterator for Rows {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Result<Row>> {
        while self.ready.is_empty() {
            let Some(frames) = self.job.next_bytes() else { return self.job.finish().err().map(Err) };
            self.ready.extend(messages(&frames).map(|(_, bytes)| Row { bytes: bytes.into(), format: self.format }));
        }
        self.ready.pop_front().map(Ok)
    }
}

impl std::iter::FusedIterator for Rows {}

impl std::fmt::Debug for Rows {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Rows").field("handle", &self.job.handle).finish_non_exhaustive()
    }
}

/// One row: a whole document in the job's output format.
#[derive(Clone, PartialEq, Eq)]
pub struct Row {
    bytes: Vec<u8>,
    format: Format,
}

impl Row {
    /// Its bytes, with no line ending.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The same, as a vector.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// Reads a row of JSON or BSON as any type that serde can read. A row that does not fit is an
    /// [`ErrorKind::Output`], and the job goes on.
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T> {
        let read = match self.format {
            Format::Json => serde_json::from_slice(&self.bytes).map_err(|error| error.to_string()),
            Format::Bson => bson::deserialize_from_slice(&self.bytes).map_err(|error| error.to_string()),
            _ => Err("only JSON and BSON can be; take its bytes, or choose another output format".into()),
        };
        let refuse = |why| format!("the row cannot be read as {}: {why}", std::any::type_name::<T>());
        read.map_err(|why| Error::of(ErrorKind::Output, refuse(why)))
    }

    /// Reads it as a tree of values. A number keeps only the digits that an integer or a double has.
    pub fn to_value(&self) -> Result<serde_json::Value> {
        self.deserialize()
    }
}

impl AsRef<[u8]> for Row {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl std::fmt::Debug for Row {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Row({})", self.bytes.escape_ascii())
    }
}
