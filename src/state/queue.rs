//! A queue inside a value, whose middle can go to disk. Its first and last items are always in memory.

use super::snapshot::{Reader, Writer};
use super::spillable::{Collection, LARGE_BYTES};
use super::{Disk, Sorted, Spillable};
use crate::error::Result;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;

/// Items go to disk in pages that take about this much memory when they come back.
const PAGE_BYTES: usize = 2 << 10;
/// A queue of so few items is never large, since its ends would be a good part of it.
const FEW: usize = 64;

#[derive(Debug, Serialize, Deserialize)]
struct Page<T>(Vec<T>);

impl<T: Spillable> Spillable for Page<T> {}

/// The items before those at the back.
#[derive(Debug)]
struct Older<T> {
    front: VecDeque<T>,
    pages: Sorted<1, Page<T>>,
    numbers: Range<i64>,
    /// How many items the pages have.
    paged: usize,
}

impl<T> Default for Older<T> {
    fn default() -> Self {
        Self { front: VecDeque::new(), pages: Sorted::default(), numbers: 0..0, paged: 0 }
    }
}

#[derive(Debug)]
pub struct Queue<T> {
    /// All the items, unless some are on disk.
    back: VecDeque<T>,
    /// With this, neither end is empty, but in a queue that awaits its content.
    older: Option<Box<Older<T>>>,
    /// What the items in memory hold.
    heap_bytes: usize,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { back: VecDeque::new(), older: None, heap_bytes: 0 }
    }
}

impl<T: Spillable + Clone> Queue<T> {
    #[inline]
    pub fn memory_bytes(&self) -> usize {
        let room = self.back.capacity() + self.older.as_ref().map_or(0, |older| older.front.capacity());
        room * size_of::<T>() + self.heap_bytes
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.back.len() + self.older.as_ref().map_or(0, |older| older.front.len() + older.paged)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.back.is_empty()
    }

    #[inline]
    pub fn front(&self) -> Option<&T> {
        self.older.as_ref().map_or(&self.back, |older| &older.front).front()
    }

    #[inline]
    pub fn back(&self) -> Option<&T> {
        self.back.back()
    }

    #[inline]
    pub fn push_back(&mut self, item: T) {
        // Many never have a second.
        if self.back.capacity() == 0 {
            self.back.reserve_exact(1);
        }
        self.heap_bytes += item.heap_bytes();
        self.back.push_back(item);
    }

    #[inline]
    pub fn pop_front_if(&mut self, is_due: impl FnOnce(&T) -> bool) -> Option<T> {
        let front = self.older.as_mut().map_or(&mut self.back, |older| &mut older.front);
        let item = front.pop_front_if(|item| is_due(item))?;
        Some(self.taken(item))
    }

    #[inline]
    pub fn pop_back_if(&mut self, is_due: impl FnOnce(&T) -> bool) -> Option<T> {
        let item = self.back.pop_back_if(|item| is_due(item))?;
        Some(self.taken(item))
    }

    #[inline]
    fn taken(&mut self, item: T) -> T {
        self.heap_bytes -= item.heap_bytes();
        if self.older.is_some() {
            self.refill();
        }
        item
    }

    /// Gives an end that is empty the page next to it.
    #[inline(never)]
    fn refill(&mut self) {
        let Some(older) = &mut self.older else { return };
        while let Some((end, number)) = match () {
            () if older.front.is_empty() => Some(&mut older.front).zip(older.numbers.next()),
            () if self.back.is_empty() => Some(&mut self.back).zip(older.numbers.next_back()),
            () => None,
        } {
            *end = older.pages.remove([number]).map_or_else(Vec::new, |page| page.0).into();
            older.paged -= end.len();
            self.heap_bytes += end.iter().map(T::heap_bytes).sum::<usize>();
        }
        if let Some(older) = self.older.take_if(|older| older.numbers.is_empty()) {
            older.front.into_iter().rev().for_each(|item| self.back.push_front(item));
        }
    }

    /// From front to back. Those on disk are read a page at a time.
    pub fn iter(&self) -> impl Iterator<Item = Cow<'_, T>> {
        let older = self.older.iter().flat_map(|older| {
            let pages = older.numbers.clone().filter_map(|number| older.pages.read([number], |page| page.0.clone()));
            older.front.iter().map(Cow::Borrowed).chain(pages.flatten().map(Cow::Owned))
        });
        older.chain(self.back.iter().map(Cow::Borrowed))
    }
}

/// Takes a page's worth of the items, if there are any.
fn next_page<T: Spillable>(items: &mut impl Iterator<Item = T>) -> Option<Vec<T>> {
    let (mut page, mut bytes) = (Vec::new(), 0);
    while bytes < PAGE_BYTES
        && let Some(item) = items.next()
    {
        bytes += size_of::<T>() + item.heap_bytes();
        page.push(item);
    }
    Some(page).filter(|page| !page.is_empty())
}

impl<T: Spillable + Clone> Collection for Queue<T> {
    fn is_large(&self) -> bool {
        self.older.is_some() || (self.back.len() > FEW && self.memory_bytes() > LARGE_BYTES)
    }

    fn awaits_content(&self) -> bool {
        self.older.is_some() && self.back.is_empty()
    }

    fn spill_content(&mut self, disk: &Disk) {
        if !self.is_large() {
            return;
        }
        let older = self.older.get_or_insert_with(|| {
            Box::new(Older { front: self.back.pop_front().into_iter().collect(), ..Older::default() })
        });
        let mut put = |number: i64, page: Vec<T>| {
            older.paged += page.len();
            older.pages.insert([number], Page(page));
            older.pages.spill(disk);
        };
        let mut front = std::mem::take(&mut older.front).into_iter();
        older.front = front.next().into_iter().collect();
        if front.len() > 0 {
            older.numbers.start -= 1;
            put(older.numbers.start, front.collect());
        }
        let mut back = std::mem::take(&mut self.back).into_iter();
        self.back = back.next_back().into_iter().collect();
        while let Some(page) = next_page(&mut back) {
            put(older.numbers.end, page);
            older.numbers.end += 1;
        }
        self.heap_bytes = older.front.iter().chain(&self.back).map(T::heap_bytes).sum();
    }

    fn snapshot_content(&self, out: &mut Writer) -> Result<()> {
        (0..).zip(self.iter()).try_for_each(|(number, item)| out.entry(&[number], |entry| item.write_entry(entry)))?;
        out.end()
    }

    fn restore_content(&mut self, input: &mut Reader) -> Result<()> {
        *self = Self::default();
        while let Some(([_], bytes)) = input.entry()? {
            self.push_back(T::read_entry(bytes)?);
            input.disk_for(self.memory_bytes()).inspect(|disk| self.spill_content(disk));
        }
        Ok(())
    }
}

impl<T: Spillable + Clone> Serialize for Queue<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (!self.is_large()).then_some(&self.back).serialize(serializer)
    }
}

impl<'de, T: Spillable> Deserialize<'de> for Queue<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match Option::<VecDeque<T>>::deserialize(deserializer)? {
            Some(back) => Self { heap_bytes: back.iter().map(T::heap_bytes).sum(), back, older: None },
            None => Self { older: Some(Box::default()), ..Self::default() },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::snapshot::{chunks_of, reader_of};

    #[test]
    fn it_agrees_with_a_queue_in_memory_wherever_its_items_are() {
        let (mut random, disk) = (fastrand::Rng::with_seed(1), Disk::new(std::env::temp_dir(), 0));
        let (mut queue, mut twin, mut emptied) = (Queue::<Vec<u8>>::default(), VecDeque::new(), 0);
        for step in 0..12_000_u32 {
            let was_on_disk = queue.older.is_some();
            // It grows and shrinks by turns.
            match random.u8(..if step % 1000 < 400 { 100 } else { 25 }) {
                0 => queue.spill_content(&disk),
                1..12 => assert_eq!(queue.pop_front_if(|_| true), twin.pop_front()),
                12..22 => assert_eq!(queue.pop_back_if(|_| true), twin.pop_back()),
                _ => {
                    let item = step.to_le_bytes().repeat(random.usize(1..100));
                    queue.push_back(item.clone());
                    twin.push_back(item);
                }
            }
            emptied += usize::from(was_on_disk && queue.older.is_none());
            assert_eq!((queue.len(), queue.front(), queue.back()), (twin.len(), twin.front(), twin.back()));
            if step % 350 == 0 {
                assert!(queue.iter().map(Cow::into_owned).eq(twin.iter().cloned()));
                let mut input = reader_of(chunks_of(|out| queue.snapshot_content(out)));
                input.disk = Some(disk.clone());
                queue.restore_content(&mut input).unwrap();
                assert!(queue.memory_bytes() < 4 * LARGE_BYTES);
            }
        }
        assert!(emptied > 5 && disk.check().is_ok());
    }
}
