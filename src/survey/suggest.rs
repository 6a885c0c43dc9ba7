//! Puts keys, subtrees, places and times in one ranking, each with the command that joins by it.

use super::command::{Flag, Invocation, sided};
use super::nearness::{self, Condition};
use super::{Survey, keys, percent, subtrees};
use crate::document::equality::Case;
use indicatif::HumanCount;

const MAX_SUGGESTIONS: usize = 5;
/// A lower score is most likely chance.
const LEAST_SCORE: f64 = 0.12;

#[derive(Clone)]
pub struct Suggestion {
    /// `key`, `pattern`, `place` or `time`.
    pub(super) by: &'static str,
    /// What is compared, on the left and on the right.
    pub(super) paths: [String; 2],
    /// From 0 to 1. It ranks, and is no probability.
    pub(super) score: f64,
    pub(super) reason: String,
    /// The options that name places and times, and the conditions.
    named: Vec<Flag>,
    conditions: Vec<Flag>,
    pub(super) command: String,
}

impl Suggestion {
    fn new(by: &'static str, paths: [String; 2], score: f64, reason: String, condition: Flag) -> Self {
        Self { by, paths, score, reason, named: Vec::new(), conditions: vec![condition], command: String::new() }
    }

    fn of(by: &'static str, paths: [String; 2], condition: &Condition) -> Self {
        let Condition { paths: named, flag, reason, score, .. } = condition.clone();
        Self { named, ..Self::new(by, paths, score, reason, flag) }
    }

    fn and(mut self, condition: &Condition) -> Self {
        self.named.extend(condition.paths.iter().cloned());
        self.conditions.push(condition.flag.clone());
        self.reason = format!("{}; {}", self.reason, condition.reason);
        self
    }

    pub(super) fn conditions(&self) -> String {
        super::command::spell(&self.conditions)
    }
}

/// The value of `--on` or `--match`, which starts with the path of `first_side`.
fn pairing(paths: &[String; 2], first_side: usize) -> String {
    const SIDES: [&str; 2] = ["left", "right"];
    // A field may itself be called `left`.
    let is_a_side = |path: &String| {
        SIDES.iter().any(|side| path.split('.').next().is_some_and(|first| first.eq_ignore_ascii_case(side)))
    };
    let qualified = |side: usize| format!("{}.{}", SIDES[side], paths[side]).trim_end_matches('.').to_string();
    match paths {
        _ if first_side == 1 || paths.iter().any(is_a_side) => {
            format!("{}={}", qualified(first_side), qualified(1 - first_side))
        }
        [left, right] if left == right => left.clone(),
        [left, right] => format!("{left}={right}"),
    }
}

fn by_values(surveys: [&Survey; 2], case: Case) -> Vec<Suggestion> {
    let spelt = |ids: [usize; 2]| [0, 1].map(|side| surveys[side].profile.spelt(ids[side]));
    let subtrees = subtrees::rank(surveys, case).into_iter().map(|pair| {
        let (paths, leaves) = (spelt(pair.ids), &pair.shared_leaves);
        let more = if leaves.len() > 4 { format!(" and {} more", leaves.len() - 4) } else { String::new() };
        let named = leaves[..leaves.len().min(4)].join(", ");
        let reason = format!("both have {named}{more}; {} of the pairs tried match", percent(pair.accepted_share));
        let condition = ("--match".into(), Some(pairing(&paths, pair.pattern_side)));
        Suggestion::new("pattern", paths, pair.score, reason, condition)
    });
    let keys = keys::rank(surveys).into_iter().take(MAX_SUGGESTIONS).map(|pair| {
        let [left, right] =
            [0, 1].map(|side| HumanCount(surveys[side].profile.fields[pair.ids[side]].distinct_values()));
        let reason = format!("{} values shared, of {left} and {right}", HumanCount(pair.shared_values));
        let paths = spelt(pair.ids);
        let condition = ("--on".into(), Some(pairing(&paths, 0)));
        Suggestion::new("key", paths, pair.score, reason, condition)
    });
    subtrees.chain(keys).collect()
}

/// The best first.
pub fn suggest(surveys: [&Survey; 2], case: Case, invocation: &Invocation) -> Vec<Suggestion> {
    let (place, time) = (nearness::by_place(surveys), nearness::by_time(surveys));
    let mut all = by_values(surveys, case);
    if let Some(place) = &place {
        let alone = Suggestion::of("place", surveys.map(|survey| survey.place_spelt().unwrap_or_default()), place);
        // A guessed window does not go ahead of a condition that needs no guess.
        let weight = |time: &Condition| if time.is_guess && !place.is_guess { 0.9 } else { 1.1 };
        all.extend(time.iter().map(|time| Suggestion { score: alone.score * weight(time), ..alone.clone().and(time) }));
        all.push(alone);
    } else if let Some(time) = &time {
        all.push(Suggestion::of("time", surveys.map(|survey| survey.time_spelt().unwrap_or_default()), time));
    }
    all.retain(|suggestion| suggestion.score >= LEAST_SCORE);
    all.sort_by(|a, b| b.score.total_cmp(&a.score));
    // A pattern usually comes with bounds on place and time, and a key with one on time.
    if let Some(best) = all.first().filter(|best| best.named.is_empty()) {
        let bounds = place.iter().filter(|_| best.by == "pattern").chain(&time);
        let narrowed = bounds.fold(Suggestion { reason: "as the first".into(), ..best.clone() }, Suggestion::and);
        if !narrowed.named.is_empty() {
            all.insert(1, narrowed);
        }
    }
    all.truncate(MAX_SUGGESTIONS);
    let found = [0, 1].map(|side| surveys[side].record().filter(|_| !invocation.names_record[side]).map(String::from));
    let records = sided("record", found);
    for suggestion in &mut all {
        suggestion.command = invocation.join(&[&records[..], &suggestion.named, &suggestion.conditions].concat());
    }
    all
}
