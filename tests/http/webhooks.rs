//! Rows that are posted.

use crate::harness::Folder;
use crate::kills;
use crate::server::{Reply, Request, Server, status};
use std::collections::BTreeSet;

fn keys(requests: &[Request]) -> Vec<&str> {
    requests.iter().map(|request| request.header("idempotency-key")).collect()
}

fn distinct(requests: &[Request]) -> usize {
    BTreeSet::from_iter(keys(requests)).len()
}

#[test]
fn each_row_is_posted_in_order_and_a_retry_has_the_same_key() {
    let folder = Folder::with(&[("a", r#"{"n":1} {"n":1} {"n":2}"#)]);
    let hook = Server::giving([Reply::Broken(""), status(503), status(201), status(303), status(204)]);
    folder
        .run(&format!("docjoin filter a -o {} --retry-for 5min", hook.url("b.csv")))
        .gives(0, "")
        .says("trying again");
    let requests = hook.requests();
    assert_eq!(hook.bodies(), [1, 1, 1, 1, 2].map(|n| format!(r#"{{"n":{n}}}"#)));
    assert_eq!([distinct(&requests[..3]), distinct(&requests)], [1, 3]);
    assert_eq!([&requests[0].method, requests[0].header("content-type")], ["POST", "application/json"]);
    folder.run(&format!("docjoin filter a -o {} --to xml", hook.url("b"))).gives(0, "");
    assert!(hook.requests()[5].body.contains("<n>1</n>"));
    assert_eq!(hook.requests()[5].header("content-type"), "application/xml");
}

#[test]
fn a_refused_row_is_saved_and_the_others_go_on() {
    let folder = Folder::with(&[("a", r#"{"n":1} {"n":2} {"n":3}"#)]);
    let hook = Server::giving([200, 422, 200].map(status));
    let outcome = folder.run(&format!("docjoin filter a -o {} --rejects rejects --stats stats", hook.url("b")));
    outcome.gives(0, "").says("422 Unprocessable");
    assert_eq!((hook.requests().len(), folder.values("rejects").len()), (3, 1));
    assert!(folder.values("rejects")[0].to_string().contains(r#"n\":2"#), "{}", folder.read("rejects"));
    assert_eq!(folder.values("stats")[0]["rows"], 2);
}

#[test]
fn what_would_cost_every_row_ends_the_run() {
    let folder = Folder::with(&[("a", r#"{"n":1} {"n":2}"#)]);
    for (reply, flags, cause, requests) in [
        (status(401), "", "401 Unauthorized", 1),
        (status(404), "", "404 Not Found", 1),
        (status(301).with("Location", "/c"), "", "give the address that it has moved to", 1),
        (status(500), "--retry-for 0s", "gave up after", 1),
        (status(200), "--to csv", "cannot be CSV", 0),
        (status(200), "--output-key n", "--output-key is", 0),
        (status(200), "--output-header-env X-Key=NO_SUCH_VARIABLE", "the header X-Key", 0),
    ] {
        let hook = Server::giving([reply]);
        folder.run(&format!("docjoin filter a -o {} {flags}", hook.url("b"))).gives(2, "").says(cause);
        assert_eq!(hook.requests().len(), requests, "{cause}");
    }
    folder.run("docjoin filter a --output-header-env A=B").gives(2, "").says("is for a webhook");
}

#[test]
fn with_no_state_only_the_same_files_give_the_same_keys() {
    let (folder, hook) = (Folder::with(&[("a", r#"{"n":1}"#)]), Server::giving([status(200)]));
    for before in ["", "", "echo >>a;", "cat a |", "cat a |"] {
        let input = if before.ends_with('|') { "-" } else { "a" };
        folder.run(&format!("{before} docjoin filter {input} -o {}", hook.url("b"))).gives(0, "");
    }
    assert_eq!([distinct(&hook.requests()[..2]), distinct(&hook.requests())], [1, 4]);
}

#[test]
fn however_often_a_live_job_is_killed_each_row_has_one_key() {
    let (folder, hook, mut random) = (Folder::with(&[]), Server::giving([]), fastrand::Rng::with_seed(1));
    let job = format!("filter a --follow -o {} --state state --block-size 1KiB", hook.url("b"));
    let (job, rounds) = (|| format!("{job} {}", kills::flags()), kills::times(6) as usize);
    for _ in 0..rounds {
        folder
            .run(r#"for n in {1..300}; do echo "{\"n\":$((n % 3)),\"pad\":\"$(printf %40s)\"}"; done >>a"#)
            .gives(0, "");
        let (taken, before) = (random.usize(..300), hook.requests().len());
        hook.give(std::iter::repeat_n(status(200), taken).chain([Reply::Never]));
        let mut live = folder.start(&job());
        hook.await_requests(before + taken + 1);
        assert!(kills::count(live.kill()));
    }
    hook.give([status(200)]);
    folder.run(r#"echo '{"n":"last"}' >>a"#).gives(0, "");
    let _live = folder.start(&job());
    crate::program::wait_until("the last row comes", || hook.bodies().iter().any(|body| body.contains("last")));
    assert!(hook.requests().len() > 300 * rounds + 1);
    assert_eq!(distinct(&hook.requests()), 300 * rounds + 1);
}

#[test]
fn a_pipe_s_new_row_does_not_get_the_key_of_one_from_before_a_crash() {
    let (folder, hook) = (Folder::with(&[]), Server::giving([status(200)]));
    for run in 1..=2 {
        let mut live = folder.start(&format!("filter -o {} --state state --checkpoint-every 1h", hook.url("b")));
        live.send(r#"{"n":1}"#);
        hook.await_requests(run);
        live.kill();
    }
    assert_eq!(distinct(&hook.requests()), 2);
}

#[cfg(feature = "cluster")]
#[test]
fn equal_rows_of_two_processes_have_different_keys() {
    let (folder, hook) = (Folder::with(&[("a", &"{\"n\":1}\n".repeat(500))]), Server::giving([status(200)]));
    for outcome in folder.run_cluster(2, &format!("filter a -o {} --block-size 1KiB", hook.url("b"))) {
        outcome.gives(0, "");
    }
    assert_eq!([hook.requests().len(), distinct(&hook.requests())], [500; 2]);
}
