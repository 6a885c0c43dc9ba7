//! Runs a job as the program does: to stdout or a file, with signals, stats and an exit status.

use super::cluster::{self, Claim};
use super::console::{self, Console};
use super::serve::Served;
use super::shared::ProgramFlags;
use super::warehouse::{self, Wanted};
use super::{Outcome, print};
use crate::connect::{Appears, Location, Output, OutputFile, Writer, broker, url};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::format::Format;
use crate::observe::{Stats, printable};
use crate::runtime::Run;
use crate::spec::{OutputOptions, Spec};
use crate::warehouse::{Dock, catalog};
use signal_hook::consts::{SIGINT, SIGTERM};
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub(super) fn job(job: Spec, flags: &ProgramFlags) -> Result<Outcome> {
    stored_job(job, flags, None)
}

pub(super) fn stored_job(mut job: Spec, flags: &ProgramFlags, wanted: Option<Wanted>) -> Result<Outcome> {
    let mut stats_path = flags.stats.clone();
    cluster::adapt(&mut job, &mut stats_path);
    let (job, stats_path) = (&job, &stats_path);
    if job.tuning.memory_bytes.is_some() {
        // What a spill frees must go back to the system at once, or the process holds its budget twice.
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    }
    let mut run = Run::prepare(job)?;
    if flags.explain {
        return print((run.explain()? + &catalog::explain(wanted.map_or(&[], |wanted| wanted.tables))).as_bytes());
    }
    let to_stdout = job.outputs().find(|output| output.target.is_none());
    if to_stdout.is_some_and(|output| output.format == Format::Bson) && std::io::stdout().is_terminal() {
        bail!("BSON is not text; write it to a file with -o, or pipe it on");
    }
    let files = refuse_overwriting(job, stats_path, &run)?;
    run.lock_state()?;
    let _claims =
        files.iter().filter(|_| job.cluster.is_some()).map(|path| Claim::new(path)).collect::<Result<Vec<_>>>()?;
    let store = wanted.map_or(Ok(None), |wanted| wanted.open(job))?;
    let dock = store.as_ref().map(|store| store.dock.clone());
    dock.iter().for_each(|dock| run.keep_in(Box::new(dock.clone())));
    let served = Served::start(flags.serve.as_deref(), job, &mut run, store.as_ref())?;
    let outcome = execute(job, stats_path.as_deref(), &run, &served, to_stdout.is_some(), dock.as_ref());
    served.finish(warehouse::finish(store, outcome).map_err(|error| error.worded(job.wording)))
}

fn execute(
    job: &Spec,
    stats_path: Option<&Path>,
    run: &Run,
    served: &Served,
    to_stdout: bool,
    dock: Option<&Dock>,
) -> Result<Outcome> {
    if run.locations().any(|location| matches!(location, Location::Stdin)) && std::io::stdin().is_terminal() {
        console::say("note", "reading documents from the terminal; Ctrl-D ends them");
    }
    let stop = stop_on_signals()?;
    let open = |output: &OutputOptions| match dock.zip(output.stored) {
        Some((dock, table)) => Ok(dock.output(table)),
        None => open_output(output, job, run),
    };
    let mut targets = job.outputs().map(open).collect::<Result<Vec<_>>>()?;
    let stats_file = stats_path.map(|path| OutputFile::create(path, whole(job))).transpose()?;
    let mut console = Console::new(to_stdout);
    let outcome = served.watch(&mut console, |observer| {
        run.execute(targets.iter_mut().map(|target| &mut **target).collect(), observer, &stop)
    });
    // A live job has no end but an interruption or a closed pipe, so its counts are kept then too.
    let counted = console.stats.as_ref().filter(|_| outcome.as_ref().err().is_none_or(|error| !error.is_fault()));
    if let Some((stats, stats_file)) = counted.zip(stats_file) {
        write_stats(stats, stats_file)?;
    }
    if outcome.as_ref().err().is_none_or(|error| *error.kind() == ErrorKind::Interrupted) {
        console.summarise();
    }
    let stats = outcome?;
    targets.into_iter().try_for_each(Output::finish)?;
    if stats.dropped() == 0 || job.rejects.is_some() {
        return Ok(Outcome::Clean);
    }
    console::say(
        "warning",
        &format!("{} rejected or late document(s) were not saved; --rejects FILE keeps them", stats.dropped()),
    );
    Ok(Outcome::Lossy)
}

fn whole(job: &Spec) -> Appears {
    if job.state.is_some() { Appears::WholeAtLast } else { Appears::Whole }
}

fn open_output(output: &OutputOptions, job: &Spec, run: &Run) -> Result<Box<dyn Output>> {
    let Some(path) = &output.target else { return Ok(Box::new(Writer(std::io::stdout()))) };
    if let Some(address) = path.to_str().filter(|text| url::is_mongodb(text)) {
        return open_collection(address, output.key.is_some(), job);
    }
    if let Some(address) = broker::Address::parse(&path.to_string_lossy())? {
        run.locations().filter_map(Location::broker).try_for_each(|input| address.check_apart(input))?;
        return broker::open_sink(&address, job.tuning.patience, |message| {
            console::say("warning", &printable(message))
        });
    }
    Ok(Box::new(OutputFile::create(path, if run.is_live() { Appears::AsWritten } else { whole(job) })?))
}

#[cfg(feature = "mongodb")]
fn open_collection(address: &str, upserts: bool, job: &Spec) -> Result<Box<dyn Output>> {
    use crate::connect::mongo::{Server, Sink};
    // A scan would meet the rows that it has itself led to, perhaps for ever.
    let is_scanned = |input: &crate::spec::InputSpec| input.input.name() == url::redacted(address);
    if job.inputs.iter().filter(|input| !input.is_table).any(is_scanned) {
        bail!("{} is both an input and the output; write to another collection", url::redacted(address));
    }
    let server = Server::connect(address, job.tuning.patience)?;
    Ok(Box::new(Writer(Sink::new(server, upserts, |message| console::say("warning", message)))))
}

#[cfg(not(feature = "mongodb"))]
fn open_collection(_: &str, _: bool, _: &Spec) -> Result<Box<dyn Output>> {
    Err(url::lacks_mongodb())
}

fn write_stats(stats: &Stats, mut file: OutputFile) -> Result<()> {
    file.write_all(format!("{:#}\n", stats.to_json()).as_bytes()).map_err(|error| Error::new(error.to_string()))?;
    file.finish()
}

/// The first signal asks the run to stop; a second, for a run stuck on a full pipe, ends the process.
pub(super) fn stop_on_signals() -> Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        let registered = signal_hook::flag::register_conditional_shutdown(signal, 2, stop.clone());
        registered
            .and_then(|_| signal_hook::flag::register(signal, stop.clone()))
            .map_err(|error| Error::io("cannot handle signals", &error))?;
    }
    Ok(stop)
}

/// Only a finite job's `-o` may be one of its inputs, since that is replaced after all has been read.
/// Returns the files that the job writes.
fn refuse_overwriting(job: &Spec, stats_path: &Option<PathBuf>, run: &Run) -> Result<Vec<PathBuf>> {
    let identify = |path: &Path| -> Option<PathBuf> {
        let is_device = path.metadata().is_ok_and(|metadata| !metadata.is_file())
            || path.starts_with("/dev")
            || path.to_string_lossy().contains("://");
        path.canonicalize().or_else(|_| std::path::absolute(path)).ok().filter(|_| !is_device)
    };
    let inputs: Vec<PathBuf> =
        run.locations()
            .filter_map(|location| {
                if let Location::Path(path) | Location::Followed(path) = location { identify(path) } else { None }
            })
            .collect();
    let is_script = job.wording.is_script();
    let rows_flag = if is_script { "a sink" } else { "-o" };
    let others = [("--rejects", &job.rejects), ("--duplicates", &job.duplicates), ("--stats", stats_path)];
    let store =
        job.state.iter().flat_map(|state| &state.warehouse).find(|name| !name.contains("://")).map(PathBuf::from);
    let files = job.outputs().filter(|output| output.stored.is_none());
    let outputs = files.map(|output| (rows_flag, &output.target)).chain(others).chain([("--warehouse", &store)]);
    let outputs: Vec<(&str, PathBuf)> =
        outputs.filter_map(|(flag, path)| Some((flag, identify(path.as_ref()?)?))).collect();
    for (index, (flag, path)) in outputs.iter().enumerate() {
        let is_beside = |location: &Location| matches!(location, Location::Followed(folder) if folder.canonicalize().ok().as_deref() == path.parent());
        if run.locations().any(is_beside) {
            bail!("{flag} {} is in the folder that is followed, and would be read in turn", path.display());
        }
        if inputs.contains(path)
            && (*flag != rows_flag || run.is_live() || job.state.is_some() || job.cluster.is_some())
        {
            bail!("{flag} would overwrite the input {}", path.display());
        }
        if let Some((earlier, _)) = outputs[..index].iter().find(|earlier| earlier.1 == *path) {
            let flag = if flag == earlier { &"another" } else { flag };
            bail!("{earlier} and {flag} name the same file, {}", path.display());
        }
    }
    Ok(outputs.into_iter().map(|output| output.1).collect())
}
