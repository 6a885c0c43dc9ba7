//! Live jobs that write Parquet and Arrow: folders of parts, and streams that grow.

use crate::harness::Folder;
use crate::{eventually, kills};
use fastrand::Rng;
use std::collections::BTreeMap;
use std::time::Duration;

/// Each part's bytes, by its name.
fn parts(folder: &Folder) -> BTreeMap<String, Vec<u8>> {
    let entries = folder.path("out.parquet").read_dir().into_iter().flatten().flatten();
    let parts = entries.filter(|entry| entry.path().extension().is_some_and(|extension| extension == "parquet"));
    parts.map(|part| (part.file_name().into_string().unwrap(), std::fs::read(part.path()).unwrap())).collect()
}

/// Adds documents to a followed file before each of many runs, and returns their number. `run` starts the job, calls what
/// it is given to wait for a random moment, and kills the job.
fn feed_and_kill(folder: &Folder, mut run: impl FnMut(&mut Rng, &dyn Fn(&mut Rng))) -> usize {
    let (mut random, mut count) = (Rng::with_seed(3), 0);
    for _ in 0..kills::times(16) {
        let added = count..count + random.usize(1..60);
        count = added.end;
        folder.append("feed.ndjson", &String::from_iter(added.map(|k| format!("{{\"k\":{k}}}\n"))));
        let latest = || folder.checkpoints().last().map_or(0, |last| last + 1);
        let awaited = latest() + random.u64(..3);
        run(&mut random, &|random| {
            eventually(|| latest() >= awaited);
            std::thread::sleep(Duration::from_micros(random.u64(..8000)));
        });
    }
    count
}

fn keys(folder: &Folder, name: &str) -> Vec<usize> {
    let rows = folder.run(&format!("docjoin filter {name}")).stdout;
    rows.lines().map(|row| row.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap()).collect()
}

#[test]
fn each_row_is_in_one_part_and_no_part_ever_changes() {
    for counts in [[0, 0, 0], [0, 2, 3]] {
        let (folder, mut seen) = (Folder::with(&[("feed.ndjson", "")]), BTreeMap::new());
        let job = "filter feed.ndjson --follow --dedup-key k -o out.parquet --state state";
        let start = |count| {
            let job = format!("{job} {}", kills::flags());
            if count == 0 { vec![folder.start(&job)] } else { folder.start_cluster(count, &job) }
        };
        let mut runs = 0;
        let count = feed_and_kill(&folder, |random, wait| {
            let mut processes = start(counts[random.usize(..3)]);
            runs += 1;
            // On a slow disk, every kill could come before the first part.
            eventually(|| runs % 4 > 0 || parts(&folder).len() > seen.len());
            wait(random);
            kills::count(processes[0].kill());
            drop(processes);
            let now = parts(&folder);
            assert!(seen.iter().all(|(name, bytes)| now.get(name) == Some(bytes)), "a part has changed or gone");
            seen = now;
        });
        let mut live = start(0).remove(0);
        eventually(|| keys(&folder, "out.parquet").len() >= count);
        live.signal("TERM").outcome();
        let mut found = keys(&folder, "out.parquet");
        assert!(found.is_sorted() || counts[1] > 0);
        found.sort_unstable();
        assert_eq!(found, Vec::from_iter(0..count));
        assert!(seen.len() > 3, "{:?}", seen.keys());
        assert_eq!(folder.run("find . -name '*.docjoin-draft'").stdout, "");
    }
}

#[test]
fn a_stream_in_a_file_goes_on_after_each_kill() {
    let folder = Folder::with(&[("feed.ndjson", "")]);
    let job = "filter feed.ndjson --follow -o out.arrows --state state";
    let count = feed_and_kill(&folder, |random, wait| {
        let mut live = folder.start(&format!("{job} {}", kills::flags()));
        wait(random);
        assert!(kills::count(live.kill()), "{}", live.outcome().stderr);
    });
    folder.append("feed.ndjson", &format!("{{\"k\":{count}}}\n"));
    let mut live = folder.start(job);
    eventually(|| keys(&folder, "out.arrows").last() == Some(&count));
    live.signal("TERM").outcome();
    assert_eq!(keys(&folder, "out.arrows"), Vec::from_iter(0..=count));
}

#[test]
fn a_folder_is_added_to_only_by_the_job_that_wrote_it() {
    let folder = Folder::with(&[("taken.parquet", "")]);
    let job = |rest: &str| folder.run(&format!("echo '{{\"k\":1}}' | docjoin filter {rest}"));
    job("-o out.parquet --strict --time k --time-format %Y-%m").gives(2, "");
    job("-o out.parquet").gives(0, "");
    job("-o out.parquet").gives(2, "").says("has files from an earlier run");
    job("-o out.parquet --state state").gives(2, "").says("has files from an earlier run");
    job("-o taken.parquet").gives(2, "").says("is a file, and this job writes a folder of parts");
    job("--to parquet --state other").gives(2, "").says("can be read only once it is finished");
    folder.run("docjoin filter out.parquet -o out.parquet").gives(2, "").says("would be read as a part of the input");
    assert_eq!(keys(&folder, "out.parquet"), [1]);
}

#[test]
fn a_finished_job_leaves_its_file_as_it_is() {
    let folder = Folder::with(&[("a.ndjson", "{\"k\":1}\n{\"k\":2}\n")]);
    for name in ["out.parquet", "out.arrow", "out.arrows"] {
        let job = format!("docjoin filter a.ndjson -o {name} --state state.{name}");
        folder.run(&format!("{job} && cp {name} first && {job} && cmp {name} first")).gives(0, "");
        assert_eq!(keys(&folder, name), [1, 2]);
    }
}
