//! A scan that is killed goes on with no document missed or doubled, whatever it reads.

use crate::mongod::Mongod;
use crate::program::run;
use bson::{Bson, Document, doc};
use std::fs;

const COUNT: i32 = 300;

/// So large that the server's first batch, of 101 documents, fills an epoch.
fn padded(n: i32, mut document: Document) -> Document {
    document.extend(doc! { "n": n, "pad": "x".repeat(30_000) });
    document
}

/// Ends a scan that has got part of the way, and returns its command.
fn break_scan(server: &Mongod, collection: &str) -> String {
    let job = format!(
        "filter {} --select n --state {collection}.state --checkpoint-every 0s --block-size 64KiB -o {collection}.rows",
        server.address(collection)
    );
    // It gets no further than the first batch, and then ends as a crash would, with no last checkpoint.
    server.fail("alwaysOn", &["getMore"], doc! { "errorCode": 8 });
    run(server.home(), &job).assert_failed("failCommand");
    server.stop_failing();
    job
}

#[track_caller]
fn assert_resumes(server: &Mongod, collection: &str) {
    let ended = run(server.home(), &break_scan(server, collection));
    assert!(ended.said.contains("resuming") && !ended.said.contains("after 0 doc"), "{collection}: {ended:?}");
    ended.rows();
    let rows = fs::read_to_string(server.path(&format!("{collection}.rows"))).unwrap();
    let mut numbers: Vec<i32> = rows.lines().map(|row| row[5..row.len() - 1].parse().unwrap()).collect();
    numbers.sort_unstable();
    assert_eq!(numbers, Vec::from_iter(0..COUNT), "{collection}");
}

fn mixed_id(n: i32) -> Bson {
    match n {
        ..10 => n.into(),
        10..150 if n % 2 == 0 => format!("k{n}").into(),
        10..150 => format!("K{n}").into(),
        _ => doc! { "n": n }.into(),
    }
}

#[test]
#[ignore = "needs mongod"]
fn every_kind_of_collection() {
    let server = Mongod::standalone();
    let create =
        |name: &str, options: Document| server.command(doc! { "create": name }.into_iter().chain(options).collect());
    create("collated", doc! { "collation": { "locale": "en", "strength": 1, "numericOrdering": true } });
    create("clustered", doc! { "clusteredIndex": { "key": { "_id": 1 }, "unique": true, "name": "own" } });
    create("capped", doc! { "capped": true, "size": 1 << 26 });
    for collection in ["collated", "clustered", "capped"] {
        server.insert(collection, (0..COUNT).rev().map(|n| padded(n, doc! { "_id": mixed_id(n) })));
        assert_resumes(&server, collection);
    }
    create("series", doc! { "timeseries": { "timeField": "at", "metaField": "sensor" } });
    let reading = |n: i32| doc! { "at": bson::DateTime::from_millis((n % 50 / 3).into()), "sensor": n % 7 };
    server.insert("series", (0..COUNT).map(|n| padded(n, reading(n))));
    assert_resumes(&server, "series");
    let shuffle =
        [doc! { "$set": { "r": { "$rand": {} } } }, doc! { "$sort": { "r": 1 } }, doc! { "$unset": ["r", "_id"] }];
    create("shuffled", doc! { "viewOn": "capped", "pipeline": shuffle.to_vec() });
    assert_resumes(&server, "shuffled");
}

#[test]
#[ignore = "needs mongod"]
fn a_collection_that_was_dropped_or_replaced_is_refused() {
    let server = Mongod::standalone();
    let fill = || server.insert("t", (0..COUNT).map(|n| padded(n, doc! {})));
    fill();
    let job = break_scan(&server, "t");
    server.collection("t").drop().run().unwrap();
    run(server.home(), &job).assert_failed("there is no such");
    fill();
    run(server.home(), &job).assert_failed("has been replaced");
}

/// One test, since a cluster takes long to start.
#[test]
#[ignore = "needs mongod"]
fn a_sharded_collection_is_resumed_and_followed() {
    let server = Mongod::sharded();
    // Each `_id` is there twice, once on each shard.
    server.admin(doc! { "shardCollection": "shop.t", "key": { "half": "hashed" } });
    let shards = |half: i32| {
        let explained = server.command(doc! { "explain": { "find": "t", "filter": { "half": half } } });
        let plan = explained.get_document("queryPlanner").unwrap().get_document("winningPlan").unwrap();
        plan.get_array("shards").unwrap()[0].as_document().unwrap().get("shardName").cloned()
    };
    let halves = [0, (1..).find(|&half| shards(half) != shards(0)).unwrap()];
    let document = |n: i32| doc! { "_id": mixed_id((n + 1) / 2), "half": halves[n as usize % 2] };
    server.insert("t", (0..COUNT).map(|n| padded(n, document(n))));
    assert_resumes(&server, "t");
    server.command(doc! { "create": "view", "viewOn": "t", "pipeline": [] });
    assert_resumes(&server, "view");

    server.admin(doc! { "shardCollection": "shop.live", "key": { "_id": "hashed" } });
    crate::changes::assert_own_values(&server, "live");
}
