//! Kills one process of a cluster at random moments, and resumes on any number, or in a lone process. What the processes
//! leave together must be what one unbroken process leaves.

use crate::crash::DATA;
use crate::harness::{Folder, Live};
use crate::{eventually, kills};
use fastrand::Rng;
use std::collections::BTreeMap;
use std::time::Duration;

/// For each job. `DOCJOIN_SEEDS` multiplies it.
const KILLS: u64 = 8;
/// In place of a number of processes: one that is given no `--cluster`.
const LONE: usize = 0;

/// By kind of file, the documents of all ranks; and the sum of each count.
fn results(folder: &Folder) -> (BTreeMap<String, Vec<String>>, BTreeMap<String, u64>) {
    let (mut documents, mut counts) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
    for name in folder.listing().into_iter().filter(|name| name.starts_with("out-")) {
        let kind = name.split_once('.').unwrap().1;
        if kind == "stats" {
            folder.add_counts(&name, &mut counts);
            continue;
        }
        // Reading it back shows that each file is whole by itself.
        let read = folder
            .run(&format!("docjoin filter {name} {}", if kind.ends_with("xml") { "--record rows.row" } else { "" }));
        assert_eq!(read.status, 0, "{name}: {}", read.stderr);
        documents.entry(kind.into()).or_default().extend(read.stdout.lines().map(String::from));
    }
    documents.values_mut().for_each(|lines| lines.sort());
    (documents, counts)
}

fn start(folder: &Folder, count: usize, command: &str) -> Vec<Live> {
    if count == LONE { vec![folder.start(command)] } else { folder.start_cluster(count, command) }
}

/// Returns whether the job was still running. It has had a checkpoint beyond its first by then, if `gets_on`.
fn kill(folder: &Folder, count: usize, command: &str, gets_on: bool, random: &mut Rng) -> bool {
    let latest = || folder.checkpoints().last().map_or(0, |last| last + 1);
    let (awaited, mut processes) = (latest() + random.u64(1 + u64::from(gets_on)..4), start(folder, count, command));
    eventually(|| latest() >= awaited || processes[0].has_ended());
    std::thread::sleep(Duration::from_micros(random.u64(..6000)));
    let victim = random.usize(..processes.len());
    let was_running = kills::count(processes.remove(victim).kill());
    for outcome in processes.iter_mut().map(|process| process.outcome()).filter(|outcome| outcome.status != 0) {
        outcome.gives(2, "").says(&format!("the cluster has stopped: rank {victim} (127.")).says("is gone");
    }
    was_running
}

pub fn check(job: &str) {
    let (folder, mut random) = (Folder::with(&[]), Rng::with_seed(job.len() as u64));
    folder.run(DATA).gives(0, "");
    // A cluster's CSV needs its columns named.
    let job = if job.contains("--select") || job.starts_with("run") {
        job.into()
    } else {
        job.replace("out.csv", "out.ndjson")
    };
    let job = format!("{job} --rejects out.rejects --duplicates out.duplicates --stats out.stats --block-size 3KB");
    let job = job.replace("out.", "out-{rank}.");
    assert_eq!(folder.run(&format!("docjoin {job}")).status, 0);
    let expected = results(&folder);
    let (wanted, mut kills) = (kills::times(KILLS), 0);
    // How many jobs were handed over in mid-run, and back. Even ones began in a lone process, and odd ones in a cluster.
    let (mut handovers, mut rounds) = (0, 0);
    while kills < wanted || handovers < 2 {
        rounds += 1;
        assert!(rounds < 10 * wanted, "the job ends before it can be killed");
        folder.run("rm -rf out-* state").gives(0, "");
        let command = |random: &mut Rng| {
            let memory = if job.contains("--memory") { "" } else { ["--memory 20KB", "", ""][random.usize(..3)] };
            format!("{job} --state state --checkpoint-every 0s --threads {} {memory}", random.u8(1..=2))
        };
        // A cluster takes over from a lone process and hands back, or the other way round. Then any may follow.
        let (several, is_lone_first) = (random.usize(2..=3), handovers % 2 == 0);
        let first = if is_lone_first { [LONE, several] } else { [several, LONE] };
        for run in 0..KILLS as usize / 2 {
            let count = first.get(run).copied().unwrap_or([LONE, 1, 2, 2, 3, 3][random.usize(..6)]);
            if !kill(&folder, count, &command(&mut random), run < first.len(), &mut random) {
                break;
            }
            kills += 1;
            handovers += usize::from(run == 1);
        }
        // A run that got to its end has left the counts of more ranks, perhaps.
        folder.run("rm -f out-*.stats").gives(0, "");
        for mut process in start(&folder, if is_lone_first { LONE } else { several }, &command(&mut random)) {
            process.outcome().gives(0, "");
        }
        let actual = results(&folder);
        for (kind, lines) in &expected.0 {
            let differs = actual.0[kind].iter().zip(lines).find(|(a, b)| a != b);
            assert!(
                actual.0[kind] == *lines,
                "{kind}: {} lines for {}; {differs:#?}",
                actual.0[kind].len(),
                lines.len()
            );
        }
        // How far a LIMIT lets the reading get is a matter of timing.
        assert!(actual.1 == expected.1 || job.contains("LIMIT"), "{:?} for {:?}", actual.1, expected.1);
    }
}
