//! Deletions that a followed collection has, and those that reach a collection.

use crate::mongod::Mongod;
use crate::program::{Live, run, wait_until, write_lines};
use bson::{Document, doc};

fn delete(server: &Mongod, collection: &str, id: i32) {
    server.collection(collection).delete_one(doc! { "_id": id }).run().unwrap();
}

#[test]
#[ignore = "needs mongod"]
fn a_deleted_document_leaves_a_copy_and_a_followed_table_whatever_their_key() {
    let server = Mongod::replica_set();
    server.command(doc! { "create": "imaged", "changeStreamPreAndPostImages": { "enabled": true } });
    for collection in ["plain", "imaged"] {
        server.insert(collection, (1..4).map(|id| doc! { "_id": id, "k": 10 * id }));
        let (from, copy) = (server.address(collection), format!("{collection}_copy"));
        let _copying =
            Live::start(server.home(), &format!("filter {from} --follow -o {} --output-key k", server.address(&copy)));
        let mut by_id =
            Live::start(server.home(), &format!("enrich - {from} --right-follow --on k --select right._id"));
        let rows = Live::start(server.home(), &format!("filter {from} --follow --select k"));
        assert_eq!((by_id.ask(20), rows.take(3).len()), (r#"{"_id":2}"#.into(), 3));
        wait_until("it is copied", || server.count(&copy) == 3);
        delete(&server, collection, 2);
        server.insert(collection, [doc! { "_id": 4, "k": 40 }]);
        wait_until("the copy follows", || server.contents(&copy) == [10, 30, 40].map(|k| doc! { "_id": k, "k": k }));
        wait_until("the table follows", || by_id.ask(20) == r#"{"_id":null}"#);
        assert_eq!(rows.take(1), [r#"{"k":40}"#]);
    }
}

#[test]
#[ignore = "needs mongod"]
fn changes_reach_a_collection_as_upserts_and_deletes() {
    let server = Mongod::standalone();
    let rows = [(1, 5), (2, 7), (3, 6), (1, 4), (2, -7), (4, 1)];
    write_lines(server.path("s.json"), rows.map(|(k, v)| format!(r#"{{"k":{k},"v":{v}}}"#)));
    let sink =
        |name, key| format!("CREATE STREAM {name} WITH (sink = '{}', output_key = '{key}') AS", server.address(name));
    let script = [
        "CREATE STREAM s WITH (source = 's.json');".into(),
        format!("{} SELECT k, SUM(v) AS v FROM s GROUP BY k HAVING SUM(v) > 1 EMIT CHANGES;", sink("totals", "k")),
        format!(
            "{} SELECT k, RANK() OVER (ORDER BY v DESC) AS place FROM totals EMIT CHANGES;",
            sink("places", "place")
        ),
    ];
    write_lines(server.path("job.sql"), script);
    run(server.home(), "run job.sql").rows();
    let keys = |name| Vec::from_iter(server.contents(name).iter().map(|row: &Document| row.get_i32("k").unwrap()));
    assert_eq!([keys("totals"), keys("places")], [[1, 3], [1, 3]]);

    let events = [r#"{"op":"d","before":{"k":3}}"#, r#"{"op":"c","after":{"k":8}}"#, r#"{"op":"d","before":{"k":3}}"#];
    write_lines(server.path("log.json"), events);
    run(
        server.home(),
        &format!("filter log.json --cdc debezium --latest-by k -o {} --output-key k", server.address("totals")),
    )
    .rows();
    assert_eq!(keys("totals"), [1, 8]);
}
