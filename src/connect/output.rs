//! A file that a job writes.

use crate::error::{Error, Result};
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

#[derive(Debug)]
enum Target {
    /// Takes the path's place when finished; dropped, it leaves nothing.
    Whole(NamedTempFile),
    /// Emptied only at the first write, so a job that fails to start leaves it as it was.
    Growing { file: File, has_old_content: bool },
}

#[derive(Debug)]
pub struct OutputFile {
    path: PathBuf,
    target: Target,
}

impl OutputFile {
    /// A file that `grows` can be read as it is written. Any other appears whole or not at all.
    /// Devices and FIFOs are always written directly.
    pub fn create(path: &Path, grows: bool) -> Result<Self> {
        Self::try_create(path, grows).map_err(|error| Error::io(path.display(), &error))
    }

    fn try_create(path: &Path, grows: bool) -> io::Result<Self> {
        let existing = path.metadata().ok();
        // `/dev/stdout` may lead to a file that the shell has open, and that must be neither replaced nor emptied.
        let is_device = existing.as_ref().is_some_and(|metadata| !metadata.is_file())
            || path.starts_with("/dev/fd")
            || path.parent() == Some(Path::new("/dev"));
        if grows || is_device {
            let file = OpenOptions::new().append(true).create(true).open(path)?;
            return Ok(Self { path: path.into(), target: Target::Growing { file, has_old_content: !is_device } });
        }
        // Through a link, so that the link stays one.
        let path = path.canonicalize().unwrap_or(path.into());
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        folder.metadata()?;
        let draft = builder.prefix(".docjoin-").tempfile_in(folder)?;
        if let Some(existing) = existing {
            draft.as_file().set_permissions(existing.permissions())?;
        }
        Ok(Self { path, target: Target::Whole(draft) })
    }

    pub fn finish(mut self) -> Result<()> {
        let finished = match self.target {
            Target::Whole(draft) => draft.persist(&self.path).map(drop).map_err(|error| error.error),
            Target::Growing { .. } => self.file().map(drop),
        };
        finished.map_err(|error| Error::io(self.path.display(), &error))
    }

    fn file(&mut self) -> io::Result<&File> {
        match &mut self.target {
            Target::Whole(draft) => Ok(draft.as_file()),
            Target::Growing { file, has_old_content } => {
                if std::mem::take(has_old_content) {
                    file.set_len(0)?;
                }
                Ok(file)
            }
        }
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file().and_then(|mut file| file.write(bytes));
        written.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", self.path.display())))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
