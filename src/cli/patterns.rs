//! `docjoin patterns`

use super::{Outcome, console, signals};
use crate::connect::Input;
use crate::connect::identity::STDOUT;
use crate::document::equality::Case;
use crate::document::units;
use crate::error::{Error, Result, bail};
use crate::flags::{FLAGS, InputFlags};
use crate::source::Cut;
use crate::spec::Tuning;
use crate::survey::{self, Invocation, Settings, Survey, lines, terminal};
use clap::Args;
use std::io::{BufWriter, IsTerminal, Write, stdin, stdout};
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  docjoin patterns events.xml
  docjoin patterns --all polls/ --record data.stations
  zcat log.ndjson.gz | docjoin patterns | jq 'select(.kind == \"path\")'
  docjoin patterns events.xml visitors.ndjson

One input: its tree patterns and paths, and the likely record, time and place.
Two inputs: ways to join them, the best first, each with its command.
A terminal gets tables; a file or pipe gets NDJSON.";

const DEFAULT_DOCUMENT_BYTES: usize = 64 << 20;
const ROLES: [&str; 2] = ["left", "right"];

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A file, folder, quoted glob, pipe or mongodb://host/database.collection; - is standard input
    #[arg(value_name = "INPUT", default_value = "-", num_args = 1..=2)]
    paths: Vec<PathBuf>,
    /// Read to the end, or until Ctrl-C [default: the first 100,000 records, 32 MiB, or 5s of a live input]
    #[arg(long)]
    all: bool,
    /// Fold case when values are compared
    #[arg(long)]
    ignore_case: bool,
    /// Reject documents larger than this [default: 64MiB]
    #[arg(long, value_name = "SIZE", value_parser = units::size_bytes)]
    max_document: Option<usize>,
    #[command(flatten)]
    inputs: InputFlags<true, false>,
}

impl Arguments {
    pub(super) fn run(self) -> Result<Outcome> {
        let case = if self.ignore_case { Case::Fold } else { Case::Exact };
        let surveys = self.survey(case)?;
        let (mut out, is_terminal) = (BufWriter::new(stdout().lock()), stdout().is_terminal());
        let mut notes: Vec<String> = surveys.iter().flat_map(Survey::notes).map(|note| FLAGS.word(note)).collect();
        let written = if let ([left, right], [left_path, right_path]) = (&surveys[..], &self.paths[..]) {
            let invocation = self.invocation([left_path.clone(), right_path.clone()])?;
            let suggestions = survey::suggest([left, right], case, &invocation);
            let none =
                "no keys, subtrees, places or times were found to meet; survey each input alone to see its paths";
            notes.extend(if suggestions.is_empty() { vec![none.into()] } else { invocation.notes() });
            (if is_terminal { terminal::two } else { lines::two })([left, right], &suggestions, &mut out)
        } else {
            surveys
                .iter()
                .try_for_each(|survey| (if is_terminal { terminal::one } else { lines::one })(survey, &mut out))
        };
        let written = written.and_then(|()| out.flush());
        // After the tables, where they have not scrolled out of sight.
        surveys.iter().flat_map(Survey::warnings).for_each(|warning| console::say("warning", &FLAGS.word(warning)));
        notes.iter().for_each(|note| console::say("note", note));
        written.map_err(|error| Error::io("stdout", &error))?;
        let mut sampled = surveys.iter().map(|survey| &survey.sampled);
        match sampled.clone().find_map(|sampled| sampled.failure.clone()) {
            Some(error) => Err(error),
            None if sampled.clone().any(|sampled| sampled.cut == Some(Cut::Interrupted)) => Err(Error::interrupted()),
            None if sampled.any(|sampled| sampled.rejected > 0) => Ok(Outcome::Lossy),
            None => Ok(Outcome::Clean),
        }
    }

    fn survey(&self, case: Case) -> Result<Vec<Survey>> {
        let max_document_bytes = self.max_document.unwrap_or(DEFAULT_DOCUMENT_BYTES);
        if max_document_bytes > Tuning::LARGEST_DOCUMENT_BYTES {
            bail!("--max-document is at most {}", units::size_text(Tuning::LARGEST_DOCUMENT_BYTES));
        }
        let inputs: Vec<Input> = self.paths.iter().map(Input::path).collect();
        if let ([_], Some((flag, _))) = (&inputs[..], self.inputs.typed("right-").first()) {
            bail!("{flag} is for a second input, and there is only one");
        }
        match inputs.iter().filter(|input| input.is_stdin()).count() {
            2 => bail!("standard input can be only one of the two; save a mixed stream to a file, and name that twice"),
            1 if stdin().is_terminal() => console::say("note", "reading documents from the terminal; Ctrl-D ends them"),
            _ => {}
        }
        inputs.iter().try_for_each(|input| super::check_apart(input, "standard output", STDOUT.as_ref()))?;
        // A missing file or a bad option is told before the other input is waited for.
        let options = inputs.iter().zip(ROLES).map(|(input, role)| input.expand(false).and(self.inputs.options(role)));
        let options = options.collect::<Result<Vec<_>>>()?;
        let (settings, stop) = (Settings { reads_all: self.all, case, max_document_bytes }, signals::flag()?);
        // Side by side, since one writer may feed two pipes.
        std::thread::scope(|scope| {
            let start = |(input, options)| {
                let (thread, stop) = (std::thread::Builder::new().stack_size(8 << 20), &stop);
                let spawned = thread.spawn_scoped(scope, move || Survey::take(input, options, settings, stop));
                spawned.map_err(|error| Error::io("cannot start a thread", &error))
            };
            let threads = inputs.iter().zip(&options).map(start).collect::<Result<Vec<_>>>()?;
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|_| bail!("reading an input failed")))
                .collect()
        })
    }

    fn invocation(&self, inputs: [PathBuf; 2]) -> Result<Invocation> {
        let typed = ["", "left-", "right-"].into_iter().flat_map(|prefix| self.inputs.typed(prefix));
        let mut flags: Vec<_> = typed.map(|(flag, value)| (flag, Some(value))).collect();
        flags.extend(self.ignore_case.then(|| ("--ignore-case".into(), None)));
        flags.extend(self.max_document.map(|bytes| ("--max-document".into(), Some(bytes.to_string()))));
        let [left, right] = ROLES.map(|role| self.inputs.options(role));
        Ok(Invocation { inputs, flags, names_record: [left?, right?].map(|options| options.record.is_some()) })
    }
}
