//! An index that version 1 wrote must open, and give the same records, in every later release.

use super::{Builder, DiskTable};
use crate::document::equality::{self, Case, mix};
use crate::document::geometry::Place;
use crate::document::record::{self, Record};
use crate::document::{Value, pack};
use crate::lookup::Table;
use crate::operator::join::Conditions;
use std::io::{Read, Seek, Write};

const VERSION_1: &[u8] = include_bytes!("../../../tests/fixtures/table-v1.index");
const BUDGET_BYTES: usize = 1024;

fn record(number: usize) -> Vec<u8> {
    let (key, mut bytes) = (format!("key {number}"), Vec::new());
    record::start(&mut bytes, None, Place::NOWHERE);
    pack(&mut bytes, b"", Value::text(&key));
    record::finish(&mut bytes, 0, &[mix(0, equality::hash(Value::text(&key), Case::Exact))]);
    bytes
}

fn conditions() -> Conditions {
    Conditions { keys: vec![Case::Exact], ..Conditions::default() }
}

#[test]
fn version_1_opens() {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(VERSION_1).unwrap();
    let table = DiskTable::open(file, None, &conditions(), BUDGET_BYTES).unwrap();
    assert_eq!(table.note, "kept");
    for number in 0..101 {
        let (probe, mut found) = (record(number), Vec::new());
        let mut collect = |_, record: Record| {
            found.push(record.bytes().to_vec());
            Ok(true)
        };
        table.search(Record::at(&probe, 0), &mut collect).unwrap();
        assert_eq!(found, if number < 100 { vec![probe] } else { Vec::new() });
    }
}

#[test]
fn what_is_written_is_still_version_1() {
    let [output, spill] = [(); 2].map(|()| tempfile::tempfile().unwrap());
    let mut builder = Builder::new(output, spill, &conditions(), BUDGET_BYTES).unwrap();
    (0..100).for_each(|number| builder.add(Record::at(&record(number), 0)).unwrap());
    let (mut file, mut written) = (builder.finish("kept".into()).unwrap(), Vec::new());
    file.rewind().and_then(|()| file.read_to_end(&mut written)).unwrap();
    assert!(written == VERSION_1, "the format has changed: raise its version, and add a fixture");
}
