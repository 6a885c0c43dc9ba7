//! A hash multimap with no allocation per key: each entry links to the one before it in its slot.

use std::hint::black_box;

/// Links are numbered from one, so that a fresh table is zeroed memory.
const END: u32 = 0;

/// One hash that one of a group of probes asks for.
#[derive(Debug, Clone, Copy)]
pub struct Lookup {
    pub probe: u32,
    pub hash: u32,
    /// Where it has got to.
    pub cursor: u32,
    /// The least and the greatest tick of the entries that it wants.
    pub ticks: [u16; 2],
}

impl Lookup {
    #[inline(always)]
    pub fn new(probe: u32, hash: u64) -> Self {
        Self { probe, hash: hash as u32, cursor: 0, ticks: [0, u16::MAX] }
    }
}

#[derive(Debug, Clone, Copy)]
struct Link {
    hash: u32,
    next: u32,
    /// An offset, under a tick in the top 16 bits: a rough time, by which a probe refuses it without reading its record.
    entry: u64,
}

impl Link {
    const OFFSET_BITS: u32 = 48;

    #[inline(always)]
    fn offset(self) -> usize {
        (self.entry & ((1 << Self::OFFSET_BITS) - 1)) as usize
    }

    #[inline(always)]
    fn serves(self, Lookup { hash, ticks: [least, most], .. }: Lookup) -> bool {
        let tick = (self.entry >> Self::OFFSET_BITS) as u16;
        (self.hash == hash) & (least <= tick) & (tick <= most)
    }
}

#[derive(Debug, Clone)]
pub struct Chains {
    /// The newest link in each slot; a power of two of them.
    heads: Vec<u32>,
    links: Vec<Link>,
}

impl Default for Chains {
    fn default() -> Self {
        Self { heads: vec![END; 16], links: Vec::new() }
    }
}

impl Chains {
    pub fn clear(&mut self) {
        if self.heads.len() > 16 * self.links.len().max(1) {
            *self = Self::default();
        }
        self.heads.fill(END);
        self.links.clear();
    }

    /// Every (hash, offset).
    pub fn entries(&self) -> impl Iterator<Item = (u32, usize)> {
        self.links.iter().map(|link| (link.hash, link.offset()))
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&self.heads[..]) + size_of_val(&self.links[..])
    }

    #[inline(always)]
    fn slot(&self, hash: u32) -> usize {
        hash as usize & (self.heads.len() - 1)
    }

    #[inline]
    pub fn insert(&mut self, hash: u64, tick: u16, offset: usize) {
        if 2 * self.links.len() >= self.heads.len() {
            self.grow();
        }
        let slot = self.slot(hash as u32);
        super::make_room(&mut self.links, 1);
        let entry = u64::from(tick) << Link::OFFSET_BITS | offset as u64;
        self.links.push(Link { hash: hash as u32, next: self.heads[slot], entry });
        self.heads[slot] = self.links.len() as u32;
    }

    #[cold]
    fn grow(&mut self) {
        self.heads = vec![END; 4 * self.heads.len()];
        let mask = self.heads.len() - 1;
        for (number, link) in (1..).zip(&mut self.links) {
            link.next = std::mem::replace(&mut self.heads[link.hash as usize & mask], number);
        }
    }

    #[inline(always)]
    pub fn head(&self, hash: u64) -> u32 {
        self.heads[self.slot(hash as u32)]
    }

    /// Lists the entries of many hashes, each with its probe's number. Returns false if there are over `limit`.
    ///
    /// All chains go one link at a time and with no branch, so that their cache misses overlap.
    #[inline]
    pub fn gather(&self, lookups: &mut [Lookup], found: &mut Vec<(u32, usize)>, limit: usize) -> bool {
        lookups.iter_mut().for_each(|lookup| lookup.cursor = self.head(lookup.hash.into()));
        let mut open = 0;
        for index in 0..lookups.len() {
            let lookup = lookups[index];
            lookups[open] = lookup;
            open += usize::from(lookup.cursor != END);
        }
        while open > 0 && found.len() <= limit {
            let (mut count, level) = (found.len(), std::mem::take(&mut open));
            found.resize(count + level, (0, 0));
            // The stores below go where earlier loads say, which would make each miss wait for the one before.
            black_box(lookups[..level].iter().fold(0, |sum, lookup| sum ^ self.links[lookup.cursor as usize - 1].hash));
            for index in 0..level {
                let lookup = lookups[index];
                let link = self.links[lookup.cursor as usize - 1];
                found[count] = (lookup.probe, link.offset());
                count += usize::from(link.serves(lookup));
                lookups[open] = Lookup { cursor: link.next, ..lookup };
                open += usize::from(link.next != END);
            }
            found.truncate(count);
        }
        open == 0
    }

    /// Shows the entries of `hash`, the newest first, while `visit` returns true. Returns whether it always did.
    #[inline(always)]
    pub fn probe(&self, hash: u64, visit: &mut impl FnMut(usize) -> bool) -> bool {
        let mut number = self.head(hash);
        while let Some(&link) = self.links.get((number as usize).wrapping_sub(1)) {
            if link.hash == hash as u32 && !visit(link.offset()) {
                return false;
            }
            number = link.next;
        }
        true
    }
}
