//! Checkpoints: what they hold, and where they are kept. `docs/checkpoints.md` has their layout.
//!
//! Each process writes a *part*: a manifest, and a named section for each source, shard and sink. A checkpoint counts
//! once all its parts are committed, and any number of processes can then share its sections out again. `edit` says
//! which section serves which piece of the job that resumes, and `v1` turns the first format into sections.

mod committer;
mod edit;
mod file;
mod folder;
mod ledger;
mod manifest;
mod origin;
mod outputs;
mod promises;
mod sections;
mod store;
pub mod v1;

pub use committer::Committer;
pub use edit::{Address, Convert, Description, OperatorMapping, SourceMapping, align, describe};
pub use folder::Folder;
pub use ledger::{Ledger, Load};
pub use manifest::{Chunk, FORMAT, Label, Manifest, Name, Part, PartWriter, Sections, check_format};
pub use origin::{Origin, check};
pub use outputs::{FileEntry, OpenFiles, OutputFiles, Role};
pub use promises::promises;
pub use sections::{CountsSection, OperatorSection, Shards, SinkSection, SourceSection, Stamp, TableSection};
pub use store::{Commit, Inventory, Store, choose};
