//! Counts the values that were no number, time or place where one was needed, and gives one warning for each path.

use super::report::{Report, Totals};
use crate::message::{Message, message};
use std::collections::BTreeMap;

/// Before a path, this makes the heading of its tally.
const HEADING: &str = "unreadable ";

impl Totals {
    /// Each path's count.
    pub fn unreadable(&self, input: usize) -> BTreeMap<String, u64> {
        let own = self.tallies.iter().filter(|tally| tally.0.0 == input);
        own.filter_map(|((_, heading), count)| Some((heading.strip_prefix(HEADING)?.into(), *count))).collect()
    }
}

impl Report<'_> {
    pub fn count_unreadable(&mut self, input: usize, path: &str, count: u64, example: impl FnOnce() -> Message) {
        self.tally(input, format!("{HEADING}{path}"), count);
        if !self.is_silent {
            self.examples.entry((input, path.into())).or_insert_with(|| Some(example()));
        }
    }

    /// A finite job warns at its end, with the count. A live one cannot wait for that.
    pub fn warn_of_unreadable(&mut self, is_end: bool) {
        let fresh = self.examples.iter_mut().filter_map(|(column, example)| Some((column.clone(), example.take()?)));
        for ((input, path), example) in fresh.collect::<Vec<_>>() {
            match self.totals.unreadable(input).get(&path) {
                Some(count @ 2..) if is_end => self.warn(message!(example, " ({count} such values in all)")),
                _ => self.warn(&example),
            }
        }
    }
}
