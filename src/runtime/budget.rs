//! Holds state within its budget of memory.

use crate::state::{Disk, Spill};

/// Whatever holds state that can go to disk.
pub trait Spiller {
    /// Not counting tables, which have a way of their own.
    fn state_bytes(&self) -> usize;
    fn spill(&mut self, disk: &Disk, what: Spill);
}

#[derive(Default)]
pub struct Budget {
    /// How much has come in since the last spill.
    pub taken_bytes: usize,
}

impl Budget {
    /// Spills if the state is past `limit_bytes`.
    ///
    /// One huge group comes back whole at its next row. So the further the state is over, the more input must have
    /// come since the last spill, which keeps the cost of spilling in proportion to the input.
    pub fn hold(&mut self, disk: &Disk, limit_bytes: usize, spiller: &mut dyn Spiller) {
        let excess_bytes = spiller.state_bytes().checked_sub(limit_bytes);
        if excess_bytes.is_none_or(|excess_bytes| self.taken_bytes.saturating_mul(16) <= excess_bytes) {
            return;
        }
        self.taken_bytes = 0;
        spiller.spill(disk, Spill::Records);
        if spiller.state_bytes() > disk.budget_bytes() / 2 {
            spiller.spill(disk, Spill::Everything);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The bytes of its records, and of its index.
    impl Spiller for [usize; 2] {
        fn state_bytes(&self) -> usize {
            self[0] + self[1]
        }

        fn spill(&mut self, _: &Disk, what: Spill) {
            self[usize::from(what == Spill::Everything)] = 0;
        }
    }

    #[test]
    fn records_go_first_and_only_once_enough_input_has_come() {
        let disk = Disk::new(std::env::temp_dir(), 100);
        let hold = |taken_bytes, mut state: [usize; 2]| {
            Budget { taken_bytes }.hold(&disk, 100, &mut state);
            state
        };
        assert_eq!([hold(50, [60, 30]), hold(50, [90, 30]), hold(50, [90, 60])], [[60, 30], [0, 30], [0, 0]]);
        assert_eq!([hold(50, [900, 0]), hold(51, [900, 0])], [[900, 0], [0, 0]]);
    }
}
