//! Lists the levels of an input's first value that could be its records, and chooses among those where the job's paths
//! resolve equally well.
//!
//! A feed and its entries may share `id`, and so may an order and its lines. The feed is meant to be read as its
//! entries, and a stream of orders as orders.

use super::UNFINISHED;
use crate::document::{Kind, Value, local_name};
use std::collections::{BTreeMap, BTreeSet};

/// Envelopes and their records that a standard names: Atom's and RSS's.
const FEEDS: [(&[u8], &[u8]); 2] = [(b"feed", b"entry"), (b"channel", b"item")];
/// What an envelope calls the part that describes it.
const HEADERS: [&str; 4] = ["head", "header", "meta", "metadata"];
/// More items than this are seldom the parts of one ordinary document.
const MANY: usize = 20;

/// What a job's paths say about where its records are.
pub struct RecordHints<'l> {
    /// Gives a bit for each of the job's deciding paths that resolves in a value.
    pub deciding: &'l dyn Fn(Value) -> u64,
    /// The same for all its paths, which settle a tie.
    pub all: &'l dyn Fn(Value) -> u64,
    /// How many deciding paths there are.
    pub count: u32,
    /// It reads `$parent`, so its records lie in something.
    pub reads_parent: bool,
}

/// All the values at one path.
#[derive(Default)]
pub(super) struct Candidate<'v> {
    /// A bit for each of the job's deciding paths that resolves in any of them; and for each of all its paths.
    deciding: u64,
    all: u64,
    count: usize,
    bytes: usize,
    is_list: bool,
    /// The local names of their fields that hold one value.
    scalars: BTreeSet<&'v [u8]>,
    children: BTreeMap<&'v [u8], Candidate<'v>>,
}

fn is_time_name(name: &[u8]) -> bool {
    let name = String::from_utf8_lossy(name).to_lowercase();
    ["t", "ts", "at", "now"].contains(&&*name)
        || ["time", "date", "stamp", "_at"].iter().any(|part| name.contains(part))
}

impl<'v> Candidate<'v> {
    /// Unless `is_settled`, no path counts as resolving in a value that is cut short.
    pub fn add(&mut self, value: Value<'v>, hints: &RecordHints, is_settled: bool) {
        self.is_list |= value.kind == Kind::Array;
        for item in value.items().filter(|item| item.is_container()) {
            if is_settled || item.get(UNFINISHED) == Value::MISSING {
                self.deciding |= (hints.deciding)(item);
                self.all |= (hints.all)(item);
            }
            (self.count, self.bytes) = (self.count + 1, self.bytes + item.data.len());
            item.each_item(|object| {
                for (name, member) in object.members() {
                    if !member.plain().value().is_container() {
                        self.scalars.insert(local_name(name));
                    }
                    if member.is_container() {
                        self.children.entry(name).or_default().add(member, hints, is_settled);
                    }
                }
            });
        }
    }

    pub fn best_score(&self) -> u32 {
        self.children.values().map(Self::best_score).fold(self.deciding.count_ones(), u32::max)
    }

    /// Whether it or anything below it is a list with this score. `name` is its own.
    pub fn has_list(&self, name: &[u8], score: u32) -> bool {
        (self.is_list && self.deciding.count_ones() == score) || !self.lists(name, score).is_empty()
    }

    /// The outermost lists below it that have this score: the way to each, and whether it is a feed's. `name` is its own.
    fn lists(&self, name: &[u8], score: u32) -> Vec<(Vec<&'v [u8]>, &Self, bool)> {
        let mut lists = Vec::new();
        for (&inner_name, child) in &self.children {
            let is_feed = FEEDS.contains(&(local_name(name), local_name(inner_name)));
            let found = match child.deciding.count_ones() == score && (child.is_list || is_feed) {
                true => vec![(Vec::new(), child, is_feed)],
                false => child.lists(inner_name, score),
            };
            lists.extend(
                found.into_iter().map(|(names, list, is_feed)| ([&[inner_name], &names[..]].concat(), list, is_feed)),
            );
        }
        lists
    }

    /// Whether it looks like one poll of a service: it only adds to `list` the time when that was taken.
    fn is_poll_of(&self, list: &Self) -> bool {
        let shares_time = self.scalars.intersection(&list.scalars).any(|name| is_time_name(name));
        let is_mostly_list = list.count >= MANY * self.count && 10 * list.bytes >= 9 * self.bytes;
        // A poll may have a time and an id as its items do. With more in common, the list is the document's history.
        let shared_parts = self.children.keys().filter(|&name| list.children.contains_key(name));
        let is_like_its_items = self.scalars.intersection(&list.scalars).count() + shared_parts.count() > 2;
        shares_time && !is_like_its_items && (self.scalars.is_subset(&list.scalars) || is_mostly_list)
    }
}

/// Which to take of a level and a list in it, where the job's paths resolve in both.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Preference {
    /// As suits an input that is one value.
    Alone,
    /// As suits a value that others follow.
    AmongOthers,
    Outermost,
    /// The list, unless more of the job's other paths resolve outside it.
    Innermost,
}

#[derive(Clone, Copy)]
pub(super) struct Search {
    /// How many deciding paths resolve in the best candidates.
    pub score: u32,
    pub preference: Preference,
    pub reads_parent: bool,
}

impl Search {
    /// Whether `outer` is only the envelope of `list`.
    fn prefers(self, outer: &Candidate, list: &Candidate, is_feed: bool, is_top: bool) -> bool {
        let (outer_score, list_score) = (outer.all.count_ones(), list.all.count_ones());
        let is_only = self.preference == Preference::Alone && outer.count == 1 && !outer.is_list;
        match self.preference {
            Preference::Outermost => false,
            _ if is_top && self.reads_parent && !outer.is_list => true,
            _ if list_score != outer_score => list_score > outer_score,
            Preference::Innermost => true,
            _ => is_feed || outer.is_poll_of(list) || (is_only && list.count > 1 && 4 * list.bytes >= outer.bytes),
        }
    }

    /// The paths from `candidate`, which is called `name`, to the records.
    pub fn paths(self, candidate: &Candidate, name: &[u8], is_top: bool) -> Vec<Vec<String>> {
        let under = |names: &[&[u8]], paths: &[Vec<String>]| -> Vec<Vec<String>> {
            let names: Vec<String> = names.iter().map(|name| String::from_utf8_lossy(name).into()).collect();
            paths.iter().map(|path| [&names[..], path].concat()).collect()
        };
        if candidate.deciding.count_ones() == self.score {
            let lists = candidate.lists(name, self.score).into_iter();
            let lists = lists.filter(|&(_, list, is_feed)| self.prefers(candidate, list, is_feed, is_top));
            let paths: Vec<_> = lists.flat_map(|(names, ..)| under(&names, &[Vec::new()])).collect();
            return if paths.is_empty() { vec![Vec::new()] } else { paths };
        }
        let children = candidate.children.iter();
        let mut below: Vec<_> = children.map(|(&name, child)| (name, child, self.paths(child, name, false))).collect();
        // Members keyed by an id: those past the sample have names that it has not seen.
        let mut holders = below.iter().filter(|child| !child.2.is_empty());
        if !below.iter().any(|(name, child, paths)| is_header(name, child, paths))
            && let Some((.., first)) = holders.next()
            && let alike @ 1.. = holders.filter(|child| child.2 == *first).count()
            && 10 * (alike + 1) >= 9 * below.len()
        {
            return under(&[b"*"], first);
        }
        if below.iter().any(|(name, child, paths)| !paths.is_empty() && !is_header(name, child, paths)) {
            below.retain(|(name, child, paths)| !is_header(name, child, paths));
        }
        below.iter().flat_map(|(name, _, paths)| under(&[name], paths)).collect()
    }
}

/// Whether the member `name` describes its envelope, and would itself be taken for a record by `paths`.
fn is_header(name: &[u8], member: &Candidate, paths: &[Vec<String>]) -> bool {
    let is_named = HEADERS.iter().any(|header| header.as_bytes().eq_ignore_ascii_case(local_name(name)));
    is_named && !member.is_list && matches!(paths, [path] if path.is_empty())
}
