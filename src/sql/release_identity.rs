//! The text by which state of format 1 knows a script. Any change here would keep such state from resuming.

use super::syntax::Statement;
use crate::connect::url;
use crate::expr::{Class, Parsed, Parser};
use crate::spec::InputSpec;

/// What the script adds to the spec's `release_identity`: its words without comments or spacing, and its inputs' names.
pub fn release_identity(text: &str, statements: &[Statement], inputs: &[InputSpec]) -> Parsed<String> {
    // Views, and how tables are scheduled, are no part of it.
    let free = statements.iter().filter_map(|statement| match statement {
        Statement::View { query, .. } => Some(query.statement_at..query.span.end),
        Statement::Stored { settings_span, .. } => Some(settings_span.clone()),
        _ => None,
    });
    let (free, mut words, mut identity) = (free.collect::<Vec<_>>(), Parser::new(text)?, String::new());
    while let word = words.advance()
        && word.class != Class::End
    {
        if (word.text != ";" || free.is_empty()) && !free.iter().any(|span| span.contains(&word.at)) {
            identity += &format!("{}\0", url::without_secrets(&word.content()));
        }
    }
    Ok(inputs.iter().fold(identity, |identity, input| identity + &input.input.name() + "\0"))
}
