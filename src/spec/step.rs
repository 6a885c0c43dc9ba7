//! The steps of a job, and the edges that bring them documents or rows.

use super::{InputOptions, JoinOptions, OutputOptions};
use crate::expr::Expr;
use crate::operator::changes::Current;
use crate::operator::window::{Grouping, Ordering, Release};
use serde::{Deserialize, Serialize};

/// Whose documents or rows come along an edge.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Feed {
    Input(usize),
    Step(usize),
}

/// One input of a step. Its expressions are over what its feed gives.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Edge {
    pub feed: Feed,
    /// Only what meets all of these goes on.
    pub selection: Vec<Expr>,
    /// Whether the rows have times, and so a watermark.
    pub is_timed: bool,
    pub has_spans: bool,
    pub latest_by: Option<Expr>,
    /// Only an edge from a step has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retiming: Option<Retiming>,
}

/// Gives the rows that come along an edge other times. The edge's expressions still see those that they had.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Retiming {
    /// Each gives a time.
    pub from: Expr,
    pub until: Option<Expr>,
    /// The most that a row's new time is before its old. If that is unknown, there is no watermark before the end.
    pub lag_us: Option<i64>,
}

impl Edge {
    pub fn new(feed: Feed, is_timed: bool) -> Self {
        Self { feed, selection: Vec::new(), is_timed, has_spans: false, latest_by: None, retiming: None }
    }

    pub fn of_input(number: usize, options: &InputOptions) -> Self {
        let (has_spans, latest_by) =
            (options.until.is_some() || options.latest_by.is_some(), options.latest_by.clone());
        Self { has_spans, latest_by, ..Self::new(Feed::Input(number), options.is_timed()) }
    }
}

/// The rows of `Pass`, `Limit` and `Current` are their input's. The others' are pairs, read as `left.…` and `right.…`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "a job has few steps")]
pub enum Operation {
    Pass,
    Limit(u64),
    Current(Current<Expr>),
    Union,
    /// Each row as it is, but with the time that its edge gives it.
    Retime,
    Unnest(Expr),
    Join(JoinOptions),
    Group(Grouping<Expr>),
    Order(Ordering<Expr>),
}

impl Operation {
    /// Whether it takes withdrawals, and must find the row that each takes back.
    pub fn takes_withdrawals(&self) -> bool {
        match self {
            Self::Current(current) => matches!(current, Current::Net { .. }),
            Self::Join(join) => join.takes_changes,
            Self::Group(grouping) => grouping.takes_changes,
            Self::Order(ordering) => ordering.release == Release::AtEachChange,
            Self::Pass | Self::Limit(_) | Self::Union | Self::Retime | Self::Unnest(_) => false,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub operation: Operation,
    /// One or two. A step comes after all that feed it.
    pub edges: Vec<Edge>,
    pub output: Option<OutputOptions>,
    #[serde(skip)]
    pub name: StepName,
}

/// That of the stream or table in a script that a step helps to make. It is only shown, so steps that differ in nothing
/// else are equal.
#[derive(Debug, Clone, Default)]
pub struct StepName(pub Option<String>);

impl PartialEq for StepName {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
