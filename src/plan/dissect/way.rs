//! The quickest way to an expression's value in a document that was taken by shortcut, chosen once.

use super::program::Program;
use crate::document::{Datum, Kind, Reached, Value};
use crate::expr::{Expr, Interpreter, Op, PathStep, Scope};

pub(super) struct Way<'d> {
    pub expr: &'d Expr,
    /// A shortcut's end, and any name after it.
    path: Option<(u8, Option<&'d [u8]>)>,
    /// The column that the value is read as.
    column: Option<usize>,
    /// Its number in the stencil's program, if it is worked out for a whole run at once.
    pub node: Option<usize>,
}

impl<'d> Way<'d> {
    pub fn of(expr: &'d Expr) -> Self {
        let (inner, column) = match expr {
            Expr::Apply(Op::Read(column), path) => (path.first(), Some(*column)),
            _ => (Some(expr), None),
        };
        let path = match inner {
            Some(Expr::Path(path)) => path.shortcut.and_then(|(end, done)| match &path.steps[done..] {
                [] => Some((end, None)),
                [PathStep::Name(name)] => Some((end, Some(name.as_bytes()))),
                _ => None,
            }),
            _ => None,
        };
        Self { expr, path, column, node: None }
    }

    pub fn through(program: &mut Program<'d>, expr: &'d Expr) -> Self {
        Self { node: program.add(expr), ..Self::of(expr) }
    }

    /// The shortcut's end that is the whole of it.
    pub fn end(&self) -> Option<u8> {
        self.expr.shortcut()
    }

    /// The shortcut's end that it is read from, if a number there stays as it is.
    pub fn number_end(&self, interpreter: Option<&Interpreter>) -> Option<u8> {
        let (end, None) = self.path? else { return None };
        interpreter?.passes_numbers(self.column?).then_some(end)
    }

    /// `holder` keeps a value that has been computed.
    #[inline(always)]
    pub fn value<'h, 'a: 'h>(
        &'a self,
        reached: &Reached<'a>,
        scope: &Scope<'a>,
        holder: &'h mut Option<Datum<'a>>,
    ) -> Value<'h> {
        let value = match self.path {
            Some((end, None)) => reached.value(end),
            Some((end, Some(name)))
                if let holding = reached.value(end)
                    && holding.kind != Kind::Array
                    && let Some(child) = holding.child(name) =>
            {
                child
            }
            _ => return holder.insert(self.expr.eval(scope)).value(),
        };
        match self.column.zip(scope.interpreter).and_then(|(column, interpreter)| interpreter.read(column, value)) {
            Some(read) => holder.insert(read).value(),
            None => value,
        }
    }
}
