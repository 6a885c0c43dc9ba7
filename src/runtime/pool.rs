//! A run's threads.

use crate::error::{Error, Result};
use crate::source::FEW_THREADS;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::Arc;

/// Parsers recurse once for each level of a document.
const STACK_BYTES: usize = 16 << 20;

/// Does `work` on one thread of a new pool, and returns once all its threads have ended.
pub fn on_pool<T: Send>(threads: usize, work: impl FnOnce(&Arc<ThreadPool>) -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let spawn = |thread: rayon::ThreadBuilder| {
            let builder = std::thread::Builder::new().name(format!("work-{}", thread.index())).stack_size(STACK_BYTES);
            builder.spawn_scoped(scope, || thread.run()).map(drop)
        };
        // A scan that panics closes its queues, which ends the run with an error.
        let pool = ThreadPoolBuilder::new()
            .num_threads(threads + usize::from(threads > FEW_THREADS))
            .panic_handler(drop)
            .spawn_handler(spawn)
            .build();
        let pool = Arc::new(pool.map_err(|error| Error::new(format!("cannot start a thread: {error}")))?);
        pool.install(|| work(&pool))
    })
}
