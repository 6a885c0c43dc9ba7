//! Any two ways of running a job give the rows of a plain run, or are refused by name.

use crate::harness::{Folder, Outcome};

const DATA: &str = "
town='--venues 5 --disorder 3s'
docjoin generate events -n 60 --rate 4 $town -o e.json; docjoin generate visitors -n 100 --rate 7 $town -o v.json
docjoin filter e.json -o e.parquet; docjoin filter v.json -o v.parquet; gzip -k e.json v.json e.parquet v.parquet";
const COMMON: &str = "--left-time Title.Time --right-time Time --lateness 2s --left-place Title.Location \
    --right-place Current.Location --select left.Message,right.Id --block-size 4KB --rejects rejects{rank}";
const JOBS: [(&str, &str); 5] = [
    ("join", "--on Venue=Current.Venue --asof --type left"),
    ("join", "--match Target=Profile --within 5s --type full --left-dedup-key Id --left-dedup-radius 25m"),
    ("join", "--near 300m --within 0s --right-latest-by Current.Venue --left-dedup-key Id --left-dedup-prefer last"),
    ("join", "--on Venue=Current.Venue --within 3s --nearest time --top 2 --track Venue --lost 2s"),
    ("enrich", "--near 150m --nearest place --index-dir index"),
];
const WAYS: [&str; 10] = [
    "--memory 1B",
    "--state state --checkpoint-every 0s",
    "--threads 3 --duplicates repeats{rank}",
    "--cluster",
    "--to csv",
    "--to xml",
    "--to parquet",
    "parquet",
    "gzip",
    "pipe",
];

/// The rows as sorted CSV, or the outcome of a refusal.
fn rows(folder: &Folder, (command, conditions): (&str, &str), ways: &[&str]) -> Result<String, Outcome> {
    folder.run("rm -rf state rows*").gives(0, "");
    let input = |name: &str| {
        let format = if ways.contains(&"parquet") { "parquet" } else { "json" };
        let file = format!("{name}.{format}{}", if ways.contains(&"gzip") { ".gz" } else { "" });
        if ways.contains(&"pipe") { format!("<(cat {file})") } else { file }
    };
    let flags: Vec<&str> = ways.iter().copied().filter(|way| way.starts_with("--") && *way != "--cluster").collect();
    let job =
        format!("{command} {} {} {conditions} {COMMON} {} -o rows{{rank}}", input("e"), input("v"), flags.join(" "));
    let outcomes = match ways.contains(&"--cluster") {
        true => folder.run_cluster(2, &job),
        false => vec![folder.run(&format!("docjoin {}", job.replace("{rank}", "")))],
    };
    let read = "for file in rows*; do docjoin filter $file --select Message,Id --to csv | tail -n +2; done | sort";
    outcomes.into_iter().find(|outcome| outcome.status != 0).map_or_else(|| Ok(folder.run(read).stdout), Err)
}

#[test]
fn each_pair_of_ways_works_or_is_refused_by_name() {
    let check = |job| {
        let folder = Folder::with(&[]);
        folder.run(DATA).gives(0, "");
        let expected = rows(&folder, job, &[]).ok().unwrap();
        assert!(expected.lines().count() >= 20, "{job:?} has too few rows to tell");
        let pairs = (0..WAYS.len()).flat_map(|later| (0..later).map(move |earlier| [WAYS[earlier], WAYS[later]]));
        for ways in pairs.filter(|ways| !ways.iter().all(|way| way.starts_with("--to"))) {
            match rows(&folder, job, &ways) {
                Ok(rows) => assert_eq!(rows, expected, "{job:?} {ways:?}"),
                Err(refusal) if ways == ["--cluster", "pipe"] => {
                    _ = refusal.gives(2, "").says("a cluster cannot divide it")
                }
                Err(refusal) => panic!("{job:?} {ways:?}: {}", refusal.stderr),
            }
        }
    };
    std::thread::scope(|scope| JOBS.into_iter().for_each(|job| drop(scope.spawn(move || check(job)))));
}
