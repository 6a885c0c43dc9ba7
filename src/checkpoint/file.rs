//! A checkpoint's file in a folder.
//!
//! | part | content |
//! | --- | --- |
//! | head | `docjoinS`, and the format as 8 little-endian bytes |
//! | chunks | those that no earlier file has |
//! | manifest | in CBOR |
//! | tail | the manifest's length and its xxh3, 8 little-endian bytes each |
//!
//! A file gets its name only once it is on the disk.

use super::manifest::{Chunk, FORMAT, GetChunk, Manifest, Part, check_format};
use super::v1;
use crate::document::word;
use crate::error::{Error, ErrorKind, Result};
use crate::files::read_at;
use std::collections::BTreeSet;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

const MAGIC: &[u8; 8] = b"docjoinS";
pub const PREFIX: &str = "checkpoint-";
const DRAFT: &str = "checkpoint-draft";

pub fn create_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(true).open(path)
}

pub fn names(folder: &Path) -> io::Result<Vec<String>> {
    folder.read_dir()?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}

pub fn numbers(folder: &Path) -> io::Result<BTreeSet<u64>> {
    Ok(names(folder)?.iter().filter_map(|name| name.strip_prefix(PREFIX)?.parse().ok()).collect())
}

pub fn path_of(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{PREFIX}{number}"))
}

pub fn failure(path: &Path, error: &io::Error) -> Error {
    Error::io(path.display(), error).or_kind(ErrorKind::State)
}

fn chunks_in(folder: PathBuf) -> GetChunk {
    Box::new(move |chunk: &Chunk| {
        let (path, mut bytes) = (path_of(&folder, chunk.file), vec![0; chunk.length]);
        let read = File::open(&path).and_then(|file| read_at(&file, chunk.offset, &mut bytes));
        let checked = read.and_then(|()| match xxh3_128(&bytes) == chunk.hash {
            true => Ok(bytes),
            false => Err(io::Error::other("it is damaged")),
        });
        checked.map_err(|error| failure(&path, &error))
    })
}

/// `None` if its head or manifest is damaged. `rank` is the one that the folder is named after, if any.
pub fn open(folder: &Path, rank: Option<usize>, number: u64) -> Result<Option<Part>> {
    let path = path_of(folder, number);
    let (file, size) = File::open(&path)
        .and_then(|file| file.metadata().map(|metadata| (file, metadata.len())))
        .map_err(|error| failure(&path, &error))?;
    let read = |end: u64, length: u64| {
        let (start, mut bytes) = (end.checked_sub(length)?, Vec::new());
        bytes.resize(length as usize, 0);
        read_at(&file, start, &mut bytes).ok().map(|()| bytes)
    };
    let head = read(16, 16).filter(|head| head.starts_with(MAGIC));
    let Some(format @ 1..=0xffff) = head.map(|head| word(&head, 8)) else { return Ok(None) };
    check_format(format, &path.display())?;
    let is_sound = |tail: &[u8], bytes: &[u8]| xxh3_64(bytes) == word(tail, 8);
    let bytes = read(size, 16).and_then(|tail| read(size - 16, word(&tail, 0)).filter(|bytes| is_sound(&tail, bytes)));
    let (Some(bytes), get_chunk) = (bytes, chunks_in(folder.into())) else { return Ok(None) };
    match format {
        FORMAT => Ok(Some(Part { manifest: Manifest::decode(&bytes, &path.display())?, get_chunk })),
        _ => Ok(v1::part_in_folder(&bytes, number, rank, get_chunk)),
    }
}

/// A file that is being written, and is not yet sure to outlast the machine.
pub struct Draft {
    folder: PathBuf,
    file: File,
    length: u64,
}

impl Draft {
    pub fn create(folder: &Path) -> io::Result<Self> {
        let mut draft = Self { folder: folder.into(), file: create_private(&folder.join(DRAFT))?, length: 0 };
        draft.append(&[*MAGIC, FORMAT.to_le_bytes()].concat()).map(|_| draft)
    }

    /// Returns where the bytes start.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<u64> {
        self.file.write_all(bytes)?;
        self.length += bytes.len() as u64;
        Ok(self.length - bytes.len() as u64)
    }

    /// Ends it and gives it its name. Then removes the files that are not `needed`.
    pub fn commit(mut self, number: u64, manifest: &[u8], needed: &BTreeSet<u64>) -> io::Result<()> {
        let tail = [manifest.len() as u64, xxh3_64(manifest)].map(u64::to_le_bytes);
        self.append(&[manifest, tail.as_flattened()].concat())?;
        self.file.sync_data()?;
        fs::rename(self.folder.join(DRAFT), path_of(&self.folder, number))?;
        #[cfg(unix)]
        File::open(&self.folder)?.sync_all()?;
        numbers(&self.folder)?.difference(needed).try_for_each(|&old| fs::remove_file(path_of(&self.folder, old)))
    }
}

impl Drop for Draft {
    /// One that failed must not keep a full disk full. One that was committed has another name.
    fn drop(&mut self) {
        let _ = fs::remove_file(self.folder.join(DRAFT));
    }
}
