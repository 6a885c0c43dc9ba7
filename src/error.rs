//! Why a job could not start or finish.

use crate::message::{Mention, Message, Setting, Wording, message};
use std::{fmt, io};

/// Why a job could not start or finish. [`Error::kind`] is for programs. The message is for people: it names the
/// setting, input or limit concerned, spelt as the job was given.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: Message,
    wording: Wording,
    excerpt: Option<[String; 2]>,
    /// What the system said, if the error is its own.
    io_kind: Option<io::ErrorKind>,
}

/// What went wrong. An `input` is `left`, `right`, `input`, or its name in a script.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting's value cannot be used, or the setting does not fit this job.
    InvalidSetting { setting: Setting, input: Option<String> },
    /// The job needs a setting that was not given.
    MissingSetting { setting: Setting, input: Option<String> },
    /// Two settings exclude each other.
    ConflictingSettings { settings: [Setting; 2], input: Option<String> },
    /// Options that were given as flags could not be parsed.
    Usage,
    /// A mistake in a script. Both numbers count from 1, and the column counts characters.
    Script { line: usize, column: usize },
    /// An expression compares things that cannot be compared, is past a limit, or wants one value of several rows.
    Expression,
    /// An input cannot be opened, or read any further.
    Input,
    /// A row cannot be written.
    Output,
    /// The reader of the rows went away.
    OutputClosed,
    /// A strict job met a document that is invalid or late.
    Rejected,
    /// A checkpoint, or state on disk, cannot be read, written or used by this job.
    State,
    /// A process of the cluster is missing, has failed, or runs another job.
    Cluster,
    /// The warehouse's database failed, or does not fit this job.
    Warehouse,
    /// This build lacks the cargo feature that the job needs.
    MissingFeature,
    /// The job was told to stop.
    Interrupted,
    /// Anything else, such as a thread that cannot be started.
    Other,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// What went wrong, for a program to match on.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.kind
    }

    pub(crate) fn of(kind: ErrorKind, message: impl Into<Message>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            wording: Wording::default(),
            excerpt: None,
            io_kind: None,
        }))
    }

    /// For code that cannot tell what it works for. Its caller says that with [`Self::or_kind`].
    pub(crate) fn new(message: impl Into<Message>) -> Self {
        Self::of(ErrorKind::Other, message)
    }

    pub(crate) fn invalid(setting: impl Into<Mention>, message: impl Into<Message>) -> Self {
        let Mention { setting, input, .. } = setting.into();
        Self::of(ErrorKind::InvalidSetting { setting, input }, message)
    }

    /// An invalid setting whose message is the setting, a colon and `why`.
    pub(crate) fn bad_value(setting: impl Into<Mention>, why: impl Into<Message>) -> Self {
        let setting = setting.into();
        Self::invalid(setting.clone(), message!(setting, ": ", why))
    }

    pub(crate) fn missing(setting: impl Into<Mention>, message: impl Into<Message>) -> Self {
        let Mention { setting, input, .. } = setting.into();
        Self::of(ErrorKind::MissingSetting { setting, input }, message)
    }

    pub(crate) fn conflict(first: impl Into<Mention>, second: Setting, message: impl Into<Message>) -> Self {
        let Mention { setting, input, .. } = first.into();
        Self::of(ErrorKind::ConflictingSettings { settings: [setting, second], input }, message)
    }

    pub(crate) fn interrupted() -> Self {
        Self::of(ErrorKind::Interrupted, "interrupted")
    }

    pub(crate) fn io(subject: impl Into<Message>, error: &io::Error) -> Self {
        // Readers and writers can only return an `io::Error`, so ours may come inside one.
        if let Some(own) = error.get_ref().and_then(|inner| inner.downcast_ref::<Self>()) {
            return own.clone().about(subject);
        }
        let kind = if error.kind() == io::ErrorKind::BrokenPipe { ErrorKind::OutputClosed } else { ErrorKind::Other };
        let mut own = Self::of(kind, message!(subject, ": {error}"));
        own.0.io_kind = Some(error.kind());
        own
    }

    /// A failure to read `name`. An error of ours, from a server's reader, already says what it is about.
    pub(crate) fn reading(name: &str, error: io::Error) -> Self {
        let own = error.downcast::<Self>().unwrap_or_else(|error| Self::new(error).about(name));
        own.or_kind(ErrorKind::Input)
    }

    pub(crate) fn writing(subject: impl Into<Message>, error: &io::Error) -> Self {
        Self::io(subject, error).or_kind(ErrorKind::Output)
    }

    /// Gives it a kind, unless it has one.
    pub(crate) fn or_kind(mut self, kind: ErrorKind) -> Self {
        if self.0.kind == ErrorKind::Other {
            self.0.kind = kind;
        }
        self
    }

    /// Puts what it is about before the message.
    pub(crate) fn about(mut self, subject: impl Into<Message>) -> Self {
        self.0.message = message!(subject, ": ", &self.0.message);
        self
    }

    /// Has it displayed in a front end's words.
    pub(crate) fn worded(mut self, wording: Wording) -> Self {
        self.0.wording = wording;
        self
    }

    /// Adds the line of a script that is at fault, and a line that points into it.
    pub(crate) fn with_excerpt(mut self, excerpt: [String; 2]) -> Self {
        self.0.excerpt = Some(excerpt);
        self
    }

    pub(crate) fn excerpt(&self) -> Option<&[String; 2]> {
        self.0.excerpt.as_ref()
    }

    pub(crate) fn message(&self) -> &Message {
        &self.0.message
    }

    /// Whether a file or a folder does not exist.
    #[cfg_attr(not(feature = "python"), expect(dead_code))]
    pub(crate) fn is_not_found(&self) -> bool {
        self.0.io_kind == Some(io::ErrorKind::NotFound)
    }

    /// Whether something failed, as against the job being stopped or its reader going away.
    pub(crate) fn is_fault(&self) -> bool {
        !matches!(self.0.kind, ErrorKind::Interrupted | ErrorKind::OutputClosed)
    }
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self::new(message)
    }
}

impl From<Message> for Error {
    fn from(message: Message) -> Self {
        Self::new(message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.wording.word(&self.0.message))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error").field("kind", self.kind()).field("message", &self.to_string()).finish()
    }
}

impl std::error::Error for Error {}

/// Returns early. After an [`ErrorKind`] and a colon come the pieces of a [`message!`]. With no kind it takes what
/// `format!` does, and gives a `String`, a [`Message`] or an [`Error`].
macro_rules! bail {
    ($kind:ident: $($pieces:tt)*) => {
        return Err($crate::error::Error::of($crate::error::ErrorKind::$kind, $crate::message::message!($($pieces)*)))
    };
    ($($text:tt)*) => { return Err(format!($($text)*).into()) };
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
