//! Names, finds and cleans up the index files that are cached between runs.

use crate::document::hasher::HashKey;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::xxh3_128;

/// An index that no run has used for this long is removed when another is built.
const UNUSED: Duration = Duration::from_secs(30 * 86_400);
/// A draft that has not grown for this long was left by a run that was killed.
const ABANDONED: Duration = Duration::from_secs(86_400);
const KEY_FILE: &str = ".docjoin-hash-key";

/// An index's name is three hashes: which table, which version of it, and which job.
pub struct IndexLocation {
    pub folder: PathBuf,
    hashes: [String; 3],
}

fn or_cache(folder: Option<&Path>) -> PathBuf {
    let variable = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let cache = || {
        variable("XDG_CACHE_HOME").or(variable("LOCALAPPDATA")).or(std::env::home_dir().map(|home| home.join(".cache")))
    };
    folder.map_or_else(|| cache().unwrap_or_default().join("docjoin"), PathBuf::from)
}

impl IndexLocation {
    pub fn new(folder: Option<&Path>, table: &str, version: &str, job: &str) -> Self {
        // The index holds hashes, so it serves only a job with the same key.
        let job = format!("{job} {}", hex::encode(HashKey::installed().0));
        let hashes = [table, version, &job].map(|text| format!("{:024x}", xxh3_128(text.as_bytes()) >> 32));
        Self { folder: or_cache(folder), hashes }
    }

    /// The key of the job that first built an index there. A new job takes it, and so can use the indexes.
    pub fn hash_key(folder: Option<&Path>) -> Option<HashKey> {
        Some(HashKey(fs::read(or_cache(folder).join(KEY_FILE)).ok()?.try_into().ok()?))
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
        let key = HashKey::installed();
        if key != HashKey::default() && Self::hash_key(Some(&self.folder)).is_none() {
            let mut key_file = self.draft()?;
            key_file.write_all(&key.0)?;
            // Another user's key cannot be replaced, and this job then only builds its indexes again.
            let _ = key_file.persist(self.folder.join(KEY_FILE));
        }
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
