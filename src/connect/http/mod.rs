//! HTTP: addresses that are fetched or polled, and webhooks.

#[cfg(not(feature = "http"))]
mod absent;
#[cfg(feature = "http")]
mod client;
#[cfg(feature = "http")]
mod fetch;
#[cfg(feature = "http")]
mod idempotency;
mod read;
#[cfg(feature = "http")]
mod retry;
#[cfg(feature = "http")]
mod sink;
mod watch;

#[cfg(not(feature = "http"))]
pub use absent::{Fetcher, open_sink};
#[cfg(feature = "http")]
pub use fetch::Fetcher;
pub use read::{interrupted_part, poll, read_once};
#[cfg(feature = "http")]
pub use sink::open_sink;
pub use watch::Watch;
