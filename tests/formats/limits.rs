//! The limits on size, depth, entities and numbers.

use crate::harness::{bson_of, filter, once, rejects};
use bson::doc;

/// What comes before and after the filling of a large document, which a small one follows.
fn large_documents(filling_bytes: usize) -> [(&'static str, Vec<u8>, Vec<u8>); 4] {
    let lengths = [filling_bytes + 13, filling_bytes + 1].map(|length| (length as u32).to_le_bytes());
    let small = bson_of(&[doc! {"a": "1"}]);
    [
        ("json", b"{\"a\":\"".into(), b"\"}\n{\"a\":\"1\"}\n".into()),
        ("xml", b"<r><a>".into(), b"</a></r><r><a>1</a></r>".into()),
        ("csv", [&b"a\n"[..], &b"a\n".repeat(60)].concat(), b"\n1\n".into()),
        ("bson", [&lengths[0][..], b"\x02a\0", &lengths[1]].concat(), [&[0, 0], &small[..]].concat()),
    ]
}

#[test]
fn a_document_past_the_size_limit_costs_only_itself() {
    for (format, before, after) in large_documents(5000) {
        let bytes = [before, vec![b'x'; 5000], after].concat();
        let (outcome, lines) = rejects("in", &bytes, &["--format", format, "--max-document", "1KiB"]);
        outcome.gives(0, r#"{"a":"1"}"#).says("--max-document");
        assert_eq!((lines.len(), lines[0]["reason"].as_str()), (1, Some("limit")));
        assert_eq!(once("in", &bytes, &["--format", format]).text().lines().count(), 2);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_document_far_past_the_limit_is_never_held() {
    const FILLING_MIB: usize = 160;
    for (format, before, after) in large_documents(FILLING_MIB << 20) {
        let mut live = crate::harness::Live::start(&["--format", format, "--max-document", "64KiB", "--threads", "2"]);
        let filling = vec![b'x'; 1 << 20];
        (0..FILLING_MIB).fold(live.send(before), |live, _| live.send(&filling)).send(after).expect(r#"{"a":"1"}"#);
        assert!(peak_mib(&live) < FILLING_MIB / 2, "{format} took {} MiB", peak_mib(&live));
    }
}

#[cfg(target_os = "linux")]
fn peak_mib(live: &crate::harness::Live) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", live.child.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap();
    peak.trim().parse::<usize>().unwrap() >> 10
}

#[cfg(target_os = "linux")]
#[test]
fn what_comes_before_the_first_document_is_never_held() {
    const FILLING_MIB: usize = 32;
    let peak_after = |mib: usize, filling: &str, document: &str| {
        let mut live = crate::harness::Live::start(&["--select", "a", "--threads", "2", "--block-size", "64KiB"]);
        let filling = filling.repeat((1 << 20) / filling.len());
        (0..mib).fold(&mut live, |live, _| live.send(&filling)).send(document).expect(r#"{"a":"1"}"#);
        peak_mib(&live)
    };
    let comment = format!("<!--{}-->\n", "x".repeat(1000));
    for (filling, document) in [("   \r\n", "{\"a\":\"1\"}\n"), (&comment, "<w><r><a>1</a></r></w>\n")] {
        assert!(peak_after(FILLING_MIB, filling, document) < peak_after(2, filling, document) + FILLING_MIB / 2);
    }
}

#[test]
fn a_long_preamble_changes_neither_the_format_nor_the_records_nor_the_lines() {
    for (text, line) in
        [("{\"r\":[{\"a\":\"1\"},\n{\"a\":x}]}", 2), ("<w><r><a>1</a></r>\n<r>&</r></w>", 2), ("a,b\n1,2\n3\n", 3)]
    {
        let outcome = once("in", "  \r\n".repeat(600_000) + text, &["--select", "a"]);
        outcome.gives(1, r#"{"a":"1"}"#).says(&format!("in:{}: ", 600_000 + line));
    }
}

fn nested(format: &str, levels: usize) -> Vec<u8> {
    let wrap = |inner: Vec<u8>, _| [&(inner.len() as u32 + 8).to_le_bytes()[..], b"\x03a\0", &inner, &[0]].concat();
    match format {
        "json" => format!("{}1{}\n", "{\"a\":".repeat(levels), "}".repeat(levels)).into(),
        "xml" => format!("<r>{}{}</r>", "<a>".repeat(levels - 1), "</a>".repeat(levels - 1)).into(),
        _ => (1..levels).fold(vec![5, 0, 0, 0, 0], wrap),
    }
}

#[test]
fn nesting_stops_at_256_levels() {
    for format in ["json", "xml", "bson"] {
        for to in ["ndjson", "xml", "bson", "csv"] {
            let outcome = once("in", nested(format, 256), &["--format", format, "--to", to]);
            assert_eq!((outcome.status, outcome.stderr.as_str()), (0, ""));
        }
        for levels in [257, 5000] {
            let outcome = once("in", [nested(format, levels), nested(format, 2)].concat(), &["--format", format]);
            assert_eq!((outcome.says("256 levels").status, outcome.text().lines().count()), (1, 1));
        }
    }
}

#[test]
fn entity_bombs_are_refused() {
    let tier = |n: usize| format!("<!ENTITY e{n} '{}'>", format!("&e{};", n - 1).repeat(10));
    let tiers: String = (1..=9).map(tier).collect();
    for entities in
        [format!("<!ENTITY e0 'ha'>{tiers}"), format!("<!ENTITY e0 ''>{tiers}"), "<!ENTITY e9 '&e9;'>".into()]
    {
        let text = format!("<!DOCTYPE rows [{entities}]><rows><r>&e9;</r><r a='&e9;'/><r a='1'/></rows>");
        let (outcome, lines) = rejects("in.xml", text, &[]);
        outcome.gives(0, r#"{"@a":"1"}"#);
        assert_eq!(lines.iter().map(|line| &line["reason"]).collect::<Vec<_>>(), ["limit"; 2]);
    }
}

#[test]
fn long_integers_stay_exact_and_exponents_are_never_expanded() {
    let digits = "9".repeat(9999);
    let rows = [format!("{digits}1"), format!("{digits}2"), "1e999999999999".into(), "-1E-999999999999".into()]
        .map(|number| format!("{{\"n\":{number}}}"));
    filter("in.json", rows.join("\n").repeat(2), &["--dedup-key", "n"]).gives(0, &rows.join(" "));
    assert_ne!(once("in.json", &rows[2], &["--to", "bson"]).says("exactly").status, 0);
}
