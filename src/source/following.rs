//! Takes the blocks of a followed input, whose files take turns and may grow on after they seemed to have ended.

use super::parked::OpenPart;
use super::running::Source;
use super::scan::{Scanned, Scanners};
use crate::connect::FollowStep;
use crate::error::Result;
use crate::format::Ending;
use crate::observe::Report;

impl Source<'_> {
    pub fn take(&mut self, scanned: &mut Scanned, scanners: &mut Scanners, report: &mut Report) -> Result<()> {
        let Some(&FollowStep { number, is_replay, ref mark, .. }) = scanned.block.position.follow_step() else {
            return self.take_in_order(scanned, scanners, report);
        };
        if mark.is_none() {
            self.stitcher.position.advance(&scanned.block.position);
            self.parked.remove(number);
            return Ok(());
        }
        let is_last = scanned.block.is_last;
        if (number != self.parked.present || is_last) && !is_replay && self.stitcher.has_pending() {
            // A file's turn ends where its writer has paused.
            self.scan_pending(Ending::Quiet, scanners, report)?;
        }
        if number != self.parked.present {
            self.turn_to(number, true);
        }
        if is_replay {
            return self.stitcher.take(scanned, false, scanners, &mut |_, _| Ok(()));
        }
        let unended = is_last.then(|| self.stitcher.open_part());
        let sound = |source: &Self| source.filter.counts.read - source.filter.counts.rejected;
        let held = |source: &Self| source.stitcher.undecided.held_parts();
        let before = (sound(self), held(self));
        self.take_in_order(scanned, scanners, report)?;
        // A document that was rejected as cut short is still read, should its rest come after all.
        if let Some(unended) = unended.filter(|_| sound(self) == before.0 && held(self) <= before.1) {
            self.stitcher.swap_part(unended);
        }
        Ok(())
    }

    fn turn_to(&mut self, number: u64, is_waiting: bool) {
        let (read, stitcher, read_before_part) =
            (self.filter.counts.read, &mut self.stitcher, &mut self.read_before_part);
        let swap = |next: OpenPart| {
            let documents = read.wrapping_sub(std::mem::replace(read_before_part, read.wrapping_sub(next.documents)));
            OpenPart { documents, ..stitcher.swap_part(next) }
        };
        self.parked.turn_to(number, swap, is_waiting);
    }

    /// Scans what has waited too long in a file whose turn has not come again.
    pub(super) fn settle_parked(&mut self, scanners: &mut Scanners, report: &mut Report) -> Result<()> {
        while let Some(number) = self.parked.overdue() {
            let present = self.parked.present;
            self.turn_to(number, false);
            self.scan_pending(Ending::Overdue, scanners, report)?;
            self.turn_to(present, false);
        }
        Ok(())
    }
}
