//! Keeps a broker's client on a thread of its own, so that it takes acknowledgements and stays connected while the run is
//! behind, and after the input has ended.

use super::Address;
use super::blocks::BlockBuilder;
use crate::connect::cancel::CHECK_INTERVAL;
use crate::connect::position::decode_mark;
use crate::connect::{Acknowledgement, Block, BlockSender, Confirmation, ReadSettings, SourcePosition};
use crate::error::{Error, Result, bail};
use crate::stop::Stop;
use serde::de::DeserializeOwned;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender, TrySendError};
use std::thread::Scope;
use std::time::{Duration, Instant};

/// How soon room in the run's queue is noticed.
const PAUSE: Duration = Duration::from_millis(2);
/// A broker that does not say when it has sent what it held is taken to have done so after this long.
const RETAINED_WAIT: Duration = Duration::from_secs(1);
/// How long the end of a run waits for a broker to take the last acknowledgement.
const SHUTDOWN_WAIT: Duration = Duration::from_secs(10);

pub trait Subscription: Send + 'static {
    /// Adds the messages that have come as a block, after a short wait for the first. Returns whether more may come.
    fn gather(&mut self, builder: &mut BlockBuilder) -> Result<bool>;
    /// Whether it has gathered all that the broker held at the start. `None` if the broker does not say.
    fn has_caught_up(&self) -> Option<bool> {
        None
    }
    /// Keeps the connection alive. Called in place of `gather` while the run has no room, and after the end.
    fn keep_alive(&mut self);
    /// Acknowledges the messages that the run is done with.
    fn confirm(&mut self, confirmation: Confirmation);
}

/// What the client's thread hands on.
enum Arrival {
    Block(Block),
    CaughtUp,
    End,
}

/// At the end of the run, the sender is told once the broker has heard, and is dropped once the client has closed.
type Request = (Confirmation, Sender<()>);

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
    let (builder, run) = (BlockBuilder::new(&address.name, how), sender.clone());
    let run_client = move || run_client(source, builder, &*run, &blocks, &confirmations);
    let spawned = std::thread::Builder::new().name("broker".into()).spawn_scoped(scope, run_client);
    spawned.map_err(|error| Error::io("cannot start a thread", &error))?;
    let (run, name) = (sender.clone(), address.name.clone());
    let confirm = Arc::new(move |confirmation: Confirmation, stop: &Stop| {
        let ((answer, answers), is_last) = (mpsc::channel(), confirmation.is_last);
        let _ = confirmer.send((confirmation, answer));
        if is_last && !await_closing(&answers, stop) {
            run.warn(format!("{name}: the broker did not answer at the end, and may send some messages again").into());
        }
    });
    loop {
        let mut block = match arrivals.recv().map_err(|_| format!("{}: reading it failed", address.name))?? {
            Arrival::Block(block) => block,
            Arrival::CaughtUp => {
                sender.catch_up();
                continue;
            }
            Arrival::End => return Ok(()),
        };
        if let (SourcePosition::Server(mark), Some(messages)) = (&block.position, &mut block.messages) {
            let (confirm, position, is_urgent) = (confirm.clone(), mark[..].into(), messages.is_urgent);
            messages.acknowledgement = Some(Acknowledgement { confirm, position, is_urgent });
        }
        sender.send(block)?;
    }
}

/// Waits for the client to close. Returns whether it got as far as telling the broker.
fn await_closing(answers: &Receiver<()>, stop: &Stop) -> bool {
    let (started, mut has_told) = (Instant::now(), false);
    while started.elapsed() < SHUTDOWN_WAIT && !stop.is_overdue() {
        match answers.recv_timeout(CHECK_INTERVAL) {
            Ok(()) => has_told = true,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return true,
        }
    }
    has_told
}

fn run_client(
    mut source: impl Subscription,
    mut builder: BlockBuilder,
    run: &dyn BlockSender,
    blocks: &SyncSender<Result<Arrival>>,
    confirmations: &Receiver<Request>,
) {
    let (mut waiting, mut ending, mut is_open) = (None, None, true);
    let mut started = Some(Instant::now());
    while run.check().is_ok() {
        while let Some(next) = waiting
            .take()
            .or_else(|| builder.sealed.pop_front().map(|block| Ok(Arrival::Block(block))))
            .or_else(|| ending.take())
        {
            if let Err(TrySendError::Full(next)) = blocks.try_send(next) {
                waiting = Some(next);
                break;
            }
        }
        let gathers = is_open && waiting.is_none();
        let first = if gathers { None } else { confirmations.recv_timeout(PAUSE).ok() };
        for (confirmation, answer) in first.into_iter().chain(confirmations.try_iter()) {
            let is_last = confirmation.is_last;
            source.confirm(confirmation);
            if is_last {
                let _ = answer.send(());
                // The client disconnects before the run is told that it may exit.
                return drop(source);
            }
        }
        if !gathers {
            source.keep_alive();
        } else if let outcome @ (Ok(false) | Err(_)) = source.gather(&mut builder) {
            (is_open, ending) = (false, Some(outcome.map(|_| Arrival::End)));
        } else if started
            .take_if(|started| source.has_caught_up().unwrap_or(started.elapsed() >= RETAINED_WAIT))
            .is_some()
        {
            ending = Some(Ok(Arrival::CaughtUp));
        }
    }
}
