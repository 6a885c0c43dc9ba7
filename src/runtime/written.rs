//! The rows that a run must drop, because it reads again only some of what an earlier run made them of.

use crate::operator::Pair;
use crate::operator::join::RIGHT;
use crate::render::View;

/// Which of a step's rows an earlier run has written, from documents that this run may lack.
#[derive(Debug, Clone, Copy)]
pub enum Written {
    None,
    Before(i64),
    SessionsStartingBefore(i64),
}

impl Written {
    /// Whether any may still come, once the rows have this watermark.
    pub fn may_come(self, watermark_us: i64) -> bool {
        match self {
            Self::None => false,
            Self::Before(time_us) => watermark_us < time_us,
            Self::SessionsStartingBefore(_) => true,
        }
    }

    #[inline]
    pub fn has(self, pair: Pair) -> bool {
        match self {
            Self::None => false,
            Self::Before(time_us) => View::span(pair).start_us < time_us,
            Self::SessionsStartingBefore(time_us) => pair[RIGHT].is_some_and(|results| results.slot(0).int() < time_us),
        }
    }
}
