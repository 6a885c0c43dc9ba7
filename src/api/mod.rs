//! The library's face: a builder makes a [`Spec`], and a [`Job`] runs it. The program is one of its users.

mod aligned;
#[cfg(feature = "arrow")]
mod batches;
mod builder;
mod cluster;
mod delivery;
mod execute;
mod filter;
mod handle;
mod input;
mod job;
mod join;
mod overlaps;
#[cfg(feature = "python")]
mod packed_rows;
mod query;
mod resumable;
mod rows;
mod saved;
mod script;
mod serve;
mod spec;
mod targets;
mod values;
mod warehouse;

#[cfg(feature = "arrow")]
pub use batches::Batches;
pub use builder::JobBuilder;
pub use handle::Handle;
pub use input::Input;
pub use job::Job;
#[cfg(feature = "python")]
pub use packed_rows::PackedRows;
pub use rows::{Row, Rows};
pub use spec::Spec;
pub use values::{Distance, Nearest, Offset, Prefer, TimeFormat};

pub mod kind {
    //! The kinds of job. Each gives a [`JobBuilder`](crate::JobBuilder) its own methods.

    pub use super::builder::Kind;
    pub use super::filter::Filter;
    pub use super::join::Join;
    pub use super::query::Query;
    pub use super::saved::Saved;
    pub use super::script::Script;
}
