//! Follows a file, a folder or a glob: reads each file in turn, and waits at the end of the newest until another
//! appears.

mod listing;
mod tail;

use super::open::{decode, open};
use super::position::{Done, FileId, FollowPosition};
use super::stream::{skip, stream};
use super::{Block, BlockSender, Body, Location, Part, ReadSettings, SourcePosition};
use crate::error::{Error, Result, bail};
use crate::message::{Setting, message};
use listing::Listed;
use std::collections::VecDeque;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use tail::{POLL, Recent, Tail};

#[derive(Default)]
struct Progress {
    done: Done,
    waiting: VecDeque<Listed>,
    next_look: Option<Instant>,
    was_truncated: bool,
}

struct Follower {
    path: PathBuf,
    sender: Arc<dyn BlockSender>,
    progress: Mutex<Progress>,
}

impl Follower {
    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note_truncation(&self) {
        self.progress().was_truncated = true;
    }

    /// Lists the files that are yet to be read, unless that was done a moment ago.
    fn look(&self, current: Option<FileId>) -> Result<MutexGuard<'_, Progress>> {
        self.sender.check()?;
        let (mut progress, started) = (self.progress(), Instant::now());
        if !progress.waiting.is_empty() || progress.next_look.is_some_and(|next_look| started < next_look) {
            return Ok(progress);
        }
        let (mut done, earlier) = (Vec::new(), progress.done.clone());
        for file in listing::files(&self.path)?.into_iter().filter(|file| Some(file.id) != current) {
            let Ok(place) = earlier.binary_search_by_key(&file.id, |entry| entry.0) else {
                progress.waiting.push_back(file);
                continue;
            };
            if file.metadata.len() != earlier[place].1 {
                let name = file.path.display();
                self.sender.warn(message!(
                    "{name} has changed since a newer file took over; ",
                    Setting::Follow,
                    " reads only the newest as it grows"
                ));
            }
            done.push((file.id, file.metadata.len()));
        }
        done.sort_unstable();
        if done != *earlier {
            progress.done = Arc::new(done);
        }
        // A large folder is listed less often.
        progress.next_look = Some(Instant::now() + (50 * started.elapsed()).clamp(POLL, Duration::from_secs(2)));
        Ok(progress)
    }

    /// A new file counts once it has something in it, since until then its writer may still be at the old one.
    fn has_successor(&self, current: FileId) -> Result<bool> {
        let mut progress = self.look(Some(current))?;
        if progress.waiting.iter().all(|file| file.metadata.len() == 0) {
            progress.waiting.clear();
        }
        Ok(!progress.waiting.is_empty())
    }

    /// Waits for the next file.
    fn next(&self) -> Result<(PathBuf, Arc<File>)> {
        loop {
            let Some(Listed { path, id, .. }) = self.look(None)?.waiting.pop_front() else {
                std::thread::sleep(POLL);
                continue;
            };
            match File::open(&path) {
                Ok(file) if file.metadata().is_ok_and(|metadata| FileId::of(&metadata) == id) => {
                    return Ok((path, Arc::new(file)));
                }
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(Error::io(path.display(), &error)),
                // It has been renamed since it was listed.
                _ => self.progress().waiting.clear(),
            }
        }
    }

    /// The position after a file's last byte. One that was cut short is read again from its start.
    fn finish(&self, name: &str, file: &File) -> FollowPosition {
        let mut progress = self.progress();
        if std::mem::take(&mut progress.was_truncated) {
            self.sender
                .warn(format!("{name} was truncated or written anew, so it is read again from its start").into());
            progress.waiting.clear();
        } else if let Ok(metadata) = file.metadata() {
            let (id, done) = (FileId::of(&metadata), Arc::make_mut(&mut progress.done));
            done.insert(done.partition_point(|entry| entry.0 < id), (id, metadata.len()));
            let is_later = |other: &Listed| other.metadata.modified().ok() > metadata.modified().ok();
            for missed in listing::rotations(&self.path).into_iter().filter(is_later) {
                self.sender.warn(
                    format!("{name} was rotated more than once meanwhile, and {} is not read", missed.path.display())
                        .into(),
                );
            }
        }
        progress.next_look = None;
        FollowPosition { done: progress.done.clone(), current: None }
    }

    fn tail(self: &Arc<Self>, file: &Arc<File>, offset: u64, recent: &[u8]) -> std::io::Result<(FileId, Box<Tail>)> {
        let (id, follower) = (FileId::of(&file.metadata()?), self.clone());
        Ok((id, Box::new(Tail { follower, file: file.clone(), id, offset, recent: Recent(recent.into()) })))
    }

    fn read(&self, reading: Reading) -> Result<()> {
        let Reading { part, stream: mut decoded, file, id, offset, mut recent } = reading;
        let mut position = |bytes: &[u8], end, is_last| {
            recent.add(bytes);
            SourcePosition::Followed(match is_last {
                true => self.finish(&part.name, &file),
                false => {
                    FollowPosition { done: self.progress().done.clone(), current: Some((id, end, recent.0.clone())) }
                }
            })
        };
        if offset > 0 {
            // The bytes that were buffered at the checkpoint may be a whole document, which must not wait for more.
            let (part, buffer, position) = (part.clone(), Vec::new(), position(&[], offset, false));
            self.sender.send(Block { part, offset, buffer, length: 0, is_last: false, position, messages: None })?;
        }
        stream((&part, &mut decoded), offset, true, &*self.sender, position)
    }

    fn start(self: &Arc<Self>, name: &Path, file: Arc<File>, how: &ReadSettings) -> Result<Reading> {
        let (id, tail) = self.tail(&file, 0, &[]).map_err(|error| Error::io(name.display(), &error))?;
        let (part, _, stream) = decode(&name.to_string_lossy(), tail, true, how)?;
        Ok(Reading { part, stream, file, id, offset: 0, recent: Recent::default() })
    }

    /// Goes on in `path` from `offset`, if the bytes before that are still `recent`.
    fn resume(self: &Arc<Self>, path: &Path, offset: u64, recent: &[u8], how: &ReadSettings) -> Option<Reading> {
        let recent = Recent(recent.into());
        match open(&Location::Path(path.into()), how).ok()? {
            (part, Body::File(file, _)) => {
                let (id, stream) =
                    self.tail(&file, offset, &recent.0).ok().filter(|_| recent.ends_at(&file, offset))?;
                Some(Reading { part, stream, file, id, offset, recent })
            }
            (_, Body::Stream(mut stream)) => {
                let mut found = vec![0; recent.0.len()];
                skip(&mut stream, offset - found.len() as u64)
                    .and_then(|()| stream.read_exact(&mut found))
                    .ok()
                    .filter(|()| found == recent.0)?;
                let mut reading = self.start(path, Arc::new(File::open(path).ok()?), how).ok()?;
                skip(&mut reading.stream, offset).ok().map(|()| Reading { offset, recent, ..reading })
            }
        }
    }
}

/// A file, decoded, from `offset` on.
struct Reading {
    part: Arc<Part>,
    stream: Box<dyn Read + Send>,
    file: Arc<File>,
    id: FileId,
    offset: u64,
    recent: Recent,
}

pub(super) fn read(path: &Path, how: &ReadSettings, sender: &Arc<dyn BlockSender>) -> Result<()> {
    let FollowPosition { done, current } =
        if let SourcePosition::Followed(mark) = &how.from { mark.clone() } else { FollowPosition::default() };
    let progress = Mutex::new(Progress { done, ..Progress::default() });
    let follower = Arc::new(Follower { path: path.into(), sender: sender.clone(), progress });
    let files = listing::files(path)?;
    if let Some((id, offset, recent)) = current {
        // It may have been renamed, or copied and cut short, since the checkpoint.
        let mut candidates: Vec<Listed> =
            files.into_iter().chain(listing::rotations(path)).chain(listing::renamed(path, id)).collect();
        candidates.sort_by_key(|file| file.id != id);
        let Some(reading) = candidates.iter().find_map(|file| follower.resume(&file.path, offset, &recent, how)) else {
            bail!(State: path.display(), " has changed since the checkpoint: no file there has what was read last. ", "Put that file back, or remove the ", Setting::State, " folder to start again"
            );
        };
        follower.read(reading)?;
    } else {
        let was_rotated = |file: &Listed| how.checkpointed.is_some_and(|checkpointed| file.changed() > checkpointed);
        for missed in listing::rotations(path).into_iter().filter(was_rotated) {
            sender.warn(
                format!(
                    "{} was rotated before a checkpoint knew of it, and {} is not read",
                    path.display(),
                    missed.path.display()
                )
                .into(),
            );
        }
        if !path.exists() && files.is_empty() {
            sender.warn(format!("{} is not there yet; waiting for it", path.display()).into());
        }
    }
    loop {
        let (name, file) = follower.next()?;
        follower.read(follower.start(&name, file, how)?)?;
    }
}
