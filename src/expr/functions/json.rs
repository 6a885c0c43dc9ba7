//! JSON that is held in text. Each function takes a subtree as well, which needs no parsing.

use super::{Function, MANY, Outcome, array, copy, count, cutting, function, text, truth};
use crate::document::number::Number;
use crate::document::{Datum, Kind, Value};
use crate::expr::casts::int;
use crate::format::json;
use smallvec::{SmallVec, smallvec};

pub(super) static FUNCTIONS: &[Function] = &[
    function("json parse_json try_parse_json", [1, 1], |a, _| parsed(a[0]).map(Datum::into_owned)),
    // The second argument names the types, which values here carry themselves.
    function("from_json json_transform", [1, 2], |a, _| parsed(a[0]).map(Datum::into_owned)),
    function("to_json", [1, 1], |a, _| copy(a[0])),
    function("to_json_string json_string", [1, 1], |a, _| if a[0].is_null() { None } else { written(a[0]) }),
    function("json_array", [0, MANY], |a, _| array(a.iter().copied())),
    function("json_valid is_json_string", [1, 1], |a, _| truth(parsed(a[0]).is_some()).filter(|_| !a[0].is_null())),
    function("json_extract json_extract_path json_query", [2, 2], |a, _| at_path(a, copy)).checking(check),
    cutting("json_extract_string json_extract_path_text extractjsonfield get_json_object", [2, 2], |a, _| {
        at_path(a, as_text)
    })
    .checking(check),
    cutting("json_value", [2, 2], |a, _| at_path(a, |found| text(found.to_text()?))).checking(check),
    function("json_exists", [2, 2], |a, _| truth(!select(parsed(a[0])?.value(), &steps(&a[1].to_text()?)?).is_empty()))
        .checking(check),
    function("json_keys", [1, 2], |a, _| {
        at_path(a, |found| array(found.members().filter(|_| found.is_object()).map(|it| Value::new(Kind::Text, it.0))))
    })
    .checking(check),
    function("json_array_length", [1, 2], |a, _| {
        at_path(a, |found| count(if found.kind == Kind::Array { found.items().count() } else { 0 }))
    })
    .checking(check),
    function("json_type", [1, 2], |a, _| at_path(a, |found| text(type_name(found)))).checking(check),
];

enum Step<'p> {
    Name(&'p str),
    /// From zero, or back from the end if it is negative.
    Index(i64),
    /// A JSON pointer's step, which is an index in an array.
    Pointer(String),
    All,
}

fn check(constants: &[Option<&str>]) -> Result<(), String> {
    match constants[1].map(steps) {
        Some(None) => Err("this is no JSON path; write one like '$.items[0].name', '$.items[*]' or '/items/0'".into()),
        _ => Ok(()),
    }
}

/// What text spells as JSON, or any other value as it is.
fn parsed(value: Value<'_>) -> Option<Datum<'_>> {
    let plain = value.spelling().plain();
    match plain.value().kind {
        Kind::Missing | Kind::Null => None,
        Kind::Text => {
            let bytes = plain.value().data.trim_ascii();
            let (packed, _) = json::unpack(bytes).filter(|(_, length)| *length == bytes.len())?;
            copy(packed.value())
        }
        _ => Some(value.into()),
    }
}

fn written(value: Value) -> Outcome {
    let mut out = Vec::new();
    json::write::value(&mut out, value);
    text(String::from_utf8(out).ok()?)
}

fn as_text(value: Value) -> Outcome {
    if value.is_null() { None } else { value.to_text().map_or_else(|| written(value), text) }
}

/// `$.a[0]`, `/a/0`, or else one name.
fn steps(path: &str) -> Option<SmallVec<[Step<'_>; 4]>> {
    if let Some(pointer) = path.strip_prefix('/') {
        return Some(
            pointer.split('/').map(|name| Step::Pointer(name.replace("~1", "/").replace("~0", "~"))).collect(),
        );
    }
    let without_mode = ["lax ", "strict "].iter().find_map(|mode| path.strip_prefix(mode)).unwrap_or(path);
    let Some(mut rest) = without_mode.strip_prefix('$') else { return Some(smallvec![Step::Name(path)]) };
    let mut steps = SmallVec::new();
    while !rest.is_empty() {
        let quoted = [(".\"", "\""), ("['", "']"), ("[\"", "\"]")]
            .iter()
            .find_map(|it| rest.strip_prefix(it.0)?.split_once(it.1));
        let (step, after) = if let Some((name, after)) = quoted {
            (Step::Name(name), after)
        } else if let Some(inner) = rest.strip_prefix('[') {
            let (index, after) = inner.split_once(']')?;
            (if index == "*" { Step::All } else { Step::Index(index.trim_start_matches('#').parse().ok()?) }, after)
        } else {
            let inner = rest.strip_prefix('.')?;
            match inner.split_at(inner.find(['.', '[']).unwrap_or(inner.len())) {
                ("" | "**", _) => return None,
                ("*", after) => (Step::All, after),
                (name, after) => (Step::Name(name), after),
            }
        };
        steps.push(step);
        rest = after;
    }
    Some(steps)
}

fn select<'v>(root: Value<'v>, steps: &[Step]) -> SmallVec<[Value<'v>; 1]> {
    let item = |list: Value<'v>, index: i64| {
        let index = if index < 0 { list.items().count() as i64 + index } else { index };
        list.items().nth(usize::try_from(index).ok()?).filter(|_| list.kind == Kind::Array)
    };
    let member = |object: Value<'v>, name: &str| Some(object.get(name.as_bytes())).filter(|_| object.is_object());
    let mut found: SmallVec<[Value; 1]> = smallvec![root];
    for step in steps {
        for value in std::mem::take(&mut found) {
            match step {
                Step::Name(name) => found.extend(member(value, name)),
                Step::Index(index) => found.extend(item(value, *index)),
                Step::Pointer(name) => found.extend(member(value, name).or_else(|| item(value, name.parse().ok()?))),
                Step::All => found.extend(value.members().map(|member| member.1)),
            }
        }
        found.retain(|value| value.kind != Kind::Missing);
    }
    found
}

/// What `then` makes of the value at `f(json[, path])`. A wildcard, or a list of paths, gives a list.
fn at_path(a: &[Value], then: fn(Value) -> Outcome) -> Outcome {
    let root = parsed(a[0])?;
    let one = |path: Value| {
        let spelling = path.to_text()?;
        let steps =
            if path.spelling().kind == Kind::Text { steps(&spelling)? } else { smallvec![Step::Index(int(path)?)] };
        let found = select(root.value(), &steps);
        if steps.iter().any(|step| matches!(step, Step::All)) {
            return array(found.into_iter().map(|value| then(value).unwrap_or(Datum::NULL)));
        }
        then(*found.first()?)
    };
    match a.get(1) {
        None => then(root.value()),
        Some(paths) if paths.kind == Kind::Array => array(paths.items().map(|path| one(path).unwrap_or(Datum::NULL))),
        Some(path) => one(*path),
    }
}

fn type_name(value: Value) -> &'static str {
    match (value.spelling().kind, Number::of(value)) {
        (Kind::Object | Kind::Columns, _) => "OBJECT",
        (Kind::Array, _) => "ARRAY",
        (Kind::Bool, _) => "BOOLEAN",
        (Kind::Missing | Kind::Null, _) => "NULL",
        (Kind::Text, _) | (_, None) => "VARCHAR",
        (_, Some(Number::Int(0..))) => "UBIGINT",
        (_, Some(Number::Int(_))) => "BIGINT",
        (_, Some(Number::Float(_))) => "DOUBLE",
    }
}
