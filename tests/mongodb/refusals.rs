//! A row that the server refuses is reported, and the others are written.

use crate::mongod::Mongod;
use crate::program::{run, write_lines};
use bson::doc;
use serde_json::Value;
use std::fs;

fn numbers(server: &Mongod, collection: &str) -> Vec<i32> {
    server.contents(collection).iter().map(|row| row.get_i32("n").unwrap()).collect()
}

#[test]
#[ignore = "needs mongod"]
fn each_kind_of_refused_row_goes_to_the_rejects() {
    let server = Mongod::standalone();
    let deep = |levels: usize| format!(r#""a":{}1{}"#, "[".repeat(levels), "]".repeat(levels));
    let refused = [
        (format!(r#""_id":"large","pad":"{}""#, "x".repeat(16 << 20)), "16777"),
        (r#""_id":"invalid","price":-1"#.into(), "validation"),
        (r#""_id":"taken","sku":0"#.into(), "duplicate key"),
        (r#""_id":{"$a":1}"#.into(), "$"),
        (r#""_id":[1,2]"#.into(), "array"),
        (r#""_id":"nowhere","at":[500,500]"#.into(), "geo"),
        (format!(r#""_id":"deep",{}"#, deep(190)), "nesting"),
        (format!(r#""_id":"deeper",{}"#, deep(230)), "too deep"),
    ];
    let good = |n: usize| format!(r#"{{"_id":{n},"n":{n},"sku":{n}}}"#);
    let lines = refused.iter().enumerate().flat_map(|(n, (fields, _))| [good(n), format!("{{{fields}}}")]);
    write_lines(server.path("s.json"), lines.chain([good(refused.len())]));
    for (collection, options) in [("inserted", ""), ("upserted", "--output-key _id")] {
        server.command(doc! { "create": collection, "validator": { "price": { "$not": { "$lt": 0 } } } });
        let unique = doc! { "key": { "sku": 1 }, "name": "sku", "unique": true, "sparse": true };
        server.command(
            doc! { "createIndexes": collection, "indexes": [unique, { "key": { "at": "2dsphere" }, "name": "at" }] },
        );
        let job = format!("filter s.json -o {} {options} --max-document 32MiB", server.address(collection));
        run(server.home(), &format!("{job} --rejects rejects")).rows();
        assert_eq!(numbers(&server, collection), Vec::from_iter(0..=refused.len() as i32), "{collection}");
        let rejects = fs::read_to_string(server.path("rejects")).unwrap();
        let reject = |line| serde_json::from_str::<Value>(line).unwrap()["message"].as_str().unwrap().to_owned();
        let messages: Vec<String> = rejects.lines().map(reject).collect();
        assert_eq!(messages.len(), refused.len(), "{messages:#?}");
        for (_, saying) in &refused {
            assert!(messages.iter().any(|message| message.contains(saying)), "{saying} in {messages:#?}");
        }
    }
}

#[test]
#[ignore = "needs mongod"]
fn refusals_count_toward_the_status_but_rows_written_before_a_crash_are_none() {
    let server = Mongod::standalone();
    server.insert("out", [doc! { "_id": 1, "n": 1 }]);
    write_lines(server.path("s.json"), (0..3).map(|n| format!(r#"{{"_id":{n},"n":{n}}}"#)));
    let job = format!("filter s.json -o {}", server.address("out"));
    let ended = run(server.home(), &job);
    assert!(ended.status == 1 && ended.said.contains("--output-key"), "{ended:?}");
    assert_eq!(numbers(&server, "out"), [0, 1, 2]);
    run(server.home(), &format!("{job} --state same")).rows();
    server.update("out", 1, doc! { "$set": { "n": 7 } });
    assert_eq!(run(server.home(), &format!("{job} --state other")).status, 1);

    // What no row could get past is the run's failure.
    server.command(doc! { "create": "view", "viewOn": "out", "pipeline": [] });
    run(server.home(), &format!("filter s.json -o {}", server.address("view"))).assert_failed("view");
}
