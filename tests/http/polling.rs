//! An address that is fetched again and again.

use crate::fetching::gzip;
use crate::harness::{Folder, Live};
use crate::kills;
use crate::program::wait_until;
use crate::server::{Reply, Server, ok, status};
use crate::stopped::StoppedJob;

fn row(n: u32) -> String {
    format!(r#"{{"n":{n}}}"#)
}

fn poll(folder: &Folder, server: &Server, path: &str, flags: &str) -> Live {
    folder.start(&format!("filter {} --poll 10ms {flags}", server.url(path)))
}

#[test]
fn validators_are_sent_back_but_not_a_date_that_could_hide_a_change() {
    const DATES: [&str; 2] = ["Sun, 06 Nov 1994 08:49:37 GMT", "Sun, 06 Nov 1994 08:49:38 GMT"];
    let dated = |n, modified| ok(row(n)).with("Last-Modified", modified).with("Date", DATES[1]);
    let replies = [dated(1, DATES[0]).with("ETag", "W/\"a\""), status(304), dated(2, DATES[1]), ok(row(3))];
    let (folder, server) = (Folder::with(&[]), Server::giving(replies));
    poll(&folder, &server, "a", "").writes(&row(1)).writes(&row(2)).writes(&row(3));
    let requests = server.requests();
    let sent = [0, 1, 2, 3].map(|nth| ["if-none-match", "if-modified-since"].map(|name| requests[nth].header(name)));
    assert_eq!(sent, [["", ""], ["W/\"a\"", DATES[0]], ["W/\"a\"", DATES[0]], ["", ""]]);
}

#[test]
fn an_answer_is_read_exactly_when_it_differs_from_the_one_before() {
    let (folder, mut random) = (Folder::with(&[]), fastrand::Rng::with_seed(1));
    let (mut replies, mut expected) = (vec![ok(row(0))], vec![0]);
    for second in 0..60 {
        let n = random.u32(..3);
        replies.push(match random.u32(..10) {
            0 => status([404, 500][random.usize(..2)]),
            1 => ok("<!DOCTYPE html><html><body>Sorry</body></html>"),
            kind => {
                expected.push(n);
                if kind < 6 { ok(row(n)) } else { ok(gzip(row(n).as_bytes(), second)).with("Content-Encoding", "gzip") }
            }
        });
    }
    let server = Server::giving(replies.into_iter().chain([ok(row(9))]));
    let mut live = poll(&folder, &server, "a", "--retry-for 5min");
    expected.dedup();
    expected.into_iter().chain([9]).for_each(|n| _ = live.writes(&row(n)));
}

#[test]
fn a_bad_answer_costs_only_itself() {
    let (folder, page) = (Folder::with(&[]), "<html><head><title>502</title></head><body>Bad Gateway</body></html>");
    for (path, answers) in [
        ("a.json", [page, r#"[{"n":"1"},{"n":"#, "%PDF-1", r#"[{"n":"2"}]"#]),
        ("a.xml", [page, "<rows><a><n>1</n></a><a><n>", "%PDF-1", "<rows><a><n>2</n></a></rows>"]),
        ("a.csv", [page, "m,n\n0,1", "%PDF-1", "n,m\n2,0"]),
    ] {
        let server = Server::giving(answers.map(ok));
        let mut live = poll(&folder, &server, path, "--select n");
        live.writes(r#"{"n":"1"}"#).writes(r#"{"n":"2"}"#).says("a PDF; this answer is passed over");
    }
}

#[test]
fn empty_polls_do_not_decide_where_the_records_are() {
    let answers = [r#"{"at":1,"items":[]}"#, "", r#"{"at":2,"items":[]}"#, r#"{"at":3,"items":[{"n":1},{"n":2}]}"#];
    let (folder, server) = (Folder::with(&[]), Server::giving(answers.map(ok)));
    poll(&folder, &server, "a", "--select n").writes(&row(1)).writes(&row(2));
}

#[test]
fn a_restart_does_not_read_the_same_answer_again() {
    let (folder, server) = (Folder::with(&[]), Server::giving([ok(row(1))]));
    poll(&folder, &server, "a", "--state state").writes(&row(1)).signal("TERM").outcome();
    server.take_requests();
    let mut live = poll(&folder, &server, "a", "--state state");
    server.await_requests(2);
    server.give([ok(row(2))]);
    live.writes(&row(2));
}

#[test]
fn a_feed_that_stays_away_ends_the_run() {
    let (folder, server) = (Folder::with(&[]), Server::giving([ok(row(1)), Reply::Broken("")]));
    poll(&folder, &server, "a", "--retry-for 300ms").outcome().gives(2, &row(1)).says("gave up after 0.3s");
}

#[test]
fn a_script_polls_and_posts_with_its_own_headers() {
    let (feed, hook) = (Server::giving([ok(row(1)), ok(row(2))]), Server::giving([status(204)]));
    let script = format!(
        "CREATE STREAM a WITH (source = '{}', poll = '10ms', header_env = 'X-Key=IN');
         CREATE STREAM b WITH (sink = '{}', header_env = 'X-Key=OUT') AS SELECT n FROM a",
        feed.url("a"),
        hook.url("b")
    );
    let folder = Folder::with(&[("job.sql", &script)]);
    let _live = folder.spawn("env IN=in OUT=out docjoin run job.sql");
    hook.await_requests(2);
    assert_eq!(hook.bodies(), [row(1), row(2)]);
    assert_eq!([feed.requests()[0].header("x-key"), hook.requests()[0].header("x-key")], ["in", "out"]);
}

#[cfg(feature = "cluster")]
#[test]
fn one_process_of_a_cluster_fetches() {
    // A second client would take some of these answers, and would start with no validator.
    let feed = Server::giving((0..10).map(|n| ok(row(n)).with("ETag", &format!("\"{n}\""))));
    let rows: Vec<String> = (0..10).map(row).collect();
    let (folder, hook) = (Folder::with(&[("b", &rows.join("\n"))]), Server::giving([status(200)]));
    let job = format!("join {} b --on n --left-poll 10ms --select left.n -o {}", feed.url("a"), hook.url("b"));
    let _processes = folder.start_cluster(2, &job);
    hook.await_requests(10);
    let mut bodies = hook.bodies();
    bodies.sort();
    assert_eq!(bodies, rows);
    assert_eq!(feed.requests().iter().filter(|request| request.header("if-none-match").is_empty()).count(), 1);
}

#[test]
fn a_growing_feed_gives_each_row_once_whatever_is_killed() {
    let (folder, server, mut feed) = (Folder::with(&[]), Server::giving([]), String::new());
    let start = || poll(&folder, &server, "a", &format!("--dedup-key n --state state -o rows {}", kills::flags()));
    for round in 0..kills::times(6) as u32 {
        feed.extend((0..20).map(|n| row(20 * round + n) + "\n"));
        server.give([ok(&feed)]);
        let (asked, mut live) = (server.requests().len(), start());
        server.await_requests(asked + fastrand::usize(..2));
        kills::wait_a_moment(20);
        assert!(kills::count(live.kill()), "{}", live.outcome().stderr);
    }
    feed += "{\"n\":-1}\n";
    server.give([ok(&feed)]);
    let _live = start();
    wait_until("the last row comes", || std::fs::read_to_string(folder.path("rows")).is_ok_and(|it| it.contains("-1")));
    assert_eq!(folder.read("rows"), feed);
}

#[test]
fn a_feed_s_stored_position_resumes() {
    let server = Server::giving([]);
    let job = StoppedJob::new("state-v2-servers/http", server.url("").trim_start_matches("http://").trim_matches('/'));
    // The first is the answer that it has read.
    server.give(["answer", "answer.rest"].map(|name| ok(job.lines(name).join("\n") + "\n")));
    assert_eq!(job.resume(), job.expected());
}
