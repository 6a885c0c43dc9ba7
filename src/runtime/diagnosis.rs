//! Says why a run has found nothing, or is holding on to everything.

use super::graph::{Graph, Stage};
use super::report::Report;
use super::scan_whole;
use super::stream::Stream;
use crate::document::equality::{self, Case, mix};
use crate::document::geometry::{Bounds, Space};
use crate::document::record::{Record, UNMATCHABLE};
use crate::document::time::{self, FOREVER_US, Span};
use crate::document::{Kind, Value, local_name};
use crate::error::nearest;
use crate::expr::{Expr, Op, Path, Root, Step};
use crate::format::{Format, json};
use crate::join::{Conditions, LEFT, RIGHT};
use crate::plan::{Feed, Node, Plan};
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::Duration;

/// How many of a side's keys are remembered.
const KEYS: usize = 2048;
/// A live input that is silent this long while another goes on has stalled.
const STALL: Duration = Duration::from_secs(10);

/// What a join's records have looked like.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Witness {
    sides: [Seen; 2],
    keys_meet: bool,
    /// A left and a right key that differ only in case or outer spaces.
    near_miss: Option<[String; 2]>,
    has_areas: bool,
    /// Only a sample of the right side was seen.
    pub is_partial: bool,
    /// Nothing from before a checkpoint was seen.
    pub is_resumed: bool,
    /// In a cluster, another process or an earlier run has found a match.
    pub is_moot: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Seen {
    matchable: u64,
    hashes: HashSet<u64>,
    /// Keys as JSON, by a hash that is blind to case and outer spaces.
    loosely: HashMap<u64, String>,
    example: Option<String>,
    bounds: Option<Bounds>,
}

fn spell(record: Record, keys: usize) -> String {
    let mut text = Vec::new();
    for (_, key) in record.slots().take(keys) {
        text.extend_from_slice(if text.is_empty() { b"" } else { b", " });
        json::write::value(&mut text, key);
    }
    String::from_utf8_lossy(&text).chars().take(80).collect()
}

impl Witness {
    #[inline]
    pub fn observe(&mut self, conditions: &Conditions, side: usize, record: Record) {
        let is_sated = self.sides[side].loosely.len() >= KEYS && self.sides[1 - side].matchable == 0;
        if !record.has(UNMATCHABLE) && (!is_sated || conditions.uses_place()) {
            self.look(conditions, side, record);
        }
    }

    fn look<'r>(&mut self, conditions: &Conditions, side: usize, record: Record<'r>) {
        let [left, right] = &mut self.sides;
        let (own, other) = if side == LEFT { (left, right) } else { (right, left) };
        let keys = conditions.keys.len();
        own.matchable += 1;
        self.has_areas |= record.has_shapes();
        record.place().cover(conditions.space, 0.0, |bounds| {
            own.bounds = Some(own.bounds.map_or(bounds, |all| all.with(bounds)))
        });
        if keys == 0 || self.keys_meet {
            return;
        }
        let trimmed = |key: Value<'r>| Value {
            data: if key.kind == Kind::Text { key.data.trim_ascii() } else { key.data },
            ..key
        };
        let loose = record.slots().take(keys).fold(0, |sum, key| mix(sum, equality::hash(trimmed(key.1), Case::Fold)));
        self.keys_meet = record.hashes().any(|hash| other.hashes.contains(&hash));
        if let (None, Some(theirs)) = (&self.near_miss, other.loosely.get(&loose)) {
            self.near_miss = Some(if side == LEFT {
                [spell(record, keys), theirs.clone()]
            } else {
                [theirs.clone(), spell(record, keys)]
            });
        }
        if own.loosely.len() < KEYS && own.hashes.len() < 4 * KEYS {
            own.hashes.extend(record.hashes().take(KEYS));
            own.loosely.entry(loose).or_insert_with(|| spell(record, keys));
            own.example.get_or_insert_with(|| spell(record, keys));
        }
    }

    /// Takes in what another process has seen. It has `None` if it has found a match.
    pub fn merge(&mut self, other: Option<Self>) {
        let Some(other) = other else { return self.is_moot = true };
        for (own, theirs) in self.sides.iter_mut().zip(other.sides) {
            own.matchable += theirs.matchable;
            own.loosely.extend(theirs.loosely);
            own.example = own.example.take().or(theirs.example);
            own.bounds = own.bounds.into_iter().chain(theirs.bounds).reduce(Bounds::with);
        }
        let [left, right] = &self.sides;
        let met = left.loosely.iter().filter_map(|(hash, key)| Some([key.clone(), right.loosely.get(hash)?.clone()]));
        self.near_miss = self.near_miss.take().or(other.near_miss).or(met.min());
        self.keys_meet |= other.keys_meet;
        self.has_areas |= other.has_areas;
        self.is_moot |= other.is_moot;
    }

    fn reasons(&self, conditions: &Conditions) -> Vec<String> {
        let mut reasons = Vec::new();
        match (&self.near_miss, &self.sides[LEFT].example, &self.sides[RIGHT].example) {
            _ if self.keys_meet => {}
            (Some([left, right]), ..) if left.to_lowercase() == right.to_lowercase() => {
                reasons.push(format!("some keys differ only in case, such as {left} and {right}; add --ignore-case"));
            }
            (Some([left, right]), ..) => {
                reasons.push(format!("some keys differ only in case or outer spaces, such as {left} and {right}; try --on '(trim(PATH))=(trim(PATH))' or --ignore-case"));
            }
            (_, Some(left), Some(right)) => {
                reasons.push(format!("the left keys look like {left}, and the right keys like {right}"))
            }
            _ => {}
        }
        if let ([Some(left), Some(right)], false) = (self.sides.each_ref().map(|seen| seen.bounds), self.is_partial) {
            let grown = |bounds: Bounds| Bounds {
                low: bounds.low.map(|end| end - 0.5),
                high: bounds.high.map(|end| end + 0.5),
            };
            let swapped = Bounds { low: [right.low[1], right.low[0]], high: [right.high[1], right.high[0]] };
            let [left_at, right_at] = [left, right].map(|bounds| {
                let [x, y] = [0, 1].map(|axis| (bounds.low[axis] + bounds.high[axis]) / 2.0);
                if conditions.space == Space::Globe {
                    format!("latitude {y:.2}, longitude {x:.2}")
                } else {
                    format!("x {x:.1}, y {y:.1}")
                }
            });
            let apart = format!("the left places lie around {left_at}, and the right around {right_at}");
            match (grown(left).meets(right), grown(left).meets(swapped)) {
                (false, true) => reasons.push(format!(
                    "{apart}: one side's axes look swapped (an array is [lon, lat]; text and --place are LAT,LON)"
                )),
                (false, false) => reasons.push(apart),
                _ => {}
            }
            if conditions.inside && !self.has_areas {
                reasons.push("--inside needs areas on one side, and both have only points; use --near".into());
            }
        }
        reasons
    }
}

/// A path that the first documents have.
struct Known {
    /// In lower case, with no prefix.
    names: Vec<String>,
    is_list: bool,
}

fn collect_paths(value: Value, path: &mut Path, all: &mut BTreeMap<String, Known>) {
    const MAX_PATHS: usize = 5000;
    value.each_item(|item| {
        for (name, member) in item.members().filter(|_| path.steps.len() < 12).collect::<Vec<_>>() {
            path.steps.push(Step::Name(String::from_utf8_lossy(name).into()));
            if all.len() < MAX_PATHS {
                let plain = |name: &str| String::from_utf8_lossy(local_name(name.as_bytes())).to_lowercase();
                let known = || Known { names: path.names().map(plain).collect(), is_list: false };
                all.entry(path.to_string()).or_insert_with(known).is_list |= member.kind == Kind::Array;
                collect_paths(member, path, all);
            }
            path.steps.pop();
        }
    });
}

/// The paths in the first documents of a stream, and of their envelope.
fn sampled_paths(stream: &Stream) -> BTreeMap<String, Known> {
    let mut all = BTreeMap::new();
    if let Some((format, bytes)) = &stream.sample
        && let Some(reading) = &stream.hint().readings[*format as usize]
    {
        scan_whole(reading, bytes, |document, parents| {
            collect_paths(document, &mut Path::default(), &mut all);
            collect_paths(parents, &mut Path { root: Root::Parent(0), ..Path::default() }, &mut all);
        });
    }
    all
}

fn top_fields(known: &BTreeMap<String, Known>) -> String {
    const SHOWN: usize = 12;
    let top = known.iter().filter(|entry| entry.1.names.len() == 1).map(|entry| entry.0.as_str());
    let mut names: Vec<&str> = top.collect();
    names.sort_by_key(|name| name.starts_with("$parent"));
    let more = if names.len() > SHOWN { format!(" and {} more", names.len() - SHOWN) } else { String::new() };
    format!("the documents have {}{more}", names[..names.len().min(SHOWN)].join(", "))
}

/// Whether a lone name stands where `--keep` would have a value, so that it may be text that lost its quotes.
fn is_compared(stream: &Stream, path: &Path) -> bool {
    fn within(expr: &Expr, path: &Path) -> bool {
        let Expr::Apply(op, arguments) = expr else { return false };
        let is_it = |value: &Expr| matches!(value, Expr::Path(value) if value.steps == path.steps);
        (matches!(op, Op::Equal | Op::Like(_)) && arguments.iter().skip(1).any(is_it))
            || arguments.iter().any(|argument| within(argument, path))
    }
    path.steps.len() == 1 && stream.source.dissector.keep.as_ref().is_some_and(|keep| within(keep, path))
}

/// One large document is more often an envelope whose records the job gave no way to find.
fn lone_envelope(stream: &Stream) -> Option<String> {
    const LARGE_BYTES: u64 = 16 << 10;
    let is_unguided = stream.source.dissector.watched.is_empty() && stream.input.options.record.is_none();
    (is_unguided && stream.counts.read == 1 && stream.counts.passed == 1 && stream.reader.read_bytes > LARGE_BYTES)
        .then(|| {
            let (name, flag) = (stream.input.input.name(), stream.input.flag("record"));
            format!(
                "{name} was read as one document; for records inside it, give {flag}; `docjoin patterns` finds them"
            )
        })
}

fn unresolved_paths(stream: &Stream) -> Vec<String> {
    let watched = stream.source.dissector.watched.iter().enumerate();
    let unresolved: Vec<&Path> =
        watched.filter(|(bit, _)| stream.hint().resolved >> bit & 1 == 0).map(|entry| entry.1).collect();
    let known = if unresolved.is_empty() { BTreeMap::new() } else { sampled_paths(stream) };
    let describe = |path: &Path| {
        let (spelt, last_name) = (path.to_string(), path.last_name().unwrap_or_default());
        let last = last_name.trim_start_matches('@').to_lowercase();
        let same_end = known
            .iter()
            .filter(|(_, known)| known.names.last() == Some(&last))
            .map(|entry| entry.0.as_str())
            .min_by_key(|known| strsim::levenshtein(known, &spelt));
        let (name, flag) = (stream.input.input.name(), |option| stream.input.flag(option));
        if path.is_document() {
            return format!("{name}: no document is itself a place; see {}; {}", flag("place"), top_fields(&known));
        }
        let is_sided = stream.input.role != "input" && matches!(path.first_name(), Some("left" | "right"));
        // The path may have been meant for the items of a list.
        let holder = same_end.and_then(|near| near.rsplitn(path.steps.len() + 1, '.').nth(path.steps.len()));
        let list = holder.filter(|holder| !holder.starts_with('$') && known.get(*holder).is_some_and(|it| it.is_list));
        let or_record = list.map(|list| format!("; for a record per item, give {} {list}", flag("record")));
        let hint = match same_end.or_else(|| nearest(&spelt, known.keys().map(String::as_str))) {
            _ if is_sided => "an input's options take plain paths; for one side, write --left-X or --right-X".into(),
            Some(near) => format!("the nearest that does is {near}{}", or_record.unwrap_or_default()),
            None if known.is_empty() => format!("see {}", flag("record")),
            None if is_compared(stream, path) => format!("if it is text, write '{last_name}'; {}", top_fields(&known)),
            None => top_fields(&known),
        };
        format!("{name}: the path {spelt} never resolved; {hint}")
    };
    unresolved.into_iter().map(describe).collect()
}

fn nothing_passed(stream: &Stream) -> Option<String> {
    let (counts, name) = (stream.counts, stream.input.input.name());
    let format = stream.sample.as_ref().filter(|sample| !sample.1.is_empty()).map_or(Format::Csv, |sample| sample.0);
    match stream.source.named_records(format).filter(|records| !records.is_top()) {
        _ if counts.passed > 0 || stream.is_looked_up => None,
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

fn times_never_meet(streams: &[&Stream], conditions: &Conditions) -> Option<String> {
    let [left, right] = [LEFT, RIGHT].map(|side| Span {
        start_us: streams[side].times.earliest_start_us,
        end_us: streams[side].times.latest_end_us,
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
        format!(
            "the times never meet: the left runs from {}, and the right from {}; see --timezone and --time-format",
            spell(left),
            spell(right)
        )
    })
}

/// Warns of the paths that no document read so far has had.
pub fn warn_of_paths(streams: &[&Stream], report: &mut Report) {
    let scanned = streams.iter().copied().filter(|stream| {
        stream.counts.read > 0
            || (stream.is_looked_up && stream.sample.as_ref().is_some_and(|sample| !sample.1.is_empty()))
    });
    scanned.flat_map(unresolved_paths).for_each(|message| report.warn(&message));
}

/// At the end of a run: paths that never resolved, and if nothing matched, the likely reasons.
pub fn explain_outcome(streams: &[&Stream], graph: &Graph, report: &mut Report) {
    warn_of_paths(streams, report);
    streams.iter().copied().filter_map(lone_envelope).for_each(|message| report.note(&message));
    let mut reasons: Vec<String> = streams.iter().copied().filter_map(nothing_passed).collect();
    // The first join with no match is why any after it has none.
    let barren = graph.stages.iter().find(|stage| stage.matches() == Some(0) && !stage.witness.is_moot);
    let barren = barren.and_then(|stage| Some((stage, stage.outlet.node.conditions()?)));
    let Some((Stage { witness, outlet, .. }, conditions)) = barren else {
        let is_lone = graph.stages.iter().all(|stage| stage.matches().is_none());
        let is_surprising = is_lone && streams.iter().all(|stream| stream.reader.read_bytes > 0);
        return reasons.iter().filter(|_| is_surprising).for_each(|message| report.note(message));
    };
    if reasons.is_empty() && !witness.is_resumed {
        let input = |feed: &Feed| if let Feed::Input(input) = feed { Some(streams[*input]) } else { None };
        let sides = outlet.node.feeds.iter().zip(["left", "right"]).zip(&witness.sides).take(if witness.is_partial {
            1
        } else {
            2
        });
        reasons.extend(sides.filter(|entry| entry.1.matchable == 0).map(|((feed, side), _)| {
            format!(
                "no {} document has all that the join compares",
                input(feed).map_or(side, |stream| &stream.input.role)
            )
        }));
        let inputs: Option<Vec<&Stream>> = outlet.node.feeds.iter().map(input).collect();
        reasons.extend(inputs.filter(|_| !witness.is_partial).and_then(|inputs| times_never_meet(&inputs, conditions)));
        reasons.extend(witness.reasons(conditions));
    }
    if reasons.is_empty() {
        reasons
            .push("no pair meets all the conditions at once; loosen one at a time to see which is in the way".into());
    }
    reasons.iter().for_each(|reason| report.warn(&format!("no match: {reason}")));
}

/// At the start: a live, timed job that can forget nothing.
pub fn warn_of_growth(streams: &[Stream], plan: &Plan, report: &mut Report) {
    if let Some(live) =
        streams.iter().find(|stream| stream.size_bytes.is_none()).filter(|_| plan.nodes.iter().any(Node::waits_for_end))
    {
        report.note(&format!(
            "{} is live, and a grouping or sort with no WINDOW waits for its end; see WINDOW and EMIT CHANGES",
            live.input.input.name()
        ));
    }
    let waits = plan.nodes.iter().any(Node::waits_for_watermark);
    let forgets = |stream: &&Stream| {
        (waits && stream.input.options.is_timed())
            || stream.source.rules.dedup.is_some_and(|dedup| dedup.window_us.is_some())
    };
    if let Some(stream) = streams
        .iter()
        .filter(forgets)
        .find(|stream| stream.size_bytes.is_none() && stream.source.rules.lateness_us.is_none())
    {
        let name = stream.input.input.name();
        report.note(&format!("{name} is live and has no --lateness, so nothing is forgotten, and rows that wait for a watermark wait for its end"));
    }
}

/// While running: one live input's silence keeps a join's state and rows waiting.
pub fn warn_of_stall(streams: &[Stream], graph: &Graph, report: &mut Report) {
    let is_waiting = graph.stages.iter().any(|stage| stage.outlet.node.waits_for_watermark());
    for stream in streams.iter().filter(|stream| is_waiting && stream.heard.elapsed() >= STALL) {
        let options = &stream.input.options;
        let is_stalled = stream.size_bytes.is_none()
            && !stream.has_ended
            && options.lateness_us.is_some()
            && options.idle_us.is_none()
            && !options.arrival_time;
        let others_went_on =
            streams.len() == 1 || streams.iter().any(|other| other.times.greatest_us > stream.times.greatest_us);
        if is_stalled && others_went_on && report.tally(stream.source.number, "stalled", 1) == 0 {
            let (name, flag) = (stream.input.input.name(), stream.input.flag("idle"));
            report.warn(&format!("{name} has been silent for {}s, so its watermark has stalled and rows may be waiting; {flag} DURATION lets its time advance", STALL.as_secs()));
        }
    }
}
