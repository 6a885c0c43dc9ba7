//! The warnings about a whole run: at its start, while it waits, and at its end.

use super::sample::JoinSample;
use super::{keys, paths};
use crate::document::time::{self, FOREVER_US, Span};
use crate::format::Format;
use crate::message::{Message, Setting, message};
use crate::observe::Report;
use crate::operator::Operator;
use crate::operator::join::{Conditions, JoinType, LEFT, RIGHT};
use crate::plan::{Node, Plan, Port};
use crate::source::Source;
use crate::spec::{Feed, Operation, Spec};
use std::time::Duration;

/// A live input that is silent this long while another goes on has stalled.
const STALL: Duration = Duration::from_secs(10);
/// Versions come seldom, so their silence is told of sooner.
const VERSION_STALL: Duration = Duration::from_secs(1);

/// What one of the plan's joins has come to.
pub struct JoinOutcome<'j> {
    pub node: usize,
    pub matches: u64,
    pub sample: &'j JoinSample,
}

/// One large document is more often an envelope whose records the job gave no way to find.
fn lone_envelope(source: &Source) -> Option<Message> {
    const LARGE_BYTES: u64 = 16 << 10;
    let is_unguided = source.plan.dissector.watched.is_empty() && source.input.options.record.is_none();
    (is_unguided
        && source.filter.counts.read == 1
        && source.filter.counts.passed == 1
        && source.stitcher.read_bytes > LARGE_BYTES)
        .then(|| {
            let (name, flag) = (source.input.input.name(), source.input.own(Setting::Record));
            message!(
                "{name} was read as one document; for records inside it, give ",
                flag,
                "; `docjoin patterns` finds them"
            )
        })
}

pub(super) fn nothing_passed(source: &Source) -> Option<String> {
    let (counts, name) = (source.filter.counts, source.input.input.name());
    let format = source.sample.as_ref().filter(|sample| !sample.1.is_empty()).map_or(Format::Csv, |sample| sample.0);
    match source.plan.named_records(format).filter(|records| !records.is_top()) {
        _ if counts.passed > 0 || source.is_looked_up => None,
        Some(records) if counts.read == 0 => {
            Some(format!("{name} has no record at {records}; `docjoin patterns {name}` shows what it has"))
        }
        _ if counts.read == 0 => Some(format!("{name} has no documents")),
        _ => {
            let fates = counts
                .named()
                .into_iter()
                .skip(1)
                .filter(|fate| fate.1 > 0)
                .map(|(fate, count)| format!("{count} {fate}"));
            Some(format!("no document of {name} passed the filter: {}", fates.collect::<Vec<_>>().join(", ")))
        }
    }
}

fn times_never_meet(sources: &[&Source], conditions: &Conditions) -> Option<Message> {
    let [left, right] = [LEFT, RIGHT].map(|side| Span {
        start_us: sources[side].filter.times.earliest_start_us,
        end_us: sources[side].filter.times.latest_end_us,
    });
    let reach = |side: usize, span: Span| {
        conditions.window(side, Span { start_us: span.end_us.min(i64::MAX / 2), ..span }).end_us
    };
    let spell = |span: Span| {
        format!(
            "{} to {}",
            time::to_text(span.start_us),
            if span.end_us == FOREVER_US { "for ever".into() } else { time::to_text(span.end_us) }
        )
    };
    (conditions.uses_time() && (reach(LEFT, left) < right.start_us || reach(RIGHT, right) < left.start_us)).then(|| {
        message!(
            "the times never meet: the left runs from ",
            spell(left),
            ", and the right from ",
            spell(right),
            "; see ",
            Setting::Timezone,
            " and ",
            Setting::TimeFormat
        )
    })
}

/// Warns of the paths that no document read so far has had.
pub fn warn_of_paths(sources: &[&Source], report: &mut Report) {
    let scanned = sources.iter().copied().filter(|source| paths::has_been_scanned(source));
    scanned.flat_map(paths::unresolved).for_each(|(subject, message)| report.warn_once(subject, message));
}

/// What there is to say of a join's keys that nearly match.
fn near_misses(job: &Spec, plan: &Plan, join: &JoinOutcome) -> Option<Message> {
    let (node, conditions) = (&plan.nodes[join.node], plan.nodes[join.node].conditions()?);
    let Operation::Join(options) = &job.steps[join.node].operation else { return None };
    let is_script = job.wording.is_script();
    let wording = keys::Wording {
        sides: [LEFT, RIGHT].map(|side| plan.dissector(Port { node: join.node, side })),
        is_script,
        can_ignore_case: !is_script && options.condition.is_none(),
    };
    // A table is expected to have keys that nothing asks for.
    let minds_right = conditions.join_type.writes_unmatched(RIGHT)
        || (conditions.join_type == JoinType::Inner && node.table.is_none());
    join.sample.keys.near_misses(conditions, minds_right, &wording)
}

impl JoinOutcome<'_> {
    fn is_barren(&self) -> bool {
        self.matches == 0 && !self.sample.is_moot
    }
}

/// The first join with no match is why any after it has none.
pub(super) fn first_barren<'a, 'j>(joins: &'a [JoinOutcome<'j>]) -> Option<&'a JoinOutcome<'j>> {
    joins.iter().find(|join| join.is_barren())
}

/// What its records show of why a join has no match.
pub(super) fn why_barren(job: &Spec, plan: &Plan, sources: &[&Source], join: &JoinOutcome) -> Vec<Message> {
    let (node, sample) = (&plan.nodes[join.node], join.sample);
    let Some(conditions) = node.conditions() else { return Vec::new() };
    let input = |feed: &Feed| if let Feed::Input(input) = feed { Some(sources[*input]) } else { None };
    let sides = node.feeds.iter().zip(["left", "right"]).zip(sample.lacks_matchable());
    let mut reasons = Vec::from_iter(sides.filter(|entry| entry.1).map(|((feed, side), _)| {
        message!(
            "no ",
            input(feed).map_or(side, |source| &source.input.role),
            " document has all that the join compares"
        )
    }));
    let inputs: Option<Vec<&Source>> = node.feeds.iter().map(input).collect();
    reasons.extend(inputs.filter(|_| !sample.is_partial).and_then(|inputs| times_never_meet(&inputs, conditions)));
    reasons.extend(sample.reasons(conditions, near_misses(job, plan, join)));
    reasons
}

/// At the end of a run: paths that never resolved, keys that nearly match, and if nothing matched, the likely reasons.
pub fn explain_outcome(job: &Spec, plan: &Plan, sources: &[&Source], joins: &[JoinOutcome], report: &mut Report) {
    warn_of_paths(sources, report);
    sources.iter().copied().filter_map(lone_envelope).for_each(|message| report.advise(&message));
    let mut reasons: Vec<Message> = sources.iter().copied().filter_map(nothing_passed).map(Message::from).collect();
    reasons.dedup();
    let matched = joins.iter().filter(|join| !join.is_barren());
    matched
        .filter_map(|join| near_misses(job, plan, join))
        .for_each(|why| report.warn(message!("missed matches: ", why)));
    let Some(join) = first_barren(joins) else {
        let is_surprising = joins.is_empty() && sources.iter().all(|source| source.stitcher.read_bytes > 0);
        return reasons.iter().filter(|_| is_surprising).for_each(|message| report.advise(message));
    };
    if reasons.is_empty() && !join.sample.is_resumed {
        reasons = why_barren(job, plan, sources, join);
    }
    if reasons.is_empty() {
        reasons
            .push("no pair meets all the conditions at once; loosen one at a time to see which is in the way".into());
    }
    reasons.iter().for_each(|reason| report.warn(message!("no match: ", reason)));
}

/// At the start: a join that was given spans, and compares no times.
pub fn warn_of_idle_spans(job: &Spec, plan: &Plan, report: &mut Report) {
    if let [Node { operator: Operator::Join(conditions), .. }] = &plan.nodes[..]
        && !conditions.uses_time()
        && let Some(input) =
            job.inputs.iter().find(|input| input.options.from.is_some() || input.options.until.is_some())
    {
        let name = input.input.name();
        report.warn(message!(
            "{name}: no condition compares times, so its spans limit nothing; for overlap, add ",
            Setting::Within.with("0s")
        ));
    }
}

/// At the start: a live, timed job that can forget nothing.
pub fn warn_of_growth(sources: &[Source], plan: &Plan, report: &mut Report) {
    let is_live =
        |input: usize| sources.iter().any(|source| source.plan.number == input && source.size_bytes.is_none());
    for (node, input) in plan.first_inputs(is_live).into_iter().enumerate() {
        let live = sources.iter().find(|source| Some(source.plan.number) == input);
        if let Some((live, caution)) = live.zip(plan.caution(node, is_live)) {
            let step = if plan.nodes.len() > 1 { format!("step {}", node + 1) } else { "the job".into() };
            report.advise(format!("{} is live, and {step} {caution}", live.input.input.name()));
        }
    }
    let waits = plan.nodes.iter().any(Node::waits_for_watermark);
    let forgets = |source: &&Source| {
        (waits && source.input.options.is_timed())
            || source.plan.rules.dedup.is_some_and(|dedup| dedup.window_us.is_some())
    };
    if let Some(source) = sources
        .iter()
        .filter(forgets)
        .find(|source| source.size_bytes.is_none() && source.plan.rules.lateness_us.is_none())
    {
        let name = source.input.input.name();
        report.advise(message!(
            "{name} is live and has no ",
            Setting::Lateness,
            ", so nothing is forgotten, and rows that wait for a watermark wait for its end"
        ));
    }
}

/// While running: one live input's silence keeps a join's state and rows waiting.
pub fn warn_of_stall(sources: &[Source], plan: &Plan, report: &mut Report) {
    note_wait_for_versions(sources, report);
    let is_waiting = plan.nodes.iter().any(Node::waits_for_watermark);
    for source in sources.iter().filter(|source| is_waiting && source.last_heard.elapsed() >= STALL) {
        let options = &source.input.options;
        let is_stalled = source.size_bytes.is_none()
            && !source.has_ended
            && options.lateness_us.is_some()
            && options.idle_us.is_none()
            && !options.arrival_time;
        let others_went_on = sources.len() == 1
            || sources.iter().any(|other| other.filter.times.greatest_us > source.filter.times.greatest_us);
        if is_stalled && others_went_on && report.tally(source.plan.number, "stalled", 1) == 0 {
            let (name, flag) = (source.input.input.name(), source.input.own(Setting::Idle).with("DURATION"));
            report.warn(message!(
                "{name} has been silent for ",
                STALL.as_secs(),
                "s, so its watermark has stalled and rows may be waiting; ",
                flag,
                " lets its time advance"
            ));
        }
    }
}

/// A version may be ended by the next, so the other inputs' documents wait until its watermark has passed them.
fn note_wait_for_versions(sources: &[Source], report: &mut Report) {
    for source in sources.iter().filter(|source| source.size_bytes.is_none() && !source.has_ended) {
        let (input, options) = (source.input, &source.input.options);
        let waits = |other: &Source| {
            other.plan.number != source.plan.number
                && other.filter.counts.passed > 0
                && other.filter.times.greatest_us >= source.filter.clock.watermark_us
        };
        let is_stalled = options.latest_by.is_some()
            && options.idle_us.is_none()
            && !options.arrival_time
            && source.last_heard.elapsed() >= VERSION_STALL;
        if is_stalled && sources.iter().any(waits) && report.tally(source.plan.number, "stalled", 1) == 0 {
            let lateness =
                options.lateness_us.map_or(message!(", with ", input.own(Setting::Lateness), ","), |_| "".into());
            let (name, idle) = (input.input.name(), input.own(Setting::Idle).with("DURATION"));
            report.advise(message!(
                "rows are waiting for the next version from {name}; ",
                idle,
                lateness,
                " would release them"
            ));
        }
    }
}
