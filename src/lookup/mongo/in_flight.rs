//! Has several queries wait for the server at once. They take threads of their own, since the pool's are for work.

use std::sync::atomic::{AtomicUsize, Ordering};

/// Does `work` for each share, on up to `threads` threads that each take the next. The results are in order.
pub(super) fn share_out<S: Sync, T: Send, E: Send>(
    shares: &[S],
    threads: usize,
    work: impl Fn(&S) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let next = AtomicUsize::new(0);
    let take_turns = || {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let taken = numbers.map_while(|number| Some((number, shares.get(number)?)));
        taken.map(|(number, share)| Ok((number, work(share)?))).collect::<Result<Vec<_>, E>>()
    };
    std::thread::scope(|scope| {
        // The shares of a thread that cannot be had fall to the others.
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, take_turns).ok();
        let others: Vec<_> = (1..threads.min(shares.len())).filter_map(spawn).collect();
        let mut done = take_turns()?;
        for other in others {
            done.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        done.sort_unstable_by_key(|entry| entry.0);
        Ok(done.into_iter().map(|entry| entry.1).collect())
    })
}
