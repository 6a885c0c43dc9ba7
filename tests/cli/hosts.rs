//! Hosts files for clusters on loopback.

use std::sync::atomic::{AtomicU32, Ordering};

/// Each cluster gets a loopback address of its own, so tests that run at once never want the same port.
pub fn hosts(count: usize) -> String {
    static CLUSTERS: AtomicU32 = AtomicU32::new(0);
    let (process, number) = (std::process::id() % 250 + 1, CLUSTERS.fetch_add(1, Ordering::Relaxed));
    (0..count)
        .map(|rank| format!("127.{process}.{}.{}:{}\n", number / 250 % 250, number % 250 + 1, 17_100 + rank))
        .collect()
}
