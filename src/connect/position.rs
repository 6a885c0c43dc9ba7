//! How far an input has been read. A checkpoint stores this, and the next run starts from it.

use crate::format::Format;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::Metadata;
use std::time::{SystemTime, UNIX_EPOCH};

/// Where reading goes on after a block.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum SourcePosition {
    /// Which of the input's files, and how far into its decoded bytes or its rows. A pipe cannot go back, so its offset is zero.
    Parts {
        number: usize,
        offset: u64,
    },
    Followed(FollowPosition),
    /// Bytes that only the server's connector understands, such as a topic's offsets.
    Server(Vec<u8>),
    /// What one block changes of a [`Self::Followed`], which may list many files.
    #[serde(skip)]
    FollowStep(Box<FollowStep>),
}

/// A broker's position, as [`SourcePosition::Server`] holds it: in CBOR, so that it can gain fields.
pub fn encode_mark(mark: &impl Serialize) -> Vec<u8> {
    cbor4ii::serde::to_vec(Vec::new(), mark).unwrap_or_default()
}

pub fn decode_mark<Mark: DeserializeOwned>(bytes: &[u8]) -> Option<Mark> {
    cbor4ii::serde::from_slice(bytes).ok()
}

impl SourcePosition {
    pub const START: Self = Self::Parts { number: 0, offset: 0 };

    pub fn in_parts(number: usize, offset: u64, is_last: bool) -> Self {
        if is_last { Self::Parts { number: number + 1, offset: 0 } } else { Self::Parts { number, offset } }
    }

    pub fn follow_step(&self) -> Option<&FollowStep> {
        if let Self::FollowStep(step) = self { Some(step) } else { None }
    }

    /// Moves on to a block's position.
    pub fn advance(&mut self, next: &Self) {
        match (&mut *self, next) {
            (Self::Followed(position), Self::FollowStep(step)) => position.take(step),
            (_, Self::FollowStep(_)) => {
                *self = Self::Followed(FollowPosition::default());
                self.advance(next);
            }
            _ => *self = next.clone(),
        }
    }
}

/// How far a followed file, folder or glob has been read.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FollowPosition {
    /// By a number that stays with a file's content, through renaming, copying and compression.
    pub marks: BTreeMap<u64, FileMark>,
    /// When the job first ran.
    pub since: Option<SystemTime>,
    /// Only in format 1, which read one file at a time: those that it had finished, each with its size.
    pub done: Vec<(FileId, u64)>,
    /// Only in format 1: the file being read, how far into its decoded bytes, and the last of those.
    pub current: Option<(FileId, u64, Vec<u8>)>,
}

impl FollowPosition {
    fn take(&mut self, step: &FollowStep) {
        self.since = Some(step.since);
        match &step.mark {
            Some(mark) => self.marks.insert(step.number, mark.clone()),
            None => self.marks.remove(&step.number),
        };
        // The files of format 1 are given their marks before any other is read.
        self.current.take_if(|_| step.number == 0);
        if !step.is_replay {
            self.done = Vec::new();
        }
    }
}

#[derive(Debug, Clone)]
pub struct FollowStep {
    pub number: u64,
    /// `None` once the file is gone for good.
    pub mark: Option<FileMark>,
    pub since: SystemTime,
    /// The block's documents have been taken before. It is scanned only for the header or envelope that more will need.
    pub is_replay: bool,
}

impl FollowStep {
    /// Whether its block can be scanned as one with that of the step before.
    pub fn continues(&self, before: &Self) -> bool {
        (self.number, self.is_replay) == (before.number, before.is_replay) && self.mark.is_some()
    }
}

/// How far one followed file has been read, and how to know it again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileMark {
    /// `None` once it has been truncated, since the file with that identity then holds something else.
    pub id: Option<FileId>,
    pub name: String,
    /// The name that it had before it was rotated.
    pub live_name: String,
    pub format: Format,
    /// In decoded bytes.
    pub offset: u64,
    pub fingerprint: Fingerprint,
    /// What the file was like when it had been read.
    pub size_bytes: u64,
    pub modified: SystemTime,
    /// Its end has been scanned as an end, and it has not grown since.
    pub has_ended: bool,
    /// The size up to which format 1 had read it, until that much has been scanned again.
    pub replay_bytes: Option<u64>,
    /// It is uncompressed CSV whose last line has no end, so nothing in it shows whether that row is whole.
    #[serde(default)]
    pub is_in_row: bool,
}

/// Hashes of the first and the last few of the bytes that have been read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// Format 1 lacks it.
    pub head: Option<u64>,
    pub tail: u64,
}

impl Fingerprint {
    pub fn fits(self, found: Self) -> bool {
        self.tail == found.tail && (self.head.is_none() || self.head == found.head)
    }
}

/// A file's identity: its inode and creation time, since an inode's number is used again. The device is left out, as
/// its number may change at a restart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileId {
    inode: u64,
    born_ns: u64,
}

impl FileId {
    pub fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(metadata);
        #[cfg(not(unix))]
        let inode = 0;
        let born = metadata.created().ok().and_then(|born| born.duration_since(UNIX_EPOCH).ok());
        Self { inode, born_ns: born.unwrap_or_default().as_nanos() as u64 }
    }
}
