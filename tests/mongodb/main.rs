//! docjoin against real MongoDB servers. `scripts/test-servers` runs these.
#![cfg(feature = "mongodb")]

mod access;
mod faults;
mod freshness;
mod keys;
mod lookups;
mod mongod;
mod program;
mod stopped;
mod streams;
