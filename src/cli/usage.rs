//! Usage errors: what to type instead, and never a password.

use super::console;
use crate::flags::{FLAGS, synonym_advice, without_secrets};
use clap::error::{ContextKind, ContextValue, ErrorKind};
use std::ffi::OsString;

/// `typed` is the word that was not understood.
fn advice(command: &str, typed: &str) -> Option<String> {
    Some(match (command, typed) {
        ("join" | "enrich" | "filter", "--limit" | "-n") => "pipe the rows to head".into(),
        ("join" | "enrich", _) if !typed.starts_with('-') => {
            "there are two inputs; give several files as a folder or a quoted glob, such as 'polls/*.csv', and quote any value with a space in it".into()
        }
        _ => FLAGS.word(synonym_advice(command, typed)?),
    })
}

fn advise(error: &mut clap::Error, command: &str) {
    let tip = match (error.kind(), error.get(ContextKind::InvalidArg)) {
        (ErrorKind::UnknownArgument, Some(ContextValue::String(typed))) => advice(command, typed),
        (ErrorKind::InvalidSubcommand, _) if matches!(command, "convert" | "cat" | "dedup" | "select") => {
            Some("`docjoin filter` does that".into())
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

/// Shows help or a usage error. The latter may quote an argument, and so a password. Returns the exit status.
pub fn refuse(mut error: clap::Error, arguments: &[OsString]) -> u8 {
    advise(&mut error, arguments.get(1).and_then(|command| command.to_str()).unwrap_or_default());
    let message = without_secrets(&error, arguments);
    if message == error.to_string() || !error.use_stderr() {
        // It shows colours.
        error.exit();
    }
    console::tell(&message);
    2
}
