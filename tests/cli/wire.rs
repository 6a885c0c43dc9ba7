//! What a cluster's traffic shows to a proxy between two processes, and what comes of changing it.

use crate::harness::{Folder, Outcome, hosts::hosts};
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

const JOB: &str = "filter people.ndjson --dedup-key name --block-size 2000 -o rows-{rank}.ndjson";
const PEOPLE: usize = 400;

/// Passes bytes on, with a bit flipped in the one at `flipped`. Returns all that came.
fn forward(mut from: &TcpStream, mut to: &TcpStream, flipped: Option<usize>) -> Vec<u8> {
    let (mut seen, mut buffer) = (Vec::new(), [0; 4096]);
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if let Some(byte) = flipped.and_then(|at| buffer[..length].get_mut(at.checked_sub(seen.len())?)) {
            *byte ^= 1;
        }
        seen.extend(&buffer[..length]);
        let _ = to.write_all(&buffer[..length]);
    }
    let _ = to.shutdown(Shutdown::Write);
    seen
}

/// Rank 1 reaches rank 0 through the proxy, which flips a bit of what rank 1 sends. Gives the bytes of both ways too.
fn run_through_proxy(flipped: Option<usize>) -> (Folder, [Outcome; 2], Vec<u8>) {
    let (list, proxy) = (hosts(2), TcpListener::bind("127.0.0.1:0").unwrap());
    let first = list.lines().next().unwrap();
    let proxied = list.replace(first, &proxy.local_addr().unwrap().to_string());
    let people: String = (0..PEOPLE).map(|number| format!("{{\"name\":\"private person {number}\"}}\n")).collect();
    let folder = Folder::with(&[("hosts-0", &list), ("hosts-1", &proxied), ("people.ndjson", &people)]);
    let processes = [0, 1].map(|rank| {
        folder.spawn(&format!("env DOCJOIN_CLUSTER_SECRET=sesame docjoin {JOB} --cluster hosts-{rank} --rank {rank}"))
    });
    let caller = proxy.accept().unwrap().0;
    let called = std::iter::repeat_with(|| TcpStream::connect(first)).flatten().next().unwrap();
    let wire = std::thread::scope(|scope| {
        let answers = scope.spawn(|| forward(&called, &caller, None));
        [forward(&caller, &called, flipped), answers.join().unwrap()].concat()
    });
    let outcomes = processes.map(|mut process| process.outcome());
    (folder, outcomes, wire)
}

#[test]
fn no_document_and_no_secret_shows_on_the_wire() {
    let (folder, outcomes, wire) = run_through_proxy(None);
    outcomes.iter().for_each(|outcome| outcome.gives(0, "").says_nothing());
    assert_eq!(folder.values("rows-0.ndjson").len() + folder.values("rows-1.ndjson").len(), PEOPLE);
    assert!(wire.len() > 20 * PEOPLE, "only {} bytes went through the proxy", wire.len());
    let wire = String::from_utf8_lossy(&wire);
    assert!(["private", "people", "sesame"].iter().all(|text| !wire.contains(text)));
}

#[test]
fn a_changed_byte_stops_all_and_leaves_no_output() {
    // In the greeting's last field, the key exchange, and the data.
    for (flipped, why) in [(50, "has changed its bytes"), (70, "has changed its bytes"), (5000, "changed on the way")] {
        let (folder, outcomes, _) = run_through_proxy(Some(flipped));
        outcomes.iter().for_each(|outcome| _ = outcome.gives(2, "").says(why));
        assert_eq!(folder.listing(), ["hosts-0", "hosts-1", "people.ndjson"]);
    }
}
