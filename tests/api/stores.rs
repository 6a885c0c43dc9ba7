//! What once only the program could do: files, sinks, checkpoints, clusters, warehouses and the dashboard.

use crate::{next, text, written};
use docjoin::{ErrorKind, Input, JobBuilder, Setting};
use serde_json::{Value, json};
use std::fs::{read_to_string, write};
use std::io::sink;

#[test]
fn rows_rejects_duplicates_and_counts_go_to_files() {
    let folder = tempfile::tempdir().unwrap();
    let [rows, rejects, duplicates, stats] = ["rows.csv", "r", "d", "s"].map(|name| folder.path().join(name));
    let job = || JobBuilder::filter(text("a.ndjson", "{\"k\":1}\n{\"k\":1}\n{\"k\":}\n").dedup_key("k")).output(&rows);
    assert_eq!(written(job().rejects(&rejects).duplicates(&duplicates).stats(&stats).build()), "");
    assert_eq!(read_to_string(&rows).unwrap(), "k\r\n1\r\n");
    let value = |file| serde_json::from_str::<Value>(&read_to_string(file).unwrap()).unwrap();
    assert_eq!([&value(&rejects)["line"], &value(&duplicates)["line"], &value(&stats)["rows"]], [3, 2, 1]);

    let error = job().output(&rejects).rejects(&rejects).build().unwrap().run(sink()).unwrap_err();
    assert_eq!(
        error.kind(),
        &ErrorKind::ConflictingSettings { settings: [Setting::Output, Setting::Rejects], input: None }
    );
    assert_eq!(value(&rejects)["line"], 3);
}

#[test]
fn a_script_has_sinks_beside_its_rows_and_can_be_explained() {
    let folder = tempfile::tempdir().unwrap();
    let script = "CREATE STREAM unused WITH (source = 'job.sql');
        CREATE STREAM odd WITH (sink = 'odd.csv') AS SELECT n FROM numbers WHERE n % 2 = 1;
        CREATE STREAM even WITH (sink = 'even.ndjson') AS SELECT n FROM numbers WHERE n % 2 = 0;
        SELECT SUM(n) AS total FROM numbers";
    write(folder.path().join("job.sql"), script).unwrap();
    let job = JobBuilder::sql_file(folder.path().join("job.sql"))
        .source("numbers", text("n.json", r#"{"n":1} {"n":2} {"n":3}"#));
    let job = job.build().unwrap();
    assert!(job.notes()[0].ends_with("nothing uses unused"));
    assert!(job.explain().unwrap().contains("odd.csv"));
    assert!(!folder.path().join("odd.csv").exists());
    assert_eq!(
        job.rows().unwrap().deserialize::<Value>().map(Result::unwrap).collect::<Vec<_>>(),
        [json!({"total": 6})]
    );
    let sinks = ["odd.csv", "even.ndjson"].map(|name| read_to_string(folder.path().join(name)).unwrap());
    assert_eq!(sinks, ["n\r\n1\r\n3\r\n", "{\"n\":2}\n"]);
}

#[test]
fn a_stopped_join_goes_on_from_its_checkpoint() {
    let folder = tempfile::tempdir().unwrap();
    let join = |key, left, right| {
        JobBuilder::join(left, right).on(key).select("left.item, right.sum").state(folder.path()).build()
    };
    let start = |key| {
        let ((orders, left), (payments, right)) = (Input::channel("orders"), Input::channel("payments"));
        (orders, payments, join(key, left, right).unwrap().rows().unwrap())
    };
    let (orders, payments, mut rows) = start("id");
    orders.send_bytes("{\"id\":1,\"item\":\"pan\"}\n{\"id\":2,\"item\":\"pot\"}\n").unwrap();
    payments.send(&json!({"id": 2, "sum": 20})).unwrap();
    assert_eq!(next(&mut rows), r#"{"item":"pot","sum":20}"#);
    rows.handle().stop();
    assert_eq!(rows.next().unwrap().unwrap_err().kind(), &ErrorKind::Interrupted);

    let (_orders, _payments, mut other_job) = start("item");
    assert_eq!(other_job.next().unwrap().unwrap_err().kind(), &ErrorKind::State);

    let (orders, payments, mut rows) = start("id");
    payments.send(&json!({"id": 1, "sum": 10})).unwrap();
    assert_eq!(next(&mut rows), r#"{"item":"pan","sum":10}"#);
    rows.handle().stop();
    assert_eq!(rows.next().unwrap().unwrap_err().kind(), &ErrorKind::Interrupted);
    assert_eq!((rows.handle().stats().inputs[0].read, rows.handle().stats().rows), (2, 2));
    drop((orders, payments));

    // How the caller takes the rows is no part of the job.
    let job = join("id", text("orders", ""), text("payments", r#"{"id":1,"sum":5}"#));
    assert_eq!(written(job), r#"{"item":"pan","sum":5}"#);
}

#[test]
fn a_checkpoint_never_passes_a_row_that_the_iterator_has_not_given() {
    const COUNT: u64 = 3000;
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("numbers.ndjson");
    write(&file, (0..COUNT).map(|n| format!("{{\"n\":{n}}}\n")).collect::<String>()).unwrap();
    let (mut unseen, mut starts) = (0, Vec::new());
    while unseen < COUNT {
        let job = JobBuilder::filter(Input::path(&file)).block_size(256).state(folder.path().join("state"));
        let rows = job.checkpoint_every(std::time::Duration::ZERO).build().unwrap().rows().unwrap();
        let numbers = rows.deserialize::<Value>().map(|row| row.unwrap()["n"].as_u64().unwrap());
        // The iterator is dropped in the middle of a buffer.
        let numbers: Vec<u64> = numbers.take_while(|&n| n < unseen + 701).collect();
        assert!(numbers[0] <= unseen && numbers.windows(2).all(|pair| pair[0] + 1 == pair[1]), "after {unseen}");
        starts.push(numbers[0]);
        unseen = numbers[numbers.len() - 1] + 1;
    }
    assert!(starts.last() > Some(&0), "it never went on from a checkpoint");
}

#[cfg(feature = "cluster")]
#[test]
fn the_processes_of_a_cluster_can_be_threads() {
    let job =
        |key| JobBuilder::join(Input::path("samples/events.ndjson"), Input::path("samples/visitors.ndjson")).on(key);
    let run = |keys: [&'static str; 2]| {
        let hosts = crate::hosts::hosts(2);
        let part = |rank| job(keys[rank]).block_size(300).cluster(hosts.lines(), rank).build()?.rows()?.collect();
        let parts: [Result<Vec<docjoin::Row>, docjoin::Error>; 2] = std::thread::scope(|scope| {
            [0, 1].map(|rank| scope.spawn(move || part(rank))).map(|thread| thread.join().unwrap())
        });
        parts
    };
    let sorted = |rows: Vec<docjoin::Row>| {
        let mut rows: Vec<_> = rows.into_iter().map(docjoin::Row::into_bytes).collect();
        rows.sort();
        rows
    };
    let key = "Target.Work=Profile.Work";
    let alone = sorted(job(key).build().unwrap().rows().unwrap().map(Result::unwrap).collect());
    assert!(!alone.is_empty());
    assert_eq!(sorted(run([key, key]).map(Result::unwrap).concat()), alone);
    run([key, "Id"]).into_iter().for_each(|part| assert_eq!(part.unwrap_err().kind(), &ErrorKind::Cluster));
}

#[cfg(feature = "sqlite")]
#[test]
fn a_warehouse_keeps_tables_and_views_from_run_to_run() {
    let folder = tempfile::tempdir().unwrap();
    let (feed, store) = (folder.path().join("feed.ndjson"), folder.path().join("store.db"));
    write(&feed, "{\"t\":\"2026-01-01T00:00:00Z\",\"n\":2}\n{\"t\":\"2026-01-01T00:00:01Z\",\"n\":3}\n").unwrap();
    let script = "CREATE TABLE numbers AS SELECT n FROM feed;
        CREATE MATERIALIZED VIEW total AS SELECT SUM(n) AS n FROM numbers";
    let job = JobBuilder::sql(script).source("feed", Input::path(&feed).time("t")).warehouse(&store).tracks(1);
    let saved = serde_json::to_string(&job.spec().unwrap()).unwrap();
    for _ in 0..2 {
        assert_eq!(written(JobBuilder::from_spec(serde_json::from_str(&saved).unwrap()).build()), "");
        let store = rusqlite::Connection::open(&store).unwrap();
        assert_eq!(store.query_row("SELECT n FROM total", [], |row| row.get::<_, i64>(0)).unwrap(), 5);
    }
}

#[cfg(feature = "dashboard")]
#[test]
fn the_handle_tells_where_the_dashboard_is() {
    use std::io::{Read, Write};
    let (sender, input) = Input::channel("pushed");
    let mut rows = JobBuilder::filter(input).serve(0).serve_token("sesame").build().unwrap().rows().unwrap();
    sender.send(&json!({"k": 1})).unwrap();
    next(&mut rows);
    let url = rows.handle().dashboard_url().unwrap();
    let address = url.strip_prefix("http://").unwrap().strip_suffix("/?token=sesame").unwrap();
    let spec = JobBuilder::filter(Input::path("samples/visitors.ndjson")).serve(0).serve_token("sesame").spec();
    assert!(!format!("{:?} {:?}", rows.handle(), spec.unwrap()).contains("sesame"));
    let (mut socket, mut answer) = (std::net::TcpStream::connect(address).unwrap(), String::new());
    write!(socket, "GET /metrics HTTP/1.1\r\nHost: {address}\r\n\r\n").unwrap();
    socket.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 200") && answer.contains("docjoin_"), "{answer}");
}
