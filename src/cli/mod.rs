//! The command line: flags in, a job out; then progress, a summary and an exit status.

mod bench;
mod cluster;
mod console;
pub mod enrich;
mod execute;
pub mod filter;
mod generate;
mod inputs;
pub mod join;
mod patterns;
pub mod run;
mod semi_stream;
mod serve;
mod shared;
mod staleness;
mod state;
#[cfg(test)]
mod tests;
mod usage;
mod warehouse;
pub mod wording;

use crate::error::{Error, ErrorKind, Result};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use wording::FLAGS;

const EXAMPLES: &str = "\
Examples:
  docjoin join events.xml visitors.ndjson --match Target=Profile
  docjoin filter polls/ --dedup-key station --dedup-key time -o unique.csv
  docjoin patterns events.xml visitors.ndjson

Exit status: 0 finished; 1 finished, but rejected or late documents were not saved; 2 failed.";

/// Join streams of XML, JSON, BSON and CSV documents by key, time, place and pattern.
#[derive(Parser)]
#[command(name = "docjoin", version, after_help = EXAMPLES, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Join two streams
    Join(Box<join::Arguments>),
    /// Join a stream with master data in a file or in MongoDB
    Enrich(Box<enrich::Arguments>),
    /// Drop invalid, late and duplicate documents; with no options, convert between formats
    Filter(Box<filter::Arguments>),
    /// Run a streaming SQL script: chains of joins, windows and aggregates
    Run(Box<run::Arguments>),
    /// Show the tree patterns in the data, and how two inputs could be joined
    Patterns(Box<patterns::Arguments>),
    /// Write a seeded stream of made-up documents
    Generate(Box<generate::Arguments>),
    /// Measure docjoin, on generated data or your own
    Bench(Box<bench::Arguments>),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write a man page for each command into a folder, such as ~/.local/share/man/man1
    Man { folder: PathBuf },
}

/// How a command that finished went.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Clean,
    /// Documents were rejected or late, and not saved.
    Lossy,
}

fn print(text: &[u8]) -> Result<Outcome> {
    std::io::stdout().write_all(text).map(|()| Outcome::Clean).map_err(|error| Error::io("stdout", &error))
}

fn run(command: Command) -> Result<Outcome> {
    match command {
        Command::Join(arguments) => arguments.run(),
        Command::Enrich(arguments) => arguments.run(),
        Command::Filter(arguments) => arguments.run(),
        Command::Run(arguments) => arguments.run(),
        Command::Patterns(arguments) => arguments.run(),
        Command::Generate(arguments) => arguments.run(),
        Command::Bench(arguments) => arguments.run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "docjoin", &mut script);
            print(&script)
        }
        Command::Man { folder } => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
            .map(|()| Outcome::Clean)
            .map_err(|error| Error::io(folder.display(), &error)),
    }
}

fn parse() -> Result<Command, clap::Error> {
    let matches = Cli::command().try_get_matches()?;
    let mut command = Cli::from_arg_matches(&matches)?.command;
    let program = match &mut command {
        Command::Join(arguments) => &mut arguments.program,
        Command::Enrich(arguments) => &mut arguments.program,
        Command::Filter(arguments) => &mut arguments.program,
        Command::Run(arguments) => &mut arguments.program,
        _ => return Ok(command),
    };
    matches.subcommand().into_iter().for_each(|(name, matches)| program.state.identify(name, matches));
    Ok(command)
}

/// The whole of the `docjoin` program.
pub fn main() -> ExitCode {
    let command = match parse() {
        Ok(command) => command,
        Err(error) => return usage::refuse(error),
    };
    let wording = if matches!(command, Command::Run(_)) { crate::sql::wording(FLAGS) } else { FLAGS };
    match run(command) {
        Ok(Outcome::Clean) => ExitCode::SUCCESS,
        Ok(Outcome::Lossy) => ExitCode::from(1),
        Err(error) if *error.kind() == ErrorKind::OutputClosed => ExitCode::SUCCESS,
        Err(error) => {
            console::fail(&error.worded(wording));
            ExitCode::from(2)
        }
    }
}
