//! How far an input has been read. A checkpoint stores this, and the next run starts from it.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::Metadata;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

/// The next offset of each partition of a topic.
pub type Offsets = BTreeMap<i32, i64>;

/// Where reading goes on after a block.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum SourcePosition {
    /// Which of the input's files, and how far into its decoded bytes. A pipe cannot go back, so its offset is zero.
    Parts {
        number: usize,
        offset: u64,
    },
    Followed(FollowPosition),
    /// Bytes that only the server's connector understands, such as a topic's offsets.
    Server(Vec<u8>),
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

    /// Of two positions in a topic, each partition's later offset.
    pub fn with_offsets_of(&self, other: &Self) -> Self {
        let offsets = |position: &Self| match position {
            Self::Server(bytes) => decode_mark(bytes).unwrap_or_default(),
            _ => Offsets::new(),
        };
        let mut all = offsets(self);
        for (partition, offset) in offsets(other) {
            all.entry(partition).and_modify(|known| *known = offset.max(*known)).or_insert(offset);
        }
        Self::Server(encode_mark(&all))
    }
}

/// The files that have been read, in the order of their identities, each with the size that it had.
pub type Done = Arc<Vec<(FileId, u64)>>;

/// How far a followed file, folder or glob has been read.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct FollowPosition {
    pub done: Done,
    /// The file being read, how far into its decoded bytes, and the last of those.
    pub current: Option<(FileId, u64, Vec<u8>)>,
}

/// A file's identity: its inode and creation time, since an inode's number is used again. The device is left out, as
/// its number may change at a restart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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
