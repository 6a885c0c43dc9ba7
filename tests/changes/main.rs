//! Things that move, change and go away.

#![cfg(unix)]

mod deletions;
mod geojson;
#[allow(dead_code)]
#[path = "../cli/harness.rs"]
mod harness;
mod queries;
mod tables;
mod tracks;
