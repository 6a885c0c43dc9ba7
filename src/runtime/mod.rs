//! Runs a plan, in epochs, on every thread. A lone process is a cluster of one.
//!
//! The [`sequencer`] gathers the next run of scanned blocks. [`admission`] drops the duplicates.
//! The [`graph`] takes them through the operators to the sinks. The [`driver`] repeats that, and takes
//! [`checkpoints`] in between. Whatever must go to another process goes through the [`exchange`].

mod admission;
mod budget;
mod checkpoints;
mod chunk;
mod collector;
mod context;
mod csv_header;
mod driver;
mod enrich;
mod exchange;
mod graph;
mod hashing;
mod job_state;
mod loads;
#[cfg(feature = "cluster")]
mod peers;
mod pool;
mod refusals;
mod replay;
mod restore;
mod run;
#[cfg(test)]
mod samples;
mod sequencer;
mod sharding;
mod sink;
mod snapshot;
mod stage;
mod table;
mod votes;
mod written;

pub use run::Run;
