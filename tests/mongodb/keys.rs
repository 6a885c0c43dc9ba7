//! A collection gives the rows that its dump gives, whatever the key.

use crate::mongod::Mongod;
use crate::program::{run, write_lines};
use bson::{Bson, Document, doc};

/// Extended JSON. Each is stored under the key, and each is looked up.
const KEYS: &str = r##"
    34  34.0  {"$numberLong":"34"}  {"$numberDecimal":"34.00"}  "34"  "34.0"  "34.000"  "034"  "3.4e1"  -34  "-34.0"
    0  -0.0  "0"  "-0"  "0.00"  "-0.0"  0.1  {"$numberDecimal":"0.10"}  "0.1"  "0.100"  1.5  "1.5"  "1.5000"  "1.51"
    9007199254740992  9007199254740993  9007199254740992.0  "9007199254740993"  9223372036854775807
    1e22  1e23  "100000000000000000000000"  {"$numberDecimal":"1E+23"}  1e-7  "0.0000001"  1.2345678901234568e18
    1234567890123456800  {"$numberDecimal":"123456789012345678901234567890"}  "123456789012345678901234567890"
    {"$numberDouble":"Infinity"}  {"$numberDouble":"-Infinity"}  {"$numberDouble":"NaN"}  {"$numberDecimal":"Infinity"}
    "tea"  "Tea"  "TEA"  "téa"  "t-ea"  ""  "a\u0000b"  "a"  "茶"
    {"$oid":"65a1b2c3d4e5f60718293a4b"}  "65a1b2c3d4e5f60718293a4b"  "65A1B2C3D4E5F60718293A4B"
    {"$oid":"123456789012345678901234"}  "123456789012345678901234"  {"$numberDecimal":"123456789012345678901234"}
    {"$date":"2026-03-04T05:06:07Z"}  "2026-03-04T05:06:07Z"  "2026-03-04T05:06:07.000Z"  "2026-03-04t05:06:07z"
    "2026-03-04T05:06:07+00:00"  {"$date":"2026-03-04T05:06:07.250Z"}  "2026-03-04T05:06:07.25Z"  "2026-03-04T05:06:08Z"
    {"$date":{"$numberLong":"-1500"}}  "1969-12-31T23:59:58.5Z"  {"$date":{"$numberLong":"253402300800000"}}
    {"$date":{"$numberLong":"9223372036854775807"}}  {"$date":{"$numberLong":"-9223372036854775808"}}
    true  false  "true"  "True"  1  null  []  [null]  [34]  [34,"tea",34.0]  ["a",true]  [{"x":1,"y":2},0]
    {"x":1,"y":2}  {"y":2,"x":1}  {"y":"2","x":1.0}  {"x":1,"y":2,"z":null}  {"x":[1],"y":2}  {"x":1}  {"x":[1,2]}
    {"x":{"deep":true}}  {}  {"x":null}  {"a.b":1}  {"0":1}  {"x":1.5}  {"x":"1.5000"}
    {"$binary":{"base64":"AAECAwQFBgcICQoLDA0ODw==","subType":"04"}}  {"$binary":{"base64":"AAE=","subType":"00"}}
    "00010203-0405-0607-0809-0a0b0c0d0e0f"  "00010203-0405-0607-0809-0A0B0C0D0E0F"
    {"$timestamp":{"t":5,"i":1}}  {"$minKey":1}  {"$maxKey":1}  {"$code":"true"}  {"$symbol":"tea"}
    {"$regularExpression":{"pattern":".*","options":""}}  "/.*/"  ".*"  "$k"
"##;

/// These are only looked up.
const PROBES: &str = r##"
    {"$ne":null}  {"$gt":""}  {"$exists":true}  {"$regex":".*"}  {"$regex":".*","$options":"i"}  {"$in":[34]}
    {"$where":"true"}  {"x":{"$gt":0}}  {"x":{"$regularExpression":{"pattern":".*","options":""}}}  {"$undefined":true}
    {"$uuid":"00010203-0405-0607-0809-0a0b0c0d0e0f"}
    {"$oid":"nonsense"}  {"$date":"never"}  {"$numberLong":"x"}  {"a\u0000b":1}  {"":1}  {"$ref":"a","$id":1}
    [[34],["tea"]]  3.4e1  340e-1  1e400  1e-400  1e99999999999999999999  0.1000000000000000055511151231257827
    123456789012345678901234567890123456789012345  {"@unit":"kg","#text":"34"}  "2026-03-04T05:06:07.000001Z"
"##;

fn stored(json: &str) -> Bson {
    serde_json::from_str::<serde_json::Value>(json).unwrap().try_into().unwrap()
}

/// Their `_id`s are not in the order of storing, which is a dump's order.
fn numbered(fields: impl IntoIterator<Item = Document>) -> impl Iterator<Item = Document> {
    (0..)
        .zip(fields)
        .map(|(number, fields): (i32, _)| doc! { "_id": number * 37 % 1009 }.into_iter().chain(fields).collect())
}

fn under_k() -> impl Iterator<Item = Document> {
    numbered(KEYS.split_whitespace().map(|key| doc! { "k": stored(key) }).chain([doc! {}]))
}

fn write_stream(server: &Mongod) {
    let keys = KEYS.split_whitespace().chain(PROBES.split_whitespace());
    write_lines(server.path("s.json"), keys.map(|key| format!(r#"{{"k":{key}}}"#)).chain(["{}".into()]));
}

/// Returns the rows. One key at a time matters too, since in a batch one key's query may cover for another's.
#[track_caller]
fn assert_as_dump(server: &Mongod, stream: &str, collection: &str, options: &str) -> Vec<String> {
    let in_order = |mut rows: Vec<String>| {
        // Only a plain collection tells the order of its documents.
        if collection.ends_with("view") || collection == "clustered" {
            rows.sort();
        }
        rows
    };
    let wanted = in_order(run(server.home(), &format!("enrich {stream} {} {options}", server.dump(collection))).rows());
    for way in ["", "--lookup-batch 1"] {
        let ended = run(server.home(), &format!("enrich {stream} {} {options} {way}", server.address(collection)));
        let rows = in_order(ended.rows());
        let only = |a: &[String], b: &[String]| a.iter().filter(|row| !b.contains(row)).cloned().collect::<Vec<_>>();
        assert!(
            rows == wanted,
            "{collection} {options} {way}\nlacks {:#?}\nadds {:#?}",
            only(&wanted, &rows),
            only(&rows, &wanted)
        );
    }
    wanted
}

#[test]
#[ignore = "needs mongod"]
fn every_type_of_key() {
    let server = Mongod::standalone();
    write_stream(&server);
    server.insert("indexed", under_k());
    server.index("indexed", "k");
    server.insert("bare", under_k());
    server.insert(
        "untexted",
        under_k().filter(|document| !document.to_string().replace("\"k\"", "").replace("\"_id\"", "").contains('"')),
    );
    let dump = server.dump("indexed");
    for collection in ["indexed", "bare", "untexted"] {
        assert_as_dump(&server, "s.json", collection, "--on k");
        assert_as_dump(&server, &dump, collection, "--on k");
    }
    let rows = assert_as_dump(&server, "s.json", "indexed", "--on k --select left.k,right._id");
    let partners = |key: &str| {
        rows.iter().filter(|row| row.starts_with(&format!(r#"{{"k":{key},"#)) && !row.ends_with("null}")).count()
    };
    assert_eq!([partners("34"), partners(r#""34""#), partners(r#""tea""#), partners("null")], [9, 7, 2, 0]);
}

#[test]
#[ignore = "needs mongod"]
fn a_key_is_never_an_operator() {
    let server = Mongod::standalone();
    server.insert("t", (0..50).map(|number| doc! { "k": format!("item{number}") }));
    let regex = r#"{"$regularExpression":{"pattern":".*","options":""}}"#;
    let keys = PROBES.split_whitespace().chain([regex, r#"".*""#, r#""$k""#]);
    write_lines(server.path("s.json"), keys.map(|key| format!(r#"{{"k":{key}}}"#)));
    server.profile();
    assert_eq!(
        run(server.home(), &format!("enrich s.json {} --on k --type inner", server.address("t"))).rows(),
        [""; 0]
    );
    // docjoin checks each match again, so only the server can tell that it did not run the key.
    let returned: Vec<i32> = server.lookups("t").iter().map(|query| query.get_i32("nreturned").unwrap()).collect();
    assert_eq!(returned.iter().max(), Some(&0));
}

#[test]
#[ignore = "needs mongod"]
fn a_collation_changes_no_row() {
    let server = Mongod::standalone();
    write_stream(&server);
    for (collection, collation) in [
        ("caseless", doc! { "locale": "en", "strength": 1 }),
        ("numeric", doc! { "locale": "de", "numericOrdering": true }),
        ("shifted", doc! { "locale": "fr", "strength": 2, "alternate": "shifted" }),
    ] {
        server.command(doc! { "create": collection, "collation": collation });
        // A collation cannot index a symbol.
        server.insert(collection, under_k().filter(|document| !matches!(document.get("k"), Some(Bson::Symbol(_)))));
        server.index(collection, "k");
        assert_as_dump(&server, "s.json", collection, "--on k");
    }
}

#[test]
#[ignore = "needs mongod"]
fn keys_in_arrays_views_and_converted_xml() {
    let server = Mongod::standalone();
    write_stream(&server);
    let values = || KEYS.split_whitespace().map(stored);
    server.insert("nested", numbered(values().map(|key| doc! { "a": [{ "k": key }, 7, { "k": "tea" }] })));
    assert_as_dump(&server, "s.json", "nested", "--on k=a.k --select right._id,right.a.k[0]");
    server.insert("deep", [doc! { "k": [[34], 1] }, doc! { "k": 34 }]);
    assert_as_dump(&server, "s.json", "deep", "--on k");
    server.insert("xml", [doc! { "@k": "34" }, doc! { "c:k": "tea" }, doc! { "k": { "@unit": "kg", "#text": "1.5" } }]);
    assert_as_dump(&server, "s.json", "xml", "--on k --select left.k,right._id");
    server.command(doc! { "create": "clustered", "clusteredIndex": { "key": { "_id": 1 }, "unique": true } });
    server.insert("clustered", under_k());
    assert_as_dump(&server, "s.json", "clustered", "--on k");

    server.insert("lists", [doc! { "k": [34, 34, "tea", "a"] }]);
    server.command(doc! { "create": "view", "viewOn": "lists", "pipeline": [{ "$unwind": "$k" }] });
    let rows = assert_as_dump(&server, "s.json", "view", "--on k");
    assert_eq!(rows.iter().filter(|row| row.starts_with(r#"{"left":{"k":[34,"tea",34.0]}"#)).count(), 3);
}

#[test]
#[ignore = "needs mongod"]
fn names_that_only_late_documents_spell_otherwise() {
    let server = Mongod::standalone();
    write_lines(server.path("s.json"), (0..8).map(|key| format!(r#"{{"k":{key}}}"#)));
    let plain = |count: i32| (0..count).map(|number| doc! { "a": { "k": -number }, "name": "plain", "unread": 1 });
    let marked = [
        doc! { "a": { "@k": 1 }, "@name": "attribute" },
        doc! { "c:a": [7, { "d:k": 2 }], "c:name": "prefix" },
        doc! { "C:a": { "d:k": 3 }, "name": "capital" },
        doc! { "a": { "k": { "@unit": "kg", "#text": 4 } }, "name": "text" },
    ];
    let odd = [
        ("both", doc! { "a": { "k": 99, "c:k": 5 }, "name": "both" }),
        ("nested", doc! { "a": [[{ "k": 5 }]], "name": "nested" }),
        ("dotted", doc! { "a": { "v1.0:k": 5 }, "name": "dotted" }),
    ];
    let options = "--on k=a.k --type inner --select right.name";
    for (collection, last) in odd {
        server.command(doc! { "create": collection, "collation": { "locale": "en", "strength": 1 } });
        server.insert(collection, plain(200).chain(marked.clone()).chain([last]));
        assert_eq!(assert_as_dump(&server, "s.json", collection, options).len(), 6, "{collection}");
    }
    // Each is alone in a large collection, and all but the last have the key under its usual name too.
    server.insert("large", plain(50_000));
    server.index("large", "a.k");
    let rare = [
        doc! { "a": { "k": 99, "c:k": 1 } },
        doc! { "a": { "k": 99 }, "c:a": { "k": 2 } },
        doc! { "a": [{ "k": 99 }, { "@k": 3 }] },
        doc! { "a": { "k": [99, { "#text": 4 }] } },
        doc! { "a": { "k": 99, "unseen": 0, "d:k": 5 }, "unseen": 0 },
        doc! { "@a": { "k": 6 } },
    ];
    server.profile();
    for mut document in rare {
        document.insert("name", "rare");
        server.insert("large", [document.clone()]);
        let ended = run(server.home(), &format!("enrich s.json {} {options}", server.address("large")));
        assert!(!ended.said.contains("is loaded"), "{}", ended.said);
        assert_eq!(ended.rows().len(), 2, "{document}");
        server.command(doc! { "delete": "large", "deletes": [{ "q": { "name": "rare" }, "limit": 0 }] });
    }
    let surveys = doc! { "appName": "docjoin", "command.aggregate": "large", "command.pipeline.0.$match": {} };
    assert_eq!(server.collection("system.profile").count_documents(surveys).run().unwrap(), 0, "a filter was refused");
}

#[test]
#[ignore = "needs mongod"]
fn every_condition_and_type_of_join() {
    let server = Mongod::standalone();
    let item = |number: i32| {
        let place = [f64::from(number % 7) / 1e3, 50.0];
        doc! { "k": number % 20, "c": number % 3, "name": format!("Item{}", number % 30), "t": number % 4, "at": place.to_vec() }
    };
    server.insert("t", numbered((0..300).map(item)));
    server.command(doc! { "createIndexes": "t", "indexes": [{ "key": { "k": 1, "name": -1 }, "name": "both" }] });
    let event =
        |n: i32| format!(r#"{{"k":[{n},{}],"c":{},"name":"item{n}","t":{},"at":[0.002,50]}}"#, n + 3, n % 3, n % 5);
    write_lines(server.path("s.json"), (5..25).map(event));
    for options in [
        "--on k --type semi",
        "--on k --type anti",
        "--on c --on k --type inner",
        "--on k --where left.c<right.c --right-keep t>0 --select right._id",
        "--on k --time t --asof --select right._id",
        "--on k --time t --within 1s --select right._id",
        "--on k --place at --nearest place --select right._id",
        "--on k --once left.name --select right._id",
        "--on k --match c=c --select right._id",
        "--on k --to csv",
    ] {
        assert!(!assert_as_dump(&server, "s.json", "t", options).is_empty(), "{options}");
    }
    // These load the collection, in `_id` order.
    server.insert("sorted", server.contents("t"));
    for options in
        ["--on k --type full", "--on name --ignore-case", "--place at --near 100m", "--on k --right-latest-by k"]
    {
        assert!(!assert_as_dump(&server, "s.json", "sorted", options).is_empty(), "{options}");
    }
}
