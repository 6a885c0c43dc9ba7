//! Paths into a document.

use super::Expr;
use crate::document::Want;
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
pub enum Root {
    #[default]
    Document,
    /// The envelope, passing over this many of its innermost levels.
    Parent(usize),
    /// Where the document came from: `$file`, `$topic`, `$key`, `$timestamp`.
    Origin,
    Fact(Fact),
}

/// What is known of a row beside its fields. Of a side that a row lacks, each is missing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fact {
    Time,
    Present,
    /// How many records came to the operator before this side's.
    Sequence(usize),
    /// One of the values that the operator worked out, which are the right side's slots.
    Result(usize),
    /// A track's event, and the start of its stay. They are the right side's last two slots.
    Event,
    Since,
}

/// Where something stands in its script. Things that differ only in this are equal.
#[derive(Clone, Copy, Default)]
pub struct At(pub usize);

impl PartialEq for At {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for At {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("_")
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum PathStep {
    Name(String),
    Index(usize),
    Where(Expr),
    Computed(Computed),
    /// The dot of `.[0]`. It tells a source's row, `s.[0]`, from a field of the same name, `s[0]`.
    Itself,
    /// Only after the names of sides.
    Fact(Fact),
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Path {
    pub root: Root,
    pub steps: Vec<PathStep>,
    /// The steps of `/Event/Title` that name the XML record itself. Other formats follow them.
    pub record_steps: usize,
    /// The end among the job's shortcuts that it passes, and how many steps lead there.
    pub shortcut: Option<(u8, usize)>,
    #[serde(skip)]
    pub at: At,
}

/// Brackets that hold an expression.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Computed {
    pub expr: Expr,
    /// Only the data tells, as between `v[n]` and `items[active]`.
    pub may_be_condition: bool,
    /// The index was worked out beside the list, and not from the path's own document.
    pub(super) is_given: bool,
}

const ORIGINS: [&str; 4] = ["$file", "$topic", "$key", "$timestamp"];

impl Path {
    pub fn new(steps: Vec<PathStep>) -> Self {
        let mut path = Self { steps, ..Self::default() };
        path.find_root();
        path
    }

    pub fn first_name(&self) -> Option<&str> {
        match self.steps.first() {
            Some(PathStep::Name(name)) => Some(name),
            _ => None,
        }
    }

    pub fn last_name(&self) -> Option<&str> {
        let last = self.steps.iter().rfind(|step| matches!(step, PathStep::Name(_) | PathStep::Itself));
        if let Some(PathStep::Name(name)) = last { Some(name) } else { None }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter_map(|step| if let PathStep::Name(name) = step { Some(name.as_str()) } else { None })
    }

    /// The names that it starts with in a document of any format.
    pub fn leading_names(&self) -> Vec<&str> {
        let steps = if self.root == Root::Document && self.record_steps == 0 { &self.steps[..] } else { &[] };
        steps
            .iter()
            .map_while(|step| if let PathStep::Name(name) = step { Some(name.as_str()) } else { None })
            .collect()
    }

    pub fn is_document(&self) -> bool {
        self.root == Root::Document && self.steps.is_empty()
    }

    /// Whether it takes the document for an array, as `.[0]` does.
    pub fn indexes_document(&self) -> bool {
        let first = self.steps.iter().find(|step| **step != PathStep::Itself);
        self.root == Root::Document && matches!(first, Some(PathStep::Index(_) | PathStep::Computed(_)))
    }

    /// Drops the first step, which named a side.
    pub fn unqualify(&mut self) {
        self.steps.remove(0);
        self.find_root();
    }

    /// All its steps, with those that its root stands for.
    pub fn into_steps(mut self) -> Vec<PathStep> {
        let root = match self.root {
            Root::Parent(skipped) => vec![PathStep::Name("$parent".into()); skipped + 1],
            Root::Fact(fact) => vec![PathStep::Fact(fact)],
            Root::Document | Root::Origin => Vec::new(),
        };
        self.steps.splice(..0, root);
        self.steps
    }

    /// Undoes [`Self::unqualify`].
    pub fn qualify(&mut self, side: &str) {
        let (at, record_steps) = (self.at, self.record_steps);
        let mut steps = std::mem::take(self).into_steps();
        steps.insert(0, PathStep::Name(side.into()));
        *self = Self { steps, at, record_steps, ..Self::default() };
    }

    fn find_root(&mut self) {
        let parents =
            self.steps.iter().take_while(|step| matches!(step, PathStep::Name(name) if name == "$parent")).count();
        if parents > 0 {
            self.steps.drain(..parents);
            self.root = Root::Parent(parents - 1);
        } else if self.first_name().is_some_and(|name| ORIGINS.contains(&name)) {
            self.root = Root::Origin;
        } else if let Some(&PathStep::Fact(fact)) = self.steps.first() {
            self.steps.remove(0);
            self.root = Root::Fact(fact);
        }
    }

    #[inline]
    pub(super) fn steps_in(&self, xml: bool) -> &[PathStep] {
        if xml { &self.steps[self.record_steps..] } else { &self.steps }
    }

    /// Adds what the path reads to `want`, but for what its indexes read: see [`Self::with_index_paths`].
    pub fn add_to(&self, mut want: &mut Want, xml: bool) {
        for step in self.steps_in(xml) {
            match step {
                PathStep::Name(name) => want = want.descend(name.as_bytes()),
                PathStep::Where(expr) | PathStep::Computed(Computed { expr, may_be_condition: true, .. }) => {
                    let inner = expr.paths().into_iter().flat_map(Self::with_index_paths);
                    inner.for_each(|inner| inner.add_to(want, xml));
                }
                PathStep::Index(_) | PathStep::Computed(_) | PathStep::Itself | PathStep::Fact(_) => {}
            }
        }
        want.take_whole();
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text =
            if let Root::Parent(skipped) = self.root { ".$parent".repeat(skipped + 1) } else { String::new() };
        for step in &self.steps {
            text += &match step {
                PathStep::Name(name) if super::lexer::is_bare_name(name) => format!(".{name}"),
                PathStep::Name(name) => format!(".\"{}\"", name.replace('"', "\"\"")),
                PathStep::Index(index) => format!("[{index}]"),
                PathStep::Where(_) | PathStep::Computed(_) => "[…]".into(),
                PathStep::Itself => ".".into(),
                PathStep::Fact(_) => ".ROWTIME".into(),
            };
        }
        let text = text.strip_prefix('.').unwrap_or(&text);
        write!(f, "{}{text}", if text.is_empty() || text.starts_with('[') { "." } else { "" })
    }
}
