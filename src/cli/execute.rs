//! Runs a job as the program does: to standard output, with signals, progress and an exit status.

use super::console::{self, Console};
use super::{Outcome, check_apart, print, signals, tell};
use crate::api::{Job, Spec};
use crate::connect::Location;
use crate::connect::identity::{STDOUT, is_regular};
use crate::error::{Error, ErrorKind, Result};
use crate::format::Format;
use crate::message::Setting;
use std::io::{IsTerminal, stderr, stdin, stdout};
use std::time::Instant;

/// Under a smaller budget, what a spill frees must go back to the system at once, or the process holds it twice.
const TIGHT_BYTES: usize = 512 << 20;

/// What to print instead of running a job.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Explanation {
    Plan,
    Sql,
}

/// Refuses to write a binary format to a terminal.
pub(super) fn check_printable(format: Format) -> Result<()> {
    if format.is_text() || !stdout().is_terminal() {
        return Ok(());
    }
    let why =
        format!("{} is not text; write it to a file with -o, or pipe it on", format.with_header().unwrap_or("BSON"));
    Err(Error::invalid(Setting::OutputFormat, why))
}

pub(super) fn job(spec: Spec, explanation: Option<Explanation>) -> Result<Outcome> {
    let job = Job::unplanned(spec);
    job.notes().iter().for_each(|note| console::say("note", note));
    if let Some(explanation) = explanation {
        let mut inputs = job.spec().dataflow.inputs.iter();
        inputs.try_for_each(|input| check_apart(&input.input, "standard output", STDOUT.as_ref()))?;
        return print(if explanation == Explanation::Sql { job.explain_sql() } else { job.explain() }?.as_bytes());
    }
    let (asked, handle) = (&job.spec().dataflow, job.handle());
    let to_stdout = asked.outputs().find(|output| output.target.is_none());
    to_stdout.map_or(Ok(()), |output| check_printable(output.format))?;
    let is_stdin = |location: &Location| matches!(location, Location::Stdin);
    if asked.inputs.iter().any(|input| input.input.locations().any(is_stdin)) && stdin().is_terminal() {
        console::say("note", "reading documents from the terminal; Ctrl-D ends them");
    }
    if asked.tuning.budget_bytes() <= TIGHT_BYTES {
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    }
    signals::stop_job(handle.stop.clone())?;

    if can_stay(to_stdout.is_some()) {
        handle.keep_dashboard();
    }

    let (saves_rejects, wording) = (asked.rejects.is_some(), asked.wording);
    let (console, started) = (Console::new(to_stdout.is_some()), Instant::now());
    let outcome = job.observed_by(console).run_to_stdout();
    if outcome.as_ref().err().is_none_or(|error| *error.kind() == ErrorKind::Interrupted) {
        console::summarise(&handle.stats(), started.elapsed());
    }
    let outcome = outcome.map(|stats| {
        let Some(losses) = stats.losses().filter(|_| !saves_rejects) else { return Outcome::Clean };
        console::say("warning", &format!("{losses} were not saved; --rejects FILE keeps them"));
        Outcome::Lossy
    });
    let Some(_dashboard) = handle.take_dashboard().filter(|_| !handle.stop.is_asked()) else { return outcome };
    let (status, url) = (tell(outcome, wording), handle.dashboard_url().unwrap_or_default());
    console::say("note", &format!("the job has ended; its dashboard stays at {url} until Ctrl-C"));
    while !handle.stop.is_asked() {
        std::thread::sleep(signals::LOOK_EVERY);
    }
    Ok(Outcome::Told(status))
}

/// Whether someone is at a terminal to end the process, and no program is waiting for the end of its rows.
fn can_stay(has_rows_on_stdout: bool) -> bool {
    stderr().is_terminal() && (!has_rows_on_stdout || stdout().is_terminal() || is_regular(STDOUT.as_ref()))
}
