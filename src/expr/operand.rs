//! Paths as options take them: looser than in an expression, since there are no operators to tell apart.

use super::lexer::quoted_bytes;
use super::{Expr, Parser, Path, PathStep, Size};
use crate::error::bail;

/// Cuts `text` at each of `marks` that is outside quotes, brackets and parentheses.
pub fn split_outside_quotes<'t>(text: &'t str, marks: &[char]) -> Vec<&'t str> {
    let (mut parts, mut start, mut depth, mut quote) = (Vec::new(), 0, 0usize, None);
    for (at, c) in text.char_indices() {
        match c {
            _ if quote.is_some() => quote = quote.filter(|&quote| quote != c),
            _ if depth == 0 && marks.contains(&c) => {
                parts.push(&text[start..at]);
                start = at + 1;
            }
            '"' => quote = Some(c),
            '\'' if depth > 0 => quote = Some(c),
            '(' | '[' => depth += 1,
            ')' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    parts.push(&text[start..]);
    parts
}

/// A path, or an expression in parentheses.
pub fn parse_operand(text: &str) -> Result<Expr, String> {
    let text = text.trim();
    if text.starts_with('(') {
        return Expr::parse(text);
    }
    let mut path = Path::new(parse_steps(text)?);
    path.record_steps =
        usize::from(text.starts_with('/') && path.first_name().is_some() && path.root == super::Root::Document);
    Ok(Expr::Path(path))
}

pub fn parse_steps(text: &str) -> Result<Vec<PathStep>, String> {
    let mut rest = text.trim();
    if rest.is_empty() {
        bail!("the path is empty; the whole document is .");
    }
    let mut steps = Vec::new();
    while let Some(after) = rest.strip_prefix("../") {
        steps.push(PathStep::Name("$parent".into()));
        rest = after;
    }
    rest = rest.strip_prefix("./").or(rest.strip_prefix(['.', '/'])).unwrap_or(rest);
    while !rest.is_empty() {
        let length = if let Some(inner) = rest.strip_prefix('[') {
            let condition = closed_bracket(inner).ok_or_else(|| format!("a [ is never closed in '{text}'"))?;
            steps.push(Parser::parse_all(condition, Parser::bracketed)?);
            condition.len() + 2
        } else if rest.starts_with('"') {
            let length = quoted_bytes(rest).ok_or_else(|| format!("a \" is never closed in '{text}'"))?;
            steps.push(PathStep::Name(rest[1..length - 1].replace("\"\"", "\"")));
            length
        } else {
            let length = rest.find(['.', '/', '[']).unwrap_or(rest.len());
            if length == 0 {
                bail!("'{text}' has an empty step; a name with a dot or slash in it goes in \"double quotes\"");
            }
            steps.push(PathStep::Name(rest[..length].into()));
            length
        };
        rest = match &rest[length..] {
            after if after.is_empty() || after.starts_with('[') => after,
            after => after
                .strip_prefix(['.', '/'])
                .filter(|next| !next.is_empty())
                .ok_or_else(|| format!("'{text}' is not a path"))?,
        };
    }
    Size::of_steps(&steps).check_depth().map(|()| steps)
}

/// What stands before the `]` that closes a bracket already open.
fn closed_bracket(text: &str) -> Option<&str> {
    let (mut at, mut depth) = (0, 0);
    loop {
        at += text[at..].find(['[', ']', '\'', '"'])?;
        match text.as_bytes()[at] {
            b']' if depth == 0 => return Some(&text[..at]),
            b']' => depth -= 1,
            b'[' => depth += 1,
            _ => at += quoted_bytes(&text[at..])? - 1,
        }
        at += 1;
    }
}
