//! An envelope's fields that come after its records.

use crate::harness::{Live, bson_of, filter};
use bson::doc;

const OPTIONS: [&str; 4] = ["--record", "r", "--select", "id, $parent.t"];

#[test]
fn each_envelope_gives_its_own_later_field() {
    let ids = || 0..200;
    let records = |spell: fn(i32) -> String, gap| ids().map(spell).collect::<Vec<_>>().join(gap);
    let (json, xml) =
        (records(|id| format!(r#"{{"id":"{id}"}}"#), ",\n"), records(|id| format!("<r id='{id}'/>"), "\n"));
    let list: Vec<_> = ids().map(|id| doc! {"id": id.to_string()}).collect();
    let rows =
        [r#""a""#, "null", r#""c""#].map(|t| ids().map(|id| format!(r#"{{"id":"{id}","t":{t}}}"#)).collect::<Vec<_>>());
    for (name, bytes) in [
        (
            "in.json",
            format!(r#"{{"r":[{json}],"t":"a"}} {{"r":[{json}]}} {{"v":{{"r":[{json}]}},"t":"c"}}"#).into_bytes(),
        ),
        ("in.xml", format!("<w>{xml}<t>a</t></w><w>{xml}</w><w><v>{xml}</v><t>c</t></w>").into_bytes()),
        ("in.bson", bson_of(&[doc! {"r": &list, "t": "a"}, doc! {"r": &list}, doc! {"v": {"r": &list}, "t": "c"}])),
    ] {
        filter(name, bytes, &OPTIONS).gives(0, &rows.concat().join(" "));
    }
}

#[test]
fn a_field_before_the_record_wins_and_then_the_nearest_after_it() {
    let groups = r#""g":[{"r":[{"id":1}],"t":"a"},{"r":[{"id":2}],"x":{"t":"aside"}},{"r":[{"id":3}],"t":"c"}]"#;
    filter("in.json", format!(r#"{{{groups},"t":"top"}}"#), &OPTIONS)
        .gives(0, r#"{"id":1,"t":"a"} {"id":2,"t":"top"} {"id":3,"t":"c"}"#);
    filter("in.json", format!(r#"{{"t":"top",{groups}}}"#), &OPTIONS)
        .gives(0, r#"{"id":1,"t":"top"} {"id":2,"t":"top"} {"id":3,"t":"top"}"#);
    let text = "<w><g><t>in</t><r id='1'/></g><t>out</t></w>";
    filter("in.xml", text, &["--record", "r", "--select", "$parent.t, $parent.$parent.t AS u"])
        .gives(0, r#"{"t":"in","u":"out"}"#);
}

#[test]
fn a_field_past_the_limit_is_null_with_a_note() {
    let text = format!("<w>{}<t>a</t></w>", "<r id='1'/>".repeat(200));
    filter("in.xml", text, &[&OPTIONS[..], &["--max-document", "1KiB"]].concat())
        .gives(0, &[r#"{"id":"1","t":null}"#; 200].join(" "))
        .says("$parent.t is null for some records")
        .says("--max-document");
}

#[test]
fn an_envelope_that_is_cut_short_still_gives_its_records() {
    filter("in.xml", "<w><r id='1'/>", &OPTIONS).gives(2, r#"{"id":"1","t":null}"#);
}

#[test]
fn a_live_input_waits_only_for_what_may_still_come() {
    let mut live = Live::start(&OPTIONS);
    live.send("<w><t>a</t><r id='1'/>").expect(r#"{"id":"1","t":"a"}"#);
    live.send("</w><w><r id='2'/>").send("<t>b</t>").expect(r#"{"id":"2","t":"b"}"#);
    live.send("</w><w><r id='3'/>").expect(r#"{"id":"3","t":null}"#);
    live.send("<r id='4'/>").expect(r#"{"id":"4","t":null}"#);
}
