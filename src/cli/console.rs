//! What stderr shows: warnings always; on a terminal, progress and a closing summary too.

use crate::document::{time, units};
use crate::error::Error;
use crate::observe::{Observer, Progress, Stats, printable};
use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressStyle};
use std::io::{IsTerminal, Write, stderr, stdout};
use std::time::{Duration, Instant};

/// A job that ends sooner never shows a bar.
const PATIENCE: Duration = Duration::from_millis(300);

/// In one write, so that the messages of two processes in a pipe do not mix.
pub fn tell(text: &str) {
    // With stderr gone there is nobody left to tell.
    let _ = stderr().write_all(text.as_bytes());
}

pub fn say(level: &str, message: &str) {
    tell(&format!("docjoin: {level}: {}\n", printable(message)));
}

pub fn fail(error: &Error) {
    match error.excerpt() {
        // The place comes first, as editors expect.
        Some(lines) => tell(&format!("{}\n{}\n{}\n", printable(&error.to_string()), printable(&lines[0]), lines[1])),
        None => say("error", &error.to_string()),
    }
}

pub fn summarise(stats: &Stats, elapsed: Duration) {
    if !stderr().is_terminal() {
        return;
    }
    let mut summary = String::new();
    for ((role, counts), times) in stats.roles.iter().zip(&stats.inputs).zip(&stats.times) {
        let fates = counts.named().into_iter().filter(|&(fate, count)| count > 0 || matches!(fate, "read" | "passed"));
        summary += &format!(
            "{role:<6} {}\n",
            fates.map(|(fate, count)| format!("{} {fate}", HumanCount(count))).collect::<Vec<_>>().join(", ")
        );
        if times.least_us <= times.greatest_us {
            let [first, last] = [times.least_us, times.greatest_us].map(time::to_text);
            summary += &format!(
                "       {first} to {last}, at most {} out of order\n",
                units::duration_text(times.disorder_us)
            );
        }
    }
    if stats.refused_rows > 0 {
        summary += &format!("{} row(s) refused\n", HumanCount(stats.refused_rows));
    }
    let (rows, seconds) = (HumanCount(stats.rows), elapsed.as_secs_f64());
    tell(&format!(
        "{summary}{rows} row(s) in {seconds:.2} s, with at most {} of state\n",
        HumanBytes(stats.peak_state_bytes)
    ));
}

pub struct Console {
    started: Instant,
    /// A bar would tangle with rows on the same screen.
    shows_progress: bool,
    bar: Option<ProgressBar>,
}

impl Console {
    pub fn new(rows_to_stdout: bool) -> Self {
        let shows_progress = stderr().is_terminal() && !(rows_to_stdout && stdout().is_terminal());
        Self { started: Instant::now(), shows_progress, bar: None }
    }

    fn say(&self, level: &str, message: &str) {
        match &self.bar {
            Some(bar) => bar.suspend(|| say(level, message)),
            None => say(level, message),
        }
    }
}

impl Observer for Console {
    fn warning(&mut self, message: &str) {
        self.say("warning", message);
    }

    fn note(&mut self, message: &str) {
        self.say("note", message);
    }

    fn progress(&mut self, progress: &Progress) {
        if !self.shows_progress || self.started.elapsed() < PATIENCE {
            return;
        }
        let bar = self.bar.get_or_insert_with(ProgressBar::no_length);
        let template =
            if progress.total_bytes.is_some() { "{bar:24} {percent:>3}% {wide_msg}" } else { "{spinner} {wide_msg}" };
        bar.set_style(ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar()));
        bar.set_length(progress.total_bytes.unwrap_or(u64::MAX));
        bar.set_position(progress.read_bytes);
        bar.set_message(format!(
            "{} documents, {}, {} rows",
            HumanCount(progress.documents),
            HumanBytes(progress.read_bytes),
            HumanCount(progress.rows)
        ));
        bar.tick();
    }

    fn counted(&mut self, _: &Stats) {
        self.bar.take().inspect(|bar| bar.finish_and_clear());
    }
}
