//! CSV as spreadsheets save it, and CSV out.

use crate::harness::{filter, rejects, utf16};

const TWO: &str = r#"{"id":"007","name":"Åsa"} {"id":"2","name":null}"#;

#[test]
fn every_way_of_saving_gives_the_same_rows() {
    for text in [
        "id,name\n007,Åsa\n2,\n",
        "\u{feff}id;name\r\n007;Åsa\r\n2;",
        "id\tname\r007\tÅsa\r2\t\r",
        "\"id\",\"name\"\n\"007\",\"Åsa\"\n\"2\",\"\"\n",
        "id, name\n007, Åsa\n2, \n",
        "\nid,name\n\n007,Åsa\n,\nID,Name\n2,\n\n",
        "id,name,\n007,Åsa,\n2,,\n",
    ] {
        assert_eq!(filter("in", text, &[]).gives(0, TWO).stderr, "");
    }
    filter("in", utf16("\u{feff}id\tname\r\n007\tÅsa\r\n2\t\r\n", u16::to_le_bytes), &[]).gives(0, TWO);
    filter("in", b"id,name\n007,\xc5sa\n2,\n", &["--encoding", "windows-1252"]).gives(0, TWO);
}

#[test]
fn title_rows_are_passed_over_with_a_note() {
    for title in ["Visitors\nMarch\n\n", "Visitors,\n,\n"] {
        filter("in.csv", format!("{title}id,name\n007,Åsa\n2,\n"), &[]).gives(0, TWO).says("title row");
    }
}

#[test]
fn quoted_cells_hold_delimiters_quotes_and_line_ends() {
    for line_end in ["\n", "\r\n", "\r"] {
        let text = ["a,b", "\"x,\"\"y\"\"\",\"1\n2\"", "5\" nail,z", ""].join(line_end);
        filter("in.csv", text, &[]).gives(0, r#"{"a":"x,\"y\"","b":"1\n2"} {"a":"5\" nail","b":"z"}"#);
    }
}

#[test]
fn column_names_match_ignoring_case_and_outer_spaces() {
    filter("in.csv", " ID ,Name\n1,a\n2,b\n", &["--keep", "id = 2", "--select", "NAME"]).gives(0, r#"{"NAME":"b"}"#);
}

#[test]
fn columns_names_a_file_with_no_header() {
    filter("in.csv", "007,Åsa\n2,\n", &["--columns", "id,name"]).gives(0, TWO);
}

#[test]
fn a_repeated_column_name_loses_no_cell() {
    filter("in.csv", "a,a\n1,2\n", &[]).gives(0, r#"{"a":"1","a_2":"2"}"#);
}

#[test]
fn a_doubtful_header_stops_the_run_and_names_the_option() {
    filter("in.csv", "a,b;c\n1,2;3\n", &[]).stops("--delimiter");
    filter("in.csv", "a,b;c\n1,2;3\n", &["--delimiter", ";"]).gives(0, r#"{"a,b":"1,2","c":"3"}"#);
    filter("in.csv", b"id,\xc5r\n1,2\n", &[]).stops("--encoding");
    filter("in.csv", utf16("id,name\n1,2\n", u16::to_le_bytes), &[]).stops("--encoding");
}

#[test]
fn a_bad_row_costs_only_its_line() {
    for bad in [&b"1,2,3"[..], b"1", b"1,\"cut", b"1,\"a\"b", b"1,\xff"] {
        let bytes = ["id,name\n007,Åsa\n".as_bytes(), bad, b"\n\"2\",\n"].concat();
        filter("in.csv", bytes, &[]).gives(1, TWO).says("in.csv:3: ");
    }
}

#[test]
fn a_row_of_several_lines_and_the_wrong_width_is_rejected_whole() {
    for bad in ["1,\"a\nb\",extra,more", "\"a\nb\"", "\"a\n\nb\",2,3"] {
        let text = format!("id,name\n007,Åsa\n{bad}\n2,\n");
        filter("in.csv", &text, &[]).gives(1, TWO).says("in.csv:3: ");
        let (_, lines) = rejects("in.csv", &text, &[]);
        assert_eq!(lines.iter().map(|line| &line["raw"]).collect::<Vec<_>>(), [bad]);
    }
}

#[test]
fn a_cut_off_line_swallows_no_row_though_a_later_quote_closes_it() {
    let text = "a,b,c\n1,2,3\n4,5,6\n7,8,\"cut\n\n9,10,11\n12\",13,14\n";
    let (outcome, lines) = rejects("in.csv", text, &["--select", "a"]);
    outcome.gives(0, r#"{"a":"1"} {"a":"4"} {"a":"9"} {"a":"12\""}"#);
    assert_eq!(lines.iter().map(|line| &line["raw"]).collect::<Vec<_>>(), ["7,8,\"cut"]);
}

#[test]
fn columns_out_are_the_rows_paths_or_the_selected() {
    let text = "{\"a\":1,\"b\":{\"c\":\"x,\\\"\"},\"l\":[1]}\n{\"b\":{\"c\":2},\"new\":null}";
    assert_eq!(filter("in.json", text, &["--to", "csv"]).text(), "a,b.c,l,new\r\n1,\"x,\"\"\",[1],\r\n,2,,\r\n");
    assert_eq!(filter("in.json", text, &["--to", "csv", "--select", "a AS n"]).text(), "n\r\n1\r\n\"\"\r\n");
    filter("in.json", "{\"a\":1}\n{\"a\":1,\"b\":2}", &["--to", "csv"]).gives(0, "a,b 1, 1,2");
}

#[test]
fn formulas_are_defused_and_numbers_are_not() {
    let text = r#"{"a":"=1+1","b":"@x","c":"-5","d":-5,"e":"-x"}"#;
    filter("in.json", text, &["--to", "csv"]).gives(0, "a,b,c,d,e '=1+1,'@x,-5,-5,'-x");
    filter("in.json", text, &["--to", "csv", "--csv-raw"]).gives(0, "a,b,c,d,e =1+1,@x,-5,-5,-x");
}
