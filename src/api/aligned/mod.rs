//! An output that shows its rows as a table.

mod table;

use crate::connect::Output;
use crate::error::{Error, Result};
use std::io::{self, Write};
use table::Table;

/// How many bytes of a finite job's rows, as JSON, are looked at before their widths are chosen.
const MEASURED_BYTES: usize = 1 << 20;

pub struct Aligned {
    /// Absent once it has finished.
    output: Option<Box<dyn Output>>,
    table: Table,
    is_live: bool,
    waiting: Vec<u8>,
}

impl Aligned {
    pub fn new(output: Box<dyn Output>, is_live: bool, is_terminal: bool) -> Self {
        Self { output: Some(output), table: Table::new(is_terminal, is_live), is_live, waiting: Vec::new() }
    }

    /// Writes the lines that begin in the first `bytes`, and returns whether there were any.
    fn show(&mut self, bytes: usize) -> io::Result<bool> {
        let last = bytes.checked_sub(1).and_then(|at| Some(at + memchr::memchr(b'\n', self.waiting.get(at..)?)?));
        let (Some(last), Some(output)) = (last, &mut self.output) else { return Ok(false) };
        let mut text = Vec::new();
        self.table.write(&mut text, self.waiting.drain(..=last).as_slice());
        output.write_all(&text).and_then(|()| output.flush()).map(|()| true)
    }
}

impl Write for Aligned {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.waiting.extend_from_slice(bytes);
        while self.show(MEASURED_BYTES)? {}
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.is_live { self.settle() } else { Ok(()) }
    }
}

impl Output for Aligned {
    fn settle(&mut self) -> io::Result<()> {
        self.show(self.waiting.len()).map(drop)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.settle().map_err(|error| Error::writing("cannot write the rows", &error))?;
        self.output.take().map_or(Ok(()), Output::finish)
    }
}

/// A job that fails still shows the rows that it has made.
impl Drop for Aligned {
    fn drop(&mut self) {
        let _ = self.settle();
    }
}
