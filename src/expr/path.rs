//! Paths into a document.

use super::index::Computed;
use super::{Expr, Scope};
use crate::document::{Builder, Datum, Kind, Value, Want};
use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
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
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fact {
    Time,
    Present,
    /// How many records came to the operator before this side's.
    Sequence(usize),
    /// One of the values that the operator worked out, which are the right side's slots.
    Result(usize),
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

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    Name(String),
    Index(usize),
    Where(Expr),
    Computed(Computed),
    /// The dot of `.[0]`. It tells a source's row, `s.[0]`, from a field of the same name, `s[0]`.
    Itself,
    /// Only after the names of sides.
    Fact(Fact),
}

#[derive(Debug, Clone, PartialEq, Default)]
pub struct Path {
    pub root: Root,
    pub steps: Vec<Step>,
    /// The steps of `/Event/Title` that name the XML record itself. Other formats follow them.
    pub record_steps: usize,
    /// The end among the job's shortcuts that it passes, and how many steps lead there.
    pub shortcut: Option<(u8, usize)>,
    pub at: At,
}

const ORIGINS: [&str; 4] = ["$file", "$topic", "$key", "$timestamp"];

impl Path {
    pub fn new(steps: Vec<Step>) -> Self {
        let mut path = Self { steps, ..Self::default() };
        path.find_root();
        path
    }

    pub fn first_name(&self) -> Option<&str> {
        match self.steps.first() {
            Some(Step::Name(name)) => Some(name),
            _ => None,
        }
    }

    pub fn last_name(&self) -> Option<&str> {
        let last = self.steps.iter().rfind(|step| matches!(step, Step::Name(_) | Step::Itself));
        if let Some(Step::Name(name)) = last { Some(name) } else { None }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter_map(|step| if let Step::Name(name) = step { Some(name.as_str()) } else { None })
    }

    /// The names that it starts with in a document of any format.
    pub fn leading_names(&self) -> Vec<&str> {
        let steps = if self.root == Root::Document && self.record_steps == 0 { &self.steps[..] } else { &[] };
        steps.iter().map_while(|step| if let Step::Name(name) = step { Some(name.as_str()) } else { None }).collect()
    }

    pub fn is_document(&self) -> bool {
        self.root == Root::Document && self.steps.is_empty()
    }

    /// Whether it takes the document for an array, as `.[0]` does.
    pub fn indexes_document(&self) -> bool {
        let first = self.steps.iter().find(|step| **step != Step::Itself);
        self.root == Root::Document && matches!(first, Some(Step::Index(_) | Step::Computed(_)))
    }

    /// Drops the first step, which named a side.
    pub fn unqualify(&mut self) {
        self.steps.remove(0);
        self.find_root();
    }

    /// All its steps, with those that its root stands for.
    pub fn into_steps(self) -> Vec<Step> {
        let root = match self.root {
            Root::Parent(skipped) => vec![Step::Name("$parent".into()); skipped + 1],
            Root::Fact(fact) => vec![Step::Fact(fact)],
            Root::Document | Root::Origin => Vec::new(),
        };
        [root, self.steps].concat()
    }

    /// Undoes [`Self::unqualify`].
    pub fn qualify(&mut self, side: &str) {
        let (at, record_steps) = (self.at, self.record_steps);
        let steps = [vec![Step::Name(side.into())], std::mem::take(self).into_steps()].concat();
        *self = Self { steps, at, record_steps, ..Self::default() };
    }

    fn find_root(&mut self) {
        let parents =
            self.steps.iter().take_while(|step| matches!(step, Step::Name(name) if name == "$parent")).count();
        if parents > 0 {
            self.steps.drain(..parents);
            self.root = Root::Parent(parents - 1);
        } else if self.first_name().is_some_and(|name| ORIGINS.contains(&name)) {
            self.root = Root::Origin;
        } else if let Some(&Step::Fact(fact)) = self.steps.first() {
            self.steps.remove(0);
            self.root = Root::Fact(fact);
        }
    }

    #[inline]
    fn steps_in(&self, xml: bool) -> &[Step] {
        if xml { &self.steps[self.record_steps..] } else { &self.steps }
    }

    /// Adds what the path reads to `want`, but for what its indexes read: see [`Self::with_index_paths`].
    pub fn add_to(&self, mut want: &mut Want, xml: bool) {
        for step in self.steps_in(xml) {
            match step {
                Step::Name(name) => want = want.descend(name.as_bytes()),
                Step::Where(expr) | Step::Computed(Computed { expr, may_be_condition: true, .. }) => {
                    let inner = expr.paths().into_iter().flat_map(Self::with_index_paths);
                    inner.for_each(|inner| inner.add_to(want, xml));
                }
                Step::Index(_) | Step::Computed(_) | Step::Itself | Step::Fact(_) => {}
            }
        }
        want.take_whole();
    }

    #[inline]
    pub fn resolve<'a>(&self, scope: &Scope<'a>) -> Datum<'a> {
        let steps = self.steps_in(scope.xml);
        match self.root {
            Root::Document if let (Some((end, done)), Some(reached)) = (self.shortcut, scope.reached) => {
                follow(reached.value(end), &steps[done..], scope)
            }
            Root::Document => follow(scope.document, steps, scope),
            Root::Origin => follow(scope.origin, steps, scope),
            Root::Fact(Fact::Result(index)) => follow(scope.slots[1].value(index), steps, scope),
            Root::Fact(fact) => scope.fact(fact).filter(|_| steps.is_empty()).unwrap_or(Datum::MISSING),
            Root::Parent(skipped) => {
                let mut found = scope.parents.members().skip(skipped).map(|level| follow(level.1, steps, scope));
                found.find(|found| found.value().kind != Kind::Missing).unwrap_or(Datum::MISSING)
            }
        }
    }
}

/// Follows steps into a value that is no document's.
pub(super) fn follow_computed(value: Value, steps: &[Step], scope: &Scope) -> Datum<'static> {
    follow(value, steps, &Scope { document: value, ..*scope }).into_owned()
}

#[inline]
fn follow<'a>(mut value: Value<'a>, steps: &[Step], scope: &Scope) -> Datum<'a> {
    for (done, step) in steps.iter().enumerate() {
        match step {
            Step::Name(name)
                if value.kind != Kind::Array
                    && let Some(child) = value.child(name.as_bytes()) =>
            {
                value = child
            }
            _ => return follow_many(value, &steps[done..], scope),
        }
    }
    value.into()
}

/// Follows steps that may select several values.
fn follow_many<'a>(start: Value<'a>, steps: &[Step], scope: &Scope) -> Datum<'a> {
    let (mut values, mut crossed) = (smallvec::SmallVec::<[Value; 8]>::from_elem(start, 1), false);
    for step in steps {
        for value in std::mem::take(&mut values) {
            match step {
                Step::Name(name) => {
                    crossed |= value.kind == Kind::Array;
                    value.each_item(|item| {
                        values.extend(item.children(name.as_bytes()).into_iter().map(|child| child.1))
                    });
                }
                Step::Fact(_) => {}
                Step::Index(index) => values.extend(value.items().nth(*index)),
                Step::Itself => values.push(value),
                Step::Computed(step) if let Some(index) = step.index(value, scope) => {
                    values.extend(value.items().nth(index as usize).filter(|_| index >= 0.0 && index.fract() == 0.0))
                }
                Step::Computed(Computed { may_be_condition: false, .. }) => {}
                Step::Where(condition) | Step::Computed(Computed { expr: condition, .. }) => value.each_item(|item| {
                    if item.kind != Kind::Missing && condition.holds(&Scope { document: item, ..*scope }) {
                        values.push(item);
                    }
                }),
            }
        }
    }
    match values[..] {
        [] => Datum::MISSING,
        [only] if !crossed => only.into(),
        _ => {
            let mut array = Builder::default();
            values.iter().flat_map(|value| value.items()).for_each(|item| array.leaf(b"", item));
            Datum::owned(Kind::Array, array.bytes)
        }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text =
            if let Root::Parent(skipped) = self.root { ".$parent".repeat(skipped + 1) } else { String::new() };
        for step in &self.steps {
            text += &match step {
                Step::Name(name) if super::lexer::is_bare_name(name) => format!(".{name}"),
                Step::Name(name) => format!(".\"{}\"", name.replace('"', "\"\"")),
                Step::Index(index) => format!("[{index}]"),
                Step::Where(_) | Step::Computed(_) => "[…]".into(),
                Step::Itself => ".".into(),
                Step::Fact(_) => ".ROWTIME".into(),
            };
        }
        let text = text.strip_prefix('.').unwrap_or(&text);
        write!(f, "{}{text}", if text.is_empty() || text.starts_with('[') { "." } else { "" })
    }
}
