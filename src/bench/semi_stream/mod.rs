//! `bench semi-stream`: what a stream's lookups in master data cost, by the structure of that data.

mod data;
mod scratch;
mod summary;
mod trial;

pub use data::{STRUCTURES, Structure};
pub use trial::Trial;

use super::report::Report;
use crate::error::{Error, Result, bail};
use crate::{Input, Job};
use data::Keys;
use scratch::Scratch;
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};

/// Each way of looking up, and the options that choose it.
const MODES: [(&str, &[&str]); 3] =
    [("one by one", &["--lookup-batch=1", "--no-cache"]), ("batched", &["--no-cache"]), ("batched, cached", &[])];
/// A file gets a quarter of its size at most, so that it is always looked up on disk.
const MEMORY_BYTES: u64 = 64 << 20;

#[derive(Debug)]
pub struct SemiStream {
    pub masters: Vec<(Structure, u64)>,
    /// The user's own table and the path of its key, instead of `masters`.
    pub own: Option<(PathBuf, String)>,
    pub streams: Vec<u64>,
    pub runs: u16,
    pub mongodb: Option<String>,
}

struct Master {
    name: &'static str,
    count: u64,
    /// Unknown for the user's own.
    document_bytes: u64,
    table: OsString,
    key: String,
    memory_bytes: u64,
}

/// One master against one stream: the mean of the runs in each mode.
struct Measured {
    structure: &'static str,
    master_count: u64,
    document_bytes: u64,
    keys: Keys,
    stream_count: u64,
    modes: [Trial; MODES.len()],
}

fn scratch_failure(error: std::io::Error) -> Error {
    Error::io("cannot write the bench's data (TMPDIR says where)", &error)
}

impl SemiStream {
    /// `begin` hears of each master before it is measured, and may stop the bench.
    pub fn run(&self, begin: &mut dyn FnMut(Option<&str>) -> Result<()>) -> Result<Report> {
        let mut measured = Vec::new();
        for &(structure, count) in &self.masters {
            let (name, folder) = (STRUCTURES[structure as usize].0, tempfile::tempdir().map_err(scratch_failure)?);
            begin(Some(&format!("{name}, {count} documents")))?;
            let (scratch, path) =
                (self.mongodb.as_deref().map(Scratch::create).transpose()?, folder.path().join("master.bson"));
            let (table, mut output) = match &scratch {
                Some(scratch) => (scratch.address.clone().into(), scratch.writer()),
                None => (path.clone().into(), Box::new(File::create(&path).map_err(scratch_failure)?) as _),
            };
            let bytes = data::write_master(&mut output, structure, count).map_err(scratch_failure)?;
            let memory_bytes = if scratch.is_some() { MEMORY_BYTES } else { MEMORY_BYTES.min(bytes / 4) };
            let master = Master { name, count, document_bytes: bytes / count, table, key: "_id".into(), memory_bytes };
            measured.extend(self.measure(&master, folder.path(), &data::key_json, begin)?);
        }
        if let Some((table, key)) = &self.own {
            let (keys, folder) = (own_keys(table, key)?, tempfile::tempdir().map_err(scratch_failure)?);
            let memory_bytes =
                table.metadata().map_or(MEMORY_BYTES, |metadata| MEMORY_BYTES.min(metadata.len() / 4).max(1));
            let master = Master {
                name: "own",
                count: keys.len() as u64,
                document_bytes: 0,
                table: table.into(),
                key: key.clone(),
                memory_bytes,
            };
            measured.extend(self.measure(&master, folder.path(), &|number| keys[number as usize].clone(), begin)?);
        }
        Ok(summary::report(self, &measured))
    }

    fn measure(
        &self,
        master: &Master,
        folder: &Path,
        key_json: &dyn Fn(u64) -> String,
        begin: &mut dyn FnMut(Option<&str>) -> Result<()>,
    ) -> Result<Vec<Measured>> {
        let stream = folder.join("stream.ndjson");
        let mut arguments = vec![stream.clone().into(), master.table.clone(), "--index-dir".into(), folder.into()];
        arguments.extend(
            [format!("--on=id={}", master.key), "--type=inner".into(), format!("--memory={}", master.memory_bytes)]
                .map(OsString::from),
        );
        let mut measured = Vec::new();
        for (keys, &stream_count) in
            [Keys::Uniform, Keys::Zipf].into_iter().flat_map(|keys| self.streams.iter().map(move |count| (keys, count)))
        {
            File::create(&stream)
                .and_then(|file| data::write_stream(file, stream_count, keys, master.count, key_json))
                .map_err(scratch_failure)?;
            if measured.is_empty() {
                // Builds the index, which every later run finds.
                Trial::spawn(&arguments)?;
            }
            let mut modes = [Trial::default(); MODES.len()];
            for (mean, (mode, options)) in (0..self.runs).flat_map(|_| MODES.iter().enumerate()) {
                begin(None)?;
                let trial = Trial::spawn(
                    &arguments.iter().cloned().chain(options.iter().map(OsString::from)).collect::<Vec<_>>(),
                )?;
                if trial.rows < stream_count {
                    bail!(
                        "{mode}: only {} of {stream_count} keys were found in the {} master",
                        trial.rows,
                        master.name
                    );
                }
                modes[mean].seconds += trial.seconds / f64::from(self.runs);
                modes[mean].peak_bytes += trial.peak_bytes / u64::from(self.runs);
            }
            measured.push(Measured {
                structure: master.name,
                master_count: master.count,
                document_bytes: master.document_bytes,
                keys,
                stream_count,
                modes,
            });
        }
        Ok(measured)
    }
}

/// Every key of the user's table, as JSON.
fn own_keys(table: &Path, key: &str) -> Result<Vec<String>> {
    let mut rows = Vec::new();
    Job::filter(Input::path(table), [format!("--select={key} AS k"), format!("--require=({key})")])?.run(&mut rows)?;
    let rows = String::from_utf8_lossy(&rows);
    let keys: Vec<String> =
        rows.lines().filter_map(|row| Some(row.strip_prefix(r#"{"k":"#)?.strip_suffix('}')?.into())).collect();
    if keys.is_empty() {
        bail!("no document of --table has the key {key}; name another with --key");
    }
    Ok(keys)
}
