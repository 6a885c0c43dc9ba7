//! `--serve`, through the program. The tests that need Chromium or promtool are run by `scripts/test-servers`.

#![cfg(unix)]

#[allow(dead_code, reason = "the tests in tests/cli use the rest")]
#[path = "../cli/harness.rs"]
mod harness;

#[cfg(feature = "dashboard")]
mod access;
#[cfg(feature = "dashboard")]
mod causes;
#[cfg(feature = "dashboard")]
#[allow(dead_code, reason = "the suites of other servers use the rest")]
mod client;
#[cfg(feature = "dashboard")]
mod ending;
#[cfg(feature = "dashboard")]
mod map;
#[cfg(feature = "dashboard")]
mod metrics;
#[cfg(feature = "dashboard")]
mod state;

#[cfg(feature = "dashboard")]
type Served = client::Served<harness::Live>;

#[cfg(feature = "dashboard")]
impl Served {
    fn start(folder: &harness::Folder, arguments: &str) -> Self {
        Self::of(folder.start(&format!("{arguments} --serve 0")))
    }

    fn of(mut job: harness::Live) -> Self {
        Self::at(&job.says("the dashboard is at"), job)
    }
}

#[cfg(feature = "dashboard")]
fn length(list: &serde_json::Value) -> usize {
    list.as_array().unwrap().len()
}

#[cfg(feature = "dashboard")]
#[test]
#[ignore = "needs Chromium, Node.js and `npm ci`"]
fn the_page_works_in_a_browser() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/dashboard/browser.js");
    let outcome = harness::Folder::with(&[]).run(&format!("node '{script}'"));
    assert_eq!(outcome.status, 0, "{}{}", outcome.stdout, outcome.stderr);
}

#[cfg(not(feature = "dashboard"))]
#[test]
fn a_build_without_it_says_how_to_get_it() {
    harness::Folder::with(&[]).run("docjoin filter --serve 0").gives(2, "").says("--features dashboard");
}
