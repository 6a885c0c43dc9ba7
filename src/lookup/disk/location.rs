//! Names, finds and cleans up the index files that are cached between runs.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::xxh3_128;

/// An index that no run has used for this long is removed when another is built.
const UNUSED: Duration = Duration::from_secs(30 * 86_400);
/// A draft that has not grown for this long was left by a run that was killed.
const ABANDONED: Duration = Duration::from_secs(86_400);

/// An index's name is three hashes: which table, which version of it, and which job.
pub struct IndexLocation {
    pub folder: PathBuf,
    hashes: [String; 3],
}

impl IndexLocation {
    /// `folder` defaults to the user's cache.
    pub fn new(folder: Option<&Path>, table: &str, version: &str, job: &str) -> Self {
        let variable = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let cache = variable("XDG_CACHE_HOME")
            .or(variable("LOCALAPPDATA"))
            .or(std::env::home_dir().map(|home| home.join(".cache")));
        let folder = folder.map_or_else(|| cache.unwrap_or_default().join("docjoin"), PathBuf::from);
        Self { folder, hashes: [table, version, job].map(|text| format!("{:024x}", xxh3_128(text.as_bytes()) >> 32)) }
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(format!("{}.index", self.hashes.join("-")))
    }

    pub fn find(&self) -> Option<File> {
        let file = File::open(self.path()).ok()?;
        // The modification time records the last use. On a read-only disk it stays as it is.
        let _ = file.set_modified(SystemTime::now());
        Some(file)
    }

    /// A file that only its owner can read, and that goes when dropped.
    pub fn draft(&self) -> io::Result<NamedTempFile> {
        fs::create_dir_all(&self.folder)?;
        self.tidy();
        tempfile::Builder::new().prefix("docjoin-").suffix(".draft").tempfile_in(&self.folder)
    }

    pub fn publish(&self, draft: NamedTempFile) -> io::Result<()> {
        draft.persist(self.path()).map(drop).map_err(|error| error.error)
    }

    /// Removes the indexes of this table's earlier versions, and those long unused.
    fn tidy(&self) {
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let age = entry
                .metadata()
                .and_then(|metadata| metadata.modified())
                .ok()
                .and_then(|time| time.elapsed().ok())
                .unwrap_or_default();
            let is_hash = |part: &str| part.len() == 24 && part.bytes().all(|byte| byte.is_ascii_hexdigit());
            let is_stale = match name.strip_suffix(".index").map(|stem| stem.split('-').collect::<Vec<_>>()).as_deref()
            {
                Some(&[table, version, job]) if [table, version, job].into_iter().all(is_hash) => {
                    age > UNUSED || (table == self.hashes[0] && version != self.hashes[1])
                }
                _ => name.starts_with("docjoin-") && name.ends_with(".draft") && age > ABANDONED,
            };
            if is_stale {
                // Another run may have removed it first.
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}
