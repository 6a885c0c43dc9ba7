//! Exact, live joins of XML, JSON, BSON and CSV streams by key, time, place and pattern.
//!
//! Build a [`Job`] from [`Input`]s and the options that the `docjoin` program takes, run it into any writer, and
//! get its [`Stats`].
//!
//! ```
//! use docjoin::{Input, Job};
//!
//! let events = "<Event><Id>e1</Id><Target><Age min='18' max='40'/></Target></Event>";
//! let visitors = r#"{"Id":"v1","Profile":{"Age":34}} {"Id":"v2","Profile":{"Age":67}}"#;
//!
//! let job = Job::join(
//!     Input::reader("events.xml", events.as_bytes()),
//!     Input::reader("visitors.ndjson", visitors.as_bytes()),
//!     ["--match", "Target=Profile", "--select", "left.Id AS event, right.Id AS visitor"],
//! )?;
//! let mut rows = Vec::new();
//! let stats = job.run(&mut rows)?;
//!
//! assert_eq!(rows, b"{\"event\":\"e1\",\"visitor\":\"v1\"}\n");
//! assert_eq!((stats.inputs[1].read, stats.rows), (2, 1));
//! # Ok::<(), docjoin::Error>(())
//! ```

// The core has hooks that only an optional part uses. A build with the default parts still finds what nothing does.
#![cfg_attr(
    not(all(
        feature = "cluster",
        feature = "dashboard",
        feature = "mongodb",
        feature = "mqtt",
        feature = "postgres",
        feature = "sqlite"
    )),
    allow(dead_code, unused_imports)
)]

mod api;
mod bench;
mod checkpoint;
mod cli;
#[cfg(feature = "cluster")]
mod cluster;
mod connect;
#[cfg(feature = "dashboard")]
mod dashboard;
mod diagnosis;
mod document;
mod error;
mod expr;
mod files;
mod format;
mod lookup;
mod message;
mod observe;
mod operator;
mod options;
mod pattern;
mod plan;
mod render;
mod runtime;
mod schedule;
mod source;
mod spec;
mod sql;
mod state;
mod survey;
mod warehouse;

pub use api::Job;
#[doc(hidden)]
pub use cli::main;
pub use connect::Input;
pub use error::{Error, ErrorKind};
#[cfg(fuzzing)]
pub use format::twin as fuzzing;
pub use message::Setting;
pub use observe::{Counts, Stats};
