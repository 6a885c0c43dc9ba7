//! Opens the files and servers that a job writes to.

use super::handle::Reporter;
use crate::checkpoint::Stamp;
use crate::connect::batched::{Batching, Container};
use crate::connect::{Appears, Location, Output, OutputFile, PartFolder, Warn, broker, http, url};
use crate::error::{Error, Result};
use crate::message::{Setting, message};
use crate::observe::printable;
use crate::runtime::Run;
use crate::spec::{self, InputOptions, OutputOptions};
use crate::stop::Stop;
use std::path::Path;
use std::sync::Arc;

/// How a file appears that is not to be read before it is finished.
pub fn whole(dataflow: &spec::Spec) -> Appears {
    if dataflow.state.is_some() { Appears::WholeAtLast } else { Appears::Whole }
}

fn warn(dataflow: &spec::Spec, reporter: &Reporter) -> Warn {
    let (reporter, wording) = (reporter.clone(), dataflow.wording);
    Arc::new(move |message| reporter.listener().warning(&printable(&wording.word(message))))
}

pub fn open(
    target: &Path,
    output: &OutputOptions,
    dataflow: &spec::Spec,
    run: &Run,
    reporter: &Reporter,
) -> Result<Box<dyn Output>> {
    let stop = reporter.handle.stop.clone();
    let (address, warn) = (target.to_string_lossy(), warn(dataflow, reporter));
    if url::is_mongodb(&address) {
        return open_collection(&address, output.key.is_some(), dataflow, warn, stop);
    }
    if url::is_http(&address) {
        let (seed, patience) = (seed(output, dataflow, run), dataflow.tuning.patience);
        return http::open_sink((&address, &output.headers), output.format, seed.as_deref(), patience, warn, &stop);
    }
    if let Some(address) = broker::Address::parse(&address)? {
        let address = address.apart_from(run.locations().filter_map(Location::broker))?;
        return broker::open_sink(&address, dataflow.tuning.patience, warn, &stop);
    }
    Ok(Box::new(OutputFile::create(target, if run.is_live() { Appears::AsWritten } else { whole(dataflow) })?))
}

/// Opens a step's output of Parquet or Arrow. Unless that is a folder, its bytes go to what `plain` opens.
#[cfg_attr(not(feature = "arrow"), allow(unused_variables))]
pub fn open_batched(
    (step, output): (usize, &OutputOptions),
    container: Container,
    dataflow: &spec::Spec,
    run: &Run,
    reporter: &Reporter,
    plain: impl FnOnce() -> Result<Box<dyn Output>>,
) -> Result<Box<dyn Output>> {
    let (is_live, has_state) = (run.is_live(), dataflow.state.is_some());
    let batching = Batching {
        #[cfg(feature = "arrow")]
        types: run.row_types(step),
        is_live,
        threads: dataflow.tuning.threads,
        stop: reporter.handle.stop.clone(),
        ..Batching::new(container, output.target.as_deref())
    };
    if let Some(folder) = output.folder(is_live) {
        let open = || PartFolder::open(folder, container.extension(), has_state, dataflow.share().hosts > 1);
        return batching.in_parts(open, InputOptions::default().read_settings(), warn(dataflow, reporter));
    }
    // A pipe may end, but a checkpoint or a broker would count on rows that nobody can read yet.
    let may_end = !has_state && run.locations().all(|it| it.size_bytes().is_some() || it.is_pipe());
    if is_live && container != Container::ArrowStream && !may_end {
        let (folder, stream) = (Setting::Output.with("rows.parquet"), Setting::OutputFormat.with("arrow"));
        let why = "Parquet can be read only once it is finished, and this job is live; write a folder of parts with ";
        return Err(Error::invalid(Setting::OutputFormat, message!(why, folder, ", or a stream with ", stream)));
    }
    batching.onto(plain()?)
}

/// What a webhook's idempotency keys start from, if the job reads only files and so makes the same rows each time.
fn seed(output: &OutputOptions, dataflow: &spec::Spec, run: &Run) -> Option<Vec<u8>> {
    let stamp = |location| Some(Stamp::of(location)).filter(|stamp| stamp.modified.is_some());
    let stamps: Vec<Stamp> = run.locations().map(stamp).collect::<Option<_>>()?;
    let (number, share) = (dataflow.outputs().position(|other| std::ptr::eq(other, output)), dataflow.share());
    serde_json::to_vec(&(stamps, &dataflow.inputs, &dataflow.steps, number, share.rank, share.hosts)).ok()
}

#[cfg(feature = "mongodb")]
fn open_collection(
    address: &str,
    upserts: bool,
    dataflow: &spec::Spec,
    warn: Warn,
    stop: Stop,
) -> Result<Box<dyn Output>> {
    use crate::connect::Cancellation;
    use crate::connect::mongo::{Mode, Server, Sink};
    // A scan would meet the rows that it has itself led to, perhaps for ever.
    let name = url::redacted(address);
    if dataflow.inputs.iter().any(|input| !input.is_table && input.input.name() == name) {
        let why = format!("{name} is both an input and the output; write to another collection");
        return Err(Error::invalid(Setting::Output, why));
    }
    let server = Server::connect(address, dataflow.tuning.patience, Cancellation::new(move || stop.check_overdue()))?;
    let inserting = if dataflow.state.is_some() { Mode::Resume } else { Mode::Insert };
    Ok(Box::new(Sink::new(server, if upserts { Mode::Upsert } else { inserting }, warn)))
}

#[cfg(not(feature = "mongodb"))]
fn open_collection(_: &str, _: bool, _: &spec::Spec, _: Warn, _: Stop) -> Result<Box<dyn Output>> {
    Err(url::lacks_mongodb())
}
