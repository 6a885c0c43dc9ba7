//! Made-up streams, and the measurements that `docjoin bench` takes.

pub mod generate;
pub mod report;
pub mod selectivity;
pub mod semi_stream;
pub mod staleness;

use crate::error::Result;
use std::time::Instant;

/// Does `work` `runs` times, and at least once. Returns its last result and the median of its wall times in seconds.
fn timed<T>(runs: u16, mut work: impl FnMut() -> Result<T>) -> Result<(T, f64)> {
    let mut times_s = Vec::new();
    loop {
        let started = Instant::now();
        let result = work()?;
        times_s.push(started.elapsed().as_secs_f64());
        if times_s.len() >= usize::from(runs) {
            times_s.sort_by(f64::total_cmp);
            return Ok((result, times_s[times_s.len() / 2]));
        }
    }
}
