//! The narrowest type that holds all the values at one place in the rows.

use super::fields;
use super::names::Names;
use super::numbers::Numbers;
use super::scalars::{binary, is_wrapped, unwrapped};
use crate::document::{Kind, Members, Value, exact};
use arrow_schema::{DataType, Field, FieldRef, Fields};

/// The most that a row may have. As many again may lie inside those, and any object that would add more is JSON.
pub(super) const MAX_COLUMNS: usize = 16_384;
/// An object with more names is JSON.
const MAX_MEMBERS: usize = 1024;
/// So is one with more than this many, if a value has under a tenth of them: its names are then data, such as ids.
const MAX_SPARSE_MEMBERS: usize = 200;
/// Anything deeper is JSON, since Arrow's readers take only about 60 levels.
const MAX_DEPTH: usize = 30;

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Shape {
    /// It has had only nulls.
    #[default]
    Unknown,
    /// The plan is sure of it, so no value is looked at. The field has no name.
    Fixed(FieldRef),
    Bool,
    Numbers(Numbers),
    Time,
    Text,
    Binary,
    List(Box<Shape>),
    Object(Box<Object>),
    /// Its values have no common type.
    Json,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Object {
    /// The members that the plan knows of, and no row has had yet. Rows decide the order of the columns.
    pub planned: Vec<(String, Shape)>,
    /// Whether the plan knows of all.
    pub is_complete: bool,
    /// Whether it is a side that an outer join's row may lack.
    pub may_be_absent: bool,
    names: Names,
    members: Vec<Shape>,
}

/// What all of an output's shapes share.
#[derive(Debug, Clone, Default)]
pub(super) struct Survey {
    pub wraps_lone_items: bool,
    pub nested_columns: usize,
}

impl Shape {
    fn is_fixed(&self) -> bool {
        match self {
            Self::Fixed(_) | Self::Json => true,
            Self::List(item) => item.is_fixed(),
            Self::Object(object) => object.is_fixed(),
            _ => false,
        }
    }

    #[inline(always)]
    fn observe(&mut self, given: Value, survey: &mut Survey, depth: usize) {
        match (&mut *self, given.kind) {
            (Self::Text, Kind::Text) | (Self::Fixed(_) | Self::Json, _) | (_, Kind::Null | Kind::Missing) => {}
            (Self::Numbers(numbers), Kind::Number | Kind::Int32 | Kind::Int64 | Kind::Double) => {
                numbers.observe(given, false)
            }
            _ if is_wrapped(given) => self.widen(unwrapped(given).value(), given, survey, depth),
            _ => self.widen(given, given, survey, depth),
        }
    }

    /// `value` is `given` unwrapped.
    fn widen(&mut self, value: Value, given: Value, survey: &mut Survey, depth: usize) {
        if value.is_null() {
            return;
        } else if matches!(self, Self::Unknown) {
            *self = match value.kind {
                Kind::Bool => Self::Bool,
                Kind::Number | Kind::Int32 | Kind::Int64 | Kind::Double => Self::Numbers(Numbers::default()),
                Kind::Time => Self::Time,
                Kind::Text => Self::Text,
                Kind::Array if depth < MAX_DEPTH => Self::List(Box::default()),
                Kind::Object | Kind::Columns if depth < MAX_DEPTH => Self::Object(Box::default()),
                _ if binary(value).is_some() => Self::Binary,
                _ => Self::Json,
            };
        }
        match (&mut *self, value.kind) {
            (Self::Bool, Kind::Bool) | (Self::Time | Self::Text, Kind::Time) | (Self::Text, Kind::Text) => {}
            (Self::Time, Kind::Text) if given.known_time_us().is_some() => {}
            (Self::Time, Kind::Text) => *self = Self::Text,
            (Self::Binary, _) if binary(value).is_some() => {}
            (Self::Numbers(numbers), Kind::Number | Kind::Int32 | Kind::Int64 | Kind::Double) => {
                numbers.observe(value, exact::is_exact(given))
            }
            (Self::List(item), Kind::Array) => value.members().for_each(|it| item.observe(it.1, survey, depth + 1)),
            (Self::List(item), _) if survey.wraps_lone_items => item.observe(given, survey, depth + 1),
            (Self::Object(object), Kind::Object | Kind::Columns) => {
                if object.observe(value.members(), survey, depth + 1).is_none() {
                    *self = Self::Json;
                }
            }
            (lone, Kind::Array) if survey.wraps_lone_items && depth < MAX_DEPTH => {
                *self = Self::List(std::mem::take(lone).into());
                self.widen(value, given, survey, depth);
            }
            _ => *self = Self::Json,
        }
    }

    /// A member that has had only nulls is of the type `untyped`.
    fn field(&self, name: &str, untyped: &DataType) -> Field {
        let data_type = match self {
            Self::Fixed(field) => return Field::clone(field).with_name(name),
            Self::Unknown => Some(untyped.clone()),
            Self::Bool => Some(DataType::Boolean),
            Self::Numbers(numbers) => numbers.data_type(),
            Self::Time => Some(fields::instant()),
            Self::Text => Some(DataType::Utf8),
            Self::Binary => Some(DataType::Binary),
            Self::List(item) => Some(DataType::List(item.field(Field::LIST_FIELD_DEFAULT_NAME, untyped).into())),
            // Parquet has no struct without members.
            Self::Object(object) => Some(object.fields(untyped)).filter(|it| !it.is_empty()).map(DataType::Struct),
            Self::Json => None,
        };
        data_type.map_or_else(|| fields::json(name), |data_type| Field::new(name, data_type, true))
    }

    /// A shape that values of a type that is like this field's have.
    fn like(field: &Field) -> Self {
        use DataType::*;
        match field.data_type() {
            _ if field.extension_type_name() == Some(crate::format::arrow::JSON) => Self::Json,
            _ if field.extension_type_name().is_some() => Self::Unknown,
            Boolean => Self::Bool,
            Timestamp(_, Some(_)) => Self::Time,
            Utf8 | LargeUtf8 | Utf8View => Self::Text,
            Binary | LargeBinary | BinaryView => Self::Binary,
            List(item) | LargeList(item) => Self::List(Self::like(item).into()),
            Struct(fields) => {
                let mut object = Object::default();
                object.go_on_from(fields);
                Self::Object(object.into())
            }
            other => Numbers::like(other).map_or(Self::Unknown, Self::Numbers),
        }
    }

    /// The same, but open to values that need a wider type.
    pub fn loosened(self) -> Self {
        if let Self::Fixed(field) = &self { Self::like(field) } else { self }
    }
}

impl Object {
    pub fn planned(planned: Vec<(String, Shape)>, is_complete: bool) -> Self {
        Self { planned, is_complete, ..Self::default() }
    }

    pub(super) fn is_fixed(&self) -> bool {
        self.is_complete && self.planned.iter().map(|member| &member.1).chain(&self.members).all(Shape::is_fixed)
    }

    fn take_planned(&mut self, name: &[u8]) -> Option<Shape> {
        let place = self.planned.iter().position(|member| member.0.as_bytes() == name)?;
        Some(self.planned.remove(place).1)
    }

    fn add(&mut self, name: &[u8], shape: Shape) -> usize {
        self.names.add(name);
        self.members.push(shape);
        self.members.len() - 1
    }

    /// `None` if it would have too many names. A row has a `depth` of 0.
    #[inline]
    pub(super) fn observe(&mut self, members: Members, survey: &mut Survey, depth: usize) -> Option<()> {
        let mut next = 0;
        for (name, value) in members {
            let place = self.names.find(name, next).or_else(|| self.admit(name, members, survey, depth))?;
            self.members[place].observe(value, survey, depth);
            next = place + 1;
        }
        Some(())
    }

    #[cold]
    fn admit(&mut self, name: &[u8], members: Members, survey: &mut Survey, depth: usize) -> Option<usize> {
        if let Some(shape) = self.take_planned(name) {
            return Some(self.add(name, shape));
        }
        let count = self.members.len();
        let has_room = match depth {
            0 => count < MAX_COLUMNS,
            _ if count >= MAX_MEMBERS || survey.nested_columns >= MAX_COLUMNS => false,
            _ => count < MAX_SPARSE_MEMBERS || members.take(count).count() >= count / 10,
        };
        survey.nested_columns += usize::from(has_room && depth > 0);
        has_room.then(|| self.add(name, Shape::Unknown))
    }

    /// Takes on these members and their types, but where the plan is sure of others.
    pub(super) fn go_on_from(&mut self, fields: &Fields) {
        for field in fields {
            let shape = match (self.take_planned(field.name().as_bytes()), field.data_type()) {
                (None, _) if self.is_complete => continue,
                (Some(Shape::Object(mut object)), DataType::Struct(inner)) => {
                    object.go_on_from(inner);
                    Shape::Object(object)
                }
                (Some(planned), data_type) if planned.is_fixed() || data_type.is_null() => planned,
                _ => Shape::like(field),
            };
            self.add(field.name().as_bytes(), shape);
        }
    }

    pub(super) fn fields(&self, untyped: &DataType) -> Fields {
        let planned = self.planned.iter().map(|(name, shape)| (name, shape));
        let all = self.names.in_order.iter().zip(&self.members).chain(planned);
        all.map(|(name, shape)| shape.field(name, untyped)).collect()
    }
}
