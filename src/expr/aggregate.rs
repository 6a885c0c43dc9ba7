//! Calls over many rows: aggregates, and functions with `OVER`.

use super::{At, Expr};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Function {
    Count,
    CountDistinct,
    Sum,
    Avg,
    Stddev,
    Min,
    Max,
    ArgMin,
    ArgMax,
    ArrayAgg,
    Lag,
    Rank,
    DenseRank,
    RowNumber,
}

/// Each with the fewest and most arguments.
const FUNCTIONS: [(&str, Function, [usize; 2]); 14] = [
    ("count", Function::Count, [1, 1]),
    ("sum", Function::Sum, [1, 1]),
    ("avg", Function::Avg, [1, 1]),
    ("stddev", Function::Stddev, [1, 1]),
    ("stddev_samp", Function::Stddev, [1, 1]),
    ("min", Function::Min, [1, 1]),
    ("max", Function::Max, [1, 1]),
    ("arg_min", Function::ArgMin, [2, 2]),
    ("arg_max", Function::ArgMax, [2, 2]),
    ("array_agg", Function::ArrayAgg, [1, 1]),
    ("lag", Function::Lag, [1, 3]),
    ("rank", Function::Rank, [0, 0]),
    ("dense_rank", Function::DenseRank, [0, 0]),
    ("row_number", Function::RowNumber, [0, 0]),
];

impl Function {
    pub(super) fn find(name: &str) -> Option<(Self, [usize; 2])> {
        FUNCTIONS.iter().find(|entry| entry.0 == name).map(|entry| (entry.1, entry.2))
    }

    pub(super) fn names() -> impl Iterator<Item = &'static str> {
        FUNCTIONS.iter().map(|entry| entry.0)
    }

    pub fn name(self) -> &'static str {
        FUNCTIONS.iter().find(|entry| entry.1 == self).map_or("count distinct", |entry| entry.0)
    }

    pub fn is_rank(self) -> bool {
        matches!(self, Self::Rank | Self::DenseRank | Self::RowNumber)
    }

    pub fn depends_on_order(self) -> bool {
        matches!(self, Self::ArgMin | Self::ArgMax | Self::ArrayAgg)
    }
}

/// How far back from a row its frame goes; `None` is to the first row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Frame {
    /// It also has the later rows of the same time.
    RangeUs(Option<i64>),
    Rows(Option<u64>),
}

/// `K` is an expression, and once planned a slot.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SortKey<K> {
    pub key: K,
    pub descends: bool,
    pub nulls_first: bool,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Over {
    pub partition: Vec<Expr>,
    pub order: Vec<SortKey<Expr>>,
    pub frame: Option<Frame>,
    /// The window of a `WINDOW` clause that it adds to. Planning puts that in its place.
    #[serde(default)]
    pub name: Option<String>,
}

/// What a call says besides its function and its arguments.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Modifiers {}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub function: Function,
    /// `COUNT(*)` has none. A `FILTER` has made the first null where it fails.
    pub arguments: Vec<Expr>,
    #[serde(default)]
    pub modifiers: Modifiers,
    pub over: Option<Over>,
    #[serde(skip)]
    pub at: At,
}

/// What type a call's result has.
pub enum Yields<'c> {
    Integer,
    Double,
    Text,
    /// A number, which is exact if any of these is.
    Total(&'c [Expr]),
    /// One of these, with numeric text as a number.
    Extreme(&'c [Expr]),
    OneOf(Vec<&'c Expr>),
    Any,
}

impl Call {
    pub fn yields(&self) -> Yields<'_> {
        match self.function {
            Function::Count | Function::CountDistinct => Yields::Integer,
            Function::Rank | Function::DenseRank | Function::RowNumber => Yields::Integer,
            Function::Sum => Yields::Total(&self.arguments),
            Function::Avg | Function::Stddev => Yields::Double,
            Function::Min | Function::Max => Yields::Extreme(&self.arguments),
            Function::ArgMin | Function::ArgMax | Function::Lag => {
                Yields::OneOf(self.arguments.iter().step_by(2).collect())
            }
            Function::ArrayAgg => Yields::Any,
        }
    }

    /// All the expressions that it is given.
    pub fn parts(&self) -> impl Iterator<Item = &Expr> {
        let over = self.over.iter().flat_map(|over| over.partition.iter().chain(over.order.iter().map(|by| &by.key)));
        self.arguments.iter().chain(over)
    }
}
