//! Each aggregate, and how SQLite comes to the same value.

use super::from::Rows;
use super::{Draw, Order};

/// Each row's turn, amount and id, for the aggregates that SQLite lacks.
const GATHERED: &str = "json_group_array(json_array(n, v, id))";

/// The call, the judge's call, and what the judge then makes of its result `x`. The first five are exact, so later
/// streams may build on them. Those after the first twelve depend on order.
const AGGREGATES: [(&str, &str, &str); 18] = [
    ("COUNT(*)", "count(*)", "x"),
    ("COUNT(v)", "count(v)", "x"),
    ("SUM(v)", "sum(v)", "x"),
    ("MIN(v)", "min(v)", "x"),
    ("MAX(v)", "max(v)", "x"),
    ("AVG(v)", "avg(v)", "x"),
    (
        "STDDEV(v)",
        "json_group_array(v)",
        "(SELECT (count(value) * total(value * value) - total(value) * total(value)) \
            / (count(value) * (count(value) - 1)) FROM json_each(x))",
    ),
    ("COUNT(DISTINCT v)", "json_group_array(v)", "(SELECT count(DISTINCT value) FROM json_each(x))"),
    ("SUM(DISTINCT v)", "json_group_array(v)", "(SELECT sum(DISTINCT value) FROM json_each(x))"),
    ("COUNT_IF(2 < v)", "sum(2 < v)", "x"),
    (
        "MEDIAN(v)",
        "json_group_array(v)",
        "(SELECT avg(value) FROM (SELECT value, 2 * row_number() OVER (ORDER BY value) - count(*) OVER () AS place \
            FROM json_each(x) WHERE value NOT NULL) WHERE place BETWEEN 0 AND 2)",
    ),
    (
        "MAX(v, 3)",
        "json_group_array(v)",
        "(SELECT nullif(json_group_array(value), '[]') \
            FROM (SELECT value FROM json_each(x) WHERE value NOT NULL ORDER BY value DESC LIMIT 3))",
    ),
    (
        "EARLIEST_BY_OFFSET(v)",
        GATHERED,
        "(SELECT value->>1 FROM json_each(x) WHERE value->>1 NOT NULL ORDER BY value->>0 LIMIT 1)",
    ),
    ("LAST(v)", GATHERED, "(SELECT value->>1 FROM json_each(x) ORDER BY value->>0 DESC LIMIT 1)"),
    (
        "ARRAY_AGG(id ORDER BY v)",
        GATHERED,
        "(SELECT nullif(json_group_array(value->>2 ORDER BY value->>1 NULLS LAST, value->>0), '[]') \
            FROM json_each(x))",
    ),
    (
        "ARG_MIN(id, v)",
        GATHERED,
        "(SELECT value->>2 FROM json_each(x) WHERE value->>1 NOT NULL ORDER BY value->>1, value->>0 LIMIT 1)",
    ),
    (
        "ARG_MAX(id, v)",
        GATHERED,
        "(SELECT value->>2 FROM json_each(x) WHERE value->>1 NOT NULL ORDER BY value->>1 DESC, value->>0 LIMIT 1)",
    ),
    (
        "ARRAY_AGG(v)",
        GATHERED,
        "(SELECT nullif(json_group_array(value->>1 ORDER BY value->>0), '[]') FROM json_each(x) WHERE value->>1 NOT NULL)",
    ),
];

pub struct Aggregate {
    pub call: String,
    pub judged: String,
    pub finish: &'static str,
}

impl Draw {
    /// One for `v`, and one for `x`. `over` goes after each call in the script.
    pub(super) fn aggregates(&mut self, rows: &mut Rows, over: &str) -> [Aggregate; 2] {
        let choices = [&AGGREGATES[..5], &AGGREGATES[5..if rows.order == Order::Open { 12 } else { 18 }]];
        choices.map(|choices| {
            let ((name, judged, finish), [id, key, amount]) = (self.pick(choices), &rows.columns);
            let mut call = name.replace("v)", &format!("{amount})")).replace("(v,", &format!("({amount},"));
            call = call.replacen("(id", &format!("({id}"), usize::from(name.contains("(id")));
            let mut judged = judged.to_string();
            if self.one_in(3) {
                call += &format!(" FILTER (WHERE {amount} > 2 OR {key} = 1)");
                judged += " FILTER (WHERE v > 2 OR k = 1)";
                rows.features.push("FILTER");
            }
            call += over;
            rows.features.push(name);
            // The judge has no square root.
            Aggregate { call: if name == "STDDEV(v)" { format!("{call} * {call}") } else { call }, judged, finish }
        })
    }
}
