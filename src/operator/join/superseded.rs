//! An as-of join with no other bound needs, of the right records that every left one will follow, only each key's latest.

use super::conditions::{Conditions, RIGHT};
use crate::document::equality::Case;
use crate::document::record::RETIRED;
use crate::document::{Kind, Value};
use crate::error::Result;
use crate::operator::rows::Rows;
use crate::state::{Keyed, Sorted, Store};

/// How many offsets are listed before they go to a map that can spill.
const LISTED: usize = 1 << 14;

/// Of the records at or before `floor_us`, retires all but each key's latest.
pub(super) fn retire(store: &mut Store, conditions: &Conditions, floor_us: i64, rows: &mut impl Rows) -> Result<()> {
    let (mut latest, mut listed, mut superseded) = (Keyed::default(), Vec::new(), Sorted::<1>::default());
    store.each(|offset, record| {
        if record.span().start_us > floor_us {
            return;
        }
        // As bytes, since equal keys that are spelt differently may match different keys.
        let mut after_keys = record.slots();
        after_keys.by_ref().take(conditions.keys.len()).for_each(drop);
        let keys = Value::new(Kind::Opaque, &record.slots().0[..record.slots().0.len() - after_keys.0.len()]);
        let entry = (record.span().start_us, record.sequence(), offset);
        let number = latest.find(&[keys], Case::Exact, || entry);
        let kept = latest.entry(number).1;
        listed.extend((*kept != entry).then_some([entry.min(*kept).2 as i64]));
        *kept = entry.max(*kept);
        if let Some(disk) = store.disk().filter(|disk| listed.len() >= LISTED || disk.is_tight(latest.memory_bytes())) {
            superseded.extend(std::mem::take(&mut listed));
            superseded.spill(disk);
            latest.spill(disk);
        }
    });
    // In the order of storing, wherever they are listed.
    if superseded.len() > 0 {
        superseded.extend(std::mem::take(&mut listed));
    }
    listed.sort_unstable();
    let spilled = std::iter::from_fn(|| superseded.pop_first_if(|_| true).map(|entry| entry.0));
    for [offset] in spilled.chain(listed) {
        conditions.write_unmatched(RIGHT, store.get(offset as usize).record(), rows)?;
        store.mark(offset as usize, RETIRED);
    }
    Ok(())
}
