//! Gets an address's present answer, and downloads it only if it has changed.

use super::client::Client;
use super::retry::{Failure, Retries, date, is_passing, server_time, status_text};
use crate::connect::answer::{Answer, Coding};
use crate::connect::{ReadSettings, Warn};
use crate::error::{Error, Result};
use crate::state::Disk;
use reqwest::header::{
    ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, ETAG, HeaderMap, HeaderValue, IF_MODIFIED_SINCE, IF_NONE_MATCH,
    LAST_MODIFIED,
};
use reqwest::{Response, StatusCode};
use std::fs::File;
use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// An answer of no stated length that takes longer may be one that never ends.
const LONG_DOWNLOAD: Duration = Duration::from_secs(30);

pub struct Fetcher {
    client: Client,
    retries: Retries,
    warn: Warn,
    /// The last answer, and the headers that ask whether it still stands.
    last: Option<(Arc<Answer>, HeaderMap)>,
}

fn conditions(answered: &HeaderMap) -> HeaderMap {
    // A date has whole seconds, so it would hide a second change within the second of this answer.
    let is_past = date(answered, LAST_MODIFIED).is_some_and(|it| it.as_second() < server_time(answered).as_second());
    let modified = answered.get(LAST_MODIFIED).filter(|_| is_past);
    let both = [(IF_NONE_MATCH, answered.get(ETAG)), (IF_MODIFIED_SINCE, modified)];
    both.into_iter().filter_map(|(name, value)| Some((name, value?.clone()))).collect()
}

async fn download(response: &mut Response, warn_of_length: impl FnOnce()) -> Result<File, Failure> {
    let fail = |error| Error::io("cannot keep the answer in a temporary file", &error);
    let (mut file, started) = (tempfile::tempfile_in(Disk::usual_folder()).map_err(fail)?, Instant::now());
    let mut warning = response.content_length().is_none().then_some(warn_of_length);
    while let Some(bytes) = response.chunk().await? {
        file.write_all(&bytes).map_err(fail)?;
        warning.take_if(|_| started.elapsed() > LONG_DOWNLOAD).into_iter().for_each(|warn| warn());
    }
    Ok(file)
}

impl Fetcher {
    pub fn new(address: &str, how: &ReadSettings, warn: Warn) -> Result<Self> {
        let client = Client::new(address, &how.headers, how.patience, how.cancellation.clone())?;
        let granted = how.poll.unwrap_or_default();
        let retries = Retries::new(&client.name, how.patience, granted, warn.clone(), how.cancellation.clone());
        Ok(Self { client, retries, warn, last: None })
    }

    /// The last answer again, if the server says that it still stands.
    pub fn fetch(&mut self) -> Result<Arc<Answer>> {
        let Self { client, retries, warn, last } = self;
        let fetched = retries.persist(|| client.wait_for(attempt(client, last.as_ref(), warn)))?;
        Ok(last.insert(fetched).0.clone())
    }
}

async fn attempt(
    client: &Client,
    last: Option<&(Arc<Answer>, HeaderMap)>,
    warn: &Warn,
) -> Result<(Arc<Answer>, HeaderMap), Failure> {
    let mut asked = last.map(|last| last.1.clone()).unwrap_or_default();
    asked.insert(ACCEPT_ENCODING, HeaderValue::from_static(Coding::ACCEPTED));
    let mut response = client.send(&asked, None).await?;
    match (response.status(), last) {
        (StatusCode::NOT_MODIFIED, Some(last)) => return Ok(last.clone()),
        (status, _) if status.is_success() => {}
        // An address that has worked is right, so whatever is wrong with it now may pass.
        (status, _) if is_passing(status) || last.is_some() => return Err(Failure::passing(&response)),
        (status, _) => return Err(Failure::lasting(status_text(status))),
    }
    let text = |name| response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().to_owned();
    let (content_type, coding) = (text(CONTENT_TYPE), Coding::parse(&text(CONTENT_ENCODING)));
    let unknown = || Failure::lasting(format!("its Content-Encoding is none of {}", Coding::ACCEPTED));
    let (coding, endless) =
        (coding.ok_or_else(unknown)?, "an answer is read once it is whole, so pipe in one that never ends");
    if content_type.starts_with("text/event-stream") {
        return Err(Failure::lasting(format!("it is a stream of events; {endless}")));
    }
    let file = download(&mut response, || warn(format!("{} is still sending; {endless}", client.name).into())).await?;
    let answer = Answer::new(file, coding, &content_type, &client.cancellation);
    client.cancellation.check()?;
    let answer = answer.map_err(|error| Failure::Passing(format!("the answer cannot be unpacked: {error}"), None))?;
    Ok((Arc::new(answer), conditions(response.headers())))
}
