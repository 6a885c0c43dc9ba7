//! Parquet and Arrow as outputs, which take packed rows and write them in batches.

#[cfg(feature = "arrow")]
mod backlog;
#[cfg(feature = "arrow")]
mod encoder;
#[cfg(feature = "arrow")]
mod parquet;
#[cfg(feature = "arrow")]
mod parts;
#[cfg(feature = "arrow")]
mod single;
#[cfg(feature = "arrow")]
mod workers;

#[cfg(feature = "arrow")]
pub use {backlog::Backlog, workers::Workers};

use super::{Output, PartFolder, ReadSettings, Warn, can_be_cut};
use crate::error::Result;
use crate::format::Format;
use crate::state::Disk;
use crate::stop::Stop;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// What holds the batches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Container {
    Parquet,
    ArrowFile,
    /// Unlike the others, it can be read before its end.
    ArrowStream,
}

fn names_folder(target: &Path) -> bool {
    target.is_dir() || target.to_string_lossy().ends_with(std::path::is_separator)
}

impl Container {
    /// `None` for a format that has no batches. With no `target`, the rows go to a pipe or a writer.
    pub fn of(format: Format, target: Option<&Path>) -> Option<Self> {
        let is_stream = |target: &Path| {
            let is_named = target.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("arrows"));
            !names_folder(target) && (is_named || !can_be_cut(target))
        };
        match format {
            Format::Parquet => Some(Self::Parquet),
            Format::Arrow if target.is_none_or(is_stream) => Some(Self::ArrowStream),
            Format::Arrow => Some(Self::ArrowFile),
            _ => None,
        }
    }

    /// Whether `target` is a folder of parts. A live job's is, since its file would never be finished.
    pub fn is_in_parts(self, target: &Path, is_live: bool) -> bool {
        self != Self::ArrowStream && (names_folder(target) || (is_live && can_be_cut(target)))
    }

    /// That of its parts.
    pub fn extension(self) -> &'static str {
        if self == Self::Parquet { "parquet" } else { "arrow" }
    }
}

pub struct Batching {
    pub container: Container,
    #[cfg(feature = "arrow")]
    pub types: crate::render::arrow::Types,
    pub is_live: bool,
    pub threads: usize,
    /// Where rows wait for their types once they are many.
    pub scratch: PathBuf,
    pub stop: Stop,
}

impl Batching {
    /// For rows that end, of whose types nothing is known, and that go to `target`.
    pub fn new(container: Container, target: Option<&Path>) -> Self {
        let on_disk = target.filter(|target| can_be_cut(target) && !names_folder(target));
        let beside = on_disk.and_then(|file| super::identity::resolve(file).parent().map(Path::to_owned));
        Self {
            container,
            #[cfg(feature = "arrow")]
            types: Default::default(),
            is_live: false,
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            scratch: beside.unwrap_or_else(Disk::usual_folder),
            stop: Stop::default(),
        }
    }

    /// Writes one file or stream to `output`.
    #[cfg(feature = "arrow")]
    pub fn onto(self, output: Box<dyn Output>) -> Result<Box<dyn Output>> {
        Ok(Box::new(single::Single::new(self, output)))
    }

    /// An earlier run's last part is looked at with `reading`. `warn` hears when
    /// a part's columns differ from those of the one before.
    #[cfg(feature = "arrow")]
    pub fn in_parts(
        self,
        folder: impl FnOnce() -> Result<PartFolder>,
        reading: ReadSettings,
        warn: Warn,
    ) -> Result<Box<dyn Output>> {
        Ok(Box::new(parts::Parts::new(self, folder()?, reading, warn)))
    }

    #[cfg(not(feature = "arrow"))]
    pub fn onto(self, _: Box<dyn Output>) -> Result<Box<dyn Output>> {
        crate::error::bail!(MissingFeature: "this docjoin cannot write Parquet or Arrow; build it with the cargo feature `arrow`")
    }

    #[cfg(not(feature = "arrow"))]
    pub fn in_parts(self, _: impl FnOnce() -> Result<PartFolder>, _: ReadSettings, _: Warn) -> Result<Box<dyn Output>> {
        self.onto(Box::new(super::Writer(std::io::sink())))
    }
}
