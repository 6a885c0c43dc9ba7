//! Python's dicts as packed rows, whose values mean what those of Arrow do.

use super::errors::{InputError, InputTypeError, type_name};
use crate::document::number::Decimal;
use crate::document::time::parse_iso;
use crate::document::{Builder, Datum, Kind, MAX_DEPTH, Sense, Value};
use crate::format::packed;
use bson::spec::{BinarySubtype, ElementType};
use pyo3::exceptions::PyUnicodeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyDateTime, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple, PyType};

/// The most that a job may allow. The packed form cannot hold a longer name.
const MAX_DOCUMENT_BYTES: usize = 255 << 20;

pub fn decimal_type(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static DECIMAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    DECIMAL.import(py, "decimal", "Decimal")
}

/// A value of a rarer type as one of those that are packed here, or `NotImplemented`.
fn simplify<'py>(value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    static SIMPLIFY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    SIMPLIFY.import(value.py(), "docjoin._values", "simplify")?.call1((value,))
}

/// Packs one input's documents.
pub struct Packer {
    /// What messages call the input.
    input: String,
    count: u64,
    row: Builder,
}

impl Packer {
    pub fn new(input: &str) -> Self {
        Self { input: input.into(), count: 0, row: Builder::default() }
    }

    /// The next document as a row.
    pub fn pack(&mut self, document: &Bound<PyAny>) -> PyResult<&[u8]> {
        self.count += 1;
        self.row.clear();
        let simple = if document.is_exact_instance_of::<PyDict>() { document.clone() } else { simplify(document)? };
        let Ok(fields) = simple.cast::<PyDict>() else {
            let why = format!("a document is a dict, and this is of type {}", type_name(document));
            return Err(InputTypeError::new_err(self.locate(&why)));
        };
        packed::open_row(&mut self.row, self.count);
        self.fields(fields, 1).map_err(|error| match error.is_instance_of::<PyUnicodeError>(document.py()) {
            true => InputError::new_err(self.locate(&error.to_string())),
            false => error,
        })?;
        self.row.close();
        Ok(&self.row.bytes)
    }

    fn locate(&self, why: &str) -> String {
        format!("{}:row {}: {why}", self.input, self.count)
    }

    fn check_room(&self, more_bytes: usize) -> PyResult<()> {
        if self.row.bytes.len() + more_bytes > MAX_DOCUMENT_BYTES {
            return Err(InputError::new_err(self.locate("the document is larger than the limit of 255 MiB")));
        }
        Ok(())
    }

    fn fields(&mut self, fields: &Bound<PyDict>, depth: usize) -> PyResult<()> {
        // A copy, since another thread may change the dict while a value's own code runs.
        for (key, value) in fields.copy()? {
            let name = match key.cast_into::<PyString>().map_err(|error| error.into_inner()) {
                Ok(name) => name,
                Err(key) if key.is_exact_instance_of::<PyInt>() => key.str()?,
                Err(key) => {
                    let why = format!("a field's name is a str, and one is of type {}", type_name(&key));
                    return Err(InputTypeError::new_err(self.locate(&why)));
                }
            };
            self.member(name.to_str()?, &value, depth)?;
        }
        Ok(())
    }

    fn leaf(&mut self, name: &str, value: Value) -> PyResult<()> {
        self.check_room(name.len() + value.data.len()).map(|()| self.row.leaf(name.as_bytes(), value))
    }

    fn member(&mut self, name: &str, value: &Bound<PyAny>, depth: usize) -> PyResult<()> {
        let py = value.py();
        if let Ok(text) = value.cast::<PyString>() {
            self.leaf(name, Value::text(text.to_str()?))
        } else if let Ok(truth) = value.cast::<PyBool>() {
            self.leaf(name, Value::bool(truth.is_true()))
        } else if value.is_instance_of::<PyInt>() {
            match value.extract() {
                Ok(int) => self.leaf(name, Datum::int(int).value()),
                // Python's limit on the digits of `str` does not hold for a decimal.
                Err(_) => {
                    let digits = decimal_type(py)?.call1((value,))?.str()?;
                    self.leaf(name, Value::new(Kind::Number, digits.to_str()?.as_bytes()))
                }
            }
        } else if let Ok(double) = value.cast::<PyFloat>() {
            self.leaf(name, Datum::double(double.value()).value())
        } else if value.is_none() {
            self.leaf(name, Value::NULL)
        } else if let Ok(bytes) = value.cast::<PyBytes>() {
            let (bytes, subtype) = (bytes.as_bytes(), BinarySubtype::Generic.into());
            let data = [&[ElementType::Binary as u8][..], &(bytes.len() as u32).to_le_bytes(), &[subtype], bytes];
            self.leaf(name, Value::new(Kind::Tagged, &data.concat()))
        } else if value.is_exact_instance_of::<PyDateTime>() {
            let spelt = value.call_method0(intern!(py, "isoformat"))?;
            let (text, offset) = (spelt.extract::<&str>()?, value.call_method0(intern!(py, "utcoffset"))?);
            // With no zone it stays text, which the input's own zone applies to.
            let time_us = parse_iso(text.as_bytes()).filter(|_| !offset.is_none());
            self.leaf(name, time_us.map_or(Datum::text(text), Datum::time).value())
        } else if value.is_instance(decimal_type(py)?)? {
            let digits = value.str()?;
            let number = Value::new(Kind::Number, digits.to_str()?.as_bytes());
            match Decimal::json(number.data) {
                Some(_) => self.leaf(name, Sense::Exact.given_to(number).value()),
                None => self.leaf(name, Datum::double(digits.to_str()?.parse().unwrap_or(f64::NAN)).value()),
            }
        } else {
            self.nested(name, value, depth)
        }
    }

    fn nested(&mut self, name: &str, value: &Bound<PyAny>, depth: usize) -> PyResult<()> {
        self.check_room(name.len())?;
        let is_list = value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>();
        if depth >= MAX_DEPTH {
            let why = format!("the document holds itself, or is nested deeper than the limit of {MAX_DEPTH} levels");
            return Err(InputError::new_err(self.locate(&why)));
        } else if let Ok(fields) = value.cast_exact::<PyDict>() {
            self.row.open(name.as_bytes(), Kind::Object);
            self.fields(fields, depth + 1)?;
        } else if is_list {
            self.row.open(name.as_bytes(), Kind::Array);
            value.try_iter()?.try_for_each(|item| self.member("", &item?, depth + 1))?;
        } else {
            let simple = simplify(value)?;
            if simple.is(value.py().NotImplemented()) {
                let place = if name.is_empty() { "a list".into() } else { format!("the field {name:?}") };
                let why = format!("{place} has a value of type {}, which a document cannot hold", type_name(value));
                return Err(InputTypeError::new_err(self.locate(&why)));
            }
            // One that only leads to another such value counts as a level, so that a circle of them ends.
            return self.member(name, &simple, depth + usize::from(!simple.is_exact_instance_of::<PyDict>()));
        }
        self.row.close();
        Ok(())
    }
}
