//! A live job sees its collection change.

use crate::lookups::{BY_ID, MISS, names, stock};
use crate::mongod::Mongod;
use crate::program::{Live, wait_until};
use bson::{Document, doc};

fn await_name(live: &mut Live, key: i32, name: Option<&str>) {
    let row = name.map_or(MISS.into(), |name| format!(r#"{{"name":"{name}"}}"#));
    wait_until(&format!("{key} finds {row}"), || live.ask(key) == row);
}

fn set(server: &Mongod, id: i32, fields: Document) {
    server.update("t", id, doc! { "$set": fields });
}

#[test]
#[ignore = "needs mongod"]
fn a_change_stream_keeps_the_cache_fresh() {
    let mut server = Mongod::replica_set();
    server.insert("t", (0..5).map(|id| doc! { "_id": id, "k": id, "name": format!("item {id}") }));
    let job = format!(
        "enrich - {}?replicaSet=rs0 --on k --select right.name --refresh 1d --retry-for 5min",
        server.address("t")
    );
    let mut live = Live::start(server.home(), &job);
    assert_eq!((0..5).map(|key| live.ask(key)).collect::<Vec<_>>(), names(0..5));
    assert_eq!([live.ask(7), live.ask(8)], [MISS; 2]);

    set(&server, 0, doc! { "name": "renamed" });
    await_name(&mut live, 0, Some("renamed"));
    server.insert("t", [doc! { "k": ["7.0"], "name": "new" }]);
    await_name(&mut live, 7, Some("new"));
    server.collection("t").delete_one(doc! { "_id": 1 }).run().unwrap();
    await_name(&mut live, 1, None);
    set(&server, 2, doc! { "k": 8 });
    await_name(&mut live, 2, None);
    await_name(&mut live, 8, Some("item 2"));
    server.profile();
    assert_eq!([live.ask(3)], names([3])[..]);
    assert_eq!(server.lookups("t"), [], "what has not changed stays cached");

    server.shut_down();
    server.start_again();
    set(&server, 3, doc! { "name": "after a restart" });
    await_name(&mut live, 3, Some("after a restart"));

    server.insert("next", [doc! { "k": 4, "name": "swapped in" }]);
    server.admin(doc! { "renameCollection": "shop.next", "to": "shop.t", "dropTarget": true });
    await_name(&mut live, 4, Some("swapped in"));
    server.collection("t").update_one(doc! {}, doc! { "$set": { "name": "still watched" } }).run().unwrap();
    await_name(&mut live, 4, Some("still watched"));
    assert_eq!(live.end().rows(), [""; 0]);
}

#[test]
#[ignore = "needs mongod"]
fn a_name_that_is_spelt_anew_while_the_job_runs_is_found() {
    for (server, refresh) in [(Mongod::replica_set(), "1d"), (Mongod::standalone(), "100ms")] {
        server.insert("t", [doc! { "k": 1, "name": "plain" }]);
        let job = format!("enrich - {} --on k --select right.name --refresh {refresh}", server.address("t"));
        let mut live = Live::start(server.home(), &job);
        assert_eq!(live.ask(2), MISS);
        server.insert("t", [doc! { "c:k": 2, "@name": "marked" }]);
        await_name(&mut live, 2, Some("marked"));
    }
}

#[test]
#[ignore = "needs mongod"]
fn a_key_within_the_id_stays_fresh() {
    let server = Mongod::replica_set();
    server.insert("t", [doc! { "_id": { "k": 1, "part": 2 }, "name": "old" }]);
    let job = format!("enrich - {} --on k=_id.k --select right.name --refresh 1d", server.address("t"));
    let mut live = Live::start(server.home(), &job);
    await_name(&mut live, 1, Some("old"));
    server.collection("t").delete_many(doc! {}).run().unwrap();
    await_name(&mut live, 1, None);
}

#[test]
#[ignore = "needs mongod"]
fn refresh_serves_a_standalone_server() {
    for (server, loads) in ["", "--ignore-case"].map(|loads| (Mongod::standalone(), loads)) {
        stock(&server, 3);
        let mut live =
            Live::start(server.home(), &format!("enrich - {} {BY_ID} --refresh 200ms {loads}", server.address("t")));
        assert_eq!([live.ask(1), live.ask(7)], [&names([1])[0], MISS]);
        set(&server, 1, doc! { "name": "renamed" });
        server.insert("t", [doc! { "_id": 7, "name": "new" }]);
        await_name(&mut live, 1, Some("renamed"));
        await_name(&mut live, 7, Some("new"));
        assert_eq!(live.end().rows(), [""; 0]);
    }
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs mongod"]
fn the_library_follows_looks_up_and_writes_and_leaves_no_thread_of_its_own() {
    use docjoin::{Input, JobBuilder};
    let server = Mongod::replica_set();
    server.insert("t", [doc! { "_id": 1, "name": "kettle" }]);
    server.insert("s", [doc! { "k": 1 }]);
    let address = |collection| format!("{}?replicaSet=rs0", server.address(collection));
    let job = JobBuilder::enrich(Input::path(address("s")).follow(), Input::path(address("t"))).on("k=_id");
    let running = job.select("right.name").output(address("out")).build().unwrap().rows().unwrap();
    wait_until("the row is written", || server.count("out") == 1);
    assert_eq!(server.contents("out")[0].get_str("name").unwrap(), "kettle");

    let name = |task: std::fs::DirEntry| std::fs::read_to_string(task.path().join("comm")).ok();
    let names = || std::fs::read_dir("/proc/self/task").unwrap().flatten().filter_map(name);
    let own_threads = || names().filter(|name| name == "read\n").count();
    assert!(own_threads() >= 1);
    drop(running);
    wait_until("its threads have gone", || own_threads() == 0);
}
