//! JSON's layouts, envelopes and Extended JSON.

use crate::harness::{Live, filter, once};

const TWO: &str = r#"{"a":1} {"a":2}"#;

#[test]
fn every_layout_gives_the_same_documents() {
    for text in [
        "{\"a\":1}\n{\"a\":2}\n",
        "\u{feff}{\"a\":1}\r\n\r\n\u{feff}{\"a\":2}",
        r#"{"a":1}{"a":2}"#,
        "{\n  \"a\": 1\n}\n{\n  \"a\": 2\n}\n",
        "\u{1e}{\"a\":1}\n\u{1e}{\"a\":2}\n",
        r#"[{"a":1},{"a":2}]"#,
        "[\n{\"a\":1}\n,\n{\"a\":2}\n]",
        "[{\"a\":1}]\n[]\n[{\"a\":2}]\n",
    ] {
        assert_eq!(filter("in", text, &[]).gives(0, TWO).stderr, "");
    }
    filter("in.json", " \n", &[]).gives(0, "");
}

#[test]
fn spellings_and_field_order_pass_through() {
    let text = r#"{"z":1.10,"a":-0,"e":1E+2,"id":{"$oid":"0123456789abcdef01234567"},"n":{"$numberLong":"7"}}"#;
    filter("in.json", text, &[]).gives(0, text);
    filter("in.json", text, &["--select", "z, a, e, id, n"]).gives(0, text);
}

#[test]
fn extended_json_stands_for_the_value_it_wraps() {
    for (wrapped, plain) in [
        (r#"{"$oid":"0123456789abcdef01234567"}"#, "'0123456789abcdef01234567'"),
        (r#"{"$date":{"$numberLong":"1000"}}"#, "'1970-01-01T00:00:01Z'"),
        (r#"{"$numberLong":"7"}"#, "7"),
        (r#"{"$numberInt":"7"}"#, "7"),
        (r#"{"$numberDouble":"7.5"}"#, "7.5"),
        (r#"{"$numberDecimal":"7.50"}"#, "7.5"),
    ] {
        let document = format!(r#"{{"v":{wrapped}}}"#);
        let text = format!("{document}\n{{\"v\":0}}");
        filter("in.json", text, &["--keep", &format!("v = {plain}")]).gives(0, &document);
    }
}

#[test]
fn a_feature_collection_gives_its_features_in_any_key_order() {
    let feature = r#"{"geometry":null,"type":"Feature"}"#;
    for text in [
        format!(r#"{{"type":"FeatureCollection","features":[{feature}],"bbox":[0,0,1,1]}}"#),
        format!(r#"{{"features":[{feature}],"type":"FeatureCollection"}}"#),
    ] {
        filter("in.geojson", text, &[]).gives(0, feature);
    }
}

#[test]
fn a_first_feature_larger_than_the_sample_still_shows_a_collection() {
    let ring = "[1.5,2.5],".repeat(110_000);
    let feature = format!(r#"{{"geometry":{{"coordinates":[{ring}[0,0]]}},"type":"Feature"}}"#);
    let outcome = once("in.json", format!(r#"{{"features":[{feature},{{}}],"type":"FeatureCollection"}}"#), &[]);
    assert_eq!((outcome.status, outcome.text().lines().count()), (0, 2));
}

#[test]
fn a_field_called_features_makes_no_collection() {
    let text = r#"{"id":1,"features":[{"name":"Feature"}]}"#;
    filter("in.json", text, &[]).gives(0, text);
}

const POLL: &str = r#"{"now":5,"data":{"zone":"n","stations":[{"id":1},{"id":2}]},"after":9}"#;

#[test]
fn record_gives_the_last_steps_of_the_path() {
    for record in ["stations", "data.stations", "data/stations"] {
        assert_eq!(filter("in.json", POLL, &["--record", record]).gives(0, r#"{"id":1} {"id":2}"#).stderr, "");
    }
}

#[test]
fn parent_is_the_records_own_envelope() {
    let text = format!("{POLL}\n{}", r#"{"data":{"stations":[{"id":3}]}}"#);
    let select = "id, $parent.now, $parent.zone, $parent.after, $file AS file";
    filter("in.json", text, &["--record", "stations", "--keep", "id > 1", "--select", select]).gives(
        0,
        r#"{"id":2,"now":5,"zone":"n","after":9,"file":"in.json"} {"id":3,"now":null,"zone":null,"after":null,"file":"in.json"}"#,
    );
}

#[test]
fn records_are_where_the_jobs_paths_resolve() {
    filter("in.json", POLL, &["--keep", "id = 2"]).gives(0, r#"{"id":2}"#).says("data.stations");
    filter("in.json", POLL, &["--select", "id"]).gives(0, r#"{"id":1} {"id":2}"#);
    filter("in.json", POLL, &["--keep", "now = 5", "--select", "after"]).gives(0, r#"{"after":9}"#);
    filter("in.json", POLL, &[]).gives(0, POLL);
}

#[test]
fn scalars_beside_records_keyed_by_id_belong_to_the_envelope() {
    let text = r#"{"now":5,"k1":{"id":1},"k2":{"id":2}}"#;
    filter("in.json", text, &["--select", "id, $parent.now"]).gives(0, r#"{"id":1,"now":5} {"id":2,"now":5}"#);
}

#[test]
fn a_live_input_that_goes_quiet_settles_for_what_it_has() {
    let mut live = Live::start(&["--keep", "id > 0"]);
    live.send(r#"{"data":{"stations":[{"id":1},"#).expect(r#"{"id":1}"#).send(r#"{"id":2}"#).expect(r#"{"id":2}"#);
    Live::start(&[]).send(r#"{"a":1}"#).expect(r#"{"a":1}"#);
    Live::start(&["--keep", "id > 0"]).send("<feed><e><id>1</id></e>").expect(r#"{"id":"1"}"#);
    Live::start(&[]).send("a,b\n1,2\n").expect(r#"{"a":"1","b":"2"}"#);
}

#[test]
fn nan_and_infinity_are_null_wherever_they_stand() {
    let python = r#"{"a":NaN,"b":[1,-Infinity,{"c":Infinity}],"d":"NaN"}"#;
    let clean = r#"{"a":null,"b":[1,null,{"c":null}],"d":"NaN"}"#;
    let layouts = ["D\nD\n", "[D,\n D]", r#"{"x":NaN,"features":[D,D],"type":"FeatureCollection"}"#];
    for layout in layouts {
        for options in ["--to ndjson", "--to xml", "--to csv", "--to bson", "--select b,a", "--require d"] {
            let options: Vec<&str> = options.split(' ').collect();
            let [found, expected] =
                [python, clean].map(|document| filter("in", layout.replace('D', document), &options));
            assert_eq!((found.status, &found.stdout), (0, &expected.stdout), "{layout} {options:?}");
        }
    }
    let poll = r#"{"low":-Infinity,"v":[{"id":1,"x":NaN},{"id":2,"x":3}]}"#;
    filter("in", poll, &["--keep", "x IS NULL", "--select", "id, $parent.low"]).gives(0, r#"{"id":1,"low":null}"#);
    filter("in", "{\"a\":-NaN}\n{\"a\":nan}\n{\"a\":Inf}\n{\"a\":NaN}\n", &[]).gives(1, r#"{"a":null}"#);
}

#[test]
fn a_record_may_be_an_array() {
    let options = ["--keep", "CASE .[1] WHEN 7 THEN false ELSE true END", "--select", ".[0] AS id, .[2].k"];
    for layout in ["[A,B]", "A\nB\n", "[A]\n[B]\n", "[\n  A,\n  B\n]", r#"{"time":5,"states":[A,B]}"#] {
        let text = layout.replace('A', r#"["a",7,{"k":1}]"#).replace('B', r#"["b",9,{"k":2}]"#);
        filter("in.json", text, &options).gives(0, r#"{"id":"b","k":2}"#);
    }
    filter("in.json", "[null,1]\n[[0],2]\n", &["--keep", ".[1] > 0"]).gives(0, "[null,1] [[0],2]");
    filter("in.json", r#"[{"a":1},{"a":2}]"#, &["--select", ".[0].a"]).gives(0, TWO);
}

#[test]
fn brackets_hold_an_index_or_a_condition() {
    let select = "v[n] AS a, v[n + 1] AS b, v[array_length(v) - 1] AS c, v[n - 2] AS d, v[n / 2] AS e, v[none] AS f";
    for (name, text) in
        [("in.json", r#"{"v":["x","y","z"],"n":1}"#), ("in.xml", "<r n='1'><v>x</v><v>y</v><v>z</v></r>")]
    {
        filter(name, text.repeat(9), &["--select", select])
            .gives(0, &[r#"{"a":"y","b":"z","c":"z","d":null,"e":null,"f":null}"#; 9].join(" "));
    }
    let text = r#"{"on":0,"n":1,"items":[{"on":false,"bit":0,"n":5},{"on":true,"bit":1,"n":6}]}"#;
    let select = "items[on].n AS a, items[bit].n AS b, items[n].n AS c, items[n = 5].n AS d";
    filter("in.json", text, &["--select", select]).gives(0, r#"{"a":6,"b":6,"c":6,"d":5}"#);
    let text = r#"{"r":[{"n":1}],"names":["x","y"]}"#;
    filter("in.json", text, &["--record", "r", "--select", "$parent.names[n]"]).gives(0, r#"{"names":"y"}"#);
}
