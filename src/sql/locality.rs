//! Whether a view groups, joins and windows only within `partition_start`. Whatever is not understood says no.

use super::reads::{is, is_name};
use crate::expr::{Class, Token};
use crate::warehouse::catalog::PARTITION_START;

/// Words that reach across partitions, or may; and those whose value changes while the rows do not.
const REACHING: &str = "INTERSECT EXCEPT LIMIT OFFSET FETCH WITH VALUES TABLE WINDOW ROLLUP CUBE GROUPING RIGHT FULL \
    CROSS NATURAL LATERAL TABLESAMPLE now random randomblob clock_timestamp statement_timestamp transaction_timestamp \
    age current_timestamp current_date current_time localtime localtimestamp 'now' 'today' 'yesterday' 'tomorrow'";
/// What may stand before a bracket and is known to be no aggregate.
const ROW_WISE: &str = "SELECT DISTINCT ALL WHERE ON USING AND OR NOT IN IS LIKE BETWEEN CASE WHEN THEN ELSE BY OVER FILTER \
    CAST numeric decimal varchar abs ceil ceiling coalesce concat date date_part date_trunc datetime exp extract floor \
    greatest ifnull iif instr json_extract julianday least length ln log lower ltrim mod nullif position pow power replace \
    round rtrim sign sqrt strftime substr substring time to_char trim trunc unixepoch upper";

type Tokens<'a, 't> = &'a [Token<'t>];

/// The tokens outside all brackets, with their places.
fn outermost<'a, 't>(tokens: Tokens<'a, 't>) -> impl Iterator<Item = (usize, &'a Token<'t>)> {
    let mut depth = 0;
    tokens.iter().enumerate().filter(move |(_, token)| {
        depth -= i32::from(is(Some(token), ") ]"));
        let is_outside = depth == 0;
        depth += i32::from(is(Some(token), "( ["));
        is_outside
    })
}

fn find(tokens: Tokens, words: &str) -> Option<usize> {
    outermost(tokens).find(|entry| is(Some(entry.1), words)).map(|entry| entry.0)
}

fn split<'a, 't>(tokens: Tokens<'a, 't>, word: &str) -> Vec<Tokens<'a, 't>> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for (at, _) in outermost(tokens).filter(|entry| is(Some(entry.1), word)) {
        parts.push(&tokens[start..at]);
        start = at + 1;
    }
    parts.push(&tokens[start..]);
    parts
}

fn before<'a, 't>(tokens: Tokens<'a, 't>, words: &str) -> Tokens<'a, 't> {
    &tokens[..find(tokens, words).unwrap_or(tokens.len())]
}

/// What is in the brackets that `tokens` starts with, and what follows them.
fn bracketed<'a, 't>(tokens: Tokens<'a, 't>) -> Option<(Tokens<'a, 't>, Tokens<'a, 't>)> {
    let end = find(tokens, ")").filter(|_| is(tokens.first(), "("))?;
    Some((&tokens[1..end], &tokens[end + 1..]))
}

fn name(token: &Token) -> Option<String> {
    is_name(token).then(|| token.content().to_ascii_lowercase())
}

fn is_key(token: &Token) -> bool {
    name(token).is_some_and(|name| name == PARTITION_START)
}

/// The tables of a `FROM`, each with whether every row has its partition. After a left join, a row may not.
struct From(Vec<(String, bool)>);

impl From {
    /// `None` unless each join equates partitions.
    fn parse(tokens: Tokens) -> Option<Self> {
        let (mut from, mut is_left) = (Self(Vec::new()), false);
        for part in split(tokens, "JOIN") {
            let kept = part.len() - part.iter().rev().take_while(|token| is(Some(token), "INNER LEFT OUTER")).count();
            let (table, condition) = part[..kept].split_at(before(&part[..kept], "ON USING").len());
            let alias = match table {
                [table] | [table, _] | [table, _, _] if !is_name(table) => return None,
                [alias] | [_, alias] => name(alias)?,
                [_, word, alias] if is(Some(word), "AS") => name(alias)?,
                _ => return None,
            };
            if find(condition, ",").is_some() || !(from.0.is_empty() || from.is_joined(&alias, condition)) {
                return None;
            }
            from.0.push((alias, !is_left));
            is_left = is(part.get(kept), "LEFT");
        }
        Some(from)
    }

    fn is_joined(&self, alias: &str, condition: Tokens) -> bool {
        let Some((word, condition)) = condition.split_first() else { return false };
        let whole = bracketed(condition).filter(|found| found.1.is_empty()).map_or(condition, |found| found.0);
        if is(Some(word), "USING") {
            return whole.iter().any(is_key);
        }
        let equates = |conjunct: &Tokens| match conjunct {
            [a, a_dot, a_key, equals, b, b_dot, b_key] if [a_dot.text, equals.text, b_dot.text] == [".", "=", "."] => {
                let links = |new: &Token, old: &Token| {
                    name(new).as_deref() == Some(alias)
                        && self.0.iter().any(|known| Some(&known.0) == name(old).as_ref())
                };
                is_key(a_key) && is_key(b_key) && (links(a, b) || links(b, a))
            }
            _ => false,
        };
        // Beside these, an AND may not be the outermost operator.
        let betweens = |conjunct: &Tokens| find(conjunct, "BETWEEN").is_some();
        let conjuncts = split(whole, "AND");
        find(whole, "OR CASE").is_none()
            && (0..conjuncts.len()).any(|at| equates(&conjuncts[at]) && !conjuncts[..at].last().is_some_and(betweens))
    }

    /// Whether the expression is the partition of every row.
    fn is_partition(&self, tokens: Tokens) -> bool {
        match tokens {
            [key] => is_key(key),
            [table, dot, key] => {
                dot.text == "." && is_key(key) && name(table).is_some_and(|table| self.0.contains(&(table, true)))
            }
            _ => false,
        }
    }

    fn is_partition_item(&self, item: Tokens) -> bool {
        match item {
            [value @ .., word, alias] if is(Some(word), "AS") => is_key(alias) && self.is_partition(value),
            _ => self.is_partition(item),
        }
    }
}

/// Whether the call that starts at `call`'s bracket has an `OVER`.
fn has_window(call: Tokens) -> bool {
    let rest = bracketed(call).map_or(&[][..], |found| found.1);
    let rest = if is(rest.first(), "FILTER") { bracketed(&rest[1..]).map_or(&[][..], |found| found.1) } else { rest };
    is(rest.first(), "OVER")
}

/// The number of the partition's column, or `Some(None)` where `*` hides that. `None` unless the `SELECT` is local.
fn select(tokens: Tokens) -> Option<Option<usize>> {
    let (first, tokens) = tokens.split_first()?;
    let is_distinct = is(tokens.first(), "DISTINCT");
    if !is(Some(first), "SELECT")
        || is_distinct && is(tokens.get(1), "ON")
        || tokens.iter().any(|token| is(Some(token), "SELECT"))
    {
        return None;
    }
    let (items, rest) = tokens[usize::from(is_distinct)..].split_at(find(&tokens[usize::from(is_distinct)..], "FROM")?);
    let (from, items) = (From::parse(before(&rest[1..], "WHERE GROUP HAVING ORDER"))?, split(items, ","));
    let has_star = items.iter().any(|item| is(item.last(), "*"));
    let named: Vec<usize> = (0..items.len()).filter(|&at| items[at].last().is_some_and(is_key)).collect();
    let column = match named[..] {
        [] if has_star && from.0.len() == 1 => None,
        [at] if !has_star && from.is_partition_item(items[at]) => Some(at + 1),
        _ => return None,
    };
    let is_grouped = match find(rest, "GROUP") {
        Some(at) => {
            let is_ordinal =
                |key: Tokens| matches!(key, [number] if column.is_some() && number.text.parse().ok() == column);
            let keys = split(before(rest.get(at + 2..)?, "HAVING ORDER"), ",");
            keys.into_iter().any(|key| from.is_partition(key) || is_ordinal(key)).then_some(true)?
        }
        None => false,
    };
    let is_local = |(at, token): (usize, &Token)| {
        let after = &tokens[at + 1..];
        if is(Some(token), "OVER") {
            let keys = bracketed(after)
                .filter(|window| is(window.0.first(), "PARTITION"))
                .and_then(|window| window.0.get(2..));
            return keys.is_some_and(|keys| {
                split(before(keys, "ORDER ROWS RANGE GROUPS"), ",").iter().any(|key| from.is_partition(key))
            });
        }
        let is_call = is_name(token) && is(after.first(), "(");
        // With no argument, SQLite's time functions read the clock.
        let reads_clock = is_call && is(after.get(1), ")") && !has_window(after);
        let reads_table = is(Some(token), "IN") && !is(after.first(), "(");
        let may_aggregate = is_call && !is(Some(token), ROW_WISE) && !has_window(after) || is(Some(token), "HAVING");
        !reads_clock && !reads_table && (is_grouped || !may_aggregate)
    };
    tokens.iter().enumerate().all(is_local).then_some(column)
}

pub fn holds(tokens: Tokens) -> bool {
    if tokens.iter().any(|token| token.class != Class::Quoted && is(Some(token), REACHING)) {
        return false;
    }
    let parts = split(tokens, "UNION").into_iter().map(|part| select(&part[usize::from(is(part.first(), "ALL"))..]));
    match parts.collect::<Option<Vec<_>>>().as_deref() {
        Some([_]) => true,
        Some([first, others @ ..]) => first.is_some() && others.iter().all(|other| other == first),
        _ => false,
    }
}
