//! The library's face. Its options are the program's flags, so the two cannot drift apart.

use crate::cli::wording::FLAGS;
use crate::connect::Writer;
use crate::runtime::Run;
use crate::spec::Spec;
use crate::{Error, ErrorKind, Input, Stats, cli, plan, sql};
use clap::Parser;
use std::ffi::OsString;
use std::io::Write;
use std::sync::atomic::AtomicBool;

type Listener = Box<dyn FnMut(&str) + Send>;

/// A join, an enrichment, a filter or a script, ready to run.
pub struct Job {
    job: Spec,
    listener: Listener,
}

fn parse<Flags: Parser>(options: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Flags, Error> {
    Flags::try_parse_from(options.into_iter().map(Into::into)).map_err(|error| {
        let message = error.to_string();
        Error::of(
            ErrorKind::Usage,
            message.split("\n\nUsage").next().unwrap_or_default().trim_start_matches("error: ").trim_end(),
        )
    })
}

impl Job {
    /// A join of two inputs. `options` are the flags of `docjoin join`, other than those that are the program's own:
    /// `-o`, `--output-key`, `--stats`, `--serve`, `--explain`, and those of checkpoints, clusters and warehouses.
    pub fn join(
        left: Input,
        right: Input,
        options: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Result<Self, Error> {
        Self::new(parse::<cli::join::Flags>(options)?.job(left, right, None))
    }

    /// A stream joined with a table. `options` are the flags of `docjoin enrich`, with the same exceptions.
    pub fn enrich(
        stream: Input,
        table: Input,
        options: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Result<Self, Error> {
        Self::new(parse::<cli::enrich::Flags>(options)?.job(stream, table, None))
    }

    /// The message filter alone. `options` are the flags of `docjoin filter`, with the same exceptions.
    pub fn filter(input: Input, options: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Self, Error> {
        Self::new(parse::<cli::filter::Flags>(options)?.job(input, None))
    }

    /// A streaming SQL script, whose files are relative to the working folder. `options` are the flags of
    /// `docjoin run`, with the same exceptions. Its bare `SELECT` goes to the writer; it can have no other sink.
    pub fn sql(script: &str, options: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Self, Error> {
        let script = sql::Script { name: "script".into(), text: script.into(), folder: Default::default() };
        let job = parse::<cli::run::Flags>(options)?.compile(&script, None).map_err(|error| error.worded(FLAGS))?.job;
        if job.outputs().count() > 1 || job.outputs().any(|output| output.target.is_some()) {
            return Err(Error::new("the library writes a script's bare SELECT alone; sinks are for `docjoin run`"));
        }
        Self::new(Ok(job))
    }

    fn new(job: Result<Spec, Error>) -> Result<Self, Error> {
        let job = job.map_err(|error| error.worded(FLAGS))?;
        plan::Plan::compile(&job).map_err(|error| error.worded(job.wording))?;
        Ok(Self { job, listener: Box::new(|_| {}) })
    }

    /// Hears the warnings that the program would print. Without it, [`Stats`] alone tells of dropped documents.
    pub fn on_warning(self, listener: impl FnMut(&str) + Send + 'static) -> Self {
        Self { listener: Box::new(listener), ..self }
    }

    /// Runs until the inputs end, writing rows to `output` as they become final.
    pub fn run(mut self, output: impl Write + Send) -> Result<Stats, Error> {
        Run::prepare(&self.job)
            .and_then(|run| run.execute(vec![&mut Writer(output)], &mut self.listener, &AtomicBool::new(false)))
            .map_err(|error| error.worded(self.job.wording))
    }
}

impl std::fmt::Debug for Job {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.job.fmt(f)
    }
}
