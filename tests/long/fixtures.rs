//! Jobs that an earlier docjoin stopped must resume to the rows of an uninterrupted run. See `tests/fixtures/README.md`.

use crate::eventually;
use crate::harness::{Folder, Live};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

/// A copy, whose inputs have gained their rest.
fn grown(fixture: &str) -> Folder {
    let folder = Folder::with(&[]);
    let append = "for rest in *.rest; do cat $rest >> ${rest%.rest}; done";
    // A checkpoint knows a finished input by its time of writing, which git does not keep.
    let stamp = "TZ=UTC touch -h -t 202605160000 *";
    folder.run(&format!("cp -r '{FIXTURES}/{fixture}'/* . && {append} && {stamp}")).gives(0, "");
    folder
}

fn resume(fixture: &str, start: impl Fn(&Folder, &str) -> Vec<Live>) {
    let folder = grown(fixture);
    let mut processes = start(&folder, folder.read("arguments").trim());
    processes.iter_mut().for_each(|process| drop(process.says("resuming")));
    // A cluster's files begin with their ranks.
    let sorted = |name: &str| {
        let texts = folder.listing().into_iter().filter(|file| file.ends_with(name)).map(|file| folder.read(&file));
        let mut lines: Vec<String> = texts.collect::<String>().lines().map(String::from).collect();
        lines.sort();
        lines
    };
    let listing = folder.listing();
    let outputs = listing.iter().filter_map(|name| Some((name.strip_suffix(".expected")?, sorted(name))));
    let outputs: Vec<(&str, Vec<String>)> = outputs.collect();
    assert!(!outputs.is_empty(), "{fixture} expects nothing");
    eventually(|| outputs.iter().all(|(name, expected)| sorted(name).len() >= expected.len()));
    // Stopping writes any row too many that is still on its way.
    processes[0].signal("TERM");
    processes.iter_mut().for_each(|process| drop(process.outcome()));
    outputs.iter().for_each(|(name, expected)| assert_eq!(&sorted(name), expected, "{fixture}/{name}"));
}

fn resume_alone(fixture: &str) {
    resume(fixture, |folder, arguments| vec![folder.start(arguments)]);
}

/// Resumes the job in each subfolder.
fn resume_each(group: &str) {
    for job in std::fs::read_dir(format!("{FIXTURES}/{group}")).unwrap() {
        let fixture = format!("{group}/{}", job.unwrap().file_name().display());
        println!("{fixture}");
        resume_alone(&fixture);
    }
}

#[test]
fn a_script_s_state_of_format_1_resumes() {
    resume_alone("state-v1");
}

#[test]
fn each_kind_of_job_resumes_from_format_1() {
    resume_each("state-v1-jobs");
}

#[test]
fn keys_that_format_1_took_by_their_spelling_are_still_found() {
    resume_each("state-v1-values");
}

#[test]
fn state_of_format_2_resumes() {
    resume_each("state-v2");
}

#[test]
fn a_folder_of_parts_goes_on_with_the_packed_rows_that_a_join_has_stored() {
    let folder = grown("state-v2-parts");
    let (mut job, rows) = (folder.start(folder.read("arguments").trim()), || folder.run("docjoin filter out.parquet"));
    job.says("resuming");
    eventually(|| rows().stdout.lines().count() >= 2);
    job.signal("TERM").outcome();
    assert_eq!(rows().stdout, folder.read("rows.expected"));
}

#[test]
fn a_cluster_s_state_of_format_2_resumes_on_any_number_and_in_a_lone_process() {
    for fixture in ["cluster-v2", "cluster-v2-operators"] {
        (1..=3).for_each(|count| resume(fixture, |folder, arguments| folder.start_cluster(count, arguments)));
        resume_alone(fixture);
    }
}

#[test]
fn a_cluster_s_state_of_format_1_resumes_on_any_number() {
    for fixture in ["cluster-v1", "cluster-v1-values"] {
        (1..=3).for_each(|count| resume(fixture, |folder, arguments| folder.start_cluster(count, arguments)));
    }
}
