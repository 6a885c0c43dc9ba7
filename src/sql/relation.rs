//! What a query gives. A derived stream is no step of its own: its columns are put in place where they are used.

pub use crate::expr::Column;
use crate::expr::{At, Call, Expr, Fact, Function, Item, Op, Over, Size};
use crate::operator::join::LEFT;
use crate::spec::{Edge, Select};

pub const SIDES: [&str; 2] = ["left", "right"];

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
    Column::row(&columns.iter().filter(|column| column.name.is_none()).cloned().collect::<Vec<_>>())
}

/// One side's value as a pair sees it. If the pair may lack that side, the value is null there.
pub fn from_side(value: Expr, side: usize, may_be_absent: bool) -> Expr {
    let is_null_by_itself = matches!(value, Expr::Path(_));
    let mut value = value;
    qualify(&mut value, side);
    if !may_be_absent || is_null_by_itself { value } else { Expr::when(has_side(side), value, Expr::NULL) }
}

/// It goes into calls over many rows too.
fn qualify(value: &mut Expr, side: usize) {
    match value {
        Expr::Path(path) => path.qualify(SIDES[side]),
        _ => value.parts_across_mut().into_iter().for_each(|part| qualify(part, side)),
    }
}

pub fn result(index: usize) -> Expr {
    Expr::fact(Fact::Result(index))
}

pub fn across(function: Function, arguments: Vec<Expr>, over: Over, at: usize) -> Expr {
    Expr::Across(Box::new(Call { function, arguments, over: Some(over), modifiers: Default::default(), at: At(at) }))
}

impl Function {
    /// Whether it is zero for no rows, and not null.
    pub(super) fn counts(self) -> bool {
        matches!(self, Self::Count | Self::CountDistinct | Self::CountIf | Self::ApproxCountDistinct)
    }
}

pub fn is_subquery(part: &Expr) -> bool {
    matches!(part, Expr::Apply(Op::Subquery(..), _))
}

pub fn has_subquery(expr: &Expr) -> bool {
    expr.has(&is_subquery)
}

pub fn reads_outer(expr: &Expr) -> bool {
    expr.has(&|part| matches!(part, Expr::Apply(Op::Outer(_), _)))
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

/// A value that is known to lie near its row's time.
#[derive(Debug, Clone)]
pub struct Clock {
    pub value: Expr,
    /// The least and the most that it is after that time.
    pub offsets_us: Option<[i64; 2]>,
    pub role: ClockRole,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ClockRole {
    /// It stands for the time: rows have the same value just if they have the same time.
    Time,
    /// It does too, and many rows share it, since it is an edge of their window.
    Edge,
    Near,
}

impl Clock {
    pub fn new(value: Expr, offsets_us: [i64; 2], role: ClockRole) -> Self {
        Self { value, offsets_us: Some(offsets_us), role }
    }
}

/// Rows, without their columns. Its expressions are over what the edge's feed gives.
#[derive(Debug, Clone)]
pub struct Flow {
    pub edge: Edge,
    /// What orders rows that have the same time. `None` where they still come in one source's order.
    pub position: Option<Vec<Expr>>,
    /// Such as the source's time column.
    pub clocks: Vec<Clock>,
    /// Present if its rows can be withdrawn.
    pub changing: Option<Changing>,
}

impl Flow {
    pub fn new(edge: Edge) -> Self {
        Self { edge, position: None, clocks: Vec::new(), changing: None }
    }

    pub fn is_clock(&self, value: &Expr) -> bool {
        self.clock(value).is_some_and(|clock| clock.role != ClockRole::Near)
    }

    pub fn clock(&self, value: &Expr) -> Option<Clock> {
        self.all_clocks().find(|clock| clock.value == *value)
    }

    fn all_clocks(&self) -> impl Iterator<Item = Clock> {
        let own = Clock::new(Expr::fact(Fact::Time), [0; 2], ClockRole::Time);
        self.clocks.iter().cloned().chain([own]).filter(|_| self.edge.is_timed)
    }

    /// Its clocks, as a pair with the same time sees them.
    pub fn clocks_from(&self, side: usize) -> Vec<Clock> {
        self.all_clocks().map(|clock| Clock { value: clock.value.qualified(SIDES[side]), ..clock }).collect()
    }

    /// Its clocks, as the rows of a step that keeps its times see them.
    pub fn clocks_from_left(&self) -> Vec<Clock> {
        self.clocks_from(LEFT)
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
        parts(&self.columns)
            + Size::of_all(
                edge.selection.iter().chain(position.iter().flatten()).chain(clocks.iter().map(|clock| &clock.value)),
            )
            .parts
    }

    pub fn select(&self) -> Select {
        let item = |column: &Column| {
            Some(Item { expr: column.value.clone(), alias: column.name.clone(), text: column.name.clone()? })
        };
        match self.columns.iter().map(item).collect() {
            None => Select::Whole(Column::row(&self.columns)),
            Some(items) if self.columns.iter().any(|column| column.is_row) => Select::Nested(items),
            Some(items) => Select::Fields(items),
        }
    }
}
