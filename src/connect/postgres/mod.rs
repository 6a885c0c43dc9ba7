//! Connections to PostgreSQL, made as libpq makes them.

mod connect;
mod connection;
mod passfile;
mod settings;
mod tls;
mod verifier;

pub use connect::connect;
pub use connection::{Connection, failed};
