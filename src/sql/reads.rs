//! Which tables a view reads. The store runs its query, so only the tokens are looked at.

use super::refuse;
use super::syntax::Name;
use crate::expr::{Class, Parsed, Token};

/// Whether the token is one of these keywords or symbols, set apart by spaces.
pub fn is(token: Option<&Token>, words: &str) -> bool {
    token.is_some_and(|token| words.split(' ').any(|word| token.text.eq_ignore_ascii_case(word)))
}

pub fn is_name(token: &Token) -> bool {
    matches!(token.class, Class::Word | Class::Quoted)
}

/// The names that the query defines for itself: `name [(columns)] AS (…)`.
pub fn own_names(tokens: &[Token]) -> Vec<String> {
    let is_defined = |&at: &usize| {
        let columns =
            if is(tokens.get(at + 1), "(") { tokens[at..].iter().position(|token| token.text == ")") } else { None };
        let after = at + 1 + columns.unwrap_or(0);
        is(tokens.get(at - 1), "WITH RECURSIVE ,")
            && is(tokens.get(after), "AS")
            && is(tokens.get(after + 1), "( NOT MATERIALIZED")
    };
    (1..tokens.len()).filter(is_defined).map(|at| tokens[at].content()).collect()
}

/// What is known within one pair of brackets.
#[derive(Default)]
struct Level {
    is_query: bool,
    is_in_from: bool,
}

/// Each name that stands where a table does.
pub fn tables(tokens: &[Token]) -> Parsed<Vec<Name>> {
    let (mut names, mut outer, mut level, mut wants_table) = (Vec::new(), Vec::new(), Level::default(), false);
    for (at, token) in tokens.iter().enumerate() {
        let (this, before, after) = (Some(token), tokens[..at].last(), tokens.get(at + 1));
        if wants_table && is(this, "LATERAL ONLY") || is(before, ". AS") && is_name(token) {
            continue;
        }
        let is_table = std::mem::take(&mut wants_table);
        if is(this, "(") || is(this, "[") && !is_table {
            outer.push(std::mem::replace(&mut level, Level { is_query: false, is_in_from: is_table }));
            wants_table = is_table;
        } else if is(this, ") ]") {
            let Some(resumed) = outer.pop() else { return refuse(token.at, "nothing opens this bracket") };
            level = resumed;
        } else if is(this, "SELECT VALUES WITH") && !is(after, "ORDINALITY TIME") {
            level = Level { is_query: true, is_in_from: false };
        } else if is(this, "FROM") && level.is_query && !is(before, "DISTINCT") {
            (level.is_in_from, wants_table) = (true, true);
        } else if is(this, "WHERE GROUP HAVING ORDER LIMIT UNION INTERSECT EXCEPT")
            || is(this, "WINDOW") && is(tokens.get(at + 2), "AS")
        {
            level.is_in_from = false;
        } else if is(this, "JOIN TABLE") || is(this, ",") && level.is_in_from {
            wants_table = true;
        } else if is(this, "IN") {
            // SQLite takes a table here, and PostgreSQL has position(a IN b).
            let opening = tokens[..at].iter().rposition(|token| token.text == "(").unwrap_or(0);
            wants_table = after.is_some_and(is_name) && !is(tokens[..opening].last(), "position");
        } else if is_table && (!is_name(token) || is(after, ".")) {
            return refuse(token.at, "a view reads stored tables and views by their declared names alone");
        } else if is_table && !is(after, "(") {
            names.push(Name { text: token.content(), at: token.at });
        }
    }
    Ok(names)
}
