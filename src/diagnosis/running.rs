//! Says why a run that is still going has found nothing so far. A live one has no end to wait for.

use super::outcome::{JoinOutcome, first_barren, nothing_passed, why_barren};
use super::paths;
use crate::message::{Message, message};
use crate::observe::{Report, printable};
use crate::plan::Plan;
use crate::source::Source;
use crate::spec::Spec;
use std::time::{Duration, Instant};

const LOOK_INTERVAL: Duration = Duration::from_millis(500);
/// How long an input has to show a path, from its first document, and how long a join has to find a match.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct RunningDiagnosis {
    looked: Option<Instant>,
    /// By input, when it was first seen to have had a document.
    begun: Vec<Option<Instant>>,
    /// What was wrong at the last look.
    pub findings: Vec<String>,
}

impl RunningDiagnosis {
    pub fn is_due(&self) -> bool {
        self.looked.is_none_or(|looked| looked.elapsed() >= LOOK_INTERVAL)
    }

    /// A `report` is warned of each finding once. Once the run `is_over`, nothing is given more time.
    pub fn look(
        &mut self,
        job: &Spec,
        plan: &Plan,
        inputs: &[&Source],
        joins: &[JoinOutcome],
        is_over: bool,
        mut report: Option<&mut Report>,
    ) {
        self.looked = Some(Instant::now());
        self.findings.clear();
        self.begun.resize(inputs.len(), None);
        let mut find = |subject: String, message: Message| {
            self.findings.push(printable(&job.wording.word(&message)));
            report.iter_mut().for_each(|report| report.warn_once(subject.clone(), &message));
        };
        let mut has_all_sides = true;
        for (input, begun) in inputs.iter().zip(&mut self.begun) {
            *begun = begun.or(paths::has_been_scanned(input).then(Instant::now));
            if !begun.is_some_and(|begun| is_over || begun.elapsed() >= PATIENCE) {
                has_all_sides = false;
                continue;
            }
            paths::unresolved(input).into_iter().for_each(|(subject, message)| find(subject, message));
            // A filter may well wait for a rare document, but a join needs some from each side.
            if let Some(why) = nothing_passed(input).filter(|_| !joins.is_empty()) {
                has_all_sides = false;
                find(format!("nothing passed {}", input.plan.number), message!("no match so far: ", why));
            }
        }
        if let Some(join) = first_barren(joins).filter(|join| has_all_sides && !join.sample.is_resumed) {
            // In a cluster, this process may have had none of a side's records.
            let is_whole = job.cluster.is_none() || !join.sample.lacks_matchable().contains(&true);
            for (nth, why) in why_barren(job, plan, inputs, join).into_iter().filter(|_| is_whole).enumerate() {
                find(format!("no match {} {nth}", join.node), message!("no match so far: ", why));
            }
        }
    }
}
