//! A script as it was written. Every `at` is a byte offset into it.

use crate::expr::{Expr, Item, SortKey};
use crate::operator::join::JoinType;
use crate::operator::window::Window;
use std::ops::Range;

#[derive(Debug, Clone)]
pub struct Name {
    pub text: String,
    pub at: usize,
}

/// One `name = value` of a `WITH`.
#[derive(Debug, Clone)]
pub struct WithOption {
    pub name: Name,
    pub value: Name,
}

#[derive(Debug)]
pub enum Statement {
    Source {
        name: Name,
        is_table: bool,
        /// Each listed column, with its cast.
        columns: Vec<(Name, Expr)>,
        settings: Vec<WithOption>,
    },
    /// `CREATE STREAM … AS`
    Derived {
        name: Name,
        settings: Vec<WithOption>,
        query: Query,
    },
    /// `CREATE TABLE … AS`
    Stored {
        name: Name,
        settings: Vec<WithOption>,
        /// Where its `WITH` stands.
        settings_span: Range<usize>,
        query: Query,
    },
    View {
        name: Name,
        settings: Vec<WithOption>,
        query: ViewText,
    },
    Query(Query),
}

/// Where a view's query stands. The store parses it.
#[derive(Debug, Clone)]
pub struct ViewText {
    pub statement_at: usize,
    pub span: Range<usize>,
}

#[derive(Debug)]
pub struct Query {
    pub first: SelectQuery,
    /// Those after each `UNION ALL`.
    pub others: Vec<SelectQuery>,
    pub order: Vec<(SortKey<Expr>, usize)>,
    pub limit: Option<u64>,
}

/// An expression, and where it starts.
pub type Clause = (Expr, usize);

#[derive(Debug)]
pub enum Selected {
    All,
    /// `x.*`
    FieldsOf(Expr),
    Item(Item),
}

#[derive(Debug)]
pub struct SelectQuery {
    pub at: usize,
    pub items: Vec<(Selected, usize)>,
    pub from: Origin,
    pub joins: Vec<(Joined, usize)>,
    pub window: Option<(Window, usize)>,
    pub condition: Option<Clause>,
    pub group_by: Vec<Clause>,
    pub having: Option<Clause>,
    pub qualify: Option<Clause>,
    /// Where `EMIT CHANGES` stands.
    pub emits_changes: Option<usize>,
}

impl SelectQuery {
    /// `SELECT * FROM from`
    pub fn all_of(from: Origin, at: usize) -> Self {
        let (joins, window, condition, group_by, having, qualify, emits_changes) = Default::default();
        Self {
            at,
            items: vec![(Selected::All, at)],
            from,
            joins,
            window,
            condition,
            group_by,
            having,
            qualify,
            emits_changes,
        }
    }
}

#[derive(Debug)]
pub enum Origin {
    Named { name: Name, alias: Option<Name> },
    Query { query: Box<Query>, alias: Option<Name> },
}

#[derive(Debug)]
pub enum Joined {
    Pair(Box<Pairing>),
    Unnest { array: Clause, item: Name, ordinal: Option<Name> },
}

#[derive(Debug)]
pub struct Pairing {
    pub with: Origin,
    pub join_type: JoinType,
    pub is_asof: bool,
    pub within_us: Option<i64>,
    pub between_us: Option<[i64; 2]>,
    pub on: Option<Clause>,
    /// `NEAREST n BY …`
    pub nearest: Option<(usize, Clause)>,
    pub track: Option<TrackClause>,
}

#[derive(Debug)]
pub struct TrackClause {
    pub key: Clause,
    pub dwell_us: Option<i64>,
    pub lost_us: Option<i64>,
}
