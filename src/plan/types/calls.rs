//! The types of what functions and aggregates give.

use super::{Tracer, objects};
use crate::document::number::bare_int;
use crate::document::{Kind, Value};
use crate::expr::{At, Call, Expr, Function, Gives, Parameter, Yields};
use crate::operator::window::Aggregate;
use crate::render::arrow::{Numbers, Shape};
use crate::spec::Feed;
use arrow_schema::{DataType, TimeUnit};

pub(super) fn literal(value: Value) -> Shape {
    match value.spelling().kind {
        Kind::Null => Shape::fixed(DataType::Null),
        Kind::Bool => Shape::fixed(DataType::Boolean),
        Kind::Text => Shape::fixed(DataType::Utf8),
        Kind::Time => Shape::Time,
        _ if bare_int(value).is_some() => Shape::fixed(DataType::Int64),
        Kind::Number | Kind::Double if value.sense().is_none() => Shape::Numbers(Numbers::fractions()),
        _ => Shape::Unknown,
    }
}

impl Tracer<'_> {
    pub(super) fn of_call(&self, name: &str, gives: Option<Gives>, parts: &[Expr], feed: Feed) -> Shape {
        let of = |expr: &Expr| self.of(expr, feed);
        let size = |expr: &Expr| u8::try_from(bare_int(expr.constant()?.value())?).ok();
        match (name, parts) {
            ("::integer", _) => Shape::fixed(DataType::Int64),
            ("::double" | "distance", _) => Shape::fixed(DataType::Float64),
            ("::text", _) => Shape::fixed(DataType::Utf8),
            ("::boolean", _) => Shape::fixed(DataType::Boolean),
            ("::time", _) => Shape::fixed(DataType::Time64(TimeUnit::Microsecond)),
            ("timestamp", _) => Shape::fixed_instant(),
            ("date" | "::today" | "last_day" | "make_date", _) => Shape::fixed(DataType::Date32),
            ("::decimal", [_, precision, scale]) if let Some((precision, scale)) = size(precision).zip(size(scale)) => {
                Shape::fixed(DataType::Decimal128(precision, scale as i8))
            }
            ("::decimal", _) => Shape::fixed(DataType::Decimal128(1, 0)).loosened(),
            ("json" | "to_json", _) => Shape::Json,
            ("coalesce", _) => self.of_any(parts, feed),
            ("nullif", [value, _]) => of(value),
            ("greatest" | "least", _) => extreme(self.of_any(parts, feed)).loosened(),
            ("abs" | "round" | "trunc", [value, ..]) => self.of_total(std::slice::from_ref(value), feed),
            ("::array", [_, ..]) => Shape::List(self.of_any(parts, feed).into()),
            ("list_transform", [_, item]) => Shape::List(of(item).loosened().into()),
            ("point" | "st_point", _) => Shape::List(Shape::Numbers(Numbers::fractions()).into()),
            ("::object" | "::struct", _) => objects::made(parts, of),
            ("::without" | "::renamed", [object, names @ ..]) => {
                objects::edited(of(object), names, name == "::renamed")
            }
            ("epoch", _) => Shape::Numbers(Numbers::fractions()),
            _ => match gives {
                Some(Gives::Integer | Gives::Number) => Shape::Numbers(Numbers::default()),
                Some(Gives::Double) => Shape::Numbers(Numbers::fractions()),
                Some(Gives::Text) => Shape::Text,
                Some(Gives::Truth) => Shape::Bool,
                Some(Gives::Time) => Shape::Time,
                None => Shape::Unknown,
            },
        }
    }

    pub(super) fn of_arithmetic(&self, symbol: u8, parts: &[Expr], feed: Feed) -> Shape {
        match (symbol, &Vec::from_iter(parts.iter().map(|part| self.of(part, feed).loosened()))[..]) {
            (b'/', _) | (b'-', [Shape::Time, Shape::Time]) => Shape::Numbers(Numbers::fractions()),
            (b'+' | b'-', [Shape::Time, Shape::Numbers(_)]) => Shape::Time,
            (b'*' | b'%', shapes) | (_, shapes @ [Shape::Numbers(_), Shape::Numbers(_)]) => total(shapes),
            _ => Shape::Unknown,
        }
    }

    fn of_total(&self, terms: &[Expr], feed: Feed) -> Shape {
        total(&Vec::from_iter(terms.iter().map(|term| self.of(term, feed).loosened())))
    }

    pub(super) fn of_aggregate(&self, aggregate: &Aggregate<Expr>, feed: Feed) -> Shape {
        use Function::*;
        let Aggregate { function, arguments, modifiers, .. } = aggregate.clone();
        let call = Call { function, arguments, modifiers, over: None, at: At::default() };
        let subject = || self.of_any(call.arguments.first(), feed);
        let is_list =
            matches!(call.modifiers.parameter, Parameter::Count(_)) && matches!(function, Min | Max | ArgMin | ArgMax);
        match call.yields() {
            _ if is_list || matches!(function, ArrayAgg | Top) => Shape::List(subject().loosened().into()),
            _ if matches!(function, BoolAnd | BoolOr) => Shape::Bool,
            Yields::Integer => Shape::fixed(DataType::Int64),
            Yields::Double => Shape::Numbers(Numbers::fractions()),
            Yields::Text => Shape::Text,
            Yields::Total(terms) => self.of_total(terms, feed),
            Yields::Extreme(_) => extreme(subject()),
            Yields::OneOf(_) if matches!(function, Lag | Lead) => self.of_any(&call.arguments, feed),
            Yields::OneOf(_) => subject(),
            Yields::Any => Shape::Unknown,
        }
    }
}

/// That of a number which is worked out from these.
fn total(shapes: &[Shape]) -> Shape {
    let numbers = shapes.iter().filter_map(|shape| if let Shape::Numbers(it) = shape { Some(*it) } else { None });
    Shape::Numbers(numbers.fold(Numbers::default(), Numbers::with))
}

/// That of the least or the greatest of some values. Text that spells a number becomes one.
fn extreme(shape: Shape) -> Shape {
    match &shape {
        Shape::Fixed(field) if field.data_type().is_primitive() => shape,
        Shape::Numbers(_) | Shape::Time => shape,
        _ => Shape::Unknown,
    }
}
