//! Gives a run the key of its hashes.

use super::context::Context;
use super::exchange::{Exchange, decode, encode};
use crate::document::hasher::HashKey;
use crate::error::{Error, Result};
use crate::lookup::disk::IndexLocation;

/// Installs the `stored` key on every thread, or else a new one that all processes share. No value may be hashed before.
pub fn install_key(context: Context, stored: Option<HashKey>, exchange: &mut dyn Exchange) -> Result<()> {
    let has_table = context.job.inputs.iter().any(|input| input.is_table);
    let of_indexes = || has_table.then(|| IndexLocation::hash_key(context.job.table.index_folder.as_deref())).flatten();
    let own = stored.or_else(of_indexes).map_or_else(HashKey::random, Ok);
    let own = own.map_err(|error| Error::io("cannot draw a random key", &error))?;
    let key: HashKey = exchange.gather(encode(&own)?, false)?.first().map_or(Ok(own), |bytes| decode(bytes))?;
    context.pool.broadcast(|_| key.install());
    Ok(())
}
