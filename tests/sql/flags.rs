//! `--explain=sql`, through the program. tests/twin has its random jobs.

use crate::harness::{FAIR, Folder};

const ORDERS: &str = r#"{"id":1,"from":"it's","a b":{"k":"X"},"items":[{"n":1,"sku":"x"},{"n":2,"sku":"y"}],"input":5}
{"id":2,"from":"${HOME}","a b":{"k":"y"},"items":[],"input":6}"#;

fn folder() -> Folder {
    Folder::with(&[("o.ndjson", ORDERS), ("p.csv", "id,sku,price\n1,x,3\n7,y,4\n")])
}

#[test]
fn a_printed_job_writes_the_same_bytes() {
    let (folder, fair) = (folder(), format!("join samples/events.xml samples/visitors.ndjson {FAIR} --array Topic"));
    let jobs = [
        &fair,
        "filter o.ndjson o.ndjson --to xml",
        "filter o.ndjson --select 'from, input, id + 1, . AS whole, .id AS dotted -- why'",
        r#"filter o.ndjson --keep '"from" = '"'"'${HOME}'"'" --to table"#,
        "filter o.ndjson --select '* EXCLUDE (items), id * 2 AS twice' --to csv --csv-raw",
        "filter o.ndjson --select 'list_transform(items, x -> x.n + id) AS ns, {k: id} AS o'",
        "join o.ndjson p.csv --on 'a b/k=sku' --ignore-case --select 'left.id, right.id, LEFT.id + right.price'",
        "join o.ndjson p.csv --on 'items[n > 1].sku=sku' --names o,p --where 'left.id < p.id OR false'",
        "join o.ndjson p.csv --on 'right.sku=left.items[0].sku, id' --type full --to csv",
        "join o.ndjson p.csv --on '(id + 6)=id' --type semi --select 'id, left.input'",
        "join o.ndjson p.csv --on id --type left --select '*, left.id'",
        "join o.ndjson p.csv --on id --type anti",
        "join o.ndjson p.csv --on id --type anti --select '* RENAME (id AS n), input + 1 AS more'",
        "join o.ndjson p.csv --on id --type left --select '*, left.id AS own'",
        "join o.ndjson p.csv --on id --select 'left.* REPLACE (right.price AS input), right.*' --to csv",
        "join o.ndjson p.csv --on id --left-time id --track from --select '$event, left.id, right'",
        "enrich o.ndjson p.csv --on id --refresh 1h --names o,p --select 'left.* EXCLUDE (items), right.price'",
        "enrich o.ndjson p.csv --on id --right-latest-by id --strict --rejects r.ndjson",
    ];
    let differs = |job: &&str| {
        let flagged = folder.run(&format!("docjoin {job}"));
        let scripted = folder.run(&format!("docjoin {job} --explain=sql > job.sql && docjoin run job.sql"));
        let [expected, found] =
            [flagged, scripted].map(|it| if it.status == 0 { Ok(it.stdout) } else { Err(it.stderr) });
        let is_alike = expected == found && expected.as_ref().is_ok_and(|rows| !rows.is_empty());
        (!is_alike).then(|| format!("{job}\n{}{found:?}\n{expected:?}\n", folder.read("job.sql")))
    };
    let faults: Vec<String> = jobs.iter().filter_map(differs).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_target_becomes_a_sink_and_secrets_stay_out() {
    let folder = folder();
    let job = "docjoin filter o.ndjson --select id -o ids.tsv --threads 1 --explain=sql";
    folder.run(&format!("{job} > job.sql && docjoin run job.sql && cat ids.tsv")).gives(0, "id 1 2");
    assert!(folder.read("job.sql").starts_with("-- No part of a script: --threads"));

    let job = "docjoin filter 'postgres://me:hunter2@localhost/shop?password=hunter2&table=a.b' --explain=sql";
    let script = folder.run(job).stdout;
    assert!(script.contains("'postgres://localhost/shop?table=a.b'") && script.contains("-- Logins"), "{script}");
    assert!(!script.contains("hunter2"));
}

#[test]
fn what_a_script_cannot_say_is_refused() {
    let run = |job: &str| folder().run(&format!("docjoin {job} --explain=sql"));
    run("join o.ndjson p.csv --on /Order/id=id").gives(2, "").says("a script cannot say this --on");
    run("join o.ndjson p.csv --on id --select '* EXCLUDE (sku)'").gives(2, "").says("each with its own EXCLUDE");
    run("run samples/audience.sql").gives(2, "").says("only a join");
}
