//! Reads an address as an input: one answer, or each that differs from the one before.

use super::Fetcher;
use crate::connect::answer::Answer;
use crate::connect::position::decode_mark;
use crate::connect::stream::{skip, stream};
use crate::connect::{BlockSender, Part, ReadSettings, SourcePosition, Warn, encode_mark, url};
use crate::error::{Error, Result, bail};
use crate::message::{Setting, message};
use serde::{Deserialize, Serialize};
use std::io::Read;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How far an address has been read.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
struct Mark {
    /// Which of the input's files and addresses it is.
    number: usize,
    /// The hash of the last answer, and of the last that was no error page.
    last: Option<u64>,
    last_data: Option<u64>,
    /// How far into the last answer's decoded bytes, unless all have been read.
    offset: Option<u64>,
}

impl Mark {
    fn of(how: &ReadSettings) -> Option<Self> {
        if let SourcePosition::Server(bytes) = &how.from { decode_mark(bytes) } else { None }
    }

    fn at(self, offset: Option<u64>) -> SourcePosition {
        SourcePosition::Server(encode_mark(&Self { offset, ..self }))
    }
}

/// The number of the address in whose answer the checkpoint fell.
pub fn interrupted_part(how: &ReadSettings) -> Option<usize> {
    Mark::of(how).map(|mark| mark.number)
}

fn warner(sender: &Arc<dyn BlockSender>) -> Warn {
    let sender = sender.clone();
    Arc::new(move |message| sender.warn(message))
}

fn send(
    (part, mut content): (Arc<Part>, Box<dyn Read + Send>),
    offset: u64,
    sender: &dyn BlockSender,
    position: impl Fn(u64, bool) -> SourcePosition,
) -> Result<()> {
    skip(&mut content, offset).map_err(|error| Error::reading(&part.name, error))?;
    stream((&part, &mut content), offset, false, sender, position)
}

/// Fetches the answer, unless it is `at_hand`.
pub fn read_once(
    (address, number): (&str, usize),
    at_hand: Option<Arc<Answer>>,
    how: &ReadSettings,
    sender: &Arc<dyn BlockSender>,
) -> Result<()> {
    let answer = at_hand.map_or_else(|| Fetcher::new(address, how, warner(sender))?.fetch(), Ok)?;
    let (name, mark) = (url::redacted(address), Mark { number, last: Some(answer.hash), ..Mark::default() });
    let stored = Mark::of(how).filter(|stored| stored.number == number).unwrap_or(mark);
    if stored.last != mark.last {
        bail!(State: "the input {name} has changed since the checkpoint; remove the ", Setting::State,
            " folder to start again. For an answer that keeps changing, give ", Setting::Poll, " from the start");
    }
    let position =
        |end, is_last| if is_last { SourcePosition::in_parts(number, end, true) } else { mark.at(Some(end)) };
    send(answer.open(&name, how)?, stored.offset.unwrap_or(0), &**sender, position)
}

/// Returns only when the run is over, or the server has failed for too long.
pub fn poll(address: &str, period: Duration, how: &ReadSettings, sender: &Arc<dyn BlockSender>) -> Result<()> {
    let (mut fetcher, name) = (Fetcher::new(address, how, warner(sender))?, url::redacted(address));
    let mut mark = Mark::of(how).unwrap_or_default();
    loop {
        let (answer, fetched) = (fetcher.fetch()?, Instant::now());
        let (before, hash) = (mark, Some(answer.hash));
        let offset = match before.offset {
            Some(offset) if before.last == hash => Some(offset),
            Some(_) => {
                sender.warn(
                    format!("{name} has changed, so the rest of the answer that the last run was reading is gone")
                        .into(),
                );
                Some(0)
            }
            None => (before.last != hash && before.last_data != hash).then_some(0),
        };
        mark = Mark {
            number: 0,
            last: hash,
            last_data: if answer.is_error { before.last_data } else { hash },
            offset: None,
        };
        if let Some(offset) = offset {
            match answer.open(&name, how) {
                Ok(opened) => send(opened, offset, &**sender, |end, is_last| mark.at((!is_last).then_some(end)))?,
                Err(error) if error.is_fault() && before.last.is_some() => {
                    sender.warn(message!(error.message(), "; this answer is passed over"));
                    mark.last_data = before.last_data;
                }
                Err(error) => return Err(error),
            }
        }
        how.cancellation.sleep(period.saturating_sub(fetched.elapsed()))?;
    }
}
