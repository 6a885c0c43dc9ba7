//! The program as a shell sees it: statuses, files, pipes, signals and messages.

#![cfg(unix)]

mod cluster;
mod diagnoses;
mod files;
mod harness;
mod live;
#[cfg(feature = "cluster")]
mod pairs;
mod patterns;
mod samples;
mod statuses;
#[cfg(target_os = "linux")]
mod terminal;
