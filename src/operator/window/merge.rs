//! Runs shards side by side, and merges their rows into the order that one shard of all keys would have written.

use crate::document::geometry::Place;
use crate::document::record::{self, Record};
use crate::document::time::Span;
use crate::document::{Kind, Value, pack};
use crate::error::Result;
use crate::operator::morsel::{self, Map};
use crate::operator::rows::{Collector, Order, Pair, Rows};
use crate::state::{Disk, Store, Stored};
use crate::stop::Stop;
use rayon::prelude::*;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

/// Merged rows are rendered in batches of about this size.
const BATCH_BYTES: usize = 2 << 20;

/// One shard's rows. Each is a record with its order for a span and sequence, and the pair in two slots.
pub struct ShardRows<'d> {
    store: Store,
    order: Order,
    /// Where rows go past this shard's share of the memory.
    disk: Disk,
    stop: &'d Stop,
}

impl Rows for ShardRows<'_> {
    fn row(&mut self, pair: Pair) -> Result<()> {
        let (span, sequence) = (Span { start_us: self.order[0], end_us: self.order[1] }, self.order[2] as u64);
        self.store.push_with(|bytes| {
            let at = bytes.len();
            record::start(bytes, Some(span), Place::NOWHERE);
            pair.into_iter()
                .for_each(|side| pack(bytes, b"", Value::new(Kind::Opaque, side.map_or(&[], Record::bytes))));
            record::finish(bytes, at, &[]);
            record::set_timing(bytes, at, span, sequence);
        });
        self.store.spill_if_tight(&self.disk);
        self.check()
    }

    fn check(&self) -> Result<()> {
        self.stop.check_overdue()
    }

    fn set_order(&mut self, order: Order) {
        self.order = order;
    }
}

struct Unpack;

impl Map for Unpack {
    fn rows(&self, record: Record, rows: &mut impl Rows) -> Result<()> {
        rows.row([0, 1].map(|side| Some(record.slot(side).data).filter(|bytes| !bytes.is_empty()).map(Record::whole)))
    }
}

/// Does `work` for each shard, and returns the outcomes in their order.
pub fn in_shards<S: Send, T: Send>(
    shards: Vec<S>,
    work: impl Fn(S, &mut ShardRows) -> Result<T> + Sync,
    (disk, stop): (&Disk, &Stop),
    collector: &mut impl Collector,
) -> Result<Vec<T>> {
    let share = disk.share(shards.len());
    let done = shards.into_par_iter().map(|shard| {
        let mut rows = ShardRows { store: Store::default(), order: Order::default(), disk: share.clone(), stop };
        work(shard, &mut rows).map(|outcome| (outcome, rows.store))
    });
    let (outcomes, stores): (Vec<T>, Vec<Store>) = done.collect::<Result<Vec<_>>>()?.into_iter().unzip();
    let head = |shard: usize, offset: usize| {
        let stored = (offset < stores[shard].end()).then(|| stores[shard].get(offset))?;
        let (span, sequence) = (stored.record().span(), stored.record().sequence());
        Some(Reverse(([span.start_us, span.end_us, sequence as i64], shard, offset)))
    };
    let (mut heads, mut batch): (BinaryHeap<_>, _) =
        ((0..stores.len()).filter_map(|shard| head(shard, 0)).collect(), Vec::new());
    let mut batch_bytes = 0;
    while !heads.is_empty() {
        while batch_bytes < BATCH_BYTES
            && let Some(mut first) = heads.peek_mut()
        {
            let Reverse((_, shard, offset)) = *first;
            let stored = stores[shard].get(offset);
            disk.check()?;
            let length = stored.record().bytes().len();
            batch.push(stored);
            batch_bytes += length;
            match head(shard, offset + length) {
                Some(next) => *first = next,
                None => _ = PeekMut::pop(first),
            }
        }
        morsel::run(&mut Unpack, &Vec::from_iter(batch.iter().map(Stored::record)), collector)?;
        batch.clear();
        batch_bytes = 0;
    }
    Ok(outcomes)
}
