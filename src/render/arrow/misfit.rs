//! What is said of a value that its column cannot hold.

use super::numbers;
use super::scalars::unwrapped;
use crate::document::{Kind, Value};
use crate::error::{Error, ErrorKind};
use crate::expr::{Path, PathStep};
use crate::format::json;
use arrow_schema::DataType;

const SHOWN_CHARS: usize = 60;

pub(super) struct Misfit {
    /// The names that lead to the value, the last first.
    names: Vec<String>,
    value: String,
    /// `None` if it has no column.
    column: Option<DataType>,
    /// The type to cast to, unless only JSON would do.
    cast: Option<&'static str>,
}

impl Misfit {
    #[cold]
    pub fn new(given: Value, column: Option<&DataType>) -> Box<Self> {
        let (mut text, value) = (Vec::new(), unwrapped(given));
        json::write::value(&mut text, given);
        let cast = match (value.value(), column) {
            (value, _) if value.is_container() || column.is_some_and(DataType::is_nested) => None,
            (value, _) if numbers::double(value).is_some() && column.is_none_or(DataType::is_numeric) => Some("DOUBLE"),
            (Value { kind: Kind::Bool, .. }, None) => Some("BOOLEAN"),
            _ => Some("TEXT"),
        };
        let value = String::from_utf8_lossy(&text).chars().take(SHOWN_CHARS).collect();
        Box::new(Self { names: Vec::new(), value, column: column.cloned(), cast })
    }

    #[cold]
    pub fn within(mut self: Box<Self>, name: &[u8]) -> Box<Self> {
        self.names.push(String::from_utf8_lossy(name).into());
        self
    }

    pub fn error(&self) -> Error {
        let Self { names, value, column, cast } = self;
        let path_of = |names: &[String]| Path::new(names.iter().rev().cloned().map(PathStep::Name).collect());
        let (path, top) = (path_of(names), path_of(&names[names.len().saturating_sub(1)..]));
        let what = match column {
            Some(column) => format!("the column {path} is {column}, which cannot hold {value}"),
            None => format!("there is no column {path}, where a row has {value}"),
        };
        let remedy = match (cast, names.len()) {
            (Some(cast), 1) => format!("CAST({path} AS {cast})"),
            (Some(cast), _) => format!("CAST({path} AS {cast}), or to_json({top}) for all of it"),
            (None, _) => format!("to_json({top})"),
        };
        let why = "The columns cannot change once rows have gone out, so select it with a type that fits";
        Error::of(ErrorKind::Output, format!("{what}. {why}, such as {remedy}"))
    }
}
