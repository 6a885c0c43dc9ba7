//! Arrivals and departures, while the depots are edited in MongoDB.

use crate::harness::Folder;
use crate::mongod::Mongod;
use crate::printed;
use crate::program::wait_until;
use bson::{Document, doc};
use serde_json::Value;
use std::io::Write;

const HEADING: &str = "Depot arrivals and departures";

fn square(west: f64) -> Document {
    let corners = [(0.0, 0.0), (0.02, 0.0), (0.02, 0.02), (0.0, 0.02), (0.0, 0.0)];
    doc! { "type": "Polygon", "coordinates": [corners.map(|(x, y)| vec![west + x, 52.2 + y]).to_vec()] }
}

#[test]
#[ignore = "needs MongoDB"]
fn vans_come_and_go_and_so_do_depots() {
    let (folder, server) = (Folder::with(&[("positions.ndjson", "")]), Mongod::replica_set());
    server.insert("depots", [doc! { "_id": 1, "name": "north", "shape": square(0.1) }]);
    let command = printed(HEADING, "sh").replace("mongodb://db.example.org/fleet.depots", &server.address("depots"));
    assert!(!command.contains("example.org"));
    let events = || {
        let text = std::fs::read_to_string(folder.path("events.ndjson")).unwrap_or_default();
        Vec::from_iter(text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()))
    };
    let (mut positions, mut t) = (std::fs::File::create(folder.path("positions.ndjson")).unwrap(), 0);
    // A van reports from one place until that has led to the nth event, which must have the time of one such report.
    let mut report = |van: u32, lon: f64, nth: usize| {
        let first = t + 1;
        wait_until(&format!("event {nth} is written"), || {
            t += 1;
            positions
                .write_all(format!("{{\"van\":{van},\"t\":{t},\"lat\":52.21,\"lon\":{lon}}}\n").as_bytes())
                .unwrap();
            events().len() >= nth
        });
        assert!((first..=t).contains(&events()[nth - 1]["t"].as_u64().unwrap()), "{:?}", events());
    };

    let mut live = folder.spawn(&command);
    report(1, 0.11, 1);
    report(1, 0.15, 2);
    server.insert("depots", [doc! { "_id": 2, "name": "east", "shape": square(0.14) }]);
    report(1, 0.15, 3);
    report(2, 0.11, 4);
    server.update("depots", 2, doc! { "$set": { "shape": square(0.16) } });
    report(1, 0.15, 5);
    live.signal("TERM").outcome();
    server.collection("depots").delete_one(doc! { "_id": 1 }).run().unwrap();
    let _live = folder.spawn(&command);
    report(2, 0.11, 6);

    let timeless = |event: Value| ["van", "event", "depot"].map(|field| event[field].clone());
    let expected = printed(HEADING, "json").lines().map(|line| serde_json::from_str(line).unwrap());
    assert_eq!(Vec::from_iter(events().into_iter().map(timeless)), Vec::from_iter(expected.map(timeless)));
}
