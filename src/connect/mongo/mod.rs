//! A MongoDB collection, through the official driver.

mod catalog;
mod changes;
mod follow;
mod given;
mod image;
mod reader;
mod scan;
mod server;
mod sink;
mod stored;
mod updates;

pub use changes::{ChangeStream, Event, Images};
pub use reader::{Reader, read};
pub use server::{Attempt, Server, if_allowed};
pub use sink::{Mode, Sink};

use bson::RawDocument;
use xxhash_rust::xxh3::xxh3_64;

/// Each field's name, and all its bytes: the type, the name and the value.
fn fields(document: &RawDocument) -> impl Iterator<Item = (&str, &[u8])> {
    let mut at = 4;
    document.iter_elements().map_while(move |element| {
        let (element, start) = (element.ok()?, at);
        let name_bytes = element.key().len();
        at += name_bytes + 2 + element.size();
        let bytes = document.as_bytes().get(start..at)?;
        Some((str::from_utf8(&bytes[1..=name_bytes]).ok()?, bytes))
    })
}

/// A hash of a document's `_id`; of all of it, if it has none.
pub fn identity(document: &RawDocument) -> u64 {
    xxh3_64(fields(document).find(|field| field.0 == "_id").map_or(document.as_bytes(), |field| field.1))
}
