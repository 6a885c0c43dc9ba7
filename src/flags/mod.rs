//! The program's flags, as calls to the library's builder. The library takes them as text too.

mod cluster;
mod filter;
mod inputs;
mod join;
mod script;
mod shared;
mod synonyms;
#[cfg(test)]
mod tests;
mod wording;

pub use filter::FilterFlags;
pub use inputs::InputFlags;
pub use join::{EnrichFlags, JoinFlags};
pub use script::ScriptFlags;
pub use shared::{Optionally, one_of};
pub use synonyms::synonym_advice;
pub use wording::{FLAGS, long_name};

use crate::api::{Input, Job, JobBuilder};
use crate::connect::url;
use crate::error::{Error, ErrorKind, Result};
use clap::{Args, Command, FromArgMatches};
use std::ffi::OsString;

/// # From flags
///
/// These take the options as the `docjoin` program does, which suits options that come as text. All its flags can be
/// given but `--explain`, for which there are [`Job::explain`] and [`Job::explain_sql`]. Errors and warnings then speak
/// of flags too.
impl Job {
    /// A join of two inputs, with the flags of `docjoin join`.
    pub fn join(left: Input, right: Input, options: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Self> {
        from_flags(options, |flags: JoinFlags| flags.builder(left, right))?.build()
    }

    /// A stream joined with a table, with the flags of `docjoin enrich`.
    pub fn enrich(stream: Input, table: Input, options: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Self> {
        from_flags(options, |flags: EnrichFlags| flags.builder(stream, table))?.build()
    }

    /// One input alone, with the flags of `docjoin filter`.
    pub fn filter(input: Input, options: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Self> {
        from_flags(options, |flags: FilterFlags| flags.builder(input))?.build()
    }

    /// A streaming SQL script, whose files are relative to the working folder, with the flags of `docjoin run`.
    pub fn sql(script: &str, options: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Self> {
        from_flags(options, |flags: ScriptFlags| flags.apply(JobBuilder::sql(script)))?.build()
    }
}

fn from_flags<Flags: Args + FromArgMatches, Builder>(
    options: impl IntoIterator<Item = impl Into<OsString>>,
    describe: impl FnOnce(Flags) -> Result<Builder>,
) -> Result<Builder> {
    let options: Vec<OsString> = options.into_iter().map(Into::into).collect();
    let matches = Flags::augment_args(Command::new("docjoin").no_binary_name(true)).try_get_matches_from(&options);
    let flags = matches.and_then(|matches| Flags::from_arg_matches(&matches)).map_err(|error| {
        let message = without_secrets(&error, &options);
        let message = message.split("\n\nUsage").next().unwrap_or_default();
        Error::of(ErrorKind::Usage, message.trim_start_matches("error: ").trim_end())
    });
    flags.and_then(describe).map_err(|error| error.worded(FLAGS))
}

/// A usage error's text. It may quote one of the arguments, and so a password.
pub fn without_secrets(error: &clap::Error, arguments: &[OsString]) -> String {
    let arguments: Vec<_> = arguments.iter().map(|argument| argument.to_string_lossy()).collect();
    let addresses = arguments.iter().filter_map(|argument| Some(&argument[argument.find("://")?..]));
    addresses.fold(error.to_string(), |message, address| message.replace(address, &url::redacted(address)))
}
