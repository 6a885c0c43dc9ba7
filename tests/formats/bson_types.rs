//! BSON of every type, sound and unsound.

use crate::harness::{bson_of, filter, rejects};
use bson::{Bson, Document, doc};
use serde_json::json;

fn every_type() -> Document {
    let extended = json!({
        "double": 1.0, "tiny": 5e-324, "minus_zero": -0.0, "infinite": {"$numberDouble": "-Infinity"},
        "text": "é\u{0}\"", "object": {"a": {}}, "array": [1, [null]],
        "binary": {"$binary": {"base64": "AQID", "subType": "80"}},
        "undefined": {"$undefined": true}, "id": {"$oid": "0123456789abcdef01234567"}, "bool": true,
        "date": {"$date": {"$numberLong": "1700000000120"}}, "early": {"$date": {"$numberLong": "-1"}},
        "far": {"$date": {"$numberLong": "9223372036854775807"}}, "null": null,
        "regex": {"$regularExpression": {"pattern": "^a", "options": "i"}},
        "pointer": {"$dbPointer": {"$ref": "c", "$id": {"$oid": "0123456789abcdef01234567"}}},
        "code": {"$code": "f()"}, "symbol": {"$symbol": "s"}, "scoped": {"$code": "g()", "$scope": {"x": 1}},
        "int": -7, "stamp": {"$timestamp": {"t": 1, "i": 2}}, "long": {"$numberLong": "9007199254740993"},
        "decimal": {"$numberDecimal": "1.10"}, "min": {"$minKey": 1}, "max": {"$maxKey": 1},
    });
    Bson::try_from(extended).unwrap().as_document().unwrap().clone()
}

#[test]
fn every_type_passes_byte_for_byte() {
    let bytes = bson_of(&[every_type(), every_type()]);
    assert_eq!(filter("in", &bytes, &["--to", "bson"]).stdout, bytes);
    let names: Vec<_> = every_type().keys().map(|name| format!("\"{name}\"")).collect();
    assert_eq!(filter("in", &bytes, &["--to", "bson", "--select", &names.join(",")]).stdout, bytes);
}

#[test]
fn every_type_survives_json_and_back() {
    let bytes = bson_of(&[every_type()]);
    let as_json = filter("in.bson", &bytes, &[]);
    let tree: serde_json::Value = serde_json::from_str(as_json.text()).unwrap();
    assert_eq!((&tree["date"], &tree["int"]), (&json!({"$date": "2023-11-14T22:13:20.120Z"}), &json!(-7)));
    let back = filter("in.json", as_json.stdout, &["--to", "bson"]).stdout;
    assert_eq!(Document::from_reader(&back[..]).unwrap(), every_type());
    assert_eq!(back, bytes);
}

#[test]
fn a_json_number_takes_the_narrowest_exact_type() {
    let outcome = filter("in.json", r#"{"a":1,"b":3000000000,"c":0.1,"d":99999999999999999999}"#, &["--to", "bson"]);
    let decimal: bson::Decimal128 = "99999999999999999999".parse().unwrap();
    assert_eq!(outcome.stdout, bson_of(&[doc! {"a": 1, "b": 3_000_000_000i64, "c": 0.1, "d": decimal}]));
}

#[test]
fn records_may_lie_inside_a_document() {
    let bytes = bson_of(&[doc! {"now": 5, "items": [{"id": 1}, {"id": 2}]}]);
    filter("in.bson", bytes, &["--select", "id, $parent.now"]).gives(0, r#"{"id":1,"now":5} {"id":2,"now":5}"#);
}

#[test]
fn a_length_that_looks_like_text_or_a_mark_is_still_bson() {
    for length in [usize::from(b'{'), usize::from(b'<'), 0xfeff, 0xfffe, 0x8b1f] {
        let bytes = bson_of(&[doc! {"a": 1, "b": "x".repeat(length - 20)}]);
        assert_eq!(bytes.len(), length);
        filter("in", bytes, &["--select", "a"]).gives(0, r#"{"a":1}"#);
    }
}

#[test]
fn a_malformed_document_costs_only_its_frame() {
    let sound = bson_of(&[doc! {"a": 1, "s": "xy", "b": true}]);
    // A type, a name, a text's length, its bytes and its end, a truth, and the document's end.
    for (at, byte) in [(4, 0x20), (5, 0xff), (14, 0x70), (14, 0), (18, 0xff), (20, 1), (24, 2), (25, 1)] {
        let mut bad = sound.clone();
        bad[at] = byte;
        let (outcome, lines) = rejects("in.bson", [&sound[..], &bad, &sound].concat(), &["--select", "a"]);
        outcome.gives(0, r#"{"a":1} {"a":1}"#);
        let raw = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, bad);
        assert_eq!((lines.len(), &lines[0]["offset"], &lines[0]["raw_base64"]), (1, &json!(26), &json!(raw)));
    }
}

#[test]
fn an_impossible_length_or_a_cut_stops_the_run() {
    let sound = bson_of(&[doc! {"a": 1}]);
    for tail in [&[4, 0, 0, 0, 0][..], &[0xff; 8], &[0xff, 0xff, 0xff, 0x7f, 0], &sound[..7], &[12]] {
        filter("in.bson", [&sound, tail].concat(), &[]).stops("in.bson:byte 12");
    }
}
