//! Where bytes come from and go: files, folders, pipes.

mod input;
mod open;
mod output;

pub use input::{Input, Location};
pub use open::{Body, Part, open, read_at};
pub use output::OutputFile;
