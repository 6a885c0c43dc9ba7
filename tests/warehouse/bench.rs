//! `docjoin bench staleness`

use crate::harness::Folder;
use crate::store::Server;

on_both_stores!(it_measures_a_real_store);

fn it_measures_a_real_store(server: &Server) {
    let store = server.store(&[]);
    let (flag, stage) = match server {
        Server::Sqlite => (String::new(), "measured on SQLite"),
        _ => (format!("--postgres '{}'", store.location), "measured on PostgreSQL"),
    };
    let small = "--hierarchy nested --load bursts --schedule fifo --periods 6 --period 20ms --rows 500";
    let outcome = store.folder.run(&format!("docjoin bench staleness {small} {flag} --out ."));
    assert!(outcome.stdout.contains(stage), "{}", outcome.stderr);
    let row = &store.folder.values("staleness.json")[0]["rows"][0];
    assert!(row["weighted"].as_f64().unwrap() > 0.0 && row["query_median_ms"].as_f64().unwrap() > 0.0, "{row}");
}

#[test]
fn a_simulation_repeats_and_max_benefit_beats_fifo_in_bursts() {
    let folder = Folder::with(&[]);
    let command =
        "docjoin bench staleness --simulate --load bursts --schedule max-benefit --periods 40 --runs 2 --out .";
    let printed = folder.run(command).stdout;
    assert!(printed.contains("simulated") && printed == folder.run(command).stdout, "{printed}");
    let report = &folder.values("staleness.json")[0];
    let shares: Vec<f64> =
        report["rows"].as_array().unwrap().iter().map(|row| row["of_fifo"].as_f64().unwrap()).collect();
    assert!(shares.len() == 3 && shares.iter().all(|&share| share < 1.0), "{shares:?}");
    assert!(folder.read("staleness.svg").contains("nested, bursts"));
}
