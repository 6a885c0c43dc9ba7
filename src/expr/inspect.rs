//! What planning asks of an expression and its parts.

use super::{Expr, Op, Scope};
use crate::document::Datum;
use crate::document::number::Number;
use crate::document::units::LONGEST_US;

impl Expr {
    /// The name of the function that it calls, and its arguments.
    pub fn called(&self) -> Option<(&'static str, &[Expr])> {
        if let Self::Apply(Op::Call(function), arguments) = self { Some((function.name(), arguments)) } else { None }
    }

    /// Its arguments, if it calls the function of this name.
    pub fn as_call(&self, name: &str) -> Option<&[Expr]> {
        self.called().filter(|call| call.0 == name).map(|call| call.1)
    }

    /// Whether it, or any part of it, passes the test.
    pub fn has(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::Across(call) => call.parts().any(|part| part.has(test)),
                _ => self.parts().iter().any(|part| part.has(test)),
            }
    }

    /// Puts what `new` gives in place of each largest part that it gives anything for.
    pub fn replace_parts<E>(&mut self, new: &mut impl FnMut(&Self) -> Result<Option<Self>, E>) -> Result<(), E> {
        match new(self)? {
            Some(new) => *self = new,
            None => self.parts_across_mut().into_iter().try_for_each(|part| part.replace_parts(new))?,
        }
        Ok(())
    }

    /// Its value, if that is the same for every row.
    pub fn constant(&self) -> Option<Datum<'_>> {
        let varies = |part: &Self| {
            matches!(part, Self::Path(_) | Self::Across(_) | Self::Apply(Op::Subquery(..) | Op::Outer(_), _))
        };
        (!self.has(&varies) && !self.reads_clock()).then(|| self.eval(&Scope::EMPTY))
    }

    /// Its length, if it is a constant number of seconds, as an `INTERVAL` is.
    pub fn interval_us(&self) -> Option<i64> {
        let micros = Number::of(self.constant()?.value())?.to_f64() * 1e6;
        (micros.abs() <= LONGEST_US as f64).then_some(micros.round() as i64)
    }
}
