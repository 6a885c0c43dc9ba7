//! Packed values as Python's.

use super::civil::{self, Civil};
use super::pack::decimal_type;
use crate::document::number::Decimal;
use crate::document::{Builder, Kind, Value, exact};
use crate::format::json;
use bson::spec::ElementType;
use foldhash::HashMap;
use jiff::Timestamp;
use jiff::tz::Offset;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyInt, PyList, PyString, PyTzInfo};

/// The most that any program needs to spell a double.
const DOUBLE_DIGITS: usize = 17;
const BINARY: u8 = ElementType::Binary as u8;
const UUID: u8 = 4;

pub struct Unpacker<'py> {
    py: Python<'py>,
    /// Rows share their keys, which saves memory and hashing.
    names: HashMap<Box<[u8]>, Bound<'py, PyString>>,
}

impl<'py> Unpacker<'py> {
    pub fn new(py: Python<'py>) -> Self {
        Self { py, names: HashMap::default() }
    }

    pub fn value(&mut self, value: Value, civil: Option<&Civil>) -> PyResult<Bound<'py, PyAny>> {
        let (py, inside) = (self.py, |name| civil?.inside(name));
        match (value.kind, value.data) {
            (Kind::Missing | Kind::Null | Kind::Opaque, _) => Ok(py.None().into_bound(py)),
            (Kind::Bool, data) => (data == [1]).into_bound_py_any(py),
            (Kind::Text, _) if let Some(time) = civil.and_then(|civil| civil.parse(py, value.as_str())) => Ok(time),
            (Kind::Text, _) => value.as_str().into_bound_py_any(py),
            (Kind::Number, _) => self.number(value.as_str()),
            (Kind::Int32 | Kind::Int64, _) => value.int().into_bound_py_any(py),
            (Kind::Double, _) => value.double().into_bound_py_any(py),
            (Kind::Time | Kind::Date, _) if let Some(time) = self.time(value.plain().value().int()) => Ok(time),
            (Kind::Array, _) => {
                let items =
                    value.members().map(|(name, item)| self.value(item, inside(name))).collect::<PyResult<Vec<_>>>()?;
                PyList::new(py, items).map(Bound::into_any)
            }
            (Kind::Object | Kind::Columns, _) => {
                let fields = PyDict::new(py);
                for (name, member) in value.members() {
                    fields.set_item(self.name(name), self.value(member, inside(name))?)?;
                }
                Ok(fields.into_any())
            }
            _ if exact::is_exact(value)
                && let Some(digits) = value.to_text().filter(|text| Decimal::json(text.as_bytes()).is_some()) =>
            {
                decimal_type(py)?.call1((digits,))
            }
            _ if let Some(spelt) = value.spelt() => self.value(spelt.spelling, civil),
            (Kind::Tagged, [BINARY, 16, 0, 0, 0, UUID, ..]) => {
                py.import("uuid")?.call_method1("UUID", (value.to_text(),))
            }
            (Kind::Tagged, [BINARY, _, _, _, _, 0, bytes @ ..]) => Ok(PyBytes::new(py, bytes).into_any()),
            // Python has no type for it, such as for an ObjectId.
            _ => self.json(&json::write::tree(value)),
        }
    }

    pub fn json(&mut self, tree: &serde_json::Value) -> PyResult<Bound<'py, PyAny>> {
        let mut packed = Builder::default();
        packed.json(b"", tree);
        self.value(packed.value(), None)
    }

    fn name(&mut self, name: &[u8]) -> Bound<'py, PyString> {
        if let Some(known) = self.names.get(name) {
            return known.clone();
        }
        let text = PyString::new(self.py, &String::from_utf8_lossy(name));
        self.names.insert(name.into(), text.clone());
        text
    }

    /// An `int` or a `float`, or a `Decimal` if a float would lose digits.
    fn number(&self, text: &str) -> PyResult<Bound<'py, PyAny>> {
        let (py, digits) = (self.py, || Decimal::json(text.as_bytes()).map_or(0, |number| number.digit_count()));
        if let Ok(int) = text.parse::<i64>() {
            return int.into_bound_py_any(py);
        }
        match text.parse::<f64>() {
            // Making an `int` takes quadratic time, so Python itself reads none from longer text.
            _ if !text.contains(['.', 'e', 'E']) && text.len() <= 4300 => py.get_type::<PyInt>().call1((text,)),
            Ok(double) if (double.is_normal() && digits() <= DOUBLE_DIGITS) || digits() == 0 => {
                double.into_bound_py_any(py)
            }
            // An exponent can be too large even for a decimal.
            _ => decimal_type(py)?.call1((text,)).or_else(|_| text.into_bound_py_any(py)),
        }
    }

    fn time(&self, time_us: i64) -> Option<Bound<'py, PyAny>> {
        let time = Offset::UTC.to_datetime(Timestamp::from_microsecond(time_us).ok()?);
        civil::datetime(self.py, time, Some(&*PyTzInfo::utc(self.py).ok()?))
    }
}
