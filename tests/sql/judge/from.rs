//! `FROM` and `WHERE`. What a script calls `a.k` is `a_k` to the judge.

use super::{Draw, MOST_ROWS, Order};

/// Rows, before their `SELECT`.
pub struct Rows {
    pub from: String,
    pub condition: String,
    /// The script's expressions for `id`, `k` and `v`.
    pub columns: [String; 3],
    /// Has `id`, `k`, `v`, `rt`, `pos`, and each row's turn as `n`.
    pub table: String,
    pub order: Order,
    pub features: Vec<&'static str>,
}

struct Joining {
    from: String,
    table: String,
    aliases: Vec<&'static str>,
    /// Expressions that may stand for `v`.
    amounts: Vec<String>,
    order: Order,
    features: Vec<&'static str>,
}

fn renamed(alias: &str) -> String {
    ["id", "k", "v"].map(|column| format!("{alias}.{column} AS {alias}_{column}")).join(", ")
}

impl Joining {
    /// All of the judge's columns but `rt` and `pos`.
    fn columns(&self) -> String {
        let others = self.aliases.iter().flat_map(|alias| [format!("{alias}_id"), format!("{alias}_k")]);
        others.chain(self.amounts.iter().map(|amount| amount.replace('.', "_"))).collect::<Vec<_>>().join(", ")
    }
}

impl Draw {
    fn test_of(&mut self, amounts: &[String]) -> String {
        let (a, b, bound) = (self.pick(amounts), self.pick(amounts), self.rng.i32(0..8));
        self.pick(&[
            format!("{a} > {bound}"),
            format!("{a} <= {b} + 1"),
            format!("({a} IS NULL OR {b} < {bound})"),
            format!("coalesce({a}, 1) < 9 AND {b} IS NOT NULL"),
        ])
    }

    /// The time condition, for the script and for the judge.
    fn within(&mut self, alias: &str) -> (String, String) {
        let before_s = self.pick(&[0, 1, 2, 4]);
        let after_s = if self.rng.bool() { before_s } else { self.pick(&[0, 1, 5]) };
        let clause = match before_s == after_s {
            true => format!("WITHIN {before_s} SECONDS"),
            false => format!("WITHIN ({before_s} SECONDS, {after_s} SECONDS)"),
        };
        (clause, format!("{alias}.rt - l.rt BETWEEN -{before_s}000000 AND {after_s}000000"))
    }

    /// The `ON`, for the script and for the judge.
    fn on(&mut self, left: &Joining, alias: &str) -> (String, String) {
        let mut on = format!("{}.k = {alias}.k", self.pick(&left.aliases));
        if self.one_in(3) {
            let amounts = [self.pick(&left.amounts), format!("{alias}.v")];
            on += &format!(" AND {}", self.test_of(&amounts));
        }
        (on.clone(), on.replace('.', "_").replace(&format!("{alias}_"), &format!("{alias}.")))
    }

    fn join_table(&mut self, left: &mut Joining, alias: &'static str) {
        // Only rows in a source's own order have one among a key's several matches.
        let table = if left.order == Order::Arrival { self.pick(&["one", "many"]) } else { "one" };
        let (kind, (on, judged)) = (self.pick(&["JOIN", "LEFT JOIN"]), self.on(left, alias));
        left.from += &format!(" {kind} {table} {alias} ON {on}");
        left.table = self.table(&format!(
            "SELECT {}, {}, l.rt, l.pos || coalesce({alias}.pos, '~') AS pos FROM {} l {kind} {table} {alias} ON {judged}",
            left.columns(),
            renamed(alias),
            left.table
        ));
        left.aliases.push(alias);
        left.amounts.push(format!("{alias}.v"));
        left.features.push("table");
    }

    fn join_stream(&mut self, left: &mut Joining, alias: &'static str) {
        const KINDS: [&str; 8] =
            ["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN", "ASOF JOIN", "ASOF LEFT JOIN", "SEMI JOIN", "ANTI JOIN"];
        let right = self.stream();
        let kinds = if right.order == Order::Open || self.rng.bool() { &KINDS[..4] } else { &KINDS };
        let (kind, name, (on, mut judged)) = (self.pick(kinds), &right.name, self.on(left, alias));
        let (mut within, in_time) = self.within(alias);
        if kind.starts_with("ASOF") && self.rng.bool() {
            within.clear();
        } else {
            judged += &format!(" AND {in_time}");
        }
        if kind.starts_with("ASOF") {
            judged = format!(
                "{alias}.rowid = (SELECT {alias}.rowid FROM {name} {alias} WHERE {judged} AND {alias}.rt <= l.rt \
                ORDER BY {alias}.rt DESC, {alias}.pos DESC LIMIT 1)"
            );
        }
        left.features.extend(left.from.contains(&format!("{name} ")).then_some("used twice"));
        left.features.extend(right.features.iter().chain([&kind]));
        left.from += &format!(" {kind} {name} {alias} {within} ON {on}");
        left.order = if left.order == Order::Open || right.order == Order::Open { Order::Open } else { Order::Merged };
        if let Some(test) = [("SEMI JOIN", "EXISTS"), ("ANTI JOIN", "NOT EXISTS")].iter().find(|test| test.0 == kind) {
            let test = format!("{} (SELECT 1 FROM {name} {alias} WHERE {judged})", test.1);
            left.table = self.table(&format!("SELECT * FROM {} l WHERE {test}", left.table));
            return;
        }
        left.table = self.table(&format!(
            "SELECT {}, {}, max(coalesce(l.rt, {alias}.rt), coalesce({alias}.rt, l.rt)) AS rt, \
            printf('%04d', row_number() OVER (ORDER BY l.pos NULLS LAST, {alias}.pos NULLS LAST)) AS pos \
            FROM {} l {} {name} {alias} ON {judged}",
            left.columns(),
            renamed(alias),
            left.table,
            kind.trim_start_matches("ASOF ")
        ));
        left.aliases.push(alias);
        left.amounts.push(format!("{alias}.v"));
    }

    fn unnest(&mut self, left: &mut Joining, source: &str) {
        left.from += " CROSS JOIN UNNEST(a.xs) WITH ORDINALITY AS u(item, nth)";
        left.table = self.table(&format!(
            "SELECT {}, value AS item, key + 1 AS nth, l.rt, l.pos || key AS pos \
            FROM {} l JOIN {source} ON {source}.id = a_id, json_each({source}.xs)",
            left.columns(),
            left.table
        ));
        left.amounts.extend(["item".into(), "nth".into()]);
        left.features.push("UNNEST");
    }

    pub(super) fn rows(&mut self) -> Option<Rows> {
        let first = self.stream();
        let table = self.table(&format!("SELECT {}, rt, pos FROM {} a", renamed("a"), first.name));
        let (from, amounts, features) = (format!("{} a", first.name), vec!["a.v".into()], first.features);
        let mut left = Joining { from, table, aliases: vec!["a"], amounts, order: first.order, features };
        for alias in &["b", "c", "d"][..self.pick(&[0, 0, 0, 1, 1, 2, 2, 3])] {
            match self.rng.u32(..6) {
                0 => self.join_table(&mut left, alias),
                1 if first.has_arrays && !left.from.contains("UNNEST") => self.unnest(&mut left, &first.name),
                _ => self.join_stream(&mut left, alias),
            }
            if self.count(&left.table) > MOST_ROWS {
                return None;
            }
        }
        let Joining { from, table, aliases, amounts, order, mut features } = left;
        let ids: Vec<String> = aliases.iter().map(|alias| format!("coalesce({alias}.id, '-')")).collect();
        let ([a, b], [c, d]) = ([(); 2].map(|()| self.pick(&aliases)), [(); 2].map(|()| self.pick(&amounts)));
        let key = self.pick(&[format!("{a}.k"), format!("coalesce({a}.k, {b}.k)")]);
        let amount = self.pick(&[c.clone(), c.clone(), format!("{c} + {d}"), format!("coalesce({c}, {d}, 7)")]);
        let condition = if self.one_in(3) { format!("WHERE {}", self.test_of(&amounts)) } else { String::new() };
        features.extend((!condition.is_empty()).then_some("WHERE"));
        let (id, turn) = (ids.join(" || "), if order == Order::Arrival { "pos" } else { "rt, pos" });
        let query = format!(
            "SELECT {id} AS id, {key} AS k, {amount} AS v, rt, pos, row_number() OVER (ORDER BY {turn}) AS n \
            FROM {table} {condition}"
        );
        let table = self.table(&query.replace('.', "_"));
        Some(Rows { from, condition, columns: [id, key, amount], table, order, features })
    }
}
