//! Where bytes come from and go: files, folders, pipes and servers.

pub mod broker;
mod follow;
mod input;
mod intake;
#[cfg(feature = "mongodb")]
pub mod mongo;
mod open;
mod output;
mod portion;
mod pour;
pub mod url;

pub use input::{Input, Location, UNKNOWN_BYTES};
pub use intake::{Block, Bookmark, Intake, Message, Messages, Plain, Pouring, Receipt};
pub use open::{Body, Part, open, origin};
pub use output::{Appears, Extent, Output, OutputFile, Resuming, Writer, can_be_cut};
pub use portion::Portion;
pub use pour::pour;
