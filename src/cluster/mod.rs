//! The processes of a cluster, joined by timely dataflow. It knows nothing of documents.

mod handshake;
mod link;
mod mesh;
mod message;
mod network;

#[allow(unused_imports)]
pub use mesh::{Mesh, Waker};
#[allow(unused_imports)]
pub use message::{Body, Message, Message as Letter};

/// How a process is named in messages.
pub fn name(hosts: &[String], rank: usize) -> String {
    format!("rank {rank} ({})", hosts[rank])
}
