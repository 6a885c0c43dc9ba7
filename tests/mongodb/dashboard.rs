//! What `--serve` shows of a collection.

use crate::client::Served;
use crate::lookups::{BY_ID, stock};
use crate::mongod::Mongod;
use crate::program::{Live, keyed, wait_until};
use serde_json::json;

fn serve(server: &Mongod, arguments: &str) -> Served<Live> {
    let live = Live::start(server.home(), &format!("{arguments} --retry-for 5min --serve 0"));
    wait_until("it serves", || live.said().contains("?token=") && live.said().ends_with('\n'));
    Served::at(&live.said(), live)
}

#[test]
#[ignore = "needs mongod"]
fn a_followed_collection_has_its_counts_lag_and_connection() {
    let mut server = Mongod::replica_set();
    server.insert("t", [bson::doc! { "t": 100 }, bson::doc! { "t": 200 }]);
    let served =
        serve(&server, &format!("filter {}?serverSelectionTimeoutMS=2000 --follow --time t", server.address("t")));
    let input = &served.state_when(|state| state["steps"][0]["rows"] == 2)["inputs"][0];
    assert!(input["kind"] == "MongoDB" && input["lag_s"].as_f64() > Some(1e9), "{input}");
    served.assert_shows_an_absence("input", |is_up| if is_up { server.start_again() } else { server.kill() });
}

#[test]
#[ignore = "needs mongod"]
fn keys_that_a_lookup_does_not_find_are_removed_by_the_key() {
    let server = Mongod::standalone();
    stock(&server, 3);
    let mut served = serve(&server, &format!("enrich - {} {BY_ID}", server.address("t")));
    served.job.send(&keyed([7]));
    let state = served.state_when(|state| state["steps"][0]["rows"] == 1);
    let candidates = &state["steps"][0]["candidates"];
    assert!(candidates["checks"][0]["removed"].as_u64() > Some(0) && candidates["passed"] == 0, "{candidates}");
    assert_eq!(json!([state["inputs"][1]["kind"], state["inputs"][1]["is_table"]]), json!(["MongoDB", true]));
}
