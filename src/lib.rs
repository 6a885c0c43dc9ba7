//! Exact, live joins of XML, JSON, BSON and CSV streams by key, time, place and pattern.
//!
//! Describe a job with a [`JobBuilder`] and its [`Input`]s, and take its rows from an iterator:
//!
//! ```
//! use docjoin::{Input, JobBuilder};
//! use serde_json::json;
//! use std::time::Duration;
//!
//! let (sender, clicks) = Input::channel("clicks");
//! let offers = Input::reader("offers.csv", "user,offer,t\nann,tea,2026-05-01T10:00:00Z\n".as_bytes());
//! let mut rows = JobBuilder::join(clicks.time("t"), offers.time("t"))
//!     .on("user")
//!     .within(Duration::from_secs(60))
//!     .select("left.user, right.offer")
//!     .build()?
//!     .rows()?;
//!
//! sender.send(&json!({"user": "ann", "t": "2026-05-01T10:00:30Z"}))?;
//! assert_eq!(rows.next().unwrap()?.to_value()?, json!({"user": "ann", "offer": "tea"}));
//! # Ok::<(), docjoin::Error>(())
//! ```
//!
//! | to | use |
//! | --- | --- |
//! | join, look up, filter, or run SQL | [`JobBuilder::join`], [`enrich`](JobBuilder::enrich), [`filter`](JobBuilder::filter), [`sql`](JobBuilder::sql) |
//! | read files, brokers, MongoDB, any `Read`, or memory | [`Input::path`], [`Input::reader`], [`Input::channel`] |
//! | take the rows | [`Job::rows`], `Job::batches` for Arrow, [`Job::run`] into any `Write`, or [`JobBuilder::output`] to a file or a server |
//! | stop a job, or read its counts as it runs | [`Job::handle`] |
//! | go on after a restart | [`JobBuilder::state`] |
//! | run on several hosts, keep stored views, or watch in a browser | [`cluster`](JobBuilder::cluster), [`warehouse`](JobBuilder::warehouse), [`serve`](JobBuilder::serve) |
//! | save a job, and run it later | [`Spec`] |
//! | tell failures apart | [`Error::kind`] |
//!
//! A document that is malformed or late does not fail a job. It is counted in [`Stats`], and saved if there are
//! [`rejects`](JobBuilder::rejects). A [`strict`](JobBuilder::strict) job fails instead.
//!
//! # Options as text
//!
//! A job can also be given the flags of the `docjoin` program:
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
//!
//! # Cargo features
//!
//! Depend on the crate with `default-features = false`, which leaves out the program with its benchmarks and plots.
//! XML, JSON, BSON and CSV and every join and script are still there, with checkpoints. Add what the job needs:
//!
//! | feature | for |
//! | --- | --- |
//! | `arrow` | Parquet, Arrow IPC and record batches |
//! | `http`, `kafka`, `mqtt`, `mongodb` | such an address as an input or an output |
//! | `sqlite`, `postgres` | a [`warehouse`](JobBuilder::warehouse) |
//! | `cluster` | [`JobBuilder::cluster`] |
//! | `dashboard` | [`JobBuilder::serve`] |
//! | `cli` | the `docjoin` program |
//!
//! The MongoDB driver starts threads of its own on first use, and keeps them for the life of the process.

// The core has hooks that only an optional part uses. A build with the default parts still finds what nothing does.
#![cfg_attr(
    not(all(
        feature = "arrow",
        feature = "cli",
        feature = "cluster",
        feature = "dashboard",
        feature = "http",
        feature = "mongodb",
        feature = "mqtt",
        feature = "postgres",
        feature = "sqlite"
    )),
    allow(dead_code, unused_imports)
)]

mod api;
#[cfg(feature = "cli")]
mod bench;
mod checkpoint;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cluster")]
mod cluster;
mod connect;
#[cfg(feature = "dashboard")]
mod dashboard;
mod diagnosis;
mod document;
mod drafts;
mod error;
mod expr;
mod failure;
mod files;
mod flags;
mod format;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;
mod lookup;
mod message;
mod observe;
mod operator;
mod options;
mod pattern;
mod plan;
#[cfg(feature = "python")]
mod python;
mod render;
mod runtime;
mod schedule;
mod source;
mod spec;
mod sql;
mod state;
mod stop;
#[cfg(feature = "cli")]
mod survey;
mod warehouse;

#[cfg(feature = "arrow")]
pub use api::Batches;
pub use api::{Distance, Handle, Input, Job, JobBuilder, Nearest, Offset, Prefer, Row, Rows, Spec, TimeFormat, kind};
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main;
pub use connect::Sender;
pub use document::separators::DecimalMark;
pub use error::{Error, ErrorKind};
pub use format::Format;
pub use message::Setting;
pub use observe::{Counts, Stats};
pub use operator::join::JoinType;
pub use schedule::{Inheritance, Partitioning, Policy};
/// The crates of the record batches that [`Input::batches`] takes and [`Job::batches`] gives.
#[cfg(feature = "arrow")]
pub use {arrow_array, arrow_schema};
