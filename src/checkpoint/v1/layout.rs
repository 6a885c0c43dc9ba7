//! The values of format 1, as that release declared them. Never change one.
//!
//! Postcard reads a value by the order of its fields. Writing it as CBOR then gives each field the name that a section
//! has for it, and fields that have come since take their defaults.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::collections::BTreeMap;
use std::path::PathBuf;

macro_rules! frozen {
    ($($item:item)+) => { $(#[derive(Serialize, Deserialize)] $item)+ };
}

// Where an input stands.
frozen! {
    pub enum Position { Parts { number: usize, offset: u64 }, Followed(Followed), Server(Vec<u8>) }
    pub struct Followed { done: Vec<(FileId, u64)>, current: Option<(FileId, u64, Vec<u8>)> }
    pub struct FileId { inode: u64, born_ns: u64 }
    pub struct MqttMark { client_id: String, is_subscribed: bool, messages: u64 }
    pub enum Format { Json, Xml, Bson, Csv }
    pub struct RecordPath { steps: Vec<String>, anchored: bool }
    pub struct Locator { part: (String, Format), position: u64, message: Option<(Option<u32>,)> }
    pub struct Times { least_us: i64, greatest_us: i64, disorder_us: i64, earliest_start_us: i64, latest_end_us: i64 }
}

// What a scanner has open.
frozen! {
    pub enum Frame {
        Json { lines: bool, skipping_line: bool, levels: Vec<JsonLevel> },
        Xml {
            levels: Vec<XmlLevel>, entities: Option<BTreeMap<String, Option<String>>>, awaiting_root: bool,
            recovery: Option<Recovery>, record_name: String, charset: Charset,
        },
        Bson { skipping_bytes: usize },
        Csv { header: Option<Header>, skipping_line: bool },
    }
    pub struct JsonLevel { is_array: bool, holds_records: bool, name: String, expect: Expect, fields: Vec<u8> }
    pub enum Expect { First, Member, Value(String), CommaOrEnd }
    pub struct XmlLevel { name: String, namespaces: Vec<(String, String)>, fields: Vec<u8> }
    pub struct Recovery {
        broken: Option<String>, inside: Option<String>, shadows: usize, after_own_end: bool, at_fault: bool,
    }
    pub struct Charset { stream: Option<String>, doubt: Option<Doubt> }
    pub enum Doubt { Declared, Undeclared }
    pub struct Header { dialect: Dialect, names: Vec<String>, spelt: Vec<String>, wanted: Vec<usize> }
    pub struct Dialect { delimiter: u8, terminator: u8, padded: bool, max_cells: usize }
}

/// A hash, the keys and the item.
pub type KeyedEntry<T> = (u64, ByteBuf, T);
pub type Datum = (Kind, ByteBuf);

// What operators hold.
frozen! {
    pub enum Kind {
        Missing, Null, Bool, Number, Text, Object, Columns, Array, Int32, Int64, Double, Time, Date, ObjectId, Tagged,
        Opaque,
    }
    pub enum Accumulator {
        Count(i64), Distinct(Vec<KeyedEntry<i64>>, i64), Sum(Sum), Spread(Spread), Best(Vec<Contender>, Option<i64>),
        List(Vec<(u64, Datum)>),
    }
    pub struct Sum { terms: i64, doubles: i64, infinite: i64, ints: i128, ordinary: Vec<f64>, huge: Option<Vec<f64>> }
    pub struct Spread { sum: Sum, squares: Vec<f64>, unsquared: i64 }
    pub struct Contender { row: u64, by: Datum, number: Option<Number>, value: Datum }
    pub enum Number { Int(i64), Float(f64) }
    pub struct Session {
        start_us: i64, end_us: i64, first_row: u64, rows: u64, due_us: i64, keys: ByteBuf, group: Vec<Accumulator>,
        held_bytes: usize,
    }
    pub struct Partition { frame: Vec<Framed>, accumulator: Accumulator }
    pub struct Framed { time_us: i64, row: u64, subject: Datum }
    pub struct Held { record: ByteBuf, until_us: i64, floor_us: i64 }
    pub struct Ballot { votes: usize, records: ByteBuf }
}

// What a process has counted and written.
frozen! {
    pub struct Tallies {
        pub tallies: BTreeMap<(usize, String), u64>,
        pub told: BTreeMap<(String, Option<u32>, u64), (usize, usize)>,
        pub peak_state_bytes: usize,
    }
    pub struct Rank {
        pub rank: usize, pub counts: Vec<[u64; 6]>, pub rows: Vec<u64>, pub files: Vec<Option<Written>>,
        pub tallies: Tallies, pub is_closed: bool,
    }
    pub struct Written { pub path: PathBuf, pub is_draft: bool, pub extent: (u64, u64) }
    pub struct CsvLayout {
        pub firsts: Vec<(String, Option<Vec<u8>>)>, pub columns: Option<BTreeMap<Vec<u8>, usize>>,
        pub waiting: Vec<Vec<u8>>,
    }
    pub struct ClusterLabel { pub hosts: usize, pub divided_shards: usize, pub copied_shards: usize, pub turns: u64 }
    pub struct Manifest { pub identity: u128, pub chunks: Vec<(u64, u64, usize, u128)> }
}
