//! Connectors: they read bytes from, and write rows to, files, folders, pipes and servers.

mod answer;
pub mod batched;
mod block;
mod body;
pub mod broker;
mod cancel;
mod channel;
mod columnar;
mod decode;
mod follow;
mod header;
pub mod http;
pub mod identity;
mod input;
#[cfg(feature = "mongodb")]
pub mod mongo;
mod open;
mod outage;
mod output;
mod part;
mod part_folder;
mod peek;
mod pipe;
mod position;
#[cfg(feature = "postgres")]
pub mod postgres;
mod quoted;
mod read;
mod share;
mod stored;
mod stream;
pub mod table;
pub mod url;

pub use block::{
    Acknowledgement, Block, BlockSender, Confirmation, Horizon, Message, Messages, Packing, Plain, ReadSettings,
};
pub use body::Body;
pub use cancel::{Cancellation, ReadingThread};
pub use channel::Sender;
#[cfg(feature = "python")]
pub use channel::channel;
pub use follow::{GROWN_REST, PAGE_BYTES};
pub use header::HeaderEnv;
pub use input::{Input, Location, UNKNOWN_BYTES};
#[cfg(feature = "arrow")]
pub use open::arrow_schema;
pub use open::{memory_hash, open};
pub use outage::Absence;
pub use output::{Appears, Extent, Output, OutputFile, RefusedRow, Resuming, Warn, Writer, can_be_cut};
pub use part::{Part, origin};
pub use part_folder::{PartFolder, PartList};
pub use position::{FollowStep, SourcePosition, encode_mark};
pub use quoted::quoted;
pub use read::read;
pub use share::Share;
pub use stored::StoredPath;
