//! What stands in for Parquet and Arrow in a build without them.

use crate::connect::{BlockSender, Part, ReadSettings};
use crate::error::{Result, bail};
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

pub enum Columnar {}

impl Columnar {
    pub fn of_file(part: &Arc<Part>, _: Arc<File>, _: Range<u64>) -> Result<Self> {
        Self::of_stream(part, Box::new(std::io::empty()))
    }

    pub fn of_stream(part: &Arc<Part>, _: Box<dyn Read + Send>) -> Result<Self> {
        bail!("{}: this docjoin was built without the cargo feature `arrow`, which Parquet and Arrow need", part.name)
    }

    pub fn part(&self) -> &Arc<Part> {
        match *self {}
    }

    pub fn into_packed(self, _: &ReadSettings) -> Box<dyn Read + Send> {
        match self {}
    }

    pub fn send(self, _: (usize, u64), _: bool, _: &ReadSettings, _: &dyn BlockSender) -> Result<()> {
        match self {}
    }
}
