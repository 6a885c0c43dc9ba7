//! A job's rows as record batches, and the types that they have.

use crate::{echo, text};
use docjoin::arrow_array::cast::AsArray;
use docjoin::arrow_array::types::{Float64Type, Int64Type};
use docjoin::arrow_schema::DataType;
use docjoin::{Batches, ErrorKind, Format, Input, JobBuilder};
use std::task::Poll;
use std::time::Duration;
use tempfile::NamedTempFile;

fn file(extension: &str, text: &str) -> NamedTempFile {
    let file = NamedTempFile::with_suffix(extension).unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

/// Each column's type, or the name of its extension.
fn types(mut batches: Batches) -> Vec<String> {
    let schema = batches.schema().unwrap();
    batches.for_each(|batch| assert_eq!(batch.unwrap().schema(), schema));
    schema.fields().iter().map(|it| it.extension_type_name().map_or(it.data_type().to_string(), String::from)).collect()
}

#[test]
fn a_column_has_the_narrowest_type_that_holds_all_its_values() {
    for (values, expected) in [
        ("null null", "Null"),
        ("1 null -2", "Int64"),
        ("1 2.5 1e300 0.30000000000000004 0.10000000000000001", "Float64"),
        ("1 18446744073709551615", "UInt64"),
        ("-1 18446744073709551615", "Decimal128(38, 0)"),
        ("9007199254740993 0.25", "Decimal128(38, 2)"),
        ("9007199254740992 0.25", "Float64"),
        ("1234567890123.4567", "Decimal128(38, 4)"),
        ("9007199254740993 1e300", "arrow.json"),
        ("1e999", "arrow.json"),
        ("1e-999", "arrow.json"),
        (r#"1 "1""#, "arrow.json"),
        ("1 true", "arrow.json"),
        ("1 [1]", "arrow.json"),
        ("{} {}", "arrow.json"),
        (r#"{} {"a":1}"#, r#"Struct("a": Int64)"#),
        ("[] [1] [null,0.5]", "List(Float64)"),
        (r#"1 {"$numberDouble":"NaN"}"#, "Float64"),
        (r#"{"$numberDecimal":"1.50"} 7"#, "Decimal128(38, 2)"),
        (r#"{"$date":"2026-05-01T10:00:00Z"}"#, r#"Timestamp(µs, "UTC")"#),
        (r#"{"$date":{"$numberLong":"9223372036854775807"}}"#, r#"Struct("$date": Int64)"#),
        (r#"{"$oid":"0123456789abcdef01234567"} "x""#, "Utf8"),
    ] {
        let rows = file(".ndjson", &String::from_iter(values.split(' ').map(|value| format!("{{\"v\":{value}}}\n"))));
        let batches = JobBuilder::filter(Input::path(rows.path())).build().unwrap().batches().unwrap();
        assert_eq!(types(batches), [expected], "{values}");
    }
}

#[test]
fn the_plan_gives_types_to_a_job_with_no_rows() {
    let script = "CREATE STREAM s (n BIGINT, price DECIMAL(9, 2), ok BOOLEAN) WITH (time = 't');
        SELECT WINDOWSTART, n, COUNT(*) AS c, SUM(price) AS total, MAX(price) AS most, AVG(x) AS mean, ok, n > 1 AS many,
            CAST(MIN(x) AS TEXT) AS label, CAST(MAX(t) AS DATE) AS day, MIN(distance(a, b)) AS near, MAX(y) AS unknown
        FROM s WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY n, ok";
    let empty = file(".ndjson", "");
    let batches = JobBuilder::sql(script).source("s", Input::path(empty.path())).build().unwrap().batches().unwrap();
    let expected = r#"Timestamp(µs, "UTC")|Int64|Int64|Decimal128(38, 2)|Decimal128(9, 2)|Float64|Boolean|Boolean|Utf8|Date32|Float64|Null"#;
    assert_eq!(types(batches).join("|"), expected);
}

#[test]
fn a_finite_job_s_last_row_can_widen_all_its_batches() {
    let early = format!("{{\"n\":1,\"pad\":\"{}\"}}\n", "x".repeat(4000)).repeat(10_000);
    let rows = file(".ndjson", &(early + r#"{"n":0.5,"late":"yes"}"#));
    let batches = JobBuilder::filter(Input::path(rows.path())).build().unwrap().batches().unwrap();
    let batches: Vec<_> = batches.map(Result::unwrap).collect();
    let sum: f64 = batches.iter().flat_map(|batch| batch["n"].as_primitive::<Float64Type>().values()).sum();
    let late: Vec<_> = batches.iter().flat_map(|batch| batch["late"].as_string::<i32>().iter().flatten()).collect();
    assert_eq!((batches.len() > 5, sum, late), (true, 10_000.5, vec!["yes"]));
}

#[test]
fn a_live_job_gives_rows_as_they_come_and_fails_at_one_that_does_not_fit() {
    for (late, complaint) in [
        (
            r#"{"n":2.5}"#,
            "the column n is Int64, which cannot hold 2.5. The columns cannot change once rows have gone out, so select it with a type that fits, such as CAST(n AS DOUBLE)",
        ),
        (r#"{"o":{"b":"x"}}"#, "CAST(o.b AS TEXT), or to_json(o) for all of it"),
        (r#"{"new":true}"#, "there is no column new, where a row has true"),
    ] {
        let (sender, job) = echo();
        let mut batches = job.batches().unwrap();
        assert!(batches.next_within(Duration::from_millis(1)).is_pending());
        for (row, n) in [(r#"{"n":1,"o":{"a":1},"s":null}"#, 1), (r#"{"n":2.0,"s":"text","other":null}"#, 2)] {
            sender.send_bytes(format!("{row}\n")).unwrap();
            assert_eq!(batches.next().unwrap().unwrap()["n"].as_primitive::<Int64Type>().values(), &[n]);
        }
        sender.send_bytes(format!("{late}\n")).unwrap();
        let error = batches.next().unwrap().unwrap_err();
        assert!(error.kind() == &ErrorKind::Output && error.to_string().contains(complaint), "{error}");
        assert!(batches.next().is_none() && batches.handle().is_finished());
    }
}

#[test]
fn a_schema_that_the_plan_knows_needs_no_row_and_another_thread_can_stop_the_wait_for_one() {
    let (_sender, input) = Input::channel("pushed.ndjson");
    let mut batches = JobBuilder::filter(input).select("CAST(n AS DOUBLE) AS n").build().unwrap().batches().unwrap();
    let Poll::Ready(Ok(schema)) = batches.schema_within(Duration::ZERO) else { panic!("it waits") };
    assert_eq!(schema.field(0).data_type(), &DataType::Float64);
    let handle = batches.handle();
    std::thread::spawn(move || handle.stop());
    assert_eq!(batches.next().unwrap().unwrap_err().kind(), &ErrorKind::Interrupted);
}

#[test]
fn a_lone_xml_child_is_a_list_of_one_beside_longer_lists() {
    let xml = file(".xml", "<all><r><tag>a</tag></r><r><tag>b</tag><tag>c</tag></r><r><tag>d</tag></r></all>");
    let batch =
        JobBuilder::filter(Input::path(xml.path())).build().unwrap().batches().unwrap().next().unwrap().unwrap();
    assert_eq!(batch["tag"].as_list::<i32>().value_offsets(), [0, 1, 3, 4]);
}

#[test]
fn names_that_are_data_make_json_and_too_many_columns_are_refused() {
    let rows = file(".ndjson", &String::from_iter((0..20_000).map(|id| format!("{{\"by\":{{\"u{id}\":1}}}}\n"))));
    let batches =
        |select| JobBuilder::filter(Input::path(rows.path())).select(select).build().unwrap().batches().unwrap();
    assert_eq!(types(batches("\"by\"")), ["arrow.json"]);
    assert!(batches("\"by\".*").schema().unwrap_err().to_string().contains("more than 16384 different fields"));
}

#[test]
fn what_needs_a_schema_cannot_be_rows_or_messages() {
    let parquet = || JobBuilder::filter(text("a.ndjson", "{}")).output_format(Format::Parquet);
    assert!(parquet().build().unwrap().rows().unwrap_err().to_string().contains("cannot be Parquet"));
    for (target, complaint) in [
        ("https://example.org/hook", "cannot be Parquet"),
        ("mqtt://example.org/topic", "cannot be Parquet"),
        ("rows.parquet.gz", "leave out .gz"),
        ("rows.arrow", "is named as arrow, and would hold parquet"),
    ] {
        let error = parquet().output(target).build().unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}
