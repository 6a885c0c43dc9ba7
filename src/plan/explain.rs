//! Describes a plan in words.

use super::dissector::Slot;
use super::{Division, Node, Plan, Port, Readers, Route, SourcePlan};
use crate::connect::url;
use crate::document::units::{duration_text, size_text};
use crate::expr::Expr;
use crate::message::{Setting, Wording, message};
use crate::operator::Operator;
use crate::operator::changes::Current;
use crate::operator::filter::Tolerances;
use crate::operator::join::{Check, Choice, Conditions, LEFT, Near, Tracking};
use crate::operator::window::{Grouping, Ordering, Window};
use crate::spec::{Feed, InputSpec, Spec};
use crate::state::Structure;

/// `readings` says of each input what its format and records are.
pub fn explain(spec: &Spec, plan: &Plan, readings: &[String], division: Option<&Division>) -> String {
    let sources = plan
        .sources
        .iter()
        .zip(&spec.inputs)
        .zip(readings)
        .map(|((source, input), reading)| describe_source(source, input, reading, spec.wording));
    let nodes = (0..plan.nodes.len()).map(|number| describe_node(spec, plan, number));
    sources.chain(nodes).chain(division.map(|division| describe_division(spec, plan, division))).collect()
}

fn describe_division(spec: &Spec, plan: &Plan, division: &Division) -> String {
    let one_owner = |why: &str| format!("one owner, rank 0: {why}");
    let mut lines = Vec::new();
    for ((input, source), readers) in spec.inputs.iter().zip(&plan.sources).zip(&division.readers) {
        lines.push((
            input.role.clone(),
            match readers {
                Readers::Blocks => {
                    "read in blocks, dealt out in turn; a compressed or transcoded file is dealt whole".into()
                }
                Readers::Partitions => "read by partition".into(),
                Readers::First(why) => one_owner(why),
                Readers::All => "a table, which every process that joins with it has whole".into(),
            },
        ));
        if let Some(dedup) = source.rules.dedup.filter(|_| !input.is_table && !source.rules.prefer_last) {
            let chain = || one_owner("with no key, each document depends on those before it");
            lines.push(("  dedup".into(), if dedup.keys > 0 { "divided by key".into() } else { chain() }));
        }
    }
    let (is_script, sides) = (spec.wording.is_script(), ["left", "right"]);
    for (number, route) in division.routes.iter().enumerate() {
        let flags_label = if plan.nodes[number].conditions().is_some() { "join" } else { "rows" };
        lines.push((
            if is_script { format!("step {}", number + 1) } else { flags_label.into() },
            match route {
                Route::Here => "in whichever process has the document".into(),
                Route::One(why) => one_owner(why),
                Route::Slots { is_pinned: true, .. } => one_owner("a later step needs its rows in order"),
                Route::Keys(_) | Route::Slots { .. } => "divided by key".into(),
                Route::Cells { copied, .. } => {
                    format!(
                        "divided by cell; a {} document near a border also goes to the cells across it",
                        sides[*copied]
                    )
                }
                Route::Copy(copied) => format!("the {} side is copied to all, and the other divided", sides[*copied]),
            },
        ));
    }
    let lines = lines.iter().map(|(label, text)| (label.as_str(), text.clone())).collect();
    section(format!("cluster: {} process(es)", spec.share().hosts), lines)
}

fn section(title: String, lines: Vec<(&str, String)>) -> String {
    let lines =
        lines.into_iter().filter(|line| !line.1.is_empty()).map(|(label, text)| format!("  {label:<10} {text}\n"));
    format!("{title}\n{}", lines.collect::<String>())
}

fn listed<const COUNT: usize>(parts: [Option<String>; COUNT]) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn paths<'e>(exprs: impl IntoIterator<Item = &'e Expr>) -> String {
    let mut names: Vec<String> = exprs.into_iter().flat_map(Expr::paths).map(ToString::to_string).collect();
    let mut seen = foldhash::HashSet::default();
    names.retain(|name| seen.insert(name.clone()));
    names.join(", ")
}

fn describe_dedup(tolerances: &Tolerances, has_lateness: bool, wording: Wording) -> (String, String) {
    let Tolerances { keys, radius_m, window_us, .. } = *tolerances;
    let agreeing = listed([
        (keys > 0).then(|| format!("{keys} key(s)")),
        radius_m.map(|radius_m| format!("place within {radius_m}m")),
        window_us.map(|window_us| format!("time within {}", duration_text(window_us))),
    ]);
    let memory = match window_us {
        Some(_) if has_lateness => "bounded by the window and the lateness".into(),
        Some(_) => message!("grows with the input; ", Setting::Lateness, " would bound it"),
        None => message!("grows with the input; a window and ", Setting::Lateness, " would bound it"),
    };
    (format!("{agreeing}; on {}", if radius_m.is_some() { "an R-tree" } else { "a hash index" }), wording.word(memory))
}

fn describe_source(source: &SourcePlan, input: &InputSpec, reading: &str, wording: Wording) -> String {
    let (dissector, lateness_us) = (&source.dissector, source.rules.lateness_us);
    let (dedup, memory) = source
        .rules
        .dedup
        .map(|tolerances| describe_dedup(&tolerances, lateness_us.is_some(), wording))
        .unwrap_or_default();
    let checks = listed([
        dissector.keep.as_ref().map(|_| wording.word(Setting::Keep)),
        dissector.require.first().map(|_| wording.word(Setting::Require)),
        dissector.schema.as_ref().map(|_| wording.word(Setting::Schema)),
        lateness_us.map(|lateness_us| format!("lateness {}", duration_text(lateness_us))),
        dissector.selection.as_ref().map(|_| "WHERE".into()),
    ]);
    let read = paths(dissector.conditions().into_iter().chain(dissector.fields().map(|field| &field.expr)));
    let lines = vec![
        ("records", reading.into()),
        ("paths read", read),
        ("filter", checks),
        ("dedup", dedup),
        ("memory", memory),
    ];
    section(format!("{}: {}", input.role, input.input.name()), lines)
}

fn describe_index(conditions: &Conditions) -> String {
    let (layout, keyed) = (conditions.layout(LEFT), !conditions.keys.is_empty());
    let parts = |place: &str, time: &str| {
        listed([keyed.then(|| "key".into()), layout.space.map(|_| place.into()), layout.window_us.map(|_| time.into())])
    };
    let or_tree = if layout.space.is_some() { " (an R-tree if areas come)" } else { "" };
    match layout.structure {
        Structure::Hash if parts("", "").is_empty() && !conditions.uses_time() && layout.space.is_none() => {
            "none: every pair is tried".into()
        }
        Structure::Hash => format!("hash on {}{or_tree}", parts("grid cell", "time bucket")),
        Structure::Tree => format!("R-tree on {}", parts("place", "time")),
        Structure::Timeline => format!("ordered by {}{or_tree}", parts("grid cell", "time")),
        Structure::Leaves => {
            format!("inverted on {}", listed([Some("pattern leaves".into()), layout.window_us.map(|_| "time".into())]))
        }
    }
}

type Lines = Vec<(&'static str, String)>;

const UNBOUNDED: &str = "grows with the input; a lateness on each source would bound it";

fn describe_node(spec: &Spec, plan: &Plan, number: usize) -> String {
    let (node, is_script) = (&plan.nodes[number], spec.wording.is_script());
    let has_lateness = has_lateness(spec, plan, Feed::Step(number)) && !plan.stalled()[number];
    let (title, mut lines) = match &node.operator {
        Operator::Pass if node.feeds.len() > 1 => ("union".into(), Lines::new()),
        Operator::Pass if spec.steps[number].operation == crate::spec::Operation::Retime => {
            ("new time".into(), Lines::new())
        }
        Operator::Pass => ("select".into(), Lines::new()),
        Operator::Unnest => ("unnest".into(), Lines::new()),
        Operator::Limit(rows) => (format!("limit {rows}"), Lines::new()),
        Operator::Current(current) => describe_current(current),
        Operator::Group(grouping) => ("group".into(), describe_grouping(grouping, has_lateness)),
        Operator::Order(ordering) => ("order".into(), describe_ordering(ordering, has_lateness)),
        Operator::Join(conditions) => {
            let title = format!("join: {}", conditions.join_type.name());
            (title, describe_join(spec, plan, number, conditions, has_lateness))
        }
    };
    lines.extend(plan.caution(number, |_| true).map(|caution| ("caution", format!("it {caution}"))));
    let feeds = node.feeds.iter().enumerate().map(|(side, feed)| match feed {
        Feed::Input(input) => spec.inputs[*input].role.clone(),
        Feed::Step(earlier) => {
            let selects = plan.dissector(Port { node: number, side }).is_some_and(|side| side.selection.is_some());
            format!("step {}{}", earlier + 1, if selects { ", where it meets a condition" } else { "" })
        }
    });
    let step = if is_script {
        lines.insert(0, ("from", feeds.collect::<Vec<_>>().join(" and ")));
        section(format!("step {}, {title}", number + 1), lines)
    } else if lines.is_empty() {
        String::new()
    } else {
        section(title, lines)
    };
    let Some((row, output)) = node.row.as_ref().zip(spec.steps[number].output.as_ref()) else { return step };
    let target = output.target.as_ref().filter(|_| is_script).map(|target| url::redacted(&target.to_string_lossy()));
    let once = node.once.as_ref().map(|once| describe_dedup(&once.tolerances, has_lateness, spec.wording));
    let lines = vec![
        ("to", target.unwrap_or_default()),
        ("fields", if row.alone { "the document".into() } else { row.names.join(", ") }),
        ("once", once.map(|(what, memory)| format!("{what}; {memory}")).unwrap_or_default()),
    ];
    step + &section(format!("output: {}", output.format_name()), lines)
}

/// Whether every stream that leads to `feed` has a watermark.
fn has_lateness(spec: &Spec, plan: &Plan, feed: Feed) -> bool {
    let mut bounded = Vec::<bool>::new();
    let is_bounded = |feed: &Feed, bounded: &[bool]| match *feed {
        Feed::Input(input) => spec.inputs[input].is_table || plan.sources[input].rules.lateness_us.is_some(),
        Feed::Step(step) => bounded[step],
    };
    for Node { feeds, .. } in &plan.nodes {
        bounded.push(feeds.iter().all(|feed| is_bounded(feed, &bounded)));
    }
    is_bounded(&feed, &bounded)
}

fn describe_current(current: &Current) -> (String, Lines) {
    let (title, written, memory) = match current {
        Current::Latest { .. } => ("latest", "as changes, after each version", "grows with the number of keys"),
        Current::Net { by_time: true } => ("net", "as each window closes", "holds the current rows of open windows"),
        Current::Net { by_time: false } => ("net", "at the end of the input", "holds the current rows"),
    };
    (title.into(), vec![("written", written.into()), ("memory", memory.into())])
}

fn describe_grouping(grouping: &Grouping, has_lateness: bool) -> Lines {
    let (written, memory) = match grouping.window {
        _ if grouping.is_distinct => ("at once, each row that is new", "grows with the number of different rows"),
        Window::None => ("at the end of the input", "grows with the number of groups"),
        _ if has_lateness => ("when the watermark has passed the window", "bounded by the groups of the open windows"),
        _ => ("at the end of the input", UNBOUNDED),
    };
    let functions: Vec<&str> = grouping.aggregates.iter().map(|aggregate| aggregate.function.name()).collect();
    vec![
        ("window", grouping.window.to_string()),
        ("index", format!("hash on {} key(s)", grouping.keys.len())),
        ("computes", functions.join(", ")),
        ("written", if grouping.emits_changes { "after each row" } else { written }.into()),
        ("memory", memory.into()),
    ]
}

fn describe_ordering(ordering: &Ordering, has_lateness: bool) -> Lines {
    let functions: Vec<&str> = ordering.analytics.iter().map(|analytic| analytic.aggregate.function.name()).collect();
    let (written, memory) = ordering.in_words(has_lateness);
    let memory = memory.unwrap_or(UNBOUNDED.into());
    vec![("computes", functions.join(", ")), ("written", written.into()), ("memory", memory)]
}

fn describe_times(conditions: &Conditions) -> String {
    let between =
        |[least_us, most_us]: [i64; 2]| format!("between {} and {}", duration_text(least_us), duration_text(most_us));
    let within = conditions.within_us.map(|within_us| format!("within {}", duration_text(within_us)));
    listed([within, conditions.between_us.map(between)])
}

fn describe_places(conditions: &Conditions) -> String {
    let near = conditions.near.map(|near| match near {
        Near::Fixed(radius) => format!("near {}m", radius.metres),
        Near::Own { .. } => "near by own radius".into(),
    });
    listed([near, conditions.inside.then(|| "inside".into())])
}

fn describe_pattern(side: usize) -> String {
    format!("the {} pattern accepts", ["left", "right"][side])
}

impl Plan {
    /// The paths that each slot of a side's records is worked out from. A slot that holds no plain value has none.
    pub fn slot_paths(&self, port: Port) -> Vec<String> {
        let Some(side) = self.dissector(port) else { return Vec::new() };
        let slots = side.slots.iter().flat_map(|slot| match slot {
            Slot::Value(expr) | Slot::Place(expr) | Slot::Radius(expr) => vec![paths([expr])],
            other => vec![String::new(); other.width()],
        });
        side.keys.iter().map(|key| paths([&key.0])).chain(slots).collect()
    }

    /// Each of a join's [checks](Conditions::checks), in words.
    pub fn describe_checks(&self, node: usize) -> Vec<String> {
        let Some(conditions) = self.nodes[node].conditions() else { return Vec::new() };
        let slots = [0, 1].map(|side| self.slot_paths(Port { node, side }));
        let key =
            |side: usize, slot: usize| slots[side].get(slot).filter(|it| !it.is_empty()).map_or("a value", |it| it);
        let describe = |check| match check {
            Check::Key(slot) => format!("{} = {}", key(0, slot), key(1, slot)),
            Check::Time if conditions.bounds_time() => describe_times(conditions),
            Check::Time if conditions.choice == Some(Choice::AsOf) => "the right is not later".into(),
            Check::Time => "the right is not earlier".into(),
            Check::Place => describe_places(conditions),
            Check::Pattern => conditions.pattern_side.map(describe_pattern).unwrap_or_default(),
            Check::Part(part) => {
                let is_read = |&(side, index): &_| part.has(&|inner| *inner == Expr::Slot { side, index });
                let read =
                    (0..2).flat_map(|side| (0..slots[side].len()).map(move |index| (side, index))).filter(is_read);
                format!("the condition on {}", Vec::from_iter(read.map(|(side, index)| key(side, index))).join(" and "))
            }
        };
        conditions.checks().into_iter().map(describe).collect()
    }
}

fn describe_join(spec: &Spec, plan: &Plan, node: usize, conditions: &Conditions, has_lateness: bool) -> Lines {
    let keys = |side: usize| {
        let keys = plan.dissector(Port { node, side }).map(|side| paths(side.keys.iter().map(|key| &key.0)));
        keys.filter(|keys| !keys.is_empty()).unwrap_or("a computed key".into())
    };
    let checked = listed([
        conditions.keys.first().map(|_| format!("{} = {}", keys(0), keys(1))),
        conditions.pattern_side.map(describe_pattern),
        Some(describe_times(conditions)).filter(|text| !text.is_empty()),
        Some(describe_places(conditions)).filter(|text| !text.is_empty()),
        conditions.residual.as_ref().map(|_| "a condition on each candidate".into()),
        conditions.choice.map(|choice| match (choice, conditions.top) {
            (Choice::AsOf, _) => "the latest only".into(),
            (Choice::Next, _) => "the next only".into(),
            (_, None) => "the nearest only".into(),
            (_, Some(top)) => format!("the nearest {top}"),
        }),
    ]);
    let tracks = conditions.tracking.as_ref().map(|Tracking { dwell_us, lost_us, .. }| {
        let events = listed([
            Some("enter, exit".into()),
            dwell_us.map(|dwell_us| format!("dwell after {}", duration_text(dwell_us))),
            lost_us.map(|lost_us| format!("lost after {}", duration_text(lost_us))),
        ]);
        let when =
            if has_lateness { "behind the watermark" } else { "at the end of the input, since it has no lateness" };
        format!("{events}; written {when}")
    });
    let unbounded = "holds an input until the other ends (of two files, the smaller)";
    let memory = match () {
        () if plan.nodes[node].table.is_some() => {
            let size = size_text(spec.table.memory_bytes);
            let stream = match (&conditions.tracking, has_lateness) {
                (None, _) => "the stream is not held".into(),
                (_, true) => "each key's stays, and the stream for its lateness".into(),
                (_, false) => message!("the whole stream, which ", Setting::Lateness, " would bound"),
            };
            message!("the table up to {size}, and past that an index on disk or MongoDB's own; ", stream)
        }
        () if conditions.takes_changes => "holds the current rows of both sides".into(),
        () if has_lateness && conditions.bounds_time() && conditions.has_spans => {
            "bounded by the spans, the window and the lateness".into()
        }
        () if has_lateness && conditions.bounds_time() => "bounded by the window and the lateness".into(),
        () if has_lateness && conditions.keeps_latest_only() => "bounded by the number of keys and the lateness".into(),
        () if conditions.bounds_time() => message!("{unbounded}; ", Setting::Lateness, " on both would bound it"),
        () => message!("{unbounded}; ", Setting::Within, " and ", Setting::Lateness, " would bound it"),
    };
    vec![
        ("conditions", checked),
        ("index", describe_index(conditions)),
        ("tracks", tracks.unwrap_or_default()),
        ("memory", spec.wording.word(memory)),
    ]
}
