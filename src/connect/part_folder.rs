//! A folder of finished files, which can be put back to a checkpoint.
//!
//! A part is written as a draft, and then moved in. With checkpoints, that waits until one that covers it has been
//! committed, so a crash takes back nothing that a reader has seen.

use crate::error::{Error, Result, bail};
use crate::format::Format;
use crate::message::Setting;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

/// The parts that one process has written to a folder, as a checkpoint has them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PartList {
    /// As the job gave it, so that a job's folder can be moved or copied.
    folder: OsString,
    /// How their names end. It has a random mark, so they are never taken for another process's or another job's.
    ending: String,
    /// They are numbered from 1.
    count: u64,
}

impl PartList {
    fn folder(&self) -> &Path {
        self.folder.as_ref()
    }

    /// Whether the folder is where it was, and on this host.
    pub fn exists(&self) -> bool {
        self.folder().is_dir()
    }

    fn name(&self, number: u64) -> String {
        format!("part-{number:09}-{}", self.ending)
    }

    fn part(&self, number: u64) -> PathBuf {
        self.folder().join(self.name(number))
    }

    /// Where its draft may be: beside the folder, or in it.
    fn drafts(&self, number: u64) -> [PathBuf; 2] {
        let name = format!(".{}.docjoin-draft", self.name(number));
        let resolved = self.folder().canonicalize().unwrap_or(self.folder().into());
        [resolved.with_file_name(&name), self.folder().join(name)]
    }

    fn draft(&self, number: u64) -> Option<PathBuf> {
        self.drafts(number).into_iter().find(|draft| draft.exists())
    }

    fn failure(&self, error: &io::Error) -> Error {
        Error::writing(self.folder.display(), error)
    }

    /// Moves the drafts in. They go in order, so those that a crash leaves are the last ones.
    pub fn publish(&self) -> Result<()> {
        let waiting = Vec::from_iter((1..=self.count).rev().map_while(|number| Some((self.draft(number)?, number))));
        let moved = waiting.into_iter().rev().try_for_each(|(draft, number)| {
            fs::create_dir_all(self.folder()).and_then(|()| fs::rename(draft, self.part(number)))
        });
        moved.map_err(|error| self.failure(&error))
    }

    /// Finishes what a crash has cut short, and removes what came after the checkpoint. If the run `repeats` no rows,
    /// any later parts that readers can see stay.
    pub fn restore(&mut self, repeats: bool) -> Result<()> {
        self.publish()?;
        while !repeats && self.part(self.count + 1).exists() {
            self.count += 1;
        }
        let found = |number| self.draft(number).or_else(|| Some(self.part(number)).filter(|part| part.exists()));
        let later = Vec::from_iter((self.count + 1..).map_while(found));
        later.iter().rev().try_for_each(fs::remove_file).map_err(|error| self.failure(&error))
    }
}

pub struct PartFolder {
    pub list: PartList,
    pub has_checkpoints: bool,
    /// Whether other processes may write to it.
    is_shared: bool,
    /// The name of a file that was there before this run.
    earlier_part: Option<String>,
    /// Whether the run goes on from one that wrote there.
    is_resumed: bool,
    /// Unknown until the first draft.
    has_drafts_inside: Option<bool>,
}

impl PartFolder {
    /// With checkpoints, it touches nothing until [`Self::begin`].
    pub fn open(path: &Path, extension: &str, has_checkpoints: bool, is_shared: bool) -> Result<Self> {
        if path.exists() && !path.is_dir() {
            bail!(Output: path.display(), " is a file, and this job writes a folder of parts, since it is live; ",
                "remove the file, or give another name");
        }
        let names = path.read_dir().into_iter().flatten().flatten();
        let mut names = names.map(|entry| entry.file_name().to_string_lossy().into_owned());
        let earlier_part = names.find(|name| Format::of_file(name).is_some_and(Format::is_columnar));
        let ending = format!("{:08x}.{extension}", getrandom::u32().map_err(Error::new)?);
        let list = PartList { folder: path.into(), ending, count: 0 };
        let mut folder =
            Self { list, has_checkpoints, is_shared, earlier_part, is_resumed: false, has_drafts_inside: None };
        if has_checkpoints { Ok(folder) } else { folder.begin().map(|()| folder) }
    }

    /// The job resumes. `own` is what this process has written, unless it is new to the job.
    pub fn go_on_from(&mut self, own: Option<PartList>, repeats: bool) -> Result<()> {
        let Some(own) = own else {
            self.is_resumed = true;
            return Ok(());
        };
        // Under another path, it is the same folder if the other is gone.
        self.is_resumed = !own.exists() || same_file::is_same_file(own.folder(), self.list.folder()).unwrap_or(false);
        if self.is_resumed {
            self.list = PartList { folder: self.list.folder.clone(), ..own };
            self.list.restore(repeats)?;
        }
        Ok(())
    }

    /// Makes the folder, or refuses it if it has the parts of another job.
    pub fn begin(&mut self) -> Result<()> {
        if let Some(part) = self.earlier_part.as_ref().filter(|_| !self.is_resumed) {
            bail!(Output: self.list.folder.display(), " has files from an earlier run, such as {part}; remove them, or ",
                "give another folder. Only a job that resumes from its ", Setting::State, " adds to its folder");
        }
        let folder = self.list.folder();
        let is_writable = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
        is_writable.map(drop).map_err(|error| self.list.failure(&error))
    }

    /// Polars reads hidden files too, so drafts stay outside, unless a file cannot be moved in from there. That is tried
    /// under the draft's own names, since those are what the run after a crash clears away.
    fn next_draft(&mut self) -> PathBuf {
        let [beside, inside] = self.list.drafts(self.list.count + 1);
        let is_inside = *self.has_drafts_inside.get_or_insert_with(|| {
            let is_moved = File::create(&beside).and_then(|_| fs::rename(&beside, &inside)).is_ok();
            _ = fs::remove_file(if is_moved { &inside } else { &beside });
            !is_moved
        });
        if is_inside { inside } else { beside }
    }

    /// Whether it is known to have no part.
    pub fn is_empty(&self) -> bool {
        self.list.count == 0 && self.earlier_part.is_none() && !self.is_shared
    }

    pub fn last_part(&self) -> PathBuf {
        self.list.part(self.list.count)
    }

    /// Adds the part that `write` gives.
    pub fn add(&mut self, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
        let draft = &self.next_draft();
        let written = File::create(draft).and_then(|mut file| write(&mut file).and_then(|()| file.sync_data()));
        written
            .inspect_err(|_| _ = fs::remove_file(draft))
            .map_err(|error| io::Error::other(self.list.failure(&error)))?;
        self.list.count += 1;
        if self.has_checkpoints { Ok(()) } else { self.list.publish().map_err(io::Error::other) }
    }
}
