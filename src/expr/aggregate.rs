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
    CountIf,
    BoolAnd,
    BoolOr,
    Product,
    StddevPop,
    VarSamp,
    VarPop,
    Corr,
    CovarSamp,
    CovarPop,
    RegrSlope,
    RegrIntercept,
    StringAgg,
    First,
    Last,
    /// The first few values in the call's order.
    Top,
    QuantileCont,
    QuantileDisc,
    Mode,
    Histogram,
    ApproxTopK,
    ApproxQuantile,
    ApproxCountDistinct,
    Lead,
    NthValue,
    Ntile,
    PercentRank,
    CumeDist,
}

/// Each function's names, its own first, and its fewest and most arguments.
const FUNCTIONS: [(&str, Function, [usize; 2]); 45] = [
    ("count", Function::Count, [0, 1]),
    ("count_distinct", Function::CountDistinct, [1, 1]),
    ("count_if countif", Function::CountIf, [1, 1]),
    ("bool_and every", Function::BoolAnd, [1, 1]),
    ("bool_or", Function::BoolOr, [1, 1]),
    ("sum fsum", Function::Sum, [1, 1]),
    ("avg mean favg", Function::Avg, [1, 1]),
    ("product", Function::Product, [1, 1]),
    ("stddev stddev_samp stddev_sample", Function::Stddev, [1, 1]),
    ("stddev_pop", Function::StddevPop, [1, 1]),
    ("var_samp variance", Function::VarSamp, [1, 1]),
    ("var_pop", Function::VarPop, [1, 1]),
    ("corr correlation", Function::Corr, [2, 2]),
    ("covar_samp", Function::CovarSamp, [2, 2]),
    ("covar_pop", Function::CovarPop, [2, 2]),
    ("regr_slope", Function::RegrSlope, [2, 2]),
    ("regr_intercept", Function::RegrIntercept, [2, 2]),
    ("min", Function::Min, [1, 2]),
    ("max", Function::Max, [1, 2]),
    ("arg_min argmin min_by", Function::ArgMin, [2, 3]),
    ("arg_max argmax max_by", Function::ArgMax, [2, 3]),
    ("topk topkdistinct", Function::Top, [2, 2]),
    ("array_agg list collect_list collect_set", Function::ArrayAgg, [1, 1]),
    ("string_agg group_concat listagg", Function::StringAgg, [1, 2]),
    ("first first_value arbitrary any_value", Function::First, [1, 1]),
    ("earliest_by_offset", Function::First, [1, 2]),
    ("last last_value", Function::Last, [1, 1]),
    ("latest_by_offset", Function::Last, [1, 2]),
    ("quantile_cont percentile percentile_cont", Function::QuantileCont, [2, 2]),
    ("median", Function::QuantileCont, [1, 1]),
    ("quantile_disc quantile percentile_disc", Function::QuantileDisc, [2, 2]),
    ("mode", Function::Mode, [1, 1]),
    ("histogram", Function::Histogram, [1, 1]),
    ("approx_top_k", Function::ApproxTopK, [2, 2]),
    ("approx_quantile approx_percentile", Function::ApproxQuantile, [2, 2]),
    ("approx_count_distinct", Function::ApproxCountDistinct, [1, 1]),
    ("lag", Function::Lag, [1, 3]),
    ("lead", Function::Lead, [1, 3]),
    ("nth_value", Function::NthValue, [2, 2]),
    ("rank", Function::Rank, [0, 0]),
    ("dense_rank rank_dense", Function::DenseRank, [0, 0]),
    ("row_number", Function::RowNumber, [0, 0]),
    ("ntile", Function::Ntile, [1, 1]),
    ("percent_rank", Function::PercentRank, [0, 0]),
    ("cume_dist", Function::CumeDist, [0, 0]),
];

impl Function {
    pub(super) fn find(name: &str) -> Option<(Self, [usize; 2])> {
        FUNCTIONS.iter().find(|entry| entry.0.split(' ').any(|known| known == name)).map(|entry| (entry.1, entry.2))
    }

    pub(super) fn names() -> impl Iterator<Item = &'static str> {
        FUNCTIONS.iter().flat_map(|entry| entry.0.split(' '))
    }

    pub fn name(self) -> &'static str {
        let entry = FUNCTIONS.iter().find(|entry| entry.1 == self && self != Self::CountDistinct);
        entry.and_then(|entry| entry.0.split(' ').next()).unwrap_or("count distinct")
    }

    pub fn is_rank(self) -> bool {
        matches!(self, Self::Rank | Self::DenseRank | Self::RowNumber)
    }

    /// Whether it goes by a row's place in its partition, and so has no frame.
    pub fn is_positional(self) -> bool {
        self.is_rank() || matches!(self, Self::Lag | Self::Lead | Self::Ntile | Self::PercentRank | Self::CumeDist)
    }

    pub fn depends_on_order(self) -> bool {
        use Function::*;
        matches!(self, ArgMin | ArgMax | ArrayAgg | StringAgg | First | Last | Top | Mode | ApproxTopK | Product)
    }

    /// Whether it is a statistic of pairs of numbers.
    pub fn is_bivariate(self) -> bool {
        matches!(self, Self::Corr | Self::CovarSamp | Self::CovarPop | Self::RegrSlope | Self::RegrIntercept)
    }

    pub fn is_quantile(self) -> bool {
        matches!(self, Self::QuantileCont | Self::QuantileDisc | Self::ApproxQuantile)
    }
}

/// An end of a frame, by how far it is after the row. One before the row is negative.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Bound {
    Unbounded,
    Rows(i64),
    /// In groups of rows that tie.
    Peers(i64),
    /// In the value that rows are ordered by.
    Us(i64),
    Number(f64),
}

/// The rows that a row's result is made from. The first two end at that row, and `None` is from the first row.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Frame {
    /// It also has the later rows of the same time.
    RangeUs(Option<i64>),
    Rows(Option<u64>),
    Between([Bound; 2]),
}

impl Frame {
    pub fn bounds(self) -> [Bound; 2] {
        match self {
            Self::RangeUs(None) => [Bound::Unbounded, Bound::Peers(0)],
            Self::RangeUs(Some(0)) => [Bound::Peers(0); 2],
            Self::RangeUs(Some(reach_us)) => [Bound::Us(-reach_us), Bound::Peers(0)],
            Self::Rows(None) => [Bound::Unbounded, Bound::Rows(0)],
            Self::Rows(Some(rows)) => [Bound::Rows(-i64::try_from(rows).unwrap_or(i64::MAX)), Bound::Rows(0)],
            Self::Between(bounds) => bounds,
        }
    }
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

/// An argument that is the same for every row.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub enum Parameter {
    #[default]
    None,
    Count(u64),
    Separator(String),
    Fraction(f64),
    Fractions(Vec<f64>),
}

/// What a call says besides its function and its arguments.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Modifiers {
    pub parameter: Parameter,
    pub is_distinct: bool,
    /// Of an aggregate, which would pass over them.
    pub keeps_nulls: bool,
    /// Of `LAG`, `LEAD` or `NTH_VALUE`, which would count them.
    pub ignores_nulls: bool,
    /// Where nulls are kept, the argument that is null where the `FILTER` fails.
    pub filter: Option<usize>,
    /// Its own `ORDER BY`, whose keys are among the arguments.
    pub order: Vec<SortKey<usize>>,
}

impl Modifiers {
    pub fn count(&self) -> Option<u64> {
        if let Parameter::Count(count) = self.parameter { Some(count) } else { None }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub function: Function,
    /// `COUNT(*)` has none. Unless nulls are kept, a `FILTER` has made the first null where it fails.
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
        use Function::*;
        match self.function {
            _ if matches!(self.modifiers.parameter, Parameter::Fractions(_)) => Yields::Any,
            Count | CountDistinct | CountIf | ApproxCountDistinct => Yields::Integer,
            Rank | DenseRank | RowNumber | Ntile => Yields::Integer,
            Sum => Yields::Total(&self.arguments),
            Avg | Product | Stddev | StddevPop | VarSamp | VarPop | PercentRank | CumeDist => Yields::Double,
            Corr | CovarSamp | CovarPop | RegrSlope | RegrIntercept | ApproxQuantile => Yields::Double,
            StringAgg => Yields::Text,
            Min | Max | QuantileDisc => Yields::Extreme(&self.arguments),
            ArgMin | ArgMax | Lag | Lead => Yields::OneOf(self.arguments.iter().step_by(2).collect()),
            First | Last | NthValue | Mode => Yields::OneOf(self.arguments.iter().take(1).collect()),
            ArrayAgg | Top | Histogram | ApproxTopK | QuantileCont | BoolAnd | BoolOr => Yields::Any,
        }
    }

    /// All the expressions that it is given.
    pub fn parts(&self) -> impl Iterator<Item = &Expr> {
        let over = self.over.iter().flat_map(|over| over.partition.iter().chain(over.order.iter().map(|by| &by.key)));
        self.arguments.iter().chain(over)
    }
}
