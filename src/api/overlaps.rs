//! Refuses a job that would write over what it reads, read what it writes, or write one file twice.

use super::spec::Spec;
use crate::connect::identity::{Overlap, is_in_folder, is_regular, is_same_file, resolve};
use crate::connect::{can_be_cut, url};
use crate::error::{Error, Result};
use crate::message::{Message, Setting, message};
use crate::runtime::Run;
use std::path::{Path, PathBuf};

/// The files that libpq's and OpenSSL's variables name.
const CREDENTIAL_VARIABLES: [&str; 6] =
    ["PGPASSFILE", "PGSSLCERT", "PGSSLCRL", "PGSSLKEY", "PGSSLROOTCERT", "SSL_CERT_FILE"];

struct Written {
    setting: Setting,
    /// What writes it, for a message.
    writer: Message,
    path: PathBuf,
}

/// `caller_file` is where the rows go that have no target, if that may be a file.
fn written(Spec { dataflow, stats, warehouse, .. }: &Spec, caller_file: Option<&Path>) -> Vec<Written> {
    let of = |setting: Setting, path: PathBuf| Written { setting, writer: setting.into(), path };
    let rows = dataflow.outputs().filter(|output| output.stored.is_none()).filter_map(|output| {
        let file = of(Setting::Output, output.target.as_deref().or(caller_file)?.into());
        Some(match output.target {
            None => Written { writer: "standard output".into(), ..file },
            Some(_) if dataflow.wording.is_script() => Written { writer: "a sink".into(), ..file },
            Some(_) => file,
        })
    });
    let reports =
        [(Setting::Rejects, &dataflow.rejects), (Setting::Duplicates, &dataflow.duplicates), (Setting::Stats, stats)];
    let reports = reports.into_iter().filter_map(|(setting, path)| Some(of(setting, path.clone()?)));
    let store = warehouse.iter().filter(|warehouse| is_regular(warehouse.location.as_ref())).flat_map(|warehouse| {
        ["", ".lock", "-journal", "-shm", "-wal"].map(|suffix| {
            let mut name = resolve(warehouse.location.as_ref()).into_os_string();
            name.push(suffix);
            of(Setting::Warehouse, name.into())
        })
    });
    rows.chain(reports).chain(store).filter(|file| is_regular(&file.path)).collect()
}

/// The files other than inputs that the job reads, each with what it is.
fn supporting(Spec { dataflow, warehouse, origins, .. }: &Spec, run: &Run) -> Vec<(&'static str, PathBuf)> {
    let targets = dataflow.outputs().filter_map(|output| output.target.as_deref());
    let addresses = dataflow.inputs.iter().flat_map(|input| input.input.named_paths()).chain(targets);
    let addresses = addresses.filter_map(Path::to_str).chain(warehouse.iter().map(|it| &*it.location));
    let variables = CREDENTIAL_VARIABLES.iter().filter_map(std::env::var_os).map(PathBuf::from);
    let credentials = addresses.flat_map(url::files).chain(variables).map(|file| ("certificate or key", file));
    let schemas = run.schema_files().map(|file| ("schema", file.clone()));
    origins.0.iter().cloned().chain(schemas).chain(credentials).collect()
}

/// A folder that the job fills must be no input, and in none.
fn check_folders(spec: &Spec, is_live: bool, files: &[Written]) -> Result<()> {
    let dataflow = &spec.dataflow;
    let state = dataflow.state.as_ref().filter(|state| state.warehouse.is_none()).map(|state| &state.folder);
    let folders =
        [(Setting::State, state, "checkpoint-1"), (Setting::IndexDir, dataflow.table.index_folder.as_ref(), "1.index")];
    let folders =
        folders.into_iter().filter_map(|(setting, folder, example)| Some((setting, &**folder?, example.into())));
    let parts = dataflow.outputs().filter_map(|output| {
        Some((Setting::Output, output.folder(is_live)?, format!("part-1.{}", output.container()?.extension())))
    });
    for (setting, folder, example) in folders.chain(parts) {
        let example = folder.join(example);
        let reads_it = |input: &&crate::spec::InputSpec| {
            input.input.named_paths().any(|path| is_in_folder(folder, path))
                || input.input.overlaps(&example, false).next().is_some()
        };
        if let Some(input) = dataflow.inputs.iter().find(reads_it) {
            let why = message!(" would be read as a part of the input ", input.input.name(), "; give another folder");
            return Err(Error::invalid(setting, message!(setting.with(folder.display()), why)));
        }
    }
    match files.iter().find(|file| state.is_some_and(|state| is_in_folder(&file.path, state))) {
        Some(Written { setting, writer, path }) => {
            let why = message!(writer, " would write ", path.display(), " in the ", Setting::State, " folder");
            Err(Error::conflict(*setting, Setting::State, message!(why, ", which is for checkpoints alone")))
        }
        None => Ok(()),
    }
}

/// Returns the files that the job opens to write.
pub fn check(spec: &Spec, run: &Run, caller_file: Option<&Path>) -> Result<Vec<PathBuf>> {
    let (dataflow, files, supporting) = (&spec.dataflow, written(spec, caller_file), supporting(spec, run));
    // A finite job's rows may take the place of an input that is one file, since they do that after all has been read.
    // One of several is more likely the last run's rows, which the shell's glob has matched.
    let may_replace = !run.is_live() && dataflow.state.is_none() && dataflow.cluster.is_none();
    for (nth, &Written { setting, ref writer, ref path }) in files.iter().enumerate() {
        let replaces = may_replace && setting == Setting::Output && can_be_cut(path);
        let overlap = dataflow.inputs.iter().find_map(|input| {
            let replaces = replaces && input.input.locations().count() == 1;
            let mut overlaps = input.input.overlaps(path, input.options.follow);
            overlaps.find(|overlap| !(replaces && matches!(overlap, Overlap::Named(_))))
        });
        if let Some(overlap) = overlap {
            return Err(Error::invalid(setting, overlap.describe(writer, path)));
        }
        if let Some((what, file)) = supporting.iter().find(|file| is_same_file(&file.1, path)) {
            return Err(Error::invalid(setting, message!(writer, " would overwrite the {what} ", file.display())));
        }
        // Several may add to a file that the shell has opened.
        let clashes =
            |other: &&Written| is_same_file(&other.path, path) && (can_be_cut(path) || can_be_cut(&other.path));
        if let Some(earlier) = files[..nth].iter().find(clashes) {
            let later = if earlier.writer == *writer { &"another".into() } else { writer };
            let why = message!(&earlier.writer, " and ", later, " name the same file, ", resolve(path).display());
            return Err(Error::conflict(earlier.setting, setting, why));
        }
    }
    check_folders(spec, run.is_live(), &files)?;
    // A cluster's processes can share a folder of parts.
    let is_folder = |path: &Path| dataflow.outputs().any(|output| output.folder(run.is_live()) == Some(path));
    Ok(files
        .iter()
        .filter(|file| can_be_cut(&file.path) && !is_folder(&file.path))
        .map(|file| resolve(&file.path))
        .collect())
}
