//! Dates, and times with no zone. A job has them as text, so only a column's type tells them from other text.

use arrow_schema::{DataType, Fields};
use jiff::civil;
use pyo3::prelude::*;
use pyo3::types::{PyDate, PyDateTime, PyTime, PyTzInfo};

/// Where they are in a value.
pub enum Civil {
    Date,
    DateTime,
    Time,
    InItems(Box<Civil>),
    InMembers(Vec<(String, Civil)>),
}

impl Civil {
    /// `None` if these columns have none.
    pub fn in_columns(columns: &Fields) -> Option<Self> {
        let members = columns.iter().filter_map(|field| Some((field.name().clone(), Self::of(field.data_type())?)));
        Some(Vec::from_iter(members)).filter(|members| !members.is_empty()).map(Self::InMembers)
    }

    fn of(data_type: &DataType) -> Option<Self> {
        use DataType::*;
        match data_type {
            Date32 | Date64 => Some(Self::Date),
            Timestamp(_, None) => Some(Self::DateTime),
            Time32(_) | Time64(_) => Some(Self::Time),
            Dictionary(_, values) => Self::of(values),
            List(item) | LargeList(item) | FixedSizeList(item, _) => {
                Some(Self::InItems(Self::of(item.data_type())?.into()))
            }
            Struct(fields) => Self::in_columns(fields),
            _ => None,
        }
    }

    /// Those in an object's member, or in any item of an array.
    pub fn inside(&self, name: &[u8]) -> Option<&Self> {
        match self {
            Self::InItems(item) => Some(item),
            Self::InMembers(members) => members.iter().find(|it| it.0.as_bytes() == name).map(|it| &it.1),
            _ => None,
        }
    }

    /// `None` if Python's type cannot hold it exactly.
    pub fn parse<'py>(&self, py: Python<'py>, text: &str) -> Option<Bound<'py, PyAny>> {
        match self {
            Self::Date => {
                let (year, month, day) = date_parts(text.parse().ok()?);
                PyDate::new(py, year, month, day).ok().map(Bound::into_any)
            }
            Self::DateTime => datetime(py, text.parse().ok()?, None),
            Self::Time => {
                let (hour, minute, second, micros) = time_parts(text.parse().ok()?)?;
                PyTime::new(py, hour, minute, second, micros, None).ok().map(Bound::into_any)
            }
            Self::InItems(_) | Self::InMembers(_) => None,
        }
    }
}

fn date_parts(date: civil::Date) -> (i32, u8, u8) {
    (date.year().into(), date.month().unsigned_abs(), date.day().unsigned_abs())
}

fn time_parts(time: civil::Time) -> Option<(u8, u8, u8, u32)> {
    let [hour, minute, second] = [time.hour(), time.minute(), time.second()].map(i8::unsigned_abs);
    (time.nanosecond() == 0).then_some((hour, minute, second, time.subsec_nanosecond().unsigned_abs() / 1000))
}

/// `None` outside Python's years, or if it is finer than a microsecond.
pub fn datetime<'py>(
    py: Python<'py>,
    time: civil::DateTime,
    zone: Option<&Bound<'py, PyTzInfo>>,
) -> Option<Bound<'py, PyAny>> {
    let ((year, month, day), (hour, minute, second, micros)) = (date_parts(time.date()), time_parts(time.time())?);
    PyDateTime::new(py, year, month, day, hour, minute, second, micros, zone).ok().map(Bound::into_any)
}
