use crate::kills;
use crate::mosquitto::{Mosquitto, free_port};
use crate::program::{Live, keyed, run, wait_until, write_lines};
use crate::stopped::StoppedJob;
use crate::{await_saying, interrupt, lines, sorted};
use std::collections::BTreeSet;

#[test]
#[ignore = "needs Mosquitto"]
fn each_message_has_its_own_format_and_a_bad_one_is_counted() {
    let broker = Mosquitto::started();
    let flags = "--select k,$topic --require $timestamp --rejects rejects --stats stats";
    let live = broker.subscribe(1, &format!("filter {} {flags}", broker.url("hall/+/door/#")));
    let utf16: Vec<u8> = "\u{feff}{\"k\":\"é\"}".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let bad: [&[u8]; 6] = [b"", b"{\"k\":", b"stray text", b"<a><k>1", b"[{", b"\x20\0\0\0\x10k\0"];
    bad.iter().for_each(|bytes| broker.publish("hall/1/door", bytes));
    broker.publish("hall/1/window", b"{\"k\":0}");
    broker.publish("hall/1/door", b"[]");
    broker.publish("hall/1/door", b"{\"k\":1}");
    broker.publish("hall/2/door/a", b"<?xml version='1.0' encoding='ISO-8859-1'?><e><k>\xe9</k></e>");
    broker.publish("hall/3/door", b"\x0c\0\0\0\x10k\0\x03\0\0\0\0");
    broker.publish("hall/4/door", &utf16);
    let expected = [("1", "1/door"), ("\"é\"", "2/door/a"), ("3", "3/door"), ("\"é\"", "4/door")];
    assert_eq!(live.take(4), expected.map(|(k, topic)| format!(r#"{{"k":{k},"$topic":"hall/{topic}"}}"#)));
    assert_eq!(interrupt(live).rows, [""; 0]);
    let read = |line: &String| serde_json::from_str::<serde_json::Value>(line).unwrap();
    let numbers: Vec<_> =
        lines(&broker.folder().join("rejects")).iter().map(|line| read(line)["offset"].clone()).collect();
    assert_eq!(numbers, [1, 2, 3, 4, 5, 6]);
    let counts = &read(&lines(&broker.folder().join("stats")).concat())["input"];
    assert_eq!([&counts["read"], &counts["rejected"], &counts["filtered"]], [11, 6, 1]);
}

#[test]
#[ignore = "needs Mosquitto"]
fn two_inputs_of_one_address_each_get_every_message() {
    let broker = Mosquitto::started();
    let url = broker.url("t?client_id=me");
    let live = broker.subscribe(2, &format!("join {url} {url} --on k --select left.k"));
    broker.publish_each("t", &keyed(0..100));
    assert_eq!(sorted(live.take(100)), sorted(keyed(0..100)));
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_restart_is_reported_and_a_long_absence_ends_the_run() {
    let mut broker = Mosquitto::started();
    let live = broker.subscribe(1, &format!("filter {}", broker.url("t")));
    let impatient = broker.subscribe(1, &format!("filter {} --retry-for 1s", broker.url("t")));
    broker.stop();
    let ended = impatient.end();
    ended.assert_failed("gave up after 1s");
    ended.assert_failed(&broker.url("t"));
    await_saying(&live, "trying again");
    broker.start();
    broker.publish_each("t", &keyed([1]));
    assert_eq!(live.take(1), keyed([1]));
    await_saying(&live, "the broker is back");
}

#[test]
#[ignore = "needs Mosquitto"]
fn with_state_no_message_is_lost_to_kills_or_a_restart() {
    let mut broker = Mosquitto::started();
    let (command, out) =
        (format!("filter {} --state state -o out.ndjson", broker.url("t")), broker.folder().join("out.ndjson"));
    let live = broker.subscribe(1, &command);
    await_saying(&live, "at least once");
    drop(live);
    broker.publish_each("t", &keyed(0..2000));
    for enough in [100, 400, 700, 1000] {
        let _killed = Live::start(broker.folder(), &command);
        wait_until("rows come", || lines(&out).len() >= enough);
    }
    let (connections, live) = (broker.logged("CONNACK to docjoin"), Live::start(broker.folder(), &command));
    wait_until("it connects", || broker.logged("CONNACK to docjoin") > connections);
    broker.publish_each("t", &keyed(2000..2100));
    wait_until("rows come", || lines(&out).len() >= 1300);
    broker.stop();
    broker.start();
    broker.publish_each("t", &keyed(2100..2200));
    wait_until("the last row comes", || lines(&out).last() == keyed([2199]).first());
    interrupt(live);
    let rows = lines(&out);
    assert_eq!(BTreeSet::from_iter(rows.clone()), BTreeSet::from_iter(keyed(0..2200)));
    // Each break can repeat what the broker had in flight, but an orderly stop repeats nothing.
    broker.publish_each("t", &keyed([-1]));
    let _live = Live::start(broker.folder(), &command);
    wait_until("one more row comes", || lines(&out).last() == keyed([-1]).first());
    assert_eq!(lines(&out).len(), rows.len() + 1);
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_topic_gets_each_message_of_another_whatever_is_killed() {
    let broker = Mosquitto::started();
    let (_reader, out) =
        (broker.subscribe(1, &format!("filter {} -o out", broker.url("u"))), broker.folder().join("out"));
    let command = || format!("filter {} --state state -o {} {}", broker.url("t"), broker.url("u"), kills::flags());
    interrupt(broker.subscribe(1, &command()));
    let rounds = kills::times(4) as i32;
    for round in 0..rounds {
        broker.publish_each("t", &keyed(100 * round..100 * (round + 1)));
        let (least, live) = (lines(&out).len() + fastrand::usize(..2), Live::start(broker.folder(), &command()));
        wait_until("rows come", || lines(&out).len() >= least);
        kills::wait_a_moment(10);
        assert!(kills::count(live.kill()));
    }
    let _live = Live::start(broker.folder(), &command());
    broker.publish_each("t", &keyed([-1]));
    wait_until("the last row comes", || lines(&out).last() == keyed([-1]).first());
    assert_eq!(BTreeSet::from_iter(lines(&out)), BTreeSet::from_iter(keyed(-1..100 * rounds)));
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_stored_session_resumes() {
    ["state-v1-servers/mqtt", "state-v2-servers/mqtt"].into_iter().for_each(assert_resumes);
}

fn assert_resumes(fixture: &str) {
    let broker = Mosquitto::started();
    let job = StoppedJob::new(fixture, &broker.address());
    // The session that the job left behind. Only a client with its id gets what is published meanwhile.
    let client_id = job.lines("client-id").concat();
    broker.client(&format!("mosquitto_sub -c -i {client_id} -q 1 -t scans -E"));
    broker.publish_each("scans", &job.lines("messages.rest"));
    assert_eq!(job.resume(), job.expected());
    assert_eq!(broker.logged("Sending SUBACK"), 1, "the job knows that it is subscribed");
}

#[test]
#[ignore = "needs Mosquitto"]
fn tls_and_a_password_are_checked_and_the_password_is_not_kept() {
    let port = free_port();
    let mut broker = Mosquitto::new(&format!(
        "listener {port} 127.0.0.1\npassword_file passwords\ncertfile cert.pem\nkeyfile key.pem"
    ));
    broker.tool("mosquitto_passwd -c -b passwords me hunter2@/");
    broker.tool(
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE",
    );
    broker.start();
    let command = |password: &str, query: &str| format!("filter mqtts://me:{password}@127.0.0.1:{port}/t{query}");
    let refused = run(broker.folder(), &command("hunter2", "?ca=cert.pem"));
    refused.assert_failed("refused the login");
    let untrusted = run(broker.folder(), &command("hunter2%40%2F", ""));
    untrusted.assert_failed("certificate");
    let live = broker.subscribe(1, &(command("hunter2%40%2F", "?ca=cert.pem") + " --state state --rejects rejects"));
    broker.publish_each("t", &["{".into(), keyed([1]).concat()]);
    assert_eq!(live.take(1), keyed([1]));
    let mut kept = [refused.said, untrusted.said, interrupt(live).said].concat().into_bytes();
    let state = broker.folder().join("state").read_dir().unwrap().map(|entry| entry.unwrap().path());
    state.chain([broker.folder().join("rejects")]).for_each(|path| kept.extend(std::fs::read(path).unwrap()));
    assert!(!String::from_utf8_lossy(&kept).contains("hunter2"));
}

#[test]
#[ignore = "needs Mosquitto"]
fn rows_go_out_one_to_a_message() {
    let broker = Mosquitto::started();
    write_lines(broker.folder().join("in.ndjson"), keyed(0..500));
    let live = broker.subscribe(1, &format!("filter {}", broker.url("out")));
    let publish =
        |flags: &str| run(broker.folder(), &format!("filter in.ndjson -o {} {flags}", broker.url("out"))).rows();
    for flags in ["", "--to bson"] {
        publish(flags);
        assert_eq!(live.take(500), keyed(0..500));
    }
    publish("--to xml --keep k=7");
    assert_eq!(live.take(1), [r#"{"k":"7"}"#]);
    assert_eq!(broker.logged("Received PUBLISH"), 1001);
    let (source, sink) = (broker.url("in/#"), broker.url("out"));
    let script = format!(
        "CREATE STREAM a WITH (source = '{source}');\n\
         CREATE STREAM b WITH (sink = '{sink}') AS SELECT k + 1 AS k, $topic AS t FROM a;"
    );
    std::fs::write(broker.folder().join("job.sql"), script).unwrap();
    let _job = broker.subscribe(1, "run job.sql");
    broker.publish_each("in/x", &keyed([1]));
    assert_eq!(live.take(1), [r#"{"k":2,"t":"in/x"}"#]);
}

#[test]
#[ignore = "needs Mosquitto"]
fn an_output_outlasts_a_restart_but_not_a_long_absence() {
    let mut broker = Mosquitto::started();
    let reader = broker.subscribe(1, &format!("filter {}", broker.url("out?client_id=reader")));
    let start = |flags: &str| Live::start(broker.folder(), &format!("filter -o {} {flags}", broker.url("out")));
    let (mut patient, mut impatient) = (start(""), start("--retry-for 1s"));
    for writer in [&mut patient, &mut impatient] {
        writer.send(&keyed([0]));
        assert_eq!(reader.take(1), keyed([0]));
    }
    broker.stop();
    patient.send(&keyed(1..100));
    impatient.send(&keyed([-1]));
    impatient.end().assert_failed("gave up after 1s");
    broker.start();
    assert_eq!(patient.end().status, 0);
    let mut seen = BTreeSet::from_iter(keyed([0]));
    while seen.len() < 100 {
        seen.extend(reader.take(1));
    }
    assert_eq!(seen, BTreeSet::from_iter(keyed(0..100)));
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs Mosquitto"]
fn the_library_publishes_and_subscribes_and_leaves_no_client_behind() {
    use docjoin::{Input, JobBuilder};
    let broker = Mosquitto::started();
    let rows = JobBuilder::filter(Input::path(broker.url("t"))).build().unwrap().rows().unwrap();
    wait_until("it has subscribed", || broker.logged("Sending SUBACK") == 1);
    let pushed = Input::reader("a.json", &b"{\"k\":1} {\"k\":2}"[..]);
    JobBuilder::filter(pushed).output(broker.url("t")).build().unwrap().run(std::io::sink()).unwrap();
    let taken: Vec<_> = rows.take(2).map(|row| row.unwrap().to_value().unwrap()["k"].clone()).collect();
    assert_eq!(taken, [1, 2]);

    let name = |task: std::fs::DirEntry| std::fs::read_to_string(task.path().join("comm")).ok();
    let names = || std::fs::read_dir("/proc/self/task").unwrap().flatten().filter_map(name);
    wait_until("its threads have gone", || !names().any(|name| name == "broker\n" || name == "read\n"));
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_key_fills_its_level_of_the_topic_and_nothing_more() {
    let broker = Mosquitto::started();
    let reader = broker.subscribe(1, &format!("filter {} --select $topic", broker.url("+/out/#")));
    let job = format!("filter {} -o {} --output-key k", broker.url("in/+"), broker.url("{key}/out"));
    let writer = broker.subscribe(1, &job);
    let long = format!("\"{}\"", "x".repeat(1 << 16));
    let keys = ["7", r#""a/+/#""#, "null", r#""""#, &long, r#""in""#, r#""$SYS\u0000\n%""#, r#""é x""#];
    broker.publish_each("in/rows", &keys.map(|key| format!(r#"{{"k":{key}}}"#)));
    let levels = ["7", "a%2F%2B%2F%23", "%24SYS%00%0A%25", "é x"];
    assert_eq!(reader.take(4), levels.map(|level| format!(r#"{{"$topic":"{level}/out"}}"#)));
    let said = interrupt(writer).said;
    assert!(["null or empty", "MQTT allows 65535", "read again"].iter().all(|why| said.contains(why)), "{said}");
}
