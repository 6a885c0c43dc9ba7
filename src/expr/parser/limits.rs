//! Refuses text that would take too much stack, time or memory to parse, plan or run.

use super::{Parsed, Parser};
use crate::expr::{Allowance, Expr, MAX_COUNT, PathStep, Size};
use foldhash::HashSet;

/// Parsing recurses, and takes more of the stack for each level than any later work.
const MAX_HEIGHT: usize = 200;
/// What stands in brackets may be worked out for the document and for each item, and so on inwards.
const MAX_BRACKETS: usize = 8;
/// What `CASE x WHEN` may copy, beyond one part for each byte of the text.
const MAX_COPIED_PARTS: usize = 100_000;

/// What the text has had so far.
pub(super) struct Tally<'t> {
    /// How many levels and brackets are open.
    pub height: usize,
    brackets: usize,
    paths: HashSet<&'t str>,
    aggregates: usize,
    copies: Allowance,
}

impl Tally<'_> {
    pub fn new(source: &str) -> Self {
        let copies = Allowance::new(MAX_COPIED_PARTS + source.len());
        Self { height: 0, brackets: 0, paths: HashSet::default(), aggregates: 0, copies }
    }
}

impl<'t> Parser<'t> {
    fn require(&self, holds: bool, otherwise: impl ToString) -> Parsed<()> {
        if holds { Ok(()) } else { Err(self.error(otherwise.to_string())) }
    }

    pub(super) fn deepen(&mut self) -> Parsed<()> {
        self.tally.height += 1;
        self.require(
            self.tally.height <= MAX_HEIGHT,
            format_args!("the expression nests deeper than {MAX_HEIGHT} levels"),
        )
    }

    pub fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let height = self.tally.height;
        self.deepen()?;
        let parsed = rule(self);
        self.tally.height = height;
        parsed
    }

    pub(super) fn check_brackets(&self, more: usize) -> Parsed<()> {
        let fits = self.tally.brackets + more <= MAX_BRACKETS;
        self.require(fits, format_args!("brackets nest deeper than {MAX_BRACKETS} levels"))
    }

    /// A lambda counts as brackets do.
    pub(super) fn in_brackets<T>(&mut self, rule: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.check_brackets(1)?;
        self.tally.brackets += 1;
        let parsed = rule(self);
        self.tally.brackets -= 1;
        parsed
    }

    /// Counts the levels that operators make, which the parser's own height does not show.
    pub(super) fn checked(&self, expr: Expr) -> Parsed<Expr> {
        expr.size().check_depth().map(|()| expr).map_err(|why| self.error(why))
    }

    pub(super) fn check_list(&self, length: usize) -> Parsed<()> {
        self.require(length <= MAX_COUNT, "the list is past the limit of 10,000 items")
    }

    pub(super) fn count_path(&mut self, text: &'t str, steps: &[PathStep]) -> Parsed<()> {
        Size::of_steps(steps).check_depth().map_err(|why| self.error(why))?;
        self.tally.paths.insert(text.trim_end());
        self.require(self.tally.paths.len() <= MAX_COUNT, "this is past the limit of 10,000 different paths")
    }

    pub(in crate::expr) fn count_aggregate(&mut self) -> Parsed<()> {
        self.tally.aggregates += 1;
        self.require(self.tally.aggregates <= MAX_COUNT, "the script is past the limit of 10,000 aggregates")
    }

    /// `CASE x WHEN 1` stands for `CASE WHEN x = 1`.
    pub(super) fn copy_subject(&self, subject: &Expr) -> Parsed<Expr> {
        let why = "with the value after CASE repeated for each WHEN, this is past the limit of 100,000 parts";
        self.copy(subject, why)
    }

    pub(super) fn copy(&self, expr: &Expr, why_not: &str) -> Parsed<Expr> {
        self.require(self.tally.copies.spend(expr.size().parts), why_not).map(|()| expr.clone())
    }
}
