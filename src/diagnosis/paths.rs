//! Finds what a path that never resolved was meant to be.

use crate::document::{Kind, Value, local_name};
use crate::error::nearest;
use crate::expr::{Expr, Op, Path, PathStep, Root};
use crate::message::{Message, Setting, message};
use crate::source::{Source, scan_whole};
use std::collections::BTreeMap;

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
            path.steps.push(PathStep::Name(String::from_utf8_lossy(name).into()));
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

/// The paths in the first documents of a source, and of their envelope.
fn sampled_paths(source: &Source) -> BTreeMap<String, Known> {
    let mut all = BTreeMap::new();
    if let Some((format, bytes)) = &source.sample {
        scan_whole(&source.stitcher.best_reading(*format), bytes, |document, parents| {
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
fn is_compared(source: &Source, path: &Path) -> bool {
    fn within(expr: &Expr, path: &Path) -> bool {
        let Expr::Apply(op, arguments) = expr.unindexed() else { return false };
        let is_it = |value: &Expr| value.as_path().is_some_and(|value| value.steps == path.steps);
        (matches!(op, Op::Equal | Op::Like(_)) && arguments.iter().skip(1).any(is_it))
            || arguments.iter().any(|argument| within(argument, path))
    }
    path.steps.len() == 1 && source.plan.dissector.keep.as_ref().is_some_and(|keep| within(keep, path))
}

/// Whether it has had any documents for its paths to resolve in.
pub(super) fn has_been_scanned(source: &Source) -> bool {
    source.filter.counts.read > 0
        || (source.is_looked_up && source.sample.as_ref().is_some_and(|sample| !sample.1.is_empty()))
}

/// For each path that no document has had, what it is known by, and a message.
pub(super) fn unresolved(source: &Source) -> Vec<(String, Message)> {
    let watched = source.plan.dissector.watched.iter().enumerate();
    let unresolved: Vec<&Path> =
        watched.filter(|(bit, _)| source.hint().resolved >> bit & 1 == 0).map(|entry| entry.1).collect();
    let known = if unresolved.is_empty() { BTreeMap::new() } else { sampled_paths(source) };
    let describe = |path: &Path| {
        let (spelt, last_name) = (path.to_string(), path.last_name().unwrap_or_default());
        let last = last_name.trim_start_matches('@').to_lowercase();
        let same_end = known
            .iter()
            .filter(|(_, known)| known.names.last() == Some(&last))
            .map(|entry| entry.0.as_str())
            .min_by_key(|known| strsim::levenshtein(known, &spelt));
        let (name, flag) = (source.input.input.name(), |setting| source.input.own(setting));
        if path.is_document() {
            return message!(
                "{name}: no document is itself a place; see ",
                flag(Setting::Place),
                "; ",
                top_fields(&known)
            );
        }
        let is_sided = source.input.role != "input" && matches!(path.first_name(), Some("left" | "right"));
        // The path may have been meant for the items of a list.
        let holder = same_end.and_then(|near| near.rsplitn(path.steps.len() + 1, '.').nth(path.steps.len()));
        let list = holder.filter(|holder| !holder.starts_with('$') && known.get(*holder).is_some_and(|it| it.is_list));
        let or_record = list.map(|list| message!("; for a record per item, give ", flag(Setting::Record).with(list)));
        let hint = match same_end.or_else(|| nearest(&spelt, known.keys().map(String::as_str))) {
            _ if is_sided => {
                let example = Message::either(["left", "right"].map(|side| Setting::Keep.of(side)));
                message!("an input's options take plain paths; for one side, name it in the option, as in ", example)
            }
            Some(near) => message!("the nearest that does is {near}", or_record.unwrap_or_default()),
            None if known.is_empty() => message!("see ", flag(Setting::Record)),
            None if is_compared(source, path) => message!("if it is text, write '{last_name}'; ", top_fields(&known)),
            None => top_fields(&known).into(),
        };
        message!("{name}: the path {spelt} never resolved; ", hint)
    };
    unresolved.into_iter().map(|path| (format!("path {} {path}", source.plan.number), describe(path))).collect()
}
