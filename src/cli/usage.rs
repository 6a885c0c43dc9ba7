//! Usage errors: what to type instead, and never a password.

use super::console;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use std::process::ExitCode;

const JOINS: &[&str] = &["join", "enrich"];
const FILTER: &[&str] = &["filter"];
const JOBS: &[&str] = &["join", "enrich", "filter"];

/// In these commands, other tools' words for an option, and docjoin's.
const SYNONYMS: &[(&[&str], &str, &str)] = &[
    (JOINS, "--key --keys --by --using -k", "equal keys are --on PATH"),
    (JOINS, "--left-on --right-on --left-key --right-key", "equal keys are --on LEFT_PATH=RIGHT_PATH"),
    (JOINS, "--radius --distance", "a greatest distance is --near, as in --near 100m"),
    (JOINS, "--window --tolerance", "a greatest time apart is --within, as in --within 60s"),
    (JOINS, "--how --left --right --outer --full --anti --semi", "the kind of join is --type, as in --type left"),
    (JOINS, "--left-where --right-where --filter", "a condition on one input is --left-keep or --right-keep"),
    (FILTER, "--where --filter", "a condition is --keep EXPR"),
    (FILTER, "--key --unique --distinct -k", "repeats are dropped by --dedup-key PATH"),
    (FILTER, "--radius --near", "for duplicates it is --dedup-radius"),
    (FILTER, "--window --within", "for duplicates it is --dedup-window"),
    (JOBS, "--fields --project", "fields are chosen by --select 'a, b.c AS d'"),
    (JOBS, "--lat --lon", "a place in two fields is --place LAT,LON"),
    (JOBS, "--no-header --header", "a CSV file with no header takes --columns a,b,c"),
    (JOBS, "--output-format --csv --json --xml -f", "the output's format is --to, and an input's is --format"),
    (JOBS, "--limit -n", "pipe the rows to head"),
];

/// `typed` is the word that was not understood.
fn advice(command: &str, typed: &str) -> Option<&'static str> {
    let synonym =
        SYNONYMS.iter().find(|entry| entry.0.contains(&command) && entry.1.split(' ').any(|word| word == typed));
    match synonym {
        Some(entry) => Some(entry.2),
        None if JOINS.contains(&command) && !typed.starts_with('-') => Some(
            "there are two inputs; give several files as a folder or a quoted glob, such as 'polls/*.csv', and quote any value with a space in it",
        ),
        None => None,
    }
}

fn advise(error: &mut clap::Error, command: &str) {
    let tip = match (error.kind(), error.get(ContextKind::InvalidArg)) {
        (ErrorKind::UnknownArgument, Some(ContextValue::String(typed))) => advice(command, typed),
        (ErrorKind::InvalidSubcommand, _) if matches!(command, "convert" | "cat" | "dedup" | "select") => {
            Some("`docjoin filter` does that")
        }
        _ => None,
    };
    if let Some(tip) = tip {
        for guess in [ContextKind::SuggestedArg, ContextKind::SuggestedSubcommand, ContextKind::Usage] {
            error.remove(guess);
        }
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
}

/// Shows help or a usage error. The latter may quote an argument, and so a password.
pub fn refuse(mut error: clap::Error) -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    advise(&mut error, arguments.get(1).and_then(|command| command.to_str()).unwrap_or_default());
    let message = crate::flags::without_secrets(&error, &arguments);
    if message == error.to_string() || !error.use_stderr() {
        // It shows colours.
        error.exit();
    }
    console::tell(&message);
    ExitCode::from(2)
}
