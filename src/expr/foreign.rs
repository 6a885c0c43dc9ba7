//! Functions that other dialects have, and what to write instead.

use super::{Function, functions};
use crate::error::suggestion;

const ANYWHERE: [(&str, &str); 2] =
    [("if iif", "write CASE WHEN … THEN … ELSE … END"), ("stringtotimestamp from_unixtime", "use timestamp(x)")];

const IN_SCRIPTS: [(&str, &str); 10] = [
    ("latest_by_offset last last_value max_by", "use ARG_MAX(x, ROWTIME), or ARG_MAX(x, y)"),
    ("earliest_by_offset first first_value any_value min_by", "use ARG_MIN(x, ROWTIME), or ARG_MIN(x, y)"),
    ("collect_list collect_set list string_agg group_concat", "ARRAY_AGG(x) gathers a group's values"),
    ("count_distinct approx_count_distinct", "write COUNT(DISTINCT x)"),
    ("count_if countif", "write COUNT(*) FILTER (WHERE …)"),
    ("median quantile quantile_cont mode", "the aggregates are COUNT, SUM, MIN, MAX, AVG, STDDEV and ARRAY_AGG"),
    ("topk", "write QUALIFY ROW_NUMBER() OVER (ORDER BY x DESC) <= n"),
    ("lead", "OVER only looks back; use LAG from the later row"),
    ("explode unnest", "write FROM … CROSS JOIN UNNEST(path) AS item"),
    ("time_bucket tumble hop", "write FROM … WINDOW TUMBLING (SIZE 1 MINUTE), and select WINDOWSTART"),
];

/// What to say of a function that is not known.
pub fn no_function(name: &str, is_script: bool) -> String {
    let mut hints = ANYWHERE.iter().chain(IN_SCRIPTS.iter().filter(|_| is_script));
    let hint = match hints.find(|entry| entry.0.split(' ').any(|known| known == name)) {
        Some((_, hint)) => format!("; {hint}"),
        None => suggestion(name, functions::names().chain(Function::names())),
    };
    format!("there is no function {name}{hint}")
}
