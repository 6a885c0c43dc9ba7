//! What a followed collection gives for each change, and how it keeps its place.

use crate::mongod::Mongod;
use crate::program::{Live, run, wait_until};
use bson::{Document, doc};

fn set(server: &Mongod, collection: &str, id: i32, fields: Document) {
    server.update(collection, id, doc! { "$set": fields });
}

/// Has `changes` made while the job is stopped, so that all have been made before it reads the first.
fn follow_late(server: &Mongod, collection: &str, select: &str, changes: impl FnOnce()) -> Live {
    server.insert(collection, [doc! { "_id": 1, "k": "key", "a": 0, "b": 0 }]);
    let job = format!("filter {} --follow --select {select} --state {collection}.state", server.address(collection));
    let first = Live::start(server.home(), &job);
    first.take(1);
    first.stop();
    changes();
    Live::start(server.home(), &job)
}

fn row(k: &str, a: &str, b: &str) -> String {
    format!(r#"{{"k":{k},"a":{a},"b":{b}}}"#)
}

/// Returns the rows of a transaction's two updates.
pub fn assert_own_values(server: &Mongod, collection: &str) -> Vec<String> {
    let live = follow_late(server, collection, "k,a,b", || {
        [doc! { "a": 1 }, doc! { "a": 2 }, doc! { "b": 3 }]
            .into_iter()
            .for_each(|fields| set(server, collection, 1, fields));
        let mut session = server.client.start_session().run().unwrap();
        session.start_transaction().run().unwrap();
        for fields in [doc! { "a": 4 }, doc! { "b": 5 }] {
            let update = doc! { "$set": fields };
            server.collection(collection).update_one(doc! { "_id": 1 }, update).session(&mut session).run().unwrap();
        }
        session.commit_transaction().run().unwrap();
        server.collection(collection).delete_one(doc! { "_id": 1 }).run().unwrap();
    });
    let key = r#""key""#;
    assert_eq!(live.take(3), [row(key, "1", "0"), row(key, "2", "0"), row(key, "2", "3")]);
    let rows = live.take(2);
    assert!(
        [row(key, "4", "3"), row(key, "4", "null")].contains(&rows[0]) && rows[1] == row(key, "4", "5"),
        "{rows:?}"
    );
    rows
}

/// That of the newest in a state's folder.
fn checkpoint_number(state: &std::path::Path) -> u64 {
    let names = std::fs::read_dir(state).unwrap().flatten().filter_map(|file| file.file_name().into_string().ok());
    names.filter_map(|name| name.strip_prefix("checkpoint-")?.parse().ok()).max().unwrap_or(0)
}

fn keep_post_images(server: &Mongod, collection: &str) {
    server.command(doc! { "create": collection, "changeStreamPreAndPostImages": { "enabled": true } });
}

#[test]
#[ignore = "needs mongod"]
fn each_update_gives_the_document_that_it_left() {
    let server = Mongod::replica_set();
    keep_post_images(&server, "kept");
    assert_eq!(assert_own_values(&server, "kept")[0], row(r#""key""#, "4", "3"));
    assert_eq!(assert_own_values(&server, "plain")[0], row(r#""key""#, "4", "null"));
}

#[test]
#[ignore = "needs mongod"]
fn an_update_older_than_the_servers_history_has_no_later_value() {
    let server = Mongod::replica_set_with("rs0", &["--setParameter", "minSnapshotHistoryWindowInSeconds=0"]);
    let live = follow_late(&server, "t", "k,a,b", || {
        [doc! { "a": 1 }, doc! { "a": 2 }, doc! { "b": 3 }].into_iter().for_each(|fields| set(&server, "t", 1, fields));
        server.insert("t", [doc! { "_id": 2, "k": "gone" }]);
        set(&server, "t", 2, doc! { "a": 4 });
        let deleted = server.command(doc! { "delete": "t", "deletes": [{ "q": { "_id": 2 }, "limit": 1 }] });
        let concern = doc! { "level": "snapshot", "atClusterTime": deleted.get("operationTime") };
        wait_until("the server has forgotten", || {
            server.insert("other", [doc! {}]);
            server.database().run_command(doc! { "find": "t", "readConcern": &concern }).run().is_err()
        });
        // Keeps the present readable while docjoin asks for it.
        server.admin(doc! { "setParameter": 1, "minSnapshotHistoryWindowInSeconds": 300 });
    });
    let key = r#""key""#;
    assert_eq!(live.take(3), [row(key, "1", "null"), row(key, "2", "null"), row(key, "2", "3")]);
    assert_eq!(live.take(2), [row(r#""gone""#, "null", "null"), row("null", "4", "null")]);
    wait_until("it advises post-images", || live.said().contains("changeStreamPreAndPostImages"));
}

#[test]
#[ignore = "needs mongod"]
fn a_change_to_a_document_of_the_greatest_size_is_read() {
    let server = Mongod::replica_set();
    keep_post_images(&server, "kept");
    for collection in ["kept", "plain"] {
        let pad_bytes = (16 << 20) - 100;
        let live = follow_late(&server, collection, "a,length(pad)", || {
            set(&server, collection, 1, doc! { "a": 1, "pad": "x".repeat(pad_bytes) });
            // Each of the fields is described by its whole path, which takes 20 MB.
            let (long, fields) = ("n".repeat(4000), |n: i32| (0..5000).map(move |k| (format!("field{k}"), n.into())));
            let holder = doc! { "pad": "x".repeat(200_000) }.into_iter().chain(fields(0)).collect::<Document>();
            set(&server, collection, 1, doc! { "a": 2, "pad": "", &long: holder });
            let merged = doc! { "$mergeObjects": [format!("${long}"), fields(1).collect::<Document>()] };
            server
                .collection(collection)
                .update_one(doc! {}, vec![doc! { "$set": { "a": 3, long: merged } }])
                .run()
                .unwrap();
        });
        let row = |(a, bytes)| format!(r#"{{"a":{a},"length(pad)":{bytes}}}"#);
        assert_eq!(live.take(3), [(1, pad_bytes), (2, 0), (3, 0)].map(row), "{collection}");
    }
}

#[test]
#[ignore = "needs mongod"]
fn a_quiet_collection_keeps_its_place_while_the_oplog_turns_over() {
    let options = ["--oplogSize", "1", "--syncdelay", "1", "--setParameter", "minSnapshotHistoryWindowInSeconds=0"];
    let server = Mongod::replica_set_with("rs0", &options);
    let oplog = server.client.database("local").collection::<Document>("oplog.rs");
    let turn_over = || {
        let now = server.admin(doc! { "hello": 1 }).get_timestamp("operationTime").unwrap();
        wait_until("the oplog has turned over", || {
            server.insert("busy", [doc! { "pad": "x".repeat(40_000) }]);
            oplog.find_one(doc! {}).run().is_ok_and(|first| first.unwrap().get_timestamp("ts").unwrap() > now)
        });
    };
    server.insert("t", [doc! { "_id": 1 }]);
    let job = format!("filter {} --follow --state state --checkpoint-every 0s", server.address("t"));
    let live = Live::start(server.home(), &job);
    live.take(1);
    turn_over();
    let enough = checkpoint_number(&server.path("state")) + 3;
    wait_until("checkpoints are taken", || {
        server.insert("busy", [doc! {}]);
        checkpoint_number(&server.path("state")) >= enough
    });
    drop(live);
    server.insert("t", [doc! { "_id": 2 }]);
    let live = Live::start(server.home(), &job);
    assert_eq!(live.take(1), [r#"{"_id":2}"#]);
    drop(live);
    turn_over();
    run(server.home(), &job).assert_failed("no longer reaches back");
}
