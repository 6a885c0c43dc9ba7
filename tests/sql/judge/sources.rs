//! Three streams that are out of order, with ties, gaps and nulls, and two tables.

use super::{Draw, Order, Stream};
use serde_json::{Value, json};

impl Draw {
    fn key(&mut self) -> Value {
        if self.one_in(10) { Value::Null } else { self.rng.i32(1..=4).into() }
    }

    /// Quarters add up exactly, in any order.
    fn amount(&mut self) -> Value {
        match self.rng.u32(..8) {
            0 => Value::Null,
            1 | 2 => (f64::from(self.rng.i32(-20..50)) / 4.0).into(),
            _ => self.rng.i32(-3..13).into(),
        }
    }

    /// Writes the rows, and returns the options that read them.
    fn store(&mut self, name: &str, rows: &[Value], is_csv: bool, is_pipe: bool) -> String {
        // As text, 7.0 and 7 would be two values.
        let cell = |value: &Value| value.to_string().trim_end_matches(".0").replace("null", "");
        let text: String = match is_csv {
            true => {
                let lines = rows.iter().map(|row| ["id", "k", "v", "t"].map(|name| cell(&row[name])).join(",") + "\n");
                ["id,k,v,t\n".to_string()].into_iter().chain(lines).collect()
            }
            false => rows.iter().map(|row| format!("{row}\n")).collect(),
        };
        std::fs::write(self.folder.path(name), text).unwrap();
        let (descriptor, format) = (3 + self.streams.len(), if is_csv { "csv" } else { "json" });
        if !is_pipe {
            return format!("source = '{name}', format = '{format}'");
        }
        self.redirections += &format!(" {descriptor}< <(cat {name})");
        format!("source = '/dev/fd/{descriptor}', format = '{format}'")
    }

    fn tell_judge(&mut self, name: &str, rows: &[Value]) {
        let columns = "value->>'id' AS id, value->>'k' AS k, value->>'v' AS v, NULL AS x, value->'xs' AS xs, \
            CAST((value->>'t') * 1000000 AS INTEGER) AS rt, printf('%04d', key) AS pos";
        let rows = Value::from(rows);
        self.judge.execute_batch(&format!("CREATE TABLE {name} AS SELECT {columns} FROM json_each('{rows}')")).unwrap();
    }

    fn source(&mut self, name: &str, start_s: f64) {
        let (is_csv, is_pipe, disorder_s) = (self.one_in(4), self.one_in(3), self.pick(&[0, 3, 8]));
        let lateness_s = self.pick(&[None, Some(0), Some(2), Some(8), Some(8)]);
        let (mut now_s, mut greatest_s, mut rows, mut in_time) = (start_s, f64::MIN, Vec::new(), Vec::new());
        for number in 0..self.pick(&[25, 40, 40, 90]) {
            now_s += if self.one_in(25) { 20.0 } else { self.pick(&[0.0, 0.0, 0.5, 1.0, 1.0, 2.5]) };
            let time_s = now_s - f64::from(self.rng.u32(0..=disorder_s));
            let items: Vec<i32> = (0..self.rng.u32(..4)).map(|_| self.rng.i32(0..9)).collect();
            let row =
                json!({"id": format!("{name}{number}"), "k": self.key(), "v": self.amount(), "t": time_s, "xs": items});
            greatest_s = greatest_s.max(time_s);
            if lateness_s.is_none_or(|lateness_s| time_s >= greatest_s - f64::from(lateness_s)) {
                in_time.push(row.clone());
            }
            rows.push(row);
        }
        let options = self.store(name, &rows, is_csv, is_pipe);
        let lateness = lateness_s.map(|lateness_s| format!(", lateness = '{lateness_s}s'")).unwrap_or_default();
        self.script += &format!("CREATE STREAM {name} WITH ({options}, time = 't'{lateness});\n");
        self.tell_judge(name, &in_time);
        let features = [is_pipe.then_some("pipe"), (in_time.len() < rows.len()).then_some("late row")];
        let features = features.into_iter().flatten().collect();
        self.streams.push(Stream {
            name: name.into(),
            order: Order::Arrival,
            is_timed: true,
            has_arrays: !is_csv,
            features,
        });
    }

    pub(super) fn sources(&mut self) {
        // Windows must be aligned before the epoch too.
        let start_s = self.pick(&[-30.0, 100.0, 1_790_000_000.0]);
        ["p", "q", "r"].into_iter().for_each(|name| self.source(name, start_s));
        for (name, keys) in [("one", &[1, 2, 3, 9][..]), ("many", &[2, 1, 2, 9, 4, 2])] {
            let row = |(number, key)| json!({"id": format!("{name}{number}"), "k": key, "v": self.amount()});
            let (rows, is_csv): (Vec<Value>, _) = (keys.iter().enumerate().map(row).collect(), self.rng.bool());
            let options = self.store(name, &rows, is_csv, false);
            self.script += &format!("CREATE TABLE {name} WITH ({options});\n");
            self.tell_judge(name, &rows);
        }
    }
}
