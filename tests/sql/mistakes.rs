//! What a wrong script is told.

use crate::harness::{Folder, Outcome};

const HEAD: &str =
    "CREATE STREAM c WITH (source = 'c.json', time = 't'); CREATE STREAM plain WITH (source = 'c.json');";

fn run(script: &str) -> Outcome {
    Folder::with(&[("job.sql", script), ("c.json", "{\"k\":1,\"t\":1}\n")]).run("docjoin run job.sql")
}

/// Each line is a statement with `^` before the place at fault, then `=>` and words of the message.
#[track_caller]
fn assert_refused(cases: &str) {
    for case in cases.trim().lines() {
        let (marked, words) = case.trim().split_once(" => ").unwrap();
        let (column, statement) = (marked.split('^').next().unwrap().chars().count(), marked.replace('^', ""));
        let outcome = run(&format!("{HEAD}\n{statement}\n"));
        outcome.gives(2, "").says(&format!("job.sql:2:{}: error: ", column + 1)).says(words);
        let lines: Vec<&str> = outcome.stderr.lines().collect();
        let indent = lines[1].strip_suffix(&statement).expect(&outcome.stderr);
        assert_eq!(lines[2].find('^'), Some(indent.len() + column), "{}", outcome.stderr);
    }
}

#[test]
fn a_mistake_gets_its_line_its_column_and_a_hint() {
    assert_refused(
        "^SELEC k FROM c => did you mean SELECT
        SELECT 'é' AS é FROM ^plane => did you mean plain
        CREATE STREAM ^gone WITH (source = 'gone.json'); SELECT k FROM gone => gone.json: No such file
        CREATE STREAM a WITH (sink = 'o') AS SELECT k FROM c; CREATE STREAM ^b WITH (sink = './o') AS SELECT t FROM c => same file
        SELECT ^FROM c => expected a value
        SELECT ^lowr(k) FROM c => did you mean lower
        SELECT k FROM c WHERE k = ^'one => never closed
        SELECT ^k, COUNT(*) FROM c => add it to GROUP BY
        SELECT k FROM c WHERE ^COUNT(*) > 1 => use HAVING
        SELECT ^k FROM c a JOIN c b ON a.k = b.k => a.k or b.k
        SELECT ^totl FROM (SELECT SUM(k) AS total FROM c) => did you mean total
        SELECT COUNT(*) FROM c GROUP BY k ^WINDOW TUMBLING (SIZE 1 MINUTE) => the order is
        SELECT COUNT(*) FROM c WINDOW TUMBLING (SIZE ^5) => needs a unit
        SELECT COUNT(*) FROM c WINDOW ^TUMBLING (SIZE 0 SECONDS) => more than zero
        SELECT COUNT(*) FROM plain ^WINDOW TUMBLING (SIZE 1 MINUTE) => time = 'PATH'
        SELECT ^window_start, COUNT(*) FROM c WINDOW SESSION (1 HOUR) => did you mean WINDOWSTART
        SELECT c.k FROM c ^JOIN plain WITHIN 1 HOUR ON c.k = plain.k => plain has none
        SELECT k FROM c UNION ALL ^SELECT k, t FROM c => has 2 column(s)
        SELECT k FROM c; ^SELECT t FROM c => one bare SELECT
        CREATE STREAM ^C AS SELECT k FROM c => declared twice
        CREATE STREAM x WITH (source = 'c.json', ^latenes = '5s') => did you mean lateness
        CREATE STREAM x WITH (source = 'c.json', lateness = ^'5m') => 5min
        CREATE STREAM x WITH (source = ^'${DOCJOIN_UNSET}') => no DOCJOIN_UNSET
        CREATE STREAM ^x WITH (source = 'c.json', lateness = '5s'); SELECT k FROM x => time = 'PATH'
        CREATE STREAM x WITH (sink = ^'x.csv', output_key = 'k') AS SELECT k FROM c => output_key is a message's key",
    );
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    assert_refused(
        "^WITH RECURSIVE x AS (SELECT k FROM c) SELECT k FROM x => cannot read its own rows
        INSERT INTO ^x SELECT k FROM c => that is declared before it
        CREATE TABLE ^x AS SELECT k FROM c => add --warehouse
        CREATE STREAM x (^k INT PRIMARY KEY) WITH (source = 'c.json') => one column of a table
        CREATE STREAM x WITH (kafka_topic = ^'t') => kafka://host:9092/t
        SELECT ^* EXCLUDE (j) FROM (SELECT k FROM c) => * has no column j
        SELECT k FROM c ^PIVOT (SUM(t) FOR k IN (1)) => FILTER (WHERE
        SELECT k FROM c WHERE k IN (^SELECT k, t FROM c) => must select 1 column
        SELECT (SELECT ^a.k FROM c b) FROM c a => only its subquery's own WHERE
        SELECT a.k FROM c a JOIN c b ON ^a.k IN (SELECT k FROM c) => put it in WHERE
        SELECT a.k FROM c a ^JOIN c b NEAR '5m' => WITH (place =
        SELECT * FROM ^read_avro('c.json') => there is no table function
        SELECT COUNT(*) FROM c ^WINDOW SESSION (1 HOUR, FILL NULL) => takes no FILL
        SELECT COUNT(*) FROM c WINDOW TUMBLING (SIZE 1 DAY, TIME ZONE ^'Mars') => not a time zone
        SELECT a.k FROM c a JOIN c b NEAREST BY ^a.t => PLACE, or the distance()
        SELECT a.k FROM c a JOIN c b ON a.k = b.k TRACK BY ^b.k => the stream before the JOIN
        SELECT a.k FROM c a FULL JOIN c b ON a.k = b.k TRACK BY ^a.k => a full join cannot
        ^SELECT SUM(n) FROM (SELECT COUNT(*) AS n FROM c GROUP BY k EMIT CHANGES) WINDOW TUMBLING (SIZE 1 HOUR) => keep changing
        SELECT COUNT(*) FROM c WINDOW SESSION (1 HOUR) ^EMIT CHANGES => SESSION
        SELECT COUNT(*) FROM c EMIT FINAL ^EMIT CHANGES => found EMIT
        SELECT k FROM c ^WINDOW TUMBLING (SIZE 1 HOUR) => nothing uses this WINDOW",
    );
}

#[test]
fn an_excerpt_shows_no_password() {
    let source = "source = 'mongodb://me:hunter2@localhost/shop.users?tlsCertificateKeyFilePassword=hunter2'";
    for script in [
        format!("CREATE TABLE u WITH ({source}, refrsh = '1s');"),
        format!("CREATE TABLE u WITH ({});", source.trim_end_matches('\'')),
        format!("CREATE TABLE u WITH ({});", source.replace('\'', "\"")),
        format!("CREATE TABLE u WITH ({});", source.replace('\'', "")),
        format!("CREATE TABLE u WITH ({});", source.replace(" =", "")),
        format!("CREATE TABLE u WITH ({});", source.replace("source", "format")),
        format!("CREATE TABLE u WITH ({});", source.replace("source", "time")),
    ] {
        let outcome = run(&script);
        outcome.gives(2, "").says("job.sql:1:").says("mongodb://");
        assert!(!outcome.stderr.contains("hunter2"), "{}", outcome.stderr);
    }
}

#[test]
fn a_misspelt_field_is_named_even_when_a_limit_stops_the_reading() {
    run("CREATE STREAM c WITH (source = 'c.json'); SELECT K FROM c LIMIT 1")
        .gives(0, r#"{"K":null}"#)
        .says("the path K never resolved; the nearest that does is k");
}

#[test]
fn no_damage_to_a_script_makes_a_panic() {
    let script = "CREATE STREAM c (k INT) WITH (source = 'c.json', time = 't', lateness = '1s'); \
        CREATE STREAM j AS SELECT a.*, x FROM c a FULL JOIN c b WITHIN (1 SECOND, 2 SECONDS) ON a.k = b.k \
        CROSS JOIN UNNEST(a.xs) WITH ORDINALITY AS x WHERE b.t > 0 UNION ALL SELECT * FROM c; \
        SELECT k, WINDOWSTART, SUM(t) FILTER (WHERE k > 0) AS n, LAG(k, 2) OVER (PARTITION BY k) FROM j \
        WINDOW HOPPING (SIZE 2 SECONDS, ADVANCE BY 1 SECOND) GROUP BY 1 HAVING COUNT(*) > 0 \
        QUALIFY RANK() OVER (PARTITION BY WINDOWSTART ORDER BY n DESC) = 1 ORDER BY ROWTIME, 2 LIMIT 5";
    let other = "CREATE STREAM c WITH (source = 'c.json', time = 't'); WITH w ( n ) AS ( VALUES ( 1 ) , ( 2 ) ) \
        SELECT DISTINCT ON ( a.k ) a.k , ( SELECT COUNT(*) FROM c d WHERE d.t < a.t ) AS n , unnest( a.xs ) \
        FROM TABLE ( HOP ( TABLE c , DESCRIPTOR(t) , INTERVAL '1' SECOND , INTERVAL '2' SECOND ) ) a , w , 'c.json' b \
        WHERE b.t BETWEEN a.t AND a.t + 1 AND a.k NOT IN ( SELECT n FROM w WHERE n > a.k LIMIT 1 ) EXCEPT ALL \
        SELECT k , MEDIAN(t) , GROUPING(k) FROM c NATURAL JOIN c e GROUP BY ROLLUP ( k ) ORDER BY ALL LIMIT 2 OFFSET 1";
    let folder = Folder::with(&[("c.json", "{\"k\":1,\"t\":1,\"xs\":[1,2]}\n{\"k\":1,\"t\":2}\n")]);
    let (mut rng, mut runs) = (fastrand::Rng::with_seed(1), 0);
    folder.run(&format!("docjoin run -e \"{other}\" > /dev/null")).gives(0, "");
    for script in [script, other].repeat(1200) {
        let mut words: Vec<&str> = script.split(' ').collect();
        let (at, other) = (rng.usize(..words.len()), rng.usize(..words.len()));
        match rng.u32(..3) {
            0 => drop(words.drain(at..words.len().min(at + rng.usize(1..8)))),
            1 => words[at] = words[other],
            _ => words.insert(at, words[other]),
        }
        let text = words.join(" ").replace("c.json", folder.path("c.json").to_str().unwrap());
        let outcome = docjoin::Job::sql(&text, ["--threads", "1"]).and_then(|job| job.run(Vec::new()));
        runs += u32::from(outcome.is_ok());
    }
    assert!(runs > 50, "only {runs} damaged scripts ran");
}
