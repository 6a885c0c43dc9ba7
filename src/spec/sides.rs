//! Tells which side of a step's rows an expression reads, by the names that its paths start with.

use super::{JoinOptions, Operation, TRACK_FACTS};
use crate::error::{bail, suggestion};
use crate::expr::{Expr, Fact, Path, PathStep, Root};
use crate::operator::join::LEFT;

/// Which documents an expression reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reads {
    Nothing,
    One(usize),
    /// Both sides, or the row as a whole.
    Both,
}

pub struct SideNames {
    /// What each side is called in the output; none where the rows are the input's.
    pub all: Vec<String>,
    /// Whether rows have only a left document, whose paths then need no `left.`.
    pub left_only: bool,
    /// Whether the clock is read only as a row is written, since its record must equal a later withdrawal.
    defers_clock: bool,
}

impl SideNames {
    pub fn of(operation: &Operation) -> Self {
        let names = match operation {
            Operation::Pass | Operation::Limit(_) | Operation::Current(_) => {
                Self { all: Vec::new(), left_only: true, defers_clock: false }
            }
            Operation::Join(join) => Self::of_join(join),
            _ => Self::of_join(&JoinOptions::default()),
        };
        Self { defers_clock: operation.takes_withdrawals(), ..names }
    }

    pub fn of_join(join: &JoinOptions) -> Self {
        let all = join.names.clone().unwrap_or(["left".into(), "right".into()]).into();
        Self { all, left_only: !join.join_type.writes_pairs(), defers_clock: false }
    }

    /// The side that a path names first.
    fn side_of(&self, path: &Path) -> Option<usize> {
        let name = path.first_name().filter(|_| !self.all.is_empty())?;
        self.all
            .iter()
            .position(|known| known == name)
            .or(["left", "right"].iter().position(|known| known.eq_ignore_ascii_case(name)))
    }

    /// `in_row` says whether the expression is over a finished row, and not a candidate pair.
    pub fn reads(&self, expr: &Expr, in_row: bool) -> Result<Reads, String> {
        if self.defers_clock && expr.reads_clock() {
            return Ok(Reads::Both);
        }
        let left_only = self.left_only && (in_row || self.all.is_empty());
        expr.paths().into_iter().try_fold(Reads::Nothing, |reads, path| {
            let side = match self.side_of(path) {
                None if let Root::Fact(fact) = path.root
                    && (fact == Fact::Time || !self.all.is_empty()) =>
                {
                    return Ok(Reads::Both);
                }
                Some(side) if side != LEFT && left_only => {
                    bail!("a semi or anti join's rows have no right document, so {path} is never there")
                }
                Some(side) => side,
                None if left_only => LEFT,
                None if TRACK_FACTS.iter().any(|fact| path.first_name() == Some(fact.0)) => {
                    bail!("{path} is known only in the rows of a join that tracks")
                }
                None => {
                    let slip = suggestion(path.first_name().unwrap_or_default(), self.all.iter().map(String::as_str));
                    bail!("say whose {path} is: {}.{path} or {}.{path}{slip}", self.all[0], self.all[1])
                }
            };
            Ok(if reads == Reads::Nothing || reads == Reads::One(side) { Reads::One(side) } else { Reads::Both })
        })
    }

    /// Takes each index that names a side, as in `left.v[right.n]`, out of its path, where it would go unseen.
    pub fn with_sided_indexes(&self, mut expr: Expr) -> Expr {
        let Expr::Path(path) = &expr else {
            expr.parts_mut()
                .iter_mut()
                .for_each(|part| *part = self.with_sided_indexes(std::mem::replace(part, Expr::NULL)));
            return expr;
        };
        let is_sided = |inner: &&Path| inner.steps.len() > 1 && self.side_of(inner).is_some();
        if !path.with_index_paths()[1..].iter().any(is_sided) {
            return expr;
        }
        let (start, rest) = path.split_at_computed();
        rest.iter().fold(Expr::Path(start), |list, step| match step {
            PathStep::Computed(computed)
                if !matches!(list, Expr::Path(_)) || computed.expr.paths().iter().any(is_sided) =>
            {
                list.indexed(self.with_sided_indexes(computed.expr.clone()), computed)
            }
            _ => list.follow(std::slice::from_ref(step)),
        })
    }

    /// An expression that reads one side, as that side's document sees it.
    pub fn unqualified(&self, mut expr: Expr) -> Expr {
        expr.paths_mut().into_iter().filter(|path| self.side_of(path).is_some()).for_each(Path::unqualify);
        expr
    }
}
