//! The twin checks, on seeded and damaged inputs.

use super::{Coverage, Format, check, samples};

/// `DOCJOIN_ROUNDS` asks for a longer search.
pub fn rounds(usual: u64) -> u64 {
    std::env::var("DOCJOIN_ROUNDS").ok().and_then(|rounds| rounds.parse().ok()).unwrap_or(usual)
}

fn explore(format: Format, rounds: u64) -> Coverage {
    let mut total = Coverage::default();
    for seed in 0..rounds {
        let random = &mut fastrand::Rng::with_seed(seed);
        let sound = samples::stream(format, random);
        let coverage = check(format, &sound, &samples::damage(format, &sound, random), random.u64(..));
        total.shape_hits += coverage.shape_hits;
        total.in_runs += coverage.in_runs;
        total.good_guesses += coverage.good_guesses;
    }
    assert!(total.good_guesses > rounds / 20, "guesses were hardly tried: {total:?}");
    assert!(total.in_runs > rounds / 2, "runs were hardly tried: {total:?}");
    total
}

fn explore_with_shapes(format: Format) {
    let rounds = rounds(600);
    let total = explore(format, rounds);
    assert!(total.shape_hits > rounds / 2, "shapes were hardly tried: {total:?}");
}

#[test]
fn json_reads_the_same_in_every_way() {
    explore_with_shapes(Format::Json);
}

#[test]
fn xml_reads_the_same_in_every_way() {
    explore_with_shapes(Format::Xml);
}

#[test]
fn bson_reads_the_same_in_every_way() {
    explore_with_shapes(Format::Bson);
}

#[test]
fn csv_reads_the_same_in_every_way() {
    explore(Format::Csv, rounds(600) / 4);
}

#[test]
fn inputs_that_once_read_otherwise() {
    let inputs: &[(Format, &[u8])] = &[
        (Format::Json, br#"[{"a": 1}, {"a": "long enough to pass a small limit"}, {"a": 2.5, "b": "y"}]    "b""#),
        (Format::Json, br#"{"b":"long enough to pass a small limit","type":"FeatureCollection","features":[{"a":1}]}"#),
        (
            Format::Json,
            b"{\"a\":\"x\"}\n{\"a\":1}\n{\"a\":2\"}\n{\"a\":3,\"b\":\"enough to fill the last vectors of the walk\"}",
        ),
        (Format::Json, b"[{\"a\":1},\n {\"a\":\"\xdf\"},\n {\"a\":\"long enough to be in a later block\"},\n 7]"),
        (Format::Json, b"{\"a\":1}\n{\"a\":\xce4,\"c\":[[{\"a\":2}\n{\"a\":3}\n"),
        (Format::Xml, "\u{feff}éé<w><r/></w>".as_bytes()),
        (Format::Json, b"\n{\"\0t\":e{\"\":"),
        (
            Format::Json,
            b"{ a bad line that is long enough to pass a small limit, or several \0\n\n\n\xef\xbb\xbfand the next",
        ),
        (
            Format::Json,
            b"[\"\0 a key that ends in a later block than its flaw, and far enough on to pass an opening's length\":5",
        ),
        (Format::Xml, b"<?xml ?>\n<r\n <V\0 long enough to pass a small limit, and then more\n> s <r>\n ur<?xml v"),
        (Format::Xml, b"<r>]]> then, in a later block, \x03</r>"),
        (Format::Xml, br#"<?xml version="1.version="1.0"?><r/>"#),
    ];
    for (format, bytes) in inputs {
        (0..200u16).for_each(|seed| super::fuzz(*format, &[bytes, &seed.to_le_bytes()[..]].concat()));
    }
}
