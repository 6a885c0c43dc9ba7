use crate::program::{Ended, Live, keyed, run, wait_until, write_lines};
use crate::stopped::StoppedJob;
use crate::{await_saying, interrupt, kills, lines, sorted};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(60);
/// The mock takes about a session's length to change a group.
pub const GROUP: &str = "t?group=g&session.timeout.ms=4000&librdkafka.heartbeat.interval.ms=300";

/// It has the topics `t` and `out`, of two partitions each.
pub struct Cluster {
    producer: BaseProducer,
    pub mock: MockCluster<'static, DefaultProducerContext>,
    pub folder: tempfile::TempDir,
}

impl Cluster {
    pub fn new() -> Self {
        Self::with_partitions(2)
    }

    pub fn with_partitions(count: i32) -> Self {
        let mock = MockCluster::new(1).unwrap();
        [("t", count), ("out", 2)].into_iter().for_each(|(topic, count)| mock.create_topic(topic, count, 1).unwrap());
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", mock.bootstrap_servers()).set("reconnect.backoff.max.ms", "200");
        Self {
            producer: config.set("compression.type", "zstd").create().unwrap(),
            mock,
            folder: tempfile::tempdir().unwrap(),
        }
    }

    /// `@` stands for the cluster.
    pub fn spell(&self, arguments: &str) -> String {
        arguments.replace('@', &format!("kafka://{}/", self.mock.bootstrap_servers()))
    }

    pub fn run(&self, arguments: &str) -> Ended {
        run(self.folder.path(), &self.spell(arguments))
    }

    pub fn start(&self, arguments: &str) -> Live {
        Live::start(self.folder.path(), &self.spell(arguments))
    }

    pub fn send<'r>(&self, records: impl IntoIterator<Item = BaseRecord<'r, [u8], str>>) {
        records.into_iter().for_each(|record| self.producer.send(record).map_err(|error| error.0).unwrap());
        self.producer.flush(PATIENCE).unwrap();
    }

    pub fn produce(&self, partition: i32, bodies: &[String]) {
        self.send(bodies.iter().map(|body| BaseRecord::to("t").partition(partition).payload(&**body)));
    }

    pub fn consumer(&self) -> BaseConsumer {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", self.mock.bootstrap_servers()).set("group.id", "g");
        config.set("session.timeout.ms", "4000").set("heartbeat.interval.ms", "300");
        config.set("enable.auto.commit", "false").create().unwrap()
    }

    pub fn committed(&self) -> Vec<Offset> {
        let list = self.consumer().committed_offsets(both("t", Offset::Invalid), PATIENCE).unwrap();
        list.elements().iter().map(|element| element.offset()).collect()
    }

    /// Gives another cluster the group's offsets, with their metadata.
    pub fn copy_group_to(&self, other: &Self) {
        let list = self.consumer().committed_offsets(both("t", Offset::Invalid), PATIENCE).unwrap();
        other.consumer().commit(&list, CommitMode::Sync).unwrap();
    }

    /// The keys and bodies of all that is in `out`.
    pub fn written(&self) -> Vec<(Option<Vec<u8>>, Vec<u8>)> {
        let consumer = self.consumer();
        let count: i64 = (0..2).map(|partition| consumer.fetch_watermarks("out", partition, PATIENCE).unwrap().1).sum();
        consumer.assign(&both("out", Offset::Beginning)).unwrap();
        let messages = consumer.iter().take(count as usize).map(Result::unwrap);
        let mut all: Vec<_> =
            messages.map(|it| (it.key().map(Vec::from), it.payload().unwrap_or_default().to_vec())).collect();
        all.sort();
        all
    }
}

fn both(topic: &str, offset: Offset) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    (0..2).for_each(|partition| list.add_partition_offset(topic, partition, offset).unwrap());
    list
}

#[test]
#[ignore = "needs the mock cluster"]
fn a_group_reads_to_the_end_and_the_next_run_goes_on_from_there() {
    let cluster = Cluster::new();
    let record = |partition| BaseRecord::to("t").partition(partition).timestamp(1_700_000_000_000);
    cluster.send([
        record(1).key(&b"gone"[..]),
        record(1).payload("{"),
        record(0).key(&b"a"[..]).payload("<e><k>1</k></e>"),
    ]);
    let command = format!("filter @{GROUP} --select k,$key,$topic,$timestamp --rejects rejects");
    let row = r#"{"k":"1","$key":"a","$topic":"t","$timestamp":"2023-11-14T22:13:20Z"}"#;
    assert_eq!(cluster.run(&command).rows(), [row]);
    let rejects = lines(&cluster.folder.path().join("rejects"));
    assert!(rejects[0].contains(r#""partition":1,"offset":1"#), "{rejects:?}");
    assert_eq!((rejects.len(), cluster.committed()), (1, vec![Offset::Offset(1), Offset::Offset(2)]));
    cluster.produce(0, &keyed(0..3));
    assert_eq!(cluster.run(&format!("filter @{GROUP}")).rows(), keyed(0..3));
}

#[test]
#[ignore = "needs the mock cluster"]
fn a_topic_can_be_both_sides_or_a_table() {
    let cluster = Cluster::new();
    cluster.produce(0, &keyed(0..50));
    cluster.produce(1, &keyed(50..100));
    assert_eq!(sorted(cluster.run("join @t?group=g @t?group=g --on k --select left.k").rows()), sorted(keyed(0..100)));
    write_lines(cluster.folder.path().join("in.ndjson"), keyed([7, 70, 700]));
    assert_eq!(cluster.run("enrich in.ndjson @t --on k --type semi").rows(), keyed([7, 70]));
}

#[test]
#[ignore = "needs the mock cluster"]
fn a_tombstone_ends_its_key_in_a_table_and_in_a_keyed_output() {
    let cluster = Cluster::new();
    let record = |key: &'static str| BaseRecord::to("t").partition(0).key(key.as_bytes());
    cluster.send([
        record("1").payload(r#"{"k":1}"#),
        record("2").payload(r#"{"k":2}"#),
        record("3").payload(r#"{"k":3}"#),
    ]);
    cluster.send([record("1"), record(r#"{"schema":{},"payload":{"k":3}}"#)]);
    write_lines(cluster.folder.path().join("in.ndjson"), keyed(1..4));
    assert_eq!(cluster.run("enrich in.ndjson @t --on k --right-latest-by k --type semi").rows(), keyed([2]));

    let mut live = cluster.start("enrich - @t --on k --right-follow --right-latest-by k --select right.k");
    assert_eq!([1, 2].map(|key| live.ask(key)), [r#"{"k":null}"#, r#"{"k":2}"#]);
    cluster.send([record("2")]);
    crate::program::wait_until("the key is gone", || live.ask(2) == r#"{"k":null}"#);

    cluster.run("filter @t --latest-by k -o @out --output-key k").rows();
    let deleted = cluster.written().into_iter().filter(|message| message.1.is_empty());
    assert_eq!(
        sorted(deleted.map(|message| String::from_utf8(message.0.unwrap()).unwrap()).collect()),
        ["1", "2", "3"]
    );
    assert_eq!(cluster.run("enrich in.ndjson @out --on k --right-latest-by k --type anti").rows(), keyed(1..4));
}

#[test]
#[ignore = "needs the mock cluster"]
fn two_topics_can_share_a_group() {
    let cluster = Cluster::new();
    cluster.produce(0, &keyed(0..50));
    write_lines(cluster.folder.path().join("in.ndjson"), keyed(40..60));
    cluster.run("filter in.ndjson -o @out --output-key k").rows();
    let ended = cluster.run(&format!("join @{GROUP} @ou{GROUP} --on k --select left.k"));
    assert_eq!(ended.said, "");
    assert_eq!(sorted(ended.rows()), keyed(40..50));
    assert_eq!(cluster.committed(), [Offset::Offset(50), Offset::Offset(0)]);
}

#[test]
#[ignore = "needs the mock cluster"]
fn lateness_is_judged_for_each_partition() {
    let cluster = Cluster::new();
    cluster.produce(0, &keyed([1000, 1001, 900]));
    let live = cluster.start("filter @t --follow --time k --lateness 5s --rejects rejects");
    assert_eq!(live.take(2), keyed([1000, 1001]));
    cluster.produce(1, &keyed([10, 20, 11, 21]));
    assert_eq!(live.take(3), keyed([10, 20, 21]));
    wait_until("the silent partition is named", || {
        cluster.produce(1, &keyed([21]));
        live.said().contains("partition 0 is silent")
    });
    interrupt(live);
    let rejects = lines(&cluster.folder.path().join("rejects"));
    let is_late = |line: &String, place| line.contains(place) && line.contains(r#""reason":"late""#);
    assert!(rejects.len() == 2 && is_late(&rejects[0], r#""partition":0,"offset":2"#), "{rejects:?}");
    assert!(is_late(&rejects[1], r#""partition":1,"offset":2"#), "{rejects:?}");
}

#[test]
#[ignore = "needs the mock cluster"]
fn an_idle_partition_stops_holding_the_watermark_back() {
    let cluster = Cluster::new();
    cluster.produce(0, &keyed([10, 100_000]));
    let live = cluster.start("join @t @out --follow --time k --lateness 1s --within 1s --type anti --idle 300ms");
    assert_eq!(live.take(1), keyed([10]));
    assert!(!live.said().contains("late:"), "{}", live.said());
}

#[test]
#[ignore = "needs the mock cluster"]
fn a_lost_broker_is_waited_for_within_limits() {
    let cluster = Cluster::new();
    let (patient, impatient) =
        (cluster.start("filter @t --follow"), cluster.start("filter @t --follow --retry-for 1s"));
    let (mut writer, mut hasty) = (cluster.start("filter -o @out"), cluster.start("filter -o @out --retry-for 1s"));
    cluster.produce(0, &keyed(0..10));
    assert_eq!((patient.take(10), impatient.take(10)), (keyed(0..10), keyed(0..10)));
    [&mut writer, &mut hasty].into_iter().for_each(|live| live.send(&keyed([0])));
    wait_until("both write", || cluster.written().len() == 2);
    cluster.mock.broker_down(1).unwrap();
    [&mut writer, &mut hasty].into_iter().for_each(|live| live.send(&keyed(1..10)));
    for ended in [impatient.end(), hasty.end()] {
        ended.assert_failed("gave up after 1s");
        ended.assert_failed(&cluster.mock.bootstrap_servers());
    }
    [&patient, &writer].into_iter().for_each(|live| await_saying(live, "trying again"));
    cluster.mock.broker_up(1).unwrap();
    cluster.produce(0, &keyed(10..20));
    assert_eq!(patient.take(10), keyed(10..20));
    await_saying(&patient, "the broker is back");
    assert_eq!((writer.end().status, cluster.written().len()), (0, 11));
}

#[test]
#[ignore = "needs the mock cluster"]
fn a_rebalance_repeats_nothing_even_where_no_commit_got_through() {
    let cluster = Cluster::new();
    let refusals = [RDKafkaRespErr::RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED; 100];
    cluster.mock.request_errors(RDKafkaApiKey::OffsetCommit, &refusals);
    cluster.produce(0, &keyed(0..10));
    cluster.produce(1, &keyed(10..20));
    let live = cluster.start(&format!("filter @{GROUP} --follow"));
    assert_eq!(sorted(live.take(20)), sorted(keyed(0..20)));
    await_saying(&live, "offsets were not committed");
    let other = cluster.start(&format!("filter @{GROUP} --follow"));
    await_saying(&live, "reads 1 of 2 partitions");
    drop(other);
    cluster.produce(0, &keyed(20..30));
    cluster.produce(1, &keyed(30..40));
    assert_eq!(sorted(live.take(20)), keyed(20..40));
    cluster.mock.clear_request_errors(RDKafkaApiKey::OffsetCommit);
    assert_eq!(interrupt(live).rows, [""; 0]);
    assert_eq!(cluster.committed(), [Offset::Offset(20); 2]);
}

#[test]
#[ignore = "needs the mock cluster"]
fn with_state_each_row_is_in_the_file_once_whatever_is_killed() {
    let cluster = Cluster::new();
    let out = cluster.folder.path().join("out.ndjson");
    let script = "CREATE STREAM t WITH (source = '@t', follow = true);
        CREATE STREAM copy WITH (sink = '@out') AS SELECT k FROM t; SELECT a.k FROM t a JOIN t b ON a.k = b.k";
    write_lines(cluster.folder.path().join("job.sql"), [cluster.spell(script)]);
    let start = || cluster.start(&format!("run job.sql --state state -o out.ndjson {}", kills::flags()));
    let mut produced = 0;
    for _ in 0..kills::times(4) {
        let (least, live) = (produced + fastrand::i32(..40), start());
        wait_until("rows come", || {
            cluster.produce(produced / 20 % 2, &keyed(produced..produced + 20));
            produced += 20;
            lines(&out).len() as i32 >= least
        });
        assert!(kills::count(live.kill()));
    }
    let live = start();
    cluster.produce(0, &keyed([produced]));
    wait_until("all rows come", || lines(&out).len() > produced as usize);
    interrupt(live);
    assert_eq!(sorted(lines(&out)), sorted(keyed(0..=produced)));
    // A topic gets each at least once.
    let mut copies = Vec::from_iter(cluster.written().into_iter().map(|message| String::from_utf8(message.1).unwrap()));
    copies.dedup();
    assert_eq!(copies, sorted(keyed(0..=produced)));
}

#[cfg(feature = "cluster")]
impl Cluster {
    pub fn start_processes(&self, count: usize, arguments: &str) -> Vec<Live> {
        std::fs::write(self.folder.path().join("hosts"), crate::hosts::hosts(count)).unwrap();
        (0..count).map(|rank| self.start(&format!("{arguments} --cluster hosts --rank {rank}"))).collect()
    }
}

#[test]
#[cfg(feature = "cluster")]
#[ignore = "needs the mock cluster"]
fn processes_share_the_partitions_and_judge_lateness_for_each() {
    let cluster = Cluster::new();
    cluster.produce(0, &keyed((1000..1050).chain([900])));
    cluster.produce(1, &keyed((0..50).chain([1000, 1001])));
    let job = "filter @t --time k --lateness 5s --dedup-key k";
    let expected = sorted(cluster.run(job).rows);
    assert_eq!(expected, sorted(keyed((0..50).chain(1000..1050))));
    for count in 2..=3 {
        let endings: Vec<Ended> = cluster.start_processes(count, job).into_iter().map(Live::end).collect();
        assert!(endings[..2].iter().all(|ended| ended.rows.len() >= 48), "{}", endings[0].said);
        assert_eq!(sorted(endings.into_iter().flat_map(|ended| ended.rows).collect()), expected);
    }
}

#[test]
#[cfg(feature = "cluster")]
#[ignore = "needs the mock cluster"]
fn killed_processes_resume_on_any_number_with_each_row_once() {
    let cluster = Cluster::new();
    let rows = || Vec::from_iter((0..3).flat_map(|rank| lines(&cluster.folder.path().join(format!("{rank}.ndjson")))));
    let command = "join @t @t --on k --select left.k --follow --state state --checkpoint-every 100ms -o {rank}.ndjson";
    let mut produced = 0;
    for (round, count) in (1..).zip([2, 3, 1, 2]) {
        let _killed = cluster.start_processes(count, command);
        let least = rows().len() + 200;
        wait_until("rows come", || {
            cluster.produce(produced / 20 % 2, &keyed(produced..produced + 20));
            produced += 20;
            rows().len() >= least.max(round * 200)
        });
    }
    let mut processes = cluster.start_processes(3, command);
    cluster.produce(0, &keyed([produced]));
    wait_until("all rows come", || rows().len() > produced as usize);
    interrupt(processes.remove(1));
    processes.into_iter().for_each(|process| process.end().assert_failed("interrupted"));
    assert_eq!(sorted(rows()), sorted(keyed(0..=produced)));
}

#[test]
#[ignore = "needs the mock cluster"]
fn the_checkpoint_is_the_authority_and_the_group_hears_only_of_checkpoints() {
    let cluster = Cluster::new();
    let out = cluster.folder.path().join("out.ndjson");
    let command = format!("filter @{GROUP} --follow --state state --checkpoint-every 1h -o out.ndjson");
    cluster.produce(0, &keyed(0..10));
    let live = cluster.start(&command);
    wait_until("rows come", || lines(&out).len() == 10);
    assert_eq!(cluster.committed(), [Offset::Invalid; 2]);
    interrupt(live);
    assert_eq!(cluster.committed(), [Offset::Offset(10), Offset::Offset(0)]);
    cluster.produce(0, &keyed(10..20));
    cluster.produce(1, &keyed(20..40));
    let other = cluster.consumer();
    other.subscribe(&["t"]).unwrap();
    wait_until("another member commits", || {
        other.poll(Duration::ZERO);
        other.assignment().unwrap().count() == 2
            && other.commit(&both("t", Offset::Offset(20)), CommitMode::Sync).is_ok()
    });
    drop(other);
    let _live = cluster.start(&command);
    wait_until("rows come", || lines(&out).len() >= 40);
    assert_eq!(sorted(lines(&out)), sorted(keyed(0..40)));
}

#[test]
#[ignore = "needs the mock cluster"]
fn stored_offsets_resume() {
    ["state-v1-servers/kafka", "state-v2-servers/kafka"].into_iter().for_each(assert_resumes);
}

fn assert_resumes(fixture: &str) {
    let cluster = Cluster::new();
    cluster.mock.create_topic("scans", 4, 1).unwrap();
    let job = StoppedJob::new(fixture, &cluster.mock.bootstrap_servers());
    for (partition, name) in [(0, "partition-0"), (0, "partition-0.rest"), (1, "partition-1"), (1, "partition-1.rest")]
    {
        let bodies = job.lines(name);
        // Format 2 knows a message by its time too.
        let record = || BaseRecord::to("scans").partition(partition).timestamp(1_700_000_000_000);
        cluster.send(bodies.iter().map(|body| record().payload(&**body)));
    }
    assert_eq!(sorted(job.resume()), sorted(job.expected()));
}

#[test]
#[ignore = "needs the mock cluster"]
fn rows_go_out_under_their_keys() {
    let cluster = Cluster::new();
    write_lines(cluster.folder.path().join("in.ndjson"), [r#"{"k":"a"}"#, r#"{"k":2}"#, "{}"]);
    cluster.run("filter in.ndjson -o @out --output-key k").rows();
    cluster.run("filter in.ndjson -o @out --output-key 'x' --keep k=2 --to xml").rows();
    cluster.run("filter in.ndjson -o @out --output-key 'y' --keep k=2 --to bson").rows();
    let expected: [(Option<&str>, &[u8]); 5] = [
        (None, b"{}"),
        (Some("2"), br#"{"k":2}"#),
        (Some("a"), br#"{"k":"a"}"#),
        (Some("x"), b"<row><k>2</k></row>"),
        (Some("y"), b"\x0c\0\0\0\x10k\0\x02\0\0\0\0"),
    ];
    assert_eq!(cluster.written(), expected.map(|(key, body)| (key.map(Vec::from), body.to_vec())));
}

#[test]
#[ignore = "needs the mock cluster"]
fn a_run_that_fails_amid_tls_handshakes_exits_with_its_status() {
    let cluster = Cluster::new();
    let (folder, arguments) =
        (cluster.folder.path(), format!("filter kafka://me:x@{}/t", cluster.mock.bootstrap_servers()));
    // Many at once, since the exit races with the client's threads.
    std::thread::scope(|scope| {
        for _ in 0..40 {
            scope.spawn(|| run(folder, &arguments).assert_failed("no broker can be reached"));
        }
    });
}

#[test]
#[ignore = "needs the mock cluster"]
fn a_login_goes_over_tls_and_its_password_is_not_shown() {
    let cluster = Cluster::new();
    // The mock speaks no TLS, so the handshake fails.
    let url = format!("kafka://me:hunter2@{}/t", cluster.mock.bootstrap_servers());
    let ended = run(cluster.folder.path(), &format!("filter {url}"));
    ended.assert_failed("no broker can be reached");
    assert!(!ended.said.contains("hunter2"), "{}", ended.said);
    cluster.mock.topic_error("absent", RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART).unwrap();
    cluster.run("filter @absent").assert_failed("no such topic");
}
