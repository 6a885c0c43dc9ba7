//! Pushing documents in, taking rows out, and stopping.

use crate::{echo, next, text, wait_until, written};
use docjoin::{Distance, ErrorKind, Format, Input, Job, JobBuilder, Row};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::cell::RefCell;
use std::io::{self, Write};
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc;
use std::time::Duration;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Reading {
    id: u32,
    note: String,
}

#[test]
fn the_main_job_gives_the_same_rows_to_a_writer_and_an_iterator() {
    let job = || {
        let events = Input::path("samples/events.xml").time("Title.Time").place("Title.Location").dedup_key("Target");
        let events = events.dedup_radius(Distance::metres(25.0)).dedup_window(Duration::from_secs(5));
        let visitors = Input::path("samples/visitors.ndjson").time("Time").place("Current.Location");
        let join = JobBuilder::join(events, visitors).pattern("Target=Profile").near(Distance::metres(100.0));
        join.within(Duration::from_secs(60)).select("left.Title.Topic, right.Profile.Name").build()
    };
    let rows: Vec<Row> = job().unwrap().rows().unwrap().collect::<Result<_, _>>().unwrap();
    let lines: Vec<&str> = rows.iter().map(|row| str::from_utf8(row.as_bytes()).unwrap()).collect();
    assert_eq!(lines.join(" "), written(job()));
    assert_eq!(rows[0].to_value().unwrap(), json!({"Topic": "Robot arm demo", "Name": "engineer at the tent"}));
}

#[test]
fn a_row_is_one_document_in_each_format() {
    let rows = |format| {
        let input = text("a.ndjson", r#"{"id":1,"note":"two\nlines"} {"id":2,"note":""}"#);
        JobBuilder::filter(input).select("id, note").output_format(format).build().unwrap().rows()
    };
    for format in [Format::Json, Format::Bson] {
        let readings: Vec<Reading> = rows(format).unwrap().deserialize().map(Result::unwrap).collect();
        assert_eq!(readings, [Reading { id: 1, note: "two\nlines".into() }, Reading { id: 2, note: String::new() }]);
    }
    let elements: Vec<Row> = rows(Format::Xml).unwrap().map(Result::unwrap).collect();
    let element = roxmltree::Document::parse(str::from_utf8(elements[0].as_bytes()).unwrap()).unwrap();
    assert!(element.descendants().any(|node| node.text() == Some("two\nlines")));
    assert_eq!((elements.len(), elements[1].to_value().unwrap_err().kind()), (2, &ErrorKind::Output));
    assert!(rows(Format::Csv).unwrap_err().to_string().contains("run the job into a writer"));
}

#[test]
fn a_row_that_does_not_fit_its_type_is_an_error_and_the_next_comes() {
    let job = JobBuilder::filter(text("a.ndjson", r#"{"id":"x"} {"id":2,"note":"n"}"#)).build().unwrap();
    let readings: Vec<Result<Reading, _>> = job.rows().unwrap().deserialize().collect();
    assert!(matches!(&readings[..], [Err(_), Ok(Reading { id: 2, .. })]), "{readings:?}");
}

#[test]
fn pushed_inputs_are_joined_as_they_come() {
    let ((readings, left), (names, right)) = (Input::channel("readings"), Input::channel("names.xml"));
    let job = JobBuilder::join(left, right).on("id").select("left.note, right.name").build().unwrap();
    let mut rows = job.rows().unwrap();
    readings.send(&Reading { id: 7, note: "hot".into() }).unwrap();
    ["<s><id>7</id><na", "me>roof</name></s>\n"].into_iter().for_each(|piece| names.send_bytes(piece).unwrap());
    assert_eq!(next(&mut rows), r#"{"note":"hot","name":"roof"}"#);

    let handle = rows.handle();
    wait_until(|| handle.stats().rows == 1 && handle.stats().input("right").unwrap().read == 1);
    assert!(!handle.is_finished());
    drop((readings, names));
    assert!(rows.next().is_none() && rows.next().is_none() && handle.is_finished());
}

#[test]
fn a_script_takes_streams_and_tables_by_name() {
    let script = "CREATE STREAM orders WITH (source = 'nowhere.json', keep = 'n > 1');
        CREATE TABLE products WITH (format = 'csv');
        SELECT p.name, o.n FROM orders o JOIN products p ON o.sku = p.sku";
    let (sender, orders) = Input::channel("orders");
    [("a", 1), ("a", 2), ("a", 3), ("b", 4)]
        .iter()
        .for_each(|(sku, n)| sender.send(&json!({"sku": sku, "n": n})).unwrap());
    drop(sender);
    let job = JobBuilder::sql(script).source("Orders", orders.dedup_key("sku"));
    let job = job.source("products", text("products", "sku,name\na,Kettle\nb,Pan\n"));
    assert_eq!(written(job.build()), r#"{"name":"Kettle","n":2} {"name":"Pan","n":4}"#);

    let mistyped = JobBuilder::sql("SELECT * FROM a").source("a", text("a", "")).source("b", text("b", ""));
    assert!(mistyped.build().unwrap_err().to_string().contains("reads no source called b"));
}

#[test]
fn a_reader_that_takes_nothing_holds_the_sender_back_and_dropping_it_stops_the_job() {
    const ENDLESS_BYTES: u64 = 1 << 30;
    let ((sender, job), sent_bytes) = (echo(), AtomicU64::new(0));
    let (handle, lines) = (job.handle(), format!("{{\"pad\":\"{}\"}}\n", "x".repeat(1000)).repeat(100));
    let rows = job.rows().unwrap();
    std::thread::scope(|scope| {
        let sending = scope.spawn(|| {
            while sent_bytes.fetch_add(lines.len() as u64, Ordering::Relaxed) < ENDLESS_BYTES {
                sender.send_bytes(&lines)?;
            }
            Ok::<_, docjoin::Error>(())
        });
        let mut seen = Vec::new();
        wait_until(|| {
            seen.push(sent_bytes.load(Ordering::Relaxed));
            seen.len() > 100 && seen[seen.len() - 100] == seen[seen.len() - 1]
        });
        drop(rows);
        assert!(handle.is_finished());
        assert_eq!(sending.join().unwrap().unwrap_err().kind(), &ErrorKind::Interrupted);
    });
    assert!(sent_bytes.into_inner() < ENDLESS_BYTES / 4);
}

#[test]
fn a_sender_hears_of_a_job_that_never_came_to_read() {
    let (sender, input) = Input::channel("pushed");
    let job = JobBuilder::join(input.clone(), Input::path("missing.json")).on("k").build().unwrap();
    assert_eq!(job.run(io::sink()).unwrap_err().kind(), &ErrorKind::Input);
    assert_eq!(sender.send(&1).unwrap_err().kind(), &ErrorKind::Interrupted);
}

/// It cannot be sent to another thread.
struct Local<F>(Rc<RefCell<F>>);

impl<F: FnMut(&[u8]) -> io::Result<()>> Write for Local<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut()(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn run_into(job: Job, write: impl FnMut(&[u8]) -> io::Result<()>) -> ErrorKind {
    job.run(Local(Rc::new(RefCell::new(write)))).unwrap_err().kind().clone()
}

#[test]
fn a_handle_stops_a_run_and_keeps_its_counts() {
    let (sender, job) = echo();
    let handle = job.handle();
    sender.send_bytes("{\"k\":1}\n{\"k\":2}\n").unwrap();
    let stop = |_: &[u8]| {
        handle.stop();
        Ok(())
    };
    assert_eq!(run_into(job, stop), ErrorKind::Interrupted);
    assert_eq!((handle.stats().inputs[0].passed, handle.stats().rows), (2, 2));
}

#[test]
fn a_writer_that_fails_ends_a_live_job() {
    for (failure, kind) in
        [(io::ErrorKind::StorageFull, ErrorKind::Output), (io::ErrorKind::BrokenPipe, ErrorKind::OutputClosed)]
    {
        let (sender, job) = echo();
        sender.send(&json!({"k": 1})).unwrap();
        assert_eq!(run_into(job, |_| Err(failure.into())), kind);
    }
}

#[test]
fn a_failure_comes_after_the_rows_before_it_and_warnings_reach_the_listener() {
    let input = || text("a.ndjson", "{\"k\":1}\n{\"k\":}\n{\"k\":3}\n");
    let mut rows = JobBuilder::filter(input()).strict().build().unwrap().rows().unwrap();
    assert_eq!(next(&mut rows), r#"{"k":1}"#);
    assert_eq!(rows.next().unwrap().unwrap_err().kind(), &ErrorKind::Rejected);
    assert!(rows.next().is_none());

    let (listener, warnings) = mpsc::channel();
    let job = JobBuilder::filter(input())
        .build()
        .map(|job| job.on_warning(move |why| listener.send(why.to_string()).unwrap()));
    assert_eq!(written(job), r#"{"k":1} {"k":3}"#);
    assert!(warnings.iter().any(|warning| warning.contains("a.ndjson:2")));
}

/// It compiles only if these can cross threads.
const _: () = {
    const fn shared<T: Send + Sync + Clone>() {}
    const fn sent<T: Send>() {}
    shared::<(docjoin::Handle, docjoin::Sender, docjoin::Spec, docjoin::Error, Input, Row)>();
    sent::<(Job, docjoin::Rows)>();
};
