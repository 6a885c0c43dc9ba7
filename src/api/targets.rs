//! The files and servers that a job writes to: whether it may, and opening them.

use super::handle::Reporter;
use super::spec::Spec;
use crate::connect::{Appears, Location, Output, OutputFile, Warn, broker, url};
use crate::error::{Error, Result};
use crate::message::{Message, Setting, message};
use crate::observe::printable;
use crate::runtime::Run;
use crate::spec::{self, OutputOptions};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// How a file appears that is not to be read before it is finished.
pub fn whole(dataflow: &spec::Spec) -> Appears {
    if dataflow.state.is_some() { Appears::WholeAtLast } else { Appears::Whole }
}

pub fn open(
    target: &Path,
    output: &OutputOptions,
    dataflow: &spec::Spec,
    run: &Run,
    reporter: &Reporter,
) -> Result<Box<dyn Output>> {
    let (address, reporter, wording) = (target.to_string_lossy(), reporter.clone(), dataflow.wording);
    let warn: Warn = Arc::new(move |message| reporter.listener().warning(&printable(&wording.word(message))));
    if url::is_mongodb(&address) {
        return open_collection(&address, output.key.is_some(), dataflow, warn);
    }
    if let Some(address) = broker::Address::parse(&address)? {
        run.locations().filter_map(Location::broker).try_for_each(|input| address.check_apart(input))?;
        return broker::open_sink(&address, dataflow.tuning.patience, warn);
    }
    Ok(Box::new(OutputFile::create(target, if run.is_live() { Appears::AsWritten } else { whole(dataflow) })?))
}

#[cfg(feature = "mongodb")]
fn open_collection(address: &str, upserts: bool, dataflow: &spec::Spec, warn: Warn) -> Result<Box<dyn Output>> {
    use crate::connect::Writer;
    use crate::connect::mongo::{Server, Sink};
    // A scan would meet the rows that it has itself led to, perhaps for ever.
    let name = url::redacted(address);
    if dataflow.inputs.iter().any(|input| !input.is_table && input.input.name() == name) {
        let why = format!("{name} is both an input and the output; write to another collection");
        return Err(Error::invalid(Setting::Output, why));
    }
    Ok(Box::new(Writer(Sink::new(Server::connect(address, dataflow.tuning.patience)?, upserts, warn))))
}

#[cfg(not(feature = "mongodb"))]
fn open_collection(_: &str, _: bool, _: &spec::Spec, _: Warn) -> Result<Box<dyn Output>> {
    Err(url::lacks_mongodb())
}

/// The one name of a regular file, which need not exist yet. `None` for a device or a server.
fn canonical(path: &Path) -> Option<PathBuf> {
    let is_device = path.metadata().is_ok_and(|metadata| !metadata.is_file()) || path.starts_with("/dev");
    let is_file = !is_device && !path.to_string_lossy().contains("://");
    path.canonicalize().or_else(|_| std::path::absolute(path)).ok().filter(|_| is_file)
}

/// The files that the job writes. Fails if one is named twice, or is also read. Only a finite job's rows may take the
/// place of an input, since they do that after all has been read.
pub fn files(Spec { dataflow, stats, warehouse, .. }: &Spec, run: &Run) -> Result<Vec<PathBuf>> {
    use Setting::*;
    let store = warehouse.as_ref().map(|warehouse| PathBuf::from(&warehouse.location));
    let rows = dataflow.outputs().filter(|output| output.stored.is_none()).map(|output| (Output, &output.target));
    let others =
        [(Rejects, &dataflow.rejects), (Duplicates, &dataflow.duplicates), (Stats, stats), (Warehouse, &store)];
    let files: Vec<_> =
        rows.chain(others).filter_map(|(setting, path)| Some((setting, canonical(path.as_ref()?)?))).collect();

    let named = |setting| match setting {
        Output if dataflow.wording.is_script() => Message::from("a sink"),
        _ => Message::from(setting),
    };
    let may_replace = !run.is_live() && dataflow.state.is_none() && dataflow.cluster.is_none();
    let read = |location: &Location| match location {
        Location::Path(input) | Location::Followed(input) => canonical(input),
        _ => None,
    };
    let inputs: Vec<PathBuf> = run.locations().filter_map(read).collect();
    for (nth, &(setting, ref file)) in files.iter().enumerate() {
        let shown = file.display();
        let follows_its_folder = |location: &Location| match location {
            Location::Followed(folder) => folder.canonicalize().ok().as_deref() == file.parent(),
            _ => false,
        };
        if run.locations().any(follows_its_folder) {
            let why = message!(named(setting), " {shown} is in the folder that is followed, and would be read in turn");
            return Err(Error::invalid(setting, why));
        }
        if inputs.contains(file) && !(setting == Output && may_replace) {
            return Err(Error::invalid(setting, message!(named(setting), " would overwrite the input {shown}")));
        }
        if let Some(&(earlier, _)) = files[..nth].iter().find(|earlier| earlier.1 == *file) {
            let later = if earlier == setting { "another".into() } else { named(setting) };
            let why = message!(named(earlier), " and ", later, " name the same file, {shown}");
            return Err(Error::conflict(earlier, setting, why));
        }
    }
    Ok(files.into_iter().map(|(_, file)| file).collect())
}
