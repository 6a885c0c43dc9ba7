//! Posts each row to a webhook, one at a time, so that the server has them in their order.

use super::client::Client;
use super::idempotency::Keys;
use super::retry::{Failure, Retries, is_passing, status_text};
use crate::connect::position::decode_mark;
use crate::connect::{Cancellation, HeaderEnv, Output, RefusedRow, Warn, encode_mark};
use crate::error::{Error, Result};
use crate::format::Format;
use crate::render::messages;
use crate::stop::Stop;
use reqwest::StatusCode;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use std::io::{self, Write};
use std::time::Duration;

/// An answer is read so that its connection can be used again, but no further than this.
const MAX_ANSWER_BYTES: u64 = 64 << 10;

struct Webhook {
    client: Client,
    retries: Retries,
    headers: HeaderMap,
    keys: Keys,
    refused: Vec<RefusedRow>,
    /// It is final, so that the end of the run does not wait all over again.
    failure: Option<Error>,
}

/// It takes whole rows, framed as [`messages`] reads them. Runs with the same `seed` give a row the same key.
pub fn open_sink(
    (address, headers): (&str, &[HeaderEnv]),
    format: Format,
    seed: Option<&[u8]>,
    patience: Duration,
    warn: Warn,
    stop: &Stop,
) -> Result<Box<dyn Output>> {
    let stop = stop.clone();
    let cancellation = Cancellation::new(move || stop.check_overdue());
    let client = Client::new(address, headers, patience, cancellation.clone())?;
    let retries = Retries::new(&client.name, patience, Duration::ZERO, warn, cancellation);
    let content_type =
        HeaderValue::try_from(format!("application/{}", format.name())).map_err(|why| why.to_string())?;
    let (headers, keys) = (HeaderMap::from_iter([(CONTENT_TYPE, content_type)]), Keys::new(seed).map_err(Error::new)?);
    Ok(Box::new(Webhook { client, retries, headers, keys, refused: Vec::new(), failure: None }))
}

/// Gives the status with which the server has refused the row, if it has.
async fn attempt(client: &Client, headers: &HeaderMap, row: &[u8]) -> Result<Option<StatusCode>, Failure> {
    let response = client.send(headers, Some(row)).await?;
    let status = response.status();
    let refusal = match status.as_u16() {
        // See Other points to the outcome of a request that has been carried out.
        200..=299 | 303 => None,
        _ if is_passing(status) => return Err(Failure::passing(&response)),
        300..=399 => return Err(Failure::lasting(status_text(status) + "; give the address that it has moved to")),
        // These are about the address, the login or the format, so every row would be refused.
        401..=407 | 410 | 414 | 415 | 421 | 426 | 431 | 500.. => return Err(Failure::lasting(status_text(status))),
        _ => Some(status),
    };
    if response.content_length().is_some_and(|bytes| bytes <= MAX_ANSWER_BYTES) {
        // The status has settled the row, whatever becomes of the rest.
        _ = response.bytes().await;
    }
    Ok(refusal)
}

impl Webhook {
    fn post(&mut self, row: &[u8]) -> Result<()> {
        let Self { client, retries, headers, keys, refused, .. } = self;
        client.cancellation.check()?;
        headers.insert("idempotency-key", HeaderValue::try_from(keys.next(row)).map_err(|why| why.to_string())?);
        let refusal = retries.persist(|| client.wait_for(attempt(client, headers, row)))?;
        refused.extend(refusal.map(|status| RefusedRow { row: row.into(), why: status_text(status).into() }));
        Ok(())
    }
}

impl Write for Webhook {
    fn write(&mut self, frames: &[u8]) -> io::Result<usize> {
        if self.failure.is_none() {
            self.failure = messages(frames).try_for_each(|(_, row)| self.post(row)).err();
        }
        self.flush().map(|()| frames.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.failure.clone().map_or(Ok(()), |failure| Err(io::Error::other(failure)))
    }
}

impl Output for Webhook {
    fn take_refused(&mut self) -> Vec<RefusedRow> {
        std::mem::take(&mut self.refused)
    }

    fn mark(&self) -> Option<Vec<u8>> {
        Some(encode_mark(&self.keys))
    }

    fn go_on_from(&mut self, mark: Option<&[u8]>) -> io::Result<()> {
        self.keys = mark.and_then(decode_mark).map_or_else(|| Keys::new(None), Ok)?;
        Ok(())
    }
}
