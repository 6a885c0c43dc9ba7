//! XML Schema's `xsi:nil`.

use crate::harness::filter;

const INSTANCE: &str = "http://www.w3.org/2001/XMLSchema-instance";

/// Enough records of each form, in turn, for their shapes to be learnt.
fn rows(declarations: &str, forms: &[&str]) -> String {
    let records: String = forms.iter().map(|form| format!("<r>{form}</r>")).collect();
    format!("<rows {declarations}>{}</rows>", records.repeat(20)).replace("URI", INSTANCE)
}

#[test]
fn nil_is_null_under_any_prefix_of_its_namespace() {
    let (nil, not_nil) = (r#"{"nil":true}"#, r#"{"nil":false}"#);
    let forms = [
        ("<v xsi:nil='true'/>", nil),
        ("<v uom='m' i:nil='1' nilReason='x'></v>", nil),
        ("<v uom='m' i:nil='0' nilReason='x'>4</v>", not_nil),
        ("<v p:nil='true' uom='m' xmlns:p='URI'/>", nil),
        ("<v p:nil='true' uom='m' xmlns:p='other'/>", not_nil),
        ("<v xmlns:xsi='other' xsi:nil='true'/>", not_nil),
        ("<v nil='true'/>", not_nil),
    ];
    let expected = vec![forms.map(|form| form.1).join(" "); 20].join(" ");
    filter("in.xml", rows("xmlns:i='URI'", &forms.map(|form| form.0)), &["--select", "v IS NULL AS nil"])
        .gives(0, &expected);
    let both = ["xmlns:i='URI'", "xmlns:i='other'"].map(|declaration| rows(declaration, &["<v i:nil='true'/>"]));
    filter("in.xml", both.concat(), &["--select", "v IS NULL AS nil"])
        .gives(0, &[[nil; 20], [not_nil; 20]].concat().join(" "));
}

#[test]
fn a_nil_element_keeps_its_attributes_for_paths_and_for_xml() {
    let text = rows("xmlns:i='URI'", &["<v nilReason='lost' i:nil='true'/>", "<v i:nil='false'>4</v>"]);
    let expected = [r#"{"v":null,"why":"lost"} {"v":"4","why":null}"#; 20].join(" ");
    filter("in.xml", &text, &["--select", "v, v.@nilReason AS why"]).gives(0, &expected);
    filter("in.xml", &text, &[]).gives(0, &[r#"{"v":null} {"v":"4"}"#; 20].join(" "));
    for select in [&[][..], &["--select", "v"]] {
        let outcome = filter("in.xml", &text, &[&["--to", "xml"], select].concat());
        let document = roxmltree::Document::parse(outcome.text()).unwrap();
        let nil = document.descendants().filter(|node| node.attribute((INSTANCE, "nil")) == Some("true"));
        assert_eq!(nil.map(|node| node.attribute("nilReason")).collect::<Vec<_>>(), [Some("lost"); 20]);
    }
}

#[test]
fn an_envelopes_field_may_be_nil_and_a_record_keeps_its_other_attributes() {
    let text = "<w><t xsi:nil='true' u='s'/><r id='1' xsi:nil='true'/></w>";
    filter("in.xml", text, &["--record", "r", "--select", ". AS r, $parent.t"])
        .gives(0, r#"{"r":{"@id":"1","@xsi:nil":"true"},"t":null}"#);
}
