//! Runs the manual's examples.
//!
//! In a `console` block, a line that starts with `$ ` is a shell command, continued by a `\` at its end, and the
//! other lines are what it prints, stdout and stderr together. A page's commands share one folder, which starts with
//! copies of `samples` and `schemas`. A page inside `samples` starts there.

#![cfg(unix)]

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[derive(Debug, PartialEq)]
struct Example {
    line: usize,
    command: String,
    printed: String,
}

fn examples(page: &str) -> Vec<Example> {
    let (mut all, mut in_block) = (Vec::<Example>::new(), Vec::<Example>::new());
    let mut is_open = false;
    for (index, text) in page.lines().enumerate() {
        match (text, in_block.last_mut()) {
            _ if !is_open => is_open = text.trim_end() == "```console",
            ("```", _) => {
                all.append(&mut in_block);
                is_open = false;
            }
            (_, Some(last)) if last.command.ends_with('\\') => last.command += &format!("\n{text}"),
            _ if text.starts_with("$ ") => {
                in_block.push(Example { line: index + 1, command: text[2..].into(), printed: String::new() })
            }
            (_, Some(last)) => last.printed += &format!("{text}\n"),
            (_, None) => panic!("line {}: a console block must start with a command", index + 1),
        }
    }
    assert!(!is_open, "a console block is never closed");
    all
}

fn files_in(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(ROOT).join(folder)).unwrap().map(|entry| entry.unwrap());
    entries.filter(|entry| entry.path().is_file()).map(|entry| Path::new(folder).join(entry.file_name())).collect()
}

/// What the command prints. Each has a shell of its own, so only files carry over.
fn run(command: &str, folder: &Path, cache: &Path) -> String {
    let programs = Path::new(env!("CARGO_BIN_EXE_docjoin")).parent().unwrap().to_owned();
    let path = env::join_paths([programs].into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
    // The README's first command builds the program, which the tests have done.
    let command = command.replace("cargo run --no-default-features --features cli --", "docjoin");
    let output = Command::new("bash")
        .args(["-c", &format!("exec 2>&1\n{command}")])
        .env("PATH", path)
        .env("XDG_CACHE_HOME", cache)
        .env("LC_ALL", "C")
        .current_dir(folder)
        .stdin(Stdio::null())
        .output()
        .unwrap();
    String::from_utf8_lossy(&output.stdout).into()
}

/// A page cannot show carriage returns or spaces at a line's end.
fn visible(text: &str) -> Vec<&str> {
    text.trim_end().lines().map(str::trim_end).collect()
}

#[test]
fn every_example_prints_what_the_manual_says() {
    let docs = files_in("docs").into_iter().filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let (mut count, mut failures) = (0, Vec::new());
    for page in ["README.md", "samples/README.md"].map(PathBuf::from).into_iter().chain(docs) {
        let (home, cache) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        for folder in ["samples", "schemas"] {
            fs::create_dir(home.path().join(folder)).unwrap();
            for file in files_in(folder) {
                fs::copy(Path::new(ROOT).join(&file), home.path().join(&file)).unwrap();
            }
        }
        let folder = home.path().join(if page.starts_with("samples") { "samples" } else { "" });
        for Example { line, command, printed } in examples(&fs::read_to_string(Path::new(ROOT).join(&page)).unwrap()) {
            let actual = run(&command, &folder, cache.path());
            if visible(&actual) != visible(&printed) {
                let page = page.display();
                failures.push(format!("{page}:{line}: $ {command}\n-- the page says\n{printed}-- it prints\n{actual}"));
            }
            count += 1;
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
    assert!(count > 0, "no example was found");
}

#[test]
fn commands_are_told_from_their_output_and_from_other_blocks() {
    let page = "```sh\n$ no\n```\n```console\n$ a \\\n  b\nout\n$ c\n```\n$ no\n";
    let example =
        |line, command: &str, printed: &str| Example { line, command: command.into(), printed: printed.into() };
    assert_eq!(examples(page), [example(5, "a \\\n  b", "out\n"), example(8, "c", "")]);
}

#[test]
fn the_readmes_rust_is_the_doctest_that_runs() {
    let readme = fs::read_to_string(Path::new(ROOT).join("README.md")).unwrap();
    let library = fs::read_to_string(Path::new(ROOT).join("src/lib.rs")).unwrap();
    let doctest: Vec<&str> = library.lines().filter_map(|line| line.strip_prefix("//!")).map(str::trim).collect();
    let examples: Vec<&str> = readme.split("```rust\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert_eq!(examples.len(), 2);
    for example in examples {
        let lines: Vec<&str> = example.lines().map(str::trim).collect();
        assert!(doctest.windows(lines.len()).any(|window| window == lines), "README.md and src/lib.rs differ");
    }
}

#[test]
fn the_reference_has_a_row_for_each_option() {
    let reference = fs::read_to_string(Path::new(ROOT).join("docs/reference.md")).unwrap();
    let rows = reference.lines().filter(|line| line.starts_with('|'));
    let words: Vec<&str> = rows.flat_map(|row| row.split([' ', '`', '='])).collect();
    let help = run(
        "for job in join enrich filter run patterns generate; do docjoin $job --help; done",
        ROOT.as_ref(),
        "".as_ref(),
    );
    let heads = help.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --"));
    // An example's line goes on with an option for one side.
    let heads = heads.filter(|line| !line.contains("--left-") && !line.contains("--right-"));
    let options: Vec<&str> =
        heads.filter_map(|line| line.split([' ', '[']).find(|word| word.starts_with("--"))).collect();
    let missing: Vec<_> = options.iter().filter(|option| **option != "--help" && !words.contains(option)).collect();
    assert!(options.len() > 100 && missing.is_empty(), "{missing:?}");
}
