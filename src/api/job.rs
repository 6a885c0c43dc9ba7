//! A job that is ready to run, and the ways to take its rows.

use super::delivery::Background;
use super::execute::Execution;
use super::handle::{Handle, Reporter};
use super::rows::Rows;
use super::spec::Spec;
use crate::connect::Writer;
use crate::connect::identity::STDOUT;
use crate::error::{Error, ErrorKind, Result};
use crate::format::Format;
use crate::message::{Setting, message};
use crate::observe::{Observer, Stats};
use crate::plan::Plan;
use std::io::Write;

/// A join, an enrichment, a filter or a script, ready to run. A [`JobBuilder`](crate::JobBuilder) makes one.
///
/// Its threads start when it is run, and have ended when the run returns or the rows are dropped.
#[must_use = "a job does nothing until it is run"]
pub struct Job(Execution);

impl Job {
    pub(crate) fn new(spec: Spec) -> Result<Self> {
        Plan::compile(&spec.dataflow).map_err(|error| error.worded(spec.dataflow.wording))?;
        Ok(Self::unplanned(spec))
    }

    /// For a caller that runs it at once. A schema that comes through a pipe can be read by one planning only.
    pub(crate) fn unplanned(spec: Spec) -> Self {
        let roles = spec.dataflow.inputs.iter().map(|input| input.role.clone()).collect();
        Self(Execution {
            spec,
            reporter: Reporter::new(Handle::new(Stats::none(roles)), |_: &str| {}),
            caller_file: None,
        })
    }

    /// Hears the warnings and notes that the program would print, on one of the job's threads. Without it, [`Stats`]
    /// alone tells of dropped documents.
    pub fn on_warning(self, listener: impl FnMut(&str) + Send + 'static) -> Self {
        self.observed_by(listener)
    }

    pub(crate) fn observed_by(mut self, observer: impl Observer + 'static) -> Self {
        self.0.reporter = Reporter::new(self.handle(), observer);
        self
    }

    /// A handle that stops the job and reads its counts while it runs.
    pub fn handle(&self) -> Handle {
        self.0.reporter.handle.clone()
    }

    /// What it was asked to do.
    pub fn spec(&self) -> &Spec {
        &self.0.spec
    }

    /// What a script's author should know of it, such as a stream that nothing uses.
    pub fn notes(&self) -> &[String] {
        &self.0.spec.notes.0
    }

    /// The plan in words: how each input is read, which indexes are used, and what bounds the state. It looks at the
    /// start of each file, and reads nothing that is live.
    pub fn explain(&self) -> Result<String> {
        self.0.explain()
    }

    /// A join, an enrichment or a filter as a script that gives the same rows. Credentials are left out, and so is how
    /// the job runs. Its inputs must be paths or addresses, and it must not come from a spec that was loaded.
    ///
    /// ```
    /// use docjoin::{Input, JobBuilder};
    ///
    /// let job = JobBuilder::filter(Input::path("samples/visitors.ndjson").keep("Profile.Age > 60")).build()?;
    ///
    /// let script = job.explain_sql()?;
    /// assert!(script.contains("keep = 'Profile.Age > 60'"));
    /// let rows = JobBuilder::sql(&script).build()?.run(std::io::sink())?.rows;
    /// assert_eq!(rows, job.run(std::io::sink())?.rows);
    /// # Ok::<(), docjoin::Error>(())
    /// ```
    pub fn explain_sql(&self) -> Result<String> {
        let Spec { dataflow, typed, .. } = &self.0.spec;
        let script = Plan::compile(dataflow).and_then(|_| crate::sql::print::script(dataflow, &typed.0));
        script.map_err(|error| error.worded(dataflow.wording))
    }

    /// Runs until the inputs end, writing rows to `output` as they become final. Only the calling thread uses `output`.
    ///
    /// Rows that have a place of their own, an [`output`](crate::JobBuilder::output) or a script's sink, go there. If
    /// all do, `output` can be [`std::io::sink()`].
    pub fn run(self, mut output: impl Write) -> Result<Stats> {
        let mut running = Background::start(self.0)?;
        while let Some(bytes) = running.next_bytes() {
            let written = output.write_all(&bytes).and_then(|()| output.flush());
            written.map_err(|error| Error::io("cannot write the rows", &error).or_kind(ErrorKind::Output))?;
        }
        running.finish()
    }

    /// Starts the job, and gives its rows one by one. They can be JSON, XML or BSON.
    pub fn rows(mut self) -> Result<Rows> {
        let mut outputs = self.0.spec.dataflow.steps.iter_mut().flat_map(|step| &mut step.output);
        let mut format = Format::default();
        if let Some(output) = outputs.find(|output| output.target.is_none()) {
            if output.is_aligned {
                let why = "a row by itself has no header, so it cannot be a table; run the job into a writer";
                return Err(Error::invalid(Setting::OutputFormat, why));
            }
            // Each row is then framed, as for a broker.
            (output.is_broker, format) = (true, output.format);
        }
        if let Some(name) = format.with_header() {
            let why = format!(
                "a row by itself has no header, so it cannot be {name}; run the job into a writer, or leave out "
            );
            let error = Error::invalid(Setting::OutputFormat, message!(why, Setting::OutputFormat));
            return Err(error.worded(self.0.spec.dataflow.wording));
        }
        Ok(Rows::new(Background::start(self.0)?, format))
    }

    /// Starts the job, and gives its rows in Arrow's record batches, whatever its output format is.
    #[cfg(feature = "arrow")]
    pub fn batches(self) -> Result<super::Batches> {
        super::Batches::start(self.0)
    }

    /// Starts the job, and gives its rows as packed values.
    #[cfg(feature = "python")]
    pub(crate) fn packed_rows(self) -> Result<super::PackedRows> {
        super::PackedRows::start(self.0)
    }

    /// Runs on the calling thread, which saves a copy of the rows.
    pub(crate) fn run_to_stdout(self) -> Result<Stats> {
        Execution { caller_file: Some(STDOUT.as_ref()), ..self.0 }.run(Box::new(Writer(std::io::stdout())))
    }
}

impl std::fmt::Debug for Job {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Job").field(self.spec()).finish()
    }
}
