//! Which blocks, files, partitions and shards belong to one process of a cluster. They are assigned round-robin.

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

    /// The numbers below `count` that are this process's.
    pub fn of(self, count: usize) -> impl Iterator<Item = usize> {
        (self.rank..count).step_by(self.hosts)
    }

    pub fn nth(self, own: usize) -> usize {
        self.rank + own * self.hosts
    }

    /// A partition number of this process that no topic has. Waiting for it holds the watermark until the real ones are
    /// known.
    pub fn mute_partition(self) -> u32 {
        self.nth(u32::MAX as usize / self.hosts - 1) as u32
    }
}
