use super::*;
use crate::runtime::exchange::Alone;
use crate::runtime::job_state::JobState;
use crate::runtime::samples::with_filter;

/// Each epoch's blocks and boundary, for a file of 20 blocks. `before` hears of each epoch, and says if the job is done.
fn epochs(threads: usize, is_due: bool, before: fn(Context, usize) -> bool) -> Vec<(usize, Boundary)> {
    let mut epochs = Vec::new();
    with_filter(threads, 20, |context, JobState { mut sources, mut report, .. }| {
        let mut sequencer = Sequencer::start(context, Share::WHOLE, &mut sources, &mut report).unwrap();
        while !matches!(epochs.last(), Some((_, Boundary::End | Boundary::Stop))) {
            let is_done = before(context, epochs.len());
            let epoch = sequencer.next_epoch(&mut sources, is_done, &|_, _| is_due, &mut Alone, &mut report);
            assert!(epoch.batches.is_sorted_by_key(|batch| batch.turn));
            epochs.push((epoch.bytes / context.job.tuning.block_bytes, epoch.boundary.unwrap()));
        }
    });
    epochs
}

#[test]
fn a_file_is_cut_into_the_same_epochs_on_any_number_of_threads() {
    for threads in [1, 2, 5] {
        let expected = [(8, Boundary::Continue), (8, Boundary::Continue), (4, Boundary::End)];
        assert_eq!(epochs(threads, false, |_, _| false), expected);
    }
}

#[test]
fn a_checkpoint_that_is_due_does_not_shorten_an_epoch() {
    assert_eq!(
        epochs(2, true, |_, _| false),
        [(8, Boundary::Checkpoint), (8, Boundary::Checkpoint), (4, Boundary::End)]
    );
}

#[test]
fn no_block_is_taken_once_the_job_is_stopped_or_done() {
    let stop = |context: Context, epoch| {
        if epoch == 1 {
            context.stop.ask();
        }
        false
    };
    assert_eq!(epochs(2, false, stop), [(8, Boundary::Continue), (0, Boundary::Stop)]);
    assert_eq!(epochs(2, false, |_, epoch| epoch == 1), [(8, Boundary::Continue), (0, Boundary::End)]);
}
