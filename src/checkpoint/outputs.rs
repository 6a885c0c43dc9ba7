//! The files that a job writes, from one run to the next.
//!
//! A file that the next run writes too is cut back to its checkpoint. Any other, such as that of a rank that has left,
//! is also closed. It is remembered even so, and a later run that names it again continues it and never empties it.

use super::edit::Mapping;
use super::manifest::Name;
use super::sections::SinkSection;
use crate::connect::batched::{Batching, Container};
use crate::connect::{Appears, Extent, OutputFile, Resuming};
use crate::error::{Error, Result, bail};
use crate::message::Setting;
use crate::observe::Report;
use crate::plan::Plan;
use crate::render::{CsvColumns, Encoding};
use crate::spec::Spec;
use crate::state::snapshot::Reader;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// Of this node.
    Rows(usize),
    Rejects,
    Duplicates,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct FileEntry {
    pub rank: usize,
    /// Absent once it is closed.
    pub role: Option<Role>,
    /// As the job gave it, so that a job's folder can be moved or copied.
    pub path: OsString,
    pub is_draft: bool,
    pub extent: Extent,
    /// What its format puts before the first row, and after the last.
    #[serde(with = "serde_bytes")]
    pub header: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub footer: Vec<u8>,
    /// Present if it is a CSV that takes its columns from its rows. While it is open, its sink's section has those.
    #[serde(default)]
    pub csv: Option<CsvColumns>,
    /// Present if it is Parquet or Arrow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container: Option<Container>,
}

impl FileEntry {
    fn is_laid_out_as(&self, other: &Self) -> bool {
        let delimiter = |entry: &Self| entry.csv.as_ref().map(|csv| csv.style.delimiter);
        self.header == other.header && delimiter(self) == delimiter(other) && self.container == other.container
    }
}

/// One for each sink, then for any rejects and duplicates. `None` stands for an output that is no file.
pub type OpenFiles<'f> = Vec<Option<&'f mut OutputFile>>;

pub struct OutputFiles {
    /// In the order of [`OpenFiles`].
    pub(super) own: Vec<FileEntry>,
    /// For each of those, the stored entry that it goes on from.
    pub claimed: Vec<Option<FileEntry>>,
    /// Those that this process answers for, and does not write.
    others: Vec<FileEntry>,
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    let place = |path: &Path| -> Option<PathBuf> {
        Some(std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    a == b || place(a).is_some_and(|a| Some(a) == place(b))
}

impl OutputFiles {
    pub fn new(job: &Spec, plan: &Plan) -> Self {
        let entry = |role, path: Option<&PathBuf>| FileEntry {
            rank: job.share().rank,
            role: Some(role),
            path: path.cloned().unwrap_or_default().into(),
            ..FileEntry::default()
        };
        let sinks = job.steps.iter().zip(&plan.nodes).enumerate().filter_map(|(number, (step, node))| {
            let (row, mut entry) =
                (node.row.as_ref()?, entry(Role::Rows(number), step.output.as_ref()?.target.as_ref()));
            (entry.header, entry.footer) = (row.header(), row.footer());
            entry.container = step.output.as_ref()?.container();
            if let Encoding::CsvLeaves(style) = row.encoding {
                entry.csv = Some(CsvColumns::new(style, &[]));
            }
            Some(entry)
        });
        let reports = [(Role::Rejects, &job.rejects), (Role::Duplicates, &job.duplicates)];
        let reports = reports.into_iter().filter_map(|(role, path)| Some(entry(role, Some(path.as_ref()?))));
        Self { own: sinks.chain(reports).collect(), claimed: Vec::new(), others: Vec::new() }
    }

    pub fn snapshot(&self, files: OpenFiles) -> Result<Vec<FileEntry>> {
        let mut entries = self.others.clone();
        for (entry, file) in self.own.iter().zip(files).filter_map(|(entry, file)| Some((entry, file?))) {
            entries.extend(file.extent()?.map(|extent| FileEntry {
                extent,
                is_draft: file.is_draft(),
                ..entry.clone()
            }));
        }
        Ok(entries)
    }

    /// Finds the stored entry that each file continues, or refuses. It touches nothing.
    pub fn claim(&mut self, stored: Vec<FileEntry>, mapping: &Mapping, job: &Spec, files: &OpenFiles) -> Result<()> {
        let (mut left, foreign): (Vec<_>, Vec<_>) = stored.into_iter().partition(|entry| job.share().has(entry.rank));
        let mut claim = |own: &FileEntry, file: &OutputFile| {
            let (path, name) = (Path::new(&own.path), own.path.display());
            let role = own.role.and_then(|role| match role {
                Role::Rows(node) => mapping.sinks[node].map(Role::Rows),
                Role::Rejects => mapping.rejects.then_some(role),
                Role::Duplicates => mapping.duplicates.then_some(role),
            });
            let has_path = |entry: &FileEntry| is_same_file(entry.path.as_ref(), path);
            let has_content = |entry: &FileEntry| entry.extent.0 > 0 && file.starts_with(entry.extent);
            if let Some(FileEntry { rank, .. }) = foreign.iter().find(|entry| has_path(entry) && has_content(entry)) {
                bail!(State: "the output {name} holds the rows of rank {rank}; give this process a file of its own");
            }
            // Under another path, it is the same file if it has been moved, or if the other is nowhere to be found.
            let is_moved = |entry: &FileEntry| {
                let is_gone = entry.extent.0 > 0 && !OutputFile::was_begun(entry.path.as_ref());
                role.is_some() && (entry.rank, entry.role) == (own.rank, role) && (has_content(entry) || is_gone)
            };
            let found = (left.iter().position(|entry| has_path(entry) && entry.rank == own.rank))
                .or_else(|| left.iter().position(is_moved))
                .or_else(|| left.iter().position(|entry| has_path(entry) && has_content(entry)));
            let Some(entry) = found.map(|found| left.remove(found)) else { return Ok(None) };
            if entry.role.is_none() && !has_content(&entry) {
                // It was closed, and its reader has taken it away since.
                return Ok(None);
            } else if !file.starts_with(entry.extent) {
                bail!(State: "the output {name} is gone or has changed since the checkpoint; put it back, or remove the ", Setting::State, " folder to start again");
            } else if entry.extent.0 > 0 && !entry.is_laid_out_as(own) && (role.is_none() || entry.role != role) {
                bail!(State: "the output {name} has earlier rows of another format or other columns; write to another file");
            }
            Ok(Some(entry))
        };
        let claims =
            self.own.iter().zip(files).map(|(own, file)| file.as_ref().map_or(Ok(None), |file| claim(own, file)));
        self.claimed = claims.collect::<Result<_>>()?;
        self.others = left;
        Ok(())
    }

    /// Takes this process's files back to the checkpoint. Any that is new is emptied at its first write.
    pub fn resume(&self, files: OpenFiles, resuming: Resuming) -> Result<()> {
        let mut claimed = self.claimed.iter().zip(files).filter_map(|(entry, file)| entry.as_ref().zip(file));
        claimed.try_for_each(|(entry, file)| file.resume(entry.extent, resuming))
    }

    /// Does the same for the files that are not written any more, and finishes them. `section` reads the checkpoint,
    /// and `spools` the rows that waited there for a node's output, in the process of a rank.
    pub fn close_others<'s>(
        &mut self,
        section: impl Fn(Name) -> Result<Reader<'s>>,
        spools: impl Fn(usize, usize) -> Vec<Reader<'s>>,
        resuming: Resuming,
        report: &mut Report,
    ) -> Result<()> {
        for entry in self.others.iter_mut().filter(|entry| entry.role.is_some()) {
            let FileEntry { rank, is_draft, extent, .. } = *entry;
            let spooled = if let Some(Role::Rows(node)) = entry.role { spools(node, rank).pop() } else { None };
            if let Some((Role::Rows(node), csv)) = entry.role.zip(entry.csv.as_mut()) {
                csv.layout = section(Name::Sink(node))?.value::<SinkSection>()?.csv.unwrap_or_default();
            }
            let (path, appears) =
                (Path::new(&entry.path), if is_draft { Appears::WholeAtLast } else { Appears::AsWritten });
            let is_own = self.own.iter().any(|own| is_same_file(own.path.as_ref(), path));
            let has_rows = spooled.is_some() || OutputFile::was_begun(path);
            let file = (!is_own && has_rows).then(|| OutputFile::create(path, appears)).transpose()?;
            match file.filter(|file| file.starts_with(extent)) {
                // It has no rows, and stays unwritten, so that its rank can come back to it.
                Some(_) if entry.container.is_some() && is_draft && spooled.is_none() && extent.0 == 0 => {}
                Some(mut file) if let Some(container) = entry.container.filter(|_| is_draft) => {
                    file.resume(extent, resuming)?;
                    entry.extent = close_batched(Batching::new(container, Some(path)), file, spooled)?.unwrap_or(extent);
                }
                Some(mut file) => {
                    file.resume(extent, resuming)?;
                    if let Some((spooled, csv)) = spooled.zip(entry.csv.as_ref()) {
                        copy_rows(spooled, &mut csv.widening(&mut file))?;
                        entry.extent = file.extent()?.unwrap_or(extent);
                    }
                    let closed = file.write_all(&entry.footer);
                    let closed = closed.and_then(|()| file.handle().map_or(Ok(()), |handle| handle.sync_data()));
                    closed.map_err(|error| Error::io(path.display(), &error))?;
                    file.finish()?;
                }
                None if extent.0 == 0 => {}
                None => report.warn(format!(
                    "rank {rank} no longer writes {}, and that file is not on this host; only its first {} bytes count, so cut it there",
                    path.display(),
                    extent.0
                )),
            }
            entry.role = None;
        }
        Ok(())
    }
}

fn copy_rows(mut spooled: Reader, out: &mut dyn Write) -> Result<()> {
    while let Some((_, rows)) = spooled.entry::<1>()? {
        out.write_all(rows).map_err(|error| Error::writing("cannot write the rows", &error))?;
    }
    Ok(())
}

/// Finishes a file of Parquet or Arrow with the rows that waited for it, and gives its extent.
fn close_batched(batching: Batching, file: OutputFile, spooled: Option<Reader>) -> Result<Option<Extent>> {
    let (handle, mut output) = (file.handle(), batching.onto(Box::new(file))?);
    spooled.map_or(Ok(()), |spooled| copy_rows(spooled, &mut output))?;
    let ended = output.end().and_then(|()| handle.map_or(Ok(()), |handle| handle.sync_data()));
    ended.map_err(|error| Error::writing("cannot write the rows", &error))?;
    let extent = output.file().map(OutputFile::extent).transpose()?.flatten();
    output.finish().map(|()| extent)
}
