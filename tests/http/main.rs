//! HTTP inputs and webhooks, against servers of the tests' own on loopback. `scripts/test-servers` runs those that need
//! OpenSSL.
#![cfg(all(unix, feature = "cli", feature = "http"))]

mod fetching;
#[allow(dead_code)]
#[path = "../cli/harness.rs"]
mod harness;
mod polling;
#[allow(dead_code)]
#[path = "../mongodb/program.rs"]
mod program;
mod secrets;
mod server;
mod tables;
mod webhooks;
