//! Paths and SQL expressions: parsed once, then run over a document or a pair's slots.

mod aggregate;
mod aggregate_parser;
mod arithmetic;
mod calendar;
mod canonical;
mod casts;
mod catalog;
mod eval;
mod foreign;
mod functions;
mod index;
mod inspect;
mod interpreter;
mod lambda;
mod lexer;
mod lists;
mod operand;
mod operators;
mod parser;
mod path;
mod place;
mod resolve;
mod scope;
mod select;
mod size;

pub use aggregate::{Bound, Call, Frame, Function, Modifiers, Over, Parameter, SortKey, Yields};
pub use arithmetic::on_numbers;
pub use functions::{Bucketed, Gives};
pub use interpreter::{Finding, Interpreter};
pub use lexer::{Class, SyntaxError, Token};
pub use operand::{parse_operand, parse_steps, split_outside_quotes};
pub use operators::truth_of;
pub use parser::{Parsed, Parser};
pub use path::{At, Fact, Path, PathStep, Root};
pub use scope::Scope;
pub use select::{Column, FieldNames, Selected, Star};
pub use size::{Allowance, MAX_COUNT, Size};

use crate::document::{Datum, Value};
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Expr {
    Literal(Datum<'static>),
    Path(Path),
    /// A value that was worked out from one side's document when it was scanned.
    Slot {
        side: usize,
        index: usize,
    },
    Apply(Op, Vec<Expr>),
    /// Steps into a computed value.
    Follow(Box<Expr>, Vec<PathStep>),
    /// A call over many rows. Only scripts have these, and planning puts an operator's result in its place.
    Across(Box<Call>),
    /// An operator whose constants are looked up. Planning puts it in. It has the operator's parts, and turns back into
    /// that when they may change.
    Indexed(Box<Expr>, #[serde(skip)] lists::Lists),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Op {
    And,
    Or,
    Not,
    /// The first argument equals any of the others: `=` and `IN`.
    Equal,
    /// `<` or `>`; with the flag, `<=` or `>=`.
    Compare(#[serde(with = "Order")] Ordering, bool),
    Between,
    /// With the flag, ignoring case.
    Like(bool),
    IsNull,
    /// One of `+ - * / %`.
    Arithmetic(u8),
    /// Condition, result, condition, result, …, then the result otherwise.
    Case,
    Call(#[serde(with = "catalog::by_name")] functions::FunctionRef),
    /// A source's path, read as the column of this number. Planning puts it in.
    Read(usize),
    /// A script's subquery of this number, with the values that it is asked about. Planning puts a join in its place.
    Subquery(usize, Question),
    /// In a subquery, a value of the query around it.
    Outer(usize),
}

/// What an expression asks of a subquery's rows.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Question {
    Value,
    Exists,
    In,
    /// Whether any row's value is greater than the subject, or else less.
    Any {
        is_greater: bool,
        or_equal: bool,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Ordering")]
enum Order {
    Less,
    Equal,
    Greater,
}

impl Op {
    /// Whether the argument at `at`, of `count`, may be the result unchanged.
    pub fn passes_on(self, at: usize, count: usize) -> bool {
        match self {
            Self::Case => at % 2 == 1 || at + 1 == count,
            Self::Call(function) => function.name() == "coalesce" || self.orders(),
            _ => false,
        }
    }

    /// Whether it picks an argument by its order.
    pub fn orders(self) -> bool {
        matches!(self, Self::Call(function) if matches!(function.name(), "greatest" | "least"))
    }
}

impl Expr {
    pub const NULL: Self = Self::Literal(Datum::NULL);

    pub fn parse(text: &str) -> Result<Self, String> {
        Parser::parse_all(text, Parser::expression)
    }

    pub fn call(name: &str, arguments: Vec<Expr>) -> Self {
        catalog::find(name).map_or(Self::Literal(Datum::NULL), |function| Self::Apply(Op::Call(function), arguments))
    }

    pub fn int(number: i64) -> Self {
        Self::Literal(Datum::int(number))
    }

    /// The conjunction of `parts`, if there are any.
    pub fn all(mut parts: Vec<Expr>) -> Option<Self> {
        if parts.len() > 1 { Some(Self::Apply(Op::And, parts)) } else { parts.pop() }
    }

    pub fn into_conjuncts(self) -> Vec<Expr> {
        match self {
            Self::Apply(Op::And, parts) => parts.into_iter().flat_map(Self::into_conjuncts).collect(),
            Self::Indexed(plain, _) if matches!(*plain, Self::Apply(Op::And, _)) => plain.into_conjuncts(),
            other => vec![other],
        }
    }

    pub fn text(text: &str) -> Self {
        Self::Literal(Datum::from(Value::text(text)).into_owned())
    }

    pub fn fact(fact: Fact) -> Self {
        Self::Path(Path::new(vec![PathStep::Fact(fact)]))
    }

    /// `then` where `condition` holds, and `otherwise` elsewhere.
    pub fn when(condition: Expr, then: Expr, otherwise: Expr) -> Self {
        Self::Apply(Op::Case, vec![condition, then, otherwise])
    }

    /// The path that it is, whether or not that is read as a column.
    pub fn as_path(&self) -> Option<&Path> {
        match self {
            Self::Path(path) => Some(path),
            Self::Apply(Op::Read(_), path) => path.first()?.as_path(),
            _ => None,
        }
    }

    /// The column that it reads a path as.
    pub fn column(&self) -> Option<usize> {
        if let Self::Apply(Op::Read(column), _) = self { Some(*column) } else { None }
    }

    /// Whether it calls `now()`, even inside a path's brackets.
    pub fn reads_clock(&self) -> bool {
        self.as_call("now").is_some() || self.in_brackets().chain(self.parts()).any(Self::reads_clock)
    }

    /// The conditions and indexes among its own steps.
    fn in_brackets(&self) -> impl Iterator<Item = &Expr> {
        let steps = match self {
            Self::Path(Path { steps, .. }) | Self::Follow(_, steps) => &steps[..],
            _ => &[],
        };
        steps.iter().filter_map(|step| match step {
            PathStep::Where(condition) => Some(condition),
            PathStep::Computed(computed) => Some(&computed.expr),
            _ => None,
        })
    }

    pub fn is_document(&self) -> bool {
        matches!(self, Self::Path(path) if path.is_document())
    }

    pub fn parts(&self) -> &[Expr] {
        match self {
            Self::Apply(_, arguments) => arguments,
            Self::Follow(inner, _) => std::slice::from_ref(inner),
            Self::Indexed(plain, _) => plain.parts(),
            _ => &[],
        }
    }

    pub fn parts_mut(&mut self) -> &mut [Expr] {
        if let Self::Indexed(plain, _) = self {
            *self = std::mem::replace(plain, Self::NULL);
        }
        match self {
            Self::Apply(_, arguments) => arguments,
            Self::Follow(inner, _) => std::slice::from_mut(inner),
            _ => &mut [],
        }
    }

    /// [`Self::parts_mut`], and all that a call over many rows is given.
    pub fn parts_across_mut(&mut self) -> Vec<&mut Expr> {
        let Self::Across(call) = self else { return self.parts_mut().iter_mut().collect() };
        let over = call
            .over
            .iter_mut()
            .flat_map(|over| over.partition.iter_mut().chain(over.order.iter_mut().map(|by| &mut by.key)));
        call.arguments.iter_mut().chain(over).collect()
    }

    /// The calls over many rows, the outer first.
    pub fn calls(&self) -> Vec<&Call> {
        let Self::Across(call) = self else { return self.parts().iter().flat_map(Self::calls).collect() };
        [&**call].into_iter().chain(call.parts().flat_map(Self::calls)).collect()
    }

    pub fn paths(&self) -> Vec<&Path> {
        match self {
            Self::Path(path) => vec![path],
            other => other.parts().iter().flat_map(Self::paths).collect(),
        }
    }

    pub fn paths_mut(&mut self) -> Vec<&mut Path> {
        match self {
            Self::Path(path) => vec![path],
            other => other.parts_mut().iter_mut().flat_map(Self::paths_mut).collect(),
        }
    }

    /// The same expression as a join sees it, when the document is that of `side`.
    pub fn qualified(mut self, side: &str) -> Self {
        self.paths_mut().into_iter().for_each(|path| path.qualify(side));
        self
    }

    /// Goes on into the value. It stays a path where it can, so that a scan takes only what lies at its end.
    pub fn follow(self, steps: &[PathStep]) -> Self {
        match self {
            _ if steps.is_empty() => self,
            Self::Path(path) => Self::Path(Path { at: path.at, ..Path::new([&path.into_steps(), steps].concat()) }),
            Self::Apply(Op::Case, arms) => {
                let last = arms.len() - 1;
                let follow =
                    |(index, arm): (usize, Expr)| if index % 2 == 1 || index == last { arm.follow(steps) } else { arm };
                Self::Apply(Op::Case, arms.into_iter().enumerate().map(follow).collect())
            }
            Self::Apply(Op::Call(_), ref parts) if let Some(at) = self.constructed_at(&steps[0]) => {
                parts[at].clone().follow(&steps[1..])
            }
            Self::Follow(inner, earlier) => Self::Follow(inner, [&earlier, steps].concat()),
            other => Self::Follow(Box::new(other), steps.into()),
        }
    }

    /// Which argument of a constructor a step selects, if no document can change that.
    fn constructed_at(&self, step: &PathStep) -> Option<usize> {
        match step {
            PathStep::Index(index) => (*index < self.as_call("::array")?.len()).then_some(*index),
            PathStep::Name(wanted) => {
                // A name with a prefix, or an attribute's, answers to other names too.
                let is_it = |name: &Expr| match name {
                    Self::Literal(name) => {
                        Some(name.value().to_text().filter(|it| !it.contains([':', '@']))? == *wanted)
                    }
                    _ => None,
                };
                let names: Option<Vec<bool>> = self.as_call("::struct")?.iter().step_by(2).map(is_it).collect();
                names?.into_iter().rposition(|is_it| is_it).map(|at| 2 * at + 1)
            }
            _ => None,
        }
    }
}

/// An item of a select list.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub expr: Expr,
    pub alias: Option<String>,
    /// As the user typed it.
    pub text: String,
}

impl Item {
    /// What its field is called.
    pub fn name(&self) -> &str {
        let last_step = match &self.expr {
            Expr::Path(path) => path.last_name(),
            Expr::Follow(_, steps) if let Some(PathStep::Name(name)) = steps.last() => Some(name.as_str()),
            _ => None,
        };
        self.alias.as_deref().or(last_step).unwrap_or(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::Expr;

    #[test]
    fn the_clock_is_found_wherever_it_is_called_and_not_in_text() {
        let reads_clock = |text| Expr::parse(text).unwrap().reads_clock();
        assert!(["t < now()", "tags[until > now()].name", "v[hour(now())]"].into_iter().all(reads_clock));
        assert!(!["now", "name = 'Call(now)'", "tags[k = 'now()']"].into_iter().any(reads_clock));
    }
}
