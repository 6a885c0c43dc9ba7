//! A script as it was written. Every `at` is a byte offset into it.

use crate::document::time::Period;
use crate::expr::{Expr, Selected, SortKey};
use crate::operator::join::JoinType;
use std::ops::Range;
use std::rc::Rc;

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
    /// The others of a list in brackets.
    pub more: Vec<Name>,
}

impl WithOption {
    pub fn new(name: &str, value: impl Into<String>, at: usize) -> Self {
        Self { name: Name { text: name.into(), at }, value: Name { text: value.into(), at }, more: Vec::new() }
    }

    pub fn is(&self, name: &str) -> bool {
        self.name.text.eq_ignore_ascii_case(name)
    }
}

pub struct ParsedScript {
    pub statements: Vec<Statement>,
    /// Those in expressions, by their numbers.
    pub subqueries: Vec<Rc<Query>>,
    /// What `SET` gives.
    pub settings: Vec<WithOption>,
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

#[derive(Debug, Clone)]
pub struct Query {
    /// The queries that `WITH` names.
    pub named: Vec<(Name, Query)>,
    pub first: SelectQuery,
    /// Each is combined with all that comes before it.
    pub others: Vec<(Combination, SelectQuery)>,
    pub order: Vec<(SortKey<Expr>, usize)>,
    pub limit: Option<u64>,
    pub offset: u64,
}

impl Query {
    pub fn of(first: SelectQuery) -> Self {
        Self { named: Vec::new(), first, others: Vec::new(), order: Vec::new(), limit: None, offset: 0 }
    }

    /// The same, with these names for its first columns.
    pub fn with_columns(self, columns: Vec<Name>) -> Self {
        let at = self.first.at;
        let origin = Origin { columns, ..Origin::of(Source::Query(Box::new(self))) };
        Self::of(SelectQuery::all_of(origin, at))
    }

    /// The same, as a part of a larger query.
    pub fn into_select(self) -> SelectQuery {
        self.with_columns(Vec::new()).first
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SetOperation {
    Union,
    Except,
    Intersect,
}

#[derive(Debug, Clone, Copy)]
pub struct Combination {
    pub operation: SetOperation,
    pub keeps_repeats: bool,
    pub is_by_name: bool,
}

/// An expression, and where it starts.
pub type Clause = (Expr, usize);

#[derive(Debug, Clone)]
pub struct SelectQuery {
    pub at: usize,
    pub is_distinct: bool,
    /// Only so many rows stay of each value of these, as in `DISTINCT ON`.
    pub first_rows: Option<(Vec<Clause>, u64)>,
    pub items: Vec<(Selected, usize)>,
    pub from: Origin,
    pub joins: Vec<(Joined, usize)>,
    pub window: Option<WindowClause>,
    pub condition: Option<Clause>,
    pub group_by: Vec<Clause>,
    /// Each lists some of `group_by`. With none, all of it is the one set.
    pub grouping_sets: Vec<Vec<usize>>,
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
            is_distinct: false,
            first_rows: None,
            items: vec![(Selected::Star(Default::default()), at)],
            from,
            joins,
            window,
            condition,
            group_by,
            grouping_sets: Vec::new(),
            having,
            qualify,
            emits_changes,
        }
    }

    /// Its expressions from `GROUP BY` on, with those of its columns.
    pub fn later_exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let items = self.items.iter_mut().flat_map(|item| match &mut item.0 {
            Selected::Item(item) => std::slice::from_mut(item),
            Selected::Star(star) => &mut star.replaced[..],
        });
        let firsts = self.first_rows.iter_mut().flat_map(|first| &mut first.0);
        let clauses = self.group_by.iter_mut().chain(&mut self.having).chain(&mut self.qualify).chain(firsts);
        items.map(|item| &mut item.expr).chain(clauses.map(|clause| &mut clause.0))
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum WindowShape {
    Tumbling(Period),
    Hopping { size_us: i64, advance_us: i64 },
    Cumulating { size_us: i64, step_us: i64 },
    Session { gap_us: i64 },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fill {
    Null,
    Previous,
}

#[derive(Debug, Clone)]
pub struct WindowClause {
    pub at: usize,
    pub shape: WindowShape,
    /// What it goes by, if not by `ROWTIME`.
    pub time: Option<Clause>,
    pub offset_us: i64,
    pub zone: Option<Name>,
    pub grace_us: Option<i64>,
    pub fill: Option<Fill>,
    /// The keys that a table function's sessions are of.
    pub partition: Vec<Clause>,
}

impl WindowClause {
    pub fn new(shape: WindowShape, at: usize) -> Self {
        Self { at, shape, time: None, offset_us: 0, zone: None, grace_us: None, fill: None, partition: Vec::new() }
    }
}

#[derive(Debug, Clone)]
pub enum Source {
    Named(Name),
    /// Files or addresses, with the options of a source.
    Files(Vec<WithOption>),
    Query(Box<Query>),
    /// One row, with no fields.
    Nothing,
    /// A table function: the rows of another, each with its windows.
    Windows(Box<Origin>, Box<WindowClause>),
}

/// What follows `FROM` or `JOIN`.
#[derive(Debug, Clone)]
pub struct Origin {
    pub source: Source,
    pub alias: Option<Name>,
    /// Other names for its first columns.
    pub columns: Vec<Name>,
}

impl Origin {
    pub fn of(source: Source) -> Self {
        Self { source, alias: None, columns: Vec::new() }
    }
}

#[derive(Debug, Clone)]
pub enum Joined {
    Pair(Box<Pairing>),
    Unnest(Unnesting),
}

#[derive(Debug, Clone)]
pub struct Unnesting {
    pub array: Clause,
    /// What stands before the names of its columns.
    pub alias: Option<Name>,
    pub item: Name,
    pub ordinal: Option<Name>,
    /// Whether a row with no items stays.
    pub is_outer: bool,
}

impl Unnesting {
    /// The name of an item that `*` does not show.
    pub const COLUMN: &str = "$item";
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum AsOf {
    /// Its `ON` says which way it looks.
    Asked,
    Next,
    /// `FOR SYSTEM_TIME AS OF`, which for a table is a plain join.
    SystemTime,
}

#[derive(Debug, Clone)]
pub enum Near {
    Metres(f64),
    Own(Clause),
}

#[derive(Debug, Clone)]
pub struct Pairing {
    pub with: Origin,
    pub join_type: JoinType,
    /// It follows a comma, so it may be joined in any turn.
    pub is_listed: bool,
    pub is_lateral: bool,
    pub is_natural: bool,
    pub asof: Option<AsOf>,
    pub system_time: Option<Clause>,
    pub within_us: Option<i64>,
    pub between_us: Option<[i64; 2]>,
    pub grace_us: Option<i64>,
    pub near: Option<Near>,
    pub inside: bool,
    pub on: Option<Clause>,
    pub using: Vec<Name>,
    /// `NEAREST n BY …`
    pub nearest: Option<(usize, Clause)>,
    pub track: Option<TrackClause>,
    pub once: Vec<Clause>,
    pub once_for_us: Option<i64>,
}

impl Pairing {
    pub fn new(with: Origin, join_type: JoinType) -> Self {
        let (asof, system_time, within_us, between_us, grace_us, near) = Default::default();
        let (on, using, nearest, track, once, once_for_us) = Default::default();
        let [is_listed, is_lateral, is_natural, inside] = [false; 4];
        Self {
            with,
            join_type,
            is_listed,
            is_lateral,
            is_natural,
            asof,
            system_time,
            within_us,
            between_us,
            grace_us,
            near,
            inside,
            on,
            using,
            nearest,
            track,
            once,
            once_for_us,
        }
    }
}

#[derive(Debug, Clone)]
pub struct TrackClause {
    pub key: Clause,
    pub dwell_us: Option<i64>,
    pub lost_us: Option<i64>,
}
