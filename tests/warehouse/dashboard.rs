//! What `--serve` shows of a warehouse.

use crate::client::Served;
use crate::harness::Live;
use crate::store::{PASSWORD, Server, Store};
use serde_json::{Value, json};

on_both_stores!(each_table_has_its_sources_and_its_freshness, a_lock_makes_the_tables_stale_and_is_named);

fn serve(server: &Server, period: &str) -> (Store, Served<Live>) {
    let job = format!(
        "CREATE STREAM s (v INT) WITH (source = 's.ndjson', time = 't', follow = true);
        CREATE TABLE t WITH (period = '{period}') AS SELECT v FROM s;
        CREATE TABLE quick WITH (period = '5ms') AS SELECT v FROM s;
        CREATE MATERIALIZED VIEW total AS SELECT SUM(v) AS v FROM t"
    );
    let store = server.store(&[("s.ndjson", "{\"t\":10,\"v\":1}\n{\"t\":4000,\"v\":2}\n"), ("job.sql", &job)]);
    let mut live = store.folder.start(&format!("{} --serve 0", store.arguments()));
    let served = Served::at(&live.says("the dashboard is at"), live);
    store.awaits("SELECT v FROM total", "3");
    (store, served)
}

fn stale(state: &Value) -> [bool; 3] {
    [0, 1, 2].map(|table| state["stored"][table]["staleness_s"].is_number())
}

fn written(state: &Value) -> u64 {
    state["steps"].as_array().unwrap().iter().filter_map(|step| step["output"]["written"].as_u64()).sum()
}

fn each_table_has_its_sources_and_its_freshness(server: &Server) {
    let (store, served) = serve(server, "1h");
    store.append("s.ndjson", "{\"t\":20,\"v\":4}\n");
    store.awaits("SELECT COUNT(*) FROM quick", "3");
    assert_eq!(store.rows("SELECT name FROM docjoin_staleness WHERE is_stale = 1"), ["t", "total"]);
    let state = served.state_when(|state| stale(state) == [true, false, true]);
    let total = &state["stored"][2];
    assert_eq!(json!([total["name"], total["sources"], total["refresh"]]), json!(["total", [0], "full"]));
    assert!(!state.to_string().contains(PASSWORD));
    served.awaits_metric(r#"table_stale{table="total"} 1"#);
}

fn a_lock_makes_the_tables_stale_and_is_named(server: &Server) {
    let (store, served) = serve(server, "5ms");
    served.state_when(|state| written(state) == 4 && stale(state) == [false; 3]);
    store.rows(if matches!(server, Server::Sqlite) { "BEGIN IMMEDIATE" } else { "BEGIN; LOCK docjoin_job" });
    store.append("s.ndjson", "{\"t\":20,\"v\":4}\n");
    let state = served.state_when(|state| !state["obstacle"].is_null() && stale(state) == [true; 3]);
    assert_eq!(written(&state), 4);
    served.awaits_metric("warehouse_blocked 1");
    store.rows("COMMIT");
    served.state_when(|state| state["obstacle"].is_null() && written(state) == 6 && stale(state) == [false; 3]);
}
