//! docjoin against real MongoDB servers. `scripts/test-servers` runs these.
#![cfg(feature = "mongodb")]

mod access;
mod changes;
#[cfg(feature = "dashboard")]
#[allow(dead_code, reason = "the tests in tests/dashboard use the rest")]
#[path = "../dashboard/client.rs"]
mod client;
#[cfg(feature = "dashboard")]
mod dashboard;
mod deletions;
mod faults;
mod freshness;
mod keys;
#[allow(dead_code)]
#[path = "../cli/kills.rs"]
mod kills;
mod lookups;
mod missing;
mod mongod;
mod program;
mod refusals;
mod resuming;
mod stopped;
mod streams;
