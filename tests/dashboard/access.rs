//! Who is answered, and what a client cannot do to the job.

use crate::Served;
use crate::harness::Folder;
use std::io::Read;
use std::net::TcpListener;

#[test]
fn it_listens_on_loopback_and_answers_only_to_its_own_names() {
    let folder = Folder::with(&[]);
    let served = Served::start(&folder, "filter");
    assert!(served.address.starts_with("127.0.0.1:"), "{}", served.address);
    for path in ["/", "/metrics", "/state/5min"].map(|path| format!("{path}?token={}", served.token)) {
        let status = |headers: &str| served.send(&format!("GET {path} HTTP/1.1\r\n{headers}\r\n")).status;
        for host in ["localhost", "LOCALHOST:8080", "127.0.0.1:1", "[::1]:1"] {
            assert_eq!(status(&format!("Host: {host}\r\n")), 200, "{host}");
        }
        for host in ["other.example", "localhost.example", "127.0.0.1.example", "192.0.2.7", "a@localhost", ""] {
            assert_eq!(status(&format!("Host: {host}\r\n")), 403, "{host}");
        }
        assert_eq!((status(""), status("Host: localhost\r\nHost: other.example\r\n")), (403, 403));
    }
}

#[test]
fn documents_are_shown_only_for_the_jobs_own_token() {
    let folder = Folder::with(&[]);
    let (mut served, other) = (Served::start(&folder, "filter --time t"), Served::start(&folder, "filter"));
    served.job.send(r#"{"t":1,"private_name":7,"text":"private text"}"#).send(r#"{"t":"private time"}"#);
    let state = served.state_when(|state| state["inputs"][0]["counts"]["read"] == 2).to_string();
    assert!(["private_name", "private text", "private time"].iter().all(|text| state.contains(text)), "{state}");

    let token = &served.token;
    assert!(token.len() == 48 && *token != other.token, "{token}");
    let wrong = ["", &token[..47], &format!("{token}0"), &other.token, "%"].map(|token| format!("?token={token}"));
    for query in wrong.iter().chain(&[String::new(), format!("?page={token}")]) {
        for path in ["/", "/index.html", "/state/5min", "/state/1h", "/state/1d"] {
            let reply = served.get_exactly(&format!("{path}{query}"));
            assert_eq!(reply.status, 403, "{path}{query}");
            assert!(reply.body.contains("the job printed") && !reply.body.contains("private"), "{}", reply.body);
        }
    }
    let metrics = served.get_exactly("/metrics");
    assert!(metrics.body.contains("documents_read_total{input=\"input\"} 2"), "{}", metrics.body);
    assert!(!metrics.body.contains("private") && !metrics.body.contains(token), "{}", metrics.body);
    let head = served.get("/").head;
    assert!(head.contains("referrer-policy: no-referrer") && !head.contains("set-cookie"), "{head}");
}

#[test]
fn the_environment_can_fix_the_token() {
    let folder = Folder::with(&[]);
    let command = |token: &str| format!("env DOCJOIN_SERVE_TOKEN='{token}' docjoin filter --serve 0");
    let served = Served::of(folder.spawn(&command("a-b+c/d&=")));
    assert_eq!(served.token, "a-b%2Bc%2Fd%26%3D");
    assert_eq!([served.get("/").status, served.get_exactly("/?token=a-b+c/d%26=").status], [200, 200]);
    assert_eq!(Served::of(folder.spawn(&command(""))).token.len(), 48);
    let refused = folder.run(&command("two words"));
    assert!(!refused.gives(2, "").says("DOCJOIN_SERVE_TOKEN").stderr.contains("words"));
}

#[test]
fn it_is_read_only_and_serves_only_its_own_files() {
    let folder = Folder::with(&[("private.txt", "private")]);
    let served = Served::start(&folder, "filter");
    let ask = |method: &str| served.send(&format!("{method} /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n"));
    for method in ["POST", "PUT", "DELETE", "PATCH", "OPTIONS"] {
        assert_eq!(ask(method).status, 405, "{method}");
    }
    let head = ask("HEAD");
    assert_eq!((head.status, head.body.as_str()), (200, ""));
    for path in ["/private.txt", "/../private.txt", "/state/", "/state/1y"] {
        assert_eq!(served.get(path).status, 404, "{path}");
    }
    assert_eq!(served.send("no request\r\n\r\n").status, 400);
    let page = served.get("/");
    assert!(page.head.contains("content-security-policy: default-src 'none'; script-src 'self';"), "{}", page.head);
    assert!(page.body.contains("<title>docjoin</title>"));
}

#[test]
fn a_bad_address_stops_the_job_before_it_writes() {
    let (folder, taken) = (Folder::with(&[("out.ndjson", "kept")]), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = taken.local_addr().unwrap().port();
    let run = |address: &str| folder.run(&format!("docjoin filter -o out.ndjson --serve {address}"));
    run(&port.to_string()).gives(2, "").says(&format!("port {port} on 127.0.0.1 is in use"));
    for address in ["localhost", "70000", ":80", "http://localhost:80"] {
        run(address).gives(2, "").says("--serve takes PORT or HOST:PORT");
    }
    assert_eq!(folder.read("out.ndjson"), "kept");
    run("localhost:0").gives(0, "").says("the dashboard is at http://");
}

#[test]
fn stuck_clients_hold_up_neither_the_job_nor_others() {
    let folder = Folder::with(&[]);
    let mut served = Served::start(&folder, "filter");
    let wide: serde_json::Value = (0..40).map(|column| (format!("c{column}"), "€".repeat(200))).collect();
    for _ in 0..20 {
        served.job.send(&wide.to_string()).writes(&wide.to_string());
    }
    served.state_when(|state| state["steps"][0]["rows"] == 20);
    let whole = format!("GET /state/5min?token={}&page=1 HTTP/1.1\r\nHost: localhost\r\n\r\n", served.token);
    let requests = ["", "GET / HT", &whole];
    let mut stuck: Vec<_> = requests.iter().cycle().take(120).map(|request| served.open(request)).collect();
    served.job.send(r#"{"a":1}"#).writes(r#"{"a":1}"#);
    served.state_when(|state| state["steps"][0]["rows"] == 21);
    // The oldest has made room already.
    stuck[0].set_nonblocking(true).unwrap();
    assert_eq!(stuck[0].read(&mut [0]).unwrap(), 0);
    served.job.close().outcome().gives(0, "");
}

#[test]
fn it_answers_while_the_job_is_blocked_on_its_output() {
    let folder = Folder::with(&[("big.ndjson", &format!("{{\"a\":\"{}\"}}\n", "x".repeat(1000)).repeat(5000))]);
    let _unread = folder.fifo("rows");
    let served = Served::start(&folder, "filter big.ndjson -o rows");
    let state = served.state_when(|state| state["silent_s"].as_f64().unwrap() > 1.0);
    assert_eq!(state["status"], "running");
}

#[cfg(feature = "mongodb")]
#[test]
fn addresses_are_shown_without_their_secrets() {
    let (folder, silent) = (Folder::with(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
    let host = silent.local_addr().unwrap();
    let url = |collection| format!("'mongodb://me:secret@{host}/shop.{collection}?appName=secret'");
    let served = Served::start(&folder, &format!("enrich - {} --on a -o {}", url("people"), url("rows")));
    let shown = served.get("/state/5min").body + &served.get("/metrics").body;
    assert!(
        ["people", "rows"].iter().all(|name| shown.contains(&format!("\"mongodb://{host}/shop.{name}\""))),
        "{shown}"
    );
    assert!(!shown.contains("secret"), "{shown}");
}
