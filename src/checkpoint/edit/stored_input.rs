//! What a checkpoint shows of an input beside its description, and how its progress is made to fit an edited job.

use super::mapping::SourceMapping;
use crate::document::separators::ShownMarks;
use crate::format::{Format, Frame, Records};
use crate::plan::{Conventions, SourcePlan};
use crate::source::Progress;
use std::sync::Arc;

#[derive(Clone, Default)]
pub struct StoredInput {
    /// Known if all its documents so far had one.
    pub format: Option<Format>,
    pub has_ended: bool,
    /// Whether it was left between the records of an envelope.
    pub is_in_envelope: bool,
    /// The decimal marks that its CSV has shown.
    pub marks: ShownMarks,
    pub conventions: Arc<Conventions>,
}

impl StoredInput {
    pub fn of(progress: &Progress) -> Self {
        let state = &progress.stitcher;
        let mut formats = state.records.iter().map(|records| records.0);
        Self {
            format: formats.next().filter(|_| formats.next().is_none()),
            has_ended: progress.has_ended,
            is_in_envelope: state.frame.is_in_envelope()
                || progress.parked.parts.values().any(|part| part.frame.is_in_envelope()),
            marks: if let Frame::Csv(frame) = &state.frame { frame.shown_marks() } else { ShownMarks::default() },
            conventions: state.background.conventions.clone(),
        }
    }
}

impl SourceMapping {
    /// The bits of the paths that some document has had, from those that are stored.
    pub fn resolved(&self, stored: u64) -> u64 {
        let bits = self.watched.iter().map(|from| from.map_or(0, |from| stored >> from & 1));
        bits.enumerate().fold(0, |all, (bit, is_set)| all | is_set << bit)
    }

    /// Renumbers what the stored progress knows of the job's paths, and has it read those that `source` wants.
    pub fn adapt(&self, progress: &mut Progress, source: &SourcePlan) {
        let state = &mut progress.stitcher;
        state.resolved = self.resolved(state.resolved);
        state.background.conventions = Arc::new(state.background.conventions.with_columns(&self.columns));
        let anchor = state.anchor.as_mut().map(|anchor| &mut Arc::make_mut(&mut anchor.1).frame);
        let parked = progress.parked.parts.values_mut().map(|part| &mut part.frame);
        for frame in [&mut state.frame].into_iter().chain(anchor).chain(parked) {
            if let Frame::Csv(frame) = frame {
                frame.adapt_to(&source.reading(Format::Csv, Records::default()));
            }
        }
    }
}
