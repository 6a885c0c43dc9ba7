//! What each format makes of a document, and the bytes that say it.

use bson::Bson;
use fastrand::Rng;
use serde_json::{Map, Value};

use crate::draw::{chance, pick};
use crate::model::Side;
use crate::naive::values::wrapped;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Format {
    #[default]
    Ndjson,
    PrettyJson,
    JsonArray,
    XmlRoot,
    XmlConcatenated,
    Bson,
    Csv(char),
}

use Format::*;

const CSV_COLUMNS: [&str; 20] = [
    "id", "side", "t", "starts", "ends", "p", "north", "east", "x", "y", "n", "g", "d", "vehicle", "k", "j", "reach",
    "van", "state", "note",
];
const XML_ATTRIBUTES: [&str; 4] = ["id", "min", "max", "city"];
const XML_DECLARATION: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";

impl Format {
    pub const ALL: [Format; 14] = [
        Ndjson,
        Ndjson,
        Ndjson,
        Ndjson,
        PrettyJson,
        JsonArray,
        XmlRoot,
        XmlRoot,
        XmlConcatenated,
        Bson,
        Bson,
        Csv(','),
        Csv(';'),
        Csv('\t'),
    ];
    pub const MIXABLE: [Format; 5] = [Ndjson, Ndjson, PrettyJson, XmlRoot, XmlConcatenated];

    pub fn extension(self) -> &'static str {
        match self {
            Ndjson => "ndjson",
            PrettyJson | JsonArray => "json",
            XmlRoot | XmlConcatenated => "xml",
            Bson => "bson",
            Csv(_) => "csv",
        }
    }

    pub fn is_xml(self) -> bool {
        matches!(self, XmlRoot | XmlConcatenated)
    }

    pub fn is_csv(self) -> bool {
        matches!(self, Csv(_))
    }

    pub fn is_text_only(self) -> bool {
        self.is_xml() || self.is_csv()
    }

    pub fn survives_malformed(self) -> bool {
        !matches!(self, PrettyJson | JsonArray)
    }
}

/// The document that a reader of this format should see.
pub fn as_read(format: Format, fields: Map<String, Value>, xml_attributes: bool) -> Value {
    match format {
        XmlRoot | XmlConcatenated => as_xml(&Value::Object(fields), xml_attributes).unwrap_or_default(),
        Csv(_) => CSV_COLUMNS.iter().map(|&name| (name, fields.get(name).map_or(Value::Null, as_text))).collect(),
        _ => Value::Object(fields),
    }
}

/// Null for what is empty, and for an array or object.
fn as_text(value: &Value) -> Value {
    match (wrapped(value), value) {
        (Some((_, text)), _) => text.into(),
        (_, Value::String(text)) if !text.is_empty() => value.clone(),
        (_, Value::Bool(flag)) => flag.to_string().into(),
        // With no exponent, which a coordinate close to zero would otherwise get.
        (_, Value::Number(number)) if number.is_f64() => number.as_f64().map(|x| x.to_string()).into(),
        (_, Value::Number(number)) => number.to_string().into(),
        _ => Value::Null,
    }
}

/// `None` for an empty array, which leaves no element behind.
fn as_xml(value: &Value, attributes: bool) -> Option<Value> {
    match value {
        Value::Array(items) => {
            let mut items: Vec<_> = items.iter().filter_map(|item| as_xml(item, attributes)).collect();
            if items.len() > 1 { Some(Value::Array(items)) } else { items.pop() }
        }
        Value::Object(fields) if wrapped(value).is_none() => {
            let named = |name: &String, value: Value| {
                let is_attribute = attributes && value.is_string() && XML_ATTRIBUTES.contains(&name.as_str());
                (if is_attribute { format!("@{name}") } else { name.clone() }, value)
            };
            let mut fields: Vec<_> =
                fields.iter().filter_map(|(name, value)| Some(named(name, as_xml(value, attributes)?))).collect();
            fields.sort_by_key(|(name, _)| !name.starts_with('@'));
            Some(if fields.is_empty() { Value::Null } else { fields.into_iter().collect() })
        }
        scalar => Some(as_text(scalar)),
    }
}

/// Each document's bytes, without what goes between them.
pub fn records(rng: &mut Rng, side: &Side) -> Vec<Vec<u8>> {
    let record = |rng: &mut Rng, fields: &Value| match side.format {
        Ndjson | JsonArray => json_line(rng, fields).into_bytes(),
        PrettyJson => format!("{fields:#}").into_bytes(),
        XmlRoot | XmlConcatenated => xml_element(rng, &side.record_name(), fields).into_bytes(),
        Bson => bson_frame(fields),
        Csv(delimiter) => csv_row(fields, delimiter).into_bytes(),
    };
    let mut records = Vec::new();
    for doc in &side.docs {
        let bytes = record(rng, &doc.fields);
        records.push(if doc.malformed { damage(rng, side.format, bytes) } else { bytes });
    }
    records
}

pub fn assemble(rng: &mut Rng, format: Format, records: &[Vec<u8>]) -> Vec<u8> {
    let newline = pick(rng, &["\n", "\n", "\r\n"]);
    let (head, gaps, tail): (String, &[&str], &str) = match format {
        Ndjson => (String::new(), &[newline], newline),
        PrettyJson => (String::new(), &["\n", "\n\n", ""], newline),
        JsonArray => (pick(rng, &["[", "[\n"]).into(), &[",", ",\n", "\n, "], "]"),
        XmlRoot => {
            let head = format!("{}<all>", pick(rng, &["", XML_DECLARATION]));
            (head, &["", "\n", "\n  ", "\n<!-- <leftDoc> <rightDoc> -->\n"], "</all>")
        }
        XmlConcatenated => (String::new(), &["", "\n", "\n<?xml version=\"1.0\"?>\n"], newline),
        Bson => (String::new(), &[""], ""),
        Csv(delimiter) => (CSV_COLUMNS.join(&delimiter.to_string()) + newline, &[newline], newline),
    };
    let mut bytes = head.into_bytes();
    for (index, record) in records.iter().enumerate() {
        if index > 0 {
            bytes.extend(pick(rng, gaps).bytes());
        }
        bytes.extend(record);
    }
    if tail != newline || chance(rng, 80) {
        bytes.extend(tail.bytes());
    }
    bytes
}

/// Breaks one record in a way that the run is documented to survive.
fn damage(rng: &mut Rng, format: Format, mut record: Vec<u8>) -> Vec<u8> {
    let length = record.len();
    match format {
        Ndjson if rng.bool() => record.truncate(rng.usize(1..length)),
        Ndjson => drop(record.splice(length - 1.., *b",\"rest\":[1,,2]}")),
        XmlRoot | XmlConcatenated => {
            let end_tag = record.iter().rposition(|&byte| byte == b'<').expect("a record has an end tag");
            record.splice(end_tag..end_tag, *b"<rest>1</other>");
        }
        // The first element's type; the frame's length stays true.
        Bson => record[4] = 0x55,
        Csv(delimiter) => record.extend(format!("{delimiter}extra").bytes()),
        PrettyJson | JsonArray => unreachable!("no safe place to resume"),
    }
    record
}

/// Mostly compact, so that runs of documents share a shape, and sometimes spaced or escaped to break the run.
fn json_line(rng: &mut Rng, fields: &Value) -> String {
    match rng.u32(..20) {
        0 => format!("{fields:#}").lines().map(str::trim).collect::<Vec<_>>().join(" "),
        1 => fields.to_string().replace('é', "\\u00e9").replace('🚌', "\\ud83d\\ude8c").replace('k', "\\u006b"),
        _ => fields.to_string(),
    }
}

fn xml_element(rng: &mut Rng, name: &str, value: &Value) -> String {
    let escape = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    match value {
        Value::Array(items) => items.iter().map(|item| xml_element(rng, name, item)).collect(),
        Value::Object(fields) => {
            let (mut attributes, mut children) = (String::new(), String::new());
            for (child, value) in fields {
                match child.strip_prefix('@').zip(value.as_str()) {
                    Some((attribute, text)) => attributes += &format!(" {attribute}=\"{}\"", escape(text)),
                    None => children += &xml_element(rng, child, value),
                }
            }
            format!("<{name}{attributes}>{children}</{name}>")
        }
        Value::String(text) => match rng.u32(..if text.contains('<') { 4 } else { 60 }) {
            0 => format!("<{name}><![CDATA[{text}]]></{name}>"),
            1 => format!("<{name}>\n  {} </{name}>", escape(text).replace('é', "&#233;")),
            _ => format!("<{name}>{}</{name}>", escape(text)),
        },
        _ if rng.bool() => format!("<{name}/>"),
        _ => format!("<{name}></{name}>"),
    }
}

fn csv_row(fields: &Value, delimiter: char) -> String {
    let cell = |name: &str| match fields[name].as_str().unwrap_or_default() {
        text if text.contains([',', ';', '\t', '\n', '"']) => format!("\"{}\"", text.replace('"', "\"\"")),
        text => text.to_owned(),
    };
    CSV_COLUMNS.map(cell).join(&delimiter.to_string())
}

fn bson_frame(fields: &Value) -> Vec<u8> {
    let mut frame = Vec::new();
    to_bson(fields).as_document().expect("a document is an object").to_writer(&mut frame).unwrap();
    frame
}

fn to_bson(value: &Value) -> Bson {
    match (wrapped(value), value) {
        (Some(("$oid", hex)), _) => Bson::ObjectId(hex.parse().unwrap()),
        (Some(("$date", text)), _) => Bson::DateTime(bson::DateTime::parse_rfc3339_str(text).unwrap()),
        (Some(("$numberInt", digits)), _) => Bson::Int32(digits.parse().unwrap()),
        (Some(("$numberLong", digits)), _) => Bson::Int64(digits.parse().unwrap()),
        (Some(("$numberDouble", digits)), _) => Bson::Double(digits.parse().unwrap()),
        (Some((_, digits)), _) => Bson::Decimal128(digits.parse().unwrap()),
        (_, Value::Null) => Bson::Null,
        (_, Value::Bool(flag)) => Bson::Boolean(*flag),
        (_, Value::String(text)) => Bson::String(text.clone()),
        (_, Value::Number(number)) => match number.as_i64() {
            Some(integer) => i32::try_from(integer).map_or(Bson::Int64(integer), Bson::Int32),
            None => Bson::Double(number.as_f64().unwrap()),
        },
        (_, Value::Array(items)) => Bson::Array(items.iter().map(to_bson).collect()),
        (_, Value::Object(fields)) => {
            Bson::Document(fields.iter().map(|(name, value)| (name.clone(), to_bson(value))).collect())
        }
    }
}
