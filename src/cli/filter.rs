//! `docjoin filter`

use super::inputs::InputFlags;
use super::shared::{ProgramFlags, StepFlags};
use super::{Outcome, execute};
use crate::connect::Input;
use crate::error::Result;
use crate::spec::{InputSpec, Spec};
use clap::{Args, Parser};
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  docjoin filter dump.bson.gz -o dump.ndjson
  docjoin filter readings.csv --keep \"value > 30 AND sensor LIKE 'roof%'\" --select 'sensor, value'
  docjoin filter events.xml --time Title.Time --place Title.Location \\
      --dedup-key Target --dedup-radius 25m --dedup-window 5s";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Files, folders, quoted globs or pipes, read one after another; - is standard input
    #[arg(value_name = "INPUT", default_value = "-")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    pub(super) program: ProgramFlags,
}

/// All that the library takes too.
#[derive(Debug, Parser)]
#[command(name = "filter", no_binary_name = true, about = None, long_about = None)]
pub struct Flags {
    #[command(flatten)]
    inputs: InputFlags<false>,
    #[command(flatten)]
    job: StepFlags,
}

impl Flags {
    pub fn job(self, input: Input, output: Option<&ProgramFlags>) -> Result<Spec> {
        let input = InputSpec::new("input", input, self.inputs.options("input")?);
        let (spec, output) = self.job.spec(Default::default(), output)?;
        spec.filter(input, output)
    }
}

impl Arguments {
    pub(super) fn run(self) -> Result<Outcome> {
        execute::job(self.flags.job(Input::paths(self.paths), Some(&self.program))?, &self.program)
    }
}
