//! The variables of lambdas. A lambda is no value: it is an argument that its function works out for each item.
//!
//! A variable says how many lambdas lie between it and its own. So an expression with no free variable means the same
//! wherever planning puts it.

use super::{Expr, Op};
use crate::document::Datum;

impl Expr {
    /// The variable at `place` of the lambda that is `depth` further out than the innermost.
    pub(super) fn variable(depth: usize, place: usize) -> Self {
        Self::call("::variable", [depth, place].map(|number| Self::Literal(Datum::int(number as i64))).into())
    }

    /// Whether it uses the variable of a lambda around it, and so can be worked out nowhere else.
    pub fn has_free_variable(&self) -> bool {
        self.reaches_past(0)
    }

    fn reaches_past(&self, lambdas: usize) -> bool {
        if let Some([Self::Literal(depth), _]) = self.as_call("::variable") {
            return depth.value().int() >= lambdas as i64;
        }
        let binds_at = |at| matches!(self, Self::Apply(Op::Call(function), _) if function.binds_at(at));
        self.parts().iter().enumerate().any(|(at, part)| part.reaches_past(lambdas + usize::from(binds_at(at))))
            || self.in_brackets().any(|inner| inner.reaches_past(lambdas))
    }
}
