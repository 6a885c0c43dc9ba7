//! `v[n]`: brackets that hold an expression, which may be an index or a condition.

use super::path::Computed;
use super::{Expr, Op, Path, PathStep, Scope};
use crate::document::number::to_f64;
use crate::document::{Kind, Value};

/// The members of the object that [`Expr::indexed`] makes.
const LIST: &str = "list";
const INDEX: &str = "index";

impl PathStep {
    /// The step of brackets around what is no constant.
    pub(super) fn of_expression(expr: Expr) -> Self {
        let may_be_condition = match &expr {
            Expr::Apply(Op::Arithmetic(_), _) => false,
            Expr::Path(_) | Expr::Follow(..) | Expr::Apply(Op::Call(_) | Op::Case, _) => true,
            _ => return Self::Where(expr),
        };
        Self::Computed(Computed { expr, may_be_condition, is_given: false })
    }
}

fn is_truth(value: Value) -> bool {
    let is_word = |text: &str| text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false");
    value.to_text().is_some_and(|text| is_word(&text))
}

impl Computed {
    /// The number that it stands for. `None` if there is none, or an item of `list` answers it with true or false.
    pub(super) fn index(&self, list: Value, scope: &Scope) -> Option<f64> {
        let index = if self.is_given { scope.document.get(INDEX.as_bytes()).into() } else { self.expr.eval(scope) };
        let index = Some(index.value()).filter(|index| index.kind != Kind::Array).and_then(to_f64)?;
        let mut answers = |item| is_truth(self.expr.eval(&Scope { document: item, ..*scope }).value());
        (!self.may_be_condition || !list.any_item(&mut answers)).then_some(index)
    }
}

impl Expr {
    /// The item of this list at `index`, which stands for `step`'s expression and may read what the list's document
    /// lacks, such as the other side of a join.
    pub fn indexed(self, index: Expr, step: &Computed) -> Self {
        let both = Self::call("::object", vec![Self::text(LIST), self, Self::text(INDEX), index]);
        let step = PathStep::Computed(Computed { is_given: true, ..step.clone() });
        Self::Follow(Box::new(both), vec![PathStep::Name(LIST.into()), step])
    }
}

impl Path {
    pub fn computed_steps(&self) -> impl Iterator<Item = &Computed> {
        self.steps.iter().filter_map(|step| if let PathStep::Computed(step) = step { Some(step) } else { None })
    }

    /// The path itself, and those that its indexes read in the same document.
    pub fn with_index_paths(&self) -> Vec<&Path> {
        let inner = self.computed_steps().flat_map(|step| step.expr.paths()).flat_map(Self::with_index_paths);
        [self].into_iter().chain(inner).collect()
    }

    /// The path up to its first computed step, and the steps from there.
    pub fn split_at_computed(&self) -> (Self, &[PathStep]) {
        let at = self.steps.iter().position(|step| matches!(step, PathStep::Computed(_))).unwrap_or(self.steps.len());
        (Self { steps: self.steps[..at].into(), ..self.clone() }, &self.steps[at..])
    }
}
