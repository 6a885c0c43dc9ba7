//! Whether a view groups, joins and windows only within `partition_start`. Whatever is not understood says no.

use crate::warehouse::catalog::PARTITION_START;
use sqlparser::ast::{
    BinaryOperator, Distinct, Expr, Function, FunctionArguments, GroupByExpr, Ident, InTarget, JoinConstraint,
    JoinOperator, ObjectName, Query, Select, SelectItem, SetExpr, SetOperator, TableFactor, TableWithJoins, Value,
    ValueWithSpan, Visit, Visitor, WindowType,
};
use std::ops::ControlFlow;

/// Functions whose value changes while the rows do not, beside all those with no arguments.
const VOLATILE_FUNCTIONS: &str =
    "age randomblob random random_normal current_timestamp current_time localtime localtimestamp";
/// Text that reads the clock when it is taken as a time.
const CLOCK_TEXTS: &str = "now today yesterday tomorrow subsec subsecond";
/// Functions that are known to be no aggregate.
const SCALAR_FUNCTIONS: &str = "abs ceil ceiling coalesce concat date date_part date_trunc datetime exp floor greatest \
    ifnull iif instr json_extract julianday least length ln log lower ltrim mod nullif pow power replace round rtrim \
    sign sqrt strftime substr substring time to_char trim trunc unixepoch upper";

fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

fn is_key(name: &Ident) -> bool {
    name.value.eq_ignore_ascii_case(PARTITION_START)
}

fn unqualified(name: &ObjectName) -> Option<&Ident> {
    if let [only] = &name.0[..] { only.as_ident() } else { None }
}

/// The table of `table.partition_start`, in lower case.
fn table_of_key(expr: &Expr) -> Option<String> {
    let Expr::CompoundIdentifier(parts) = expr else { return None };
    let [table, column] = &parts[..] else { return None };
    is_key(column).then(|| table.value.to_ascii_lowercase())
}

/// What the query calls a table, in lower case. `None` for anything but all rows of a stored table, as they are.
fn table_name(factor: &TableFactor) -> Option<String> {
    let TableFactor::Table { name, alias, args: None, sample: None, .. } = factor else { return None };
    let name = match alias {
        Some(alias) => alias.columns.is_empty().then_some(&alias.name),
        None => unqualified(name),
    };
    Some(name?.value.to_ascii_lowercase())
}

/// The tables of a `FROM`, each with whether every row has its partition. After a left join, a row may not.
struct Joined(Vec<(String, bool)>);

impl Joined {
    /// `None` unless each join is inner or left, and equates partitions.
    fn of(from: &TableWithJoins) -> Option<Self> {
        let mut joined = Self(vec![(table_name(&from.relation)?, true)]);
        for join in &from.joins {
            let (constraint, is_inner) = match &join.join_operator {
                JoinOperator::Join(constraint) | JoinOperator::Inner(constraint) => (constraint, true),
                JoinOperator::Left(constraint) | JoinOperator::LeftOuter(constraint) => (constraint, false),
                _ => return None,
            };
            let table = table_name(&join.relation)?;
            let equates = match constraint {
                JoinConstraint::Using(columns) => columns.iter().filter_map(unqualified).any(is_key),
                JoinConstraint::On(condition) => joined.equates(&table, condition),
                _ => false,
            };
            joined.0.push(equates.then_some((table, is_inner))?);
        }
        Some(joined)
    }

    /// Whether `condition` holds only where the partition of `table` is that of an earlier one.
    fn equates(&self, table: &str, condition: &Expr) -> bool {
        let links = |new: &Expr, old: &Expr| {
            table_of_key(new).is_some_and(|new| new == table)
                && table_of_key(old).is_some_and(|old| self.0.iter().any(|known| known.0 == old))
        };
        match condition {
            Expr::Nested(inner) => self.equates(table, inner),
            Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
                self.equates(table, left) || self.equates(table, right)
            }
            Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => links(left, right) || links(right, left),
            _ => false,
        }
    }

    /// Whether the expression is the partition of every row.
    fn is_partition(&self, expr: &Expr) -> bool {
        matches!(expr, Expr::Identifier(name) if is_key(name))
            || table_of_key(expr).is_some_and(|table| self.0.contains(&(table, true)))
    }
}

/// Where a `SELECT` has its partition.
#[derive(Clone, Copy, PartialEq)]
enum Column {
    /// From 1.
    Number(usize),
    /// Somewhere in `*`.
    Unknown,
}

fn partition_column(items: &[SelectItem], joined: &Joined) -> Option<Column> {
    let (mut has_star, mut named) = (false, Vec::new());
    for (at, item) in items.iter().enumerate() {
        let (expr, name) = match item {
            SelectItem::ExprWithAlias { expr, alias } => (expr, Some(alias)),
            SelectItem::UnnamedExpr(expr @ Expr::Identifier(name)) => (expr, Some(name)),
            SelectItem::UnnamedExpr(expr @ Expr::CompoundIdentifier(parts)) => (expr, parts.last()),
            SelectItem::UnnamedExpr(expr) => (expr, None),
            SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..) => {
                has_star = true;
                continue;
            }
            SelectItem::ExprWithAliases { .. } => return None,
        };
        named.extend(name.is_some_and(is_key).then_some((at, expr)));
    }
    match named[..] {
        [] if has_star && joined.0.len() == 1 => Some(Column::Unknown),
        [(at, expr)] if !has_star && joined.is_partition(expr) => Some(Column::Number(at + 1)),
        _ => None,
    }
}

/// Stops at anything in a `SELECT` that may read another partition, or the clock.
struct Reach<'j> {
    joined: &'j Joined,
    is_grouped: bool,
}

impl Reach<'_> {
    fn is_local_call(&self, call: &Function) -> bool {
        let (Some(name), FunctionArguments::List(list)) = (unqualified(&call.name), &call.args) else { return false };
        // With no time among their arguments, SQLite's functions take the present.
        let reads_clock = list.args.len() == usize::from(is_among(&name.value, "strftime"));
        match &call.over {
            Some(WindowType::WindowSpec(window)) => window.partition_by.iter().any(|key| self.joined.is_partition(key)),
            Some(WindowType::NamedWindow(_)) => false,
            None if reads_clock || is_among(&name.value, VOLATILE_FUNCTIONS) => false,
            None => self.is_grouped || is_among(&name.value, SCALAR_FUNCTIONS),
        }
    }
}

fn stop_if(reaches: bool) -> ControlFlow<()> {
    if reaches { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

impl Visitor for Reach<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, _subquery: &Query) -> ControlFlow<()> {
        ControlFlow::Break(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        stop_if(match expr {
            Expr::Function(call) => !self.is_local_call(call),
            Expr::In { target, .. } => !matches!(target, InTarget::List(_)),
            Expr::GroupingSets(_) | Expr::Cube(_) | Expr::Rollup(_) => true,
            // SQLite takes a quoted name that is no column's for text.
            Expr::Identifier(name) => name.quote_style.is_some() && is_among(&name.value, CLOCK_TEXTS),
            _ => false,
        })
    }

    fn pre_visit_value(&mut self, value: &ValueWithSpan) -> ControlFlow<()> {
        stop_if(value.clone().into_string().is_some_and(|text| is_among(text.trim(), CLOCK_TEXTS)))
    }
}

/// `None` unless the `SELECT` is local.
fn local_select(select: &Select) -> Option<Column> {
    let ([from], GroupByExpr::Expressions(keys, modifiers)) = (&select.from[..], &select.group_by) else { return None };
    let joined = Joined::of(from)?;
    let column = partition_column(&select.projection, &joined)?;
    let is_its_number = |key: &Expr| match key {
        Expr::Value(ValueWithSpan { value: Value::Number(number, _), .. }) => {
            number.parse().map(Column::Number) == Ok(column)
        }
        _ => false,
    };
    let is_grouped = keys.iter().any(|key| joined.is_partition(key) || is_its_number(key));
    let is_local = (is_grouped || keys.is_empty() && select.having.is_none())
        && modifiers.is_empty()
        && select.named_window.is_empty()
        && !matches!(select.distinct, Some(Distinct::On(_)))
        && select.visit(&mut Reach { joined: &joined, is_grouped }).is_continue();
    is_local.then_some(column)
}

fn local_body(body: &SetExpr) -> Option<Column> {
    match body {
        SetExpr::Select(select) => local_select(select),
        SetExpr::SetOperation { op: SetOperator::Union, left, right, .. } => {
            local_body(left).filter(|&column| column != Column::Unknown && local_body(right) == Some(column))
        }
        _ => None,
    }
}

pub fn holds(query: &Query) -> bool {
    query.with.is_none() && query.limit_clause.is_none() && query.fetch.is_none() && local_body(&query.body).is_some()
}
