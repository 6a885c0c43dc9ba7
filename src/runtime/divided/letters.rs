//! What the processes send each other, and on which channel.

use serde::{Deserialize, Serialize};

/// Letters that belong to no turn, and are read as they come.
pub const NEWS: usize = 0;
/// No letters: its frontier is the turn that every process has finished with.
pub const FINISHED: usize = 1;
/// No letters: its frontier is how many checkpoints every process has on the disk.
pub const COMMITS: usize = 2;
/// Each level has a channel, from this one on.
pub const LEVELS: usize = 3;

/// Why all must finish with a turn before the next is taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rest {
    Checkpoint,
    End,
    Interruption,
}

/// What the holder of a turn tells all the others.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Baton {
    pub turn: u64,
    pub next_holder: usize,
    /// The lanes that it has moved on. The body has their new places.
    pub lanes: Vec<usize>,
    /// How many turns in a row have had no block.
    pub empty_turns: usize,
    pub rest: Option<Rest>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Head {
    Baton(Baton),
    /// The sender was interrupted.
    Stop,
    /// The sender can write no more rows, as after a `LIMIT`.
    Done,
    Failed(String),
    /// The body is what all must say before any goes on: their checkpoints at the start, their totals at the end.
    Statement,
    Questions {
        lane: usize,
        shard: usize,
    },
    Answers {
        lane: usize,
    },
    Records {
        shard: usize,
        side: usize,
    },
    Watermark {
        side: usize,
        time_us: i64,
    },
    Votes {
        shard: usize,
    },
}

pub type Mesh = crate::cluster::Mesh<Head>;
pub type Letter = crate::cluster::Letter<Head>;
