//! Lists the files that a followed path stands for, and what rotation has made of them.

use super::names;
use crate::connect::input;
use crate::connect::position::{FileId, FileMark};
use crate::error::{Error, Result};
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{File, Metadata};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

#[derive(Clone)]
pub struct Listed {
    pub path: PathBuf,
    pub name: String,
    pub id: FileId,
    pub size_bytes: u64,
    pub modified: SystemTime,
    /// The same as `modified`, where the file system does not keep it.
    pub born: SystemTime,
    /// The followed path stands for it. Any other file is listed only since it may be a rotated one.
    pub is_matched: bool,
}

impl Listed {
    fn at(path: PathBuf, is_matched: bool) -> Option<Self> {
        let metadata = path.metadata().ok().filter(Metadata::is_file)?;
        let (name, modified) = (path.to_string_lossy().into(), metadata.modified().unwrap_or(UNIX_EPOCH));
        let (id, born) = (FileId::of(&metadata), metadata.created().unwrap_or(modified));
        Some(Self { path, name, id, size_bytes: metadata.len(), modified, born, is_matched })
    }

    /// Whether it has been renamed or removed since it was listed.
    pub fn has_moved(&self) -> bool {
        !self.path.metadata().is_ok_and(|metadata| FileId::of(&metadata) == self.id)
    }

    /// With its present size. `None` if it has moved.
    pub fn open(&self) -> Result<Option<(File, u64)>> {
        match File::open(&self.path).and_then(|file| Ok((file.metadata()?, file))) {
            Ok((metadata, file)) => Ok((FileId::of(&metadata) == self.id).then_some((file, metadata.len()))),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::io(&self.name, &error)),
        }
    }
}

#[derive(Default)]
pub struct Listing {
    /// Each once, however many links it has.
    pub files: HashMap<FileId, Listed>,
    ids: HashMap<String, FileId>,
    /// The names that files are rotated away from.
    live_names: HashSet<String>,
    /// The file that was born last, other than by rotation.
    newest: Option<(SystemTime, FileId)>,
}

impl Listing {
    /// `marks` are of the files that are known already.
    pub fn of<'m>(followed: &Path, marks: impl Iterator<Item = &'m FileMark> + Clone) -> Result<Self> {
        // A file that is still under a draft's name will come under its own.
        let is_draft = |file: &PathBuf| {
            file != followed && file.extension().is_some_and(|end| end == "tmp" || end == "part" || end == "partial")
        };
        let mut listing = Self::default();
        let matched = input::present_files(followed)?.into_iter().filter(|file| !is_draft(file));
        matched.filter_map(|path| Listed::at(path, true)).for_each(|file| listing.add(file));
        let others = marks.clone().map(|mark| mark.live_name.clone()).chain([followed.to_string_lossy().into()]);
        listing.live_names = listing.ids.keys().cloned().chain(others).collect();

        // The other files of a folder are looked through only while something has come or gone there.
        let known: HashSet<FileId> = marks.clone().filter_map(|mark| mark.id).collect();
        let mut changed: Vec<PathBuf> =
            listing.files.values().filter(|file| !known.contains(&file.id)).map(|file| file.path.clone()).collect();
        changed.extend((listing.files.is_empty() && !followed.is_dir()).then(|| followed.into()));
        for mark in marks {
            if !mark.id.is_some_and(|id| listing.files.contains_key(&id)) {
                match Listed::at(mark.name.as_str().into(), false).filter(|file| Some(file.id) == mark.id) {
                    Some(file) => listing.add(file),
                    None if mark.name.is_empty() => changed.push(followed.into()),
                    None => changed.push(mark.name.as_str().into()),
                }
            }
        }
        for folder in changed.iter().filter_map(|path| path.parent()).collect::<BTreeSet<_>>() {
            listing.add_rotated(folder, &known);
        }
        let live = listing.files.values().filter(|file| file.is_matched && file.size_bytes > 0);
        let live = live.filter(|file| !listing.is_derived(file));
        listing.newest = live.max_by_key(|file| (file.born, &file.path)).map(|file| (file.born, file.id));
        Ok(listing)
    }

    fn add(&mut self, file: Listed) {
        self.ids.insert(file.name.clone(), file.id);
        self.files.entry(file.id).or_insert(file);
    }

    fn add_rotated(&mut self, folder: &Path, known: &HashSet<FileId>) {
        let entries = Path::new(".").join(folder).read_dir().into_iter().flatten().flatten();
        for path in entries.map(|entry| folder.join(entry.file_name())) {
            if !self.ids.contains_key(&*path.to_string_lossy())
                && let Some(file) = Listed::at(path, false)
                && (known.contains(&file.id) || self.is_derived(&file))
            {
                self.add(file);
            }
        }
    }

    /// Whether its name is that of a followed file, rotated or compressed.
    fn is_derived(&self, file: &Listed) -> bool {
        names::originals(&file.name).iter().any(|name| *name != file.name && self.live_names.contains(name))
    }

    fn named(&self, name: &str) -> Option<&Listed> {
        self.files.get(self.ids.get(name)?)
    }

    /// The name that it had before it was rotated, or else its own.
    pub fn live_name(&self, file: &Listed) -> String {
        let known = names::live_names(&file.name).into_iter().rfind(|name| self.live_names.contains(name));
        known.unwrap_or_else(|| file.name.clone())
    }

    /// Sorts files by name, but rotated ones from the oldest to the live one, and a compressed one after its original.
    pub fn reading_order(&self, file: &Listed) -> impl Ord + use<> {
        let original = self.named(names::uncompressed(&file.name)).unwrap_or(file);
        let live_name = self.live_name(original);
        let (is_live, generation) = (live_name == original.name, Reverse(names::generation(&original.name)));
        (PathBuf::from(live_name), is_live, original.modified, generation, file.path.clone())
    }

    /// Whether another file has taken its name. That counts once it has bytes, since until then the writer may still be
    /// at the old one.
    pub fn has_replaced(&self, mark: &FileMark) -> bool {
        self.named(&mark.live_name).is_some_and(|file| Some(file.id) != mark.id && file.size_bytes > 0)
    }

    /// Whether another file was begun after the last write to this one.
    pub fn has_successor(&self, file: &Listed) -> bool {
        self.newest.is_some_and(|(born, id)| id != file.id && born >= file.modified)
    }
}
