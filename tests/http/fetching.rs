//! An address that is fetched once.

use crate::harness::Folder;
use crate::server::{Reply, Server, ok, status};
use std::io::Write;
use std::time::Duration;

/// The same content gives other bytes at another `second`.
pub fn gzip(content: &[u8], second: u32) -> Vec<u8> {
    let mut encoder = flate2::GzBuilder::new().mtime(second).write(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content).and_then(|()| encoder.finish()).unwrap()
}

const ROW: &str = r#"{"n":1}"#;

#[test]
fn the_format_is_the_extension_s_then_the_content_type_s_then_the_content_s() {
    let folder = Folder::with(&[]);
    for (path, content_type, body, row) in [
        ("a.csv?as=a.json", "application/json", &b"[n]\n1\n"[..], r#"{"[n]":"1"}"#),
        ("a", "text/csv", b"[n]\n1\n", r#"{"[n]":"1"}"#),
        ("a", "text/plain", br#"[{"n":1}]"#, ROW),
        ("a.php", "application/octet-stream", b"<rows><a><n>1</n></a></rows>", r#"{"n":"1"}"#),
        ("a", "Text/CSV; charset=\"KOI8-R\"", b"n\n\xc4\xc1\n", r#"{"n":"да"}"#),
        ("a", "application/geo+json; charset=ISO-8859-1", r#"{"n":"é"}"#.as_bytes(), r#"{"n":"é"}"#),
    ] {
        let server = Server::giving([ok(body).with("Content-Type", content_type)]);
        folder.run(&format!("docjoin filter '{}'", server.url(path))).gives(0, row);
        assert_eq!(server.requests().len(), 1);
    }
}

#[test]
fn compression_is_asked_for_and_undone() {
    let (folder, mut deflate) = (Folder::with(&[]), flate2::write::ZlibEncoder::new(Vec::new(), Default::default()));
    deflate.write_all(ROW.as_bytes()).unwrap();
    for (coding, body) in [
        ("gzip", gzip(ROW.as_bytes(), 0)),
        ("deflate", deflate.finish().unwrap()),
        ("zstd", zstd::encode_all(ROW.as_bytes(), 0).unwrap()),
        ("gzip", gzip(&gzip(ROW.as_bytes(), 0), 0)),
    ] {
        let server = Server::giving([ok(body).with("Content-Encoding", coding)]);
        folder.run(&format!("docjoin filter {}", server.url("a"))).gives(0, ROW).says_nothing();
        assert!(server.requests()[0].header("accept-encoding").contains(coding));
    }
}

#[test]
fn faults_that_may_pass_are_waited_out_and_cost_no_row() {
    let cut_off = Reply::Broken("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{\"n\":0}\n");
    let corrupt = ok(&gzip(ROW.as_bytes(), 0)[..20]).with("Content-Encoding", "gzip");
    let server = Server::giving([status(429).with("Retry-After", "1"), cut_off, corrupt, status(503), ok(ROW)]);
    let outcome = Folder::with(&[]).run(&format!("docjoin filter {} --retry-for 5min", server.url("a")));
    outcome.gives(0, ROW).says("429 Too Many Requests; trying again").says("the server is back");
    let requests = server.requests();
    assert!(requests[1].came - requests[0].came >= Duration::from_secs(1));
}

#[test]
fn a_fault_that_lasts_ends_the_run_and_is_named() {
    let folder = Folder::with(&[]);
    for (reply, flags, cause) in [
        (status(404), "", "/a: the server answers 404 Not Found"),
        (status(503), "--retry-for 300ms", "503 Service Unavailable; gave up after 0.3s (--retry-for)"),
        (status(503).with("Retry-After", "3600"), "", "asks for a pause of 1h, which goes past --retry-for"),
        (status(302).with("Location", "/a"), "", "redirects more than 10 times"),
        (status(302).with("Location", "file:///a"), "", "no HTTP address"),
        (ok("x").with("Content-Encoding", "br"), "", "Content-Encoding"),
        (ok("%PDF-1"), "--poll 1s", "it is a PDF"),
        (ok(ROW), "--follow", "give --poll"),
        (ok(ROW), "--poll 0s", "--poll"),
        (ok(ROW), "samples/readings.ndjson --poll 1s", "an input by itself"),
    ] {
        let server = Server::giving([reply]);
        folder.run(&format!("docjoin filter {} {flags}", server.url("a"))).gives(2, "").says(cause);
    }
}

#[test]
fn addresses_go_wherever_files_do() {
    let server = Server::new(|request| ok(format!(r#"{{"k":1,"n":{}}}"#, &request.target["/a?n=".len()..])));
    let (folder, [one, two]) = (Folder::with(&[("b", r#"{"n":0}"#)]), [1, 2].map(|n| server.url(&format!("a?n={n}"))));
    folder.run(&format!("docjoin filter '{one}' b '{two}' --select n")).gives(0, r#"{"n":1} {"n":0} {"n":2}"#);
    for job in ["join", "enrich"] {
        let command =
            format!("docjoin {job} '{one}' '{two}' --on k --select 'left.n AS a, right.n AS b' --state {job}");
        folder.run(&command).gives(0, r#"{"a":1,"b":2}"#);
        folder.run(&command).gives(0, "").says("had read all its input");
    }
    let outcome = folder.run(&format!("docjoin patterns '{one}'"));
    assert!(outcome.status == 0 && outcome.stdout.contains(&server.url("a")), "{}{}", outcome.stdout, outcome.stderr);
    server.take_requests();
    assert_eq!(folder.run(&format!("docjoin filter '{one}' --explain")).status, 0);
    assert_eq!(server.requests().len(), 0);
}

#[test]
fn a_server_that_never_answers_does_not_hold_up_a_stop() {
    let (folder, server) = (Folder::with(&[("a", ROW)]), Server::giving([Reply::Never]));
    for job in ["filter @", "filter a -o @", "enrich a @ --on n --poll 1s"] {
        let mut live = folder.start(&format!("{} --retry-for 1h", job.replace('@', &server.url("a"))));
        server.await_requests(1);
        live.signal("INT").outcome().gives(2, "").says("interrupted");
        server.take_requests();
    }
}

#[test]
fn a_run_that_was_stopped_within_an_answer_goes_on_only_in_the_same_answer() {
    let rows: String = (0..3000).map(|n| format!("{{\"n\":{n}}}\n")).collect();
    for poll in ["", "--poll 10ms"] {
        let (folder, feed, hook) = (Folder::with(&[]), Server::giving([ok(&rows)]), Server::giving([]));
        hook.give(std::iter::repeat_n(status(200), 1500).chain([status(401)]));
        let job = format!("filter {} -o {} {poll}", feed.url("a"), hook.url("b"));
        let job = format!("{job} --state state --checkpoint-every 0s --block-size 1KiB");
        folder.start(&job).outcome().gives(2, "").says("401");
        hook.give([status(200)]);
        if poll.is_empty() {
            feed.give([ok(ROW), ok(&rows)]);
            folder.start(&job).outcome().gives(2, "").says("has changed since the checkpoint");
        }
        let (before, _live) = (hook.take_requests(), folder.start(&job));
        crate::program::wait_until("the last row comes", || hook.bodies().last().is_some_and(|it| it.contains("2999")));
        let after = hook.requests();
        assert!(after.len() < 3000);
        let keyed = before.iter().chain(&after).map(|it| (it.body.clone(), it.header("idempotency-key")));
        assert_eq!(keyed.collect::<std::collections::BTreeSet<_>>().len(), 3000);
    }
}
