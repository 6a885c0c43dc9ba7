//! Checks that imports point one way: down [`LAYERS`] between folders, and never in a circle within a folder.
//!
//! A name that is re-exported counts as an import of the file that defines it. A `mod.rs` and the files under it may
//! use each other, since it both holds the types that they share and calls them. Unit tests may import anything.

mod imports;
mod wording;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use imports::{Import, imports};

/// The top-level modules, highest first. A module may import only from the lines below its own.
const LAYERS: &[&[&str]] = &[
    &["python"],
    &["cli", "fuzzing"],
    &["bench", "survey"],
    &["flags"],
    &["api"],
    &["dashboard"],
    &["sql"],
    &["warehouse"],
    &["schedule"],
    &["runtime"],
    &["checkpoint", "diagnosis"],
    &["source"],
    &["observe"],
    &["cluster"],
    &["lookup"],
    &["plan", "options"],
    &["spec"],
    &["connect"],
    &["operator"],
    &["state", "render"],
    &["expr"],
    &["pattern"],
    &["format"],
    &["document"],
    &["failure", "stop"],
    &["drafts", "error", "files"],
    &["message"],
];

/// The imports that do not point down `layers`.
fn upward(imports: &BTreeSet<Import>, layers: &[&[&str]]) -> Vec<String> {
    let depth = |folder: &str| layers.iter().position(|layer| layer.contains(&folder));
    let fault = |import: &Import| {
        let (from, to) = (import.from.first()?, import.to.first()?);
        match (depth(from), depth(to)) {
            (None, _) => Some(format!("{from} is in no layer")),
            (_, None) => Some(format!("{to} is in no layer")),
            (Some(above), Some(below)) => (from != to && above >= below).then(|| import.to_string()),
        }
    };
    imports.iter().filter_map(fault).collect::<BTreeSet<_>>().into_iter().collect()
}

/// The imports between two modules of one folder that lie on a circle.
fn circular(imports: &BTreeSet<Import>) -> Vec<String> {
    let between_siblings = || imports.iter().filter_map(|import| Some((import.siblings()?, import)));
    let mut successors: BTreeMap<&[String], Vec<&[String]>> = BTreeMap::new();
    for ((from, to), _) in between_siblings() {
        successors.entry(from).or_default().push(to);
    }
    let reaches = |start, goal| {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![start]);
        while let Some(module) = pending.pop() {
            if seen.insert(module) {
                pending.extend(successors.get(module).into_iter().flatten());
            }
        }
        seen.contains(goal)
    };
    // A circle between top-level modules has an upward import, which says better what is wrong.
    let on_circle = between_siblings().filter(|&((from, to), _)| from.len() > 1 && reaches(to, from));
    on_circle.map(|(_, import)| import.to_string()).collect()
}

fn imports_of_this_crate() -> BTreeSet<Import> {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let found = imports(&|file| fs::read_to_string(src.join(file)).ok());
    assert!(found.len() > 1000, "only {} imports were found", found.len());
    found
}

#[test]
fn no_folder_imports_upward() {
    let faults = upward(&imports_of_this_crate(), LAYERS);
    assert!(faults.is_empty(), "these imports do not point down the layers:\n{}", faults.join("\n"));
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let faults = circular(&imports_of_this_crate());
    assert!(faults.is_empty(), "these imports form circles:\n{}", faults.join("\n"));
}

fn sample(files: &[(&str, &str)]) -> BTreeSet<Import> {
    imports(&|file| files.iter().find(|(name, _)| *name == file).map(|(_, text)| (*text).to_owned()))
}

#[test]
fn an_upward_import_is_found_however_it_is_written() {
    let upward_from = |low| {
        let root = "mod high; mod low; pub use high::Thing;";
        let files = [("lib.rs", root), ("high.rs", "use crate::low::Part; pub struct Thing;"), ("low/mod.rs", low)];
        upward(&sample(&files), &[&["high"], &["low"]])
    };
    for low in [
        "use crate::high::Thing;",
        "use crate::{high::{Thing as Other}};",
        "use crate::Thing;",
        "fn f(_: super::high::Thing) {}",
        "fn f() { use crate::high::Thing; }",
        "fn f() { assert!(matches!(1, crate::high::Thing::ONE)); }",
        "#[cfg(not(test))] use crate::high::Thing;",
    ] {
        assert_eq!(upward_from(low), ["low imports Thing from high"], "{low}");
    }
    assert_eq!(upward_from("use crate::high::*;"), ["low imports high"]);
    assert_eq!(upward_from("mod inner { use super::super::high::Thing; }"), ["low::inner imports Thing from high"]);
    assert!(upward_from("pub(crate) struct Part; #[cfg(test)] mod tests { use crate::high::Thing; }").is_empty());
}

#[test]
fn a_folder_needs_a_layer_above_what_it_imports() {
    let found = sample(&[("lib.rs", "mod a; mod b;"), ("a.rs", "use crate::b::B;"), ("b.rs", "")]);
    assert_eq!(upward(&found, &[&["a", "b"]]), ["a imports B from b"]);
    assert_eq!(upward(&found, &[&["a"]]), ["b is in no layer"]);
}

#[test]
fn a_circle_is_found_through_re_exports_and_subfolders() {
    let circles_with = |c| {
        circular(&sample(&[
            ("lib.rs", "mod f;"),
            ("f/mod.rs", "mod a; mod b; mod c; pub use a::A; pub use b::*; pub struct Shared(c::C);"),
            ("f/a.rs", "use super::B; pub struct A;"),
            ("f/b/mod.rs", "mod inner; pub struct B;"),
            ("f/b/inner.rs", "use crate::f::c::C;"),
            ("f/c.rs", c),
        ]))
    };
    assert!(circles_with("use super::Shared;").is_empty());
    assert_eq!(
        circles_with("use super::A;"),
        ["f::a imports B from f::b", "f::b::inner imports C from f::c", "f::c imports A from f::a"]
    );
}
