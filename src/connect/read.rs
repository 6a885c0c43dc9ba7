//! Reads an input's files and streams in turn, from a position on.

use super::stream::{skip, stream};
use super::{
    BlockSender, Body, Cancellation, Location, Plain, ReadSettings, SourcePosition, broker, follow, http, open, table,
};
use crate::error::{Error, ErrorKind, Result};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::Scope;

/// Returns once the input has ended. A broker's client stays to take acknowledgements, and then it returns only once
/// the run is over.
pub fn read(locations: &[Location], how: &ReadSettings, sender: &Arc<dyn BlockSender>) {
    let run = sender.clone();
    let how = &ReadSettings { cancellation: Cancellation::new(move || run.check()), ..how.clone() };
    std::thread::scope(|scope| {
        // A caller's reader may panic, and the run must still end.
        let outcome = catch_unwind(AssertUnwindSafe(|| read_each(locations, how, sender, scope)));
        let outcome = outcome.unwrap_or_else(|_| Err(Error::new("reading an input failed")));
        sender.end(outcome.map_err(|error| error.or_kind(ErrorKind::Input)));
    });
}

fn read_each<'s>(
    locations: &[Location],
    how: &ReadSettings,
    sender: &Arc<dyn BlockSender>,
    scope: &'s Scope<'s, '_>,
) -> Result<()> {
    let has_http = || locations.iter().any(|location| matches!(location, Location::Http { .. }));
    let (first, offset) = match how.from {
        SourcePosition::Parts { number, offset } => (number, offset),
        _ => (has_http().then(|| http::interrupted_part(how)).flatten().unwrap_or(0), 0),
    };
    locations.iter().enumerate().skip(first).try_for_each(|(number, location)| match location {
        Location::Followed(path) => follow::read(path, how, &**sender),
        Location::Table(table) => table::read(table, how, &**sender),
        Location::Broker(address) => broker::read(address, how, sender, scope),
        Location::Http { address, polls: true, .. } if let Some(period) = how.poll => {
            http::poll(address, period, how, sender)
        }
        Location::Http { address, answer, .. } => http::read_once((address, number), answer.clone(), how, sender),
        #[cfg(feature = "mongodb")]
        Location::MongoDb { address, .. } if locations.len() == 1 => super::mongo::read(address, how, &**sender),
        _ => part(location, number, if number == first { offset } else { 0 }, how, &**sender),
    })
}

fn part(location: &Location, number: usize, offset: u64, how: &ReadSettings, sender: &dyn BlockSender) -> Result<()> {
    match open(location, how)? {
        (part, Body::File(file, range)) => {
            let unread = range.end.min(range.start + offset)..range.end;
            sender.send_plain(Plain { part, number, file, start: range.start, unread, share: how.share })
        }
        _ if !how.share.has(number) => Ok(()),
        (_, Body::Columnar(columnar)) => columnar.send((number, offset), location.size_bytes().is_none(), how, sender),
        (part, Body::Stream(mut stream)) => {
            let is_live = location.size_bytes().is_none();
            skip(&mut stream, offset).map_err(|error| Error::reading(&part.name, error))?;
            let position = |end, is_last| SourcePosition::in_parts(number, if is_live { 0 } else { end }, is_last);
            self::stream((&part, &mut stream), offset, is_live, sender, position)
        }
    }
}
