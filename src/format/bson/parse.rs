//! One BSON document, through the library's raw reader, which checks only what it is asked for.

use super::lex::BsonLexer;
use crate::document::{Kind, MAX_DEPTH, Value, Want};
use crate::format::Flaw;
use crate::format::shape::{Class, Packer};
use crate::message::message;
use bson::{RawBsonRef, RawDocument};

/// Checks all of `document`, packs the wanted parts, and returns its length.
pub fn parse(document: &[u8], want: Option<&Want>, packer: &mut Packer) -> Result<usize, Flaw> {
    packer.builder.clear();
    container(Place { bytes: document, at: 0, depth: 1 }, b"", Kind::Object, want, packer).map(|()| document.len())
}

/// A document or array, and where it is in the outermost.
#[derive(Clone, Copy)]
struct Place<'b> {
    bytes: &'b [u8],
    at: usize,
    depth: usize,
}

fn container(place: Place, name: &[u8], kind: Kind, want: Option<&Want>, packer: &mut Packer) -> Result<(), Flaw> {
    let Place { bytes, at, depth } = place;
    let malformed = |cause: &dyn std::fmt::Display| Flaw::Malformed(at, message!("invalid BSON: {cause}"));
    if depth > MAX_DEPTH {
        return Err(Flaw::too_deep(at));
    }
    if depth > BsonLexer::MAX_DEPTH {
        packer.give_up_trace();
    }
    if want.is_some() {
        packer.open(name, kind);
    }
    let outer = packer.enter(kind as u8, b"");
    packer.hole(at..at + 4, Class::Length, None, Value::MISSING);
    let mut next = 4;
    for element in RawDocument::from_bytes(bytes).map_err(|error| malformed(&error))?.iter_elements() {
        let element = element.map_err(|error| malformed(&error))?;
        let key = element.key().as_str().as_bytes();
        let start = next + key.len() + 2;
        next = start + element.size();
        let data = bytes[..bytes.len() - 1]
            .get(start..next)
            .ok_or_else(|| malformed(&"a value runs past the end of its document"))?;
        let (name, want) =
            if kind == Kind::Array { (&b""[..], want) } else { (key, want.and_then(|want| want.child(key))) };
        let (inner, range, leaf_name) =
            (Place { bytes: data, at: at + start, depth: depth + 1 }, at + start..at + next, want.map(|_| name));
        let member = packer.enter(b'.', key);
        let mut fixed = |kind| packer.hole(range.clone(), Class::Fixed(kind), leaf_name, Value::new(kind, data));
        match element.value().map_err(|error| malformed(&error))? {
            RawBsonRef::Double(_) => fixed(Kind::Double),
            RawBsonRef::Int32(_) => fixed(Kind::Int32),
            RawBsonRef::Int64(_) => fixed(Kind::Int64),
            RawBsonRef::Boolean(_) => fixed(Kind::Bool),
            RawBsonRef::Null => fixed(Kind::Null),
            RawBsonRef::DateTime(_) => fixed(Kind::Date),
            RawBsonRef::ObjectId(_) => fixed(Kind::ObjectId),
            RawBsonRef::String(text) => packer.hole(range, Class::Text, leaf_name, Value::text(text)),
            RawBsonRef::Document(_) => container(inner, name, Kind::Object, want, packer)?,
            RawBsonRef::Array(_) => container(inner, name, Kind::Array, want, packer)?,
            other => {
                packer.give_up_trace();
                if let RawBsonRef::JavaScriptCodeWithScope(code) = other {
                    if 4 + 4 + code.code.len() + 1 + code.scope.as_bytes().len() != data.len() {
                        return Err(malformed(&"the lengths of code and its scope disagree"));
                    }
                    container(Place { bytes: code.scope.as_bytes(), ..inner }, b"", Kind::Object, None, packer)?;
                }
                if let Some(name) = leaf_name {
                    packer
                        .builder
                        .leaf(name, Value::new(Kind::Tagged, &[&[element.element_type() as u8], data].concat()));
                }
            }
        }
        packer.leave(member);
    }
    if next != bytes.len() - 1 {
        return Err(malformed(&"a document ends before its length says"));
    }
    packer.enter(b'}', b"");
    packer.hole(at + bytes.len()..at + bytes.len(), Class::End, None, Value::MISSING);
    packer.leave(outer);
    if want.is_some() {
        packer.close();
    }
    Ok(())
}
