//! Passwords stay out of messages and files' names, and documents out of other users' reach.

use crate::harness::Folder;
use std::net::TcpListener;

#[test]
fn an_address_in_the_wrong_place_is_refused_without_its_password() {
    let (folder, server) = (Folder::with(&[("a.ndjson", "{\"k\":1}")]), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = format!("me:sesame@{}/a.b?password=sesame", server.local_addr().unwrap());
    let table = "CREATE STREAM s WITH (source = 'a.ndjson'); CREATE TABLE t AS SELECT k FROM s";
    let flags = ["--rejects", "--stats", "--state", "--index-dir", "--dedup-key k --duplicates"];
    let commands = flags.map(|flag| format!("enrich a.ndjson a.ndjson --on k {flag} 'kafka://{address}'"));
    for command in commands.into_iter().chain([
        format!("run 'postgres://{address}'"),
        format!("filter a.ndjson -o 'MONGODB://{address}'"),
        format!("run -e \"{table}\" --warehouse 'dbname=shop password=sesame'"),
    ]) {
        let outcome = folder.run(&format!("docjoin {command}"));
        assert!(!outcome.gives(2, "").says("docjoin: error").stderr.contains("sesame"), "{}", outcome.stderr);
        assert_eq!(folder.listing(), ["a.ndjson"], "{command}");
    }
}

#[test]
fn only_their_owner_can_read_state_and_indexes() {
    let table: String = (0..20_000).map(|key| format!("{{\"k\":{key}}}\n")).collect();
    let folder = Folder::with(&[("a.ndjson", "{\"k\":1}"), ("table.ndjson", &table)]);
    let job = "enrich a.ndjson table.ndjson --on k --memory 64KiB --state state --index-dir indexes -o rows";
    folder.run(&format!("umask 0; docjoin {job}")).gives(0, "").says("indexed in");
    folder.run("find state indexes -type f -printf '%h %m\\n' | sort -u").gives(0, "indexes 600 state 600");
}
