//! Takes a block of a broker's messages, each of which holds whole documents.

use super::{Deliver, Stitcher};
use crate::connect::{Block, Messages, Part};
use crate::document::pack;
use crate::error::Result;
use crate::format::{Ending, Frame};
use crate::plan::{Batch, Conventions};
use crate::source::excerpt::Excerpt;
use crate::source::preview::scan_whole;
use crate::source::scan::Scanners;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// A message that looks like an empty poll, and waits for one that shows where the records are.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct HeldMessage {
    part: Arc<Part>,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// Packed.
    #[serde(with = "serde_bytes")]
    origin: Vec<u8>,
    /// Its partition and offset.
    place: (Option<u32>, u64),
}

impl Stitcher<'_> {
    pub(super) fn take_messages(
        &mut self,
        block: &mut Block,
        batch: &mut Batch,
        is_scanned: bool,
        scanners: &mut Scanners,
        deliver: &mut Deliver,
    ) -> Result<()> {
        let format = block.part.format;
        if let Some(messages) = block.messages.as_deref().filter(|messages| !messages.all.is_empty()) {
            let sound = messages.all.iter().filter(|message| message.flaw.is_none() && !message.range.is_empty());
            self.discover_in_messages(format, sound.map(|message| &block.buffer[message.range.clone()]));
            match self.undecided.holds_messages(format) {
                true => self.hold_messages(block),
                false => self.scan_held_messages(scanners, deliver)?,
            }
        }
        self.deliver_messages(block, batch, is_scanned, scanners, deliver)
    }

    /// Takes from the block those that would pass for documents.
    fn hold_messages(&mut self, block: &mut Block) {
        let (reading, Some(messages)) = (self.best_reading(block.part.format), &mut block.messages) else { return };
        for message in std::mem::take(&mut messages.all) {
            let (bytes, mut has_documents, mut origin) = (&block.buffer[message.range.clone()], false, Vec::new());
            scan_whole(&reading, bytes, |_, _| has_documents = message.flaw.is_none());
            if has_documents {
                pack(&mut origin, b"", messages.origin(&message));
                let (part, place) = (block.part.clone(), (message.partition, message.offset));
                self.undecided.held_messages.push(HeldMessage { part, bytes: bytes.into(), origin, place });
                self.is_waiting = true;
            } else {
                messages.all.push(message);
            }
        }
    }

    /// By the records that are chosen, or else by the best so far.
    pub fn scan_held_messages(&mut self, scanners: &mut Scanners, deliver: &mut Deliver) -> Result<()> {
        for HeldMessage { part, bytes, origin, place } in std::mem::take(&mut self.undecided.held_messages) {
            let (length, position) = (bytes.len(), self.position.clone());
            let messages = Some(Box::new(Messages::of_one(length, origin, place)));
            let block = Block { part, offset: 0, buffer: bytes, length, is_last: false, position, messages };
            self.deliver_messages(&block, &mut Batch::default(), false, scanners, deliver)?;
        }
        Ok(())
    }

    fn deliver_messages(
        &mut self,
        block: &Block,
        batch: &mut Batch,
        is_scanned: bool,
        scanners: &mut Scanners,
        deliver: &mut Deliver,
    ) -> Result<()> {
        let (part, bytes, messages) = (&block.part, block.bytes(), block.messages.as_deref());
        if let Some(messages) = messages.filter(|messages| !is_scanned && !messages.all.is_empty()) {
            let reading = self.best_reading(part.format);
            if self.hint.is_unsettled {
                let mut conventions = Conventions::clone(&self.hint.background.conventions);
                for message in messages.all.iter().filter(|message| message.flaw.is_none()) {
                    let (start, bytes) = ((&*reading, Frame::new(part.format)), &bytes[message.range.clone()]);
                    scanners.survey(
                        self.source.number,
                        messages.origin(message),
                        start,
                        bytes,
                        Ending::End,
                        &mut conventions,
                    );
                }
                self.adopt(conventions);
            }
            batch.reset(self.hint.resolved);
            scanners.scan_messages(self.source.number, block, (&reading, &self.hint.background), batch);
        }
        self.learn(part.format, None, batch);
        deliver(batch, &mut Excerpt { part, bytes, messages, offset: 0, end_line: 1, cursor: (0, 1) })
    }
}
