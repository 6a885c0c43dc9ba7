//! docjoin against real MongoDB servers. `scripts/test-servers` runs these.
#![cfg(feature = "mongodb")]

mod access;
mod changes;
mod deletions;
mod faults;
mod freshness;
mod keys;
mod lookups;
mod missing;
mod mongod;
mod program;
mod refusals;
mod resuming;
mod stopped;
mod streams;
