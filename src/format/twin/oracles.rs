//! Checks the library path against parsers that share no code with it.

use super::properties::rounds;
use super::{Event, Format, Reading, Scanner, read_whole, samples};
use crate::document::{Value, Want};
use crate::format::{bson, json};
use serde_json::Value as Json;

/// Calls `check` with each damaged document, and its packed value if it was read as one sound document.
fn try_each(format: Format, check: impl Fn(&[u8], Option<Value>) -> bool) {
    let reading = Reading { format, want: Want::WHOLE.clone(), max_document_bytes: 1 << 20, ..Reading::default() };
    let (rounds, mut accepted, mut refused) = (8 * rounds(600), 0, 0);
    for seed in 0..rounds {
        let random = &mut fastrand::Rng::with_seed(seed);
        let bytes = samples::damage(format, &samples::document(format, random), random);
        let events = read_whole(&mut Scanner::default(), &reading, &bytes).events;
        let value = match &events[..] {
            [Event::Document { packed, .. }] => Some(Value::unpack(packed)),
            _ => None,
        };
        assert!(check(&bytes, value), "{events:?} from {}", bytes.escape_ascii());
        *(if value.is_some() { &mut accepted } else { &mut refused }) += 1;
    }
    assert!(accepted > rounds / 5 && refused > rounds / 5, "{accepted} accepted and {refused} refused");
}

#[test]
fn json_agrees_with_serde_json() {
    try_each(Format::Json, |bytes, value| {
        // A stream may have marks between its values, which a lone value may not.
        let text = str::from_utf8(bytes).map(|text| text.trim_matches([' ', '\t', '\n', '\r', '\u{feff}', '\u{1e}']));
        match text.map(serde_json::from_str::<Json>) {
            Ok(Ok(Json::Array(_))) => true,
            Ok(Ok(tree)) => match value {
                Some(value) => json::write::tree(value) == tree,
                None => text.is_ok_and(|text| text.len() < bytes.trim_ascii().len()),
            },
            // Numbers keep their spelling here, so none is out of range.
            Ok(Err(error)) if error.to_string().contains("out of range") => true,
            _ => value.is_none() || bytes.trim_ascii().starts_with(b"[]") || bytes.trim_ascii().ends_with(b"[]"),
        }
    });
}

/// An element as the reference says that it is read.
fn model(element: roxmltree::Node) -> Json {
    let leaf = |text: &str| Some(text.trim_ascii()).filter(|text| !text.is_empty()).map_or(Json::Null, Json::from);
    let mut members: serde_json::Map<_, _> =
        element.attributes().map(|attribute| (format!("@{}", attribute.name()), leaf(attribute.value()))).collect();
    for child in element.children().filter(|child| child.is_element()) {
        let name = child.tag_name().name();
        let alike = element.children().filter(|other| other.is_element() && other.tag_name().name() == name);
        members
            .entry(name)
            .or_insert_with(|| if alike.clone().count() > 1 { alike.map(model).collect() } else { model(child) });
    }
    let text =
        leaf(&element.children().filter(|child| child.is_text()).filter_map(|child| child.text()).collect::<String>());
    if members.is_empty() {
        return text;
    }
    members.extend((!text.is_null()).then(|| ("#text".into(), text)));
    members.into()
}

#[test]
fn xml_agrees_with_roxmltree() {
    try_each(Format::Xml, |bytes, value| {
        let Ok(text) = str::from_utf8(bytes) else { return value.is_none() };
        match roxmltree::Document::parse(text) {
            // That parser also demands that prefixes be declared.
            _ if text.contains(':') => true,
            Ok(document) => value.is_some_and(|value| json::write::tree(value) == model(document.root_element())),
            Err(_) => value.is_none(),
        }
    });
}

#[test]
fn bson_agrees_with_the_owned_document() {
    try_each(Format::Bson, |bytes, value| {
        let whole = |bytes: &[u8]| ::bson::Document::try_from(::bson::RawDocument::from_bytes(bytes).ok()?).ok();
        let rewritten = value.and_then(|value| {
            let mut out = Vec::new();
            bson::write::document(&mut out, value).ok().and_then(|()| whole(&out))
        });
        // As text, since NaN differs from itself.
        value.is_some() == rewritten.is_some() && format!("{rewritten:?}") == format!("{:?}", whole(bytes))
    });
}
