//! The type of a stored column, where the script shows it.

use super::names::{ROWTIME, WINDOW_EDGES};
use super::syntax::{Joined, Origin, Query, SelectQuery, Source, Statement};
use crate::document::Kind;
use crate::expr::{Expr, Gives, Op, PathStep, Selected, Yields};
use crate::warehouse::catalog::Type;

/// A stored table's columns cannot change, and these calls have had no type since the warehouse's first format.
/// `timezone` may give a time with no offset.
const UNTYPED: &str = "array_length atan2 contains cos date dayofweek ends_with exp left ln log10 ltrim pow right rtrim \
    second sign sin split_part starts_with strpos timezone";
/// Streams may be built on each other without end, so following one column is given up after this many steps.
const MAX_STEPS: usize = 300;

fn common(types: impl Iterator<Item = Type>) -> Type {
    let both = |a, b| match (a, b) {
        _ if a == b => a,
        (Type::Decimal, Type::Integer | Type::Number) | (Type::Integer | Type::Number, Type::Decimal) => Type::Decimal,
        _ if is_numeric(a) && is_numeric(b) => Type::Number,
        _ => Type::Any,
    };
    types.reduce(both).unwrap_or(Type::Any)
}

fn is_numeric(kind: Type) -> bool {
    matches!(kind, Type::Integer | Type::Double | Type::Number | Type::Decimal)
}

pub struct Known<'s> {
    script: &'s [Statement],
    steps: usize,
}

impl<'s> Known<'s> {
    pub fn new(script: &'s [Statement]) -> Self {
        Self { script, steps: 0 }
    }

    pub fn of_column(&mut self, query: &Query, column: &str) -> Type {
        self.steps = 0;
        self.in_query(query, column).unwrap_or(Type::Any)
    }

    /// `None` if the query does not name the column. A union's columns go by position.
    fn in_query(&mut self, query: &Query, column: &str) -> Option<Type> {
        let is_it = |item: &(Selected, usize)| matches!(&item.0, Selected::Item(item) if item.name() == column);
        let Some(at) = query.first.items.iter().position(is_it) else {
            let is_all = matches!(query.first.items[..], [(Selected::Star(ref star), _)] if star.of.is_none() && star.is_plain())
                && query.first.joins.is_empty();
            return (is_all && query.others.is_empty()).then(|| self.in_origin(&query.first.from, column))?;
        };
        let of_select = |select: &SelectQuery| match select.items.get(at) {
            Some((Selected::Item(item), _)) => self.of(&item.expr, Some(select)),
            _ => Type::Any,
        };
        Some(common([&query.first].into_iter().chain(query.others.iter().map(|other| &other.1)).map(of_select)))
    }

    fn in_origin(&mut self, origin: &Origin, column: &str) -> Option<Type> {
        self.steps += 1;
        let wanted = match &origin.source {
            _ if self.steps > MAX_STEPS || !origin.columns.is_empty() => return None,
            Source::Query(query) => return self.in_query(query, column),
            Source::Named(name) => &name.text,
            Source::Windows(..) if column.starts_with("window_") => return Some(Type::Time),
            Source::Windows(rows, _) => return self.in_origin(rows, column),
            Source::Files(_) | Source::Nothing => return None,
        };
        self.script.iter().find_map(|statement| match statement {
            Statement::Derived { name, query, .. } if name.text.eq_ignore_ascii_case(wanted) => {
                self.in_query(query, column)
            }
            Statement::Source { name, columns, .. } if name.text.eq_ignore_ascii_case(wanted) => {
                columns.iter().find(|listed| listed.0.text == column).map(|listed| self.of(&listed.1, None))
            }
            _ => None,
        })
    }

    fn in_select(&mut self, select: &SelectQuery, steps: &[PathStep]) -> Option<Type> {
        let (qualifier, column) = match steps {
            [PathStep::Name(column)] => (None, column),
            [PathStep::Name(qualifier), PathStep::Name(column)] => (Some(qualifier), column),
            _ => return None,
        };
        let is_meant = |origin: &&Origin| match (&origin.alias, &origin.source) {
            (Some(name), _) | (_, Source::Named(name)) => qualifier.is_none_or(|qualifier| *qualifier == name.text),
            _ => qualifier.is_none(),
        };
        let joined = select
            .joins
            .iter()
            .filter_map(|join| if let Joined::Pair(pair) = &join.0 { Some(&pair.with) } else { None });
        let mut origins = [&select.from].into_iter().chain(joined).filter(is_meant).peekable();
        let is_time = [ROWTIME].iter().chain(&WINDOW_EDGES).any(|word| word.eq_ignore_ascii_case(column));
        let time = (is_time && origins.peek().is_some()).then_some(Type::Time);
        origins.find_map(|origin| self.in_origin(origin, column)).or(time)
    }

    fn of_all<'e>(&mut self, exprs: impl Iterator<Item = &'e Expr>, select: Option<&SelectQuery>) -> Type {
        common(exprs.filter(|expr| **expr != Expr::NULL).map(|expr| self.of(expr, select)))
    }

    /// The type of a number that is worked out from `parts`, exactly if any of them is exact.
    fn of_number(&mut self, parts: &[Expr], select: Option<&SelectQuery>) -> Type {
        if parts.iter().any(|part| self.of(part, select) == Type::Decimal) { Type::Decimal } else { Type::Number }
    }

    fn of(&mut self, expr: &Expr, select: Option<&SelectQuery>) -> Type {
        match expr {
            Expr::Literal(literal) => match literal.value().kind {
                Kind::Number | Kind::Int32 | Kind::Int64 | Kind::Double => Type::Number,
                Kind::Text => Type::Text,
                Kind::Bool => Type::Boolean,
                _ => Type::Any,
            },
            Expr::Path(path) => {
                select.and_then(|select| self.in_select(select, &path.clone().into_steps())).unwrap_or(Type::Any)
            }
            Expr::Slot { .. } | Expr::Follow(..) | Expr::Indexed(..) => Type::Any,
            Expr::Apply(Op::Arithmetic(b'+' | b'-'), parts) => match self.of_all(parts.iter(), select) {
                Type::Decimal => Type::Decimal,
                kind if is_numeric(kind) => Type::Number,
                // A time, too, can be added to.
                _ => Type::Any,
            },
            Expr::Apply(Op::Arithmetic(b'/'), _) => Type::Number,
            Expr::Apply(Op::Arithmetic(_), parts) => self.of_number(parts, select),
            Expr::Apply(Op::Call(function), parts) if function.name() == "::decimal" && parts.len() > 1 => {
                Type::Decimal
            }
            Expr::Apply(Op::Call(function), parts) if matches!(function.name(), "round" | "abs") => {
                self.of_number(parts, select)
            }
            Expr::Apply(Op::Case, arms) => self.of_all(arms.iter().skip(1).step_by(2).chain(arms.last()), select),
            Expr::Apply(Op::Call(function), parts) if function.name() == "coalesce" => {
                self.of_all(parts.iter(), select)
            }
            Expr::Apply(Op::Call(function), _) if UNTYPED.split(' ').any(|name| name == function.name()) => Type::Any,
            Expr::Apply(Op::Call(function), _) => function.gives().map_or(Type::Any, |gives| match gives {
                Gives::Integer => Type::Integer,
                Gives::Double => Type::Double,
                Gives::Number => Type::Number,
                Gives::Text => Type::Text,
                Gives::Truth => Type::Boolean,
                Gives::Time => Type::Time,
            }),
            Expr::Apply(
                Op::And | Op::Or | Op::Not | Op::Equal | Op::Compare(..) | Op::Between | Op::Like(_) | Op::IsNull,
                _,
            ) => Type::Boolean,
            Expr::Apply(..) => Type::Any,
            Expr::Across(call) => match call.yields() {
                Yields::Integer => Type::Integer,
                Yields::Double => Type::Double,
                Yields::Text => Type::Text,
                Yields::Total(terms) => self.of_number(terms, select),
                Yields::Extreme(values) => {
                    Some(self.of_all(values.iter(), select)).filter(|kind| *kind != Type::Text).unwrap_or(Type::Any)
                }
                Yields::OneOf(values) => self.of_all(values.into_iter(), select),
                Yields::Any => Type::Any,
            },
        }
    }
}
