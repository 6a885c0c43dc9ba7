//! Polls a table's address on a thread of its own, so that a slow server holds up no row.

use super::Fetcher;
use crate::connect::answer::Answer;
use crate::connect::cancel::CHECK_INTERVAL;
use crate::connect::{Cancellation, Location, ReadSettings, ReadingThread, url};
use crate::error::{Error, ErrorKind, Result};
use crate::message::Message;
use crate::stop::Stop;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

/// What has happened since the table's owner last looked.
#[derive(Default)]
struct News {
    warnings: Vec<Message>,
    answer: Option<Result<Arc<Answer>>>,
}

pub struct Watch {
    address: String,
    /// Dropping it ends the thread, so it comes first.
    news: Arc<Mutex<News>>,
    _thread: ReadingThread,
}

fn tell(news: &Weak<Mutex<News>>, add: impl FnOnce(&mut News)) {
    if let Some(news) = news.upgrade() {
        add(&mut news.lock().unwrap_or_else(PoisonError::into_inner));
    }
}

fn poll(address: &str, period: Duration, how: &ReadSettings, news: &Weak<Mutex<News>>) -> Result<()> {
    let warned = news.clone();
    let warn = Arc::new(move |warning| tell(&warned, |news| news.warnings.push(warning)));
    let (mut fetcher, mut last) = (Fetcher::new(address, how, warn)?, None);
    let mut loaded: Option<Arc<Answer>> = None;
    loop {
        let answer = fetcher.fetch()?;
        let is_repeat = last.replace(answer.hash) == Some(answer.hash);
        match &loaded {
            Some(loaded) if is_repeat || loaded.hash == answer.hash => {}
            // It would load as a table with no rows.
            Some(loaded) if answer.is_error && !loaded.is_error => {
                let why = "answers with a page or an error in place of data; the table stays as it was";
                tell(news, |news| news.warnings.push(format!("{} {why}", url::redacted(address)).into()));
            }
            _ => tell(news, |news| news.answer = Some(Ok(loaded.insert(answer).clone()))),
        }
        how.cancellation.sleep(period)?;
    }
}

impl Watch {
    /// `None` unless the table is polled. Otherwise it waits for the first answer, and puts that in `locations`.
    pub fn start(
        locations: &mut Vec<Location>,
        how: ReadSettings,
        stop: &Stop,
        mut warn: impl FnMut(Message),
    ) -> Result<Option<Self>> {
        let ([Location::Http { address, .. }], Some(period)) = (&locations[..], how.poll) else { return Ok(None) };
        let (news, polled) = (Arc::<Mutex<News>>::default(), address.clone());
        let (told, wanted) = (Arc::downgrade(&news), Arc::downgrade(&news));
        let cancellation = Cancellation::new(move || wanted.upgrade().map(drop).ok_or_else(Error::interrupted));
        let thread = ReadingThread::spawn(false, move || {
            if let Err(error) = poll(&polled, period, &ReadSettings { cancellation, ..how }, &told) {
                tell(&told, |news| news.answer = Some(Err(error.or_kind(ErrorKind::Input))));
            }
        })?;
        let watch = Self { address: address.clone(), news, _thread: thread };
        loop {
            if let Some(first) = watch.changed(&mut warn)? {
                *locations = first;
                return Ok(Some(watch));
            }
            stop.check()?;
            std::thread::sleep(CHECK_INTERVAL);
        }
    }

    /// The table to load, if it has changed since the last call. Fails once the server has failed for too long.
    pub fn changed(&self, warn: impl FnMut(Message)) -> Result<Option<Vec<Location>>> {
        let News { warnings, answer } = std::mem::take(&mut *self.news.lock().unwrap_or_else(PoisonError::into_inner));
        warnings.into_iter().for_each(warn);
        let location = |answer| Location::Http { address: self.address.clone(), polls: false, answer: Some(answer) };
        Ok(answer.transpose()?.map(|answer| vec![location(answer)]))
    }
}
