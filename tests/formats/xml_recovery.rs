//! Ill-formed XML: what is lost, and where reading goes on.

use crate::harness::{Outcome, filter};

const KEPT: &str = r#"{"id":"1"} {"id":"2"} {"id":"3"} {"id":"4"}"#;

/// Puts `middle` on line 2, between sound records.
fn around(middle: &[u8], options: &[&str]) -> Outcome {
    let (before, after) = ("<w><r><id>1</id></r><r><id>2</id></r>\n", "\n<r><id>3</id></r><r><id>4</id></r></w>");
    filter("in.xml", [before.as_bytes(), middle, after.as_bytes()].concat(), options)
}

#[test]
fn a_bad_record_costs_only_itself() {
    for bad in [
        &b"<r><id>9</di></r>"[..],
        b"<r><id>9",
        b"<r><id>9</id></r",
        b"<r><id>a & b</id></r>",
        b"<r><id>a < b</id></r>",
        b"<r><id>a <? b</id></r>",
        b"<r><id>&nbsp;</id></r>",
        b"<r><id>&#0;</id></r>",
        b"<r><id>\x01</id></r>",
        b"<r><id>\xff</id></r>",
        b"<r><id>]]></id></r>",
        b"<r a=1><id>9</id></r>",
        b"<r a='1' a='2'><id>9</id></r>",
        b"<r a='1><x><id>9</id></x></r>",
        b"<r#><x><id>9</id></x></r>",
        b"<stray",
        b"<q><id>9</id></r>",
        b"<r><x></y><!-- <r><id>9</id></r> --><![CDATA[<r><id>9</id></r>]]><?p <r/>?></r>",
        b"<!-- a -- <r><id>9</id></r> -->",
    ] {
        for options in [&[][..], &["--record", "r"], &["--select", "id"]] {
            let outcome = around(bad, options);
            assert_eq!((outcome.status, outcome.rows().as_str()), (1, KEPT), "{} {options:?}", bad.escape_ascii());
            outcome.says("in.xml:2: ");
        }
    }
}

#[test]
fn a_fault_in_the_envelope_leaves_the_records_at_their_depth() {
    for text in [
        "<w a=1><r><id>1</id></r><r><id>2</id></r></w>",
        "<w><about><br></about><r><id>1</id></r><r><id>2</id></r></w>",
    ] {
        filter("in.xml", text, &["--record", "w.r"]).gives(1, r#"{"id":"1"} {"id":"2"}"#);
    }
}

#[test]
fn a_bad_first_record_does_not_hide_the_others() {
    for first in [&b"<r><id>\xff</id></r>"[..], b"<r><id>9</di></r>", b"<r><id>a & b</id></r>"] {
        let bytes = [b"<w>", first, b"<r><id>1</id></r><r><id>2</id></r></w>"].concat();
        for options in [&[][..], &["--keep", "id > 0"]] {
            filter("in.xml", &bytes, options).gives(1, r#"{"id":"1"} {"id":"2"}"#);
        }
    }
}

#[test]
fn a_bad_doctype_yields_no_records() {
    let text = "<!DOCTYPE w [<!ENTITY 1 '<r><id>9</id></r>'>]><w><r><id>1</id></r></w>";
    filter("in.xml", text, &["--record", "r"]).gives(1, r#"{"id":"1"}"#);
}

#[test]
fn a_cut_off_document_does_not_swallow_the_next() {
    let text = "<r><id>1</id></r>\n<r><id>9\n<?xml version='1.0'?><r><id>2</id></r>";
    filter("in.xml", text, &[]).gives(1, r#"{"id":"1"} {"id":"2"}"#);
}

#[test]
fn a_file_cut_short_stops_the_run() {
    for text in ["<w><r/><r/>", "<w><r/><r/><r><id>1", "<r><id>1</id>", "<w><r/><r/><!-- ", "<?xml version='1.0'?>"] {
        filter("in.xml", text, &[]).stops("cut short");
    }
}
