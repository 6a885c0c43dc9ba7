//! `--delete` and `--cdc`. Those of servers are in `tests/brokers` and `tests/mongodb`.

use crate::harness::Folder;

const ORDERS: &str = "sku,t\n1,15\n1,25\n1,35\n";
const PRICES: &str = r#"{"sku":1,"t":10,"price":4}
{"sku":1,"t":20,"gone":true}
{"sku":1,"t":30,"price":6}
"#;
const EVENTS: &str = r#"{"op":"r","before":null,"after":{"id":1,"name":"kettle"},"ts_ms":1778932800000}
{"op":"c","after":"{\"id\":2,\"name\":\"teapot\"}","ts_ms":1778932801000}
{"schema":{},"payload":{"op":"u","before":null,"after":{"id":1,"name":"steel kettle"},"ts_ms":1778932802000}}
{"op":"c","after":{"id":3,"name":"mug"},"ts_ms":1778932802500}
{"op":"d","before":{"id":3},"after":null,"source":{"ts_ms":1778932803000},"ts_ms":1778932809000}
null
"#;

#[test]
fn nothing_that_judges_a_version_hides_its_deletion() {
    let schema = r#"{"required":["price"]}"#;
    let folder = Folder::with(&[("orders.csv", ORDERS), ("prices.json", PRICES), ("schema.json", schema)]);
    let judges = [
        "",
        "--right-require price",
        "--right-keep 'price > 0'",
        "--right-schema schema.json",
        "--where 'right.price > 0'",
        "--right-dedup-key sku --right-dedup-window 15s",
    ];
    for (command, judge) in ["join", "enrich"].into_iter().flat_map(|command| judges.map(|judge| (command, judge))) {
        let job =
            "orders.csv prices.json --on sku --time t --within 0s --right-latest-by sku --delete gone --type left";
        let run = folder.run(&format!("docjoin {command} {job} {judge} --select left.t,right.price --to csv | sort"));
        run.gives(0, "15,4 25, 35,6 t,price").says_nothing();
    }
    let script = "CREATE STREAM o WITH (source = 'orders.csv', time = 't');
        CREATE STREAM p WITH (source = 'prices.json', time = 't', latest_by = 'sku', delete = 'gone', require = 'price');
        SELECT o.t, p.price FROM o JOIN (SELECT * FROM p WHERE price > 0) p WITHIN 0 SECONDS ON o.sku = p.sku";
    folder.run(&format!("docjoin run --to csv -e \"{script}\"")).gives(0, "t,price 15,4 35,6");
}

#[test]
fn a_deletion_withdraws_a_version_that_has_not_begun() {
    let alerts = "{\"id\":1,\"t\":10,\"from\":30}\n{\"id\":1,\"t\":20,\"from\":\"never\",\"gone\":true}\n";
    let folder = Folder::with(&[("orders.csv", ORDERS), ("alerts.json", alerts)]);
    let job = "join orders.csv alerts.json --time t --within 0s --right-from from --right-latest-by id --delete gone";
    folder.run(&format!("docjoin {job} --type anti --select left.t --to csv")).gives(0, "t 15 25 35");
}

#[test]
fn a_table_lacks_the_keys_that_were_deleted_last() {
    let table = "id,name,gone\n1,a,\n2,b,\n1,,true\n3,,true\n2,,true\n2,c,\n";
    let folder = Folder::with(&[("s.csv", "id\n1\n2\n3\n"), ("t.csv", table)]);
    for memory in ["", "--memory 1B --index-dir indexes"] {
        let job = format!("enrich s.csv t.csv --on id --right-latest-by id --right-delete gone --type full {memory}");
        folder.run(&format!("docjoin {job} --select left.id,right.name --to csv")).gives(0, "id,name 1, 2,c 3,");
    }
    let script = "CREATE TABLE t WITH (source = 't.csv', latest_by = 'id', delete = 'gone'); SELECT id, name FROM t";
    folder.run(&format!("docjoin run --to csv -e \"{script}\"")).gives(0, "id,name 2,c");
}

#[test]
fn change_events_are_read_as_their_rows() {
    let folder = Folder::with(&[("log.json", EVENTS), ("s.csv", "id,t\n1,1778932801\n3,1778932802.7\n3,1778932804\n")]);
    let rows =
        r#"{"id":1,"name":"kettle"} {"id":2,"name":"teapot"} {"id":1,"name":"steel kettle"} {"id":3,"name":"mug"}"#;
    folder.run("docjoin filter log.json --cdc debezium").gives(0, rows).says_nothing();
    let (job, select) =
        ("s.csv log.json --on id --right-cdc debezium --right-latest-by id", "--select left.id,right.name --to csv");
    folder.run(&format!("docjoin enrich {job} {select}")).gives(0, "id,name 1,steel kettle 3, 3,");
    let timed = "--left-time t --right-time '(coalesce($parent.source.ts_ms, $parent.ts_ms))' --within 0s";
    folder.run(&format!("docjoin enrich {job} {timed} {select}")).gives(0, "id,name 1,kettle 3,mug 3,");
}

#[test]
fn what_is_no_sound_event_or_deletion_is_rejected_by_name() {
    let folder = Folder::with(&[("s.csv", "id\n1\n")]);
    let enrich = |line: &str, flags: &str| {
        folder.run(&format!("echo '{line}' > t.json; docjoin enrich s.csv t.json --on id --type inner {flags}"))
    };
    let cdc = "--right-cdc debezium --right-latest-by id";
    enrich(r#"{"id":1}"#, cdc).says("no event for --cdc debezium");
    enrich(r#"{"op":"t"}"#, cdc).says("truncated");
    enrich(r#"{"op":"d","before":null}"#, cdc).says("no row in before");
    enrich(r#"{"op":"d","before":{"no":1}}"#, cdc).says("a deletion lacks the key");
    enrich("", "--right-cdc debezium").gives(2, "").says("--right-latest-by PATH");
    enrich("", "--right-delete gone").gives(2, "").says("--right-latest-by PATH");
}

#[test]
fn the_paths_of_a_file_of_deletions_alone_are_found() {
    let folder = Folder::with(&[("s.csv", "id\n1\n"), ("t.csv", "id,gone\n1,true\n")]);
    let job = "docjoin enrich s.csv t.csv --on id --right-latest-by id --right-delete gone --type anti --to csv";
    assert!(!folder.run(job).gives(0, "id 1").stderr.contains("never resolved"));
}
