//! The XML declaration, and what a DOCTYPE declares.

use crate::harness::{filter, rejects};

const DEFAULTS: &str = "<!DOCTYPE w [
    <!ENTITY deg '&#176;'>
    <!ENTITY % more '<!ATTLIST t kind (air|sea) \"air\">'> %more;
    <!ATTLIST w source CDATA #FIXED 'a&amp;b' xmlns CDATA 'urn:w'>
    <!ATTLIST r unit CDATA '&deg;C' tags NMTOKENS #IMPLIED note CDATA #IMPLIED>
    <!ATTLIST r unit CDATA 'K' note CDATA 'second'>
]>";

#[test]
fn defaults_apply_to_records_and_envelopes_of_their_own_document() {
    let text = format!("{DEFAULTS}<w><r><t>4</t></r><r unit='F' tags=' a \n b' note='a  b'/></w><w><r id='3'/></w>");
    filter("in.xml", &text, &[]).gives(
        0,
        r##"{"@unit":"°C","t":{"@kind":"air","#text":"4"}} {"@unit":"F","@tags":"a b","@note":"a  b"} {"@id":"3"}"##,
    );
    filter("in.xml", &text, &["--keep", "t.kind = 'air'", "--select", "$parent.source"])
        .gives(0, r#"{"source":"a&b"}"#);
}

#[test]
fn a_copy_spells_its_defaults_out() {
    let text = "<!DOCTYPE r [<!ATTLIST b k CDATA '&#34;1'>]><r>x<b/>y<!--c--><b k='2'>z</b></r>";
    let outcome = filter("in.xml", text, &["--record", ".", "--to", "xml"]);
    assert!(outcome.text().contains(r#"<row>x<b k="&quot;1"/>y<!--c--><b k="2">z</b></row>"#), "{}", outcome.text());
}

#[test]
fn defaults_cannot_blow_a_document_up() {
    for (default_bytes, uses) in [(5000, 1), (4000, 300)] {
        let (default, many) = ("x".repeat(default_bytes), "<b/>".repeat(uses));
        let text = format!("<!DOCTYPE rows [<!ATTLIST b k CDATA '{default}'>]><rows><r>{many}</r><r a='1'/></rows>");
        let (outcome, lines) = rejects("in.xml", text, &[]);
        outcome.gives(0, r#"{"@a":"1"}"#);
        assert_eq!(lines.iter().map(|line| &line["reason"]).collect::<Vec<_>>(), ["limit"]);
    }
    filter("in.xml", "<!DOCTYPE r [<!ENTITY % p '&#37;p;'>%p;]><r a='1'/>", &[]).says("16 levels");
}

#[test]
fn a_malformed_declaration_is_rejected() {
    let declarations = [
        "<?xml encoding='UTF-8' version='1.0'?>",
        "<?xml version='1.0'encoding='UTF-8'?>",
        "<?xml version='1,0'?>",
        "<?xml version='1.0' standalone='true'?>",
        "<?xml version='1.0' mode='x'?>",
        "<!-- --><?xml version='1.0'?><?xml version='1.0'?>",
        "<!DOCTYPE r 'r.dtd'>",
        "<!DOCTYPE r PUBLIC 'only'>",
    ];
    let markup = [
        "<!ELEMENT r (a,b|c)>",
        "<!ELEMENT r (#PCDATA|a)>",
        "<!ATTLIST r a TEXT #IMPLIED>",
        "<!ATTLIST r a CDATA>",
        "<!ATTLIST r a CDATA '<'>",
        "<!ATTLIST r a CDATA '&none;'>",
        "<!ENTITY e 'a & b'>",
        "<!ENTITY e '%p;'>",
        "<!ENTITY% p 'x'>",
        "<!NOTATION n>",
        "<!-- a -- b -->",
    ];
    for prolog in declarations.map(String::from).into_iter().chain(markup.map(|it| format!("<!DOCTYPE r [{it}]>"))) {
        let outcome = filter("in.xml", format!("{prolog}<r a='1'/>"), &[]);
        assert!(
            outcome.status == 1 && outcome.stderr.contains("in.xml:1: invalid XML"),
            "{prolog}: {}",
            outcome.stderr
        );
    }
}

#[test]
fn unusual_but_sound_declarations_are_accepted() {
    let text = "<?xml version = '1.1' encoding='utf-8' standalone='no' ?><!DOCTYPE r PUBLIC '-//A//B' 'r.dtd?a&b' [
        <!ENTITY lt '&#38;#60;'><!ENTITY a:b SYSTEM 'b.png' NDATA c:d><!NOTATION c:d PUBLIC 'png'><?p ]>?>
        <!ELEMENT r ((a|b)+,c?)><!ATTLIST r k CDATA '&external;'> %unknown; ] ><r a='1'/>";
    filter("in.xml", text, &[]).gives(0, r#"{"@a":"1"}"#);
}
