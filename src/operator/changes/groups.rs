//! `GROUP BY … EMIT CHANGES` over changes: a row can leave its group again, in any order.

use super::sorted_list::SortedList;
use super::{Outcome, Serials};
use crate::document::record::{Record, WITHDRAWAL};
use crate::document::{Datum, Members, Value, pack};
use crate::error::Result;
use crate::expr::Function;
use crate::operator::window::{Accumulator, Aggregate, Grouping, Results, Window};
use crate::state::snapshot::{Reader, Writer};
use crate::state::{Collection, Disk, Keyed, Sorted, Spillable};
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;

#[derive(Debug, Serialize, Deserialize)]
struct Group {
    rows: u64,
    /// For each aggregate. One that cannot take a row out again has its arguments in `members` instead, the best first.
    accumulators: Vec<Accumulator>,
    members: Vec<SortedList>,
    /// The results that were last written.
    #[serde(with = "serde_bytes")]
    shown: Vec<u8>,
    /// Its window's start and end.
    window_us: [i64; 2],
    is_changed: bool,
}

impl Spillable for Group {
    fn heap_bytes(&self) -> usize {
        self.accumulators.heap_bytes()
            + self.members.iter().map(SortedList::heap_bytes).sum::<usize>()
            + self.shown.len()
    }

    fn collections(&self) -> impl Iterator<Item = &dyn Collection> {
        self.accumulators.collections()
    }

    fn collections_mut(&mut self) -> impl Iterator<Item = &mut dyn Collection> {
        self.accumulators.collections_mut()
    }
}

#[derive(Debug)]
pub(super) struct Groups<'p> {
    grouping: &'p Grouping,
    /// By the window's start and the keys.
    groups: Keyed<Group>,
    held_bytes: usize,
    serials: Serials,
    /// Where there are windows, each row by its time and serial, so that it can be forgotten.
    windowed: Sorted<2, Vec<u8>>,
    next_serial: i64,
    /// The packed keys of the groups that the present change has touched.
    changed: Vec<Vec<u8>>,
    /// The latest time of a row, or of the watermark.
    time_us: i64,
    results: Results,
}

fn unpacked(packed: &[u8]) -> Vec<Value<'_>> {
    Members(packed).map(|member| member.1).collect()
}

fn packed<'v>(values: impl IntoIterator<Item = Value<'v>>) -> Vec<u8> {
    let mut bytes = Vec::new();
    values.into_iter().for_each(|value| pack(&mut bytes, b"", value));
    bytes
}

impl Group {
    fn new(grouping: &Grouping, window_us: [i64; 2]) -> Self {
        let (accumulators, members) =
            grouping.aggregates.iter().map(|call| (call.start(), SortedList::default())).unzip();
        Self { rows: 0, accumulators, members, shown: Vec::new(), window_us, is_changed: false }
    }

    fn count(&mut self, grouping: &Grouping, serial: i64, values: &[Value], is_withdrawn: bool) {
        self.rows = if is_withdrawn { self.rows.saturating_sub(1) } else { self.rows + 1 };
        for ((call, accumulator), members) in
            grouping.aggregates.iter().zip(&mut self.accumulators).zip(&mut self.members)
        {
            if !accumulator.keeps_values() {
                match is_withdrawn {
                    true => call.remove(accumulator, serial as u64, call.trace(values).value()),
                    false => _ = call.add(accumulator, serial as u64, values, true),
                }
            } else if let Some(standing) = call.standing(values) {
                let member =
                    packed([standing.value()].into_iter().chain(call.arguments.iter().map(|&slot| values[slot])));
                let order = |a: &[u8], b: &[u8]| -> Ordering { call.order(Value::unpack(a), Value::unpack(b)) };
                if is_withdrawn {
                    members.remove((serial, &member), order)
                } else {
                    members.insert((serial, &member), order)
                }
            }
        }
    }

    fn add_results(&self, grouping: &Grouping, results: &mut Results) {
        for ((call, accumulator), members) in grouping.aggregates.iter().zip(&self.accumulators).zip(&self.members) {
            if !accumulator.keeps_values() {
                results.add(call.result(accumulator).value());
                continue;
            }
            // A member's arguments follow its standing.
            let own = Aggregate { arguments: (1..=call.arguments.len()).collect(), ..call.clone() };
            let mut made = own.start();
            let add = |(serial, member): (i64, &[u8])| _ = own.add(&mut made, serial as u64, &unpacked(member), false);
            match call.function {
                Function::ArrayAgg | Function::StringAgg | Function::Product => members.iter().for_each(add),
                Function::Last => members.iter().rev().take(1).for_each(add),
                _ => members.iter().take(1).for_each(add),
            }
            results.add(own.result(&made).value());
        }
    }
}

impl<'p> Groups<'p> {
    pub fn new(grouping: &'p Grouping) -> Self {
        let (groups, held_bytes, serials, windowed, next_serial, changed, results) = Default::default();
        Self { grouping, groups, held_bytes, serials, windowed, next_serial, changed, time_us: i64::MIN, results }
    }

    pub fn memory_bytes(&self) -> usize {
        self.groups.memory_bytes() + self.held_bytes + self.serials.0.memory_bytes() + self.windowed.memory_bytes()
    }

    pub fn spill(&mut self, disk: &Disk) {
        self.groups.spill(disk);
        self.serials.0.spill(disk);
        self.windowed.spill(disk);
        self.held_bytes = 0;
    }

    pub fn snapshot(&self, out: &mut Writer) -> Result<()> {
        out.value(&[self.next_serial, self.time_us])?;
        self.groups.snapshot(out)?;
        self.serials.0.snapshot(out)?;
        self.windowed.snapshot(out)
    }

    pub fn restore(&mut self, input: &mut Reader) -> Result<()> {
        [self.next_serial, self.time_us] = input.value()?;
        (self.groups, self.held_bytes) = Keyed::restore(input)?;
        self.serials.0 = Sorted::restore(input, |_, ()| Ok(Some(())))?;
        Sorted::restore(input, |_, row| Ok(Some(row))).map(|windowed| self.windowed = windowed)
    }

    pub fn take(&mut self, record: Record) {
        let (grouping, is_withdrawn, time_us) = (self.grouping, record.change() != 0, record.span().start_us);
        let Some(serial) = (if is_withdrawn { self.serials.withdraw(record) } else { Some(self.next_serial) }) else {
            return;
        };
        if is_withdrawn {
            self.windowed.remove([time_us, serial]);
        } else {
            self.serials.add(record, serial);
            (self.next_serial, self.time_us) = (serial + 1, self.time_us.max(time_us));
            if grouping.window != Window::None {
                self.windowed.insert([time_us, serial], record.bytes().into());
            }
        }
        let values = unpacked(record.slots().0);
        for window_us in grouping.window.around(time_us) {
            let start = Datum::int(window_us[0]);
            let keys =
                Vec::from_iter([start.value()].into_iter().chain(grouping.keys.iter().map(|&slot| values[slot])));
            let number = self.groups.find(&keys, grouping.case, || Group::new(grouping, window_us));
            let group = self.groups.entry(number).1;
            let before_bytes = if group.rows == 0 { 0 } else { group.heap_bytes() };
            group.count(grouping, serial, &values, is_withdrawn);
            let after_bytes = if group.rows == 0 { 0 } else { group.heap_bytes() };
            self.held_bytes = (self.held_bytes + after_bytes).saturating_sub(before_bytes);
            if !std::mem::replace(&mut group.is_changed, true) {
                self.changed.push(packed(keys));
            }
        }
    }

    /// Replaces the row of each group whose results the change has changed.
    pub fn revise(&mut self, outcome: &mut Outcome) {
        let Self { grouping, groups, results, .. } = self;
        for keys in self.changed.drain(..) {
            let number = groups.find(&unpacked(&keys), grouping.case, || Group::new(grouping, [0; 2]));
            let (keys, group) = groups.entry(number);
            group.is_changed = false;
            results.start(Some(if grouping.window == Window::None { self.time_us } else { group.window_us[1] - 1 }));
            group.window_us.iter().for_each(|&edge_us| results.add(Datum::time(edge_us).value()));
            keys.skip(1).for_each(|key| results.add(key.1));
            group.add_results(grouping, results);
            // With no GROUP BY there is one group, even of no rows.
            let is_alive = group.rows > 0 || (grouping.keys.is_empty() && grouping.window == Window::None);
            let new = Some(results.finish()).filter(|_| is_alive);
            let old = (!group.shown.is_empty()).then(|| Record::whole(&group.shown));
            if old.map(Record::content) != new.map(Record::content) {
                old.inspect(|&old| outcome.add(WITHDRAWAL, [None, Some(old)]));
                new.inspect(|&new| outcome.add(0, [None, Some(new)]));
                new.map_or(&[][..], Record::bytes).clone_into(&mut group.shown);
            }
        }
    }

    /// The rows of a window's time have all come, and none is withdrawn, once the watermark has passed it.
    pub fn advance(&mut self, watermark_us: i64) {
        while let Some((_, row)) = self.windowed.pop_first_if(|[time_us, _]| time_us < watermark_us) {
            self.serials.withdraw(Record::whole(&row));
        }
        let has_windows = self.grouping.window != Window::None;
        self.time_us = self.time_us.max(watermark_us.min(crate::document::time::FOREVER_US));
        self.groups.sweep(|group| !group.shown.is_empty() && (!has_windows || group.window_us[1] > watermark_us));
    }
}
