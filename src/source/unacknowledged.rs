//! The blocks of one source that its broker has yet to hear of.

use crate::connect::{Acknowledgement, Confirmation, Horizon};
use crate::operator::filter::{Clock, ENDED_US};
use crate::stop::Stop;
use std::collections::VecDeque;
use std::sync::Arc;

/// With more than this many, every other is left to the one after it.
const MAX_BLOCKS: usize = 4096;

/// Tells a broker what is safe.
pub type Confirming = Box<dyn FnOnce(&Stop) + Send>;

#[derive(Default)]
pub struct Unacknowledged {
    latest: Option<Acknowledgement>,
    /// Whether a block has come since the broker last heard, and whether it waits to hear.
    pub has_news: bool,
    pub is_urgent: bool,
    /// Each block's position, with the latest end of any document up to it, if there is one.
    blocks: VecDeque<(Option<i64>, Arc<[u8]>)>,
    /// The position of the last block that no row needs, and the time that the documents up to it end before.
    done: Option<Arc<[u8]>>,
    horizon_us: Option<i64>,
}

impl Unacknowledged {
    pub fn add(&mut self, block: Acknowledgement, latest_end_us: Option<i64>) {
        self.blocks.pop_back_if(|last| last.0 == latest_end_us);
        self.blocks.push_back((latest_end_us, block.position.clone()));
        if self.blocks.len() > MAX_BLOCKS {
            self.blocks = self.blocks.drain(..).rev().step_by(2).rev().collect();
        }
        (self.has_news, self.is_urgent) = (true, self.is_urgent || block.is_urgent);
        self.latest = Some(block);
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    /// Gives what to tell the broker once the rows so far are safe. No later row needs a document that ends before
    /// `needed_us`. At the end of a run there is always something, since a broker must be left in order.
    pub fn release(&mut self, needed_us: i64, clock: &Clock, is_last: bool) -> Option<Confirming> {
        let latest = self.latest.as_ref().filter(|_| is_last || !self.blocks.is_empty())?;
        let is_done = |block: &mut (Option<i64>, _)| needed_us == ENDED_US || block.0 < Some(needed_us);
        while let Some((end_us, position)) = self.blocks.pop_front_if(is_done) {
            (self.done, self.horizon_us) = (Some(position), self.horizon_us.max(end_us.map(|it| it.saturating_add(1))));
        }
        // A later horizon has the next run repeat fewer rows. An input that has ended has no watermark to go by.
        let own_us = clock.behind_us(clock.greatest_us).unwrap_or(clock.greatest_us);
        let watermark_us = clock.watermark_us.min(own_us);
        self.horizon_us = self.horizon_us.max(Some(needed_us.min(watermark_us)));
        let time_us = self.horizon_us.filter(|_| needed_us < ENDED_US);
        let horizon = time_us.map(|time_us| Horizon { time_us, watermark_us });
        let confirmation = Confirmation { done: self.done.clone(), read: latest.position.clone(), horizon, is_last };
        (self.has_news, self.is_urgent) = (false, false);
        let confirm = latest.confirm.clone();
        Some(Box::new(move |stop| confirm(confirmation, stop)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::mpsc;

    #[test]
    fn a_block_waits_for_the_latest_document_up_to_it() {
        let ((sender, heard), mut blocks) = (mpsc::channel(), Unacknowledged::default());
        let confirm = Arc::new(move |confirmation, _: &Stop| sender.send(confirmation).unwrap());
        for (number, end_us) in (0..).zip([None, Some(10), Some(10), Some(30)]) {
            blocks
                .add(Acknowledgement { confirm: confirm.clone(), position: [number].into(), is_urgent: false }, end_us);
        }
        let clock = Clock { greatest_us: 30, watermark_us: 25, ..Clock::new(Some(5)) };
        let mut release = |needed_us| {
            blocks.release(needed_us, &clock, false)?(&Stop::default());
            let Confirmation { done, read, horizon, .. } = heard.recv().unwrap();
            Some((done?[0], read[0], horizon.map(|horizon| horizon.time_us)))
        };
        assert_eq!(release(i64::MIN), Some((0, 3, Some(i64::MIN))));
        assert_eq!(release(10), Some((0, 3, Some(10))));
        assert_eq!(release(20), Some((2, 3, Some(20))));
        assert_eq!(release(ENDED_US), Some((3, 3, None)));
        assert_eq!(release(ENDED_US), None);
    }
}
