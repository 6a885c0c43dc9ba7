//! Runs a job as the program does: to standard output, with signals, progress and an exit status.

use super::console::{self, Console};
use super::{Outcome, check_apart, print, signals};
use crate::api::{Job, Spec};
use crate::connect::Location;
use crate::connect::identity::STDOUT;
use crate::error::{Error, ErrorKind, Result};
use crate::format::Format;
use crate::message::Setting;
use std::io::{IsTerminal, stdin, stdout};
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

    let (saves_rejects, console, started) =
        (asked.rejects.is_some(), Console::new(to_stdout.is_some()), Instant::now());
    let outcome = job.observed_by(console).run_to_stdout();
    if outcome.as_ref().err().is_none_or(|error| *error.kind() == ErrorKind::Interrupted) {
        console::summarise(&handle.stats(), started.elapsed());
    }
    let Some(losses) = outcome?.losses().filter(|_| !saves_rejects) else { return Ok(Outcome::Clean) };
    console::say("warning", &format!("{losses} were not saved; --rejects FILE keeps them"));
    Ok(Outcome::Lossy)
}
