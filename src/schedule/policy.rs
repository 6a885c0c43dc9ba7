//! Picks which of the updates that are ready goes first.

/// `gedf` groups the deadlines that lie within this share of the earliest's remaining time.
const GROUP_SHARE: f64 = 0.4;

/// Which of a warehouse's updates goes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Policy {
    /// The one that has waited longest.
    Fifo,
    /// The one with the earliest deadline.
    Edf,
    /// The one with the highest priority, then the earliest deadline.
    PrioritizedEdf,
    /// The one that gains the most priority times freshness for its cost.
    MaxBenefit,
    /// The same, but the last track waits for an expected update that would lose more by waiting.
    Lookahead,
    /// The one with the most priority for its cost, counting its views', whose sources are fresh.
    Qoda,
    /// The shortest of those whose deadline is near the earliest.
    Gedf,
}

pub const POLICIES: [(&str, Policy); 7] = [
    ("fifo", Policy::Fifo),
    ("edf", Policy::Edf),
    ("prioritized-edf", Policy::PrioritizedEdf),
    ("max-benefit", Policy::MaxBenefit),
    ("lookahead", Policy::Lookahead),
    ("qoda", Policy::Qoda),
    ("gedf", Policy::Gedf),
];

#[derive(Debug, Clone, Copy)]
pub(super) struct Candidate {
    pub table: usize,
    pub version: i64,
    pub depth: usize,
    pub release_us: i64,
    pub deadline_us: i64,
    /// With what it inherits.
    pub priority: f64,
    /// Its own priority and its descendants'.
    pub popularity: f64,
    /// The freshness that it would gain.
    pub gain_us: f64,
    pub cost_us: f64,
    pub has_stale_source: bool,
}

impl Candidate {
    fn benefit(&self) -> f64 {
        self.priority * self.gain_us
    }

    /// Whether `later` gains more by not waiting for this update than this update loses by waiting for it.
    fn should_yield_to(&self, later: &Candidate, now_us: i64) -> bool {
        let idle_us = (later.release_us - now_us) as f64;
        later.benefit() * (self.cost_us - idle_us) > self.benefit() * (idle_us + later.cost_us)
    }
}

/// Ties go to the earliest deadline, then to the table nearest the base.
fn greatest<'j>(updates: impl Iterator<Item = &'j Candidate>, score: impl Fn(&Candidate) -> f64) -> Option<Candidate> {
    let tie = |update: &Candidate| (update.deadline_us, update.depth);
    updates.min_by(|a, b| score(b).total_cmp(&score(a)).then(tie(a).cmp(&tie(b)))).copied()
}

impl Policy {
    /// `None` leaves the track idle.
    pub(super) fn pick(
        self,
        updates: &[Candidate],
        mut upcoming: impl Iterator<Item = Candidate>,
        now_us: i64,
    ) -> Option<Candidate> {
        let (all, benefit_rate) = (updates.iter(), |update: &Candidate| update.benefit() / update.cost_us);
        match self {
            Self::Fifo => all.min_by_key(|update| (update.release_us, update.depth)).copied(),
            Self::Edf => greatest(all, |_| 0.0),
            Self::PrioritizedEdf => greatest(all, |update| update.priority),
            Self::MaxBenefit => greatest(all, benefit_rate),
            Self::Lookahead => {
                greatest(all, benefit_rate).filter(|best| !upcoming.any(|later| best.should_yield_to(&later, now_us)))
            }
            Self::Qoda => {
                greatest(all.filter(|update| !update.has_stale_source), |update| update.popularity / update.cost_us)
            }
            Self::Gedf => {
                let earliest_us = all.clone().map(|update| update.deadline_us).min()?;
                let slack_us = GROUP_SHARE * (earliest_us - now_us).max(0) as f64;
                greatest(all.filter(|update| (update.deadline_us - earliest_us) as f64 <= slack_us), |update| {
                    -update.cost_us
                })
            }
        }
    }
}
