//! Runs a case on the real engine, in one of the many ways that must not change its answer.

use std::error::Error;
use std::io::{self, Cursor, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs, thread};

use docjoin::{Input, Job};
use fastrand::Rng;
use serde_json::Value;

use crate::draw::{chance, pick};
use crate::model::{Case, Counts};

type Fallible<T> = Result<T, Box<dyn Error>>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delivery {
    File,
    Live { max_piece_bytes: usize, yield_percent: u32 },
}

#[derive(Clone, Copy)]
pub struct Plan {
    pub deliveries: [Delivery; 2],
    pub threads: u32,
    block_size_bytes: Option<usize>,
    no_shapes: bool,
    memory_bytes: Option<usize>,
}

#[derive(Default)]
pub struct Outcome {
    /// The output is several processes', so its order says nothing.
    pub is_divided: bool,
    pub output: Vec<u8>,
    pub rows: u64,
    pub counts: Vec<Counts>,
    pub peak_state_bytes: u64,
}

impl Plan {
    pub fn files(threads: u32, block_size_bytes: Option<usize>) -> Plan {
        Plan { deliveries: [Delivery::File; 2], threads, block_size_bytes, no_shapes: false, memory_bytes: None }
    }

    /// With `live`, at least one input is a reader.
    pub fn draw(rng: &mut Rng, case: &Case, live: bool) -> Plan {
        // A byte at a time is for short inputs; it would make a long one slow and find nothing more.
        let least_bytes = 1 + case.sides.iter().map(|side| side.docs.len()).sum::<usize>() / 500 * 64;
        let size_bytes = |rng: &mut Rng| {
            let most_bytes = pick(rng, &[1, 16, 200, 200, 2000, 20_000]);
            rng.usize(1..=most_bytes).max(least_bytes)
        };
        let mut plan = Plan::files(rng.u32(1..=8), chance(rng, 85).then(|| size_bytes(rng)));
        plan.no_shapes = chance(rng, 30);
        let surely_live = rng.usize(..case.sides.len());
        for (index, delivery) in plan.deliveries.iter_mut().enumerate() {
            if live && (index == surely_live || chance(rng, 65)) {
                *delivery = Delivery::Live { max_piece_bytes: size_bytes(rng), yield_percent: pick(rng, &[0, 2, 20]) };
            }
        }
        plan.memory_bytes = chance(rng, 15).then(|| pick(rng, &[1, 3000, 20_000]).max(100 * (least_bytes - 1)));
        plan
    }

    pub fn flags(&self, case: &Case) -> Vec<String> {
        let mut flags = case.flags();
        flags.push(format!("--threads={}", self.threads));
        flags.extend(self.block_size_bytes.map(|bytes| format!("--block-size={bytes}")));
        flags.extend(self.memory_bytes.map(|bytes| format!("--memory={bytes}")));
        flags.extend(self.no_shapes.then(|| "--no-shapes".into()));
        flags
    }
}

/// Hands out pieces of random size, and now and then lets the other threads get ahead.
struct Trickle {
    bytes: Cursor<Vec<u8>>,
    rng: Rng,
    max_piece_bytes: usize,
    yield_percent: u32,
}

impl Trickle {
    fn new(bytes: &[u8], delivery: Delivery) -> Option<Trickle> {
        let Delivery::Live { max_piece_bytes, yield_percent } = delivery else { return None };
        let rng = Rng::with_seed(bytes.len() as u64);
        Some(Trickle { bytes: Cursor::new(bytes.to_vec()), rng, max_piece_bytes, yield_percent })
    }
}

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let piece_bytes = self.rng.usize(1..=self.max_piece_bytes).min(buffer.len());
        // Scaled down for tiny pieces, or a busy machine would spend the whole test yielding.
        if chance(&mut self.rng, self.yield_percent) && self.rng.usize(..100) < piece_bytes {
            thread::yield_now();
        }
        self.bytes.read(&mut buffer[..piece_bytes])
    }
}

pub fn run(case: &Case, plan: &Plan) -> Result<Outcome, String> {
    let attempt = || {
        let folder = tempfile::tempdir()?;
        match &case.mixed {
            Some(stream) => run_binary(case, plan, stream, folder.path()),
            None => run_library(case, plan, folder.path(), &[]),
        }
    };
    let outcome = catch_unwind(AssertUnwindSafe(attempt)).map_err(|_| "the engine panicked")?;
    outcome.map_err(|error| format!("the run failed: {error}"))
}

/// With `table_flags`, the job is an enrichment.
fn run_library(case: &Case, plan: &Plan, folder: &Path, table_flags: &[String]) -> Fallible<Outcome> {
    let input = |index: usize| -> io::Result<Input> {
        let (side, name) = (&case.sides[index], case.sides[index].file_name());
        if let Some(reader) = Trickle::new(&side.bytes, plan.deliveries[index]) {
            return Ok(Input::reader(name.as_str(), reader));
        }
        let path = folder.join(name);
        if !path.exists() {
            fs::write(&path, &side.bytes)?;
        }
        Ok(Input::path(path.to_string_lossy().as_ref()))
    };
    let mut output = Vec::new();
    let stats = match case.join {
        Some(_) if !table_flags.is_empty() => {
            Job::enrich(input(0)?, input(1)?, [&plan.flags(case), table_flags].concat())?.run(&mut output)?
        }
        Some(_) => Job::join(input(0)?, input(1)?, plan.flags(case))?.run(&mut output)?,
        None => Job::filter(input(0)?, plan.flags(case))?.run(&mut output)?,
    };
    let counts = stats.inputs.iter().map(|input| Counts {
        read: input.read,
        rejected: input.rejected,
        filtered: input.filtered,
        late: input.late,
        duplicates: input.duplicates,
        passed: input.passed,
    });
    Ok(Outcome {
        is_divided: false,
        output,
        rows: stats.rows,
        counts: counts.collect(),
        peak_state_bytes: stats.peak_state_bytes,
    })
}

/// Runs a join as an enrichment: with the table in memory, indexed on disk, and from that index again.
pub fn run_enrichments(case: &Case, plan: &Plan) -> Result<Vec<Outcome>, String> {
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    let index_dir = format!("--index-dir={}", folder.path().join("indexes").display());
    let plan = &Plan { memory_bytes: None, ..*plan };
    let run = |memory: &str| run_library(case, plan, folder.path(), &[format!("--memory={memory}"), index_dir.clone()]);
    let outcomes =
        catch_unwind(AssertUnwindSafe(|| ["1GiB", "1KiB", "1KiB"].map(run))).map_err(|_| "enrich panicked")?;
    outcomes.into_iter().collect::<Result<_, _>>().map_err(|error| format!("enrich failed: {error}"))
}

fn run_binary(case: &Case, plan: &Plan, stream: &[u8], folder: &Path) -> Fallible<Outcome> {
    let stats_path = folder.join("stats.json");
    let mut child = Command::new(env!("CARGO_BIN_EXE_docjoin"))
        .args(["join", "-", "-", "--stats"])
        .arg(&stats_path)
        .args(plan.flags(case))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let mut stdin = child.stdin.take().ok_or("no stdin")?;
    let reader = plan.deliveries.iter().find_map(|delivery| Trickle::new(stream, *delivery));
    let mut reader = reader.ok_or("a mixed stream is live")?;
    let feeder = thread::spawn(move || io::copy(&mut reader, &mut stdin));
    let done = child.wait_with_output()?;
    let fed = feeder.join().map_err(|_| "the feeder panicked")?;
    let ending = format!("{}, saying: {}", done.status, String::from_utf8_lossy(&done.stderr));
    if !matches!(done.status.code(), Some(0 | 1)) {
        return Err(ending.into());
    }
    fed?;

    let mut outcome = Outcome { output: done.stdout, ..Outcome::default() };
    outcome.add_stats(case, &stats_path)?;
    if done.status.success() != outcome.counts.iter().all(|counts| counts.rejected + counts.late == 0) {
        return Err(format!("{:?} do not fit {ending}", outcome.counts).into());
    }
    Ok(outcome)
}

impl Outcome {
    fn add_stats(&mut self, case: &Case, path: &Path) -> Fallible<()> {
        let stats: Value = serde_json::from_slice(&fs::read(path)?)?;
        let number =
            |pointer: &str| stats.pointer(pointer).and_then(Value::as_u64).ok_or(format!("no {pointer} in {stats}"));
        self.counts.resize_with(case.sides.len(), Counts::default);
        for (side, counts) in case.sides.iter().zip(&mut self.counts) {
            let input = if case.join.is_some() { side.name } else { "input" };
            let count = |name: &str| number(&format!("/{input}/{name}"));
            counts.read += count("read")?;
            counts.rejected += count("rejected")?;
            counts.filtered += count("filtered")?;
            counts.late += count("late")?;
            counts.duplicates += count("duplicates")?;
            counts.passed += count("passed")?;
        }
        self.rows += number("/rows")?;
        self.peak_state_bytes += number("/peak_state_bytes")?;
        Ok(())
    }
}

/// Runs `command` as `count` real processes, and adds up what they give.
pub fn run_cluster(case: &Case, plan: &Plan, command: &str, count: usize) -> Fallible<Outcome> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("hosts"), crate::hosts::hosts(count))?;
    case.sides.iter().try_for_each(|side| fs::write(folder.path().join(side.file_name()), &side.bytes))?;
    // Every block is a round of messages, so thousands would only make it slow.
    let least_bytes = case.sides.iter().map(|side| side.bytes.len()).sum::<usize>() / 60;
    let plan = Plan { block_size_bytes: plan.block_size_bytes.map(|bytes| bytes.max(least_bytes)), ..*plan };
    let start = |rank: usize| {
        Command::new(env!("CARGO_BIN_EXE_docjoin"))
            .arg(command)
            .args(case.sides.iter().map(|side| side.file_name()))
            .args(plan.flags(case))
            .args(["--cluster=hosts", &format!("--rank={rank}"), "--stats=stats-{rank}", "--output=rows-{rank}"])
            .current_dir(folder.path())
            .env("XDG_CACHE_HOME", folder.path())
            .stderr(Stdio::piped())
            .spawn()
    };
    let processes = (0..count).map(start).collect::<io::Result<Vec<_>>>()?;
    let endings = processes.into_iter().map(|process| process.wait_with_output()).collect::<io::Result<Vec<_>>>()?;
    let mut outcome = Outcome::default();
    for (rank, ending) in endings.iter().enumerate() {
        if !matches!(ending.status.code(), Some(0 | 1)) {
            return Err(format!("{}, saying: {}", ending.status, String::from_utf8_lossy(&ending.stderr)).into());
        }
        outcome.output.extend(fs::read(folder.path().join(format!("rows-{rank}")))?);
        outcome.add_stats(case, &folder.path().join(format!("stats-{rank}")))?;
    }
    Ok(Outcome { is_divided: true, ..outcome })
}
