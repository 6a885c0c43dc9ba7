//! What the plan knows of the types of an output's columns, for Parquet and Arrow.
//!
//! A cast, a condition, a count, a row's time and an input's column have a fixed type. For any other value, the plan
//! gives at most a type to start from, which the rows may widen.

mod calls;
mod objects;

use crate::connect::{Location, arrow_schema};
use crate::document::local_name;
use crate::expr::{Expr, Fact, Op, Path, PathStep, Root};
use crate::format::Format;
use crate::operator::join::LEFT;
use crate::operator::window::Window;
use crate::render::arrow::{Numbers, Object, Shape, Types};
use crate::spec::{Feed, InputSpec, Operation, Reads, Select, SideNames, Spec};
use arrow_schema::DataType;
use std::cell::{Cell, OnceCell};

/// Steps may be built on each other without end, so the plan looks at only so many values, and only so deep.
const MAX_VISITS: usize = 1 << 20;
const MAX_DEPTH: usize = 200;

/// Of the rows that `step` writes. `locations` are by input.
pub fn row_types(spec: &Spec, step: usize, locations: &[Vec<Location>]) -> Types {
    let Some(output) = &spec.steps[step].output else { return Types::default() };
    let (documents, is_parquet) = (vec![OnceCell::new(); spec.inputs.len()], output.format == Format::Parquet);
    let tracer = Tracer { spec, locations, documents, is_parquet, visits: Cell::new(0), depth: Cell::new(0) };
    let (of, names) = (|expr: &Expr| tracer.of(expr, Feed::Step(step)), SideNames::of(&spec.steps[step].operation));
    let document = Expr::Path(Path::default());
    let row = match &output.select {
        Select::Fields(items) | Select::Nested(items) => {
            Object::planned(items.iter().map(|item| (item.name().into(), of(&item.expr))).collect(), true)
        }
        Select::Whole(value) => of(value).into_object(),
        Select::Documents if names.left_only => of(&document).into_object(),
        Select::Documents => Object::planned(
            names.all.iter().map(|side| (side.clone(), of(&document.clone().qualified(side)))).collect(),
            true,
        ),
    };
    let is_xml = |(input, locations): (&InputSpec, &Vec<Location>)| {
        locations.iter().any(|it| input.options.format.or_else(|| Format::of_file(&it.name())) == Some(Format::Xml))
    };
    Types::new(row, spec.inputs.iter().zip(locations).any(is_xml))
}

/// Follows values back through the steps.
struct Tracer<'s> {
    spec: &'s Spec,
    locations: &'s [Vec<Location>],
    /// By input.
    documents: Vec<OnceCell<Shape>>,
    is_parquet: bool,
    visits: Cell<usize>,
    depth: Cell<usize>,
}

/// That of a value which is one or the other.
fn either(a: Shape, b: Shape) -> Shape {
    let null = Shape::fixed(DataType::Null);
    if a == b || b == null {
        return a;
    } else if a == null {
        return b;
    }
    match (a.loosened(), b.loosened()) {
        (Shape::Numbers(a), Shape::Numbers(b)) => Shape::Numbers(a.with(b)),
        (a, b) if a == b && !matches!(a, Shape::List(_) | Shape::Object(_)) => a,
        _ => Shape::Unknown,
    }
}

fn member(object: &Object, name: &str) -> Shape {
    // A step also selects a name that has a prefix.
    let mut alike = object.planned.iter().filter(|it| local_name(it.0.as_bytes()) == local_name(name.as_bytes()));
    alike.next().filter(|it| it.0 == name && alike.next().is_none()).map_or(Shape::Unknown, |it| it.1.clone())
}

fn follow(shape: &Shape, steps: &[PathStep]) -> Shape {
    let Some((step, rest)) = steps.split_first() else { return shape.clone() };
    let inner = match (step, shape) {
        (PathStep::Name(name), Shape::Object(object)) => member(object, name),
        (PathStep::Name(name), _) => member(&shape.clone().into_object(), name),
        (PathStep::Index(_), _) => shape.clone().into_item(),
        _ => Shape::Unknown,
    };
    follow(&inner, rest)
}

impl Tracer<'_> {
    /// `expr` is over what `feed` gives.
    fn of(&self, expr: &Expr, feed: Feed) -> Shape {
        self.visits.update(|visits| visits + 1);
        if self.visits.get() > MAX_VISITS || self.depth.get() > MAX_DEPTH {
            return Shape::Unknown;
        }
        self.depth.update(|depth| depth + 1);
        let shape = match expr {
            Expr::Literal(literal) => calls::literal(literal.value()),
            Expr::Path(path) => self.of_path(path, feed),
            Expr::Follow(inner, steps) => follow(&self.of(inner, feed), steps),
            Expr::Apply(Op::Case, arms) => self.of_any(arms.iter().skip(1).step_by(2).chain(arms.last()), feed),
            Expr::Apply(Op::Arithmetic(symbol), parts) => self.of_arithmetic(*symbol, parts, feed),
            Expr::Apply(Op::Call(function), parts) => self.of_call(function.name(), function.gives(), parts, feed),
            Expr::Apply(
                Op::And | Op::Or | Op::Not | Op::Equal | Op::Compare(..) | Op::Between | Op::Like(_) | Op::IsNull,
                _,
            ) => Shape::fixed(DataType::Boolean),
            _ => Shape::Unknown,
        };
        self.depth.update(|depth| depth - 1);
        shape
    }

    /// That of a value which is one of these.
    fn of_any<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>, feed: Feed) -> Shape {
        exprs.into_iter().map(|expr| self.of(expr, feed)).reduce(either).unwrap_or_default()
    }

    fn of_path(&self, path: &Path, feed: Feed) -> Shape {
        let step = match (feed, path.root) {
            (_, Root::Fact(Fact::Time)) => return follow(&Shape::fixed_instant(), &path.steps),
            (Feed::Input(input), Root::Document) => return follow(self.document(input), &path.steps),
            (Feed::Input(_), _) => return Shape::Unknown,
            (Feed::Step(step), _) => &self.spec.steps[step],
        };
        let (names, expr) = (SideNames::of(&step.operation), Expr::Path(path.clone()));
        match (names.reads(&expr, true), path.root) {
            (Ok(Reads::One(side)), _) if let Some(edge) = step.edges.get(side) => {
                let mut shape = self.of(&names.unqualified(expr), edge.feed);
                if let (Shape::Object(object), Operation::Join(join)) = (&mut shape, &step.operation) {
                    object.may_be_absent |= join.join_type.writes_unmatched(1 - side);
                }
                shape
            }
            (_, Root::Fact(Fact::Result(index))) => {
                follow(&self.of_result(&step.operation, index, step.edges[LEFT].feed), &path.steps)
            }
            (_, Root::Fact(Fact::Event)) => Shape::Text,
            (_, Root::Fact(Fact::Since)) => Shape::Time,
            _ => Shape::Unknown,
        }
    }

    /// One of the values that an operator works out from what `feed` gives.
    fn of_result(&self, operation: &Operation, index: usize, feed: Feed) -> Shape {
        let call = match (operation, index) {
            (Operation::Unnest(list), 0) => return self.of(list, feed).into_item(),
            (Operation::Unnest(_), _) => return Shape::Numbers(Numbers::default()),
            (Operation::Group(grouping), 0 | 1) if grouping.window != Window::None => return Shape::fixed_instant(),
            (Operation::Group(grouping), 2..) => match grouping.keys.get(index - 2) {
                Some(key) => return self.of(key, feed),
                None => grouping.aggregates.get(index - 2 - grouping.keys.len()),
            },
            (Operation::Order(ordering), _) => ordering.analytics.get(index).map(|call| &call.aggregate),
            _ => None,
        };
        call.map_or(Shape::Unknown, |call| self.of_aggregate(call, feed))
    }

    /// It is known where all of the input is Parquet or Arrow, whose schema can be read ahead.
    fn document(&self, input: usize) -> &Shape {
        let (options, locations) = (&self.spec.inputs[input].options, &self.locations[input]);
        let read = || {
            (options.record.is_none() && options.cdc.is_none()).then_some(())?;
            let (mut all, mut last) = (Object::planned(Vec::new(), true), None);
            for location in locations {
                let schema = arrow_schema(location, &options.read_settings())?;
                if last.replace(schema.clone()).is_none_or(|last| last.fields() != schema.fields()) {
                    let own = Some(Object::of_columns(schema.fields(), self.is_parquet)).filter(|it| it.is_complete)?;
                    own.planned.into_iter().for_each(|(name, shape)| objects::merge(&mut all, name, shape));
                }
                // A folder named `column=value` adds a column.
                all.is_complete &= !location.name().contains('=');
            }
            Some(Shape::Object(all.into()))
        };
        self.documents[input].get_or_init(|| read().unwrap_or_default())
    }
}
