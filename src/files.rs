//! Reads and writes at a position of their own, so that one open file can serve several threads.

use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Deref;

pub struct Positioned<F>(pub F, pub u64);

impl<F: Deref<Target = File>> Read for Positioned<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let length = std::os::unix::fs::FileExt::read_at(&*self.0, buffer, self.1)?;
        #[cfg(windows)]
        let length = std::os::windows::fs::FileExt::seek_read(&*self.0, buffer, self.1)?;
        self.1 += length as u64;
        Ok(length)
    }
}

impl<F: Deref<Target = File>> Write for Positioned<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let length = std::os::unix::fs::FileExt::write_at(&*self.0, bytes, self.1)?;
        #[cfg(windows)]
        let length = std::os::windows::fs::FileExt::seek_write(&*self.0, bytes, self.1)?;
        self.1 += length as u64;
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn read_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    Positioned(file, offset).read_exact(buffer).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => io::Error::other("the file shrank while it was read"),
        _ => error,
    })
}

pub fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    Positioned(file, offset).write_all(bytes)
}
