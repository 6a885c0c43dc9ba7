//! A table that is polled.

use crate::harness::{Folder, Live};
use crate::program::wait_until;
use crate::server::{Server, ok, status};

fn price(live: &mut Live) -> String {
    live.send(r#"{"k":1}"#).row()
}

#[test]
fn each_new_answer_replaces_the_table_and_a_bad_one_does_not() {
    for memory in ["64MiB", "64KiB"] {
        let table = |price: u32| ok((1..3000).fold("k,p\n".to_string(), |rows, k| rows + &format!("{k},{price}\n")));
        let (folder, server) = (Folder::with(&[]), Server::giving([table(4)]));
        let flags = format!("--on k --right-poll 10ms --select right.p --memory {memory} --index-dir index");
        let mut live = folder.start(&format!("enrich - {} {flags}", server.url("prices.csv")));
        assert_eq!(price(&mut live), r#"{"p":"4"}"#);
        for bad in ["<html><body>Sorry</body></html>", "502 Bad Gateway\n", r#"{"error":"quota"}"#, "%PDF-1"] {
            server.give([status(503), ok(bad)]);
            live.says("the table stays as it was");
            assert_eq!(price(&mut live), r#"{"p":"4"}"#);
        }
        server.give([table(5)]);
        wait_until("the price changes", || price(&mut live) == r#"{"p":"5"}"#);
        server.await_more(3);
        server.give([ok("k,p\n2,6\n")]);
        wait_until("the price is gone", || price(&mut live) == r#"{"p":null}"#);
        assert_eq!(live.close().outcome().stderr.matches("is loaded anew").count(), 1, "a note is given once");
    }
}

#[test]
fn a_table_s_server_that_stays_away_ends_the_run() {
    let (folder, server) = (Folder::with(&[]), Server::giving([ok(r#"{"k":1}"#), status(503)]));
    let job = format!("enrich - {} --on k --right-poll 10ms --retry-for 300ms", server.url("a"));
    folder.start(&job).outcome().gives(2, "").says("gave up after 0.3s");
}
