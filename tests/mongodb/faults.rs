//! Servers that restart, stay away or refuse. No row is lost or doubled, and no failure passes for a miss.

use crate::lookups::{BY_ID, names, stock};
use crate::mongod::Mongod;
use crate::program::{Live, keyed, run, wait_until, write_lines};
use bson::{Bson, doc};

/// So that the driver's own wait does not hide an absence from docjoin.
const HASTY: &str = "?serverSelectionTimeoutMS=2000";
const SHUTDOWN_IN_PROGRESS: i32 = 91;

fn await_warnings(live: &Live, count: usize) {
    wait_until("docjoin says that it waits", || live.said().matches("trying again").count() >= count);
}

fn stored_keys(server: &Mongod, collection: &str) -> Vec<i32> {
    let mut keys: Vec<i32> = server.contents(collection).iter().map(|row| row.get_i32("k").unwrap()).collect();
    keys.sort_unstable();
    keys
}

#[test]
#[ignore = "needs mongod"]
fn lookups_outlast_a_restart() {
    let mut server = Mongod::standalone();
    stock(&server, 6000);
    let job = format!("enrich - {}{HASTY} {BY_ID} --retry-for 5min", server.address("t"));
    let mut live = Live::start(server.home(), &job);
    live.send(&keyed(0..2000));
    assert!(live.take(2000) == names(0..2000));
    for (keys, stop) in [(2000..4000, Mongod::kill as fn(&mut Mongod)), (4000..6000, Mongod::shut_down)] {
        let warnings = live.said().matches("trying again").count();
        stop(&mut server);
        live.send(&keyed(keys.clone()));
        await_warnings(&live, warnings + 1);
        server.start_again();
        assert!(live.take(2000) == names(keys));
    }
    assert_eq!(live.end().rows(), [""; 0]);
}

#[test]
#[ignore = "needs mongod"]
fn a_loaded_collection_outlasts_a_restart() {
    let mut server = Mongod::standalone();
    stock(&server, 3);
    let job = format!("enrich - {}{HASTY} {BY_ID} --ignore-case --refresh 10ms --retry-for 5min", server.address("t"));
    let mut live = Live::start(server.home(), &job);
    assert_eq!([live.ask(1)], names([1])[..]);
    server.kill();
    // A run that begins now takes as long to fail as one attempt of the live one.
    for _ in 0..2 {
        run(server.home(), &job).assert_failed(&server.host());
    }
    server.start_again();
    server.insert("t", [doc! { "_id": 7, "name": "item 7" }]);
    wait_until("the new document is found", || [live.ask(7)] == names([7])[..]);
}

#[test]
#[ignore = "needs mongod"]
fn a_scan_goes_on_where_it_was() {
    let mut server = Mongod::standalone();
    // Three of the server's batches, with `_id`s of three types in their order.
    let id = |number: i32| match number {
        ..1000 => Bson::from(number),
        1000..3000 => format!("k{number}").into(),
        _ => doc! { "n": number }.into(),
    };
    let item = |number| doc! { "_id": id(number), "name": format!("item {number}"), "pad": "x".repeat(10_000) };
    server.command(doc! { "create": "collated", "collation": { "locale": "en", "strength": 1 } });
    server.command(doc! { "create": "clustered", "clusteredIndex": { "key": { "_id": 1 }, "unique": true } });
    server.command(doc! { "create": "view", "viewOn": "t", "pipeline": [] });
    let collections = ["t", "collated", "clustered", "view"];
    collections[..3].iter().for_each(|collection| server.insert(collection, (0..4000).rev().map(item)));
    let scan = |collection| {
        let job = format!(
            "filter {}{HASTY} --select name,pad --block-size 64KiB --retry-for 5min",
            server.address(collection)
        );
        let live = Live::start(server.home(), &job);
        (live.take(200), live)
    };
    let scans = collections.map(scan);
    server.kill();
    server.start_again();
    server.profile();
    for (collection, (mut rows, live)) in collections.into_iter().zip(scans) {
        rows.extend(live.end().rows());
        let rows = rows.iter().map(|row| format!("{}}}", row.split(',').next().unwrap()));
        let wanted = if collection == "view" { names((0..4000).rev()) } else { names(0..4000) };
        assert!(rows.eq(wanted), "{collection}");
        assert!(!server.lookups(collection).is_empty(), "{collection} had been read before the restart");
    }
}

#[test]
#[ignore = "needs mongod"]
fn writing_outlasts_a_restart() {
    let mut server = Mongod::standalone();
    let start = |collection, key| {
        Live::start(server.home(), &format!("filter -o {}{HASTY} {key} --retry-for 5min", server.address(collection)))
    };
    let mut writers = [start("inserted", ""), start("upserted", "--output-key k")];
    writers.iter_mut().for_each(|live| live.send(&keyed(0..4000)));
    wait_until("writing has begun", || server.count("inserted") > 0 && server.count("upserted") > 0);
    server.kill();
    for live in &mut writers {
        live.send(&keyed(4000..5000));
        await_warnings(live, 1);
    }
    server.start_again();
    for (live, collection) in writers.into_iter().zip(["inserted", "upserted"]) {
        live.end().rows();
        assert!(stored_keys(&server, collection).into_iter().eq(0..5000), "{collection}");
    }
}

#[test]
#[ignore = "needs mongod"]
fn rows_count_as_written_only_once_they_are_journalled() {
    for (server, most) in [(Mongod::standalone(), Bson::from(1)), (Mongod::replica_set(), "majority".into())] {
        write_lines(server.path("s.json"), keyed(0..3));
        server.profile();
        for (collection, query) in [("plain", ""), ("majority", "?w=majority"), ("timed", "?wtimeoutMS=60000")] {
            run(server.home(), &format!("filter s.json -o {}{query}", server.address(collection))).rows();
            let asked =
                doc! { "command.insert": collection, "command.writeConcern.w": &most, "command.writeConcern.j": true };
            assert_eq!(server.collection("system.profile").count_documents(asked).run().unwrap(), 1, "{collection}");
        }
    }
}

#[test]
#[ignore = "needs mongod"]
fn a_repeated_insert_doubles_nothing_and_hides_no_collision() {
    let server = Mongod::replica_set();
    let insert = |collection| run(server.home(), &format!("filter s.json -o {}", server.address(collection)));
    write_lines(server.path("s.json"), keyed(0..3000));
    server.command(doc! { "createIndexes": "unique", "indexes": [{ "key": { "k": 1 }, "name": "k", "unique": true }] });
    for collection in ["plain", "unique"] {
        // The rows are written, and the reply says that they may not be.
        let doubt = doc! { "writeConcernError": { "code": SHUTDOWN_IN_PROGRESS, "errmsg": "going down" } };
        let before = server.fail(doc! { "times": 1 }, &["insert"], doubt);
        insert(collection).rows();
        assert_eq!(server.stop_failing(), before + 1);
        assert!(stored_keys(&server, collection).into_iter().eq(0..3000), "{collection}");
    }
    server.insert("taken", [doc! { "_id": 1, "k": 0 }]);
    write_lines(server.path("s.json"), [r#"{"_id":1,"k":1}"#]);
    server.fail(doc! { "times": 1 }, &["insert"], doc! { "closeConnection": true });
    let ended = insert("taken");
    assert!(ended.status == 1 && ended.said.contains("duplicate key"), "{ended:?}");
}

#[test]
#[ignore = "needs mongod"]
fn a_repeated_insert_into_a_time_series_doubles_nothing() {
    let server = Mongod::replica_set();
    let row = |k: i32| format!(r#"{{"k":{k},"at":{{"$date":"2026-01-01T00:00:00Z"}},"tags":{{"b":{},"a":1}}}}"#, k % 3);
    write_lines(server.path("s.json"), (0..300).map(row));
    let doubt = doc! { "writeConcernError": { "code": SHUTDOWN_IN_PROGRESS, "errmsg": "going down" } };
    for (collection, how) in [("written", doubt), ("unwritten", doc! { "closeConnection": true })] {
        server.command(doc! { "create": collection, "timeseries": { "timeField": "at", "metaField": "tags" } });
        let before = server.fail(doc! { "times": 1 }, &["insert"], how);
        run(server.home(), &format!("filter s.json -o {}", server.address(collection))).rows();
        assert_eq!(server.stop_failing(), before + 1);
        assert!(stored_keys(&server, collection).into_iter().eq(0..300), "{collection}");
    }
}

#[test]
#[ignore = "needs mongod"]
fn a_stop_ends_a_run_whose_server_does_not_answer() {
    use docjoin::{Input, JobBuilder};
    for (role, command) in [("stream", "find"), ("table", "find"), ("output", "insert")] {
        let server = Mongod::standalone();
        stock(&server, 3);
        write_lines(server.path("s.json"), keyed([1]));
        let (file, table) = (Input::path(server.path("s.json")), Input::path(server.address("t")));
        let job = match role {
            "stream" => JobBuilder::filter(table).build(),
            "table" => JobBuilder::enrich(file, table).on("k=_id").build(),
            _ => JobBuilder::filter(file).output(server.address("out")).build(),
        };
        let before = server.fail("alwaysOn", &[command], doc! { "blockConnection": true, "blockTimeMS": 3_600_000 });
        let running = job.unwrap().rows().unwrap();
        server.admin(doc! { "waitForFailPoint": "failCommand", "timesEntered": before + 1, "maxTimeMS": 180_000 });
        let ending = std::thread::spawn(move || drop(running));
        wait_until("the run has ended", || ending.is_finished());
    }
}

#[test]
#[ignore = "needs mongod"]
fn a_server_that_stays_away_ends_the_run() {
    let mut server = Mongod::replica_set();
    stock(&server, 3);
    let table = server.address("t") + HASTY;
    let start = |job: String| Live::start(server.home(), &format!("{job} --retry-for 300ms"));
    let mut lookup = start(format!("enrich - {table} {BY_ID}"));
    assert_eq!([lookup.ask(1)], names([1])[..]);
    let follower = start(format!("filter {table} --follow --select name"));
    assert_eq!(follower.take(3), names(0..3));
    let mut writer = start(format!("filter -o {}{HASTY}", server.address("out")));
    writer.send(&keyed([1]));
    wait_until("a row is stored", || server.count("out") == 1);
    server.kill();
    lookup.send(&keyed([2]));
    writer.send(&keyed([2]));
    for ended in [lookup, follower, writer].map(Live::end) {
        ended.assert_failed(&server.host());
        ended.assert_failed("--retry-for");
        assert_eq!(ended.rows, [""; 0]);
    }
}

#[test]
#[ignore = "needs mongod"]
fn a_failed_lookup_is_never_a_miss() {
    let server = Mongod::standalone();
    // More than one of the server's batches, so that a cursor can fail half way.
    server.insert("t", (0..9000).map(|id| doc! { "k": 1, "name": format!("item {id}") }));
    let start = |patience| {
        // A server that only pretends to shut down is looked at again at the next heartbeat.
        let table = server.address("t") + "?heartbeatFrequencyMS=500";
        let job = format!("enrich - {table} --on k --select right.name --retry-for {patience}");
        let mut live = Live::start(server.home(), &job);
        live.ask(0);
        live
    };
    let passing =
        [doc! { "closeConnection": true }, doc! { "errorCode": SHUTDOWN_IN_PROGRESS }, doc! { "errorCode": 43 }];
    for command in ["find", "getMore"] {
        for how in &passing {
            let mut live = start("5min");
            let before = server.fail(doc! { "times": 3 }, &[command], how.clone());
            live.send(&keyed([1]));
            assert!(live.end().rows() == names(0..9000), "{command} {how}");
            assert_eq!(server.stop_failing(), before + 3);
        }
        for code in [SHUTDOWN_IN_PROGRESS, 8, 13, 50] {
            let mut live = start("200ms");
            server.fail("alwaysOn", &[command], doc! { "errorCode": code });
            live.send(&keyed([1]));
            let ended = live.end();
            ended.assert_failed(&server.host());
            assert_eq!(ended.rows, [""; 0], "{command} {code}");
            server.stop_failing();
        }
    }
}
