//! `docjoin run`: random scripts against SQLite, and examples through the binary.

#![cfg(unix)]

#[allow(dead_code)]
#[path = "../cli/harness.rs"]
mod harness;
mod judge;
mod limits;
mod live;
mod mistakes;
mod samples;
mod scripts;
