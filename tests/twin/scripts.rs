//! A random job, and the script that it is printed as, must give the same rows.

use crate::draw::{self, Feature, Feature::*};
use crate::model::{Case, LEFT};
use docjoin::{Input, Job, JobBuilder};
use std::path::Path;

const SEEDS: u64 = 12;
const KINDS: &[&[Feature]] = &[
    &[On, IgnoreCase],
    &[Match],
    &[Where],
    &[Within, Spans],
    &[Between, Lateness],
    &[Within, LatestBy, Deletions],
    &[Asof],
    &[Next],
    &[NearestTime, Top],
    &[Near, OwnRadius],
    &[Near, Planar],
    &[Inside, Areas],
    &[NearestPlace, Top],
    &[Track, Dwell, Lost],
    &[Once],
    &[OnceFor],
    &[Dedup, PreferLast],
    &[Filter, Dedup],
];

fn job(case: &Case, seed: u64, folder: &Path) -> Job {
    let input = |side: usize| {
        let path = folder.join(case.sides[side].file_name());
        std::fs::write(&path, &case.sides[side].bytes).unwrap();
        Input::path(path)
    };
    let mut flags = case.flags();
    flags.extend((case.join.is_some() && seed % 4 == 1).then(|| "--names=a,b c".into()));
    let job = match case.join {
        None => Job::filter(input(0), flags),
        Some(_) if seed.is_multiple_of(3) && !case.sides[LEFT].latest_by => Job::enrich(input(0), input(1), flags),
        Some(_) => Job::join(input(0), input(1), flags),
    };
    job.unwrap()
}

fn rows(job: Result<Job, docjoin::Error>) -> Result<Vec<String>, String> {
    let mut output = Vec::new();
    job.and_then(|job| job.run(&mut output)).map_err(|error| error.to_string())?;
    // A document that is copied keeps its spaces and escapes, and the two need not copy the same ones.
    let rows = serde_json::Deserializer::from_slice(&output).into_iter::<serde_json::Value>();
    let mut rows: Vec<String> = rows.map(|row| row.unwrap().to_string()).collect();
    rows.sort();
    Ok(rows)
}

#[test]
fn a_job_s_script_gives_its_rows() {
    let (mut faults, mut jobs_with_rows) = (Vec::new(), 0);
    let seeds = 0..SEEDS * KINDS.len() as u64;
    for seed in seeds.clone() {
        let (case, folder) = (draw::case(seed, KINDS[(seed / SEEDS) as usize]), tempfile::tempdir().unwrap());
        let job = job(&case, seed, folder.path());
        let (script, expected) = (job.explain_sql().unwrap(), rows(Ok(job)).unwrap());
        jobs_with_rows += u64::from(!expected.is_empty());
        let fault = match rows(JobBuilder::sql(&script).build()) {
            Ok(found) if found == expected => continue,
            Ok(found) => {
                let first = found.iter().zip(&expected).find(|pair| pair.0 != pair.1);
                format!("{} rows for {}, first {first:?}", found.len(), expected.len())
            }
            Err(why) => why,
        };
        faults.push(format!("seed {seed}: {fault}\n{script}"));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(jobs_with_rows * 4 > seeds.end * 3, "only {jobs_with_rows} jobs had rows");
}
