//! Logins, queries, tokens and headers reach their own server, and nothing else.

use crate::harness::Folder;
use crate::server::{Reply, Server, ok, status};
use docjoin::{Input, JobBuilder, Spec};

fn with_secrets(server: &Server) -> String {
    server.url("sesame0123456789abc/a.json?api_key=sesame").replace("://", "://me:ses%61me@")
}

#[test]
fn no_message_or_file_has_a_secret() {
    let echo = |code| Reply::Whole(code, String::new(), b"sesame is wrong".into());
    let feed = Server::giving([echo(503), ok("{\"n\":1}\n{\"n\":1}\n{\"n\"\n{\"n\":2}\n")]);
    let (folder, hook) = (Folder::with(&[]), Server::giving([500, 400, 200].map(echo)));
    let (from, to) = (with_secrets(&feed), with_secrets(&hook));
    let files = "--state state --rejects rejects --duplicates duplicates --stats stats";
    let job = format!("filter '{from}' --header-env X-Key=KEY -o '{to}' --output-header-env X-Key=KEY --dedup-key n");
    let outcome = folder.run(&format!("KEY=sesame docjoin {job} --select 'n, $file' {files} 2>said"));
    assert_eq!(outcome.status, 0, "{}", folder.read("said"));
    for request in [&feed.requests()[1], &hook.requests()[2]] {
        assert_eq!([request.header("x-key"), request.header("authorization")], ["sesame", "Basic bWU6c2VzYW1l"]);
        assert_eq!(request.target, "/sesame0123456789abc/a.json?api_key=sesame");
        assert!(!request.body.contains("sesame"));
    }
    feed.give([status(403)]);
    for command in [
        format!("{job} --explain"),
        job.clone(),
        format!("patterns '{from}'"),
        format!("filter '{from}' --header-env X-Key=sesame"),
        format!("filter '{from}' --header-env 'X-Key: sesame'"),
        format!("filter '{from}' -o '{to}' --output-header-env 'X-Key: sesame'"),
        format!("filter '{}'", from.replace("%61", "/sesame")),
        format!("run -e \"CREATE STREAM s WITH (source = '{from}', nonsense = '1'); SELECT * FROM s\""),
    ] {
        let outcome = folder.run(&format!("KEY=sesame docjoin {command} 2>&1"));
        assert!(!outcome.stdout.is_empty() && !outcome.stdout.contains("sesame"), "{}", outcome.stdout);
    }
    folder.run("grep -rlaE 'sesame|ses%61me|bWU6c2VzYW1l' .").gives(1, "");
}

#[test]
fn a_redirect_takes_secrets_only_to_the_same_server() {
    let (folder, other) = (Folder::with(&[("a", "{}")]), Server::giving([ok(r#"{"n":1}"#)]));
    for job in ["filter '@' --header-env X-Key=KEY", "filter a -o '@' --output-header-env X-Key=KEY"] {
        let moves = ["/moved".into(), other.url("b")].map(|to| status(307).with("Location", &to));
        let server = Server::giving(moves);
        assert_eq!(folder.run(&format!("KEY=sesame docjoin {}", job.replace('@', &with_secrets(&server)))).status, 0);
        let (own, foreign) = (server.requests().remove(1), other.take_requests().remove(0));
        assert_eq!([own.header("x-key"), own.header("authorization")], ["sesame", "Basic bWU6c2VzYW1l"]);
        assert_eq!(["x-key", "authorization", "referer"].map(|name| foreign.header(name)), [""; 3]);
        assert_eq!((&*foreign.target, &foreign.method, &foreign.body), ("/b", &own.method, &own.body));
    }
}

#[test]
fn a_saved_job_needs_its_queries_again() {
    let server = Server::new(|request| ok(format!(r#"{{"k":1,"n":"{}"}}"#, request.target)));
    let [one, two] = [1, 2].map(|n| server.url(&format!("a?sesame={n}")));
    let job = JobBuilder::join(Input::path(&one), Input::path(&two)).on("k").select("left.n AS a, right.n AS b");
    let saved = serde_json::to_string(&job.spec().unwrap()).unwrap();
    assert!(!saved.contains("sesame"));
    let loaded = || JobBuilder::from_spec(serde_json::from_str::<Spec>(&saved).unwrap()).credentials(&one);
    assert!(loaded().build().err().unwrap().to_string().contains("give the whole address again"));
    let mut rows = Vec::new();
    loaded().credentials(&two).build().unwrap().run(&mut rows).unwrap();
    assert_eq!(rows, b"{\"a\":\"/a?sesame=1\",\"b\":\"/a?sesame=2\"}\n");
}

#[test]
#[ignore = "needs OpenSSL"]
fn tls_needs_a_known_authority_and_the_right_name_and_is_never_dropped() {
    let (folder, plain) =
        (Folder::with(&[("make", include_str!("../warehouse/certificates"))]), Server::giving([ok("")]));
    assert_eq!(folder.run("bash make").status, 0);
    let downgrade = status(302).with("Location", &plain.url("a"));
    let answer = move |target: &str| if target == "/moved" { downgrade.clone() } else { ok(r#"{"n":1}"#) };
    let server = Server::secure(&folder.path(""), move |request| answer(&request.target));
    let run =
        |authority: &str, url: &str| folder.run(&format!("SSL_CERT_FILE={authority} docjoin filter {url} -o {url}"));
    run("selfish.crt", &server.url("a")).gives(2, "").says("unknown authority");
    run("root.crt", &server.url("a").replace("localhost", "127.0.0.1")).gives(2, "").says("not valid for name");
    assert_eq!(server.requests().len(), 0);
    run("root.crt", &server.url("a")).gives(0, "").says_nothing();
    assert_eq!(server.bodies(), ["", r#"{"n":1}"#]);
    run("root.crt", &server.url("moved")).gives(2, "").says("from https to http");
    assert_eq!(plain.requests().len(), 0);
}
