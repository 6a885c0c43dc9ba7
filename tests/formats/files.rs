//! Compression, encodings, and telling what a file is.

use crate::harness::{Live, bson_of, filter, gzip, once, utf16};
use docjoin::{Input, Job};
use std::io::Read;

const ROW: &str = r#"{"a":"é","b":"2"}"#;

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

fn in_every_format() -> [Vec<u8>; 5] {
    let as_bson = bson_of(&[bson::doc! {"a": "é", "b": "2"}]);
    let wide = utf16(&format!("\u{feff}{ROW}"), u16::to_le_bytes);
    [ROW.into(), "<r><a>é</a><b>2</b></r>".into(), "a,b\né,2\n".into(), as_bson, wide]
}

#[test]
fn the_first_bytes_give_the_format_and_the_compression() {
    for plain in in_every_format() {
        for bytes in [gzip(&plain), zstd(&plain), plain] {
            filter("in", bytes, &[]).gives(0, ROW);
        }
    }
}

#[test]
fn a_stream_may_come_a_byte_at_a_time() {
    struct Trickle(std::vec::IntoIter<u8>);
    impl Read for Trickle {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            Ok(buffer.iter_mut().take(1).zip(&mut self.0).map(|(place, byte)| *place = byte).count())
        }
    }
    for plain in in_every_format() {
        for bytes in [gzip(&plain), zstd(&plain), plain] {
            let (input, mut rows) = (Input::reader("in", Trickle(bytes.into_iter())), Vec::new());
            Job::filter(input, [""; 0]).unwrap().run(&mut rows).unwrap();
            assert_eq!(String::from_utf8(rows).unwrap().trim_end(), ROW);
        }
    }
}

#[test]
fn a_live_stream_is_decoded_as_it_comes() {
    let line = format!("{ROW}\n");
    for bytes in [gzip(line.as_bytes()), zstd(line.as_bytes()), utf16(&format!("\u{feff}{line}"), u16::to_be_bytes)] {
        Live::start(&[]).send(bytes).expect(ROW);
    }
}

#[test]
fn the_extension_outranks_the_bytes_and_the_option_outranks_both() {
    filter("in.CSV.gz", gzip(b"[x],y\n1,2\n"), &[]).gives(0, r#"{"[x]":"1","y":"2"}"#);
    filter("in.csv", ROW, &["--format", "ndjson"]).gives(0, ROW);
}

#[test]
fn compressed_members_follow_each_other_and_a_cut_stops_the_run() {
    for compress in [gzip, zstd] {
        let member = compress(format!("{ROW}\n").as_bytes());
        filter("in", member.repeat(2), &[]).gives(0, &format!("{ROW} {ROW}"));
        once("cut", &member[..member.len() - 3], &[]).stops("cannot be unpacked");
    }
}

#[test]
fn bytes_that_the_encoding_forbids_reject_their_document() {
    let mut wide = utf16("\u{feff}{\"a\":\"?\"}\n{\"a\":1}\n", u16::to_le_bytes);
    wide[15] = 0xd8;
    filter("in", wide, &[]).gives(1, r#"{"a":1}"#).says("in:1: ");
    filter("in", b"{\"a\":\"\x82\"}\n{\"a\":1}\n", &["--encoding", "shift_jis"]).gives(1, r#"{"a":1}"#);
    filter("in", b"{\"a\":\"\xe9\"}\n{\"a\":1}\n", &[]).gives(1, r#"{"a":1}"#).says("--encoding");
}

#[test]
fn foreign_files_are_named() {
    for (head, kind) in [
        (&b"\x6d\xe2\x99\x81"[..], "mongodump archive"),
        (b"Obj\x01\x04", "Avro"),
        (b"PK\x03\x04", "workbook"),
        (b"\xd0\xcf\x11\xe0", "Excel"),
        (b"\xfd7zXZ\0", "xz"),
        (b"SQLite format 3\0", "SQLite"),
        (b"\xff\xfe\0\0a\0\0\0", "UTF-32"),
    ] {
        once("in.csv", head, &[]).stops(kind);
        once("in", gzip(head), &[]).stops(kind);
    }
}
