//! Buffers that wait to be used again.

/// Each is kept with the number of the thread that last filled it. Writing to one that lies in another core's cache can
/// cost more than scanning it.
pub(super) struct Spare<T>(Vec<(usize, T)>);

impl<T> Default for Spare<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

/// The calling thread's number in the pool. Any other thread has one past those.
pub fn own_thread() -> usize {
    rayon::current_thread_index().unwrap_or(usize::MAX)
}

impl<T> Spare<T> {
    /// The last that this thread filled. Another's is taken only once `plenty` wait.
    pub fn take(&mut self, plenty: usize) -> Option<T> {
        let own = own_thread();
        let at = self.0.iter().rposition(|spare| spare.0 == own).or((self.0.len() >= plenty.max(1)).then_some(0))?;
        Some(self.0.remove(at).1)
    }

    pub fn put(&mut self, thread: usize, spare: T, most: usize) {
        if self.0.len() < most {
            self.0.push((thread, spare));
        }
    }
}
