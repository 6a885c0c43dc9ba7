//! Computed indexes and records that are arrays, in joins and in SQL.

use crate::harness::Folder;

const FILES: [(&str, &str); 4] = [
    ("a.json", r#"{"k":1,"v":[10,20,30],"n":1,"lit":2,"items":[{"lit":true,"x":1},{"lit":false,"x":2}]}"#),
    ("b.csv", "k,n\n1,2\n"),
    ("s.json", r#"{"states":[["a",100,52.5,13.4],["b",200,48.1,11.5]]}"#),
    ("l.ndjson", "[\"a\",101,13.4,52.5]\n[\"b\",201,0,0]\n"),
];

#[test]
fn an_index_may_come_from_either_side() {
    let folder = Folder::with(&FILES);
    let select = "left.v[right.n] AS a, left.v[n] AS b, left.v[left.n - 1] AS c, left.items[lit].x";
    folder
        .run(&format!("docjoin join a.json b.csv --where 'left.v[right.n] = 30' --select '{select}'"))
        .gives(0, "{\"a\":30,\"b\":20,\"c\":10,\"x\":1}");
}

#[test]
fn records_that_are_arrays_have_keys_times_and_places() {
    let join = "docjoin join s.json l.ndjson --left-record states --on .[0] --time .[1] --within 1s \
        --left-place .[2],.[3] --right-place .[3],.[2] --near 1m --select 'left.[0], right.[1] AS t'";
    Folder::with(&FILES).run(join).gives(0, "{\"left.[0]\":\"a\",\"t\":101}");
}

#[test]
fn sql_indexes_by_columns_and_reads_rows_that_are_arrays() {
    let folder = Folder::with(&FILES);
    let streams: String =
        FILES.map(|(file, _)| format!("CREATE STREAM {} WITH (source = '{file}');", &file[..1])).concat();
    for (query, row) in [
        ("SELECT v[n] AS p, a.v[a.n + 1] AS q, items[lit].x FROM a", r#"{"p":20,"q":30,"x":1}"#),
        ("SELECT a.v[b.n] AS p, a.items[lit].x FROM a JOIN b ON a.k = b.k", r#"{"p":30,"x":1}"#),
        ("SELECT w[m] AS p, items[lit].x FROM (SELECT v AS w, n - 1 AS m, items, lit FROM a) d", r#"{"p":10,"x":1}"#),
        ("SELECT .[0] AS id FROM l WHERE .[1] > 200", r#"{"id":"b"}"#),
        ("SELECT l.[1] AS t FROM s JOIN l ON s.[0] = l.[0] WHERE s.[2] > 50", r#"{"t":101}"#),
    ] {
        folder.run(&format!("docjoin run -e \"{streams} {query}\"")).gives(0, row);
    }
}
