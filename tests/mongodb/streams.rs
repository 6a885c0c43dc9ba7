//! Collections as input and output.

use crate::kills;
use crate::lookups::{names, stock};
use crate::mongod::Mongod;
use crate::program::{Live, keyed, run, wait_until, write_lines};
use crate::stopped::StoppedJob;
use bson::{Document, doc};

#[test]
#[ignore = "needs mongod"]
fn a_collection_is_an_input_of_every_command() {
    let server = Mongod::standalone();
    stock(&server, 3000);
    write_lines(server.path("s.json"), keyed([7, 2999, 3000]));
    let (table, rows) = (server.address("t"), |job: String| run(server.home(), &job).rows());
    assert!(rows(format!("filter {table}")) == rows(format!("filter {}", server.dump("t"))));
    assert_eq!(rows(format!("filter {table} --keep _id<2 --select name")), names(0..2));
    assert_eq!(rows(format!("join s.json {table} --on k=_id --select right.name")), names([7, 2999]));
    assert_eq!(rows(format!("enrich {table} s.json --on _id=k --type inner --select left.name")), names([7, 2999]));
    assert!(rows(format!("join {table} {table} --on _id --select right.name")) == names(0..3000));
    run(server.home(), &format!("filter {table} --follow")).assert_failed("a replica set");
    run(server.home(), &format!("filter {table} -o {table}")).assert_failed("both an input and the output");
}

#[test]
#[ignore = "needs mongod"]
fn following_gives_the_documents_and_then_inserts_and_updates_across_a_restart() {
    let mut server = Mongod::replica_set();
    stock(&server, 3);
    let job = format!("filter {} --follow --select name --retry-for 5min", server.address("t"));
    let live = Live::start(server.home(), &job);
    let add = |server: &Mongod, ids: std::ops::Range<i32>| {
        server.insert("t", ids.map(|id| doc! { "_id": id, "name": format!("item {id}") }))
    };
    assert_eq!(live.take(3), names(0..3));
    add(&server, 3..5);
    assert_eq!(live.take(2), names(3..5));
    server.collection("t").delete_one(doc! { "_id": 0 }).run().unwrap();
    server.collection("t").update_one(doc! { "_id": 1 }, doc! { "$set": { "name": "item -1" } }).run().unwrap();
    assert_eq!(live.take(1), names([-1]));

    add(&server, 5..500);
    server.kill();
    server.start_again();
    add(&server, 500..600);
    assert_eq!(live.take(595), names(5..600));

    server.collection("t").drop().run().unwrap();
    let ended = live.end();
    ended.assert_failed("dropped or renamed");
    assert_eq!(ended.rows, [""; 0]);
}

#[test]
#[ignore = "needs mongod"]
fn a_followed_collection_goes_on_from_its_checkpoint_after_each_kill() {
    let server = Mongod::replica_set();
    stock(&server, 20_000);
    let job =
        format!("filter {} --follow --select name --state state --checkpoint-every 0s -o rows", server.address("t"));
    let rows = || {
        std::fs::read_to_string(server.path("rows")).unwrap_or_default().lines().map(String::from).collect::<Vec<_>>()
    };
    for enough in [1, 7000, 20_000] {
        let _killed = Live::start(server.home(), &job);
        wait_until("rows come", || rows().len() >= enough);
    }
    for id in 20_000..20_003 {
        let _killed = Live::start(server.home(), &job);
        wait_until("the scan is over", || rows().len() >= id as usize);
        server.insert("t", [doc! { "_id": id, "name": format!("item {id}") }]);
        wait_until("the insert comes", || rows().last() == names([id]).last());
    }
    assert!(rows() == names(0..20_003));
}

#[test]
#[ignore = "needs mongod"]
fn a_collection_gets_each_document_of_another_whatever_is_killed() {
    let server = Mongod::replica_set();
    server.insert("scans", scans(0..2000));
    let job = format!(
        "filter {} --follow --state state -o {} --output-key _id",
        server.address("scans"),
        server.address("copy")
    );
    let (start, mut count) = (|| Live::start(server.home(), &format!("{job} {}", kills::flags())), 2000);
    for _ in 0..kills::times(4) {
        let (least, live) = (server.count("copy") + fastrand::u64(..2), start());
        server.insert("scans", scans(count..count + 50));
        count += 50;
        wait_until("rows come", || server.count("copy") >= least);
        kills::wait_a_moment(20);
        assert!(kills::count(live.kill()));
    }
    let _live = start();
    wait_until("all rows come", || server.count("copy") >= count as u64);
    assert_eq!(server.contents("copy"), server.contents("scans"));
}

fn scans(ids: std::ops::Range<i32>) -> impl Iterator<Item = Document> {
    ids.map(|id| doc! { "_id": id, "k": id % 3 })
}

#[test]
#[ignore = "needs mongod"]
fn a_scan_of_format_1_resumes() {
    let server = Mongod::standalone();
    let job = StoppedJob::new("state-v1-servers/mongodb-scan", &server.host());
    server.insert("scans", scans(0..12));
    assert_eq!(job.resume(), job.expected());
}

/// A replica set gives all its changes for a token from before it began.
#[test]
#[ignore = "needs mongod"]
fn a_change_stream_of_format_1_resumes() {
    let server = Mongod::replica_set();
    let job = StoppedJob::new("state-v1-servers/mongodb-changes", &server.host());
    server.insert("scans", scans(6..12));
    // So that a new scan cannot stand in for the changes.
    server.collection("scans").delete_one(doc! { "_id": 7 }).run().unwrap();
    assert_eq!(job.resume(), job.expected());
}

/// Format 2 knows a collection by its UUID, which only a replicated command can choose.
fn create_scans(server: &Mongod) {
    let uuid = bson::Uuid::parse_str("07070707-0707-4707-8707-070707070707").unwrap();
    server.admin(doc! { "applyOps": [{ "op": "c", "ns": "shop.$cmd", "ui": uuid, "o": { "create": "scans" } }] });
}

#[test]
#[ignore = "needs mongod"]
fn a_scan_and_a_change_stream_of_format_2_resume() {
    let server = Mongod::replica_set();
    create_scans(&server);
    server.insert("scans", scans(0..12));
    let job = StoppedJob::new("state-v2-servers/mongodb-scan", &server.host());
    assert_eq!(job.resume(), job.expected());

    let server = Mongod::replica_set();
    create_scans(&server);
    server.insert("scans", scans(6..12));
    server.collection("scans").delete_one(doc! { "_id": 7 }).run().unwrap();
    let job = StoppedJob::new("state-v2-servers/mongodb-changes", &server.host());
    assert_eq!(job.resume(), job.expected());
}

#[test]
#[ignore = "needs mongod"]
fn a_script_reads_looks_up_in_and_writes_collections() {
    let server = Mongod::standalone();
    stock(&server, 50);
    let (table, pairs) = (server.address("t"), server.address("pairs"));
    let script = [
        format!("CREATE STREAM s WITH (source = '{table}'); CREATE TABLE t WITH (source = '{table}');"),
        format!("CREATE STREAM p WITH (sink = '{pairs}', output_key = 'n') AS"),
        "SELECT s._id AS n, t.name FROM s JOIN t ON s._id * 20 = t._id;".into(),
    ];
    write_lines(server.path("job.sql"), script);
    run(server.home(), "run job.sql").rows();
    assert_eq!(run(server.home(), &format!("filter {pairs} --select name")).rows(), names([0, 20, 40]));
}

#[test]
#[ignore = "needs mongod"]
fn rows_are_inserted_with_their_types() {
    let server = Mongod::standalone();
    let typed = |id: i32| {
        let (at, price) = (bson::DateTime::from_millis(id.into()), "1.50".parse::<bson::Decimal128>().unwrap());
        doc! { "_id": id, "at": at, "price": price, "count": 5_i64, "tags": ["a", { "b": null }], "pad": "x".repeat(100) }
    };
    server.insert("t", (0..5000).map(typed));
    let copy = format!("filter {} -o {}", server.address("t"), server.address("copy"));
    assert_eq!(run(server.home(), &copy).rows(), [""; 0]);
    assert!(server.contents("copy") == server.contents("t"));

    write_lines(server.path("s.json"), keyed([1, 1, 2]));
    run(server.home(), &format!("filter s.json -o {}", server.address("new"))).rows();
    let keys: Vec<i32> = server.contents("new").iter().map(|row| row.get_i32("k").unwrap()).collect();
    assert_eq!(keys, [1, 1, 2]);
}

#[test]
#[ignore = "needs mongod"]
fn rows_are_upserted_by_key() {
    let server = Mongod::standalone();
    server.insert("out", [doc! { "_id": 1, "old": true }, doc! { "_id": 9, "old": true }]);
    let upsert = |lines: &[&str]| {
        write_lines(server.path("s.json"), lines);
        run(server.home(), &format!("filter s.json -o {} --output-key k", server.address("out")))
    };
    let wanted: [Document; 3] =
        [doc! { "_id": 1, "k": 1, "v": "b" }, doc! { "_id": 2, "k": 2 }, doc! { "_id": 9, "old": true }];
    for _ in 0..2 {
        upsert(&[r#"{"k":1,"v":"a"}"#, r#"{"_id":5,"k":2}"#, r#"{"k":1,"v":"b"}"#]).rows();
        assert_eq!(server.contents("out"), wanted);
    }
    for refused in [r#"{"v":"no key"}"#, r#"{"k":{"$gt":0}}"#, r#"{"$set":{"old":false},"k":9}"#] {
        assert_eq!(upsert(&[refused]).status, 1, "{refused}");
    }
    assert_eq!(server.contents("out"), wanted);

    let mut live = Live::start(server.home(), &format!("filter -o {} --output-key k", server.address("live")));
    live.send(&keyed([1]));
    wait_until("a quiet stream's row is stored", || server.count("live") == 1);
}
