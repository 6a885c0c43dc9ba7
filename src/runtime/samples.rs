//! A job for the runtime's unit tests.

use super::admission::Admission;
use super::context::Context;
use super::graph::Graph;
use super::job_state::JobState;
use super::pool;
use crate::connect::{Input, Output, Writer};
use crate::observe::Report;
use crate::plan::{Division, Plan};
use crate::source::Source;
use crate::spec::{InputOptions, InputSpec, OutputOptions, Spec};
use crate::state::Disk;
use crate::stop::Stop;
use std::sync::Arc;

/// Calls `test` with a filter that has not begun, over a file of `blocks` blocks that have one document each.
pub fn with_filter(threads: usize, blocks: usize, test: impl for<'r> FnOnce(Context<'r>, JobState<'r, '_>) + Send) {
    let (file, line) = (tempfile::NamedTempFile::with_suffix(".ndjson").unwrap(), "{\"n\":\"sixteen\"}\n");
    std::fs::write(&file, line.repeat(blocks)).unwrap();
    let input = InputSpec::new("input", Input::path(file.path()), InputOptions::default());
    let mut job = Spec::default().filter(input, OutputOptions::default()).unwrap();
    (job.tuning.threads, job.tuning.block_bytes) = (threads, line.len());
    let (mut plan, locations) = (Plan::compile(&job).unwrap(), [job.inputs[0].input.expand(false).unwrap()]);
    let division = Division::new(&job, &mut plan, &locations).unwrap();
    let (job, plan, stop) = (&job, &Arc::new(plan), &Stop::default());
    let disk = Disk::new(std::env::temp_dir(), 1 << 20);
    let run = |pool: &_| {
        let (mut output, mut observer) = (Writer(Vec::new()), |_: &str| {});
        let context = Context { job, plan, division: &division, pool, stop, disk: &disk };
        let source = |input: usize| Source::new(&job.inputs[input], &plan.sources[input], locations[input].clone());
        let sources = vec![source(0)];
        let graph = Graph::new(context, vec![&mut output as &mut dyn Output], &sources, source);
        let (admission, report) = (Admission::new(&sources, job.share()), Report::new(job, &mut observer)?);
        test(context, JobState::new(sources, admission, graph, report));
        Ok(())
    };
    pool::on_pool(threads, run).unwrap();
}
