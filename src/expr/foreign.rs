//! Functions that other dialects have, and what to write instead.

use super::{Function, catalog};
use crate::error::suggestion;

const HINTS: [(&str, &str); 4] = [
    ("random rand uuid gen_random_uuid", "a job gives the same rows each time it runs, so use md5(x) of a field"),
    ("hash", "use md5(x) or sha256(x)"),
    ("to_char", "use strftime(t, '%Y-%m-%d') or format('{:.2f}', x)"),
    ("age", "subtract the times for seconds, or use date_diff('day', earlier, later)"),
];

/// What to say of a function that is not known.
pub fn no_function(name: &str, is_script: bool) -> String {
    let hint = match HINTS.iter().find(|entry| entry.0.split(' ').any(|known| known == name)) {
        Some((_, hint)) => format!("; {hint}"),
        None => suggestion(name, catalog::names().chain(Function::names().filter(|_| is_script))),
    };
    format!("there is no function {name}{hint}")
}
