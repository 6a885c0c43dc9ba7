//! How a job is divided between shards and processes: who reads each input, and which shard each record goes to.

use super::recorder::hash_key;
use super::{Dissector, Node, Plan, Port};
use crate::connect::Location;
use crate::connect::broker::Protocol;
use crate::document::Value;
use crate::document::equality::{Case, mix};
use crate::document::hasher::Hasher;
use crate::document::record::Record;
use crate::error::{Error, Result, bail};
use crate::expr::{Fact, Root};
use crate::message::{Setting, message};
use crate::operator::Operator;
use crate::operator::join::{Conditions, JoinType, LEFT, Near, RIGHT};
use crate::operator::window::Ordering;
use crate::render::Encoding;
use crate::spec::{Feed, Spec};
use crate::state::{Grid, mix_column};

/// A cell's width in radii. A wider one has fewer records near its border, and spreads a crowd less evenly.
const CELL_RADII: f64 = 16.0;

const TAKES_CHANGES: &str = "it takes each change whole, and in order";

/// Who reads an input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Readers {
    /// Each takes every so many blocks of a plain file, and every so many of the other files whole.
    Blocks,
    Partitions,
    /// Rank 0 alone, and why.
    First(&'static str),
    /// A table, which each has whole.
    All,
}

/// Where a node's records go.
#[derive(Debug)]
pub enum Route {
    /// It keeps nothing between records, so it runs wherever they are.
    Here,
    /// It has one shard, and why.
    One(&'static str),
    /// By a join's keys, which are compared so.
    Keys(Vec<Case>),
    /// By the values in these slots. If a later step needs its rows in order, it is pinned: rank 0 has all its shards.
    Slots { slots: Vec<usize>, case: Case, is_pinned: bool },
    /// By cell. A record of the `copied` side also goes to every cell within its reach.
    Cells { grid: Grid, copied: usize },
    /// This side goes to every shard, and the other to any.
    Copy(usize),
}

/// Which hash of its keys picks a group's or a duplicate's shard. A job keeps the way that it began with, since its
/// state is in those shards.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Placing {
    /// That of state format 1.
    BySpelling,
    ByMeaning,
}

/// Stored state rests on this, and on the hashes that it is given.
pub fn shard_of(hash: u64, shards: usize) -> usize {
    // Mixed again, or a shard's hash index would have only a part of its buckets in use.
    ((u128::from(mix(hash, 0x5851_f42d_4c95_7f2d)) * shards as u128) >> 64) as usize
}

impl Placing {
    /// The shard of the keys in these slots of a record.
    #[inline(always)]
    pub fn shard(self, record: Record, (slots, case): (&[usize], Case), shards: usize) -> usize {
        shard_of(slots.iter().fold(0, |hash, &slot| mix(hash, self.hash(record.slot(slot), case))), shards)
    }

    /// Shows each record with its [shard](Self::shard).
    #[inline(always)]
    pub fn deal<'r>(
        self,
        records: &[Record<'r>],
        (slots, case): (&[usize], Case),
        shards: usize,
        mut visit: impl FnMut(usize, Record<'r>),
    ) {
        const BATCH: usize = 128;
        for batch in records.chunks(BATCH) {
            // Their cache misses overlap, if nothing else waits for them.
            let starts =
                batch.iter().map(|record| record.bytes()).map(|bytes| bytes[0] ^ bytes[64.min(bytes.len() - 1)]);
            std::hint::black_box(starts.fold(0, |sum, byte| sum ^ byte));
            let mut hashes = [0; BATCH];
            for &slot in slots {
                mix_column(&mut hashes, batch.iter().map(|record| record.slot(slot)), |key| self.hash(key, case));
            }
            batch.iter().zip(hashes).for_each(|(&record, hash)| visit(shard_of(hash, shards), record));
        }
    }

    #[inline(always)]
    fn hash(self, key: Value, case: Case) -> u64 {
        match self {
            Self::ByMeaning => Hasher::UNKEYED.value(key, case),
            Self::BySpelling => Hasher::UNKEYED.spelling(key, case),
        }
    }
}

impl Route {
    /// Fills `homes` with the shards that must see a record, in order. With none, any one will do.
    #[inline]
    pub fn homes(&self, side: usize, record: Record, shards: usize, placing: Placing, homes: &mut Vec<u64>) {
        // Which process writes a row must not depend on the job's key. Keys made to share a shard only cost its threads.
        let hasher = &Hasher::UNKEYED;
        homes.clear();
        match self {
            Self::Here | Self::One(_) => return,
            Self::Keys(cases) => {
                homes.push(0);
                // A record with too many combinations has been rejected.
                let _ = record.slots().zip(cases).try_for_each(|(key, &case)| hash_key(hasher, key.1, case, homes));
            }
            Self::Slots { slots, case, .. } => return homes.push(placing.shard(record, (slots, *case), shards) as u64),
            Self::Cells { grid, copied } => match record.point() {
                Some(point) if side == *copied => grid.cells_near(point, homes),
                Some(point) => homes.push(grid.cell(point)),
                None => return homes.extend(0..shards as u64),
            },
            Self::Copy(copied) => return homes.extend((0..shards as u64).filter(|_| side == *copied)),
        }
        // The cells of a row are numbered in order, so dealing them round shares a small town more evenly than chance.
        let deal = |name: u64| match self {
            Self::Cells { .. } => name % shards as u64,
            _ => shard_of(name, shards) as u64,
        };
        homes.iter_mut().for_each(|home| *home = deal(*home));
        if homes.len() > 1 {
            homes.sort_unstable();
            homes.dedup();
        }
    }
}

#[derive(Debug)]
pub struct Division {
    /// In the order of the job's inputs.
    pub readers: Vec<Readers>,
    /// In the order of the plan's nodes.
    pub routes: Vec<Route>,
}

fn readers(job: &Spec, plan: &Plan, input: usize, locations: &[Location]) -> Result<Readers> {
    if job.cluster.is_none() {
        return Ok(if job.inputs[input].is_table { Readers::All } else { Readers::First("there is no other process") });
    }
    if let Some(pipe) = locations.iter().find(|location| location.is_pipe() || matches!(location, Location::Stdin)) {
        bail!(Input: pipe.name(), " can be read by one process only, so a cluster cannot divide it; give files that all can see, or Kafka"
        );
    }
    let is_all = |test: fn(&Location) -> bool| locations.iter().all(test);
    Ok(match () {
        () if job.inputs[input].is_table => Readers::All,
        () if plan.sources[input].rules.prefer_last => Readers::First("it prefers the last duplicate"),
        () if is_all(|location| matches!(location, Location::Path(_))) => Readers::Blocks,
        () if is_all(|location| location.broker().is_some_and(|address| address.protocol == Protocol::Kafka)) => {
            Readers::Partitions
        }
        () => Readers::First("it has no blocks or partitions to share"),
    })
}

/// Whether a record's row depends on what all its shards have found.
fn needs_verdict(conditions: &Conditions, side: usize) -> bool {
    let is_picky = conditions.choice.is_some() || conditions.join_type == JoinType::Semi;
    conditions.join_type.writes_unmatched(side) || (side == LEFT && is_picky)
}

/// `sizes` are those of its two sides, if both are files.
fn join_route(node: &Node, conditions: &Conditions, sizes: Option<[u64; 2]>) -> Route {
    let (succeeds, keeps_right) =
        (conditions.latest_by.map(|slot| slot.is_some()), conditions.join_type.writes_unmatched(RIGHT));
    let own_radius_side = if let Some(Near::Own { side, .. }) = conditions.near { Some(side) } else { None };
    let smaller = sizes.map(|sizes| if sizes[LEFT] < sizes[RIGHT] { LEFT } else { RIGHT });
    let copied = |file: Option<usize>| {
        conditions.choice.map(|_| RIGHT).or(file).or(conditions.pattern_side).or(own_radius_side).unwrap_or(RIGHT)
    };
    match conditions.near {
        _ if node.once.is_some() => Route::One("which row is written once depends on the order of all"),
        _ if conditions.tracking.is_some() => Route::One("all tracks go by one time"),
        _ if succeeds[LEFT] && (succeeds[RIGHT] || node.table.is_some()) => Route::One("each side must be seen whole"),
        _ if keeps_right && (node.table.is_some() || conditions.choice.is_some()) => {
            Route::One("a right document is unmatched only if no process has matched it")
        }
        _ if node.table.is_some() => Route::Here,
        _ if succeeds[LEFT] || succeeds[RIGHT] => Route::Copy(if succeeds[LEFT] { LEFT } else { RIGHT }),
        _ if !conditions.keys.is_empty() => Route::Keys(conditions.keys.clone()),
        Some(Near::Fixed(radius)) if !conditions.inside => Route::Cells {
            grid: Grid::new(node.cell_radius_m.unwrap_or(radius.metres), CELL_RADII, conditions.space),
            // The larger file is never stored, so its copies add nothing to the state.
            copied: copied(smaller.map(|side| 1 - side)),
        },
        _ => Route::Copy(copied(smaller)),
    }
}

/// Whether the order in which records come can change a node's rows.
fn heeds_order(node: &Node) -> bool {
    match &node.operator {
        Operator::Pass | Operator::Unnest => false,
        Operator::Limit(_) | Operator::Current(_) | Operator::Order(_) => true,
        Operator::Join(conditions) => {
            conditions.left_waits() || conditions.takes_changes || conditions.latest_by != [None; 2]
        }
        Operator::Group(grouping) => {
            grouping.emits_changes || grouping.aggregates.iter().any(|call| call.function.depends_on_order())
        }
    }
}

/// The slots that every `OVER` of a node is partitioned by. A sort by time is a rank partitioned by the time.
fn common_partition(ordering: &Ordering, dissector: Option<&Dissector>) -> Vec<usize> {
    let is_common = |slot: &usize| ordering.analytics.iter().all(|analytic| analytic.partition.contains(slot));
    let is_time = |slot: usize| {
        let path = dissector.and_then(|dissector| dissector.value_at(slot)?.as_path());
        path.is_some_and(|path| path.root == Root::Fact(Fact::Time))
    };
    let first = ordering.analytics.iter().take(1).flat_map(|analytic| analytic.partition.iter().copied());
    first.filter(|&slot| !is_time(slot)).filter(is_common).collect()
}

fn check_divisible(job: &Spec, plan: &Plan) -> Result<()> {
    if job.outputs().any(|output| output.stored.is_some()) {
        let why = message!(
            "a ",
            Setting::Warehouse,
            ", in SQLite or PostgreSQL, has one writer, so a cluster cannot divide it; ",
            "have the cluster write to Kafka or files, and load those"
        );
        return Err(Error::conflict(Setting::Warehouse, Setting::Cluster, why));
    }
    if plan.nodes.iter().flat_map(|node| &node.row).any(|row| matches!(row.encoding, Encoding::CsvLeaves(_))) {
        let why = "CSV takes its columns from the rows, so each of a cluster's processes would have other columns";
        return Err(Error::missing(Setting::Select, message!("{why}; name them with ", Setting::Select)));
    }
    Ok(())
}

impl Division {
    /// Also has records carry their sequence where shards may need that to tell them apart. A lone process runs the
    /// shards of a cluster whose state it resumes.
    pub fn new(job: &Spec, plan: &mut Plan, locations: &[Vec<Location>]) -> Result<Self> {
        job.cluster.iter().try_for_each(|_| check_divisible(job, plan))?;
        let readers = locations.iter().enumerate().map(|(input, locations)| readers(job, plan, input, locations));
        let readers = readers.collect::<Result<Vec<_>>>()?;
        let size = |feed: &Feed| match feed {
            Feed::Input(input) => locations[*input].iter().map(Location::size_bytes).sum(),
            Feed::Step(_) => None,
        };
        let (mut routes, mut is_order_heeded) = (Vec::new(), vec![false; plan.nodes.len()]);
        for (number, node) in plan.nodes.iter().enumerate().rev() {
            is_order_heeded[number] = node.consumers.iter().map(|consumer| consumer.port.node).any(|later| {
                let passes_it_on = !matches!(plan.nodes[later].operator, Operator::Group(_));
                heeds_order(&plan.nodes[later]) || (passes_it_on && is_order_heeded[later])
            });
            let by = |slots: Vec<usize>, case: Case, otherwise| match () {
                () if slots.is_empty() => Route::One(otherwise),
                () => Route::Slots { slots, case, is_pinned: is_order_heeded[number] },
            };
            routes.push(match &node.operator {
                Operator::Current(_) => Route::One(TAKES_CHANGES),
                operator if operator.revises() => Route::One(TAKES_CHANGES),
                Operator::Pass | Operator::Unnest => Route::Here,
                Operator::Limit(_) => Route::One("it counts all rows"),
                Operator::Group(grouping) => by(grouping.keys.clone(), grouping.case, "it has no GROUP BY"),
                Operator::Order(ordering) => by(
                    common_partition(ordering, plan.dissector(Port { node: number, side: LEFT })),
                    ordering.case,
                    "it puts all rows in one order",
                ),
                Operator::Join(conditions) => {
                    join_route(node, conditions, size(&node.feeds[LEFT]).zip(size(&node.feeds[RIGHT])).map(Into::into))
                }
            });
        }
        routes.reverse();
        let division = Self { readers, routes };
        for node in (0..plan.nodes.len()).filter(|_| job.cluster.is_some() || job.state.is_some()) {
            for side in [LEFT, RIGHT].into_iter().filter(|_| division.has_votes(&*plan, node)).collect::<Vec<_>>() {
                plan.dissector_mut(Port { node, side }).into_iter().for_each(|dissector| dissector.is_timed = true);
            }
        }
        Ok(division)
    }

    /// Whether a join's shards vote on the rows of records that went to several.
    pub fn has_votes(&self, plan: &Plan, node: usize) -> bool {
        plan.nodes[node].conditions().is_some_and(|conditions| match self.routes[node] {
            Route::Keys(_) | Route::Cells { .. } => needs_verdict(conditions, LEFT) || needs_verdict(conditions, RIGHT),
            Route::Copy(side) => needs_verdict(conditions, side),
            _ => false,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::record;
    use crate::operator::samples;

    #[test]
    fn records_are_dealt_to_the_shards_that_each_has_alone() {
        let (mut random, keys) = (fastrand::Rng::with_seed(4), ["a", "A", "7", "", "2026-05-16"]);
        let bytes = samples::records((0..300).map(|_| (keys[random.usize(..keys.len())], 0)));
        let records = record::list(&bytes);
        for (placing, case) in [(Placing::ByMeaning, Case::Exact), (Placing::BySpelling, Case::Fold)] {
            let (keys, mut dealt) = ((&[0, 1, 0][..], case), Vec::new());
            placing.deal(&records, keys, 24, |shard, _| dealt.push(shard));
            assert_eq!(dealt, Vec::from_iter(records.iter().map(|&record| placing.shard(record, keys, 24))));
        }
    }
}
