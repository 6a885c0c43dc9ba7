//! One process's part of whatever a cluster deals out in turn: blocks, files, partitions and shards.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Share {
    pub rank: usize,
    pub hosts: usize,
}

impl Share {
    pub const WHOLE: Self = Self { rank: 0, hosts: 1 };

    pub fn has(self, number: usize) -> bool {
        number % self.hosts == self.rank
    }

    /// Its own, of `count` in all.
    pub fn of(self, count: usize) -> impl Iterator<Item = usize> {
        (self.rank..count).step_by(self.hosts)
    }

    pub fn nth(self, own: usize) -> usize {
        self.rank + own * self.hosts
    }

    /// One of its partitions that no topic has. Awaiting it holds the watermark until the real ones are known.
    pub fn mute_partition(self) -> u32 {
        self.nth(u32::MAX as usize / self.hosts - 1) as u32
    }
}
