//! Lists the files that a followed path stands for. They are known by identity, so a renamed file is not read again.

use crate::connect::input;
use crate::connect::position::FileId;
use crate::error::Result;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

pub struct Listed {
    pub path: PathBuf,
    pub id: FileId,
    pub metadata: Metadata,
}

impl Listed {
    /// When it was last written or renamed.
    pub fn changed(&self) -> SystemTime {
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            UNIX_EPOCH
                + std::time::Duration::new(self.metadata.ctime().max(0) as u64, self.metadata.ctime_nsec() as u32)
        }
        #[cfg(not(unix))]
        self.metadata.modified().unwrap_or(UNIX_EPOCH)
    }
}

fn listed(paths: impl IntoIterator<Item = PathBuf>) -> Vec<Listed> {
    let look = |path: PathBuf| {
        let metadata = path.metadata().ok().filter(Metadata::is_file)?;
        Some(Listed { id: FileId::of(&metadata), path, metadata })
    };
    paths.into_iter().filter_map(look).collect()
}

/// In name order. A file that is still under a draft's name will come under its own.
pub fn files(path: &Path) -> Result<Vec<Listed>> {
    let is_draft = |file: &PathBuf| {
        file != path && file.extension().is_some_and(|end| ["tmp", "part", "partial"].iter().any(|draft| end == *draft))
    };
    Ok(listed(input::present_files(path)?.into_iter().filter(|file| !is_draft(file))))
}

/// What rotation has made of a file: `feed.ndjson.1`, `feed.ndjson-20260102.gz`.
pub fn rotations(path: &Path) -> Vec<Listed> {
    let own = path.file_name().unwrap_or_default().to_string_lossy();
    let is_rotation = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.strip_prefix(&*own).is_some_and(|rest| matches!(rest.as_bytes(), [b'.' | b'-' | b'_', b'0'..=b'9', ..]))
    };
    listed(neighbours(path).filter(is_rotation))
}

/// The file beside `path` that has this identity, whatever it is called now.
pub fn renamed(path: &Path, id: FileId) -> Option<Listed> {
    listed(neighbours(path)).into_iter().find(|file| file.id == id)
}

fn neighbours(path: &Path) -> impl Iterator<Item = PathBuf> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    folder.read_dir().into_iter().flatten().flatten().map(|entry| path.with_file_name(entry.file_name()))
}
