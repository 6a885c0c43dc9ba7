//! No file is both read and written, written twice, or written under another format's name.

use crate::harness::Folder;

const FILES: [(&str, &str); 7] = [
    ("a.json", "{\"a\":1}\n"),
    ("job", "CREATE STREAM s WITH (source = 'a.json'); SELECT a FROM s"),
    ("sinks", "CREATE STREAM s WITH (source = 'a.json'); CREATE STREAM t WITH (sink = 'sinks') AS SELECT a FROM s"),
    ("schema.json", r#"{"$ref":"part%20of%20it.json"}"#),
    ("part of it.json", "{}"),
    ("hosts", "127.0.0.1:1\n"),
    ("ca.pem", "not a certificate"),
];

/// Each command must be refused with these words, and leave every file as it was.
fn refuses(cases: &[(&str, &str)]) {
    let folder = Folder::with(&FILES);
    let links = "ln a.json hard; ln -s a.json soft; mkdir in; cp a.json in; ln in/a.json member; ln -s in door; \
        ln -s in/new dangling; : > empty; : > in/empty";
    folder.run(links).gives(0, "");
    let contents = || folder.run("find . -type f -exec cksum {} + | sort; find . | sort").stdout;
    let before = contents();
    for (command, words) in cases {
        let outcome = folder.run(&format!("timeout 20 docjoin {command}"));
        assert!(outcome.status == 2 && outcome.stderr.contains(words), "{command}: {}", outcome.stderr);
        assert_eq!(contents(), before, "{command}");
    }
}

#[test]
fn nothing_that_is_read_is_overwritten_under_any_name() {
    let input = "would overwrite the input";
    refuses(&[
        ("filter --rejects a.json < a.json", input),
        ("filter /dev/stdin --stats soft < hard", input),
        ("filter /dev/fd/3 --duplicates hard --dedup-key a 3< a.json", input),
        ("filter soft --rejects hard", input),
        ("filter a.json >> hard", "standard output would overwrite the input"),
        ("filter a.json -o /dev/stdout >> a.json", input),
        ("filter *.json -o schema.json", input),
        ("filter in/a.json soft -o hard", input),
        ("filter a.json --explain >> a.json", input),
        ("filter a.json -o hard --state state", input),
        ("filter a.json -o hard --follow", input),
        ("enrich in a.json --on a --rejects hard", input),
        ("patterns a.json >> hard", input),
        ("run job -o job", "would overwrite the script"),
        ("run sinks", "would overwrite the script"),
        ("filter a.json --schema schema.json -o schema.json", "would overwrite the schema"),
        ("filter a.json --schema schema.json --rejects 'part of it.json'", "would overwrite the schema"),
        ("filter a.json --cluster hosts --rank 0 -o hosts", "would overwrite the hosts file"),
    ]);
}

#[cfg(feature = "mqtt")]
#[test]
fn a_certificate_is_not_overwritten() {
    refuses(&[("filter 'mqtts://127.0.0.1:1/t?ca=c%61.pem' -o ca.pem", "would overwrite the certificate")]);
}

#[cfg(feature = "sqlite")]
#[test]
fn a_warehouse_is_kept_apart_too() {
    let script = "run -e \"CREATE STREAM s WITH (source = 'in'); CREATE TABLE t AS SELECT a FROM s\" --warehouse";
    refuses(&[
        (&format!("{script} in/w.db"), "is read back"),
        (&format!("{script} w --rejects w.lock"), "name the same file"),
        (&format!("{script} w.CSV"), "It writes SQLite alone"),
    ]);
}

#[test]
fn nothing_is_written_where_a_later_run_would_read_it() {
    let back = "is read back as a part of the input";
    refuses(&[
        ("filter in -o in/out.json", back),
        ("filter in -o in/a.json", back),
        ("filter in -o member", back),
        ("filter door --rejects in/../in/bad", back),
        ("filter in --stats dangling", back),
        ("filter in > in/empty", back),
        ("patterns in > in/empty", back),
        ("filter '*.json' -o out.json", back),
        ("filter './**/a*.json' -o door/all.json", back),
        ("filter 'door/*.json' --follow -o in/out.json", back),
        ("filter a.json --follow -o a.json.1", back),
        ("filter in --state in/state", "would be read as a part of the input in"),
        ("filter '**/*' --state state", "would be read as a part of the input"),
        ("enrich a.json in --on a --index-dir in", "would be read as a part of the input in"),
    ]);
    let folder = Folder::with(&FILES);
    let apart = "mkdir in; cp a.json in; for run in 1 2; do docjoin filter 'in/*.json' -o in/out.ndjson; done";
    folder.run(&format!("{apart}; docjoin filter in/a.json -o in/.out; cat in/out.ndjson")).gives(0, r#"{"a":1}"#);
}

#[test]
fn no_file_is_written_twice() {
    refuses(&[
        ("filter a.json -o in/new --rejects door/new", "name the same file"),
        ("filter a.json -o dangling --stats in/new", "name the same file"),
        ("filter a.json --rejects member --stats in/a.json", "name the same file"),
        ("filter a.json --rejects empty > empty", "standard output and --rejects name the same file"),
        ("filter a.json --state state -o state/rows", "for checkpoints alone"),
    ]);
}

#[test]
fn rows_and_rejects_can_share_standard_output() {
    let folder = Folder::with(&[("a.json", "{\"a\":1}\nbroken\n")]);
    folder.run("docjoin filter a.json --rejects /dev/stdout --stats /dev/stdout > all").gives(0, "");
    assert_eq!(folder.values("all").len(), 3);
}

#[test]
fn a_file_is_never_given_another_format_s_extension() {
    let rows = "It writes .ndjson, .json, .geojson, .xml, .bson, .csv, .tsv, .parquet or .arrow";
    let names = "db SQLite xlsx Avro orc yaml zip json.gz csv.XZ bz2 lz4 kml".split(' ');
    let commands: Vec<String> = names.map(|extension| format!("filter a.json -o out.{extension}")).collect();
    refuses(&commands.iter().map(|command| (&**command, rows)).collect::<Vec<_>>());
    refuses(&[
        ("filter a.json --to csv -o out.xls", rows),
        ("generate events --count 1 -o out.db", rows),
        (
            "run -e \"CREATE STREAM s WITH (source = 'a.json'); CREATE STREAM t WITH (sink = 't.orc') AS SELECT a FROM s\"",
            rows,
        ),
        ("filter a.json --rejects bad.gz", "It writes JSON alone"),
        ("filter a.json --duplicates same.csv --dedup-key a", "It writes JSON alone"),
        ("filter a.json --stats stats.yml", "It writes JSON alone"),
    ]);
    Folder::with(&FILES).run("docjoin filter a.json -o db --rejects bad.log && cat db").gives(0, r#"{"a":1}"#);
}

#[test]
fn the_limit_on_a_file_s_size_is_an_error_that_names_the_file() {
    let rows: String = (0..3000).map(|n| format!("{{\"n\":{n},\"k\":\"{:x<400}\"}}\nbroken\n", "")).collect();
    let folder = Folder::with(&[("a.json", &rows)]);
    for (command, name) in [
        ("filter a.json -o rows", "rows"),
        ("filter a.json > rows", "cannot write the rows"),
        ("filter a.json --keep 'n < 0' --rejects bad", "bad"),
        ("filter a.json --dedup-key k --duplicates same", "same"),
        ("filter a.json --dedup-key n --state state -o /dev/null", "state"),
        ("filter a.json --to csv -o /dev/null", "CSV"),
        ("filter a.json -o /dev/null --stats counts", "counts"),
        ("generate events --count 1000 -o made", "made"),
    ] {
        let outcome = folder.run(&format!("ulimit -f 0; docjoin {command}"));
        let error = outcome.gives(2, "").stderr.lines().last().unwrap_or_default();
        assert!(error.contains("File too large") && error.contains(name), "{command}: {error}");
    }
}
