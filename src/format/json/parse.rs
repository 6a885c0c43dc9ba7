//! One JSON value, through the library parser.

use crate::document::number::json_number_bytes;
use crate::document::{Kind, MAX_DEPTH, Value, Want};
use crate::format::shape::{Class, Packer};
use crate::format::{Flaw, SAMPLE_BYTES};
use crate::message::message;
use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};
use smallvec::SmallVec;

struct Parser<'b, 'p> {
    bytes: &'b [u8],
    /// Where the library's own offsets start.
    base: usize,
    jiter: Jiter<'b>,
    packer: &'p mut Packer,
}

/// The library's parser, taking `NaN` and `Infinity` as Python writes them.
pub(super) fn tokens(bytes: &[u8]) -> Jiter<'_> {
    Jiter::new(bytes).with_allow_inf_nan()
}

/// Checks the whole value that `bytes` starts with, packs the wanted parts, and returns its length.
pub fn parse(bytes: &[u8], want: Option<&Want>, packer: &mut Packer) -> Result<usize, Flaw> {
    packer.builder.clear();
    packer.non_finite.clear();
    let jiter = Jiter::with_tape(bytes, std::mem::take(&mut packer.scratch)).with_allow_inf_nan();
    let mut parser = Parser { bytes, base: 0, jiter, packer };
    let parsed = parser.value(b"", want, 0).map(|()| parser.at());
    parser.packer.scratch = parser.jiter.into_tape();
    parsed
}

/// [`parse`], for bytes that may go on and a value that may not be longer than `max_bytes`.
pub(super) fn parse_limited(
    bytes: &[u8],
    max_bytes: usize,
    is_last: bool,
    want: Option<&Want>,
    packer: &mut Packer,
) -> Result<usize, Flaw> {
    match parse(&bytes[..bytes.len().min(max_bytes + 1)], want, packer) {
        Ok(length) if length > max_bytes => Err(Flaw::too_large(max_bytes)),
        Ok(length) if length == bytes.len() && !is_last && bytes[length - 1].is_ascii_digit() => Err(Flaw::Incomplete),
        Err(Flaw::Incomplete) if bytes.len() > max_bytes => Err(Flaw::too_large(max_bytes)),
        parsed => parsed,
    }
}

fn flaw(error: &JiterError, bytes: &[u8], base: usize) -> Flaw {
    use JsonErrorType::*;
    let at = base + error.index;
    match &error.error_type {
        JiterErrorType::JsonError(
            EofWhileParsingList | EofWhileParsingObject | EofWhileParsingString | EofWhileParsingValue,
        ) => Flaw::Incomplete,
        JiterErrorType::JsonError(InvalidUnicodeCodePoint) => Flaw::not_utf8(at),
        JiterErrorType::JsonError(ControlCharacterWhileParsingString)
            if matches!(bytes.get(at), Some(b'\n' | b'\r')) =>
        {
            Flaw::Malformed(at, "invalid JSON: the line ends inside a string".into())
        }
        JiterErrorType::JsonError(cause) => Flaw::Malformed(at, message!("invalid JSON: {cause}")),
        JiterErrorType::WrongType { .. } => Flaw::Malformed(at, "invalid JSON: expected a value".into()),
    }
}

/// The library's result, with its error as a [`Flaw`].
macro_rules! ask {
    ($parser:ident.$($call:tt)*) => {
        $parser.jiter.$($call)*.map_err(|error| flaw(&error, $parser.bytes, $parser.base))?
    };
}

impl Parser<'_, '_> {
    fn at(&self) -> usize {
        self.base + self.jiter.current_index()
    }

    fn value(&mut self, name: &[u8], want: Option<&Want>, depth: usize) -> Result<(), Flaw> {
        let peek = ask!(self.peek());
        let start = self.at();
        let leaf_name = want.map(|_| name);
        let value = match peek {
            Peek::Object | Peek::Array if depth == MAX_DEPTH => return Err(Flaw::too_deep(start)),
            Peek::Object | Peek::Array => {
                if want.is_some() {
                    self.packer.open(name, if peek == Peek::Object { Kind::Object } else { Kind::Array });
                }
                if peek == Peek::Object {
                    self.members(want, depth + 1)?
                } else {
                    self.items(want, depth + 1)?
                }
                if want.is_some() {
                    self.packer.close();
                }
                return Ok(());
            }
            Peek::String => {
                let text = Value::text(ask!(self.known_str()));
                if let Some(name) = leaf_name {
                    self.packer.builder.leaf(name, text);
                }
                let content = start + 1..self.at() - 1;
                if let Some(trace) = &mut self.packer.trace {
                    // The closing quote is still to come, so what may follow differs from what follows a number.
                    let outer = trace.enter(b'"', b"");
                    trace.hole(content, Class::Text, leaf_name);
                    trace.context.truncate(outer);
                }
                return Ok(());
            }
            Peek::True | Peek::False => Value::bool(ask!(self.known_bool(peek))),
            Peek::Null => {
                ask!(self.known_null());
                Value::NULL
            }
            _ => {
                self.number(peek)?;
                let spelt = &self.bytes[start..self.at()];
                if spelt.last().is_some_and(u8::is_ascii_digit) {
                    Value::new(Kind::Number, spelt)
                } else {
                    self.packer.non_finite.push(start..self.at());
                    Value::NULL
                }
            }
        };
        self.packer.hole(start..self.at(), Class::Bare, leaf_name, value);
        Ok(())
    }

    fn number(&mut self, peek: Peek) -> Result<(), Flaw> {
        let start = self.at();
        match self.jiter.known_number_bytes(peek) {
            Ok(_) => Ok(()),
            // The library stops at 4,300 digits; integers of any length stay exact here.
            Err(error) if error.error_type == JiterErrorType::JsonError(JsonErrorType::NumberOutOfRange) => {
                let rest = &self.bytes[start..];
                let cut_short = rest.iter().all(|byte| b"0123456789+-.eE".contains(byte));
                let invalid = if cut_short {
                    Flaw::Incomplete
                } else {
                    Flaw::Malformed(start, "invalid JSON: invalid number".into())
                };
                self.base = start + json_number_bytes(rest).ok_or(invalid)?;
                self.jiter = tokens(&self.bytes[self.base..]);
                Ok(())
            }
            Err(error) => Err(flaw(&error, self.bytes, self.base)),
        }
    }

    fn items(&mut self, want: Option<&Want>, depth: usize) -> Result<(), Flaw> {
        let outer = self.packer.enter(b'[', b"");
        let mut next = ask!(self.known_array());
        while next.is_some() {
            self.value(b"", want, depth)?;
            next = ask!(self.array_step());
        }
        self.packer.leave(outer);
        Ok(())
    }

    fn members(&mut self, want: Option<&Want>, depth: usize) -> Result<(), Flaw> {
        let mut next = ask!(self.known_object());
        while let Some(key) = next {
            let outer = self.packer.enter(b'{', key.as_bytes());
            match want.and_then(|want| want.child(key.as_bytes())) {
                Some(inner) => {
                    let key = SmallVec::<[u8; 32]>::from_slice(key.as_bytes());
                    self.value(&key, Some(inner), depth)?;
                }
                None => self.value(b"", None, depth)?,
            }
            self.packer.leave(outer);
            next = ask!(self.next_key());
        }
        Ok(())
    }
}

/// What the object that `bytes` starts with says of itself, as far as the bytes go: whether it has a list of
/// `features`, and whether it is a GeoJSON FeatureCollection.
pub(super) fn collection_signs(bytes: &[u8]) -> (bool, bool) {
    let mut jiter = tokens(bytes);
    let mut is_collection = None;
    let mut has_list = false;
    let mut next = jiter.next_object();
    while let Ok(Some(key)) = next {
        let skipped = match (key == "type", key == "features") {
            (true, _) if jiter.peek() == Ok(Peek::String) => {
                jiter.known_str().map(|kind| is_collection = Some(kind == "FeatureCollection"))
            }
            (_, true) => {
                let mut list = tokens(&bytes[jiter.current_index()..]);
                has_list |= matches!(list.next_array(), Ok(None | Some(Peek::Object)));
                if has_list && let Some(is_collection) = is_collection {
                    return (true, is_collection);
                }
                // With sorted keys the type comes last, which may be too far off to wait for.
                if has_list && is_feature(list, bytes.len() >= SAMPLE_BYTES) {
                    return (true, true);
                }
                jiter.next_skip()
            }
            _ => jiter.next_skip(),
        };
        if skipped.is_err() {
            break;
        }
        next = jiter.next_key();
    }
    (has_list, has_list && is_collection == Some(true))
}

/// Whether the object at hand is a Feature. One whose geometry outlasts a full sample is taken for one.
fn is_feature(mut jiter: Jiter, is_full_sample: bool) -> bool {
    let (mut next, mut has_geometry) = (jiter.next_object(), false);
    while let Ok(Some(key)) = next {
        has_geometry |= key == "geometry";
        if key == "type" {
            return jiter.next_str() == Ok("Feature");
        }
        if jiter.next_skip().is_err() {
            return has_geometry && is_full_sample;
        }
        next = jiter.next_key();
    }
    false
}

/// Whether the array that `bytes` starts with is a row of values rather than a list of documents, as far as the
/// bytes go. A null tells only in first place, since a list may have gaps.
pub(super) fn is_row(bytes: &[u8]) -> bool {
    let mut jiter = tokens(bytes);
    let mut next = jiter.next_array();
    if next == Ok(Some(Peek::Null)) {
        return true;
    }
    while let Ok(Some(peek)) = next {
        if !matches!(peek, Peek::Object | Peek::Array | Peek::Null) {
            return true;
        }
        next = jiter.known_skip(peek).and_then(|()| jiter.array_step());
    }
    false
}

pub fn is_feature_collection(bytes: &[u8]) -> bool {
    static KEY: std::sync::LazyLock<memchr::memmem::Finder> =
        std::sync::LazyLock::new(|| memchr::memmem::Finder::new("\"features\""));
    KEY.find(bytes).is_some() && collection_signs(bytes).1
}
