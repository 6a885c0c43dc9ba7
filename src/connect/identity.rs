//! Whether two paths lead to one file, and whether an input would come to read a file.

use super::input::{is_glob, present_files};
use super::position::FileId;
use super::{Input, Location, follow, table};
use crate::message::{Message, message};
use std::path::{Component, Path, PathBuf};

/// Paths that lead to the files that the shell has given the process.
const STDIN: &str = "/dev/stdin";
pub const STDOUT: &str = "/dev/stdout";
/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// Where a file is, or would be made.
pub fn resolve(path: &Path) -> PathBuf {
    let mut path = path.to_path_buf();
    for _ in 0..MAX_LINKS {
        let Ok(target) = path.read_link() else { break };
        path = path.parent().unwrap_or(&path).join(target);
    }
    path.canonicalize().unwrap_or_else(|_| in_resolved_folder(&path))
}

/// The same, but a link stands for itself.
fn in_resolved_folder(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or(path.into());
    let found = path.ancestors().skip(1).find_map(|it| Some(it.canonicalize().ok()?.join(path.strip_prefix(it).ok()?)));
    found.unwrap_or(path)
}

/// Whether it is a regular file or nothing yet, as against a device, a pipe, a folder or a server.
pub fn is_regular(path: &Path) -> bool {
    !path.to_string_lossy().contains("://") && path.metadata().ok().is_none_or(|metadata| metadata.is_file())
}

/// Whether both lead to one regular file, through any links. It need not exist yet.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    match (a.metadata(), b.metadata()) {
        // Only files that look alike are opened, since closing a database would drop the locks that SQLite has on it.
        (Ok(first), Ok(second)) => {
            first.is_file()
                && FileId::of(&first) == FileId::of(&second)
                && same_file::is_same_file(a, b).unwrap_or(true)
        }
        (Err(_), Err(_)) => resolve(a) == resolve(b),
        _ => false,
    }
}

/// Whether it would be listed as one of the folder's files.
pub fn is_in_folder(file: &Path, folder: &Path) -> bool {
    let is_listed = |file: &PathBuf| {
        file.parent() == Some(&resolve(folder))
            && !file.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".")
    };
    [resolve(file), in_resolved_folder(file)].iter().any(is_listed)
}

fn is_matched(file: &Path, glob: &Path) -> bool {
    let is_literal = |step: &Component| !is_glob(&step.as_os_str().to_string_lossy());
    let folder: PathBuf = glob.components().take_while(is_literal).collect();
    let (require_literal_separator, require_literal_leading_dot) = (true, true);
    let options = glob::MatchOptions { require_literal_separator, require_literal_leading_dot, case_sensitive: true };
    let rest = glob.strip_prefix(&folder).ok().and_then(|rest| glob::Pattern::new(&rest.to_string_lossy()).ok());
    let (Some(rest), folder) = (rest, Path::new(".").join(folder)) else { return false };
    let spellings = [
        (resolve(file), resolve(&folder)),
        (in_resolved_folder(file), resolve(&folder)),
        (std::path::absolute(file).unwrap_or_default(), std::path::absolute(&folder).unwrap_or_default()),
    ];
    spellings.iter().any(|(file, folder)| file.strip_prefix(folder).is_ok_and(|it| rest.matches_path_with(it, options)))
}

/// How a file that is to be written is also read.
pub enum Overlap {
    /// An input names it.
    Named(PathBuf),
    /// This folder, glob or followed file stands for it, or will.
    Found(PathBuf),
}

impl Overlap {
    /// `writer` is what would write the file.
    pub fn describe(&self, writer: impl Into<Message>, file: &Path) -> Message {
        let file = resolve(file);
        match self {
            Self::Named(input) => message!(writer, " would overwrite the input ", resolve(input).display()),
            Self::Found(input) => message!(
                writer,
                " would write ",
                file.display(),
                ", which is read back as a part of the input ",
                input.display(),
                "; write it elsewhere"
            ),
        }
    }
}

impl Input {
    /// Each way in which it reads `file`, in this run or a later one.
    pub fn overlaps(&self, file: &Path, follows: bool) -> impl Iterator<Item = Overlap> {
        self.locations().filter_map(move |location| {
            let path = match location {
                Location::Stdin => Path::new(STDIN),
                Location::Path(path) if !path.to_string_lossy().contains("://") => table::file_of(path),
                _ => return None,
            };
            let is_glob = !path.exists() && is_glob(&path.to_string_lossy());
            let takes = |file: &Path| if is_glob { is_matched(file, path) } else { is_same_file(file, path) };
            let has_link = || present_files(path).is_ok_and(|files| files.iter().any(|own| is_same_file(own, file)));
            let is_rotation =
                || follow::originals(&resolve(file).to_string_lossy()).iter().any(|it| takes(it.as_ref()));
            if !is_glob && takes(file) {
                return Some(Overlap::Named(path.into()));
            }
            let is_listed = !path.is_file() && (is_in_folder(file, path) || takes(file) || has_link());
            let is_found = is_listed || (follows && is_rotation());
            is_found.then(|| Overlap::Found(path.into()))
        })
    }
}
