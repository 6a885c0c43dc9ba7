//! Each kind of query, for the script and for the judge.

use super::from::Rows;
use super::{Draw, Order, Stream};

/// A query, and the judge's table of its rows.
pub(super) type Drawn = (String, Stream);

const RANKS: [&str; 3] = ["RANK()", "DENSE_RANK()", "ROW_NUMBER()"];
pub(super) const DIRECTIONS: [(&str, &str); 4] = [
    ("", "NULLS LAST"),
    ("DESC", "DESC NULLS LAST"),
    ("NULLS FIRST", "NULLS FIRST"),
    ("DESC NULLS FIRST", "DESC NULLS FIRST"),
];

fn floor_us(size_s: i64) -> String {
    format!("rt - (rt % {size_s}000000 + {size_s}000000) % {size_s}000000")
}

fn select(rows: &Rows, extra: &str, window: &str) -> String {
    let [id, key, amount] = &rows.columns;
    format!("SELECT {id} AS id, {key} AS k, {amount} AS v, {extra} AS x FROM {} {window} {}", rows.from, rows.condition)
}

impl Draw {
    pub(super) fn query(&mut self) -> Option<Drawn> {
        let rows = self.rows()?;
        match self.rng.u32(..15) {
            0 => Some(self.plain(rows)),
            1 => self.union(rows),
            2 if rows.order != Order::Open => Some(self.sorted(rows)),
            3..=5 => Some(self.sliding(rows)),
            6 => Some(self.ranked(rows)),
            7..=9 if rows.order != Order::Open => Some(self.framed(rows)),
            _ => Some(self.grouped(rows)),
        }
    }

    pub(super) fn stream_of(&mut self, rows: Rows, order: Order, judged: &str) -> Stream {
        Stream { name: self.table(judged), order, is_timed: true, has_arrays: false, features: rows.features }
    }

    fn plain(&mut self, rows: Rows) -> Drawn {
        let (order, judged) = (rows.order, format!("SELECT id, k, v, rt AS x, rt, pos FROM {}", rows.table));
        (select(&rows, "ROWTIME", ""), self.stream_of(rows, order, &judged))
    }

    fn union(&mut self, mut rows: Rows) -> Option<Drawn> {
        let other = self.rows()?;
        let query = format!("{} UNION ALL {}", select(&rows, "1", ""), select(&other, "2", ""));
        let side = |number, table| format!("SELECT id, k, v, {number} AS x, rt, '{number}' || pos AS pos FROM {table}");
        let judged = format!("{} UNION ALL {}", side(1, &rows.table), side(2, &other.table));
        let order = if rows.order == Order::Open || other.order == Order::Open { Order::Open } else { Order::Merged };
        rows.features.extend(other.features.iter().chain(&["UNION ALL"]));
        Some((query, self.stream_of(rows, order, &judged)))
    }

    fn sorted(&mut self, mut rows: Rows) -> Drawn {
        let (direction, judged) = self.pick(&DIRECTIONS);
        let (order, keys) = self.pick(&[
            (String::new(), "n".to_string()),
            ("ORDER BY ROWTIME".into(), "rt, n".into()),
            (format!("ORDER BY ROWTIME, v {direction}"), format!("rt, v {judged}, n")),
            (format!("ORDER BY v {direction}, 2"), format!("v {judged}, k NULLS LAST, n")),
        ]);
        let limit =
            if order.is_empty() || self.rng.bool() { format!("LIMIT {}", self.rng.u32(..40)) } else { "".into() };
        rows.features
            .extend([("ORDER BY", &order), ("LIMIT", &limit)].iter().filter(|it| !it.1.is_empty()).map(|it| it.0));
        let judged = format!(
            "SELECT id, k, v, 0 AS x, rt, printf('%04d', row_number() OVER (ORDER BY {keys})) AS pos \
            FROM {} ORDER BY {keys} {limit}",
            rows.table
        );
        let query = format!("{} {order} {limit}", select(&rows, "0", ""));
        (query, Stream { is_timed: !order.starts_with("ORDER BY v"), ..self.stream_of(rows, Order::Arrival, &judged) })
    }

    fn sliding(&mut self, mut rows: Rows) -> Drawn {
        let [id, key, amount] = rows.columns.clone();
        rows.table =
            self.table(&format!("SELECT id, k, v, rt, row_number() OVER (ORDER BY rt, n) AS n FROM {}", rows.table));
        let (partition, by_key) =
            if self.one_in(4) { Default::default() } else { (format!("PARTITION BY {key}"), "PARTITION BY k") };
        let (reach, is_open) = (self.pick(&[0, 1, 3, 10]), rows.order == Order::Open);
        let (feature, frame, judged) = self.pick(
            &[
                (
                    "RANGE",
                    format!("RANGE INTERVAL '{reach}' SECOND PRECEDING"),
                    format!("rt RANGE {reach}000000 PRECEDING"),
                ),
                ("RANGE", "ORDER BY ROWTIME".into(), "rt".into()),
                ("ROWS", format!("ROWS {reach} PRECEDING"), format!("n ROWS {reach} PRECEDING")),
                ("ROWS", "ROWS UNBOUNDED PRECEDING".into(), "n".into()),
            ][..if is_open { 2 } else { 4 }],
        );
        rows.features.push(feature);
        let [mut v, x] = self.aggregates(&mut rows, &format!(" OVER ({partition} {frame})"));
        v.judged += " OVER w";
        if !is_open && self.one_in(3) {
            let rest = self.pick(&["", ", 0", ", 2", ", 3, -1"]);
            v.call = format!("LAG({amount}{rest}) OVER ({partition})");
            v.judged = format!("lag(v{rest}) OVER ({by_key} ORDER BY n)");
            rows.features.push("LAG");
        }
        let query = format!(
            "SELECT {id} AS id, {key} AS k, {} AS v, {} AS x FROM {} {}",
            v.call, x.call, rows.from, rows.condition
        );
        let judged = format!(
            "SELECT id, k, v, {} AS x, rt, pos FROM (SELECT id, k, {} AS v, {} OVER w AS x, rt, \
            printf('%04d', n) AS pos FROM {} WINDOW w AS ({by_key} ORDER BY {judged}))",
            x.finish, v.judged, x.judged, rows.table
        );
        (query, self.stream_of(rows, if is_open { Order::Open } else { Order::Arrival }, &judged))
    }

    fn ranked(&mut self, mut rows: Rows) -> Drawn {
        let rank = self.pick(&RANKS[..if rows.order == Order::Open { 2 } else { 3 }]);
        let ((direction, judged), size_s, top) = (self.pick(&DIRECTIONS), self.pick(&[2, 7]), self.rng.u32(1..4));
        let [_, key, amount] = &rows.columns;
        let (window, partition, by) = self.pick(&[
            (format!("WINDOW TUMBLING (SIZE {size_s} SECONDS)"), "WINDOWSTART".into(), floor_us(size_s)),
            (String::new(), key.clone(), "k".into()),
        ]);
        let call = format!("{rank} OVER (PARTITION BY {partition} ORDER BY {amount} {direction})");
        let query = format!("{} QUALIFY x <= {top}", select(&rows, &call, &window));
        let ties = if rank == "ROW_NUMBER()" { ", rt, n" } else { "" };
        let judged = format!(
            "SELECT * FROM (SELECT id, k, v, {rank} OVER (PARTITION BY {by} ORDER BY v {judged}{ties}) AS x, rt, pos \
            FROM {}) WHERE x <= {top}",
            rows.table
        );
        rows.features.push("rank of rows");
        (query, self.stream_of(rows, Order::Open, &judged))
    }

    /// The clause, and the judge's rows once for each of their windows, with its edges as `ws` and `we`.
    fn windows(&mut self, kind: &str, table: &str) -> (String, String) {
        let (size_s, advance_s) = (self.pick(&[1, 4, 6, 15]), self.pick(&[2, 3, 4, 5]));
        let hopping = |advance_s: i64| {
            let steps: Vec<i64> = (0..=size_s / advance_s).map(|step| step * advance_s * 1_000_000).collect();
            format!(
                "SELECT {table}.*, {} - value AS ws, {0} - value + {size_s}000000 AS we \
                FROM {table}, json_each('{steps:?}') WHERE rt < we",
                floor_us(advance_s)
            )
        };
        match kind {
            "TUMBLING" => (format!("WINDOW TUMBLING (SIZE {size_s} SECONDS)"), hopping(size_s)),
            "HOPPING" => {
                (format!("WINDOW HOPPING (SIZE {size_s} SECONDS, ADVANCE BY {advance_s} SECONDS)"), hopping(advance_s))
            }
            "SESSION" => (
                format!("WINDOW SESSION ({advance_s} SECONDS)"),
                format!(
                    "WITH marked AS (SELECT *, rt - lag(rt) OVER (PARTITION BY k ORDER BY rt) > {advance_s}000000 \
                    AS starts FROM {table}), \
                    numbered AS (SELECT *, total(starts) OVER (PARTITION BY k ORDER BY rt) AS nth FROM marked) \
                    SELECT *, min(rt) OVER w AS ws, max(rt) OVER w AS we FROM numbered WINDOW w AS (PARTITION BY k, nth)"
                ),
            ),
            _ => (String::new(), format!("SELECT *, 0 AS ws, 0 AS we FROM {table}")),
        }
    }

    fn grouped(&mut self, mut rows: Rows) -> Drawn {
        let kind = self.pick(&["TUMBLING", "TUMBLING", "HOPPING", "HOPPING", "SESSION", "SESSION", "no window"]);
        let has_window = kind != "no window";
        let emits_changes =
            kind != "SESSION" && rows.order != Order::Open && self.one_in(if has_window { 4 } else { 2 });
        let mut group_by = format!("GROUP BY {}", self.pick(&[&rows.columns[1], "2"]));
        if self.one_in(5) {
            (rows.columns[1], group_by) = ("1".into(), String::new());
            rows.table = self.table(&format!("SELECT id, 1 AS k, v, rt, n FROM {}", rows.table));
        }
        let ((window, windowed), [v, x]) = (self.windows(kind, &rows.table), self.aggregates(&mut rows, ""));
        let (id, judged_id) = match has_window {
            true => {
                ("'w' || CAST((WINDOWEND - WINDOWSTART) * 2 AS INTEGER)".to_string(), "'w' || ((we - ws) / 500000)")
            }
            false => ("'all'".into(), "'all'"),
        };
        let time = match kind {
            "SESSION" => "we",
            _ if has_window => "we - 1",
            _ => "rt",
        };
        let (over, grouping) = match emits_changes {
            true => ("OVER (PARTITION BY k, ws ORDER BY n)", ""),
            false => ("", if group_by.is_empty() && !has_window { "" } else { "GROUP BY k, ws" }),
        };
        let key = if group_by.is_empty() { "1" } else { "k" };
        let mut judged = format!(
            "SELECT id, k, v, {} AS x, rt, ws, '' AS pos FROM (SELECT {judged_id} AS id, {key} AS k, {} {over} AS v, \
            {} {over} AS x, count(*) {over} AS members, {time} AS rt, ws FROM ({windowed}) {grouping})",
            x.finish, v.judged, x.judged
        );
        let mut query = format!(
            "SELECT {id} AS id, {} AS k, {} AS v, {} AS x FROM {} {window} {} {group_by}",
            rows.columns[1], v.call, x.call, rows.from, rows.condition
        );
        if self.one_in(3) {
            query += " HAVING COUNT(*) > 1 AND v <> 3";
            judged += " WHERE members > 1 AND v <> 3";
            rows.features.push("HAVING");
        }
        if emits_changes {
            query += " EMIT CHANGES";
            rows.features.push("EMIT CHANGES");
        } else if has_window && self.one_in(3) {
            let (rank, (direction, by)) = (self.pick(&RANKS), self.pick(&DIRECTIONS));
            let ties = if rank == "ROW_NUMBER()" { ", k NULLS LAST" } else { "" };
            query += &format!(" QUALIFY {rank} OVER (PARTITION BY WINDOWSTART ORDER BY v {direction}{ties}) <= 2");
            judged = format!(
                "SELECT * FROM (SELECT *, {rank} OVER (PARTITION BY ws ORDER BY v {by}{ties}) AS place FROM ({judged})) \
                WHERE place <= 2"
            );
            rows.features.push("rank of groups");
        }
        let outer_joins: usize = ["LEFT", "RIGHT", "FULL"].iter().map(|kind| rows.from.matches(kind).count()).sum();
        rows.features
            .extend([kind].into_iter().chain((has_window && outer_joins > 1).then_some("outer chain into a window")));
        (query, Stream { is_timed: has_window || emits_changes, ..self.stream_of(rows, Order::Open, &judged) })
    }
}
