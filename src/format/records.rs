//! Which values or elements of an input are its records.

use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordPath {
    /// `*` stands for any name.
    pub steps: Vec<String>,
    /// Whether the steps start at the top level, or are only the last of the path.
    pub anchored: bool,
}

fn step_matches(step: &str, name: &str) -> bool {
    step == "*" || step == name || name.split_once(':').is_some_and(|(_, local)| local == step)
}

impl RecordPath {
    /// Whether `names`, from the top level down, lead to a record.
    pub fn matches(&self, names: &[&str]) -> bool {
        let long_enough = names.len() == self.steps.len() || (names.len() > self.steps.len() && !self.anchored);
        long_enough && self.steps.iter().rev().zip(names.iter().rev()).all(|(step, name)| step_matches(step, name))
    }

    /// Whether the path spells out `name` as its records' name.
    pub(super) fn ends_with(&self, name: &str) -> bool {
        self.steps.last().is_some_and(|step| step != "*" && step_matches(step, name))
    }
}

/// Empty for the top level: JSON's top-level values, or each XML root.
#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
pub struct Records(pub Vec<RecordPath>);

impl Records {
    pub fn is_top(&self) -> bool {
        self.0.is_empty()
    }

    /// For a message: an XML root of any name goes without saying.
    pub fn in_words(&self) -> String {
        match self.to_string() {
            spelt if self.is_top() => spelt,
            spelt if spelt == "*.*" => "the root's children".into(),
            spelt => format!(" {spelt}").replace(" *.", " ")[1..].into(),
        }
    }

    pub(super) fn matches(&self, names: &[&str]) -> bool {
        self.0.iter().any(|path| path.matches(names))
    }

    /// Whether `name` is spelt out as the records' own.
    pub(super) fn are_named(&self, name: &str) -> bool {
        self.0.iter().any(|path| path.ends_with(name))
    }

    /// Whether the member at `names` is known to lead to records.
    pub(super) fn lie_below(&self, names: &[&str]) -> bool {
        let leads = |path: &RecordPath| path.steps.iter().zip(names).all(|(step, name)| step_matches(step, name));
        self.0.iter().any(|path| path.anchored && path.steps.len() > names.len() && leads(path))
    }

    pub(super) fn cannot_lie_below(&self, names: &[&str]) -> bool {
        self.0.iter().all(|path| path.anchored) && !self.lie_below(names)
    }

    /// Whether `raw` mentions the records' name with one of these marks around it, and so may hold some.
    pub(super) fn may_be_in(&self, raw: &[u8], is_mark: impl Fn(u8, u8) -> bool) -> bool {
        let mut names = self.0.iter().filter(|path| !path.anchored).filter_map(|path| path.steps.last());
        names.any(|name| {
            let mut mentions = memchr::memmem::find_iter(raw, name);
            name == "*"
                || mentions
                    .any(|at| at > 0 && raw.get(at + name.len()).is_some_and(|&after| is_mark(raw[at - 1], after)))
        })
    }
}

impl fmt::Display for Records {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |step: &String| if step.contains(['.', '/', '[']) { format!("\"{step}\"") } else { step.clone() };
        let spelt = |path: &RecordPath| path.steps.iter().map(quoted).collect::<Vec<_>>().join(".");
        f.write_str(&if self.is_top() {
            "the top level".into()
        } else {
            self.0.iter().map(spelt).collect::<Vec<_>>().join(" and ")
        })
    }
}
