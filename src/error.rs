//! Why a job could not start or finish.

use std::{fmt, io};

/// Why a job could not start or finish. The message names the option, input or limit concerned.
#[derive(Debug, Clone)]
pub struct Error {
    pub(crate) message: String,
    /// The line of a script that is at fault, and a line that points into it.
    pub(crate) excerpt: Option<Box<[String; 2]>>,
    pub(crate) cause: Cause,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    Fault,
    /// The reader of the rows went away.
    OutputClosed,
    Interrupted,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), excerpt: None, cause: Cause::Fault }
    }

    pub(crate) fn interrupted() -> Self {
        Self { cause: Cause::Interrupted, ..Self::new("interrupted") }
    }

    pub(crate) fn io(subject: impl fmt::Display, error: &io::Error) -> Self {
        let cause = if error.kind() == io::ErrorKind::BrokenPipe { Cause::OutputClosed } else { Cause::Fault };
        Self { cause, ..Self::new(format!("{subject}: {error}")) }
    }
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self::new(message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Returns early with a formatted message, as a `String` or an [`Error`].
macro_rules! bail {
    ($($message:tt)*) => { return Err(format!($($message)*).into()) };
}
pub(crate) use bail;

/// The candidate that `word` is most likely a slip for.
pub(crate) fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored =
        candidates.into_iter().map(|candidate| (strsim::jaro_winkler(&word, &candidate.to_lowercase()), candidate));
    scored
        .filter(|(score, _)| *score > 0.75)
        .reduce(|best, next| if next.0 > best.0 { next } else { best })
        .map(|best| best.1)
}

/// `; did you mean X?`, or nothing when no candidate is close.
pub(crate) fn suggestion<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(word, candidates).map(|near| format!("; did you mean {near}?")).unwrap_or_default()
}
