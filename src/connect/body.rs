//! The content of one file or stream, ready to be read.

use super::columnar::Columnar;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

pub enum Body {
    /// Bytes that need no decoding, which any thread can read at any offset.
    File(Arc<File>, Range<u64>),
    Stream(Box<dyn Read + Send>),
    Columnar(Columnar),
}
