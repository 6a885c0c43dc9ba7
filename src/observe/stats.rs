//! What a run counts.

use crate::operator::filter::Times;

/// What became of one input's documents: `read` is the sum of the other five.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// Every document met.
    pub read: u64,
    /// Malformed, past a limit, or with a time or place that cannot be used.
    pub rejected: u64,
    /// Failed the input's `keep`, `require` or `schema`.
    pub filtered: u64,
    /// Behind the watermark.
    pub late: u64,
    /// Repeated an earlier document.
    pub duplicates: u64,
    /// Went on to the join or the output.
    pub passed: u64,
}

impl Counts {
    pub(crate) fn add(&mut self, more: Self) {
        self.read += more.read;
        self.rejected += more.rejected;
        self.filtered += more.filtered;
        self.late += more.late;
        self.duplicates += more.duplicates;
        self.passed += more.passed;
    }

    /// In the order of [`Self::named`].
    pub(crate) fn from_numbers([read, rejected, filtered, late, duplicates, passed]: [u64; 6]) -> Self {
        Self { read, rejected, filtered, late, duplicates, passed }
    }

    pub(crate) fn numbers(self) -> [u64; 6] {
        self.named().map(|count| count.1)
    }

    pub(crate) fn named(self) -> [(&'static str, u64); 6] {
        let Self { read, rejected, filtered, late, duplicates, passed } = self;
        [
            ("read", read),
            ("rejected", rejected),
            ("filtered", filtered),
            ("late", late),
            ("duplicates", duplicates),
            ("passed", passed),
        ]
    }
}

/// What a job has done.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Stats {
    /// For a join, the left input's and the right's; for a filter, its one input's; for a script, its
    /// sources' in the order of their declaration, with a table's where it is used.
    pub inputs: Vec<Counts>,
    /// For each input, how many documents had no number, time or place at a path where one was needed.
    pub unreadable: Vec<std::collections::BTreeMap<String, u64>>,
    /// How many rows were written.
    pub rows: u64,
    /// How many more an output refused, or could not hold in its format.
    pub refused_rows: u64,
    /// The most that the operators held in memory at once, indexes included.
    pub peak_state_bytes: u64,
    pub(crate) roles: Vec<String>,
    pub(crate) times: Vec<Times>,
}

impl Stats {
    /// The counts of the input of this name: `left`, `right` or `input`, or what a script calls it.
    pub fn input(&self, name: &str) -> Option<Counts> {
        self.inputs.get(self.roles.iter().position(|role| role == name)?).copied()
    }

    /// Of a job that has not started.
    pub(crate) fn none(roles: Vec<String>) -> Self {
        let count = roles.len();
        let (inputs, unreadable) = (vec![Counts::default(); count], vec![Default::default(); count]);
        Self {
            inputs,
            unreadable,
            rows: 0,
            refused_rows: 0,
            peak_state_bytes: 0,
            roles,
            times: vec![Times::NONE; count],
        }
    }

    /// What `--stats` writes.
    pub(crate) fn to_json(&self) -> serde_json::Value {
        let counts = |input: usize| {
            let unreadable = Some(&self.unreadable[input]).filter(|paths| !paths.is_empty());
            let counts = self.inputs[input].named().map(|(name, count)| (name, count.into())).into_iter();
            counts
                .chain(unreadable.map(|paths| ("unreadable", serde_json::json!(paths))))
                .collect::<serde_json::Value>()
        };
        let inputs = self.roles.iter().enumerate().map(|(input, role)| (role.as_str(), counts(input)));
        let refused = (self.refused_rows > 0).then_some(("refused_rows", self.refused_rows));
        let totals =
            [("rows", self.rows)].into_iter().chain(refused).chain([("peak_state_bytes", self.peak_state_bytes)]);
        inputs.chain(totals.map(|(name, count)| (name, count.into()))).collect()
    }

    /// What was lost unless the rejects were saved, in words.
    #[cfg(feature = "cli")]
    pub(crate) fn losses(&self) -> Option<String> {
        let documents = self.inputs.iter().map(|counts| counts.rejected + counts.late).sum();
        let counts = [(documents, "rejected or late document(s)"), (self.refused_rows, "refused row(s)")];
        let losses = counts.into_iter().filter(|count| count.0 > 0).map(|(count, what)| format!("{count} {what}"));
        losses.reduce(|documents, rows| format!("{documents} and {rows}"))
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Progress {
    pub read_bytes: u64,
    /// Known only for plain files.
    pub total_bytes: Option<u64>,
    pub documents: u64,
    pub rows: u64,
}
