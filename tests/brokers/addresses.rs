//! What is refused before any connection is made.

use crate::program::run;

#[track_caller]
fn assert_refused(arguments: &str, saying: &str) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.ndjson"), "{\"k\":1}\n").unwrap();
    // A port of this test's own, so that a missing refusal reaches nobody else.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let ended = run(folder.path(), &arguments.replace("HOST", &listener.local_addr().unwrap().to_string()));
    ended.assert_failed(saying);
    assert!(!ended.said.contains("hunter2"), "{}", ended.said);
}

#[test]
fn mistakes_are_named_and_passwords_are_not() {
    assert_refused("filter mqtt://me:hunter2@HOST", "should be mqtt://[user:password@]host");
    assert_refused("filter mqtt://me:hunter2@HOST/a/#/b", "# comes last");
    assert_refused("filter mqtt://HOST/a?clientid=hunter2", "did you mean client_id");
    assert_refused("filter mqtt://HOST/a?ca=ca.pem", "needs mqtts://");
    assert_refused("filter mqtt://HOST/a a.ndjson", "an input by itself");
    assert_refused("filter a.ndjson -o mqtt://me:hunter2@HOST/a/+", "no + or #");
    assert_refused("filter a.ndjson -o mqtt://HOST/a --to csv", "cannot be CSV");
    assert_refused("filter a.ndjson -o mqtt://HOST/a --output-key k", "needs -o kafka://");
    assert_refused("filter a.ndjson -o mqtt://HOST/a/{key}", "say what fills it with --output-key");
    assert_refused("filter mqtt://HOST/a/# -o mqtt://HOST/a/b", "would be read again");
    assert_refused("enrich a.ndjson mqtt://HOST/a --on k", "as a table it needs --follow");
    assert_refused("patterns mqtt://me:hunter2@HOST/a", "a broker cannot be sampled");
}

#[test]
fn a_lasting_session_needs_state_where_some_of_its_messages_would_make_a_wrong_row() {
    let (folder, listener) = (tempfile::tempdir().unwrap(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    std::fs::write(folder.path().join("a.ndjson"), "{\"k\":1}\n").unwrap();
    let (url, timed) = (format!("mqtt://{}/t", listener.local_addr().unwrap()), "time = 'k', lateness = '1s'");
    for (query, is_refused) in [
        ("SELECT k FROM t WHERE k > 0", false),
        ("SELECT k FROM t ORDER BY ROWTIME", false),
        ("SELECT t.k FROM t JOIN u WITHIN 1 SECOND ON t.k = u.k", false),
        ("SELECT t.k FROM t LEFT JOIN file WITHIN 1 SECOND ON t.k = file.k", false),
        ("SELECT t.k FROM t LEFT JOIN u WITHIN 1 SECOND ON t.k = u.k", true),
        ("SELECT t.k FROM file LEFT JOIN t WITHIN 1 SECOND ON t.k = file.k", true),
        ("SELECT COUNT(*) AS n FROM t WINDOW TUMBLING (SIZE 1 HOUR)", true),
        ("SELECT COUNT(*) AS n FROM t JOIN u WITHIN 1 SECOND ON t.k = u.k WINDOW SESSION (1 HOUR)", true),
        ("SELECT LAG(k) OVER (ORDER BY ROWTIME) AS last FROM t", true),
    ] {
        let explain = |settings: &str, options: &str| {
            let script = format!(
                "CREATE STREAM t WITH (source = '{url}{settings}', {timed}); CREATE STREAM u WITH (source = '{url}/u', {timed});
                CREATE STREAM file WITH (source = 'a.ndjson', {timed}); {query}"
            );
            std::fs::write(folder.path().join("job.sql"), script).unwrap();
            run(folder.path(), &format!("run job.sql --explain {options}"))
        };
        assert_eq!([explain("", "").status, explain("?client_id=me", "--state state").status], [0, 0], "{query}");
        let ended = explain("?client_id=me", "");
        assert_eq!(
            (ended.status != 0, ended.said.contains("give --state")),
            (is_refused, is_refused),
            "{query}: {ended:?}"
        );
    }
}

#[test]
fn a_plan_needs_no_broker_and_shows_no_password() {
    let (folder, listener) = (tempfile::tempdir().unwrap(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let host = listener.local_addr().unwrap();
    let plan =
        run(folder.path(), &format!("filter mqtt://me:hunter2@{host}/a/# -o mqtt://me:hunter2@{host}/b --explain"));
    let plan = plan.rows().join("\n");
    assert!(plan.contains(&format!("mqtt://{host}/a/#")) && !plan.contains("hunter2"), "{plan}");
}

#[test]
#[cfg(not(feature = "kafka"))]
fn a_binary_without_kafka_says_how_to_get_it() {
    assert_refused("filter kafka://me:hunter2@HOST/a", "--features kafka");
    assert_refused("filter a.ndjson -o kafka://HOST/a", "--features kafka");
}

#[test]
#[cfg(feature = "kafka")]
#[ignore = "runs with the other tests of the kafka feature"]
fn settings_that_load_code_or_break_a_guarantee_are_refused() {
    for name in ["plugin.library.paths", "librdkafka.sasl.kerberos.kinit.cmd", "ssl.engine.location", "ssl.providers"] {
        assert_refused(&format!("filter kafka://HOST/a?{name}=absent"), "can run a command or load a library");
    }
    for name in ["enable.auto.commit", "topic.acks", "librdkafka.enable.idempotence", "group.id"] {
        assert_refused(&format!("filter a.ndjson -o kafka://HOST/a?{name}=0"), "to keep its guarantees");
    }
    assert_refused("filter kafka://HOST/a?sasl.pasword=hunter2", "sasl.pasword");
    assert_refused("filter kafka://HOST/^a", "give one topic");
    assert_refused("enrich a.ndjson kafka://HOST/a?group=g --on k", "leave out group=");
}
