//! What a build without the `http` feature says to such an address.

use crate::connect::answer::Answer;
use crate::connect::{HeaderEnv, Output, ReadSettings, Warn};
use crate::error::{Error, ErrorKind, Result};
use crate::format::Format;
use crate::stop::Stop;
use std::sync::Arc;
use std::time::Duration;

fn lacks_http() -> Error {
    Error::of(ErrorKind::MissingFeature, "this docjoin was built without HTTP; build it again with --features http")
}

pub enum Fetcher {}

impl Fetcher {
    pub fn new(_: &str, _: &ReadSettings, _: Warn) -> Result<Self> {
        Err(lacks_http())
    }

    pub fn fetch(&mut self) -> Result<Arc<Answer>> {
        match *self {}
    }
}

pub fn open_sink(
    _: (&str, &[HeaderEnv]),
    _: Format,
    _: Option<&[u8]>,
    _: Duration,
    _: Warn,
    _: &Stop,
) -> Result<Box<dyn Output>> {
    Err(lacks_http())
}
