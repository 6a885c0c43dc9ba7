//! Well-formed XML, in and out.

use crate::harness::{filter, utf16};

#[test]
fn the_record_element_is_the_document() {
    let text = "<r id='1' xmlns='u' xmlns:p='v'><t k='x'> 007 </t><n>1</n><e/><n>2</n><p:q> </p:q>tail</r>";
    filter("in", text, &[])
        .gives(0, r##"{"@id":"1","t":{"@k":"x","#text":"007"},"n":["1","2"],"e":null,"p:q":null,"#text":"tail"}"##);
}

#[test]
fn with_nothing_to_go_by_the_records_are_the_children_of_a_list_or_else_each_root() {
    for text in [
        "<all><r><a>1</a></r><r><a>2</a></r></all>",
        "<rows><x><a>1</a></x><y><a>2</a></y></rows>",
        "<r><a>1</a></r><r><a>2</a></r>",
        "<?xml version='1.0'?>\n<r><a>1</a></r>\n<!-- <r/> -->\n<?xml version='1.0'?><r><a>2</a></r>",
    ] {
        filter("in", text, &[]).gives(0, r#"{"a":"1"} {"a":"2"}"#);
    }
}

#[test]
fn records_are_found_in_an_envelope_whose_fields_are_parents() {
    let text = "<s:feed xmlns:s='u' v='2'><now>5</now><list><s:e><id>1</id></s:e><s:e><id>2</id></s:e></list></s:feed>";
    let options = ["--keep", "id = 2", "--select", "id, $parent.now, $parent.v"];
    let row = r#"{"id":"2","now":"5","v":"2"}"#;
    filter("in.xml", text, &options).gives(0, row).says("list.s:e");
    filter("in.xml", format!("\u{feff}<?xml version='1.0'?>\n{text}"), &options).gives(0, row);
    filter("in.xml", text, &[&options[..], &["--record", "e"]].concat()).gives(0, row);
}

#[test]
fn references_cdata_comments_and_line_ends_are_text() {
    let text = "<r a='x\ty&#10;&gt;>'><t>&lt;&#233;&#x1F600;<![CDATA[<r>&]]><!-- c --><?p <r>?>\r\nz</t></r>";
    filter("in.xml", text, &[]).gives(0, r#"{"@a":"x y\n>>","t":"<é😀<r>&\nz"}"#);
}

#[test]
fn internal_entities_expand_within_their_own_document() {
    let text =
        "<!DOCTYPE r [<!ELEMENT r ANY><!ENTITY n 'A&#66;'><!ENTITY m '<b>&n;</b>'>]><r a='&n;'>&m;</r>\n<r>&n;</r>";
    filter("in.xml", text, &[]).gives(1, r#"{"@a":"AB","b":"AB"}"#).says("in.xml:2: ").says("&n; is not declared");
}

#[test]
fn nothing_external_is_loaded() {
    let text = "<!DOCTYPE r [<!ENTITY x SYSTEM 'in.xml'>]><r>&x;</r><!DOCTYPE r SYSTEM 'absent.dtd'><r a='1'/>";
    filter("in.xml", text, &[]).gives(1, r#"{"@a":"1"}"#).says("nothing external");
}

#[test]
fn a_mark_or_a_declaration_sets_the_encoding() {
    let text = "<?xml version='1.0' encoding='UTF-16'?><r a='é'/>";
    for bytes in [
        utf16(&format!("\u{feff}{text}"), u16::to_le_bytes),
        utf16(&format!("\u{feff}{text}"), u16::to_be_bytes),
        utf16(text, u16::to_le_bytes),
        utf16(text, u16::to_be_bytes),
        b"<?xml version='1.0' encoding='ISO-8859-1'?><r a='\xe9'/>".to_vec(),
    ] {
        filter("in", bytes, &[]).gives(0, r#"{"@a":"é"}"#);
    }
    filter("in", "<?xml version='1.0' encoding='x-none'?><r/>", &[]).stops("--encoding");
}

#[test]
fn a_later_document_in_another_encoding_is_never_misread() {
    let latin = &b"<?xml version='1.0' encoding='ISO-8859-1'?>\n<r a='\xe9'/>\n"[..];
    let (row, options) = (r#"{"@a":"é"}"#, ["--record", "r"]);
    for start in ["<?xml version='1.0' encoding='UTF-8'?>", "<?xml version='1.0'?>", ""] {
        for (body, status, more) in [
            ("<r a='é'/>", 1, ""),
            ("<w><r a='é'/><r a='e'/></w>", 1, r#" {"@a":"e"}"#),
            ("<r a='e'/>", 0, r#" {"@a":"e"}"#),
        ] {
            let bytes = [latin, start.as_bytes(), body.as_bytes(), b"\n", latin].concat();
            let outcome = filter("in", bytes, &options);
            outcome.gives(status, &format!("{row}{more} {row}"));
            assert_eq!(outcome.stderr.contains("in:3: the input began in windows-1252"), status == 1);
        }
    }
    filter("in", [latin, b"<r a='\xe9'/>"].concat(), &options).gives(0, &format!("{row} {row}"));
    filter("in", ["<r a='é'/>".as_bytes(), latin].concat(), &options).gives(1, row).says("encoding");
    let mislabelled = [latin, b"<?xml version='1.0' encoding='UTF-8'?><r a='\xe9'/>"].concat();
    filter("in", mislabelled, &["--record", "r", "--encoding", "latin1"]).gives(0, &format!("{row} {row}"));
}

#[test]
fn array_makes_a_lone_child_a_list() {
    filter("in.xml", "<r><a>1</a><b>2</b></r>", &["--array", "b"]).gives(0, r#"{"a":"1","b":["2"]}"#);
}

#[test]
fn namespaces_survive_being_written_as_xml() {
    let text = "<w xmlns='urn:d' xmlns:p='urn:p'><r><a p:k='1'><p:b>x</p:b><c xmlns='urn:c'/></a></r></w>";
    for select in [&[][..], &["--select", "a"]] {
        let outcome = filter("in.xml", text, &[&["--record", "r", "--to", "xml"], select].concat());
        let document = roxmltree::Document::parse(outcome.text()).unwrap();
        let find = |name| document.descendants().find(|node| node.tag_name().name() == name).unwrap();
        let namespaces = ["rows", "row", "a", "b", "c"].map(|name| find(name).tag_name().namespace());
        assert_eq!(namespaces, [None, None, Some("urn:d"), Some("urn:p"), Some("urn:c")]);
        assert_eq!(find("a").attribute(("urn:p", "k")), Some("1"));
    }
}

#[test]
fn any_json_becomes_one_well_formed_document() {
    let text = r##"{"first name":"<&]]>\r","1":[1,[2]],"@k":"\"\n","p:q":null,"xmlns":1,"":{"#text":"t"}}"##;
    let outcome = filter("in.json", text, &["--to", "xml"]);
    let document = roxmltree::Document::parse(outcome.text()).unwrap();
    let row = document.root_element().first_element_child().unwrap();
    let first = row.first_element_child().unwrap();
    assert_eq!((first.tag_name().name(), first.text()), ("first_x0020_name", Some("<&]]>\r")));
    assert_eq!(row.attribute("k"), Some("\"\n"));
    let empty = filter("in.json", "", &["--to", "xml"]);
    assert!(roxmltree::Document::parse(empty.text()).unwrap().root_element().has_tag_name("rows"));
}

#[test]
fn a_character_that_xml_cannot_hold_is_never_written() {
    let outcome = filter("in.json", r#"{"a":"\u0001"}"#, &["--to", "xml"]);
    assert_ne!(outcome.says("U+0001").status, 0);
}

#[test]
fn written_xml_reads_back() {
    let text = r##"{"@id":"1","n":["1","2"],"t":{"@k":"x","#text":"y"},"e":null}"##;
    filter("out.xml", filter("in.json", text, &["--to", "xml"]).stdout, &[]).gives(0, text);
}
