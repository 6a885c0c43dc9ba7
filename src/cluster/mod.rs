//! The processes of a cluster, joined by timely dataflow. It knows nothing of documents.

mod cipher;
mod connection;
mod handshake;
mod link;
mod mesh;
mod message;
mod network;

pub use mesh::Mesh;
pub use message::Body;

/// How a process is named in messages.
pub fn name(hosts: &[String], rank: usize) -> String {
    format!("rank {rank} ({})", hosts[rank])
}
