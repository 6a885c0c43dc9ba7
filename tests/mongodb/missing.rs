//! A collection that is misspelt, dropped or renamed is never taken for an empty one.

use crate::lookups::{BY_ID, names, stock};
use crate::mongod::Mongod;
use crate::program::{Live, keyed, run, write_lines};
use bson::doc;

#[test]
#[ignore = "needs mongod"]
fn a_misspelt_name_is_refused_by_streams_and_tables() {
    let server = Mongod::replica_set();
    server.insert("products", [doc! {}]);
    server.command(doc! { "create": "view", "viewOn": "product", "pipeline": [] });
    write_lines(server.path("s.json"), keyed([1]));
    for (address, saying) in [
        (server.address("product"), "no such collection; did you mean products?"),
        (server.address("products").replace("shop", "shops"), "no such database; did you mean shop?"),
        (server.address("view"), "it is a view of product,"),
    ] {
        for job in ["filter @", "filter @ --follow", "enrich s.json @ --on k", "enrich s.json @ --on k --ignore-case"] {
            run(server.home(), &job.replace('@', &address)).assert_failed(saying);
        }
    }
    server.command(doc! { "create": "series", "timeseries": { "timeField": "at" } });
    run(server.home(), &format!("filter {} --follow", server.address("series"))).assert_failed("or a time series");
}

#[test]
#[ignore = "needs mongod"]
fn a_collection_that_goes_in_mid_run_ends_the_run() {
    let server = Mongod::replica_set();
    let removals =
        [doc! { "drop": "t" }, doc! { "dropDatabase": 1 }, doc! { "renameCollection": "shop.t", "to": "shop.u" }];
    for removal in removals {
        stock(&server, 3);
        let mut lookup = Live::start(server.home(), &format!("enrich - {} {BY_ID}", server.address("t")));
        assert_eq!([lookup.ask(1)], names([1])[..]);
        let follower = Live::start(server.home(), &format!("filter {} --follow", server.address("t")));
        follower.take(3);
        if removal.contains_key("to") {
            server.admin(removal)
        } else {
            server.command(removal)
        };
        lookup.send(&keyed([2]));
        let ended = lookup.end();
        ended.assert_failed("there is no such");
        assert_eq!(ended.rows, [""; 0]);
        follower.end().assert_failed("dropped or renamed");
    }
}
