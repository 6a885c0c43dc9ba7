//! `docjoin run`: random scripts against SQLite, and examples through the binary.

#![cfg(unix)]

mod aggregates;
mod flags;
mod functions;
#[allow(dead_code)]
#[path = "../cli/harness.rs"]
mod harness;
mod judge;
mod limits;
mod live;
mod mistakes;
mod samples;
mod scripts;
mod windows;
