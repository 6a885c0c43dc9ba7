//! One enrichment in a process of its own, since a process's peak memory never goes down.

use crate::error::{Error, Result, bail};
use crate::{Input, Job};
use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::time::Instant;

#[derive(Debug, Clone, Copy, Default)]
pub struct Trial {
    pub seconds: f64,
    /// Resident; zero where the system does not tell.
    pub peak_bytes: u64,
    pub rows: u64,
}

impl Trial {
    /// `arguments` are those of `docjoin enrich`.
    pub fn spawn(arguments: &[OsString]) -> Result<Self> {
        let (program, module) = match crate::bench::INTERPRETER.get() {
            Some(python) => (Ok(python.clone()), &["-m", "docjoin"][..]),
            None => (std::env::current_exe(), &[][..]),
        };
        let run = |program| {
            Command::new(program)
                .args(module)
                .args(["bench", "trial", "--"])
                .args(arguments)
                .stdin(Stdio::null())
                .output()
        };
        let done = program.and_then(run).map_err(|error| Error::io("cannot start a trial", &error))?;
        match serde_json::from_slice(&done.stdout) {
            Ok((seconds, peak_bytes, rows)) => Ok(Self { seconds, peak_bytes, rows }),
            Err(_) => bail!("a trial failed ({}): {}", done.status, String::from_utf8_lossy(&done.stderr).trim()),
        }
    }

    /// The other side of [`Self::spawn`]. The rows are made, and then thrown away.
    pub fn perform(arguments: &[OsString]) -> Result<String> {
        let [stream, table, options @ ..] = arguments else { bail!("a trial needs a stream and a table") };
        let started = Instant::now();
        let stats = Job::enrich(Input::path(stream), Input::path(table), options)?.run(std::io::sink())?;
        let seconds = started.elapsed().as_secs_f64();
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let peak_kib = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok());
        Ok(serde_json::json!([seconds, peak_kib.unwrap_or(0) * 1024, stats.rows]).to_string())
    }
}
