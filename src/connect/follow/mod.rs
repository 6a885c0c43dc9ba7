//! Follows a file, a folder or a glob: reads every file as it grows, and follows each through its rotation.

mod content;
mod copies;
mod listing;
mod log;
mod logs;
mod names;
mod newcomers;
#[cfg(test)]
mod tests;

pub use log::{GROWN_REST, PAGE_BYTES};
pub use names::originals;

use super::position::FollowPosition;
use super::{BlockSender, ReadSettings, SourcePosition};
use crate::error::{Result, bail};
use crate::message::Setting;
use listing::Listing;
use log::Reader;
use logs::Logs;
use newcomers::Newcomers;
use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

const POLL: Duration = Duration::from_millis(5);
const LONGEST_POLL: Duration = Duration::from_secs(2);

pub(super) fn read(path: &Path, how: &ReadSettings, sender: &dyn BlockSender) -> Result<()> {
    let position = if let SourcePosition::Followed(it) = &how.from { it } else { &FollowPosition::default() };
    let since = position.since.or(how.checkpointed).unwrap_or_else(SystemTime::now);
    let mut logs = Logs::new(position, Reader { how, sender, buffer: sender.buffer(), since });
    let listing = Listing::of(path, logs.marks())?;
    if !path.exists() && listing.files.is_empty() {
        sender.warn(format!("{} is not there yet; waiting for it", path.display()).into());
    }
    replay_format_1(position, &listing, &mut logs)?;

    let (mut newcomers, mut next_look, mut is_start) = (Newcomers::default(), Instant::now(), true);
    let mut has_found_all = false;
    loop {
        sender.check()?;
        let (has_read, has_lost) = logs.read_open()?;
        if !has_lost && Instant::now() < next_look {
            if !has_read {
                if has_found_all {
                    sender.catch_up();
                }
                std::thread::sleep(POLL);
            }
            continue;
        }
        let started = Instant::now();
        let listing = Listing::of(path, logs.marks())?;
        let listed_in = started.elapsed();
        next_look = started;
        if !logs.locate(&listing)? {
            continue;
        }
        let found = newcomers.find(&listing, &logs);
        let Some(found) = newcomers.give_to_orphans(found, (&listing, is_start), &mut logs) else { continue };
        // A comparison that was cut off by the run's end has shown nothing.
        sender.check()?;
        if std::mem::take(&mut is_start) {
            report_missing(path, &logs)?;
        }
        logs.read_all(&listing)?;
        newcomers.adopt(found, &listing, &mut logs)?;
        has_found_all = true;
        // A large folder is listed less often.
        next_look = Instant::now() + (50 * listed_in).clamp(POLL, LONGEST_POLL);
    }
}

/// Format 1 kept only the sizes of the files that it had finished. They are scanned again, so that they can grow on.
fn replay_format_1(position: &FollowPosition, listing: &Listing, logs: &mut Logs) -> Result<()> {
    let marked: HashSet<_> = logs.marks().filter_map(|mark| mark.id).collect();
    for (id, read_bytes) in position.done.iter().filter(|done| done.1 > 0 && !marked.contains(&done.0)) {
        if let Some(file) = listing.files.get(id).filter(|file| file.size_bytes >= *read_bytes) {
            logs.start(file, Some(*read_bytes), listing)?;
        }
    }
    Ok(())
}

/// Tells of the files that were being read at the checkpoint, and are nowhere to be found.
fn report_missing(path: &Path, logs: &Logs) -> Result<()> {
    let is_any_found = logs.all.values().any(|log| log.file.is_some());
    for log in logs.orphans().into_iter().filter(|log| !log.mark.has_ended) {
        if !is_any_found || log.mark.name.is_empty() {
            bail!(State: path.display(), " has changed since the checkpoint: no file there has what was read last. ",
                "Put that file back, or remove the ", Setting::State, " folder to start again");
        }
        let why = "is gone since the checkpoint, with anything that was written to it meanwhile";
        logs.reader.sender.warn(format!("{} {why}", log.mark.name).into());
    }
    Ok(())
}
