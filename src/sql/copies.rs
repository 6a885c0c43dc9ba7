//! Bounds what planning copies. A column is put in place wherever it is used, and that may be in many places.

use super::refuse;
use crate::expr::{Allowance, Expr, Op, Parsed, PathStep, Size};

/// What a script may copy, beyond one part for each of its bytes.
const MAX_PARTS: usize = 1_000_000;
/// A step's columns replace those of the step before, so rewriting them costs time but little memory.
const REWRITE_DISCOUNT: usize = 16;

#[derive(Debug, Clone, Default)]
pub struct Copies(Allowance);

impl Copies {
    pub fn new(script: &str) -> Self {
        Self(Allowance::new(MAX_PARTS + script.len()))
    }

    pub fn count(&self, parts: usize, at: usize) -> Parsed<()> {
        if self.0.spend(parts) {
            return Ok(());
        }
        refuse(at, "with its streams and aliases put in place, the script is past the limit of 1,000,000 parts")
    }

    pub fn of(&self, expr: &Expr, at: usize) -> Parsed<Expr> {
        self.count(expr.size().parts, at).map(|()| expr.clone())
    }

    /// Counts the columns and flow that a step has made from those of its feeds.
    pub fn count_rewritten(&self, parts: usize, at: usize) -> Parsed<()> {
        self.count(if self.0.covers(parts) { parts / REWRITE_DISCOUNT } else { parts }, at)
    }

    /// [`Expr::follow`], which copies the steps into each result of a `CASE`.
    pub fn follow(&self, value: Expr, steps: &[PathStep], at: usize) -> Parsed<Expr> {
        self.count(results(&value) * Size::of_steps(steps).parts, at).map(|()| value.follow(steps))
    }
}

fn results(value: &Expr) -> usize {
    let Expr::Apply(op @ Op::Case, arms) = value else { return 1 };
    arms.iter().enumerate().filter(|arm| op.passes_on(arm.0, arms.len())).map(|arm| results(arm.1)).sum()
}
