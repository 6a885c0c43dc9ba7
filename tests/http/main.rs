//! HTTP inputs and webhooks, against servers of the tests' own on loopback. `scripts/test-servers` runs those that need
//! OpenSSL.
#![cfg(all(unix, feature = "cli", feature = "http"))]

mod fetching;
#[allow(dead_code)]
#[path = "../cli/harness.rs"]
mod harness;
#[allow(dead_code)]
#[path = "../cli/kills.rs"]
mod kills;
mod polling;
#[allow(dead_code)]
#[path = "../mongodb/program.rs"]
mod program;
mod secrets;
mod server;
#[allow(dead_code)]
#[path = "../mongodb/stopped.rs"]
mod stopped;
mod tables;
mod webhooks;
