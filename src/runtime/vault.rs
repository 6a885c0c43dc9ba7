//! The `--state` folder: a lock, and a file for each checkpoint that is still needed.
//!
//! | part of a file | content |
//! | --- | --- |
//! | head | `docjoinS`, and the format's version as 8 little-endian bytes |
//! | chunks | those of its tape that no earlier file has |
//! | manifest | the job's identity and where each chunk of the tape is, in postcard's encoding |
//! | tail | the manifest's length and its xxh3, 8 little-endian bytes each |
//!
//! A file gets its name only once it is on the disk. The last two checkpoints are kept, with the files that they use.
//! A cluster's folder has one such folder for each rank.

use crate::document::word;
use crate::error::{Error, Result, bail};
use crate::files::read_at;
use crate::state::{Disk, Tape, VERSION};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

const MAGIC: &[u8; 8] = b"docjoinS";
const PREFIX: &str = "checkpoint-";
const DRAFT: &str = "checkpoint-draft";
const SEAT_PREFIX: &str = "rank-";
const LOCK: &str = "lock";
/// A smaller chunk is written again, which costs less than keeping a file for it.
const SHARED_BYTES: usize = 16 << 10;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Chunk {
    file: u64,
    offset: u64,
    length: usize,
    hash: u128,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Manifest {
    identity: u128,
    chunks: Vec<Chunk>,
    /// From the file's head.
    #[serde(skip)]
    version: u64,
}

fn create_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(true).open(path)
}

fn names(folder: &Path) -> io::Result<Vec<String>> {
    folder.read_dir()?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}

fn numbers(folder: &Path) -> io::Result<BTreeSet<u64>> {
    Ok(names(folder)?.iter().filter_map(|name| name.strip_prefix(PREFIX)?.parse().ok()).collect())
}

fn path_of(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{PREFIX}{number}"))
}

/// The folder of one of a cluster's processes.
pub fn seat_folder(folder: &Path, rank: usize) -> PathBuf {
    folder.join(format!("{SEAT_PREFIX}{rank}"))
}

/// The ranks that have one.
pub fn seats(folder: &Path) -> Vec<usize> {
    names(folder).iter().flatten().filter_map(|name| name.strip_prefix(SEAT_PREFIX)?.parse().ok()).collect()
}

pub fn lock_seat(folder: &Path, rank: usize) -> Result<File> {
    if numbers(folder).is_ok_and(|numbers| !numbers.is_empty()) {
        bail!(
            "--state {} was written with no --cluster, so its state is not divided; resume it that way, or give the cluster another folder",
            folder.display()
        );
    }
    lock(&seat_folder(folder, rank))
}

/// Makes the folder if need be, and holds it for as long as the file lives.
pub fn lock(folder: &Path) -> Result<File> {
    if !seats(folder).is_empty() {
        bail!("--state {} is a cluster's; resume it with --cluster, whose file may have one host", folder.display());
    }
    let fail = |error: io::Error| Error::io(format!("--state {}", folder.display()), &error);
    fs::create_dir_all(folder).map_err(fail)?;
    let is_foreign =
        |name: &String| !(name.starts_with(PREFIX) || name.starts_with('.') || name == LOCK || name == "lost+found");
    if let Some(name) = names(folder).map_err(fail)?.into_iter().find(is_foreign) {
        bail!("--state {} has other files in it, such as {name}; give the job a folder of its own", folder.display());
    }
    #[cfg(unix)]
    fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700)).map_err(fail)?;
    let file = create_private(&folder.join(LOCK)).map_err(fail)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => {
            bail!("--state {} is locked: another docjoin is running with it", folder.display())
        }
        Err(TryLockError::Error(error)) => Err(fail(error)),
    }
}

pub struct Vault {
    folder: PathBuf,
    /// The latest sound checkpoint and its number.
    last: Option<(u64, Manifest)>,
    identity: u128,
    pub next_number: u64,
    /// Those that the folder had when it was opened, sound or not.
    pub numbers: BTreeSet<u64>,
}

/// A checkpoint that is written, but not yet sure to outlast the machine.
pub struct Draft {
    folder: PathBuf,
    file: File,
    number: u64,
    needed: BTreeSet<u64>,
}

impl Vault {
    /// With no checkpoint chosen yet.
    pub fn new(folder: PathBuf, identity: &str) -> Result<Self> {
        let numbers = numbers(&folder).map_err(|error| Error::io(folder.display(), &error))?;
        let (identity, next_number) = (xxh3_128(identity.as_bytes()), numbers.last().map_or(0, |last| last + 1));
        Ok(Self { folder, last: None, identity, next_number, numbers })
    }

    /// Makes a checkpoint the one to go on from. Returns false if it is not sound, and then `warn` hears of that.
    pub fn choose(&mut self, number: u64, warn: &mut dyn FnMut(&str)) -> Result<bool> {
        match self.manifest(number)? {
            Some(manifest) if manifest.identity != self.identity => bail!(
                "--state {} is another job's: the inputs, outputs, options or script differ. Run that job's command, or give this one another folder",
                self.folder.display()
            ),
            Some(manifest) if manifest.chunks.iter().all(|chunk| self.read(chunk, &mut Vec::new()).is_ok()) => {
                self.last = Some((number, manifest));
                return Ok(true);
            }
            _ => warn(&format!(
                "{} is torn or damaged, so the checkpoint before it is tried",
                path_of(&self.folder, number).display()
            )),
        }
        Ok(false)
    }

    /// Finds the latest sound checkpoint.
    pub fn open(folder: PathBuf, identity: &str, warn: &mut dyn FnMut(&str)) -> Result<Self> {
        let mut vault = Self::new(folder, identity)?;
        for number in vault.numbers.clone().into_iter().rev() {
            if vault.choose(number, warn)? {
                return Ok(vault);
            }
        }
        if !vault.numbers.is_empty() {
            bail!(
                "every checkpoint in --state {} is damaged; remove the folder to start again",
                vault.folder.display()
            );
        }
        Ok(vault)
    }

    pub fn has_checkpoint(&self) -> bool {
        self.last.is_some()
    }

    /// `None` if it is damaged.
    fn manifest(&self, number: u64) -> Result<Option<Manifest>> {
        let path = path_of(&self.folder, number);
        let (file, size) = File::open(&path)
            .and_then(|file| file.metadata().map(|metadata| (file, metadata.len())))
            .map_err(|error| Error::io(path.display(), &error))?;
        let read = |end: u64, length: u64| {
            let (start, mut bytes) = (end.checked_sub(length)?, Vec::new());
            bytes.resize(length as usize, 0);
            read_at(&file, start, &mut bytes).ok().map(|()| bytes)
        };
        let version = match read(16, 16).filter(|head| head.starts_with(MAGIC)).map(|head| word(&head, 8)) {
            Some(version @ 1..=VERSION) => version,
            Some(version @ ..=0xffff) if version > VERSION => {
                bail!(
                    "{} has state format {version}, which is newer than this docjoin's ({VERSION}); upgrade docjoin",
                    path.display()
                )
            }
            _ => return Ok(None),
        };
        let manifest = read(size, 16)
            .and_then(|tail| read(size - 16, word(&tail, 0)).filter(|bytes| xxh3_64(bytes) == word(&tail, 8)));
        Ok(manifest
            .and_then(|bytes| postcard::from_bytes(&bytes).ok())
            .map(|manifest| Manifest { version, ..manifest }))
    }

    fn read(&self, chunk: &Chunk, bytes: &mut Vec<u8>) -> io::Result<()> {
        bytes.resize(chunk.length, 0);
        read_at(&File::open(path_of(&self.folder, chunk.file))?, chunk.offset, bytes)?;
        if xxh3_128(bytes) == chunk.hash { Ok(()) } else { Err(io::Error::other("a checkpoint is damaged")) }
    }

    /// Plays the latest checkpoint to `keep`.
    pub fn load(&self, disk: Option<Disk>, keep: impl FnOnce(&mut Tape) -> Result<()>) -> Result<()> {
        let mut chunks = self.last.iter().flat_map(|last| &last.1.chunks);
        let mut fill = |bytes: &mut Vec<u8>| {
            let chunk = chunks.next().ok_or_else(|| io::Error::other("the checkpoint ends too soon for this job"));
            chunk.and_then(|chunk| self.read(chunk, bytes)).map_err(|error| Error::io(self.folder.display(), &error))
        };
        keep(&mut Tape::reading(&mut fill, disk, self.last.as_ref().map_or(VERSION, |last| last.1.version)))
    }

    /// The last checkpoint's chunks by hash, but for those in files that have little else of use.
    fn shareable(&self) -> HashMap<u128, Chunk> {
        let (chunks, mut used) = (self.last.iter().flat_map(|last| &last.1.chunks), HashMap::<u64, u64>::default());
        chunks.clone().for_each(|chunk| *used.entry(chunk.file).or_default() += chunk.length as u64);
        used.retain(|&file, used_bytes| {
            path_of(&self.folder, file).metadata().is_ok_and(|metadata| metadata.len() <= 2 * *used_bytes)
        });
        chunks
            .filter(|chunk| chunk.length >= SHARED_BYTES && used.contains_key(&chunk.file))
            .map(|chunk| (chunk.hash, *chunk))
            .collect()
    }

    /// Writes what `keep` puts on the tape. The draft before must have been committed.
    pub fn save(&mut self, keep: impl FnOnce(&mut Tape) -> Result<()>) -> Result<Draft> {
        let (number, shareable, fail) = (self.next_number, self.shareable(), |error| unwritable(&self.folder, &error));
        let file = create_private(&self.folder.join(DRAFT)).map_err(fail)?;
        let mut draft = Draft { folder: self.folder.clone(), file, number, needed: BTreeSet::from([number]) };
        let (mut manifest, mut offset) =
            (Manifest { identity: self.identity, chunks: Vec::new(), version: VERSION }, 16);
        draft.file.write_all(&[*MAGIC, VERSION.to_le_bytes()].concat()).map_err(fail)?;
        let mut take = |bytes: &[u8]| {
            let (hash, length) = (xxh3_128(bytes), bytes.len());
            manifest.chunks.push(shareable.get(&hash).copied().unwrap_or(Chunk { file: number, offset, length, hash }));
            if !shareable.contains_key(&hash) {
                draft.file.write_all(bytes).map_err(fail)?;
                offset += length as u64;
            }
            Ok(())
        };
        let mut tape = Tape::writing(&mut take);
        keep(&mut tape).and_then(|()| tape.cut())?;
        let bytes = postcard::to_stdvec(&manifest).map_err(|error| fail(io::Error::other(error)))?;
        let tail = [bytes.len() as u64, xxh3_64(&bytes)].map(u64::to_le_bytes);
        draft.file.write_all(&[&bytes, tail.as_flattened()].concat()).map_err(fail)?;
        let before = self.last.iter().flat_map(|last| last.1.chunks.iter().map(|chunk| chunk.file).chain([last.0]));
        draft.needed.extend(before.chain(manifest.chunks.iter().map(|chunk| chunk.file)));
        (self.last, self.next_number) = (Some((number, manifest)), number + 1);
        Ok(draft)
    }
}

fn unwritable(folder: &Path, error: &io::Error) -> Error {
    Error::new(format!(
        "cannot write a checkpoint in --state {}: {error}; the same command resumes from the last one",
        folder.display()
    ))
}

impl Draft {
    /// `outputs` reach the disk first, since the checkpoint counts on their lengths.
    pub fn commit(self, outputs: &[File]) -> Result<()> {
        let commit = || {
            outputs.iter().chain([&self.file]).try_for_each(File::sync_data)?;
            fs::rename(self.folder.join(DRAFT), path_of(&self.folder, self.number))?;
            #[cfg(unix)]
            File::open(&self.folder)?.sync_all()?;
            numbers(&self.folder)?
                .difference(&self.needed)
                .try_for_each(|&number| fs::remove_file(path_of(&self.folder, number)))
        };
        commit().map_err(|error| unwritable(&self.folder, &error))
    }
}

impl Drop for Draft {
    /// One that failed must not keep a full disk full. One that was committed has another name.
    fn drop(&mut self) {
        let _ = fs::remove_file(self.folder.join(DRAFT));
    }
}
