//! What makes a job one process's part of a cluster's, and keeps the processes' files apart.

use super::spec::Spec;
use crate::error::{Error, ErrorKind, Result, bail};
use crate::spec::Tuning;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

/// Every block costs a message to each process, so a cluster's are larger.
const BLOCK_FACTOR: usize = 4;

/// The job as this process runs it. A lone process is rank 0, so it goes on in that rank's files.
pub fn own_part(mut spec: Spec) -> Spec {
    let job = &mut spec.dataflow;
    let rank = job.share().rank.to_string();
    if job.cluster.is_some() {
        // Which row `once` keeps depends on how the inputs' blocks take turns.
        if job.tuning.block_bytes == Tuning::BLOCK_BYTES && job.joins().all(|join| join.once.is_empty()) {
            job.tuning.block_bytes *= BLOCK_FACTOR;
        }
        let formats: String =
            job.outputs().map(|output| format!("{} {}\0", output.format_name(), output.delimiter)).collect();
        job.release_identity.iter_mut().for_each(|identity| *identity += &formats);
    }
    let targets = job.steps.iter_mut().flat_map(|step| &mut step.output).map(|output| &mut output.target);
    for path in targets.chain([&mut job.rejects, &mut job.duplicates, &mut spec.stats]).flatten() {
        if let Some(text) = path.to_str() {
            let own = PathBuf::from(text.replace("{rank}", &rank));
            job.rank_templates.insert(own.clone(), std::mem::replace(path, own));
        }
    }
    spec
}

/// A lock beside a file, so that two processes that share a folder cannot both write that file.
pub struct FileLock {
    path: PathBuf,
    _lock: File,
}

impl FileLock {
    pub fn new(file: &Path) -> Result<Self> {
        let path = file.with_file_name(format!(".{}.docjoin-lock", file.file_name().unwrap_or_default().display()));
        let (shown, fail) = (file.display(), |error| Error::io(file.display(), &error).or_kind(ErrorKind::Output));
        let lock = File::create(&path).map_err(fail)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path, _lock: lock }),
            Err(TryLockError::WouldBlock) => {
                bail!(Output: "another process is writing {shown}; put {{rank}} in its name, so that each has its own")
            }
            Err(TryLockError::Error(error)) => Err(fail(error)),
        }
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}
