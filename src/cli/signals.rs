//! What Ctrl-C and other signals do.

use super::console;
use crate::error::{Error, Result};
use crate::stop::Stop;
use signal_hook::consts::{SIGINT, SIGTERM};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, sleep};
use std::time::Duration;

pub const LOOK_EVERY: Duration = Duration::from_millis(25);
/// `timeout` sends its one signal twice, to the process and to its group, and that must not count as a second.
const SAME_SIGNAL: Duration = Duration::from_millis(100);
/// A job that has not ended this long after a signal is stuck in a call that cannot be cancelled, such as a write to a
/// full pipe. Ending the process is then as safe as a crash is.
const LIMIT: Duration = Duration::from_millis(1700);

/// Has a write past `ulimit -f` fail as one to a full disk does. Its signal would end the process with no message.
pub fn survive_size_limit() -> Result<()> {
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default())
        .map_err(|error| Error::io("cannot handle signals", &error))?;
    Ok(())
}

/// A flag that the first signal sets. A second ends the process.
pub fn flag() -> Result<Arc<AtomicBool>> {
    after_first(|| {}, || {})
}

/// The first signal stops the job, within two seconds whatever it is doing. A second ends the process at once.
pub fn stop_job(stop: Stop) -> Result<()> {
    let exit = || {
        sleep(LIMIT - SAME_SIGNAL);
        // Stderr may be the pipe that is full.
        let _ = thread::Builder::new().spawn(|| console::say("note", "interrupted, with no time to finish writing"));
        sleep(LOOK_EVERY);
        crate::drafts::remove_all();
        signal_hook::low_level::exit(2)
    };
    after_first(move || stop.ask(), exit).map(drop)
}

/// Calls `at_once` at the first signal, and `later` when another would end the process.
fn after_first(at_once: impl FnOnce() + Send + 'static, later: fn()) -> Result<Arc<AtomicBool>> {
    let [has_come, is_armed] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, 2, is_armed.clone())
            .and_then(|_| signal_hook::flag::register(signal, has_come.clone()))
            .map_err(|error| Error::io("cannot handle signals", &error))?;
    }
    let flag = has_come.clone();
    let watch = move || {
        while !has_come.load(Relaxed) {
            sleep(LOOK_EVERY);
        }
        at_once();
        sleep(SAME_SIGNAL);
        is_armed.store(true, Relaxed);
        later();
    };
    let started = thread::Builder::new().name("signals".into()).spawn(watch);
    started.map(|_| flag).map_err(|error| Error::io("cannot start a thread", &error))
}
