//! The command line: commands in; progress, a summary and an exit status out.

mod bench;
mod console;
mod execute;
mod generate;
mod identity;
mod jobs;
mod patterns;
mod semi_stream;
mod signals;
mod staleness;
mod usage;

use crate::connect::Input;
use crate::connect::identity::is_regular;
use crate::error::{Error, ErrorKind, Result};
use crate::flags::FLAGS;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use jobs::JobCommand;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const EXAMPLES: &str = "\
Examples:
  docjoin join events.xml visitors.ndjson --match Target=Profile
  docjoin filter polls/ --dedup-key station --dedup-key time -o unique.csv
  docjoin patterns events.xml visitors.ndjson

Exit status: 0 finished; 1 finished, but rejected or late documents were not saved; 2 failed or interrupted.";

/// Join streams of XML, JSON, BSON and CSV documents by key, time, place and pattern.
#[derive(Parser)]
#[command(name = "docjoin", version, after_help = EXAMPLES, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Job(JobCommand),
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
    /// It has been told of already, and has this exit status.
    Told(u8),
}

fn print(text: &[u8]) -> Result<Outcome> {
    std::io::stdout().write_all(text).map(|()| Outcome::Clean).map_err(|error| Error::io("stdout", &error))
}

/// Refuses to have `writer` write a file that the input reads.
fn check_apart(input: &Input, writer: &str, file: &Path) -> Result<()> {
    let overlap = input.overlaps(file, false).next().filter(|_| is_regular(file));
    overlap.map_or(Ok(()), |overlap| Err(overlap.describe(writer, file).into()))
}

fn run(command: Command, identity: String) -> Result<Outcome> {
    signals::survive_size_limit()?;
    match command {
        Command::Job(job) => job.run(identity),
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

/// The command, and the text by which state of format 1 knows it.
fn parse(arguments: &[OsString]) -> Result<(Command, String), clap::Error> {
    let matches = Cli::command().try_get_matches_from(arguments)?;
    let identity = matches.subcommand().map(|(name, matches)| identity::release_identity(name, matches));
    Ok((Cli::from_arg_matches(&matches)?.command, identity.unwrap_or_default()))
}

/// The whole of the `docjoin` program.
pub fn main() -> ExitCode {
    ExitCode::from(exit_status(&std::env::args_os().collect::<Vec<_>>()))
}

/// Runs the program. The first of `arguments` is its name.
pub fn exit_status(arguments: &[OsString]) -> u8 {
    let (command, identity) = match parse(arguments) {
        Ok(parsed) => parsed,
        Err(error) => return usage::refuse(error, arguments),
    };
    let wording = if matches!(command, Command::Job(JobCommand::Run(_))) { crate::sql::wording(FLAGS) } else { FLAGS };
    tell(run(command, identity), wording)
}

/// Says what went wrong, if anything did. Returns the exit status.
fn tell(outcome: Result<Outcome>, wording: crate::message::Wording) -> u8 {
    match outcome {
        Ok(Outcome::Told(status)) => status,
        Ok(Outcome::Clean) => 0,
        Ok(Outcome::Lossy) => 1,
        Err(error) if *error.kind() == ErrorKind::OutputClosed => 0,
        Err(error) if *error.kind() == ErrorKind::Interrupted => {
            console::say("note", "interrupted");
            2
        }
        Err(error) => {
            console::fail(&error.worded(wording));
            2
        }
    }
}
