//! The thread that waits for the disk, so that the job need not.
//!
//! A checkpoint counts on the lengths of the output files, so those are synced before it. They are also synced as they
//! grow, which leaves little for a commit, and so for the end of the run, to wait for.

use super::store::Commit;
use crate::error::{Error, ErrorKind, Result};
use std::fs::File;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, TryRecvError};
use std::thread::JoinHandle;
use std::time::Duration;

const LOOK_INTERVAL: Duration = Duration::from_millis(20);
/// A file is synced early once it has grown by this much.
const UNSYNCED_BYTES: u64 = 2 << 20;

pub struct Committer {
    thread: Option<(Sender<Commit>, JoinHandle<()>)>,
    outcomes: Receiver<Result<()>>,
    is_under_way: bool,
}

/// Syncs the files that have grown by at least `least_bytes` from the lengths beside them.
fn sync(files: &mut [(File, u64)], least_bytes: u64) -> Result<()> {
    let synced = files.iter_mut().try_for_each(|(file, synced_bytes)| match file.metadata()?.len() {
        length if length.abs_diff(*synced_bytes) >= least_bytes => file.sync_data().map(|()| *synced_bytes = length),
        _ => Ok(()),
    });
    synced.map_err(|error| Error::io("cannot write the rows", &error).or_kind(ErrorKind::Output))
}

fn work(mut files: Vec<(File, u64)>, commits: &Receiver<Commit>, outcomes: &Sender<Result<()>>) {
    // The system tells of a failed write only once, so that must fail every later commit.
    let mut synced = Ok(());
    loop {
        match commits.recv_timeout(if files.is_empty() { Duration::MAX } else { LOOK_INTERVAL }) {
            Ok(commit) => {
                synced = synced.and_then(|()| sync(&mut files, 0));
                let _ = outcomes.send(synced.clone().and_then(|()| commit()));
            }
            Err(RecvTimeoutError::Timeout) => synced = synced.and_then(|()| sync(&mut files, UNSYNCED_BYTES)),
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

impl Committer {
    pub fn new(outputs: Vec<File>) -> Result<Self> {
        let ((commit, commits), (outcome, outcomes)) = (mpsc::channel(), mpsc::channel());
        let files = outputs.into_iter().map(|file| (file, 0)).collect();
        let thread =
            std::thread::Builder::new().name("checkpoint".into()).spawn(move || work(files, &commits, &outcome));
        let thread = thread.map_err(|error| Error::io("cannot start a thread", &error))?;
        Ok(Self { thread: Some((commit, thread)), outcomes, is_under_way: false })
    }

    /// The commit before must have ended.
    pub fn start(&mut self, commit: Commit) {
        // If the thread is gone, the next look at the outcome tells of that.
        let _ = self.thread.as_ref().map(|thread| thread.0.send(commit));
        self.is_under_way = true;
    }

    /// Whether the last commit has ended. With `waits`, it has or this fails.
    pub fn has_ended(&mut self, waits: bool) -> Result<bool> {
        if self.is_under_way {
            let outcome = match if waits { self.outcomes.recv().map_err(Into::into) } else { self.outcomes.try_recv() }
            {
                Ok(outcome) => outcome,
                Err(TryRecvError::Empty) => return Ok(false),
                Err(TryRecvError::Disconnected) => Err(Error::of(ErrorKind::State, "writing a checkpoint failed")),
            };
            self.is_under_way = false;
            outcome?;
        }
        Ok(true)
    }
}

impl Drop for Committer {
    /// The folder's lock must outlast all writing to it.
    fn drop(&mut self) {
        if let Some((commits, thread)) = self.thread.take() {
            drop(commits);
            let _ = thread.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_runs_beside_the_caller_who_hears_how_it_ended() {
        let (mut committer, (release, released)) = (Committer::new(Vec::new()).unwrap(), mpsc::channel::<()>());
        committer.start(Box::new(move || released.recv().map_err(|_| Error::new("the disk is full"))));
        assert!(!committer.has_ended(false).unwrap());
        drop(release);
        assert_eq!(committer.has_ended(true).unwrap_err().to_string(), "the disk is full");
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn nothing_is_committed_if_an_output_cannot_be_synced() {
        let (pipe, _writer) = std::io::pipe().unwrap();
        let mut committer = Committer::new(vec![std::os::fd::OwnedFd::from(pipe).into()]).unwrap();
        committer.start(Box::new(|| Err(Error::new("committed"))));
        assert!(committer.has_ended(true).unwrap_err().to_string().starts_with("cannot write the rows"));
    }
}
