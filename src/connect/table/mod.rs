//! A table or view of SQLite or PostgreSQL, as lines of JSON.

mod address;
#[cfg(feature = "postgres")]
mod postgres;
mod reader;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod row;
#[cfg(feature = "sqlite")]
mod sqlite;

pub use address::{Table, file_of, without_scheme};
pub use reader::{open, read};
