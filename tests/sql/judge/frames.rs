//! Functions with `OVER` in any order, and with any frame.

use super::from::Rows;
use super::selects::{DIRECTIONS, Drawn};
use super::{Draw, Order};

/// The ends of frames, in order.
const BOUNDS: [&str; 7] = [
    "UNBOUNDED PRECEDING",
    "3 PRECEDING",
    "1 PRECEDING",
    "CURRENT ROW",
    "1 FOLLOWING",
    "4 FOLLOWING",
    "UNBOUNDED FOLLOWING",
];

impl Draw {
    fn frame(&mut self, unit: &str) -> String {
        let start = self.rng.usize(..6);
        format!("{unit} BETWEEN {} AND {}", BOUNDS[start], BOUNDS[self.rng.usize(start.max(1)..7)])
    }

    /// A call for the script and for the judge, whose window `rows` has no ties, and whose window `peers` has.
    fn positional(&mut self, rows: &mut Rows, window: &str, is_partitioned: bool) -> (String, String) {
        let (amount, frame) = (&rows.columns[2], self.frame("ROWS"));
        let (offset, function) = (self.rng.u32(1..4), self.pick(&["LEAD", "LEAD", "LAG"]));
        match self.rng.u32(..6) {
            0 => {
                let call = self.pick(&["PERCENT_RANK()", "CUME_DIST()", "RANK()"]);
                (format!("floor({call} OVER ({window}) * 64)"), format!("CAST({call} OVER peers * 64 AS INTEGER)"))
            }
            1 => (format!("NTILE({offset}) OVER ({window})"), format!("ntile({offset}) OVER turns")),
            2 => {
                let call = self.pick(&["FIRST_VALUE(#)", "LAST_VALUE(#)", "NTH_VALUE(#, 2)"]);
                let judged = format!("{} OVER (turns {frame})", call.replace('#', "v"));
                (format!("{} OVER ({window} {frame})", call.replace('#', amount)), judged)
            }
            3 => {
                let (side, way) = if function == "LEAD" { (">", "") } else { ("<", "DESC") };
                let judged = format!(
                    "(SELECT o.v FROM {} o WHERE o.v NOT NULL AND o.n {side} own.n AND (o.k IS own.k OR NOT {is_partitioned}) \
                    ORDER BY o.n {way} LIMIT 1 OFFSET {offset} - 1)",
                    rows.table
                );
                rows.features.push("IGNORE NULLS");
                (format!("{function}({amount}, {offset}) IGNORE NULLS OVER ({window})"), judged)
            }
            _ => {
                rows.features
                    .extend((function == "LEAD" && window.ends_with("ROWTIME")).then_some("LEAD in time order"));
                let judged = format!("{function}(v, {offset}, -1) OVER turns");
                (format!("{function}({amount}, {offset}, -1) OVER ({window})"), judged)
            }
        }
    }

    pub(super) fn framed(&mut self, mut rows: Rows) -> Drawn {
        let ([id, key, amount], (direction, judged)) = (rows.columns.clone(), self.pick(&DIRECTIONS));
        let (partition, by_key) =
            if self.one_in(4) { Default::default() } else { (format!("PARTITION BY {key}"), "PARTITION BY k") };
        let is_by_time = self.rng.bool();
        let (order, by) = match is_by_time {
            true => ("ROWTIME".into(), "rt / 1e6".into()),
            false => (format!("{amount} {direction}"), format!("v {judged}")),
        };
        let numbered =
            format!("SELECT id, k, v, rt, row_number() OVER (ORDER BY {by}, rt, n) AS n FROM {}", rows.table);
        rows.table = self.table(&numbered);
        let (window, unit) = (format!("{partition} ORDER BY {order}"), self.pick(&["ROWS", "RANGE", "GROUPS"]));
        // A frame that ends at its row lets the others run in time order too.
        let frame =
            if is_by_time && self.rng.bool() { format!("{unit} UNBOUNDED PRECEDING") } else { self.frame(unit) };
        let [v, x] = self.aggregates(&mut rows, &format!(" OVER ({window} {frame})"));
        let framed = format!("OVER ({} {frame})", if unit == "ROWS" { "turns" } else { "peers" });
        let (call, judged) = match self.one_in(4) {
            true => (v.call, format!("{} {framed}", v.judged)),
            false => self.positional(&mut rows, &window, !by_key.is_empty()),
        };
        rows.features.extend(["any frame"].into_iter().chain((!is_by_time).then_some("any order")));
        let query = format!(
            "SELECT {id} AS id, {key} AS k, {call} AS v, {} AS x FROM {} {}",
            x.call, rows.from, rows.condition
        );
        let judged = format!(
            "SELECT id, k, v, {} AS x, rt, '' AS pos FROM (SELECT id, k, {judged} AS v, {} {framed} AS x, rt FROM {} own \
            WINDOW turns AS ({by_key} ORDER BY n), peers AS ({by_key} ORDER BY {by}))",
            x.finish, x.judged, rows.table
        );
        (query, self.stream_of(rows, Order::Open, &judged))
    }
}
