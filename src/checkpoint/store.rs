//! Where checkpoints are kept, and which of those there a job goes on from.

use super::manifest::{Chunk, Label, Manifest, Part};
use crate::connect::RefusedRow;
use crate::error::{Result, bail};
use crate::message::Message;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// Makes a checkpoint outlast the machine. It runs on another thread, once the output files are on the disk.
pub type Commit = Box<dyn FnOnce() -> Result<()> + Send>;

/// A folder, or a warehouse that commits each checkpoint together with the rows.
pub trait Store: Send {
    /// What messages call it.
    fn name(&self) -> Message;

    /// How often it wants a checkpoint.
    fn interval(&self) -> Option<Duration> {
        None
    }

    /// Whether the run should stop. The store's owner tells why.
    fn has_failed(&self) -> bool {
        false
    }

    /// Whether rows that came with earlier checkpoints have been refused since. The outputs hand those back at the next.
    fn has_refusals(&self) -> bool {
        false
    }

    /// Hands back those of its views, which no output writes, each with its view's name. The next checkpoint covers that.
    fn report_refusals(&self, _: &mut dyn FnMut(&str, RefusedRow) -> Result<()>) -> Result<()> {
        Ok(())
    }

    /// No more rows will come. Returns once those that came with the checkpoints are in place, or refused.
    fn drain(&self) {}

    /// Looks at the parts that this process answers for. One of a newer format is an error.
    fn inventory(&mut self, warn: &mut dyn FnMut(String)) -> Result<Inventory>;

    /// How the latest checkpoint that this host has describes its job. It is asked before the run begins.
    fn last_job(&self) -> Option<Vec<u8>>;

    /// One rank's part of the checkpoint that the run goes on from, if this host has it.
    fn open(&mut self, number: u64, rank: usize) -> Result<Option<Part>>;

    /// Stores a chunk of the next checkpoint, unless the last one has it. The last commit must have ended.
    fn put_chunk(&mut self, number: u64, bytes: &[u8]) -> Result<Chunk>;

    /// Ends the checkpoint whose chunks have been put.
    fn seal(&mut self, manifest: &Manifest) -> Result<Commit>;

    /// Removes the parts of ranks that have left. No run will fall back to them any more.
    fn remove_departed(&mut self) {}
}

/// What one process has found.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Inventory {
    pub sound: Vec<Label>,
    pub has_damage: bool,
    /// Above every number in use, sound or not.
    pub next_number: u64,
}

/// The latest checkpoint of which some process has found each part, or `None` to start afresh.
pub fn choose(inventories: &[Inventory], store: Message) -> Result<Option<Label>> {
    let sound: Vec<Label> = inventories.iter().flat_map(|inventory| inventory.sound.clone()).collect();
    let lacking = |label: &Label| (0..label.hosts).find(|&rank| !sound.contains(&Label { rank, ..*label }));
    let whole = sound.iter().filter(|label| lacking(label).is_none()).max_by_key(|label| label.number);
    // Such a part shows that the job got further, and that the rest of its state is damaged or on another host.
    let later = sound.iter().filter(|label| label.follows > whole.map(|whole| whole.number));
    if let Some(label) = later.max_by_key(|label| label.number) {
        let (number, rank) = (label.number, lacking(label).unwrap_or(0));
        bail!(State: store, " has no sound checkpoint {number} of rank {rank}. To resume on another number of processes, all must see one folder; to start again, remove it on every host");
    }
    if whole.is_none() && inventories.iter().any(|inventory| inventory.has_damage) {
        bail!(State: "every checkpoint in ", store, " is damaged; remove the folder to start again");
    }
    Ok(whole.copied())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each part is its number, rank and hosts, and follows the number before.
    fn chosen(parts: &[(u64, usize, usize)], has_damage: bool) -> Result<Option<u64>, String> {
        let label =
            |&(number, rank, hosts): &(u64, _, _)| Label { number, rank, hosts, follows: number.checked_sub(1) };
        let inventory = Inventory { sound: parts.iter().map(label).collect(), has_damage, next_number: 0 };
        let label = choose(&[inventory], "the folder".into()).map_err(|error| error.to_string())?;
        Ok(label.map(|label| label.number))
    }

    #[test]
    fn a_checkpoint_counts_once_every_writer_has_it() {
        assert_eq!(chosen(&[(5, 0, 2), (4, 0, 2), (5, 1, 2), (4, 1, 2)], false), Ok(Some(5)));
        assert_eq!(chosen(&[(5, 0, 2), (4, 0, 2), (4, 1, 2)], false), Ok(Some(4)));
        assert_eq!(chosen(&[(5, 1, 3), (4, 0, 1)], false), Ok(Some(4)));
    }

    #[test]
    fn a_part_of_the_very_first_is_worth_nothing() {
        assert_eq!(chosen(&[(0, 1, 2)], false), Ok(None));
        assert!(chosen(&[], true).unwrap_err().contains("every checkpoint in the folder is damaged"));
    }

    #[test]
    fn a_stale_copy_is_not_resumed_beside_a_part_of_a_later_checkpoint() {
        let refusal = chosen(&[(3, 0, 1), (9, 1, 2), (8, 1, 2)], false).unwrap_err();
        assert!(refusal.contains("no sound checkpoint 9 of rank 0"), "{refusal}");
    }
}
