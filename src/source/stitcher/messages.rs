//! Takes a block of a broker's messages, each of which holds whole documents.

use super::{Deliver, Stitcher};
use crate::connect::Block;
use crate::error::Result;
use crate::format::{Ending, Frame};
use crate::plan::{Batch, Conventions};
use crate::source::excerpt::Excerpt;
use crate::source::scan::Scanners;

impl Stitcher<'_> {
    pub(super) fn take_messages(
        &mut self,
        block: &Block,
        batch: &mut Batch,
        is_scanned: bool,
        scanners: &mut Scanners,
        deliver: &mut Deliver,
    ) -> Result<()> {
        let (part, bytes, messages) = (&block.part, block.bytes(), block.messages.as_deref());
        if let Some(messages) = messages.filter(|messages| !is_scanned && !messages.all.is_empty()) {
            let sound = messages.all.iter().filter(|message| message.flaw.is_none());
            let reading = self.reading_of_messages(part.format, sound.map(|message| &bytes[message.range.clone()]));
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
