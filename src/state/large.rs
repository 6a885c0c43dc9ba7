//! The large records that were last read from a file. A probe needs little of a long line or a country's outline, and
//! should not read all of it each time.

use foldhash::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Reading a smaller record costs little more than the call to read it.
const LEAST_BYTES: usize = 32 << 10;

#[derive(Debug, Default)]
struct Kept {
    by_offset: HashMap<u64, Arc<Vec<u8>>>,
    bytes: usize,
}

#[derive(Debug, Default)]
pub struct LargeRecords(Mutex<Kept>);

impl LargeRecords {
    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, offset: u64) -> Option<Arc<Vec<u8>>> {
        self.kept().by_offset.get(&offset).cloned()
    }

    /// Keeps a copy of a record if it is large. The others go if there is no room for it.
    pub fn offer(&self, offset: u64, record: &[u8], budget_bytes: usize) {
        if record.len() >= LEAST_BYTES {
            let (copy, mut kept) = (Arc::new(record.to_vec()), self.kept());
            if kept.bytes + record.len() > budget_bytes {
                *kept = Kept::default();
            }
            if kept.by_offset.insert(offset, copy).is_none() {
                kept.bytes += record.len();
            }
        }
    }

    pub fn forget(&mut self, offset: u64) {
        let mut kept = self.kept();
        kept.bytes -= kept.by_offset.remove(&offset).map_or(0, |record| record.len());
    }
}
