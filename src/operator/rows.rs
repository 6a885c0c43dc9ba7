//! Where an operator's rows go.

use crate::document::record::Record;
use crate::document::time::Span;
use crate::error::Result;

/// A row: a left record, a right record, or both.
pub type Pair<'r> = [Option<Record<'r>>; 2];

/// Where a row stands among those that the shards of an operator write at the same time.
pub type Order = [i64; 3];

/// Takes rows, one at a time. It may block, which is how a slow reader slows the job.
pub trait Rows {
    fn row(&mut self, pair: Pair) -> Result<()>;

    /// Fails once no more rows are wanted. Work that may find none for a long time calls this.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// The times at which another row with the last one's values would be dropped as a repeat, if that is known.
    fn repeats(&self) -> Option<Span> {
        None
    }

    /// The next rows have this place. Each shard must give its places in rising order.
    fn set_order(&mut self, _order: Order) {}
}

/// Also takes rows in chunks, which other threads have filled.
pub trait Collector: Rows {
    type Chunk: Rows + Send;

    fn new_chunk(&self) -> Self::Chunk;

    /// The same as taking each of its rows.
    fn append(&mut self, chunk: Self::Chunk) -> Result<()>;
}

/// The kind of change that a row is, and that change's sequence. Its first record says both.
#[inline(always)]
pub fn change_of(pair: Pair) -> (u8, u64) {
    pair[0].or(pair[1]).map_or((0, 0), |first| (first.change(), first.sequence()))
}

/// A record alone, as a row.
#[inline(always)]
pub fn alone(side: usize, record: Record) -> Pair {
    if side == 0 { [Some(record), None] } else { [None, Some(record)] }
}

/// Rows, as copies of their records: for each, a byte with a bit for each side that it has, then those.
#[derive(Debug, Default)]
pub struct Pairs(pub Vec<u8>);

impl Pairs {
    pub fn push(&mut self, pair: Pair) {
        self.0.push(u8::from(pair[0].is_some()) | u8::from(pair[1].is_some()) << 1);
        pair.into_iter().flatten().for_each(|record| self.0.extend_from_slice(record.bytes()));
    }

    pub fn read(mut bytes: &[u8]) -> impl Iterator<Item = Pair<'_>> {
        std::iter::from_fn(move || {
            let sides = *bytes.split_off_first()?;
            Some([1, 2].map(|bit| {
                let record = (sides & bit != 0).then(|| Record::at(bytes, 0))?;
                bytes = &bytes[record.bytes().len()..];
                Some(record)
            }))
        })
    }
}

/// Copies of rows, for tests.
#[cfg(test)]
pub type Collected = Vec<[Option<Vec<u8>>; 2]>;

#[cfg(test)]
impl Rows for Collected {
    fn row(&mut self, pair: Pair) -> Result<()> {
        self.push(pair.map(|record| Some(record?.bytes().to_vec())));
        Ok(())
    }
}

#[cfg(test)]
impl Collector for Collected {
    type Chunk = Self;

    fn new_chunk(&self) -> Self {
        Vec::new()
    }

    fn append(&mut self, chunk: Self) -> Result<()> {
        self.extend(chunk);
        Ok(())
    }
}
