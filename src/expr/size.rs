//! How large an expression is, and the limits on that. Planning and evaluation recurse on expressions and copy them.

use super::{Expr, PathStep, Root};
use std::cell::Cell;
use std::rc::Rc;

/// Of a list, and of the different paths and the aggregates in one text. Planning compares each with the others.
pub const MAX_COUNT: usize = 10_000;
const MAX_LEVELS: usize = 400;
/// No document nests as deep.
const MAX_STEPS: usize = 1000;
/// Text counts as one more part for each this many bytes.
const PART_BYTES: usize = 64;

#[derive(Debug, Clone, Copy, Default)]
pub struct Size {
    /// Operators, constants and steps of paths: what a copy costs.
    pub parts: usize,
    pub levels: usize,
    /// Of its longest path, with those of a path in its brackets.
    pub steps: usize,
}

impl Size {
    /// That of several expressions side by side.
    pub fn of_all<'e>(exprs: impl IntoIterator<Item = &'e Expr>) -> Self {
        exprs.into_iter().map(Expr::size).fold(Self::default(), Self::beside)
    }

    pub fn of_steps(steps: &[PathStep]) -> Self {
        let (mut size, mut index_levels) = (Self::default(), 0);
        for (before, step) in steps.iter().enumerate() {
            let inner = match step {
                PathStep::Name(name) => Self { parts: name.len() / PART_BYTES, ..Self::default() },
                PathStep::Where(condition) => condition.size(),
                PathStep::Computed(computed) => {
                    // An index from another document becomes two operators around all that comes before it.
                    index_levels += 2;
                    computed.expr.size()
                }
                PathStep::Index(_) | PathStep::Itself | PathStep::Fact(_) => Self::default(),
            };
            size = size.beside(Self { parts: inner.parts + 1, steps: before + 1 + inner.steps, ..inner });
        }
        Self { levels: size.levels + index_levels, ..size }
    }

    fn beside(self, other: Self) -> Self {
        Self {
            parts: self.parts + other.parts,
            levels: self.levels.max(other.levels),
            steps: self.steps.max(other.steps),
        }
    }

    /// Refuses what would take too much of the stack.
    pub fn check_depth(self) -> Result<(), String> {
        match self {
            _ if self.steps > MAX_STEPS => Err("a path is past the limit of 1,000 steps".into()),
            _ if self.levels > MAX_LEVELS => Err(format!("the expression nests deeper than {MAX_LEVELS} levels")),
            _ => Ok(()),
        }
    }
}

impl Expr {
    pub fn size(&self) -> Size {
        let inner = match self {
            Self::Literal(literal) => Size { parts: literal.value().data.len() / PART_BYTES, ..Size::default() },
            Self::Slot { .. } => Size::default(),
            Self::Path(path) => {
                let (size, parents) =
                    (Size::of_steps(&path.steps), if let Root::Parent(up) = path.root { up } else { 0 });
                // Its first step is the path's own part.
                Size { parts: size.parts.saturating_sub(1) + parents, steps: size.steps + parents, ..size }
            }
            Self::Follow(inner, steps) => inner.size().beside(Size::of_steps(steps)),
            Self::Apply(_, arguments) => Size::of_all(arguments),
            Self::Indexed(plain, _) => return plain.size(),
            Self::Across(call) => Size::of_all(call.parts()),
        };
        Size { parts: inner.parts + 1, levels: inner.levels + 1, ..inner }
    }
}

/// How many more parts may be copied. Copies of copies would let a few lines make an expression of any size.
/// Its clones draw on the same number.
#[derive(Debug, Clone, Default)]
pub struct Allowance(Rc<Cell<usize>>);

impl Allowance {
    pub fn new(parts: usize) -> Self {
        Self(Rc::new(Cell::new(parts)))
    }

    pub fn covers(&self, parts: usize) -> bool {
        parts <= self.0.get()
    }

    /// Returns false if it did not have that many. It is then used up.
    pub fn spend(&self, parts: usize) -> bool {
        parts <= self.0.replace(self.0.get().saturating_sub(parts))
    }
}
