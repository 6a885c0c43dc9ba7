//! `docjoin run`

use super::shared::{JobFlags, ProgramFlags, TableFlags};
use super::warehouse::{Wanted, WarehouseFlags};
use super::{Outcome, console, execute};
use crate::document::time::parse_zone;
use crate::error::{Error, Result, bail};
use crate::format::Transcoder;
use crate::sql::{Compiled, Script};
use clap::{Args, Parser};
use jiff::tz::TimeZone;
use std::io::Read;
use std::path::{Path, PathBuf};

const EXAMPLES: &str = "\
Examples:
  docjoin run job.sql -o result.csv
  docjoin run -e \"CREATE STREAM clicks WITH (source = '-', time = '_time', lateness = '5s');
      SELECT userid, WINDOWSTART AS since, COUNT(*) AS n
      FROM clicks WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY userid\"

WITH takes the input options of `docjoin filter --help`, spelt with underscores.";

const MAX_SCRIPT_BYTES: u64 = 4 << 20;

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The script. The files that it names are relative to it
    #[arg(value_name = "JOB.sql", required_unless_present = "sql", conflicts_with = "sql")]
    script: Option<PathBuf>,
    /// The script's text, instead of a file
    #[arg(short = 'e', long = "execute", value_name = "SQL", allow_hyphen_values = true)]
    sql: Option<String>,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    pub(super) program: ProgramFlags,
    #[command(flatten)]
    warehouse: WarehouseFlags,
}

/// All that the library takes too.
#[derive(Debug, Parser)]
#[command(name = "run", no_binary_name = true, about = None, long_about = None)]
pub struct Flags {
    #[command(flatten)]
    job: JobFlags,
    #[command(flatten)]
    table: TableFlags,
    /// The zone of literals, casts, parts such as hour(t), and sources that name none [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = parse_zone)]
    timezone: Option<TimeZone>,
}

impl Flags {
    pub fn compile(self, script: &Script, program: Option<(&ProgramFlags, &WarehouseFlags)>) -> Result<Compiled> {
        let (program, warehouse) = program.unzip();
        let (output, shapes_output) = (self.job.output(program)?, self.job.shapes_output());
        let has_target = output.target.is_some();
        let mut job = self.job.spec(self.table.options(), program)?;
        job.zone = self.timezone;
        warehouse.iter().for_each(|warehouse| warehouse.adopt(&mut job));
        let compiled = script.compile(job, output)?;
        if compiled.tables.is_empty() && warehouse.is_some_and(WarehouseFlags::is_given) {
            bail!("--warehouse is for CREATE TABLE name AS SELECT …, and {} has none", script.name);
        }
        if !compiled.has_bare_select && (shapes_output || has_target) {
            bail!(
                "-o, --to and --csv-raw are for a bare SELECT, and {} has none; a sink takes them in its WITH",
                script.name
            );
        }
        Ok(compiled)
    }
}

fn read(path: &Path) -> Result<Script> {
    let (name, mut text) = (path.display().to_string(), String::new());
    let file = std::fs::File::open(path).map_err(|error| Error::io(&name, &error))?;
    let read = Transcoder::new(encoding_rs::UTF_8, file).take(MAX_SCRIPT_BYTES + 1).read_to_string(&mut text);
    if read.map_err(|error| Error::io(&name, &error))? as u64 > MAX_SCRIPT_BYTES {
        bail!("{name} is past the limit of 4 MiB for a script; data goes in CREATE STREAM name WITH (source = '…')");
    }
    // A script from a pipe has no folder of its own.
    let folder = path.parent().filter(|_| path.is_file() && !path.starts_with("/dev")).unwrap_or(Path::new(""));
    Ok(Script { name, text, folder: folder.into() })
}

impl Arguments {
    pub(super) fn run(self) -> Result<Outcome> {
        let script = match &self.script {
            Some(path) => read(path)?,
            None => Script { name: "-e".into(), text: self.sql.unwrap_or_default(), folder: PathBuf::new() },
        };
        let Compiled { job, notes, tables, .. } =
            self.flags.compile(&script, Some((&self.program, &self.warehouse)))?;
        notes.iter().for_each(|note| console::say("note", note));
        execute::stored_job(job, &self.program, Some(Wanted { flags: &self.warehouse, tables: &tables }))
    }
}
