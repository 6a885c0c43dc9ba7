//! `--warehouse`, through the program. Each test runs on SQLite and, by `scripts/test-servers`, on PostgreSQL.

#![cfg(all(unix, feature = "sqlite", feature = "postgres"))]

#[allow(dead_code, reason = "the tests in tests/cli use the rest")]
#[path = "../cli/harness.rs"]
mod harness;

/// Makes two tests of each function that takes a store.
macro_rules! on_both_stores {
    ($($name:ident),+ $(,)?) => {
        mod sqlite {
            $(#[test]
            fn $name() {
                super::$name(&crate::store::Server::Sqlite);
            })+
        }
        mod postgres {
            $(#[test]
            #[ignore = "needs PostgreSQL"]
            fn $name() {
                super::$name(&crate::store::Server::postgres());
            })+
        }
    };
}

mod attached;
mod bench;
#[cfg(feature = "dashboard")]
#[allow(dead_code, reason = "the tests in tests/dashboard use the rest")]
#[path = "../dashboard/client.rs"]
mod client;
mod connecting;
#[cfg(feature = "dashboard")]
mod dashboard;
mod keys;
#[allow(dead_code)]
#[path = "../cli/kills.rs"]
mod kills;
mod lifetime;
mod loads;
#[allow(dead_code)]
#[path = "../mongodb/program.rs"]
mod program;
mod random;
mod refusals;
mod replication;
mod scripts;
mod sources;
#[path = "../mongodb/stopped.rs"]
mod stopped;
mod store;
