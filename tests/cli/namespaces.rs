//! A cluster whose processes have a network stack each, with a virtual cable between them.

use crate::harness::{FAIR, Folder};
use std::process::Command;

/// Addresses that are kept for examples. They exist only inside the two namespaces.
const HOSTS: &str = "192.0.2.1:7100\n192.0.2.2:7100\n";

/// Two network namespaces, which are deleted with it.
struct Network {
    names: [String; 2],
}

fn ip(arguments: &str) -> Result<(), String> {
    let output = Command::new("ip").args(arguments.split(' ')).output().map_err(|error| format!("ip: {error}"))?;
    let failure = || format!("ip {arguments}: {}", String::from_utf8_lossy(&output.stderr).trim());
    output.status.success().then_some(()).ok_or_else(failure)
}

impl Network {
    /// `None`, with the reason on stderr, where the machine does not allow it.
    fn new(test: &str) -> Option<Self> {
        let network = Self { names: [0, 1].map(|rank| format!("docjoin-{}-{test}-{rank}", std::process::id())) };
        let [first, second] = &network.names;
        let made = [
            format!("netns add {first}"),
            format!("netns add {second}"),
            format!("-n {first} link add cable type veth peer name cable netns {second}"),
        ];
        if let Err(why) = made.iter().try_for_each(|command| ip(command)) {
            // Not `eprintln!`, which the test runner would hide.
            let message = format!("skipped, since this machine gives no network namespaces: {why}\n");
            std::io::Write::write_all(&mut std::io::stderr(), message.as_bytes()).unwrap();
            return None;
        }
        for (rank, name) in network.names.iter().enumerate() {
            ip(&format!("-n {name} address add 192.0.2.{}/24 dev cable", rank + 1)).unwrap();
            ip(&format!("-n {name} link set cable up")).unwrap();
        }
        Some(network)
    }

    /// The command that runs `job` as one process of the cluster.
    fn command(&self, rank: usize, job: &str) -> String {
        let name = &self.names[rank];
        format!("ip netns exec {name} env DOCJOIN_CLUSTER_SECRET=sesame docjoin {job} --cluster hosts --rank {rank}")
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        self.names.iter().for_each(|name| drop(ip(&format!("netns delete {name}"))));
    }
}

#[test]
#[ignore = "needs network namespaces; scripts/test-servers runs it"]
fn two_hosts_give_the_rows_of_one() {
    let Some(network) = Network::new("rows") else { return };
    let folder = Folder::with(&[("hosts", HOSTS)]);
    let job = format!("join samples/events.xml samples/visitors.ndjson {FAIR} --block-size 300");
    let outcomes = [0, 1].map(|rank| folder.spawn(&network.command(rank, &job))).map(|mut process| process.outcome());
    outcomes.iter().for_each(|outcome| assert_eq!(outcome.status, 0, "{}", outcome.stderr));
    let mut rows: Vec<&str> = outcomes.iter().flat_map(|outcome| outcome.stdout.lines()).collect();
    rows.sort();
    assert!(!rows.is_empty());
    folder.run(&format!("docjoin {job} | LC_ALL=C sort")).gives(0, &rows.join(" "));
}

#[test]
#[ignore = "needs network namespaces; scripts/test-servers runs it"]
fn both_hosts_stop_when_the_cable_is_pulled() {
    let Some(network) = Network::new("cable") else { return };
    let folder = Folder::with(&[("hosts", HOSTS), ("feed.json", "{\"k\":1}\n")]);
    let mut processes = [0, 1].map(|rank| folder.spawn(&network.command(rank, "filter feed.json --follow")));
    processes[0].writes("{\"k\":1}");
    ip(&format!("-n {} link set cable down", network.names[1])).unwrap();
    for (rank, process) in processes.iter_mut().enumerate() {
        let outcome = process.outcome();
        outcome.gives(2, "").says(&format!("rank {} (192.0.2.{}:7100) is gone", 1 - rank, 2 - rank));
        assert_eq!(outcome.stderr.lines().count(), 1, "{}", outcome.stderr);
    }
}
