//! Master data of three structures, and streams of its keys.

use crate::document::{Builder, Datum, Kind, Value};
use crate::format::bson;
use fastrand::Rng;
use std::io::{self, Write};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Structure {
    /// Flat, up to 30 integers.
    Structured,
    /// Up to 30 fields of varying types, with nested objects and arrays.
    Unstructured,
    /// Deeply nested, like a weather report with its forecast.
    Weather,
}

pub const STRUCTURES: [(&str, Structure); 3] =
    [("structured", Structure::Structured), ("unstructured", Structure::Unstructured), ("weather", Structure::Weather)];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keys {
    Uniform,
    /// The key of rank r is drawn about 1/r as often as the first.
    Zipf,
}

/// Distinct for each number, and in no order.
fn object_id(number: u64) -> [u8; 12] {
    let mut id = [0; 12];
    id[..8].copy_from_slice(&(number + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).to_be_bytes());
    id[8..].copy_from_slice(&(number as u32).to_be_bytes());
    id
}

/// The key of a generated document, as Extended JSON.
pub fn key_json(number: u64) -> String {
    format!(r#"{{"$oid":"{}"}}"#, ::bson::oid::ObjectId::from_bytes(object_id(number)))
}

struct Draft {
    builder: Builder,
    random: Rng,
}

impl Draft {
    fn int(&mut self, name: &str) {
        self.builder.leaf(name.as_bytes(), Value::new(Kind::Int32, &self.random.i32(0..1_000_000).to_le_bytes()));
    }

    fn double(&mut self, name: &str) {
        self.builder.leaf(name.as_bytes(), Datum::double(f64::from(self.random.i32(-50_000..50_000)) / 100.0).value());
    }

    fn text(&mut self, name: &str) {
        let text: String = (0..self.random.usize(4..20)).map(|_| self.random.lowercase()).collect();
        self.builder.leaf(name.as_bytes(), Value::text(&text));
    }

    fn nest(&mut self, name: &str, kind: Kind, fill: impl FnOnce(&mut Self)) {
        self.builder.open(name.as_bytes(), kind);
        fill(self);
        self.builder.close();
    }

    fn any(&mut self, name: &str) {
        match self.random.u8(..10) {
            0..=2 => self.int(name),
            3..=4 => self.double(name),
            5..=6 => self.text(name),
            7 => self.builder.leaf(name.as_bytes(), Value::bool(self.random.bool())),
            8 => self.nest(name, Kind::Array, |draft| (0..draft.random.u8(1..6)).for_each(|_| draft.int(""))),
            _ => self.nest(name, Kind::Object, |draft| ["a", "b"].into_iter().for_each(|name| draft.any(name))),
        }
    }

    fn measures(&mut self, name: &str, names: &[&str]) {
        self.nest(name, Kind::Object, |draft| names.iter().for_each(|name| draft.double(name)));
    }

    fn report(&mut self, name: &str) {
        self.nest(name, Kind::Object, |draft| {
            draft.int("time");
            draft.measures("main", &["temp", "feels_like", "pressure", "humidity"]);
            draft.nest("wind", Kind::Object, |draft| {
                ["mean", "gust"].into_iter().for_each(|name| draft.measures(name, &["speed", "degrees"]))
            });
            draft.nest("sky", Kind::Array, |draft| {
                draft.nest("", Kind::Object, |draft| {
                    draft.text("summary");
                    draft.measures("cloud", &["cover", "base"]);
                });
            });
        });
    }

    fn fill(&mut self, structure: Structure, names: &[String]) {
        match structure {
            Structure::Structured => names[..self.random.usize(24..=30)].iter().for_each(|name| self.int(name)),
            Structure::Unstructured => names[..self.random.usize(24..=30)].iter().for_each(|name| self.any(name)),
            Structure::Weather => {
                self.nest("station", Kind::Object, |draft| {
                    ["name", "country"].into_iter().for_each(|name| draft.text(name));
                    draft.measures("position", &["lat", "lon"]);
                });
                self.report("current");
                self.nest("forecast", Kind::Array, |draft| (0..draft.random.u8(3..=6)).for_each(|_| draft.report("")));
            }
        }
    }
}

/// Writes `count` BSON documents, whole ones at a time. Returns how many bytes that was.
pub fn write_master(output: &mut dyn Write, structure: Structure, count: u64) -> io::Result<u64> {
    let names: Vec<String> = (1..=30).map(|number| format!("attr{number:02}")).collect();
    let (mut draft, mut bytes, mut total) =
        (Draft { builder: Builder::default(), random: Rng::with_seed(1) }, Vec::new(), 0);
    for number in 0..count {
        draft.builder.clear();
        draft.nest("", Kind::Object, |draft| {
            draft.builder.leaf(b"_id", Value::new(Kind::ObjectId, &object_id(number)));
            draft.fill(structure, &names);
        });
        bson::write::document(&mut bytes, draft.builder.value()).map_err(io::Error::other)?;
        if bytes.len() > 1 << 20 || number + 1 == count {
            output.write_all(&bytes)?;
            total += std::mem::take(&mut bytes).len() as u64;
        }
    }
    Ok(total)
}

/// Writes `count` NDJSON documents, each an `id` out of `choices` and five random fields.
pub fn write_stream(
    output: impl Write,
    count: u64,
    keys: Keys,
    choices: u64,
    key_json: impl Fn(u64) -> String,
) -> io::Result<()> {
    let (mut output, mut random) = (io::BufWriter::new(output), Rng::with_seed(count));
    for _ in 0..count {
        let number = match keys {
            Keys::Uniform => random.u64(..choices),
            Keys::Zipf => (((choices + 1) as f64).powf(random.f64()) as u64).clamp(1, choices) - 1,
        };
        let [a, b, c, d, e] = [(); 5].map(|()| random.u32(..100_000));
        writeln!(output, r#"{{"id":{},"a":{a},"b":{b},"c":{c},"d":{d},"e":{e}}}"#, key_json(number))?;
    }
    output.flush()
}
