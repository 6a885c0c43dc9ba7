//! A list that keeps only its newest items.

use std::collections::VecDeque;

/// The last `N` items, oldest first.
pub struct Latest<T, const N: usize>(pub VecDeque<T>);

impl<T, const N: usize> Default for Latest<T, N> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T, const N: usize> Latest<T, N> {
    pub fn push(&mut self, item: T) {
        if self.0.len() == N {
            self.0.pop_front();
        }
        self.0.push_back(item);
    }

    pub fn add(&mut self, items: impl IntoIterator<Item = T>) {
        items.into_iter().for_each(|item| self.push(item));
    }
}
