//! The files, pipes, readers and addresses that an input is read from.

use super::answer::Answer;
use super::channel::{Sender, channel};
use super::columnar::partitions::is_partition;
use super::table::{self, Table};
use super::{Body, broker, url};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::message::{Setting, message};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Where a job reads documents from.
#[derive(Debug, Clone)]
pub struct Input(pub(super) Vec<Location>);

/// The size assumed for a collection, a table or an answer: larger than any file, so that a join stores the other side.
pub const UNKNOWN_BYTES: u64 = 1 << 56;

/// Data that has ended, and that can be read again and again, as a file can.
struct Memory {
    size_bytes: u64,
    open: Box<dyn Fn() -> Body + Send + Sync>,
}

/// A reader that clones of a location share. It can be taken once, unless its data is in memory.
#[derive(Default)]
pub struct SharedReader {
    reader: Mutex<Option<Body>>,
    #[cfg(feature = "arrow")]
    pub(super) schema: Option<arrow_schema::SchemaRef>,
    /// It is a channel's, and so never waits for long.
    is_channel: bool,
    /// Its bytes are packed rows.
    pub(super) is_packed: bool,
    memory: Option<Memory>,
}

impl SharedReader {
    fn lock(&self) -> MutexGuard<'_, Option<Body>> {
        self.reader.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn take(&self) -> Option<Body> {
        self.memory.as_ref().map(|memory| (memory.open)()).or_else(|| self.lock().take())
    }
}

#[derive(Clone)]
pub enum Location {
    Stdin,
    Path(PathBuf),
    Reader(String, Arc<SharedReader>),
    /// A file, folder or glob under `--follow`.
    Followed(PathBuf),
    /// A collection. With `follows`, its inserts and updates come after its documents.
    MongoDb {
        address: String,
        follows: bool,
    },
    Broker(Arc<broker::Address>),
    /// With `polls`, it is fetched again and again. A polled table is loaded from an `answer` that is at hand.
    Http {
        address: String,
        polls: bool,
        answer: Option<Arc<Answer>>,
    },
    /// A table or view of SQLite or PostgreSQL.
    Table(Arc<Table>),
    /// Documents that the job itself holds.
    Constant {
        name: String,
        text: String,
    },
}

impl std::fmt::Debug for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name())
    }
}

impl Location {
    pub fn name(&self) -> String {
        match self {
            Self::Stdin => "stdin".into(),
            Self::Path(path) | Self::Followed(path) => url::redacted(&path.to_string_lossy()),
            Self::MongoDb { address, .. } | Self::Http { address, .. } => url::redacted(address),
            Self::Broker(address) => address.name.clone(),
            Self::Table(table) => table.shown.clone(),
            Self::Reader(name, _) | Self::Constant { name, .. } => name.clone(),
        }
    }

    /// `None` unless it is a regular file that is not followed.
    pub fn metadata(&self) -> Option<std::fs::Metadata> {
        let metadata = match self {
            Self::Stdin => stdin_file().and_then(|file| file.metadata()),
            Self::Path(path) => path.metadata(),
            _ => return None,
        };
        metadata.ok().filter(std::fs::Metadata::is_file)
    }

    /// `None` for anything live.
    pub fn size_bytes(&self) -> Option<u64> {
        match self {
            Self::MongoDb { follows: false, .. } | Self::Http { polls: false, .. } | Self::Table(_) => {
                Some(UNKNOWN_BYTES)
            }
            Self::Constant { text, .. } => Some(text.len() as u64),
            Self::Reader(_, shared) => shared.memory.as_ref().map(|memory| memory.size_bytes),
            _ => self.metadata().map(|metadata| metadata.len()),
        }
    }

    pub fn is_in_memory(&self) -> bool {
        matches!(self, Self::Reader(_, shared) if shared.memory.is_some())
    }

    /// Whether a look at its start costs little, and takes nothing from the run.
    pub fn is_at_hand(&self) -> bool {
        self.is_in_memory() || self.metadata().is_some()
    }

    pub fn is_polled(&self) -> bool {
        matches!(self, Self::Http { polls: true, .. })
    }

    /// What tells the answer that is at hand from any other.
    pub fn answer_version(&self) -> Option<String> {
        let Self::Http { answer: Some(answer), .. } = self else { return None };
        Some(format!("{:016x}\n", answer.hash))
    }

    pub fn broker(&self) -> Option<&broker::Address> {
        if let Self::Broker(address) = self { Some(address) } else { None }
    }

    /// Whether a read of it may wait for ever, although its run is over.
    pub fn may_block(&self) -> bool {
        match self {
            Self::Reader(_, shared) => !shared.is_channel && !self.is_in_memory(),
            _ => self.is_pipe() && !super::pipe::IS_CANCELLABLE,
        }
    }

    /// Whether it is a reader that has been taken, or of which only the name was saved.
    pub fn is_spent(&self) -> bool {
        matches!(self, Self::Reader(_, shared) if shared.lock().is_none()) && !self.is_in_memory()
    }

    /// Whether its bytes can be read only once.
    pub fn is_pipe(&self) -> bool {
        matches!(self, Self::Stdin | Self::Path(_) | Self::Reader(..)) && !self.is_at_hand()
    }
}

impl Input {
    /// A file, a pipe, a folder, a glob or an address; `-` is standard input.
    pub fn path(path: impl Into<PathBuf>) -> Self {
        Self::paths([path.into()])
    }

    /// Any reader, taken as a live stream. `name` stands in messages, and its extension may give the format.
    pub fn reader(name: impl Into<String>, reader: impl Read + Send + 'static) -> Self {
        Self::shared(name.into(), Box::new(reader), false)
    }

    /// Text that is read as a file of that name would be.
    pub fn constant(name: &str, text: &str) -> Self {
        Self(vec![Location::Constant { name: name.into(), text: text.into() }])
    }

    pub fn channel(name: impl Into<String>) -> (Sender, Self) {
        let (sender, reader) = channel();
        (sender, Self::shared(name.into(), Box::new(reader), true))
    }

    fn shared(name: String, reader: Box<dyn Read + Send>, is_channel: bool) -> Self {
        let shared = SharedReader { reader: Mutex::new(Some(Body::Stream(reader))), is_channel, ..Default::default() };
        Self(vec![Location::Reader(name, Arc::new(shared))])
    }

    #[cfg(feature = "arrow")]
    pub fn batches(name: String, batches: Box<dyn arrow_array::RecordBatchReader + Send>) -> Self {
        let (schema, part) =
            (Some(batches.schema()), Arc::new(super::Part::new(name.clone(), crate::format::Format::Arrow)));
        let reader = Mutex::new(Some(Body::Columnar(super::columnar::Columnar::of_batches(&part, batches))));
        Self(vec![Location::Reader(name, Arc::new(SharedReader { reader, schema, ..Default::default() }))])
    }

    /// Has further sends fail, where nothing has begun to read them.
    pub fn close_channels(&self) {
        for location in &self.0 {
            if let Location::Reader(_, shared) = location
                && shared.is_channel
            {
                shared.take();
            }
        }
    }

    /// As they were named, before folders, globs and addresses are looked into.
    pub fn locations(&self) -> impl Iterator<Item = &Location> {
        self.0.iter()
    }

    pub fn named_paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().filter_map(|location| if let Location::Path(path) = location { Some(&**path) } else { None })
    }

    pub fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        self.0.iter_mut().filter_map(|location| if let Location::Path(path) = location { Some(path) } else { None })
    }

    pub(crate) fn paths(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let locate = |path: PathBuf| {
            if path == Path::new("-") || path == Path::new("/dev/stdin") {
                Location::Stdin
            } else {
                Location::Path(path.to_str().map_or(&*path, |text| Path::new(table::without_scheme(text))).into())
            }
        };
        Self(paths.into_iter().map(locate).collect())
    }

    pub(crate) fn name(&self) -> String {
        match &self.0[..] {
            [first, _, _, ..] => format!("{} and {} more", first.name(), self.0.len() - 1),
            few => few.iter().map(Location::name).collect::<Vec<_>>().join(" and "),
        }
    }

    pub(crate) fn is_stdin(&self) -> bool {
        matches!(self.0[..], [Location::Stdin])
    }

    /// Each file in order, with folders and globs expanded unless it `follows` them.
    pub(crate) fn expand(&self, follows: bool) -> Result<Vec<Location>> {
        self.try_expand(follows).map_err(|error| error.or_kind(ErrorKind::Input))
    }

    fn try_expand(&self, follows: bool) -> Result<Vec<Location>> {
        if follows && self.0.len() > 1 {
            let why = "reads one file, folder or collection; for several files, give their folder or a glob in quotes";
            return Err(Error::invalid(Setting::Follow, message!(Setting::Follow, " {why}")));
        }
        let is_followed = |path: &Path| {
            follows
                && !path.to_string_lossy().contains("://")
                && !path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
        };
        let mut all = Vec::new();
        for location in &self.0 {
            match location {
                Location::Path(path) if let Some(address) = path.to_str().filter(|text| url::is_mongodb(text)) => {
                    all.push(Location::MongoDb { address: address.into(), follows })
                }
                Location::Path(path) if let Some(address) = path.to_str().filter(|text| url::is_http(text)) => {
                    all.push(Location::Http { address: address.into(), polls: false, answer: None })
                }
                Location::Path(path) if let Some(address) = broker::Address::parse(&path.to_string_lossy())? => {
                    if self.0.len() > 1 {
                        bail!(
                            "{} is an input by itself; to merge it with others, use UNION ALL in `docjoin run`",
                            address.name
                        );
                    }
                    all.push(Location::Broker(Arc::new(address)))
                }
                Location::Path(path) if let Some(table) = Table::parse(path)? => {
                    let name = &table.shown;
                    if self.0.len() > 1 {
                        bail!("{name} is an input by itself; to merge it with others, use UNION ALL in `docjoin run`");
                    } else if follows {
                        let why = format!(
                            " cannot tell when {name} changes; as the table of a stream, it is loaded anew by "
                        );
                        return Err(Error::invalid(Setting::Follow, message!(Setting::Follow, why, Setting::Refresh)));
                    }
                    all.push(Location::Table(Arc::new(table)))
                }
                Location::Path(path) if is_followed(path) => all.push(Location::Followed(path.clone())),
                Location::Path(path) => all.extend(expand(path)?.into_iter().map(Location::Path)),
                Location::Stdin if follows && !location.is_pipe() => {
                    let why = "needs the file's name, and not its content on standard input";
                    return Err(Error::invalid(Setting::Follow, message!(Setting::Follow, " {why}")));
                }
                other => all.push(other.clone()),
            }
        }
        Ok(all)
    }
}

/// What the Python package hands over. With `is_packed`, the bytes are packed rows.
#[cfg(feature = "python")]
impl Input {
    /// A read of `reader` must not wait for long.
    pub fn fed(name: String, reader: impl Read + Send + 'static, is_packed: bool) -> Self {
        let reader = Mutex::new(Some(Body::Stream(Box::new(reader))));
        Self(vec![Location::Reader(
            name,
            SharedReader { reader, is_channel: true, is_packed, ..Default::default() }.into(),
        )])
    }

    pub fn bytes_in_memory(name: String, bytes: bytes::Bytes, is_packed: bool) -> Self {
        let size_bytes = bytes.len() as u64;
        let memory =
            Memory { size_bytes, open: Box::new(move || Body::Stream(Box::new(io::Cursor::new(bytes.clone())))) };
        Self(vec![Location::Reader(
            name,
            SharedReader { memory: Some(memory), is_packed, ..Default::default() }.into(),
        )])
    }

    pub fn batches_in_memory(
        name: String,
        schema: arrow_schema::SchemaRef,
        batches: Vec<arrow_array::RecordBatch>,
    ) -> Self {
        let size_bytes = batches.iter().map(|batch| batch.get_array_memory_size() as u64).sum();
        let (shared_schema, part_name) = (Some(schema.clone()), name.clone());
        let open = move || {
            let part = Arc::new(super::Part::new(part_name.clone(), crate::format::Format::Arrow));
            let batches = arrow_array::RecordBatchIterator::new(batches.clone().into_iter().map(Ok), schema.clone());
            Body::Columnar(super::columnar::Columnar::of_batches(&part, Box::new(batches)))
        };
        let memory = Some(Memory { size_bytes, open: Box::new(open) });
        Self(vec![Location::Reader(name, SharedReader { memory, schema: shared_schema, ..Default::default() }.into())])
    }
}

pub(super) fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

fn expand(path: &Path) -> Result<Vec<PathBuf>> {
    let (text, files) = (path.to_string_lossy(), present_files(path)?);
    match path.metadata() {
        Err(_) if files.is_empty() && is_glob(&text) => bail!("{text}: no file matches"),
        Err(error) if files.is_empty() => Err(Error::io(&text, &error)),
        _ => Ok(files),
    }
}

/// The files that a path stands for at present, in name order.
pub(super) fn present_files(path: &Path) -> Result<Vec<PathBuf>> {
    let text = path.to_string_lossy();
    let fail = |error: std::io::Error| Error::io(&text, &error);
    let mut files = match path.metadata() {
        Ok(metadata) if !metadata.is_dir() => return Ok(vec![path.into()]),
        Ok(_) => {
            let entries = path.read_dir().map_err(fail)?.map(|entry| entry.map(|entry| entry.path()));
            let mut files = entries.collect::<Result<Vec<_>, _>>().map_err(fail)?;
            // Hidden files are editors' and file managers'; mongodump and Spark write metadata beside their files.
            let is_clutter = |name: &str| {
                let is_listed =
                    ["Thumbs.db", "_SUCCESS", "_metadata", "_common_metadata", "_temporary"].contains(&name);
                is_listed || name.starts_with('.') || name.contains(".metadata.json")
            };
            files.retain(|file| !file.file_name().is_some_and(|name| is_clutter(&name.to_string_lossy())));
            for partition in Vec::from_iter(files.extract_if(.., |file| is_partition(file) && file.is_dir())) {
                files.extend(present_files(&partition)?);
            }
            if let Some(folder) = files.iter().find(|file| file.is_dir()) {
                bail!(
                    "{text} has a folder inside it, {}; choose the files with a quoted glob, such as '{}'",
                    folder.display(),
                    path.join("**/*.*").display()
                );
            }
            files
        }
        Err(_) if let Some((scheme, _)) = text.split_once("://") => {
            bail!("docjoin cannot read {scheme}:// addresses; pipe the data in, and name - as the input")
        }
        Err(_) if is_glob(&text) => {
            let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
            let matches = glob::glob_with(&text, options).map_err(|error| format!("{text}: {error}"))?;
            let mut files = matches.collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())?;
            files.retain(|file| !file.is_dir());

            files
        }
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Vec::new(),
        Err(error) => return Err(fail(error)),
    };
    files.sort();
    Ok(files)
}

#[cfg(unix)]
pub(super) fn stdin_file() -> io::Result<File> {
    std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned().map(File::from)
}

#[cfg(windows)]
pub(super) fn stdin_file() -> io::Result<File> {
    std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned().map(File::from)
}
