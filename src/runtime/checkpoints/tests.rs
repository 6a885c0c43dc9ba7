use super::*;
use crate::connect::{Acknowledgement, Confirmation, Share};
use crate::runtime::exchange::{Alone, Ending, Packet};
use crate::runtime::samples::with_filter;
use crate::stop::Stop;
use std::sync::{Arc, Mutex};

/// A cluster whose slowest process has committed this many checkpoints.
struct Slowest(u64);

impl Exchange for Slowest {
    fn share(&self) -> Share {
        Share::WHOLE
    }

    fn swap(&mut self, packets: Vec<Packet>) -> Result<Vec<Packet>> {
        Alone.swap(packets)
    }

    fn gather(&mut self, own: Vec<u8>, is_last: bool) -> Result<Vec<Vec<u8>>> {
        Alone.gather(own, is_last)
    }

    fn await_turn(&mut self, turn: u64) -> Result<Vec<u8>> {
        Alone.await_turn(turn)
    }

    fn poll(&mut self, own: Ending) -> Result<Ending> {
        Alone.poll(own)
    }

    fn commit(&mut self, count: u64) -> Result<u64> {
        Ok(count.min(self.0))
    }
}

/// Which blocks a broker has heard of, and whether the run was ending.
#[derive(Clone, Default)]
struct Broker(Arc<Mutex<Vec<(u8, bool)>>>);

impl Broker {
    fn deliver(&self, block: u8, state: &mut JobState) {
        let heard = self.0.clone();
        let confirm =
            move |told: Confirmation, _: &Stop| heard.lock().unwrap().push((told.done.unwrap()[0], told.is_last));
        let block = Acknowledgement { confirm: Arc::new(confirm), position: [block].into(), is_urgent: true };
        state.sources[0].unacknowledged.add(block, None);
    }

    fn heard(&self) -> Vec<(u8, bool)> {
        self.0.lock().unwrap().clone()
    }
}

#[test]
fn a_broker_hears_of_a_block_once_every_process_has_a_checkpoint_that_covers_it() {
    with_filter(1, 1, |context, mut state| {
        let (mut checkpoints, broker) = (Checkpoints::new(context, None), Broker::default());
        broker.deliver(1, &mut state);
        checkpoints.take(&mut state, &mut Slowest(0), false).unwrap();
        broker.deliver(2, &mut state);
        checkpoints.attend(&mut Slowest(0)).unwrap();
        assert_eq!(broker.heard(), []);
        checkpoints.attend(&mut Slowest(1)).unwrap();
        checkpoints.attend(&mut Slowest(1)).unwrap();
        assert_eq!(broker.heard(), [(1, false)]);
    });
}

#[test]
fn the_last_checkpoint_is_waited_for_and_repeats_the_latest_acknowledgement() {
    with_filter(1, 1, |context, mut state| {
        let (mut checkpoints, broker) = (Checkpoints::new(context, None), Broker::default());
        broker.deliver(1, &mut state);
        checkpoints.take(&mut state, &mut Alone, false).unwrap();
        checkpoints.take(&mut state, &mut Alone, true).unwrap();
        assert_eq!(broker.heard(), [(1, false), (1, true)]);
    });
}

#[test]
fn none_is_due_with_nothing_new_or_while_the_last_is_not_committed() {
    with_filter(1, 1, |context, mut state| {
        let (mut checkpoints, broker) = (Checkpoints::new(context, None), Broker::default());
        assert!(!checkpoints.is_due(&state.sources, true));
        broker.deliver(1, &mut state);
        assert!(checkpoints.is_due(&state.sources, true));
        checkpoints.take(&mut state, &mut Slowest(0), false).unwrap();
        broker.deliver(2, &mut state);
        checkpoints.cost = Duration::ZERO;
        assert!(!checkpoints.is_due(&state.sources, true));
        checkpoints.attend(&mut Slowest(1)).unwrap();
        assert!(checkpoints.is_due(&state.sources, true));
    });
}
