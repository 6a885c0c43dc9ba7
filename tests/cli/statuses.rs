//! Exit statuses, and usage errors that say what to type instead.

use crate::harness::Folder;

const GOOD: (&str, &str) = ("good.json", "{\"k\":1}\n{\"k\":2}\n");
const BAD: (&str, &str) = ("bad.json", "{\"k\":1}\n{\"k\":\n{\"k\":2}\n");

#[test]
fn a_finished_run_is_0_with_or_without_matches() {
    let folder = Folder::with(&[GOOD, ("other.csv", "k,v\n3,x\n")]);
    folder.run("docjoin join good.json good.json --on k --select left.k").gives(0, r#"{"k":1} {"k":2}"#).says_nothing();
    folder.run("docjoin join good.json other.csv --on k").gives(0, "").says("no match");
}

#[test]
fn dropped_documents_are_1_unless_they_are_saved() {
    let (folder, rows) = (Folder::with(&[BAD, ("late.json", "{\"t\":9}\n{\"t\":1}\n")]), r#"{"k":1} {"k":2}"#);
    folder.run("docjoin filter bad.json").gives(1, rows).says("bad.json:2: ").says("--rejects");
    folder.run("docjoin filter bad.json --rejects r").gives(0, rows);
    folder.run("docjoin filter late.json --time t --lateness 1s").gives(1, r#"{"t":9}"#);
    folder.run("docjoin filter late.json --time t --lateness 1s --rejects r").gives(0, r#"{"t":9}"#);
}

#[test]
fn a_run_that_cannot_start_or_finish_is_2() {
    let folder = Folder::with(&[GOOD, BAD, ("cut.json", "[{\"k\":1},{\"k\":")]);
    folder.run("docjoin filter absent.json").gives(2, "").says("absent.json");
    folder.run("docjoin filter good.json -o absent/out.json").gives(2, "").says("absent/out.json");
    folder.run("docjoin filter bad.json --strict").gives(2, r#"{"k":1}"#).says("bad.json:2: ").says("--strict");
    folder.run("docjoin filter cut.json").gives(2, r#"{"k":1}"#).says("cut short");
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_2() {
    let folder = Folder::with(&[GOOD, BAD]);
    folder.run("docjoin filter good.json > /dev/full").gives(2, "").says("space");
    folder.run("docjoin filter bad.json --rejects /dev/full > /dev/null").gives(2, "").says("space");
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let folder = Folder::with(&[("many.json", &"{\"k\":1}\n".repeat(500_000))]);
    folder.run("docjoin filter many.json | head -1").gives(0, r#"{"k":1}"#).says_nothing();
    folder.run("docjoin filter < <(yes '{\"k\":1}' 2>&-) | head -1").gives(0, r#"{"k":1}"#).says_nothing();
}

#[test]
fn a_usage_error_says_what_to_type_instead() {
    let folder = Folder::with(&[GOOD]);
    for (options, advice) in [
        ("", "--on"),
        ("--on k --within 5m", "5min"),
        ("--on k --within 5", "5s"),
        ("--on k --within 5s", "--time"),
        ("--time k --within 1km", "--near"),
        ("--time k --within 1h30min", "90min"),
        ("--key k", "--on PATH"),
        ("--on k --radius 5m", "--near 100m"),
        ("--on k good.json", "quoted glob"),
        ("--near 5m", "--place"),
        ("--place p --near 5s", "--within"),
        ("--time k --between 5s..1s", "1s..5s"),
        ("--on k --type outer", "full"),
        ("--on k --left-dedup-windw 5s", "--left-dedup-window"),
        ("--on k --to ndjsn", "ndjson"),
        ("--where 'k = 1'", "left.k"),
        ("--where 'lowr(left.k) = right.k'", "lower"),
        ("--time k --asof --nearest time", "--asof"),
        ("--on k --timezone Mars", "Europe/Paris"),
    ] {
        folder.run(&format!("docjoin join good.json good.json {options}")).gives(2, "").says(advice);
    }
    folder.run("docjoin filter good.json --where 'k = 1'").gives(2, "").says("--keep EXPR");
    folder.run("docjoin convert good.json").gives(2, "").says("docjoin filter");
}

#[test]
fn every_command_has_examples_in_its_help() {
    for command in ["", "join", "enrich", "filter", "generate"] {
        let help = Folder::with(&[]).run(&format!("docjoin {command} --help"));
        assert!(help.status == 0 && help.stdout.contains(&format!("Examples:\n  docjoin {command}")), "{command}");
    }
}

#[test]
fn man_pages_and_completions_have_every_option_of_the_help() {
    let folder = Folder::with(&[]);
    folder.run("docjoin man pages/man1").gives(0, "").says_nothing();
    let scripts = ["bash", "zsh"].map(|shell| folder.run(&format!("docjoin completions {shell}")).stdout);
    for command in ["join", "enrich", "filter", "run", "patterns"] {
        let help = folder.run(&format!("docjoin {command} --help")).stdout;
        let page = folder.read(&format!("pages/man1/docjoin-{command}.1")).replace("\\-", "-");
        let options = help.lines().filter_map(|line| line.strip_prefix("      --")?.split([' ', '[']).next());
        let options: Vec<String> = options.map(|name| format!("--{name}")).collect();
        assert!(options.len() > 3, "{help}");
        for option in &options {
            assert!(page.contains(option) && scripts.iter().all(|script| script.contains(option)), "{option}");
        }
    }
}
