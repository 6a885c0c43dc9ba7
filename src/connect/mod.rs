//! Where bytes come from and go: files, folders, pipes, MongoDB.

mod input;
#[cfg(feature = "mongodb")]
pub mod mongo;
mod open;
mod output;
pub mod url;

pub use input::{Input, Location, UNKNOWN_BYTES};
pub use open::{Body, Part, open, origin, read_at};
pub use output::OutputFile;
