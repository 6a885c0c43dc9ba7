//! HTTP inputs and webhooks, against servers of the tests' own on loopback. `scripts/test-servers` runs those that need
//! OpenSSL or Mosquitto.
#![cfg(all(unix, feature = "cli", feature = "http"))]

mod fetching;
#[allow(dead_code)]
#[path = "../cli/harness.rs"]
mod harness;
#[allow(dead_code)]
#[path = "../brokers/mosquitto.rs"]
mod mosquitto;
mod polling;
#[allow(dead_code)]
#[path = "../mongodb/program.rs"]
mod program;
#[cfg(feature = "mqtt")]
mod recipe;
mod secrets;
mod server;
mod tables;
mod webhooks;
