//! The program as a shell sees it: statuses, files, pipes, signals and messages.

#![cfg(unix)]

mod aligned;
mod cluster;
mod diagnoses;
mod files;
mod harness;
mod indexes;
mod lines;
mod live;
#[cfg(all(target_os = "linux", feature = "cluster"))]
mod namespaces;
mod near_misses;
mod numbers;
#[cfg(feature = "cluster")]
mod overlaps;
mod pairs;
mod patterns;
mod places;
mod refusals;
mod samples;
mod secrets;
mod spellings;
mod statuses;
#[cfg(target_os = "linux")]
mod terminal;
mod threads;
mod times;
mod watermarks;
#[cfg(feature = "cluster")]
mod wire;
