//! What an MQTT broker keeps for docjoin, and what it will not take, in both versions of the protocol.

use crate::mosquitto::Mosquitto;
use crate::program::{Live, keyed, run, wait_until, write_lines};
use crate::relay::Relay;
use crate::{await_saying, interrupt, lines, sorted};

fn in_each_version(settings: &str, test: impl Fn(&Mosquitto, &Relay)) {
    for is_old in [false, true] {
        let mut broker = Mosquitto::new(settings);
        broker.start();
        test(&broker, &Relay::new(&broker.address(), is_old));
        assert!(broker.logged("as docjoin") > 0 && (broker.logged("(p5,") == 0) == is_old);
    }
}

/// Has the broker forget the session of the client that subscribed first.
fn remove_session(broker: &Mosquitto) {
    broker.client(&format!("mosquitto_pub -i {} -t elsewhere -n", broker.first_subscriber()));
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_run_keeps_a_session_while_it_is_cut_off_and_leaves_none_behind() {
    in_each_version("", |broker, relay| {
        broker.retain("t", &keyed([0]).concat());
        let live = broker.subscribe(1, &format!("filter mqtt://{}/t", relay.address));
        assert_eq!(live.take(1), keyed([0]));
        wait_until("it is acknowledged", || broker.logged("Received PUBACK") == 1);
        relay.lead_to(None);
        broker.publish_each("t", &keyed(1..50));
        relay.lead_to(Some(&broker.address()));
        assert_eq!(live.take(49), keyed(1..50));
        let ended = interrupt(live);
        assert!(ended.rows.is_empty() && !ended.said.contains("missing"), "{ended:?}");

        // A session would have the first waiting for whoever came under that id.
        broker.publish_each("t", &keyed([50]));
        let url = format!("mqtt://{}/t/#?client_id={}", relay.address, broker.first_subscriber());
        broker.retain("t", &keyed([51]).concat());
        assert_eq!(broker.subscribe(1, &format!("filter {url}")).take(1), keyed([51]));
    });
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_new_subscription_brings_only_the_retained_messages_that_are_new() {
    in_each_version("", |broker, relay| {
        let retain = |topic, number| broker.retain(topic, &keyed([number]).concat());
        let (command, out) =
            (format!("filter mqtt://{}/t/+ --state state -o out", relay.address), broker.folder().join("out"));
        let await_rows = |count| wait_until("the rows come", || lines(&out).len() >= count);
        retain("t/a", 1);
        let live = broker.subscribe(1, &command);
        retain("t/b", 2);
        await_rows(2);
        relay.lead_to(None);
        remove_session(broker);
        retain("t/c", 3);
        relay.lead_to(Some(&broker.address()));
        await_saying(&live, "has lost the session");
        await_rows(3);
        interrupt(live);
        remove_session(broker);
        let _live = broker.subscribe(1, &command);
        broker.publish_each("t/a", &keyed([4]));
        await_rows(4);
        assert_eq!(lines(&out), keyed(1..=4));
    });
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_shared_subscription_takes_the_messages_of_its_topic() {
    let broker = Mosquitto::started();
    // Mosquitto has no `$queue/`. This session has it send what a broker that does would send.
    broker.client("mosquitto_sub -c -i me -q 1 -t t -E");
    let urls = ["$queue/t?client_id=me", "$share/g/t"].map(|topic| broker.url(topic));
    let readers = urls.map(|url| broker.subscribe(1, &format!("filter {url}")));
    broker.publish_each("t", &keyed(0..3));
    readers.iter().for_each(|live| assert_eq!(live.take(3), keyed(0..3)));
    run(broker.folder(), &format!("filter {} -o {}", broker.url("$queue/t"), broker.url("t")))
        .assert_failed("read again");
}

#[test]
#[ignore = "needs Mosquitto"]
fn messages_that_wait_in_a_sort_come_again_to_the_next_run_and_once_to_this() {
    let broker = Mosquitto::started();
    let relay = Relay::new(&broker.address(), false);
    let source = format!("source = 'mqtt://{}/t?client_id=me', time = 'k', lateness = '100s'", relay.address);
    let script = format!("CREATE STREAM t WITH ({source}); SELECT k FROM t ORDER BY ROWTIME");
    std::fs::write(broker.folder().join("job.sql"), script).unwrap();
    broker.retain("t", &keyed([1]).concat());
    let live = broker.subscribe(1, "run job.sql");
    broker.publish_each("t", &keyed([2]));
    wait_until("both are sent", || broker.logged("Sending PUBLISH") == 2);
    relay.lead_to(Some(&broker.address()));
    await_saying(&live, "the broker is back");
    broker.publish_each("t", &keyed([104, 103]));
    assert_eq!(live.take(2), keyed([1, 2]));
    assert_eq!(interrupt(live).rows, [""; 0]);

    let live = broker.subscribe(1, "run job.sql");
    broker.publish_each("t", &keyed([205]));
    assert_eq!(live.take(2), keyed([103, 104]));
    // More than the broker has in flight must not bring it to a halt.
    broker.publish_each("t", &keyed((206..=300).chain([500])));
    assert_eq!(live.take(96), keyed(205..=300));
    await_saying(&live, "a restart forgets the oldest");
}

/// Writes a large row between small ones, and returns those that a subscriber got.
fn write_large_row(broker: &Mosquitto, url: &str) -> Vec<String> {
    let (large, reader) =
        (format!("{{\"k\":\"{}\"}}", "x".repeat(2000)), broker.subscribe(1, &format!("filter {}", broker.url("out"))));
    write_lines(broker.folder().join("in.ndjson"), [keyed(0..5), vec![large.clone()], keyed(5..50)].concat());
    let ended = run(broker.folder(), &format!("filter in.ndjson -o {url} --rejects rejects"));
    assert!(ended.status == 0 && ended.said.contains("a row is refused"), "{ended:?}");
    let rejects = lines(&broker.folder().join("rejects"));
    assert_eq!(serde_json::from_str::<serde_json::Value>(&rejects.concat()).unwrap()["raw"], large);
    let mut rows: Vec<String> =
        std::iter::repeat_with(|| reader.take(1).remove(0)).take_while(|row| !row.contains("49")).collect();
    rows.sort();
    rows.dedup();
    rows
}

#[test]
#[ignore = "needs Mosquitto"]
fn a_row_past_a_limit_of_the_broker_is_refused_alone() {
    for (limit, is_old) in [("max_packet_size", false), ("max_packet_size", true), ("message_size_limit", false)] {
        let mut broker = Mosquitto::new(&format!("{limit} 1000"));
        broker.start();
        let relay = Relay::new(&broker.address(), is_old);
        assert_eq!(write_large_row(&broker, &format!("mqtt://{}/out", relay.address)), sorted(keyed(0..49)));
    }
}

#[test]
#[ignore = "needs Mosquitto"]
fn rows_that_the_access_rules_drop_end_the_run() {
    let mut broker = Mosquitto::new("acl_file rules");
    write_lines(broker.folder().join("rules"), ["topic read #"]);
    broker.start();
    let mut writer = Live::start(broker.folder(), &format!("filter -o {}", broker.url("out")));
    writer.send(&keyed([1]));
    writer.end().assert_failed("does not let this user publish");
}
