//! A script's text, and how a message points into it.

use super::syntax::Name;
use crate::connect::url;
use crate::error::{Error, ErrorKind};
use crate::expr::SyntaxError;
use crate::spec::InputSpec;
use std::path::PathBuf;

pub struct Script {
    /// What messages call it.
    pub name: String,
    pub text: String,
    /// What its files are relative to.
    pub folder: PathBuf,
    /// Inputs that the caller gives, each in the role of the stream or table that it is for.
    pub sources: Vec<InputSpec>,
}

impl Script {
    pub(super) fn given_source(&self, name: &Name) -> Option<&InputSpec> {
        self.sources.iter().find(|source| source.role.eq_ignore_ascii_case(&name.text))
    }

    /// The line that `at` is in, then that line's number and the column of `at`, which count from 1.
    fn locate(&self, at: usize) -> (&str, usize, usize) {
        let start = self.text[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let text = self.text[start..].lines().next().unwrap_or_default();
        (text, self.text[..start].matches('\n').count() + 1, self.text[start..at].chars().count() + 1)
    }

    /// `file:line:column`
    pub(super) fn place(&self, at: usize) -> String {
        let (_, line, column) = self.locate(at);
        format!("{}:{line}:{column}", self.name)
    }

    pub(super) fn point_at(&self, error: &SyntaxError) -> Error {
        const SHOWN_CHARS: usize = 100;
        let (text, line, column) = self.locate(error.at);
        let skipped = (column - 1).saturating_sub(SHOWN_CHARS);
        let shown = url::masked(text).replace('\t', " ").chars().skip(skipped).take(2 * SHOWN_CHARS).collect();
        let message = format!("{}: error: {}", self.place(error.at), url::masked(&error.message));
        Error::of(ErrorKind::Script { line, column }, message)
            .with_excerpt([shown, " ".repeat(column - 1 - skipped) + "^"])
    }
}
