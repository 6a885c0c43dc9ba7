//! Kafka topics that change under a job, and messages that are not plain documents or that a broker refuses.
//!
//! The mock can neither delete a topic nor add to its partitions, so a second cluster stands for the changed first.

use crate::kafka::{Cluster, GROUP};
use crate::program::{Live, keyed, wait_until, write_lines};
use crate::relay::Relay;
use crate::{await_saying, interrupt, lines, sorted};
use rdkafka::producer::BaseRecord;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};

#[test]
#[ignore = "needs the mock cluster"]
fn a_group_reads_a_topic_that_was_made_anew_from_its_start() {
    let (old, new) = (Cluster::new(), Cluster::new());
    (0..2).for_each(|partition| old.produce(partition, &keyed(0..5)));
    assert_eq!(old.run(&format!("filter @{GROUP}")).rows().len(), 10);
    old.copy_group_to(&new);
    // As many as before, and fewer.
    new.produce(0, &keyed(10..15));
    new.produce(1, &keyed(15..17));
    let ended = new.run(&format!("filter @{GROUP}"));
    assert_eq!(ended.said.matches("deleted and made again").count(), 2, "{}", ended.said);
    assert_eq!(sorted(ended.rows()), keyed(10..17));
}

#[test]
#[ignore = "needs the mock cluster"]
fn so_does_a_job_that_resumes_or_is_running() {
    let [first, second, third] = [10..15, 15..25, 25..45].map(|numbers| {
        let cluster = Cluster::new();
        cluster.produce(0, &keyed(numbers));
        cluster
    });
    let (relay, folder) = (Relay::new(&first.mock.bootstrap_servers(), false), tempfile::tempdir().unwrap());
    let start =
        || Live::start(folder.path(), &format!("filter kafka://{}/t --follow --state state -o out", relay.address));
    let await_rows = |count| wait_until("the rows come", || lines(&folder.path().join("out")).len() >= count);
    let live = start();
    await_rows(5);
    interrupt(live);
    relay.lead_to(Some(&second.mock.bootstrap_servers()));
    let live = start();
    await_saying(&live, "deleted and made again");
    await_rows(15);
    relay.lead_to(Some(&third.mock.bootstrap_servers()));
    second.mock.broker_down(1).unwrap();
    await_rows(35);
    assert_eq!(lines(&folder.path().join("out")), keyed(10..45));
}

/// A topic with an old message in each of its two partitions, and the same with a third and one more in each.
fn before_and_after_growth() -> [Cluster; 2] {
    let clusters = [2, 3].map(Cluster::with_partitions);
    for (cluster, partition) in clusters.iter().flat_map(|cluster| [(cluster, 0), (cluster, 1)]) {
        cluster.send([BaseRecord::to("t").partition(partition).timestamp(1).payload("{}")]);
    }
    (0..3).for_each(|partition| clusters[1].produce(partition, &keyed([partition])));
    clusters
}

#[test]
#[ignore = "needs the mock cluster"]
fn a_group_that_began_at_the_end_reads_a_new_partition_whole() {
    let ([before, after], command) = (before_and_after_growth(), format!("filter @{GROUP}&auto.offset.reset=latest"));
    assert_eq!(before.run(&command).rows(), [""; 0]);
    before.copy_group_to(&after);
    assert_eq!(sorted(after.run(&command).rows()), keyed(0..3));
}

#[test]
#[ignore = "needs the mock cluster"]
fn so_does_a_job_with_no_group_that_resumes_or_is_running() {
    let [before, after] = before_and_after_growth();
    let relay = Relay::new(&before.mock.bootstrap_servers(), false);
    let start = |name: &str| {
        let input = format!("kafka://{}/t?auto.offset.reset=latest --follow", relay.address);
        Live::start(after.folder.path(), &format!("filter {input} --state {name}.state -o {name}"))
    };
    let rows = |name: &str| lines(&after.folder.path().join(name));
    let [stopped, running] = ["stopped", "running"].map(start);
    // The second checkpoint is taken as soon as the start is known.
    for name in ["stopped", "running"] {
        let files = || after.folder.path().join(format!("{name}.state")).read_dir().into_iter().flatten().flatten();
        wait_until("it has begun", || files().any(|file| file.file_name() == "checkpoint-1"));
    }
    interrupt(stopped);
    relay.lead_to(Some(&after.mock.bootstrap_servers()));
    before.mock.broker_down(1).unwrap();
    let _both = [running, start("stopped")];
    for name in ["stopped", "running"] {
        wait_until("the rows come", || rows(name).len() >= 3);
        assert_eq!(sorted(rows(name)), keyed(0..3));
    }
}

#[test]
#[ignore = "needs the mock cluster"]
fn with_no_group_none_is_joined() {
    let cluster = Cluster::new();
    for request in [RDKafkaApiKey::FindCoordinator, RDKafkaApiKey::JoinGroup] {
        cluster.mock.request_errors(request, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED; 1000]);
    }
    cluster.produce(1, &keyed(0..3));
    let ended = cluster.run("filter @t");
    assert_eq!((&*ended.said, &ended.rows), ("", &keyed(0..3)));
}

#[test]
#[ignore = "needs the mock cluster"]
fn json_is_read_behind_confluents_header_and_avro_is_named() {
    let cluster = Cluster::new();
    let bodies =
        ["\0\0\0\0\x07{\"k\":1}", "\0\0\0\0\x07\x0aAlice", "\0\0\x01\x02\x03{\"k\":2}", "\0\0\0\0\x08\0\x08\x01"];
    cluster.produce(0, &bodies.map(String::from));
    let ended = cluster.run("filter @t");
    assert_eq!((ended.status, &ended.rows), (1, &keyed([1, 2])));
    assert!(
        ended.said.contains("schema 7") && ended.said.contains("schema 8, but what follows is not JSON"),
        "{}",
        ended.said
    );
}

#[test]
#[ignore = "needs the mock cluster"]
fn a_row_that_is_too_large_is_refused_without_its_batch() {
    let (cluster, large) = (Cluster::new(), format!("{{\"k\":\"{}\"}}", "x".repeat(2000)));
    write_lines(cluster.folder.path().join("in.ndjson"), [keyed(0..2), vec![large.clone()], keyed(2..4)].concat());
    // The broker refuses the batch of four, its first half, and the first row alone.
    cluster.mock.request_errors(RDKafkaApiKey::Produce, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE; 3]);
    let command = "filter in.ndjson -o @out?message.max.bytes=1500&linger.ms=200 --output-key 'x' --rejects rejects --state state";
    let ended = cluster.run(command);
    assert!(ended.status == 0 && ended.said.contains("see message.max.bytes"), "{ended:?}");
    cluster.run(command).rows();
    let raw = |line: &String| serde_json::from_str::<serde_json::Value>(line).unwrap()["raw"].clone();
    assert_eq!(
        Vec::from_iter(lines(&cluster.folder.path().join("rejects")).iter().map(raw)),
        [large, keyed([0]).concat()]
    );
    assert_eq!(
        Vec::from_iter(cluster.written().into_iter().map(|message| String::from_utf8(message.1).unwrap())),
        keyed(1..4)
    );
}

#[test]
#[ignore = "needs the mock cluster"]
fn messages_that_look_like_empty_polls_wait_for_one_that_shows_the_records() {
    let cluster = Cluster::new();
    cluster.produce(0, &[r#"{"r":[]}"#.into()]);
    assert_eq!(cluster.run("filter @t --select k,$topic").rows(), [r#"{"k":null,"$topic":"t"}"#]);
    let command = "filter @t --follow --select k --state state -o rows";
    let live = cluster.start(command);
    crate::await_saying(&live, "waiting for one that shows");
    crate::interrupt(live);
    cluster.produce(0, &[r#"{"r":[{"k":1}]}"#.into()]);
    let (live, rows) = (cluster.start(command), || crate::lines(&cluster.folder.path().join("rows")));
    crate::program::wait_until("a row", || !rows().is_empty());
    crate::interrupt(live);
    assert_eq!(rows(), keyed([1]));
}
