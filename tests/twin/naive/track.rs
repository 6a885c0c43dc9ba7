//! `--track`: for one key at a time, how the set of its matches changes from each document to the next.

use super::Row;
use super::sieve::{Passed, greatest_time_us};
use super::values::{Key, integer_at};
use crate::model::{Case, LEFT, RIGHT, Tracking};

/// In the order in which they come at one document.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Change {
    Exit,
    Enter,
    Dwell,
    Lost,
}

#[derive(Clone, Copy)]
pub struct Event {
    pub key: i64,
    /// How many of the key's documents came before.
    pub step: usize,
    pub change: Change,
    pub since_us: Option<i64>,
}

struct Stay<'a> {
    /// As it last matched.
    fence: Passed<'a>,
    since_us: i64,
    has_dwelt: bool,
}

/// `pairs` are the rows of the same join with no track.
pub fn run(case: &Case, tracking: &Tracking, passed: [&[Passed]; 2], pairs: &[Row]) -> Vec<Row> {
    let fold_case = case.join.as_ref().is_some_and(|join| join.ignore_case);
    let name = |fence: &Passed| Key::whole(fence.fields, "vehicle", fold_case);
    let is_same =
        |a: &Passed, b: &Passed| a.position == b.position || (case.sides[RIGHT].latest_by && name(a).equals(&name(b)));
    let matches_of = |doc: &Passed| {
        let own: Vec<_> = pairs.iter().filter(|pair| pair.docs[LEFT] == Some(doc.position)).collect();
        let is_paired = |fence: &&Passed| own.iter().any(|pair| pair.docs[RIGHT] == Some(fence.position));
        let mut fences: Vec<_> = passed[RIGHT].iter().filter(is_paired).copied().collect();
        fences.sort_by_key(|fence| fence.time_us);
        fences
    };
    let key_of = |doc: &Passed| integer_at(doc.fields, "van");
    let mut keys: Vec<_> = passed[LEFT].iter().filter_map(key_of).collect();
    keys.sort();
    keys.dedup();
    let end_us = greatest_time_us(&case.sides[LEFT]).unwrap_or_default();
    let mut rows = Vec::new();
    for key in keys {
        let mut docs: Vec<_> = passed[LEFT].iter().filter(|doc| key_of(doc) == Some(key)).collect();
        docs.sort_by_key(|doc| doc.time_us);
        let mut stays: Vec<Stay> = Vec::new();
        for (step, doc) in docs.iter().enumerate() {
            let mut write = |change, stay: Option<&Stay>| {
                let event = Some(Event { key, step, change, since_us: stay.map(|stay| stay.since_us) });
                let docs = [Some(doc.position), stay.map(|stay| stay.fence.position)];
                rows.push(Row { docs, time_us: doc.time_us, event });
            };
            let fences = matches_of(doc);
            let is_left = |stay: &mut Stay| !fences.iter().any(|fence| is_same(fence, &stay.fence));
            stays.extract_if(.., is_left).for_each(|stay| write(Change::Exit, Some(&stay)));
            // Of a fence's versions that match at once, the latest stands for it.
            let is_latest = |index: &usize| !fences[index + 1..].iter().any(|later| is_same(later, &fences[*index]));
            for fence in (0..fences.len()).filter(is_latest).map(|index| fences[index]) {
                if let Some(stay) = stays.iter_mut().find(|stay| is_same(&stay.fence, &fence)) {
                    stay.fence = fence;
                } else {
                    stays.push(Stay { fence, since_us: doc.time_us, has_dwelt: false });
                    write(Change::Enter, stays.last());
                }
            }
            for stay in stays.iter_mut().filter(|stay| !stay.has_dwelt) {
                if tracking.dwell_us.is_some_and(|dwell_us| doc.time_us - stay.since_us >= dwell_us) {
                    stay.has_dwelt = true;
                    write(Change::Dwell, Some(stay));
                }
            }
            let is_silent = |lost_us| match docs.get(step + 1) {
                Some(next) => next.time_us > doc.time_us + lost_us,
                None => end_us >= doc.time_us + lost_us,
            };
            if tracking.lost_us.is_some_and(is_silent) {
                if stays.is_empty() {
                    write(Change::Lost, None);
                }
                stays.drain(..).for_each(|stay| write(Change::Lost, Some(&stay)));
            }
        }
    }
    rows
}
