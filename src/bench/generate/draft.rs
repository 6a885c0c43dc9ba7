//! Builds one generated document, with a method for each kind of field.

use super::world::{Spot, WORDS, pick};
use crate::document::{Builder, Datum, Kind, Value};
use fastrand::Rng;
use jiff::Timestamp;
use jiff::tz::Offset;

#[derive(Debug, Default)]
pub struct Draft(Builder);

impl Draft {
    pub fn document(&mut self, fill: impl FnOnce(&mut Self)) -> Value<'_> {
        self.0.clear();
        self.object("", fill);
        self.0.value()
    }

    fn member(&mut self, name: &str, kind: Kind, fill: impl FnOnce(&mut Self)) {
        self.0.open(name.as_bytes(), kind);
        fill(self);
        self.0.close();
    }

    pub fn object(&mut self, name: &str, fill: impl FnOnce(&mut Self)) {
        self.member(name, Kind::Object, fill);
    }

    /// Its items have empty names. Give it two or more, since XML cannot tell an array of one from its item.
    pub fn array(&mut self, name: &str, fill: impl FnOnce(&mut Self)) {
        self.member(name, Kind::Array, fill);
    }

    pub fn text(&mut self, name: &str, text: &str) {
        self.0.leaf(name.as_bytes(), Value::text(text));
    }

    pub fn int(&mut self, name: &str, int: i32) {
        self.0.leaf(name.as_bytes(), Value::new(Kind::Int32, &int.to_le_bytes()));
    }

    pub fn long(&mut self, name: &str, long: i64) {
        self.0.leaf(name.as_bytes(), Datum::int(long).value());
    }

    pub fn double(&mut self, name: &str, double: f64) {
        self.0.leaf(name.as_bytes(), Datum::double(double).value());
    }

    /// Text such as `m17`.
    pub fn label(&mut self, name: &str, prefix: &str, number: u64) {
        self.member(name, Kind::Text, |draft| {
            draft.0.bytes.extend_from_slice(prefix.as_bytes());
            draft.0.bytes.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
        });
    }

    /// Random words, then dots as padding.
    pub fn phrase(&mut self, name: &str, rng: &mut Rng, words: usize, padding_bytes: usize) {
        self.member(name, Kind::Text, |draft| {
            let bytes = &mut draft.0.bytes;
            for word in 0..words {
                bytes.extend((word > 0).then_some(b' '));
                bytes.extend_from_slice(pick(rng, &WORDS).as_bytes());
            }
            bytes.resize(bytes.len() + padding_bytes, b'.');
        });
    }

    pub fn letters(&mut self, name: &str, rng: &mut Rng, count: usize) {
        self.member(name, Kind::Text, |draft| draft.0.bytes.extend((0..count).map(|_| rng.u8(b'a'..=b'z'))));
    }

    pub fn place(&mut self, name: &str, spot: Spot) {
        self.object(name, |draft| {
            draft.double("lat", f64::from(spot.lat_microdegrees) / 1e6);
            draft.double("lon", f64::from(spot.lon_microdegrees) / 1e6);
        });
    }

    /// RFC 3339 text with milliseconds, and not a BSON date, so that every format holds the same value.
    pub fn time(&mut self, name: &str, time_ms: i64) {
        let time = Offset::UTC.to_datetime(Timestamp::from_millisecond(time_ms).unwrap_or(Timestamp::MAX));
        let mut text = *b"0000-00-00T00:00:00.000Z";
        let parts = [
            (0..4, time.year()),
            (5..7, time.month().into()),
            (8..10, time.day().into()),
            (11..13, time.hour().into()),
            (14..16, time.minute().into()),
            (17..19, time.second().into()),
            (20..23, time.millisecond()),
        ];
        for (digits, number) in parts {
            let mut rest = number.unsigned_abs();
            for digit in text[digits].iter_mut().rev() {
                *digit += (rest % 10) as u8;
                rest /= 10;
            }
        }
        self.0.leaf(name.as_bytes(), Value::new(Kind::Text, &text));
    }
}
