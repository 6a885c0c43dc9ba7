//! Runs a job as the program does: to standard output, with signals, progress and an exit status.

use super::console::{self, Console};
use super::{Outcome, print};
use crate::api::{Job, Spec};
use crate::connect::{Location, Writer};
use crate::error::{Error, ErrorKind, Result};
use crate::format::Format;
use crate::message::Setting;
use signal_hook::consts::{SIGINT, SIGTERM};
use std::io::{IsTerminal, stdin, stdout};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

pub(super) fn job(spec: Spec, explains: bool) -> Result<Outcome> {
    let job = Job::unplanned(spec);
    job.notes().iter().for_each(|note| console::say("note", note));
    if explains {
        return print(job.explain()?.as_bytes());
    }
    let (asked, handle) = (&job.spec().dataflow, job.handle());
    let to_stdout = asked.outputs().find(|output| output.target.is_none());
    if to_stdout.is_some_and(|output| output.format == Format::Bson) && stdout().is_terminal() {
        let why = "BSON is not text; write it to a file with -o, or pipe it on";
        return Err(Error::invalid(Setting::OutputFormat, why));
    }
    let is_stdin = |location: &Location| matches!(location, Location::Stdin);
    if asked.inputs.iter().any(|input| input.input.locations().any(is_stdin)) && stdin().is_terminal() {
        console::say("note", "reading documents from the terminal; Ctrl-D ends them");
    }
    if asked.tuning.memory_bytes.is_some() {
        // What a spill frees must go back to the system at once, or the process holds its budget twice.
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    }
    set_on_signals(&handle.stop)?;

    let (saves_rejects, console, started) =
        (asked.rejects.is_some(), Console::new(to_stdout.is_some()), Instant::now());
    let outcome = job.observed_by(console).run_here(Writer(stdout()));
    if outcome.as_ref().err().is_none_or(|error| *error.kind() == ErrorKind::Interrupted) {
        console::summarise(&handle.stats(), started.elapsed());
    }
    let Some(losses) = outcome?.losses().filter(|_| !saves_rejects) else { return Ok(Outcome::Clean) };
    console::say("warning", &format!("{losses} were not saved; --rejects FILE keeps them"));
    Ok(Outcome::Lossy)
}

/// A flag that the first signal sets.
pub(super) fn stop_on_signals() -> Result<Arc<AtomicBool>> {
    let stop = Arc::default();
    set_on_signals(&stop).map(|()| stop)
}

/// The first signal asks the run to stop; a second, for a run stuck on a full pipe, ends the process.
fn set_on_signals(stop: &Arc<AtomicBool>) -> Result<()> {
    // `timeout` sends its one signal twice, to the process and to its group, and that must not lose the last checkpoint.
    const SAME_SIGNAL: Duration = Duration::from_millis(100);
    let was_asked = Arc::new(AtomicBool::new(false));
    let flags = (stop.clone(), was_asked.clone());
    let arm = move || {
        while !flags.0.load(Relaxed) {
            std::thread::sleep(SAME_SIGNAL);
        }
        std::thread::sleep(SAME_SIGNAL);
        flags.1.store(true, Relaxed);
    };
    std::thread::Builder::new()
        .name("signals".into())
        .spawn(arm)
        .map_err(|error| Error::io("cannot start a thread", &error))?;
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, 2, was_asked.clone())
            .and_then(|_| signal_hook::flag::register(signal, stop.clone()))
            .map_err(|error| Error::io("cannot handle signals", &error))?;
    }
    Ok(())
}
