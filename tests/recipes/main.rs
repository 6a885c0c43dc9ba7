//! The manual's recipes that need servers, as they are printed but for their addresses and periods.
//! `scripts/test-servers` runs them.
#![cfg(all(unix, feature = "cli", feature = "http", feature = "mongodb", feature = "mqtt"))]

mod alerts;
mod depots;
#[allow(dead_code)]
#[path = "../cli/harness.rs"]
mod harness;
#[allow(dead_code)]
#[path = "../mongodb/mongod.rs"]
mod mongod;
#[allow(dead_code)]
#[path = "../brokers/mosquitto.rs"]
mod mosquitto;
#[allow(dead_code)]
#[path = "../mongodb/program.rs"]
mod program;
#[allow(dead_code)]
#[path = "../http/server.rs"]
mod server;

/// The first block in this language under a heading.
fn printed(heading: &str, language: &str) -> &'static str {
    let recipe = include_str!("../../docs/recipes.md").split_once(&format!("## {heading}\n")).unwrap().1;
    recipe.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0
}
