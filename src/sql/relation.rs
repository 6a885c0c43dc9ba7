//! What a query gives. A derived stream is no step of its own: its columns are put in place where they are used.

use crate::expr::{Expr, Fact, Item, Path, Size};
use crate::operator::join::LEFT;
use crate::spec::{Edge, Select};

pub const SIDES: [&str; 2] = ["left", "right"];

#[derive(Debug, Clone)]
pub struct Column {
    /// `None` for a `*` over a document, whose fields are known only at run time.
    pub name: Option<String>,
    pub value: Expr,
    /// Its value is a source's whole row.
    pub is_row: bool,
}

impl Column {
    pub fn named(name: &str, value: Expr) -> Self {
        Self { name: Some(name.into()), value, is_row: false }
    }

    pub fn fields_of(value: Expr) -> Self {
        Self { name: None, value, is_row: false }
    }

    pub fn document() -> Self {
        Self::fields_of(Expr::Path(Path::default()))
    }
}

/// All the columns, as one value.
pub fn row(columns: &[Column]) -> Expr {
    let member = |column: &Column| [column.name.as_deref().map_or(Expr::NULL, Expr::text), column.value.clone()];
    match columns {
        [Column { name: None, value, .. }] => value.clone(),
        _ => Expr::call("::object", columns.iter().flat_map(member).collect()),
    }
}

/// What a copy of the columns costs, with their names.
pub fn parts(columns: &[Column]) -> usize {
    let name_parts = |name: &str| Expr::text(name).size().parts - 1;
    columns.iter().map(|column| column.value.size().parts + column.name.as_deref().map_or(0, name_parts)).sum()
}

pub fn is_open(columns: &[Column]) -> bool {
    columns.iter().any(|column| column.name.is_none())
}

/// The fields that no column names, as one value.
pub fn unnamed_fields(columns: &[Column]) -> Expr {
    row(&columns.iter().filter(|column| column.name.is_none()).cloned().collect::<Vec<_>>())
}

/// One side's value as a pair sees it. If the pair may lack that side, the value is null there.
pub fn from_side(value: Expr, side: usize, may_be_absent: bool) -> Expr {
    let is_null_by_itself = matches!(value, Expr::Path(_));
    let value = value.qualified(SIDES[side]);
    if !may_be_absent || is_null_by_itself { value } else { Expr::when(has_side(side), value, Expr::NULL) }
}

pub fn has_side(side: usize) -> Expr {
    Expr::fact(Fact::Present).qualified(SIDES[side])
}

/// What is known of rows that can be withdrawn.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Changing {
    /// Whether a row is final once the watermark has passed it, as a window's is.
    pub settles_by_time: bool,
    /// Whether a query has asked for each change. If none has, an output with no key gets only the final rows.
    pub is_emitted: bool,
}

impl Changing {
    /// That of the rows that are made of two flows'.
    pub fn of_both(flows: [&Flow; 2]) -> Option<Self> {
        flows.into_iter().filter_map(|flow| flow.changing).reduce(|a, b| Self {
            settles_by_time: a.settles_by_time && b.settles_by_time,
            is_emitted: a.is_emitted && b.is_emitted,
        })
    }
}

/// Rows, without their columns. Its expressions are over what the edge's feed gives.
#[derive(Debug, Clone)]
pub struct Flow {
    pub edge: Edge,
    /// What orders rows that have the same time. `None` where they still come in one source's order.
    pub position: Option<Vec<Expr>>,
    /// The other expressions that stand for the row's time, such as the source's time column.
    pub clocks: Vec<Expr>,
    /// Present if its rows can be withdrawn.
    pub changing: Option<Changing>,
}

impl Flow {
    pub fn new(edge: Edge) -> Self {
        Self { edge, position: None, clocks: Vec::new(), changing: None }
    }

    pub fn is_clock(&self, value: &Expr) -> bool {
        self.edge.is_timed && (*value == Expr::fact(Fact::Time) || self.clocks.contains(value))
    }

    /// Its clocks, as the rows of a step that keeps its times see them.
    pub fn clocks_from_left(&self) -> Vec<Expr> {
        let clocks = self.clocks.iter().cloned().chain([Expr::fact(Fact::Time)]);
        clocks.map(|clock| clock.qualified(SIDES[LEFT])).collect()
    }

    /// A row's place in this flow, as a pair sees it.
    pub fn position_from(&self, side: usize) -> Vec<Expr> {
        match &self.position {
            None => vec![Expr::fact(Fact::Sequence(side))],
            Some(position) => position.iter().map(|value| value.clone().qualified(SIDES[side])).collect(),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Relation {
    pub flow: Flow,
    pub columns: Vec<Column>,
}

impl Relation {
    /// What a copy costs.
    pub fn parts(&self) -> usize {
        let Flow { edge, position, clocks, .. } = &self.flow;
        parts(&self.columns) + Size::of_all(edge.selection.iter().chain(position.iter().flatten()).chain(clocks)).parts
    }

    pub fn select(&self) -> Select {
        let item = |column: &Column| {
            Some(Item { expr: column.value.clone(), alias: column.name.clone(), text: column.name.clone()? })
        };
        match self.columns.iter().map(item).collect() {
            None => Select::Whole(row(&self.columns)),
            Some(items) if self.columns.iter().any(|column| column.is_row) => Select::Nested(items),
            Some(items) => Select::Fields(items),
        }
    }
}
