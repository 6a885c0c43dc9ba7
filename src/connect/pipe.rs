//! Pipes, FIFOs and terminals. On Linux, neither opening nor reading one waits for longer than a moment.
//!
//! Other systems' poll(2) does not work on all of them, so there they are read as any file is.

pub use system::{open, reader};

/// Whether a read of a quiet pipe can be cancelled.
pub const IS_CANCELLABLE: bool = cfg!(target_os = "linux");

#[cfg(target_os = "linux")]
mod system {
    use crate::connect::cancel::CHECK_INTERVAL;
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    use std::fs::File;
    use std::io::{self, ErrorKind, Read};
    use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
    use std::path::Path;

    /// Opens any file. A FIFO is not waited for until it is read.
    pub fn open(path: &Path) -> io::Result<File> {
        let is_fifo = path.metadata().is_ok_and(|metadata| metadata.file_type().is_fifo());
        let flags = if is_fifo { rustix::fs::OFlags::NONBLOCK.bits() as i32 } else { 0 };
        File::options().read(true).custom_flags(flags).open(path)
    }

    /// Its reads are [`ErrorKind::Interrupted`] when nothing has come for a moment.
    pub fn reader(file: File) -> impl Read {
        // A larger pipe means fewer wake-ups. If it is refused, or this is no pipe, the size stays.
        let _ = rustix::pipe::fcntl_setpipe_size(&file, 1 << 20);
        Polled(file)
    }

    struct Polled(File);

    impl Read for Polled {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            // Before its first writer, a FIFO would read as ended, but it does not poll as ready.
            let timeout = Timespec::try_from(CHECK_INTERVAL).ok();
            if poll(&mut [PollFd::new(&self.0, PollFlags::IN)], timeout.as_ref())? == 0 {
                return Err(ErrorKind::Interrupted.into());
            }
            match self.0.read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => Err(ErrorKind::Interrupted.into()),
                outcome => outcome,
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::fs::File;

    pub fn open(path: &std::path::Path) -> std::io::Result<File> {
        File::open(path)
    }

    pub fn reader(file: File) -> impl std::io::Read {
        file
    }
}
