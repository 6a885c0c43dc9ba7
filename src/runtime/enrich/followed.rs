//! Follows a table that keeps changing: takes all that it holds before the stream starts, and then each change.

use crate::connect::Share;
use crate::document::record::Record;
use crate::error::{Error, Result};
use crate::observe::Report;
use crate::operator::join::Join;
use crate::runtime::admission::Admission;
use crate::runtime::context::Context;
use crate::runtime::exchange::Alone;
use crate::runtime::sequencer::{Boundary, Sequencer};
use crate::source::{Source, TICK};
use crate::state::Disk;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

/// How long the start waits for the end of a last document that seems to be cut off.
const UNFINISHED_WAIT: Duration = Duration::from_millis(600);

pub struct FollowedTable<'r> {
    context: Context<'r>,
    sequencer: Sequencer<'r>,
    admission: Admission,
    /// With the table's budget.
    disk: Disk,
}

impl<'r> FollowedTable<'r> {
    /// Returns once the join has all that the table held at the start.
    pub fn load(context: Context<'r>, table: &mut Source, join: &mut Join, report: &mut Report) -> Result<Self> {
        let sources = std::slice::from_mut(table);
        let (sequencer, admission) =
            (Sequencer::start(context, Share::WHOLE, sources, report)?, Admission::new(sources, Share::WHOLE));
        let disk = context.disk.share(context.disk.budget_bytes().div_ceil(context.job.table.memory_bytes));
        let (mut followed, mut caught_up) = (Self { context, sequencer, admission, disk }, None);
        loop {
            let queues = followed.sequencer.queues();
            if queues.has_caught_up.load(Ordering::Acquire) && queues.is_drained(0) {
                let waited = caught_up.get_or_insert_with(Instant::now).elapsed();
                if !table.stitcher.has_pending() || waited >= UNFINISHED_WAIT {
                    return Ok(followed);
                }
            }
            match followed.take_epoch(table, join, report)? {
                Boundary::End => return Ok(followed),
                Boundary::Stop => return Err(Error::interrupted()),
                Boundary::Continue | Boundary::Checkpoint => {}
            }
        }
    }

    /// Takes the changes that have come, but holds the stream up for no more than a few ticks.
    pub fn update(&mut self, table: &mut Source, join: &mut Join, report: &mut Report) -> Result<()> {
        let started = Instant::now();
        self.sequencer.queues().take_warnings().iter().for_each(|message| report.warn(message));
        let mut has_more = table.stitcher.has_pending() && table.last_heard.elapsed() < UNFINISHED_WAIT;
        while (std::mem::take(&mut has_more) || !self.sequencer.queues().is_drained(0))
            && started.elapsed() < 5 * TICK
            && self.take_epoch(table, join, report)? == Boundary::Continue
        {}
        Ok(())
    }

    /// Every process of a cluster follows the table, and only the first counts and reports its documents.
    fn take_epoch(&mut self, table: &mut Source, join: &mut Join, report: &mut Report) -> Result<Boundary> {
        if self.context.job.share().rank == 0 {
            return self.read_epoch(table, join, report);
        }
        let boundary = report.in_silence(|report| self.read_epoch(table, join, report));
        table.filter.counts = Default::default();
        boundary
    }

    fn read_epoch(&mut self, table: &mut Source, join: &mut Join, report: &mut Report) -> Result<Boundary> {
        let sources = std::slice::from_mut(table);
        let mut epoch = self.sequencer.next_epoch(sources, false, &|_, _| false, &mut Alone, report);
        self.admission.admit(&mut epoch.batches, sources, &mut Alone, report)?;
        let records: Vec<Record> = epoch.batches.iter().flat_map(|it| it.accepted.batch.passing_records()).collect();
        join.update_table(&records, &self.disk);
        self.sequencer.queues().recycle_batches(epoch.batches.into_iter().map(|batch| batch.accepted.batch));
        self.context.check_disk().and(epoch.boundary)
    }
}
