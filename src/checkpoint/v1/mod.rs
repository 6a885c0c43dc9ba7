//! Turns state of format 1 into sections. Nothing else knows that format.
//!
//! There, a process's state is one run of postcard values with no names, in an order that the plan decides. It knows
//! its job only by a hash of the command's text, so it resumes with that command alone.

mod layout;
mod operators;
mod process;
mod values;

use super::edit::describe;
use super::manifest::{Chunk, GetChunk, Label, Manifest, Part, PartWriter, Section};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::files::{read_at, write_at};
use crate::plan::{Division, Plan};
use crate::spec::Spec;
use layout::ClusterLabel;
use process::Migration;
use values::Values;
use xxhash_rust::xxh3::xxh3_128;

/// Until it is migrated, a part has one section under one of these names.
const LONE: &str = "format 1";
const OF_A_CLUSTER: &str = "format 1 of a cluster";

fn manifest(name: &str, identity: u128, chunks: Vec<Chunk>, label: Label) -> Manifest {
    let sections = [(name.into(), Section { chunks, ..Section::default() })].into();
    Manifest { label, job: identity.to_le_bytes().into(), sections, ..Manifest::default() }
}

/// `None` if it is damaged. Only a cluster's processes had a `rank` in the names of their folders.
pub(super) fn part_in_folder(bytes: &[u8], number: u64, rank: Option<usize>, get_chunk: GetChunk) -> Option<Part> {
    let layout::Manifest { identity, chunks } = postcard::from_bytes(bytes).ok()?;
    let chunks = chunks.into_iter().map(|(file, offset, length, hash)| Chunk { file, offset, length, hash }).collect();
    let label = Label { number, rank: rank.unwrap_or(0), hosts: 1, follows: None };
    let name = if rank.is_some() { OF_A_CLUSTER } else { LONE };
    let mut part = Part { manifest: manifest(name, identity, chunks, label), get_chunk };
    if rank.is_some() {
        let ClusterLabel { hosts, turns, .. } = Values(part.section(name)?).next().ok()?;
        // Nothing was read until all had committed the first checkpoint.
        part.manifest.label = Label { hosts, follows: (turns > 0).then_some(0), ..label };
    }
    Some(part)
}

/// `hashes` are those of its chunks, and `identity` is in hexadecimal.
pub fn manifest_in_warehouse(hashes: &[u8], identity: &str) -> Manifest {
    let chunks = hashes.as_chunks().0.iter().map(|hash| Chunk { hash: u128::from_le_bytes(*hash), ..Chunk::default() });
    let label = Label { hosts: 1, ..Label::default() };
    manifest(LONE, u128::from_str_radix(identity, 16).unwrap_or(0), chunks.collect(), label)
}

/// The name of a part's one section, or `None` if it is of a later format. Refuses one that is another job's.
pub(super) fn section_of(part: &Part, job: &Spec) -> Result<Option<&'static str>> {
    let Some(name) = [LONE, OF_A_CLUSTER].into_iter().find(|name| part.manifest.sections.contains_key(*name)) else {
        return Ok(None);
    };
    let is_same = |identity: &String| part.manifest.job == xxh3_128(identity.as_bytes()).to_le_bytes();
    if !job.release_identity.as_ref().is_some_and(is_same) {
        let kind = if name == LONE { "a lone process" } else { "a cluster" };
        bail!(State: "it is another job's, or this job's before a change. An earlier docjoin wrote it, as {kind}, and such state resumes only with the very same command; run that once, or give this job another folder");
    }
    Ok(Some(name))
}

/// The part in sections, which lie in a file with no name. One of a later format is returned as it is.
pub(super) fn migrated(part: Part, job: &Spec, plan: &Plan, division: &Division) -> Result<Part> {
    let Some(name) = section_of(&part, job)? else { return Ok(part) };
    let fail = |error| Error::io("cannot convert its format", &error).or_kind(ErrorKind::State);
    let folder = job.state.as_ref().map_or_else(std::env::temp_dir, |state| state.folder.clone());
    let (scratch, mut end) = (tempfile::tempfile_in(folder).map_err(fail)?, 0);
    let mut put_chunk = |bytes: &[u8]| {
        let chunk = Chunk { offset: end, length: bytes.len(), ..Chunk::default() };
        end += bytes.len() as u64;
        write_at(&scratch, chunk.offset, bytes).map(|()| chunk).map_err(fail)
    };
    let mut manifest =
        Manifest { label: part.manifest.label, job: describe(job, plan).encode(), ..Manifest::default() };
    if let Some(input) = part.section(name) {
        let out = PartWriter { manifest: &mut manifest, put_chunk: &mut put_chunk };
        let migration = Migration { input: Values(input), out, job, plan, division, counts: Default::default() };
        if name == LONE { migration.lone() } else { migration.of_a_cluster() }?;
    }
    let get_chunk = move |chunk: &Chunk| {
        let mut bytes = vec![0; chunk.length];
        read_at(&scratch, chunk.offset, &mut bytes).map(|()| bytes).map_err(fail)
    };
    Ok(Part { manifest, get_chunk: Box::new(get_chunk) })
}
