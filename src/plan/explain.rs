//! `--explain`: the plan in words.

use super::{Job, JobInput, Node, Operator, Plan, Source};
use crate::document::units::{duration_text, size_text};
use crate::expr::Expr;
use crate::filter::Tolerances;
use crate::join::{Choice, Conditions, LEFT, Near};
use crate::state::Structure;

/// `readings` says of each input what its format and records are.
pub fn explain(job: &Job, plan: &Plan, readings: &[String]) -> String {
    let sources = plan
        .sources
        .iter()
        .zip(&job.inputs)
        .zip(readings)
        .map(|((source, input), reading)| describe_source(source, input, reading));
    sources.chain(plan.nodes.iter().map(|node| describe_node(job, plan, node))).collect()
}

fn section(title: String, lines: Vec<(&str, String)>) -> String {
    let lines =
        lines.into_iter().filter(|line| !line.1.is_empty()).map(|(label, text)| format!("  {label:<11}{text}\n"));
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

fn describe_dedup(tolerances: &Tolerances, has_lateness: bool) -> (String, String) {
    let Tolerances { keys, radius_m, window_us, .. } = *tolerances;
    let agreeing = listed([
        (keys > 0).then(|| format!("{keys} key(s)")),
        radius_m.map(|radius_m| format!("place within {radius_m}m")),
        window_us.map(|window_us| format!("time within {}", duration_text(window_us))),
    ]);
    let memory = match window_us {
        Some(_) if has_lateness => "bounded by the window and the lateness",
        Some(_) => "grows with the input; --lateness would bound it",
        None => "grows with the input; a window and --lateness would bound it",
    };
    (format!("{agreeing}; on {}", if radius_m.is_some() { "an R-tree" } else { "a hash index" }), memory.into())
}

fn describe_source(source: &Source, input: &JobInput, reading: &str) -> String {
    let (dissector, lateness_us) = (&source.dissector, source.rules.lateness_us);
    let (dedup, memory) =
        source.rules.dedup.map(|tolerances| describe_dedup(&tolerances, lateness_us.is_some())).unwrap_or_default();
    let checks = listed([
        dissector.keep.as_ref().map(|_| "--keep".into()),
        dissector.require.first().map(|_| "--require".into()),
        dissector.schema.as_ref().map(|_| "--schema".into()),
        lateness_us.map(|lateness_us| format!("lateness {}", duration_text(lateness_us))),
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

fn describe_node(job: &Job, plan: &Plan, node: &Node) -> String {
    let fields = if node.row.alone { "the document".into() } else { node.row.names.join(", ") };
    let has_lateness = plan.sources.iter().all(|source| source.rules.lateness_us.is_some());
    let once = node
        .once
        .as_ref()
        .map(|once| describe_dedup(&once.tolerances, has_lateness))
        .map(|(what, memory)| format!("{what}; {memory}"));
    let output = section(
        format!("output: {}", job.output.format.name()),
        vec![("fields", fields), ("once", once.unwrap_or_default())],
    );
    let Operator::Join(conditions) = &node.operator else { return output };
    let keys = |side: usize| paths(plan.sources[side].dissector.keys.iter().map(|key| &key.0));
    let checked = listed([
        conditions.keys.first().map(|_| format!("{} = {}", keys(0), keys(1))),
        conditions.pattern_side.map(|side| format!("the {} pattern accepts", job.inputs[side].role)),
        conditions.within_us.map(|within_us| format!("within {}", duration_text(within_us))),
        conditions
            .between_us
            .map(|[least_us, most_us]| format!("between {} and {}", duration_text(least_us), duration_text(most_us))),
        conditions.near.map(|near| {
            if let Near::Fixed(radius) = near {
                format!("near {}m", radius.metres)
            } else {
                "near by own radius".into()
            }
        }),
        conditions.inside.then(|| "inside".into()),
        conditions.residual.as_ref().map(|_| "--where on each candidate".into()),
        conditions
            .choice
            .map(|choice| if choice == Choice::AsOf { "the latest only" } else { "the nearest only" }.into()),
    ]);
    let table_memory = job.table.as_ref().map(|table| {
        format!(
            "the table up to {}, and past that an index on disk or MongoDB's own; the stream is not held",
            size_text(table.memory_bytes)
        )
    });
    let memory = match () {
        () if let Some(table_memory) = &table_memory => table_memory,
        () if has_lateness && conditions.bounds_time() && conditions.has_spans => {
            "bounded by the spans, the window and the lateness"
        }
        () if has_lateness && conditions.bounds_time() => "bounded by the window and the lateness",
        () if has_lateness && conditions.keeps_latest_only() => "bounded by the number of keys and the lateness",
        () if conditions.bounds_time() => {
            "holds an input until the other ends (of two files, the smaller); --lateness on both would bound it"
        }
        () => "holds an input until the other ends (of two files, the smaller); --within and --lateness would bound it",
    };
    let title = format!("join: {}", format!("{:?}", conditions.join_type).to_lowercase());
    section(title, vec![("conditions", checked), ("index", describe_index(conditions)), ("memory", memory.into())])
        + &output
}
