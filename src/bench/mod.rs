//! Made-up streams, and the measurements that `docjoin bench` takes.

pub mod generate;
pub mod report;
pub mod selectivity;
pub mod semi_stream;
pub mod staleness;

use crate::error::Result;
use std::time::Instant;

/// Does each of `works` `runs` times, and at least once. They take turns, so that a busy spell slows them alike.
/// Returns the last result of each, and the median of its wall times in seconds.
fn timed<T, const N: usize>(runs: u16, mut works: [impl FnMut() -> Result<T>; N]) -> Result<[(T, f64); N]> {
    let mut times_s = [(); N].map(|()| Vec::new());
    loop {
        let mut results = Vec::new();
        for (work, times_s) in works.iter_mut().zip(&mut times_s) {
            let started = Instant::now();
            let result = work()?;
            times_s.push(started.elapsed().as_secs_f64());
            times_s.sort_by(f64::total_cmp);
            results.extend((times_s.len() >= usize::from(runs)).then(|| (result, times_s[times_s.len() / 2])));
        }
        if let Ok(all) = results.try_into() {
            return Ok(all);
        }
    }
}

/// The Python that runs this program, if the package started it. Another process must then be started likewise.
pub static INTERPRETER: std::sync::OnceLock<std::path::PathBuf> = std::sync::OnceLock::new();
