//! What a cluster refuses, says and survives. Its rows are checked in `twin`, `sql` and `long`.

use crate::harness::{FAIR, Folder, Outcome, hosts::hosts};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

const JOB: &str = "filter samples/visitors.ndjson";

/// Runs rank 0 and rank 1 with these commands, each after its environment.
fn pair(commands: [&str; 2]) -> [Outcome; 2] {
    let folder = Folder::with(&[("hosts", &hosts(2))]);
    let run = |rank: usize| folder.run(&format!("{} --cluster hosts --rank {rank}", commands[rank]));
    std::thread::scope(|scope| [0, 1].map(|rank| scope.spawn(move || run(rank))).map(|run| run.join().unwrap()))
}

#[test]
fn stdout_has_nothing_but_the_rows() {
    let (folder, job) =
        (Folder::with(&[]), format!("join samples/events.xml samples/visitors.ndjson {FAIR} --block-size 300"));
    let outcomes = folder.run_cluster(3, &job);
    assert!(outcomes.iter().all(|outcome| outcome.status == 0));
    let mut rows: Vec<&str> = outcomes.iter().flat_map(|outcome| outcome.stdout.lines()).collect();
    rows.sort();
    folder.run(&format!("docjoin {job} | LC_ALL=C sort")).gives(0, &rows.join(" "));
    assert!(!rows.is_empty());
}

#[test]
fn a_peer_with_another_job_or_secret_is_refused() {
    let job = format!("docjoin {JOB}");
    for (other, why) in [
        (format!("{job} --keep 'Profile.Age > 30'"), "it runs another job"),
        (format!("{job} --to xml"), "it runs another job"),
        (format!("{job} --state state"), "whether it has --state"),
        (format!("DOCJOIN_CLUSTER_SECRET=sesame {job}"), "it lacks this process's secret"),
    ] {
        for (rank, outcome) in pair([&job, &other]).iter().enumerate() {
            outcome.gives(2, "").says(&format!("rank {} (127.", 1 - rank)).says(why);
            assert!(!outcome.stderr.contains("sesame"));
        }
    }
    let secret = format!("DOCJOIN_CLUSTER_SECRET=sesame {job}");
    assert!(pair([&secret, &secret]).iter().all(|outcome| outcome.status == 0));
}

#[test]
fn a_peer_with_other_files_is_refused() {
    let job = |text: &str| {
        format!("mkdir {text}; cd {text}; ln -s ../hosts; echo '{{\"{text}\":1}}' > a.json; docjoin filter a.json")
    };
    pair([&job("a"), &job("bb")])[0].gives(2, "").says("its input files differ");
}

#[test]
fn a_peer_of_another_version_is_refused() {
    let list = hosts(2);
    let (folder, listener) =
        (Folder::with(&[("hosts", &list)]), TcpListener::bind(list.lines().next().unwrap()).unwrap());
    let mut process = folder.start(&format!("{JOB} --cluster hosts --rank 1"));
    let greeting = [&b"docjoinC\x050.0.1\x00\x02"[..], &[0; 32]].concat();
    let (mut socket, _) = listener.accept().unwrap();
    socket.write_all(&[&[greeting.len() as u8], &greeting[..]].concat()).unwrap();
    process.outcome().gives(2, "").says("it is docjoin version 0.0.1");
}

#[test]
fn a_caller_that_is_not_docjoin_does_no_harm() {
    let list = hosts(2);
    let folder = Folder::with(&[("hosts", &list)]);
    let mut first = folder.start(&format!("{JOB} --cluster hosts --rank 0"));
    let mut socket =
        std::iter::repeat_with(|| TcpStream::connect(list.lines().next().unwrap())).flatten().next().unwrap();
    socket.write_all(b"\x04ping").unwrap();
    let _ = socket.read_to_end(&mut Vec::new());
    folder.run(&format!("docjoin {JOB} --cluster hosts --rank 1")).gives(0, "");
    assert_eq!(first.outcome().status, 0);
}

#[test]
fn a_missing_peer_is_named() {
    let folder = Folder::with(&[("hosts", &hosts(2))]);
    for rank in 0..2 {
        let outcome = folder.run(&format!("docjoin {JOB} --cluster hosts --rank {rank} --retry-for 100ms -o out"));
        outcome.gives(2, "").says(&format!("the cluster is missing rank {} (127.", 1 - rank));
    }
    assert_eq!(folder.listing(), ["hosts"]);
}

#[test]
fn what_cannot_be_divided_is_refused_by_name() {
    let folder = Folder::with(&[("hosts", &hosts(2)), ("remote", "127.0.0.1:17100\n0.0.0.0:17101")]);
    let table =
        "CREATE STREAM v WITH (source = 'samples/visitors.ndjson', time = 'Time'); CREATE TABLE t AS SELECT Id FROM v";
    for (job, why) in [
        ("filter -".into(), "can be read by one process only"),
        ("filter <(echo)".into(), "can be read by one process only"),
        (format!("run -e \"{table}\" --warehouse store.db"), "a --warehouse, in SQLite or PostgreSQL, has one writer"),
        (format!("{JOB} --to csv"), "name them with --select"),
    ] {
        folder.run(&format!("docjoin {job} --cluster hosts --rank 0")).gives(2, "").says(why);
    }
    folder.run(&format!("docjoin {JOB} --cluster remote --rank 0")).gives(2, "").says("DOCJOIN_CLUSTER_SECRET");
    assert_eq!(folder.listing(), ["hosts", "remote"]);
}

#[test]
fn a_hosts_file_is_taken_as_people_save_it() {
    let list = hosts(1);
    for (text, why) in [
        (format!("\u{feff}# the cluster\r\n\r\n  {}  # here\r\n", list.trim()), ""),
        ("localhost\n".into(), "each host is one host:port"),
        ("a:1, b:2\n".into(), "each host is one host:port"),
        ("a:1\nA:1\n".into(), "has a:1 twice"),
        ("\n".into(), "has no hosts"),
    ] {
        let outcome = Folder::with(&[("hosts", &text)]).run(&format!("docjoin {JOB} --cluster hosts --rank 0"));
        assert_eq!(outcome.says(why).status, if why.is_empty() { 0 } else { 2 });
    }
    Folder::with(&[("hosts", &list)]).run(&format!("docjoin {JOB} --cluster hosts --rank 1")).says("at most 0");
}

#[test]
fn two_processes_never_write_one_file() {
    let job = format!("docjoin {JOB} -o out.ndjson --retry-for 2s");
    let outcomes = pair([&job, &job]);
    assert!(outcomes.iter().all(|outcome| outcome.status == 2));
    assert!(outcomes.iter().any(|outcome| outcome.stderr.contains("put {rank} in its name")));
}

#[test]
fn one_process_s_failure_stops_all_and_leaves_no_output() {
    let folder = Folder::with(&[("a.json", "{}\n"), ("b.json", "{\n")]);
    let outcomes = folder.run_cluster(3, "filter a.json b.json --strict -o out-{rank}.json");
    outcomes[1].gives(2, "").says("b.json:1");
    for rank in [0, 2] {
        outcomes[rank].gives(2, "").says("the cluster has stopped: rank 1 (127.").says("has failed: b.json:1");
    }
    assert_eq!(folder.listing(), ["a.json", "b.json", "hosts"]);
}

#[test]
fn an_empty_result_is_explained_once() {
    let folder = Folder::with(&[("a.json", "{\"k\":\"Oslo\"}\n"), ("b.json", "{\"k\":\"OSLO\"}\n")]);
    let outcomes = folder.run_cluster(3, "join a.json b.json --on k");
    outcomes[0].gives(0, "").says("some keys differ only in case");
    outcomes[1..].iter().for_each(Outcome::says_nothing);
    folder.run_cluster(3, "join a.json b.json --on k --ignore-case").iter().for_each(Outcome::says_nothing);
}

#[test]
fn a_live_job_stops_in_order_when_any_process_is_told_to() {
    let folder = Folder::with(&[("feed.json", "{\"k\":1}\n{\"k\":1}\n")]);
    let job = "filter feed.json --follow --dedup-key k --state state";
    for row in ["{\"k\":1}", "{\"k\":2}"] {
        let mut processes = folder.start_cluster(2, job);
        processes[0].writes(row);
        processes[1].signal("TERM");
        processes.iter_mut().for_each(|process| _ = process.outcome().gives(2, "").says("interrupted"));
        folder.run("printf '{\"k\":1}\\n{\"k\":2}\\n' >> feed.json").gives(0, "");
    }
}

#[test]
fn a_peer_that_is_killed_is_named_and_nothing_else_is_said() {
    let folder = Folder::with(&[("feed.json", "{\"k\":1}\n")]);
    let mut processes = folder.start_cluster(2, "filter feed.json --follow");
    processes[0].writes("{\"k\":1}");
    assert!(processes[1].kill());
    let outcome = processes[0].outcome();
    outcome.gives(2, "").says("the cluster has stopped: rank 1 (127.").says("is gone");
    assert_eq!(outcome.stderr.lines().count(), 1, "{}", outcome.stderr);
}

#[test]
fn a_cluster_takes_over_from_a_single_process_and_hands_back_and_no_file_is_emptied() {
    let folder = Folder::with(&[]);
    let job = "filter feed.json --follow --dedup-key k --select k --state state";
    for (run, target) in ["rows.xml", "rows-{rank}.xml", "rows.xml", "rows-{rank}.xml"].into_iter().enumerate() {
        folder.run(&format!("seq -f '{{\"k\":%g}}' 0 {run} >> feed.json; echo bad >> feed.json")).gives(0, "");
        let job = format!("{job} -o {target}");
        let mut processes = if run % 2 == 0 { vec![folder.start(&job)] } else { folder.start_cluster(2, &job) };
        // The bad line's warning shows that those before it have been read.
        processes[0].says("feed.json:");
        processes[0].signal("TERM");
        processes.iter_mut().for_each(|process| _ = process.outcome().gives(2, "").says("interrupted"));
    }
    let rows = |name: &str| folder.run(&format!("docjoin filter {name} --record rows.row"));
    rows("rows.xml").gives(0, r#"{"k":"0"} {"k":"2"}"#);
    rows("rows-0.xml").gives(0, r#"{"k":"1"} {"k":"3"}"#);
    assert_eq!(folder.read("rows-1.xml").matches("</rows>").count(), 1);
}

#[test]
fn hosts_that_see_only_their_own_state_resume_on_as_many_and_take_over_from_a_copy() {
    let folder = Folder::with(&[]);
    let run = || {
        std::fs::write(folder.path("hosts"), hosts(2)).unwrap();
        let start =
            |rank| folder.start(&format!("{JOB} --state on-{rank} -o rows-{rank} --cluster hosts --rank {rank}"));
        [0, 1].map(start).map(|mut process| process.outcome())
    };
    folder.run(&format!("docjoin {JOB} --state on-0 -o rows-0")).gives(0, "");
    let rows = folder.read("rows-0");
    run()[1].gives(2, "").says("rank 0's checkpoint 1 is not in --state on-1 on this host");
    folder.run("cp on-0/checkpoint-1 on-1").gives(0, "");
    for outcome in [run(), run()].iter().flatten() {
        outcome.gives(0, "").says("had read all its input");
    }
    // Neither a part of the state, nor the stale copy beside the other part, is taken for the whole.
    folder.run(&format!("docjoin {JOB} --state on-0 -o rows-0")).gives(2, "").says("no sound checkpoint 5 of rank 1");
    folder.run(&format!("docjoin {JOB} --state on-1 -o rows-0")).gives(2, "").says("no sound checkpoint 5 of rank 0");
    assert_eq!((folder.read("rows-0"), folder.read("rows-1")), (rows, String::new()));
}
