//! The state folder. Rank 0, which a lone process is, keeps its files there, and rank N keeps its own in `rank-N`.
//!
//! Each rank keeps its last two checkpoints, and the older files whose chunks those share. A process also answers for
//! the folders of ranks that have left: it locks them, reads them and at last removes them.

use super::file::{self, Draft, failure};
use super::manifest::{Chunk, Manifest, Part};
use super::store::{Commit, Inventory, Store};
use crate::connect::Share;
use crate::error::{Error, ErrorKind, Result, bail};
use crate::message::{Message, Setting, message};
use crate::state::snapshot::SHARED_BYTES;
use foldhash::HashMap;
use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

const RANK_PREFIX: &str = "rank-";
const LOCK: &str = "lock";

pub struct Folder {
    root: PathBuf,
    share: Share,
    own: PathBuf,
    _locks: Vec<File>,
    /// The files that the last checkpoint uses.
    last_files: BTreeSet<u64>,
    /// Its chunks by hash, but for those in files that have little else of use.
    shareable: HashMap<u128, Chunk>,
    last_chunks: Vec<Chunk>,
    draft: Option<Draft>,
}

fn name_of(folder: &Path) -> Message {
    message!(Setting::State.with(folder.display()))
}

/// Makes the folder if need be, and holds it for as long as the file lives.
fn lock(folder: &Path) -> Result<File> {
    let fail = |error: io::Error| Error::of(ErrorKind::State, message!(name_of(folder), ": {error}"));
    fs::create_dir_all(folder).map_err(fail)?;
    let is_own = |name: &str| [file::PREFIX, RANK_PREFIX, "."].iter().any(|prefix| name.starts_with(prefix));
    let is_foreign = |name: &String| !(is_own(name) || name == LOCK || name == "lost+found");
    if let Some(name) = file::names(folder).map_err(fail)?.into_iter().find(is_foreign) {
        bail!(State: name_of(folder), " has other files in it, such as {name}; give the job a folder of its own");
    }
    #[cfg(unix)]
    fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700)).map_err(fail)?;
    let file = file::create_private(&folder.join(LOCK)).map_err(fail)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => {
            bail!(State: name_of(folder), " is locked: another docjoin is running with it")
        }
        Err(TryLockError::Error(error)) => Err(fail(error)),
    }
}

/// The folders that hold the parts of the ranks that are `wanted`, each with the rank in its name.
fn folders(root: &Path, wanted: impl Fn(usize) -> bool) -> Vec<(PathBuf, Option<usize>)> {
    let named = |name: &String| Some((root.join(name), Some(name.strip_prefix(RANK_PREFIX)?.parse().ok()?)));
    let names = file::names(root).unwrap_or_default();
    let all = [(root.into(), None)].into_iter().chain(names.iter().filter_map(named));
    all.filter(|folder| wanted(folder.1.unwrap_or(0))).collect()
}

fn unwritable(folder: &Path, error: &io::Error) -> Error {
    let hint = "the same command resumes from the last one";
    Error::of(ErrorKind::State, message!("cannot write a checkpoint in ", name_of(folder), ": {error}; {hint}"))
}

impl Folder {
    /// That of the latest checkpoint that this host has.
    pub fn last_manifest(&self) -> Option<Manifest> {
        let of_folder = |(folder, rank): (PathBuf, _)| {
            let mut numbers = file::numbers(&folder).ok()?.into_iter().rev();
            numbers.find_map(|number| Some(file::open(&folder, rank, number).ok()??.manifest))
        };
        let latest = folders(&self.root, |_| true).into_iter().filter_map(of_folder);
        latest.max_by_key(|manifest| manifest.label.number)
    }

    /// Takes the folder, so that no other run of the job touches it or the outputs.
    pub fn lock(root: &Path, share: Share) -> Result<Self> {
        let own = if share.rank == 0 { root.into() } else { root.join(format!("{RANK_PREFIX}{}", share.rank)) };
        let departed = folders(root, |rank| share.has(rank)).into_iter().map(|folder| folder.0);
        let all = [own.clone()].into_iter().chain(departed.filter(|folder| *folder != own));
        let _locks = all.map(|folder| lock(&folder)).collect::<Result<_>>()?;
        let (last_files, shareable, last_chunks) = Default::default();
        Ok(Self { root: root.into(), share, own, _locks, last_files, shareable, last_chunks, draft: None })
    }

    /// Makes a checkpoint the one that the next shares chunks with, and can fall back to.
    fn build_on(&mut self, manifest: &Manifest) {
        self.last_chunks = manifest.chunks().copied().collect();
        self.last_files = manifest.chunks().map(|chunk| chunk.file).chain([manifest.label.number]).collect();
    }

    /// The draft of the next checkpoint, begun if need be.
    fn take_draft(&mut self) -> Result<Draft> {
        if let Some(draft) = self.draft.take() {
            return Ok(draft);
        }
        let mut used = HashMap::<u64, u64>::default();
        self.last_chunks.iter().for_each(|chunk| *used.entry(chunk.file).or_default() += chunk.length as u64);
        used.retain(|&number, used_bytes| {
            file::path_of(&self.own, number).metadata().is_ok_and(|metadata| metadata.len() <= 2 * *used_bytes)
        });
        let is_shareable = |chunk: &&Chunk| chunk.length >= SHARED_BYTES && used.contains_key(&chunk.file);
        self.shareable = self.last_chunks.iter().filter(is_shareable).map(|chunk| (chunk.hash, *chunk)).collect();
        Draft::create(&self.own).map_err(|error| unwritable(&self.own, &error))
    }
}

impl Store for Folder {
    fn name(&self) -> Message {
        name_of(&self.root)
    }

    fn inventory(&mut self, warn: &mut dyn FnMut(String)) -> Result<Inventory> {
        let mut inventory = Inventory::default();
        for (folder, rank) in folders(&self.root, |rank| self.share.has(rank)) {
            // Another rank may lack the latest, so two are wanted. Older files are only there for their chunks.
            let mut wanted = 2;
            for number in file::numbers(&folder).map_err(|error| failure(&folder, &error))?.into_iter().rev() {
                inventory.next_number = inventory.next_number.max(number.saturating_add(1));
                let is_sound = |part: &Part| part.manifest.chunks().all(|chunk| (part.get_chunk)(chunk).is_ok());
                if let Some(Part { manifest, .. }) = file::open(&folder, rank, number)?.filter(is_sound) {
                    inventory.sound.push(manifest.label);
                    wanted -= 1;
                    if wanted == 0 || manifest.label.hosts == 1 {
                        break;
                    }
                } else {
                    let path = file::path_of(&folder, number);
                    warn(format!("{} is torn or damaged, so the checkpoint before it is tried", path.display()));
                    inventory.has_damage = true;
                }
            }
        }
        Ok(inventory)
    }

    fn last_job(&self) -> Option<Vec<u8>> {
        self.last_manifest().map(|manifest| manifest.job)
    }

    fn open(&mut self, number: u64, rank: usize) -> Result<Option<Part>> {
        let mut folders = folders(&self.root, |found| found == rank).into_iter();
        let Some((folder, rank)) = folders.find(|folder| file::path_of(&folder.0, number).exists()) else {
            return Ok(None);
        };
        let part = file::open(&folder, rank, number)?;
        if let Some(part) = part.as_ref().filter(|_| folder == self.own) {
            self.build_on(&part.manifest);
        }
        Ok(part)
    }

    fn put_chunk(&mut self, number: u64, bytes: &[u8]) -> Result<Chunk> {
        let (mut draft, chunk) = (self.take_draft()?, Chunk::of(bytes));
        let chunk = match self.shareable.get(&chunk.hash) {
            Some(shared) => *shared,
            None => {
                let offset = draft.append(bytes).map_err(|error| unwritable(&self.own, &error))?;
                Chunk { file: number, offset, ..chunk }
            }
        };
        self.draft = Some(draft);
        Ok(chunk)
    }

    fn seal(&mut self, manifest: &Manifest) -> Result<Commit> {
        let (draft, number, bytes) = (self.take_draft()?, manifest.label.number, manifest.encode()?);
        let (folder, mut needed) = (self.own.clone(), std::mem::take(&mut self.last_files));
        self.build_on(manifest);
        needed.extend(&self.last_files);
        Ok(Box::new(move || draft.commit(number, &bytes, &needed).map_err(|error| unwritable(&folder, &error))))
    }

    fn remove_departed(&mut self) {
        let departed = folders(&self.root, |rank| self.share.has(rank)).into_iter().filter(|found| found.0 != self.own);
        // What stays only takes up space.
        departed.for_each(|folder| drop(fs::remove_dir_all(folder.0)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checkpoint::manifest::{Label, Section};

    /// Commits a checkpoint with a chunk of each byte, and returns the files that those are in.
    fn save(folder: &mut Folder, number: u64, contents: &[u8]) -> Vec<u64> {
        let put = |&content: &u8| folder.put_chunk(number, &[content; SHARED_BYTES]).unwrap();
        let section = Section { version: 1, chunks: contents.iter().map(put).collect(), rest: Vec::new() };
        let label = Label { number, rank: folder.share.rank, hosts: folder.share.hosts, follows: None };
        let manifest = Manifest { label, sections: [("counts".into(), section)].into(), ..Manifest::default() };
        folder.seal(&manifest).unwrap()().unwrap();
        manifest.chunks().map(|chunk| chunk.file).collect()
    }

    #[test]
    fn a_file_stays_while_half_of_it_is_shared_and_for_one_checkpoint_more() {
        let root = tempfile::tempdir().unwrap();
        let mut folder = Folder::lock(root.path(), Share::WHOLE).unwrap();
        let files = || Vec::from_iter(file::numbers(root.path()).unwrap());
        save(&mut folder, 0, &[1, 2, 3]);
        assert_eq!(save(&mut folder, 1, &[1, 2, 4]), [0, 0, 1]);
        assert_eq!(save(&mut folder, 2, &[1, 4]), [0, 1]);
        assert_eq!((save(&mut folder, 3, &[1, 4]), files()), (vec![3, 1], vec![0, 1, 2, 3]));
        assert_eq!((save(&mut folder, 4, &[1, 4]), files()), (vec![3, 1], vec![1, 3, 4]));
    }

    #[test]
    fn a_lone_process_answers_for_the_ranks_that_have_left() {
        let root = tempfile::tempdir().unwrap();
        let mut other = Folder::lock(root.path(), Share { rank: 1, hosts: 2 }).unwrap();
        save(&mut other, 7, &[1]);
        assert!(Folder::lock(root.path(), Share::WHOLE).is_err_and(|error| error.to_string().contains("is locked")));
        drop(other);
        let mut folder = Folder::lock(root.path(), Share::WHOLE).unwrap();
        let inventory = folder.inventory(&mut |warning| panic!("{warning}")).unwrap();
        assert_eq!((inventory.sound[0].rank, inventory.next_number), (1, 8));
        folder.remove_departed();
        assert!(folder.open(7, 1).unwrap().is_none());
    }
}
