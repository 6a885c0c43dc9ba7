//! The interface that rows are written to, and output files that can be put back to a checkpoint.

use super::PartFolder;
use crate::drafts::Draft;
use crate::error::{Error, Result};
use crate::files::read_at;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_64;

/// A file's length, and a hash of its last bytes.
pub type Extent = (u64, u64);

/// What becomes of the rows that a file has beyond its checkpoint.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resuming {
    /// They are removed, since the run will make them again.
    Cut,
    Append,
}

/// Tells the user that an output waits for its server.
pub type Warn = std::sync::Arc<dyn Fn(crate::message::Message) + Send + Sync>;

/// A row that a server will never take, though it takes others.
pub struct RefusedRow {
    /// In the output's format, with no key or frame.
    pub row: Vec<u8>,
    pub why: crate::message::Message,
}

pub trait Output: Write + Send {
    /// Returns once a server has acknowledged or refused all that was written.
    fn settle(&mut self) -> io::Result<()> {
        self.flush()
    }

    /// The rows that have been refused since the last call.
    fn take_refused(&mut self) -> Vec<RefusedRow> {
        Vec::new()
    }

    /// What a checkpoint must keep for it, once it has settled.
    fn mark(&self) -> Option<Vec<u8>> {
        None
    }

    /// The job resumes. With no `mark`, the rows that come are new to the output.
    fn go_on_from(&mut self, _mark: Option<&[u8]>) -> io::Result<()> {
        Ok(())
    }

    /// The file, if a checkpoint can count on its length.
    fn file(&mut self) -> Option<&mut OutputFile> {
        None
    }

    /// The folder, if it writes parts there.
    fn parts(&mut self) -> Option<&mut PartFolder> {
        None
    }

    /// This run has no more rows for it. That may be said twice, and a last checkpoint may follow.
    fn end(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// The job has finished.
    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

/// Any writer, as an output.
pub struct Writer<W>(pub W);

impl<W: Write> Write for Writer<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl<W: Write + Send> Output for Writer<W> {}

/// `/dev/stdout` may lead to a file that the shell has open, and that must be neither replaced nor emptied.
fn is_device(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| !metadata.is_file())
        || path.starts_with("/dev/fd")
        || path.parent() == Some(Path::new("/dev"))
}

fn open_device(path: &Path) -> io::Result<File> {
    let opened = same_file::Handle::from_file(OpenOptions::new().append(true).create(true).open(path)?)?;
    // Opened anew, a redirected stream would have a position of its own, and the two would write over each other.
    let streams = [same_file::Handle::stdout(), same_file::Handle::stderr()].into_iter().flatten();
    let mut files = streams.filter(|stream| *stream == opened && path.is_file());
    files.next().as_ref().unwrap_or(&opened).as_file().try_clone()
}

/// Whether an output can be truncated to its length at a checkpoint.
pub fn can_be_cut(target: &Path) -> bool {
    !target.to_string_lossy().contains("://") && !is_device(target)
}

#[derive(Debug)]
enum Target {
    /// A temporary file that replaces the path when finished, and is deleted if dropped before that.
    Whole(Draft),
    /// Emptied only at the first write, so a job that fails to start leaves it as it was.
    /// With `draft`, it is written there, kept between runs, and moved to the path when the job finishes.
    Growing {
        file: File,
        has_old_content: bool,
        /// This run made the file.
        is_new: bool,
        draft: Option<PathBuf>,
    },
    Device(File),
}

#[derive(Debug)]
pub struct OutputFile {
    path: PathBuf,
    target: Target,
}

/// When an output file shows under its own name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Appears {
    AsWritten,
    Whole,
    /// Only once the job has finished, however many runs that takes.
    WholeAtLast,
}

fn draft_of(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.docjoin-draft", path.file_name().unwrap_or_default().display()))
}

impl OutputFile {
    /// Whether a run has left the file, or a draft of it.
    pub fn was_begun(path: &Path) -> bool {
        path.exists() || draft_of(path).exists()
    }

    /// Devices and FIFOs are always written directly.
    pub fn create(path: &Path, appears: Appears) -> Result<Self> {
        Self::try_create(path, appears).map_err(|error| Error::writing(path.display(), &error))
    }

    fn try_create(path: &Path, appears: Appears) -> io::Result<Self> {
        if is_device(path) {
            return Ok(Self { path: path.into(), target: Target::Device(open_device(path)?) });
        }
        let growing = |path: &Path, draft| {
            let is_new = path.symlink_metadata().is_err();
            let file = OpenOptions::new().read(true).append(true).create(true).open(path)?;
            io::Result::Ok(Target::Growing { file, has_old_content: true, is_new, draft })
        };
        if appears == Appears::AsWritten {
            return Ok(Self { path: path.into(), target: growing(path, None)? });
        }
        // Through a link, so that the link stays one.
        let path = path.canonicalize().unwrap_or(path.into());
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        folder.metadata()?;
        let target = if appears == Appears::WholeAtLast {
            growing(&draft_of(&path), Some(draft_of(&path)))?
        } else {
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
            Target::Whole(Draft::new(builder.prefix(".docjoin-").tempfile_in(folder)?))
        };
        if let Ok(existing) = path.metadata() {
            target.file().set_permissions(existing.permissions())?;
        }
        Ok(Self { path, target })
    }

    pub fn finish(mut self) -> Result<()> {
        let finished = self.ready().map(drop).and_then(|()| match &mut self.target {
            Target::Whole(Draft(draft)) => {
                std::fs::rename(draft.path(), &self.path).map(|()| draft.disable_cleanup(true))
            }
            Target::Growing { draft, .. } => draft.take().map_or(Ok(()), |draft| std::fs::rename(draft, &self.path)),
            Target::Device(_) => Ok(()),
        });
        finished.map_err(|error| Error::writing(self.path.display(), &error))
    }

    fn ready(&mut self) -> io::Result<&File> {
        if let Target::Growing { file, has_old_content, draft, .. } = &mut self.target
            && std::mem::take(has_old_content)
        {
            cut(file, draft.as_ref().unwrap_or(&self.path), 0)?;
        }
        Ok(self.target.file())
    }

    /// Whether it is written under another name until it is finished.
    pub fn is_draft(&self) -> bool {
        matches!(self.target, Target::Growing { draft: Some(_), .. })
    }

    /// The file, for making sure that it has reached the disk.
    pub fn handle(&self) -> Option<File> {
        if let Target::Growing { file, .. } = &self.target { file.try_clone().ok() } else { None }
    }

    pub fn extent(&mut self) -> Result<Option<Extent>> {
        if !matches!(self.target, Target::Growing { .. }) {
            return Ok(None);
        }
        let extent = self.ready().and_then(|file| extent_at(file, file.metadata()?.len()));
        extent.map(Some).map_err(|error| Error::writing(self.path.display(), &error))
    }

    /// Whether it, or what a finished run has published of it, starts as it did at a checkpoint.
    pub fn starts_with(&self, extent: Extent) -> bool {
        has_extent(self.target.file(), extent)
            || (self.is_draft() && File::open(&self.path).is_ok_and(|published| has_extent(&published, extent)))
    }

    /// Puts the file back as it was at a checkpoint. It must start with `extent`.
    pub fn resume(&mut self, extent: Extent, resuming: Resuming) -> Result<()> {
        let Target::Growing { file, has_old_content, draft, .. } = &mut self.target else { return Ok(()) };
        let (path, fail) = (draft.as_ref().unwrap_or(&self.path), |error| Error::writing(self.path.display(), &error));
        if !has_extent(file, extent) {
            cut(file, path, 0).and_then(|()| io::copy(&mut File::open(&self.path)?, file)).map_err(fail)?;
        }
        *has_old_content = false;
        if resuming == Resuming::Cut { cut(file, path, extent.0).map_err(fail) } else { Ok(()) }
    }
}

/// Truncates `file`, which is open for appending at `path`. On Windows, such a handle may do nothing else.
fn cut(file: &File, path: &Path, length: u64) -> io::Result<()> {
    if cfg!(windows) { OpenOptions::new().write(true).open(path)?.set_len(length) } else { file.set_len(length) }
}

fn has_extent(file: &File, extent: Extent) -> bool {
    extent_at(file, extent.0).is_ok_and(|found| found == extent)
}

fn extent_at(file: &File, length: u64) -> io::Result<Extent> {
    let mut last = vec![0; length.min(4096) as usize];
    read_at(file, length - last.len() as u64, &mut last).map(|()| (length, xxh3_64(&last)))
}

impl Drop for OutputFile {
    /// A draft stays for the next run only if it has something in it, and a job that fails to start leaves no new file.
    fn drop(&mut self) {
        if let Target::Growing { file, has_old_content, is_new, draft } = &self.target
            && (draft.is_some() || (*is_new && *has_old_content))
            && file.metadata().is_ok_and(|metadata| metadata.len() == 0)
        {
            let _ = std::fs::remove_file(draft.as_ref().unwrap_or(&self.path));
        }
    }
}

impl Target {
    fn file(&self) -> &File {
        match self {
            Self::Whole(Draft(draft)) => draft.as_file(),
            Self::Growing { file, .. } | Self::Device(file) => file,
        }
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.ready().and_then(|mut file| file.write(bytes));
        written.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", self.path.display())))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Output for OutputFile {
    fn file(&mut self) -> Option<&mut OutputFile> {
        Some(self)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Self::finish(*self)
    }
}
