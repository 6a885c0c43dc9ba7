//! What is asked of the server.

use crate::mongod::Mongod;
use crate::program::{Live, keyed, run, write_lines};
use bson::doc;
use std::fs;

/// Fills `shop.t` with `_id`s from zero, each with a `name`.
pub fn stock(server: &Mongod, count: i32) {
    server.insert("t", (0..count).map(|id| doc! { "_id": id, "name": format!("item {id}") }));
}

/// The rows that such keys find.
pub fn names(keys: impl IntoIterator<Item = i32>) -> Vec<String> {
    keys.into_iter().map(|key| format!(r#"{{"name":"item {key}"}}"#)).collect()
}

pub const BY_ID: &str = "--on k=_id --select right.name";
pub const MISS: &str = r#"{"name":null}"#;

#[test]
#[ignore = "needs mongod"]
fn keys_go_in_batches_and_only_needed_fields_come_back() {
    let server = Mongod::standalone();
    let item = |id: i32| doc! { "_id": id, "name": format!("item {id}"), "manual": "x".repeat(2000) };
    server.insert("t", (0..5000).map(item));
    let keys = || (0..10_000).map(|number| number * 7 % 5000);
    write_lines(server.path("s.json"), keyed(keys()));
    server.profile();
    let ended = run(server.home(), &format!("enrich s.json {} {BY_ID}", server.address("t")));
    assert_eq!(ended.said, "");
    assert!(ended.rows() == names(keys()));
    let queries = server.lookups("t");
    let sum = |name: &str| queries.iter().map(|query| query.get_i32(name).unwrap()).sum::<i32>();
    assert!(queries.len() <= 20, "{}", queries.len());
    assert_eq!(sum("nreturned"), 5000, "each key is asked for once");
    assert!(sum("responseLength") < 5000 * 100);
}

#[test]
#[ignore = "needs mongod"]
fn long_keys_and_large_documents_stay_within_the_limits() {
    let server = Mongod::standalone();
    let key = |number: i32| format!("{}{number}", "x".repeat(100_000));
    server.insert("t", (0..300).map(|id| doc! { "k": key(id), "name": format!("item {id}") }));
    server.index("t", "k");
    write_lines(server.path("s.json"), (0..300).map(|id| format!(r#"{{"k":"{}"}}"#, key(id))));
    let job = format!("enrich s.json {} --on k --select right.name --block-size 64MiB", server.address("t"));
    assert_eq!(run(server.home(), &job).rows(), names(0..300));

    server.insert("large", (0..300).map(|id| doc! { "_id": id, "name": key(id) }));
    write_lines(server.path("s.json"), keyed(0..300));
    let job = format!("enrich s.json {} {BY_ID} --memory 8MiB --stats stats.json", server.address("large"));
    assert!(run(server.home(), &job).rows().into_iter().eq((0..300).map(|id| format!(r#"{{"name":"{}"}}"#, key(id)))));
    let stats: serde_json::Value = serde_json::from_slice(&fs::read(server.path("stats.json")).unwrap()).unwrap();
    assert!(stats["peak_state_bytes"].as_u64().unwrap() <= 8 << 20, "{stats}");
}

#[test]
#[ignore = "needs mongod"]
fn a_missing_index_or_collection_is_named_and_a_job_with_no_key_loads() {
    let server = Mongod::standalone();
    server.insert("products", (0..10).map(|sku| doc! { "code": { "sku": sku }, "name": format!("item {sku}") }));
    write_lines(server.path("s.json"), keyed([3]));
    let enrich = |collection, condition| {
        run(server.home(), &format!("enrich s.json {} {condition} --select right.name", server.address(collection)))
    };
    let ended = enrich("products", "--on k=code.sku");
    assert!(ended.said.contains(r#"db.getCollection("products").createIndex({"code.sku": 1})"#), "{ended:?}");
    assert_eq!(ended.rows(), names([3]));
    server.index("products", "code.sku");
    assert_eq!(enrich("products", "--on k=code.sku").said, "");

    let ended = enrich("products", "--where left.k>right.code.sku");
    assert!(ended.said.contains("the collection is loaded"), "{ended:?}");
    assert_eq!(ended.rows(), names(0..3));
    enrich("product", "--on k").assert_failed("no such collection; did you mean products?");
}

#[test]
#[ignore = "needs mongod"]
fn a_quiet_stream_gets_each_row_and_hits_and_misses_are_cached() {
    let server = Mongod::standalone();
    stock(&server, 10);
    server.profile();
    let mut live = Live::start(server.home(), &format!("enrich - {} {BY_ID} --refresh 1h", server.address("t")));
    for _ in 0..3 {
        assert_eq!([live.ask(1), live.ask(2)], names([1, 2])[..]);
        assert_eq!(live.ask(99), MISS);
    }
    assert_eq!(server.lookups("t").len(), 3);
    assert_eq!(live.end().rows(), [""; 0]);
    assert_eq!(server.lookups("t").len(), 4, "other spellings of the miss are asked for together, at the end");
}

#[test]
#[ignore = "needs mongod"]
fn keys_that_the_collection_spells_otherwise_are_pointed_out() {
    let server = Mongod::standalone();
    server.insert("t", (0..2000).rev().map(|number| doc! { "k": format!("{number:04}") }));
    write_lines(server.path("s.json"), [1067, 67, 69].into_iter().map(|key| format!(r#"{{"k":"{key}"}}"#)));
    let ended = run(server.home(), &format!("enrich s.json {} --on k --type inner", server.address("t")));
    assert!(ended.said.contains("only in leading zeros"), "{}", ended.said);
}

#[test]
#[ignore = "needs mongod"]
fn the_bench_touches_only_a_database_of_its_own() {
    let server = Mongod::standalone();
    stock(&server, 100);
    let databases = || server.client.list_database_names().run().unwrap();
    let (before, contents) = (databases(), server.contents("t"));
    let bench =
        |options: String| run(server.home(), &format!("bench semi-stream --stream 10 --runs 1 {options}")).rows();
    let table = bench(format!("--master 200 --mongodb mongodb://{}/shop", server.host()));
    assert_eq!(table.iter().filter(|line| line.contains(" zipf ")).count(), 3, "{table:#?}");
    assert!(bench(format!("--table {}", server.address("t")))[0].contains("MongoDB"));
    assert_eq!((databases(), server.contents("t")), (before, contents));
    assert_eq!(server.database().list_collection_names().run().unwrap(), ["t"]);
}
