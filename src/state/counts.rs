//! How often each value has come. Whole numbers have a compact table, which becomes a [`Keyed`] at the first other
//! value, at the first that leaves, and on disk. It is stored as a [`Keyed`] too.

use super::keyed::{Loose, hash_of, snapshot_loose};
use super::snapshot::{Reader, Writer};
use super::{Collection, Disk, Keyed};
use crate::document::equality::{Case, hash_int, mix};
use crate::document::number::bare_int;
use crate::document::{Datum, Value, pack};
use crate::error::Result;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// More whole numbers than this are a large collection. So many are still a small [`Keyed`].
const FEW: usize = 160;
/// A table goes to disk in batches of so many, since each takes more room on its way.
const SPILL_BATCH: usize = 4096;

/// A hash table with linear probing, so that a lookup is one cache miss.
#[derive(Debug, Default)]
pub struct Ints {
    /// Each has a number and how often it has come, which is zero in a free slot. There are none, or a power of two.
    slots: Box<[[i64; 2]]>,
    len: usize,
    /// From the job's key, so that input cannot be made to collide.
    seed: u64,
}

impl Ints {
    #[inline(always)]
    fn home(&self, int: i64) -> usize {
        mix(mix(int as u64 ^ self.seed, self.seed), 0) as usize & self.slots.len().wrapping_sub(1)
    }

    /// Returns how often it had come before.
    #[inline(always)]
    fn add(&mut self, int: i64, times: i64) -> i64 {
        if 4 * self.len >= 3 * self.slots.len() {
            self.grow();
        }
        self.add_with_room(int, times)
    }

    #[inline(always)]
    fn add_with_room(&mut self, int: i64, times: i64) -> i64 {
        let mut at = self.home(int);
        while (self.slots[at][1] != 0) & (self.slots[at][0] != int) {
            at = (at + 1) & (self.slots.len() - 1);
        }
        let before = self.slots[at][1];
        self.slots[at] = [int, before + times];
        self.len += usize::from(before == 0);
        before
    }

    #[cold]
    fn grow(&mut self) {
        let room = if self.slots.len() < 64 { (4 * self.slots.len()).max(4) } else { 2 * self.slots.len() };
        let old = std::mem::replace(self, Self { slots: vec![[0; 2]; room].into(), len: 0, seed: hash_int(0) });
        old.slots.iter().filter(|slot| slot[1] != 0).for_each(|&[int, times]| _ = self.add_with_room(int, times));
    }

    /// In the order of their slots, they would crowd the start of another table.
    fn sorted(&self) -> impl Iterator<Item = (Datum<'static>, i64)> + use<> {
        let mut taken = Vec::from_iter(self.slots.iter().copied().filter(|slot| slot[1] != 0));
        taken.sort_unstable();
        taken.into_iter().map(|[int, times]| (Datum::int(int), times))
    }

    fn loose(&self) -> impl Iterator<Item = Loose<i64>> {
        self.sorted().map(|(int, times)| {
            let mut keys = Vec::new();
            pack(&mut keys, b"", int.value());
            (hash_of(&[int.value()], Case::Exact), keys.into(), times)
        })
    }

    fn to_keyed(&self, disk: Option<&Disk>) -> Box<Keyed<i64>> {
        let mut keyed = Box::<Keyed<i64>>::default();
        for (int, times) in self.sorted() {
            keyed.find(&[int.value()], Case::Exact, || times);
            disk.filter(|_| keyed.len() == SPILL_BATCH).inspect(|disk| keyed.spill(disk));
        }
        keyed
    }
}

#[derive(Debug)]
pub enum Counts {
    Ints(Ints),
    Any(Box<Keyed<i64>>),
}

impl Default for Counts {
    fn default() -> Self {
        Self::Ints(Ints::default())
    }
}

impl Counts {
    #[inline(always)]
    pub fn memory_bytes(&self) -> usize {
        match self {
            Self::Ints(ints) => size_of_val(&ints.slots[..]),
            Self::Any(keyed) => size_of::<Keyed<i64>>() + keyed.memory_bytes(),
        }
    }

    /// Where [`Self::add`] will look first, for loading it ahead.
    #[inline(always)]
    pub fn home(&self, value: Value) -> Option<&i64> {
        let Self::Ints(ints) = self else { return None };
        ints.slots.get(ints.home(bare_int(value)?)).map(|slot| &slot[0])
    }

    /// Counts a value so many more `times`, or fewer. Returns how often it had come before.
    #[inline(always)]
    pub fn add(&mut self, value: Value, times: i64) -> i64 {
        match (&mut *self, bare_int(value)) {
            (Self::Ints(ints), Some(int)) if times > 0 => ints.add(int, times),
            _ => self.add_any(value, times),
        }
    }

    #[inline(never)]
    fn add_any(&mut self, value: Value, times: i64) -> i64 {
        let keyed = self.keyed(None);
        let number = keyed.find(&[value], Case::Exact, || 0);
        let count = keyed.entry(number).1;
        std::mem::replace(count, *count + times)
    }

    fn keyed(&mut self, disk: Option<&Disk>) -> &mut Keyed<i64> {
        match self {
            Self::Any(keyed) => keyed,
            Self::Ints(ints) => {
                *self = Self::Any(ints.to_keyed(disk));
                self.keyed(disk)
            }
        }
    }

    pub fn each(&self, mut visit: impl FnMut(Value, i64)) {
        match self {
            Self::Ints(ints) => ints.sorted().for_each(|(int, times)| visit(int.value(), times)),
            Self::Any(keyed) => keyed.each(|_, mut keys, times| visit(keys.next_value(), *times)),
        }
    }

    /// Now and then, forgets the values that have all left.
    pub fn sweep(&mut self) {
        if let Self::Any(keyed) = self {
            keyed.sweep(|times| *times > 0);
        }
    }
}

impl Collection for Counts {
    fn is_large(&self) -> bool {
        match self {
            Self::Ints(ints) => ints.len > FEW,
            Self::Any(keyed) => keyed.is_large(),
        }
    }

    fn awaits_content(&self) -> bool {
        matches!(self, Self::Any(keyed) if keyed.awaits_content())
    }

    fn spill_content(&mut self, disk: &Disk) {
        self.keyed(Some(disk)).spill(disk);
    }

    fn snapshot_content(&self, out: &mut Writer) -> Result<()> {
        match self {
            Self::Ints(ints) => snapshot_loose(ints.loose(), out),
            Self::Any(keyed) => keyed.snapshot(out),
        }
    }

    fn restore_content(&mut self, input: &mut Reader) -> Result<()> {
        self.keyed(None).restore_content(input)
    }
}

impl Serialize for Counts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Ints(ints) => (!self.is_large()).then(|| Vec::from_iter(ints.loose())).serialize(serializer),
            Self::Any(keyed) => keyed.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Counts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::deserialize(deserializer).map(Self::Any)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::Kind;
    use crate::state::snapshot;
    use crate::state::spillable::{decode, encode};

    #[test]
    fn whole_numbers_count_as_any_values_do_through_other_values_spills_and_snapshots() {
        let (mut random, disk) = (fastrand::Rng::with_seed(3), Disk::new(std::env::temp_dir(), 0));
        for round in 0..60 {
            let (mut counts, mut twin) = (Counts::default(), Counts::Any(Box::default()));
            let (spread, turn) = ([3, 70, 400][round % 3], random.usize(..600));
            for step in 0..700 {
                let (int, mut times) = (random.i64(-spread..spread), random.i64(1..3));
                let mut value = [Datum::int(int), Datum::owned(Kind::Number, int.to_string().into())][step % 2].clone();
                match round % 5 {
                    _ if step != turn => {}
                    0 => value = Datum::text(format!("{int}.0")),
                    1 => times = -1,
                    2 => counts.spill_content(&disk),
                    _ => {
                        let mut restored: Counts = decode(&disk, &encode(&disk, &counts)).unwrap();
                        assert_eq!(restored.awaits_content(), counts.is_large());
                        if counts.is_large() {
                            let chunks = snapshot::chunks_of(|out| counts.snapshot_content(out));
                            restored.restore_content(&mut snapshot::reader_of(chunks)).unwrap();
                        }
                        counts = restored;
                    }
                }
                assert_eq!(counts.add(value.value(), times), twin.add(value.value(), times), "in round {round}");
                assert_eq!(matches!(counts, Counts::Ints(_)), step < turn);
            }
        }
    }
}
