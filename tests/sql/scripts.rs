//! Sources, sinks, names, and what a run says of itself.

use crate::harness::{Folder, Outcome, assert_fits};

const CLICKS: &str = r#"{"user":1,"t":10,"ms":5}
{"user":2,"t":30,"ms":7}
{"user":1,"t":11,"ms":9}
{"user":1,"t":31,"ms":1}
"#;
const HEAD: &str = "CREATE STREAM clicks WITH (source = 'clicks.json', time = 't');";

fn folder(script: &str) -> Folder {
    Folder::with(&[("job.sql", script), ("clicks.json", CLICKS), ("users.csv", "id,name\n1,ada\n2,bo\n")])
}

fn query(query: &str) -> Outcome {
    folder(&format!("{HEAD} {query}")).run("docjoin run job.sql")
}

#[test]
fn one_pipe_feeds_several_sinks_and_is_counted_once() {
    let folder = folder(
        "CREATE STREAM clicks WITH (source = '-');
        CREATE TABLE users WITH (source = 'users.csv');
        CREATE STREAM slow WITH (sink = 'slow.csv') AS SELECT name, ms FROM clicks c JOIN (SELECT id, name FROM users)
          ON c.user = id WHERE ms > 6;
        CREATE STREAM total WITH (sink = 'total', format = 'xml') AS SELECT SUM(ms) AS ms FROM clicks;
        SELECT MAX(ms) AS most FROM slow",
    );
    folder.run("cat clicks.json | docjoin run job.sql --stats stats").gives(0, r#"{"most":9}"#);
    folder.run("sort slow.csv").gives(0, "ada,9 bo,7 name,ms");
    assert!(folder.read("total").contains("<row><ms>22</ms></row>"));
    let stats = &folder.values("stats")[0];
    assert_fits("stats", stats);
    assert_eq!([&stats["clicks"]["read"], &stats["users"]["read"], &stats["rows"]], [4, 2, 4]);
}

#[test]
fn a_failed_run_publishes_no_sink() {
    let folder = folder(&format!("{HEAD} CREATE STREAM a WITH (sink = 'a.json') AS SELECT * FROM clicks"));
    folder.run("echo '{bad}' >> clicks.json; docjoin run job.sql --strict").gives(2, "");
    assert!(!folder.path("a.json").exists());
}

#[test]
fn a_table_serves_two_joins_unless_it_is_a_pipe() {
    let folder = folder(&format!(
        "{HEAD} CREATE TABLE users WITH (source = '${{USERS}}');
        SELECT a.name, b.name AS next FROM clicks c LEFT JOIN users a ON a.id = c.user
        LEFT JOIN users b ON b.id = c.user + 1 LIMIT 1"
    ));
    folder.run("USERS=users.csv docjoin run job.sql").gives(0, r#"{"name":"ada","next":"bo"}"#);
    folder.run("USERS=- docjoin run job.sql < <(cat users.csv)").gives(2, "").says("read only once");
}

#[test]
fn the_environment_is_read_after_parsing() {
    let folder = folder("CREATE STREAM c WITH (source = '${NAME}.json'); SELECT '${NAME}' AS text FROM c LIMIT 1");
    folder.run("cp clicks.json \"it's.json\"; NAME=\"it's\" docjoin run job.sql").gives(0, r#"{"text":"${NAME}"}"#);
}

#[test]
fn files_are_relative_to_the_script_or_with_e_to_the_working_folder() {
    let folder = folder(&format!("{HEAD} CREATE STREAM n WITH (sink = 'n.csv') AS SELECT COUNT(*) AS n FROM clicks"));
    folder.run("mkdir away; cd away; docjoin run ../job.sql; cat ../n.csv").gives(0, "n 4");
    folder
        .run("cd away; head -1 ../clicks.json > clicks.json; docjoin run -e \"$(< ../job.sql)\"; cat n.csv")
        .gives(0, "n 1");
}

#[test]
fn a_column_list_casts_and_lets_a_join_leave_out_the_alias() {
    folder("CREATE STREAM u (id INTEGER) WITH (source = 'users.csv'); SELECT * FROM u")
        .run("docjoin run job.sql")
        .gives(0, r#"{"id":1,"name":"ada"} {"id":2,"name":"bo"}"#);
    query("CREATE TABLE u (id INT, name TEXT) WITH (source = 'users.csv'); SELECT id, name FROM clicks c JOIN u ON c.user = id LIMIT 1")
        .gives(0, r#"{"id":1,"name":"ada"}"#);
}

#[test]
fn a_star_keeps_a_joins_sources_apart() {
    query(
        "CREATE TABLE u WITH (source = 'users.csv'); SELECT * FROM clicks c LEFT JOIN u ON c.ms = u.id WHERE c.t > 20",
    )
    .gives(0, r#"{"c":{"user":2,"t":30,"ms":7},"u":null} {"c":{"user":1,"t":31,"ms":1},"u":{"id":"1","name":"ada"}}"#);
}

#[test]
fn an_alias_never_hides_a_field_that_the_query_reads() {
    query("SELECT user AS ms FROM clicks GROUP BY user HAVING MAX(ms) = 7").gives(0, r#"{"ms":2}"#);
    query("SELECT MAX(t) AS ms, MAX(ms) AS most FROM clicks HAVING MAX(ms) = 9").gives(0, r#"{"ms":31,"most":9}"#);
    query("SELECT t AS ms, ms AS cost FROM clicks QUALIFY RANK() OVER (ORDER BY ms) = 1")
        .gives(0, r#"{"ms":31,"cost":1}"#);
    query("SELECT t % 2 AS odd, SUM(ms) AS ms FROM clicks GROUP BY odd HAVING ms = 10")
        .gives(0, r#"{"odd":1,"ms":10}"#);
}

#[test]
fn where_changes_neither_lateness_nor_duplicates() {
    let source = |options: &str| format!("CREATE STREAM c WITH (source = 'clicks.json', time = 't', {options});");
    let run = |options, query| folder(&(source(options) + query)).run("docjoin run job.sql");
    run("lateness = '5s'", "SELECT t FROM c WHERE user = 1").gives(1, r#"{"t":10} {"t":31}"#).says("late");
    run("dedup_key = 'user'", "SELECT t FROM c WHERE t > 10").gives(0, r#"{"t":30}"#);
}

#[test]
fn times_are_written_with_a_fraction_only_where_there_is_one() {
    query("SELECT WINDOWEND AS till, ROWTIME AS last FROM clicks WINDOW TUMBLING (SIZE 1 MINUTE) HAVING COUNT(*) = 4")
        .gives(0, r#"{"till":"1970-01-01T00:01:00Z","last":"1970-01-01T00:00:59.999999Z"}"#);
}

#[test]
fn explain_shows_what_is_pushed_to_the_scan_and_writes_nothing() {
    let folder = folder(
        "CREATE STREAM clicks WITH (source = 'clicks.json', time = 't', lateness = '1s');
        CREATE STREAM pairs AS SELECT a.user, a.unused, b.ms FROM clicks a JOIN clicks b WITHIN 1 SECOND ON a.user = b.user;
        CREATE STREAM spare WITH (source = 'users.csv');
        CREATE STREAM n WITH (sink = 'n.csv') AS SELECT SUM(ms) FROM pairs WINDOW TUMBLING (SIZE 1 HOUR) GROUP BY user",
    );
    let outcome = folder.run("docjoin run job.sql --explain");
    for words in ["hash on key, time bucket", "tumbling, 1h", "bounded by the groups of the open windows", "n.csv"] {
        assert!(outcome.stdout.contains(words), "no '{words}' in {}", outcome.stdout);
    }
    assert!(!outcome.says("nothing uses spare").stdout.contains("unused"), "{}", outcome.stdout);
    assert!(!folder.path("n.csv").exists());
}

#[test]
fn a_sort_under_a_limit_holds_little_and_gives_the_first_rows_of_the_whole_sort() {
    let folder = Folder::with(&[]);
    folder.run("docjoin generate clicks -n 3000 --users 50 -o c.json").gives(0, "");
    for query in [
        "SELECT * FROM c ORDER BY status DESC",
        "SELECT * FROM c ORDER BY ROWTIME, bytes DESC",
        "SELECT ip, status FROM c UNION ALL SELECT ip, bytes AS status FROM c ORDER BY status",
    ] {
        let run = |rest: &str| {
            let source = "CREATE STREAM c WITH (source = 'c.json', time = '_time');";
            folder.run(&format!("docjoin run --stats stats --block-size 20KB -e \"{source} {query} {rest}")).stdout
        };
        let peak_bytes = || folder.values("stats")[0]["peak_state_bytes"].as_u64().unwrap();
        let ((all, all_bytes), (first, first_bytes)) = ((run("\""), peak_bytes()), (run("LIMIT 7\""), peak_bytes()));
        assert!(first.lines().count() == 7 && all.starts_with(&first), "{query}: {first}");
        assert!(first_bytes * 20 < all_bytes, "{query}: {first_bytes} against {all_bytes}");
        assert!(run("LIMIT 7\" --explain").contains("bounded by the limit: keeps the first 7"));
    }
}

#[test]
fn with_lateness_state_is_flat_at_ten_times_the_input() {
    let folder = Folder::with(&[]);
    folder.run("for n in 1000 10000; do docjoin generate clicks -n $n --users 100000 -o $n.json; done").gives(0, "");
    for query in [
        "SELECT COUNT(DISTINCT ip) FROM c WINDOW HOPPING (SIZE 10 SECONDS, ADVANCE BY 5 SECONDS) GROUP BY userid",
        "SELECT COUNT(*) FROM c WINDOW SESSION (10 SECONDS) GROUP BY userid",
        "SELECT COUNT(*) FROM c WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY userid EMIT CHANGES",
        "SELECT MAX(bytes) OVER (PARTITION BY userid RANGE 10 SECONDS PRECEDING) FROM c",
    ] {
        let [short, long] = [1000, 10000].map(|count| {
            let source = format!("CREATE STREAM c WITH (source = '{count}.json', time = '_time', lateness = '2s');");
            let command = format!("docjoin run -e \"{source} {query}\" --block-size 4096 --stats stats -o /dev/null");
            folder.run(&command).gives(0, "");
            folder.values("stats")[0]["peak_state_bytes"].as_u64().unwrap()
        });
        assert!(short > 0 && long < short * 3 / 2, "{query}: {short} bytes, then {long}");
    }
}

#[test]
fn the_library_runs_a_script() {
    let folder = folder("");
    let source = format!("CREATE STREAM c WITH (source = '{}');", folder.path("clicks.json").display());
    let mut rows = Vec::new();
    let job = docjoin::Job::sql(&format!("{source} SELECT SUM(ms) AS ms FROM c"), ["--to", "csv"]).unwrap();
    assert_eq!(job.run(&mut rows).unwrap().inputs[0].read, 4);
    assert_eq!(String::from_utf8(rows).unwrap().split_whitespace().collect::<Vec<_>>(), ["ms", "22"]);
}
