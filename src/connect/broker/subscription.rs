//! Keeps a broker's client on a thread of its own, so that it takes acknowledgements and stays connected while the run is
//! behind, and after the input has ended.

use super::Address;
use super::blocks::BlockBuilder;
use crate::connect::position::decode_mark;
use crate::connect::{Acknowledgement, Block, BlockSender, ReadSettings, SourcePosition};
use crate::error::{Error, Result, bail};
use serde::de::DeserializeOwned;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender, TrySendError};
use std::thread::Scope;
use std::time::Duration;

/// How soon room in the run's queue is noticed.
const PAUSE: Duration = Duration::from_millis(2);
/// How long the end of a run waits for a broker to take the last acknowledgement.
const SHUTDOWN_WAIT: Duration = Duration::from_secs(10);

pub trait Subscription: Send + 'static {
    /// Adds the messages that have come as a block, after a short wait for the first. Returns whether more may come.
    fn gather(&mut self, builder: &mut BlockBuilder) -> Result<bool>;
    /// Keeps the connection alive. Called in place of `gather` while the run has no room, and after the end.
    fn keep_alive(&mut self);
    /// Acknowledges every message up to the block that ends at this position.
    fn confirm(&mut self, mark: &[u8], is_last: bool);
    fn is_urgent(&self) -> bool;
}

/// A block's position; at the end of the run, also a sender that is dropped to say that the client has closed.
type Confirmation = (Vec<u8>, Option<Sender<()>>);

/// What the checkpoint holds for this input, if there is one.
pub fn resumed<Mark: DeserializeOwned>(address: &Address, how: &ReadSettings) -> Result<Option<Mark>> {
    let SourcePosition::Server(mark) = &how.from else { return Ok(None) };
    let Some(mark) = decode_mark(mark) else {
        bail!(State: &address.name, ": its place in ", crate::message::Setting::State, " is unreadable")
    };
    Ok(Some(mark))
}

pub fn read<'s>(
    source: impl Subscription,
    address: &Address,
    how: &ReadSettings,
    sender: &Arc<dyn BlockSender>,
    scope: &'s Scope<'s, '_>,
) -> Result<()> {
    let ((blocks, arrivals), (confirmer, confirmations)) = (mpsc::sync_channel(2), mpsc::channel());
    let (builder, is_urgent, run) = (BlockBuilder::new(&address.name, how), source.is_urgent(), sender.clone());
    let run_client = move || run_client(source, builder, &*run, &blocks, &confirmations);
    let spawned = std::thread::Builder::new().name("broker".into()).spawn_scoped(scope, run_client);
    spawned.map_err(|error| Error::io("cannot start a thread", &error))?;
    while let Some(mut block) = arrivals.recv().map_err(|_| format!("{}: reading it failed", address.name))?? {
        if let (SourcePosition::Server(mark), Some(messages)) = (&block.position, &mut block.messages) {
            let (mark, confirmer, run, name) = (mark.clone(), confirmer.clone(), sender.clone(), address.name.clone());
            let confirm = move |is_last: bool| {
                let (done, answer) = mpsc::channel();
                let _ = confirmer.send((mark.clone(), is_last.then_some(done)));
                if is_last && answer.recv_timeout(SHUTDOWN_WAIT) == Err(mpsc::RecvTimeoutError::Timeout) {
                    run.warn(
                        format!("{name}: the broker did not answer at the end, and may send some messages again")
                            .into(),
                    );
                }
            };
            messages.acknowledgement = Some(Acknowledgement { confirm: Arc::new(confirm), is_urgent });
        }
        sender.send(block)?;
    }
    Ok(())
}

fn run_client(
    mut source: impl Subscription,
    mut builder: BlockBuilder,
    run: &dyn BlockSender,
    blocks: &SyncSender<Result<Option<Block>>>,
    confirmations: &Receiver<Confirmation>,
) {
    let (mut waiting, mut ending, mut is_open) = (None, None, true);
    while run.check().is_ok() {
        while let Some(next) =
            waiting.take().or_else(|| builder.sealed.pop_front().map(|block| Ok(Some(block)))).or_else(|| ending.take())
        {
            if let Err(TrySendError::Full(next)) = blocks.try_send(next) {
                waiting = Some(next);
                break;
            }
        }
        let gathers = is_open && waiting.is_none();
        let first = if gathers { None } else { confirmations.recv_timeout(PAUSE).ok() };
        for (mark, done) in first.into_iter().chain(confirmations.try_iter()) {
            source.confirm(&mark, done.is_some());
            if done.is_some() {
                // The client disconnects before the run is told that it may exit.
                return drop(source);
            }
        }
        if !gathers {
            source.keep_alive();
        } else if let outcome @ (Ok(false) | Err(_)) = source.gather(&mut builder) {
            (is_open, ending) = (false, Some(outcome.map(|_| None)));
        }
    }
}
