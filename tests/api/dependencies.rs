//! A program that uses the library builds nothing that only the `docjoin` program needs.

use std::process::Command;

const FOR_THE_PROGRAM: [&str; 6] = ["clap_complete", "clap_mangen", "indicatif", "mimalloc", "plotters", "signal-hook"];

/// Which of those crates are built with these features alone.
fn built_with(features: &str) -> Vec<&'static str> {
    let arguments = "tree --frozen --no-default-features --edges normal,build --prefix none --features".split(' ');
    let tree = Command::new(env!("CARGO")).args(arguments).arg(features).output().unwrap();
    assert!(tree.status.success(), "{}", String::from_utf8_lossy(&tree.stderr));
    let tree = String::from_utf8(tree.stdout).unwrap();
    FOR_THE_PROGRAM.into_iter().filter(|name| tree.contains(&format!("\n{name} v"))).collect()
}

#[test]
fn the_readme_s_line_leaves_out_the_benchmarks_and_plots() {
    assert!(include_str!("../../README.md").contains("docjoin = { path = \"../docjoin\", default-features = false }"));
    assert_eq!(built_with(""), [""; 0]);
    assert_eq!(built_with("cluster,dashboard,http,mongodb,mqtt,postgres,sqlite"), [""; 0]);
    assert_eq!(built_with("cli"), FOR_THE_PROGRAM);
}
